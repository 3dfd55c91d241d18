// Turns a machine function's blocks, phis and edges into the library's.

#include "InstructionReader.h"
#include "Reservations.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/CodeGen/MachineBlockFrequencyInfo.h"
#include "llvm/CodeGen/MachineBranchProbabilityInfo.h"
#include <optional>

using namespace llvm;

namespace chordal {
namespace {

class Translator {
public:
  Translator(MachineFunction &MF, RegisterFile &File, FormTable &Forms, const Analyses &Known,
             Translation &T)
      : MF(MF), File(File), Known(Known), T(T), Reader(MF, File, Forms, T),
        Infos(MF.getNumBlockIDs()) {}

  void run() {
    if (MF.hasEHFunclets())
      return Reader.refuse("exception handling by funclets");
    if (StringRef Feature = File.Hooks.unsupportedFeature(MF); !Feature.empty())
      return Reader.refuse(Feature);
    if (!File.hasSameSizes())
      return Reader.refuse("registers of another size than in the module's first function");
    emptyUnreachableBlocks();
    mendStatuses(MF, File);
    File.Hooks.prepare(MF);
    T.Values.assign(MF.getRegInfo().getNumVirtRegs(), NoIndex);
    forwardConstantRegisters(MF, File);
    Reader.prepareTuples();
    T.Tables.find(MF);
    Exclusive.find(MF, File.Hooks);
    // Without a profile, frequencies say no more than the edges' probabilities do.
    HasFrequencies = !IsFlat && (MF.getFunction().hasProfileData() || !Exclusive.empty());
    if (HasFrequencies)
      readFrequencies();
    uint32_t NumBlocks = 0;
    for (MachineBasicBlock &MBB : MF) {
      BlockInfo &Info = info(MBB);
      Info.First = NumBlocks;
      Info.Call = leavingCall(MBB);
      NumBlocks += 1 + bool(Info.Call) + bool(Exclusive.storeIn(MBB));
      sortPhis(MBB);
    }
    for (MachineBasicBlock &MBB : MF)
      readBlock(MBB);
    // Until now the reader could need to know all the users of a register.
    for (MachineInstr *Phi : Phis)
      Phi->eraseFromParent();
  }

private:
  struct BlockInfo {
    bool IsReachable = false;
    /// Its first library block.
    uint32_t First;
    MachineInstr *Call;
    float Frequency = 0, Inflow = 0;
    /// Its phis' results, in `T.Params`.
    uint32_t ParamsBegin = 0, ParamsEnd = 0;
    /// The latest of the rows that it supplies.
    uint32_t LastRow = NoIndex;
    /// While a predecessor is read: where that one's row starts in `Sources`.
    uint32_t Row;
  };

  /// What one predecessor gives to all the phis of one block.
  struct Row {
    MachineBasicBlock *To;
    uint32_t Begin;
    uint32_t Previous;
  };

  BlockInfo &info(const MachineBasicBlock &MBB) { return Infos[MBB.getNumber()]; }

  /// No register is live in such a block, so its code would not be valid once allocated.
  void emptyUnreachableBlocks() {
    SmallVector<MachineBasicBlock *, 32> Stack{&MF.front()};
    info(MF.front()).IsReachable = true;
    while (!Stack.empty())
      for (MachineBasicBlock *Successor : Stack.pop_back_val()->successors())
        if (!std::exchange(info(*Successor).IsReachable, true))
          Stack.push_back(Successor);
    for (MachineBasicBlock &MBB : MF)
      if (!info(MBB).IsReachable)
        emptyBlock(MBB);
  }

  void readFrequencies() {
    auto Raise = [&](MachineBasicBlock &MBB, float Frequency) {
      float Gain = Frequency - std::exchange(info(MBB).Frequency, Frequency);
      for (auto It = MBB.succ_begin(); It != MBB.succ_end(); ++It)
        info(**It).Inflow += Gain * probability(MBB, It);
    };
    for (MachineBasicBlock &MBB : MF)
      Raise(MBB, Known.Frequencies->getBlockFreqRelativeToEntryBlock(&MBB));
    // LLVM only guesses how the heads of an irreducible loop share its runs, and may give one far
    // fewer than its edges bring.
    for (MachineBasicBlock *MBB : ReversePostOrderTraversal(&MF))
      if (BlockInfo &Info = info(*MBB); Info.Inflow > 1.1f * Info.Frequency)
        Raise(*MBB, Info.Inflow);
  }

  float probability(MachineBasicBlock &MBB, MachineBasicBlock::succ_iterator Successor) const {
    BranchProbability Taken = Known.Probabilities->getEdgeProbability(&MBB, Successor);
    return float(Taken.getNumerator()) / Taken.getDenominator();
  }

  /// Sorts the phis' operands by predecessor, so that no edge has to search for its own.
  void sortPhis(MachineBasicBlock &MBB) {
    BlockInfo &Info = info(MBB);
    Info.ParamsBegin = T.Params.size();
    auto Rest = MBB.begin();
    for (; Rest != MBB.end() && Rest->isPHI(); ++Rest) {
      T.Params.push_back(Reader.value(Rest->getOperand(0).getReg()));
      Phis.push_back(&*Rest);
    }
    Info.ParamsEnd = T.Params.size();
    uint32_t NumPhis = Info.ParamsEnd - Info.ParamsBegin;
    if (!NumPhis)
      return;

    uint32_t End = Sources.size();
    for (MachineBasicBlock *Predecessor : MBB.predecessors()) {
      uint32_t Previous = std::exchange(info(*Predecessor).LastRow, Rows.size());
      Rows.push_back({&MBB, End, Previous});
      End += NumPhis;
    }
    Sources.resize(End);
    for (uint32_t Column = 0; Column < NumPhis; ++Column) {
      MachineInstr &Phi = *Phis[Info.ParamsBegin + Column];
      for (unsigned I = 1; I < Phi.getNumOperands(); I += 2) {
        const BlockInfo &From = info(*Phi.getOperand(I + 1).getMBB());
        if (From.IsReachable)
          Sources[Rows[From.LastRow].Begin + Column] = &Phi.getOperand(I);
      }
      Reader.keepDebugNumber(Phi, Rest);
    }
  }

  void readBlock(MachineBasicBlock &MBB) {
    const BlockInfo &Info = info(MBB);
    for (uint32_t R = Info.LastRow; R != NoIndex; R = Rows[R].Previous)
      info(*Rows[R].To).Row = Rows[R].Begin;
    T.BlockOrigins.push_back({&MBB});
    Reader.enter(MBB);

    MachineInstr *Call = Info.Call, *Store = Exclusive.storeIn(MBB);
    bool IsReserved = Exclusive.cover(MBB);
    auto It = std::next(MBB.begin(), Info.ParamsEnd - Info.ParamsBegin);
    while (It != MBB.end() && !It->getDesc().isTerminator()) {
      bool IsCall = &*It == Call;
      if (!IsCall && &*It != Store) {
        It = Reader.read(*It);
        continue;
      }
      float Leaves = addEdges(MBB, [&](auto *To) { return IsCall && leavesAtCall(*Call, To); });
      T.Edges.push_back({uint32_t(T.BlockOrigins.size()), uint32_t(T.Args.size()),
                         Known.Probabilities ? std::max(0.f, 1 - Leaves) : NoFrequency, EmptySet,
                         EdgeKind::Splittable});
      Reader.readLeavingCall(*It++);
      endBlock(MBB, IsReserved);
      IsReserved &= IsCall || Exclusive.outlast(MBB);
      T.BlockOrigins.push_back({&MBB, InstId(T.Insts.size() - 1)});
    }
    addEdges(MBB, [&](auto *To) { return !Call || leavesAtEnd(*Call, To); });
    Reader.readTerminators(MBB, It);
    endBlock(MBB, IsReserved);
  }

  void endBlock(const MachineBasicBlock &MBB, bool IsReserved) {
    float Frequency = HasFrequencies ? info(MBB).Frequency : IsFlat ? 1 : NoFrequency;
    if (IsReserved)
      Frequency *= Reservations::Weight;
    T.Blocks.push_back(
        {info(MBB).ParamsEnd, uint32_t(T.Insts.size()), uint32_t(T.Edges.size()), Frequency});
  }

  /// Adds the edges to the chosen successors, ahead of the instruction that they leave from.
  /// Returns the sum of their probabilities.
  template <typename Filter> float addEdges(MachineBasicBlock &MBB, Filter IsChosen) {
    float Total = 0;
    // For all but the two kinds of successor below, LLVM's answer depends on the branch alone.
    std::optional<bool> CanSplit;
    if (MBB.succ_size() == 1)
      if (auto Branch = MBB.getFirstTerminator();
          Branch == MBB.end() || Branch->isUnconditionalBranch())
        CanSplit = true;
    for (auto It = MBB.succ_begin(); It != MBB.succ_end(); ++It) {
      MachineBasicBlock &To = **It;
      if (!IsChosen(&To))
        continue;
      const BlockInfo &Info = info(To);
      for (uint32_t P = Info.ParamsBegin; P < Info.ParamsEnd; ++P)
        T.Args.push_back(
            Reader.valueIn(T.Classes[T.Params[P]], *Sources[Info.Row + P - Info.ParamsBegin]));

      Edge New{Info.First, uint32_t(T.Args.size()), NoFrequency, EmptySet, EdgeKind::Unsplittable};
      if (Known.Probabilities)
        Total += New.Weight = probability(MBB, It);
      if (Exclusive.outlast(MBB))
        New.Weight = Exclusive.cover(To) ? 1 : 1 / Reservations::Weight;
      if (To.isEHPad()) {
        New.What = EdgeKind::Exceptional;
        const uint32_t *Kept = keptByUnwinder(MF);
        New.Clobbers = Reader.liveIns(To, Kept);
        if (Kept)
          MF.getRegInfo().addPhysRegsUsedFromRegMask(Kept);
      } else if (!To.isInlineAsmBrIndirectTarget()) {
        if (!CanSplit)
          CanSplit = T.Tables.canSplitEdgesOf(MBB) || MBB.canSplitCriticalEdge(&To);
        if (*CanSplit && File.Hooks.canSplitEdge(MBB, To))
          New.What = EdgeKind::Splittable;
      }
      T.Edges.push_back(New);
    }
    return Total;
  }

  MachineFunction &MF;
  const RegisterFile &File;
  const Analyses &Known;
  Translation &T;
  InstructionReader Reader;
  Reservations Exclusive;
  /// Where size is the cost, an instruction costs the same in any block.
  bool IsFlat = !T.IsOptimized || MF.getFunction().hasOptSize() ||
                MF.getFunction().hasFnAttribute(Attribute::Cold);
  bool HasFrequencies;
  /// By block number.
  SmallVector<BlockInfo, 32> Infos;
  SmallVector<Row, 32> Rows;
  SmallVector<const MachineOperand *, 64> Sources;
  /// In the order of `T.Params`.
  SmallVector<MachineInstr *, 32> Phis;
};

} // namespace

void Translation::reorder(InstId First, ArrayRef<InstId> Order) {
  if (is_sorted(Order))
    return;
  SmallVector<Inst, 8> NewInsts;
  SmallVector<Origin, 8> NewOrigins;
  SmallVector<Operand, 32> NewOperands;
  SmallVector<MachineOperand *, 32> NewSites;
  uint32_t Begin = operandsBegin(First);
  for (InstId I : Order) {
    for (uint32_t At = operandsBegin(I); At < Insts[I].OperandsEnd; ++At) {
      NewOperands.push_back(Operands[At]);
      NewSites.push_back(Sites[At]);
    }
    NewInsts.push_back(Insts[I]);
    NewInsts.back().OperandsEnd = Begin + NewOperands.size();
    NewOrigins.push_back(Origins[I]);
  }
  copy(NewInsts, Insts.begin() + First);
  copy(NewOrigins, Origins.begin() + First);
  copy(NewOperands, Operands.begin() + Begin);
  copy(NewSites, Sites.begin() + Begin);
}

void emptyBlock(MachineBasicBlock &MBB) {
  for (const MachineInstr &MI : MBB)
    if (MI.shouldUpdateAdditionalCallInfo())
      MBB.getParent()->eraseAdditionalCallInfo(&MI);
  MBB.clear();
  MBB.clearLiveIns();
  while (!MBB.succ_empty())
    MBB.removeSuccessor(MBB.succ_begin());
}

void translate(MachineFunction &MF, RegisterFile &File, FormTable &Forms, const Analyses &Known,
               Saves Permitted, Translation &T) {
  T.Saving = Permitted;
  T.MostArgumentBytes = 0;
  auto Clear = [](auto &...Buffers) { (Buffers.clear(), ...); };
  Clear(T.Classes, T.Blocks, T.Params, T.Insts, T.Operands, T.Edges, T.Args, T.Watched,
        T.BlockOrigins, T.Origins, T.Sites, T.Debug, T.Framing, T.Unsupported);
  Translator(MF, File, Forms, Known, T).run();
  limitSaves(MF, File, T);
  watchDebugValues(T);
}

} // namespace chordal
