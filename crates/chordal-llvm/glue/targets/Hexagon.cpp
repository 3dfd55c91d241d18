// What is particular to Hexagon.

#include "HexagonPackets.h"
#include "chordal/Backend.h"
#include "llvm/CodeGen/MachineInstrBuilder.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

using namespace llvm;

namespace chordal {
namespace {

class Hexagon : public Backend {
  StringRef name() const override { return "hexagon"; }
  bool handles(const Triple &T) const override { return T.getArch() == Triple::hexagon; }

  StringRef passingOrder(bool Results) const override {
    return Results ? "R0" : "R0 R1 R2 R3 R4 R5";
  }

  PassRole roleOf(StringRef Pass) const override {
    return is_contained({"expand-condsets", "hexagon-move-phicopy", "tfr-cleanup"}, Pass)
               ? PassRole::Dropped
               : PassRole::Unknown;
  }

  /// The second constant of a `mux` has 8 bits, but LLVM may swap a longer one into its place. That
  /// goes unnoticed only where `expand-condsets` takes every `mux` apart.
  void prepare(MachineFunction &MF) const override {
    static const unsigned OfConstants = opcodeNamed(MF, "C2_muxii"),
                          OfRegister = opcodeNamed(MF, "C2_muxri"),
                          Set = opcodeNamed(MF, "A2_tfrsi");
    const TargetInstrInfo &TII = *MF.getSubtarget().getInstrInfo();
    auto IsShort = [](const MachineOperand &MO) { return MO.isImm() && isInt<8>(MO.getImm()); };
    for (MachineBasicBlock &MBB : MF)
      for (MachineInstr &MI : MBB) {
        if (MI.getOpcode() != OfConstants || IsShort(MI.getOperand(3)))
          continue;
        Register Constant = MF.getRegInfo().createVirtualRegister(classNamed(MF, "IntRegs"));
        BuildMI(MBB, MI, MI.getDebugLoc(), TII.get(Set), Constant).add(MI.getOperand(3));
        MI.setDesc(TII.get(OfRegister));
        MI.getOperand(3).ChangeToRegister(Constant, /*isDef=*/false);
      }
  }

  bool schedules() const override { return true; }
  uint8_t rest() const override { return 8; }

  /// These are the vector pairs once more, with their halves exchanged.
  bool neverHoldsValues(StringRef Register) const override { return Register.starts_with("WR"); }

  StringRef exclusiveAccesses(bool Stores) const override {
    return Stores ? "S2_storew_locked S4_stored_locked" : "L2_loadw_locked L4_loadd_locked";
  }

  /// The start of a hardware loop is named by the instruction that sets the loop up.
  bool canSplitEdge(const MachineBasicBlock &From, const MachineBasicBlock &To) const override {
    const TargetInstrInfo &TII = *From.getParent()->getSubtarget().getInstrInfo();
    return none_of(From.terminators(), [&](const MachineInstr &MI) {
      return TII.getName(MI.getOpcode()).starts_with("ENDLOOP") && MI.getOperand(0).getMBB() == &To;
    });
  }

  /// The first three rewrite or lean on a bundle's header as if it were an instruction, and the
  /// scheduler never finds a cycle for one.
  bool spoilsBundles(StringRef Pass) const override {
    return is_contained({"hexagon-rdf-opt", "amode-opt", "hexagon-nvj", "post-RA-sched"}, Pass);
  }

  std::unique_ptr<Bundler> bundler(MachineFunction &MF, uint64_t SlotBytes) const override {
    return createHexagonPackets(MF, SlotBytes);
  }
};

RegisterBackend<Hexagon> Registration;

} // namespace
} // namespace chordal
