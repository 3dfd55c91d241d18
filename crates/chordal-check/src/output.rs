//! Checks the allocation's structure.
//!
//! Afterwards its lists have the right lengths and order, and every id in them exists.

use alloc::vec;

use chordal::{
    Action, Allocation, Function, Id, Inst, Location, Place, Point, Reg, Saves, Site, Target,
};

use crate::graph::{Graph, head};
use crate::values::Values;
use crate::violation::{Fault, Verdict, require};

type Rule = Result<(), Fault>;

const ON_ENTRY: &str = "the function leaves its saves to the host";

fn rule(holds: bool, why: &'static str) -> Rule {
    require(holds, Fault::BadAllocation(why))
}

pub(crate) fn check(
    target: &Target,
    function: &Function,
    allocation: &Allocation,
    graph: &Graph,
    values: &Values,
) -> Verdict {
    let output = Output { target, function, allocation, graph };
    output.lists().map_err(|fault| fault.at(Site::Function))?;
    for inst in function.all_insts() {
        for (position, &place) in allocation.places[function.operand_range(inst)].iter().enumerate()
        {
            output.place(place).map_err(|f| f.at(Site::Operand(inst, position)).in_place(place))?;
        }
    }
    for (index, edit) in allocation.edits.iter().enumerate() {
        let known = output.point(edit.at).and_then(|()| output.action(edit.action));
        known.map_err(|fault| fault.at_edit(edit.at, index))?;
    }
    for live in &allocation.live_ins {
        let known = output.reg(live.reg).and_then(|()| output.head(live.at));
        known.map_err(|fault| fault.at(Site::Function).in_place(Place::Reg(live.reg)))?;
    }
    let mut watched = vec![false; function.values().len()];
    function.watched.iter().for_each(|value| watched[value.index()] = true);
    for location in &allocation.locations {
        let &Location { value, place, first, .. } = location;
        let blame = |fault: Fault| fault.at(Site::Inst(first)).of(value).in_place(place);
        let is_watched = watched.get(value.index()) == Some(&true);
        rule(is_watched, "a value that is not watched has a location").map_err(blame)?;
        output.location(location).map_err(blame)?;
        if graph.is_reachable(graph.block_of(first)) {
            blame(Fault::WrongLocation).unless(values.is_defined_before(graph, value, first))?;
        }
    }
    Ok(())
}

struct Output<'a> {
    target: &'a Target,
    function: &'a Function,
    allocation: &'a Allocation,
    graph: &'a Graph,
}

impl Output<'_> {
    fn lists(&self) -> Rule {
        let Allocation {
            places,
            forms,
            edits,
            slots,
            frame_saves,
            waived,
            clobbers,
            live_ins,
            locations,
            ..
        } = self.allocation;
        rule(places.len() == self.function.all_operands().len(), "each operand needs one place")?;
        rule(forms.len() == self.function.all_insts().len(), "each instruction needs one form")?;
        rule(edits.is_sorted_by_key(|edit| edit.at), "the edits are not sorted")?;
        rule(live_ins.is_sorted_by_key(|live| live.at), "the live-ins are not sorted")?;
        let apart = locations.is_sorted_by(|a, b| (a.value, a.last) < (b.value, b.first));
        rule(apart, "the locations overlap or are not sorted")?;
        let may_save = self.function.saves != Saves::OnEntry;
        rule(may_save || frame_saves.is_empty() && waived.is_empty(), ON_ENTRY)?;
        let mut listed = frame_saves.iter().chain(waived).chain(clobbers.iter().flatten());
        listed.try_for_each(|&reg| self.reg(reg))?;
        let shaped = slots.iter().all(|slot| slot.size > 0 && slot.align.is_power_of_two());
        rule(shaped, "a slot needs a size above zero and an alignment that is a power of two")
    }

    fn reg(&self, reg: Reg) -> Rule {
        rule(reg.index() < self.target.registers().len(), "a register does not exist")
    }

    fn inst(&self, inst: Inst) -> Rule {
        rule(inst.index() < self.function.all_insts().len(), "an instruction does not exist")
    }

    fn place(&self, place: Place) -> Rule {
        match place {
            Place::None => Ok(()),
            Place::Reg(reg) => self.reg(reg),
            Place::Slot(slot) => {
                rule(slot.index() < self.allocation.slots.len(), "a slot does not exist")
            }
        }
    }

    fn point(&self, point: Point) -> Rule {
        match point {
            Point::Before(inst) => self.inst(inst),
            Point::Edge(edge) => {
                rule(edge.index() < self.function.all_edges().len(), "an edge does not exist")
            }
        }
    }

    fn action(&self, action: Action) -> Rule {
        if matches!(action, Action::Save { .. } | Action::Restore { .. }) {
            rule(self.function.saves != Saves::OnEntry, ON_ENTRY)?;
        }
        match Effect::of(action) {
            Effect::Copy { class, from, to } => {
                rule(class.index() < self.target.classes().len(), "a class does not exist")?;
                self.place(from).and(self.place(to))
            }
            Effect::Remat { inst, to, inputs } => {
                inputs.into_iter().flatten().try_for_each(|input| self.reg(input))?;
                self.inst(inst).and(self.reg(to))
            }
            Effect::Frame => {
                let may_move = self.function.saves == Saves::WrappedWithFrame;
                rule(may_move, "the function leaves its frame to the host")
            }
        }
    }

    fn head(&self, point: Point) -> Rule {
        self.point(point)?;
        let is_head = match point {
            Point::Before(inst) => inst == head(self.function, self.graph.block_of(inst)),
            Point::Edge(_) => self.allocation.edits.binary_search_by_key(&point, |e| e.at).is_ok(),
        };
        rule(is_head, "a live-in is not at the head of a block")
    }

    fn location(&self, &Location { place, first, last, .. }: &Location) -> Rule {
        self.inst(first).and(self.inst(last)).and(self.place(place))?;
        rule(place != Place::None, "a location has no place")?;
        let one_block = self.graph.block_of(first) == self.graph.block_of(last);
        rule(first <= last && one_block, "a location is no stretch of one block")
    }
}

/// An [`Action`], with all that go from one place to another as one case.
#[derive(Clone, Copy)]
pub(crate) enum Effect {
    Copy { class: chordal::Class, from: Place, to: Place },
    Remat { inst: Inst, to: Reg, inputs: [Option<Reg>; 2] },
    Frame,
}

impl Effect {
    pub fn of(action: Action) -> Self {
        let (class, from, to) = match action {
            Action::Move { class, from, to } => (class, Place::Reg(from), Place::Reg(to)),
            Action::Spill { class, from, to } | Action::Save { class, from, to } => {
                (class, Place::Reg(from), Place::Slot(to))
            }
            Action::Reload { class, from, to } | Action::Restore { class, from, to } => {
                (class, Place::Slot(from), Place::Reg(to))
            }
            Action::Remat { inst, to, inputs } => return Self::Remat { inst, to, inputs },
            Action::OpenFrame | Action::CloseFrame => return Self::Frame,
        };
        Self::Copy { class, from, to }
    }
}
