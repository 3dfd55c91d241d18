//! From chordal's allocation to the client's [`Output`].

use alloc::vec::Vec;

use chordal::{Action, Id, Location, Place, Point, Slot, SlotShape};

use crate::input::{Carry, Input, Source};
use crate::machine::{Machine, nominal_size};
use crate::{
    Allocation, Edit, Function, OperandKind, Output, ProgPoint, RegAllocError, RegClass, SpillSlot,
};

/// Overwrites `output` with `allocation`, which is of `input`. `slots` is a buffer.
pub fn write(
    func: &impl Function,
    machine: &Machine,
    input: &Input,
    allocation: &chordal::Allocation,
    slots: &mut Vec<Allocation>,
    output: &mut Output,
) -> Result<(), RegAllocError> {
    output.num_spillslots = lay_out(func, &allocation.slots, slots)?;
    let writer = Writer { machine, input, allocation, slots };
    writer.operands(output);
    writer.edits(&mut output.edits);
    writer.debug_locations(func, &mut output.debug_locations);
    output.stats.edits_count = output.edits.len();
    Ok(())
}

/// Gives each slot its position, in order, so that the most used have the shortest offsets.
/// Returns the size of the whole area.
fn lay_out(
    func: &impl Function,
    shapes: &[SlotShape],
    slots: &mut Vec<Allocation>,
) -> Result<usize, RegAllocError> {
    slots.clear();
    let mut sizes = [None; 3];
    let (mut end, mut padding) = (0usize, 0..0);
    for shape in shapes {
        let class = RegClass::ALL.into_iter().find(|&class| nominal_size(class) == shape.size);
        let class = class.expect("a slot has the size of its class");
        let size = *sizes[class as usize].get_or_insert_with(|| slot_count(func, class));
        let mut start = usize::next_multiple_of(padding.start, size);
        if start + size <= padding.end {
            padding.start = start + size;
        } else {
            start = end.next_multiple_of(size);
            if start > end {
                padding = end..start;
            }
            end = start + size;
        }
        if end > SpillSlot::MAX {
            return Err(RegAllocError::TooManyLiveRegs);
        }
        slots.push(Allocation::stack(SpillSlot::new(start + name_offset(func, size))));
    }
    Ok(end)
}

/// How many of the client's slots a value of `class` takes.
pub fn slot_count(func: &impl Function, class: RegClass) -> usize {
    func.spillslot_size(class).max(1)
}

/// Which of `count` consecutive slots gives them their name.
pub fn name_offset(func: &impl Function, count: usize) -> usize {
    if func.multi_spillslot_named_by_last_slot() { count - 1 } else { 0 }
}

struct Writer<'a> {
    machine: &'a Machine,
    input: &'a Input,
    allocation: &'a chordal::Allocation,
    slots: &'a [Allocation],
}

impl Writer<'_> {
    #[inline]
    fn reg(&self, reg: chordal::Reg) -> Allocation {
        Allocation::reg(self.machine.preg(reg))
    }

    #[inline]
    fn slot(&self, slot: Slot) -> Allocation {
        self.slots[slot.index()]
    }

    #[inline]
    fn place(&self, place: Place) -> Allocation {
        match place {
            Place::Reg(reg) => self.reg(reg),
            Place::Slot(slot) => self.slot(slot),
            Place::None => unreachable!("no instruction was offered for deletion"),
        }
    }

    fn before(&self, inst: chordal::Inst) -> ProgPoint {
        ProgPoint::before(self.input.origins[inst.index()])
    }

    fn operands(&self, output: &mut Output) {
        output.inst_alloc_offsets.clone_from(&self.input.offsets);
        output.allocs.clear();
        let places = &self.allocation.places;
        for (listed, run) in self.input.sources.stretches() {
            output.allocs.extend(listed.iter().map(|&source| match source {
                Source::Place(index) => self.place(places[index as usize]),
                Source::Given(reg) => Allocation::reg(reg),
            }));
            output.allocs.extend(places[run].iter().map(|&place| self.place(place)));
        }
    }

    fn edits(&self, edits: &mut Vec<(ProgPoint, Edit)>) {
        edits.clear();
        let mut carries = self.input.carries.iter().peekable();
        let all = &self.allocation.edits;
        let (within, on_edges) =
            all.split_at(all.partition_point(|edit| matches!(edit.at, Point::Before(_))));
        for edit in within {
            let Point::Before(inst) = edit.at else { unreachable!("edges come last") };
            while let Some(carry) = carries.next_if(|carry| carry.before <= inst) {
                edits.push(self.carry(carry));
            }
            edits.push((self.before(inst), self.edit(edit)));
        }
        edits.extend(carries.map(|carry| self.carry(carry)));
        if on_edges.is_empty() {
            return;
        }
        let mut rest = on_edges;
        for &(edge, jump) in &self.input.blocks.jumps {
            rest = &rest[rest.iter().take_while(|edit| edit.at < Point::Edge(edge)).count()..];
            let own = rest.iter().take_while(|edit| edit.at == Point::Edge(edge));
            edits.extend(own.map(|edit| (ProgPoint::before(jump), self.edit(edit))));
        }
        edits.sort_by_key(|edit| edit.0);
    }

    #[inline]
    fn edit(&self, edit: &chordal::Edit) -> Edit {
        let (from, to) = match edit.action {
            Action::Move { from, to, .. } => (self.reg(from), self.reg(to)),
            Action::Spill { from, to, .. } => (self.reg(from), self.slot(to)),
            Action::Reload { from, to, .. } => (self.slot(from), self.reg(to)),
            _ => unreachable!("neither recipes nor saves were offered"),
        };
        Edit::Move { from, to }
    }

    fn carry(&self, carry: &Carry) -> (ProgPoint, Edit) {
        let inside = self.place(self.allocation.places[carry.place]);
        let outside = Allocation::reg(carry.outside);
        let (from, to) = match carry.kind {
            OperandKind::Use => (inside, outside),
            OperandKind::Def => (outside, inside),
        };
        (self.before(carry.before), Edit::Move { from, to })
    }

    /// Cuts each label's request down to the stretches in which its value has a place.
    fn debug_locations(
        &self,
        func: &impl Function,
        found: &mut Vec<(u32, ProgPoint, ProgPoint, Allocation)>,
    ) {
        found.clear();
        let locations = &self.allocation.locations;
        // An empty block that chordal has not seen may follow the last instruction.
        let end_of = |location: &Location| {
            let after = ProgPoint::before(self.input.origins[location.last.index()].next());
            after.min(self.before(chordal::Inst(location.last.0 + 1)))
        };
        for &(vreg, from, to, label) in func.debug_value_labels() {
            let Some(value) = self.input.values.get(vreg) else { continue };
            let (from, to) = (ProgPoint::before(from), ProgPoint::before(to));
            let first = locations.partition_point(|it| (it.value, end_of(it)) <= (value, from));
            let is_wanted = |it: &&Location| it.value == value && self.before(it.first) < to;
            for location in locations[first..].iter().take_while(is_wanted) {
                // The stretch stops short of its last instruction's results and the edits behind it.
                let (from, to) = (from.max(self.before(location.first)), to.min(end_of(location)));
                if from < to {
                    found.push((label, from, to.prev(), self.place(location.place)));
                }
            }
        }
        // Requests for one label may overlap. The one that starts first has its way.
        found.sort_unstable();
        found.dedup_by(|next, kept| {
            if next.0 == kept.0 {
                next.1 = next.1.max(kept.2);
            }
            next.1 >= next.2
        });
    }
}
