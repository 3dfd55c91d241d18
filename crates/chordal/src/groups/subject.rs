//! What is known of a function before its groups have registers: what each member needs, and where its
//! operands would be if it were no member. A bundle that stays whole counts as one instruction.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::variables::Variable;
use super::written::{Bound, Written, fix};
use crate::allocation::{Action, Allocation, Place, Point};
use crate::analyse::{Analyser, Facts, StepId};
use crate::assign::{Claim, Probe};
use crate::bundles::{Apart, Bundle, Preview};
use crate::error::Fault;
use crate::function::Function;
use crate::ids::{Block, Inst};
use crate::target::Target;
use crate::target::cells::Cells;
use crate::webs::Webs;
use crate::{Allocator, Options};

/// An operand of a member that names a variable.
#[derive(Clone, Copy)]
pub(super) struct Binding {
    pub variable: Variable,
    pub position: usize,
    /// The operand as the host gave it.
    pub origin: Bound,
    /// Its position in [`Member::claims`]. The two ends of a tie have the same.
    pub claim: usize,
    /// Where it is if groups are ignored.
    pub natural: Cells,
    /// Its value is then reloaded or made again just for it, which suits any register.
    pub is_fetched: bool,
}

/// An instruction with such operands.
pub(super) struct Member {
    pub inst: Inst,
    pub block: Block,
    pub step: StepId,
    /// How often it runs, with its function's weight.
    pub frequency: f32,
    /// What all its operands need.
    pub claims: Vec<Claim>,
    pub bindings: Vec<Binding>,
}

pub(super) struct Subject<'a> {
    pub written: &'a Written,
    pub preview: Preview<'a>,
    pub webs: Webs,
    /// In the order of their steps.
    pub members: Vec<Member>,
    /// The cost of its allocation if groups are ignored.
    pub free_cost: f64,
    analyser: Analyser,
}

impl<'a> Subject<'a> {
    /// `stays` tells which bundles to keep whole.
    pub fn new(
        allocator: &mut Allocator,
        target: &'a Target,
        written: &'a Written,
        stays: impl Fn(Bundle) -> bool,
    ) -> Result<Self, Fault> {
        let preview = allocator.preview(target, &written.function, stays)?;
        let free_cost = allocator.cost_of(&preview.target, &preview.function)?;
        let (mut analyser, mut webs) = (Analyser::default(), Webs::default());
        analyser.run(&preview.target, &preview.function)?;
        let facts = &analyser.facts(&preview.target, &preview.function, allocator.options);
        webs.compute(facts);

        let mut bound = BTreeMap::<Inst, Vec<_>>::new();
        for origin in &written.bound {
            let (inst, position) = preview.operand(&written.function, origin.inst, origin.position);
            bound.entry(inst).or_default().push((position, origin));
        }
        let (mut probe, mut members) = (Probe::default(), Vec::new());
        for &block in &facts.flow.order {
            let runs =
                if facts.flow.is_reachable(block) { facts.flow.frequency(block) } else { 0.0 };
            for step in facts.code.steps(block) {
                let inst = facts.code.steps[step].inst;
                let Some(operands) = bound.get(&inst) else { continue };
                let (claims, of_operand) = probe.claims(facts, &webs, block, step);
                let (mut claims, frequency) = (claims.to_vec(), runs * written.weight);
                if preview.whole.around(inst).first < inst {
                    claims.iter_mut().for_each(|claim| spare_pins(facts, inst, claim));
                }
                let mut member =
                    Member { inst, block, step, frequency, claims, bindings: Vec::new() };
                for &(position, origin) in operands {
                    let claim = of_operand[position] as usize;
                    member.bind(facts, &allocator.draft.allocation, origin, position, claim);
                }
                member.narrow_to_given(facts);
                members.push(member);
            }
        }
        Ok(Self { written, preview, webs, members, free_cost, analyser })
    }

    pub fn facts(&self, options: Options) -> Facts<'_> {
        self.analyser.facts(&self.preview.target, &self.preview.function, options)
    }

    pub fn apart(&self) -> Apart {
        self.preview
            .apart(&self.written.function, self.written.bound.iter().map(|bound| bound.inst))
    }

    /// Fixes the bound operands of `copy`, a clone of the preview's function.
    pub fn fix(&self, copy: &mut Function, cells_of: impl Fn(Variable) -> Cells) {
        for member in &self.members {
            for &Binding { variable, position, .. } in &member.bindings {
                fix(&self.preview.target, copy, member.inst, position, cells_of(variable));
            }
        }
    }
}

/// A bundle may yet be dissolved, and what it pins then outlasts its members' results.
fn spare_pins(facts: &Facts, inst: Inst, claim: &mut Claim) {
    if !claim.is_fixed {
        claim.allowed &= !facts.cells.covered(facts.function.instruction(inst).pinned, claim.class);
    }
}

impl Member {
    fn narrow_to_given(&mut self, facts: &Facts) {
        for binding in &self.bindings {
            let Some(reg) = binding.origin.given else { continue };
            let (own, cells) = (&mut self.claims[binding.claim], facts.cells.regs[reg]);
            let is_near =
                facts.cells.widest[reg].is_some_and(|it| facts.class(it).bank == own.bank);
            own.allowed = if is_near && own.admits(facts, cells) { cells } else { 0 };
            own.is_fixed = true;
        }
    }

    fn bind(
        &mut self,
        facts: &Facts,
        free: &Allocation,
        &origin: &Bound,
        position: usize,
        mut claim: usize,
    ) {
        // Uses of one value share a claim, but their variables need not share a register.
        if self.claims[claim].def.is_none() {
            let mut earlier = self.bindings.iter();
            if let Some(same) = earlier.clone().find(|other| other.position == position) {
                claim = same.claim;
            } else if earlier.any(|other| other.claim == claim) {
                self.claims.push(self.claims[claim]);
                claim = self.claims.len() - 1;
            }
        }
        let place = free.places[facts.function.operand_range(self.inst).start + position];
        let here = Point::Before(self.inst);
        let edits = &free.edits[free.edits.partition_point(|edit| edit.at < here)..];
        let fetches = |action| {
            matches!(action, Action::Reload { to, .. } | Action::Remat { to, .. }
                if Place::Reg(to) == place)
        };
        self.bindings.push(Binding {
            variable: origin.variable,
            origin,
            position,
            claim,
            natural: if let Place::Reg(reg) = place { facts.cells.regs[reg] } else { 0 },
            is_fetched: !facts.function.operands(self.inst)[position].role.is_def()
                && edits.iter().take_while(|edit| edit.at == here).any(|edit| fetches(edit.action)),
        });
    }
}
