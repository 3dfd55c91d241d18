// The module pass that comes before code generation, and the options for allocation across calls.

#include "../Backends.h"
#include "Calls.h"
#include "Promotion.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/StructuralHash.h"
#include "llvm/Pass.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/xxhash.h"

using namespace llvm;

namespace chordal {
namespace {

cl::opt<bool> IsOn("chordal-ipra", cl::init(true),
                   cl::desc("Allocate across calls, with what is known of each callee"));
cl::opt<std::string> SummaryPath("chordal-summary", cl::value_desc("file or directory/"),
                                 cl::desc("Write the module's summary there, for `chordal plan`"));
cl::opt<std::string> PlanPath("chordal-plan", cl::value_desc("file"),
                              cl::desc("Follow this plan, made by `chordal plan`"));

class SchedulingPass : public ModulePass {
public:
  static char ID;

  SchedulingPass(std::shared_ptr<Calls> Known, const TargetMachine &Machine)
      : ModulePass(ID), Known(std::move(Known)), Machine(Machine),
        Hooks(*findBackend(Machine.getTargetTriple())) {}

  StringRef getPassName() const override { return "chordal call graph"; }

  bool runOnModule(Module &M) override {
    auto IsCalled = [](const Function &F) { return !F.isDeclaration() && !F.use_empty(); };
    bool IsShared = !SummaryPath.empty() || !PlanPath.empty();
    if (!IsShared && none_of(M, IsCalled))
      return false;
    if (!SummaryPath.empty() && !PlanPath.empty()) {
      M.getContext().emitError("chordal: -chordal-summary is for the first compilation and "
                               "-chordal-plan for the second; give one of them");
      return false;
    }
    Known->Scratch.emplace(*registerInfo(M), Hooks);
    Survey Summary(M, Machine, Hooks, IsShared);
    if (IsShared)
      seal(M, Summary);

    // A summary tells what the code needs as it stands.
    if (SummaryPath.empty() && (IsShared || !Summary.Globals.empty()) && follow(M, Summary))
      Summary = Survey(M, Machine, Hooks, false);
    schedule(M, Summary);
    Known->WithAssembly = Summary.WithAssembly;
    if (!SummaryPath.empty())
      Known->Summary = std::move(Summary);
    return true;
  }

  bool doFinalization(Module &M) override {
    Failure Why;
    if (Known->Summary && !M.getContext().getDiagHandlerPtr()->HasErrors &&
        !chordal_write_summary(Known->Summary->Library.get(), slice(SummaryPath.getValue()), &Why))
      M.getContext().emitError("chordal: " + str(Why.Message));
    // A pipeline may be run on another module.
    Known->Functions.clear();
    Known->Entries.clear();
    Known->Summary.reset();
    Known->WithAssembly.reset();
    return false;
  }

private:
  /// Only a function has a subtarget, and a module may have none.
  const TargetRegisterInfo *registerInfo(Module &M) const {
    if (!M.empty())
      return Machine.getSubtargetImpl(*M.begin())->getRegisterInfo();
    Function *StandIn = Function::Create(FunctionType::get(Type::getVoidTy(M.getContext()), false),
                                         GlobalValue::ExternalLinkage, "", M);
    const TargetRegisterInfo *TRI = registerInfo(M);
    StandIn->eraseFromParent();
    return TRI;
  }

  void seal(Module &M, const Survey &Summary) const {
    const TargetRegisterInfo &TRI = *registerInfo(M);
    for (auto [Bit, Reg] : enumerate(Known->Scratch->registers()))
      chordal_add_scratch(Summary.Library.get(), slice(StringRef(TRI.getName(Reg)).lower()),
                          Known->Scratch->isFloat(Bit));
    chordal_seal_summary(Summary.Library.get(),
                         StructuralHash(M, true) ^ xxh3_64bits(M.getSourceFileName()));
  }

  Callee &entry(const Function *F) {
    Callee *&Entry = Known->Functions[F];
    return *(Entry = Entry ? Entry : &Known->Entries.emplace_back());
  }

  /// Returns whether the IR has changed.
  bool follow(Module &M, const Survey &Summary) {
    Duties Plan;
    Failure Why;
    if (!chordal_find_duties(Summary.Library.get(), slice(PlanPath.getValue()), &Plan, &Why)) {
      M.getContext().emitError("chordal: " + str(Why.Message));
      return false;
    }
    std::string Suffix;
    if (!PlanPath.empty()) {
      Suffix = ".chordal." + utohexstr(Plan.PlanId, true);
      stamp(M, Plan.PlanId);
    }
    for (auto [F, Agreed] : followPlan(M, Summary, Plan, Suffix))
      if (Agreed->HasClobbers)
        entry(F).Promised = entry(F).Destroyed = Agreed->Clobbers;
    return Plan.Procedures.Size;
  }

  /// Linkers let an absolute symbol be defined many times, but only with one value.
  static void stamp(Module &M, uint64_t PlanId) {
    LLVMContext &Context = M.getContext();
    Constant *Value =
        ConstantExpr::getIntToPtr(ConstantInt::get(Type::getInt64Ty(Context), PlanId >> 1 | 1),
                                  PointerType::getUnqual(Context));
    GlobalAlias::create(Type::getInt8Ty(Context), 0, GlobalValue::ExternalLinkage,
                        "chordal.all_objects_must_follow_one_plan", Value, &M)
        ->setVisibility(GlobalValue::HiddenVisibility);
  }

  /// LLVM generates code in the order of the module's list.
  void schedule(Module &M, const Survey &Summary) {
    Schedule Result;
    if (Failure Why; !chordal_schedule(Summary.Library.get(), &Result, &Why))
      return M.getContext().emitError("chordal: " + str(Why.Message));
    for (uint32_t Number : Result.Order) {
      Function *F = Summary.Procedures[Number];
      if (!F->isDeclaration())
        M.getFunctionList().splice(M.end(), M.getFunctionList(), F);
      bool IsExact = Summary.Linkages[Number] != Linkage::Replaceable;
      if (SummaryPath.empty() && !Known->Functions.contains(F) && (!IsExact || F->use_empty()))
        continue;
      Callee &Entry = entry(F);
      Entry.Number = Number;
      Entry.IsExact = IsExact;
      Entry.Price = Result.Prices[Number];
    }
  }

  std::shared_ptr<Calls> Known;
  const TargetMachine &Machine;
  const Backend &Hooks;
};

char SchedulingPass::ID;

} // namespace

bool allocatesAcrossCalls(const TargetMachine &Machine) {
  bool IsPlanned = !SummaryPath.empty() || !PlanPath.empty();
  return IsOn && (IsPlanned || Machine.getOptLevel() != CodeGenOptLevel::None) &&
         Machine.getTargetTriple().isOSBinFormatELF() && !Machine.Options.EnableIPRA &&
         !TargetPassConfig::hasLimitedCodeGenPipeline();
}

Pass *createSchedulingPass(std::shared_ptr<Calls> Known, const TargetMachine &Machine) {
  return new SchedulingPass(std::move(Known), Machine);
}

} // namespace chordal
