//! A function as the allocator's input. Each line starts by ending the one before it.

use chordal::{
    Class, Constraint, Edge, EdgeKind, Id, Inst, Instruction, Linkage, Operand, Role, Saves, Set,
    Value,
};

use super::code::Code;
use super::groups::{self, Bindings};
use super::text::{List, put, token};
use crate::syntax::{KINDS, LINKAGES, SAVES, defining_insts, implied_kind, spelling};

/// A use further into its instruction is named by position, so that finding it takes no search.
const NAMED_POSITIONS: u16 = 16;

struct Input<'a> {
    code: &'a Code<'a>,
    /// A value's class is written where it is defined, or else at each use.
    defined: Vec<bool>,
    bindings: Bindings,
}

pub fn write(out: &mut String, code: &Code<'_>) {
    let function = code.function;
    let mut defined: Vec<bool> = defining_insts(function).iter().map(Option::is_some).collect();
    for param in function.blocks().flat_map(|block| function.params(block)) {
        if let Some(defined) = defined.get_mut(param.index()) {
            *defined = true;
        }
    }
    let input = Input { code, bindings: Bindings::new(code), defined };

    code.header(out);
    let mut attributes = List::attributes(out);
    input.set(&mut attributes, "reserved", function.reserved);
    input.set(&mut attributes, "callee_saved", function.callee_saved);
    if function.saves != Saves::default() {
        put!(attributes.item(), "saves {}", spelling(&SAVES, function.saves));
    }
    if function.links.linkage != Linkage::default() {
        put!(attributes.item(), "linkage {}", spelling(&LINKAGES, function.links.linkage));
    }
    input.set(&mut attributes, "overhead", function.links.overhead);
    if let Some(waiver) = function.links.waiver {
        let regs = code.writer.sets.get(waiver.regs);
        put!(attributes.item(), "waiver {regs} {}", number(waiver.price));
    }
    attributes.close();
    input.declarations(out);
    groups::declare(out, code);
    if let Some(answers) = &function.bundles.answers {
        super::bundles::answers(out, answers);
    }
    let mut source = (None, 0);
    let mut bundles = function.bundles.list.iter().peekable();
    for block in function.blocks() {
        out.push('\n');
        code.label(out, block, |out, value| input.mention(out, value, true));
        if let Some(frequency) = function.frequency(block) {
            put!(out, " {{freq {}}}", number(frequency));
        }
        for inst in function.insts(block) {
            input.line(out, inst, &mut source);
            let bundle = bundles.peek().filter(|bundle| bundle.first <= inst);
            if bundle.is_some_and(|bundle| bundle.first == inst) {
                out.push_str("\n    {");
            }
            out.push_str(if bundle.is_some() { "\n        " } else { "\n    " });
            input.inst(out, inst);
            if bundles.next_if(|bundle| bundle.last <= inst).is_some() {
                out.push_str("\n    }");
            }
        }
        let brief = |edge| function.successor(edge).kind == EdgeKind::Splittable;
        code.edges(out, block, brief, |out, edge| input.edge(out, edge));
    }
    out.push_str("\nend\n");
}

/// The shortest text that reads back as `number`.
fn number(number: f32) -> String {
    format!("{number:?}").trim_end_matches(".0").into()
}

impl<'a> Input<'a> {
    fn declarations(&self, out: &mut String) {
        let function = self.code.function;
        let mention = |out: &mut String, lead, values: &[Value]| {
            let mut list = List::new(out, [lead, ""]);
            values.iter().for_each(|&value| self.mention(list.item(), value, false));
        };
        function.watched.chunks(12).for_each(|values| mention(out, "\n    .watch ", values));
        function.references.chunks(12).for_each(|some| mention(out, "\n    .references ", some));
        for (index, home) in function.homes.iter().enumerate() {
            put!(out, "\n    .home [{index}]");
            let mut attributes = List::attributes(out);
            attributes.shape(home.shape.size, home.shape.align);
            attributes.close();
            mention(out, " ", &home.values);
        }
    }

    /// Writes a `.line` if the source of `inst` is not the file and the number that were written `last`.
    fn line(&self, out: &mut String, inst: Inst, last: &mut (Option<&'a str>, u32)) {
        let source = self.code.lines.get(inst.index()).and_then(Option::as_ref);
        let (file, line) = source.map_or((last.0, 0), |at| (Some(&*at.file), at.line.get()));
        if (file, line) != *last {
            put!(out, "\n    .line {line}");
        }
        if let Some(file) = file.filter(|_| file != last.0) {
            put!(out, " {}", token(file));
        }
        *last = (file, line);
    }

    fn class(&self, value: Value) -> Option<Class> {
        (value.index() < self.defined.len()).then(|| self.code.function.class(value))
    }

    fn mention(&self, out: &mut String, value: Value, is_def: bool) {
        self.code.value(out, value);
        let writer = self.code.writer;
        if let Some(class) = self.class(value)
            && (is_def || !self.defined[value.index()])
            && (writer.target.classes().len() != 1 || class != Class::default())
        {
            out.push(':');
            out.push_str(&writer.classes.get(class));
        }
    }

    fn set(&self, attributes: &mut List<'_>, key: &str, set: Set) {
        if set != Set::EMPTY {
            put!(attributes.item(), "{key} {}", self.code.writer.sets.get(set));
        }
    }

    fn inst(&self, out: &mut String, inst: Inst) {
        let operands = self.code.function.operands(inst);
        self.code.inst(out, inst, |out, position, before_equals| {
            self.operand(out, inst, position, before_equals);
        });
        let Instruction { kind, clobbers, pinned, remat, commutes, untied, needs_frame } =
            *self.code.function.instruction(inst);
        let mut attributes = List::attributes(out);
        if kind != implied_kind(self.code.mnemonic(inst)) {
            attributes.item().push_str(spelling(&KINDS, kind));
        }
        let callees = &self.code.function.links.callees;
        if let Ok(position) = callees.binary_search_by_key(&inst, |callee| callee.inst) {
            put!(attributes.item(), "callee {}", token(&callees[position].name));
        }
        self.set(&mut attributes, "clobbers", clobbers);
        self.set(&mut attributes, "pinned", pinned);
        if let Some(cost) = remat {
            put!(attributes.item(), "remat {cost}");
        }
        if let Some(position) = commutes {
            self.reference(attributes.item(), "commutes ", operands, position);
        }
        if let Some(cost) = untied {
            put!(attributes.item(), "untied {cost}");
        }
        if needs_frame {
            attributes.item().push_str("needs_frame");
        }
        if self.code.function.safepoints.binary_search(&inst).is_ok() {
            attributes.item().push_str("safepoint");
        }
        let slots = self.code.function.bundles.slots_of(inst);
        if slots != self.code.writer.target.issue_slots(self.code.mnemonic(inst)) {
            let out = attributes.item();
            out.push_str("slots");
            super::bundles::slots(out, slots);
        }
        attributes.close();
    }

    fn operand(&self, out: &mut String, inst: Inst, position: usize, before_equals: bool) {
        let all = self.code.function.operands(inst);
        let Operand { value, role, constraint } = all[position];
        let (writer, own) = (self.code.writer, self.class(value));
        self.mention(out, value, role.is_def());
        let mut list = List::parentheses(out);
        match role {
            Role::Use => {}
            Role::Def if before_equals => {}
            Role::Def => list.item().push_str("def"),
            Role::LateUse => list.item().push_str("late"),
            Role::EarlyDef => list.item().push_str("early"),
        }
        match constraint {
            Constraint::Class(class) if Some(class) == own => {}
            Constraint::Class(class) => put!(list.item(), "class {}", writer.classes.get(class)),
            Constraint::Foldable(class) if Some(class) == own => list.item().push_str("fold"),
            Constraint::Foldable(class) => put!(list.item(), "fold {}", writer.classes.get(class)),
            Constraint::Fixed(reg) => put!(list.item(), "fixed {}", writer.regs.get(reg)),
            Constraint::Part(offset) => put!(list.item(), "part {offset}"),
            Constraint::Any => list.item().push_str("any"),
            Constraint::Stack => list.item().push_str("stack"),
            Constraint::Tied(position) => self.reference(list.item(), "tied ", all, position),
        }
        self.bindings.mention(&mut list, self.code, (inst, position));
        list.close();
    }

    /// Names an operand by its value if it is that value's first use, or else by its position.
    fn reference(&self, out: &mut String, key: &str, operands: &[Operand], position: u16) {
        out.push_str(key);
        let first_use = |value| operands.iter().position(|o| !o.role.is_def() && o.value == value);
        match operands.get(usize::from(position)) {
            Some(&Operand { value, .. })
                if position < NAMED_POSITIONS && first_use(value) == Some(position.into()) =>
            {
                self.code.value(out, value);
            }
            _ => put!(out, "{position}"),
        }
    }

    fn edge(&self, out: &mut String, edge: Edge) {
        self.code.edge(out, edge, |out, value| self.mention(out, value, false));
        let successor = self.code.function.successor(edge);
        let mut attributes = List::attributes(out);
        match successor.kind {
            EdgeKind::Splittable => {}
            EdgeKind::Unsplittable => attributes.item().push_str("unsplittable"),
            EdgeKind::Exceptional(Set::EMPTY) => attributes.item().push_str("exceptional"),
            EdgeKind::Exceptional(set) => self.set(&mut attributes, "exceptional", set),
        }
        if let Some(weight) = successor.weight {
            put!(attributes.item(), "weight {}", number(weight));
        }
        attributes.close();
    }
}
