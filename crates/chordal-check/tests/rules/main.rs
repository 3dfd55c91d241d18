//! Correct allocations written by hand, and the fault that each corruption of them must cause.

mod bundles;
mod edits;
mod flow;
mod groups;
mod operands;
mod saves;
mod structure;
mod tuples;

use chordal::{Allocation, Function, Target};
use chordal_check::{Fault, Violation, check};

const TARGET: &str = "\
version 1
target small:
    reg w0
    reg w1
    reg w2
    reg w3
    reg x0 {parts w0}
    reg x1 {parts w1}
    reg x2 {parts w2}
    reg x3 {parts w3}
    reg s0
    reg s1
    reg s2
    reg d01 {parts s0 s1+4}
    reg d12 {parts s1 s2+4}
    reg flags
    reg cc0
    reg cc1
    class W {size 4} = w0 w1 w2 w3
    class X {size 8} = x0 x1 x2 x3
    class Low {size 8} = x0 x1
    class S {size 4} = s0 s1 s2
    class D {size 8} = d01 d12
    class CC {size 1, uncopyable} = cc0 cc1
set only0 = x0
set only1 = w1
set only3 = x3
set upper1 {except w1} = x1
set kept = x2 x3
set pairs = d01 d12
set status = flags
set all = x0 x1 x2 x3 flags
";

/// Allocated code, from which the input is had by dropping all that the allocator adds.
struct Case(&'static str);

fn input_line(line: &str) -> Option<String> {
    let line = line.trim_start().trim_start_matches("- ");
    if ["+", ".slot", ".frame_saves", ".live", ".location"]
        .iter()
        .any(|mark| line.starts_with(mark))
    {
        return None;
    }
    let line = line.replace(", form commuted", "").replace(", form untied", "");
    let mut pieces = line.split('@');
    let first = pieces.next();
    let placeless = pieces.map(|piece| piece.trim_start_matches(|c| !" ,".contains(c)));
    Some(first.into_iter().chain(placeless).chain(["\n"]).collect())
}

fn read(code: &str) -> (Target, Function, Allocation) {
    let input: String = code.lines().filter_map(input_line).collect();
    let input = format!("{TARGET}{input}");
    let module = chordal_text::read_module(&input).unwrap_or_else(|e| panic!("{e:?} in\n{input}"));
    let results = chordal_text::read_result(&format!("version 1\n{code}\n"), &module);
    let allocation = results.unwrap_or_else(|e| panic!("{e:?} in\n{code}")).remove(0).allocation;
    (module.target.clone(), module.functions[0].function.clone(), allocation)
}

impl Case {
    #[track_caller]
    fn new(code: &'static str) -> Self {
        let case = Self(code);
        case.accepts(&[]);
        case
    }

    #[track_caller]
    fn check(&self, changes: &[(&str, &str)]) -> Result<(), Violation> {
        let mut code = self.0.to_string();
        for (old, new) in changes {
            assert!(code.contains(old), "there is no `{old}` to change");
            code = code.replace(old, new);
        }
        let (target, function, allocation) = read(&code);
        check(&target, &function, &allocation)
    }

    #[track_caller]
    fn accepts(&self, changes: &[(&str, &str)]) {
        assert_eq!(self.check(changes), Ok(()));
    }

    #[track_caller]
    fn rejects(&self, changes: &[(&str, &str)], fault: Fault) {
        assert_eq!(self.check(changes).map_err(|violation| violation.fault), Err(fault));
    }
}
