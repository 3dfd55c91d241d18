#include "Sketch.h"
#include "GroupBridge.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace chordal {
namespace {

/// An instruction that reads more values is cut into several, so that any machine has room for
/// each.
constexpr size_t MostUses = 2;

class Sketcher {
public:
  Sketcher(RegisterFile &File, MachineFunction &MF)
      : File(File), MF(MF), F(MF.getFunction()), TRI(*MF.getSubtarget().getRegisterInfo()),
        TLI(*MF.getSubtarget().getTargetLowering()) {
    auto Named = [&](StringRef Names, SmallVectorImpl<MCRegister> &Regs) {
      for (StringRef Name : split(Names, ' '))
        for (unsigned Reg = 1; Reg < TRI.getNumRegs(); ++Reg)
          if (Name == TRI.getName(Reg))
            Regs.push_back(Reg);
    };
    Named(File.Hooks.passingOrder(false), Arguments);
    Named(File.Hooks.passingOrder(true), Results);
  }

  void run(Engine &Library, MutableArrayRef<Statement> Statements) {
    DominatorTree Dominators(F);
    LoopInfo Loops(Dominators);
    BranchProbabilityInfo Odds(F, Loops, nullptr, &Dominators);
    DenseMap<const BasicBlock *, uint32_t> Numbers;
    for (auto [Number, BB] : enumerate(F))
      Numbers[&BB] = Number;

    receiveArguments();
    for (const BasicBlock &BB : F) {
      for (const Instruction &I : BB) {
        if (I.isTerminator())
          addEdges(BB, Numbers, Odds);
        if (!Statements.empty() && Statements[0].At == &I)
          addMember(Statements.consume_front());
        else
          addOrdinary(I);
      }
      Blocks.push_back(
          {uint32_t(Params.size()), uint32_t(Insts.size()), uint32_t(Edges.size()), NoFrequency});
    }

    Input In{};
    In.Name = slice(F.getName());
    In.Reserved = File.reserved();
    In.Price = -1;
    In.CalleeSaved = File.calleeSaved();
    std::tie(In.Classes, In.Blocks, In.Params, In.Insts, In.Operands, In.Edges, In.Args) =
        std::tuple(slice(Classes), slice(Blocks), slice(Params), slice(Insts), slice(Operands),
                   slice(Edges), slice(Args));
    auto Calls = F.getEntryCount();
    chordal_bind(&Library, slice(Bindings));
    chordal_add_sketch(&Library, &In, Calls ? Calls->getCount() : 1);
  }

private:
  ClassId home(ClassId Class) const { return File.regClass(Class).Home; }

  /// `NoId` for a type that no one register holds, or that is on the x87's stack.
  ClassId classOf(Type *Ty) const {
    EVT VT = TLI.getValueType(F.getDataLayout(), Ty, true);
    if (VT.isScalarInteger() && VT.getSizeInBits() < 32 && !TLI.isTypeLegal(VT))
      VT = MVT::i32;
    const TargetRegisterClass *RC =
        TLI.isTypeLegal(VT) ? TLI.getRegClassFor(VT.getSimpleVT()) : nullptr;
    if (!RC || File.id(*RC) == NoId || File.Hooks.isStack(TRI.getRegClassName(RC)))
      return NoId;
    return home(File.id(*RC));
  }

  ValueId newValue(ClassId Class) {
    Classes.push_back(Class);
    return Classes.size() - 1;
  }

  /// `NoIndex` for what takes no register between its uses.
  ValueId value(const Value *V) {
    if (!isa<Instruction, Argument>(V) || isa<AllocaInst>(V) || V->getType()->isVoidTy())
      return NoIndex;
    auto [Entry, IsNew] = Values.try_emplace(V, NoIndex);
    if (ClassId Class = IsNew ? classOf(V->getType()) : NoId; Class != NoId)
      Entry->second = newValue(Class);
    return Entry->second;
  }

  /// `V` as a value of `Class`, made from nothing if it is a constant.
  ValueId valueIn(ClassId Class, const Value *V) {
    ValueId From = value(V);
    if (From != NoIndex && Classes[From] == Class)
      return From;
    ValueId To = newValue(Class);
    Inst I;
    if (From == NoIndex) {
      I.Remat = 1;
      add(I, {def(To)});
    } else {
      I.What = Kind::Copy;
      add(I, {def(To), use(From)});
    }
    return To;
  }

  static Operand def(ValueId V) { return {V, Role::Def, Constraint::Own}; }
  static Operand use(ValueId V) { return {V, Role::Use, Constraint::Own}; }

  void add(Inst I, ArrayRef<Operand> Own) {
    append_range(Operands, Own);
    I.OperandsEnd = Operands.size();
    Insts.push_back(I);
  }

  /// Fixes `Op` to the first of the `Free` registers that suits its value, and takes that away.
  bool pass(Operand &Op, SmallVectorImpl<MCRegister> &Free) const {
    for (MCRegister &Whole : Free)
      for (unsigned Reg : File.regClass(Classes[Op.Value]).Members.set_bits())
        if (TRI.isSuperOrSubRegisterEq(Whole, Reg) && !MF.getRegInfo().isReserved(Reg)) {
          Op = {Op.Value, Op.Access, Constraint::Fixed, File[Reg].Id};
          erase_if(Free, [&](MCRegister Other) { return TRI.regsOverlap(Other, Reg); });
          return true;
        }
    return false;
  }

  void receiveArguments() {
    SmallVector<MCRegister> Free = Arguments;
    SmallVector<Operand> InRegisters, OnStack;
    for (const Argument &Arg : F.args())
      if (Operand Op = def(value(&Arg)); Op.Value != NoIndex)
        (pass(Op, Free) ? InRegisters : OnStack).push_back(Op);
    add({}, InRegisters);
    for (Operand Op : OnStack)
      add({}, Op);
  }

  void addEdges(const BasicBlock &BB, const DenseMap<const BasicBlock *, uint32_t> &Numbers,
                const BranchProbabilityInfo &Odds) {
    for (auto [Index, To] : enumerate(successors(&BB))) {
      for (const PHINode &Phi : To->phis())
        if (ValueId Param = value(&Phi); Param != NoIndex)
          Args.push_back(valueIn(Classes[Param], Phi.getIncomingValueForBlock(&BB)));
      BranchProbability Taken = Odds.getEdgeProbability(&BB, Index);
      Edges.push_back({Numbers.lookup(To), uint32_t(Args.size()),
                       float(Taken.getNumerator()) / Taken.getDenominator(), EmptySet,
                       EdgeKind::Splittable});
    }
  }

  void addOrdinary(const Instruction &I) {
    ValueId Result = value(&I);
    if (isa<PHINode>(I)) {
      if (Result != NoIndex)
        Params.push_back(Result);
      return;
    }
    Inst New;
    SmallVector<MCRegister> Free, FreeForResult;
    const auto *Call = dyn_cast<CallBase>(&I);
    if (Call && !Call->isInlineAsm() && (!isa<IntrinsicInst>(I) || isa<MemIntrinsic>(I))) {
      New.What = Kind::Call;
      New.Clobbers = File.set({}, TRI.getCallPreservedMask(MF, Call->getCallingConv()));
      Free = Arguments;
      FreeForResult = Results;
    } else if (isa<ReturnInst>(I)) {
      New.What = Kind::Return;
      Free = Results;
    }
    SmallVector<Operand> Own;
    size_t Loose = 0;
    for (const Value *V : I.operands()) {
      ClassId Class =
          Call && !Free.empty() && V != Call->getCalledOperand() ? classOf(V->getType()) : NoId;
      Operand Op = use(Class == NoId ? value(V) : valueIn(Class, V));
      if (Op.Value == NoIndex)
        continue;
      if (pass(Op, Free) || (New.What == Kind::Plain && Loose++ < MostUses))
        Own.push_back(Op);
      else
        add({}, Op);
    }
    if (Result != NoIndex) {
      Own.push_back(def(Result));
      // No other register of its class may survive the call.
      if (!pass(Own.back(), FreeForResult))
        New.Clobbers = EmptySet;
    }
    add(New, Own);
  }

  void addMember(Statement &S) {
    SmallVector<Operand> Own;
    ValueId Result = value(S.At);
    for (const Statement::Register &R : S.Registers) {
      Operand Op{NoIndex, R.Access, Constraint::Class, R.Class};
      if (R.Fixed)
        Op = {NoIndex, R.Access, Constraint::Fixed, File[R.Fixed].Id};
      if (R.Input) {
        Op.Value = valueIn(home(R.Class), R.Input);
        // Instruction selection may give one value a register for each of its positions.
        if (any_of(S.Registers, [&](auto &Other) { return &Other < &R && Other.Input == R.Input; }))
          add({}, {use(std::exchange(Op.Value, newValue(home(R.Class)))), def(Op.Value)});
      } else if (Result != NoIndex && Classes[Result] == home(R.Class)) {
        Op.Value = std::exchange(Result, NoIndex);
      } else {
        Op.Value = newValue(home(R.Class));
      }
      if (R.Tie)
        std::tie(Own[*R.Tie].Limit, Own[*R.Tie].Argument) = std::pair(Constraint::Tied, Own.size());
      Own.push_back(Op);
    }
    if (Result != NoIndex)
      add({}, def(Result));

    // No operand may be in a register that is clobbered. The pin must not reach the member before.
    Inst New;
    New.Clobbers = New.Pinned = File.set(S.Clobbers);
    add({}, {});
    S.Sketched = Insts.size();
    add(New, Own);
    for (StringRef Group : S.Groups)
      for (auto [Index, R] : enumerate(S.Registers))
        Bindings.push_back({slice(Group), R.Position, S.Sketched, uint32_t(Index), NoId, true});
  }

  RegisterFile &File;
  MachineFunction &MF;
  Function &F;
  const TargetRegisterInfo &TRI;
  const TargetLowering &TLI;
  SmallVector<MCRegister> Arguments, Results;
  DenseMap<const Value *, ValueId> Values;

  std::vector<ClassId> Classes;
  std::vector<Block> Blocks;
  std::vector<ValueId> Params, Args;
  std::vector<Inst> Insts;
  std::vector<Operand> Operands;
  std::vector<Edge> Edges;
  std::vector<GroupBinding> Bindings;
};

} // namespace

void sketch(Engine &Library, RegisterFile &File, MachineFunction &MF,
            MutableArrayRef<Statement> Statements) {
  Sketcher(File, MF).run(Library, Statements);
}

} // namespace chordal
