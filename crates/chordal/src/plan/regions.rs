//! Chooses the region of the call graph in which each global stays in a register.
//!
//! Outside its region a global costs its loads. Inside, it costs a load after each barrier and at each
//! call across the region's edge, and the register that it takes from other uses. That makes the best
//! region a minimum cut. Globals choose in turn, the most loaded first, so that the registers for
//! arguments and results go where they save the most.

use alloc::vec;
use alloc::vec::Vec;

use super::merge::Program;
use super::{Hold, Terms};
use crate::cut::Cut;
use crate::links::Linkage;
use crate::module::graph::Graph;
use crate::module::summary::{direct_calls, entries, in_tail_cycles};
use crate::module::{Access, Procedure, Room};
use crate::util::{NONE, PushIf};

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
const MOST_HELD: usize = 8;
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
        each.map(|(user, access)| planner.entries[*user as usize] * access.loads).sum::<f32>()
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
        planner.gather(users.edges(global), terms);
        if planner.cut(bank, SCALE / loads, terms) > WORTHWHILE * SCALE {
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

struct Planner<'a> {
    procedures: &'a [Procedure],
    entries: Vec<f32>,
    /// The callers that go on after the call.
    callers: Graph,
    /// What is left of each one's room.
    room: Vec<Option<[Room; 2]>>,
    /// Whether any global may have changed when it returns.
    is_noisy: Vec<bool>,
    effort: usize,
    cut: Cut,

    candidates: Vec<Candidate>,
    /// Each procedure's position in `candidates`, or [`NONE`].
    nodes: Vec<u32>,
    /// The others that may have changed the global in hand when they return, listed and marked.
    writers: Vec<u32>,
    is_writer: Vec<bool>,
}

impl<'a> Planner<'a> {
    fn new(procedures: &'a [Procedure]) -> Self {
        let calls = direct_calls(procedures).filter(|call| !call.2.is_doomed);
        let callers = Graph::new(procedures.len(), calls.map(|(from, to, _)| (to, from, ())));
        let is_noisy = |it: &Procedure| {
            it.linkage == Linkage::Replaceable
                || it.barriers.is_some()
                || it.calls.iter().any(|call| call.callee.is_none() && !call.is_doomed)
        };
        let mut is_noisy: Vec<bool> = procedures.iter().map(is_noisy).collect();
        callers.spread(&mut is_noisy);

        let mut room: Vec<_> = procedures.iter().map(|procedure| procedure.room).collect();
        for (room, _) in room.iter_mut().zip(in_tail_cycles(procedures)).filter(|it| it.1) {
            room.iter_mut().flatten().for_each(|room| room.results = 0);
        }
        Self {
            procedures,
            entries: entries(procedures),
            callers,
            room,
            is_noisy,
            effort: 0,
            cut: Cut::default(),
            candidates: Vec::new(),
            nodes: vec![NONE; procedures.len()],
            writers: Vec::new(),
            is_writer: vec![false; procedures.len()],
        }
    }

    fn spares(&self, callee: u32) -> bool {
        !self.is_noisy[callee as usize] && !self.is_writer[callee as usize]
    }

    fn room(&self, procedure: u32, bank: usize) -> Room {
        self.room[procedure as usize].map_or(Room::default(), |room| room[bank])
    }

    /// Finds the candidates and the writers of the global that has these `users`.
    fn gather(&mut self, users: &[(u32, Access)], terms: &[Terms]) {
        self.candidates.drain(..).for_each(|it| self.nodes[it.procedure as usize] = NONE);
        self.writers.drain(..).for_each(|writer| self.is_writer[writer as usize] = false);

        let storers = users.iter().filter(|it| it.1.stores.is_some()).map(|it| it.0);
        let (mut found, mut done) = (storers.collect::<Vec<_>>(), 0);
        while !found.is_empty() {
            self.effort += found.len();
            for writer in found.drain(..) {
                let is_new = self.spares(writer);
                self.is_writer[writer as usize] |= is_new;
                self.writers.push_if(writer, is_new);
            }
            for &writer in &self.writers[core::mem::replace(&mut done, self.writers.len())..] {
                found.extend(self.callers.edges(writer).iter().map(|edge| edge.0));
            }
        }

        let mut level: Vec<_> = users.iter().map(|(user, access)| (*user, access.loads)).collect();
        for _ in 0..=REACH {
            for (procedure, loads) in core::mem::take(&mut level) {
                let index = procedure as usize;
                self.effort += 1;
                let has_room =
                    || self.room[index].is_some() && terms[index].holds.len() < MOST_HELD;
                if self.nodes[index] == NONE && has_room() {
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
            self.effort += self.procedures[procedure as usize].calls.len();
        }
    }

    /// Marks the candidates that are to hold the global, and returns what that saves, times `scale`.
    fn cut(&mut self, bank: usize, scale: f32, terms: &[Terms]) -> f32 {
        // For each candidate, the cost of being outside and inside.
        let mut costs = Vec::with_capacity(self.candidates.len());
        let mut arcs = Vec::new();
        // For each, the calls that can bring it the value. On the others it is loaded.
        let mut served = vec![0.0; self.candidates.len()];
        for (node, candidate) in (0..).zip(&self.candidates) {
            let index = candidate.procedure as usize;
            let (procedure, runs) = (&self.procedures[index], self.entries[index] * scale);
            let mut inside = HOLDING
                + CROWDING * terms[index].holds.len() as f32
                + SPILLING * (procedure.work / LONG).min(1.0)
                + procedure.barriers.unwrap_or(0.0);
            for call in procedure.calls.iter().filter(|call| !call.is_doomed) {
                let other = call.callee.map_or(NONE, |callee| self.nodes[callee as usize]);
                let room = call.callee.filter(|_| other != NONE).map(|it| self.room(it, bank));
                let Room { arguments, results } = room.unwrap_or_default();
                if arguments > 0 {
                    arcs.push((node, other, runs * call.count));
                    served[other as usize] += runs * call.count;
                }
                if call.callee.is_some_and(|callee| self.spares(callee)) {
                    inside += CROSSING * call.count;
                } else if results > 0 {
                    arcs.push((other, node, runs * call.count));
                } else {
                    inside += call.count;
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
        arcs.retain(|arc| arc.0 != arc.1);
        arcs.iter().for_each(|&(from, to, cost)| self.cut.arc(to, from, bounded(cost)));
        self.cut.solve();

        let holds = |node| !self.cut.is_sink_side(node);
        (0..).zip(&mut self.candidates).for_each(|(node, candidate)| candidate.holds = holds(node));
        let saved = (0..).zip(&costs).filter(|it| holds(it.0)).map(|(_, cost)| cost[0] - cost[1]);
        let crossed = arcs.iter().filter(|arc| !holds(arc.0) && holds(arc.1)).map(|arc| arc.2);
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
                if self.spares(callee) && terms[callee as usize].spares.last() != Some(&global) {
                    terms[callee as usize].spares.push(global);
                }
            }
        }
        for candidate in self.candidates.iter().filter(|candidate| candidate.holds) {
            let (index, changes) =
                (candidate.procedure as usize, !self.spares(candidate.procedure));
            let room = &mut self.room[index].as_mut().expect("candidates have room")[bank];
            let takes = candidate.is_served && room.arguments > 0;
            let gives = candidate.is_served && room.results > 0 && changes;
            room.arguments -= u8::from(takes);
            room.results -= u8::from(gives);
            terms[index].holds.push(Hold { global, takes, gives });
        }
    }
}
