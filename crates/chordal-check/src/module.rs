//! Proves that no callee destroys more than its callers assume.
//!
//! Each allocation may promise its [clobbers](Allocation::clobbers). A function is proved as any
//! other, but with those promises in place of the convention at its calls, and then its own promise is
//! proved from its code. So the order of the proofs does not matter, and recursion needs no care: the
//! first broken promise in any run would be that of a function whose callees had all kept theirs.

use alloc::borrow::Cow;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec;
use alloc::vec::Vec;

use chordal::{
    Action, Allocation, Callee, Constraint, EdgeKind, Form, Function, Id, Inst, Kind, Linkage,
    Place, Point, Reg, RegSet, Saves, Set, Site, Target, Waiver,
};

use crate::graph::{Graph, head};
use crate::registers::{covered_among, width};
use crate::violation::{Fault, Verdict, Violation};
use crate::{input, prove};

/// A call's clobbers by convention, and its callee's promise, waived registers and callee-saved ones.
type CallKey<'a> = (Set, &'a [Reg], &'a [Reg], Set);

/// Checks the allocations of a module, one for each function. Its clones can share the work.
#[derive(Clone)]
pub struct ModuleChecker<'a> {
    /// With the sets that stand for promises added.
    target: Cow<'a, Target>,
    all: Vec<Reg>,
    members: &'a [(&'a Function, &'a Allocation)],
    /// `None` for a name that several functions have.
    by_name: BTreeMap<&'a str, Option<usize>>,
    sets: BTreeMap<Vec<Reg>, Set>,
    narrowed: BTreeMap<CallKey<'a>, Set>,
}

impl<'a> ModuleChecker<'a> {
    /// As with [`check`](crate::check), nothing needs to be well formed.
    pub fn new(target: &'a Target, members: &'a [(&'a Function, &'a Allocation)]) -> Self {
        let mut by_name = BTreeMap::new();
        for (index, (function, _)) in members.iter().enumerate() {
            by_name
                .entry(function.name.as_str())
                .and_modify(|it| *it = None)
                .or_insert(Some(index));
        }
        let all = (0..target.registers().len()).map(Reg::new).collect();
        let (sets, narrowed) = Default::default();
        Self { target: Cow::Borrowed(target), all, members, by_name, sets, narrowed }
    }

    /// Checks every function, and returns the first violation with the position of its function.
    pub fn check_all(&mut self) -> Result<(), (usize, Violation)> {
        (0..self.members.len()).try_for_each(|index| self.check(index).map_err(|it| (index, it)))
    }

    /// Checks one function, taking the others at their word. The module is right if all are.
    pub fn check(&mut self, index: usize) -> Result<(), Violation> {
        let (function, allocation) = self.members[index];
        let verdict = self.prove(function, allocation);
        verdict.map_err(|finding| finding.explain(&self.target, function))
    }

    fn prove(&mut self, given: &Function, allocation: &Allocation) -> Verdict {
        let malformed = |why| Fault::BadAllocation(why).at(Site::Function);
        malformed("a function that may be replaced promises its clobbers")
            .unless(allocation.clobbers.is_none() || given.links.linkage != Linkage::Replaceable)?;
        let mut function = Cow::Borrowed(given);
        if self.waives_unasked(given, allocation) {
            function.to_mut().links.waiver = Some(Waiver { regs: given.callee_saved, price: 0.0 });
        }
        if !given.links.callees.is_empty() {
            input::check(&self.target, given)?;
            let graph = Graph::new(given);
            for callee in &given.links.callees {
                self.narrow(&mut function, &graph, callee)?;
            }
        }
        prove(&self.target, &function, allocation)?;
        let promise = allocation.clobbers.as_deref();
        promise.map_or(Ok(()), |promise| self.keeps(&function, allocation, promise))
    }

    /// Whether a function relies on the module, and not on its host, for leave to drop saves.
    fn waives_unasked(&self, function: &Function, allocation: &Allocation) -> bool {
        !allocation.waived.is_empty()
            && allocation.clobbers.is_some()
            && function.links.waiver.is_none()
            && function.links.linkage == Linkage::Internal
            && self.by_name[function.name.as_str()].is_some()
    }

    fn covered(&self, set: Set) -> Vec<Reg> {
        covered_among(&self.target, self.target.set(set), &self.all)
    }

    fn overlapping(&self, regs: &[Reg], except: Vec<Reg>) -> Vec<Reg> {
        let set = RegSet { regs: regs.into(), except, ..RegSet::default() };
        covered_among(&self.target, &set, &self.all)
    }

    /// The callee-saved registers that a function gives back whole.
    fn restored(&self, function: &Function, allocation: &Allocation) -> Vec<Reg> {
        let saved = self.target.set(function.callee_saved);
        let is_restored = |reg: &Reg| saved.except.is_empty() && !allocation.waived.contains(reg);
        saved.regs.iter().copied().filter(is_restored).collect()
    }

    /// A set that covers `regs`.
    fn set(&mut self, mut regs: Vec<Reg>) -> Set {
        regs.sort_unstable();
        regs.dedup();
        if let Some(&set) = self.sets.get(&regs) {
            return set;
        }
        let is_clear = |&reg: &Reg| {
            let parts = self.target.register(reg).parts.iter().map(|part| part.reg);
            parts.chain([reg]).all(|part| regs.binary_search(&part).is_err())
        };
        let except = self.all.iter().copied().filter(is_clear).collect();
        let set = RegSet { regs: regs.clone(), except, ..RegSet::default() };
        let set = self.target.to_mut().add_set(set).expect("the registers are the target's");
        self.sets.insert(regs, set);
        set
    }

    fn narrow(&mut self, caller: &mut Cow<Function>, graph: &Graph, site: &Callee) -> Verdict {
        let Callee { inst, ref name } = *site;
        let is_call = inst.index() < caller.all_insts().len()
            && matches!(caller.instruction(inst).kind, Kind::Call | Kind::CallTwice | Kind::Return);
        Fault::BadFunction("only a call can name a callee").at(Site::Function).unless(is_call)?;
        let Some(&Some(index)) = self.by_name.get(name.as_str()) else { return Ok(()) };
        let (callee, allocation) = self.members[index];
        let Some(promise) = &allocation.clobbers else { return Ok(()) };
        // Such a callee fails its own check.
        if callee.callee_saved.index() >= self.target.sets().len()
            || promise.iter().chain(&allocation.waived).any(|reg| reg.index() >= self.all.len())
        {
            return Ok(());
        }

        let (kind, convention) = (caller.instruction(inst).kind, caller.instruction(inst).clobbers);
        // A second return and a collector find only what the convention keeps.
        let is_special = kind == Kind::CallTwice || caller.safepoints.binary_search(&inst).is_ok();
        if self.waives_unasked(callee, allocation) {
            let is_able = kind == Kind::Call && !is_special && caller.saves != Saves::OnEntry;
            let reserved = self.overlapping(&self.target.set(caller.reserved).regs, Vec::new());
            for &reg in &allocation.waived {
                let finding = Fault::CannotBear.at(Site::Inst(inst)).in_place(Place::Reg(reg));
                finding.unless(is_able && !reserved.contains(&reg))?;
            }
        }
        if is_special {
            return Ok(());
        }
        let key =
            (convention, promise.as_slice(), allocation.waived.as_slice(), callee.callee_saved);
        if !self.narrowed.contains_key(&key) {
            let changed = self.overlapping(promise, self.restored(callee, allocation));
            let mut regs = self.covered(convention);
            regs.retain(|&reg| changed.contains(&reg) || width(&self.target, reg).is_none());
            let hit = regs.clone();
            regs.retain(|&reg| !self.survives_in_parts(reg, &hit));
            regs.extend(self.overlapping(&allocation.waived, Vec::new()));
            let set = self.set(regs);
            self.narrowed.insert(key, set);
        }
        let caller = caller.to_mut();
        caller.set_clobbers(inst, self.narrowed[&key]);

        let block = graph.block_of(inst);
        for edge in caller
            .edges(block)
            .filter(|_| caller.insts(block).next_back() == Some(inst))
            .collect::<Vec<_>>()
        {
            if let EdgeKind::Exceptional(own) = caller.successor(edge).kind {
                let both =
                    self.set([self.covered(own), self.lost(caller, inst, convention)].concat());
                caller.set_edge_kind(edge, EdgeKind::Exceptional(both));
            }
        }
        Ok(())
    }

    /// Whether `reg` is no more than several parts, none of which is `hit`.
    fn survives_in_parts(&self, reg: Reg, hit: &[Reg]) -> bool {
        let units = |reg| BTreeSet::from_iter(&self.target.register(reg).units);
        let parts = self.target.register(reg).parts.iter().map(|part| part.reg);
        parts.clone().all(|part| !hit.contains(&part) && units(part) != units(reg))
            && parts.flat_map(units).collect::<BTreeSet<_>>() == units(reg)
    }

    /// What is gone after an exception: all that the convention destroys, but for the call's results.
    fn lost(&self, caller: &Function, call: Inst, convention: Set) -> Vec<Reg> {
        let (mut set, operands) = (self.target.set(convention).clone(), caller.operands(call));
        let tied = input::ties(operands).map(|(_, source)| &operands[source]);
        for operand in operands.iter().filter(|operand| operand.role.is_def()).chain(tied) {
            if let Constraint::Fixed(reg) = operand.constraint {
                set.except.push(reg);
            }
        }
        covered_among(&self.target, &set, &self.all)
    }

    /// Checks that nothing on a path to a return changes a register that `promise` leaves alone.
    fn keeps(&self, function: &Function, allocation: &Allocation, promise: &[Reg]) -> Verdict {
        let mut is_allowed = vec![false; self.all.len()];
        let restored = self.restored(function, allocation);
        let parts =
            restored.iter().flat_map(|&reg| &self.target.register(reg).parts).map(|it| it.reg);
        let changed = self.overlapping(&[promise, &allocation.waived].concat(), Vec::new());
        for reg in changed.into_iter().chain(restored.iter().copied()).chain(parts) {
            is_allowed[reg.index()] = true;
        }
        let mut sets = BTreeMap::from(
            [function.links.overhead, function.reserved].map(|it| (it, Site::Function)),
        );
        let mut regs = BTreeMap::new();

        let graph = Graph::new(function);
        let returning = returning_blocks(function, &graph);
        for block in function.blocks().filter(|block| returning[block.index()]) {
            for inst in function.insts(block) {
                let (instruction, site) = (function.instruction(inst), Site::Inst(inst));
                sets.entry(instruction.pinned).or_insert(site);
                if allocation.forms[inst.index()] != Form::Deleted {
                    sets.entry(instruction.clobbers).or_insert(site);
                }
                let places = &allocation.places[function.operand_range(inst)];
                for (position, operand) in function.operands(inst).iter().enumerate() {
                    if let (true, Place::Reg(reg)) = (operand.role.is_def(), places[position]) {
                        regs.entry(reg)
                            .or_insert(Fault::NotPromised.at(Site::Operand(inst, position)));
                    }
                }
            }
            for edge in function.edges(block) {
                let to = function.successor(edge);
                sets.entry(function.instruction(head(function, to.block)).pinned)
                    .or_insert(Site::Edge(edge));
                if let (EdgeKind::Exceptional(set), true) = (to.kind, returning[to.block.index()]) {
                    sets.entry(set).or_insert(Site::Edge(edge));
                }
            }
        }
        for (index, edit) in allocation.edits.iter().enumerate() {
            let may_return = |inst: Inst| returning[graph.block_of(inst).index()];
            let counts = match edit.at {
                Point::Before(inst) => may_return(inst),
                Point::Edge(edge) => {
                    let to = function.successor(edge).block;
                    returning[to.index()]
                        && graph
                            .entries(to)
                            .iter()
                            .any(|&(from, it)| it == edge && returning[from.index()])
                }
            };
            let finding = Fault::NotPromised.at_edit(edit.at, index);
            if let (Action::Remat { inst, .. }, true) = (edit.action, counts) {
                sets.entry(function.instruction(inst).clobbers).or_insert(finding.site);
            }
            if let (
                Action::Move { to, .. } | Action::Reload { to, .. } | Action::Remat { to, .. },
                true,
            ) = (edit.action, counts)
            {
                regs.entry(to).or_insert(finding);
            }
        }

        let by_sets =
            sets.into_iter().map(|(set, site)| (self.covered(set), Fault::NotPromised.at(site)));
        let by_regs =
            regs.into_iter().map(|(reg, finding)| (self.overlapping(&[reg], Vec::new()), finding));
        for (changed, finding) in by_regs.chain(by_sets) {
            if let Some(&reg) = changed.iter().find(|reg| !is_allowed[reg.index()]) {
                return Err(finding.in_place(Place::Reg(reg)));
            }
        }
        Ok(())
    }
}

/// For each block, whether it is on a path from the entry to a return.
fn returning_blocks(function: &Function, graph: &Graph) -> Vec<bool> {
    let returns = |inst| function.instruction(inst).kind == Kind::Return;
    let mut pending: Vec<_> =
        function.blocks().filter(|&it| function.insts(it).any(returns)).collect();
    let mut found = vec![false; function.blocks().len()];
    while let Some(block) = pending.pop() {
        if graph.is_reachable(block) && !core::mem::replace(&mut found[block.index()], true) {
            pending.extend(graph.entries(block).iter().map(|entry| entry.0));
        }
    }
    found
}
