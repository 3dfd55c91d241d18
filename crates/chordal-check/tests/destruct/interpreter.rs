//! Runs a function and its destruction side by side, down random paths.

use chordal::{Block, Destruction, Function, Id, Kind, Point};
use fastrand::Rng;

/// A number that stands for the result of one run of one instruction, or nothing in particular.
type Datum = Option<u32>;

/// Whether some use is seen to read another value than it does in SSA form.
pub fn misreads(function: &Function, destruction: &Destruction, seed: u64) -> bool {
    let mut rng = Rng::with_seed(seed);
    (0..8).any(|_| misreads_on_a_path(function, destruction, &mut rng))
}

fn misreads_on_a_path(function: &Function, destruction: &Destruction, rng: &mut Rng) -> bool {
    let mut values: Vec<Datum> = vec![None; function.values().len()];
    let mut registers: Vec<Datum> = vec![None; destruction.classes.len()];
    let run_copies = |registers: &mut [Datum], at| {
        for copy in destruction.copies.iter().filter(|copy| copy.at == at) {
            registers[copy.to.index()] = registers[copy.from.index()];
        }
    };
    let (mut block, mut fresh) = (Block(0), 0..);
    for _ in 0..24 {
        for inst in function.insts(block) {
            run_copies(&mut registers, Point::Before(inst));
            let operands = function.operands(inst);
            let is_deleted = destruction.deleted.contains(&inst);
            let is_wrong = |operand: &chordal::Operand| {
                let wanted = values[operand.value.index()];
                !operand.role.is_def()
                    && wanted.is_some()
                    && registers[destruction.operand(operand).index()] != wanted
            };
            if !is_deleted && operands.iter().any(is_wrong) {
                return true;
            }
            for def in operands.iter().filter(|operand| operand.role.is_def()) {
                let (value, register) = match function.instruction(inst).kind {
                    Kind::Copy => (
                        values[operands[1].value.index()],
                        registers[destruction.operand(&operands[1]).index()],
                    ),
                    Kind::Undef => (None, None),
                    _ => [fresh.next(); 2].into(),
                };
                values[def.value.index()] = value;
                if !is_deleted {
                    registers[destruction.operand(def).index()] = register;
                }
            }
        }
        let Some(edge) = rng.choice(function.edges(block)) else { break };
        run_copies(&mut registers, Point::Edge(edge));
        block = function.successor(edge).block;
        let args: Vec<Datum> = function.args(edge).iter().map(|arg| values[arg.index()]).collect();
        function
            .params(block)
            .iter()
            .zip(args)
            .for_each(|(param, arg)| values[param.index()] = arg);
    }
    false
}
