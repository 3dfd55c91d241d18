// Applies an allocation to the machine function that it was made for.

#include "Translation.h"
#include "llvm/CodeGen/MachineBlockFrequencyInfo.h"
#include "llvm/CodeGen/MachineDominators.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/CodeGen/TargetInstrInfo.h"

using namespace llvm;

namespace chordal {
namespace {

constexpr int NoSlot = INT_MIN, Unused = INT_MIN + 1;

using Position = std::pair<MachineBasicBlock *, MachineBasicBlock::iterator>;

class Rewriter {
public:
  Rewriter(MachineFunction &MF, const RegisterFile &File, const Analyses &Known, Translation &T,
           const Output &Allocation, WrappedFrame &Frame)
      : MF(MF), TII(*MF.getSubtarget().getInstrInfo()), TRI(*MF.getSubtarget().getRegisterInfo()),
        File(File), Known(Known), T(T), Allocation(Allocation), Frame(Frame) {}

  MachineInstr *run() {
    Slots.assign(Allocation.Slots.Size, NoSlot);
    if (T.Saving != Saves::OnEntry)
      describeSaves();
    createSlots();
    // LLVM finds a branch's jump table through virtual registers, so this comes first.
    splitEdges();
    // An original may be about to change its form.
    for (const Edit &E : Allocation.Edits)
      if (E.Action == Edit::Remat && T.Insts[E.From].OperandsEnd - T.operandsBegin(E.From) > 1)
        Reruns[&E] = cloneWithInputs(E);
    for (InstId I = 0; I < T.Insts.size(); ++I)
      if (!assignRegisters(I))
        return T.Origins[I].MI;
    // Rematerialization looks at live-ins to tell whether it may change the flags.
    addLiveIns();
    insertCode();
    for (const BlockOrigin &Block : T.BlockOrigins)
      if (Block.isSecondHalf())
        if (MachineInstr &End = *T.Origins[Block.Call].MI; End.isCall() || End.isInlineAsm())
          guardExit(End);
    rewriteDebugValues(File, T, Allocation, Slots);
    for (MachineInstr *MI : Deleted)
      MI->eraseFromParent();
    if (HasStackLiveIns)
      trimStackLiveIns(MF, File);
    File.Hooks.finish(MF);
    return nullptr;
  }

private:
  void describeSaves() {
    for (const Edit &E : Allocation.Edits) {
      Frame.Moves |= E.Action == Edit::OpenFrame;
      if (E.Action != Edit::Save || Slots[E.To] != NoSlot)
        continue;
      if (isOfReturnAddress(E)) {
        Slots[E.To] = Unused;
        Frame.Pushed.push_back(TRI.getRARegister().id());
        continue;
      }
      // Until the prologue is known, the offset serves only to give the alignment.
      SlotShape Shape = Allocation.Slots[E.To];
      Slots[E.To] =
          File.Hooks.savesBelowPushes()
              ? MF.getFrameInfo().CreateFixedSpillStackObject(Shape.Size, -int64_t(Shape.Align))
              : MF.getFrameInfo().CreateSpillStackObject(Shape.Size, Align(Shape.Align));
      Frame.Own.push_back({MCPhysReg(File.reg(E.From).id()), Slots[E.To]});
    }
    for (RegId Reg : Allocation.FrameSaves)
      Frame.Pushed.push_back(File.reg(Reg).id());
    if (!Frame.Moves)
      Frame.Pushed.clear();
  }

  /// LLVM's frames have a place of their own for a link register. It is saved there, for the whole
  /// of the frame's region, which includes the one that the library gave it.
  bool isOfReturnAddress(const Edit &E) const {
    return (E.Action == Edit::Save || E.Action == Edit::Restore) &&
           File.reg(E.Action == Edit::Save ? E.From : E.To) == TRI.getRARegister();
  }

  void createSlots() {
    Align Natural = MF.getSubtarget().getFrameLowering()->getStackAlign();
    for (auto [Slot, Shape] : zip(Slots, Allocation.Slots)) {
      if (Slot != NoSlot)
        continue;
      Align Wanted(Shape.Align);
      if (Wanted > Natural && !TRI.canRealignStack(MF))
        Wanted = Natural;
      Slot = MF.getFrameInfo().CreateSpillStackObject(File.slotSize(Shape.Size), Wanted);
    }
  }

  /// The library block that holds the element `Index` of one of the arrays that blocks divide.
  size_t blockOf(uint32_t Block::*End, uint32_t Index) const {
    return partition_point(T.Blocks, [&](const Block &B) { return B.*End <= Index; }) -
           T.Blocks.begin();
  }

  /// Splitting an edge builds the block's direct branches anew, so they get their registers first.
  void assignBranches(InstId I) {
    MachineBasicBlock &MBB = *T.Origins[I].MBB;
    if (any_of(MBB.terminators(), [](const MachineInstr &MI) { return MI.isIndirectBranch(); }))
      return;
    assignRegisters(I);
    std::fill(T.Sites.begin() + T.operandsBegin(I), T.Sites.begin() + T.Insts[I].OperandsEnd,
              nullptr);
  }

  void splitEdges() {
    for (const Edit &E : Allocation.Edits) {
      if (!E.At.IsEdge || EdgeBlocks.contains(E.At.Index))
        continue;
      const BlockOrigin &To = T.BlockOrigins[T.Edges[E.At.Index].To];
      if (To.isSecondHalf())
        continue;
      size_t Source = blockOf(&Block::EdgesEnd, E.At.Index);
      assignBranches(T.Blocks[Source].InstsEnd - 1);
      MachineBasicBlock &From = *T.BlockOrigins[Source].MBB;
      MachineBasicBlock *New =
          T.Tables.canSplitEdgesOf(From)
              ? T.Tables.split(From, *To.MBB, Known.Loops)
              : From.SplitCriticalEdge(To.MBB, {nullptr, nullptr, nullptr, Known.Loops}, nullptr,
                                       nullptr);
      if (Known.Dominators)
        Known.Dominators->splitBlock(New);
      if (Known.Frequencies)
        Known.Frequencies->onEdgeSplit(From, *New, *Known.Probabilities);
      EdgeBlocks[E.At.Index] = New;
    }
  }

  MCRegister reg(uint32_t Operand, unsigned Part = 0) const {
    MCRegister Whole = File.reg(Allocation.Places[Operand].Index);
    return Part ? TRI.getSubReg(Whole, Part) : Whole;
  }

  /// Returns false if the target refuses a form that it was thought to have.
  bool assignRegisters(InstId I) {
    Origin &O = T.Origins[I];
    Form Chosen = Allocation.Forms[I];
    if (Chosen == Form::Deleted) {
      if (O.MI)
        Deleted.push_back(O.MI);
      else if (O.Is == Origin::SomeLanes)
        Unwritten.push_back(I);
      return true;
    }
    if (O.Is == Origin::Copy || O.Is == Origin::SomeLanes)
      Unwritten.push_back(I);
    uint32_t Begin = T.operandsBegin(I), End = T.Insts[I].OperandsEnd, InSlot = NoIndex;
    for (uint32_t Operand = Begin; Operand < End; ++Operand) {
      MachineOperand *MO = T.Sites[Operand];
      if (!MO)
        continue;
      if (Allocation.Places[Operand].In == Place::Slot)
        InSlot = std::min(InSlot, Operand);
      else
        assign(*MO, reg(isUndefinedSelf(*MO, Begin) ? Begin : Operand, MO->getSubReg()));
    }
    if (O.Is == Origin::PartialDef)
      MachineInstrBuilder(MF, O.MI)
          .addReg(reg(Begin), RegState::Implicit)
          .addReg(reg(Begin), RegState::ImplicitDefine);
    else if (O.Is == Origin::Twins && InSlot == NoIndex)
      assign(O.MI->getOperand(1), reg(Begin));
    return !O.MI || O.Is == Origin::Leaning || (Chosen == Form::AsWritten && InSlot == NoIndex) ||
           changeForm(I, InSlot);
  }

  /// As in `%a = XOR undef %a, undef %a`, which is zero only if all three are one register.
  bool isUndefinedSelf(const MachineOperand &MO, uint32_t First) const {
    return MO.isUndef() && !MO.isTied() &&
           T.Values[MO.getReg().virtRegIndex()] == T.Operands[First].Value;
  }

  static void assign(MachineOperand &MO, MCRegister Reg) {
    MO.setSubReg(0);
    MO.setReg(Reg);
    MO.setIsRenamable();
    if (MO.isKill())
      MO.setIsKill(false);
  }

  MachineInstr *cloneWithInputs(const Edit &E) const {
    MachineInstr *Clone = MF.CloneMachineInstr(T.Origins[E.From].MI);
    for (uint32_t Begin = T.operandsBegin(E.From), At = Begin; At < T.Insts[E.From].OperandsEnd;
         ++At)
      assign(Clone->getOperand(T.Sites[At]->getOperandNo()),
             File.reg(At == Begin ? E.To : E.Inputs[At - Begin - 1]));
    return Clone;
  }

  bool changeForm(InstId I, uint32_t InSlot) {
    Origin &O = T.Origins[I];
    MachineInstr *MI = O.MI;
    SmallVector<unsigned, 2> Folded;
    if (InSlot != NoIndex)
      Folded.push_back(T.Sites[InSlot]->getOperandNo());
    if (O.Is == Origin::Twins)
      Folded.push_back(1);

    if (Allocation.Forms[I] == Form::Untied) {
      MI = untie(*MI);
    } else if (Allocation.Forms[I] == Form::Commuted) {
      unsigned Partner = T.Sites[T.operandsBegin(I) + T.Insts[I].Commutes]->getOperandNo();
      if (!Folded.empty() && Folded[0] == firstTiedUse(*MI))
        Folded[0] = Partner;
      MI = commute(*MI, Partner);
    }
    if (MI && !Folded.empty())
      MI = fold(*MI, Folded, Slots[Allocation.Places[InSlot].Index]);
    if (MI)
      O.MI = MI;
    return MI;
  }

  void addLiveIns() {
    size_t Block = 0;
    for (const LiveIn *It = Allocation.LiveIns.begin(), *End = Allocation.LiveIns.end();
         It != End;) {
      Point At = It->At;
      MachineBasicBlock *MBB = nullptr;
      if (At.IsEdge) {
        MBB = EdgeBlocks.lookup(At.Index);
      } else {
        while (T.Blocks[Block].InstsEnd <= At.Index)
          ++Block;
        if (!T.BlockOrigins[Block].isSecondHalf())
          MBB = T.BlockOrigins[Block].MBB;
      }
      const LiveIn *Next = std::find_if(It, End, [&](const LiveIn &In) { return In.At != At; });
      if (MBB)
        addLiveIns(*MBB, {It, Next});
      It = Next;
    }
  }

  void addLiveIns(MachineBasicBlock &MBB, ArrayRef<LiveIn> New) {
    // Clearing swaps the two lists, which is the only way to give the block's its room at once.
    std::vector<MachineBasicBlock::RegisterMaskPair> Old;
    Old.reserve(range_size(MBB.liveins()) + New.size());
    MBB.clearLiveIns(Old);
    for (auto In : Old)
      MBB.addLiveIn(In);
    for (const LiveIn &In : New) {
      MBB.addLiveIn(File.reg(In.Reg));
      HasStackLiveIns |= File[File.reg(In.Reg)].StackBit != 0;
    }
  }

  void insertCode() {
    const Edit *Next = Allocation.Edits.begin(), *End = Allocation.Edits.end();
    auto InsertEdits = [&](Position Where) {
      for (Point At = Next->At; Next != End && Next->At == At; ++Next)
        if (Allocation.Packets.Size)
          T.Inserted.push_back(onlyInstructionOf(Where, [&] { insertEdit(Where, *Next); }));
        else
          insertEdit(Where, *Next);
    };
    auto InsertUpTo = [&](InstId Last) {
      while (Next != End && !Next->At.IsEdge && Next->At.Index <= Last)
        InsertEdits(T.position(Next->At.Index));
    };
    for (InstId I : Unwritten) {
      InsertUpTo(I);
      if (T.Origins[I].Is == Origin::Copy)
        insertKeptCopy(I);
      else
        defineWhole(I);
    }
    InsertUpTo(NoIndex);
    while (Next != End) {
      if (MachineBasicBlock *MBB = EdgeBlocks.lookup(Next->At.Index)) {
        InsertEdits({MBB, MBB->begin()});
      } else {
        MachineInstr &Call = *T.Origins[T.BlockOrigins[T.Edges[Next->At.Index].To].Call].MI;
        InsertEdits(after(Call));
      }
    }
  }

  /// The frame cannot be taken down until a call's arguments are popped.
  Position after(MachineInstr &Call) const {
    MachineBasicBlock *MBB = Call.getParent();
    MachineBasicBlock::iterator Here = Call, Next = next_nodbg(Here, MBB->end());
    bool Pops = Next != MBB->end() && Next->getOpcode() == TII.getCallFrameDestroyOpcode();
    return {MBB, std::next(Pops ? Next : Here)};
  }

  MachineInstrBuilder build(Position Where, unsigned Opcode, MCRegister Result) const {
    auto [MBB, Before] = Where;
    return BuildMI(*MBB, Before, MBB->findDebugLoc(Before), TII.get(Opcode), Result);
  }

  void insertKeptCopy(InstId I) {
    const Origin &O = T.Origins[I];
    uint32_t First = T.operandsBegin(I), Last = T.Insts[I].OperandsEnd - 1;
    MCRegister To = reg(First, O.DefPart), From = reg(Last, O.UsePart);
    if (To == From)
      return;
    MachineInstrBuilder Copy = build(T.position(I), TargetOpcode::COPY, To).addReg(From);
    if (T.Operands[First].Limit == Constraint::Tied)
      Copy.addReg(reg(First), RegState::Implicit);
    if (O.DefPart)
      Copy.addReg(reg(First), RegState::ImplicitDefine);
  }

  /// Or a move of the tuple would read lanes that LLVM knows nothing has written.
  void defineWhole(InstId I) {
    uint32_t First = T.operandsBegin(I), End = T.Insts[I].OperandsEnd;
    MachineInstrBuilder Whole =
        build(T.position(I), First + 1 < End ? TargetOpcode::KILL : TargetOpcode::IMPLICIT_DEF,
              reg(First));
    for (uint32_t Lane = First + 1; Lane < End; ++Lane)
      Whole.addReg(reg(Lane));
  }

  void insertRerun(Position Where, MachineInstr &Clone, InstId Original) const {
    Where.first->insert(Where.second, &Clone);
    if (T.Insts[Original].Untied == NotOffered || T.Origins[Original].Is == Origin::Leaning)
      return;
    MachineInstr *Untied = untie(Clone);
    if (!Untied || range_size(Untied->all_defs()) != 1)
      reportFatalInternalError("chordal: a three-address form cannot be rematerialized");
  }

  void insertEdit(Position Where, const Edit &E) {
    auto [MBB, Before] = Where;
    if (isOfReturnAddress(E))
      return;
    if (E.Action >= Edit::Save)
      T.Framing.insert(MBB);
    switch (E.Action) {
    case Edit::Move:
      build(Where, TargetOpcode::COPY, File.reg(E.To)).addReg(File.reg(E.From));
      break;
    case Edit::Spill:
    case Edit::Save:
      TII.storeRegToStackSlot(*MBB, Before, File.reg(E.From), /*isKill=*/false, Slots[E.To],
                              File.regClass(E.Class).Source, Register());
      break;
    case Edit::Reload:
    case Edit::Restore:
      TII.loadRegFromStackSlot(*MBB, Before, File.reg(E.To), Slots[E.From],
                               File.regClass(E.Class).Source, Register());
      break;
    case Edit::Remat:
      if (MachineInstr *Clone = Reruns.lookup(&E))
        insertRerun(Where, *Clone, E.From);
      else if (const MachineInstr *Original = T.Origins[E.From].MI)
        TII.reMaterialize(*MBB, Before, File.reg(E.To), 0, *Original);
      else
        build(Where, TargetOpcode::IMPLICIT_DEF, File.reg(E.To));
      break;
    case Edit::OpenFrame:
      Frame.insertMarker(*MBB, Before, Marker::Open);
      break;
    case Edit::CloseFrame:
      Frame.insertMarker(*MBB, Before, Marker::Close);
      break;
    }
  }

  MachineFunction &MF;
  const TargetInstrInfo &TII;
  const TargetRegisterInfo &TRI;
  const RegisterFile &File;
  const Analyses &Known;
  Translation &T;
  const Output &Allocation;
  WrappedFrame &Frame;

  /// The frame index of each slot.
  SmallVector<int, 32> Slots;
  /// The new block on each edge that has one.
  DenseMap<uint32_t, MachineBasicBlock *> EdgeBlocks;
  /// The instruction for each rematerialization that has inputs.
  DenseMap<const Edit *, MachineInstr *> Reruns;
  /// The instructions that may take code and have none yet, in order.
  SmallVector<InstId, 32> Unwritten;
  /// These serve as positions and as models for rematerialization until the end.
  SmallVector<MachineInstr *, 32> Deleted;
  bool HasStackLiveIns = false;
};

} // namespace

MachineInstr *rewrite(MachineFunction &MF, const RegisterFile &File, const Analyses &Known,
                      Translation &T, const Output &Allocation, WrappedFrame &Frame) {
  return Rewriter(MF, File, Known, T, Allocation, Frame).run();
}

} // namespace chordal
