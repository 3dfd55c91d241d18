; One comparison decides two branches, and the frame goes up or down between them.

@out = external global <2 x double>

declare i64 @work(i64)

define i64 @opens(i64 %a, i64 %b, <2 x double> %spilled) {
  %equal = icmp eq i64 %a, %b
  br i1 %equal, label %done, label %differ, !prof !0
differ:
  %less = icmp slt i64 %a, %b
  br i1 %less, label %left, label %right
left:
  %l = call i64 @work(i64 %a)
  store <2 x double> %spilled, ptr @out
  %difference = sub i64 %l, %b
  ret i64 %difference
right:
  %r = call i64 @work(i64 %b)
  %sum = add i64 %r, %a
  ret i64 %sum
done:
  ret i64 0
}

!0 = !{!"branch_weights", i32 100, i32 1}
