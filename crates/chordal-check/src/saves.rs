//! Proves that the caller's registers can be found at every instruction and are back at every
//! return, and that the frame is up wherever it is needed.
//!
//! No values need following. A register may be written only while it is saved, and its slot only
//! while it is not, so the caller's value is always where an unwinder looks for it. That holds on
//! exceptional edges and on paths that never return as on any other.

use alloc::vec;
use alloc::vec::Vec;

use chordal::{
    Action, Block, Edge, EdgeKind, Form, Id, Inst, Kind, Place, Point, Reg, Saves, Set, Site, Slot,
};

use crate::output::Effect;
use crate::registers::{covered_among, width, wrapped};
use crate::subject::{Subject, equal_range};
use crate::violation::{Fault, Finding, Verdict, require};

/// A fault, with the place that is to blame.
type Rule<T = ()> = Result<T, (Fault, Place)>;

/// A bit for each of [`Proof::registers`].
type Mask = u64;

#[derive(Clone, Copy, PartialEq)]
struct State {
    /// The registers that are in their own slots.
    saved: Mask,
    has_frame: bool,
    /// On some path, something has been left in the frame that must last until the return.
    holds_frame: bool,
}

pub(crate) fn check(subject: &Subject) -> Verdict {
    if subject.function.saves == Saves::OnEntry { Ok(()) } else { Proof::new(subject)?.solve() }
}

struct Proof<'a> {
    subject: &'a Subject<'a>,
    /// The callee-saved registers that are neither reserved nor waived, each with its slot if it has one.
    registers: Vec<(Reg, Option<Slot>)>,
    with_frame: Mask,
    has_whole_frame: bool,
}

impl<'a> Proof<'a> {
    /// Checks that each register has at most one place to be saved in.
    fn new(subject: &'a Subject<'a>) -> Verdict<Self> {
        let Subject { target, function, allocation, .. } = subject;
        let waivable = function.links.waiver.map_or(Set::EMPTY, |waiver| waiver.regs);
        let waivable = covered_among(target, target.set(waivable), wrapped(target, function));
        if let Some(&reg) = allocation.waived.iter().find(|reg| !waivable.contains(reg)) {
            return Err(Fault::NotWaivable.at(Site::Function).in_place(Place::Reg(reg)));
        }
        let regs = wrapped(target, function).iter().copied();
        let regs = regs.filter(|reg| !allocation.waived.contains(reg));
        let regs = regs.filter(|&reg| subject.unreserved(Place::Reg(reg)).is_ok());
        let mut proof = Self {
            subject,
            registers: regs.map(|reg| (reg, None)).collect(),
            with_frame: 0,
            has_whole_frame: allocation.edits.iter().all(|edit| edit.action != Action::OpenFrame),
        };
        for &reg in &allocation.frame_saves {
            let blame = |fault: Fault| fault.at(Site::Function).in_place(Place::Reg(reg));
            let bit = proof.named(reg);
            blame(Fault::NotSavable).unless(bit != 0)?;
            blame(Fault::TwoSaveSlots).unless(proof.with_frame & bit == 0)?;
            proof.with_frame |= bit;
        }
        for (index, edit) in allocation.edits.iter().enumerate() {
            if let Action::Save { class, from: reg, to: slot }
            | Action::Restore { class, from: slot, to: reg } = edit.action
            {
                let blame = |fault: Fault| fault.at_edit(edit.at, index).in_place(Place::Reg(reg));
                let (bit, size) = (proof.named(reg), target.class(class).size);
                blame(Fault::NotSavable).unless(bit != 0 && width(target, reg) == Some(size))?;
                let own = proof.registers[bit.trailing_zeros() as usize].1.get_or_insert(slot);
                blame(Fault::TwoSaveSlots).unless(*own == slot && proof.with_frame & bit == 0)?;
            }
        }
        Ok(proof)
    }

    fn select(&self, is_chosen: impl Fn(Reg, Option<Slot>) -> bool) -> Mask {
        let all = self.registers.iter().enumerate();
        all.map(|(bit, &(reg, slot))| Mask::from(is_chosen(reg, slot)) << bit).sum()
    }

    fn named(&self, reg: Reg) -> Mask {
        self.select(|other, _| other == reg)
    }

    /// Blames the first of `culprits`, if there is any.
    fn forbid(&self, culprits: Mask, fault: Fault) -> Rule {
        let first = self.registers.get(culprits.trailing_zeros() as usize);
        first.map_or(Ok(()), |&(reg, _)| Err((fault, Place::Reg(reg))))
    }

    fn solve(&self) -> Verdict {
        let function = self.subject.function;
        let mut heads = vec![None; function.blocks().len()];
        heads[0] = Some(State { saved: 0, has_frame: self.has_whole_frame, holds_frame: false });
        let mut pending = vec![Block(0)];
        while let Some(block) = pending.pop() {
            let Some(mut state) = heads[block.index()] else { continue };
            for inst in function.insts(block) {
                self.edits(Point::Before(inst), &mut state)?;
                self.inst(inst, &mut state).map_err(at(Site::Inst(inst)))?;
            }
            for edge in function.edges(block) {
                let (to, mut arriving) = (function.successor(edge).block, state);
                self.depart(edge, state).map_err(at(Site::Edge(edge)))?;
                self.edits(Point::Edge(edge), &mut arriving)?;
                if let Some(known) = heads[to.index()] {
                    arriving = self.meet(known, arriving).map_err(at(Site::Edge(edge)))?;
                }
                if heads[to.index()].replace(arriving) != Some(arriving) {
                    pending.push(to);
                }
            }
        }
        Ok(())
    }

    fn meet(&self, known: State, arriving: State) -> Rule<State> {
        require(known.has_frame == arriving.has_frame, (Fault::FramesDisagree, Place::None))?;
        self.forbid(known.saved ^ arriving.saved, Fault::SavesDisagree)?;
        Ok(State { holds_frame: known.holds_frame || arriving.holds_frame, ..known })
    }

    /// What has happened before any code on `edge` can run.
    fn depart(&self, edge: Edge, state: State) -> Rule {
        if let EdgeKind::Exceptional(set) = self.subject.function.successor(edge).kind {
            self.destroy(set, state)?;
        }
        self.destroy(self.subject.pinned(Point::Edge(edge)), state)
    }

    fn edits(&self, point: Point, state: &mut State) -> Verdict {
        let edits = &self.subject.allocation.edits;
        equal_range(edits, point, |edit| edit.at).try_for_each(|index| {
            self.edit(point, edits[index].action, state)
                .map_err(|(fault, place)| fault.at_edit(point, index).in_place(place))
        })
    }

    fn edit(&self, point: Point, action: Action, state: &mut State) -> Rule {
        let function = self.subject.function;
        if let Action::Save { from, .. } = action {
            self.forbid(self.named(from) & state.saved, Fault::SavedTwice)?;
        } else if let Action::Restore { to, .. } = action {
            self.forbid(self.named(to) & !state.saved, Fault::NothingToRestore)?;
        }
        match Effect::of(action) {
            Effect::Copy { from, to, .. } => read(from, *state).and(self.write(to, *state))?,
            Effect::Remat { inst, to, .. } => {
                let instruction = function.instruction(inst);
                if instruction.needs_frame && instruction.kind != Kind::Undef {
                    hold_frame(state)?;
                }
                self.destroy(instruction.clobbers, *state)?;
                self.write(Place::Reg(to), *state)?;
            }
            Effect::Frame => self.move_frame(point, action == Action::OpenFrame, state)?,
        }
        if let Action::Save { from: reg, .. } | Action::Restore { to: reg, .. } = action {
            state.saved ^= self.named(reg);
        }
        Ok(())
    }

    fn move_frame(&self, point: Point, opens: bool, state: &mut State) -> Rule {
        let blame = |fault| (fault, Place::None);
        let function = self.subject.function;
        let ends = |inst| function.instruction(self.subject.issued.around(inst).last).kind;
        let returns = matches!(point, Point::Before(inst) if ends(inst) == Kind::Return);
        if opens {
            require(!state.has_frame, blame(Fault::FrameUp))?;
            require(!state.holds_frame, blame(Fault::FrameHeld))?;
        } else {
            use_frame(*state)?;
            let may_close = !self.has_whole_frame && (returns || !state.holds_frame);
            require(may_close, blame(Fault::FrameHeld))?;
            self.forbid(state.saved, Fault::NotRestored)?;
        }
        state.has_frame = opens;
        Ok(())
    }

    fn inst(&self, inst: Inst, state: &mut State) -> Rule {
        let Subject { function, allocation, .. } = self.subject;
        let instruction = function.instruction(inst);
        if allocation.forms[inst.index()] != Form::Deleted {
            let places = self.subject.places(inst);
            places.iter().try_for_each(|&place| read(place, *state))?;
            if instruction.needs_frame {
                hold_frame(state)?;
            }
            match instruction.kind {
                Kind::Return => return self.leave(*state),
                Kind::Call => use_frame(*state)?,
                Kind::CallTwice => self.return_twice(state)?,
                Kind::Plain | Kind::Copy | Kind::Undef => {}
            }
            self.destroy(instruction.clobbers, *state)?;
            let operands = function.operands(inst).iter().zip(places);
            let mut defs = operands.filter(|(operand, _)| operand.role.is_def());
            defs.try_for_each(|(_, &place)| self.write(place, *state))?;
        }
        // What the next instruction pins has the host's data by now, and not the caller's.
        match self.subject.exits(inst) {
            Some(_) => Ok(()),
            None => self.destroy(function.instruction(Inst::new(inst.index() + 1)).pinned, *state),
        }
    }

    fn leave(&self, state: State) -> Rule {
        self.forbid(state.saved, Fault::NotRestored)?;
        require(self.has_whole_frame || !state.has_frame, (Fault::FrameUp, Place::None))
    }

    /// The second return may come from anywhere, and needs the frame and the saves as they are now.
    fn return_twice(&self, state: &mut State) -> Rule {
        let allocation = self.subject.allocation;
        let is_shared = |reg, slot: Slot| {
            let mut actions = allocation.edits.iter().map(|edit| edit.action);
            allocation.places.contains(&Place::Slot(slot))
                || actions.any(|action| match action {
                    Action::Save { from, to, .. } => to == slot && from != reg,
                    Action::Spill { to, .. } => to == slot,
                    _ => false,
                })
        };
        let shared = self.select(|reg, slot| slot.is_some_and(|slot| is_shared(reg, slot)));
        self.forbid(shared & state.saved, Fault::SaveOverwritten)?;
        hold_frame(state)
    }

    fn write(&self, place: Place, state: State) -> Rule {
        if let Place::Slot(slot) = place {
            use_frame(state)?;
            let kept = self.select(|_, own| own == Some(slot));
            return self.forbid(kept & state.saved, Fault::SaveOverwritten);
        }
        self.overwrite(|reg| self.subject.registers.overlap(place, reg), state)
    }

    fn destroy(&self, set: Set, state: State) -> Rule {
        if set == Set::EMPTY {
            return Ok(());
        }
        self.overwrite(|reg| self.subject.registers.covers(set, reg), state)
    }

    fn overwrite(&self, is_hit: impl Fn(Place) -> bool, state: State) -> Rule {
        let safe = state.saved | if state.has_frame { self.with_frame } else { 0 };
        self.forbid(self.select(|reg, _| is_hit(Place::Reg(reg))) & !safe, Fault::NotSaved)
    }
}

fn at(site: Site) -> impl Fn((Fault, Place)) -> Finding {
    move |(fault, place)| fault.at(site).in_place(place)
}

fn read(place: Place, state: State) -> Rule {
    require(state.has_frame || !matches!(place, Place::Slot(_)), (Fault::FrameDown, place))
}

fn use_frame(state: State) -> Rule {
    require(state.has_frame, (Fault::FrameDown, Place::None))
}

fn hold_frame(state: &mut State) -> Rule {
    state.holds_frame = true;
    use_frame(*state)
}
