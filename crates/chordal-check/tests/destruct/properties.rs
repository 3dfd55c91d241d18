//! What holds for every generated function.

use std::fmt::Write;

use chordal::{Destructor, Point};
use chordal_check::generate;

use crate::destruct;
use crate::interpreter::misreads;

#[test]
fn every_function_is_destructed_correctly() {
    let mut destructor = Destructor::default();
    let (mut diverted, mut split, mut narrowed) = (0, 0, 0);
    for seed in 0..10_000 {
        let (target, function) = generate::case(seed);
        destructor.coalesce = seed % 8 != 0;
        let result = destruct(&mut destructor, &target, &function);
        assert!(!misreads(&function, &result, seed), "seed {seed}");
        assert!(result.copies.iter().all(|copy| copy.from != copy.to), "seed {seed}");
        diverted += result.diverted.len();
        split += result.copies.iter().filter(|copy| matches!(copy.at, Point::Edge(_))).count();
        let classes = result.values.iter().map(|r| r.map(|r| result.classes[r.0 as usize]));
        let pairs = function.values().zip(classes);
        narrowed += pairs
            .filter(|&(value, class)| class.is_some_and(|c| c != function.class(value)))
            .count();
    }
    assert!(diverted > 0 && split > 0 && narrowed > 0);
}

#[test]
fn a_used_destructor_gives_what_a_fresh_one_does() {
    let mut used = Destructor::default();
    for seed in 10_000..12_000 {
        let (target, function) = generate::case(seed);
        let fresh = destruct(&mut Destructor::default(), &target, &function);
        assert_eq!(destruct(&mut used, &target, &function), fresh, "seed {seed}");
    }
}

/// An interpreter with two variables, which one rare handler swaps. That joins them in one group.
#[test]
fn a_huge_tangled_group_is_coalesced_to_the_end() {
    const HANDLERS: usize = 3000;
    let mut text = String::from(
        "version 1\ntarget toy:\n reg r0 r1\n class int = r0 r1\nfunction run\n\
         %a, %b = args\njmp -> top(%a, %b)\ntop(%x, %y):\nswitch %x, %y\n-> swap {weight 0.5}\n",
    );
    (0..HANDLERS).for_each(|i| writeln!(text, "-> h{i} {{weight 1}}").unwrap());
    text += "swap:\njmp -> top(%y, %x)\n";
    for i in 0..HANDLERS {
        writeln!(text, "h{i}:\n%x{i} = inc %x\n%y{i} = inc %y\njmp -> top(%x{i}, %y{i})").unwrap();
    }
    text += "end\n";
    let module = chordal_text::read_module(&text).unwrap();
    let result =
        destruct(&mut Destructor::default(), &module.target, &module.functions[0].function);
    assert_eq!(result.copies.len(), 3);
}
