//! Tells where the watched values are, for debug info.

use alloc::vec::Vec;

use crate::allocation::{Location, Place};
use crate::analyse::{DEAD, Facts, OpId, Var};
use crate::assign::{Assignment, Sighting};
use crate::draft::Draft;
use crate::ids::{Block, Id, Inst, Table, Value};
use crate::saves::Wrapper;
use crate::webs::Webs;

#[derive(Default)]
pub(crate) struct Locator {
    watched: Vec<(Var, Value)>,
    is_watched: Table<Var, bool>,
    /// The sightings of watched variables, each with its position among all.
    sightings: Vec<(Sighting, usize)>,
}

impl Locator {
    /// `departs_early` marks the blocks whose terminator already sees the places of a successor.
    pub fn run(
        &mut self,
        facts: &Facts,
        webs: &Webs,
        assignment: &Assignment,
        departs_early: &Table<Block, bool>,
        wrapper: &Wrapper,
        draft: &mut Draft,
    ) {
        if facts.function.watched.is_empty() {
            return;
        }
        self.watched.clear();
        self.is_watched.reset(facts.code.vars.len(), false);
        for &value in &facts.function.watched {
            if let Some(name) =
                facts.code.names[value].filter(|name| facts.flow.is_reachable(name.block))
            {
                self.watched.push((name.var, value));
                self.is_watched[name.var] = true;
            }
        }
        self.watched.sort_unstable();
        self.watched.dedup();

        self.sightings.clear();
        let heads =
            facts.live.entries.iter().zip(assignment.heads.iter()).map(|(info, &cells)| Sighting {
                var: info.var,
                block: info.block,
                since: facts.function.first_inst(info.block),
                cells,
            });
        let all = heads.chain(assignment.sightings.iter().copied()).zip(0..);
        self.sightings.extend(all.filter(|(sighting, _)| self.is_watched[sighting.var]));
        self.sightings.sort_unstable_by_key(|&(s, position)| (s.var, s.block, s.since, position));

        draft.idle_copies.sort_unstable();
        for stay in self.sightings.chunk_by(|a, b| (a.0.var, a.0.block) == (b.0.var, b.0.block)) {
            let Sighting { var, block, .. } = stay[0].0;
            let Some(end) = last_alive(facts, var, block) else { continue };
            let end = end.0 + 1
                - u32::from(departs_early[block] && end == facts.function.terminator(block));
            let start = self.watched.partition_point(|watched| watched.0 < var);
            let is_entry = stay[0].1 < facts.live.entries.len();
            let head = is_entry.then_some((stay[0].0.since, stay[0].0.cells));
            for (position, (sighting, _)) in stay.iter().enumerate() {
                let mut until = stay.get(position + 1).map_or(end, |next| next.0.since.0.min(end));
                let (bank, cells) = (facts.var(var).bank, sighting.cells);
                // A slot may have been written long before the variable is sighted there, and so may
                // the register of a copy that has come to nothing.
                let is_idle = |inst: u32| draft.idle_copies.binary_search(&Inst(inst)).is_ok();
                let is_inherited = cells == 0
                    || head == Some((sighting.since, cells))
                    || is_idle(sighting.since.0)
                    || is_idle(sighting.since.0.saturating_sub(1));
                if is_inherited && !wrapper.keeps_until_head(block, bank, cells) {
                    continue;
                }
                if !wrapper.keeps_until_end(facts, block, bank, cells) {
                    until = until.min(facts.function.terminator(block).0);
                }
                for &(_, value) in
                    self.watched[start..].iter().take_while(|watched| watched.0 == var)
                {
                    report(facts, webs, value, sighting, until, draft);
                }
            }
        }
        let locations = &mut draft.allocation.locations;
        locations.sort_unstable_by_key(|location| (location.value, location.first));
    }
}

/// The last instruction of `block` at whose start `var` is live.
fn last_alive(facts: &Facts, var: Var, block: Block) -> Option<Inst> {
    let (code, info) = (facts.code, facts.var(var));
    let (first, last): (OpId, OpId) = if info.block == block {
        (info.first, info.last)
    } else {
        let entry = &facts.live.entries[facts.live.find(code, block, var)?];
        (entry.first, entry.last)
    };
    match code.ops.get(last.index()) {
        _ if first == DEAD => None,
        Some(op) if op.next == DEAD => Some(code.steps[op.step].inst),
        _ => Some(facts.function.terminator(block)),
    }
}

/// Reports one name of a sighted variable, up to the instruction before `until`.
fn report(
    facts: &Facts,
    webs: &Webs,
    value: Value,
    sighting: &Sighting,
    until: u32,
    draft: &mut Draft,
) {
    let Some(name) = facts.code.names[value] else { return };
    let first =
        if name.block == sighting.block { sighting.since.max(name.since) } else { sighting.since };
    if first.0 >= until || !facts.flow.dominates(name.block, sighting.block) {
        return;
    }
    let (info, class) = (facts.var(name.var), facts.function.class(value));
    let is_whole = facts.target.class(class).size <= facts.target.class(info.class).size;
    let place = match sighting.cells {
        0 if info.remat.is_none() && is_whole => Place::Slot(draft.slots.of(facts, webs, name.var)),
        cells if facts.class(class).has(cells) => Place::Reg(facts.class(class).reg(cells)),
        _ => return,
    };
    draft.allocation.locations.push(Location { value, place, first, last: Inst(until - 1) });
}
