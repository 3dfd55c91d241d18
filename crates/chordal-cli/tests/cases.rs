//! Each `.ra` file in `cases/` pins one behaviour, by the `.out` file beside it.
//!
//! `SNAPSHOTS=overwrite cargo test -p chordal-cli --test cases` rewrites the `.out` files. It cannot
//! record a wrong allocation, because the checker always runs.

mod common;

use std::path::{Path, PathBuf};

use common::chordal;
use snapbox::Data;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases");

/// The cases of a folder, relative to `CASES`.
fn cases(folder: &str) -> Vec<PathBuf> {
    let entries = Path::new(CASES).join(folder).read_dir().unwrap();
    let mut paths: Vec<PathBuf> =
        entries.map(|entry| Path::new(folder).join(entry.unwrap().file_name())).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "ra"));
    paths.sort();
    assert!(!paths.is_empty());
    paths
}

fn expected(case: &Path) -> Data {
    Data::read_from(&Path::new(CASES).join(case).with_extension("out"), None).raw()
}

fn assert_fails(args: &str, case: &Path) {
    let run = chordal(args).arg(case).current_dir(CASES).assert();
    run.code(1).stdout_eq("").stderr_eq(expected(case));
}

#[test]
fn allocated() {
    for case in cases("allocated") {
        let run = chordal("alloc --check").arg(&case).current_dir(CASES).assert();
        let result = run.success().stderr_eq("").stdout_eq(expected(&case));
        let check = chordal("check").arg(&case).arg("-").current_dir(CASES);
        check.stdin(result.get_output().stdout.clone()).assert().success();
    }
}

#[test]
fn without_shrink_wrapping_all_is_saved_with_a_whole_frame() {
    let run = chordal("alloc --check --no-shrink-wrap allocated/two-arms.ra").current_dir(CASES);
    run.assert().success().stdout_eq(expected(Path::new("no-shrink-wrap")));
}

#[test]
fn destructed() {
    for case in cases("destructed") {
        let run = chordal("destruct --check").arg(&case).current_dir(CASES).assert();
        run.success().stderr_eq("").stdout_eq(expected(&case));
    }
}

#[test]
fn refused_by_destruct() {
    cases("indestructible").iter().for_each(|case| assert_fails("destruct --check", case));
}

#[test]
fn refused_by_alloc() {
    cases("refused").iter().for_each(|case| assert_fails("alloc --check", case));
}

#[test]
fn rejected_by_check() {
    cases("rejected").iter().for_each(|case| assert_fails("check input.ra", case));
}

#[test]
fn free_slots_spare_the_vliw_example_most_added_bundles() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/vliw.ra");
    let [aware, black_box] = ["", " --black-box"].map(|option| {
        let run =
            chordal(&format!("alloc --check --stats{option}")).arg(example).assert().success();
        let text = String::from_utf8(run.get_output().stdout.clone()).unwrap();
        let added = text.lines().find(|line| line.starts_with("# of which added")).unwrap();
        added.rsplit(' ').next().unwrap().parse::<f64>().unwrap()
    });
    assert!(aware <= black_box / 2.0 && black_box > 0.0, "{aware} against {black_box}");
}

#[test]
fn the_example_is_allocated() {
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/typo.ra");
    let run = chordal("alloc --check --stats").arg(example).assert();
    run.success().stdout_eq("version 1\n\nfunction main\n...\n# 1 function, proved right\n...");
}
