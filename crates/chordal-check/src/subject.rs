//! A function and its allocation, both known to be well formed, with the look-ups that rules share.

use alloc::vec::Vec;
use core::ops::Range;

use chordal::{
    Allocation, Bundles, Class, Constraint, Edge, Form, Function, Id, Ids, Inst, Operand, Place,
    Point, Reg, Set, Slot, Target, Value,
};

use crate::graph::{Graph, head};
use crate::registers::Registers;
use crate::values::Values;
use crate::violation::{Fault, require};

pub(crate) struct Subject<'a> {
    pub target: &'a Target,
    pub function: &'a Function,
    pub allocation: &'a Allocation,
    pub graph: Graph,
    pub values: Values,
    pub registers: Registers,
    /// The instructions that issue together in the allocated code.
    pub issued: Bundles,
}

/// How much of a slot is accessed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    Whole,
    Start,
}

impl<'a> Subject<'a> {
    pub fn new(
        target: &'a Target,
        function: &'a Function,
        allocation: &'a Allocation,
        graph: Graph,
        values: Values,
        issued: Bundles,
    ) -> Self {
        let registers = Registers::new(target, function, allocation);
        Self { target, function, allocation, graph, values, registers, issued }
    }

    pub fn places(&self, inst: Inst) -> &'a [Place] {
        &self.allocation.places[self.function.operand_range(inst)]
    }

    pub fn size(&self, value: Value) -> u32 {
        self.target.class(self.function.class(value)).size
    }

    /// The registers that code at `point` must keep clear of.
    pub fn pinned(&self, point: Point) -> Set {
        let next = match point {
            Point::Before(inst) => inst,
            Point::Edge(edge) => head(self.function, self.function.successor(edge).block),
        };
        self.function.instruction(next).pinned
    }

    /// The edges that leave from `inst`, if it is a terminator.
    pub fn exits(&self, inst: Inst) -> Option<Ids<Edge>> {
        let block = self.graph.block_of(inst);
        (self.function.insts(block).next_back() == Some(inst)).then(|| self.function.edges(block))
    }

    /// The points that come right after the bundle of `inst`.
    pub fn after(&self, inst: Inst) -> impl Iterator<Item = Point> {
        let last = self.issued.around(inst).last;
        let next = self.exits(last).is_none().then_some(Point::Before(Inst(last.0 + 1)));
        self.exits(last).into_iter().flatten().map(Point::Edge).chain(next)
    }

    /// Where an earlier member of the bundle of `inst` writes the value that `operand` reads, if one does.
    pub fn new_result(&self, inst: Inst, operand: &Operand) -> Option<Place> {
        let earlier = (self.issued.around(inst).first.0..inst.0).map(Inst);
        let present = earlier.filter(|it| self.allocation.forms[it.index()] != Form::Deleted);
        let mut all = present.flat_map(|it| self.function.operands(it).iter().zip(self.places(it)));
        all.find(|(def, _)| def.role.is_def() && def.value == operand.value).map(|found| *found.1)
    }

    /// Whether the operand at a position is a definition whose register the allocator chose, and not
    /// the host. A later member of the bundle may fix it, by reading it from there.
    pub fn is_free_def(&self, inst: Inst, operands: &[Operand], at: usize) -> bool {
        let constraint = match operands[at].constraint {
            Constraint::Tied(to) => operands[usize::from(to)].constraint,
            own => own,
        };
        let is_fixed = |constraint| matches!(constraint, Constraint::Fixed(_));
        let later = (inst.0 + 1..=self.issued.around(inst).last.0).map(Inst);
        let mut readers = later.flat_map(|it| self.function.operands(it));
        operands[at].role.is_def()
            && !is_fixed(constraint)
            && !readers.any(|it| it.value == operands[at].value && is_fixed(it.constraint))
    }

    /// The names that the edges out of `inst` pass on.
    pub fn arguments(&self, inst: Inst) -> Vec<Value> {
        let args = self.exits(inst).into_iter().flatten().flat_map(|edge| self.function.args(edge));
        args.map(|&arg| self.values.source(arg).name).collect()
    }

    /// The instruction that code at `point` stands before, or else the terminator that it follows.
    /// An edge that is never taken has none.
    pub fn anchor(&self, point: Point) -> Option<Inst> {
        match point {
            Point::Before(inst) => Some(inst),
            Point::Edge(edge) => {
                let entries = self.graph.entries(self.function.successor(edge).block);
                let from = entries.iter().find(|entry| entry.1 == edge)?;
                self.function.insts(from.0).next_back()
            }
        }
    }

    pub fn is_member(&self, reg: Reg, class: Class) -> bool {
        self.target.class(class).regs.contains(&reg)
    }

    /// Whether `place` has room for all of `value`, in whichever class.
    pub fn is_wide_enough(&self, place: Place, value: Value) -> bool {
        let size = self.size(value);
        match place {
            Place::Reg(reg) => {
                self.is_member(reg, self.function.class(value))
                    || self.target.classes().iter().any(|c| c.size >= size && c.regs.contains(&reg))
            }
            Place::Slot(slot) => self.allocation.slots[slot.index()].size >= size,
            Place::None => false,
        }
    }

    /// Checks that a value of `class` may be in `place`.
    pub fn suits(&self, place: Place, class: Class, extent: Extent) -> Result<(), Fault> {
        match place {
            Place::None => Err(Fault::Placeless),
            Place::Reg(reg) => {
                require(self.is_member(reg, class), Fault::OutsideClass)?;
                self.unreserved(place)
            }
            Place::Slot(slot) => self.fits(slot, class, extent),
        }
    }

    pub fn unreserved(&self, place: Place) -> Result<(), Fault> {
        require(!self.registers.covers(self.function.reserved, place), Fault::Reserved)
    }

    fn fits(&self, slot: Slot, class: Class, extent: Extent) -> Result<(), Fault> {
        let (slot, class) = (self.allocation.slots[slot.index()], self.target.class(class));
        let is_larger = extent == Extent::Start && slot.size > class.size;
        require(slot.size == class.size || is_larger, Fault::SlotSize)?;
        require(slot.align >= class.align, Fault::SlotAlignment)
    }
}

/// The positions of the items with `key` in a list that is sorted by it.
pub(crate) fn equal_range<T, K: Ord>(items: &[T], key: K, of: impl Fn(&T) -> K) -> Range<usize> {
    let start = items.partition_point(|item| of(item) < key);
    start..start + items[start..].iter().take_while(|item| of(item) == key).count()
}
