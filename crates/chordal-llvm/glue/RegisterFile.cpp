#include "RegisterFile.h"
#include "Backends.h"
#include "Frame.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"

using namespace llvm;

namespace chordal {

RegisterFile::RegisterFile(Engine &Library, const MachineFunction &MF)
    : Hooks(backendOf(MF)), Library(Library), TRI(MF.getSubtarget().getRegisterInfo()),
      Physicals(TRI->getNumRegs()), ClassIds(TRI->getNumRegClasses(), NoId) {
  findClasses(MF);
  describeRegisters();
  describeClasses(MF);
  for (MCPhysReg Reg : TRI->subregs_inclusive(stackPointer(MF)))
    Physicals[Reg].IsStackPointer = true;
}

/// Many of LLVM's classes differ only in registers that never hold values. They become one.
void RegisterFile::findClasses(const MachineFunction &MF) {
  BitVector Usable(TRI->getNumRegs());
  for (unsigned Reg = 1; Reg < TRI->getNumRegs(); ++Reg)
    Usable[Reg] = !Hooks.neverHoldsValues(TRI->getName(Reg));

  for (const TargetRegisterClass *RC : TRI->regclasses()) {
    StringRef Name = TRI->getRegClassName(RC);
    if (!RC->isAllocatable() || !Hooks.unsupportedFeature(Name).empty() ||
        !Hooks.standIn(Name).empty())
      continue;
    Class New{RC, BitVector(TRI->getNumRegs()), TRI->getSpillSize(*RC), Hooks.isBitwise(Name)};
    for (MCPhysReg Reg : RC->getRawAllocationOrder(MF))
      New.Members[Reg] = Usable[Reg];
    if (New.Members.none())
      continue;
    auto Same = find_if(Classes, [&](const Class &Old) {
      return Old.Size == New.Size && Old.IsBitwise == New.IsBitwise && Old.Members == New.Members;
    });
    ClassIds[RC->getID()] = Same - Classes.begin();
    if (Same == Classes.end())
      Classes.push_back(std::move(New));
  }
  for (const TargetRegisterClass *RC : TRI->regclasses())
    if (StringRef Name = Hooks.standIn(TRI->getRegClassName(RC)); !Name.empty())
      ClassIds[RC->getID()] = classNamed(Name);

  unsigned NumStackRegs = 0;
  for (auto [Id, C] : enumerate(Classes))
    for (unsigned Reg : C.Members.set_bits()) {
      Physical &P = Physicals[Reg];
      if (P.Id == NoId) {
        P = {MCPhysReg(Reg), NoId, RegId(Regs.size()), ClassId(Id)};
        Regs.push_back(Reg);
        if (Hooks.isStack(TRI->getRegClassName(C.Source)))
          P.StackBit = 1 << NumStackRegs++;
      }
      const Class &Best = Classes[P.Widest];
      P.HasNarrowerClasses |= C.IsBitwise && C.Size != Best.Size;
      // Among equals the smallest class is the one that every subtarget has.
      if (C.Size > Best.Size || (C.Size == Best.Size && C.Members.count() < Best.Members.count()))
        P.Widest = Id;
    }
}

void RegisterFile::describeRegisters() {
  auto NumParts = [&](MCRegister Reg) { return range_size(TRI->subregs(Reg)); };
  for (MCPhysReg Reg : Regs) {
    SmallVector<uint32_t> Units;
    for (MCRegUnit Unit : TRI->regunits(Reg))
      Units.push_back(uint32_t(Unit));

    SmallVector<Part> Parts;
    MCRegister Lowest = Reg;
    for (MCSubRegIndexIterator It(Reg, TRI); It.isValid(); ++It) {
      Physical &Sub = Physicals[It.getSubReg().id()];
      if (Sub.Id == NoId) {
        if (!Sub.Cover || TRI->isSubRegister(Sub.Cover, Reg))
          Sub.Cover = Reg;
        continue;
      }
      Parts.push_back({Sub.Id, TRI->getSubRegIdxOffset(It.getSubRegIndex()) / 8});
      if (Parts.back().Offset == 0 && NumParts(It.getSubReg()) < NumParts(Lowest))
        Lowest = It.getSubReg();
    }
    Physicals[Reg].Family = Physicals[Lowest.id()].Id;
    chordal_add_register(&Library, slice(StringRef(TRI->getName(Reg)).lower()), slice(Units),
                         slice(Parts));
  }
  for (Physical &P : Physicals)
    P.Family = Physicals[P.Cover].Family;
}

void RegisterFile::describeClasses(const MachineFunction &MF) {
  for (const Class &C : Classes) {
    SmallVector<RegId, 32> Order;
    for (MCPhysReg Reg : C.Source->getRawAllocationOrder(MF))
      if (C.Members[Reg])
        Order.push_back(Physicals[Reg].Id);
    chordal_add_class(&Library, slice(StringRef(TRI->getRegClassName(C.Source))), slice(Order),
                      {C.Size, uint32_t(TRI->getSpillAlign(*C.Source).value())});
  }
}

ClassId RegisterFile::classNamed(StringRef Name) const {
  return id(**find_if(TRI->regclasses(), [&](const TargetRegisterClass *RC) {
    return TRI->getRegClassName(RC) == Name;
  }));
}

void RegisterFile::findHomes(const MachineFunction &MF) {
  for (auto [Id, C] : enumerate(Classes)) {
    StringRef Roomier = Hooks.roomierClass(TRI->getRegClassName(C.Source));
    ClassId Home =
        Roomier.empty() ? id(*TRI->getLargestLegalSuperClass(C.Source, MF)) : classNamed(Roomier);
    C.Home = Home != NoId && Classes[Home].Size == C.Size ? Home : Id;
  }
}

void RegisterFile::enter(const MachineFunction &MF) {
  if (Subtarget != &MF.getSubtarget()) {
    Subtarget = &MF.getSubtarget();
    TRI = Subtarget->getRegisterInfo();
    findHomes(MF);
  }
  LastMask = nullptr;
  LastMaskSet = EmptySet;

  const MachineRegisterInfo &MRI = MF.getRegInfo();
  SmallVector<MCPhysReg, 32> Listed;
  if (ReservedBits != MRI.getReservedRegs()) {
    ReservedBits = MRI.getReservedRegs();
    copy_if(Regs, std::back_inserter(Listed), [&](MCPhysReg Reg) { return ReservedBits[Reg]; });
    Reserved = intern("reserved", Listed, nullptr);
    Listed.clear();
  }
  for (const MCPhysReg *Reg = MRI.getCalleeSavedRegs(); *Reg; ++Reg)
    if (Physicals[*Reg].Id != NoId)
      Listed.push_back(*Reg);
  CalleeSaved = intern("callee_saved", Listed, nullptr);
}

StringRef RegisterFile::maskName(const uint32_t *Mask) const {
  for (auto [Known, Name] : zip(TRI->getRegMasks(), TRI->getRegMaskNames()))
    if (Known == Mask)
      return Name;
  return "mask";
}

SetId RegisterFile::intern(StringRef Name, ArrayRef<MCPhysReg> Listed, const uint32_t *Mask) {
  SmallString<128> Key{Mask ? "m" : "-"};
  auto Append = [&](auto Items) {
    Key.append(reinterpret_cast<const char *>(Items.begin()),
               reinterpret_cast<const char *>(Items.end()));
  };
  Append(Listed);
  if (Mask)
    Append(ArrayRef(Mask, MachineOperand::getRegMaskSize(TRI->getNumRegs())));
  auto [Entry, IsNew] = Sets.try_emplace(Key);
  if (!IsNew)
    return Entry->second;

  auto IsNamed = [&](MCPhysReg Reg) {
    return is_contained(Listed, Reg) || (Mask && MachineOperand::clobbersPhysReg(Mask, Reg));
  };
  SmallVector<RegId> Named, Except;
  for (auto [Id, Reg] : enumerate(Regs)) {
    auto Overlaps = [&, Reg = Reg](MCPhysReg Other) { return TRI->regsOverlap(Reg, Other); };
    if (IsNamed(Reg)) {
      // A register speaks for its parts.
      if (none_of(TRI->superregs(Reg), IsNamed))
        Named.push_back(Id);
    } else if (Mask && any_of(TRI->superregs(Reg), IsNamed) && none_of(Listed, Overlaps)) {
      Except.push_back(Id);
    }
  }
  return Entry->second = chordal_add_set(&Library, slice(Name), slice(Named), slice(Except));
}

} // namespace chordal
