; In a move, the zero register and the stack pointer have the same number.

define void @clear() {
  call void @llvm.write_register.i64(metadata !{!"sp"}, i64 0)
  ret void
}
