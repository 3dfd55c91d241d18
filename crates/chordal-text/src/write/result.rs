//! A function as allocated code: places where the input has constraints, and the edits between the
//! instructions. Each line starts by ending the one before it.

use chordal::{
    Action, Allocation, Bundles, Edit, Form, Id, Inst, LiveIn, Location, Packet, Place, Point,
};

use super::code::Code;
use super::text::{List, put};
use crate::syntax::{FORMS, FRAME_ACTIONS, defining_insts, spelling};

/// Items grouped by the point that they belong to.
struct ByPoint<T> {
    items: Vec<T>,
    /// Where each point's items start: the instructions first, then the edges, then the end.
    starts: Vec<usize>,
    insts: usize,
}

impl<T: Copy> ByPoint<T> {
    fn new(code: &Code<'_>, items: &[T], point: impl Fn(&T) -> Point) -> Self {
        let mut items = items.to_vec();
        items.sort_by_key(&point);
        let insts = code.function.all_insts().map(Point::Before);
        let points = insts.chain(code.function.all_edges().map(Point::Edge));
        let mut starts = vec![0];
        let mut next = 0;
        for at in points {
            next += items[next..].iter().take_while(|item| point(item) == at).count();
            starts.push(next);
        }
        assert_eq!(next, items.len(), "the allocation names a point that the function lacks");
        Self { items, starts, insts: code.function.all_insts().len() }
    }

    fn at(&self, point: Point) -> &[T] {
        let index = match point {
            Point::Before(inst) => inst.index(),
            Point::Edge(edge) => self.insts + edge.index(),
        };
        &self.items[self.starts[index]..self.starts[index + 1]]
    }
}

struct Output<'a> {
    code: &'a Code<'a>,
    allocation: &'a Allocation,
    defining_insts: Vec<Option<Inst>>,
    /// Each with its position, and the packet that it is in.
    edits: ByPoint<(Edit, usize, Option<&'a Packet>)>,
    /// The instructions that are in packets.
    issued: Bundles,
    live_ins: ByPoint<LiveIn>,
    locations: ByPoint<Location>,
}

pub fn write(out: &mut String, code: &Code<'_>, allocation: &Allocation) {
    let function = code.function;
    let mut edits: Vec<_> =
        allocation.edits.iter().zip(0..).map(|(&it, at)| (it, at, None)).collect();
    for packet in &allocation.packets {
        edits[packet.edits.clone()].iter_mut().for_each(|edit| edit.2 = Some(packet));
    }
    let list = allocation.packets.iter().filter_map(|packet| packet.insts).collect();
    let output = Output {
        code,
        allocation,
        defining_insts: defining_insts(function),
        edits: ByPoint::new(code, &edits, |edit| edit.0.at),
        issued: Bundles { list, ..Bundles::default() },
        live_ins: ByPoint::new(code, &allocation.live_ins, |live_in| live_in.at),
        locations: ByPoint::new(code, &allocation.locations, |at| Point::Before(at.first)),
    };
    code.header(out);
    for (index, shape) in allocation.slots.iter().enumerate() {
        put!(out, "\n    .slot [{index}]");
        let mut attributes = List::attributes(out);
        attributes.shape(shape.size, shape.align);
        attributes.close();
    }
    let lists = [
        ("frame_saves", Some(&allocation.frame_saves).filter(|regs| !regs.is_empty())),
        ("waived", Some(&allocation.waived).filter(|regs| !regs.is_empty())),
        ("clobbers", allocation.clobbers.as_ref()),
    ];
    for (directive, regs) in lists {
        if let Some(regs) = regs {
            put!(out, "\n    .{directive}");
            code.writer.regs.put_all(out, regs.iter().copied());
        }
    }
    let value = |out: &mut String, value| code.value(out, value);
    for block in function.blocks() {
        out.push('\n');
        code.label(out, block, value);
        for inst in function.insts(block) {
            let is_open = output.point(out, Point::Before(inst), "");
            output.inst(out, inst, is_open);
        }
        let brief = |edge| {
            let at = Point::Edge(edge);
            output.edits.at(at).is_empty() && output.live_ins.at(at).is_empty()
        };
        code.edges(out, block, brief, |out, edge| {
            code.edge(out, edge, value);
            output.point(out, Point::Edge(edge), "     ");
        });
    }
    out.push_str("\nend\n");
}

impl Output<'_> {
    fn place(&self, out: &mut String, sign: &str, place: Place) {
        match place {
            Place::None => {}
            Place::Reg(reg) => out.extend([sign, &self.code.writer.regs.get(reg)]),
            Place::Slot(slot) => put!(out, "{sign}[{}]", slot.0),
        }
    }

    /// Returns whether it has opened the bundle of the instruction that follows.
    fn point(&self, out: &mut String, at: Point, indent: &str) -> bool {
        let live_ins = self.live_ins.at(at);
        if !live_ins.is_empty() {
            put!(out, "\n{indent}    .live");
            self.code.writer.regs.put_all(out, live_ins.iter().map(|live_in| live_in.reg));
        }
        let mut is_open = false;
        for &(edit, position, packet) in self.edits.at(at) {
            if packet.is_some() && !std::mem::replace(&mut is_open, true) {
                put!(out, "\n{indent}    {{");
            }
            put!(out, "\n{indent}{}  + ", if is_open { "    " } else { "" });
            self.action(out, edit.action);
            if packet.is_some_and(|it| it.insts.is_none() && it.edits.end == position + 1) {
                put!(out, "\n{indent}    }}");
                is_open = false;
            }
        }
        for &Location { value, place, first, last } in self.locations.at(at) {
            out.push_str("\n    .location ");
            self.code.value(out, value);
            self.place(out, "@", place);
            put!(out, " for {}", (first.index()..=last.index()).count());
        }
        if let Point::Before(inst) = at {
            let mut list = List::new(out, ["\n    .roots ", ""]);
            for root in self.allocation.roots_at(inst) {
                let out = list.item();
                self.code.value(out, root.value);
                self.place(out, "@", root.place);
            }
        }
        is_open
    }

    fn action(&self, out: &mut String, action: Action) {
        use Place::{Reg, Slot};
        let (verb, class, from, to) = match action {
            Action::Move { class, from, to } => ("move", class, Reg(from), Reg(to)),
            Action::Spill { class, from, to } => ("spill", class, Reg(from), Slot(to)),
            Action::Reload { class, from, to } => ("reload", class, Slot(from), Reg(to)),
            Action::Save { class, from, to } => ("save", class, Reg(from), Slot(to)),
            Action::Restore { class, from, to } => ("restore", class, Slot(from), Reg(to)),
            Action::OpenFrame | Action::CloseFrame => {
                return out.push_str(spelling(&FRAME_ACTIONS, action));
            }
            Action::Remat { inst, to, inputs } => {
                self.place(out, "", Reg(to));
                out.push_str(" = remat ");
                self.definition(out, inst);
                for (lead, input) in [" from ", ", "].into_iter().zip(inputs.into_iter().flatten())
                {
                    self.place(out, lead, Reg(input));
                }
                return;
            }
        };
        self.place(out, "", to);
        put!(out, ":{} = {verb}", self.code.writer.classes.get(class));
        self.place(out, " ", from);
    }

    /// Names an instruction by the value that it defines, or failing that by its position.
    fn definition(&self, out: &mut String, inst: Inst) {
        let function = self.code.function;
        let exists = inst.index() < function.all_insts().len();
        match exists.then(|| function.operands(inst)) {
            Some([def, rest @ ..])
                if (rest.is_empty() || function.instruction(inst).remat.is_some())
                    && self.defining_insts.get(def.value.index()) == Some(&Some(inst)) =>
            {
                self.code.value(out, def.value);
            }
            _ => put!(out, "{}", inst.0),
        }
    }

    fn inst(&self, out: &mut String, inst: Inst, is_open: bool) {
        let (function, form) = (self.code.function, self.allocation.forms[inst.index()]);
        let places = &self.allocation.places[function.operand_range(inst)];
        let bundle = self.issued.around(inst);
        if !is_open && inst == bundle.first && inst < bundle.last {
            out.push_str("\n    {");
        }
        let is_bundled = is_open || bundle.first < bundle.last;
        out.push_str(if is_bundled { "\n    " } else { "\n" });
        out.push_str(if form == Form::Deleted { "  - " } else { "    " });
        self.code.inst(out, inst, |out, position, _| {
            self.code.value(out, function.operands(inst)[position].value);
            self.place(out, "@", places[position]);
        });
        if let Some((name, _)) = FORMS.iter().find(|entry| entry.1 == form) {
            put!(out, " {{form {name}}}");
        }
        if is_bundled && inst == bundle.last {
            out.push_str("\n    }");
        }
    }
}
