//! Random C++ with what Csmith never writes: exceptions, `asm goto`, computed goto, `setjmp`,
//! variable-length arrays, other conventions, floats and vectors. `fuzz/include/tangle.h` has its parts.
//!
//! Every program ends: loops are counted, and only the first few functions are called by others.

const FUNCTIONS: usize = 10;
const CALLED: usize = 3;
const TYPES: [&str; 12] =
    ["u8", "u16", "u32", "u64", "u128", "f32", "f64", "f80", "v64", "v128", "v256", "v512"];

/// The program of a seed.
pub fn write(seed: u64) -> String {
    let mut tangle = Tangle { dice: fastrand::Rng::with_seed(seed), ..Tangle::default() };
    let functions: String = (0..FUNCTIONS).map(|number| tangle.function(number)).collect();
    let all: String = (0..FUNCTIONS).map(|number| format!("f{number}, ")).collect();
    format!(
        r#"#include "tangle.h"
{functions}
int main() {{
  u64 (*functions[])(u64, u64) = {{{all}}};
  for (auto function : functions) {{
    for (int round = 0; round < 12; round++)
      try {{ u64 result = function(dice, round); SINK(result); }} catch (int) {{}}
    printf("%lx ", sum);
  }}
}}
"#
    )
}

#[derive(Default)]
struct Tangle {
    dice: fastrand::Rng,
    /// Of the function that is being written: its number, and the type of each variable.
    number: usize,
    types: Vec<&'static str>,
    /// Between `setjmp` and `longjmp` the variables must stay as they are, so copies stand in.
    is_in_jump: bool,
    is_in_loop: bool,
    labels: usize,
}

impl Tangle {
    fn function(&mut self, number: usize) -> String {
        self.number = number;
        let kinds = ["u64", TYPES[self.dice.usize(..5)], self.pick(&TYPES), self.pick(&TYPES)];
        self.types = vec!["u64"];
        for _ in 0..self.pick(&[1, 2, 4, 6, 12, 24]) {
            let kind = self.pick(&kinds);
            self.types.push(kind);
        }
        let variables = self.each(|n, kind| format!("{kind} v{n} = make<{kind}>(a * {n} + b);\n"));
        // C++ allows no computed goto into or out of a `try`.
        let body = if self.dice.usize(..5) == 0 {
            let next = "if (!steps--) goto end;\ngoto *parts[roll(3)];\n";
            let parts: String = (0..3).map(|n| format!("p{n}: {}{next}", self.block(1))).collect();
            format!("static void *parts[] = {{&&p0, &&p1, &&p2}};\nint steps = 6;\n{parts}end:\n")
        } else {
            self.block(3)
        };
        let end = self.sink_some();
        format!(
            "\nOPAQUE static u64 f{number}(u64 a, u64 b) {{\n{variables}{body}{end}return v0;\n}}\n"
        )
    }

    fn block(&mut self, depth: u32) -> String {
        let statements: String = (0..self.dice.usize(1..5))
            .map(|_| {
                if depth > 0 && self.dice.bool() { self.compound(depth - 1) } else { self.simple() }
            })
            .collect();
        format!("{{\n{statements}}}\n")
    }

    fn compound(&mut self, depth: u32) -> String {
        let (x, _) = self.any();
        match self.dice.usize(..12) {
            0 | 1 => format!("if ({}) {}else {}", self.test(), self.block(depth), self.block(0)),
            2..=5 => format!("try {}catch (int) {}", self.block(depth), self.block(0)),
            6 => format!("{{\nGuard<decltype({x})> guard{{{x}}};\n{}}}\n", self.block(depth)),
            7 => {
                let outer = std::mem::replace(&mut self.is_in_loop, true);
                let body = self.block(depth);
                self.is_in_loop = outer;
                format!("for (u32 trips = roll(4); trips--;) {body}")
            }
            8 => {
                let arm =
                    |n| format!("case {n}: {}{}", self.block(0), self.pick(&["", "break;\n"]));
                format!("switch (roll(6)) {{\n{}}}\n", (0..5).map(arm).collect::<String>())
            }
            9 if !self.is_in_jump && self.dice.usize(..3) == 0 => {
                let copies = self.each(|n, kind| format!("{kind} w{n} = v{n};\n"));
                self.is_in_jump = true;
                let (body, end) = (self.block(depth), self.sink_some());
                self.is_in_jump = false;
                format!(
                    "if (jmp_buf back; !_setjmp(back)) {{\n{copies}{body}{end}jump_back(back);\n}}\n"
                )
            }
            _ => {
                self.labels += 1;
                let (label, to) = (self.labels, self.of_type("u64"));
                format!("LEAVE({to}, {x}, l{label});\n{}l{label}:;\n", self.block(depth))
            }
        }
    }

    fn simple(&mut self) -> String {
        let ((x, kind), (other, _)) = (self.any(), self.any());
        let [y, z, n] = [kind, kind, "u64"].map(|kind| self.of_type(kind));
        let statement = match self.dice.usize(..20) {
            0..=5 => {
                let callee = self.pick(&["known", "unknown", "unknown", "careful"]);
                format!("{x} = {callee}({y}, {n})")
            }
            6 => format!("{x} = {y}"),
            7 => format!("{{ auto old = {x}; {x} = {y}; {y} = old; }}"),
            8 => format!("{x} = make<{kind}>({})", self.dice.usize(..3)),
            9 => format!("{x} = make<{kind}>(bits({other}))"),
            10 => format!("{x} = {y} < {z} ? {x} : {y}"),
            11 => format!("SINK({x})"),
            12 => format!("WRECK_{}", self.dice.usize(..3)),
            13 if self.number >= CALLED => {
                format!("{n} = f{}(bits({x}), {n})", self.dice.usize(..CALLED))
            }
            14 if self.is_in_loop => format!("if ({}) continue", self.test()),
            14 => format!("if (!roll(4)) return bits({x})"),
            15 if self.dice.usize(..4) == 0 => {
                format!(
                    "{{ u64 count = {n} % 8 + 1, array[count]; fill(array, count); {n} = array[0]; }}"
                )
            }
            16 if kind.starts_with('v') && self.types.contains(&"v64") => {
                format!("{x} += widen<{kind}>({})", self.of_type("v64"))
            }
            _ if kind.starts_with('f') => format!("{x} = ({y} {} {z}) / 2", self.pick(&["+", "-"])),
            _ => format!(
                "{x} = {y} {} {z}",
                self.pick(&["+", "-", "^ 5 +", "* 5u +", "/ 8 -", "+ 1 |"])
            ),
        };
        statement + ";\n"
    }

    fn test(&mut self) -> String {
        if self.dice.bool() { "roll(2)".into() } else { format!("bits({}) & 4", self.any().0) }
    }

    /// Leaving some variables out lets their lives end early, or on some paths only.
    fn sink_some(&mut self) -> String {
        let mut all: Vec<_> = (0..self.types.len()).map(|n| self.name(n)).collect();
        all.retain(|_| self.dice.usize(..4) > 0);
        all.iter().map(|name| format!("SINK({name});\n")).collect()
    }

    fn each(&self, line: impl Fn(usize, &str) -> String) -> String {
        self.types.iter().enumerate().map(|(n, kind)| line(n, kind)).collect()
    }

    fn any(&mut self) -> (String, &'static str) {
        let n = self.dice.usize(..self.types.len());
        (self.name(n), self.types[n])
    }

    fn of_type(&mut self, kind: &str) -> String {
        let fitting: Vec<_> = (0..self.types.len()).filter(|&n| self.types[n] == kind).collect();
        let n = self.pick(&fitting);
        self.name(n)
    }

    fn name(&self, n: usize) -> String {
        format!("{}{n}", if self.is_in_jump { 'w' } else { 'v' })
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.dice.usize(..choices.len())]
    }
}
