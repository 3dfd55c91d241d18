//! Issue slots and recorded answers as text.

use chordal::{Issue, IssueSlots};

use super::text::{put, token};

/// Appends the number of each slot after a space.
pub fn slots(out: &mut String, slots: IssueSlots) {
    (0..IssueSlots::BITS)
        .filter(|slot| slots >> slot & 1 != 0)
        .for_each(|slot| put!(out, " {slot}"));
}

/// A row that an earlier one of its name hides is left out.
pub fn table(out: &mut String, rows: &[Issue]) {
    let mut seen = foldhash::HashSet::default();
    let rows: Vec<&Issue> = rows.iter().filter(|row| seen.insert(&row.name)).collect();
    for rows in rows.chunk_by(|a, b| a.slots == b.slots) {
        out.push_str("    issue");
        rows.iter().for_each(|row| put!(out, " {}", token(&row.name)));
        out.push_str(" =");
        slots(out, rows[0].slots);
        out.push('\n');
    }
}

pub fn answers(out: &mut String, answers: &[bool]) {
    if answers.is_empty() {
        out.push_str("\n    .answers");
    }
    for line in answers.chunks(80) {
        out.push_str("\n    .answers ");
        out.extend(line.iter().map(|&is_yes| if is_yes { 'y' } else { 'n' }));
    }
}
