//! Random modules: the allocator against the checker, and the checker against broken promises.

use std::ops::Range;

use chordal::module::{Module, Worker};
use chordal::{Allocation, Function, Linkage, Options, Target};
use chordal_check::{Fault, ModuleChecker, generate};

fn allocate(target: &Target, functions: &[Function]) -> Vec<Allocation> {
    let result = Module::new(target, functions).allocate(Options::default());
    result.unwrap_or_else(|error| {
        panic!("{error}\n{}", chordal_text::write_module(target, functions))
    })
}

fn check(target: &Target, functions: &[Function], allocations: &[Allocation]) -> Option<Fault> {
    let members: Vec<_> = functions.iter().zip(allocations).collect();
    let violation = ModuleChecker::new(target, &members).check_all().err();
    violation.inspect(|(_, violation)| println!("{violation}")).map(|it| it.1.fault)
}

#[test]
fn every_module_is_allocated_correctly() {
    all_are_right(0..1_500);
}

#[test]
#[ignore = "it takes minutes"]
fn so_are_many_more() {
    all_are_right(0..100_000);
}

fn all_are_right(seeds: Range<u64>) {
    let (mut waiving, mut relying) = (0, 0);
    for seed in seeds {
        let (target, functions) = generate::module(seed);
        let allocations = allocate(&target, &functions);
        assert_eq!(check(&target, &functions, &allocations), None, "seed {seed}");
        waiving += usize::from(allocations.iter().any(|it| !it.waived.is_empty()));
        let fails_alone = |(function, allocation): (_, &Allocation)| {
            allocation.waived.is_empty()
                && chordal_check::check(&target, function, allocation).is_err()
        };
        relying += usize::from(functions.iter().zip(&allocations).any(fails_alone));
    }
    println!("{waiving} modules waive a save, and {relying} rely on a callee's clobbers");
    assert!(waiving > 15 && relying > 15);
}

#[test]
fn a_worker_is_not_swayed_by_what_it_did_before() {
    for seed in 2000..2300 {
        let (target, functions) = generate::module(seed);
        let (module, all) = (Module::new(&target, &functions), allocate(&target, &functions));
        for (index, allocation) in all.iter().enumerate() {
            let alone = Worker::new(&module, Options::default()).allocate(index, |it| all.get(it));
            assert_eq!(alone.as_ref(), Ok(allocation), "seed {seed}");
        }
    }
}

#[test]
fn a_register_that_is_left_out_of_a_promise_is_noticed() {
    let (mut tried, mut noticed) = (0, 0);
    for seed in 3000..3300 {
        let (target, functions) = generate::module(seed);
        let mut allocations = allocate(&target, &functions);
        let Some(promise) = allocations.iter_mut().find_map(|it| it.clobbers.as_mut()) else {
            continue;
        };
        if promise.pop().is_some() {
            tried += 1;
            noticed +=
                usize::from(check(&target, &functions, &allocations) == Some(Fault::NotPromised));
        }
    }
    // The rest overlap another that is listed, or are saved and restored.
    assert!(noticed * 2 > tried && tried > 100, "{noticed} of {tried}");
}

#[test]
fn only_an_internal_function_may_waive_and_only_an_exact_one_promise() {
    for seed in 0..400 {
        let (target, mut functions) = generate::module(seed);
        let allocations = allocate(&target, &functions);
        let Some(index) = allocations.iter().position(|it| !it.waived.is_empty()) else { continue };
        functions[index].links.linkage = Linkage::Exact;
        assert_eq!(
            check(&target, &functions, &allocations),
            Some(Fault::NotWaivable),
            "seed {seed}"
        );
        functions[index].links.linkage = Linkage::Replaceable;
        assert!(matches!(check(&target, &functions, &allocations), Some(Fault::BadAllocation(_))));
    }
}
