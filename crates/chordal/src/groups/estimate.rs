//! Prices a choice of registers without allocating.
//!
//! A value is *anchored* wherever an operand puts it in a certain register. It takes a move to get from
//! one anchor to the next if they differ, and another to get out of the way of whatever wants its
//! register in between: a call, a fixed operand, or another value's anchor. Each move is put at the
//! colder of the two places. The allocation in which groups are ignored tells which values are in
//! registers at all, and which are kept across calls.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::puzzle::{Choice, Puzzle, Unknown};
use super::subject::{Member, Subject};
use crate::analyse::{Code, DEAD, Facts, Mode, Op, Step, StepId, Var};
use crate::ids::{Block, Table};
use crate::target::cells::{Bank, Cells};
use crate::util::UnionFind;

/// The part of a move that is saved by the register which an operand would have had anyway.
const NATURAL: f32 = 0.25;
/// The part of a move that is saved if neighbouring members share a register, leaving more for others.
const SHARING: f32 = 0.05;
/// How many anchors of one value are held against what it lives across.
const ANCHORS: usize = 6;

/// The registers of an operand or a clobber.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spot {
    Fixed(Cells),
    Open(Unknown),
}

#[derive(Clone, Copy)]
struct Anchor {
    /// The value, together with those that take its register over.
    thread: Var,
    step: StepId,
    spot: Spot,
    frequency: f32,
    /// Where it is if groups are ignored.
    natural: Cells,
}

/// What it costs, or saves if negative, that an unknown's register overlaps another's.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub other: Unknown,
    pub cost: f32,
}

pub(super) struct Estimate {
    /// For each unknown, its options with their own costs.
    alone: Table<Unknown, Vec<(Cells, f32)>>,
    pub links: Table<Unknown, Vec<Link>>,
}

impl Estimate {
    pub fn new(puzzle: &Puzzle, subjects: &[Subject], facts: &[Facts]) -> Self {
        let mut terms = Terms { puzzle, alone: Table::default(), pairs: BTreeMap::new() };
        let unpriced = |options: &[Cells]| options.iter().map(|&cells| (cells, 0.0)).collect();
        terms.alone.extend(puzzle.unknowns.iter().map(|info| unpriced(&info.options)));
        for (subject, facts) in subjects.iter().zip(facts) {
            let view = View::new(puzzle, subject, facts);
            view.price_members(&mut terms);
            view.price_journeys(&mut terms);
            view.price_crossings(&mut terms);
        }
        let mut links: Table<Unknown, Vec<Link>> = Table::default();
        links.reset(puzzle.unknowns.len(), Vec::new());
        for ((a, b), cost) in terms.pairs {
            links[a].push(Link { other: b, cost });
            links[b].push(Link { other: a, cost });
        }
        Self { alone: terms.alone, links }
    }

    /// What it adds to give `unknown` these cells, beside the others that have theirs.
    pub fn price(&self, choice: &Choice, unknown: Unknown, cells: Cells) -> f32 {
        let own = self.alone[unknown].iter().find(|option| option.0 == cells);
        let met = self.links[unknown].iter().filter(|link| choice[link.other] & cells != 0);
        // An infinite price would rule the option out.
        (own.map_or(0.0, |own| own.1) + met.map(|link| link.cost).sum::<f32>()).min(f32::MAX)
    }
}

struct Terms<'a> {
    puzzle: &'a Puzzle<'a>,
    alone: Table<Unknown, Vec<(Cells, f32)>>,
    pairs: BTreeMap<(Unknown, Unknown), f32>,
}

impl Terms<'_> {
    /// Charges `cost` if two spots of one bank overlap.
    fn add(&mut self, a: Spot, b: Spot, cost: f32) {
        match (a.min(b), a.max(b)) {
            (Spot::Fixed(cells), Spot::Open(unknown)) => {
                let options = self.alone[unknown].iter_mut();
                options.filter(|option| option.0 & cells != 0).for_each(|option| option.1 += cost);
            }
            (Spot::Open(a), Spot::Open(b))
                if a != b && self.puzzle.unknowns[a].bank == self.puzzle.unknowns[b].bank =>
            {
                *self.pairs.entry((a, b)).or_default() += cost;
            }
            _ => {}
        }
    }
}

/// One subject's anchors.
struct View<'a> {
    puzzle: &'a Puzzle<'a>,
    subject: &'a Subject<'a>,
    facts: &'a Facts<'a>,
    copy: f32,
    threads: Table<Var, Var>,
    /// By thread, and then by step.
    anchors: Vec<Anchor>,
}

impl<'a> View<'a> {
    fn new(puzzle: &'a Puzzle<'a>, subject: &'a Subject<'a>, facts: &'a Facts<'a>) -> Self {
        let (copy, (threads, anchors)) = (facts.target.costs().copy.into(), Default::default());
        let mut view = Self { puzzle, subject, facts, copy, threads, anchors };
        view.find_threads();
        view.find_anchors();
        view
    }

    fn frequency(&self, block: Block) -> f32 {
        self.facts.flow.frequency(block) * self.subject.written.weight
    }

    fn blocks(&self) -> impl Iterator<Item = Block> + use<'a> {
        self.facts.flow.order[..self.facts.flow.reachable].iter().copied()
    }

    fn member(&self, step: StepId) -> Option<&'a Member> {
        let members = &self.subject.members;
        members.binary_search_by_key(&step, |member| member.step).ok().map(|at| &members[at])
    }

    fn find_threads(&mut self) {
        let code = self.facts.code;
        let mut joined = UnionFind::default();
        joined.reset(code.vars.len());
        code.vars.ids().for_each(|var| joined.union(var, self.subject.webs.of(var)));
        for op in code.ops.iter().filter(|op| !op.role.is_def() && op.next == DEAD) {
            if let Some(def) = op.tie {
                joined.union(op.var, code.ops[Code::op_at(&code.steps[op.step], def)].var);
            }
        }
        self.threads.extend(code.vars.ids().map(|var| joined.find(var)));
    }

    fn find_anchors(&mut self) {
        let code = self.facts.code;
        for block in self.blocks() {
            let frequency = self.frequency(block);
            for step in code.steps(block) {
                let ops = code.ops(&code.steps[step]);
                // A value that outlives a fixed use is copied there from wherever it is.
                let fixed = ops.iter().filter(|op| op.mode == Mode::Fixed);
                let fixed = fixed.filter(|op| op.role.is_def() || op.next == DEAD);
                let fixed = fixed.map(|op| (op, Spot::Fixed(op.allowed), op.allowed));
                let bindings = self.member(step).into_iter().flat_map(|member| &member.bindings);
                let bound = bindings.filter(|binding| !binding.is_fetched).map(|binding| {
                    let spot = Spot::Open(self.puzzle.of(binding.variable));
                    (&ops[binding.position], spot, binding.natural)
                });
                // Neither a constant nor a value that a tie has to copy gains from any register.
                let is_copied =
                    |op: &Op| op.fresh || !op.role.is_def() && op.tie.is_some() && op.next != DEAD;
                for (op, spot, natural) in fixed.chain(bound).filter(|it| !is_copied(it.0)) {
                    let thread = self.threads[op.var];
                    self.anchors.push(Anchor { thread, step, spot, frequency, natural });
                }
            }
        }
        self.anchors.sort_by_key(|anchor| (anchor.thread, anchor.step));
    }

    /// Prices what a register means for a member itself.
    fn price_members(&self, terms: &mut Terms) {
        let costs = self.facts.target.costs();
        let mut unsaved = BTreeMap::<Unknown, f32>::new();
        let mut previous: Option<&Member> = None;
        for member in &self.subject.members {
            for binding in &member.bindings {
                let unknown = self.puzzle.of(binding.variable);
                let (spot, copy) = (Spot::Open(unknown), self.copy * member.frequency);
                terms.add(spot, Spot::Fixed(binding.natural), -NATURAL * copy);
                if binding.natural & self.callee_saved(unknown) == 0 {
                    *unsaved.entry(unknown).or_default() += member.frequency;
                }
                for before in previous.iter() {
                    let gain = SHARING * self.copy * member.frequency.min(before.frequency);
                    for other in before.bindings.iter().take(ANCHORS) {
                        terms.add(spot, Spot::Open(self.puzzle.of(other.variable)), -gain);
                    }
                }
            }
            previous = Some(member);
        }
        for (unknown, frequency) in unsaved {
            let save = f32::from(costs.store) + f32::from(costs.load);
            let cost = save * frequency.min(self.subject.written.weight);
            terms.add(Spot::Open(unknown), Spot::Fixed(self.callee_saved(unknown)), cost);
        }
    }

    fn callee_saved(&self, unknown: Unknown) -> Cells {
        self.facts.callee_saved(self.puzzle.unknowns[unknown].bank)
    }

    /// Prices the moves from each anchor of a value to its next.
    fn price_journeys(&self, terms: &mut Terms) {
        for thread in self.anchors.chunk_by(|a, b| a.thread == b.thread) {
            let kept = self.facts.callee_saved(self.facts.var(thread[0].thread).bank);
            for pair in thread.windows(2) {
                let [a, b] = [pair[0], pair[1]];
                // A call in between takes a move in any case.
                if (a.natural & kept == 0) == (b.natural & kept == 0) {
                    terms.add(a.spot, b.spot, -self.copy * a.frequency.min(b.frequency));
                }
            }
        }
    }

    /// Prices the moves that take anchored values out of the way.
    fn price_crossings(&self, terms: &mut Terms) {
        let mut hottest = self.anchors.clone();
        hottest.sort_by(|a, b| a.thread.cmp(&b.thread).then(b.frequency.total_cmp(&a.frequency)));
        let anchors_of = |var: Var| {
            let thread = self.threads[var];
            let start = hottest.partition_point(|anchor| anchor.thread < thread);
            let own = hottest[start..].iter().take_while(move |anchor| anchor.thread == thread);
            (start..).zip(own.take(ANCHORS))
        };
        let is_anchored = |var: &Var| anchors_of(*var).next().is_some();
        let (code, mut crossed) = (self.facts.code, BTreeMap::<(usize, Spot), f32>::new());
        let (mut live, mut wanted) = (Vec::new(), Vec::new());
        for block in self.blocks() {
            let entries = self.facts.live.in_block(block).iter().filter(|it| it.first != DEAD);
            live.clear();
            live.extend(entries.map(|entry| entry.var).filter(is_anchored));
            for id in code.steps(block) {
                let (step, ops) = (&code.steps[id], code.ops(&code.steps[id]));
                live.retain(|&var| !ops.iter().any(|op| op.var == var && op.next == DEAD));
                self.list_wanted(id, step, &mut wanted);
                for &var in live.iter().filter(|_| step.is_barred || !wanted.is_empty()) {
                    let info = self.facts.var(var);
                    let barred = self.facts.barred(block, step, info.class);
                    let rivals = wanted.iter().filter(|it| it.0 == info.bank && it.1 != var);
                    for (at, anchor) in anchors_of(var) {
                        // If it is clobbered where it would be anyway, it is not in a register here.
                        let clobber = (barred != 0 && anchor.natural & barred == 0)
                            .then_some(Spot::Fixed(barred));
                        let is_open = |spot: Spot| matches!(spot, Spot::Open(_));
                        let spots = rivals.clone().map(|it| it.2).chain(clobber);
                        for spot in spots.filter(|&spot| is_open(spot) || is_open(anchor.spot)) {
                            *crossed.entry((at, spot)).or_default() += self.frequency(block);
                        }
                    }
                }
                let defined = ops.iter().filter(|op| op.role.is_def() && op.next != DEAD);
                live.extend(defined.map(|op| op.var).filter(is_anchored));
            }
        }
        for ((at, spot), frequency) in crossed {
            terms.add(hottest[at].spot, spot, self.copy * frequency.min(hottest[at].frequency));
        }
    }

    /// Lists the registers that a step's operands want. A call's are among its clobbers.
    fn list_wanted(&self, id: StepId, step: &Step, wanted: &mut Vec<(Bank, Var, Spot)>) {
        let ops = self.facts.code.ops(step);
        let fixed = ops.iter().filter(|op| op.mode == Mode::Fixed && !step.is_call);
        wanted.clear();
        wanted.extend(fixed.map(|op| (op.bank, op.var, Spot::Fixed(op.allowed))));
        for binding in self.member(id).into_iter().flat_map(|member| &member.bindings) {
            let (op, spot) = (&ops[binding.position], Spot::Open(self.puzzle.of(binding.variable)));
            if wanted.iter().all(|other| other.2 != spot) {
                wanted.push((op.bank, op.var, spot));
            }
        }
    }
}
