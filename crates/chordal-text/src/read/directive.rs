//! The grammar of the lines that start with a `.`.

use chordal::{Slot, SlotShape};

use super::bundles;
use super::cursor::{Cursor, Name};
use super::groups;
use super::instruction::{Mention, mention, place, slot};
use super::line::{Item, Note};
use crate::source::Result;

/// A line of an input that says something of its values or its source. A result may repeat it.
pub enum Declaration<'a> {
    Group(groups::Line<'a>),
    Watch(Vec<Mention<'a>>),
    References(Vec<Mention<'a>>),
    Home(Slot, SlotShape, Vec<Mention<'a>>),
    Line(u32, Option<Name<'a>>),
}

/// Reads what follows a `.`.
pub fn read<'i, 'a>(cursor: &mut Cursor<'a>) -> Result<Item<'i, 'a>> {
    if cursor.eat_keyword("watch") {
        Ok(Item::Declaration(Declaration::Watch(several(cursor, mention)?)))
    } else if cursor.eat_keyword("group") {
        Ok(Item::Declaration(Declaration::Group(groups::line(cursor)?)))
    } else if cursor.eat_keyword("references") {
        Ok(Item::Declaration(Declaration::References(several(cursor, mention)?)))
    } else if cursor.eat_keyword("home") {
        let (slot, shape) = shaped_slot(cursor)?;
        let values = if cursor.at_line_end() { Vec::new() } else { several(cursor, mention)? };
        Ok(Item::Declaration(Declaration::Home(slot, shape, values)))
    } else if cursor.eat_keyword("line") {
        let line = cursor.number("the number of a line")?;
        let file = cursor.at_name().then(|| cursor.name("a file")).transpose()?;
        Ok(Item::Declaration(Declaration::Line(line, file)))
    } else if cursor.eat_keyword("roots") {
        let root = |cursor: &mut Cursor<'a>| {
            let value = cursor.value()?;
            Ok((value, cursor.expect("@").and_then(|()| place(cursor))?))
        };
        Ok(Item::Note(Note::Roots(several(cursor, root)?)))
    } else if cursor.eat_keyword("answers") {
        bundles::answers(cursor).map(Item::Answers)
    } else if cursor.eat_keyword("frame_saves") {
        Ok(Item::Note(Note::FrameSaves(cursor.names()?)))
    } else if cursor.eat_keyword("waived") {
        Ok(Item::Note(Note::Waived(cursor.names()?)))
    } else if cursor.eat_keyword("clobbers") {
        Ok(Item::Note(Note::Clobbers(cursor.names()?)))
    } else if cursor.eat_keyword("live") {
        Ok(Item::Note(Note::Live(cursor.names()?)))
    } else if cursor.eat_keyword("location") {
        let value = cursor.value()?;
        cursor.expect("@")?;
        let place = place(cursor)?;
        cursor.expect("for")?;
        let length = cursor.number::<std::num::NonZero<u32>>("a number of instructions")?.get();
        Ok(Item::Note(Note::Location { value, place, length }))
    } else if cursor.eat_keyword("slot") {
        shaped_slot(cursor).map(|(slot, shape)| Item::Note(Note::Slot(slot, shape)))
    } else {
        Err(cursor
            .expected("watch, group, references, home, line, answers, slot, frame_saves, waived, clobbers, live, location or roots"))
    }
}

fn shaped_slot(cursor: &mut Cursor<'_>) -> Result<(Slot, SlotShape)> {
    let (slot, mut size, mut align) = (slot(cursor)?, 8, None);
    cursor.attributes(|cursor, key| {
        match &*key.text {
            "size" => size = cursor.bytes()?,
            "align" => align = Some(cursor.bytes()?),
            _ => return Err(key.unknown("size or align")),
        }
        Ok(())
    })?;
    Ok((slot, SlotShape { size, align: align.unwrap_or(size) }))
}

/// One or more items, with commas between.
fn several<'a, T>(
    cursor: &mut Cursor<'a>,
    item: impl Fn(&mut Cursor<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut items = vec![item(cursor)?];
    while cursor.eat(",") {
        items.push(item(cursor)?);
    }
    Ok(items)
}
