// Has LLVM replace the frame indices inside bundles.
//
// The pass that lays out the frame sees only a bundle's header. So while it runs, each member with
// a frame index stands just ahead of its bundle.

#include "Bundles.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/IR/DiagnosticInfo.h"

using namespace llvm;

namespace chordal {
namespace {

/// A member that is out of its bundle, as it was.
struct Outing {
  MachineInstr *MI;
  /// How many operands it has gained.
  unsigned NumAdded;
  SmallVector<MachineMemOperand *, 1> Accesses;
};

struct Opened {
  MachineInstr *Header;
  SmallVector<MachineInstr *, 8> Members;
  SmallVector<Outing, 2> Out;
};

Outing sendOut(MachineInstr &MI, MachineInstr &Header) {
  MachineFunction &MF = *MI.getMF();
  Outing Was{&MI, 0, to_vector<1>(MI.memoperands())};
  Header.getParent()->insert(MachineBasicBlock::iterator(Header), MI.removeFromBundle());
  // The bundle may still read what the member writes, so that is no free register ahead of it.
  for (const MachineOperand &Def : to_vector(MI.all_defs())) {
    MachineInstrBuilder(MF, MI).addReg(Def.getReg(), RegState::Implicit);
    ++Was.NumAdded;
  }
  // Or a target might turn the access into a copy, as if it were where it seems to be.
  SmallVector<MachineMemOperand *, 1> Volatile;
  for (MachineMemOperand *It : Was.Accesses)
    Volatile.push_back(MF.getMachineMemOperand(It, It->getFlags() | MachineMemOperand::MOVolatile));
  MI.setMemRefs(MF, Volatile);
  return Was;
}

/// Returns false if the members are no longer the same instructions.
bool bringBack(const Opened &Bundle) {
  MachineInstr *Ahead = Bundle.Header;
  for (const Outing &Was : reverse(Bundle.Out)) {
    Ahead = Ahead->getPrevNode();
    if (Ahead != Was.MI)
      return false;
    for (unsigned I = 0; I < Was.NumAdded; ++I)
      Ahead->removeOperand(Ahead->getNumOperands() - 1);
    Ahead->setMemRefs(*Ahead->getMF(), Was.Accesses);
  }
  MachineBasicBlock &MBB = *Bundle.Header->getParent();
  MachineBasicBlock::iterator End = std::next(MachineBasicBlock::iterator(Bundle.Header));
  unmakeBundle(*Bundle.Header);
  for (MachineInstr *MI : Bundle.Members)
    MBB.splice(End, &MBB, MI);
  makeBundle(Bundle.Members);
  return true;
}

class FrameIndexPass : public MachineFunctionPass {
public:
  static char IDs[2];

  FrameIndexPass(bool Opens, std::shared_ptr<std::vector<Opened>> All)
      : MachineFunctionPass(IDs[Opens]), Opens(Opens), All(std::move(All)) {}

  StringRef getPassName() const override { return "chordal frame indices in bundles"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (Opens) {
      for (MachineBasicBlock &MBB : MF)
        for (MachineInstr &MI : MBB)
          if (MI.isBundle())
            open(MI);
    } else if (!all_of(std::exchange(*All, {}), bringBack)) {
      MF.getFunction().getContext().diagnose(DiagnosticInfoUnsupported(
          MF.getFunction(), "chordal: laying out the frame took more than one instruction for a "
                            "member of a bundle"));
    }
    return true;
  }

private:
  void open(MachineInstr &Header) {
    Opened Bundle{&Header, {}, {}};
    for (MachineInstr *MI = &Header; MI->isBundledWithSucc();)
      Bundle.Members.push_back(MI = MI->getNextNode());
    for (MachineInstr *MI : Bundle.Members)
      if (any_of(MI->operands(), [](const MachineOperand &MO) { return MO.isFI(); }))
        Bundle.Out.push_back(sendOut(*MI, Header));
    if (!Bundle.Out.empty())
      All->push_back(std::move(Bundle));
  }

  bool Opens;
  std::shared_ptr<std::vector<Opened>> All;
};

char FrameIndexPass::IDs[2];

} // namespace

std::pair<Pass *, Pass *> createFrameIndexPasses() {
  auto All = std::make_shared<std::vector<Opened>>();
  return {new FrameIndexPass(true, All), new FrameIndexPass(false, All)};
}

} // namespace chordal
