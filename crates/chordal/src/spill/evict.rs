//! Walks the blocks in order with the set of variables in registers, and evicts when it overflows.
//!
//! This is Belady's rule with weights: the victim is the variable that saves the least for each
//! instruction that it holds its register. An eviction reaches back to the variable's last mention.
//! At a join the walk is generous and takes in all that fits, since [`reloads`](super::reloads) only
//! ever shrinks what is allowed here.

use alloc::vec::Vec;

use super::demand::{Demand, Need};
use super::{Gap, Plan, Seat};
use crate::analyse::{Code, DEAD, Entry, Facts, LIVE_OUT, Mode, Op, OpId, Step, StepId, Var};
use crate::function::Role;
use crate::ids::{Block, Span, Table};
use crate::target::cells::{Bank, Cells};
use crate::util::NONE;
use crate::webs::Webs;

/// A variable in a register.
#[derive(Clone, Copy)]
struct Held {
    var: Var,
    bank: Bank,
    width: u8,
    gap: Gap,
    /// Its next use in the block, or [`LIVE_OUT`].
    next: OpId,
}

/// A variable that stays in a register across a call.
#[derive(Clone, Copy)]
pub(super) struct Crossing {
    pub web: Var,
    pub var: Var,
    pub gap: Gap,
    /// The call, counted through the function.
    pub call: u32,
    pub frequency: f32,
    /// What evicting it here would cost in reloads, each time.
    pub reload: f32,
}

/// What the walk leaves behind besides the plan.
#[derive(Default)]
pub(super) struct Trail {
    pub crossings: Vec<Crossing>,
    pub calls: u32,
    /// The most cells in use at once.
    pub peak: Table<Bank, u32>,
    exits: Vec<(Var, Gap)>,
    exit_spans: Table<Block, Span>,
}

impl Trail {
    /// The variables in registers at the end of a block.
    #[inline]
    pub fn exit(&self, block: Block) -> &[(Var, Gap)] {
        &self.exits[self.exit_spans[block].range()]
    }
}

#[derive(Clone, Copy, Default)]
struct Load {
    /// The cells taken by held variables.
    held: u32,
    peak: u32,
    room: u32,
    /// The cells that the current step takes besides: when it starts, and when it ends.
    early: u32,
    late: u32,
}

#[derive(Default)]
pub(super) struct Evictor {
    trail: Trail,
    held: Vec<Held>,
    /// Each variable's position in `held`.
    position: Table<Var, u32>,
    loads: Table<Bank, Load>,
    /// For each variable, the frequency of the edges that bring it to the block in hand in a register.
    supply: Table<Var, f32>,
    /// The entries that would like a seat, each with its worth.
    candidates: Vec<(f32, Entry)>,
    victims: Vec<(f32, Var)>,
}

struct Walk<'a> {
    facts: &'a Facts<'a>,
    webs: &'a Webs,
    demand: &'a Demand,
    plan: &'a mut Plan,
    state: &'a mut Evictor,
    block: Block,
}

impl Evictor {
    pub fn run(
        &mut self,
        facts: &Facts,
        webs: &Webs,
        demand: &Demand,
        plan: &mut Plan,
    ) -> &mut Trail {
        self.trail.crossings.clear();
        self.trail.calls = 0;

        self.position.reset(facts.code.vars.len(), NONE);
        self.supply.reset(facts.code.vars.len(), 0.0);
        self.trail.exits.clear();
        self.trail.exit_spans.reset(facts.flow.blocks.len(), Span::default());
        self.loads.clear();
        let room = facts.code.room.iter().map(|room| room.count_ones());
        self.loads.extend(room.map(|room| Load { room, ..Load::default() }));
        for &block in &facts.flow.order[..facts.flow.reachable] {
            let mut walk = Walk { facts, webs, demand, plan, state: self, block };
            walk.enter();
            facts.code.steps(block).for_each(|step| walk.step(step));
            walk.leave();
        }
        self.trail.peak.clear();
        self.trail.peak.extend(self.loads.iter().map(|load| load.peak.min(load.room)));
        &mut self.trail
    }

    #[inline]
    fn add(&mut self, facts: &Facts, var: Var, gap: Gap, next: OpId) {
        let (bank, width) = (facts.var(var).bank, facts.var(var).width);
        self.position[var] = self.held.len() as u32;
        self.held.push(Held { var, bank, width, gap, next });
        let load = &mut self.loads[bank];
        load.held += u32::from(width);
        load.peak = load.peak.max(load.held);
    }

    #[inline]
    fn remove(&mut self, var: Var) -> Held {
        let position = core::mem::replace(&mut self.position[var], NONE);
        let held = self.held.swap_remove(position as usize);
        if let Some(moved) = self.held.get(position as usize) {
            self.position[moved.var] = position;
        }
        self.loads[held.bank].held -= u32::from(held.width);
        held
    }
}

impl Walk<'_> {
    fn enter(&mut self) {
        let (facts, block) = (self.facts, self.block);
        let preds = facts.flow.preds(block);
        let forward =
            || preds.iter().map(|&edge| &facts.flow.edges[edge]).filter(|edge| !edge.is_back);
        let Evictor { trail, supply, candidates, .. } = &mut *self.state;
        for along in forward() {
            trail.exit(along.from).iter().for_each(|&(var, _)| supply[var] += along.frequency);
        }
        let (span, params) = (facts.live.span(block), facts.code.params(block).len());
        let is_header = preds.last().is_some_and(|&edge| facts.flow.edges[edge].is_back);
        // Without a branch for each entry: whether one is in a register is hard to predict.
        candidates.resize(span.range().len(), (0.0, Entry(0)));
        let mut count = 0;
        for (position, (entry, info)) in
            span.ids().zip(&facts.live.entries.as_slice()[span.range()]).enumerate()
        {
            candidates[count].1 = entry;
            let has_claim = is_header | (position < params) | (supply[info.var] > 0.0);
            count += usize::from(has_claim & (info.first != DEAD));
        }
        candidates.truncate(count);
        if !facts.code.inherits(block) && self.is_crowded() {
            self.rank(forward().map(|along| along.frequency).sum());
        }
        let start = self.plan.seats.len();
        for position in 0..self.state.candidates.len() {
            let entry = self.state.candidates[position].1;
            let (var, first) = (facts.live.entries[entry].var, facts.live.entries[entry].first);
            let load = &self.state.loads[facts.var(var).bank];
            // What the terminator before has defined can only be stored here, however much it is.
            if load.held + u32::from(facts.var(var).width) > load.room
                && !facts.code.inherits(block)
            {
                self.plan.evicted[self.webs.of(var)] = true;
                continue;
            }
            let param = Some(entry.0 - span.start)
                .filter(|&param| (param as usize) < params)
                .unwrap_or(NONE);
            let seat = self.plan.seats.add(Seat { entry, var, param, is_taken: true });
            self.state.add(facts, var, Gap::Head(seat), first);
        }
        self.plan.spans[block] = Span::new(start, self.plan.seats.len());
        for along in forward() {
            self.state
                .trail
                .exit(along.from)
                .iter()
                .for_each(|&(var, _)| self.state.supply[var] = 0.0);
        }
    }

    /// Whether some bank has more candidates than room.
    fn is_crowded(&mut self) -> bool {
        let Evictor { candidates, loads, .. } = &mut *self.state;
        for &(_, entry) in candidates.iter() {
            let info = self.facts.var(self.facts.live.entries[entry].var);
            loads[info.bank].early += u32::from(info.width);
        }
        loads
            .iter_mut()
            .fold(false, |any, load| (core::mem::take(&mut load.early) > load.room) | any)
    }

    /// Sorts the candidates of a join, the most deserving first.
    fn rank(&mut self, arrivals: f32) {
        let (facts, block) = (self.facts, self.block);
        let mut candidates = core::mem::take(&mut self.state.candidates);
        for (worth, entry) in &mut candidates {
            let (var, need) = (facts.live.entries[*entry].var, self.demand.heads[*entry]);
            // Taking it in costs a reload wherever it does not arrive in a register.
            let is_param = facts.var(var).block == block;
            let missing = if is_param { 0.0 } else { arrivals - self.state.supply[var] };
            let gain = 1.0 - missing / (facts.flow.frequency(block) * need.chance + 1e-12);
            *worth = self.worth(var, need) * gain.max(0.01);
        }
        candidates.sort_unstable_by_key(|&(worth, entry)| {
            u64::from(!worth.to_bits()) << 32 | u64::from(entry.0)
        });
        self.state.candidates = candidates;
    }

    fn leave(&mut self) {
        let Evictor { trail, held, position, loads, .. } = &mut *self.state;
        let start = trail.exits.len();
        trail.exits.extend(held.drain(..).map(|held| {
            position[held.var] = NONE;
            (held.var, held.gap)
        }));
        loads.iter_mut().for_each(|load| load.held = 0);
        trail.exit_spans[self.block] = Span::new(start, trail.exits.len());
    }

    /// What holding `var` saves for each unit of distance.
    #[inline]
    fn worth(&self, var: Var, need: Need) -> f32 {
        let facts = self.facts;
        if facts.target.class(facts.var(var).class).uncopyable {
            return f32::INFINITY;
        }
        let store = if facts.var(var).remat.is_some() || self.plan.evicted[self.webs.of(var)] {
            0.0
        } else {
            let stores =
                self.demand.stores(facts, self.webs, var) / facts.flow.frequency(self.block);
            stores.min(1.0) * f32::from(facts.target.costs().store)
        };
        (facts.reload_cost(var) + store) * need.urgency
    }

    /// The need for a variable as `step` starts.
    #[inline]
    fn need(&self, step: &Step, held: &Held) -> Need {
        let rest = self.facts.code.op_span(self.block).end - step.ops.start;
        match held.gap {
            _ if held.next != LIVE_OUT => Need::at(held.next.0 - step.ops.start, true),
            Gap::After(last) => {
                self.demand.after(self.facts, self.block, held.var, last).earlier(rest)
            }
            Gap::Head(seat) => self
                .demand
                .passing(self.plan.seats[seat].entry, self.facts, self.block)
                .earlier(rest),
        }
    }

    #[inline]
    fn evict(&mut self, var: Var) {
        let held = self.state.remove(var);
        self.plan.evict(self.webs.of(var), held.gap);
    }

    /// Evicts from `bank` until its variables take at most `room` cells, sparing those that `step`
    /// has yet to read.
    fn shrink(&mut self, step: &Step, bank: Bank, room: u32) {
        let mut victims = core::mem::take(&mut self.state.victims);
        victims.clear();
        for position in 0..self.state.held.len() {
            let held = self.state.held[position];
            if held.bank == bank && held.next.0 >= step.ops.end {
                let need = if room == 0 { Need::default() } else { self.need(step, &held) };
                victims.push((self.worth(held.var, need), held.var));
            }
        }
        while self.state.loads[bank].held > room && !victims.is_empty() {
            let least =
                (1..victims.len()).fold(0, |a, b| if victims[b].0 < victims[a].0 { b } else { a });
            self.evict(victims.swap_remove(least).1);
        }
        self.state.victims = victims;
    }

    #[inline]
    fn step(&mut self, id: StepId) {
        let code = self.facts.code;
        let step = &code.steps[id];
        let (ops, position) = (code.ops(step), &self.state.position);
        if !step.is_plain || ops.iter().any(|op| (position[op.var] == NONE) & !op.role.is_def()) {
            self.fetch(step);
        }
        let mut def = None;
        for (id, op) in step.ops.ids::<OpId>().zip(ops) {
            let position = self.state.position[op.var];
            match self.state.held.get_mut(position as usize) {
                None => def = if op.role.is_def() { Some((id, op)) } else { def },
                Some(_) if op.fresh => {}
                Some(_) if op.next == DEAD => _ = self.state.remove(op.var),
                Some(held) => (held.gap, held.next) = (Gap::After(id), op.next),
            }
        }
        if !step.is_plain {
            self.outlive(step);
            let defs = step.ops.ids::<OpId>().zip(ops).filter(|(_, op)| op.role.is_def());
            defs.for_each(|(id, op)| self.define(id, op));
        } else if let Some((id, op)) = def {
            let load = self.state.loads[op.bank];
            // A tie takes at most as many registers more as the step has uses.
            if load.held + ops.len() as u32 > load.room {
                let room = load.room.saturating_sub(1 + self.tie_copy(step, op));
                if load.held > room {
                    self.shrink(step, op.bank, room);
                }
            }
            self.define(id, op);
        }
    }

    #[inline(always)]
    fn define(&mut self, id: OpId, op: &Op) {
        if op.next != DEAD && op.mode == Mode::Stack {
            self.plan.evict(self.webs.of(op.var), Gap::After(id));
        } else if op.next != DEAD {
            self.state.add(self.facts, op.var, Gap::After(id), op.next);
        }
    }

    /// A tied definition whose source lives on is made in a copy, before the other uses are done with
    /// their registers. This counts those.
    #[inline]
    fn tie_copy(&self, step: &Step, def: &Op) -> u32 {
        let (code, Some(source)) = (self.facts.code, def.tie) else { return 0 };
        if self.state.position[code.ops[Code::op_at(step, source)].var] == NONE {
            return 0;
        }
        let instruction = self.facts.function.instruction(step.inst);
        if instruction.untied.is_some() || instruction.commutes.is_some() {
            return 0;
        }
        let bank = self.facts.var(def.var).bank;
        let dies = |op: &&Op| !op.role.is_def() && op.next == DEAD && op.bank == bank;
        code.ops(step).iter().filter(dies).count() as u32
    }

    /// Brings the uses of `step` into registers, or lets them be read from memory.
    fn fetch(&mut self, step: &Step) {
        let (facts, code) = (self.facts, self.facts.code);
        let mut may_fold = true;
        for (id, op) in step.ops.ids::<OpId>().zip(code.ops(step)) {
            let info = facts.var(op.var);
            if op.role == Role::EarlyDef || op.fresh {
                self.state.loads[info.bank].early += u32::from(info.width);
            }
            if op.role.is_def() || op.fresh || self.state.position[op.var] != NONE {
                continue;
            }
            let last = code.last_in_step(step, id);
            let folds = op.mode == Mode::Foldable && op.tie.is_none() && info.remat.is_none();
            let stays_out = matches!(op.mode, Mode::Any | Mode::Stack)
                || folds && may_fold && last == id && !self.is_worth_loading(step, id, op);
            may_fold &= !(stays_out && folds);
            if stays_out {
                self.plan.kept[id] &= last != id;
            } else {
                self.state.add(facts, op.var, Gap::After(last), id);
            }
        }
        for op in code.ops(step) {
            let bank = op.bank;
            let load = &mut self.state.loads[bank];
            let room = load.room.saturating_sub(core::mem::take(&mut load.early));
            if load.held > room {
                self.shrink(step, bank, room);
            }
        }
    }

    /// Whether a use that could be folded should rather be loaded, and kept for the next one.
    fn is_worth_loading(&self, step: &Step, id: OpId, op: &Op) -> bool {
        let info = self.facts.var(op.var);
        let load = self.state.loads[info.bank];
        if op.next == DEAD || load.held + u32::from(info.width) <= load.room {
            return op.next != DEAD;
        }
        let gap = Gap::After(id);
        let own = Held { var: op.var, bank: op.bank, width: info.width, gap, next: op.next };
        let worth = |held: &Held| self.worth(held.var, self.need(step, held));
        let own = worth(&own);
        self.state.held.iter().any(|held| {
            held.bank == op.bank && held.next.0 >= step.ops.end && worth(held) * 1.5 < own
        })
    }

    /// Makes room for the definitions and clobbers of a step that is not plain.
    fn outlive(&mut self, step: &Step) {
        let (facts, ops) = (self.facts, self.facts.code.ops(step));
        for op in ops.iter().filter(|op| !matches!(op.mode, Mode::Fixed | Mode::Any | Mode::Stack))
        {
            let info = facts.var(op.var);
            if op.role.is_def() || op.role == Role::LateUse && self.state.position[op.var] == NONE {
                self.state.loads[info.bank].late += u32::from(info.width) + self.tie_copy(step, op);
            }
        }
        for bank in facts.code.room.ids() {
            let late = core::mem::take(&mut self.state.loads[bank].late);
            if self.state.loads[bank].held == 0 {
                continue;
            }
            let is_taken = |op: &&Op| {
                op.mode == Mode::Fixed
                    && op.bank == bank
                    && (op.role.is_def() || self.state.position[op.var] == NONE)
            };
            let mut open = facts.code.room[bank]
                & !ops.iter().filter(is_taken).fold(0, |a, op| a | op.allowed);
            if step.is_barred {
                open &= self.survivors(step, bank);
            }
            let room = open.count_ones().saturating_sub(late);
            if self.state.loads[bank].held > room {
                self.shrink(step, bank, room);
            }
        }
        if step.is_call {
            self.note_crossings(step);
        }
    }

    /// The cells of `bank` in which a variable can outlive a barred step. Those that no register of
    /// their class would keep are evicted.
    fn survivors(&mut self, step: &Step, bank: Bank) -> Cells {
        let facts = self.facts;
        let (mut open, mut known) = (0, None);
        for position in (0..self.state.held.len()).rev() {
            let held = self.state.held[position];
            let class = facts.var(held.var).class;
            if held.bank != bank {
                continue;
            }
            let own = known.filter(|&(c, _)| c == class).map_or_else(
                || {
                    let mut own = facts.usable(class);
                    facts.each_bar(self.block, step, |set| own &= !facts.cells.covered(set, class));
                    own
                },
                |(_, own)| own,
            );
            known = Some((class, own));
            open |= own;
            if own == 0 {
                self.evict(held.var);
            }
        }
        open
    }

    fn note_crossings(&mut self, step: &Step) {
        let facts = self.facts;
        let (call, frequency) = (self.state.trail.calls, facts.flow.frequency(self.block));
        self.state.trail.calls += 1;
        for position in 0..self.state.held.len() {
            let held @ Held { var, bank, gap, next, .. } = self.state.held[position];
            if facts.callee_saved(bank) == 0 {
                continue;
            }
            // Where the next use takes a move anyway, the reload stands in for it.
            let is_moved = next != LIVE_OUT && facts.code.ops[next].mode == Mode::Fixed;
            let saved = if is_moved { f32::from(facts.target.costs().copy) } else { 0.0 };
            let reload =
                (facts.reload_cost(var) - saved) * self.need(step, &held).before_call.min(1.0);
            let web = self.webs.of(var);
            self.state.trail.crossings.push(Crossing { web, var, gap, call, frequency, reload });
        }
    }
}
