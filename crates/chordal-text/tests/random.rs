//! Random targets, functions and allocations survive the trip through text.

use chordal::module::Module;
use chordal::{Allocation, Allocator, Function, Id, Operand, Value};
use chordal_text::{Names, Writer, read_module, read_result, write_module};

/// Asserts that `read` is `original` with its values numbered anew, by `renumber`.
fn assert_same(original: &Function, read: &Function, renumber: impl Fn(Value) -> Value) {
    let all = |values: &[Value]| values.iter().map(|&value| renumber(value)).collect::<Vec<_>>();
    let mut expected = Function::default();
    expected.name = original.name.clone();
    (expected.reserved, expected.callee_saved) = (original.reserved, original.callee_saved);
    expected.saves = original.saves;
    expected.links = original.links.clone();
    expected.bundles = original.bundles.clone();
    expected.references = all(&original.references);
    expected.safepoints = original.safepoints.clone();
    expected.homes = original.homes.clone();
    expected.homes.iter_mut().for_each(|home| home.values = all(&home.values));
    expected.groups = original.groups.clone();
    expected.watched = all(&original.watched);
    read.values().for_each(|value| _ = expected.add_value(read.class(value)));
    for block in original.blocks() {
        expected.add_block(original.frequency(block));
        all(original.params(block)).into_iter().for_each(|param| expected.add_param(param));
        for inst in original.insts(block) {
            let operands = original.operands(inst).iter();
            let operands = operands.map(|&o| Operand { value: renumber(o.value), ..o });
            expected.add_inst(*original.instruction(inst), operands);
        }
        for edge in original.edges(block) {
            expected.add_edge(*original.successor(edge), all(original.args(edge)));
        }
    }
    assert_eq!(*read, expected);
}

#[test]
fn functions_and_their_allocations_come_back_the_same() {
    let (mut allocator, mut allocated) = (Allocator::default(), 0);
    allocator.options.live_ins = true;
    for seed in 0..1000 {
        println!("seed {seed}");
        let (target, function) = match seed % 4 {
            0 => chordal_check::generate::bundled_case(seed),
            1 => chordal_check::generate::jit_case(seed),
            _ => chordal_check::generate::case(seed),
        };
        let text = write_module(&target, std::slice::from_ref(&function));
        let module = read_module(&text).unwrap();
        let parsed = &module.functions[0];
        assert_eq!(module.target, target);

        // A value's default name is its old number.
        let mut numbers = vec![None; function.values().len()];
        for (value, name) in parsed.function.values().zip(&parsed.names.values) {
            let old = Value(name.parse().unwrap());
            assert_eq!(parsed.function.class(value), function.class(old));
            numbers[old.index()] = Some(value);
        }
        let renumber = |value: Value| numbers[value.index()].unwrap();
        assert_same(&function, &parsed.function, renumber);

        let Ok(allocation) = allocator.allocate(&target, &function) else { continue };
        let (writer, mut result) = (Writer::new(&target), String::new());
        writer.result_header(&mut result);
        writer.result(&mut result, &function, &Names::default(), allocation);
        let mut expected: Allocation = allocation.clone();
        expected.locations.iter_mut().for_each(|at| at.value = renumber(at.value));
        expected.roots.iter_mut().for_each(|root| root.value = renumber(root.value));
        expected.locations.sort_by_key(|at| (at.value, at.first));
        assert_eq!(read_result(&result, &module).unwrap()[0].allocation, expected);

        let replayed = allocator.allocate(&module.target, &parsed.function);
        assert_eq!(replayed, Ok(&expected), "the dump does not replay");
        allocated += 1;
    }
    assert!(allocated > 500, "only {allocated} functions were allocated");
}

#[test]
fn modules_come_back_the_same() {
    for seed in 0..100 {
        let (target, functions) = chordal_check::generate::module(seed);
        let text = write_module(&target, &functions);
        let module = read_module(&text).unwrap();
        let read = module.functions.iter().map(|parsed| &parsed.function);
        assert!(read.clone().map(|it| &it.links).eq(functions.iter().map(|it| &it.links)));

        let allocations = Module::new(&module.target, read).allocate(Default::default()).unwrap();
        let (writer, mut result) = (Writer::new(&target), String::new());
        writer.result_header(&mut result);
        for (parsed, allocation) in module.functions.iter().zip(&allocations) {
            writer.result(&mut result, &parsed.function, &parsed.names, allocation);
        }
        let results = read_result(&result, &module).unwrap();
        assert!(results.iter().map(|it| &it.allocation).eq(&allocations), "seed {seed}");
    }
}
