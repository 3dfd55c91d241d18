//! The spellings and defaults on which the reader and the writer must agree.

use chordal::{Action, Form, Function, Id, Inst, Kind, Linkage, Register, Saves};

/// Each kind's attribute, which is also the mnemonic that implies it.
pub const KINDS: [(&str, Kind); 6] = [
    ("plain", Kind::Plain),
    ("copy", Kind::Copy),
    ("undef", Kind::Undef),
    ("call", Kind::Call),
    ("call_twice", Kind::CallTwice),
    ("ret", Kind::Return),
];

/// The forms that a result gives as an attribute.
pub const FORMS: [(&str, Form); 2] = [("commuted", Form::Commuted), ("untied", Form::Untied)];

/// The arguments of a function's attribute `saves`.
pub const SAVES: [(&str, Saves); 3] = [
    ("on_entry", Saves::OnEntry),
    ("wrapped", Saves::Wrapped),
    ("wrapped_with_frame", Saves::WrappedWithFrame),
];

/// The arguments of a function's attribute `linkage`.
pub const LINKAGES: [(&str, Linkage); 3] = [
    ("replaceable", Linkage::Replaceable),
    ("exact", Linkage::Exact),
    ("internal", Linkage::Internal),
];

/// The edits that are one word.
pub const FRAME_ACTIONS: [(&str, Action); 2] =
    [("open_frame", Action::OpenFrame), ("close_frame", Action::CloseFrame)];

/// The word for `meaning` in one of the tables above, which must have it.
pub fn spelling<T: PartialEq>(table: &[(&'static str, T)], meaning: T) -> &'static str {
    table.iter().find(|entry| entry.1 == meaning).expect("the table is complete").0
}

/// The kind of an instruction that has no attribute to say so.
pub fn implied_kind(mnemonic: &str) -> Kind {
    let mut kinds = KINDS.iter().chain(&[("return", Kind::Return)]);
    kinds.find(|(name, _)| name.eq_ignore_ascii_case(mnemonic)).map_or(Kind::Plain, |kind| kind.1)
}

/// The length in bytes of the name at the start of `text` that needs no quotes.
pub fn word_len(text: &str) -> usize {
    let ends_word = |&(at, c): &(usize, char)| match c {
        '_' | '$' => false,
        '.' => at == 0,
        '-' => at == 0 || text[at..].starts_with("->"),
        _ => !c.is_alphanumeric(),
    };
    text.char_indices().find(ends_word).map_or(text.len(), |(at, _)| at)
}

/// Gives units to the registers that have none: a new one if it has no parts, or else its parts'.
pub fn fill_units(registers: &mut [Register]) {
    let taken: foldhash::HashSet<u32> = registers.iter().flat_map(|r| &r.units).copied().collect();
    let mut fresh = (0..).filter(|unit| !taken.contains(unit));
    for register in registers.iter_mut().filter(|r| r.units.is_empty() && r.parts.is_empty()) {
        register.units.extend(fresh.next());
    }
    // A register lists its indirect parts too, so one pass reaches every unit.
    for whole in 0..registers.len() {
        if registers[whole].units.is_empty() {
            let parts = registers[whole].parts.iter().map(|part| &registers[part.reg.index()]);
            let mut units: Vec<u32> = parts.flat_map(|part| &part.units).copied().collect();
            units.sort_unstable();
            units.dedup();
            registers[whole].units = units;
        }
    }
}

/// For each value, the instruction that `remat %value` names.
pub fn defining_insts(function: &Function) -> Vec<Option<Inst>> {
    let mut insts = vec![None; function.values().len()];
    for inst in function.all_insts() {
        for operand in function.operands(inst).iter().filter(|operand| operand.role.is_def()) {
            if let Some(entry) = insts.get_mut(operand.value.index()) {
                *entry = Some(inst);
            }
        }
    }
    insts
}
