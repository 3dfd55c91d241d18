//! A warm allocator has all the memory that a small function takes.

use chordal::{Allocator, EdgeKind};
use chordal_check::generate;

#[test]
fn a_small_function_makes_no_heap_allocation() {
    let (mut allocator, mut small) = (Allocator::default(), 0);
    for seed in 0..3_000 {
        let (target, function) = generate::case(seed);
        let splits = |edge| function.successor(edge).kind == EdgeKind::Splittable;
        let is_usual = function.all_edges().all(splits)
            && function.groups.is_empty()
            && function.bundles.is_empty()
            && function.homes.is_empty()
            && function.references.is_empty();
        if function.all_insts().len() > 20 || !is_usual {
            continue;
        }
        small += 1;
        let mut allocate = || assert!(allocator.allocate(&target, &function).is_ok());
        allocate();
        assert_eq!(allocation_counter::measure(allocate).count_total, 0, "seed {seed}");
    }
    assert!(small > 300, "{small}");
}
