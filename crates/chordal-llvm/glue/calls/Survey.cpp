#include "Survey.h"
#include "../Attributes.h"
#include "../Bisection.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/ProfDataUtils.h"
#include "llvm/IR/RuntimeLibcalls.h"
#include "llvm/Support/xxhash.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace chordal {
namespace {

constexpr StringLiteral Shapes[] = {"i1", "i8", "i16", "i32", "i64", "ptr", "float", "double"};

/// Empty for a type that is no scalar.
StringRef shapeOf(Type *T) {
  if (T->isIntegerTy()) {
    std::string Name = "i" + std::to_string(T->getIntegerBitWidth());
    const StringLiteral *Found = find(Shapes, Name);
    return Found == std::end(Shapes) ? StringRef() : StringRef(*Found);
  }
  if (T->isPointerTy())
    return T->getPointerAddressSpace() ? "" : "ptr";
  return T->isFloatTy() ? "float" : T->isDoubleTy() ? "double" : "";
}

Binding bindingOf(const GlobalValue &GV) {
  if (GV.isDeclarationForLinker())
    return Binding::Declared;
  return GV.hasLocalLinkage() ? Binding::Local : Binding::Exported;
}

/// Whether this definition is the one that every reference in the linked program reaches.
bool isFinal(const GlobalObject &GO) {
  return GO.hasLocalLinkage() || (GO.hasExternalLinkage() && GO.isDSOLocal() && !GO.hasComdat());
}

bool escapes(const GlobalVariable &GV) {
  auto IsPlainAccess = [&](const Use &U) {
    if (auto *Load = dyn_cast<LoadInst>(U.getUser()))
      return Load->isSimple() && Load->getType() == GV.getValueType();
    auto *Store = dyn_cast<StoreInst>(U.getUser());
    return Store && Store->isSimple() && U.getOperandNo() == Store->getPointerOperandIndex() &&
           Store->getValueOperand()->getType() == GV.getValueType();
  };
  // A shared library may take the address of one that is visible, and no link would fail.
  bool IsPrivate = isFinal(GV) && (GV.hasLocalLinkage() || GV.hasHiddenVisibility());
  return shapeOf(GV.getValueType()).empty() || (!GV.isDeclarationForLinker() && !IsPrivate) ||
         GV.isConstant() || GV.isThreadLocal() || GV.hasSection() || GV.hasComdat() ||
         GV.isExternallyInitialized() || GV.isTagged() || GV.getAddressSpace() ||
         GV.hasExternalWeakLinkage() || !all_of(GV.uses(), IsPlainAccess);
}

/// Whether its convention is the usual one, and nothing adds to its code that LLVM does not see.
bool isOrdinary(const Function &F) {
  static constexpr StringLiteral Extras[] = {"patchable-function",
                                             "patchable-function-entry",
                                             "patchable-function-prefix",
                                             "fentry-call",
                                             "function-instrument",
                                             "xray-instruction-threshold",
                                             "instrument-function-entry-inlined",
                                             "instrument-function-exit-inlined",
                                             "split-stack",
                                             "interrupt",
                                             "no_caller_saved_registers",
                                             "no_callee_saved_registers"};
  return (F.getCallingConv() == CallingConv::C || F.getCallingConv() == CallingConv::Fast) &&
         !F.hasOptNone() && !isPlain(F) && !F.hasFnAttribute(Attribute::Naked) &&
         !F.hasFnAttribute(Attribute::ReturnsTwice) && !F.hasPrologueData() && !F.hasGC() &&
         !hasAnyAttribute(F, Extras);
}

/// Whether it can be called by other than the direct calls in its module's IR.
bool escapes(const Function &F) {
  auto IsDirectCall = [&](const Use &U) {
    auto *Call = dyn_cast<CallBase>(U.getUser());
    return Call && Call->isCallee(&U) && directCallee(*Call);
  };
  // Code generation adds calls to its run-time library, by name.
  return F.getName().starts_with("__") ||
         !RTLIB::RuntimeLibcallsInfo::lookupLibcallImplName(F.getName()).empty() ||
         !all_of(F.uses(), IsDirectCall);
}

uint64_t signatureOf(const Function &F) {
  std::string Text;
  raw_string_ostream Out(Text);
  Out << F.getCallingConv() << *F.getFunctionType();
  for (const Argument &Arg : F.args())
    Out << Arg.hasPassPointeeByValueCopyAttr() << Arg.hasStructRetAttr();
  return xxh3_64bits(Text);
}

/// What the body of a function rules out.
struct Traits {
  /// It may need a base pointer, or returns twice, so its callees must keep the convention.
  bool IsRigid = false;
  /// There is no place to load a global again after some of its barriers.
  bool CannotHold = false;
  /// Its type must stay as it is, or it would notice a wrapper.
  bool CannotCarry = false;
  bool HasAssembly = false;

  void note(const Instruction &I) {
    IsRigid |= movesStack(I);
    CannotHold |= I.isEHPad() && !isa<LandingPadInst>(I);
    auto *Call = dyn_cast<CallBase>(&I);
    if (!Call)
      return;
    HasAssembly |= Call->isInlineAsm();
    Intrinsic::ID Id = Call->getIntrinsicID();
    bool ReturnsTwice = Call->hasFnAttr(Attribute::ReturnsTwice) || Id == Intrinsic::eh_sjlj_setjmp;
    IsRigid |= ReturnsTwice || Id == Intrinsic::stackrestore;
    CannotHold |= ReturnsTwice || isa<CallBrInst>(I) || Call->isMustTailCall() ||
                  Id == Intrinsic::experimental_deoptimize;
    CannotCarry |= is_contained({Intrinsic::returnaddress, Intrinsic::addressofreturnaddress,
                                 Intrinsic::frameaddress, Intrinsic::sponentry,
                                 Intrinsic::localescape, Intrinsic::eh_dwarf_cfa},
                                Id);
  }
};

Room roomOf(const Function &F, Traits Body, const Backend &Hooks) {
  Room Spare{!Body.CannotHold};
  auto IsPlain = [](const Argument &Arg) {
    return !shapeOf(Arg.getType()).empty() && !Arg.hasPointeeInMemoryValueAttr() &&
           !Arg.hasNestAttr() && !Arg.hasSwiftErrorAttr();
  };
  if (Body.CannotCarry || F.isVarArg() || F.hasComdat() || !all_of(F.args(), IsPlain))
    return Spare;
  Type *Result = F.getReturnType();
  for (bool IsFloat : {false, true}) {
    auto InBank = [&](Type *T) { return !T->isVoidTy() && T->isFloatingPointTy() == IsFloat; };
    int Taken = count_if(F.getFunctionType()->params(), InBank);
    Spare.Arguments[IsFloat] = std::max(0, int(Hooks.argumentRegisters(IsFloat)) - Taken);
    if (Result->isVoidTy() || !shapeOf(Result).empty())
      Spare.Results[IsFloat] = std::max(0, int(Hooks.resultRegisters(IsFloat)) - InBank(Result));
  }
  return Spare;
}

/// The blocks of all functions, each with what happens in it.
class Outliner {
public:
  explicit Outliner(const Survey &S) {
    for (auto [Number, F] : enumerate(S.Procedures))
      Numbers[F] = Number;
    for (auto [Number, GV] : enumerate(S.Globals))
      Numbers[GV] = Number;
  }

  struct Body {
    SmallVector<Outline, 0> Blocks;
    SmallVector<Jump, 0> Jumps;
    SmallVector<Event, 0> Events;
    Traits Found;
  };

  Body outline(Function &F) {
    // A body is copied out of this, so that its lists take no more room than they need.
    Body &B = Draft;
    B.Blocks.clear();
    B.Jumps.clear();
    B.Events.clear();
    B.Found = {};
    Positions.resize(F.getMaxBlockNumber());
    for (const BasicBlock &BB : F) {
      Positions[BB.getNumber()] = B.Blocks.size();
      uint32_t Count = 0;
      for (const Instruction &I : BB) {
        ++Count;
        if (isa<GetElementPtrInst, BinaryOperator, CmpInst, CastInst, PHINode, BranchInst>(I))
          continue;
        if (!isa<LoadInst, StoreInst>(I))
          B.Found.note(I);
        addEvent(I, B.Events);
      }
      addJumps(*BB.getTerminator(), B.Jumps);
      B.Blocks.push_back({uint32_t(B.Events.size()), uint32_t(B.Jumps.size()), Count, NoFrequency,
                          isa<ReturnInst>(BB.getTerminator())});
    }
    for (Jump &Next : B.Jumps)
      Next.To = Positions[Next.To];
    if (F.hasProfileData())
      addFrequencies(F, B.Blocks);
    return B;
  }

private:
  void addEvent(const Instruction &I, SmallVectorImpl<Event> &Events) const {
    switch (effectOf(I)) {
    case Effect::Barrier:
      return Events.push_back({Event::Barrier});
    case Effect::Call: {
      const auto &Call = cast<CallBase>(I);
      return Events.push_back({mayBecomeJump(Call) ? Event::TailCall : Event::Call,
                               Numbers.lookup_or(directCallee(Call), NoIndex)});
    }
    case Effect::None:
      if (auto *GV = dyn_cast_or_null<GlobalVariable>(getLoadStorePointerOperand(&I)))
        if (auto Found = Numbers.find(GV); Found != Numbers.end())
          Events.push_back({isa<LoadInst>(I) ? Event::Load : Event::Store, Found->second});
    }
  }

  /// They name their targets by LLVM's numbers, for now.
  static void addJumps(const Instruction &Terminator, SmallVectorImpl<Jump> &Jumps) {
    SmallVector<uint32_t> Weights;
    if (Terminator.hasMetadataOtherThanDebugLoc() && Terminator.getNumSuccessors() > 1)
      extractBranchWeights(Terminator, Weights);
    for (auto [Index, To] : enumerate(successors(&Terminator)))
      Jumps.push_back({To->getNumber(),
                       Index < Weights.size() ? float(Weights[Index]) : NoFrequency,
                       !isa<BranchInst, SwitchInst>(Terminator) && To->isEHPad()});
  }

  static void addFrequencies(Function &F, MutableArrayRef<Outline> Blocks) {
    DominatorTree Dominators(F);
    LoopInfo Loops(Dominators);
    BranchProbabilityInfo Probabilities(F, Loops, nullptr, &Dominators);
    BlockFrequencyInfo Frequencies(F, Probabilities, Loops);
    for (auto [BB, Block] : zip(F, Blocks))
      Block.Frequency = Frequencies.getBlockFreq(&BB).getFrequency();
  }

  DenseMap<const GlobalValue *, uint32_t> Numbers;
  /// By block number.
  std::vector<uint32_t> Positions;
  Body Draft;
};

} // namespace

Survey::Survey(Module &M, const TargetMachine &Machine, const Backend &Hooks, bool IsShared)
    : Library(chordal_program_new(slice(M.getName())), chordal_program_free) {
  for (GlobalVariable &GV : M.globals()) {
    bool IsNamed = IsShared && !GV.hasLocalLinkage() && !GV.getName().starts_with("llvm.");
    if (!IsNamed && (!GV.hasLocalLinkage() || GV.isConstant() || escapes(GV)))
      continue;
    Globals.push_back(&GV);
    GlobalInfo Info{slice(GV.getName()), slice(shapeOf(GV.getValueType())), bindingOf(GV),
                    GV.getValueType()->isFloatingPointTy(), IsNamed && escapes(GV)};
    chordal_add_global(Library.get(), &Info);
  }
  for (Function &F : M)
    if (!F.isIntrinsic() && !(F.isDeclaration() && F.use_empty()))
      Procedures.push_back(&F);

  // In the large model a call goes through a register, and no longer says where to.
  bool HasDirectCalls = Machine.getCodeModel() != CodeModel::Large;
  std::vector<Outliner::Body> Bodies(Procedures.size());
  std::vector<bool> KeepsConvention(Procedures.size());
  std::vector<const TargetSubtargetInfo *> Subtargets;
  // LLVM finds a subtarget by a long string that it makes of the attributes.
  DenseMap<AttributeSet, const TargetSubtargetInfo *> ByAttributes;
  auto SubtargetOf = [&](const Function &F) {
    const TargetSubtargetInfo *&Known = ByAttributes[F.getAttributes().getFnAttrs()];
    return Known = Known ? Known : Machine.getSubtargetImpl(F);
  };
  for (Function *F : Procedures)
    Subtargets.push_back(F->isDeclaration() ? nullptr : SubtargetOf(*F));
  Outliner Reader(*this);
  for (auto [F, Body, Subtarget] : zip(Procedures, Bodies, Subtargets)) {
    if (F->isDeclarationForLinker())
      continue;
    Body = Reader.outline(*F);
    if (Body.Found.HasAssembly)
      WithAssembly.insert(F);
    // Other features may reserve other registers.
    for (const Event &E : Body.Events)
      if (E.What <= Event::TailCall && E.Subject != NoIndex &&
          Procedures[E.Subject]->hasLocalLinkage())
        if (Body.Found.IsRigid || Subtarget != Subtargets[E.Subject])
          KeepsConvention[E.Subject] = true;
  }
  for (auto [Number, F, Body] : enumerate(Procedures, Bodies)) {
    bool Escapes = escapes(*F);
    Linkage Linked = Linkage::Replaceable;
    if (!Body.Blocks.empty() && HasDirectCalls && isFinal(*F) && isOrdinary(*F))
      Linked = F->hasLocalLinkage() && !Escapes && !KeepsConvention[Number] ? Linkage::Internal
                                                                            : Linkage::Exact;
    Linkages.push_back(Linked);
    auto Count = F->getEntryCount();
    ProcedureInfo Info{slice(F->getName()),
                       bindingOf(*F),
                       Linked,
                       Escapes,
                       Globals.empty() && !IsShared ? Room() : roomOf(*F, Body.Found, Hooks),
                       Count ? float(Count->getCount()) : NoFrequency,
                       IsShared && !F->hasLocalLinkage() ? signatureOf(*F) : 0,
                       slice(Body.Blocks),
                       slice(Body.Jumps),
                       slice(Body.Events)};
    chordal_add_procedure(Library.get(), &Info);
  }
}

Function *directCallee(const CallBase &Call) {
  Function *Callee = Call.getCalledFunction();
  bool IsPlain = Callee && !Callee->isIntrinsic() && !Callee->hasExternalWeakLinkage() &&
                 Callee->getCallingConv() == Call.getCallingConv() && !Call.hasOperandBundles() &&
                 !Call.isMustTailCall();
  return IsPlain ? Callee : nullptr;
}

bool mayBecomeJump(const CallBase &Call) {
  if (!Call.isTailCall())
    return false;
  // LLVM copies a return into the blocks that branch to it.
  unsigned Branches = 0;
  for (const Instruction *I = Call.getNextNode(); Branches < 3;) {
    if (auto *Return = dyn_cast<ReturnInst>(I)) {
      const Value *Result = Return->getReturnValue();
      return !Result || isa<UndefValue>(Result) || !Call.use_empty() ||
             is_contained(Call.args(), Result);
    }
    if (isa<BranchInst>(I) && I->getNumSuccessors() == 1) {
      I = &I->getSuccessor(0)->front();
      ++Branches;
    } else if (isa<PHINode, CastInst, ExtractValueInst, InsertValueInst>(I) ||
               (isa<IntrinsicInst>(I) && cast<IntrinsicInst>(I)->isAssumeLikeIntrinsic())) {
      I = I->getNextNode();
    } else {
      break;
    }
  }
  return false;
}

bool movesStack(const Instruction &I) {
  if (auto *Alloca = dyn_cast<AllocaInst>(&I))
    return !Alloca->isStaticAlloca();
  auto *Call = dyn_cast<CallBase>(&I);
  auto *Assembly = Call ? dyn_cast<InlineAsm>(Call->getCalledOperand()) : nullptr;
  // How the stack pointer's name ends in a constraint.
  auto Names = [&](StringRef End) {
    return Assembly->getConstraintString().contains_insensitive(End);
  };
  return Assembly &&
         (Names("sp}") || (I.getModule()->getTargetTriple().isRISCV() && Names("{x2}")));
}

Effect effectOf(const Instruction &I) {
  // Most instructions that get here are loads, for which this is much the quicker test.
  if (auto *Load = dyn_cast<LoadInst>(&I); Load && Load->isSimple())
    return Effect::None;
  auto *Call = dyn_cast<CallBase>(&I);
  if (!Call)
    return I.isAtomic() || I.isVolatile() || I.isEHPad() ? Effect::Barrier : Effect::None;
  if (!Call->isInlineAsm() && !isa<IntrinsicInst>(I))
    return Effect::Call;
  bool IsQuiet = !Call->isInlineAsm() && !I.isVolatile() &&
                 Call->onlyAccessesInaccessibleMemOrArgMem() &&
                 (Call->hasFnAttr(Attribute::NoSync) || isa<MemIntrinsic>(I));
  return IsQuiet ? Effect::None : Effect::Barrier;
}

Type *typeOfShape(StringRef Shape, LLVMContext &Context) {
  if (unsigned Bits; Shape.starts_with("i") && !Shape.drop_front().getAsInteger(10, Bits))
    return is_contained(Shapes, Shape) ? Type::getIntNTy(Context, Bits) : nullptr;
  if (Shape == "ptr")
    return PointerType::getUnqual(Context);
  if (Shape == "float")
    return Type::getFloatTy(Context);
  return Shape == "double" ? Type::getDoubleTy(Context) : nullptr;
}

} // namespace chordal
