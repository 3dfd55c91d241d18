//! Chooses the region of the call graph in which each global stays in a register.
//!
//! Outside its region a global costs its loads. Inside, it costs a load after each barrier and at each
//! call across the region's edge, and the register that it takes from other uses. That makes the best
//! region a minimum cut. Globals choose in turn, the most loaded first, so that the registers for
//! arguments and results go where they save the most.

use alloc::vec;
use alloc::vec::Vec;

use super::merge::Program;
use super::writers::Writers;
use super::{Hold, Terms};
use crate::cut::Cut;
use crate::module::graph::Graph;
use crate::module::summary::{direct_calls, entries, in_tail_cycles};
use crate::module::{Access, Procedure, Room};
use crate::util::NONE;

// Costs are in loads.
/// The moves that holding a global adds to a procedure.
const HOLDING: f32 = 0.2;
/// What each global that it holds already adds to that.
const CROWDING: f32 = 0.1;
/// A spill and a reload, which a procedure is taken to need once it runs `LONG` instructions.
const SPILLING: f32 = 2.0;
const LONG: f32 = 200.0;
/// Keeping a value across a call that spares it.
const CROSSING: f32 = 0.2;
/// How many calls above a procedure that uses the global a region may reach.
const REACH: usize = 3;
/// How many globals a procedure may hold. More would leave no register for anything else.
const MOST_HELD: u8 = 8;
/// How many times the size of the program all searches together may take.
const EFFORT: usize = 64;
/// A region must save this share of the global's loads.
const WORTHWHILE: f32 = 0.1;
/// What all the loads of a global weigh in a cut, whose arithmetic has a limited range.
const SCALE: f32 = 1e4;

/// Fills in what each procedure holds and spares, and returns the promoted globals by number.
pub(super) fn choose(program: &Program, terms: &mut [Terms]) -> Vec<u32> {
    let procedures = &program.procedures;
    let accesses = (0..).zip(procedures).flat_map(|(index, procedure)| {
        procedure.accesses.iter().map(move |access| (access.global, index, *access))
    });
    let users = Graph::new(program.globals.len(), accesses);
    let mut planner = Planner::new(procedures);

    let loads = |global: u32| {
        let each = users.edges(global).iter();
        each.map(|(user, access)| planner.outlines[*user as usize].entries * access.loads)
            .sum::<f32>()
    };
    let candidates = (0..).zip(&program.globals).filter(|(_, global)| !global.escapes);
    let mut candidates: Vec<_> = candidates.map(|(global, _)| (loads(global), global)).collect();
    candidates.retain(|candidate| candidate.0.is_normal());
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));

    let size: usize = procedures.iter().map(|it| 1 + it.calls.len() + it.accesses.len()).sum();
    let mut promoted = Vec::new();
    for (loads, global) in candidates {
        if planner.effort > EFFORT * size {
            break;
        }
        let bank = program.globals[global as usize].scalar as usize;
        planner.gather(users.edges(global));
        if planner.cut(bank, SCALE / loads) > WORTHWHILE * SCALE {
            planner.commit(bank, promoted.len() as u32, terms);
            promoted.push(global);
        }
    }
    promoted
}

/// A procedure that might hold the global in hand.
struct Candidate {
    procedure: u32,
    loads: f32,
    holds: bool,
    /// Another that holds the global calls it.
    is_served: bool,
}

/// What a cut needs to know of a procedure.
struct Outline {
    entries: f32,
    /// What it costs to hold a global, apart from calls.
    holding: f32,
    /// How many it holds.
    held: u8,
    /// What is left of its room.
    room: Option<[Room; 2]>,
}

struct Planner<'a> {
    procedures: &'a [Procedure],
    /// Large regions are looked at again and again, so what that takes is kept close together.
    outlines: Vec<Outline>,
    /// The calls that return, each with its count. An unknown callee is [`NONE`].
    calls: Graph<f32>,
    /// The callers that go on after the call.
    callers: Graph,
    writers: Writers,
    effort: usize,
    cut: Cut,
    arcs: Vec<(u32, u32, f32)>,

    candidates: Vec<Candidate>,
    /// Each procedure's position in `candidates`, or [`NONE`].
    nodes: Vec<u32>,
}

impl<'a> Planner<'a> {
    fn new(procedures: &'a [Procedure]) -> Self {
        let calls = direct_calls(procedures).filter(|call| !call.2.is_doomed);
        let callers = Graph::new(procedures.len(), calls.map(|(from, to, _)| (to, from, ())));
        let facts = procedures.iter().zip(entries(procedures)).zip(in_tail_cycles(procedures));
        let outlines = facts.map(|((procedure, entries), is_in_tail_cycle)| {
            let spilling = SPILLING * (procedure.work / LONG).min(1.0);
            let mut room = procedure.room;
            room.iter_mut().flatten().filter(|_| is_in_tail_cycle).for_each(|it| it.results = 0);
            let holding = HOLDING + spilling + procedure.barriers.unwrap_or(0.0);
            Outline { entries, holding, held: 0, room }
        });
        let calls = (0..).zip(procedures).flat_map(|(caller, procedure)| {
            let calls = procedure.calls.iter().filter(|call| !call.is_doomed);
            calls.map(move |call| (caller, call.callee.unwrap_or(NONE), call.count))
        });
        Self {
            procedures,
            outlines: outlines.collect(),
            calls: Graph::new(procedures.len(), calls),
            writers: Writers::new(procedures, &callers),
            callers,
            effort: 0,
            cut: Cut::default(),
            arcs: Vec::new(),
            candidates: Vec::new(),
            nodes: vec![NONE; procedures.len()],
        }
    }

    fn room(&self, procedure: u32, bank: usize) -> Room {
        self.outlines[procedure as usize].room.map_or(Room::default(), |room| room[bank])
    }

    /// Finds the candidates and the writers of the global that has these `users`.
    fn gather(&mut self, users: &[(u32, Access)]) {
        self.candidates.drain(..).for_each(|it| self.nodes[it.procedure as usize] = NONE);
        let storers = users.iter().filter(|it| it.1.stores.is_some()).map(|it| it.0);
        self.effort += self.writers.find(storers);

        let mut level: Vec<_> = users.iter().map(|(user, access)| (*user, access.loads)).collect();
        for _ in 0..=REACH {
            for (procedure, loads) in core::mem::take(&mut level) {
                let index = procedure as usize;
                self.effort += 1;
                let has_room = |it: &Outline| it.room.is_some() && it.held < MOST_HELD;
                if self.nodes[index] == NONE && has_room(&self.outlines[index]) {
                    self.nodes[index] = self.candidates.len() as u32;
                    self.candidates.push(Candidate {
                        procedure,
                        loads,
                        holds: false,
                        is_served: false,
                    });
                    level.extend(self.callers.edges(procedure).iter().map(|edge| (edge.0, 0.0)));
                }
            }
        }
        // In this order the procedures of a large region are read straight through memory.
        self.candidates.sort_unstable_by_key(|it| it.procedure);
        for (node, &Candidate { procedure, .. }) in (0..).zip(&self.candidates) {
            self.nodes[procedure as usize] = node;
            self.effort += self.calls.edges(procedure).len();
        }
    }

    /// Marks the candidates that are to hold the global, and returns what that saves, times `scale`.
    fn cut(&mut self, bank: usize, scale: f32) -> f32 {
        // For each candidate, the cost of being outside and inside.
        let mut costs = Vec::with_capacity(self.candidates.len());
        self.arcs.clear();
        // For each, the calls that can bring it the value. On the others it is loaded.
        let mut served = vec![0.0; self.candidates.len()];
        for (node, candidate) in (0..).zip(&self.candidates) {
            let Outline { entries, holding, held, .. } =
                self.outlines[candidate.procedure as usize];
            let (runs, mut inside) = (entries * scale, holding + CROWDING * f32::from(held));
            for &(callee, count) in self.calls.edges(candidate.procedure) {
                let other = self.nodes.get(callee as usize).map_or(NONE, |&other| other);
                let room = if other == NONE { Room::default() } else { self.room(callee, bank) };
                if room.arguments > 0 {
                    self.arcs.push((node, other, runs * count));
                    served[other as usize] += runs * count;
                }
                if callee != NONE && self.writers.spares(callee) {
                    inside += CROSSING * count;
                } else if room.results > 0 {
                    self.arcs.push((other, node, runs * count));
                } else {
                    inside += count;
                }
            }
            costs.push((runs, [runs * candidate.loads, runs * inside]));
        }
        let costs: Vec<_> = (costs.into_iter().zip(served))
            .map(|((runs, [outside, inside]), served)| [outside, inside + (runs - served).max(0.0)])
            .collect();

        // Holders are on the source's side: few gain, so their flow soon finds the sink. Each pays a
        // little for it, so that none holds the global for nothing.
        let bounded = |cost: f32| cost.min(f32::MAX);
        self.cut.reset_with(
            costs.iter().map(|&[outside, inside]| {
                (bounded(outside), bounded(inside).max(f32::MIN_POSITIVE))
            }),
        );
        self.arcs.retain(|arc| arc.0 != arc.1);
        self.arcs.iter().for_each(|&(from, to, cost)| self.cut.arc(to, from, bounded(cost)));
        self.cut.solve();

        let holds = |node| !self.cut.is_sink_side(node);
        (0..).zip(&mut self.candidates).for_each(|(node, candidate)| candidate.holds = holds(node));
        let saved = (0..).zip(&costs).filter(|it| holds(it.0)).map(|(_, cost)| cost[0] - cost[1]);
        let crossed = self.arcs.iter().filter(|arc| !holds(arc.0) && holds(arc.1)).map(|arc| arc.2);
        saved.sum::<f32>() - crossed.sum::<f32>()
    }

    fn commit(&mut self, bank: usize, global: u32, terms: &mut [Terms]) {
        for node in 0..self.candidates.len() {
            let Candidate { procedure, holds: true, .. } = self.candidates[node] else { continue };
            for callee in
                self.procedures[procedure as usize].calls.iter().filter_map(|it| it.callee)
            {
                if let Some(other) = self.candidates.get_mut(self.nodes[callee as usize] as usize) {
                    other.is_served = true;
                }
                if self.writers.spares(callee)
                    && terms[callee as usize].spares.last() != Some(&global)
                {
                    terms[callee as usize].spares.push(global);
                }
            }
        }
        for candidate in self.candidates.iter().filter(|candidate| candidate.holds) {
            let (index, changes) =
                (candidate.procedure as usize, !self.writers.spares(candidate.procedure));
            let outline = &mut self.outlines[index];
            outline.held += 1;
            let room = &mut outline.room.as_mut().expect("candidates have room")[bank];
            let takes = candidate.is_served && room.arguments > 0;
            let gives = candidate.is_served && room.results > 0 && changes;
            room.arguments -= u8::from(takes);
            room.results -= u8::from(gives);
            terms[index].holds.push(Hold { global, takes, gives });
        }
    }
}
