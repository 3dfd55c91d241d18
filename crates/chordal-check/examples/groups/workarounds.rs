//! What a compiler can do without groups, each at its best, and the best of all choices.

use std::collections::btree_map::{BTreeMap, Entry};
use std::error::Error;

use chordal::{Constraint, Function, Inst, Instruction, Operand, Reg, Target, Value};

use crate::Scales;
use crate::lay::{Case, MOST_GROUPS, POSITIONS, positions};

const GENERAL: [&str; 15] = [
    "r11", "r10", "r9", "r8", "rdi", "rsi", "rdx", "rcx", "rax", "rbx", "rbp", "r12", "r13", "r14",
    "r15",
];

/// For each group and position, one of [`GENERAL`].
type Table = [[usize; POSITIONS]; MOST_GROUPS];

fn named(target: &Target, name: &str) -> Reg {
    let position = target.registers().iter().position(|register| register.name == name);
    Reg(position.expect("the target is x86-64") as u16)
}

/// The tables that a back end's author might write down, not knowing where the members will be: the
/// registers that calls have least use for, or some that they keep. The groups share them, or do not.
fn usual_tables() -> impl Iterator<Item = Table> {
    let shared = [[0, 0, 1], [2, 2, 3], [8, 8, 7], [14, 14, 13]].map(|row| [row; MOST_GROUPS]);
    shared
        .into_iter()
        .chain([[[0, 0, 1], [2, 2, 3], [8, 8, 7]], [[0, 1, 2], [3, 7, 8], [14, 13, 12]]])
}

/// The cost with one table of registers for all functions: with the best of the usual ones, and with the
/// best that hindsight makes of that one or of the first.
pub fn best_fixed(scales: &mut Scales, cases: &[Case]) -> [f64; 2] {
    let total =
        |table| (cases.iter().map(|case| fixed_cost(scales, case, &table)).sum::<f64>(), table);
    let best = usual_tables().map(total).min_by(|a, b| a.0.total_cmp(&b.0));
    let (usual, table) = best.expect("there are some");
    let starts = usual_tables().take(1).filter(|&first| first != table).chain([table]);
    [usual, starts.map(|start| with_hindsight(scales, cases, start)).fold(usual, f64::min)]
}

/// Each entry in turn is given the register that is best for these very cases, until none changes.
fn with_hindsight(scales: &mut Scales, cases: &[Case], mut table: Table) -> f64 {
    let weigh = |case| {
        let floor = scales.weigh(&as_written(case));
        Weighed { case, floor, cost: fixed_cost(scales, case, &table) }
    };
    let mut all: Vec<Weighed> = cases.iter().map(weigh).collect();
    let entries = (0..MOST_GROUPS).flat_map(|group| (0..POSITIONS).map(move |at| (group, at)));
    let mut unchanged = 0;
    for (group, position) in entries.cycle() {
        unchanged += 1;
        all.sort_by(|a, b| b.excess().total_cmp(&a.excess()));
        let mut concerned: Vec<_> =
            all.iter_mut().filter(|it| it.case.has(group, position)).collect();
        for reg in 0..GENERAL.len() {
            let mut rival = table;
            rival[group][position] = reg;
            if rival != table && improves(scales, &mut concerned, &rival) {
                (table, unchanged) = (rival, 1);
            }
        }
        if unchanged == MOST_GROUPS * POSITIONS {
            break;
        }
    }
    all.iter().map(|it| it.cost).sum()
}

struct Weighed<'a> {
    case: &'a Case<'a>,
    /// Its cost [`as_written`].
    floor: f64,
    cost: f64,
}

impl Weighed<'_> {
    fn excess(&self) -> f64 {
        (self.cost - self.floor).max(0.0)
    }
}

/// Takes on the costs with `table` if they are less. It gives up once the cases that remain could not make
/// up for the loss even if their registers came free.
fn improves(scales: &mut Scales, cases: &mut [&mut Weighed], table: &Table) -> bool {
    let (mut loss, mut hope) = (0.0, cases.iter().map(|it| it.excess()).sum::<f64>());
    let costs = cases.iter().map_while(|it| {
        let cost = fixed_cost(scales, it.case, table);
        (loss, hope) = (loss + cost - it.cost, hope - it.excess());
        (loss < hope.max(0.0)).then_some(cost)
    });
    let costs: Vec<f64> = costs.collect();
    let is_better = costs.len() == cases.len() && loss < 0.0;
    cases.iter_mut().zip(costs).filter(|_| is_better).for_each(|(it, cost)| it.cost = cost);
    is_better
}

/// A case's function with any registers for its members, which are only kept from changing their form.
pub fn as_written(case: &Case) -> Function {
    with_constraints(case, |_, _, _, own| match own {
        Constraint::Foldable(class) => Constraint::Class(class),
        other => other,
    })
}

/// The least cost of a case with one group, over every choice of its registers.
pub fn best_of_all(scales: &mut Scales, case: &Case) -> f64 {
    let used: Vec<usize> = positions(case.function, case.groups[0][0]).map(|it| it.1).collect();
    let costs = (0..GENERAL.len().pow(used.len() as u32)).map(|mut number| {
        let mut table = Table::default();
        for &position in &used {
            (table[0][position], number) = (number % GENERAL.len(), number / GENERAL.len());
        }
        fixed_cost(scales, case, &table)
    });
    costs.fold(f64::INFINITY, f64::min)
}

fn fixed_cost(scales: &mut Scales, case: &Case, table: &Table) -> f64 {
    let target = &scales.target;
    let fixed = with_constraints(case, |group, position, value, _| {
        let whole = named(target, GENERAL[table[group][position]]);
        let class = target.class(case.function.class(value));
        let mut parts = target.register(whole).parts.iter().map(|part| part.reg);
        Constraint::Fixed(parts.find(|part| class.regs.contains(part)).unwrap_or(whole))
    });
    scales.weigh(&fixed)
}

/// A case's function with members that have one form, and the constraint that `new` gives for each
/// group, position, value and constraint.
fn with_constraints(
    case: &Case,
    new: impl Fn(usize, usize, Value, Constraint) -> Constraint,
) -> Function {
    rebuild(case, |function, group, inst| {
        let mut operands = case.function.operands(inst).to_vec();
        for (at, position) in positions(case.function, inst) {
            operands[at].constraint =
                new(group, position, operands[at].value, operands[at].constraint);
        }
        let own = *case.function.instruction(inst);
        function
            .add_inst(Instruction { remat: None, commutes: None, untied: None, ..own }, operands);
    })
}

/// The cost with two registers kept for the members alone, and values moved or loaded into them and
/// moved or stored out of them. Those that a callee saves are taken to need no saving.
pub fn best_reserved(scales: &mut Scales, cases: &[Case]) -> Result<f64, Box<dyn Error>> {
    let mut best = f64::INFINITY;
    for pair in [["r10", "r11"], ["r11", "r15"], ["r14", "r15"]] {
        let (mut total, mut sets) = (0.0, BTreeMap::new());
        for case in cases {
            let mut function =
                rebuild(case, |function, _, inst| through_moves(function, case, inst));
            if let Entry::Vacant(entry) = sets.entry(function.reserved) {
                let mut set = scales.target.set(function.reserved).clone();
                set.regs.extend(pair.map(|name| named(&scales.target, name)));
                entry.insert(scales.target.add_set(set)?);
            }
            function.reserved = sets[&function.reserved];
            total += scales.weigh(&function);
        }
        best = best.min(total);
    }
    Ok(best)
}

fn through_moves(function: &mut Function, case: &Case, inst: Inst) {
    let needs_frame = case.function.instruction(inst).needs_frame;
    let transfer = |function: &mut Function, operand: &Operand| {
        let constraint = Constraint::Foldable(case.function.class(operand.value));
        function.add_inst(Instruction::default(), [Operand { constraint, ..*operand }]);
    };
    let operands = case.function.operands(inst).iter();
    operands.clone().filter(|it| !it.role.is_def()).for_each(|input| transfer(function, input));
    function.add_inst(Instruction { needs_frame, ..Instruction::default() }, []);
    operands.filter(|it| it.role.is_def()).for_each(|result| transfer(function, result));
}

/// A copy of a case's function, to which `add` adds what stands for each member of each group.
fn rebuild(case: &Case, mut add: impl FnMut(&mut Function, usize, Inst)) -> Function {
    let (old, mut new) = (case.function, Function::default());
    (new.reserved, new.callee_saved, new.saves) = (old.reserved, old.callee_saved, old.saves);
    new.links.waiver = old.links.waiver;
    old.values().for_each(|value| _ = new.add_value(old.class(value)));
    for block in old.blocks() {
        new.add_block(old.frequency(block));
        old.params(block).iter().for_each(|&param| new.add_param(param));
        for inst in old.insts(block) {
            match case.groups.iter().position(|members| members.contains(&inst)) {
                Some(group) => add(&mut new, group, inst),
                None => {
                    _ = new.add_inst(*old.instruction(inst), old.operands(inst).iter().copied())
                }
            }
        }
        for edge in old.edges(block) {
            new.add_edge(*old.successor(edge), old.args(edge).iter().copied());
        }
    }
    new
}
