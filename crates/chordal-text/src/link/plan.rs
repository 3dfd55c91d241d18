//! A [`Plan`].

use chordal::module::{Binding, Summary};
use chordal::plan::{Hold, Part, Plan, Promoted, Terms};
use foldhash::HashMap;

use super::summary::{read_scratch, write_scratch};
use super::{VERSION, end, position, start};
use crate::read::cursor::Cursor;
use crate::source::{Error, Result};
use crate::write::text::{List, put, token};

/// A whole plan file. `summaries` are those that the plan was made from.
pub fn write_plan(plan: &Plan, summaries: &[Summary]) -> String {
    let summaries: HashMap<_, _> = summaries.iter().rev().map(|it| (it.fingerprint, it)).collect();
    let out = &mut format!("chordal plan {VERSION}\n");
    for part in &plan.parts {
        let summary = summaries[&part.fingerprint];
        put!(out, "module {} {}\n", token(&part.name), part.fingerprint);
        for Promoted { number, name, shape, position } in &part.globals {
            put!(out, "global {number} {} {}", token(name), token(shape));
            position.iter().for_each(|position| put!(out, " {position}"));
            out.push('\n');
        }
        for terms in &part.terms {
            let name = token(&summary.procedures[terms.procedure as usize].name);
            put!(out, "procedure {} {name}", terms.procedure);
            let mut attributes = List::attributes(out);
            if let Some(clobbers) = terms.clobbers {
                let out = attributes.item();
                out.push_str("clobbers");
                write_scratch(out, summary, clobbers);
            }
            if !terms.spares.is_empty() {
                let out = attributes.item();
                out.push_str("spares");
                terms.spares.iter().for_each(|global| put!(out, " {global}"));
            }
            attributes.close();
            for Hold { global, takes, gives } in &terms.holds {
                put!(out, "\n    hold {global}");
                let flags = [(takes, " takes"), (gives, " gives")];
                out.extend(flags.iter().filter(|flag| *flag.0).map(|flag| flag.1));
            }
            out.push('\n');
        }
    }
    std::mem::take(out) + "end\n"
}

/// Reads the part of a plan that is for `summary`, if there is one. It names only what the summary has.
pub fn read_part(text: &str, summary: &Summary) -> Result<Option<Part>> {
    let cursor = &mut start(text, "plan")?;
    let mut found = None;
    while cursor.eat_keyword("module") {
        let name = cursor.name("the name of a module")?.text.into();
        let mut part =
            Part { name, fingerprint: cursor.number("a fingerprint")?, ..Part::default() };
        cursor.end_line()?;
        if part.fingerprint != summary.fingerprint {
            while ["hold", "procedure", "global"].iter().any(|word| cursor.eat_keyword(word)) {
                cursor.next_line();
            }
            continue;
        }
        while cursor.eat_keyword("global") {
            part.globals.push(read_global(cursor, summary, &part)?);
        }
        while cursor.eat_keyword("procedure") {
            part.terms.push(read_terms(cursor, summary, &part)?);
        }
        found = Some(part);
    }
    end(cursor, "`module`")?;
    Ok(found)
}

/// Reads a number that is greater than the `last`.
fn rising(cursor: &mut Cursor<'_>, last: Option<u32>) -> Result<u32> {
    let start = cursor.position();
    let number = cursor.number("a number")?;
    if last >= Some(number) {
        return Err(Error::new(&cursor.since(start), "these numbers must rise"));
    }
    Ok(number)
}

fn read_global(cursor: &mut Cursor<'_>, summary: &Summary, part: &Part) -> Result<Promoted> {
    let number = rising(cursor, part.globals.last().map(|last| last.number))?;
    let (name, shape) = (cursor.name("the name of a global")?, cursor.name("a type")?);
    let is_own = !cursor.at_line_end();
    let position = is_own.then(|| position(cursor, "global", summary.globals.len())).transpose()?;
    let own = position.map(|position| &summary.globals[position as usize]);
    if own.is_some_and(|own| own.name != name.text || own.shape != shape.text || own.escapes) {
        return Err(name.error("the module has no such global that can be kept in a register"));
    }
    cursor.end_line()?;
    Ok(Promoted { number, name: name.text.into(), shape: shape.text.into(), position })
}

fn read_terms(cursor: &mut Cursor<'_>, summary: &Summary, part: &Part) -> Result<Terms> {
    let procedure = rising(cursor, part.terms.last().map(|last| last.procedure))?;
    let name = cursor.name("the name of a procedure")?;
    let own = summary.procedures.get(procedure as usize).filter(|own| own.name == name.text);
    let own = own.ok_or_else(|| name.error("the module has no such procedure"))?;
    let mut terms = Terms { procedure, ..Terms::default() };
    cursor.attributes(|cursor, key| {
        match &*key.text {
            "clobbers" => terms.clobbers = Some(read_scratch(cursor, summary)?),
            "spares" => {
                while cursor.at_name() {
                    terms.spares.push(rising(cursor, terms.spares.last().copied())?);
                }
            }
            _ => return Err(key.unknown("clobbers or spares")),
        }
        Ok(())
    })?;
    cursor.end_line()?;
    while cursor.eat_keyword("hold") {
        let global = rising(cursor, terms.holds.last().map(|last| last.global))?;
        let is_listed = part.globals.binary_search_by_key(&global, |it| it.number).is_ok();
        if !is_listed || own.binding != Binding::Declared && own.room.is_none() {
            return Err(name.error(format!("the procedure cannot hold global {global}")));
        }
        terms.holds.push(Hold {
            global,
            takes: cursor.eat_keyword("takes"),
            gives: cursor.eat_keyword("gives"),
        });
        cursor.end_line()?;
    }
    Ok(terms)
}
