//! Tells what one instruction needs, and whether it can have it, ahead of any assignment.

use super::claims::{Claim, Claims};
use super::registers::Registers;
use super::search::Search;
use super::{Given, Wishes};
use crate::allocation::Form;
use crate::analyse::{Facts, StepId};
use crate::ids::Block;
use crate::spill::Plan;
use crate::webs::Webs;

#[derive(Default)]
pub(crate) struct Probe {
    claims: Claims,
    search: Search,
    /// Always empty.
    registers: Registers,
}

impl Probe {
    pub fn new(facts: &Facts) -> Self {
        let mut probe = Self::default();
        probe.registers.reset(facts);
        probe
    }

    /// The claims of a step as it is written, and the position of each operand's among them.
    pub fn claims(
        &mut self,
        facts: &Facts,
        webs: &Webs,
        block: Block,
        step: StepId,
    ) -> (&[Claim], &[u32]) {
        let (plan, wishes) = (&Plan::default(), &Wishes::default());
        let given = &Given { facts, webs, plan, wishes, block };
        self.claims.gather(given, block, &facts.code.steps[step], Form::AsWritten, &[]);
        (&self.claims.list, &self.claims.of_op)
    }

    /// Whether some registers meet all these claims together.
    pub fn can_meet(&mut self, facts: &Facts, claims: &mut [Claim]) -> bool {
        self.search.run(facts, &self.registers, claims).is_ok()
    }
}
