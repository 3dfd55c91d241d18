// Puts the allocation pass in the place of LLVM's own passes from SSA form to physical registers.
//
// LLVM offers no way to remove most of those. So while a pipeline is built, its pass manager is
// swapped for a filter. This is the only file that reaches a private member of LLVM's.

#include "Backends.h"
#include "Bisection.h"
#include "Frame.h"
#include "Pass.h"
#include "Widths.h"
#include "bundles/Bundles.h"
#include "calls/Calls.h"
#include "groups/Marks.h"
#include "llvm-c/Core.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/PassInfo.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

using namespace llvm;

namespace chordal {

// Access is not checked in the arguments of an explicit instantiation.
PassManagerBase *&passManagerOf(TargetPassConfig &Config);
template <PassManagerBase *TargetPassConfig::*Member> struct PassManagerAccess {
  friend PassManagerBase *&passManagerOf(TargetPassConfig &Config) { return Config.*Member; }
};
template struct PassManagerAccess<&TargetPassConfig::PM>;

namespace {

cl::opt<bool> ShrinkWrap("chordal-shrink-wrap", cl::init(true),
                         cl::desc("Save registers and set up frames only on paths that need them"));

cl::opt<cl::boolOrDefault>
    Schedule("chordal-schedule",
             cl::desc("Run the target's instruction scheduler before allocation"));

bool startsAllocation(StringRef Name) {
  return Name == "livevars" || Name == "phi-node-elimination";
}

bool followsAllocation(StringRef Name) {
  return Name == "machine-cp" || Name == "removeredundantdebugvalues";
}

/// Whether a pass just outside the replaced ones is left with nothing to do. The allocation pass
/// deals with unreachable blocks, and keeps reloads out of loops where it can.
bool isRedundant(StringRef Name) {
  return Name == "unreachable-mbb-elimination" || Name == "machinelicm";
}

bool isReplaced(StringRef Name) {
  static constexpr StringLiteral Names[] = {
      "livevars", "machine-loops", "phi-node-elimination", "liveintervals", "twoaddressinstruction",
      "register-coalescer", "rename-independent-subregs", "machine-scheduler", "greedy",
      "regallocbasic", "regallocfast", "regallocpbqp", "virtregrewriter", "regallocscoringpass",
      "stack-slot-coloring",
      // Options put these around every pass.
      "machineverifier", "machineinstr-printer", "mir-debugify", "mir-check-debugify",
      "mir-strip-debug"};
  return is_contained(Names, Name);
}

/// Whether a pass moves code to another function or section, with unwind info of its own.
/// Left to itself, the outliner takes only functions that `permittedSaves` does not wrap.
bool scattersCode(StringRef Name) {
  if (Name == "machine-outliner")
    return cl::getRegisteredOptions().lookup("enable-machine-outliner")->getNumOccurrences();
  return Name == "machine-function-splitter" || Name == "bbsections-prepare";
}

/// Reports an error once there is a module to report it on. A fatal error would look like a crash.
class Refusal : public FunctionPass {
public:
  static char ID;

  explicit Refusal(const Twine &Why) : FunctionPass(ID), Message(("chordal: " + Why).str()) {}

  StringRef getPassName() const override { return "chordal refusal"; }
  void getAnalysisUsage(AnalysisUsage &Usage) const override { Usage.setPreservesAll(); }
  bool runOnFunction(Function &) override { return false; }

  bool doInitialization(Module &M) override {
    M.getContext().emitError(Message);
    return false;
  }

private:
  std::string Message;
};

char Refusal::ID;

class PassFilter : public PassManagerBase {
public:
  void attach(TargetPassConfig &NewConfig, const Backend &NewHooks) {
    Hooks = &NewHooks;
    Config = &NewConfig;
    Real = std::exchange(passManagerOf(NewConfig), this);
    Now = Before;
    Wraps = ShrinkWrap && NewConfig.getOptLevel() != CodeGenOptLevel::None &&
            Hooks->canWrap(NewConfig.getTM<TargetMachine>().getTargetTriple()) &&
            !TargetPassConfig::hasLimitedCodeGenPipeline();
    IsScattered = false;
    Frames = std::make_shared<WrappedFrames>();
    Callees = std::make_shared<Calls>();
    if (Pass *Bisection = createBisectionPass())
      Real->add(Bisection);
    CrossesCalls = allocatesAcrossCalls(NewConfig.getTM<TargetMachine>());
    if (CrossesCalls)
      Real->add(createSchedulingPass(Callees, NewConfig.getTM<TargetMachine>()));
    Real->add(createGroupChoicePass(Callees, NewConfig.getTM<TargetMachine>()));
  }

  void add(Pass *P) override {
    const PassInfo *Info = Pass::lookupPassInfo(P->getPassID());
    StringRef Name = Info ? Info->getPassArgument() : P->getPassName();
    // The allocation leaves no copies to propagate. The run after tail duplication stays.
    bool IsDropped = isRedundant(Name) || (Now == Replacing && Name == "machine-cp");
    if (Now != Before && expectsBundles(*Hooks) && Hooks->spoilsBundles(Name))
      return delete P;
    if (Now == Before && startsAllocation(Name))
      startReplacing();
    else if (Now == Replacing &&
             (followsAllocation(Name) || Hooks->roleOf(Name) == PassRole::Resumes))
      addReplacement();

    if (Now != Replacing && !IsDropped)
      return Name == "prologepilog" ? addPrologueInserter(P) : addKept(P, Name);
    addWithin(P, Name, IsDropped || isReplaced(Name) ? PassRole::Dropped : Hooks->roleOf(Name));
  }

private:
  void addWithin(Pass *P, StringRef Name, PassRole Role) {
    switch (Role) {
    case PassRole::Unknown:
      Real->add(new Refusal("no support for the pass '" + Name + "' during register allocation"));
      [[fallthrough]];
    case PassRole::Dropped:
      delete P;
      break;
    case PassRole::Before:
      Real->add(Pass::createPass(&UnreachableMachineBlockElimID));
      Real->add(createIntervalsPass());
      Real->add(P);
      break;
    case PassRole::After:
    case PassRole::Resumes:
      Waiting.push_back(P);
      break;
    }
  }

  void addPrologueInserter(Pass *P) {
    auto [Parking, Return] = createDebugParkingPasses();
    Real->add(Parking);
    if (Wraps)
      Real->add(createFramePreparationPass(Frames));
    if (expectsBundles(*Hooks)) {
      auto [Opening, Closing] = createFrameIndexPasses();
      for (Pass *Next : {Opening, P, Closing})
        Real->add(Next);
    } else {
      Real->add(P);
    }
    if (Wraps)
      Real->add(createFramePlacementPass(Frames));
    Real->add(Return);
  }

  void addKept(Pass *P, StringRef Name) {
    IsScattered |= scattersCode(Name);
    Callees->SplitsLate |= scattersCode(Name) && Name != "machine-outliner";
    if (Name == "machine-outliner")
      Real->add(createViewNamingPass());
    // Every function gets as far as the outliner before any goes on.
    if (CrossesCalls && Name == "machine-outliner")
      Real->add(createClobberPass(Callees, true));
    if (Wraps && Name == "shrink-wrap") {
      delete P;
    } else if (Wraps && (Name == "cfi-instr-inserter" || Name == "cfi-fixup") && !IsScattered) {
      Real->add(createUnwindPass(Frames, P));
      Frames->ArePossible = true;
    } else {
      Real->add(P);
    }
    if (CrossesCalls && Name == "unpack-mi-bundles")
      Real->add(createClobberPass(Callees, false));
  }

  void startReplacing() {
    Now = Replacing;
    if (!Config->getOptimizeRegAlloc())
      Real->add(Pass::createPass(&ProcessImplicitDefsID));
    else if (Schedule == cl::BOU_UNSET ? Hooks->schedules() : Schedule == cl::BOU_TRUE) {
      Real->add(Pass::createPass(&UnreachableMachineBlockElimID));
      Real->add(createInstructionSchedulingPass());
    }
  }

  void addReplacement() {
    if (Pass *Prebundling = createPrebundlingPass())
      Real->add(Prebundling);
    Real->add(
        createAllocationPass(Config->getOptLevel() != CodeGenOptLevel::None, Frames, Callees));
    Now = After;
    Config->printAndVerify("After chordal register allocator");
    for (Pass *P : std::exchange(Waiting, {}))
      Real->add(P);
  }

  const Backend *Hooks = nullptr;
  /// The target's passes that are to follow the allocation pass.
  SmallVector<Pass *> Waiting;
  TargetPassConfig *Config = nullptr;
  PassManagerBase *Real = nullptr;
  enum { Before, Replacing, After } Now = Before;
  bool Wraps = false;
  bool IsScattered = false;
  bool CrossesCalls = false;
  std::shared_ptr<WrappedFrames> Frames;
  std::shared_ptr<Calls> Callees;
};

void takeOver(TargetMachine &Machine, PassManagerBase &Manager, TargetPassConfig *Config) {
  unsigned Major, Minor, Patch;
  LLVMGetVersion(&Major, &Minor, &Patch);
  if (Major != LLVM_VERSION_MAJOR)
    reportFatalUsageError("chordal: this plugin is for LLVM " + Twine(LLVM_VERSION_MAJOR) +
                          ", not " + Twine(Major));
  const Backend *Hooks = findBackend(Machine.getTargetTriple());
  if (!Hooks)
    return Manager.add(new Refusal("no support for the target '" + Machine.getTargetTriple().str() +
                                   "': it has back ends for " + backendNames()));
  // ThinLTO builds pipelines on several threads, but each thread builds one at a time.
  thread_local PassFilter Filter;
  Filter.attach(*Config, *Hooks);
}

RegisterTargetPassConfigCallback Registration(takeOver);

} // namespace
} // namespace chordal
