//! Turns a parallel copy into a sequence of moves, spills, reloads and rematerializations.
//!
//! A transfer is emitted once nothing else still reads its destination. A cycle is broken through a
//! free register, or failing that a slot. A transfer that needs a register to pass through, when none
//! is free, borrows one and gives it back. So this never fails for want of registers.

use alloc::vec::Vec;

use crate::allocation::Action;
use crate::analyse::{Facts, StepId, Var};
use crate::error::Problem;
use crate::ids::{Class, Id, Set, Slot};
use crate::slots::{Life, Slots};
use crate::target::cells::{Bank, Cells};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Loc {
    Reg(Cells),
    Slot(Slot),
    /// As a source: the variable's recipe.
    Recipe(Var),
}

impl Loc {
    #[inline]
    fn cells(self) -> Cells {
        if let Loc::Reg(cells) = self { cells } else { 0 }
    }

    #[inline]
    fn slot_bit(self) -> u64 {
        if let Loc::Slot(slot) = self { 1 << (slot.0 % 64) } else { 0 }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    pub from: Loc,
    pub to: Loc,
    /// The class in which the source was written.
    pub class: Class,
    /// A class for the destination: one that has its register, or that has the source's register and
    /// the slot's size. It shares registers with `class`, at their own widths.
    pub view: Class,
}

impl Transfer {
    /// Whether this reads what `writer` overwrites.
    fn holds_up(&self, facts: &Facts, writer: &Transfer) -> bool {
        match (self.from, writer.to) {
            (Loc::Reg(a), Loc::Reg(b)) => {
                a & b != 0 && facts.class(self.class).bank == facts.class(writer.class).bank
            }
            (from, to) => from == to,
        }
    }
}

/// A register whose contents are needed once the copy is done.
#[derive(Clone, Copy)]
pub(crate) struct Occupant {
    pub cells: Cells,
    pub class: Class,
}

/// The surroundings of a copy.
pub(crate) struct Scene<'a> {
    pub facts: &'a Facts<'a>,
    pub slots: &'a mut Slots,
    /// The step that passing slots are booked to.
    pub step: StepId,
    /// Registers that must not be written.
    pub pinned: [Set; 2],
    /// Lists every occupant. It is called only if a spare register is needed.
    pub occupants: &'a dyn Fn(&mut Vec<Occupant>),
    pub actions: &'a mut Vec<Action>,
}

#[derive(Default)]
pub(crate) struct Shuffle {
    pending: Vec<Transfer>,
    /// The occupants that are in place.
    settled: Vec<Occupant>,
    is_surveyed: bool,
    /// For each slot, how many pending transfers read it.
    readers: Vec<u32>,
    /// The loads that are done, so that another from the same slot can be a move.
    loaded: Vec<(Slot, Cells)>,
    /// Stores that wait until all else is done.
    deferred: Vec<Transfer>,
}

impl Shuffle {
    /// Adds a transfer, unless it has nothing to do. No two may have overlapping destinations.
    #[inline]
    pub fn add(&mut self, transfer: Transfer) {
        if transfer.from != transfer.to {
            self.pending.push(transfer);
        }
    }

    #[inline]
    pub fn transfers(&self) -> &[Transfer] {
        &self.pending
    }

    pub fn retain(&mut self, keep: impl FnMut(&Transfer) -> bool) {
        self.pending.retain(keep);
    }

    pub fn clear(&mut self) {
        self.pending.clear();
        self.readers.clear();
        self.deferred.clear();
    }

    /// Emits all the transfers that were added.
    pub fn emit(&mut self, scene: &mut Scene) -> Result<(), Problem> {
        let facts = scene.facts;
        if let Some(t) = self.pending.iter().find(|t| is_forbidden(facts, t)) {
            return Err(Problem::Uncopyable { class: facts.target.class(t.class).name.clone() });
        }
        match *self.pending {
            [only] if is_direct(facts, &only) => {
                self.pending.clear();
                act(scene, only);
            }
            _ => self.emit_easy(scene),
        }
        if self.pending.is_empty() {
            return Ok(());
        }
        self.is_surveyed = false;
        self.loaded.clear();
        self.defer_stores(facts);
        if self.pending.iter().any(|transfer| !is_direct(facts, transfer)) {
            self.survey(scene);
        }
        for position in 0..self.pending.len() {
            self.count_reader(self.pending[position].from, 1);
        }
        while !self.pending.is_empty() {
            // Stores free registers and loads take them, so stores go first and loads last.
            let progress = self.sweep(scene, |t| matches!(t.to, Loc::Slot(_)))?
                || self.sweep(scene, |t| matches!(t.from, Loc::Reg(_)))?
                || self.sweep(scene, |_| true)?;
            if !progress {
                self.break_cycle(scene)?;
            }
        }
        self.deferred.drain(..).for_each(|transfer| act(scene, transfer));
        Ok(())
    }

    /// Emits what it can of the usual copy, in which each transfer is one instruction and no two have a
    /// slot in common. Banks are not told apart, and slots only by a bit, so it may leave some.
    #[inline]
    fn emit_easy(&mut self, scene: &mut Scene) {
        let (mut unread, mut slots, mut is_easy) = (0, 0, self.pending.len() <= 64);
        for transfer in &self.pending {
            let own = transfer.from.slot_bit() | transfer.to.slot_bit();
            is_easy &= is_direct(scene.facts, transfer) & (slots & own == 0);
            (unread, slots) = (unread | transfer.from.cells(), slots | own);
        }
        while is_easy {
            let (before, awaited) = (self.pending.len(), core::mem::take(&mut unread));
            self.pending.retain(|&transfer| {
                let waits = transfer.to.cells() & awaited != 0;
                if waits {
                    unread |= transfer.from.cells();
                } else {
                    act(scene, transfer);
                }
                waits
            });
            is_easy = (1..before).contains(&self.pending.len());
        }
    }

    /// A value that goes from memory both to a register and to a slot is stored from that register, last.
    fn defer_stores(&mut self, facts: &Facts) {
        for position in (0..self.pending.len()).rev() {
            let store = self.pending[position];
            if !matches!(store.to, Loc::Slot(_)) || is_direct(facts, &store) {
                continue;
            }
            let is_load = |t: &&Transfer| {
                (t.from, t.class) == (store.from, store.class)
                    && is_direct(facts, t)
                    && matches!(t.to, Loc::Reg(cells) if facts.class(store.view).has(cells))
            };
            // Among very many transfers the search would cost more than it saves.
            if let Some(load) = self.pending.iter().take(256).find(is_load) {
                self.deferred.push(Transfer { from: load.to, ..store });
                self.pending.swap_remove(position);
            }
        }
    }

    fn count_reader(&mut self, from: Loc, change: i32) {
        if let Loc::Slot(slot) = from {
            self.readers.resize(self.readers.len().max(slot.index() + 1), 0);
            self.readers[slot.index()] = self.readers[slot.index()].wrapping_add_signed(change);
        }
    }

    /// The cells of `bank` that pending transfers have yet to read, apart from the one at `except`.
    #[inline]
    fn unread(&self, facts: &Facts, bank: Bank, except: usize) -> Cells {
        self.pending.iter().enumerate().fold(0, |all, (position, t)| match t.from {
            Loc::Reg(cells) if position != except && facts.class(t.class).bank == bank => {
                all | cells
            }
            _ => all,
        })
    }

    fn is_ready(&self, facts: &Facts, position: usize) -> bool {
        let transfer = &self.pending[position];
        match transfer.to {
            Loc::Reg(to) => {
                to & self.unread(facts, facts.class(transfer.class).bank, position) == 0
            }
            Loc::Slot(slot) => self.readers.get(slot.index()).is_none_or(|&count| count == 0),
            Loc::Recipe(_) => true,
        }
    }

    /// Emits the `chosen` transfers that are ready, and tells whether there were any.
    #[inline]
    fn sweep(
        &mut self,
        scene: &mut Scene,
        chosen: impl Fn(&Transfer) -> bool,
    ) -> Result<bool, Problem> {
        let mut progress = false;
        for position in (0..self.pending.len()).rev() {
            if chosen(&self.pending[position]) && self.is_ready(scene.facts, position) {
                let transfer = self.pending.swap_remove(position);
                self.count_reader(transfer.from, -1);
                self.perform(scene, transfer)?;
                if let (Loc::Reg(cells), true) = (transfer.to, self.is_surveyed) {
                    self.settled
                        .push(Occupant { cells, class: holder(scene.facts, &transfer, cells) });
                }
                progress = true;
            }
        }
        Ok(progress)
    }

    fn perform(&mut self, scene: &mut Scene, mut transfer: Transfer) -> Result<(), Problem> {
        let facts = scene.facts;
        if let Loc::Slot(slot) = transfer.from {
            let earlier = self.loaded.iter().find(|load| load.0 == slot);
            transfer.from = earlier.map_or(transfer.from, |load| Loc::Reg(load.1));
        }
        if !is_direct(facts, &transfer) {
            // The register must suit both the load and what follows it.
            let (own, usable) = (facts.class(transfer.class), facts.usable(transfer.view));
            let mut members = facts.class(transfer.view).members.iter();
            let is_narrower = members.all(|&(cells, _)| cells & !usable != 0 || own.has(cells));
            let class = if is_narrower { transfer.view } else { transfer.class };
            let through = Loc::Reg(self.borrow(scene, class)?);
            act(scene, Transfer { to: through, ..transfer });
            transfer.from = through;
        } else if let (Loc::Slot(slot), Loc::Reg(cells), false) =
            (transfer.from, transfer.to, self.is_surveyed)
        {
            self.loaded.push((slot, cells));
        }
        act(scene, transfer);
        Ok(())
    }

    fn survey(&mut self, scene: &Scene) {
        if core::mem::replace(&mut self.is_surveyed, true) {
            return;
        }
        self.loaded.clear();
        self.settled.clear();
        (scene.occupants)(&mut self.settled);
        let bank = |class| scene.facts.class(class).bank;
        self.settled.retain(|occupant| {
            let fills = |t: &Transfer| {
                t.to == Loc::Reg(occupant.cells) && bank(t.class) == bank(occupant.class)
            };
            !self.pending.iter().any(fills)
        });
    }

    /// The cells of `class` that may be written, and those of them that hold nothing.
    fn spare(&self, scene: &Scene, class: Class) -> (Cells, Cells) {
        let (facts, bank) = (scene.facts, scene.facts.class(class).bank);
        let pinned = scene.pinned.iter().fold(0, |all, &set| all | facts.cells.covered(set, class));
        let settled =
            self.settled.iter().filter(|occupant| facts.class(occupant.class).bank == bank);
        let busy = settled
            .fold(self.unread(facts, bank, usize::MAX), |all, occupant| all | occupant.cells);
        let allowed = facts.usable(class) & !pinned;
        (allowed, allowed & !busy)
    }

    /// A register of `class` to use at once. If none is free, its contents are put aside.
    fn borrow(&mut self, scene: &mut Scene, class: Class) -> Result<Cells, Problem> {
        let (facts, members) = (scene.facts, scene.facts.class(class));
        let (allowed, free) = self.spare(scene, class);
        let unsaved = free & !facts.callee_saved(members.bank);
        if let Some(cells) = members.first(unsaved).or_else(|| members.first(free)) {
            return Ok(cells);
        }
        let taken = members.first(allowed).ok_or(Problem::Unsatisfiable)?;
        let is_hit =
            |cells: Cells, class| cells & taken != 0 && facts.class(class).bank == members.bank;
        while let Some(position) = self.settled.iter().position(|o| is_hit(o.cells, o.class)) {
            let Occupant { cells, class } = self.settled.swap_remove(position);
            let own = Loc::Reg(cells);
            self.settled.retain(|o| o.cells != cells || o.class != class);
            self.pending.push(Transfer { from: own, to: own, class, view: class });
        }
        for position in 0..self.pending.len() {
            let Transfer { from, class, .. } = self.pending[position];
            if matches!(from, Loc::Reg(cells) if is_hit(cells, class)) {
                let slot = scene.slots.add(facts, class, Life::Step(scene.step));
                self.divert(scene, position, Loc::Slot(slot))?;
            }
        }
        Ok(taken)
    }

    /// Frees the source of some transfer that another is waiting to overwrite.
    #[cold]
    fn break_cycle(&mut self, scene: &mut Scene) -> Result<(), Problem> {
        let facts = scene.facts;
        self.survey(scene);
        let is_awaited = |&i: &usize| {
            (0..self.pending.len())
                .any(|j| i != j && self.pending[i].holds_up(facts, &self.pending[j]))
        };
        let position = (0..self.pending.len()).find(is_awaited).expect("something blocks");
        let class = self.pending[position].class;
        let bank = facts.class(class).bank;
        let awaited = self.pending.iter().fold(0, |all, t| match t.to {
            Loc::Reg(cells) if facts.class(t.class).bank == bank => all | cells,
            _ => all,
        });
        let free = self.spare(scene, class).1 & !awaited;
        let members = facts.class(class);
        let aside =
            match members.first(free & !facts.callee_saved(bank)).or_else(|| members.first(free)) {
                Some(cells) => Loc::Reg(cells),
                None => Loc::Slot(scene.slots.add(facts, class, Life::Step(scene.step))),
            };
        self.divert(scene, position, aside)
    }

    /// Copies the source of a transfer to `aside`, and has it read from there, along with any other
    /// that has the same source.
    fn divert(&mut self, scene: &mut Scene, position: usize, aside: Loc) -> Result<(), Problem> {
        let Transfer { from, class, .. } = self.pending[position];
        let copy = Transfer { from, to: aside, class, view: class };
        if is_forbidden(scene.facts, &copy) {
            return Err(Problem::Uncopyable {
                class: scene.facts.target.class(class).name.clone(),
            });
        }
        self.perform(scene, copy)?;
        for position in 0..self.pending.len() {
            if (self.pending[position].from, self.pending[position].class) == (from, class) {
                self.pending[position].from = aside;
                self.count_reader(from, -1);
                self.count_reader(aside, 1);
            }
        }
        Ok(())
    }
}

fn is_forbidden(facts: &Facts, transfer: &Transfer) -> bool {
    facts.target.class(transfer.class).uncopyable
        && !matches!((transfer.from, transfer.to), (Loc::Recipe(_), Loc::Reg(_)))
}

/// Whether some of these transfers, at most 64 that all write registers, wait for one another.
pub(crate) fn has_cycle(facts: &Facts, transfers: &[Transfer]) -> bool {
    let mut pending = u64::MAX.unbounded_shr(64u32.saturating_sub(transfers.len() as u32));
    let each =
        |set: u64| (0..transfers.len().min(64)).filter(move |position| set >> position & 1 != 0);
    while let Some(ready) = each(pending)
        .find(|&i| !each(pending & !(1 << i)).any(|j| transfers[j].holds_up(facts, &transfers[i])))
    {
        pending &= !(1 << ready);
    }
    pending != 0 || transfers.len() > 64
}

/// Whether one instruction does it.
#[inline]
pub(crate) fn is_direct(facts: &Facts, transfer: &Transfer) -> bool {
    match (transfer.from, transfer.to) {
        (Loc::Reg(_), _) => true,
        (Loc::Recipe(var), _) if facts.var(var).is_undefined => true,
        (_, Loc::Reg(cells)) => facts.class(transfer.class).has(cells),
        _ => false,
    }
}

/// The class that a transfer writes `cells` in.
#[inline]
fn holder(facts: &Facts, transfer: &Transfer, cells: Cells) -> Class {
    if facts.class(transfer.class).has(cells) { transfer.class } else { transfer.view }
}

/// A class like `view` that has both registers. Parameters that share a place over hard edges may narrow it
/// to a class that is no kin of an argument's, but then that argument's own parameter has such a class.
#[cold]
fn common_class(facts: &Facts, view: Class, ends: [Cells; 2]) -> Class {
    let suits = |&class: &Class| {
        let (own, members) = (facts.target.class(class), facts.class(class));
        members.bank == facts.class(view).bank
            && own.size == facts.target.class(view).size
            && !own.uncopyable
            && ends.iter().all(|&cells| members.has(cells))
    };
    facts.cells.classes.ids().find(suits).expect("some class has both")
}

/// Emits a direct transfer.
#[inline]
fn act(scene: &mut Scene, transfer: Transfer) {
    let facts = scene.facts;
    let name = |class, cells| facts.class(class).reg(cells);
    let action = match (transfer.from, transfer.to) {
        (Loc::Reg(from), Loc::Reg(to)) if from != to => {
            let mut class = holder(facts, &transfer, to);
            if !facts.class(class).has(from) {
                class = common_class(facts, class, [from, to]);
            }
            Action::Move { class, from: name(class, from), to: name(class, to) }
        }
        (Loc::Reg(from), Loc::Slot(to)) => {
            scene.slots.align(facts, to, transfer.view);
            Action::Spill { class: transfer.view, from: name(transfer.view, from), to }
        }
        (Loc::Slot(from), Loc::Reg(to)) => {
            scene.slots.align(facts, from, transfer.class);
            Action::Reload { class: transfer.class, from, to: name(transfer.class, to) }
        }
        (Loc::Recipe(var), Loc::Reg(to)) => match facts.var(var).recipe {
            Some(inst) if facts.class(transfer.class).has(to) => {
                Action::Remat { inst, to: name(transfer.class, to), inputs: [None; 2] }
            }
            _ => return,
        },
        _ => return,
    };
    scene.actions.push(action);
}
