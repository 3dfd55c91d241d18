//! Damaged functions and allocations get errors, never a panic.

use chordal::{
    Action, Allocation, Allocator, Constraint, EdgeKind, Form, Function, Id, Instruction, Kind,
    Operand, Place, Point, Role, Saves, Successor, Target,
};
use chordal_check::{check, generate};
use chordal_text::write_module;
use fastrand::Rng;

use crate::allocate;

struct Vandal<'a> {
    target: &'a Target,
    function: &'a Function,
    rng: Rng,
    /// One in so many things is damaged.
    rarity: usize,
}

impl Vandal<'_> {
    fn strikes(&mut self) -> bool {
        self.rng.usize(..self.rarity) == 0
    }

    /// An id that mostly exists.
    fn any<I: Id>(&mut self, count: usize) -> I {
        let choices = [self.rng.usize(..=count), self.rng.usize(..=count), count, usize::MAX];
        I::new(choices[self.rng.usize(..12).saturating_sub(8)])
    }

    fn id<I: Id>(&mut self, id: I, count: usize) -> I {
        if self.strikes() { self.any(count) } else { id }
    }

    fn or<T: Copy>(&mut self, old: T, others: &[T]) -> T {
        if self.strikes() { others[self.rng.usize(..others.len())] } else { old }
    }

    /// The items, some left out and some doubled.
    fn list<T: Copy>(&mut self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        items.into_iter().flat_map(|item| vec![item; self.or(1, &[0, 2])]).collect()
    }

    fn value(&mut self, value: chordal::Value) -> chordal::Value {
        self.id(value, self.function.values().len())
    }

    fn set(&mut self, set: chordal::Set) -> chordal::Set {
        self.id(set, self.target.sets().len())
    }

    fn number(&mut self, number: Option<f32>) -> Option<f32> {
        self.or(number, &[-1.0, f32::NAN, f32::INFINITY, f32::MAX, 1e-45].map(Some))
    }

    fn operand(&mut self, old: Operand) -> Operand {
        use Constraint::{Any, Class, Fixed, Foldable, Stack, Tied};
        let class = self.any(self.target.classes().len());
        let (reg, to) = (self.any(self.target.registers().len()), self.rng.u16(..5));
        let constraints = [Class(class), Foldable(class), Fixed(reg), Tied(to), Any, Stack];
        Operand {
            value: self.value(old.value),
            role: self.or(old.role, &[Role::Use, Role::LateUse, Role::Def, Role::EarlyDef]),
            constraint: self.or(old.constraint, &constraints),
        }
    }

    fn instruction(&mut self, old: Instruction) -> Instruction {
        let kinds = [Kind::Plain, Kind::Copy, Kind::Undef, Kind::CallTwice, Kind::Return];
        Instruction {
            kind: self.or(old.kind, &kinds),
            clobbers: self.set(old.clobbers),
            pinned: self.set(old.pinned),
            remat: self.or(old.remat, &[Some(0), Some(255)]),
            commutes: self.or(old.commutes, &[0, 1, 2, u16::MAX].map(Some)),
            needs_frame: self.or(old.needs_frame, &[false, true]),
            untied: self.or(old.untied, &[Some(0), Some(255)]),
        }
    }

    fn successor(&mut self, old: Successor) -> Successor {
        let thrown = EdgeKind::Exceptional(self.any(self.target.sets().len()));
        Successor {
            block: self.id(old.block, self.function.blocks().len()),
            kind: self.or(old.kind, &[EdgeKind::Unsplittable, thrown]),
            weight: self.number(old.weight),
        }
    }

    fn values(&mut self, old: &[chordal::Value]) -> Vec<chordal::Value> {
        self.list(old).into_iter().map(|&value| self.value(value)).collect()
    }

    fn function(&mut self) -> Function {
        let (old, mut new) = (self.function, Function::default());
        new.name.clone_from(&old.name);
        (new.reserved, new.callee_saved) = (self.set(old.reserved), self.set(old.callee_saved));
        new.saves = self.or(old.saves, &[Saves::OnEntry, Saves::Wrapped, Saves::WrappedWithFrame]);
        new.watched = self.values(&old.watched);
        for value in old.values() {
            new.add_value(self.id(old.class(value), self.target.classes().len()));
        }
        for block in self.list(old.blocks()) {
            new.add_block(self.number(old.frequency(block)));
            self.values(old.params(block)).into_iter().for_each(|param| new.add_param(param));
            for inst in self.list(old.insts(block)) {
                let instruction = self.instruction(*old.instruction(inst));
                let operands = self.list(old.operands(inst));
                new.add_inst(instruction, operands.into_iter().map(|&old| self.operand(old)));
            }
            for edge in self.list(old.edges(block)) {
                new.add_edge(self.successor(*old.successor(edge)), self.values(old.args(edge)));
            }
        }
        new
    }

    fn allocation(&mut self, old: &Allocation) -> Allocation {
        let mut new = Allocation {
            places: self.list(old.places.iter().copied()),
            forms: self.list(old.forms.iter().copied()),
            edits: self.list(old.edits.iter().copied()),
            roots: self.list(old.roots.iter().copied()),
            packets: old.packets.clone(),
            slots: self.list(old.slots.iter().copied()),
            frame_saves: self.list(old.frame_saves.iter().copied()),
            waived: self.list(old.waived.iter().copied()),
            clobbers: old.clobbers.clone(),
            live_ins: self.list(old.live_ins.iter().copied()),
            locations: self.list(old.locations.iter().copied()),
        };
        let (regs, slots) = (self.target.registers().len(), old.slots.len());
        let (insts, edges) = (old.forms.len(), self.function.all_edges().len());
        for place in new.places.iter_mut().chain(new.locations.iter_mut().map(|l| &mut l.place)) {
            let others = [Place::None, Place::Reg(self.any(regs)), Place::Slot(self.any(slots))];
            *place = self.or(*place, &others);
        }
        for form in &mut new.forms {
            *form = self.or(*form, &[Form::AsWritten, Form::Commuted, Form::Untied, Form::Deleted]);
        }
        let points = new.edits.iter_mut().map(|edit| &mut edit.at);
        for point in points.chain(new.live_ins.iter_mut().map(|live| &mut live.at)) {
            let others = [Point::Before(self.any(insts)), Point::Edge(self.any(edges))];
            *point = self.or(*point, &others);
        }
        for edit in &mut new.edits {
            let (class, reg) = (self.any(self.target.classes().len()), self.any(regs));
            let others = [
                Action::Move { class, from: reg, to: self.any(regs) },
                Action::Spill { class, from: reg, to: self.any(slots) },
                Action::Reload { class, from: self.any(slots), to: reg },
                Action::Remat { inst: self.any(insts), to: reg, inputs: [None; 2] },
                Action::Remat { inst: self.any(insts), to: reg, inputs: [Some(reg), None] },
                Action::Save { class, from: reg, to: self.any(slots) },
                Action::Restore { class, from: self.any(slots), to: reg },
                Action::OpenFrame,
                Action::CloseFrame,
            ];
            edit.action = self.or(edit.action, &others);
        }
        new.slots.iter_mut().for_each(|slot| slot.size = self.or(slot.size, &[0, 1, u32::MAX]));
        new.frame_saves
            .iter_mut()
            .chain(&mut new.waived)
            .for_each(|reg| *reg = self.id(*reg, regs));
        new.live_ins.iter_mut().for_each(|live| live.reg = self.id(live.reg, regs));
        for location in &mut new.locations {
            location.value = self.value(location.value);
            location.first = self.id(location.first, insts);
            location.last = self.id(location.last, insts);
        }
        new
    }
}

/// Calls `test` several times for each seed, with a correct allocation and a way to damage things.
fn each_case(seeds: std::ops::Range<u64>, mut test: impl FnMut(&mut Vandal, &Allocation)) {
    let mut allocator = Allocator::default();
    for seed in seeds {
        let (target, function) = &generate::case(seed);
        let correct = allocate(&mut allocator, seed, target, function);
        let rarity = 4 * (function.all_insts().len() + function.all_operands().len());
        let mut vandal = Vandal { target, function, rng: Rng::with_seed(seed), rarity };
        (0..6).for_each(|_| test(&mut vandal, &correct));
    }
}

#[test]
fn a_damaged_function_is_refused_or_allocated_correctly() {
    let mut allocator = Allocator::default();
    let (mut refused, mut allocated) = (0, 0);
    each_case(30_000..32_000, |vandal, _| {
        let damaged = vandal.function();
        match allocator.allocate(vandal.target, &damaged) {
            Ok(allocation) => {
                let text = || write_module(vandal.target, std::slice::from_ref(&damaged));
                assert_eq!(check(vandal.target, &damaged, allocation), Ok(()), "{}", text());
                allocated += 1;
            }
            Err(error) => {
                assert!(error.to_string().contains(&damaged.name));
                refused += 1;
            }
        }
    });
    assert!(refused > 2_000 && allocated > 2_000, "{refused} refused, {allocated} allocated");
}

#[test]
fn the_checker_survives_anything() {
    let mut rejected = 0;
    each_case(32_000..34_000, |vandal, correct| {
        let (function, allocation) = (vandal.function(), vandal.allocation(correct));
        for (function, allocation) in [(&function, correct), (vandal.function, &allocation)] {
            if let Err(violation) = check(vandal.target, function, allocation) {
                assert!(violation.to_string().contains(&function.name));
                rejected += 1;
            }
        }
    });
    assert!(rejected > 8_000, "{rejected}");
}
