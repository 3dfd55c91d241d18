//! Reads a finished allocation backwards, to find what is *wanted* in each place at each moment: the
//! value that some path will read there before anything writes there.
//!
//! This is liveness of places instead of values. It asks nothing of the phases but their output, so it
//! costs nothing unless it is run. A value goes by the name of its source if its copy was deleted.

use alloc::vec::Vec;

use crate::allocation::{Action, Allocation, Form, Place, Point};
use crate::analyse::Facts;
use crate::bundles::{Bundle, Bundles};
use crate::function::{Kind, Role};
use crate::ids::{Block, Edge, Id, Inst, Slot, Table, Value};
use crate::target::cells::{Bank, Cells};

/// A place, whatever name its register goes by. Registers sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Room {
    Reg(Bank, Cells),
    Slot(Slot),
}

impl Room {
    pub fn of(facts: &Facts, place: Place) -> Option<Self> {
        match place {
            Place::None => None,
            Place::Reg(reg) => {
                Some(Room::Reg(facts.class(facts.cells.widest[reg]?).bank, facts.cells.regs[reg]))
            }
            Place::Slot(slot) => Some(Room::Slot(slot)),
        }
    }

    pub fn overlaps(self, other: Self) -> bool {
        match (self, other) {
            (Room::Reg(bank, a), Room::Reg(same, b)) => bank == same && a & b != 0,
            _ => self == other,
        }
    }
}

/// What reads a place.
#[derive(Clone, Copy)]
pub(crate) enum Reader {
    Operand(Inst, usize),
    /// By its position in [`Allocation::edits`].
    Edit(usize),
    Debugger,
}

/// A value that is wanted in a place. Of several paths that want it, one speaks for all.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    pub room: Room,
    pub place: Place,
    pub value: Value,
    pub reader: Reader,
    /// The first call on the way to the reader.
    pub call: Option<Inst>,
    /// The first block on the way that other paths enter too.
    pub join: Option<Block>,
}

/// When a visitor is shown what is wanted.
#[derive(Clone, Copy)]
pub(crate) enum Moment {
    AfterEdit(usize),
    AfterInst(Inst),
    /// When the early uses have been read, and the results are yet to be written.
    During(Inst),
    /// At the start of a block, or of the code on an edge.
    Head,
}

#[derive(Default)]
pub(crate) struct Trace {
    /// The name that each value goes by, unless it is not followed.
    names: Table<Value, Option<Value>>,
    /// The locations of the values that are followed, one instruction at a time, in order.
    watched: Vec<(Inst, Place, Value)>,
    /// The instructions that issue together.
    bundles: Bundles,
    heads: Table<Block, Vec<Wanted>>,
    is_stale: Table<Block, bool>,
    now: Wants,
    along: Wants,
}

/// Sorted by room.
#[derive(Default)]
struct Wants(Vec<Wanted>);

struct Walk<'a, V> {
    facts: &'a Facts<'a>,
    allocation: &'a Allocation,
    names: &'a Table<Value, Option<Value>>,
    watched: &'a [(Inst, Place, Value)],
    bundles: &'a Bundles,
    visit: V,
}

impl Trace {
    /// Follows the values that `follows` picks, apart from those that are undefined.
    pub fn solve(
        &mut self,
        facts: &Facts,
        allocation: &Allocation,
        follows: impl Fn(Value) -> bool,
    ) {
        let (function, flow) = (facts.function, facts.flow);
        let order = &flow.order[..flow.reachable];
        self.names.clear();
        self.names.extend(function.values().map(|value| follows(value).then_some(value)));
        for inst in order.iter().flat_map(|&block| function.insts(block)) {
            match (function.instruction(inst).kind, function.operands(inst)) {
                (Kind::Undef, [def]) => self.names[def.value] = None,
                (Kind::Copy, [to, from]) if allocation.forms[inst.index()] == Form::Deleted => {
                    self.names[to.value] = self.names[from.value];
                }
                _ => {}
            }
        }
        self.watched.clear();
        self.bundles.list.clear();
        self.bundles.list.extend(allocation.packets.iter().filter_map(|packet| packet.insts));
        self.heads.resize_with(function.blocks().len(), Vec::new);
        self.heads.iter_mut().for_each(Vec::clear);
        self.is_stale.reset(function.blocks().len(), true);
        self.settle(facts, allocation);
    }

    /// Counts a debugger's look at each of [`Allocation::locations`] as a read too.
    pub fn heed_locations(&mut self, facts: &Facts, allocation: &Allocation) {
        for location in allocation.locations.iter().filter(|at| self.names[at.value].is_some()) {
            let insts = (location.first.0..=location.last.0).map(Inst);
            self.watched.extend(insts.map(|inst| (inst, location.place, location.value)));
        }
        if !self.watched.is_empty() {
            self.watched.sort_unstable();
            self.is_stale.fill(true);
            self.settle(facts, allocation);
        }
    }

    fn settle(&mut self, facts: &Facts, allocation: &Allocation) {
        let order = &facts.flow.order[..facts.flow.reachable];
        while order.iter().any(|&block| self.is_stale[block]) {
            for &block in order.iter().rev() {
                if !core::mem::take(&mut self.is_stale[block]) {
                    continue;
                }
                self.replay(facts, allocation, block, |_, _| {});
                let mut head = Wants(core::mem::take(&mut self.heads[block]));
                let known = head.0.len();
                self.now.0.iter().for_each(|&wanted| head.offer(wanted));
                if head.0.len() > known {
                    for &edge in facts.flow.preds(block) {
                        self.is_stale[facts.flow.edges[edge].from] = true;
                    }
                }
                self.heads[block] = head.0;
            }
        }
    }

    /// The name that a value goes by, if it is followed.
    pub fn name(&self, value: Value) -> Option<Value> {
        self.names[value]
    }

    /// Goes backwards through the code on each edge out of a reachable block, and then through the
    /// block. Deleted instructions are passed over.
    pub fn replay(
        &mut self,
        facts: &Facts,
        allocation: &Allocation,
        block: Block,
        visit: impl FnMut(Moment, &[Wanted]),
    ) {
        let Self { names, watched, bundles, heads, now, along, .. } = self;
        let mut walk = Walk { facts, allocation, names, watched, bundles, visit };
        now.0.clear();
        let mut hottest = 0.0;
        for edge in facts.flow.succs(block) {
            let info = &facts.flow.edges[edge];
            walk.edge(edge, &heads[info.to], along);
            if info.frequency > hottest {
                hottest = info.frequency;
                core::mem::swap(now, along);
            }
            along.0.iter().for_each(|&wanted| now.offer(wanted));
        }
        for inst in facts.function.insts(block).rev() {
            walk.inst(inst, now);
            walk.edits(Point::Before(inst), now);
        }
        (walk.visit)(Moment::Head, &now.0);
    }
}

impl<V: FnMut(Moment, &[Wanted])> Walk<'_, V> {
    fn edge(&mut self, edge: Edge, head: &[Wanted], wants: &mut Wants) {
        let (function, to) = (self.facts.function, self.facts.flow.edges[edge].to);
        let (params, args) = (function.params(to), function.args(edge));
        let join = (self.facts.flow.preds(to).len() > 1).then_some(to);
        wants.0.clear();
        wants.0.extend(head.iter().filter_map(|wanted| {
            let position = params.iter().position(|&param| param == wanted.value);
            let value = self.names[position.map_or(wanted.value, |position| args[position])]?;
            Some(Wanted { value, join: join.or(wanted.join), ..*wanted })
        }));
        if self.edits(Point::Edge(edge), wants) {
            (self.visit)(Moment::Head, &wants.0);
        }
    }

    /// Undoes a bundle when it comes to the last member that remains.
    fn inst(&mut self, inst: Inst, wants: &mut Wants) {
        let (allocation, bundle) = (self.allocation, self.bundles.around(inst));
        let mut members =
            bundle.members().filter(|it| allocation.forms[it.index()] != Form::Deleted);
        if allocation.forms[inst.index()] != Form::Deleted {
            (self.visit)(Moment::AfterInst(inst), &wants.0);
        }
        if members.next_back() == Some(inst) {
            self.issue(bundle, wants);
        }
        let start = self.watched.partition_point(|watched| watched.0 < inst);
        for &(_, place, value) in self.watched[start..].iter().take_while(|it| it.0 == inst) {
            self.read(place, value, Reader::Debugger, wants);
        }
    }

    fn issue(&mut self, bundle: Bundle, wants: &mut Wants) {
        let (function, allocation) = (self.facts.function, self.allocation);
        let members = bundle.members().filter(|it| allocation.forms[it.index()] != Form::Deleted);
        let operands = members.clone().flat_map(|inst| {
            let places = &allocation.places[function.operand_range(inst)];
            let all = function.operands(inst).iter().zip(places).enumerate();
            all.map(move |(at, (operand, &place))| (operand, place, Reader::Operand(inst, at)))
        });
        let defs = operands.clone().filter(|it| it.0.role.is_def());
        defs.clone().for_each(|(_, place, _)| _ = self.write(place, wants));
        let is_call =
            |&it: &Inst| matches!(function.instruction(it).kind, Kind::Call | Kind::CallTwice);
        if let Some(call) = members.clone().find(is_call) {
            wants.0.iter_mut().for_each(|wanted| wanted.call = Some(call));
        }
        let is_new =
            |value| bundle.first < bundle.last && defs.clone().any(|it| it.0.value == value);
        for role in [Role::LateUse, Role::Use] {
            let uses = operands.clone().filter(|it| it.0.role == role && !is_new(it.0.value));
            uses.for_each(|(operand, place, reader)| {
                self.read(place, operand.value, reader, wants)
            });
            if role == Role::LateUse {
                members.clone().for_each(|inst| (self.visit)(Moment::During(inst), &wants.0));
            }
        }
    }

    /// Tells whether there are any.
    fn edits(&mut self, at: Point, wants: &mut Wants) -> bool {
        let range = self.allocation.edits_range(at);
        for index in range.clone().rev() {
            (self.visit)(Moment::AfterEdit(index), &wants.0);
            let (action, reader) = (self.allocation.edits[index].action, Reader::Edit(index));
            let (from, to) = action.ends();
            match (self.write(to, wants), action) {
                (_, Action::Remat { inst, inputs, .. }) => {
                    let operands = self.facts.function.operands(inst)[1..].iter();
                    for (operand, reg) in operands.zip(inputs.into_iter().flatten()) {
                        self.read(Place::Reg(reg), operand.value, reader, wants);
                    }
                }
                (Some(value), _) => self.read(from, value, reader, wants),
                (None, _) => {}
            }
        }
        !range.is_empty()
    }

    /// Returns the value that was wanted in `place`.
    fn write(&self, place: Place, wants: &mut Wants) -> Option<Value> {
        let room = Room::of(self.facts, place)?;
        let Room::Reg(_, written) = room else {
            return wants.find(room).ok().map(|at| wants.0.remove(at).value);
        };
        let mut value = None;
        let regs = |wants: &Wants| wants.0.partition_point(|it| matches!(it.room, Room::Reg(..)));
        while let Some(at) = wants.0[..regs(wants)].iter().position(|it| it.room.overlaps(room)) {
            let wanted = wants.0.remove(at);
            value = Some(wanted.value);
            // A tuple may be written a lane at a time.
            if let Room::Reg(bank, cells) = wanted.room
                && cells & !written != 0
            {
                wants.offer(Wanted { room: Room::Reg(bank, cells & !written), ..wanted });
            }
        }
        value
    }

    fn read(&self, place: Place, value: Value, reader: Reader, wants: &mut Wants) {
        if let (Some(room), Some(value)) = (Room::of(self.facts, place), self.names[value]) {
            let wanted = Wanted { room, place, value, reader, call: None, join: None };
            match wants.find(room) {
                Ok(at) => wants.0[at] = wanted,
                Err(at) => wants.0.insert(at, wanted),
            }
        }
    }
}

impl Wants {
    fn find(&self, room: Room) -> Result<usize, usize> {
        self.0.binary_search_by_key(&room, |wanted| wanted.room)
    }

    /// Adds `wanted`, unless something is wanted in its room already.
    fn offer(&mut self, wanted: Wanted) {
        if let Err(at) = self.find(wanted.room) {
            self.0.insert(at, wanted);
        }
    }
}
