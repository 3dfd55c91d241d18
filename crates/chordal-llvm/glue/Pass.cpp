// The allocation pass: its options, its three steps and its diagnostics.

#include "Pass.h"
#include "Backends.h"
#include "Bisection.h"
#include "Delays.h"
#include "Dispatch.h"
#include "Remarks.h"
#include "Translation.h"
#include "bundles/Bundles.h"
#include "calls/Calls.h"
#include "groups/Marks.h"
#include "llvm/CodeGen/MachineBlockFrequencyInfo.h"
#include "llvm/CodeGen/MachineBranchProbabilityInfo.h"
#include "llvm/CodeGen/MachineDominators.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineLoopInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;

namespace chordal {
namespace {

cl::opt<bool> Check("chordal-check", cl::desc("Prove each of chordal's allocations correct"));
cl::opt<bool> Delay("chordal-delay", cl::init(true),
                    cl::desc("Let chordal move instructions down where that saves a copy"));
cl::opt<std::string> DumpDirectory("chordal-dump", cl::value_desc("directory"),
                                   cl::desc("Write chordal's input there, as a .ra file a module"));
cl::opt<unsigned> Rest("chordal-rest", cl::value_desc("values"),
                       cl::desc("In loops, reuse a free register only after so many other values"));
cl::opt<unsigned>
    MostRegisters("chordal-registers", cl::value_desc("count"),
                  cl::desc("Leave each class about so many registers, to force pressure"));
// A linker's ThinLTO cache is keyed by its options, and knows nothing else of the plugin.
cl::opt<std::string> BuildStamp("chordal-build", cl::Hidden,
                                cl::desc("Any text that tells this build of chordal from others"));

std::vector<Label> labels(const MachineFunction &MF, const Translation &T) {
  const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
  std::vector<Label> Labels;
  for (InstId I = 0; I < T.Insts.size(); ++I) {
    StringRef Name = T.Insts[I].What == Kind::Undef ? "IMPLICIT_DEF" : "LIVE_INS";
    if (T.Origins[I].Is == Origin::Copy)
      Name = "COPY";
    else if (T.Origins[I].Is == Origin::Lanes || T.Origins[I].Is == Origin::SomeLanes)
      Name = "LANES";
    else if (auto [MBB, MI] = T.position(I); T.Origins[I].Is != Origin::Marker)
      Name = MI == MBB->end() ? "FALLTHROUGH" : TII.getName(MI->getOpcode());
    Label &Own = Labels.emplace_back(Label{slice(Name)});
    if (auto [MBB, MI] = T.position(I); MI != MBB->end())
      if (const DILocation *Source = MI->getDebugLoc())
        Own = {Own.Mnemonic, slice(Source->getDirectory()), slice(Source->getFilename()),
               Source->getLine()};
  }
  return Labels;
}

/// Reports an error, and leaves a function that the later passes can get through, so that the
/// errors of other functions are reported too.
void fail(MachineFunction &MF, const Analyses &Known, const MachineInstr *At,
          const Twine &Message) {
  if (At && At->isInlineAsm())
    At->emitInlineAsmError("chordal: " + Message + " in function '" + MF.getName() + "'");
  else
    MF.getFunction().getContext().diagnose(DiagnosticInfoRegAllocFailure(
        "chordal: " + Message, MF.getFunction(), At ? At->getDebugLoc() : DebugLoc()));
  for (MachineBasicBlock &MBB : MF)
    emptyBlock(MBB);
  MF.getProperties().setFailedRegAlloc();
  if (Known.Dominators)
    Known.Dominators->recalculate(MF);
  if (Known.Loops) {
    MachineDominatorTree Tree(MF);
    Known.Loops->calculate(Tree);
    Known.Frequencies->calculate(MF, *Known.Probabilities, *Known.Loops);
  }
}

class AllocationPass : public MachineFunctionPass {
public:
  static char ID;

  explicit AllocationPass(bool Optimize = true,
                          std::shared_ptr<WrappedFrames> Frames = std::make_shared<WrappedFrames>(),
                          std::shared_ptr<Calls> Callees = std::make_shared<Calls>())
      : MachineFunctionPass(ID), Optimize(Optimize), Frames(std::move(Frames)),
        Callees(std::move(Callees)) {}

  StringRef getPassName() const override { return "chordal register allocator"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    if (Optimize) {
      Usage.addRequired<MachineBlockFrequencyInfoWrapperPass>();
      Usage.addRequired<MachineBranchProbabilityInfoWrapperPass>();
      Usage.addPreserved<MachineBlockFrequencyInfoWrapperPass>();
      Usage.addPreserved<MachineDominatorTreeWrapperPass>();
      Usage.addPreserved<MachineLoopInfoWrapperPass>();
    }
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  MachineFunctionProperties getSetProperties() const override {
    return MachineFunctionProperties().setNoPHIs().setNoVRegs().setTiedOpsRewritten();
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    MachineRegisterInfo &MRI = MF.getRegInfo();
    MRI.freezeReservedRegs();
    if (!Library) {
      Library.reset(chordal_engine_new(slice(backendOf(MF).name()),
                                       Rest.getNumOccurrences() ? std::min(Rest.getValue(), 255u)
                                                                : backendOf(MF).rest(),
                                       Check));
      File.emplace(*Library, MF);
    }
    Links Linked = Callees->enter(MF);
    File->enter(MF);
    allocate(MF, Linked);
    if (chordal_trim(Library.get()))
      Translation Dropped = std::move(T);
    MRI.leaveSSA();
    MRI.clearVirtRegs();
    return true;
  }

  bool doFinalization(Module &M) override {
    Failure Why;
    if (Library && !DumpDirectory.empty() &&
        !chordal_write_dump(Library.get(), slice(DumpDirectory.getValue()), slice(M.getName()),
                            &Why))
      M.getContext().emitError("chordal: " + str(Why.Message));
    // A pipeline may be run on another module.
    File.reset();
    Library.reset();
    return false;
  }

private:
  Analyses analyses() {
    if (!Optimize)
      return {};
    auto *Dominators = getAnalysisIfAvailable<MachineDominatorTreeWrapperPass>();
    auto *Loops = getAnalysisIfAvailable<MachineLoopInfoWrapperPass>();
    return {&getAnalysis<MachineBlockFrequencyInfoWrapperPass>().getMBFI(),
            &getAnalysis<MachineBranchProbabilityInfoWrapperPass>().getMBPI(),
            Dominators ? &Dominators->getDomTree() : nullptr, Loops ? &Loops->getLI() : nullptr};
  }

  void allocate(MachineFunction &MF, const Links &Linked) {
    Analyses Known = analyses();
    Marks Marked(MF, *Library);
    T.IsPlain = isPlain(MF.getFunction());
    T.IsOptimized = Optimize;
    T.HasGroups = !Marked.empty();
    Bundles Bundled(MF, *File, T);
    Bundled.take();
    Forms.enter(MF);
    bool MayWrap = Frames->ArePossible && !MF.getFunction().hasOptNone() && !T.IsPlain;
    translate(MF, *File, Forms, Known, MayWrap ? permittedSaves(MF, *File) : Saves::OnEntry, T);
    Forms.leave();
    Bundled.gather();
    if (!T.Unsupported.empty())
      return fail(MF, Known, nullptr, "no support for " + T.Unsupported);
    if (std::string Problem = Marked.bind(*File, T); !Problem.empty())
      return fail(MF, Known, nullptr, Problem);

    std::vector<Label> Labels;
    if (!DumpDirectory.empty())
      Labels = labels(MF, T);
    Input Function{slice(MF.getName()),
                   File->reserved(),
                   File->calleeSaved(),
                   T.Saving,
                   slice(T.Classes),
                   slice(T.Blocks),
                   slice(T.Params),
                   slice(T.Insts),
                   slice(T.Operands),
                   slice(T.Edges),
                   slice(T.Args),
                   slice(T.Watched),
                   slice(Labels),
                   Linked.Linked,
                   File->set(Linked.Waivable),
                   Linked.Price};
    Output Allocation;
    Failure Why;
    Function.MostRegisters = MostRegisters;
    auto Allocate = [&] {
      do {
        Function.Bundles = Bundled.describe();
        if (!chordal_allocate(Library.get(), &Function, &Allocation, &Why))
          return false;
      } while (!Bundled.hadRoomFor(Allocation.Slots));
      return true;
    };
    if (Optimize && Delay && !T.IsPlain && !MF.getFunction().hasOptNone())
      Function.Delays = offerDelays(T);
    bool Succeeds = Allocate();
    Slice<InstId> Order;
    chordal_order(Library.get(), &Order);
    renumber(T, Order);
    Function.Delays = {};
    if (Order.Size && !Labels.empty())
      copy(labels(MF, T), Labels.begin());
    if (Succeeds && T.Saving == Saves::WrappedWithFrame && Allocation.Slots.Size &&
        !canMoveFrame(MF, *File, T, Allocation.Slots)) {
      Function.Saving = T.Saving = Saves::Wrapped;
      Succeeds = Allocate();
    }
    if (!Succeeds)
      return fail(MF, Known, Why.At == NoIndex ? nullptr : T.Origins[Why.At].MI,
                  str(Why.Message) + Marked.culprits(T));

    WrappedFrame Frame;
    if (const MachineInstr *Refused = rewrite(MF, *File, Known, T, Allocation, Frame))
      return fail(MF, Known, Refused,
                  "internal error: LLVM refused another form of " +
                      MF.getSubtarget().getInstrInfo()->getName(Refused->getOpcode()));
    if (!Bundled.finish(Allocation))
      return fail(MF, Known, nullptr, "code that was to join a bundle takes several instructions");
    Marked.seal();
    Registers Waived;
    for (RegId Reg : Allocation.Waived)
      Waived.push_back(File->reg(Reg).id());
    Callees->leave(MF, Waived);
    keepHandlersApart(MF, Known);
    emitRemarks(MF, Known, Frame);
    if (Frame.isWrapped()) {
      Frame.keepCallersValues(MF, T.Framing);
      Frames->Functions[&MF] = std::move(Frame);
    }
  }

  bool Optimize;
  std::shared_ptr<WrappedFrames> Frames;
  std::shared_ptr<Calls> Callees;
  std::unique_ptr<Engine, void (*)(Engine *)> Library{nullptr, chordal_engine_free};
  std::optional<RegisterFile> File;
  FormTable Forms;
  Translation T;
};

char AllocationPass::ID;
RegisterPass<AllocationPass> Registration("chordal", "chordal register allocator");

} // namespace

Pass *createAllocationPass(bool Optimize, std::shared_ptr<WrappedFrames> Frames,
                           std::shared_ptr<Calls> Callees) {
  return new AllocationPass(Optimize, std::move(Frames), std::move(Callees));
}

} // namespace chordal
