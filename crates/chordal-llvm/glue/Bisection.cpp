#include "Bisection.h"
#include "llvm/IR/Module.h"
#include "llvm/Pass.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;

namespace chordal {
namespace {

cl::opt<std::string> Range("chordal-bisect", cl::value_desc("first-last"),
                           cl::desc("Allocate all of a module's functions but these plainly"));

constexpr StringLiteral Plain = "chordal-plain";

/// Numbers the functions in the order of the module, which no later pass has changed yet.
class Bisection : public ModulePass {
public:
  static char ID;

  Bisection() : ModulePass(ID) {}

  StringRef getPassName() const override { return "chordal bisection"; }

  bool runOnModule(Module &M) override {
    auto [From, To] = StringRef(Range).split('-');
    unsigned First, Last, Number = 0;
    if (From.getAsInteger(10, First) || To.getAsInteger(10, Last)) {
      M.getContext().emitError("chordal: -chordal-bisect takes a range such as 1-20, not '" +
                               Range + "'");
      return false;
    }
    std::string Log;
    for (Function &F : M) {
      if (F.isDeclarationForLinker())
        continue;
      bool IsInside = First <= ++Number && Number <= Last;
      if (!IsInside)
        F.addFnAttr(Plain);
      raw_string_ostream(Log) << "chordal: " << M.getName() << ": function " << Number << ", "
                              << F.getName() << (IsInside ? ", in full\n" : ", plain\n");
    }
    errs() << Log;
    return true;
  }
};

char Bisection::ID;

} // namespace

Pass *createBisectionPass() { return Range.getNumOccurrences() ? new Bisection : nullptr; }

bool isPlain(const Function &F) { return Range.getNumOccurrences() && F.hasFnAttribute(Plain); }

} // namespace chordal
