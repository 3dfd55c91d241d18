//! Whatever the interpreter sees go wrong in a damaged allocation, the checker must reject.

use chordal::{
    Action, Allocation, Allocator, Class, Edit, Form, Function, Id, Inst, Place, Point, Reg, Slot,
    Target,
};
use chordal_check::{check, generate};
use fastrand::Rng;

use crate::allocate;
use crate::interpreter::{Layout, run};

/// Makes changes that mostly keep the constraints, so that only data flow can tell.
struct Mutator<'a> {
    target: &'a Target,
    function: &'a Function,
    allocation: Allocation,
    rng: &'a mut Rng,
}

impl Mutator<'_> {
    fn class_with(&mut self, regs: &[Reg]) -> Option<Class> {
        let classes = self.target.classes();
        let has = |&class: &usize| regs.iter().all(|reg| classes[class].regs.contains(reg));
        self.rng.choice((0..classes.len()).filter(has).collect::<Vec<_>>()).map(Class::new)
    }

    fn member(&mut self, class: Class) -> Option<Reg> {
        self.rng.choice(&self.target.class(class).regs).copied()
    }

    fn slot(&mut self) -> Option<Slot> {
        self.rng.choice(0..self.allocation.slots.len()).map(Slot::new)
    }

    fn inst(&mut self) -> Option<Inst> {
        self.rng.choice(self.function.all_insts())
    }

    fn edit(&mut self) -> Option<usize> {
        self.rng.choice(0..self.allocation.edits.len())
    }

    fn neighbour(&mut self, place: Place) -> Option<Place> {
        match place {
            Place::Reg(reg) => self.class_with(&[reg]).and_then(|c| self.member(c)).map(Place::Reg),
            Place::Slot(_) | Place::None => self.slot().map(Place::Slot),
        }
    }

    /// A register that overlaps `reg`, as a member of `class`.
    fn alias(&self, reg: Reg, class: Class) -> Option<Reg> {
        let unit = self.target.register(reg).units[0];
        let mut members = self.target.class(class).regs.iter().copied();
        members.find(|&member| self.target.register(member).units.contains(&unit))
    }

    fn action(&mut self, old: Action) -> Option<Action> {
        let any = Class::new(self.rng.usize(..self.target.classes().len()));
        Some(match (old, self.rng.u8(..3)) {
            (Action::Move { class, to, .. }, 0) => {
                Action::Move { class, from: self.member(class)?, to }
            }
            (Action::Move { class, from, .. }, 1) => {
                Action::Move { class, from, to: self.member(class)? }
            }
            (Action::Move { from, to, .. }, _) => {
                Action::Move { class: any, from: self.alias(from, any)?, to: self.alias(to, any)? }
            }
            (Action::Spill { class, to, .. }, 0) => {
                Action::Spill { class, from: self.member(class)?, to }
            }
            (Action::Spill { class, from, .. }, _) => {
                Action::Spill { class, from, to: self.slot()? }
            }
            (Action::Reload { class, from, .. }, 0) => {
                Action::Reload { class, from, to: self.member(class)? }
            }
            (Action::Reload { class, to, .. }, _) => {
                Action::Reload { class, from: self.slot()?, to }
            }
            (Action::Remat { inst, inputs, .. }, 0) => {
                Action::Remat { inst, to: self.member(any)?, inputs }
            }
            (Action::Remat { inst, to, inputs: [Some(_), second] }, 1) => {
                let class = self.function.class(self.function.operands(inst)[1].value);
                Action::Remat { inst, to, inputs: [self.member(class), second] }
            }
            (Action::Remat { to, inputs, .. }, _) => {
                Action::Remat { inst: self.inst()?, to, inputs }
            }
            (Action::Save { class, to, .. }, 0) => {
                Action::Save { class, from: self.member(class)?, to }
            }
            (Action::Save { class, from, to }, 1) => Action::Spill { class, from, to },
            (Action::Save { class, from, .. }, _) => Action::Save { class, from, to: self.slot()? },
            (Action::Restore { class, from, .. }, 0) => {
                Action::Restore { class, from, to: self.member(class)? }
            }
            (Action::Restore { class, from, to }, 1) => Action::Reload { class, from, to },
            (Action::Restore { class, to, .. }, _) => {
                Action::Restore { class, from: self.slot()?, to }
            }
            (Action::OpenFrame, _) => Action::CloseFrame,
            (Action::CloseFrame, _) => Action::OpenFrame,
        })
    }

    fn point(&mut self) -> Option<Point> {
        let edge = self.rng.choice(self.function.all_edges()).filter(|_| self.rng.u8(..4) == 0);
        edge.map(Point::Edge).or_else(|| self.inst().map(Point::Before))
    }

    fn mutate(mut self) -> Option<Allocation> {
        match self.rng.u8(..10) {
            0 | 1 => {
                let at = self.rng.choice(0..self.allocation.places.len())?;
                self.allocation.places[at] = self.neighbour(self.allocation.places[at])?;
            }
            2 => _ = self.edit().map(|at| self.allocation.edits.remove(at))?,
            3 => {
                let at = self.edit()?;
                self.allocation.edits[at].action = self.action(self.allocation.edits[at].action)?;
            }
            4 => {
                let at = self.edit()?.checked_sub(1)?;
                let edits = &mut self.allocation.edits;
                (edits[at].action, edits[at + 1].action) = (edits[at + 1].action, edits[at].action);
            }
            5 => {
                let (at, point) = (self.edit()?, self.point()?);
                self.allocation.edits.push(Edit { at: point, ..self.allocation.edits[at] });
                if self.rng.bool() {
                    self.allocation.edits.remove(at);
                }
            }
            6 => {
                let (at, class) = (self.point()?, self.class_with(&[])?);
                let action =
                    Action::Move { class, from: self.member(class)?, to: self.member(class)? };
                self.allocation.edits.push(Edit { at, action });
            }
            7 => {
                let inst = self.inst()?;
                self.allocation.forms[inst.index()] = Form::Deleted;
                self.allocation.places[self.function.operand_range(inst)].fill(Place::None);
            }
            8 => {
                let saves = &mut self.allocation.frame_saves;
                let reg = *self.rng.choice(&self.target.set(self.function.callee_saved).regs)?;
                match saves.iter().position(|&saved| saved == reg) {
                    Some(at) => _ = saves.remove(at),
                    None => saves.push(reg),
                }
            }
            _ => {
                let at = self.rng.choice(0..self.allocation.locations.len())?;
                let place = self.neighbour(self.allocation.locations[at].place)?;
                self.allocation.locations[at].place = place;
            }
        }
        self.allocation.edits.sort_by_key(|edit| edit.at);
        Some(self.allocation)
    }
}

#[test]
fn the_checker_rejects_whatever_goes_wrong() {
    let mut allocator = Allocator::default();
    let (mut wrong, mut accepted) = (0, 0);
    for seed in 20_000..21_000 {
        let (target, function) = &generate::case(seed);
        let (layout, rng) = (Layout::new(target), &mut Rng::with_seed(seed));
        let interpret = |allocation: &Allocation, rng: &mut Rng| {
            (0..4).try_for_each(|_| run(&layout, target, function, allocation, rng))
        };
        let correct = allocate(&mut allocator, seed, target, function);
        assert_eq!(interpret(&correct, rng), Ok(()), "seed {seed}");

        for _ in 0..12 {
            let mutator = Mutator { target, function, allocation: correct.clone(), rng };
            let Some(mutant) = mutator.mutate().filter(|mutant| *mutant != correct) else {
                continue;
            };
            let (seen, verdict) = (interpret(&mutant, rng), check(target, function, &mutant));
            assert!(seen.is_ok() || verdict.is_err(), "seed {seed}: missed {seen:?} in {mutant:?}");
            wrong += usize::from(seen.is_err());
            accepted += usize::from(verdict.is_ok());
        }
    }
    println!("{wrong} mutants went wrong, and {accepted} were harmless and accepted");
    assert!(wrong > 3_000 && accepted > 1_000);
}
