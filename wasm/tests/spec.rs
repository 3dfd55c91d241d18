//! The specification tests pass with chordal, and with the checker on.

#[test]
fn the_specification_passes_through_chordal() {
    let dumps = tempfile::tempdir().unwrap();
    // SAFETY: this is the file's only test, so no other thread reads the environment.
    unsafe { std::env::set_var("CHORDAL_DUMP", dumps.path()) };

    assert_eq!(wasm_harness::spec::run().unwrap(), 188);

    // Only chordal writes dumps, so they prove that Cranelift got the patch.
    let functions = dumps.path().read_dir().unwrap().count();
    assert!(functions > 1000, "chordal allocated only {functions} different functions");
}
