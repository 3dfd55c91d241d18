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
    bool IsBitwise;
    /// The widest class that the current subtarget lets a value of this one move within.
    ClassId Home = NoId;
  };

  const Backend &Hooks;

  /// Describes the machine of `MF` to `Library`.
  RegisterFile(Engine &Library, const llvm::MachineFunction &MF);

  /// Makes `MF` the current function.
  void enter(const llvm::MachineFunction &MF);

  const Physical &operator[](llvm::MCRegister Reg) const { return Physicals[Reg.id()]; }
  llvm::MCRegister reg(RegId Id) const { return Regs[Id]; }
  size_t numRegs() const { return Regs.size(); }

  /// `NoId` if the class has no register that can hold a value.
  ClassId id(const llvm::TargetRegisterClass &RC) const { return ClassIds[RC.getID()]; }
  ClassId classNamed(llvm::StringRef Name) const;
  const Class &regClass(ClassId Id) const { return Classes[Id]; }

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
  void describeRegisters();
  void describeClasses(const llvm::MachineFunction &MF);
  void findHomes(const llvm::MachineFunction &MF);

  llvm::StringRef maskName(const uint32_t *Mask) const;
  SetId intern(llvm::StringRef Name, llvm::ArrayRef<llvm::MCPhysReg> Listed, const uint32_t *Mask);

  Engine &Library;
  const llvm::TargetRegisterInfo *TRI;
  std::vector<Physical> Physicals;
  std::vector<llvm::MCPhysReg> Regs;
  std::vector<ClassId> ClassIds;
  std::vector<Class> Classes;
  /// By contents, since LLVM reuses the memory of masks that it makes for one function.
  llvm::StringMap<SetId> Sets;

  const llvm::TargetSubtargetInfo *Subtarget = nullptr;
  llvm::BitVector ReservedBits;
  SetId Reserved = EmptySet;
  SetId CalleeSaved = EmptySet;
  const uint32_t *LastMask = nullptr;
  SetId LastMaskSet = EmptySet;
};

} // namespace chordal
