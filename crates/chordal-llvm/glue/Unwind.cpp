// The last word on a wrapped function: proves that the passes since allocation have kept its saves
// and its frame intact, and makes its unwind info right at every instruction.
//
// Unwind directives apply in the order of the code, whichever way control flows. So the rules are
// carried along the edges, and restated at the head of a block that follows one with other rules.
// LLVM's pass for that ignores the order of a save and a restore within a block, and assumes that a
// landing pad finds what the end of the throwing block has.

#include "Frame.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCDwarf.h"
#include "llvm/Target/TargetMachine.h"
#include <bitset>

using namespace llvm;

namespace chordal {
namespace {

using State = WrappedFrame::State;

constexpr unsigned NumDwarfRegs = 128;

struct Rules {
  State Saves;
  unsigned CfaRegister = 0;
  int64_t CfaOffset = 0;
  /// A bit for each register, by DWARF's number, that an unwinder looks for in the frame.
  std::bitset<NumDwarfRegs> InFrame{};
};

class Unwinder {
public:
  Unwinder(MachineFunction &MF, const WrappedFrame &Frame)
      : MF(MF), Frame(Frame), TRI(*MF.getSubtarget().getRegisterInfo()),
        HasDirectives(MF.needsFrameMoves()), Needs(TRI.getNumRegs()) {
    auto Guard = [&](MCRegister Reg, State Bit) {
      for (MCRegAliasIterator Alias(Reg, &TRI, true); Alias.isValid(); ++Alias)
        Needs[(*Alias).id()] |= Bit;
    };
    for (auto [Bit, Saved] : enumerate(Frame.Own))
      Guard(Saved.Reg, 1u << Bit);
    for (MCPhysReg Reg : Frame.Pushed)
      Guard(Reg, WrappedFrame::IsUp);
    Guard(stackPointer(MF), WrappedFrame::IsUp);
    Guard(TRI.getFrameRegister(MF), WrappedFrame::IsUp);
  }

  void run() {
    Rules Initial{Frame.atEntry()};
    for (const MCCFIInstruction &Directive : MF.getTarget().getMCAsmInfo()->getInitialFrameState())
      if (Directive.getOperation() == MCCFIInstruction::OpDefCfa)
        apply(Directive, Initial);

    // By block number: the rules at its end.
    SmallVector<std::optional<Rules>, 16> Ends(MF.getNumBlockIDs());
    auto Step = [&](MachineInstr &MI, Rules &Now) {
      State Before = Now.Saves;
      step(MI, Now);
      if (MachineBasicBlock &MBB = *MI.getParent(); &MI == &MBB.back())
        Ends[MBB.getNumber()] = Now;
      return Now.Saves != Before;
    };
    auto Join = [&](MachineBasicBlock &MBB, const Rules &Known, const Rules &Brought) {
      if (Known.Saves != Brought.Saves)
        fail(MBB, "paths with different saves meet");
    };
    auto Heads = propagate(MF, Initial, [](auto &) { return true; }, Step, Join);

    Rules Previous = Initial;
    for (MachineBasicBlock &MBB : MF)
      if (const std::optional<Rules> &Head = Heads[MBB.getNumber()]) {
        restate(MBB, Previous, *Head);
        Previous = Ends[MBB.getNumber()].value_or(*Head);
      }
    for (MachineInstr *MI : Markers)
      MI->eraseFromParent();
  }

private:
  void fail(const MachineBasicBlock &MBB, const Twine &What) {
    if (!std::exchange(HasFailed, true))
      reportFrameError(MF, What + " in block " + Twine(MBB.getNumber()));
  }

  void step(MachineInstr &MI, Rules &Now) {
    if (MI.isCFIInstruction())
      return apply(MF.getFrameInstructions()[MI.getOperand(0).getCFIIndex()], Now);
    if (markerOf(MI) != Marker::None)
      Markers.push_back(&MI);
    else if (!MI.isMetaInstruction())
      verify(MI, Now.Saves);

    State After = Frame.after(MI, Now.Saves);
    State Changed = (std::exchange(Now.Saves, After) ^ After) & ~WrappedFrame::IsUp;
    for (; Changed; Changed &= Changed - 1) {
      WrappedFrame::Save Saved = Frame.Own[countr_zero(Changed)];
      unsigned Reg = TRI.getDwarfRegNum(Saved.Reg, true);
      Offsets[Reg] = MF.getFrameInfo().getObjectOffset(Saved.Slot);
      // The walk comes to this directive next.
      emit(*MI.getParent(), std::next(MI.getIterator()),
           rule(Reg, After >> countr_zero(Changed) & 1));
    }
  }

  void verify(const MachineInstr &MI, State Now) {
    const MachineBasicBlock &MBB = *MI.getParent();
    if (MI.isReturn()) {
      if (Now != Frame.atEntry())
        fail(MBB, "the function returns without its restores");
      return;
    }
    State Everything = WrappedFrame::IsUp | ((1u << Frame.Own.size()) - 1);
    if (Now == Everything || MI.getFlag(MachineInstr::FrameDestroy))
      return;
    // It names the unsaved registers only to keep them live.
    bool IsDeadEnd = MI.isTerminator() && MBB.succ_empty();
    State Needed = 0;
    for (const MachineOperand &MO : MI.operands()) {
      if (MO.isRegMask()) {
        for (auto [Bit, Saved] : enumerate(Frame.Own))
          Needed |= State(MO.clobbersPhysReg(Saved.Reg)) << Bit;
      } else if (MO.isReg() && (MO.isDef() || !(MO.isUndef() || (IsDeadEnd && MO.isImplicit())))) {
        Needed |= Needs[MO.getReg()] & (MO.isDef() ? Everything : WrappedFrame::IsUp);
      }
    }
    if (Needed & ~Now)
      fail(MBB, MF.getSubtarget().getInstrInfo()->getName(MI.getOpcode()) +
                    (Needed & ~Now & WrappedFrame::IsUp ? " runs without the frame"
                                                        : " overwrites an unsaved register"));
  }

  void apply(const MCCFIInstruction &Directive, Rules &Now) {
    switch (Directive.getOperation()) {
    case MCCFIInstruction::OpDefCfa:
      Now.CfaOffset = Directive.getOffset();
      [[fallthrough]];
    case MCCFIInstruction::OpDefCfaRegister:
      Now.CfaRegister = Directive.getRegister();
      break;
    case MCCFIInstruction::OpDefCfaOffset:
      Now.CfaOffset = Directive.getOffset();
      break;
    case MCCFIInstruction::OpAdjustCfaOffset:
      Now.CfaOffset += Directive.getOffset();
      break;
    case MCCFIInstruction::OpOffset:
      Offsets[Directive.getRegister()] = Directive.getOffset();
      Now.InFrame.set(Directive.getRegister());
      break;
    case MCCFIInstruction::OpRestore:
      Now.InFrame.reset(Directive.getRegister());
      break;
    default:
      // The others leave these rules alone, or are undone within their block.
      break;
    }
  }

  MCCFIInstruction rule(unsigned Reg, bool IsInFrame) const {
    return IsInFrame ? MCCFIInstruction::createOffset(nullptr, Reg, Offsets[Reg])
                     : MCCFIInstruction::createRestore(nullptr, Reg);
  }

  void restate(MachineBasicBlock &MBB, const Rules &Old, const Rules &New) {
    auto First = MBB.begin();
    if (Old.CfaRegister != New.CfaRegister)
      emit(MBB, First, MCCFIInstruction::cfiDefCfa(nullptr, New.CfaRegister, New.CfaOffset));
    else if (Old.CfaOffset != New.CfaOffset)
      emit(MBB, First, MCCFIInstruction::cfiDefCfaOffset(nullptr, New.CfaOffset));
    if (Old.InFrame == New.InFrame)
      return;
    for (unsigned Reg = 0; Reg < NumDwarfRegs; ++Reg)
      if (Old.InFrame[Reg] != New.InFrame[Reg])
        emit(MBB, First, rule(Reg, New.InFrame[Reg]));
  }

  void emit(MachineBasicBlock &MBB, MachineBasicBlock::iterator Before,
            const MCCFIInstruction &Directive) {
    if (HasDirectives)
      BuildMI(MBB, Before, DebugLoc(),
              MF.getSubtarget().getInstrInfo()->get(TargetOpcode::CFI_INSTRUCTION))
          .addCFIIndex(MF.addFrameInst(Directive));
  }

  MachineFunction &MF;
  const WrappedFrame &Frame;
  const TargetRegisterInfo &TRI;
  bool HasDirectives;
  bool HasFailed = false;
  /// By physical register: what must be saved, or up, for it to be written.
  SmallVector<State, 512> Needs;
  /// By DWARF's number: where a register is whenever it is in the frame.
  int64_t Offsets[NumDwarfRegs];
  SmallVector<MachineInstr *, 16> Markers;
};

class UnwindPass : public MachineFunctionPass {
public:
  static char ID;

  UnwindPass(std::shared_ptr<WrappedFrames> Frames, Pass *Stock)
      : MachineFunctionPass(ID), Frames(std::move(Frames)),
        Stock(static_cast<MachineFunctionPass *>(Stock)) {}

  StringRef getPassName() const override { return "chordal unwind info"; }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    const WrappedFrame *Frame = Frames->find(MF);
    // One block, or code without directives, has nothing to restate.
    if (!Frame)
      return &MF.front() != &MF.back() && !MF.getFrameInstructions().empty() &&
             (*Stock.*Entry::Run)(MF);
    Unwinder(MF, *Frame).run();
    Frames->Functions.erase(&MF);
    return true;
  }

private:
  /// Names the protected member.
  struct Entry : MachineFunctionPass {
    static constexpr auto Run = &Entry::runOnMachineFunction;
  };

  std::shared_ptr<WrappedFrames> Frames;
  std::unique_ptr<MachineFunctionPass> Stock;
};

char UnwindPass::ID;

} // namespace

Pass *createUnwindPass(std::shared_ptr<WrappedFrames> Frames, Pass *Stock) {
  return new UnwindPass(std::move(Frames), Stock);
}

} // namespace chordal
