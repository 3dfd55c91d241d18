//! `CHORDAL_CHECK` and `CHORDAL_DUMP`. They are read once, so each case runs in a process of its own.

use std::cell::Cell;
use std::ffi::OsStr;
use std::process::Command;
use std::{env, fs, thread};

use regalloc2::*;

use crate::program::*;

/// In the test's own process, runs `test` again with `variable` set, and returns whether that
/// passed and what it said. In that second process, runs `case` and returns nothing.
fn with_variable(variable: &str, value: impl AsRef<OsStr>, case: fn()) -> Option<(bool, String)> {
    const MARK: &str = "CHORDAL_TEST_CHILD";
    if env::var_os(MARK).is_some() {
        case();
        return None;
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    let output = command.env(MARK, "1").env(variable, value).output().unwrap();
    Some((output.status.success(), String::from_utf8(output.stderr).unwrap()))
}

fn defining(count: usize) -> Program {
    Program::straight(&[&(0..count).map(|it| Operand::reg_def(v(it))).collect::<Vec<_>>()])
}

#[test]
fn threads_dump_into_one_folder_and_a_failure_names_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let dumps = folder.path().join("new folder");
    let case = || {
        thread::scope(|scope| {
            for count in (1..=4).cycle().take(16) {
                scope.spawn(move || defining(count).try_allocate(&machine(4)).unwrap());
            }
        });
        defining(5).try_allocate(&machine(4)).unwrap_err();
    };
    let Some((passed, said)) = with_variable("CHORDAL_DUMP", &dumps, case) else { return };
    assert!(passed, "{said}");
    let paths: Vec<_> = dumps.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(paths.len(), 5);
    for path in paths {
        let text = fs::read_to_string(&path).unwrap();
        let module = chordal_text::read_module(&text).unwrap();
        let mut allocator = chordal::Allocator::default();
        let fails = allocator.allocate(&module.target, &module.functions[0].function).is_err();
        assert_eq!(fails, said.contains(path.to_str().unwrap()));
    }
}

#[test]
fn a_dump_that_cannot_be_written_is_not_passed_over() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let case = || drop(defining(1).try_allocate(&machine(4)).unwrap());
    let Some((passed, said)) = with_variable("CHORDAL_DUMP", file.path(), case) else { return };
    assert!(!passed && said.contains("CHORDAL_DUMP: cannot write"), "{said}");
}

#[test]
fn the_checker_runs_when_asked() {
    // The slot grows once it is laid out, which only the checker can notice.
    let case = || {
        let operand =
            Operand::new(v(0), OperandConstraint::Stack, OperandKind::Def, OperandPos::Late);
        let program = Program { growth: Some(Cell::new(0)), ..Program::straight(&[&[operand]]) };
        program.try_allocate(&machine(4)).unwrap();
    };
    let Some((passed, said)) = with_variable("CHORDAL_CHECK", "1", case) else { return };
    assert!(!passed && said.contains("CHORDAL_CHECK: the allocation is wrong"), "{said}");
    assert!(with_variable("CHORDAL_CHECK", "0", case).unwrap().0);
}

#[test]
fn a_panic_becomes_an_error_that_says_how_to_dump() {
    // Asked for the size of a vector's slot, this client panics in the middle of the work.
    let case = || {
        let vector = VReg::new(0, RegClass::Vector);
        let operand =
            Operand::new(vector, OperandConstraint::Stack, OperandKind::Def, OperandPos::Late);
        let (mut env, mut ctx, options) = (machine(4), Ctx::default(), RegallocOptions::default());
        env.preferred_regs_by_class[2].add(PReg::new(0, RegClass::Vector));
        let outcome = run_with_ctx(&Program::straight(&[&[operand]]), &env, &options, &mut ctx);
        assert_eq!(outcome.err(), Some(RegAllocError::TooManyLiveRegs));
        let output = run_with_ctx(&defining(3), &env, &options, &mut ctx).unwrap();
        defining(3).check(&env, output).unwrap();
    };
    let Some((passed, said)) = with_variable("CHORDAL_DUMP", "", case) else { return };
    assert!(
        passed && said.contains("has no vectors") && said.contains("CHORDAL_DUMP=DIR"),
        "{said}"
    );
    let folder = tempfile::tempdir().unwrap();
    let (_, said) = with_variable("CHORDAL_DUMP", folder.path(), case).unwrap();
    assert!(said.contains("the function that failed is in"), "{said}");
}
