//! The grammar of a function, which an input and a result share. Nothing is looked up here.

use chordal::{Action, Form, IssueSlots, Kind, Linkage, Role, Saves, Slot, SlotShape};

use super::bundles::{self, Braces};
use super::cursor::{Cursor, Name};
use super::directive::{self, Declaration};
use super::groups::{self, Variable};
use crate::source::{Error, Result, Span};
use crate::syntax::{FORMS, FRAME_ACTIONS, KINDS, LINKAGES, SAVES};

const PARENTHESES: [&str; 2] = ["(", ")"];

/// The line that starts a function.
pub struct Header<'a> {
    pub name: Name<'a>,
    pub reserved: Option<Name<'a>>,
    pub callee_saved: Option<Name<'a>>,
    pub saves: Saves,
    pub has_variables: bool,
    pub linkage: Linkage,
    pub overhead: Option<Name<'a>>,
    pub waiver: Option<(Option<Name<'a>>, f32)>,
}

/// A line, or one of the edges on a line.
pub enum Item<'i, 'a> {
    Declaration(Declaration<'a>),
    Block { label: Name<'a>, params: Vec<Mention<'a>>, frequency: Option<f32> },
    Inst(&'i Inst<'a>),
    Edge(Edge<'a>),
    Note(Note<'a>),
    Answers(Vec<bool>),
    // The braces of a bundle.
    Open,
    Close,
}

/// A line that only a result has.
pub enum Note<'a> {
    Slot(Slot, SlotShape),
    FrameSaves(Vec<Name<'a>>),
    Waived(Vec<Name<'a>>),
    Clobbers(Vec<Name<'a>>),
    Live(Vec<Name<'a>>),
    Location { value: Name<'a>, place: Place<'a>, length: u32 },
    Transfer { to: Place<'a>, class: Name<'a>, verb: Name<'a>, from: Place<'a> },
    Remat { to: Place<'a>, inst: Reference<'a>, inputs: [Option<Name<'a>>; 2] },
    Frame(Action),
    Roots(Vec<(Name<'a>, Place<'a>)>),
}

/// `%value:class`
pub struct Mention<'a> {
    pub value: Name<'a>,
    pub class: Option<Name<'a>>,
}

/// An operand or instruction, given by its value or by its position.
pub enum Reference<'a> {
    Value(Name<'a>),
    Position(u32, Span),
}

pub enum Place<'a> {
    Reg(Name<'a>),
    Slot(Slot),
}

/// Where there is no class, the value's own is meant.
pub enum Constraint<'a> {
    Class(Option<Name<'a>>),
    Fixed(Name<'a>),
    Foldable(Option<Name<'a>>),
    Any,
    Stack,
    Tied(Reference<'a>),
    Part(u16),
}

pub struct Operand<'a> {
    pub mention: Mention<'a>,
    pub role: Role,
    pub constraint: Constraint<'a>,
    pub variables: Vec<Variable<'a>>,
    pub place: Option<Place<'a>>,
    pub span: Span,
}

pub struct Inst<'a> {
    pub mnemonic: Name<'a>,
    pub operands: Vec<Operand<'a>>,
    pub kind: Option<Kind>,
    pub callee: Option<Name<'a>>,
    pub clobbers: Option<Name<'a>>,
    pub pinned: Option<Name<'a>>,
    pub remat: Option<u8>,
    pub commutes: Option<Reference<'a>>,
    pub untied: Option<u8>,
    pub needs_frame: bool,
    pub is_safepoint: bool,
    pub slots: Option<IssueSlots>,
    pub form: Form,
}

pub enum EdgeKind<'a> {
    Splittable,
    Unsplittable,
    Exceptional(Option<Name<'a>>),
}

pub struct Edge<'a> {
    pub block: Name<'a>,
    pub args: Vec<Mention<'a>>,
    pub kind: EdgeKind<'a>,
    pub weight: Option<f32>,
}

pub fn header<'a>(cursor: &mut Cursor<'a>) -> Result<Header<'a>> {
    let name = cursor.name("the name of a function")?;
    let mut header = Header {
        name,
        reserved: None,
        callee_saved: None,
        saves: Saves::default(),
        has_variables: false,
        linkage: Linkage::default(),
        overhead: None,
        waiver: None,
    };
    cursor.attributes(|cursor, key| {
        match &*key.text {
            "reserved" => header.reserved = cursor.set()?,
            "callee_saved" => header.callee_saved = cursor.set()?,
            "saves" => {
                let known = "`on_entry`, `wrapped` or `wrapped_with_frame`";
                header.saves = cursor.keyword(&SAVES).ok_or_else(|| cursor.expected(known))?;
            }
            "variables" => header.has_variables = true,
            "linkage" => {
                let known = "`replaceable`, `exact` or `internal`";
                header.linkage = cursor.keyword(&LINKAGES).ok_or_else(|| cursor.expected(known))?;
            }
            "overhead" => header.overhead = cursor.set()?,
            "waiver" => header.waiver = Some((cursor.set()?, cursor.number("a price")?)),
            _ => {
                return Err(key.unknown(
                    "reserved, callee_saved, saves, variables, linkage, overhead or waiver",
                ));
            }
        }
        Ok(())
    })?;
    cursor.end_line()?;
    Ok(header)
}

/// Hands each item of a function to `take`, and returns where its `end` is.
pub fn body<'a>(
    cursor: &mut Cursor<'a>,
    header: &Header<'a>,
    mut take: impl FnMut(Item<'_, 'a>, Span) -> Result<()>,
) -> Result<Span> {
    let mut braces = Braces::default();
    let end = lines(cursor, header, |item, span| {
        braces.follow(&item, &span)?;
        take(item, span)
    })?;
    braces.require_closed().map(|()| end)
}

fn lines<'a>(
    cursor: &mut Cursor<'a>,
    header: &Header<'a>,
    mut take: impl FnMut(Item<'_, 'a>, Span) -> Result<()>,
) -> Result<Span> {
    let mut operands = Vec::new();
    loop {
        let start = cursor.position();
        if let Some(label) = label(cursor)? {
            take(block(cursor, label)?, cursor.since(start))?;
        } else if cursor.at_end() || cursor.eat_keyword("function") {
            return Err(header.name.error(format!("function `{}` has no `end`", header.name.text)));
        } else if cursor.eat_keyword("end") {
            let span = cursor.since(start);
            return cursor.end_line().map(|()| span);
        } else if cursor.eat(".") {
            take(directive::read(cursor)?, cursor.since(start))?;
        } else if cursor.eat("+") {
            take(Item::Note(edit(cursor)?), cursor.since(start))?;
        } else if cursor.eat("->") {
            edges(cursor, &mut take)?;
        } else if cursor.eat("{") {
            take(Item::Open, cursor.since(start))?;
        } else if cursor.eat("}") {
            take(Item::Close, cursor.since(start))?;
            if cursor.eat("->") {
                edges(cursor, &mut take)?;
            }
        } else {
            let inst = inst(cursor, operands)?;
            take(Item::Inst(&inst), cursor.since(start))?;
            operands = inst.operands;
            if cursor.eat("->") {
                edges(cursor, &mut take)?;
            }
        }
        cursor.end_line()?;
    }
}

/// Takes the name at the cursor if it labels a block.
fn label<'a>(cursor: &mut Cursor<'a>) -> Result<Option<Name<'a>>> {
    if cursor.at_name() {
        let name = cursor.name("a label")?;
        if cursor.at(':') || cursor.at('(') {
            return Ok(Some(name));
        }
        cursor.rewind(name.span.start);
    }
    Ok(None)
}

fn block<'i, 'a>(cursor: &mut Cursor<'a>, label: Name<'a>) -> Result<Item<'i, 'a>> {
    let params = mentions(cursor)?;
    cursor.expect(":")?;
    let mut frequency = None;
    cursor.attributes(|cursor, key| {
        match &*key.text {
            "freq" => frequency = Some(cursor.number("a frequency")?),
            _ => return Err(key.unknown("freq")),
        }
        Ok(())
    })?;
    Ok(Item::Block { label, params, frequency })
}

#[inline]
pub fn mention<'a>(cursor: &mut Cursor<'a>) -> Result<Mention<'a>> {
    let value = cursor.value()?;
    let class = if cursor.eat(":") { Some(cursor.name("a class")?) } else { None };
    Ok(Mention { value, class })
}

fn mentions<'a>(cursor: &mut Cursor<'a>) -> Result<Vec<Mention<'a>>> {
    let mut all = Vec::new();
    cursor.list(PARENTHESES, |cursor| mention(cursor).map(|mention| all.push(mention)))?;
    Ok(all)
}

fn edges<'a>(
    cursor: &mut Cursor<'a>,
    take: &mut impl FnMut(Item<'_, 'a>, Span) -> Result<()>,
) -> Result<()> {
    loop {
        let start = cursor.position();
        let (block, args) = (cursor.name("the label of a block")?, mentions(cursor)?);
        let mut edge = Edge { block, args, kind: EdgeKind::Splittable, weight: None };
        cursor.attributes(|cursor, key| {
            match &*key.text {
                "weight" => edge.weight = Some(cursor.number("a weight")?),
                "unsplittable" | "exceptional" if !matches!(edge.kind, EdgeKind::Splittable) => {
                    return Err(key.error("an edge has one kind"));
                }
                "unsplittable" => edge.kind = EdgeKind::Unsplittable,
                "exceptional" => edge.kind = EdgeKind::Exceptional(optional_name(cursor)?),
                _ => return Err(key.unknown("weight, unsplittable or exceptional")),
            }
            Ok(())
        })?;
        take(Item::Edge(edge), cursor.since(start))?;
        if !cursor.eat(",") {
            return Ok(());
        }
    }
}

fn optional_name<'a>(cursor: &mut Cursor<'a>) -> Result<Option<Name<'a>>> {
    cursor.at_name().then(|| cursor.name("a name")).transpose()
}

/// `operands` is a buffer to reuse.
fn inst<'a>(cursor: &mut Cursor<'a>, mut operands: Vec<Operand<'a>>) -> Result<Inst<'a>> {
    operands.clear();
    let form = if cursor.eat("-") { Form::Deleted } else { Form::AsWritten };
    if cursor.at('%') {
        read_operands(cursor, Role::Def, &mut operands)?;
        cursor.expect("=")?;
    }
    let mnemonic = cursor.name("a mnemonic")?;
    if cursor.at('%') || cursor.at_name() {
        read_operands(cursor, Role::Use, &mut operands)?;
    }
    let mut inst = Inst {
        mnemonic,
        operands,
        kind: None,
        callee: None,
        clobbers: None,
        pinned: None,
        remat: None,
        commutes: None,
        untied: None,
        needs_frame: false,
        is_safepoint: false,
        slots: None,
        form,
    };
    cursor.attributes(|cursor, key| inst_attribute(cursor, key, &mut inst))?;
    Ok(inst)
}

fn inst_attribute<'a>(cursor: &mut Cursor<'a>, key: &Name<'a>, inst: &mut Inst<'a>) -> Result<()> {
    match &*key.text {
        "callee" => inst.callee = Some(cursor.name("the name of a function")?),
        "clobbers" => inst.clobbers = cursor.set()?,
        "pinned" => inst.pinned = cursor.set()?,
        "remat" => inst.remat = Some(cursor.cost()?),
        "commutes" => inst.commutes = Some(reference(cursor)?),
        "untied" => inst.untied = Some(cursor.cost()?),
        "needs_frame" => inst.needs_frame = true,
        "safepoint" => inst.is_safepoint = true,
        "slots" => inst.slots = Some(bundles::slots(cursor)?),
        "form" if inst.form == Form::Deleted => {
            return Err(key.error("a deleted instruction has no other form"));
        }
        "form" => {
            let form = cursor.keyword(&FORMS);
            inst.form = form.ok_or_else(|| cursor.expected("`commuted` or `untied`"))?;
        }
        other => {
            let known = "callee, clobbers, pinned, remat, commutes, untied, needs_frame, safepoint, slots, form, or a kind such as call";
            let kind =
                KINDS.iter().find(|kind| kind.0 == other).ok_or_else(|| key.unknown(known))?;
            if inst.kind.replace(kind.1).is_some() {
                return Err(key.error("an instruction has one kind"));
            }
        }
    }
    Ok(())
}

fn read_operands<'a>(
    cursor: &mut Cursor<'a>,
    usual_role: Role,
    operands: &mut Vec<Operand<'a>>,
) -> Result<()> {
    loop {
        let start = cursor.position();
        let mention = mention(cursor)?;
        let (mut role, mut constraint, mut variables) = (None, None, Vec::new());
        cursor.list(PARENTHESES, |cursor| {
            let key = cursor.name("a constraint or role")?;
            let repeated = match &*key.text {
                "group" => {
                    variables.push(groups::variable(cursor)?);
                    false
                }
                "late" => role.replace(Role::LateUse).is_some(),
                "def" => role.replace(Role::Def).is_some(),
                "early" => role.replace(Role::EarlyDef).is_some(),
                _ => constraint.replace(read_constraint(cursor, &key)?).is_some(),
            };
            if repeated {
                return Err(key.error("an operand has one role and one constraint"));
            }
            Ok(())
        })?;
        let place = if cursor.eat("@") { Some(place(cursor)?) } else { None };
        let (role, span) = (role.unwrap_or(usual_role), cursor.since(start));
        if usual_role.is_def() && !role.is_def() {
            return Err(Error::new(&span, "only definitions stand before the `=`"));
        }
        let constraint = constraint.unwrap_or(Constraint::Class(None));
        operands.push(Operand { mention, role, constraint, variables, place, span });
        if !cursor.eat(",") {
            return Ok(());
        }
    }
}

fn read_constraint<'a>(cursor: &mut Cursor<'a>, key: &Name<'a>) -> Result<Constraint<'a>> {
    Ok(match &*key.text {
        "class" => Constraint::Class(Some(cursor.name("a class")?)),
        "fixed" => Constraint::Fixed(cursor.name("a register")?),
        "fold" => Constraint::Foldable(optional_name(cursor)?),
        "any" => Constraint::Any,
        "stack" => Constraint::Stack,
        "part" => Constraint::Part(cursor.number("an offset in bytes")?),
        "tied" => Constraint::Tied(reference(cursor)?),
        _ => {
            return Err(key
                .unknown("fixed, class, fold, tied, part, any, stack, group, early, late or def"));
        }
    })
}

fn reference<'a>(cursor: &mut Cursor<'a>) -> Result<Reference<'a>> {
    if cursor.at('%') {
        return cursor.value().map(Reference::Value);
    }
    let start = cursor.position();
    let position = cursor.number("a value or a position")?;
    Ok(Reference::Position(position, cursor.since(start)))
}

/// Reads the registers that a remat reads, if it has any.
fn inputs<'a>(cursor: &mut Cursor<'a>) -> Result<[Option<Name<'a>>; 2]> {
    if !cursor.eat_keyword("from") {
        return Ok([None, None]);
    }
    let first = cursor.name("a register")?;
    Ok([Some(first), cursor.eat(",").then(|| cursor.name("a register")).transpose()?])
}

pub fn place<'a>(cursor: &mut Cursor<'a>) -> Result<Place<'a>> {
    if cursor.at('[') {
        return slot(cursor).map(Place::Slot);
    }
    cursor.name("a register, or a slot such as `[0]`").map(Place::Reg)
}

pub fn slot(cursor: &mut Cursor<'_>) -> Result<Slot> {
    cursor.expect("[")?;
    let slot = Slot(cursor.number("the number of a slot")?);
    cursor.expect("]").map(|()| slot)
}

/// Reads what follows a `+`.
fn edit<'a>(cursor: &mut Cursor<'a>) -> Result<Note<'a>> {
    let start = cursor.position();
    match cursor.keyword(&FRAME_ACTIONS) {
        Some(action) if cursor.at_line_end() => return Ok(Note::Frame(action)),
        // A register may have such a name too.
        _ => cursor.rewind(start),
    }
    let to = place(cursor)?;
    let class = if cursor.eat(":") { Some(cursor.name("a class")?) } else { None };
    cursor.expect("=")?;
    let verb = cursor.name("move, spill, reload, remat, save or restore")?;
    match (&*verb.text, class) {
        ("remat", None) => {
            Ok(Note::Remat { to, inst: reference(cursor)?, inputs: inputs(cursor)? })
        }
        ("remat", Some(class)) => Err(class.error("a remat has no class")),
        (_, Some(class)) => Ok(Note::Transfer { to, class, verb, from: place(cursor)? }),
        (_, None) => Err(verb.error("this edit needs a class, as in `+ r1:gpr = move r0`")),
    }
}
