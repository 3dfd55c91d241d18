; A state machine that can resume at three places in its hot loop, which makes that irreducible.
; `first` and `second` run equally often.

declare i1 @step(i32)

define void @resumed(i32 %state) !prof !0 {
entry:
  switch i32 %state, label %first [i32 1, label %second
                                   i32 2, label %rare], !prof !1
first:
  %done = call i1 @step(i32 1)
  br i1 %done, label %exit, label %second, !prof !2
second:
  %fails = call i1 @step(i32 2)
  br i1 %fails, label %rare, label %first, !prof !2
rare:
  call i1 @step(i32 3)
  br label %first
exit:
  ret void
}

!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", i32 998, i32 1, i32 1}
!2 = !{!"branch_weights", i32 1, i32 999}
