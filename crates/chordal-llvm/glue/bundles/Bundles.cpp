// Takes a function's bundles apart for the library, and makes those that it returns.

#include "Bundles.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

using namespace llvm;

namespace chordal {

SmallVector<MachineInstr *, 8> unmakeBundle(MachineInstr &First) {
  SmallVector<MachineInstr *, 8> Members{&First};
  while (Members.back()->isBundledWithSucc()) {
    Members.back()->unbundleFromSucc();
    Members.push_back(Members.back()->getNextNode());
  }
  if (First.isBundle()) {
    Members.erase(Members.begin());
    First.eraseFromParent();
  }
  return Members;
}

// LLVM's own `finalizeBundle` takes every read that follows a write for a read of the new result.
void makeBundle(ArrayRef<MachineInstr *> Members) {
  MachineBasicBlock &MBB = *Members.front()->getParent();
  for (MachineInstr *MI : reverse(Members.drop_back()))
    if (MachineInstr *Next = *std::next(find(Members, MI)); MI->getNextNode() != Next)
      MBB.splice(Next, &MBB, MI);

  MachineFunction &MF = *MBB.getParent();
  MachineInstrBuilder Header = BuildMI(MBB, Members.front(), Members.back()->getDebugLoc(),
                                       MF.getSubtarget().getInstrInfo()->get(TargetOpcode::BUNDLE));
  SmallSetVector<Register, 8> Defs, Uses;
  for (MachineInstr *MI : Members) {
    MI->bundleWithPred();
    for (const MachineOperand &MO : MI->operands()) {
      // Branch folding drops the jump tables that it finds no mention of.
      if (MO.isRegMask() || MO.isJTI())
        Header.add(MO);
      else if (MO.isReg() && MO.getReg() && (MO.isDef() || MO.readsReg()))
        (MO.isDef() ? Defs : Uses).insert(MO.getReg());
    }
  }
  for (Register Reg : Defs)
    Header.addReg(Reg, RegState::ImplicitDefine);
  for (Register Reg : Uses)
    Header.addReg(Reg, RegState::Implicit);
  SmallVector<const MachineInstr *, 8> Accesses;
  copy_if(Members, std::back_inserter(Accesses), [](auto *MI) { return MI->mayLoadOrStore(); });
  Header->cloneMergedMemRefs(MF, Accesses);
}

Bundles::Bundles(MachineFunction &MF, const RegisterFile &File, Translation &T)
    : MF(MF), TII(*MF.getSubtarget().getInstrInfo()), File(File), T(T),
      IsActive(expectsBundles(File.Hooks)) {
  T.Members.clear();
  T.Inserted.clear();
}

Bundles::~Bundles() { dropSamples(); }

void Bundles::refuse(const Twine &Feature) {
  if (Refused.empty())
    Refused = Feature.str();
}

void Bundles::take() {
  if (!IsActive)
    return;
  for (MachineBasicBlock &MBB : MF)
    for (MachineInstr &MI : make_early_inc_range(MBB))
      if (MI.isBundledWithSucc())
        take(MI);
}

void Bundles::take(MachineInstr &First) {
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  SmallVector<MachineInstr *, 8> Members = unmakeBundle(First);
  MachineBasicBlock &MBB = *Members.back()->getParent();
  MachineBasicBlock::iterator End = std::next(Members.back()->getIterator());
  ++NumTaken;
  for (auto [Position, MI] : enumerate(Members)) {
    if (MI->isDebugInstr()) {
      MBB.splice(End, &MBB, MI);
      continue;
    }
    for (MachineOperand &Use : MI->all_uses()) {
      Register Reg = Use.getReg();
      bool IsInternal = Use.isInternalRead();
      Use.setIsInternalRead(false);
      auto Ahead = ArrayRef(Members).take_front(Position);
      auto Writer =
          find_if(Ahead, [&](MachineInstr *It) { return It->modifiesRegister(Reg, &TRI); });
      if (!Reg.isPhysical() || Use.isUndef() || Writer == Ahead.end())
        continue;
      if (IsInternal && !(*Writer)->isTransient())
        NewReads.insert({MI, Use.getOperandNo()});
      else if (!IsInternal && !MF.getRegInfo().isReserved(Reg))
        refuse(Twine("a member of a bundle that reads the old value of ") + TRI.getName(Reg) +
               " behind one that writes it");
    }
    // Copies are the allocator's to make or to leave out, so they issue with nothing.
    if (MI->isTerminator())
      Endings[&MBB] = {Endings[&MBB].first + 1, NumTaken};
    else if (!MI->isTransient())
      T.Members[MI] = NumTaken;
  }
}

unsigned Bundles::numberOf(InstId I) const {
  const Origin &O = T.Origins[I];
  return O.Is == Origin::Terminators ? Endings.lookup(O.MBB).second : T.Members.lookup(O.MI);
}

void Bundles::gather() {
  if (T.Unsupported.empty())
    T.Unsupported = Refused;
  if (!NumTaken || !T.Unsupported.empty())
    return;
  std::vector<InstId> Last(NumTaken + 1), Moved(T.Insts.size());
  for (InstId I = 0; I < T.Insts.size(); ++I)
    Last[numberOf(I)] = Moved[I] = I;
  const Block *Current = T.Blocks.begin();
  for (InstId I = 0; I < T.Insts.size(); ++I) {
    InstId End = Last[numberOf(I)];
    if (!numberOf(I) || End == I)
      continue;
    while (Current->InstsEnd <= I)
      ++Current;
    SmallVector<InstId, 8> Order = arrange(I, End);
    if (Current->InstsEnd <= End || (Current->InstsEnd == End + 1 && Order.back() != End))
      refuse("a bundle that goes on behind the instruction that ends its block");
    for (auto [Position, Old] : enumerate(Order))
      Moved[Old] = I + Position;
    T.reorder(I, Order);
    I = End;
  }
  T.Unsupported = Refused;
  for (DebugOrigin &Debug : T.Debug)
    if (Debug.Next != NoIndex)
      Debug.Next = Moved[Debug.Next];
}

/// Reading a member may have added copies and the like beside it. Those go ahead of the bundle, or
/// behind it if they need its results.
SmallVector<InstId, 8> Bundles::arrange(InstId First, InstId Last) {
  SmallVector<InstId, 8> Ahead, Members, Behind;
  SmallDenseSet<ValueId, 16> Results, Derived;
  for (InstId I = First; I <= Last; ++I) {
    auto Operands = ArrayRef(T.Operands).take_front(T.Insts[I].OperandsEnd);
    Operands = Operands.drop_front(T.operandsBegin(I));
    auto Reads = [&](const auto &Values) {
      return any_of(Operands, [&](const Operand &O) { return Values.contains(O.Value); });
    };
    bool IsMember = numberOf(I);
    if (IsMember && Reads(Derived))
      refuse("a member of a bundle that reads a copy or a part of a new result");
    if (!IsMember && !Reads(Results) && !Reads(Derived)) {
      Ahead.push_back(I);
      continue;
    }
    (IsMember ? Members : Behind).push_back(I);
    for (auto [O, Site] : zip(Operands, drop_begin(T.Sites, T.operandsBegin(I))))
      if (IsMember && Site && Results.contains(O.Value))
        NewReads.insert({Site->getParent(), Site->getOperandNo()});
    for (const Operand &O : Operands)
      if (O.Access == Role::Def || O.Access == Role::EarlyDef)
        (IsMember ? Results : Derived).insert(O.Value);
  }
  InstId Start = First + Ahead.size();
  List.push_back({Start, InstId(Start + Members.size() - 1)});
  append_range(Ahead, concat<InstId>(Members, Behind));
  return Ahead;
}

void Bundles::appendOwn(InstId I, SmallVectorImpl<MachineInstr *> &Into) const {
  const Origin &O = T.Origins[I];
  if (O.MI)
    Into.push_back(O.MI);
  if (O.Is != Origin::Terminators)
    return;
  size_t End = Into.size() + std::max(Endings.lookup(O.MBB).first, 1u);
  for (MachineInstr &MI : O.MBB->terminators())
    if (Into.size() < End)
      Into.push_back(&MI);
}

/// A copy is lowered now, since the pass that would do that does not look inside bundles.
MachineInstr *Bundles::lower(MachineInstr *Code) const {
  if (!Code || !Code->isCopy())
    return Code;
  MachineBasicBlock &MBB = *Code->getParent();
  MachineInstr *Real = onlyInstructionOf({&MBB, Code}, [&] {
    TII.copyPhysReg(MBB, Code, Code->getDebugLoc(), Code->getOperand(0).getReg(),
                    Code->getOperand(1).getReg(), /*KillSrc=*/false);
  });
  Code->eraseFromParent();
  return Real;
}

bool Bundles::finish(const Output &Allocation) {
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  for (const Packet &P : Allocation.Packets) {
    SmallVector<MachineInstr *, 8> Members, Own;
    for (uint32_t E = P.EditsBegin; E < P.EditsEnd; ++E)
      Members.push_back(lower(T.Inserted[E]));
    if (is_contained(Members, nullptr))
      return false;
    for (InstId I = P.InstsBegin; I < P.InstsEnd; ++I)
      if (Allocation.Forms[I] != Form::Deleted)
        appendOwn(I, Own);
    for (auto [Position, MI] : enumerate(Own))
      for (MachineOperand &Use : MI->all_uses()) {
        auto Writes = [&](MachineInstr *It) { return It->modifiesRegister(Use.getReg(), &TRI); };
        Use.setIsInternalRead(NewReads.contains({MI, Use.getOperandNo()}) &&
                              any_of(ArrayRef(Own).take_front(Position), Writes));
      }
    append_range(Members, Own);
    if (Members.size() > 1)
      makeBundle(Members);
  }
  return true;
}

} // namespace chordal
