// Settles the groups of module scope before any code is generated.
//
// The library chooses their registers from sketches of the functions. Each grouped `asm` then has
// its constraints rewritten to name those registers, so it keeps them whatever happens to it later.

#include "../Backends.h"
#include "../calls/Calls.h"
#include "GroupBridge.h"
#include "Marks.h"
#include "Sketch.h"
#include "chordal/Groups.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/TargetLowering.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Pass.h"
#include <map>

using namespace llvm;

namespace chordal {
namespace {

constexpr StringLiteral AsmMark = "chordal.group=";
constexpr size_t PrefetchDistance = 4096;

void report(const Instruction &At, const Twine &Message, DiagnosticSeverity Severity = DS_Error) {
  At.getContext().diagnose(DiagnosticInfoInlineAsm(
      At, "chordal: " + Message + " in function '" + At.getFunction()->getName() + "'", Severity));
}

/// The statement that a call is, if its text or its metadata puts it in a group.
std::optional<Statement> statementAt(CallBase &Call, std::optional<unsigned> MetadataKind) {
  Statement S{&Call, {}, {}};
  if (auto *Asm = dyn_cast<InlineAsm>(Call.getCalledOperand())) {
    auto IsInName = [](char C) { return isAlnum(C) || C == '_' || C == '.' || C == '-'; };
    for (StringRef Rest : drop_begin(split(Asm->getAsmString(), AsmMark)))
      S.Groups.push_back(Rest.take_while(IsInName));
    S.Constraints = Asm->getConstraintString();
  } else if (const MDNode *Node = MetadataKind ? Call.getMetadata(*MetadataKind) : nullptr) {
    auto Text = [&](unsigned Index) {
      auto *Own = Node->getNumOperands() == 2 ? Node->getOperand(Index).get() : nullptr;
      return isa_and_present<MDString>(Own) ? cast<MDString>(Own)->getString() : "";
    };
    S = {&Call, {Text(0)}, Text(1)};
  }
  return S.Groups.empty() ? std::nullopt : std::optional(S);
}

/// Reads a statement's constraints. An operand that may be a register will be one.
class ConstraintReader {
public:
  ConstraintReader(const RegisterFile &File, const MachineFunction &MF, Statement &S)
      : File(File), MF(MF), TLI(*MF.getSubtarget().getTargetLowering()),
        TRI(*MF.getSubtarget().getRegisterInfo()), S(S), Call(cast<CallBase>(*S.At)) {}

  /// Returns what is wrong, if anything.
  std::string run() {
    InlineAsm::ConstraintInfoVector All = InlineAsm::ParseConstraints(S.Constraints);
    if (is_contained(S.Groups, ""))
      return "a group needs a name of letters, digits and `_.-`";
    if (All.empty() != S.Constraints.empty())
      return "the constraints of group `" + S.Groups[0].str() + "` cannot be read";
    for (auto [Position, Info] : enumerate(All))
      if (StringRef Problem = read(Position, Info); !Problem.empty())
        return ("operand " + Twine(Position) + " of group `" + S.Groups[0] + "` " + Problem).str();
    return {};
  }

private:
  StringRef read(unsigned Position, const InlineAsm::ConstraintInfo &Info) {
    if (Info.isMultipleAlternative)
      return "has alternatives, of which a group cannot choose one";
    if (Info.Type == InlineAsm::isClobber) {
      MCRegister Reg = TLI.getRegForInlineAsmConstraint(&TRI, Info.Codes[0], MVT::Other).first;
      if (File[Reg].Cover)
        S.Clobbers.push_back(File[Reg].Cover);
      return {};
    }
    if (Info.Type == InlineAsm::isLabel)
      return {};
    bool IsInput = Info.Type == InlineAsm::isInput;
    Statement::Register New{Position, Info.isEarlyClobber ? Role::EarlyDef : Role::Def, nullptr,
                            NoId};
    Type *Ty = nullptr;
    if (!Info.hasArg()) {
      auto *Results = dyn_cast<StructType>(Call.getType());
      Ty = Results && NumResults < Results->getNumElements() ? Results->getElementType(NumResults)
                                                             : Call.getType();
      ++NumResults;
    } else if (unsigned Arg = NumArgs++; Arg < Call.arg_size()) {
      Ty = Info.isIndirect ? Call.getParamElementType(Arg) : Call.getArgOperand(Arg)->getType();
      if (IsInput)
        New = {Position, Role::Use, Call.getArgOperand(Arg), NoId};
    }
    if (!Ty)
      return "does not exist";
    return IsInput && Info.isIndirect ? "" : place(New, Info.Codes, *Ty);
  }

  StringRef place(Statement::Register New, ArrayRef<std::string> Codes, Type &Ty) {
    EVT VT = TLI.getAsmOperandValueType(MF.getDataLayout(), &Ty, true);
    if (VT == MVT::Other && Ty.isSized())
      VT = EVT::getIntegerVT(Ty.getContext(), MF.getDataLayout().getTypeSizeInBits(&Ty));
    for (StringRef Code : Codes) {
      if (unsigned Output; to_integer(Code, Output)) {
        auto *Tied = find_if(S.Registers, [&](auto &R) { return R.Position == Output; });
        if (Tied != S.Registers.end())
          S.Registers.push_back({New.Position, Role::Use, New.Input, Tied->Class, Tied->Fixed,
                                 Tied - S.Registers.begin()});
        return {};
      }
      if (!is_contained({TLI.C_Register, TLI.C_RegisterClass}, TLI.getConstraintType(Code)))
        continue;
      auto [Reg, RC] = TLI.getRegForInlineAsmConstraint(
          &TRI, Code, VT.isSimple() ? VT.getSimpleVT() : MVT::Other);
      if (!RC || File.id(*RC) == NoId || File.Hooks.isStack(TRI.getRegClassName(RC)) ||
          (Reg && !File.regClass(File.id(*RC)).Members[Reg]))
        return "is in no register that the allocator can choose";
      // A scalable class states only its least size, and the target has picked one that is enough.
      bool IsEnough =
          !Reg && VT.isFixedLengthVector() && File.Hooks.isScalable(TRI.getRegClassName(RC));
      if (!VT.isSimple() || VT == MVT::Other ||
          (!IsEnough && TypeSize::isKnownGT(VT.getSizeInBits(), TRI.getRegSizeInBits(*RC))))
        return "does not fit in one register";
      New.Class = File.id(*RC);
      New.Fixed = Reg;
      S.Registers.push_back(New);
      break;
    }
    return {};
  }

  const RegisterFile &File;
  const MachineFunction &MF;
  const TargetLowering &TLI;
  const TargetRegisterInfo &TRI;
  Statement &S;
  CallBase &Call;
  unsigned NumResults = 0, NumArgs = 0;
};

/// Reserves what `MF` may come to need for its frame, which is not known until it has code.
void reserveForFrame(MachineFunction &MF) {
  MachineFrameInfo &Frame = MF.getFrameInfo();
  Frame.setFrameAddressIsTaken(true);
  if (any_of(instructions(MF.getFunction()), movesStack))
    Frame.CreateVariableSizedObject(Align(Value::MaximumAlignment), nullptr);
  MF.getRegInfo().freezeReservedRegs();
}

class GroupChoice : public ModulePass {
public:
  static char ID;

  GroupChoice(std::shared_ptr<Calls> Known, TargetMachine &Machine)
      : ModulePass(ID), Known(std::move(Known)), Machine(Machine) {}

  StringRef getPassName() const override { return "chordal choice of groups"; }
  void getAnalysisUsage(AnalysisUsage &Usage) const override { Usage.setPreservesAll(); }

  bool runOnModule(Module &M) override {
    std::vector<std::vector<Statement>> Functions = findStatements(M);
    if (Functions.empty())
      return false;
    StringRef Name = findBackend(Machine.getTargetTriple())->name();
    std::unique_ptr<Engine, void (*)(Engine *)> Library(chordal_engine_new(slice(Name), 0, false),
                                                        chordal_engine_free);
    std::optional<RegisterFile> File;
    MachineModuleInfo Scratch(&Machine);
    bool AreRead = true;
    for (std::vector<Statement> &Statements : Functions) {
      MachineFunction &MF = Scratch.getOrCreateMachineFunction(*Statements[0].At->getFunction());
      reserveForFrame(MF);
      if (!File)
        File.emplace(*Library, MF);
      File->enter(MF);
      for (Statement &S : Statements)
        if (std::string Problem = ConstraintReader(*File, MF, S).run(); !Problem.empty()) {
          report(*S.At, Problem);
          AreRead = false;
        }
      sketch(*Library, *File, MF, Statements);
    }
    if (Failure Why; AreRead && chordal_choose_registers(Library.get(), &Why))
      record(M, *Library, *File, Functions);
    else if (AreRead)
      explain(M, *Library, str(Why.Message), Functions);
    return true;
  }

private:
  std::vector<std::vector<Statement>> findStatements(Module &M) const {
    std::vector<std::vector<Statement>> Functions;
    SmallVector<StringRef, 64> Kinds;
    M.getMDKindNames(Kinds);
    std::optional<unsigned> MetadataKind;
    if (is_contained(Kinds, GroupKey))
      MetadataKind = M.getMDKindID(GroupKey);
    for (Function &F : M) {
      if (!MetadataKind && Known->WithAssembly && !Known->WithAssembly->contains(&F))
        continue;
      std::vector<Statement> Own;
      for (BasicBlock &BB : F)
        for (Instruction &I : BB) {
          // The walk waits for memory, where instructions mostly lie in their order.
          __builtin_prefetch(reinterpret_cast<char *>(&I) + PrefetchDistance);
          if (auto *Call = dyn_cast<CallBase>(&I); Call && (MetadataKind || Call->isInlineAsm()))
            if (std::optional<Statement> S = statementAt(*Call, MetadataKind))
              Own.push_back(std::move(*S));
        }
      if (!Own.empty() && !F.hasAvailableExternallyLinkage())
        Functions.push_back(std::move(Own));
    }
    return Functions;
  }

  static void explain(Module &M, Engine &Library, StringRef Message,
                      ArrayRef<std::vector<Statement>> Functions) {
    bool IsFirst = true;
    for (Culprit C : culpritsOf(Library))
      for (const Statement &S : Functions[C.Sketch])
        if (S.Sketched == C.At && std::exchange(IsFirst, false))
          report(*S.At, Message);
        else if (S.Sketched == C.At)
          report(*S.At, "it conflicts with this one", DS_Note);
    if (IsFirst)
      M.getContext().emitError("chordal: cannot choose the registers of groups: " + Message);
  }

  void record(Module &M, Engine &Library, const RegisterFile &File,
              MutableArrayRef<std::vector<Statement>> Functions) const {
    std::map<StringRef, SmallVector<MCRegister>> Chosen;
    for (std::vector<Statement> &Statements : Functions)
      for (Statement &S : Statements) {
        for (StringRef Group : S.Groups)
          for (const Statement::Register &R : S.Registers) {
            SmallVector<MCRegister> &Regs = Chosen[Group];
            Regs.resize(std::max<size_t>(Regs.size(), R.Position + 1));
            Regs[R.Position] =
                File.reg(chordal_chosen_register(&Library, slice(Group), R.Position));
          }
        if (cast<CallBase>(S.At)->isInlineAsm())
          constrain(File, S, Chosen[S.Groups[0]]);
      }
    LLVMContext &Context = M.getContext();
    NamedMDNode *List = M.getOrInsertNamedMetadata(ChosenRegisters);
    List->clearOperands();
    for (const auto &[Group, Regs] : Chosen) {
      SmallVector<Metadata *> Row{MDString::get(Context, Group)};
      for (MCRegister Reg : Regs)
        Row.push_back(
            ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(Context), Reg.id())));
      List->addOperand(MDNode::get(Context, Row));
    }
  }

  /// Has the constraints of an `asm` name these registers, each at its operand's width.
  void constrain(const RegisterFile &File, Statement &S, ArrayRef<MCRegister> Regs) const {
    const TargetRegisterInfo &TRI =
        *Machine.getSubtargetImpl(*S.At->getFunction())->getRegisterInfo();
    SmallVector<std::string> Pieces;
    for (StringRef Piece : split(S.Constraints, ','))
      Pieces.push_back(Piece.str());
    for (const Statement::Register &R : S.Registers) {
      if (R.Tie)
        continue;
      auto Members = File.regClass(R.Class).Members.set_bits();
      auto IsIt = [&](unsigned Reg) { return TRI.isSuperOrSubRegisterEq(Reg, Regs[R.Position]); };
      std::string &Piece = Pieces[R.Position];
      Piece = Piece.substr(0, Piece.find_first_not_of("=&*%")) + "{" +
              TRI.getRegAsmName(*find_if(Members, IsIt)).lower() + "}";
    }
    auto &Call = cast<CallBase>(*S.At);
    auto &Old = cast<InlineAsm>(*Call.getCalledOperand());
    Call.setCalledOperand(InlineAsm::get(Old.getFunctionType(), Old.getAsmString(),
                                         join(Pieces, ","), Old.hasSideEffects(),
                                         Old.isAlignStack(), Old.getDialect(), Old.canThrow()));
  }

  std::shared_ptr<Calls> Known;
  TargetMachine &Machine;
};

char GroupChoice::ID;

} // namespace

Pass *createGroupChoicePass(std::shared_ptr<Calls> Known, TargetMachine &Machine) {
  return new GroupChoice(std::move(Known), Machine);
}

} // namespace chordal
