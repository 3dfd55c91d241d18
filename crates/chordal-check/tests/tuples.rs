//! What the allocator makes of tuples, and of a target's preferences among registers.

use chordal::{Action, Allocation, Allocator, Place};

const TARGET: &str = "\
version 1
target toy:
    reg r0 r1 r2 r3 r4 r5
    reg d0 {parts r0 r1+4} d1 {parts r2 r3+4} d2 {parts r4 r5+4}
    class word {size 4} = r0 r1 r2 r3 r4 r5
    class pair {size 8} = d0 d1 d2
";

fn allocate(text: &str) -> Result<Allocation, String> {
    let text = format!("{TARGET}{text}\nend\n");
    let module = chordal_text::read_module(&text).unwrap();
    let (target, function) = (&module.target, &module.functions[0].function);
    let mut allocator = Allocator::default();
    let allocation = allocator.allocate(target, function).map_err(|error| error.to_string())?;
    assert_eq!(chordal_check::check(target, function, allocation), Ok(()));
    Ok(allocation.clone())
}

/// How many moves are inserted. Nothing else may be.
fn moves(text: &str) -> usize {
    let edits = allocate(text).unwrap().edits;
    assert!(edits.iter().all(|edit| matches!(edit.action, Action::Move { .. })), "{edits:?}");
    edits.len()
}

#[test]
fn parts_are_defined_in_place() {
    let code = "function f
        %p(fixed r0) = args
        %high = load %p
        %other = load %p
        %start = load %other
        %low(tied %start) = add %start, %other
        %t:pair = build %low(part 0), %high(part 4)
        store %p, %t
        ret";
    assert_eq!(moves(code), 0);
}

#[test]
fn a_tuple_goes_round_a_loop_in_place() {
    let code = "function f
        %p(fixed r0) = args
        %first:pair = load %p
        jmp -> loop(%first)
    loop(%t:pair):
        %a(part 0), %b(part 4) = split %t
        %d = op %b, %p
        %c = op %a, %d
        %next:pair = build %c(part 0), %d(part 4)
        br -> loop(%next), done
    done:
        ret %next";
    assert_eq!(moves(code), 0);
}

#[test]
fn a_tuple_is_defined_where_its_parts_are_wanted() {
    let code = "function f
        %t:pair = load
        %a(part 0), %b(part 4) = split %t
        ret %a(fixed r4), %b(fixed r5)";
    assert_eq!(moves(code), 0);
}

#[test]
fn one_value_can_fill_two_parts() {
    let code = "function f
        %a = load
        %t:pair = build %a(part 0), %a(part 4)
        ret %t";
    assert_eq!(moves(code), 1);
}

#[test]
fn a_fragmented_file_is_compacted_by_the_fewest_moves() {
    let code = "function f
        %a(fixed r0), %b(fixed r1), %c(fixed r2), %d(fixed r5) = args
        %t:pair = load
        ret %a, %b, %c, %d, %t";
    assert_eq!(moves(code), 1);
}

#[test]
fn impossible_parts_are_refused() {
    for (line, cause) in [
        ("%t:pair = build %a(part 2)", "constraints"),
        ("%t:pair = build %a(part 0), %b(part 0)", "constraints"),
        ("%t:pair = build %a(part 0), %b", "parts are uses beside one definition"),
        ("%t(part 0) = build %a(part 4)", "parts are uses beside one definition"),
        ("%t:pair = call %a(part 0)", "an instruction with parts is plain"),
        ("%t:pair = build %a(part 0) {untied 1}", "a single part can be untied"),
    ] {
        let error = allocate(&format!("function f\n%a, %b = args\n{line}\nret")).unwrap_err();
        assert!(error.contains(cause), "{line}: {error}");
    }
}

/// The registers of the operands, by number.
fn registers(text: &str) -> Vec<u16> {
    let number = |place: &Place| if let Place::Reg(reg) = place { reg.0 } else { panic!() };
    allocate(text).unwrap().places.iter().map(number).collect()
}

#[test]
fn registers_rest_in_loops_only() {
    let code = "function f
        %x = load
        store %x
        %y = load
        store %y
        jmp -> loop
    loop:
        %a = load
        store %a
        %b = load
        store %b
        %c = load
        store %c
        br -> loop, done
    done:
        ret";
    assert_eq!(registers(code), [0; 10]);
    assert_eq!(registers(&format!("rest 2\n{code}")), [0, 0, 0, 0, 1, 1, 2, 2, 0, 0]);
}

#[test]
fn short_registers_go_to_busy_values() {
    let code = "function f {callee_saved kept}
        %idle = load
        %busy = load
        jmp -> loop
    loop:
        call {clobbers scratch}
        store %idle, %busy, %busy, %busy, %busy, %busy
        br -> loop, done
    done:
        ret";
    let sets = "set scratch = r0 r1 r2\nset kept = r3 r4 r5";
    assert_eq!(registers(&format!("{sets}\n{code}"))[..2], [3, 4]);
    let short = "class low {size 4, short} = r0 r3";
    assert_eq!(registers(&format!("{short}\n{sets}\n{code}"))[1], 3);
}
