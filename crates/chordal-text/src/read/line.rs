//! The grammar of a function, which an input and a result share. Nothing is looked up here.

use chordal::{Action, Linkage, Saves, Slot, SlotShape};

use super::bundles::Braces;
use super::cursor::{Cursor, Name};
use super::directive::{self, Declaration};
use super::instruction::{
    Inst, Mention, Place, Reference, inst, mentions, optional_name, place, reference,
};
use crate::source::{Result, Span};
use crate::syntax::{FRAME_ACTIONS, LINKAGES, SAVES};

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

/// Reads the registers that a remat reads, if it has any.
fn inputs<'a>(cursor: &mut Cursor<'a>) -> Result<[Option<Name<'a>>; 2]> {
    if !cursor.eat_keyword("from") {
        return Ok([None, None]);
    }
    let first = cursor.name("a register")?;
    Ok([Some(first), cursor.eat(",").then(|| cursor.name("a register")).transpose()?])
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
