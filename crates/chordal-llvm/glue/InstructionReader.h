// Turns machine instructions into the library's.
//
// Within a block, a physical register is a name for the value last written to it, and reading it
// is a fixed use of that value. A copy that changes neither class nor width only adds a name.

#pragma once

#include "Translation.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

namespace chordal {

/// The end of a buffer, where the instruction being read puts an item for each operand.
template <typename Item> class Tail {
public:
  explicit Tail(Buffer<Item> &All) : All(All) {}

  Item *begin() const { return All.begin() + Start; }
  Item *end() const { return All.end(); }
  size_t size() const { return All.size() - Start; }
  bool empty() const { return All.size() == Start; }
  Item &operator[](size_t Position) const { return begin()[Position]; }
  void push_back(Item New) { All.push_back(New); }
  void pop_back() { All.pop_back(); }

  /// Adds an item of an instruction that has to come first.
  void putAhead(Item New) { All.insert(All.begin() + Start++, New); }
  /// Leaves the items to their instruction.
  void close() { Start = All.size(); }

private:
  Buffer<Item> &All;
  size_t Start = 0;
};

class InstructionReader {
public:
  using Iterator = llvm::MachineBasicBlock::iterator;

  InstructionReader(llvm::MachineFunction &MF, RegisterFile &File, FormTable &Table,
                    Translation &T);

  /// Brings tuples into the shapes that `read` knows, before anything is read.
  void prepareTuples();

  /// Starts a machine block, with an instruction that defines its live-in registers.
  void enter(const llvm::MachineBasicBlock &MBB);

  /// Reads an instruction that is no phi or terminator. It and later ones may be erased, so this
  /// returns the one to read next.
  Iterator read(llvm::MachineInstr &MI);

  /// Reads a call that ends a library block.
  void readLeavingCall(llvm::MachineInstr &MI);

  /// Reads the terminators of `MBB`, from `First` on, as one instruction.
  void readTerminators(llvm::MachineBasicBlock &MBB, Iterator First);

  /// The set of the allocatable registers that are live into `MBB`.
  SetId liveIns(const llvm::MachineBasicBlock &MBB, const uint32_t *Mask = nullptr);

  ValueId value(llvm::Register Reg) {
    ValueId &V = T.Values[Reg.virtRegIndex()];
    if (V == NoIndex)
      V = newValue(home(classOf(Reg)));
    return V;
  }

  /// What a virtual use reads, as a value of exactly this class, through an extra instruction if
  /// need be.
  ValueId valueIn(ClassId Class, const llvm::MachineOperand &From);

  /// Prepares to erase an instruction that defines only its first operand. If debug info refers to
  /// the instruction, it then refers to that register at `Where`.
  void keepDebugNumber(llvm::MachineInstr &MI, Iterator Where);

  void refuse(const llvm::Twine &Feature);

private:
  /// On the scale of the library's costs.
  static constexpr uint8_t MoveCost = 2;

  /// The value in a family of physical registers.
  struct Held {
    /// The `stamp` of the block where it was last written.
    uint32_t In;
    ValueId Value;
    llvm::MCPhysReg Reg;
    /// Nothing says how much of the register the value fills, so its readers decide. After a
    /// write that is marked `Dead` there is no value.
    enum Extent : uint8_t { Settled, Unread, Growing, Dead } Width;
  };

  /// A physical register that the instruction being read writes.
  struct Write {
    llvm::MCPhysReg Reg;
    bool IsEarly = false;
    bool IsDead = false;
  };

  // InstructionReader.cpp
  ClassId classOf(llvm::Register Reg) {
    ClassId Id = File.id(*MRI.getRegClass(Reg));
    return Id != NoId ? Id : refuseClass(Reg);
  }
  ClassId home(ClassId Class) const { return File.regClass(Class).Home; }
  static bool isVirtual(const llvm::MachineOperand &MO) {
    return MO.isReg() && MO.getReg().isVirtual();
  }
  ClassId refuseClass(llvm::Register Reg);
  ValueId newValue(ClassId Class) {
    T.Classes.push_back(Class);
    return T.Classes.size() - 1;
  }
  /// Whether a physical register is one that values compete for.
  bool isAllocatable(llvm::MCRegister Reg) const { return File[Reg].Cover && !MRI.isReserved(Reg); }
  Iterator erase(llvm::MachineInstr &MI);
  void addOrdinary(llvm::MachineInstr &MI);
  bool followCallSequence(const llvm::MachineInstr &MI);
  void gather(llvm::MachineInstr &MI);
  void gatherVirtual(llvm::MachineInstr &MI, llvm::MachineOperand &MO);
  void gatherPhysical(const llvm::MachineInstr &MI, llvm::MachineOperand &MO);
  unsigned positionOf(const llvm::MachineOperand &MO) const {
    return llvm::find(Sites, &MO) - Sites.begin();
  }
  void readPhysical(llvm::MCRegister Reg, Role Access);
  uint32_t stamp() const { return Current->getNumber() + 1; }
  bool isLive(const Held &H) const { return H.In == stamp() && H.Width != Held::Dead; }
  Held *held(llvm::MCRegister Reg);
  void hold(llvm::MCRegister Reg, ValueId Value, Held::Extent Width);
  void widen(Held &H, ClassId Class);
  Write *findWrite(llvm::MCRegister Reg);
  void noteWrite(Write New);
  void defineWrites(Inst &I);
  /// Adds an instruction with no machine operands, ahead of the one being read.
  void add(Inst I, Origin O, llvm::ArrayRef<Operand> New);
  void addGathered(Inst I, Origin O);

  // Offers.cpp
  void offerForms(llvm::MachineInstr &MI, Inst &I, Origin &O);
  void offerTie(const llvm::MachineInstr &MI, Inst &I, Origin &O);
  bool offerRemat(const llvm::MachineInstr &MI, Inst &I);
  void offerRematFromInputs(const llvm::MachineInstr &MI, Inst &I);

  // Copies.cpp
  bool readCopy(llvm::MachineInstr &MI);
  void readInsert(llvm::MachineInstr &MI);
  bool readLowPartWriter(llvm::MachineInstr &MI);
  bool forwardHighPart(llvm::MachineInstr &MI);
  void copyTiedInputs(llvm::MachineInstr &MI);
  void addCopy(ValueId To, unsigned ToPart, ValueId From, unsigned FromPart);
  bool isLow(unsigned Part) const { return !Part || TRI.getSubRegIdxOffset(Part) == 0; }

  // Tuples.cpp
  std::optional<RegisterFile::Lane> laneOf(llvm::Register Tuple, unsigned Index) {
    return Index && Tuple.isVirtual() ? File.lane(classOf(Tuple), Index) : std::nullopt;
  }
  void joinInserts(llvm::MachineInstr &Last);
  void splitIfReadInLanes(llvm::Register Tuple);
  void readSplit(const llvm::MachineInstr &MI);
  void readSequence(const llvm::MachineInstr &MI);
  ValueId extract(ValueId Tuple, unsigned Index);
  /// As `held`, where `Reg` or the register that was written is a tuple.
  Held *heldInLanes(llvm::MCRegister Reg);

  llvm::MachineFunction &MF;
  llvm::MachineRegisterInfo &MRI;
  const llvm::TargetInstrInfo &TII;
  const llvm::TargetRegisterInfo &TRI;
  RegisterFile &File;
  FormTable &Table;
  Translation &T;
  /// That of the frame pointer, if there is one.
  RegId FrameFamily;

  const llvm::MachineBasicBlock *Current = nullptr;
  /// Where the reader is between the two instructions that make room for a call's arguments and
  /// give it back. `Cut` is past the end of the library block that has the call.
  enum class Sequence : uint8_t { Outside, Arguments, Called, Cut } Calling = Sequence::Outside;
  /// Whether the library block has an instruction with a position in the machine code yet.
  bool HasPosition = false;
  /// By family.
  llvm::SmallVector<Held, 0> Holders;
  /// How many of `T.Debug` know their next instruction.
  size_t NumPlacedDebug = 0;
  const uint32_t *LastMask = nullptr;

  // The instruction being read.
  Tail<Operand> Operands{T.Operands};
  Tail<llvm::MachineOperand *> Sites{T.Sites};
  llvm::SmallVector<Write, 8> Writes;
  const uint32_t *Mask = nullptr;
  /// Its virtual registers are all whole and defined.
  bool IsSimple = true;
  bool NeedsFrame = false;
};

} // namespace chordal
