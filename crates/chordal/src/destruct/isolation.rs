//! Spells out the carriers of a cluster that cannot be one register, and coalesces what can be.
//!
//! A carrier is live at the head of its block, and from just before the terminator on each hard edge
//! into it. There it meets the carriers of all the other successors, the terminator's operands, and
//! whatever lives on along any edge. So a copy that has to go before a terminator is right for all its
//! edges. Whether a copy stays on an edge or at the head is a matter of cost alone.

use alloc::vec::Vec;

use super::classes::{VRegs, copied_within_bank};
use super::{Given, VReg, add_register, is_hard, source};
use crate::analyse::{DEAD, Entry, Facts, Mode, Var, weight};
use crate::error::{Fault, Problem, Site};
use crate::ids::{Block, Class, Table};
use crate::target::cells::Cells;
use crate::util::NONE;
use crate::webs::clock::{self, Stretch, Tick};
use crate::webs::{Fit, Node, Part, Tangle, Tenure};

/// What a copy counts for in a class that has none.
const IMPOSSIBLE: f32 = 1e20;

#[derive(Default)]
pub(super) struct Isolation {
    tangle: Tangle,
    /// For each variable, [`Fit::needs`].
    needs: Table<Var, Cells>,
    nodes: Table<Var, Node>,
    birth_nodes: Table<Var, Node>,
    /// The members that are born in a carrier, after their places of birth.
    born: Vec<(Var, Var)>,
    /// The entries that the cluster's edges write, each with the node that is written.
    written: Vec<(Entry, Node)>,
    /// The carriers that a block fills before its terminator, after the value that each gets.
    fillings: Vec<(Block, Var, Node)>,
    registers: Table<Part, VReg>,
}

impl Isolation {
    pub fn prepare(&mut self, facts: &Facts) {
        let vars = facts.code.vars.len();
        self.nodes.resize(vars, Node(NONE));
        self.birth_nodes.resize(vars, Node(NONE));
        self.needs.reset(vars, 0);
        for step in facts.code.steps.iter() {
            for (op, operand) in facts.code.ops(step).iter().zip(facts.function.operands(step.inst))
            {
                // In unreachable code an operand's variable is only a stand-in.
                if (op.mode == Mode::Fixed
                    || op.tie.is_some()
                    || op.class != facts.var(op.var).class)
                    && let Some(name) = facts.code.names[operand.value]
                {
                    self.needs[name.var] |= op.allowed;
                }
            }
        }
    }

    fn fit(&self, facts: &Facts, var: Var) -> Fit {
        Fit { class: facts.var(var).class, needs: self.needs[var] }
    }

    pub fn common_fit(&self, facts: &Facts, vars: impl Iterator<Item = Var>) -> Option<Fit> {
        let mut fits = vars.map(|var| self.fit(facts, var));
        let first = fits.next()?;
        fits.try_fold(first, |all, fit| all.meet(fit, facts))
    }

    pub fn run(
        &mut self,
        given: &Given,
        members: &[Var],
        vregs: &mut VRegs,
        classes: &mut Vec<Class>,
    ) -> Result<(), Fault> {
        self.add_nodes(given, members)?;
        if given.coalesce {
            members.iter().for_each(|&var| self.add_definition(given, var));
            self.add_edges(given);
            for &var in members.iter().filter(|&&var| given.births.of_var(var).is_none()) {
                let tenure = |stretch| tenure(given, self.nodes[var], stretch);
                self.tangle.partition.add_live_ins(given.facts, var, tenure);
            }
            self.tangle.join_dearest_first(given.facts);
            self.tangle.improve(given.facts);
        }
        vregs.has_copies = true;
        vregs.has_births |= !self.born.is_empty();
        let partition = &self.tangle.partition;
        self.registers.reset(partition.parts(), VReg(NONE));
        let mut register = |node| {
            let part = partition.part(node);
            if self.registers[part].0 == NONE {
                self.registers[part] = add_register(classes, partition.fit(part).class);
            }
            self.registers[part]
        };
        members.iter().for_each(|&var| vregs.vars[var] = register(self.nodes[var]));
        for &(birth, var) in &self.born {
            vregs.births[var] = register(self.birth_nodes[birth]);
        }
        for &(entry, node) in &self.written {
            let own = vregs.of(given.facts.live.entries[entry].var);
            vregs.carriers[entry] =
                Some(register(node)).filter(|&r| r != own).unwrap_or(VReg(NONE));
        }
        Ok(())
    }

    fn add_nodes(&mut self, given: &Given, members: &[Var]) -> Result<(), Fault> {
        let Given { facts, births, .. } = *given;
        self.tangle.clear(facts);
        self.born.clear();
        for &var in members {
            let fit = self.fit(facts, var);
            self.nodes[var] = self.tangle.partition.add_node(fit);
            self.born.extend(births.of_var(var).map(|birth| (birth, var)));
        }
        self.born.sort_unstable();
        for born in self.born.chunk_by(|a, b| a.0 == b.0) {
            let birth = born[0].0;
            let site = Site::Inst(facts.function.terminator(facts.var(birth).block));
            let fit = self.common_fit(facts, born.iter().map(|pair| pair.1));
            let fit = fit.ok_or((site, Problem::Unsatisfiable))?;
            self.birth_nodes[birth] = self.tangle.partition.add_node(fit);
        }
        self.written.clear();
        for &var in members {
            let (info, is_born) = (facts.var(var), births.of_var(var).is_some());
            let own = (info.def.is_none() && info.first != DEAD).then_some(info.block);
            let later = is_born.then(|| facts.live.blocks_of(var));
            let blocks = own.into_iter().chain(later.into_iter().flatten());
            for entry in blocks.filter_map(|block| facts.live.entry(facts.code, block, var)) {
                let preds = facts.flow.preds(facts.live.entries[entry].block);
                let is_worth = given.coalesce && preds.len() > 1;
                let node = match births.of_entry(entry) {
                    Some(birth) => self.birth_nodes[birth],
                    None if !is_born && (is_worth || preds.iter().any(|&e| is_hard(facts, e))) => {
                        self.tangle.partition.add_node(Fit { class: info.class, needs: 0 })
                    }
                    None => self.nodes[var],
                };
                self.written.push((entry, node));
            }
        }
        Ok(())
    }

    fn add_definition(&mut self, given: &Given, var: Var) {
        let (facts, node) = (given.facts, self.nodes[var]);
        let (first, partition) = (Stretch::first(facts, var), &mut self.tangle.partition);
        if let Some(birth) = given.births.of_var(var) {
            partition.add_write(facts, first.block, tenure(given, self.birth_nodes[birth], first));
            // Its own register is written on edges, and not at the definition.
            for stretch in facts.live.of(var).map(|(_, entry)| Stretch::of_entry(facts, entry)) {
                partition.add_write(facts, stretch.block, tenure(given, node, stretch));
            }
        } else {
            partition.add_write(facts, first.block, tenure(given, node, first));
        }
        if let Some(from) = copied_within_bank(facts, var) {
            self.tangle.link(node, self.nodes[from], price_in(facts, first.block, var));
        }
    }

    fn add_edges(&mut self, given: &Given) {
        let Given { facts, origins, births, .. } = *given;
        let (code, flow, tangle) = (facts.code, facts.flow, &mut self.tangle);
        self.fillings.clear();
        for &(entry, node) in &self.written {
            let (var, block) = (facts.live.entries[entry].var, facts.live.entries[entry].block);
            if node != self.nodes[var] {
                let start = clock::arrival(code, block);
                let tenure = Tenure { node, value: origins.of(var), start, end: start };
                tangle.partition.add_write(facts, block, tenure);
                tangle.link(node, self.nodes[var], price_in(facts, block, var));
            }
            for &edge in flow.preds(block) {
                let Some(arg) = source(facts, edge, entry) else { continue };
                let from = flow.edges[edge].from;
                let birth = births.of_var(arg).filter(|_| facts.var(arg).block == from);
                let giver = birth.map_or(self.nodes[arg], |birth| self.birth_nodes[birth]);
                if !is_hard(facts, edge) {
                    tangle.link(
                        node,
                        giver,
                        flow.edges[edge].price(copy_cost(facts, var), facts.target),
                    );
                } else if birth.is_none() {
                    tangle.link(node, giver, price_in(facts, from, var));
                    self.fillings.push((from, origins.of(arg), node));
                }
            }
        }
        self.fillings.sort_unstable();
        self.fillings.dedup();
        for alike in self.fillings.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (start, end) = (clock::departure(code, alike[0].0), clock::exit(code, alike[0].0));
            for &(block, value, node) in alike {
                tangle.partition.add_write(facts, block, Tenure { node, value, start, end });
                // Carriers that share a register are filled by one copy, unless none was needed.
                tangle.link(node, alike[0].2, price_in(facts, block, value) / 2.0);
            }
        }
    }
}

fn tenure(given: &Given, node: Node, stretch: Stretch) -> Tenure {
    Tenure {
        node,
        value: given.origins.of(stretch.var),
        start: stretch.start,
        end: end(given.facts, stretch),
    }
}

/// The end of a stretch, given that the arguments of hard edges are read before the terminator.
fn end(facts: &Facts, stretch: Stretch) -> Tick {
    let (code, flow, Stretch { var, block, .. }) = (facts.code, facts.flow, stretch);
    let end = stretch.end(code);
    let is_needed_on = |edge| {
        facts.live.find(code, flow.edges[edge].to, var).is_some()
            || !is_hard(facts, edge) && code.args(edge).iter().any(|arg| arg.var == var)
    };
    if flow.has_hard_edges
        && end == clock::exit(code, block)
        && !flow.succs(block).any(is_needed_on)
    {
        return stretch.last_mention(code).max(clock::departure(code, block) - 1);
    }
    end
}

fn copy_cost(facts: &Facts, var: Var) -> f32 {
    let is_possible = !facts.target.class(facts.var(var).class).uncopyable;
    if is_possible { f32::from(facts.target.costs().copy) } else { IMPOSSIBLE }
}

/// The cost of copying `var` in `block`.
fn price_in(facts: &Facts, block: Block, var: Var) -> f32 {
    weight(facts.flow.frequency(block)) * copy_cost(facts, var)
}
