// Carries debug instructions across allocation. The library never sees them, so they cannot change
// the code.

#include "Translation.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

using namespace llvm;

namespace chordal {
namespace {

ValueId valueOf(const Translation &T, const MachineOperand &MO) {
  return MO.isReg() && MO.getReg().isVirtual() ? T.Values[MO.getReg().virtRegIndex()] : NoIndex;
}

Place placeAt(const Output &Allocation, ValueId Value, InstId I) {
  const Location *Found = partition_point(Allocation.Locations, [&](const Location &L) {
    return std::pair(L.Value, L.Last) < std::pair(Value, I);
  });
  if (Found == Allocation.Locations.end() || Found->Value != Value || Found->First > I)
    return {Place::None, 0};
  return Found->Where;
}

/// Returns false if the instruction has lost its meaning and is to be erased.
bool locate(MachineInstr &MI, InstId At, const RegisterFile &File, const Translation &T,
            const Output &Allocation, ArrayRef<int> Slots) {
  MachineFunction &MF = *MI.getMF();
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  for (MachineOperand &MO : MI.operands()) {
    if (!MO.isReg() || !MO.getReg().isVirtual())
      continue;
    ValueId Value = valueOf(T, MO);
    Place Where = placeAt(Allocation, Value, At);
    unsigned Part = MO.getSubReg();
    if (Where.In == Place::Reg) {
      MO.substPhysReg(File.reg(Where.Index), TRI);
    } else if (Where.In == Place::None || (Part && (TRI.getSubRegIdxOffset(Part) ||
                                                    File.regClass(T.Classes[Value]).IsTuple))) {
      if (!MI.isDebugValue())
        return false;
      MI.setDebugValueUndef();
    } else if (MI.isDebugPHI()) {
      MO.ChangeToFrameIndex(Slots[Where.Index]);
      MI.addOperand(MachineOperand::CreateImm(8 * File.regClass(T.Classes[Value]).Size));
      break;
    } else {
      updateDbgValueForSpill(MI, Slots[Where.Index], MO.getReg());
    }
  }
  return true;
}

/// An indirect DBG_VALUE gives a variable's address once, for its whole scope, as for an array of
/// variable length at -O0. It is repeated wherever the address has moved.
void follow(const DebugOrigin &D, const RegisterFile &File, const Translation &T,
            const Output &Allocation, ArrayRef<int> Slots) {
  auto RepeatAt = [&](InstId I) {
    auto [MBB, Before] = T.position(I);
    MachineInstr *Copy = MBB->getParent()->CloneMachineInstr(D.MI);
    MBB->insert(Before, Copy);
    locate(*Copy, I, File, T, Allocation, Slots);
  };
  ValueId Value = valueOf(T, D.MI->getDebugOperand(0));
  const Location *L =
      partition_point(Allocation.Locations, [&](const Location &L) { return L.Value < Value; });
  for (; L != Allocation.Locations.end() && L->Value == Value; ++L) {
    if (InstId I = T.placed(L->First); I <= L->Last)
      RepeatAt(I);
    // LLVM notices when a register is overwritten, but not when a slot goes to another value.
    if (L->Where.In == Place::Slot && T.Origins[L->Last].Is != Origin::Terminators)
      RepeatAt(T.placed(L->Last + 1));
  }
}

} // namespace

void watchDebugValues(Translation &T) {
  for (const DebugOrigin &D : T.Debug)
    for (const MachineOperand &MO : D.MI->operands())
      if (ValueId Value = valueOf(T, MO); Value != NoIndex)
        T.Watched.push_back(Value);
  sort(T.Watched);
  T.Watched.erase(llvm::unique(T.Watched), T.Watched.end());
}

void rewriteDebugValues(const RegisterFile &File, const Translation &T, const Output &Allocation,
                        ArrayRef<int> Slots) {
  for (const DebugOrigin &D : T.Debug) {
    if (D.MI->isIndirectDebugValue())
      follow(D, File, T, Allocation, Slots);
    if (!locate(*D.MI, D.Next, File, T, Allocation, Slots)) {
      D.MI->eraseFromParent();
      continue;
    }
    // A location holds only once the code inserted before the next instruction has run.
    auto [MBB, Before] = T.position(D.Next);
    MBB->splice(Before, MBB, D.MI);
  }
}

} // namespace chordal
