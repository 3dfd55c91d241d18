//! Instructions move down their blocks to save copies, but not past what they depend on.

use crate::tools::*;

fn append(flags: &[&str]) -> Vec<String> {
    let flags = [&["-O2", "-fno-unroll-loops", "-DADVANCE"], flags].concat();
    instructions(&mut chordal("delays/loops.c", &flags))
}

fn copies(code: &[String]) -> usize {
    let is_copy = |line: &&String| line.starts_with("\tmovq\t%") && !line.contains('(');
    code.iter().filter(is_copy).count()
}

#[test]
fn a_pointer_advances_after_its_last_use() {
    let in_order = append(&["-mllvm", "-chordal-delay=false"]);
    let delayed = append(&[]);
    assert!(copies(&delayed) < copies(&in_order), "{delayed:#?}\n{in_order:#?}");
}

#[test]
fn a_load_stays_ahead_of_a_store() {
    let expected = build_and_run(&mut stock("delays/loops.c", &[]));
    assert_eq!(build_and_run(&mut chordal("delays/loops.c", &["-O2"])), expected);
}
