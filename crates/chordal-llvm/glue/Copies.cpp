// The part of `InstructionReader` that takes copies and sub-register operations out of the code.

#include "InstructionReader.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

using namespace llvm;

namespace chordal {

ValueId InstructionReader::valueIn(ClassId Class, const MachineOperand &From) {
  if (From.isUndef()) {
    ValueId Undefined = newValue(Class);
    Inst I;
    I.What = Kind::Undef;
    add(I, {Origin::Marker}, Operand{Undefined, Role::Def, Constraint::Own});
    return Undefined;
  }
  ValueId Whole = value(From.getReg());
  unsigned Part = From.getSubReg();
  if (laneOf(From.getReg(), Part))
    Whole = extract(Whole, std::exchange(Part, 0));
  if (!Part && T.Classes[Whole] == Class)
    return Whole;
  ValueId Converted = newValue(Class);
  if (!isLow(Part))
    refuse("a high sub-register as a tied or phi operand");
  addCopy(Converted, 0, Whole, Part);
  return Converted;
}

/// Both parts are low.
void InstructionReader::addCopy(ValueId To, unsigned ToPart, ValueId From, unsigned FromPart) {
  Inst I;
  auto IsBitwise = [&](ValueId V) { return File.regClass(T.Classes[V]).IsBitwise; };
  if (T.Classes[To] == T.Classes[From] || (IsBitwise(To) && IsBitwise(From)))
    I.What = Kind::Copy;
  add(I, {Origin::Copy, uint16_t(ToPart), uint16_t(FromPart)},
      {{To, Role::Def, Constraint::Own}, {From, Role::Use, Constraint::Own}});
}

/// Returns true if the instruction is to be erased, and false if it is to be read as any other.
bool InstructionReader::readCopy(MachineInstr &MI) {
  const MachineOperand &Def = MI.getOperand(0);
  const MachineOperand &Use = MI.getOperand(MI.isCopy() ? 1 : 2);
  unsigned ToPart = MI.isCopy() ? 0 : MI.getOperand(3).getImm(), FromPart = Use.getSubReg();
  Register To = Def.getReg(), From = Use.getReg();
  bool ReadsLane = laneOf(From, FromPart).has_value();
  if (MI.isInsertSubreg() &&
      !(MI.getOperand(1).isUndef() && !Use.isUndef() && From.isVirtual() && isLow(ToPart) &&
        !laneOf(To, ToPart) && (ReadsLane || isLow(FromPart)))) {
    readInsert(MI);
    return true;
  }
  if (!ReadsLane && !isLow(FromPart))
    return MI.isCopy() && forwardHighPart(MI);
  auto IsValue = [&](Register Reg) {
    return Reg.isVirtual() || (isAllocatable(Reg) && File[Reg].Id != NoId);
  };
  for (auto [High, Partner] : {std::pair(To, From), std::pair(From, To)})
    if (!IsValue(High) && isAllocatable(High) && Partner.isVirtual() && !FromPart)
      if (StringRef Name = File.Hooks.highPartPartners(); !Name.empty())
        MRI.constrainRegClass(Partner, classNamed(MF, Name));
  auto Matters = [&](const MachineOperand &MO) {
    return !MO.isUse() || !MO.getReg().isPhysical() || isAllocatable(MO.getReg());
  };
  if (Use.isUndef() || Def.getSubReg() || !IsValue(To) || !IsValue(From) ||
      (MI.isCopy() && any_of(drop_begin(MI.operands(), 2), Matters)))
    return false;

  ClassId Class = home(To.isVirtual() ? classOf(To) : File[To].Widest);
  ValueId Value;
  bool IsSettled = true;
  if (From.isVirtual()) {
    Value = ReadsLane ? extract(value(From), std::exchange(FromPart, 0)) : value(From);
  } else {
    Held *H = held(From);
    if (!H || (H->Reg != From && !TRI.isSubRegister(H->Reg, From)))
      return false;
    FromPart = H->Reg == From ? 0 : TRI.getSubRegIndex(H->Reg, From);
    widen(*H, FromPart ? home(File[H->Reg].Widest) : Class);
    Value = H->Value;
    IsSettled = H->Width == Held::Settled;
  }

  bool IsWhole = !ToPart && !FromPart && IsSettled;
  if (To.isPhysical()) {
    if (!IsWhole || !File.regClass(T.Classes[Value]).Members[To.id()]) {
      ValueId Converted = newValue(Class);
      addCopy(Converted, ToPart, Value, FromPart);
      Value = Converted;
    }
    hold(To, Value, Held::Settled);
  } else if (ValueId &Named = T.Values[To.virtRegIndex()];
             Named == NoIndex && IsWhole && T.Classes[Value] == Class) {
    Named = Value;
  } else {
    addCopy(value(To), ToPart, Value, FromPart);
  }
  return true;
}

void InstructionReader::readInsert(MachineInstr &MI) {
  const MachineOperand &Def = MI.getOperand(0), &Base = MI.getOperand(1), &Use = MI.getOperand(2);
  if (!Def.getReg().isVirtual() || !Base.getReg().isVirtual() || !Use.getReg().isVirtual())
    return refuse("INSERT_SUBREG on physical registers");
  ValueId Result = value(Def.getReg());
  ValueId Rest = valueIn(T.Classes[Result], Base);
  if (Use.isUndef())
    addCopy(Result, 0, Rest, 0);
  else
    add({}, {Origin::Copy, uint16_t(MI.getOperand(3).getImm()), uint16_t(Use.getSubReg())},
        {{Result, Role::Def, Constraint::Tied, 1},
         {Rest, Role::Use, Constraint::Class, classOf(Def.getReg())},
         {value(Use.getReg()), Role::Use, Constraint::Class, classOf(Use.getReg())}});
}

/// Reads `%part = MI; %whole = INSERT_SUBREG %rest, %part` as one instruction that writes into
/// `%rest`, if that was defined shortly before.
bool InstructionReader::readLowPartWriter(MachineInstr &MI) {
  constexpr unsigned Reach = 16;
  MachineOperand &Def = MI.getOperand(0);
  Register Part = Def.getReg();
  if (!Part.isVirtual() || T.Values[Part.virtRegIndex()] != NoIndex)
    return false;
  auto Users = MRI.use_nodbg_instructions(Part);
  auto Found = find_if(Users, [&](const MachineInstr &User) {
    return User.isInsertSubreg() && User.getOperand(2).getReg() == Part &&
           !User.getOperand(1).isUndef() && isLow(User.getOperand(3).getImm());
  });
  if (Found == Users.end() || Found->getParent() != Current)
    return false;
  MachineInstr &Insert = *Found;
  auto DefinesRest = [&](const Origin &O) {
    return O.MI && O.MI == MRI.getVRegDef(Insert.getOperand(1).getReg());
  };
  if (none_of(ArrayRef(T.Origins).take_back(Reach), DefinesRest) ||
      MRI.getVRegDef(Insert.getOperand(1).getReg())->getParent() != Current)
    return false;

  Register Whole = Insert.getOperand(0).getReg();
  uint16_t Index = Insert.getOperand(3).getImm();
  ValueId Result = value(Whole);
  ValueId Rest = valueIn(T.Classes[Result], Insert.getOperand(1));
  erase(Insert);
  Def.setSubReg(Index);
  Operands.push_back({Result, Role::Def, Constraint::Tied, 1});
  Sites.push_back(&Def);
  Operands.push_back({Rest, Role::Use, Constraint::Class, classOf(Whole)});
  Sites.push_back(nullptr);
  addGathered({}, {Origin::PartialDef, Index, 0, &MI});
  if (!MRI.use_nodbg_empty(Part))
    addCopy(value(Part), 0, Result, Index);
  return true;
}

/// Lets the users of a copy of a high part read that part themselves, if they all can.
bool InstructionReader::forwardHighPart(MachineInstr &MI) {
  Register To = MI.getOperand(0).getReg();
  const MachineOperand &From = MI.getOperand(1);
  auto CanRead = [&](const MachineInstr &User) {
    return User.getParent() == Current && File.Hooks.readsHighParts(TII.getName(User.getOpcode()));
  };
  if (!To.isVirtual() || T.Values[To.virtRegIndex()] != NoIndex || From.isUndef() ||
      !all_of(MRI.use_nodbg_instructions(To), CanRead))
    return false;
  for (MachineOperand &Use : make_early_inc_range(MRI.use_operands(To)))
    Use.substVirtReg(From.getReg(), From.getSubReg(), TRI);
  return true;
}

/// Inline assembly may tie a virtual input to a physical output. The input is copied there first.
void InstructionReader::copyTiedInputs(MachineInstr &MI) {
  for (MachineOperand &Use : MI.all_uses()) {
    if (!Use.isTied() || !Use.getReg().isVirtual())
      continue;
    Register Output = MI.getOperand(MI.findTiedOperandIdx(Use.getOperandNo())).getReg();
    if (Output.isVirtual())
      continue;
    if (!Use.isUndef())
      read(*BuildMI(*MI.getParent(), MI, MI.getDebugLoc(), TII.get(TargetOpcode::COPY), Output)
                .addReg(Use.getReg(), 0, Use.getSubReg()));
    Use.setSubReg(0);
    Use.setReg(Output);
  }
}

} // namespace chordal
