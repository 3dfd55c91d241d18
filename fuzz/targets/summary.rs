//! Any text is refused as a summary, or else is written back as text that reads the same, and gets a plan
//! that reads back. What follows a NUL is then read as its plan.

#![no_main]

use chordal::plan::Plan;
use chordal_text::{read_part, read_summary, write_plan, write_summary};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (text, rest) = text.split_once('\0').unwrap_or((text, ""));
    let Ok(summary) = read_summary(text) else { return };
    _ = read_part(rest, &summary);
    let again = write_summary(&summary);
    assert_eq!(write_summary(&read_summary(&again).unwrap()), again);

    let summaries = [summary];
    if let Ok(plan) = Plan::new(&summaries) {
        read_part(&write_plan(&plan, &summaries), &summaries[0]).unwrap();
    }
});
