//! What holds for every generated function.

use std::collections::BTreeSet;

use chordal::{Action, Allocator, Constraint, Function, Target};
use chordal_check::{check, generate};

use crate::allocate;

#[test]
fn every_function_is_allocated_correctly() {
    let mut allocator = Allocator::default();
    let usual = (0..10_000).map(|seed| (seed, generate::case(seed)));
    let tiny = (0..30_000).map(|seed| (seed, generate::tiny_case(seed)));
    for (seed, (target, function)) in usual.chain(tiny) {
        let allocation = allocate(&mut allocator, seed, &target, &function);
        assert_eq!(check(&target, &function, &allocation), Ok(()));
    }
}

#[test]
fn saves_and_frames_are_often_wrapped() {
    let mut allocator = Allocator::default();
    let (mut saves, mut frames) = (0, 0);
    for seed in 0..2_000 {
        let (target, function) = generate::case(seed);
        let edits = allocate(&mut allocator, seed, &target, &function).edits;
        saves += usize::from(edits.iter().any(|edit| matches!(edit.action, Action::Save { .. })));
        frames += usize::from(edits.iter().any(|edit| edit.action == Action::OpenFrame));
    }
    println!("{saves} functions have a save of their own, and {frames} a wrapped frame");
    assert!(saves > 200 && frames > 60);
}

#[test]
fn a_used_allocator_gives_what_a_fresh_one_does() {
    let mut used = Allocator::default();
    for seed in 10_000..12_000 {
        let (target, function) = generate::case(seed);
        let fresh = allocate(&mut Allocator::default(), seed, &target, &function);
        assert_eq!(allocate(&mut used, seed, &target, &function), fresh, "seed {seed}");
    }
}

#[test]
fn watching_values_changes_nothing_else() {
    let mut allocator = Allocator::default();
    let mut locations = 0;
    for seed in 12_000..14_000 {
        let (target, mut function) = generate::case(seed);
        function.watched = function.values().collect();
        let mut watched = allocate(&mut allocator, seed, &target, &function);
        assert_eq!(check(&target, &function, &watched), Ok(()));
        locations += std::mem::take(&mut watched.locations).len();
        function.watched.clear();
        assert_eq!(allocate(&mut allocator, seed, &target, &function), watched, "seed {seed}");
    }
    assert!(locations > 0);
}

#[test]
fn a_seed_always_gives_the_same_case() {
    assert!((0..100).all(|seed| generate::case(seed) == generate::case(seed)));
}

/// The names of the enum variants and options that a case has.
fn features(target: &Target, function: &Function, seen: &mut BTreeSet<String>) {
    let mut note = |text: String| seen.insert(text.split('(').next().unwrap().into());
    for inst in function.all_insts() {
        let instruction = function.instruction(inst);
        note(format!("{:?}", instruction.kind));
        instruction.remat.map(|_| note(format!("remat {}", function.operands(inst).len() - 1)));
        instruction.commutes.map(|_| note("commutes".into()));
        instruction.untied.map(|_| note("untied".into()));
        target.set(instruction.pinned).regs.first().map(|_| note("pinned".into()));
        target.set(instruction.clobbers).except.first().map(|_| note("except".into()));
    }
    for operand in function.all_operands() {
        note(format!("{:?} {:?}", operand.role, operand.constraint));
        let is_condition = |class| target.class(class).uncopyable;
        if matches!(operand.constraint, Constraint::Class(class) if is_condition(class)) {
            note("uncopyable".into());
        }
    }
    for edge in function.all_edges().filter(|&edge| !function.args(edge).is_empty()) {
        note(format!("{:?}", function.successor(edge).kind));
    }
}

#[test]
fn the_generator_uses_the_whole_input_model() {
    let mut seen = BTreeSet::new();
    for (target, function) in (0..300).map(generate::case) {
        features(&target, &function, &mut seen);
    }
    let operands = ["Use", "LateUse", "Def", "EarlyDef"].into_iter().flat_map(|role| {
        ["Class", "Fixed", "Foldable", "Any", "Stack"].map(|rule| format!("{role} {rule}"))
    });
    let others = "Def Part,Use Part,\
        Def Tied,EarlyDef Tied,Plain,Copy,Undef,Call,CallTwice,Return,commutes,untied,\
        remat 0,remat 1,remat 2,pinned,except,uncopyable,Splittable,Unsplittable,Exceptional";
    assert_eq!(seen, operands.chain(others.split(',').map(String::from)).collect());
}

#[test]
fn the_edges_of_a_block_that_never_runs_share_its_frequency() {
    let text = "version 1
        target x86-64
        function rare
        entry: {freq 1}
            test -> cold, done
        cold: {freq 0}
            test -> colder, done
        colder: {freq 0}
            jmp -> done
        done: {freq 1}
            ret
        end";
    let module = chordal_text::read_module(text).unwrap();
    let (function, mut allocator) = (&module.functions[0].function, Allocator::default());
    allocator.allocate(&module.target, function).unwrap();
    let explanation = allocator.explain(&module.target, function);
    let leaving: f32 = explanation.edge_frequencies[2..4].iter().sum();
    assert!((leaving / explanation.pieces[1].frequency - 1.0).abs() < 0.01);
}
