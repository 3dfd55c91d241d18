// The part of `InstructionReader` that deals with registers made of several lanes.
//
// LLVM has three ways to build a tuple, and names its lanes at any use. The library knows a tuple
// that is built from its parts, and one that is taken apart.

#include "InstructionReader.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

using namespace llvm;

namespace chordal {

void InstructionReader::prepareTuples() {
  for (unsigned Index = 0, End = MRI.getNumVirtRegs(); Index < End; ++Index) {
    Register Reg = Register::index2VirtReg(Index);
    const TargetRegisterClass *RC = MRI.getRegClassOrNull(Reg);
    if (!RC || File.id(*RC) == NoId || !File.regClass(File.id(*RC)).IsTuple || MRI.def_empty(Reg))
      continue;
    joinInserts(*MRI.getVRegDef(Reg));
    splitIfReadInLanes(Reg);
  }
}

/// Makes one REG_SEQUENCE of a chain of insertions that starts from nothing and ends at `Last`.
void InstructionReader::joinInserts(MachineInstr &Last) {
  Register Result = Last.getOperand(0).getReg();
  auto Inserts = [&](const MachineInstr &MI) {
    return (MI.isInsertSubreg() || MI.isSubregToReg()) && MI.getParent() == Last.getParent() &&
           MI.getOperand(2).getReg().isVirtual() &&
           laneOf(MI.getOperand(0).getReg(), MI.getOperand(3).getImm());
  };
  auto IsContinued = [&](Register Reg) {
    if (!MRI.hasOneNonDBGUse(Reg))
      return false;
    const MachineOperand &Use = *MRI.use_nodbg_begin(Reg);
    return Inserts(*Use.getParent()) && Use.getOperandNo() == 1 && !Use.getSubReg();
  };
  if (!Inserts(Last) || IsContinued(Result))
    return;

  SmallVector<MachineInstr *, 8> Chain;
  LaneBitmask Filled;
  for (MachineInstr *MI = &Last;;) {
    LaneBitmask Lanes = TRI.getSubRegIndexLaneMask(MI->getOperand(3).getImm());
    if ((Filled & Lanes).any())
      return;
    Filled |= Lanes;
    Chain.push_back(MI);
    const MachineOperand &Base = MI->getOperand(1);
    if (MI->isSubregToReg() || Base.isUndef())
      break;
    MI = MRI.getVRegDef(Base.getReg());
    if (!Inserts(*MI) || !IsContinued(Base.getReg()))
      return;
  }
  MachineInstrBuilder Sequence = BuildMI(*Last.getParent(), Last, Last.getDebugLoc(),
                                         TII.get(TargetOpcode::REG_SEQUENCE), Result);
  for (MachineInstr *MI : Chain) {
    Sequence.add(MI->getOperand(2)).add(MI->getOperand(3));
    MI->eraseFromParent();
  }
}

/// If a tuple is never read whole, gives each lane a register of its own. They are defined by
/// `%a, %b = G_UNMERGE_VALUES %tuple, IndexOfA, IndexOfB`.
void InstructionReader::splitIfReadInLanes(Register Tuple) {
  MachineInstr &Def = *MRI.getVRegDef(Tuple);
  if (Def.isTerminator() || Def.getOpcode() == TargetOpcode::INLINEASM_BR)
    return;
  SmallVector<unsigned, 8> Indices;
  LaneBitmask Read;
  for (const MachineOperand &Use : MRI.use_nodbg_operands(Tuple)) {
    if (is_contained(Indices, Use.getSubReg()))
      continue;
    if (!laneOf(Tuple, Use.getSubReg()) ||
        (Read & TRI.getSubRegIndexLaneMask(Use.getSubReg())).any())
      return;
    Read |= TRI.getSubRegIndexLaneMask(Use.getSubReg());
    Indices.push_back(Use.getSubReg());
  }
  if (Indices.empty())
    return;
  sort(Indices);

  MachineBasicBlock &MBB = *Def.getParent();
  MachineInstrBuilder Split =
      BuildMI(MBB, Def.isPHI() ? MBB.SkipPHIsAndLabels(MBB.begin()) : std::next(Iterator(Def)),
              DebugLoc(), TII.get(TargetOpcode::G_UNMERGE_VALUES));
  for (unsigned Index : Indices) {
    Register Lane = MRI.createVirtualRegister(File.regClass(laneOf(Tuple, Index)->Class).Source);
    Split.addDef(Lane);
    for (MachineOperand &Use : make_early_inc_range(MRI.use_nodbg_operands(Tuple))) {
      if (Use.getSubReg() != Index)
        continue;
      Use.setSubReg(0);
      Use.setReg(Lane);
      const TargetRegisterClass *Asked =
          Use.getParent()->getRegClassConstraint(Use.getOperandNo(), &TII, &TRI);
      if (Asked && !MRI.constrainRegClass(Lane, Asked))
        refuse(Twine("a lane of class ") + TRI.getRegClassName(Asked));
    }
  }
  Split.addReg(Tuple);
  for (unsigned Index : Indices)
    Split.addImm(Index);
  T.Values.resize(MRI.getNumVirtRegs(), NoIndex);
}

void InstructionReader::readSplit(const MachineInstr &MI) {
  unsigned NumLanes = MI.getNumOperands() / 2;
  Register Tuple = MI.getOperand(NumLanes).getReg();
  SmallVector<Operand, 8> All;
  for (unsigned Position = 0; Position < NumLanes; ++Position)
    All.push_back({value(MI.getOperand(Position).getReg()), Role::Def, Constraint::Part,
                   laneOf(Tuple, MI.getOperand(NumLanes + 1 + Position).getImm())->Offset});
  All.push_back({value(Tuple), Role::Use, Constraint::Own});
  add({}, {Origin::Lanes}, All);
}

void InstructionReader::readSequence(const MachineInstr &MI) {
  Register Tuple = MI.getOperand(0).getReg();
  SmallVector<Operand, 8> All{{value(Tuple), Role::Def, Constraint::Class, classOf(Tuple)}};
  LaneBitmask Missing = MRI.getMaxLaneMaskForVReg(Tuple);
  for (unsigned Position = 1; Position < MI.getNumOperands(); Position += 2) {
    const MachineOperand &Use = MI.getOperand(Position);
    unsigned Index = MI.getOperand(Position + 1).getImm();
    std::optional<RegisterFile::Lane> Lane = laneOf(Tuple, Index);
    if (!Lane || !Use.getReg().isVirtual())
      return refuse(Twine("REG_SEQUENCE with ") + TRI.getSubRegIndexName(Index));
    if (Use.isUndef())
      continue;
    All.push_back({valueIn(Lane->Class, Use), Role::Use, Constraint::Part, Lane->Offset});
    Missing &= ~TRI.getSubRegIndexLaneMask(Index);
  }
  add({}, {Missing.any() ? Origin::SomeLanes : Origin::Lanes}, All);
}

ValueId InstructionReader::extract(ValueId Tuple, unsigned Index) {
  RegisterFile::Lane Lane = *File.lane(T.Classes[Tuple], Index);
  ValueId Result = newValue(Lane.Class);
  Inst I;
  I.Untied = MoveCost;
  add(I, {Origin::Copy, 0, uint16_t(Index)},
      {{Result, Role::Def, Constraint::Part, Lane.Offset}, {Tuple, Role::Use, Constraint::Own}});
  return Result;
}

InstructionReader::Held *InstructionReader::heldInLanes(MCRegister Reg) {
  const RegisterFile::Physical &Wanted = File[Reg];
  Held &H = Holders[Wanted.Family];
  auto IsIntact = [&](RegId Family) {
    return isLive(Holders[Family]) && Holders[Family].Value == H.Value &&
           Holders[Family].Reg == H.Reg;
  };
  if (!all_of(File.families(Reg), IsIntact))
    return nullptr;
  if (File[H.Reg].NumLanes == Wanted.NumLanes)
    return &H;
  for (MCSubRegIndexIterator It(H.Reg, &TRI); It.isValid(); ++It)
    if (File[It.getSubReg()].Id != NoId && File.families(It.getSubReg()) == File.families(Reg)) {
      hold(It.getSubReg(), extract(H.Value, It.getSubRegIndex()), Held::Settled);
      return &H;
    }
  return nullptr;
}

} // namespace chordal
