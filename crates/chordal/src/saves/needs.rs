//! Which blocks need each callee-saved register, and which need the frame.
//!
//! A block needs a register that it touches, or that carries something through it. It needs the frame
//! if it calls, needs a register, touches a slot, or lies between a store and a load.

use alloc::vec::Vec;
use core::hint::select_unpredictable as select;

use crate::allocation::{Action, Allocation, Edit, Form, Place, Point};
use crate::analyse::{Facts, Spot};
use crate::function::Kind;
use crate::ids::{Block, Class, Edge, Id, Inst, Reg, Set, Table};
use crate::target::cells::{Bank, Cells};

/// A bit for each of [`Needs::registers`], and [`FRAME`].
pub(super) type Resources = u64;
pub(super) const FRAME: Resources = 1 << 63;

pub(super) struct Saved {
    pub reg: Reg,
    pub class: Class,
    bank: Bank,
    cells: Cells,
}

/// What a stretch of code does to the resources. The frame is read by a load from any slot, and is
/// never overwritten as a whole.
#[derive(Clone, Copy, Default)]
struct Effect {
    touched: Resources,
    read_first: Resources,
    overwritten: Resources,
    stores: bool,
    /// The host's own data may be in the frame from here on.
    holds_frame: bool,
}

impl Effect {
    #[inline]
    fn read(&mut self, resources: Resources) {
        self.touched |= resources;
        self.read_first |= resources & !self.overwritten;
    }

    #[inline]
    fn store(&mut self) {
        self.touched |= FRAME;
        self.stores = true;
    }
}

/// The resources that a register or a slot has a part of, and those that it has all of.
#[derive(Clone, Copy, Default)]
struct Share {
    some: Resources,
    all: Resources,
}

#[derive(Default)]
pub(super) struct Needs {
    /// The callee-saved registers that are neither reserved nor waived.
    pub registers: Vec<Saved>,
    pub blocks: Table<Block, Resources>,
    pub anywhere: Resources,
    /// What a return itself needs, so that only the host can release it.
    pub at_return: Resources,
    /// Of the registers that have come up so far, which are `known`.
    shares: Table<Reg, Option<Share>>,
    known: Vec<Reg>,
    effects: Table<Block, Effect>,
    /// The edges that have code of their own, sorted.
    edges: Vec<(Edge, Effect)>,
    live_in: Table<Block, Resources>,
}

impl Needs {
    pub fn compute(&mut self, facts: &Facts, allocation: &Allocation) {
        self.registers.clear();
        for &reg in &facts.target.set(facts.function.callee_saved).regs {
            let class = facts.cells.widest[reg].expect("validated");
            let (bank, cells) = (facts.class(class).bank, facts.cells.regs[reg]);
            let is_free = cells & !facts.usable(class) == 0 || !is_reserved(facts, reg);
            if is_free && !allocation.waived.contains(&reg) {
                self.registers.push(Saved { reg, class, bank, cells });
            }
        }
        self.known.drain(..).for_each(|reg| self.shares[reg] = None);
        self.shares.resize(facts.cells.regs.len(), None);
        self.scan(facts, allocation);
        self.find_live_ins(facts);
        self.spread(facts);
    }

    #[inline]
    pub fn overlapping(&self, bank: Bank, cells: Cells) -> Resources {
        self.select(|saved| saved.bank == bank && saved.cells & cells != 0)
    }

    #[inline]
    fn select(&self, is_chosen: impl Fn(&Saved) -> bool) -> Resources {
        self.registers
            .iter()
            .enumerate()
            .fold(0, |all, (bit, saved)| all | u64::from(is_chosen(saved)) << bit)
    }

    #[inline]
    pub fn covered(&self, facts: &Facts, set: Set) -> Resources {
        if !facts.cells.matters(set) {
            return 0;
        }
        self.select(|saved| facts.cells.covered(set, saved.class) & saved.cells != 0)
    }

    #[inline(always)]
    fn share(&mut self, facts: &Facts, reg: Reg) -> Share {
        self.shares[reg].unwrap_or_else(|| self.learn_share(facts, reg))
    }

    #[cold]
    fn learn_share(&mut self, facts: &Facts, reg: Reg) -> Share {
        let cells = facts.cells.regs[reg];
        let share = facts.cells.widest[reg].map_or(Share::default(), |class| {
            let bank = facts.class(class).bank;
            let all = self.select(|saved| saved.bank == bank && saved.cells & !cells == 0);
            Share { some: self.overlapping(bank, cells), all }
        });
        self.known.push(reg);
        *self.shares[reg].insert(share)
    }

    #[inline]
    fn access(&mut self, facts: &Facts, effect: &mut Effect, reg: Reg, is_write: bool) {
        let Share { some, all } = self.share(facts, reg);
        if is_write {
            effect.touched |= some;
            effect.overwritten |= all;
        } else {
            effect.read(some);
        }
    }

    fn scan(&mut self, facts: &Facts, allocation: &Allocation) {
        let function = facts.function;
        self.effects.clear();
        self.at_return = 0;
        let mut edits = allocation.edits.iter().peekable();
        for block in function.blocks() {
            let mut effect = Effect::default();
            for inst in function.insts(block) {
                while let Some(edit) = edits.next_if(|edit| edit.at == Point::Before(inst)) {
                    self.add_edit(facts, &mut effect, edit);
                }
                if allocation.forms[inst.index()] != Form::Deleted
                    || function.instruction(inst).pinned != Set::EMPTY
                {
                    self.add_inst(facts, allocation, &mut effect, inst);
                }
            }
            // What an edge destroys, or finds pinned, is lost before any code on it can run.
            if facts.code.steps[facts.code.terminator(block)].is_pinned {
                for set in function.edges(block).flat_map(|edge| facts.edge_bars(edge)) {
                    effect.touched |= self.covered(facts, set);
                }
            }
            self.effects.push(if facts.flow.is_reachable(block) {
                effect
            } else {
                Effect::default()
            });
        }
        self.edges.clear();
        for edit in edits {
            let Point::Edge(edge) = edit.at else { continue };
            let mut effect =
                self.edges.pop_if(|last| last.0 == edge).map(|last| last.1).unwrap_or_default();
            self.add_edit(facts, &mut effect, edit);
            self.edges.push((edge, effect));
        }
    }

    #[inline]
    fn add_inst(
        &mut self,
        facts: &Facts,
        allocation: &Allocation,
        effect: &mut Effect,
        inst: Inst,
    ) {
        let instruction = facts.function.instruction(inst);
        let places = &allocation.places[facts.function.operand_range(inst)];
        let is_deleted = allocation.forms[inst.index()] == Form::Deleted;
        let mut own =
            Effect { touched: self.covered(facts, instruction.pinned), ..Effect::default() };
        for (operand, &place) in
            facts.function.operands(inst).iter().zip(places).filter(|_| !is_deleted)
        {
            let is_def = operand.role.is_def();
            let Share { some, all } = match place {
                Place::Reg(_) if is_def & (instruction.kind == Kind::Return) => continue,
                Place::Reg(reg) => self.share(facts, reg),
                Place::Slot(_) => {
                    own.stores |= is_def;
                    Share { some: FRAME, all: 0 }
                }
                Place::None => continue,
            };
            // Reads come first, whatever the order of the operands.
            own.touched |= some;
            own.read_first |= select(is_def, 0, some);
            own.overwritten |= select(is_def, all, 0);
        }
        let needs_frame = instruction.needs_frame && !is_deleted;
        if instruction.kind == Kind::Return {
            self.at_return |= own.touched | if needs_frame { FRAME } else { 0 };
        } else if !is_deleted {
            own.touched |= self.covered(facts, instruction.clobbers);
        }
        if needs_frame || matches!(instruction.kind, Kind::Call | Kind::CallTwice) {
            own.touched |= FRAME;
        }
        effect.read(own.read_first);
        effect.touched |= own.touched;
        effect.overwritten |= own.overwritten;
        effect.stores |= own.stores;
        effect.holds_frame |= needs_frame;
    }

    #[inline]
    fn add_edit(&mut self, facts: &Facts, effect: &mut Effect, edit: &Edit) {
        match edit.action {
            Action::Move { from, to, .. } => {
                self.access(facts, effect, from, false);
                self.access(facts, effect, to, true);
            }
            Action::Spill { from, .. } => {
                self.access(facts, effect, from, false);
                effect.store();
            }
            Action::Reload { to, .. } => {
                effect.read(FRAME);
                self.access(facts, effect, to, true);
            }
            Action::Remat { inst, to, inputs } => {
                for input in inputs.into_iter().flatten() {
                    self.access(facts, effect, input, false);
                }
                self.access(facts, effect, to, true);
                let instruction = facts.function.instruction(inst);
                effect.touched |= self.covered(facts, instruction.clobbers);
                if instruction.needs_frame && instruction.kind != Kind::Undef {
                    (effect.touched, effect.holds_frame) = (effect.touched | FRAME, true);
                }
            }
            Action::Save { .. }
            | Action::Restore { .. }
            | Action::OpenFrame
            | Action::CloseFrame => {}
        }
    }

    /// Whether what `resources` hold on entering `block` is read later, and so is sure to be kept.
    pub fn carries(&self, block: Block, resources: Resources) -> bool {
        self.live_in[block] & self.blocks[block] & resources == resources
    }

    pub fn has_code(&self, edge: Edge) -> bool {
        self.edges.binary_search_by_key(&edge, |item| item.0).is_ok()
    }

    fn on_edge(&self, edge: Edge) -> Effect {
        let position = self.edges.binary_search_by_key(&edge, |item| item.0);
        position.map(|position| self.edges[position].1).unwrap_or_default()
    }

    /// What is read after `block` before it is overwritten.
    fn live_out(&self, facts: &Facts, block: Block) -> Resources {
        facts.flow.succs(block).fold(0, |all, edge| {
            let (along, live) = (&facts.flow.edges[edge], self.live_in[facts.flow.edges[edge].to]);
            let effect =
                if along.spot == Spot::Split { self.on_edge(edge) } else { Effect::default() };
            all | effect.read_first | live & !effect.overwritten
        })
    }

    fn find_live_ins(&mut self, facts: &Facts) {
        self.live_in.reset(self.effects.len(), 0);
        let mut changed = true;
        while core::mem::take(&mut changed) {
            for &block in facts.flow.order[..facts.flow.reachable].iter().rev() {
                let effect = &self.effects[block];
                let live = effect.read_first | self.live_out(facts, block) & !effect.overwritten;
                let is_new = core::mem::replace(&mut self.live_in[block], live) != live;
                let preds = facts.flow.preds(block);
                changed |=
                    is_new && preds.last().is_some_and(|&edge| facts.flow.edges[edge].is_back);
            }
        }
    }

    /// Carries `stores` and `holds_frame` forward, and sums up.
    fn spread(&mut self, facts: &Facts) {
        let flow = facts.flow;
        for &(edge, own) in &self.edges {
            let (from, to) = (flow.edges[edge].from, flow.edges[edge].to);
            // Either end can see to an edge's needs. One that has them anyway is best.
            let onward =
                (self.live_in[to] & !FRAME) | if own.stores || own.holds_frame { FRAME } else { 0 };
            self.effects[from].touched |= own.touched & !onward;
            let after = &mut self.effects[to];
            after.touched |= own.touched & onward;
            after.stores |= own.stores;
            after.holds_frame |= own.holds_frame;
        }
        let mut changed = true;
        while core::mem::take(&mut changed) {
            for &block in &flow.order[..flow.reachable] {
                let Effect { stores, holds_frame, .. } = self.effects[block];
                for along in flow.succs(block).map(|edge| &flow.edges[edge]) {
                    let after = &mut self.effects[along.to];
                    changed |= along.is_back
                        && (stores && !after.stores || holds_frame && !after.holds_frame);
                    after.stores |= stores;
                    after.holds_frame |= holds_frame;
                }
            }
        }
        self.blocks.reset(flow.blocks.len(), 0);
        self.anywhere = 0;
        for &block in &flow.order[..flow.reachable] {
            let (effect, live) = (&self.effects[block], self.live_in[block]);
            let needed = effect.touched | live & if effect.stores { !0 } else { !FRAME };
            self.blocks[block] = needed | if needed != 0 || effect.holds_frame { FRAME } else { 0 };
            self.anywhere |= self.blocks[block];
        }
    }
}

/// Cells cannot tell this exactly, since a tuple may have only cells that reserved ones have too.
fn is_reserved(facts: &Facts, reg: Reg) -> bool {
    let (target, set) = (facts.target, facts.target.set(facts.function.reserved));
    let mut units = set.regs.iter().flat_map(|&other| &target.register(other).units);
    let spares = |&whole: &Reg| {
        whole == reg || target.register(whole).parts.iter().any(|part| part.reg == reg)
    };
    units.any(|unit| target.register(reg).units.contains(unit)) && !set.except.iter().any(spares)
}
