// A procedure that takes or gives globals gets a twin with further arguments and results, and the
// twin gets its body. The original stays, as a wrapper, only for callers that know of no plan.
//
// A held global is shadowed by a stack slot, which LLVM then turns into SSA values. The library's
// `plan` module says when the shadow is stale, and why that is enough.

#include "Promotion.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

using namespace llvm;

namespace chordal {
namespace {

/// By the plan's numbers.
using Globals = DenseMap<uint32_t, GlobalVariable *>;

struct Party {
  const Terms *Agreed;
  /// What calls name from now on.
  Function *Twin;
  SmallVector<GlobalVariable *, 4> Takes, Gives;

  bool carries() const { return !Takes.empty() || !Gives.empty(); }
};

using Parties = MapVector<Function *, Party>;

void hide(GlobalValue &GV) {
  GV.setLinkage(GlobalValue::ExternalLinkage);
  GV.setVisibility(GlobalValue::HiddenVisibility);
}

/// A function's or a call's attributes, less those that a carrier no longer lives up to.
AttributeList forCarrier(AttributeList Attributes, const Party &P, const Function &Original) {
  LLVMContext &Context = Original.getContext();
  Attributes = Attributes.removeFnAttribute(Context, Attribute::Memory);
  if (P.Gives.empty())
    return Attributes;
  for (unsigned Index = 0; Index < Original.arg_size(); ++Index)
    Attributes = Attributes.removeParamAttribute(Context, Index, Attribute::Returned);
  return Attributes.removeAttributesAtIndex(Context, AttributeList::ReturnIndex)
      .removeFnAttribute(Context, Attribute::AllocSize);
}

/// The original result, if there is one, comes before the globals.
FunctionType *carrierType(const Function &F, const Party &P) {
  SmallVector<Type *> Params(F.getFunctionType()->params()), Results;
  for (GlobalVariable *GV : P.Takes)
    Params.push_back(GV->getValueType());
  if (!F.getReturnType()->isVoidTy())
    Results.push_back(F.getReturnType());
  for (GlobalVariable *GV : P.Gives)
    Results.push_back(GV->getValueType());
  return FunctionType::get(P.Gives.empty() ? F.getReturnType()
                                           : StructType::get(F.getContext(), Results),
                           Params, false);
}

Function *makeTwin(Function &F, const Party &P, StringRef Suffix) {
  Function *Twin = Function::Create(carrierType(F, P), GlobalValue::ExternalLinkage,
                                    F.getName() + (Suffix.empty() ? ".chordal" : Suffix));
  F.getParent()->getFunctionList().insert(F.getIterator(), Twin);
  Twin->copyAttributesFrom(&F);
  Twin->setAttributes(forCarrier(F.getAttributes(), P, F));
  Twin->setVisibility(GlobalValue::HiddenVisibility);
  if (F.isDeclarationForLinker())
    return Twin;
  if (F.hasLocalLinkage() || Suffix.empty())
    Twin->setLinkage(GlobalValue::InternalLinkage);
  for (unsigned Kind : {LLVMContext::MD_prof, LLVMContext::MD_section_prefix})
    Twin->setMetadata(Kind, F.getMetadata(Kind));
  Twin->setSubprogram(F.getSubprogram());
  // A debugger must not call it with the arguments that the source has.
  if (DISubprogram *Info = F.getSubprogram(); Info && Info->getType())
    Info->replaceType(
        MDNode::replaceWithPermanent(Info->getType()->cloneWithCC(dwarf::DW_CC_nocall)));
  F.setSubprogram(nullptr);
  Twin->splice(Twin->begin(), &F);
  for (auto [Old, New] : zip(F.args(), Twin->args())) {
    Old.replaceAllUsesWith(&New);
    New.takeName(&Old);
  }
  return Twin;
}

/// Leaves `F` a body that calls itself, for `Rewriter` to turn into a call of its twin.
void makeWrapper(Function &F) {
  IRBuilder<> Builder(BasicBlock::Create(F.getContext(), "", &F));
  SmallVector<Value *> Args(make_pointer_range(F.args()));
  CallInst *Call = Builder.CreateCall(&F, Args);
  Call->setCallingConv(F.getCallingConv());
  Call->setAttributes(F.getAttributes().removeFnAttributes(F.getContext()));
  Call->setTailCall();
  F.getReturnType()->isVoidTy() ? Builder.CreateRetVoid() : Builder.CreateRet(Call);
}

/// Rewrites one function: its calls to twins and, if it holds globals, its accesses to them.
class Rewriter {
public:
  Rewriter(Function &F, const Party *Own, const Parties &All, const Globals &Promoted)
      : F(F), Own(Own), All(All), Promoted(Promoted), Builder(F.getContext()) {}

  void run() {
    SmallVector<Instruction *, 64> Original;
    // Phis may be folded away meanwhile.
    for (Instruction &I : instructions(F))
      if (!isa<PHINode>(I))
        Original.push_back(&I);
    if (Own)
      enter();
    for (Instruction *I : Original)
      rewrite(*I);
    if (Shadows.empty())
      return;
    F.removeFnAttr(Attribute::Memory);
    DominatorTree Dominators(F);
    PromoteMemToReg(to_vector(make_second_range(Shadows)), Dominators);
    for (Instruction *I : reverse(Refreshes))
      if (I->use_empty())
        I->eraseFromParent();
  }

private:
  void enter() {
    Builder.SetInsertPoint(F.getEntryBlock().begin());
    Argument *Next = F.arg_end() - Own->Takes.size();
    for (const Hold &H : Own->Agreed->Holds) {
      GlobalVariable *GV = Promoted.lookup(H.Global);
      Shadows[GV] = Builder.CreateAlloca(GV->getValueType());
      Builder.CreateStore(H.Takes ? static_cast<Value *>(Next++) : refresh(GV), Shadows[GV]);
    }
  }

  void rewrite(Instruction &I) {
    Builder.SetInsertPoint(&I);
    if (auto *Return = dyn_cast<ReturnInst>(&I))
      return leave(*Return);
    switch (effectOf(I)) {
    case Effect::Call:
      return call(cast<CallBase>(I));
    case Effect::Barrier:
      return refreshAfter(I, nullptr);
    case Effect::None:
      auto *GV = dyn_cast_or_null<GlobalVariable>(getLoadStorePointerOperand(&I));
      if (AllocaInst *Shadow = Shadows.lookup(GV); Shadow && isa<StoreInst>(I)) {
        Builder.CreateStore(I.getOperand(0), Shadow);
      } else if (Shadow) {
        I.replaceAllUsesWith(current(GV));
        I.eraseFromParent();
      }
    }
  }

  void leave(ReturnInst &Return) {
    if (!Own || Own->Gives.empty())
      return;
    SmallVector<Value *> Results(Return.operands());
    for (GlobalVariable *GV : Own->Gives)
      Results.push_back(current(GV));
    Builder.CreateAggregateRet(Results.data(), Results.size());
    Return.eraseFromParent();
  }

  void call(CallBase &Old) {
    auto Found = All.find(directCallee(Old));
    if (Found == All.end())
      return refreshAfter(Old, nullptr);
    const Party &Callee = Found->second;
    if (!Callee.carries()) {
      Old.setCalledFunction(Callee.Twin);
      return refreshAfter(Old, &Callee);
    }

    SmallVector<Value *> Args(Old.args());
    for (GlobalVariable *GV : Callee.Takes)
      Args.push_back(current(GV));
    CallBase *New;
    if (auto *Invoke = dyn_cast<InvokeInst>(&Old)) {
      New = Builder.CreateInvoke(Callee.Twin, ownSuccessor(*Invoke), Invoke->getUnwindDest(), Args);
    } else {
      New = Builder.CreateCall(Callee.Twin, Args);
      cast<CallInst>(New)->setTailCallKind(cast<CallInst>(Old).getTailCallKind());
    }
    New->setCallingConv(Old.getCallingConv());
    New->setAttributes(forCarrier(Old.getAttributes(), Callee, *Found->first));
    New->copyMetadata(Old, {LLVMContext::MD_prof, LLVMContext::MD_dbg});
    Old.removeFromParent();
    if (!Old.use_empty()) {
      moveAfter(*New);
      Old.replaceAllUsesWith(Callee.Gives.empty() ? New : Builder.CreateExtractValue(New, 0));
    }
    Old.deleteValue();
    refreshAfter(*New, &Callee);
  }

  /// The block that an invoke returns to, once nothing else leads there and it has no phis.
  static BasicBlock *ownSuccessor(InvokeInst &Invoke) {
    BasicBlock *To = Invoke.getNormalDest();
    if (!To->getSinglePredecessor())
      return SplitBlockPredecessors(To, Invoke.getParent(), "");
    FoldSingleEntryPHINodes(To);
    return To;
  }

  void moveAfter(Instruction &I) {
    auto *Invoke = dyn_cast<InvokeInst>(&I);
    Builder.SetInsertPoint(Invoke ? Invoke->getNormalDest()->begin() : std::next(I.getIterator()));
    Builder.SetCurrentDebugLocation(I.getDebugLoc());
  }

  void refreshAfter(Instruction &I, const Party *Callee) {
    if (Shadows.empty())
      return;
    if (auto *Invoke = dyn_cast<InvokeInst>(&I))
      ownSuccessor(*Invoke);
    moveAfter(I);
    for (const Hold &H : Own->Agreed->Holds) {
      GlobalVariable *GV = Promoted.lookup(H.Global);
      if (Callee && is_contained(Callee->Gives, GV)) {
        unsigned FromEnd = Callee->Gives.end() - find(Callee->Gives, GV);
        Value *Given =
            Builder.CreateExtractValue(&I, I.getType()->getStructNumElements() - FromEnd);
        Refreshes.push_back(cast<Instruction>(Given));
        Builder.CreateStore(Given, Shadows[GV]);
      } else if (!Callee || !binary_search(Callee->Agreed->Spares, H.Global)) {
        Builder.CreateStore(refresh(GV), Shadows[GV]);
      }
    }
  }

  Value *refresh(GlobalVariable *GV) { return Refreshes.emplace_back(load(GV)); }

  LoadInst *load(GlobalVariable *GV) {
    return Builder.CreateAlignedLoad(GV->getValueType(), GV, GV->getAlign());
  }

  Value *current(GlobalVariable *GV) {
    AllocaInst *Shadow = Shadows.lookup(GV);
    return Shadow ? Builder.CreateLoad(GV->getValueType(), Shadow) : load(GV);
  }

  Function &F;
  const Party *Own;
  const Parties &All;
  const Globals &Promoted;
  IRBuilder<> Builder;
  SmallMapVector<GlobalVariable *, AllocaInst *, 8> Shadows;
  /// What gives a shadow a new value, and goes again if nothing reads that.
  SmallVector<Instruction *, 32> Refreshes;
};

/// Under a plan for several modules a global changes its name, so that none without the plan links.
Globals findGlobals(Module &M, const Survey &Summary, const Duties &Plan, StringRef Suffix) {
  Globals Found;
  for (const Promoted &P : Plan.Globals) {
    GlobalVariable *GV = P.Position != NoIndex
                             ? Summary.Globals[P.Position]
                             : new GlobalVariable(M, typeOfShape(str(P.Shape), M.getContext()),
                                                  false, GlobalValue::ExternalLinkage, nullptr);
    Found[P.Number] = GV;
    if (Suffix.empty())
      continue;
    if (GV->isDeclarationForLinker())
      GV->setInitializer(nullptr);
    hide(*GV);
    GV->setName(str(P.Name) + Suffix + "." + Twine(P.Number));
  }
  return Found;
}

} // namespace

Bound followPlan(Module &M, const Survey &Summary, const Duties &Plan, StringRef Suffix) {
  Globals Promoted = findGlobals(M, Summary, Plan, Suffix);
  Parties All;
  DenseMap<Function *, Function *> Originals;
  for (const Terms &T : Plan.Procedures) {
    Function *F = Summary.Procedures[T.Procedure];
    Party P{&T, F, {}, {}};
    for (const Hold &H : T.Holds) {
      if (H.Takes)
        P.Takes.push_back(Promoted.lookup(H.Global));
      if (H.Gives)
        P.Gives.push_back(Promoted.lookup(H.Global));
    }
    bool IsDefined = !F->isDeclarationForLinker();
    if (P.carries() || !IsDefined)
      P.Twin = makeTwin(*F, P, Suffix);
    else if (!Suffix.empty() && !F->hasLocalLinkage())
      hide(*GlobalAlias::create(F->getName() + Suffix, F));
    if (P.carries() && IsDefined)
      makeWrapper(*F);
    Originals[P.Twin] = F;
    All[F] = std::move(P);
  }

  SetVector<Function *> Affected;
  for (auto &[F, P] : All) {
    if (P.Agreed->Holds.Size && !P.Twin->isDeclaration())
      Affected.insert(P.Twin);
    for (User *U : F->users())
      if (auto *Call = dyn_cast<CallBase>(U); Call && P.Twin != F)
        Affected.insert(Call->getFunction());
  }
  for (Function *F : Affected) {
    auto Own = All.find(Originals.lookup(F));
    Rewriter(*F, Own == All.end() ? nullptr : &Own->second, All, Promoted).run();
  }

  Bound Result;
  for (auto &[F, P] : All) {
    if (P.Twin != F && F->hasLocalLinkage() && F->use_empty()) {
      P.Twin->takeName(F);
      F->replaceAllUsesWith(P.Twin);
      F->eraseFromParent();
    }
    Result.push_back({P.Twin, P.Agreed});
  }
  return Result;
}

} // namespace chordal
