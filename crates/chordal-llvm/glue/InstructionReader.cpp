#include "InstructionReader.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

using namespace llvm;

namespace chordal {
namespace {

/// LLVM takes the flag off an early output of inline assembly whose register is also an input.
bool isEarly(const MachineInstr &MI, const MachineOperand &Def) {
  int Group = MI.isInlineAsm() ? MI.findInlineAsmFlagIdx(Def.getOperandNo()) : -1;
  return Def.isEarlyClobber() ||
         (Group >= 0 && InlineAsm::Flag(MI.getOperand(Group).getImm()).isRegDefEarlyClobberKind());
}

} // namespace

InstructionReader::InstructionReader(MachineFunction &MF, RegisterFile &File, FormTable &Table,
                                     Translation &T)
    : MF(MF), MRI(MF.getRegInfo()), TII(*MF.getSubtarget().getInstrInfo()),
      TRI(*MF.getSubtarget().getRegisterInfo()), File(File), Table(Table), T(T),
      FrameFamily(File[TRI.getFrameRegister(MF)].Family), Holders(File.numRegs()) {}

void InstructionReader::refuse(const Twine &Feature) {
  if (T.Unsupported.empty())
    T.Unsupported = Feature.str();
}

ClassId InstructionReader::refuseClass(Register Reg) {
  StringRef Name = TRI.getRegClassName(MRI.getRegClass(Reg));
  StringRef Feature = File.Hooks.unsupportedClass(Name);
  refuse(Feature.empty() ? "values of class " + Name : Twine(Feature));
  return 0;
}

SetId InstructionReader::liveIns(const MachineBasicBlock &MBB, const uint32_t *Mask) {
  SmallVector<MCPhysReg> Regs;
  for (const auto &In : MBB.liveins())
    if (isAllocatable(In.PhysReg))
      Regs.push_back(File[In.PhysReg].Cover);
  return File.set(Regs, Mask);
}

void InstructionReader::enter(const MachineBasicBlock &MBB) {
  Current = &MBB;
  Calling = Sequence::Outside;
  HasPosition = false;
  for (const auto &In : MBB.liveins())
    if (isAllocatable(In.PhysReg))
      noteWrite({File[In.PhysReg].Cover});
  if (Writes.empty())
    return;
  Inst I;
  // Nothing can be inserted ahead of the function's first instruction.
  if (!MBB.isEntryBlock())
    I.Pinned = liveIns(MBB);
  addGathered(I, {Origin::Marker});
}

InstructionReader::Iterator InstructionReader::read(MachineInstr &MI) {
  Iterator Here = MI;
  if (MI.isBundled())
    refuse("bundles, unless the back end says that it forms them or -chordal-prebundle is given");
  switch (MI.getOpcode()) {
  case TargetOpcode::COPY:
    // A user that is laid out earlier may have been read and erased, but it has left a value.
    if (Register From = MI.getOperand(1).getReg();
        From.isPhysical() && File[From].IsStackPointer && forwardStackPointer(MI) &&
        T.Values[MI.getOperand(0).getReg().virtRegIndex()] == NoIndex)
      return MI.getParent()->erase(Here);
    [[fallthrough]];
  case TargetOpcode::SUBREG_TO_REG:
  case TargetOpcode::INSERT_SUBREG:
    if (!readCopy(MI))
      break;
    return erase(MI);
  case TargetOpcode::INLINEASM:
    NeedsFrame = MI.isStackAligningInlineAsm();
    copyTiedInputs(MI);
    break;
  case TargetOpcode::STATEPOINT:
    refuse("statepoints");
    break;
  case TargetOpcode::REG_SEQUENCE:
    readSequence(MI);
    return erase(MI);
  case TargetOpcode::G_UNMERGE_VALUES:
    readSplit(MI);
    return erase(MI);
  default:
    if (MI.isDebugInstr()) {
      if (NumPlacedDebug < T.Debug.size() || any_of(MI.operands(), isVirtual))
        T.Debug.push_back({&MI});
      return ++Here;
    }
    if (MI.getOpcode() == Table.lowPartWriter() && readLowPartWriter(MI))
      return ++Here;
  }
  bool IsLandmark = false;
  if (TII.isFrameInstr(MI))
    IsLandmark = followCallSequence(MI);
  else
    gather(MI);
  // An instruction that touches no allocatable register is none of the library's business.
  if (!Operands.empty() || !Writes.empty() || Mask || T.Members.contains(&MI) ||
      (T.Saving == Saves::WrappedWithFrame && (NeedsFrame || IsLandmark)))
    addOrdinary(MI);
  NeedsFrame = false;
  return ++Here;
}

/// A call has the frame up throughout its library block, which covers the rest of its sequence.
/// Returns whether `MI` must be shown to the library, so that code for the block's head precedes
/// it.
bool InstructionReader::followCallSequence(const MachineInstr &MI) {
  bool Starts = TII.isFrameSetup(MI);
  if (Starts)
    T.MostArgumentBytes = std::max<uint64_t>(T.MostArgumentBytes, TII.getFrameSize(MI));
  // What fetches the address of a thread's variable is a call in all but name.
  NeedsFrame = !Starts && (Calling == Sequence::Arguments || Calling == Sequence::Outside);
  Calling = Starts ? Sequence::Arguments : Sequence::Outside;
  return Starts && !HasPosition;
}

void InstructionReader::readLeavingCall(MachineInstr &MI) {
  if (MI.getOpcode() == TargetOpcode::STATEPOINT)
    refuse("statepoints");
  if (MI.isInlineAsm())
    copyTiedInputs(MI);
  gather(MI);
  IsSimple = false;
  addOrdinary(MI);
  HasPosition = false;
  if (Calling != Sequence::Outside)
    Calling = Sequence::Cut;
}

void InstructionReader::addOrdinary(MachineInstr &MI) {
  Inst I;
  Origin O{Origin::Ordinary, 0, 0, &MI};
  // Machine code does not say which call it is that returns twice.
  if (MI.getDesc().isCall()) {
    I.What = MF.exposesReturnsTwice() ? Kind::CallTwice : Kind::Call;
    if (Calling == Sequence::Arguments)
      Calling = Sequence::Called;
  }
  if (IsSimple && !T.IsPlain && !offerRemat(MI, I) && T.IsOptimized) {
    offerForms(MI, I, O);
    offerRematFromInputs(MI, I);
  }
  addGathered(I, O);
}

void InstructionReader::readTerminators(MachineBasicBlock &MBB, Iterator First) {
  Inst I;
  for (MachineInstr &MI : make_range(First, MBB.end())) {
    if (MI.isDebugInstr())
      read(MI);
    else
      gather(MI);
    if (MI.getDesc().isReturn() && MBB.succ_empty())
      I.What = Kind::Return;
  }
  // The one branch that destroys registers as a call does is that of `__builtin_setjmp`.
  if (Mask && !MBB.succ_empty()) {
    I.What = Kind::CallTwice;
    T.Saving = Saves::OnEntry;
  }
  NeedsFrame |= Calling != Sequence::Outside;
  for (const MachineBasicBlock *Successor : MBB.successors())
    if (!Successor->isEHPad() && !Successor->isInlineAsmBrIndirectTarget())
      for (const auto &In : Successor->liveins())
        if (isAllocatable(In.PhysReg) && !findWrite(In.PhysReg))
          readPhysical(In.PhysReg, Role::LateUse);
  addGathered(I, {Origin::Terminators, 0, 0, nullptr, &MBB});
}

void InstructionReader::gather(MachineInstr &MI) {
  for (MachineOperand &MO : MI.operands()) {
    if (MO.isReg()) {
      if (!MO.getReg())
        continue;
      if (MO.getReg().isVirtual())
        gatherVirtual(MI, MO);
      else if (MO.isTied() && isVirtual(MI.getOperand(MI.findTiedOperandIdx(MO.getOperandNo()))))
        refuse("ties between virtual and physical registers");
      else if (isAllocatable(MO.getReg()))
        gatherPhysical(MI, MO);
      else if (File[MO.getReg()].IsStackPointer)
        NeedsFrame |= Calling == Sequence::Outside && !MI.getDesc().isReturn();
      else
        NeedsFrame |= FrameFamily != NoId && File[MO.getReg()].Family == FrameFamily;
    } else if (MO.isFI()) {
      NeedsFrame = true;
    } else if (MO.isRegMask()) {
      Mask = MO.getRegMask();
      // Without this, the prologue would not save what only a callee destroys.
      if (std::exchange(LastMask, Mask) != Mask)
        MRI.addPhysRegsUsedFromRegMask(Mask);
    }
  }
}

void InstructionReader::gatherVirtual(MachineInstr &MI, MachineOperand &MO) {
  ClassId Class = classOf(MO.getReg());
  Operand New{0, Role::Use, Constraint::Class, Class};
  IsSimple &= !MO.getSubReg() && !MO.isUndef();
  if (MO.isDef()) {
    if (MO.getSubReg())
      refuse("definitions of sub-registers");
    New.Value = value(MO.getReg());
    New.Access = MO.isEarlyClobber() ? Role::EarlyDef : Role::Def;
  } else if (MO.isTied()) {
    // Definitions come first, and a tied one has no class of its own: the use answers for both.
    MachineOperand &DefSite = MI.getOperand(MI.findTiedOperandIdx(MI.getOperandNo(&MO)));
    if (!DefSite.getReg().isVirtual())
      return;
    unsigned Position = positionOf(DefSite);
    New.Value = valueIn(T.Classes[Operands[Position].Value], MO);
    Operand &Def = Operands[Position];
    New.Argument = Def.Argument;
    Def.Limit = Constraint::Tied;
    Def.Argument = Operands.size();
    MO.setSubReg(0);
  } else {
    New.Value = MO.isUndef() ? valueIn(home(Class), MO) : value(MO.getReg());
  }
  Operands.push_back(New);
  Sites.push_back(&MO);
}

void InstructionReader::gatherPhysical(const MachineInstr &MI, MachineOperand &MO) {
  MCRegister Reg = MO.getReg();
  if (MO.isUse()) {
    MO.setIsKill(false);
    if (!MO.isUndef())
      readPhysical(Reg, Role::Use);
    return;
  }
  noteWrite({File[Reg].Cover, isEarly(MI, MO), MO.isDead()});
}

InstructionReader::Held *InstructionReader::held(MCRegister Reg) {
  Held &H = Holders[File[Reg].Family];
  if (!isLive(H))
    return nullptr;
  return File[Reg].NumLanes == 1 && File[H.Reg].NumLanes == 1 ? &H : heldInLanes(Reg);
}

void InstructionReader::hold(MCRegister Reg, ValueId Value, Held::Extent Width) {
  for (RegId Family : File.families(Reg))
    Holders[Family] = {stamp(), Value, MCPhysReg(Reg.id()), Width};
}

void InstructionReader::widen(Held &H, ClassId Class) {
  if (H.Width == Held::Settled)
    return;
  if (!File.regClass(Class).Members[H.Reg])
    Class = home(File[H.Reg].Widest);
  ClassId &Now = T.Classes[H.Value];
  if (H.Width == Held::Unread || !File.regClass(Now).IsBitwise ||
      File.regClass(Class).Size > File.regClass(Now).Size)
    Now = Class;
  H.Width = Held::Growing;
}

/// The whole value is asked for in the register that it was written to, whatever part is read.
void InstructionReader::readPhysical(MCRegister Reg, Role Access) {
  Held *H = held(Reg);
  if (!H) {
    if (File[Reg].NumLanes > 1)
      for (RegId Family : File.families(Reg))
        readPhysical(File.reg(Family), Access);
    else if (const Held &Last = Holders[File[Reg].Family]; Last.In == stamp() && !isLive(Last))
      refuse(Twine("reading ") + TRI.getName(Reg) + " after a write that is marked dead");
    return;
  }
  if (H->Reg != Reg && !File.Hooks.highPartPartners().empty() &&
      range_size(TRI.regunits(File[Reg].Cover)) > range_size(TRI.regunits(H->Reg)))
    refuse(Twine("building ") + TRI.getName(Reg) + " from its parts");
  widen(*H, home(File[H->Reg].Widest));
  Operands.push_back({H->Value, Access, Constraint::Fixed, File[H->Reg].Id});
  Sites.push_back(nullptr);
}

InstructionReader::Write *InstructionReader::findWrite(MCRegister Reg) {
  Write *Found =
      find_if(Writes, [&](Write W) { return File.families(W.Reg) == File.families(Reg); });
  return Found == Writes.end() ? nullptr : Found;
}

/// Writes to one family, such as `al` and `ah`, are one definition.
void InstructionReader::noteWrite(Write New) {
  Write *Old = findWrite(New.Reg);
  if (!Old)
    return Writes.push_back(New);
  if (Old->IsDead == New.IsDead ? TRI.isSubRegister(New.Reg, Old->Reg) : Old->IsDead)
    Old->Reg = New.Reg;
  Old->IsEarly |= New.IsEarly;
  Old->IsDead &= New.IsDead;
}

void InstructionReader::defineWrites(Inst &I) {
  SmallVector<MCPhysReg> Clobbered;
  auto IsDefinition = [](Write W) { return !W.IsDead || W.IsEarly; };
  for (Write W : Writes)
    if (!IsDefinition(W)) {
      Clobbered.push_back(W.Reg);
      hold(W.Reg, NoIndex, Held::Dead);
    }
  for (Write W : Writes) {
    const RegisterFile::Physical &P = File[W.Reg];
    auto Includes = [&](Write Tuple) {
      return File[Tuple.Reg].NumLanes > P.NumLanes && IsDefinition(Tuple) &&
             TRI.isSubRegister(Tuple.Reg, W.Reg);
    };
    if (!IsDefinition(W) || any_of(Writes, Includes))
      continue;
    ValueId Value = newValue(home(P.Widest));
    hold(W.Reg, Value, P.HasNarrowerClasses && P.NumLanes == 1 ? Held::Unread : Held::Settled);
    Operand Def{Value, W.IsEarly ? Role::EarlyDef : Role::Def, Constraint::Fixed, P.Id};
    // An early write can share its register with an input only by a tie.
    auto IsInput = [&](const Operand &O) {
      return O.Limit == Constraint::Fixed && File[File.reg(O.Argument)].Family == P.Family;
    };
    if (Operand *Input = W.IsEarly ? find_if(Operands, IsInput) : Operands.end();
        Input != Operands.end()) {
      Def.Limit = Constraint::Tied;
      Def.Argument = Input - Operands.begin();
      T.Classes[Value] = T.Classes[Input->Value];
      hold(File.reg(Input->Argument), Value, Held::Settled);
    }
    Operands.push_back(Def);
    Sites.push_back(nullptr);
  }

  I.Clobbers = File.set(Clobbered, Mask);
  Writes.clear();
  Mask = nullptr;
}

void InstructionReader::add(Inst I, Origin O, ArrayRef<Operand> New) {
  for (Operand Op : New) {
    Operands.putAhead(Op);
    Sites.putAhead(nullptr);
  }
  I.OperandsEnd = T.Operands.size() - Operands.size();
  T.Insts.push_back(I);
  T.Origins.push_back(O);
}

void InstructionReader::addGathered(Inst I, Origin O) {
  if (!Writes.empty() || Mask)
    defineWrites(I);
  I.NeedsFrame = std::exchange(NeedsFrame, false) || (O.MI && Calling == Sequence::Cut);
  HasPosition |= O.MI != nullptr;
  if (O.MI || O.MBB)
    for (; NumPlacedDebug < T.Debug.size(); ++NumPlacedDebug)
      T.Debug[NumPlacedDebug].Next = T.Insts.size();
  I.OperandsEnd = T.Operands.size();
  T.Insts.push_back(I);
  T.Origins.push_back(O);
  Operands.close();
  Sites.close();
  IsSimple = true;
}

void InstructionReader::keepDebugNumber(MachineInstr &MI, Iterator Where) {
  if (unsigned Number = MI.peekDebugInstrNum())
    BuildMI(*MI.getParent(), Where, DebugLoc(), TII.get(TargetOpcode::DBG_PHI))
        .addReg(MI.getOperand(0).getReg(), RegState::Debug)
        .addImm(Number);
}

InstructionReader::Iterator InstructionReader::erase(MachineInstr &MI) {
  keepDebugNumber(MI, std::next(MI.getIterator()));
  return MI.getParent()->erase(MI.getIterator());
}

} // namespace chordal
