//! Places the copies that coalescing has left.
//!
//! The copies of a critical edge go before the terminator if they harm no other edge and cost no more
//! there than in a new block with its jump. All the edges that a block serves in this way, the hard
//! ones included, make one parallel copy, so what they have in common is copied once.

use alloc::vec::Vec;
use core::ops::Range;

use super::classes::VRegs;
use super::sequence::{Sequencer, Wish, settle};
use super::{Destruction, Given, Transfer, VReg, source};
use crate::allocation::Point;
use crate::analyse::{DEAD, Entry, Spot, Var, weight};
use crate::error::{Fault, Problem, Site};
use crate::ids::{Block, Edge, Table};

#[derive(Default)]
pub(super) struct Placer {
    sequencer: Sequencer,
    wishes: Vec<Wish>,
    /// For each edge, whether its copies go before the terminator.
    is_early: Table<Edge, bool>,
    /// The current block's critical edges that need copies, each with their cost where they now are.
    candidates: Vec<(Edge, f32)>,
    on_edges: Vec<Transfer>,
}

struct Scene<'a> {
    given: &'a Given<'a>,
    vregs: &'a VRegs,
}

impl Placer {
    pub fn run(
        &mut self,
        given: &Given,
        vregs: &VRegs,
        result: &mut Destruction,
    ) -> Result<(), Fault> {
        let (function, flow) = (given.facts.function, given.facts.flow);
        result.copies.clear();
        if !vregs.has_copies {
            return Ok(());
        }
        let scene = &Scene { given, vregs };
        self.on_edges.clear();
        self.is_early.clear();
        self.is_early.extend(flow.edges.iter().map(|e| matches!(e.spot, Spot::Tail | Spot::Hard)));
        for block in function.blocks().filter(|&block| flow.is_reachable(block)) {
            self.block(scene, block, result).map_err(|problem| (Site::Block(block), problem))?;
        }
        result.copies.append(&mut self.on_edges);
        Ok(())
    }

    fn block(
        &mut self,
        scene: &Scene,
        block: Block,
        result: &mut Destruction,
    ) -> Result<(), Problem> {
        let facts = scene.given.facts;
        let (function, flow) = (facts.function, facts.flow);
        self.wishes.clear();
        match *flow.preds(block) {
            [edge] => self.wishes.extend(scene.along(edge)),
            _ => self.wishes.extend(scene.at_head(block)),
        }
        self.emit(scene, Point::Before(function.first_inst(block)), result)?;

        self.choose_early_edges(scene, block);
        self.wishes.clear();
        for edge in flow.succs(block).filter(|&edge| self.is_early[edge]) {
            self.wishes.extend(scene.along(edge));
        }
        self.emit(scene, Point::Before(function.terminator(block)), result)?;

        for at in 0..self.candidates.len() {
            let edge = self.candidates[at].0;
            if !self.is_early[edge] {
                self.wishes.clear();
                self.wishes.extend(scene.along(edge));
                self.emit(scene, Point::Edge(edge), result)?;
            }
        }
        Ok(())
    }

    fn emit(&mut self, scene: &Scene, at: Point, result: &mut Destruction) -> Result<(), Problem> {
        if !settle(&mut self.wishes) {
            return Err(Problem::Unsatisfiable);
        }
        let class =
            |register: VReg| scene.given.facts.target.class(result.classes[register.0 as usize]);
        if let Some(class) = self.wishes.iter().map(|wish| class(wish.to)).find(|c| c.uncopyable) {
            return Err(Problem::Uncopyable { class: class.name.clone() });
        }
        let out =
            if matches!(at, Point::Edge(_)) { &mut self.on_edges } else { &mut result.copies };
        self.sequencer
            .run(&self.wishes, &mut result.classes, |from, to| out.push(Transfer { at, from, to }));
        Ok(())
    }

    fn choose_early_edges(&mut self, scene: &Scene, block: Block) {
        let facts = scene.given.facts;
        let (flow, costs) = (facts.flow, facts.target.costs());
        let (copy, jump) = (f32::from(costs.copy), f32::from(costs.jump));
        self.candidates.clear();
        for edge in flow.succs(block).filter(|&edge| flow.edges[edge].spot == Spot::Split) {
            let copies = scene.along(edge).filter(Wish::is_copy).count() as f32;
            if copies > 0.0 {
                self.candidates
                    .push((edge, weight(flow.edges[edge].frequency) * (copies * copy + jump)));
            }
        }
        if !scene.given.coalesce {
            return;
        }
        let each = weight(flow.frequency(block)) * copy;
        let all = 0..self.candidates.len();
        all.clone().for_each(|at| self.try_early(scene, block, at..at + 1, each));
        // Edges that want the same copies may pay together where none does alone.
        if all.len() > 1 && self.candidates.iter().any(|&(edge, _)| !self.is_early[edge]) {
            self.try_early(scene, block, all, each);
        }
    }

    /// Moves the copies of some candidates before the terminator, where they cost `each`, if that is
    /// right and no dearer.
    fn try_early(&mut self, scene: &Scene, block: Block, some: Range<usize>, each: f32) {
        let (facts, some) = (scene.given.facts, &mut self.candidates[some]);
        self.wishes.clear();
        self.wishes.extend(some.iter().flat_map(|&(edge, _)| scene.along(edge)));
        let agree = settle(&mut self.wishes);
        let cost = self.wishes.len() as f32 * each;
        if !agree || cost > some.iter().map(|candidate| candidate.1).sum() {
            return;
        }
        let is_result = |register| scene.results(block).any(|result| result == register);
        if self.wishes.iter().any(|wish| is_result(wish.from) || is_result(wish.to)) {
            return;
        }
        // What the terminator and the other edges read must stay as it is.
        self.wishes.clear();
        self.wishes.extend(scene.terminator_reads(block));
        for edge in facts.flow.succs(block) {
            let is_early = self.is_early[edge] || some.binary_search_by_key(&edge, |c| c.0).is_ok();
            let needed = scene.carried(edge).filter(|wish| !facts.code.ends(block, wish.value));
            self.wishes.extend(
                needed.map(|wish| if is_early { wish } else { Wish { to: wish.from, ..wish } }),
            );
        }
        if settle(&mut self.wishes) {
            let share = cost / some.len() as f32;
            some.iter_mut().for_each(|(edge, cost)| (self.is_early[*edge], *cost) = (true, share));
        }
    }
}

impl Scene<'_> {
    fn wish(&self, var: Var, from: VReg, to: VReg) -> Wish {
        Wish { to, value: self.given.origins.of(var), from }
    }

    /// The entries of a block that may be copied into: the parameters, or all if a terminator's
    /// result may be moving to its own register.
    fn open_entries(&self, block: Block) -> impl Iterator<Item = Entry> {
        let facts = self.given.facts;
        let count = if self.vregs.has_births { usize::MAX } else { facts.code.params(block).len() };
        facts.live.span(block).ids().take(count)
    }

    fn at_head(&self, block: Block) -> impl Iterator<Item = Wish> {
        self.open_entries(block).filter_map(|entry| {
            let info = &self.given.facts.live.entries[entry];
            let to = self.vregs.of(info.var);
            (info.first != DEAD)
                .then(|| self.wish(info.var, self.vregs.carrier(entry).unwrap_or(to), to))
        })
    }

    fn crossing(&self, edge: Edge, entry: Entry) -> Option<Wish> {
        let facts = self.given.facts;
        let info = Some(&facts.live.entries[entry]).filter(|info| info.first != DEAD)?;
        let arg = source(facts, edge, entry)?;
        let birth =
            self.vregs.birth(arg).filter(|_| facts.var(arg).block == facts.flow.edges[edge].from);
        let to = self.vregs.carrier(entry).unwrap_or(self.vregs.of(info.var));
        Some(self.wish(arg, birth.unwrap_or(self.vregs.of(arg)), to))
    }

    /// What `edge` may have to copy.
    fn along(&self, edge: Edge) -> impl Iterator<Item = Wish> {
        let entries = self.open_entries(self.given.facts.flow.edges[edge].to);
        entries.filter_map(move |entry| self.crossing(edge, entry))
    }

    /// All that crosses `edge`.
    fn carried(&self, edge: Edge) -> impl Iterator<Item = Wish> {
        let facts = self.given.facts;
        let entries = facts.live.span(facts.flow.edges[edge].to).ids();
        entries.filter_map(move |entry| self.crossing(edge, entry))
    }

    fn terminator_vars(&self, block: Block, defined: bool) -> impl Iterator<Item = Var> {
        let code = self.given.facts.code;
        let ops = code.ops(&code.steps[code.terminator(block)]).iter();
        ops.filter(move |op| op.role.is_def() == defined).map(|op| op.var)
    }

    fn terminator_reads(&self, block: Block) -> impl Iterator<Item = Wish> {
        self.terminator_vars(block, false)
            .map(|var| self.wish(var, self.vregs.of(var), self.vregs.of(var)))
    }

    /// The registers that a block's terminator writes.
    fn results(&self, block: Block) -> impl Iterator<Item = VReg> {
        self.terminator_vars(block, true)
            .map(|var| self.vregs.birth(var).unwrap_or(self.vregs.of(var)))
    }
}
