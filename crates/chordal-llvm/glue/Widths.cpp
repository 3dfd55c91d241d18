#include "Widths.h"
#include "calls/Calls.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

using namespace llvm;

namespace chordal {
namespace {

class ViewNamingPass : public MachineFunctionPass {
public:
  static char ID;

  ViewNamingPass() : MachineFunctionPass(ID) {}

  StringRef getPassName() const override { return "chordal names of views"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    if (!mayBeOutlinedFrom(MF))
      return false;
    for (MachineBasicBlock &MBB : MF)
      nameViews(MBB, *MF.getSubtarget().getRegisterInfo());
    return true;
  }

private:
  /// An instruction that writes all that a later one reads is made to define it by that name.
  static void nameViews(MachineBasicBlock &MBB, const TargetRegisterInfo &TRI) {
    DenseMap<MCRegUnit, MachineInstr *> Writers;
    for (MachineInstr &MI : instructionsWithoutDebug(MBB.begin(), MBB.end())) {
      for (const MachineOperand &Use : MI.all_uses()) {
        if (!Use.getReg() || Use.isUndef())
          continue;
        MachineInstr *Writer = Writers.lookup(*TRI.regunits(Use.getReg()).begin());
        auto IsWritten = [&](MCRegUnit Unit) {
          return Writers.lookup(Unit) == Writer || TRI.isArtificialRegUnit(Unit);
        };
        if (Writer && !Writer->isInlineAsm() && !Writer->definesRegister(Use.getReg(), nullptr) &&
            all_of(TRI.regunits(Use.getReg()), IsWritten))
          MachineInstrBuilder(*MBB.getParent(), Writer)
              .addReg(Use.getReg(), RegState::ImplicitDefine);
      }
      for (const MachineOperand &Def : MI.all_defs())
        if (Def.getReg())
          for (MCRegUnit Unit : TRI.regunits(Def.getReg()))
            Writers[Unit] = &MI;
    }
  }
};

char ViewNamingPass::ID;

} // namespace

void widenVectorsEarly(MachineFunction &MF) {
  const MachineRegisterInfo &MRI = MF.getRegInfo();
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  for (MachineBasicBlock &MBB : MF)
    for (MachineInstr &MI : make_early_inc_range(MBB)) {
      if (!MI.isSubregToReg() || !MI.getOperand(2).getReg().isVirtual() ||
          TRI.getSpillSize(*MRI.getRegClass(MI.getOperand(0).getReg())) < 16)
        continue;
      MachineInstr *Def = MRI.getVRegDef(MI.getOperand(2).getReg());
      if (Def && !Def->isPHI() && !Def->isInlineAsm() && Def->getNextNode() != &MI)
        Def->getParent()->splice(std::next(Def->getIterator()), &MBB, MI);
    }
}

Pass *createViewNamingPass() { return new ViewNamingPass; }

} // namespace chordal
