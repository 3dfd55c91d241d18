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
    } else if (Where.In == Place::None || (Part && TRI.getSubRegIdxOffset(Part))) {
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
