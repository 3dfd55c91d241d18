// The part of `InstructionReader` that tells the library what else an instruction could be: run
// again, commuted, untied or folded.

#include "InstructionReader.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

using namespace llvm;

namespace chordal {
namespace {

// On the scale of the library's costs, where a move is 2 and a reload 5.
constexpr uint8_t UntiedCost = 1;
constexpr uint8_t CheapRematCost = 1;
constexpr uint8_t RematCost = 2;
constexpr uint8_t LoadRematCost = 4;

} // namespace

bool InstructionReader::offerRemat(const MachineInstr &MI, Inst &I) {
  if (Operands.size() != 1 || !Writes.empty() || Operands[0].Access != Role::Def)
    return false;
  // Most that get here are loads of variables, which LLVM takes much longer to turn down.
  if (MI.hasOneMemOperand() && MI.memoperands()[0]->getValue() &&
      !MI.memoperands()[0]->isInvariant())
    return false;
  if (MI.isCopy() ? !is_contained(File.constants(), MI.getOperand(1).getReg())
                  : !MI.getDesc().isRematerializable() || !TII.isTriviallyReMaterializable(MI))
    return false;
  I.Remat = TII.isAsCheapAsAMove(MI) ? CheapRematCost : MI.mayLoad() ? LoadRematCost : RematCost;
  return true;
}

/// The library does not see the flags, so an instruction that writes them cannot be moved, even if
/// nothing reads what it writes. Its three-address form can, since that leaves them alone.
void InstructionReader::offerRematFromInputs(const MachineInstr &MI, Inst &I) {
  auto IsInput = [](const Operand &O) { return O.Access == Role::Use; };
  auto IsPhysical = [](const MachineOperand &MO) { return MO.isReg() && MO.getReg().isPhysical(); };
  if (MI.getDesc().mayLoad() || Operands.size() < 2 ||
      Operands.size() > 1 + std::size(Edit().Inputs) || Operands[0].Access != Role::Def ||
      !all_of(drop_begin(Operands), IsInput) || !Writes.empty())
    return;
  if (I.Untied == NotOffered &&
      (Operands[0].Limit != Constraint::Class || any_of(MI.operands(), IsPhysical)))
    return;
  bool SawStore = false;
  if (MI.isPseudo() || MI.mayLoad() || !MI.isSafeToMove(SawStore) || MI.isNotDuplicable() ||
      MI.isConvergent())
    return;
  I.Remat =
      std::min<unsigned>(CheapRematCost + Table.timing().computeInstrLatency(&MI), NotOffered - 1);
}

/// To the library this is a two-address instruction whose three-address form costs nothing.
void InstructionReader::offerTie(const MachineInstr &MI, Inst &I, Origin &O) {
  auto CanShare = [&](unsigned Position) {
    return Position < Operands.size() && Sites[Position] == &MI.getOperand(Position) &&
           Operands[Position].Access == Role::Use &&
           Operands[Position].Argument == Operands[0].Argument &&
           T.Classes[Operands[Position].Value] == T.Classes[Operands[0].Value];
  };
  if (Operands[0].Access != Role::Def || !CanShare(1))
    return;
  if (MI.isCommutable() && CanShare(2))
    I.Commutes = 2;
  Operands[0].Limit = Constraint::Tied;
  Operands[0].Argument = 1;
  I.Untied = 0;
  O.Is = Origin::Leaning;
}

void InstructionReader::offerForms(MachineInstr &MI, Inst &I, Origin &O) {
  // A checked call must keep its target in a register.
  if (Sites.empty() || !Sites[0] || (I.What != Kind::Plain && MI.getCFIType()))
    return;
  Forms Possible = Table.of(MI);
  if (Possible.PrefersTie)
    return offerTie(MI, I, O);

  if (Possible.FoldsTwins && !T.HasGroups && Operands.size() == 2 &&
      Operands[0].Value == Operands[1].Value && Operands[0].Argument == Operands[1].Argument &&
      Sites[1]) {
    Operands.pop_back();
    Sites.pop_back();
    O.Is = Origin::Twins;
  }
  for (size_t Index = 0; Index < Operands.size(); ++Index) {
    size_t Position = Sites[Index] ? Sites[Index] - MI.operands_begin() : Forms::MaxFolded;
    if (Position >= Forms::MaxFolded || !Possible.FoldedSize[Position])
      continue;
    Operand &Op = Operands[Index];
    Operand &Folded = Op.Limit == Constraint::Tied ? Operands[Op.Argument] : Op;
    if (File.regClass(Folded.Argument).Size == Possible.FoldedSize[Position])
      Folded.Limit = Constraint::Foldable;
  }

  if (Operands[0].Limit != Constraint::Tied)
    return;
  if (Possible.Partner && isVirtual(MI.getOperand(Possible.Partner))) {
    unsigned Partner = positionOf(MI.getOperand(Possible.Partner));
    ClassId Own = T.Classes[Operands[0].Value], Other = T.Classes[Operands[Partner].Value];
    auto Members = [&](ClassId Class) { return File.regClass(Class).Source->getRegisters(); };
    if (Own == Other || Members(Own) == Members(Other))
      I.Commutes = Partner;
  }
  auto AllowsUntying = [](const MachineOperand &MO) {
    return !MO.isReg() || MO.getReg().isVirtual() || MO.isDead();
  };
  if (Possible.Unties && all_of(MI.operands(), AllowsUntying))
    I.Untied = UntiedCost;
}

} // namespace chordal
