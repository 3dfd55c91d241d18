//! What the other phases learn of bundles: the recipes of members, and where code would be free.
//!
//! Before any choice is made, the target is asked whether the bundles just ahead of each use have room
//! for the reload or the rematerialization that would serve it, and those just behind each definition
//! for a spill. Such code then counts for a fraction of its cost.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use super::access::present;
use super::{Bundler, Bundles, Member};
use crate::analyse::{Code, Facts, Op, OpId, Spot, Var};
use crate::function::{Function, Kind};
use crate::ids::{Block, Id, Inst, Set, Span, Table};

/// What is paid of the cost of code that has a free slot. It is not nothing, because other code may want
/// the same slot, and because choices between two free things still need an order.
const FREE: f32 = 0.25;

/// How many bundles away a free slot counts. Further off, the register would be held for too long.
const NEAR: usize = 2;

/// The shares of their costs that are paid for a variable's code, on average.
#[derive(Clone, Copy)]
pub(crate) struct Shares {
    pub reload: f32,
    pub remat: f32,
    pub spill: f32,
}

/// A definition that can be run again, as the other phases are to see it.
struct Recipe {
    var: Var,
    inst: Inst,
    cost: u8,
    ops: Span,
}

/// It is empty for a function without bundles.
#[derive(Default)]
pub(crate) struct Slack {
    /// For each use, the share that is paid of bringing its variable back just ahead of it.
    uses: Table<OpId, f32>,
    vars: Table<Var, Shares>,
    /// Sorted by variable.
    recipes: Vec<Recipe>,
    ops: Vec<Op>,
}

impl Slack {
    #[inline]
    pub fn clear(&mut self) {
        self.uses.clear();
        self.vars.clear();
        self.recipes.clear();
    }

    #[inline]
    pub fn at_use(&self, op: OpId) -> f32 {
        self.uses.get(op.index()).copied().unwrap_or(1.0)
    }

    /// The shares of all variables, or of none.
    #[inline]
    pub fn shares(&self) -> &[Shares] {
        &self.vars
    }

    /// The instruction, cost and operands of the recipe of `var`, if the function has bundles.
    #[inline]
    pub fn recipe(&self, var: Var) -> Option<(Inst, u8, &[Op])> {
        let found = self.recipes.binary_search_by_key(&var, |recipe| recipe.var).ok()?;
        let Recipe { inst, cost, ops, .. } = self.recipes[found];
        Some((inst, cost, &self.ops[ops.range()]))
    }

    /// `facts` are those of the fused function, whose models are those of `modelled`.
    pub(super) fn new(
        facts: &Facts,
        whole: &Bundles,
        modelled: &[Inst],
        originals: &Function,
        bundler: &mut dyn Bundler,
    ) -> Self {
        let mut slack = Self::default();
        slack.list_recipes(facts, modelled, originals);
        let original = |inst: Inst| {
            let model = inst.index().checked_sub(originals.all_insts().len());
            model.map_or(inst, |model| modelled[model])
        };
        let mut asker = Asker { facts, whole, bundler, known: BTreeMap::new() };
        slack.uses.reset(facts.code.ops.len(), 1.0);
        slack.vars.reset(facts.code.vars.len(), Shares { reload: 0.0, remat: 0.0, spill: 1.0 });
        let mut weights = Table::<Var, f32>::default();
        weights.reset(facts.code.vars.len(), 0.0);
        for &block in &facts.flow.order[..facts.flow.reachable] {
            let weight = facts.flow.frequency(block).max(f32::MIN_POSITIVE);
            for (id, op) in facts.code.ops.numbered(facts.code.op_span(block)) {
                let (class, inst) = (facts.var(op.var).class, facts.code.steps[op.step].inst);
                if op.role.is_def() {
                    slack.vars[op.var].spill = asker.share(block, inst, Member::Spill(class));
                    continue;
                }
                let reload = asker.share(block, inst, Member::Reload(class));
                let recipe = slack
                    .recipe(op.var)
                    .filter(|recipe| facts.function.instruction(recipe.0).clobbers == Set::EMPTY);
                let (remat, fetch) = recipe.map_or((1.0, reload), |(model, _, operands)| {
                    let remat = asker.share(block, inst, Member::Remat(original(model)));
                    (remat, if operands.len() == 1 { remat } else { reload })
                });
                slack.uses[id] = fetch;
                slack.vars[op.var].reload += weight * reload;
                slack.vars[op.var].remat += weight * remat;
                weights[op.var] += weight;
            }
        }
        for (shares, &weight) in slack.vars.iter_mut().zip(weights.iter()) {
            for share in [&mut shares.reload, &mut shares.remat] {
                *share = if weight > 0.0 { (*share / weight).clamp(FREE, 1.0) } else { 1.0 };
            }
        }
        // A free slot can make even a dear recipe better than a reload.
        let load = facts.target.costs().load;
        for recipe in &mut slack.recipes {
            let shares = slack.vars[recipe.var];
            if shares.remat < shares.reload && f32::from(recipe.cost) * shares.remat < load.into() {
                recipe.cost = recipe.cost.min(load.saturating_sub(1));
            }
        }
        slack
    }

    fn list_recipes(&mut self, facts: &Facts, modelled: &[Inst], originals: &Function) {
        let code = facts.code;
        let var_of = |value| code.names[value].map(|name| name.var);
        for &own in &code.recipes {
            let Some(def) = facts.var(own).def else { continue };
            let step = &code.steps[code.ops[def].step];
            let (inst, start) = (step.inst, self.ops.len());
            let Some(cost) = facts.function.instruction(inst).remat else { continue };
            self.ops.extend_from_slice(code.ops(step));
            if let Some(model) = inst.index().checked_sub(originals.all_insts().len()) {
                let operands = originals.operands(modelled[model]);
                let var = var_of(operands[0].value).expect("a member defines it");
                let (block, def) = (facts.var(var).block, facts.var(var).def.expect("likewise"));
                // What a terminator defines may have to cross a hard edge as it is.
                let is_hard = |edge| facts.flow.edges[edge].spot == Spot::Hard;
                let is_bound = code.ends(block, var) && facts.flow.succs(block).any(is_hard);
                if !facts.flow.is_reachable(block) || is_bound {
                    continue;
                }
                for (op, operand) in self.ops[start..].iter_mut().zip(operands) {
                    (op.var, op.step) =
                        (var_of(operand.value).expect("it is read"), code.ops[def].step);
                }
            }
            let (var, ops) = (self.ops[start].var, Span::new(start, self.ops.len()));
            self.recipes.push(Recipe { var, inst, cost, ops });
        }
        self.recipes.sort_unstable_by_key(|recipe| recipe.var);
    }

    /// Gives each member's result the recipe that its model's has.
    pub(super) fn install(self, function: &Function, code: &mut Code) {
        for &Recipe { var, inst, .. } in &self.recipes {
            let Some(model) = code.names[function.operands(inst)[0].value] else { continue };
            let (info, Some(def)) = (code.vars[model.var], code.vars[var].def) else { continue };
            if model.var == var {
                continue;
            }
            code.recipes.push(var);
            // Pins were checked against the model's uses only, and it has none.
            if function.instruction(inst).clobbers == Set::EMPTY {
                (code.vars[var].remat, code.vars[var].recipe) = (info.remat, info.recipe);
            }
            // A plain step would be deleted whole with its constant.
            code.steps[code.ops[def].step].is_plain = false;
        }
        code.slack = self;
    }
}

/// Asks each question once.
struct Asker<'a> {
    facts: &'a Facts<'a>,
    whole: &'a Bundles,
    bundler: &'a mut dyn Bundler,
    known: BTreeMap<(Inst, Member), bool>,
}

impl Asker<'_> {
    /// The share that is paid for a spill just behind the bundle of `inst`, or for anything else just
    /// ahead of it.
    fn share(&mut self, block: Block, inst: Inst, code: Member) -> f32 {
        let (facts, whole) = (self.facts, self.whole);
        let (insts, mut left) = (facts.function.insts(block).indices(), NEAR);
        let mut bundle = whole.around(inst);
        while left > 0 {
            let next = match code {
                Member::Spill(_) => bundle.last.index() + 1,
                _ => bundle.first.index().wrapping_sub(1),
            };
            if !insts.contains(&next) {
                break;
            }
            bundle = whole.around(Inst::new(next));
            let members = present(&facts.code.forms, bundle).map(Member::Inst);
            if members.clone().next().is_none() {
                continue;
            }
            if matches!(
                facts.function.instruction(bundle.last).kind,
                Kind::Call | Kind::CallTwice | Kind::Return
            ) {
                break;
            }
            let ask = || self.bundler.can_join(&members.collect::<Vec<_>>(), code);
            if *self.known.entry((bundle.first, code)).or_insert_with(ask) {
                return FREE;
            }
            left -= 1;
        }
        1.0
    }
}
