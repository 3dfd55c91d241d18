//! Proves that a function in SSA form means what one with variables does.
//!
//! Both run side by side on sets of facts of the form "this value is what this variable holds", until
//! the set at the head of each block is stable. A value that is defined once must keep its name.

use alloc::collections::BTreeSet;
use alloc::vec;
use alloc::vec::Vec;

use chordal::{Block, Function, Id, Operand, Site, Target, Value};

use crate::fixpoint::{self, Meet};
use crate::graph::Graph;
use crate::input;
use crate::values::Values;
use crate::violation::{Fault, Verdict};

/// Each variable, with a value that it holds.
#[derive(Clone, Default)]
struct Holdings(BTreeSet<(Value, Value)>);

impl Meet for Holdings {
    fn meet(&mut self, other: &Self) -> bool {
        let known = self.0.len();
        self.0.retain(|fact| other.0.contains(fact));
        self.0.len() < known
    }
}

struct Proof<'a> {
    function: &'a Function,
    ssa: &'a Function,
    /// For each of `function`'s values, how often it is defined.
    definitions: Vec<usize>,
}

pub(crate) fn prove(target: &Target, function: &Function, ssa: &Function) -> Verdict {
    input::check(target, function)?;
    input::check(target, ssa)?;
    same_shape(function, ssa)?;
    let graph = Graph::new(ssa);
    Values::new(target, ssa, &graph)?;

    let mut definitions = vec![0; function.values().len()];
    let defs = function.all_operands().iter().filter(|it| it.role.is_def()).map(|it| &it.value);
    for value in defs.chain(function.blocks().flat_map(|block| function.params(block))) {
        definitions[value.index()] += 1;
    }
    let proof = Proof { function, ssa, definitions };
    fixpoint::solve(ssa, &graph, |block, holdings, arrive| proof.block(block, holdings, arrive))
}

/// Checks that the two differ only in their values, and in parameters that the second has at the end.
fn same_shape(function: &Function, ssa: &Function) -> Verdict {
    let differs = Fault::BadAllocation("the SSA form differs in more than its values");
    differs.at(Site::Function).unless(function.blocks() == ssa.blocks())?;
    let [old, new] = [function, ssa].map(|it| it.references.iter().collect::<BTreeSet<_>>());
    let is_like = |a: &Value, b: &Value| {
        function.class(*a) == ssa.class(*b) && old.contains(a) == new.contains(b)
    };
    let is_same = |(a, b): (&Operand, &Operand)| {
        (a.role, a.constraint) == (b.role, b.constraint) && is_like(&a.value, &b.value)
    };
    function.blocks().try_for_each(|block| {
        let (old, new) = (function.params(block), ssa.params(block));
        differs.at(Site::Block(block)).unless(
            old.len() <= new.len()
                && old.iter().zip(new).all(|(a, b)| is_like(a, b))
                && function.insts(block) == ssa.insts(block)
                && function.edges(block) == ssa.edges(block)
                && function
                    .edges(block)
                    .all(|edge| function.successor(edge) == ssa.successor(edge))
                && function.insts(block).all(|inst| {
                    function.instruction(inst) == ssa.instruction(inst)
                        && function.operand_range(inst) == ssa.operand_range(inst)
                        && function.operands(inst).iter().zip(ssa.operands(inst)).all(is_same)
                }),
        )
    })
}

impl Proof<'_> {
    fn block(
        &self,
        block: Block,
        mut holdings: Holdings,
        arrive: &mut dyn FnMut(Block, Holdings),
    ) -> Verdict {
        let Self { function, ssa, .. } = self;
        for (&variable, &value) in function.params(block).iter().zip(ssa.params(block)) {
            self.write(&mut holdings, variable, value, Site::Block(block))?;
        }
        for inst in function.insts(block) {
            let pairs = function.operands(inst).iter().zip(ssa.operands(inst)).enumerate();
            for (position, (old, new)) in pairs.clone().filter(|(_, it)| !it.0.role.is_def()) {
                self.read(&holdings, old.value, new.value, Site::Operand(inst, position))?;
            }
            for (position, (old, new)) in pairs.filter(|(_, it)| it.0.role.is_def()) {
                self.write(&mut holdings, old.value, new.value, Site::Operand(inst, position))?;
            }
        }
        for edge in function.edges(block) {
            let (to, args) = (function.successor(edge).block, ssa.args(edge));
            for (&variable, &value) in function.args(edge).iter().zip(args) {
                self.read(&holdings, variable, value, Site::Edge(edge))?;
            }
            let mut arriving = BTreeSet::new();
            for &(variable, value) in &holdings.0 {
                let taken = args.iter().zip(ssa.params(to)).filter(|(arg, _)| **arg == value);
                let stays = (!ssa.params(to).contains(&value)).then_some(value);
                arriving
                    .extend(taken.map(|(_, &param)| param).chain(stays).map(|it| (variable, it)));
            }
            arrive(to, Holdings(arriving));
        }
        Ok(())
    }

    fn is_variable(&self, value: Value) -> bool {
        self.definitions[value.index()] > 1
    }

    fn read(&self, holdings: &Holdings, variable: Value, value: Value, site: Site) -> Verdict {
        Fault::WrongVersion.at(site).of(value).unless(match self.is_variable(variable) {
            true => holdings.0.contains(&(variable, value)),
            false => variable == value,
        })
    }

    fn write(&self, holdings: &mut Holdings, variable: Value, value: Value, site: Site) -> Verdict {
        if !self.is_variable(variable) {
            return Fault::WrongVersion.at(site).of(value).unless(variable == value);
        }
        holdings.0.retain(|fact| fact.0 != variable && fact.1 != value);
        holdings.0.insert((variable, value));
        Ok(())
    }
}
