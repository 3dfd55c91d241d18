#include "Marks.h"
#include "GroupBridge.h"
#include "chordal/Groups.h"
#include "llvm/ADT/DepthFirstIterator.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include <map>

using namespace llvm;

namespace chordal {
namespace {

/// The group that an operand marks its instruction for, if any.
StringRef markOf(const MachineOperand &MO) {
  const MDNode *Node = MO.isMetadata() ? MO.getMetadata() : nullptr;
  if (!Node || Node->getNumOperands() != 2 || !Node->getOperand(0).equalsStr(GroupKey))
    return {};
  const auto *Name = dyn_cast_or_null<MDString>(Node->getOperand(1));
  return Name ? Name->getString() : "";
}

std::string describe(const MachineInstr &MI) {
  return (MI.getMF()->getSubtarget().getInstrInfo()->getName(MI.getOpcode()) + " in %bb." +
          Twine(MI.getParent()->getNumber()))
      .str();
}

/// A register that something other than the allocator has given a variable.
struct Settled {
  MCRegister Reg;
  std::string By;
};

/// By group and position.
using SettledRegisters = std::map<std::pair<StringRef, unsigned>, Settled>;

SettledRegisters chosenFor(const Module &M) {
  SettledRegisters All;
  if (const NamedMDNode *Groups = M.getNamedMetadata(ChosenRegisters))
    for (const MDNode *Group : Groups->operands())
      for (auto [Position, Reg] : enumerate(drop_begin(Group->operands())))
        if (unsigned Number = mdconst::extract<ConstantInt>(Reg)->getZExtValue())
          All[{cast<MDString>(Group->getOperand(0))->getString(), Position}] = {
              Number, "the choice for the module"};
  return All;
}

} // namespace

Marks::Marks(MachineFunction &MF, Engine &Library) : MF(MF), Library(Library) {
  if (!MF.getFunction().hasFnAttribute(GroupKey))
    return;
  for (MachineBasicBlock &MBB : MF)
    for (MachineInstr &MI : MBB.instrs())
      for (unsigned Position = MI.getNumOperands(); Position--;) {
        StringRef Group = markOf(MI.getOperand(Position));
        if (Group.empty())
          continue;
        MI.removeOperand(Position);
        if (MI.isTransient() || MI.isInlineAsm())
          Problem = describe(MI) +
                    " is none of the target's instructions, and cannot be in group `" +
                    Group.str() + "`";
        else
          Members.push_back({&MI, Group});
      }
  // Translation empties the blocks that cannot be reached.
  df_iterator_default_set<MachineBasicBlock *> Reached;
  for ([[maybe_unused]] MachineBasicBlock *MBB : depth_first_ext(&MF.front(), Reached))
    ;
  erase_if(Members, [&](Member M) { return !Reached.contains(M.MI->getParent()); });
}

Marks::~Marks() {
  if (!Members.empty())
    chordal_bind(&Library, {});
}

std::string Marks::bind(const RegisterFile &File, const Translation &T) const {
  if (Members.empty() || !Problem.empty())
    return Problem;
  const TargetRegisterInfo &TRI = *MF.getSubtarget().getRegisterInfo();
  auto Differs = [&](const Member &M, const MachineOperand &MO, const Settled &Other) {
    return ("operand " + Twine(MO.getOperandNo()) + " of group `" + M.Group + "` is " +
            TRI.getName(Other.Reg) + " in " + Other.By + ", which it cannot be in " +
            describe(*M.MI))
        .str();
  };
  SettledRegisters Known = chosenFor(*MF.getFunction().getParent());
  for (const Member &M : Members)
    for (const MachineOperand &MO : M.MI->explicit_operands())
      if (MO.isReg() && MO.getReg().isPhysical()) {
        Settled Own{MO.getReg(), describe(*M.MI)};
        const Settled &First = Known.try_emplace({M.Group, MO.getOperandNo()}, Own).first->second;
        if (!TRI.isSuperOrSubRegisterEq(First.Reg, Own.Reg) ||
            (File[First.Reg].Id == NoId) != (File[Own.Reg].Id == NoId))
          return Differs(M, MO, First);
      }

  DenseMap<const MachineOperand *, uint32_t> Operands;
  for (auto [Index, Site] : enumerate(T.Sites))
    Operands[Site] = Index;
  std::vector<GroupBinding> Bindings;
  for (const Member &M : Members)
    for (const MachineOperand &MO : M.MI->explicit_operands()) {
      if (!MO.isReg() || !MO.getReg().isVirtual())
        continue;
      auto Found = Operands.find(&MO);
      if (Found == Operands.end() || (MO.getSubReg() && TRI.getSubRegIdxOffset(MO.getSubReg())))
        return describe(*M.MI) + " names a high part of a register, and cannot be in group `" +
               M.Group.str() + "`";
      auto IsBefore = [&](const Inst &I) { return I.OperandsEnd <= Found->second; };
      InstId At = partition_point(T.Insts, IsBefore) - T.Insts.begin();
      GroupBinding New{slice(M.Group), MO.getOperandNo(), At, Found->second - T.operandsBegin(At)};
      if (auto Given = Known.find({M.Group, New.Position}); Given != Known.end()) {
        New.Given = File[Given->second.Reg].Id;
        if (New.Given == NoId || MF.getRegInfo().isReserved(Given->second.Reg))
          return Differs(M, MO, Given->second);
      }
      Bindings.push_back(New);
    }
  chordal_bind(&Library, slice(Bindings));
  return {};
}

std::string Marks::culprits(const Translation &T) const {
  std::string Names;
  for (Culprit C : culpritsOf(Library))
    Names += (Names.empty() ? " (" : ", ") + describe(*T.position(C.At).second);
  return Names.empty() ? Names : Names + ")";
}

void Marks::seal() const {
  for (const Member &M : Members)
    for (MachineOperand &MO : M.MI->explicit_operands())
      if (MO.isReg() && MO.getReg().isPhysical())
        MO.setIsRenamable(false);
}

} // namespace chordal
