//! The planner, on summaries that are written out here.

use chordal::module::Summary;
use chordal::plan::{Plan, PlanError};
use chordal_text::{read_part, read_summary, write_plan, write_summary};

const ROOM: &str = "linkage exact, room 4 2 8 2";

fn summary(fingerprint: u64, body: &str) -> Summary {
    let procedures = body.matches("procedure ").count();
    let text = format!(
        "chordal summary 1\nmodule m{fingerprint} {fingerprint} {{procedures {procedures}}}\n\
         scratch integer a b c d e\nscratch float x\n{}\nend\n",
        body.replace("ROOM", ROOM)
    );
    let summary = read_summary(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(read_summary(&write_summary(&summary)).as_ref(), Ok(&summary));
    summary
}

/// The plan for some modules, on one line and without its frame.
fn plan(bodies: &[&str]) -> String {
    let summaries: Vec<_> = (1..).zip(bodies).map(|(number, body)| summary(number, body)).collect();
    let plan = Plan::new(&summaries).unwrap();
    let text = write_plan(&plan, &summaries);
    for (summary, part) in summaries.iter().zip(plan.parts) {
        assert_eq!(read_part(&text, summary), Ok(Some(part)));
    }
    let lines = text.lines().skip(1).filter(|&line| line != "end");
    lines
        .map(|line| if line.starts_with("module") { "|" } else { line.trim() })
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn procedures_that_are_never_active_together_share_registers() {
    let callers = "procedure main exported {linkage exact}\n call 1 1\n call 2 1\n\
        procedure left declared\n procedure right declared";
    let callees = "procedure left exported {linkage exact, needs 2 0 a}\n call 2 1\n\
        procedure right exported {linkage exact, needs 1 0 a}\n call 2 1\n\
        procedure leaf local {linkage exact, needs 0 0 a c}";
    assert_eq!(
        plan(&[callers, callees]),
        "| procedure 1 left {clobbers a b c d} procedure 2 right {clobbers a b c} \
         | procedure 0 left {clobbers a b c d} procedure 1 right {clobbers a b c} \
         procedure 2 leaf {clobbers a c}"
    );
}

#[test]
fn recursion_and_unknown_code_keep_the_convention() {
    let caller = "procedure main exported\n call 1 1\n procedure f declared";
    let callee = |rest| format!("procedure f exported {{linkage exact, needs 0 0 a}}\n{rest}");
    assert!(plan(&[caller, &callee("call unknown 1 doomed")]).contains("clobbers a"));
    for rest in ["call 0 1", "call unknown 1", "call 1 1\nprocedure g declared"] {
        assert_eq!(plan(&[caller, &callee(rest)]), "| |", "{rest}");
    }
    assert_eq!(plan(&[caller, &callee(""), "procedure f exported"]), "| | |", "a weak twin");
    assert_eq!(plan(&[&format!("{caller} {{signature 7}}"), &callee("")]), "| |", "another type");
}

/// A loop that calls `step` and `peek`.
fn machine(global: &str, step: &str) -> String {
    format!(
        "global pc local integer ptr {global}\n\
         procedure run exported {{ROOM}}\n call 1 100\n call 2 100\n access 0 100\n\
         procedure step local {step}\n access 0 3 1\n\
         procedure peek local {{ROOM}}\n access 0 1"
    )
}

#[test]
fn a_hot_global_travels_with_the_calls() {
    assert_eq!(
        plan(&[&machine("", "{ROOM}")]),
        "| global 0 pc ptr 0 procedure 0 run hold 0 procedure 1 step hold 0 takes gives \
         procedure 2 peek {spares 0} hold 0 takes"
    );
}

#[test]
fn a_global_stays_in_memory_where_a_register_would_not_pay() {
    assert_eq!(plan(&[&machine("escapes", "{ROOM}")]), "|");
    for step in ["{ROOM, barriers 9}", "{ROOM, work 900, barriers 3}", "{linkage exact}"] {
        assert!(!plan(&[&machine("", step)]).contains("step"), "{step}");
    }
    let elsewhere = "global pc declared integer i32\n";
    assert_eq!(
        plan(&[&machine("", "{ROOM}").replace("pc local", "pc exported"), elsewhere]),
        "| |"
    );
}

#[test]
fn an_endless_round_of_tail_calls_gets_no_further_result() {
    let planned = plan(&[&machine("", "{ROOM}\n call 1 0.5 tail")]);
    assert!(planned.contains("step hold 0 takes") && !planned.contains("gives"), "{planned}");
}

#[test]
fn summaries_for_different_targets_are_refused() {
    let mut other = summary(2, "");
    other.scratch.pop();
    assert!(matches!(Plan::new(&[summary(1, ""), other]), Err(PlanError::DifferentTargets { .. })));
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let whole = summary(1, &machine("", "{ROOM}"));
    let summaries = std::slice::from_ref(&whole);
    let (summary, plan) =
        (write_summary(&whole), write_plan(&Plan::new(summaries).unwrap(), summaries));
    assert!((0..summary.len() - 1).all(|len| read_summary(&summary[..len]).is_err()));
    assert!((0..plan.len() - 1).all(|len| read_part(&plan[..len], &whole).is_err()));
}
