//! What holds for generated functions with bundles, whatever the target answers.

use chordal::{
    Allocation, Allocator, Bundler, Exit, Form, Id, Inst, Member, Packet, Point, Problem,
};
use chordal_check::{check, generate};
use fastrand::Rng;

use crate::allocate;
use crate::interpreter::{Layout, run};

#[test]
fn every_function_is_allocated_correctly() {
    let mut allocator = Allocator::default();
    let (mut guests, mut removed, mut rejoined) = (0, 0, 0);
    for seed in 0..1_500 {
        let (target, function) = &generate::bundled_case(seed);
        let allocation = allocate(&mut allocator, seed, target, function);
        assert_eq!(check(target, function, &allocation), Ok(()));
        let seen =
            run(&Layout::new(target), target, function, &allocation, &mut Rng::with_seed(seed));
        assert_eq!(seen, Ok(()), "seed {seed}");
        for (packet, bundle) in allocation.packets.iter().filter_map(|it| Some((it, it.insts?))) {
            guests += packet.edits.len();
            removed +=
                bundle.members().filter(|it| allocation.forms[it.index()] == Form::Deleted).count();
            rejoined +=
                usize::from(bundle.first < bundle.last && !function.bundles.list.contains(&bundle));
        }
    }
    println!("{guests} edits joined, {removed} members left, {rejoined} bundles were remade");
    assert!(guests > 1_000 && removed > 100 && rejoined > 20);
}

/// Says yes by chance, and holds the allocator to its answers.
struct Whim {
    rng: Rng,
    percent: u8,
    allowed: Vec<Member>,
    joined: usize,
}

impl Whim {
    fn answer(&mut self, about: Member) -> bool {
        let is_yes = self.rng.u8(..100) < self.percent;
        self.allowed.extend(is_yes.then_some(about));
        is_yes
    }
}

impl Bundler for Whim {
    fn can_leave(&mut self, bundle: &[Member], member: Inst, _: Exit) -> bool {
        assert!(bundle.len() > 1 && bundle.contains(&Member::Inst(member)));
        self.answer(Member::Inst(member))
    }

    fn leave(&mut self, _: &[Member], member: Inst, _: Exit) {
        assert_eq!(self.allowed.last(), Some(&Member::Inst(member)));
    }

    fn can_join(&mut self, bundle: &[Member], newcomer: Member) -> bool {
        assert!(!bundle.is_empty());
        self.answer(newcomer)
    }

    fn join(&mut self, _: &[Member], newcomer: Member) {
        assert!(self.allowed.contains(&newcomer));
        self.joined += usize::from(!matches!(newcomer, Member::Inst(_)));
    }
}

#[test]
fn any_answers_give_a_right_allocation_that_replays() {
    let (mut allocator, mut allocated) = (Allocator::default(), 0);
    for seed in 2_000..3_200 {
        let (target, mut function) = generate::bundled_case(seed);
        let percent = [0, 50, 100][seed as usize % 3];
        let mut whim = Whim { rng: Rng::with_seed(seed), percent, allowed: Vec::new(), joined: 0 };
        let outcome = allocator.allocate_with(&target, &mut function, &mut whim).cloned();
        assert_eq!(allocator.allocate(&target, &function).cloned(), outcome, "seed {seed}");
        match outcome {
            Ok(allocation) => {
                assert_eq!(check(&target, &function, &allocation), Ok(()));
                let guests = |it: &Packet| it.edits.len() - usize::from(it.insts.is_none());
                assert_eq!(allocation.packets.iter().map(guests).sum::<usize>(), whim.joined);
                allocated += usize::from(percent == 0 && !function.bundles.list.is_empty());
            }
            Err(error) => {
                let is_about_bundles = matches!(
                    error.problem,
                    Problem::Indivisible(_)
                        | Problem::Conflict(_)
                        | Problem::Uncopyable { .. }
                        | Problem::TooHard
                );
                assert!(percent < 100 && is_about_bundles, "seed {seed}: {error}");
            }
        }
    }
    assert!(allocated > 50, "only {allocated} functions were allocated as black boxes");
}

/// Lets one more edit join the packet that follows it, or the first in a packet leave.
fn mutate(mut allocation: Allocation, rng: &mut Rng) -> Option<Allocation> {
    let at = rng.choice(0..allocation.packets.len())?;
    let (packet, edits) = (&mut allocation.packets[at], &allocation.edits);
    let point =
        packet.insts.map_or_else(|| edits[packet.edits.start].at, |it| Point::Before(it.first));
    if rng.bool() {
        packet.edits.next()?;
    } else {
        packet.edits.start =
            packet.edits.start.checked_sub(1).filter(|&it| edits[it].at == point)?;
    }
    Some(allocation)
}

#[test]
fn the_checker_rejects_whatever_goes_wrong() {
    let (mut allocator, mut wrong) = (Allocator::default(), 0);
    for seed in 4_000..4_400 {
        let (target, mut function) = generate::bundled_case(seed);
        let (layout, rng) = (Layout::new(&target), &mut Rng::with_seed(seed));
        let correct = allocate(&mut allocator, seed, &target, &function);
        function.bundles.answers = Some(vec![true]);
        for _ in 0..8 {
            let Some(mutant) = mutate(correct.clone(), rng) else { continue };
            let seen = run(&layout, &target, &function, &mutant, rng);
            let verdict = check(&target, &function, &mutant);
            assert!(seen.is_ok() || verdict.is_err(), "seed {seed}: missed {seen:?}");
            wrong += usize::from(seen.is_err());
        }
    }
    assert!(wrong > 50, "only {wrong} mutants went wrong");
}
