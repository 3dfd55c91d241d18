//! How `alloc` and `check` treat files and streams.

mod common;

use std::fs;
use std::process::{Command, Stdio};

use common::{CHORDAL, chordal};
use tempfile::TempDir;

const INPUT: &str =
    "version 1\ntarget x86-64\nfunction f\n%é(fixed rdi) = args\nret %é(fixed rdi)\nend\n";
const RESULT: &str = "version 1\n\nfunction f\nentry:\n    %é@rdi = args\n    ret %é@rdi\nend\n";

/// A folder with `INPUT` in `f.ra`.
fn folder() -> TempDir {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("f.ra"), INPUT).unwrap();
    dir
}

#[test]
fn standard_input_is_read_however_it_was_saved() {
    let windows = format!("\u{feff}{}", INPUT.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [INPUT.into(), windows.into_bytes(), utf16] {
        chordal("alloc -").stdin(bytes).assert().success().stdout_eq(RESULT);
    }
    let latin1: Vec<u8> = INPUT.chars().map(|c| c as u8).collect();
    let error = "error: this is not UTF-8 text; save it as UTF-8\n --> <stdin>:4:2\n...";
    chordal("alloc -").stdin(latin1).assert().code(1).stderr_eq(error);
}

#[test]
fn statistics_add_up_over_files() {
    let dir = folder();
    let run = chordal("alloc f.ra f.ra --stats --check -o out").current_dir(&dir).assert();
    run.success()
        .stdout_eq("# 2 functions, proved right\n#[..]\n# instructions [..] 4 [..] 4.0\n...");
    let each = format!("# \"f.ra\"\n{RESULT}");
    assert_eq!(fs::read_to_string(dir.path().join("out")).unwrap(), format!("{each}\n{each}"));
}

#[test]
fn output_with_statistics_and_live_ins_is_still_a_result() {
    let input = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/allocated/swap.ra");
    let result = chordal("alloc --stats --live-ins").arg(input).output().unwrap().stdout;
    assert!(String::from_utf8_lossy(&result).contains(".live r"));
    let check = chordal("check").args([input, "-"]).stdin(result);
    check.assert().success().stdout_eq("1 function, proved right\n");
}

#[test]
fn a_result_may_be_an_annotated_copy_of_its_input() {
    let (dir, result) = (folder(), INPUT.replace("rdi)", "rdi)@rdi"));
    chordal("check f.ra -").current_dir(&dir).stdin(result).assert().success();
}

#[test]
fn a_failure_leaves_the_output_as_it_was() {
    let dir = folder();
    fs::write(dir.path().join("out"), "old").unwrap();
    for (args, error) in [
        ("alloc f.ra gone.ra -o out", "cannot read gone.ra: [..]"),
        ("alloc f.ra -o gone/out", "cannot write gone/out: [..]"),
        ("alloc f.ra -o ./f.ra", "f.ra is an input, [..]"),
        ("check - -", "the input and the result cannot both come from standard input"),
    ] {
        let run = chordal(args).current_dir(&dir).assert();
        run.code(1).stdout_eq("").stderr_eq(format!("chordal: error: {error}\n"));
    }
    assert_eq!(fs::read_to_string(dir.path().join("out")).unwrap(), "old");
    assert_eq!(fs::read_to_string(dir.path().join("f.ra")).unwrap(), INPUT);
    assert_eq!(dir.path().read_dir().unwrap().count(), 2);
}

#[cfg(unix)]
#[test]
fn output_goes_through_a_link_or_a_named_pipe() {
    let dir = folder();
    let path = |name| dir.path().join(name);
    fs::write(path("out"), "old").unwrap();
    std::os::unix::fs::symlink("out", path("link")).unwrap();
    chordal("alloc f.ra -o link").current_dir(&dir).assert().success();
    assert_eq!(fs::read_to_string(path("out")).unwrap(), RESULT);

    assert!(Command::new("mkfifo").arg(path("pipe")).status().unwrap().success());
    let pipe = path("pipe");
    let reader = std::thread::spawn(move || fs::read_to_string(pipe).unwrap());
    chordal("alloc f.ra -o pipe").current_dir(&dir).assert().success();
    assert!(!path("pipe").is_file());
    assert_eq!(reader.join().unwrap(), RESULT);
}

#[test]
fn a_closed_pipe_is_quiet() {
    let (dir, (reader, writer)) = (folder(), std::io::pipe().unwrap());
    drop(reader);
    let mut command = Command::new(CHORDAL);
    command.args(["alloc", "f.ra", "--stats"]).current_dir(&dir).stdout(writer);
    let output = command.stderr(Stdio::piped()).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn the_examples_of_the_manual_are_right() {
    let page = include_str!("../../../docs/text-format.md");
    let examples = page.split("```ra\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    let [input, target, result] = examples.collect::<Vec<_>>().try_into().unwrap();
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("sum.ra"), input).unwrap();
    chordal("alloc --check sum.ra -").current_dir(&dir).stdin(target).assert().success();
    chordal("check sum.ra -").current_dir(&dir).stdin(result).assert().success();
}
