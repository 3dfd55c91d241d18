// Forms bundles on SSA code, as a back end would that schedules into bundles before allocation.
//
// Each instruction in turn joins the bundle ahead of it, if the back end's `Bundler` allows that.

#include "../Backends.h"
#include "Bundles.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;

namespace chordal {
namespace {

cl::opt<bool> Prebundle("chordal-prebundle", cl::desc("Form bundles before register allocation"));

bool isVirtualOnly(const MachineInstr &MI) {
  return none_of(MI.operands(),
                 [](const MachineOperand &MO) { return MO.isReg() && MO.getReg().isPhysical(); });
}

bool readsAny(const MachineInstr &MI, ArrayRef<MachineInstr *> Writers) {
  return any_of(MI.all_uses(), [&](const MachineOperand &Use) {
    return any_of(Writers, [&](auto *It) { return It->definesRegister(Use.getReg(), nullptr); });
  });
}

bool writesPhysical(const MachineInstr &MI) {
  return any_of(MI.all_defs(), [](const MachineOperand &Def) { return Def.getReg().isPhysical(); });
}

void bundleBlock(MachineBasicBlock &MBB, Bundler &Hooks) {
  // Copies and debug instructions take no slot. Those that need the bundle's results wait behind
  // it.
  SmallVector<MachineInstr *, 8> Open, Waiting;
  auto Close = [&] {
    for (MachineInstr *MI : drop_begin(Open, !Open.empty()))
      MI->bundleWithPred();
    Open.clear();
    Waiting.clear();
  };
  for (MachineInstr &MI : make_early_inc_range(make_range(MBB.getFirstNonPHI(), MBB.end()))) {
    bool IsFree =
        MI.isCopyLike() || MI.isRegSequence() || MI.isInsertSubreg() || MI.isImplicitDef();
    if (MI.isDebugInstr() || (IsFree && isVirtualOnly(MI))) {
      if (Open.empty())
        continue;
      if (MI.isDebugInstr() || readsAny(MI, Open) || readsAny(MI, Waiting))
        Waiting.push_back(&MI);
      else
        MBB.splice(Open.front(), &MBB, &MI);
      continue;
    }
    bool IsAlone = MI.isTransient() || MI.isBundled() || MI.isTerminator() || writesPhysical(MI);
    if (IsAlone || Open.empty() || readsAny(MI, Waiting) || !Hooks.canAppend(Open, MI)) {
      Close();
    } else {
      Hooks.append(Open, MI);
      if (!Waiting.empty())
        MBB.splice(Waiting.front(), &MBB, &MI);
    }
    if (!IsAlone)
      Open.push_back(&MI);
  }
  Close();
}

class PrebundlingPass : public MachineFunctionPass {
public:
  static char ID;

  PrebundlingPass() : MachineFunctionPass(ID) {}

  StringRef getPassName() const override { return "chordal bundles before allocation"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesCFG();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    // Nothing is known yet of how large the frame will be.
    std::unique_ptr<Bundler> Hooks = backendOf(MF).bundler(MF, UINT32_MAX);
    if (!Hooks) {
      MF.getFunction().getContext().diagnose(DiagnosticInfoUnsupported(
          MF.getFunction(), "chordal: -chordal-prebundle needs a target with bundles, and " +
                                backendOf(MF).name() + " has none"));
      return false;
    }
    for (MachineBasicBlock &MBB : MF)
      bundleBlock(MBB, *Hooks);
    return true;
  }
};

char PrebundlingPass::ID;

} // namespace

bool expectsBundles(const Backend &Hooks) { return Prebundle || Hooks.formsBundles(); }

Pass *createPrebundlingPass() { return Prebundle ? new PrebundlingPass : nullptr; }

} // namespace chordal
