//! Which of llc's passes count as allocation, and how long they took.
//!
//! The rule is the same for both sides and goes by position, so no pass can escape it by its name.

use std::collections::HashMap;

use anyhow::{Context, Result};

/// Makes llc list its passes in the order that they run.
pub const LIST: &str = "-debug-pass=Structure";
/// Makes llc report each pass's time.
pub const TIME: &str = "-time-passes";

/// The last pass that both sides run on SSA form: at `-O0`, and at other levels.
const BEFORE: [&str; 2] = ["Fast Tile Register Preconfigure", "Process Implicit Definitions"];
/// The first pass that both sides run on physical registers.
const AFTER: &str = "X86 Lower Tile Copy";
/// Passes that return at once on our programs, so that their time is the timer's own.
const IDLE: [&str; 3] =
    ["Contiguously Lay Out Funclets", "Insert fentry calls", "X86 Return Thunks"];

/// One place in the pipeline. An analysis that is computed twice has two.
#[derive(Clone, Debug, PartialEq)]
pub struct Pass {
    pub name: String,
    /// Processor time over all functions.
    pub seconds: f64,
}

/// Whether the plugin added the pass with this name.
pub fn is_ours(name: &str) -> bool {
    name.to_lowercase().contains("chordal")
}

/// What the name of a pass that runs on each function starts with, in the list.
const NESTED: &str = "      ";

/// The names that [`LIST`] printed, with their indentation.
pub fn pipeline(log: &str) -> impl Iterator<Item = &str> {
    let lines = log.lines().skip_while(|line| !line.starts_with("Pass Arguments:")).skip(1);
    lines.take_while(|line| !line.starts_with("==="))
}

/// The timed passes of a run with [`LIST`] and [`TIME`], in order, less the cost of timing them.
pub fn parse(log: &str) -> Result<Vec<Pass>> {
    let report = log.lines().skip_while(|line| !line.contains("Pass execution timing report"));
    let times: HashMap<_, _> = report.filter_map(row).take_while(|row| row.0 != "Total").collect();
    let mut overhead = 0.0;
    for name in IDLE {
        let seconds = times.get(name).with_context(|| format!("llc did not time \"{name}\""))?;
        overhead += seconds / IDLE.len() as f64;
    }

    let mut seen = HashMap::new();
    let timed = pipeline(log).filter_map(|line| {
        // A pass on the whole module is timed only once.
        let (name, overhead) = (line.trim(), if line.starts_with(NESTED) { overhead } else { 0.0 });
        let number = *seen.entry(name).and_modify(|number| *number += 1).or_insert(1);
        let label = if number == 1 { name.to_owned() } else { format!("{name} #{number}") };
        Some(Pass { name: name.to_owned(), seconds: times.get(&*label)? - overhead })
    });
    Ok(timed.collect())
}

/// A row is several `seconds (share%)` and a name. The last is wall time, and before it comes
/// processor time.
fn row(line: &str) -> Option<(&str, f64)> {
    let mut cells = line.rsplit("%)");
    let name = cells.next()?.trim();
    Some((name, cells.nth(1)?.split_whitespace().next()?.parse().ok()?))
}

/// The passes of one side that count as allocation: those from SSA form to physical registers, and
/// any elsewhere that the `other` side does without, such as an analysis that has to be computed
/// again. Schedulers never count.
pub fn allocation(side: &[Pass], other: &[Pass]) -> Result<Vec<Pass>> {
    let (mut charged, outside) = split(side)?;
    let mut unmatched = split(other)?.1;
    for pass in outside {
        match unmatched.iter().position(|it| it.name == pass.name) {
            Some(index) => drop(unmatched.swap_remove(index)),
            None => charged.push(pass),
        }
    }
    charged.retain(|pass| !pass.name.to_lowercase().contains("schedul"));
    Ok(charged)
}

/// Their time together.
pub fn total(passes: &[Pass]) -> f64 {
    passes.iter().map(|pass| pass.seconds).sum()
}

/// A line for each, with its time.
pub fn listing(passes: &[Pass]) -> String {
    passes.iter().map(|pass| format!("{:8.1} ms  {}\n", pass.seconds * 1e3, pass.name)).collect()
}

/// The passes between [`BEFORE`] and [`AFTER`], and the rest.
fn split(passes: &[Pass]) -> Result<(Vec<Pass>, Vec<Pass>)> {
    // With a second pass of the same name, a side that left out the first would move its bound.
    let find = |names: &[&str]| {
        let name = names.iter().find(|&&name| passes.iter().any(|pass| pass.name == name));
        let mut places = (0..passes.len()).filter(|&at| Some(&&*passes[at].name) == name);
        let only = places.next().filter(|_| places.next().is_none());
        only.with_context(|| format!("llc did not run {names:?} once, which bounds allocation"))
    };
    let mut outside = passes.to_vec();
    let inside = outside.drain(find(&BEFORE)? + 1..find(&[AFTER])?).collect();
    Ok((inside, outside))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(names: &[&str]) -> Vec<Pass> {
        names.iter().map(|&name| Pass { name: name.into(), seconds: 1.0 }).collect()
    }

    #[test]
    fn times_are_joined_to_places_in_the_pipeline() {
        let log = "\
Pass Arguments:  -a -b
  ModulePass Manager
    Survey
      Dominators
      Greedy
      Dominators
===----===
   Pass execution timing report
   ---User Time---   --System Time--   --User+System--   ---Wall Time---  --- Name ---
   3.0000 ( 35.9%)   1.2500 ( 33.8%)   4.2500 ( 35.4%)   9.0000 ( 39.8%)  Greedy
   2.0000 (  6.7%)   0.2500 (  4.1%)   2.2500 (  6.1%)   9.0000 (  6.5%)  Dominators #2
   1.0000 (  6.7%)   0.2500 (  4.1%)   1.2500 (  6.1%)   9.0000 (  6.5%)  Dominators
   0.5000 (  0.1%)   0.0000 (  0.1%)   0.5000 (  0.1%)   9.0000 (  0.1%)  Survey
   0.7500 (  0.1%)   0.0000 (  0.1%)   0.7500 (  0.1%)   9.0000 (  0.1%)  Insert fentry calls
   0.0000 (  0.1%)   0.0000 (  0.1%)   0.0000 (  0.1%)   9.0000 (  0.1%)  X86 Return Thunks
   0.0000 (  0.1%)   0.0000 (  0.1%)   0.0000 (  0.1%)   9.0000 (  0.1%)  Contiguously Lay Out Funclets
   9.0000 (100.0%)   9.0000 (100.0%)   9.0000 (100.0%)   9.0000 (100.0%)  Total
   Register Allocation
   8.0000 (100.0%)   8.0000 (100.0%)   8.0000 (100.0%)   8.0000 (100.0%)  Greedy
";
        let parsed = parse(log).unwrap();
        let parsed: Vec<_> = parsed.iter().map(|pass| (&*pass.name, pass.seconds)).collect();
        assert_eq!(
            parsed,
            [("Survey", 0.5), ("Dominators", 1.0), ("Greedy", 4.0), ("Dominators", 2.0)]
        );
    }

    #[test]
    fn each_side_pays_for_the_region_and_for_what_only_it_runs() {
        let stock = passes(&["Loops", BEFORE[1], "Liveness", "Scheduler", "Greedy", AFTER, "LICM"]);
        let ours =
            passes(&["Loops", BEFORE[1], "chordal scheduling", "chordal", AFTER, "Loops", "LICM"]);
        assert_eq!(allocation(&stock, &ours).unwrap(), passes(&["Liveness", "Greedy"]));
        assert_eq!(allocation(&ours, &stock).unwrap(), passes(&["chordal", "Loops"]));
    }

    #[test]
    fn an_unknown_pipeline_is_an_error() {
        for odd in [passes(&[BEFORE[1], "Greedy"]), passes(&[BEFORE[1], AFTER, "Folding", AFTER])] {
            assert!(allocation(&odd, &odd).unwrap_err().to_string().contains(AFTER));
        }
    }
}
