//! What a JIT asks for, and explanations, on generated functions and on damaged results.

use chordal::explain::Line;
use chordal::{
    Allocation, Allocator, Constraint, Form, Function, Id, Instruction, Kind, Operand, Place, Role,
    Slot, SsaBuilder, Target, Value,
};
use chordal_check::{Fault, check, check_ssa, generate};
use chordal_text::{read_module, read_result};

fn proved(target: &Target, function: &Function) -> Allocation {
    let mut allocator = Allocator::default();
    let allocation = allocator.allocate(target, function).unwrap_or_else(|it| panic!("{it}"));
    assert_eq!(check(target, function, allocation), Ok(()));
    allocation.clone()
}

#[test]
fn roots_and_homes_are_right_and_no_root_can_be_spared() {
    let (mut roots, mut housed) = (0, 0);
    for (target, mut function) in (0..1500).map(generate::jit_case) {
        let mut allocation = proved(&target, &function);
        let is_home = |place| matches!(place, Place::Slot(it) if it.index() < function.homes.len());
        housed += allocation.edits.iter().filter(|edit| is_home(edit.action.ends().1)).count();
        roots += allocation.roots.len();
        if !allocation.roots.is_empty() {
            let mut damaged = allocation.clone();
            damaged.roots.remove(roots % allocation.roots.len());
            assert!(check(&target, &function, &damaged).is_err(), "{}", function.name);
        }
        function.references.clear();
        allocation.roots.clear();
        assert_eq!(proved(&target, &function), allocation, "references change {}", function.name);
    }
    assert!(roots > 1000 && housed > 1000, "{roots} roots, {housed} spills to homes");
}

#[test]
fn variables_become_ssa_form_that_means_the_same() {
    let (mut builder, mut params, mut rejected) = (SsaBuilder::default(), 0, 0);
    for (target, function) in (0..1500).map(generate::case_with_variables) {
        let ssa = builder.build(&function).unwrap_or_else(|it| panic!("{it}")).clone();
        assert_eq!(check_ssa(&target, &function, &ssa), Ok(()));
        proved(&target, &ssa);
        let added = |block| ssa.params(block).len() - function.params(block).len();
        params += ssa.blocks().map(added).sum::<usize>();
        assert_eq!(SsaBuilder::default().build(&ssa), Ok(&ssa), "SSA form must stay as it is");

        // Two variables that trade a value between them are still in SSA form.
        if let [.., a, b] = ssa.values().collect::<Vec<_>>()[..] {
            let mut damaged = function.clone();
            let (a, b) = (builder.variable(a), builder.variable(b));
            damaged.rename_values(|value| if value == a { b } else { value });
            rejected += usize::from(check_ssa(&target, &damaged, &ssa).is_err());
        }
    }
    assert!(params > 1000 && rejected > 100, "{params} parameters, {rejected} rejected");
}

fn function_of(code: &str) -> (Target, Function) {
    let text = format!("version 1\ntarget x86-64\nfunction f\n{code}\nend");
    let module = read_module(&text).unwrap();
    (module.target, module.functions[0].function.clone())
}

#[test]
fn a_stale_version_of_a_variable_is_rejected() {
    let code =
        "%x = one\n jmp -> loop\n loop:\n %x = next %x\n branch -> loop, done\n done:\n ret %x";
    let (target, function) = function_of(code);
    let verdict = |passed: &str, returned: &str| {
        let code = format!(
            "%x = one\n jmp -> loop(%x)\n loop(%p):\n %y = next %p\n branch -> loop({passed}), done\n\
             done:\n ret {returned}"
        );
        check_ssa(&target, &function, &function_of(&code).1).map_err(|it| it.fault)
    };
    assert_eq!(verdict("%y", "%y"), Ok(()));
    for (passed, returned) in [("%p", "%y"), ("%x", "%y"), ("%y", "%p"), ("%y", "%x")] {
        assert_eq!(verdict(passed, returned), Err(Fault::WrongVersion));
    }
}

#[test]
fn each_corruption_of_roots_and_homes_has_its_fault() {
    let input = "version 1\ntarget x86-64\nfunction f\n.references %p\n.home [0] %p\n\
        %p(stack), %n(fixed rdi) = args\n call %p(late, any) {clobbers call, safepoint}\n\
        ret %p(fixed rax), %n(any)\nend";
    let result = "version 1\nfunction f\n.slot [0]\n.slot [1]\n%p@[0], %n@rdi = args\n\
        + [1]:gpr64 = spill rdi\n+ rbx:gpr64 = reload [0]\n.roots %p@rbx, %p@[0]\ncall %p@[0]\n\
        + rax:gpr64 = move rbx\nret %p@rax, %n@[1]\nend";
    let module = read_module(input).unwrap();
    let verdict = |old: &str, new: &str| {
        assert!(result.contains(old));
        let allocation =
            read_result(&result.replace(old, new), &module).unwrap().remove(0).allocation;
        check(&module.target, &module.functions[0].function, &allocation).err().map(|it| it.fault)
    };
    assert_eq!(verdict("", ""), None);
    assert_eq!(verdict("%p@rbx, ", ""), Some(Fault::WrongValue));
    assert_eq!(verdict(", %p@[0]", ""), Some(Fault::MissingRoot));
    assert_eq!(verdict(".roots", ".roots %p@[1],"), Some(Fault::WrongRoot));
    assert_eq!(verdict("rbx", "rcx"), Some(Fault::WrongRoot));
    assert_eq!(verdict(".slot [0]", ".slot [0] {align 16}"), Some(Fault::NotAHome));
    assert_eq!(verdict("%p@[0], %n", "%p@[1], %n"), Some(Fault::AwayFromHome));
    assert_eq!(
        verdict("+ rax", "+ rcx:gpr64 = reload [1]\n+ [0]:gpr64 = spill rcx\n+ rax"),
        Some(Fault::Intrusion)
    );
}

#[test]
fn a_guard_with_thousands_of_operands_needs_no_reload() {
    let (target, mut function) =
        (chordal_text::builtin_target("x86-64").unwrap(), Function::default());
    let (int, plain) = (chordal::Class(0), Instruction::default());
    function.add_block(None);
    let values: Vec<Value> = (0..3000).map(|_| function.add_value(int)).collect();
    for &value in &values {
        function.add_inst(plain, [Operand::write(value, Constraint::Class(int))]);
    }
    let state = values.iter().map(|&value| Operand {
        value,
        role: Role::LateUse,
        constraint: Constraint::Any,
    });
    let guard = function.add_inst(plain, state);
    function.add_inst(Instruction { kind: Kind::Return, ..plain }, []);
    (function.references, function.safepoints) = (values, vec![guard]);
    let allocation = proved(&target, &function);
    assert_eq!((allocation.edits.len(), allocation.roots_at(guard).len()), (3000 - 15, 3000));
    assert!(allocation.places.contains(&Place::Slot(Slot(0))));
}

#[test]
fn an_explanation_accounts_for_the_cost_and_for_every_use() {
    let mut allocator = Allocator::default();
    for seed in 0..1500 {
        let case = [generate::case, generate::jit_case, generate::bundled_case][seed as usize % 3];
        let (target, function) = case(seed);
        let allocation = allocator.allocate(&target, &function).unwrap().clone();
        let explanation = allocator.explain(&target, &function);
        let (cost, total) = (
            explanation.charges.iter().map(|it| it.cost()),
            allocator.stats(&target, &function).cost,
        );
        assert!((cost.sum::<f64>() - total).abs() <= total * 1e-9, "seed {seed}");
        for (line, &what) in explanation.lines.iter().enumerate() {
            let Line::Inst(inst) = what else { continue };
            assert_ne!(allocation.forms[inst.index()], Form::Deleted);
            if explanation.piece(line).frequency == 0.0 || !function.bundles.is_empty() {
                continue;
            }
            let operands = function
                .operands(inst)
                .iter()
                .zip(&allocation.places[function.operand_range(inst)]);
            for (operand, place) in operands.filter(|it| !it.0.role.is_def()) {
                let is_shown = explanation.stays.iter().any(|stay| {
                    stay.halves.contains(&(2 * line)) && overlap(&target, stay.place, *place)
                });
                assert!(
                    is_shown || explanation.names[operand.value.index()].is_none(),
                    "seed {seed}"
                );
            }
        }
    }
}

fn overlap(target: &Target, a: Place, b: Place) -> bool {
    let (Place::Reg(a), Place::Reg(b)) = (a, b) else { return a == b };
    target.register(a).units.iter().any(|unit| target.register(b).units.contains(unit))
}
