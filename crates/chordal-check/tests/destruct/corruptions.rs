//! The checker rejects wrong destructions, each for the right reason.

use chordal::{Class, Destruction, Destructor, Edge, Inst, Point, Transfer, VReg};
use chordal_check::{Fault, check_destruction, generate};
use fastrand::Rng;

use crate::destruct;
use crate::interpreter::misreads;

/// The fault in a function's uncoalesced destruction once `corrupt` has changed it.
fn fault(body: &str, corrupt: impl FnOnce(&mut Destruction)) -> Fault {
    let text = format!(
        "version 1\ntarget toy:\n reg r0 r1 f\n class int {{size 8}} = r0 r1\n class low {{size 8}} = r0\n\
         class half {{size 4}} = r0 r1\n class flags {{size 8, uncopyable}} = f\nfunction f\n{body}\nend\n"
    );
    let module = chordal_text::read_module(&text).unwrap();
    let (target, function) = (&module.target, &module.functions[0].function);
    let mut destructor = Destructor::default();
    destructor.coalesce = false;
    let mut result = destruct(&mut destructor, target, function);
    corrupt(&mut result);
    check_destruction(target, function, &result).unwrap_err().fault
}

fn share(result: &mut Destruction) {
    result.values[1] = result.values[0];
}

const SWAP: &str =
    "%a:int, %b:int = args\njmp -> l(%a, %b)\nl(%x:int, %y:int):\nuse %x, %y\njmp -> l(%y, %x)";

#[test]
fn a_swap_needs_all_its_copies_in_order() {
    assert_eq!(fault(SWAP, |result| _ = result.copies.pop()), Fault::WrongValue);
    assert_eq!(fault(SWAP, |result| result.copies[2..].reverse()), Fault::WrongValue);
}

#[test]
fn a_copy_must_not_be_lost() {
    let body =
        "%a:int = args\njmp -> l(%a)\nl(%i:int):\n%n:int = inc %i\nbr -> l(%n), e\ne:\nret %i";
    let hoist = |result: &mut Destruction| result.copies[1].at = Point::Before(Inst(3));
    assert_eq!(fault(body, hoist), Fault::WrongValue);
}

#[test]
fn an_unsplittable_edge_takes_no_copy() {
    let body = "%a:int = args\njmp\n-> l(%a) {unsplittable}\nl(%i:int):\nret %i";
    assert_eq!(
        fault(body, |result| result.copies[0].at = Point::Edge(Edge(0))),
        Fault::Unsplittable
    );
}

#[test]
fn operands_that_act_together_share_no_register() {
    assert_eq!(fault("%a:int, %b:int = args\nret", share), Fault::Overlap(0));
    assert_eq!(fault("%a:int = args\n%b:int(early) = op %a\nret", share), Fault::Overlap(0));
    assert_eq!(fault("%a:int = args\n%b:int = op %a(late)\nret", share), Fault::Overlap(0));
}

#[test]
fn a_class_must_suit_its_values_and_their_operands() {
    let class = |class| move |result: &mut Destruction| result.classes[0] = Class(class);
    assert_eq!(fault("%a:low = args\nret %a", class(0)), Fault::OutsideClass);
    assert_eq!(fault("%a:int = args\nret %a", class(2)), Fault::OutsideClass);
    assert_eq!(fault("%a:int = args\nret %a(fixed r1)", class(1)), Fault::OutsideClass);
}

#[test]
fn flags_cannot_be_copied() {
    let copy = Transfer { at: Point::Before(Inst(1)), from: VReg(0), to: VReg(0) };
    assert_eq!(
        fault("%a:flags = args\nret %a", |result| result.copies.push(copy)),
        Fault::Uncopyable
    );
}

#[test]
fn a_copy_between_two_registers_cannot_be_deleted() {
    let body = "%a:int = args\n%b:int = copy %a\nret %b";
    assert_eq!(fault(body, |result| result.deleted.push(Inst(1))), Fault::WrongValue);
    assert!(matches!(fault(body, |result| result.deleted.push(Inst(0))), Fault::BadAllocation(_)));
}

#[test]
fn a_value_crosses_a_second_return_in_a_register_of_its_own() {
    let body = "%a:int = args\nsetjmp {call_twice}\n%b:int = inc %a\nret %b";
    assert_eq!(fault(body, share), Fault::WrongValue);
}

/// Makes one random change, which may name things that do not exist.
fn corrupt(result: &mut Destruction, rng: &mut Rng) {
    let register = VReg(rng.u32(..=result.classes.len() as u32));
    let (copy, value) = (rng.choice(0..result.copies.len()), rng.choice(0..result.values.len()));
    match (rng.u32(..8), copy, value) {
        (0, Some(copy), _) => _ = result.copies.remove(copy),
        (1, Some(copy), _) => result.copies[copy].from = register,
        (2, Some(copy), _) => result.copies[copy].to = register,
        (3, Some(copy), _) => result.copies.swap(copy, copy.saturating_sub(1)),
        (4, Some(copy), _) => result.copies[copy].at = Point::Before(Inst(rng.u32(..40))),
        (5, ..) => {
            result.deleted.push(Inst(rng.u32(..40)));
            result.deleted.sort();
        }
        (_, _, Some(value)) => result.values[value] = Some(register),
        _ => {}
    }
}

#[test]
fn whatever_the_interpreter_finds_wrong_is_rejected() {
    let mut destructor = Destructor::default();
    let mut misread = 0;
    for seed in 0..3000 {
        let (target, function) = generate::case(seed);
        let right = destruct(&mut destructor, &target, &function);
        let mut rng = Rng::with_seed(seed);
        for _ in 0..4 {
            let mut result = right.clone();
            corrupt(&mut result, &mut rng);
            let fault = check_destruction(&target, &function, &result).err().map(|v| v.fault);
            if !matches!(fault, Some(Fault::BadAllocation(_))) && misreads(&function, &result, seed)
            {
                assert!(fault.is_some(), "seed {seed}");
                misread += 1;
            }
        }
    }
    assert!(misread > 1000, "{misread}");
}
