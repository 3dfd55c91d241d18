// LLVM's registers, classes and register masks, under the ids that the library knows them by.
//
// One description serves all the functions of a module. What a subtarget lacks is reserved.

#pragma once

#include "Bridge.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"

namespace chordal {

class RegisterFile {
public:
  /// What is known of one of LLVM's physical registers.
  struct Physical {
    /// The smallest register that includes it and can hold values, or 0.
    llvm::MCPhysReg Cover = 0;
    /// The same for all registers that share their lowest part.
    RegId Family = NoId;
    /// How many families it spans, and where `families` finds them. A tuple spans several.
    uint8_t NumLanes = 0;
    uint32_t FirstLane = 0;
    /// Its own id, if it can hold values.
    RegId Id = NoId;
    /// A class that carries all its bytes.
    ClassId Widest = NoId;
    /// It also belongs to classes that carry fewer bytes, as `xmm0` does.
    bool HasNarrowerClasses = false;
    /// For a register that a later pass maps onto a stack, a bit of its own.
    uint8_t StackBit = 0;
    /// It is the stack pointer or a part of it.
    bool IsStackPointer = false;
  };

  struct Class {
    /// The first of LLVM's classes with these members and this size.
    const llvm::TargetRegisterClass *Source;
    llvm::BitVector Members;
    uint32_t Size;
    llvm::Align Alignment;
    bool IsBitwise;
    bool IsScalable;
    bool IsTuple = false;
    /// The widest class that the current subtarget lets a value of this one move within.
    ClassId Home = NoId;
  };

  /// A part of a tuple.
  struct Lane {
    ClassId Class;
    uint16_t Offset;
  };

  /// The library is told that a scalable class is so many times its least size. Then no other class
  /// shares its slots, or seems to carry all of it.
  static constexpr uint32_t MaxScale = 256;

  const Backend &Hooks;

  /// Describes the machine of `MF` to `Library`.
  RegisterFile(Engine &Library, const llvm::MachineFunction &MF);

  /// Makes `MF` the current function.
  void enter(const llvm::MachineFunction &MF);

  const Physical &operator[](llvm::MCRegister Reg) const { return Physicals[Reg.id()]; }
  llvm::MCRegister reg(RegId Id) const { return Regs[Id]; }
  size_t numRegs() const { return Regs.size(); }
  llvm::ArrayRef<RegId> families(llvm::MCRegister Reg) const {
    return llvm::ArrayRef(Families).slice((*this)[Reg].FirstLane, (*this)[Reg].NumLanes);
  }
  /// The registers that always have one value.
  llvm::ArrayRef<llvm::MCPhysReg> constants() const { return Constants; }
  /// The other registers that instructions can name and no value is put in, such as the flags.
  llvm::ArrayRef<llvm::MCPhysReg> statuses() const { return Statuses; }

  /// `NoId` if the class has no register that can hold a value.
  ClassId id(const llvm::TargetRegisterClass &RC) const { return ClassIds[RC.getID()]; }
  const Class &regClass(ClassId Id) const { return Classes[Id]; }
  /// What a sub-register index names in a class, if that is fewer than all its lanes.
  std::optional<Lane> lane(ClassId Class, unsigned Index) const;
  /// The bytes of a slot, for LLVM, given the library's.
  uint32_t slotSize(uint32_t Size) const { return Size >= LeastScalable ? Size / MaxScale : Size; }
  /// Whether the current function's registers have the sizes that the library was told.
  bool hasSameSizes() const { return HasSameSizes; }

  SetId reserved() const { return Reserved; }
  SetId calleeSaved() const { return CalleeSaved; }

  /// The set of `Listed`, which can all hold values, and of whatever `Mask` does not preserve.
  SetId set(llvm::ArrayRef<llvm::MCPhysReg> Listed, const uint32_t *Mask = nullptr) {
    if (!Listed.empty())
      return intern("regs", Listed, Mask);
    if (Mask != LastMask)
      LastMaskSet = Mask ? intern(maskName(Mask), {}, Mask) : EmptySet;
    LastMask = Mask;
    return LastMaskSet;
  }

private:
  void findClasses(const llvm::MachineFunction &MF);
  void findLanes();
  uint32_t offsetIn(llvm::MCRegister Whole, llvm::MCRegister Sub) const;
  void describeRegisters();
  void describeClasses(const llvm::MachineFunction &MF);
  uint32_t sizeOf(const llvm::TargetRegisterClass &RC, bool IsScalable) const {
    return TRI->getSpillSize(RC) * (IsScalable ? MaxScale : 1);
  }
  void findHomes(const llvm::MachineFunction &MF);

  llvm::StringRef maskName(const uint32_t *Mask) const;
  SetId intern(llvm::StringRef Name, llvm::ArrayRef<llvm::MCPhysReg> Listed, const uint32_t *Mask);

  Engine &Library;
  const llvm::TargetRegisterInfo *TRI;
  std::vector<Physical> Physicals;
  std::vector<llvm::MCPhysReg> Regs;
  std::vector<RegId> Families;
  llvm::SmallVector<llvm::MCPhysReg, 4> Constants, Statuses;
  uint32_t LeastScalable = UINT32_MAX;
  std::vector<ClassId> ClassIds;
  std::vector<Class> Classes;
  /// By contents, since LLVM reuses the memory of masks that it makes for one function.
  llvm::StringMap<SetId> Sets;

  const llvm::TargetSubtargetInfo *Subtarget = nullptr;
  bool HasSameSizes = true;
  llvm::BitVector ReservedBits;
  SetId Reserved = EmptySet;
  llvm::SmallVector<llvm::MCPhysReg, 32> CalleeSavedRegs;
  SetId CalleeSaved = EmptySet;
  const uint32_t *LastMask = nullptr;
  SetId LastMaskSet = EmptySet;
};

} // namespace chordal
