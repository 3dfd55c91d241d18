#include "Scratch.h"

using namespace llvm;

namespace chordal {

ScratchRegisters::ScratchRegisters(const TargetRegisterInfo &TRI, const Backend &Hooks)
    : TRI(TRI), Overlaps(TRI.getNumRegs()) {
  for (unsigned Reg = 1; Reg < TRI.getNumRegs(); ++Reg) {
    AcrossCalls Role = Hooks.acrossCalls(TRI.getName(Reg));
    if (Role == AcrossCalls::Waivable)
      Waivable.push_back(Reg);
    if ((Role != AcrossCalls::Integer && Role != AcrossCalls::Float) ||
        Scratch.size() == std::numeric_limits<ScratchSet>::digits)
      continue;
    ScratchSet Bit = ScratchSet(1) << Scratch.size();
    Scratch.push_back(Reg);
    Floats |= Role == AcrossCalls::Float ? Bit : 0;
    for (MCRegAliasIterator Alias(Reg, &TRI, true); Alias.isValid(); ++Alias)
      Overlaps[*Alias] |= Bit;
  }
  // A tuple may reach beyond them. The upper part of a wider view has no name that code can use.
  for (unsigned Reg = 1; Reg < TRI.getNumRegs(); ++Reg)
    if (Overlaps[Reg] && all_of(TRI.subregs(Reg), [&](MCPhysReg Part) {
          return Overlaps[Part] || TRI.isArtificial(Part);
        }))
      Pure.push_back(Reg);
}

ScratchSet ScratchRegisters::clobberedBy(const uint32_t *Mask) const {
  ScratchSet Clobbered = 0;
  for (MCPhysReg Reg : Pure)
    if (MachineOperand::clobbersPhysReg(Mask, Reg) && has_single_bit(Overlaps[Reg]))
      Clobbered |= Overlaps[Reg];
  return Clobbered;
}

const uint32_t *ScratchRegisters::mask(const uint32_t *Convention, ScratchSet Destroyed,
                                       const Registers &Waived) {
  std::vector<uint32_t> Words(Convention,
                              Convention + MachineOperand::getRegMaskSize(TRI.getNumRegs()));
  std::vector<uint32_t> &Mask = Masks[{Words, Destroyed, Waived}];
  if (!Mask.empty())
    return Mask.data();
  Mask = std::move(Words);
  for (MCPhysReg Reg : Pure)
    if (!(Overlaps[Reg] & Destroyed))
      for (MCPhysReg Part : TRI.subregs_inclusive(Reg))
        Mask[Part / 32] |= 1u << Part % 32;
  for (MCPhysReg Reg : Waived)
    for (MCRegAliasIterator Alias(Reg, &TRI, true); Alias.isValid(); ++Alias)
      Mask[(*Alias).id() / 32] &= ~(1u << (*Alias).id() % 32);
  return Mask.data();
}

} // namespace chordal
