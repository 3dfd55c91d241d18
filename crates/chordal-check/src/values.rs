//! Proves that the function is in SSA form, and traces each copy back to the value that it copies.
//!
//! A copy's source dominates it, so the source cannot be defined anew between the copy and a use of
//! it. The two are therefore equal wherever the copy can be read, and need only one name.

use alloc::vec;
use alloc::vec::Vec;

use chordal::{Block, Edge, Function, Id, Inst, Kind, Site, Target, Value};

use crate::graph::{Graph, head};
use crate::violation::{Fault, Verdict};

/// What a value is, in terms of one that is no copy.
#[derive(Clone, Copy)]
pub(crate) struct Source {
    /// The value at the start of the chain of copies: the value itself, if it is no copy.
    pub name: Value,
    /// How many low bytes of `name` decide the value: the least size along the chain.
    pub bytes: u32,
}

#[derive(Clone, Copy)]
struct Definition {
    block: Block,
    /// The index of the first instruction that can read the value.
    ready: usize,
}

pub(crate) struct Values {
    definitions: Vec<Option<Definition>>,
    sources: Vec<Source>,
}

impl Values {
    pub fn new(target: &Target, function: &Function, graph: &Graph) -> Verdict<Self> {
        // A value that nothing mentions may have a class that does not exist.
        let size = |value| target.classes().get(function.class(value).index()).map(|c| c.size);
        let own = |name| Source { name, bytes: size(name).unwrap_or(0) };
        let mut values = Self {
            definitions: definitions(function)?,
            sources: function.values().map(own).collect(),
        };
        for &block in &graph.order {
            let reaches = |values: &Self, value, index, site| {
                let early = Fault::BadFunction("a definition does not dominate this use");
                early.at(site).of(value).unless(values.reaches(graph, value, block, index))
            };
            for inst in function.insts(block) {
                let operands = function.operands(inst);
                for (position, operand) in operands.iter().enumerate() {
                    if !operand.role.is_def() {
                        reaches(
                            &values,
                            operand.value,
                            inst.index(),
                            Site::Operand(inst, position),
                        )?;
                    }
                }
                if function.instruction(inst).kind == Kind::Copy {
                    let from = values.source(operands[1].value);
                    let copy = &mut values.sources[operands[0].value.index()];
                    *copy = Source { name: from.name, bytes: from.bytes.min(copy.bytes) };
                }
            }
            for edge in function.edges(block) {
                for &arg in function.args(edge) {
                    reaches(&values, arg, usize::MAX, Site::Edge(edge))?;
                }
            }
        }
        Ok(values)
    }

    pub fn source(&self, value: Value) -> Source {
        self.sources[value.index()]
    }

    /// The arguments of `edge`, sorted by name, each with its parameter.
    pub fn passed(&self, function: &Function, edge: Edge) -> Vec<(Source, Value)> {
        let params = function.params(function.successor(edge).block).iter().copied();
        let mut pairs: Vec<_> =
            function.args(edge).iter().map(|&arg| self.source(arg)).zip(params).collect();
        pairs.sort_unstable_by_key(|(arg, _)| arg.name);
        pairs
    }

    pub fn defining_block(&self, value: Value) -> Option<Block> {
        self.definitions[value.index()].map(|definition| definition.block)
    }

    /// Whether `value` is defined on every path to `inst`, which is reachable.
    pub fn is_defined_before(&self, graph: &Graph, value: Value, inst: Inst) -> bool {
        self.reaches(graph, value, graph.block_of(inst), inst.index())
    }

    fn reaches(&self, graph: &Graph, value: Value, block: Block, index: usize) -> bool {
        self.definitions[value.index()].is_some_and(|def| {
            if def.block == block { def.ready <= index } else { graph.dominates(def.block, block) }
        })
    }
}

fn definitions(function: &Function) -> Verdict<Vec<Option<Definition>>> {
    let mut definitions = vec![None; function.values().len()];
    for block in function.blocks() {
        let mut define = |value: Value, ready, site| {
            let is_new = definitions[value.index()].replace(Definition { block, ready }).is_none();
            Fault::BadFunction("a value is defined twice").at(site).of(value).unless(is_new)
        };
        for &param in function.params(block) {
            define(param, head(function, block).index(), Site::Block(block))?;
        }
        for inst in function.insts(block) {
            for (position, operand) in function.operands(inst).iter().enumerate() {
                if operand.role.is_def() {
                    define(operand.value, inst.index() + 1, Site::Operand(inst, position))?;
                }
            }
        }
    }
    Ok(definitions)
}
