//! Groups that are laid with no witness, so that many conflict, against trying every choice.

use chordal::{
    Allocator, Constraint, Error, Function, Group, Id, Inst, Kind, Problem, Reg, Scope, Target,
};
use chordal_check::{check, check_groups, generate};

/// A small function with two variables on any operands.
fn case(seed: u64) -> Option<(Target, Function)> {
    let ((target, mut function), mut dice) = (generate::case(seed), fastrand::Rng::with_seed(seed));
    let can_join = |&inst: &Inst| {
        let is_unfit = |constraint| matches!(constraint, Constraint::Stack | Constraint::Part(_));
        function.instruction(inst).kind != Kind::Undef
            && !function.operands(inst).iter().any(|operand| is_unfit(operand.constraint))
    };
    let operands = function.all_insts().filter(can_join);
    let operands =
        operands.flat_map(|inst| (0..function.operands(inst).len()).map(move |at| (inst, at)));
    let operands: Vec<_> = operands.collect();
    let mut group = Group::new("g", Scope::Function);
    for position in [0, 0, 0, 1, 1] {
        group.variable(position).operands.push(*dice.choice(&operands)?);
    }
    function.groups = vec![group];
    (function.all_insts().len() < 16 && target.registers().len() < 16).then_some((target, function))
}

fn some_choice_works(allocator: &mut Allocator, target: &Target, function: &Function) -> bool {
    let (mut given, regs) = (function.clone(), || (0..target.registers().len()).map(Reg::new));
    regs().flat_map(|a| regs().map(move |b| [a, b])).any(|choice| {
        given.groups[0].variables.iter_mut().zip(choice).for_each(|(it, reg)| it.reg = Some(reg));
        allocator.allocate(target, &given).is_ok()
    })
}

fn only(function: &Function, is_member: impl Fn(Inst) -> bool) -> Function {
    let mut rest = function.clone();
    rest.groups[0]
        .variables
        .iter_mut()
        .for_each(|it| it.operands.retain(|operand| is_member(operand.0)));
    rest
}

#[test]
fn a_conflict_is_real_and_names_no_bystander() {
    let (mut allocator, mut met, mut conflicts) = (Allocator::default(), 0, 0);
    let is_conflict = |outcome: Result<_, Error>| {
        matches!(outcome, Err(Error { problem: Problem::Conflict(_), .. }))
    };
    for (target, function) in (0..600).filter_map(case) {
        match allocator.allocate(&target, &function) {
            Ok(allocation) => {
                assert_eq!(check(&target, &function, allocation), Ok(()));
                met += 1;
            }
            Err(error) => {
                assert!(!some_choice_works(&mut allocator, &target, &function), "{error}");
                let Problem::Conflict(conflict) = &error.problem else { continue };
                // A copy that left the group would be folded, and so change the others' values.
                let mut operands = function.groups[0].variables.iter().flat_map(|it| &it.operands);
                if operands.any(|operand| function.instruction(operand.0).kind == Kind::Copy) {
                    continue;
                }
                let core =
                    only(&function, |inst| conflict.members.iter().any(|it| it.inst == inst));
                assert!(is_conflict(allocator.allocate(&target, &core).map(drop)), "{error}");
                for member in &conflict.members {
                    let rest = only(&core, |inst| inst != member.inst);
                    assert!(!is_conflict(allocator.allocate(&target, &rest).map(drop)), "{error}");
                }
                conflicts += 1;
            }
        }
    }
    assert!(met > 15 && conflicts > 15, "{met} met, {conflicts} conflicts");
}

#[test]
fn a_module_keeps_one_choice() {
    let (mut allocator, mut modules) = (Allocator::default(), 0);
    for (target, mut function) in (0..1500).map(generate::case).filter(|it| !it.1.groups.is_empty())
    {
        for group in &mut function.groups {
            group.scope = Scope::Module;
            group.variables.iter_mut().for_each(|variable| variable.reg = None);
        }
        let refusal = allocator.allocate(&target, &function).unwrap_err();
        assert!(matches!(refusal.problem, Problem::NotChosen { .. }), "{refusal}");

        // Each function has some of the members.
        let mut module = [0, 1].map(|half| only(&function, |inst| inst.0 % 2 == half));
        allocator.choose_registers(&target, module.iter_mut().zip([1.0, 3.0])).unwrap();
        let results = module.each_ref().map(|it| allocator.allocate(&target, it).unwrap().clone());
        module.iter().zip(&results).for_each(|(it, result)| check(&target, it, result).unwrap());
        assert_eq!(check_groups(&target, module.iter().zip(&results)), Ok(()));
        modules += 1;
    }
    assert!(modules > 100);
}

/// Every two of the variables meet at some instruction. Plain backtracking would take 15! steps.
#[test]
fn more_variables_than_registers_are_refused_at_once() {
    for (count, fits) in [(15, true), (16, false)] {
        let pairs = (0..count).flat_map(|a| (0..a).map(move |b| (a, b)));
        let members: String =
            pairs.map(|(a, b)| format!("op %a(group g {a}), %b(group g {b})\n")).collect();
        let text =
            format!("version 1\ntarget x86-64\nfunction f\n%a, %b = args\n{members}ret\nend\n");
        let module = chordal_text::read_module(&text).unwrap();
        match Allocator::default().allocate(&module.target, &module.functions[0].function) {
            Ok(_) => assert!(fits),
            Err(Error { problem: Problem::Conflict(it), .. }) => assert_eq!(it.members.len(), 120),
            Err(other) => panic!("{other}"),
        }
    }
}
