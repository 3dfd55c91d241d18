//! The grammar of an instruction and its operands, and of the values and places that other lines name too.

use chordal::{Form, IssueSlots, Kind, Role, Slot};

use super::bundles;
use super::cursor::{Cursor, Name};
use super::groups::{self, Variable};
use crate::source::{Error, Result, Span};
use crate::syntax::{FORMS, KINDS};

const PARENTHESES: [&str; 2] = ["(", ")"];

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

#[inline]
pub fn mention<'a>(cursor: &mut Cursor<'a>) -> Result<Mention<'a>> {
    let value = cursor.value()?;
    let class = if cursor.eat(":") { Some(cursor.name("a class")?) } else { None };
    Ok(Mention { value, class })
}

pub fn mentions<'a>(cursor: &mut Cursor<'a>) -> Result<Vec<Mention<'a>>> {
    let mut all = Vec::new();
    cursor.list(PARENTHESES, |cursor| mention(cursor).map(|mention| all.push(mention)))?;
    Ok(all)
}

pub fn optional_name<'a>(cursor: &mut Cursor<'a>) -> Result<Option<Name<'a>>> {
    cursor.at_name().then(|| cursor.name("a name")).transpose()
}

/// `operands` is a buffer to reuse.
pub fn inst<'a>(cursor: &mut Cursor<'a>, mut operands: Vec<Operand<'a>>) -> Result<Inst<'a>> {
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

pub fn reference<'a>(cursor: &mut Cursor<'a>) -> Result<Reference<'a>> {
    if cursor.at('%') {
        return cursor.value().map(Reference::Value);
    }
    let start = cursor.position();
    let position = cursor.number("a value or a position")?;
    Ok(Reference::Position(position, cursor.since(start)))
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
