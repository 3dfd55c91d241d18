// Tells the library how much of a function it may shrink-wrap.

#include "Attributes.h"
#include "Translation.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/IR/Function.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace chordal {
namespace {

/// Whether a slot's distance from the caller's frame may be unknown until the function runs.
bool hasElasticFrame(const MachineFunction &MF, const RegisterFile &File) {
  const MachineFrameInfo &MFI = MF.getFrameInfo();
  for (int Object = 0; Object < MFI.getObjectIndexEnd(); ++Object)
    if (MFI.getStackID(Object) != TargetStackID::Default)
      return true;
  for (const MCPhysReg *Reg = MF.getRegInfo().getCalleeSavedRegs(); *Reg; ++Reg)
    if (File[*Reg].Id != NoId && File.regClass(File[*Reg].Widest).IsScalable)
      return true;
  return MF.getSubtarget().getRegisterInfo()->hasStackRealignment(MF);
}

} // namespace

Saves permittedSaves(MachineFunction &MF, const RegisterFile &File) {
  const Function &F = MF.getFunction();
  MachineFrameInfo &MFI = MF.getFrameInfo();
  auto Has = [&](auto... Kinds) { return (F.hasFnAttribute(Kinds) || ...); };
  auto Takes = [&](auto... Kinds) { return (F.getAttributes().hasAttrSomewhere(Kinds) || ...); };

  bool HasPlainConvention =
      !hasAnyAttribute(
          F, {"no_caller_saved_registers", "no_callee_saved_registers", "zero-call-used-regs"}) &&
      !Takes(Attribute::SwiftError, Attribute::SwiftAsync) && !MF.getTarget().Options.EnableIPRA;
  // Something other than an unwinder reads or rewrites the callee-saved registers.
  bool SharesSaves = MF.exposesReturnsTwice() || MF.callsEHReturn() || MF.callsUnwindInit() ||
                     MFI.hasStackMap() || MFI.hasPatchPoint();
  bool HasOddLayout = Has(Attribute::Naked, Attribute::ShadowCallStack) || MF.shouldSplitStack() ||
                      MF.getTarget().Options.GuaranteedTailCallOpt ||
                      (!File.Hooks.savesBelowPushes() && hasElasticFrame(MF, File));
  bool IsOutlined = MF.getTarget().Options.SupportsDefaultOutlining &&
                    MF.getSubtarget().getInstrInfo()->shouldOutlineFromFunctionByDefault(MF);
  // Wrapped saves are longer than pushes, and waived ones lengthen the callers.
  bool IsCold = Has(Attribute::Cold);
  if (!HasPlainConvention || SharesSaves || HasOddLayout || IsOutlined || IsCold)
    return Saves::OnEntry;

  // The prologue branches, or needs the flags or a scratch register.
  bool HasBusyPrologue = MF.getSubtarget().getRegisterInfo()->hasStackRealignment(MF) ||
                         MFI.hasVarSizedObjects() || MFI.hasOpaqueSPAdjustment() ||
                         F.hasFnAttribute("probe-stack");
  // A run-time library expects the frame anywhere, or patches the entry and the returns.
  bool IsInstrumented =
      Has(Attribute::SanitizeAddress, Attribute::SanitizeHWAddress, Attribute::SanitizeMemory,
          Attribute::SanitizeThread, Attribute::SanitizeType) ||
      hasAnyAttribute(F, {"patchable-function", "patchable-function-entry", "fentry-call",
                          "function-instrument", "xray-instruction-threshold"});
  // The smallest code loads a constant by pushing it, long after allocation.
  bool Stays = HasBusyPrologue || IsInstrumented || F.hasMinSize();
  return std::min(Stays ? Saves::Wrapped : Saves::WrappedWithFrame, File.Hooks.permittedSaves(MF));
}

void limitSaves(const MachineFunction &MF, const RegisterFile &File, Translation &T) {
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  if (T.Saving == Saves::WrappedWithFrame && !canMoveFrame(MF, File, T, {}))
    T.Saving = Saves::Wrapped;
  Saves Limit = File.Hooks.savesBelowPushes() ? Saves::Wrapped : Saves::OnEntry;
  if (T.Saving <= Limit)
    return;
  Align Natural = MF.getSubtarget().getFrameLowering()->getStackAlign();
  auto WouldStretch = [&](ClassId Id) {
    const RegisterFile::Class &C = File.regClass(Id);
    return C.IsScalable || (C.Alignment > Natural && TRI.canRealignStack(MF));
  };
  if (any_of(T.Classes, WouldStretch))
    T.Saving = Limit;
}

bool canMoveFrame(const MachineFunction &MF, const RegisterFile &File, const Translation &T,
                  Slice<SlotShape> Slots) {
  uint64_t Size = MF.getFrameInfo().estimateStackSize(MF) + T.MostArgumentBytes;
  for (SlotShape Slot : Slots)
    Size += Slot.Size + Slot.Align / 2;
  return Size <= File.Hooks.largestMovingFrame();
}

} // namespace chordal
