//! `chordal reduce`.

mod common;

use common::chordal;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/typo.ra");

/// The lines of a result's functions.
fn code(run: snapbox::cmd::OutputAssert) -> Vec<String> {
    let text = String::from_utf8(run.success().get_output().stdout.clone()).unwrap();
    text.lines().skip_while(|line| !line.starts_with("function")).map(String::from).collect()
}

#[test]
fn a_refusal_shrinks_to_the_instruction_at_fault() {
    // Two values in one register, in the middle of a real function and beside a sound one.
    let example = std::fs::read_to_string(EXAMPLE).unwrap();
    let middle = example.len() - example.len() / 8;
    let at = middle + example[middle..].find("\n    %").unwrap();
    let fault =
        "\n%p:GR64, %q:GR64 = make\nclash %p(fixed rax), %p, %q(fixed rax), %q {needs_frame}";
    let input = format!("{}{fault}{}\nfunction sound\nret\nend\n", &example[..at], &example[at..]);

    let run = chordal("reduce -").stdin(input).assert();
    let small = run.get_output().stdout.clone();
    let code = code(run.stderr_eq("[..] instructions remain, [..] no choice of registers [..]\n"));
    assert!(code.len() <= 9, "{code:#?}");
    assert!(code.contains(&"    clash %p(fixed rax), %q(fixed rax)".into()), "{code:#?}");
    chordal("alloc -")
        .stdin(small)
        .assert()
        .code(1)
        .stderr_eq("[..]no choice of registers[..]\n...");
}

#[test]
fn a_command_can_say_what_to_keep() {
    let input = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/allocated/group-in-module.ra");
    let spills = format!("'{}' alloc --check \"$0\" | grep -q move", env!("CARGO_BIN_EXE_chordal"));
    let code = code(chordal("reduce").args([input, "--", "sh", "-c", &spills]).assert());
    assert!(code.len() <= 7 && code.iter().filter(|it| *it == "end").count() == 1, "{code:#?}");
}

#[test]
fn a_file_that_does_not_fail_is_left_alone() {
    let complaint = "chordal: error: there is nothing to reduce in [..]typo.ra: it does not fail\n";
    chordal("reduce").arg(EXAMPLE).assert().code(1).stdout_eq("").stderr_eq(complaint);
}
