// The least of compilers, for chordal and a back end to be linked into.
//
// usage: compiler BITCODE OBJECT LLVM_OPTIONS...

#include <llvm-c/BitReader.h>
#include <llvm-c/Core.h>
#include <llvm-c/Support.h>
#include <llvm-c/TargetMachine.h>
#include <stdio.h>

int main(int argc, const char **argv) {
  LLVMInitializeLoongArchTargetInfo();
  LLVMInitializeLoongArchTarget();
  LLVMInitializeLoongArchTargetMC();
  LLVMInitializeLoongArchAsmParser();
  LLVMInitializeLoongArchAsmPrinter();
  LLVMParseCommandLineOptions(argc - 2, argv + 2, "");

  char *error = "the input is no bitcode";
  LLVMMemoryBufferRef input;
  LLVMModuleRef module;
  LLVMTargetRef target;
  if (LLVMCreateMemoryBufferWithContentsOfFile(argv[1], &input, &error) ||
      LLVMParseBitcodeInContext2(LLVMContextCreate(), input, &module) ||
      LLVMGetTargetFromTriple(LLVMGetTarget(module), &target, &error) ||
      LLVMTargetMachineEmitToFile(LLVMCreateTargetMachine(target, LLVMGetTarget(module), "", "+d",
                                                          LLVMCodeGenLevelDefault, LLVMRelocDefault,
                                                          LLVMCodeModelDefault),
                                  module, argv[2], LLVMObjectFile, &error)) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }
}
