// What the glue must know about x86-64 beyond LLVM's target-independent interfaces.
//
// LLVM installs no target headers, so registers, classes and opcodes are recognised by name.

#pragma once

#include "Bridge.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/TargetFrameLowering.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Function.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Triple.h"

namespace chordal::x86 {

inline bool isTarget(const llvm::Triple &T) { return T.getArch() == llvm::Triple::x86_64; }

/// Whether a pass is one of the target's own that serve only the stock allocator.
inline bool isAllocationPass(llvm::StringRef Argument) {
  return Argument == "x86-tile-config" || Argument == "x86-fast-tile-config";
}

/// Whether a pass is the target's first after allocation.
inline bool followsAllocation(llvm::StringRef Argument) {
  return Argument == "x86-lower-tile-copy";
}

/// Whether no value is ever put in a register, although an allocatable class lists it. The high
/// bytes cannot be encoded together with the newer registers.
inline bool neverHoldsValues(llvm::StringRef Register) {
  for (llvm::StringRef Name : {"AH", "BH", "CH", "DH", "SPL", "SP", "ESP", "RSP", "RIP"})
    if (Register == Name)
      return true;
  return false;
}

/// The feature that a class belongs to, if the plugin does not handle it.
inline llvm::StringRef unsupportedFeature(llvm::StringRef Class) {
  if (Class.starts_with("TILE"))
    return "AMX tiles";
  if (Class == "SEGMENT_REG" || Class == "DEBUG_REG" || Class == "CONTROL_REG")
    return "values in system registers";
  return {};
}

/// The class to use in place of one whose members differ in width, as x32's pointer classes do.
inline llvm::StringRef standIn(llvm::StringRef Class) {
  return Class.starts_with("LOW32_ADDR_ACCESS") ? "GR32" : "";
}

/// The class that values of this one may roam in, where LLVM keeps them narrower for the sake of
/// encodings that the operands' own classes already see to.
inline llvm::StringRef roomierClass(llvm::StringRef Class) {
  for (llvm::StringRef Name : {"GR8", "GR16", "GR32", "GR64"})
    if (Class.starts_with(Name))
      return Name;
  return {};
}

/// Whether a class stands for the x87 stack.
inline bool isStack(llvm::StringRef Class) { return Class.starts_with("RFP"); }

/// Whether a spill of this class stores exactly the register's low bytes, as many as its size says.
/// The x87 converts, and a half-precision spill may store only two of its four.
inline bool isBitwise(llvm::StringRef Class) {
  return !isStack(Class) && !Class.starts_with("FR16");
}

/// Whether an instruction with a three-address form has it for every immediate.
inline bool untiesWithAnyImmediate(llvm::StringRef Opcode) { return Opcode.starts_with("ADD"); }

/// Whether an instruction can be encoded with a high byte as its source.
inline bool readsHighBytes(llvm::StringRef Opcode) { return Opcode.ends_with("_NOREX"); }

/// The registers that can be copied to or from a high byte.
constexpr llvm::StringLiteral HighBytePartners = "GR8_NOREX";

/// The instruction that writes a low part and keeps the rest of the register, and whose result is
/// usually inserted into a register cleared just before.
constexpr llvm::StringLiteral LowPartWriter = "SETCCr";

/// Whether the unwind info can say where a register is saved, at any instruction. That of Windows
/// and Darwin describes only a prologue.
inline bool canWrap(const llvm::Triple &T) { return T.isOSBinFormatELF() && !T.isX32(); }

/// How far from the entry a function's saves and its frame may be.
inline Saves permittedSaves(const llvm::MachineFunction &MF) {
  using namespace llvm;
  const Function &F = MF.getFunction();
  const MachineFrameInfo &MFI = MF.getFrameInfo();
  auto Has = [&](auto... Names) { return (F.hasFnAttribute(Names) || ...); };
  auto Takes = [&](auto... Kinds) { return (F.getAttributes().hasAttrSomewhere(Kinds) || ...); };
  auto SetsUpFrame = [](const MachineInstr &MI) { return MI.getFlag(MachineInstr::FrameSetup); };
  bool IsRealigned = MF.getSubtarget().getRegisterInfo()->hasStackRealignment(MF);

  bool HasPlainConvention =
      is_contained(
          {CallingConv::C, CallingConv::Fast, CallingConv::X86_64_SysV, CallingConv::PreserveNone},
          F.getCallingConv()) &&
      !Has("no_caller_saved_registers", "no_callee_saved_registers", "zero-call-used-regs") &&
      !Takes(Attribute::SwiftError, Attribute::SwiftAsync) && !MF.getTarget().Options.EnableIPRA;
  // Something other than an unwinder reads or rewrites the callee-saved registers.
  bool SharesSaves = MF.exposesReturnsTwice() || MF.callsEHReturn() || MF.callsUnwindInit() ||
                     MFI.hasStackMap() || MFI.hasPatchPoint();
  // `endOfPushes` does not hold. If inline assembly takes the base pointer of a realigned frame,
  // LLVM has already begun another kind of prologue.
  bool HasOddLayout = Has(Attribute::Naked) || MF.shouldSplitStack() ||
                      MF.getTarget().Options.GuaranteedTailCallOpt ||
                      (IsRealigned && any_of(MF.front(), SetsUpFrame)) ||
                      MF.getSubtarget().checkFeatures("+push2pop2");
  if (!HasPlainConvention || SharesSaves || HasOddLayout)
    return Saves::OnEntry;

  // The prologue branches, or needs the flags or a scratch register.
  bool HasBusyPrologue = IsRealigned || MFI.hasVarSizedObjects() || MFI.hasOpaqueSPAdjustment() ||
                         Has("probe-stack") || MFI.estimateStackSize(MF) >= 1 << 30;
  // A run-time library expects the frame anywhere, or patches the entry and the returns.
  bool IsInstrumented =
      Has(Attribute::SanitizeAddress, Attribute::SanitizeHWAddress, Attribute::SanitizeMemory,
          Attribute::SanitizeThread, Attribute::SanitizeType) ||
      Has("patchable-function", "patchable-function-entry", "fentry-call", "function-instrument",
          "xray-instruction-threshold");
  // The smallest code loads a constant by pushing it, long after allocation.
  return HasBusyPrologue || IsInstrumented || F.hasMinSize() ? Saves::Wrapped
                                                             : Saves::WrappedWithFrame;
}

/// The lowest address that the prologue will push to, as an offset from the caller's frame.
inline int64_t endOfPushes(llvm::MachineFunction &MF) {
  const llvm::TargetFrameLowering &Lowering = *MF.getSubtarget().getFrameLowering();
  llvm::BitVector Pushed;
  Lowering.determineCalleeSaves(MF, Pushed);
  if (Lowering.hasFP(MF))
    Pushed.set(MF.getSubtarget().getRegisterInfo()->getFrameRegister(MF));
  return Lowering.getOffsetOfLocalArea() - 8 * int64_t(Pushed.count());
}

/// The register that a prologue or an epilogue destroys unless it is live.
inline llvm::MCRegister flags(const llvm::TargetRegisterInfo &TRI) {
  unsigned Reg = 1;
  while (llvm::StringRef(TRI.getName(Reg)) != "EFLAGS")
    ++Reg;
  return Reg;
}

} // namespace chordal::x86
