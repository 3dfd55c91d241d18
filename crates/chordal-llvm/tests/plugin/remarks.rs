//! What the plugin tells of its work: optimization remarks, and the source lines of a dump.

use std::fs;

use chordal::Allocator;
use tempfile::tempdir;

use crate::tools::*;

const SOURCE: &str = "remarks/nested.c";
const FLAGS: [&str; 5] = ["-O2", "-fno-unroll-loops", "-c", "-o", "/dev/null"];

/// The position and the scope of each remark.
fn outline(diagnostics: &str) -> Vec<(&str, &str)> {
    let remarks = diagnostics.lines().filter_map(|line| line.split_once(" remark: "));
    remarks.map(|(at, text)| (at, text.split_once("generated in ").unwrap().1)).collect()
}

#[test]
fn remarks_stand_where_those_of_stock_llvm_do() {
    let flags = [&FLAGS[..], &["-Rpass-missed=regalloc"]].concat();
    let theirs = finish(&mut stock(SOURCE, &flags), true).1;
    let ours = finish(&mut chordal(SOURCE, &flags), true).1;
    assert_eq!(outline(&ours).len(), 3, "{ours}");
    assert_eq!(outline(&ours), outline(&theirs));
    assert_eq!(finish(&mut chordal(SOURCE, &FLAGS), true).1, "");
}

#[test]
fn the_record_counts_what_the_library_does_and_the_dump_has_lines() {
    let folder = tempdir().unwrap();
    let record = folder.path().join("record.yaml");
    let mut clang = chordal(SOURCE, &FLAGS);
    clang.arg("-fsave-optimization-record").arg("-gline-tables-only");
    clang.arg(format!("-foptimization-record-file={}", record.display()));
    output(clang.args(["-mllvm", &format!("-chordal-dump={}", folder.path().display())]));

    let record = fs::read_to_string(record).unwrap();
    let whole = record.split("--- !").find(|it| it.contains(" SpillReloadCopies")).unwrap();
    let count = |kind: &str| -> u64 {
        let keys = [format!("- Num{kind}:"), format!("- NumFolded{kind}:")];
        let lines = whole.lines().filter(|line| keys.iter().any(|key| line.contains(key)));
        lines.map(|line| line.split('\'').nth(1).unwrap().parse::<u64>().unwrap()).sum()
    };
    let dump = fs::read_to_string(folder.path().join("nested.ra")).unwrap();
    let module = chordal_text::read_module(&dump).unwrap();
    let (parsed, mut allocator) = (&module.functions[0], Allocator::default());
    allocator.allocate(&module.target, &parsed.function).unwrap();
    let stats = allocator.stats(&module.target, &parsed.function);
    assert!(stats.spills.written > 0);
    assert_eq!([count("Spills"), count("Reloads")], [stats.spills.written, stats.reloads.written]);

    let call = parsed.names.mnemonics.iter().position(|name| name.starts_with("CALL")).unwrap();
    let at = parsed.names.lines[call].as_ref().unwrap();
    let text = fs::read_to_string(&*at.file).unwrap();
    assert_eq!(text.lines().nth(at.line.get() as usize - 1).unwrap().trim(), "visit(j);");
}
