//! What the text means, and that it survives being written again.

use chordal::plan::Plan;
use chordal::{
    Action, Block, Class, Constraint, Edge, EdgeKind, Edit, Function, Id, Inst, Instruction, Kind,
    Operand, Place, Point, Reg, RegSet, Role, Saves, Set, Slot, Successor, Value,
};
use chordal_text::{
    Error, Module, Names, Writer, builtin_target, read_module, read_part, read_result,
    read_summary, write_module, write_named_module, write_plan,
};

const INPUT: &str = include_str!("data/everything.ra");
const RESULT: &str = include_str!("data/everything.result.ra");

fn rewrite(module: &Module<'_>) -> String {
    write_named_module(&module.target, module.functions.iter().map(|f| (&f.function, &f.names)))
}

#[test]
fn every_construct_of_an_input_is_written_as_it_was_read() {
    assert_eq!(rewrite(&read_module(INPUT).unwrap()), INPUT);
}

#[test]
fn every_construct_of_a_result_is_written_as_it_was_read() {
    let module = read_module(INPUT).unwrap();
    let (writer, mut out) = (Writer::new(&module.target), String::new());
    writer.result_header(&mut out);
    for (parsed, result) in module.functions.iter().zip(read_result(RESULT, &module).unwrap()) {
        writer.result(&mut out, &parsed.function, &parsed.names, &result.allocation);
    }
    assert_eq!(out, RESULT);
}

#[test]
fn an_input_means_what_it_says() {
    let module = read_module(INPUT).unwrap();
    let function = &module.functions[0].function;
    assert_eq!(function.name, "operator\"\"\\\n\t\u{7f}é # {");
    assert_eq!(module.target.registers()[3].name, "r1");
    let operands = function.operands(Inst(5)).iter();
    assert_eq!(
        operands.map(|operand| (operand.role, operand.constraint)).collect::<Vec<_>>(),
        [
            (Role::Def, Constraint::Tied(2)),
            (Role::LateUse, Constraint::Class(Class(0))),
            (Role::Use, Constraint::Foldable(Class(1))),
            (Role::Def, Constraint::Class(Class(3))),
            (Role::EarlyDef, Constraint::Stack),
            (Role::Use, Constraint::Any),
        ]
    );
    let kinds: Vec<Kind> = function.all_insts().map(|i| function.instruction(i).kind).collect();
    assert_eq!(kinds[2..5], [Kind::Undef, Kind::Copy, Kind::Plain]);
    assert_eq!(kinds[6..], [Kind::Plain, Kind::CallTwice, Kind::Call, Kind::Plain, Kind::Return]);
    assert_eq!(function.instruction(Inst(4)).commutes, Some(2));
    assert!(function.instruction(Inst(1)).needs_frame);
    assert_eq!(function.saves, Saves::WrappedWithFrame);
    let (kind, weight) = (EdgeKind::Exceptional(Set(1)), Some(f32::from_bits(1)));
    assert_eq!(*function.successor(Edge(1)), Successor { block: Block(2), kind, weight });
}

#[test]
fn a_result_means_what_it_says() {
    let module = read_module(INPUT).unwrap();
    let allocation = &read_result(RESULT, &module).unwrap()[0].allocation;
    assert_eq!(allocation.places[..3], [Place::Reg(Reg(0)), Place::Reg(Reg(1)), Place::None]);
    let (before, edge) = (|inst| Point::Before(Inst(inst)), Point::Edge(Edge(0)));
    let edits = [
        (before(3), Action::Spill { class: Class(0), from: Reg(0), to: Slot(0) }),
        (before(3), Action::Remat { inst: Inst(1), to: Reg(1), inputs: [None; 2] }),
        (
            before(6),
            Action::Remat { inst: Inst(0), to: Reg(0), inputs: [Some(Reg(1)), Some(Reg(0))] },
        ),
        (before(9), Action::Move { class: Class(0), from: Reg(0), to: Reg(3) }),
        (before(10), Action::OpenFrame),
        (before(10), Action::Save { class: Class(0), from: Reg(1), to: Slot(0) }),
        (before(10), Action::Restore { class: Class(0), from: Slot(0), to: Reg(1) }),
        (before(10), Action::CloseFrame),
        (edge, Action::Move { class: Class(1), from: Reg(0), to: Reg(1) }),
        (edge, Action::Reload { class: Class(0), from: Slot(0), to: Reg(0) }),
    ];
    assert_eq!(allocation.edits, edits.map(|(at, action)| Edit { at, action }));
    assert_eq!(allocation.frame_saves, [Reg(0), Reg(2)]);
    let points: Vec<Point> = allocation.live_ins.iter().map(|live_in| live_in.at).collect();
    assert_eq!(points, [before(9), before(9), edge, edge]);
    assert_eq!((allocation.locations[0].first, allocation.locations[0].last), (Inst(1), Inst(3)));
}

#[test]
fn untidy_text_reads_as_clean_text() {
    for untidy in [
        INPUT.replace('\n', "\r\n"),
        format!("\u{feff}{INPUT}"),
        INPUT.replace("    ", "\t").replace(", ", "\t,\t"),
        format!("\n \n{}", INPUT.replace('\n', " \n\n\t\n")),
        format!("# \"\n{}", INPUT.replace('\n', "# end \" {\n")),
        INPUT.replace("    ", "").trim_end().into(),
    ] {
        assert_eq!(rewrite(&read_module(&untidy).unwrap()), INPUT);
    }
}

#[test]
fn a_result_may_repeat_every_line_of_its_target() {
    let target =
        "version 1\ntarget t:\ncosts {copy 3}\nrest 2\nreg a\nclass w = a\nissue op = 0\nset s = a";
    let [input, result] =
        ["", "@a"].map(|place| format!("{target}\nfunction f\n%x{place} = op\nend"));
    let results = read_result(&result, &read_module(&input).unwrap()).unwrap();
    assert_eq!(results[0].allocation.places, [Place::Reg(Reg(0))]);
}

#[test]
fn defaults_fill_in_what_is_left_out() {
    let terse =
        "version 1\ntarget t:\nreg d {parts a b+8} a b\nclass w = a b\nclass p {size 16} = d
        function f\n%x = op\n-> next\nnext:\nreturn %x\nend";
    let full = "version 1\ntarget t:\ncosts {copy 2}\nreg d {units 0 1, parts a+0 b+8}
        reg a {units 0}\nreg b {units 1}\nclass w {size 8, align 8} = a b
        class p {size 16, align 16} = d\nfunction f {reserved none}\nentry():
        %x:w(def, class w) = op {plain} -> next()\nnext:\nop %x(class w) {ret}\nend";
    let (terse, full) = (read_module(terse).unwrap(), read_module(full).unwrap());
    assert_eq!(terse.target, full.target);
    assert_eq!(terse.functions[0].function, full.functions[0].function);
}

#[test]
fn a_built_in_target_is_written_by_name_with_its_added_sets() {
    for name in ["x86-64", "aarch64", "riscv64"] {
        let mut target = builtin_target(name).unwrap();
        target.add_set(RegSet { name: "call".into(), regs: vec![Reg(1)], except: vec![] }).unwrap();
        let text = write_module(&target, &[]);
        assert_eq!(text.lines().nth(1).unwrap(), format!("target {name}"));
        assert_eq!(text.lines().count(), 3);
        assert_eq!(read_module(&text).unwrap().target, target);
    }
}

#[test]
fn another_target_with_a_built_in_name_is_written_in_full() {
    let text = "version 1\ntarget x86-64:\n    reg rax\n    class GR64 {size 8} = rax\n";
    assert_eq!(rewrite(&read_module(text).unwrap()), text);
}

/// A function of one instruction, which defines `count` values.
fn defining(count: usize, constraint: Constraint) -> Function {
    let mut function = Function::default();
    function.add_block(None);
    let values: Vec<Value> = (0..count).map(|_| function.add_value(Class(0))).collect();
    function
        .add_inst(Instruction::default(), values.iter().map(|&v| Operand::write(v, constraint)));
    function
}

#[test]
fn values_with_one_name_stay_apart() {
    let (target, function) = (builtin_target("riscv64").unwrap(), defining(5, Constraint::Any));
    let names = Names { values: ["x", "x.2", "x", "4"].map(Into::into).into(), ..Names::default() };
    let text = write_named_module(&target, [(&function, &names)]);
    let module = read_module(&text).unwrap();
    assert_eq!(module.functions[0].function, function);
    assert_eq!(module.functions[0].names.values, ["x", "x.2", "x.2.2", "4", "4.4"]);
}

#[test]
fn an_id_that_does_not_exist_is_written_for_the_reader_to_point_at() {
    let function = defining(1, Constraint::Fixed(Reg::new(999)));
    let text = write_module(&builtin_target("riscv64").unwrap(), &[function]);
    let error = read_module(&text).unwrap_err();
    assert_eq!(error.message, "the target has no register `no such id: 999`");
}

/// Cuts `text` short at each character, drops that, or breaks the line there. `read` gives the errors.
fn damage(text: &str, read: impl Fn(&str) -> [Option<Error>; 2]) {
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        for damaged in [before.into(), [before, after].concat(), [before, "\n", after].concat()] {
            for error in read(&damaged).into_iter().flatten() {
                assert!(damaged.get(error.span.clone()).is_some(), "{error} in\n{damaged}");
            }
        }
    }
}

#[test]
fn damaged_text_is_read_or_refused_at_a_place_in_it() {
    let module = read_module(INPUT).unwrap();
    for text in [INPUT, RESULT] {
        damage(text, |text| [read_module(text).err(), read_result(text, &module).err()]);
    }
}

#[test]
fn so_is_a_damaged_summary_or_plan() {
    let summary = include_str!("data/vm.summary");
    let summaries = [read_summary(summary).unwrap()];
    for text in [summary, &write_plan(&Plan::new(&summaries).unwrap(), &summaries)] {
        damage(text, |text| [read_summary(text).err(), read_part(text, &summaries[0]).err()]);
    }
}
