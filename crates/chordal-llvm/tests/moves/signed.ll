; At -Oz the constant is pushed and popped, which fills the upper half with its sign.
target triple = "x86_64-linux-gnu"

declare void @call()

define i64 @extend(i1 %is_sum, i32 %x) minsize optsize nounwind noredzone {
entry:
  br i1 %is_sum, label %add, label %join
add:
  %sum = add i32 %x, 7
  call void @call()
  br label %join
join:
  %narrow = phi i32 [ -5, %entry ], [ %sum, %add ]
  call void @call()
  %wide = zext i32 %narrow to i64
  ret i64 %wide
}
