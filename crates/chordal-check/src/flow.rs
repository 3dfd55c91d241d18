//! Proves that every use, and every location, has its value on every path.
//!
//! The allocated code runs on [`State`]s until the state at the head of each block is stable. States
//! only lose facts as more paths are seen, so a read that fails on the way would fail at the end,
//! and no separate pass is needed to check them.

use alloc::vec::Vec;

use chordal::{
    Action, Block, Edge, EdgeKind, Form, Id, Inst, Kind, Location, Packet, Place, Point, Reg, Site,
    Value,
};

use crate::constants::Constants;
use crate::fixpoint;
use crate::graph::head;
use crate::homes::Homes;
use crate::liveness::live_names;
use crate::output::Effect;
use crate::roots::Collector;
use crate::state::{Content, Holder, State};
use crate::subject::{Subject, equal_range};
use crate::twice::{Owners, Stores, Writer};
use crate::violation::{Fault, Finding, Verdict};

pub(crate) fn check(subject: &Subject) -> Verdict {
    match prove(subject, Constants::new(subject.function)) {
        // A dead constant may stand for anything in a home, and only the slow way tells which are dead.
        Err(_) if !subject.function.homes.is_empty() => prove(subject, Constants::default()),
        verdict => verdict,
    }
}

fn prove(subject: &Subject, constants: Constants) -> Verdict {
    let Subject { function, allocation, .. } = subject;
    let mut locations = allocation.locations.clone();
    locations.sort_by_key(|location| location.first);
    let returns_twice =
        function.all_insts().any(|inst| function.instruction(inst).kind == Kind::CallTwice);
    let varies = |name| !constants.contains(name);
    let mut run = Run {
        collector: Collector::new(subject)?,
        homes: Homes::new(subject)?,
        subject,
        live: live_names(function, &subject.graph, &subject.values, also_read(subject), varies),
        constants,
        reached: Inst(0),
        locations,
        heed_live_ins: !allocation.live_ins.is_empty(),
        stores: returns_twice.then(Stores::default),
        owners: None,
        old: None,
        starts: allocation.packets.iter().filter(|it| !it.edits.is_empty()).collect(),
    };
    let blame = |fault| move |finding| Finding { fault, ..finding };

    if let Err(finding) = run.solve() {
        // Only a second run can tell a missing live-in from a wrong value.
        if core::mem::take(&mut run.heed_live_ins) {
            return run.solve().and(Err(finding).map_err(blame(Fault::NotLiveIn)));
        }
        return Err(finding);
    }
    if let Some(stores) = run.stores.take() {
        run.owners = Some(Owners::new(subject, stores));
        run.locations.clear();
        run.solve().map_err(blame(Fault::SlotReused))?;
    }
    Ok(())
}

/// The values that locations, roots and rematerializations read, each with an instruction of that block.
fn also_read(subject: &Subject) -> Vec<(Value, Inst)> {
    let Subject { function, allocation, .. } = subject;
    let mut read: Vec<_> = allocation.locations.iter().map(|l| (l.value, l.first)).collect();
    read.extend(allocation.roots.iter().map(|root| (root.value, root.at)));
    for edit in &allocation.edits {
        if let Action::Remat { inst, inputs: [Some(_), _], .. } = edit.action
            && let Some(anchor) = subject.anchor(edit.at)
        {
            read.extend(function.operands(inst)[1..].iter().map(|input| (input.value, anchor)));
        }
    }
    read
}

struct Run<'a> {
    subject: &'a Subject<'a>,
    collector: Collector,
    homes: Homes,
    /// No constant is listed.
    live: Vec<Vec<Value>>,
    constants: Constants,
    /// The instruction that is next, or on an edge the terminator.
    reached: Inst,
    /// Sorted by first instruction.
    locations: Vec<Location>,
    heed_live_ins: bool,
    /// Where to record what is written to slots, if that is wanted.
    stores: Option<Stores>,
    /// The slots that survive a call that returns twice, once they are known.
    owners: Option<Owners>,
    /// Within a bundle, the state before it, which all its members read.
    old: Option<State>,
    /// The packets that start with an edit, in order.
    starts: Vec<&'a Packet>,
}

impl Run<'_> {
    fn solve(&mut self) -> Verdict {
        let Subject { function, graph, .. } = self.subject;
        fixpoint::solve(function, graph, |block, mut state, arrive| {
            self.block(block, &mut state)?;
            for edge in function.edges(block) {
                arrive(function.successor(edge).block, self.edge(block, edge, &state)?);
            }
            Ok(())
        })
    }

    fn block(&mut self, block: Block, state: &mut State) -> Verdict {
        let function = self.subject.function;
        self.enter(Point::Before(head(function, block)), state);
        self.old = None;
        let mut open: Vec<Location> = Vec::new();
        for inst in function.insts(block) {
            self.reached = inst;
            let bundle = self.subject.issued.around(inst);
            if inst == bundle.first {
                self.edits(Point::Before(inst), state)?;
            }
            if inst < bundle.last {
                self.old.get_or_insert_with(|| state.clone());
            }
            open.retain(|location| location.last >= inst);
            open.extend(&self.locations[equal_range(&self.locations, inst, |l| l.first)]);
            open.iter().try_for_each(|location| self.location(location, inst, self.seen(state)))?;
            self.inst(inst, state)?;
            self.old.take_if(|_| inst == bundle.last);
        }
        Ok(())
    }

    /// The state that a read sees.
    fn seen<'s>(&'s self, state: &'s State) -> &'s State {
        self.old.as_ref().unwrap_or(state)
    }

    fn edge(&mut self, from: Block, edge: Edge, leaving: &State) -> Verdict<State> {
        let Subject { function, values, .. } = self.subject;
        let to = function.successor(edge).block;
        let params = values.passed(function, edge);

        let mut arriving = self.travel(edge, leaving.clone())?;
        for (arg, _) in &params {
            if let Some(recipe) = self.constants.recipe(arg.name) {
                arriving.add(Holder::Recipe(recipe), Content::whole(values.source(arg.name)));
            }
        }
        let terminator = Inst::new(function.insts(from).indices().end - 1);
        let Some(owners) = self.owners_across(terminator) else {
            return Ok(arriving.renamed(self.stays(to), &params));
        };
        // An argument's shared slot was spared for the parameter's sake, and not for its own.
        let is_result =
            |name| function.operands(terminator).iter().any(|o| o.value == name && o.role.is_def());
        let mut strict = leaving.clone();
        strict.retain_slots(|slot, name| owners.owns(name, slot) || is_result(name));
        let staying = self.travel(edge, strict)?.renamed(self.stays(to), &[]);
        Ok(staying.joined(arriving.renamed(|_, _| false, &params)))
    }

    /// Whether a fact is kept on the way into `block`.
    fn stays(&self, block: Block) -> impl Fn(Holder, Value) -> bool {
        move |holder, name| match self.constants.contains(name) {
            true => !matches!(holder, Holder::Recipe(_)),
            false => self.live[block.index()].binary_search(&name).is_ok(),
        }
    }

    /// Applies an edge's clobbers and edits.
    fn travel(&mut self, edge: Edge, mut state: State) -> Verdict<State> {
        let Subject { function, allocation, registers, .. } = self.subject;
        if let EdgeKind::Exceptional(set) = function.successor(edge).kind {
            state.destroy(registers.covered(set));
        }
        let point = Point::Edge(edge);
        if allocation.edits.binary_search_by_key(&point, |edit| edit.at).is_ok() {
            self.enter(point, &mut state);
            self.edits(point, &mut state)?;
        }
        Ok(state)
    }

    fn owners_across(&self, inst: Inst) -> Option<&Owners> {
        let returns_twice = self.subject.function.instruction(inst).kind == Kind::CallTwice;
        self.owners.as_ref().filter(|_| returns_twice)
    }

    /// Empties the registers that are not listed as live into the block that starts at `point`.
    fn enter(&self, point: Point, state: &mut State) {
        if self.heed_live_ins {
            let Subject { allocation, registers, .. } = self.subject;
            let listed = &allocation.live_ins[equal_range(&allocation.live_ins, point, |l| l.at)];
            let mut views: Vec<Reg> =
                listed.iter().flat_map(|live| registers.views(live.reg)).copied().collect();
            views.sort_unstable();
            state.retain_registers(|reg| views.binary_search(&reg).is_ok());
        }
    }

    fn edits(&mut self, point: Point, state: &mut State) -> Verdict {
        let Subject { target, function, allocation, registers, .. } = self.subject;
        state.destroy(registers.covered(self.subject.pinned(point)));
        for index in equal_range(&allocation.edits, point, |edit| edit.at) {
            let action = allocation.edits[index].action;
            let next = self.starts.get(self.starts.partition_point(|it| it.edits.end <= index));
            let packet = next.copied().filter(|packet| packet.edits.start <= index);
            if packet.is_some() {
                self.old.get_or_insert_with(|| state.clone());
            }
            let (to, contents) = match Effect::of(action) {
                Effect::Frame if action == Action::OpenFrame => continue,
                Effect::Frame => {
                    for &reg in &allocation.frame_saves {
                        state.write(registers, Place::Reg(reg), &[]);
                    }
                    state.retain_slots(|_, _| false);
                    continue;
                }
                Effect::Copy { class, from, to } => {
                    (to, self.seen(state).read(from.into(), target.class(class).size))
                }
                Effect::Remat { inst, to, inputs } => {
                    let result = self.rerun(inst, inputs, self.seen(state));
                    state.destroy(registers.covered(function.instruction(inst).clobbers));
                    (Place::Reg(to), result)
                }
            };
            let intrusion = Fault::Intrusion.at_edit(point, index).in_place(to);
            intrusion.unless(self.homes.admit(to, &contents, state))?;
            self.write(Writer::Edit(index), to, &contents, state);
            self.old.take_if(|_| {
                packet.is_some_and(|it| it.insts.is_none() && it.edits.end == index + 1)
            });
        }
        Ok(())
    }

    /// What running `inst` again here gives. Where the original dominates, it has run since its
    /// inputs were last defined, so their present values give its latest result.
    fn rerun(&self, inst: Inst, inputs: [Option<Reg>; 2], state: &State) -> Vec<Content> {
        let Subject { function, graph, values, .. } = self.subject;
        let operands = function.operands(inst);
        let result = operands[0].value;
        let dominates = values.is_defined_before(graph, result, self.reached);
        let is_fed =
            operands[1..].iter().zip(inputs.into_iter().flatten()).all(|(operand, reg)| {
                dominates && state.holds(Place::Reg(reg), values.source(operand.value))
            });
        let mut contents =
            if is_fed { state.read(Holder::Recipe(inst), u32::MAX) } else { Vec::new() };
        if dominates && self.constants.contains(result) {
            let at = contents.partition_point(|content| content.name < result);
            contents.insert(at, Content::whole(values.source(result)));
        }
        contents
    }

    fn write(&mut self, writer: Writer, place: Place, contents: &[Content], state: &mut State) {
        if let (Some(stores), Place::Slot(slot)) = (&mut self.stores, place) {
            stores.insert((slot, writer), contents.iter().map(|content| content.name).collect());
        }
        state.write(&self.subject.registers, place, contents);
    }

    fn location(&self, location: &Location, inst: Inst, state: &State) -> Verdict {
        let &Location { value, place, .. } = location;
        let wrong = Fault::WrongLocation.at(Site::Inst(inst)).of(value).in_place(place);
        let source = self.subject.values.source(value);
        wrong.unless(self.subject.is_wide_enough(place, value) && state.holds(place, source))
    }

    /// What may overlap within the instruction is already proved, so all reads can go first.
    fn inst(&mut self, inst: Inst, state: &mut State) -> Verdict {
        let Subject { function, allocation, values, registers, .. } = self.subject;
        let instruction = function.instruction(inst);
        let (operands, places) = (function.operands(inst), self.subject.places(inst));
        let result = |position: usize| Content::whole(values.source(operands[position].value));
        if instruction.kind == Kind::Undef {
            state.add(Holder::Anywhere, result(0));
        } else if instruction.remat.is_some() && operands.len() > 1 {
            // The names that earlier results go by were made from other inputs.
            state.set(Holder::Recipe(inst), &[result(0)]);
        } else if instruction.remat.is_some() && !self.constants.contains(operands[0].value) {
            state.add(Holder::Recipe(inst), result(0));
        }
        if allocation.forms[inst.index()] == Form::Deleted {
            return Ok(());
        }

        for (position, (operand, &place)) in operands.iter().zip(places).enumerate() {
            if !operand.role.is_def()
                && !self.seen(state).holds(place, values.source(operand.value))
                && self.subject.new_result(inst, operand).is_none()
            {
                let site = Site::Operand(inst, position);
                return Err(Fault::WrongValue.at(site).of(operand.value).in_place(place));
            }
        }
        if instruction.kind == Kind::Copy {
            let [to, from] = [0, 1].map(|position| self.subject.size(operands[position].value));
            let contents = self.seen(state).read(places[1].into(), to.min(from));
            state.write(registers, places[0], &contents);
            return Ok(());
        }
        state.destroy(registers.covered(instruction.clobbers));
        self.collector.collect(self.subject, inst, state)?;
        if let Some(owners) = self.owners_across(inst) {
            let passed = self.subject.arguments(inst);
            state.retain_slots(|slot, name| owners.owns(name, slot) || passed.contains(&name));
        }
        // The clobbers of one member spare what an earlier one is fixed to write.
        for member in (self.subject.issued.around(inst).first.0..=inst.0).map(Inst) {
            let operands = function.operands(member).iter().zip(self.subject.places(member));
            for (position, (operand, &place)) in operands.enumerate() {
                if operand.role.is_def() && place != Place::None {
                    let result = Content::whole(values.source(operand.value));
                    let intrusion = Fault::Intrusion.at(Site::Operand(member, position));
                    intrusion.in_place(place).unless(self.homes.admit(place, &[result], state))?;
                    self.write(Writer::Operand(member, position), place, &[result], state);
                }
            }
        }
        Ok(())
    }
}
