//! A module's [`Summary`].

use chordal::module::{
    Access, Binding, Call, Global, Needs, Procedure, Room, Scalar, ScratchSet, Summary,
};

use super::{VERSION, end, position, start};
use crate::read::cursor::Cursor;
use crate::source::{Error, Result};
use crate::syntax::{LINKAGES, spelling};
use crate::write::text::{List, put, token};

const BINDINGS: [(&str, Binding); 3] =
    [("declared", Binding::Declared), ("exported", Binding::Exported), ("local", Binding::Local)];
const SCALARS: [(&str, Scalar); 2] = [("integer", Scalar::Integer), ("float", Scalar::Float)];

/// A whole summary file.
pub fn write_summary(summary: &Summary) -> String {
    let out = &mut format!("chordal summary {VERSION}\n");
    put!(
        out,
        "module {} {} {{procedures {}}}\n",
        token(&summary.name),
        summary.fingerprint,
        summary.procedures.len()
    );
    for run in summary.scratch.chunk_by(|a, b| a.1 == b.1) {
        put!(out, "scratch {}", spelling(&SCALARS, run[0].1));
        run.iter().for_each(|(name, _)| put!(out, " {}", token(name)));
        out.push('\n');
    }
    for (number, global) in summary.globals.iter().enumerate() {
        let (binding, scalar) =
            (spelling(&BINDINGS, global.binding), spelling(&SCALARS, global.scalar));
        put!(out, "global {} {binding} {scalar} {}", token(&global.name), token(&global.shape));
        put!(out, "{}  # {number}\n", if global.escapes { " escapes" } else { "" });
    }
    for (number, procedure) in summary.procedures.iter().enumerate() {
        write_header(out, summary, procedure);
        put!(out, "  # {number}\n");
        for call in &procedure.calls {
            match call.callee {
                Some(callee) => put!(out, "    call {callee} {}", call.count),
                None => put!(out, "    call unknown {}", call.count),
            }
            let flags = [(call.is_tail, " tail"), (call.is_doomed, " doomed"), (true, "\n")];
            out.extend(flags.iter().filter(|flag| flag.0).map(|flag| flag.1));
        }
        for Access { global, loads, stores } in &procedure.accesses {
            put!(out, "    access {global} {loads}");
            stores.iter().for_each(|stores| put!(out, " {stores}"));
            out.push('\n');
        }
    }
    std::mem::take(out) + "end\n"
}

fn write_header(out: &mut String, summary: &Summary, procedure: &Procedure) {
    put!(out, "procedure {} {}", token(&procedure.name), spelling(&BINDINGS, procedure.binding));
    let mut attributes = List::attributes(out);
    put!(attributes.item(), "linkage {}", spelling(&LINKAGES, procedure.linkage));
    put!(attributes.item(), "signature {}", procedure.signature);
    if procedure.escapes {
        attributes.item().push_str("escapes");
    }
    let work = Some(procedure.work).filter(|&work| work != 0.0);
    for (key, count) in
        [("entries", procedure.entries), ("work", work), ("barriers", procedure.barriers)]
    {
        count.iter().for_each(|count| put!(attributes.item(), "{key} {count}"));
    }
    if let Some(room) = procedure.room {
        let out = attributes.item();
        out.push_str("room");
        room.iter().for_each(|room| put!(out, " {} {}", room.arguments, room.results));
    }
    if let Some(Needs { scratch, saved: [integers, floats] }) = procedure.needs {
        let out = attributes.item();
        put!(out, "needs {integers} {floats}");
        write_scratch(out, summary, scratch);
    }
    attributes.close();
}

pub(super) fn write_scratch(out: &mut String, summary: &Summary, set: ScratchSet) {
    let named = (0..ScratchSet::BITS).zip(&summary.scratch).filter(|(bit, _)| set >> bit & 1 != 0);
    named.for_each(|(_, (name, _))| put!(out, " {}", token(name)));
}

pub(super) fn read_scratch(cursor: &mut Cursor<'_>, summary: &Summary) -> Result<ScratchSet> {
    cursor.names()?.iter().try_fold(0, |set, name| {
        let found = (0..ScratchSet::BITS).zip(&summary.scratch).find(|(_, reg)| reg.0 == name.text);
        let unknown = || name.error(format!("there is no scratch register `{}`", name.text));
        Ok(set | 1 << found.ok_or_else(unknown)?.0)
    })
}

/// Reads a whole summary file.
pub fn read_summary(text: &str) -> Result<Summary> {
    let cursor = &mut start(text, "summary")?;
    cursor.expect("module")?;
    let name = cursor.name("the name of a module")?;
    let fingerprint = cursor.number("a fingerprint")?;
    let mut summary = Summary { name: name.text.to_string(), fingerprint, ..Summary::default() };
    cursor.expect("{")?;
    cursor.expect("procedures")?;
    let procedures: usize = cursor.number("the number of procedures")?;
    cursor.expect("}")?;
    cursor.end_line()?;

    while cursor.eat_keyword("scratch") {
        let scalar = choice(cursor, &SCALARS)?;
        summary.scratch.extend(cursor.names()?.iter().map(|name| (name.text.to_string(), scalar)));
        cursor.end_line()?;
    }
    while cursor.eat_keyword("global") {
        summary.globals.push(Global {
            name: cursor.name("the name of a global")?.text.into(),
            binding: choice(cursor, &BINDINGS)?,
            scalar: choice(cursor, &SCALARS)?,
            shape: cursor.name("a type")?.text.into(),
            escapes: cursor.eat_keyword("escapes"),
        });
        cursor.end_line()?;
    }
    while cursor.eat_keyword("procedure") {
        let mut procedure = read_header(cursor, &summary)?;
        while cursor.eat_keyword("call") {
            let is_direct = !cursor.eat_keyword("unknown");
            procedure.calls.push(Call {
                callee: is_direct.then(|| position(cursor, "procedure", procedures)).transpose()?,
                count: count(cursor)?,
                is_tail: cursor.eat_keyword("tail"),
                is_doomed: cursor.eat_keyword("doomed"),
            });
            cursor.end_line()?;
        }
        while cursor.eat_keyword("access") {
            procedure.accesses.push(Access {
                global: position(cursor, "global", summary.globals.len())?,
                loads: count(cursor)?,
                stores: (!cursor.at_line_end()).then(|| count(cursor)).transpose()?,
            });
            cursor.end_line()?;
        }
        procedure.tally();
        summary.procedures.push(procedure);
    }
    end(cursor, "`procedure`")?;
    if summary.procedures.len() != procedures {
        return Err(name.error(format!("the module should have {procedures} procedures")));
    } else if !cursor.at_end() {
        return Err(cursor.expected("the end of the file, as a summary has one module"));
    }
    Ok(summary)
}

fn read_header(cursor: &mut Cursor<'_>, summary: &Summary) -> Result<Procedure> {
    let name = cursor.name("the name of a procedure")?.text.into();
    let mut procedure =
        Procedure { name, binding: choice(cursor, &BINDINGS)?, ..Procedure::default() };
    let registers = |cursor: &mut Cursor<'_>| cursor.number::<u8>("a number of registers");
    let room =
        |it: &mut Cursor<'_>| Ok(Room { arguments: registers(it)?, results: registers(it)? });
    cursor.attributes(|cursor, key| {
        match &*key.text {
            "linkage" => procedure.linkage = choice(cursor, &LINKAGES)?,
            "signature" => procedure.signature = cursor.number("a signature")?,
            "escapes" => procedure.escapes = true,
            "entries" => procedure.entries = Some(count(cursor)?),
            "work" => procedure.work = count(cursor)?,
            "barriers" => procedure.barriers = Some(count(cursor)?),
            "room" => procedure.room = Some([room(cursor)?, room(cursor)?]),
            "needs" => {
                let saved = [registers(cursor)?, registers(cursor)?];
                procedure.needs = Some(Needs { saved, scratch: read_scratch(cursor, summary)? });
            }
            _ => {
                return Err(key.unknown(
                    "linkage, signature, escapes, entries, work, barriers, room or needs",
                ));
            }
        }
        Ok(())
    })?;
    cursor.end_line()?;
    Ok(procedure)
}

fn choice<T: Copy>(cursor: &mut Cursor<'_>, table: &[(&str, T)]) -> Result<T> {
    let words = || table.iter().map(|entry| format!("`{}`", entry.0)).collect::<Vec<_>>();
    cursor.keyword(table).ok_or_else(|| cursor.expected(words().join(" or ")))
}

fn count(cursor: &mut Cursor<'_>) -> Result<f32> {
    let start = cursor.position();
    let count: f32 = cursor.number("a count")?;
    if !(0.0..=f32::MAX).contains(&count) {
        return Err(Error::new(&cursor.since(start), "a count must be finite and not negative"));
    }
    Ok(count)
}
