//! Bundles that are formed before allocation, and register files that are cut down.

use chordal::{Allocator, Stats};
use tempfile::tempdir;

use crate::targets::HEXAGON;
use crate::tools::*;

const PREBUNDLE: &str = "-mllvm=-chordal-prebundle";
const BLACK_BOX: &str = "-mllvm=-chordal-black-box";
const FEW: &str = "-mllvm=-chordal-registers=10";
const TOO_FEW: &str = "-mllvm=-chordal-registers=4";
/// QEMU 7.2 can let the load in a `:mem_noshuf` packet pass the store.
const NO_NOSHUF: &str = "-mllvm=-slot1-store-slot0-load=false";

#[test]
fn prebundled_code_behaves_as_stock() {
    let wide: &[&[&str]] =
        &[&["-O0"], &["-O2", FEW, BLACK_BOX], &["-O3", "-g", FEW], &["-O2", TOO_FEW]];
    for (source, variants) in [("targets/packets.c", wide), ("targets/pairs.c", &[&["-O2", FEW]])] {
        let expected = HEXAGON.run(&mut stock(source, &HEXAGON.with(&["-O1", NO_NOSHUF])));
        for flags in variants {
            let mut clang = chordal(source, &HEXAGON.with(flags));
            assert_eq!(
                HEXAGON.run(clang.args([PREBUNDLE, NO_NOSHUF])),
                expected,
                "{source} {flags:?}"
            );
        }
    }
}

/// The statistics of the dump of a compilation, which is allocated again without LLVM.
fn replayed(flags: &[&str]) -> Stats {
    let directory = tempdir().unwrap();
    let dump = format!("-mllvm=-chordal-dump={}", directory.path().display());
    let mut clang = chordal("targets/packets.c", &HEXAGON.with(flags));
    output(clang.args(["-O2", PREBUNDLE, &dump, "-S", "-o", "-"]));
    let text = std::fs::read_to_string(directory.path().join("packets.ra")).unwrap();
    let module = chordal_text::read_module(&text).unwrap();
    let (mut allocator, mut total) = (Allocator::default(), Stats::default());
    for function in module.functions.iter().map(|parsed| &parsed.function) {
        let allocation = allocator.allocate(&module.target, function).unwrap();
        assert_eq!(chordal_check::check(&module.target, function, allocation), Ok(()));
        total += allocator.stats(&module.target, function);
    }
    total
}

#[test]
fn inserted_code_fills_free_slots() {
    let [aware, black_box] = [&[FEW][..], &[FEW, BLACK_BOX]].map(|it| replayed(it).added_bundles);
    assert!(3 * aware.written < 2 * black_box.written, "{aware:?} against {black_box:?}");
}

#[test]
fn a_bundle_that_may_not_be_dissolved_is_an_error() {
    let flags = HEXAGON.with(&["-O2", "-c", PREBUNDLE, TOO_FEW, BLACK_BOX]);
    let errors = errors(&mut chordal("targets/packets.c", &flags));
    assert!(errors.contains("the bundle cannot issue whole"), "{errors}");
}

#[test]
fn a_back_end_may_bring_its_own_bundles() {
    let llc = || {
        let mut llc = tool("llc");
        llc.args([&format!("-load={}", plugin()), "-mtriple=hexagon", "-run-pass=chordal"]);
        llc.args(["-chordal-check", "-verify-machineinstrs", "targets/bundled.mir"]);
        llc
    };
    let code = output(llc().args(["-chordal-prebundle", "-o", "-"]));
    let bundle = code.split(['{', '}']).find(|part| part.contains("S2_storerinew_io")).unwrap();
    let bundle = bundle.replace("renamable ", "");
    let members: Vec<_> =
        bundle.lines().map(|line| line.split(" ::").next().unwrap().trim()).collect();
    let expected =
        ["$r0 = A2_addi $r1, 1", "S2_storerinew_io $r0, 0, internal $r0", "$r1 = A2_add $r1, $r0"];
    assert_eq!(members[1..4], expected);
    let refusal = errors(&mut llc());
    assert!(refusal.contains("no support for bundles, unless"), "{refusal}");
}

#[test]
fn prebundling_needs_a_target_with_bundles() {
    let errors = errors(&mut chordal("programs/halves.c", &["-c", PREBUNDLE]));
    assert!(errors.contains("x86-64 has none"), "{errors}");
}

#[test]
fn any_target_can_be_left_few_registers() {
    let (source, few) = ("programs/integers.c", ["-O2", "-mllvm=-chordal-registers=6"]);
    assert_eq!(
        build_and_run(&mut chordal(source, &few)),
        build_and_run(&mut stock(source, &["-O2"]))
    );
    let names_r13 =
        |flags| instructions(&mut chordal(source, flags)).iter().any(|it| it.contains("%r13"));
    assert!(names_r13(&few[..1]) && !names_r13(&few));
}
