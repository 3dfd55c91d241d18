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
  findLanes();
  describeRegisters();
  describeClasses(MF);
  for (MCPhysReg Reg : TRI->subregs_inclusive(stackPointer(MF)))
    Physicals[Reg].IsStackPointer = true;
  for (unsigned Reg = 1; Reg < TRI->getNumRegs(); ++Reg)
    if (!Physicals[Reg].Cover && TRI->subregs(Reg).empty() && TRI->superregs(Reg).empty())
      Statuses.push_back(Reg);
}

/// Many of LLVM's classes differ only in registers that never hold values. They become one.
void RegisterFile::findClasses(const MachineFunction &MF) {
  BitVector Usable(TRI->getNumRegs());
  for (unsigned Reg = 1; Reg < TRI->getNumRegs(); ++Reg) {
    Usable[Reg] = !Hooks.neverHoldsValues(TRI->getName(Reg));
    if (TRI->isConstantPhysReg(Reg))
      Constants.push_back(Reg);
  }

  for (const TargetRegisterClass *RC : TRI->regclasses()) {
    StringRef Name = TRI->getRegClassName(RC);
    if (!RC->isAllocatable() || !Hooks.unsupportedClass(Name).empty() ||
        !Hooks.standIn(Name).empty())
      continue;
    bool IsScalable = Hooks.isScalable(Name);
    Class New{RC,
              BitVector(TRI->getNumRegs()),
              sizeOf(*RC, IsScalable),
              TRI->getSpillAlign(*RC),
              Hooks.isBitwise(Name),
              IsScalable};
    for (MCPhysReg Reg : RC->getRawAllocationOrder(MF))
      New.Members[Reg] = Usable[Reg];
    if (New.Members.none())
      continue;
    if (IsScalable)
      LeastScalable = std::min(LeastScalable, New.Size);
    auto Same = find_if(Classes, [&](const Class &Old) {
      return Old.Size == New.Size && Old.IsBitwise == New.IsBitwise && Old.Members == New.Members;
    });
    ClassIds[RC->getID()] = Same - Classes.begin();
    if (Same == Classes.end())
      Classes.push_back(std::move(New));
  }
  for (const TargetRegisterClass *RC : TRI->regclasses())
    if (StringRef Name = Hooks.standIn(TRI->getRegClassName(RC)); !Name.empty())
      ClassIds[RC->getID()] = id(*classNamed(MF, Name));

  unsigned NumStackRegs = 0;
  for (auto [Id, C] : enumerate(Classes))
    for (unsigned Reg : C.Members.set_bits()) {
      Physical &P = Physicals[Reg];
      if (P.Id == NoId) {
        P.Cover = Reg;
        P.Id = Regs.size();
        P.Widest = Id;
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

/// A family is named by its smallest register. LLVM lists sub-registers from the low end, but does
/// not know the offsets of most lanes.
void RegisterFile::findLanes() {
  auto HoldsValues = [&](MCPhysReg Reg) { return Physicals[Reg].Id != NoId; };
  BitVector IsSmallest(Physicals.size());
  for (MCPhysReg Reg : Regs)
    IsSmallest[Reg] = none_of(TRI->subregs(Reg), HoldsValues);
  for (MCPhysReg Reg : Regs) {
    Physical &P = Physicals[Reg];
    P.FirstLane = Families.size();
    for (MCPhysReg Sub : TRI->subregs_inclusive(Reg)) {
      MCPhysReg &Cover = Physicals[Sub].Cover;
      if (IsSmallest[Sub])
        Families.push_back(Physicals[Sub].Id);
      else if (!HoldsValues(Sub) && (!Cover || TRI->isSubRegister(Cover, Reg)))
        Cover = Reg;
    }
    P.NumLanes = Families.size() - P.FirstLane;
    P.Family = Families[P.FirstLane];
  }
  for (Physical &P : Physicals) {
    const Physical &Cover = Physicals[P.Cover];
    std::tie(P.Family, P.FirstLane, P.NumLanes) =
        std::tuple(Cover.Family, Cover.FirstLane, Cover.NumLanes);
  }
  for (Class &C : Classes)
    C.IsTuple = Physicals[C.Members.find_first()].NumLanes > 1;
}

uint32_t RegisterFile::offsetIn(MCRegister Whole, MCRegister Sub) const {
  ArrayRef<RegId> All = families(Whole);
  return (find(All, (*this)[Sub].Family) - All.begin()) * Classes[(*this)[Whole].Widest].Size /
         All.size();
}

std::optional<RegisterFile::Lane> RegisterFile::lane(ClassId Class, unsigned Index) const {
  if (!Index || !Classes[Class].IsTuple)
    return std::nullopt;
  MCRegister Whole = Classes[Class].Members.find_first(), Sub = TRI->getSubReg(Whole, Index);
  const Physical &P = (*this)[Sub];
  if (P.Id == NoId || P.NumLanes == (*this)[Whole].NumLanes)
    return std::nullopt;
  return Lane{Classes[P.Widest].Home, uint16_t(offsetIn(Whole, Sub))};
}

void RegisterFile::describeRegisters() {
  for (MCPhysReg Reg : Regs) {
    SmallVector<uint32_t, 32> Units;
    for (MCRegUnit Unit : TRI->regunits(Reg))
      Units.push_back(uint32_t(Unit));
    SmallVector<Part, 32> Parts;
    for (MCPhysReg Sub : TRI->subregs(Reg))
      if (Physicals[Sub].Id != NoId)
        Parts.push_back({Physicals[Sub].Id, offsetIn(Reg, Sub)});
    chordal_add_register(&Library, slice(StringRef(TRI->getName(Reg)).lower()), slice(Units),
                         slice(Parts));
  }
}

void RegisterFile::describeClasses(const MachineFunction &MF) {
  for (const Class &C : Classes) {
    SmallVector<RegId, 32> Order;
    for (MCPhysReg Reg : C.Source->getRawAllocationOrder(MF))
      if (C.Members[Reg])
        Order.push_back(Physicals[Reg].Id);
    chordal_add_class(&Library, slice(StringRef(TRI->getRegClassName(C.Source))), slice(Order),
                      {C.Size, uint32_t(C.Alignment.value())},
                      Hooks.isShort(TRI->getRegClassName(C.Source)));
  }
}

void RegisterFile::findHomes(const MachineFunction &MF) {
  for (auto [Id, C] : enumerate(Classes)) {
    C.Home = Id;
    if (const TargetRegisterClass *Roomier = Hooks.roomierClass(*C.Source, MF)) {
      if (id(*Roomier) != NoId && Classes[id(*Roomier)].Size == C.Size)
        C.Home = id(*Roomier);
      continue;
    }
    for (auto [Other, O] : enumerate(Classes))
      // `test` tells whether the first has a member that the second lacks.
      if (O.Size == C.Size && !Classes[C.Home].Members.test(O.Members))
        C.Home = Other;
  }
}

void RegisterFile::enter(const MachineFunction &MF) {
  if (Subtarget != &MF.getSubtarget()) {
    Subtarget = &MF.getSubtarget();
    TRI = Subtarget->getRegisterInfo();
    findHomes(MF);
    HasSameSizes =
        all_of(Classes, [&](const Class &C) { return C.Size == sizeOf(*C.Source, C.IsScalable); });
  }
  LastMask = nullptr;
  LastMaskSet = EmptySet;

  const MachineRegisterInfo &MRI = MF.getRegInfo();
  SmallVector<MCPhysReg, 32> Listed;
  if (ReservedBits != MRI.getReservedRegs()) {
    ReservedBits = MRI.getReservedRegs();
    // A tuple that is reserved for the sake of one lane must not take the others with it.
    copy_if(Regs, std::back_inserter(Listed), [&](MCPhysReg Reg) {
      auto IsReserved = [&](MCPhysReg Sub) {
        return Physicals[Sub].Id != NoId && ReservedBits[Sub];
      };
      return ReservedBits[Reg] &&
             (Physicals[Reg].NumLanes == 1 || none_of(TRI->subregs(Reg), IsReserved));
    });
    Reserved = intern("reserved", Listed, nullptr);
    Listed.clear();
  }
  for (const MCPhysReg *Reg = MRI.getCalleeSavedRegs(); *Reg; ++Reg)
    if (Physicals[*Reg].Id != NoId)
      Listed.push_back(*Reg);
  if (CalleeSaved == EmptySet || Listed != CalleeSavedRegs) {
    CalleeSaved = intern("callee_saved", Listed, nullptr);
    CalleeSavedRegs = Listed;
  }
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

  BitVector IsListed(Physicals.size());
  for (MCPhysReg Reg : Listed)
    IsListed.set(Reg);
  auto IsLost = [&](MCPhysReg Reg) {
    return Physicals[Reg].Id != NoId && MachineOperand::clobbersPhysReg(Mask, Reg);
  };
  // Where x86 takes an argument in `edi` out of a mask it leaves `rdi` in, though nothing saves it.
  auto IsNamed = [&](MCPhysReg Reg) {
    return IsListed[Reg] ||
           (Mask &&
            (IsLost(Reg) || (Physicals[Reg].NumLanes == 1 && any_of(TRI->subregs(Reg), IsLost))));
  };
  BitVector IsPart(Regs.size());
  SmallVector<RegId> Named, Except;
  for (auto [Id, Reg] : enumerate(Regs)) {
    // A tuple is covered by way of its lanes, unless only the whole is named.
    auto IsNamedLane = [&, Reg = Reg](MCPhysReg Sub) {
      return Physicals[Sub].Id != NoId && Physicals[Sub].NumLanes < Physicals[Reg].NumLanes &&
             IsNamed(Sub);
    };
    if (!IsNamed(Reg) ||
        (Physicals[Reg].NumLanes > 1 && !IsListed[Reg] && any_of(TRI->subregs(Reg), IsNamedLane)))
      continue;
    Named.push_back(Id);
    for (MCPhysReg Sub : TRI->subregs(Reg))
      if (Physicals[Sub].Id != NoId)
        IsPart.set(Physicals[Sub].Id);
  }
  // A register speaks for its parts.
  erase_if(Named, [&](RegId Id) { return IsPart[Id]; });
  for (auto [Id, Reg] : enumerate(Regs)) {
    auto Overlaps = [&, Reg = Reg](MCPhysReg Other) { return TRI->regsOverlap(Reg, Other); };
    // A tuple of low parts is no part of any one register that is named.
    auto IsShared = [&](RegId Family) { return IsPart[Family]; };
    if (Mask && !IsNamed(Reg) && any_of(families(Reg), IsShared) && none_of(Listed, Overlaps))
      Except.push_back(Id);
  }
  return Entry->second = chordal_add_set(&Library, slice(Name), slice(Named), slice(Except));
}

} // namespace chordal
