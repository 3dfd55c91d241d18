; What LLVM makes of `if (status) status = *out; *out = status;`.
define i32 @settle(i32 %status, ptr %out) {
entry:
  %fine = icmp eq i32 %status, 0
  br i1 %fine, label %done, label %bad

bad:
  %mended = load volatile i32, ptr %out
  br label %done

done:
  %result = phi i32 [ 0, %entry ], [ %mended, %bad ]
  store i32 %result, ptr %out
  ret i32 1
}
