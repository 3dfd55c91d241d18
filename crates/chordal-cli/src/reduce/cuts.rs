//! The ways to make a function smaller or plainer. A cut takes along whatever depends on it, so the
//! result is nearly always well formed.

use std::collections::{BTreeMap, BTreeSet};

use chordal::{
    Block, Bundle, Constraint, Edge, EdgeKind, Function, Id, Inst, Instruction, Operand, Saves,
    Set, Successor, Value,
};
use chordal_text::Names;

/// A function with its names.
pub type Named<'a> = (Function, Names<'a>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cut {
    /// One of [`TRAITS`].
    Trait(usize),
    Block(Block),
    Edge(Edge),
    /// A terminator stays, with no operands.
    Inst(Inst),
    /// Its definition and all its uses.
    Value(Value),
    Use(Inst, usize),
    /// A block that only jumps on is left out of the paths through it.
    Detour(Block),
    /// An instruction's kind, clobbers, pins and other forms.
    Attributes(Inst),
    Constraint(Inst, usize),
    /// An edge's kind and weight.
    EdgeAttributes(Edge),
}

const TRAITS: [fn(&mut Function); 10] = [
    |function| function.watched.clear(),
    |function| function.homes.clear(),
    |function| function.references.clear(),
    |function| function.safepoints.clear(),
    |function| function.bundles.clear(),
    |function| function.groups.clear(),
    |function| function.links = Default::default(),
    |function| function.saves = Saves::OnEntry,
    |function| function.callee_saved = Set::EMPTY,
    |function| function.reserved = Set::EMPTY,
];

/// Lists the cuts of one kind each, those that remove most first.
pub const KINDS: [fn(&Function) -> Vec<Cut>; 10] = [
    |_| (0..TRAITS.len()).map(Cut::Trait).collect(),
    |function| function.blocks().skip(1).map(Cut::Block).collect(),
    |function| function.all_edges().map(Cut::Edge).collect(),
    |function| function.all_insts().map(Cut::Inst).collect(),
    |function| defined(function).map(|it| Cut::Value(it.1)).collect(),
    |function| operands(function).map(|(inst, at)| Cut::Use(inst, at)).collect(),
    |function| function.blocks().skip(1).map(Cut::Detour).collect(),
    |function| function.all_insts().map(Cut::Attributes).collect(),
    |function| operands(function).map(|(inst, at)| Cut::Constraint(inst, at)).collect(),
    |function| function.all_edges().map(Cut::EdgeAttributes).collect(),
];

fn operands(function: &Function) -> impl Iterator<Item = (Inst, usize)> {
    function
        .all_insts()
        .flat_map(|inst| (0..function.operands(inst).len()).map(move |at| (inst, at)))
}

/// Each value that is defined, with the block and the instruction whose cuts would take it along.
fn defined(function: &Function) -> impl Iterator<Item = ([Cut; 2], Value)> {
    function.blocks().flat_map(move |block| {
        let params = function.params(block).iter().map(move |&it| ([Cut::Block(block); 2], it));
        params.chain(function.insts(block).flat_map(move |inst| {
            let defs = function.operands(inst).iter().filter(|operand| operand.role.is_def());
            defs.map(move |def| ([Cut::Block(block), Cut::Inst(inst)], def.value))
        }))
    })
}

pub fn apply<'a>((old, names): &Named<'a>, cuts: &[Cut]) -> Named<'a> {
    let mut cutter = Cutter {
        old,
        cuts: cuts.iter().copied().collect(),
        blocks: BTreeMap::new(),
        insts: BTreeMap::new(),
        operands: BTreeMap::new(),
    };
    cutter.spread();
    let mut new = cutter.body();
    cutter.carry_over(&mut new);
    let traits = TRAITS.iter().enumerate();
    traits.filter(|it| cutter.has(Cut::Trait(it.0))).for_each(|it| it.1(&mut new));
    let names = Names {
        mnemonics: kept(&names.mnemonics, cutter.insts.keys()),
        blocks: kept(&names.blocks, cutter.blocks.keys()),
        values: names.values.clone(),
        ..Names::default()
    };
    (new, names)
}

fn kept<'a, T: Clone, I: Id + 'a>(items: &[T], ids: impl Iterator<Item = &'a I>) -> Vec<T> {
    ids.filter_map(|id| items.get(id.index()).cloned()).collect()
}

struct Cutter<'a> {
    old: &'a Function,
    cuts: BTreeSet<Cut>,
    /// The new id or position of whatever stays.
    blocks: BTreeMap<Block, Block>,
    insts: BTreeMap<Inst, Inst>,
    operands: BTreeMap<(Inst, usize), usize>,
}

impl Cutter<'_> {
    fn has(&self, cut: Cut) -> bool {
        self.cuts.contains(&cut)
    }

    fn stays(&self, value: &Value) -> bool {
        !self.has(Cut::Value(*value))
    }

    /// The edge whose successor and arguments `edge` now has, unless it goes.
    fn onward(&self, edge: Edge) -> Option<Edge> {
        let to = self.old.successor(edge).block;
        let is_skipped = self.has(Cut::Detour(to)) && self.old.params(to).is_empty();
        let onward = self.old.edges(to).next().filter(|_| is_skipped).unwrap_or(edge);
        let is_cut =
            self.has(Cut::Edge(edge)) || self.has(Cut::Block(self.old.successor(onward).block));
        (!is_cut).then_some(onward)
    }

    /// Cuts the values whose definitions go, and the parameters that lose an argument.
    fn spread(&mut self) {
        let old = self.old;
        let lost = defined(old).filter(|(owners, _)| owners.iter().any(|&cut| self.has(cut)));
        self.cuts.extend(lost.map(|it| Cut::Value(it.1)).collect::<Vec<_>>());
        let blocks = old.blocks().filter(|&block| !self.has(Cut::Block(block)));
        let edges = blocks.flat_map(|block| old.edges(block)).filter_map(|edge| self.onward(edge));
        let mut receivers = BTreeMap::<Value, Vec<Value>>::new();
        for edge in edges {
            for (&arg, &param) in old.args(edge).iter().zip(old.params(old.successor(edge).block)) {
                receivers.entry(arg).or_default().push(param);
            }
        }
        let mut pending: Vec<Value> = old.values().filter(|value| !self.stays(value)).collect();
        while let Some(value) = pending.pop() {
            let params = receivers.remove(&value).unwrap_or_default().into_iter();
            pending.extend(params.filter(|&param| self.cuts.insert(Cut::Value(param))));
        }
    }

    fn body(&mut self) -> Function {
        let (old, mut new) = (self.old, Function::default());
        old.values().for_each(|value| _ = new.add_value(old.class(value)));
        let blocks: Vec<Block> = old.blocks().filter(|&it| !self.has(Cut::Block(it))).collect();
        self.blocks.extend(blocks.iter().copied().zip((0..).map(Block)));
        for block in blocks {
            new.add_block(old.frequency(block));
            old.params(block).iter().filter(|it| self.stays(it)).for_each(|&it| new.add_param(it));
            for inst in old.insts(block) {
                if !self.has(Cut::Inst(inst)) || old.insts(block).next_back() == Some(inst) {
                    let (instruction, operands) = self.instruction(inst);
                    self.insts.insert(inst, new.add_inst(instruction, operands));
                }
            }
            old.edges(block).for_each(|edge| self.edge(edge, &mut new));
        }
        new
    }

    fn edge(&self, edge: Edge, new: &mut Function) {
        let Some(onward) = self.onward(edge) else { return };
        let to = self.old.successor(onward).block;
        let mut successor = Successor { block: self.blocks[&to], ..*self.old.successor(edge) };
        if self.has(Cut::EdgeAttributes(edge)) {
            (successor.kind, successor.weight) = (EdgeKind::Splittable, None);
        }
        let args = self.old.args(onward).iter().zip(self.old.params(to));
        new.add_edge(successor, args.filter(|it| self.stays(it.1)).map(|it| *it.0));
    }

    fn instruction(&mut self, inst: Inst) -> (Instruction, Vec<Operand>) {
        let all = self.old.operands(inst).iter().copied().enumerate();
        let goes = |(at, it): &(usize, Operand)| {
            self.has(Cut::Inst(inst))
                || !self.stays(&it.value)
                || !it.role.is_def() && self.has(Cut::Use(inst, *at))
        };
        let kept: Vec<_> = all.filter(|it| !goes(it)).collect();
        self.operands.extend(kept.iter().zip(0..).map(|(it, new)| ((inst, it.0), new)));
        let moved = |at: u16| self.operands.get(&(inst, at.into())).map(|&new| new as u16);
        let operands = kept.iter().map(|&(at, operand)| {
            let constraint = match operand.constraint {
                _ if self.has(Cut::Constraint(inst, at)) => None,
                Constraint::Tied(source) => moved(source).map(Constraint::Tied),
                other => Some(other),
            };
            let own = Constraint::Class(self.old.class(operand.value));
            Operand { constraint: constraint.unwrap_or(own), ..operand }
        });
        let operands: Vec<Operand> = operands.collect();

        let mut own = *self.old.instruction(inst);
        let constraints = |all: &[Operand]| all.iter().map(|it| it.constraint).collect::<Vec<_>>();
        if constraints(&operands) != constraints(self.old.operands(inst)) {
            (own.remat, own.commutes, own.untied) = (None, None, None);
            if matches!(own.kind, chordal::Kind::Copy | chordal::Kind::Undef) {
                own.kind = chordal::Kind::Plain;
            }
        }
        (if self.has(Cut::Attributes(inst)) { Instruction::default() } else { own }, operands)
    }

    /// Gives `new` what the old function says beside its code.
    fn carry_over(&self, new: &mut Function) {
        let old = self.old;
        let values = |all: &[Value]| all.iter().copied().filter(|it| self.stays(it)).collect();
        let inst = |inst: &Inst| self.insts.get(inst).copied();
        (new.name, new.saves) = (old.name.clone(), old.saves);
        (new.reserved, new.callee_saved) = (old.reserved, old.callee_saved);
        (new.watched, new.references) = (values(&old.watched), values(&old.references));
        new.safepoints = old.safepoints.iter().filter_map(inst).collect();
        new.homes.clone_from(&old.homes);
        new.homes.iter_mut().for_each(|home| home.values = values(&home.values));
        new.links.clone_from(&old.links);
        new.links.callees.retain_mut(|it| inst(&it.inst).map(|new| it.inst = new).is_some());

        new.bundles.answers.clone_from(&old.bundles.answers);
        new.bundles.slots = kept(&old.bundles.slots, self.insts.keys());
        new.bundles.list.extend(old.bundles.list.iter().filter_map(|bundle| {
            let mut members = self.insts.range(bundle.first..=bundle.last).map(|it| *it.1);
            Some(Bundle { first: members.next()?, last: members.next_back()? })
        }));
        new.groups.clone_from(&old.groups);
        for variable in new.groups.iter_mut().flat_map(|group| &mut group.variables) {
            let moved = |it: &(Inst, usize)| Some((inst(&it.0)?, *self.operands.get(it)?));
            variable.operands = variable.operands.iter().filter_map(moved).collect();
        }
    }
}
