// Answers for Hexagon's bundles from LLVM's packet model.
//
// That model knows the four issue slots. The rules here add what it leaves to the packetizer: the
// slot that a long constant takes, what may share a packet with a store, and new-value stores.
// Branches, calls, vector and system instructions are left to the packetizer altogether.

#include "HexagonPackets.h"
#include "chordal/Backend.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/CodeGen/DFAPacketizer.h"
#include "llvm/CodeGen/MachineFrameInfo.h"

using namespace llvm;

namespace chordal {
namespace {

/// A field of an instruction's target flags, as LLVM 22 lays them out.
struct Field {
  unsigned Position, Width;

  unsigned operator()(const MachineInstr &MI) const {
    return MI.getDesc().TSFlags >> Position & maskTrailingOnes<unsigned>(Width);
  }
};

constexpr Field IsRestricted{7, 3}, IsPredicated{10, 1}, HasNewValue{15, 1}, IsNewValueStore{20, 1},
    IsExtendable{23, 1}, IsAlwaysExtended{24, 1}, ExtendedOperand{25, 3}, IsExtentSigned{28, 1},
    ExtentBits{29, 5}, ExtentAlign{34, 2};

/// The flag of an operand that is extended whatever its value.
constexpr unsigned ForcedExtension = 0x80;

/// The saved registers and the return address, between the frame pointer and the locals.
constexpr uint64_t FrameOverhead = 128;

/// Each store and its new-value form, and the reverse.
const DenseMap<unsigned, unsigned> &otherStoreForms(const TargetInstrInfo &TII) {
  static const DenseMap<unsigned, unsigned> Forms = [&] {
    StringMap<unsigned> Stores;
    for (unsigned Opcode = 0; Opcode < TII.getNumOpcodes(); ++Opcode)
      if (TII.getName(Opcode).substr(2).starts_with("_storer"))
        Stores[TII.getName(Opcode)] = Opcode;
    DenseMap<unsigned, unsigned> Pairs;
    for (const auto &Old : Stores) {
      auto [Stem, Mode] = Old.getKey().rsplit('_');
      if (auto New = Stores.find((Stem + "new_" + Mode).str()); New != Stores.end()) {
        Pairs[Old.second] = New->second;
        Pairs[New->second] = Old.second;
      }
    }
    return Pairs;
  }();
  return Forms;
}

bool defines(const MachineInstr &MI, const MachineOperand &Use) {
  return Use.getReg().isVirtual() && MI.definesRegister(Use.getReg(), nullptr);
}

const MachineOperand &storedValue(const MachineInstr &Store) {
  return Store.getOperand(Store.getNumExplicitOperands() - 1);
}

class HexagonPackets : public Bundler {
public:
  HexagonPackets(MachineFunction &MF, uint64_t SlotBytes)
      : TII(*MF.getSubtarget().getInstrInfo()), OtherForms(otherStoreForms(TII)),
        Model(TII.CreateTargetScheduleState(MF.getSubtarget())),
        Extender(TII.get(opcodeNamed(MF, "A4_ext"))) {
    MachineFrameInfo &Frame = MF.getFrameInfo();
    Frame.computeMaxCallFrameSize(MF);
    Reach = Frame.estimateStackSize(MF) + Frame.getMaxCallFrameSize() +
            Frame.getMaxAlign().value() + SlotBytes + FrameOverhead;
    uint64_t Arguments = 0;
    for (int Index = Frame.getObjectIndexBegin(); Index < 0; ++Index)
      Arguments = std::max<uint64_t>(Arguments, std::abs(Frame.getObjectOffset(Index)));
    Reach += Arguments;
  }

private:
  bool canLeave(Members Bundle, const MachineInstr &, Exit) override {
    return all_of(Bundle, [&](MachineInstr *MI) { return isKnown(*MI); });
  }

  void leave(Members Bundle, MachineInstr &Member, Exit) override {
    for (MachineInstr *MI : Bundle)
      if (IsNewValueStore(*MI) && (MI == &Member || defines(Member, storedValue(*MI))))
        MI->setDesc(otherForm(*MI));
  }

  bool canAppend(Members Bundle, const MachineInstr &Next) override {
    const MachineInstr *Producer = nullptr;
    for (const MachineInstr *MI : Bundle) {
      // A load would pass the store.
      if (MI->mayStore() && Next.mayLoad() &&
          MI->mayAlias(static_cast<AAResults *>(nullptr), Next, false))
        return false;
      for (const MachineOperand &Use : Next.all_uses()) {
        if (!defines(*MI, Use))
          continue;
        if (!canBeNew(*MI, Use))
          return false;
        Producer = MI;
      }
    }
    return fit(Bundle, Next, Producer);
  }

  void append(Members Bundle, MachineInstr &Next) override {
    auto Feeds = [&](MachineInstr *MI) { return defines(*MI, storedValue(Next)); };
    if (OtherForms.contains(Next.getOpcode()) && any_of(Bundle, Feeds))
      Next.setDesc(otherForm(Next));
  }

  bool canInsert(Members Bundle, const MachineInstr &Code) override {
    return fit(Bundle, Code, false);
  }

  const MCInstrDesc &otherForm(const MachineInstr &Store) const {
    return TII.get(OtherForms.at(Store.getOpcode()));
  }

  /// Only the value that a store writes can be new, and only as a whole word.
  bool canBeNew(const MachineInstr &Producer, const MachineOperand &Use) const {
    const MachineInstr &Store = *Use.getParent();
    return OtherForms.contains(Store.getOpcode()) && &Use == &storedValue(Store) &&
           !Use.getSubReg() && HasNewValue(Producer) && !IsPredicated(Producer) &&
           Producer.getOperand(0).getReg() == Use.getReg();
  }

  /// Whether the rules here are all that bear on an instruction.
  bool isKnown(const MachineInstr &MI) const {
    StringRef Name = TII.getName(MI.getOpcode());
    bool IsScalar = Name.size() > 3 && StringRef("ACFLMS").contains(Name[0]) && isDigit(Name[1]);
    bool IsControl = Name.contains("tfrrcr") || Name.contains("tfrcrr") ||
                     Name.contains("tfrpcp") || Name.contains("tfrcpp");
    if (!(IsScalar || Name == "PS_fi") || IsControl || IsRestricted(MI) ||
        MI.getNumImplicitOperands() || MI.hasUnmodeledSideEffects() || MI.hasOrderedMemoryRef() ||
        MI.isCall() || MI.isTerminator())
      return false;
    // Any other use of a frame index may come to need a second instruction.
    return all_of(MI.operands(), [&](const MachineOperand &MO) {
      return !MO.isFI() || (IsExtendable(MI) && IsExtentSigned(MI) &&
                            ExtendedOperand(MI) == MO.getOperandNo() + 1);
    });
  }

  /// Whether an instruction may need a word ahead of it, for the upper bits of a constant.
  bool isExtended(const MachineInstr &MI) const {
    if (IsAlwaysExtended(MI) || !IsExtendable(MI))
      return IsAlwaysExtended(MI);
    const MachineOperand &MO = MI.getOperand(ExtendedOperand(MI));
    if (!MO.isImm() || MO.getTargetFlags() & ForcedExtension)
      return true;
    int64_t Value = int32_t(MO.getImm());
    if (Value & maskTrailingOnes<unsigned>(ExtentAlign(MI)))
      return true;
    if (MO.getOperandNo() && MI.getOperand(MO.getOperandNo() - 1).isFI())
      Value = std::abs(Value) + Reach;
    return IsExtentSigned(MI) ? !isIntN(ExtentBits(MI), Value) : !isUIntN(ExtentBits(MI), Value);
  }

  /// Whether `Newcomer`, in its new-value form if `IsNew`, and `Bundle` are one packet.
  bool fit(Members Bundle, const MachineInstr &Newcomer, bool IsNew) {
    Model->clearResources();
    unsigned Stores = 0;
    bool WantsOnlyStore = IsNew;
    auto Reserve = [&](const MCInstrDesc &Desc) {
      return Model->canReserveResources(&Desc) && (Model->reserveResources(&Desc), true);
    };
    auto Add = [&](const MachineInstr &MI, const MCInstrDesc &Desc) {
      Stores += MI.mayStore();
      WantsOnlyStore |= IsNewValueStore(MI) || (MI.mayStore() && MI.mayLoad());
      return isKnown(MI) && Reserve(Desc) && (!isExtended(MI) || Reserve(Extender));
    };
    return all_of(Bundle, [&](MachineInstr *MI) { return Add(*MI, MI->getDesc()); }) &&
           Add(Newcomer, IsNew ? otherForm(Newcomer) : Newcomer.getDesc()) &&
           !(WantsOnlyStore && Stores > 1);
  }

  const TargetInstrInfo &TII;
  const DenseMap<unsigned, unsigned> &OtherForms;
  std::unique_ptr<DFAPacketizer> Model;
  const MCInstrDesc &Extender;
  /// How far from its base register a frame object can end up.
  uint64_t Reach;
};

} // namespace

std::unique_ptr<Bundler> createHexagonPackets(MachineFunction &MF, uint64_t SlotBytes) {
  return std::make_unique<HexagonPackets>(MF, SlotBytes);
}

} // namespace chordal
