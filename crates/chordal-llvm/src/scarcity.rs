//! Cuts the register file down, to put the allocator under pressure in tests and measurements.

use std::collections::{BTreeMap, BTreeSet};

use chordal::{Class, Constraint, Function, Operand, Reg, RegSet, Set, Target};

/// The reserved sets made so far.
#[derive(Default)]
pub struct Scarcity(BTreeMap<Vec<Reg>, Set>);

impl Scarcity {
    /// Reserves registers until each class that `function` uses has about `most` left, or as many
    /// tuples as those make. The registers that it names stay, and count among them.
    pub fn impose(&mut self, target: &mut Target, function: &mut Function, most: usize) {
        let mut regs = surplus(target, function, most);
        regs.extend(&target.set(function.reserved).regs);
        function.reserved = *self.0.entry(regs).or_insert_with_key(|regs| {
            let set = RegSet { name: "reserved".into(), regs: regs.clone(), except: Vec::new() };
            target.add_set(set).expect("the registers are the target's")
        });
    }
}

fn surplus(target: &Target, function: &Function, most: usize) -> Vec<Reg> {
    let units = |reg: &Reg| target.register(*reg).units.iter().copied();
    let units_of = |set| target.set(set).regs.iter().flat_map(units).collect::<BTreeSet<u32>>();
    let (reserved, saved) = (units_of(function.reserved), units_of(function.callee_saved));
    let (mut kept, mut classes) = (BTreeSet::new(), BTreeSet::new());
    classes.extend(function.values().map(|value| function.class(value)));
    for operand in function.all_operands() {
        match operand.constraint {
            Constraint::Fixed(reg) => kept.extend(units(&reg)),
            Constraint::Class(class) | Constraint::Foldable(class) => _ = classes.insert(class),
            _ => {}
        }
    }
    let members = |class: Class| {
        let regs = target.class(class).regs.iter();
        regs.filter(|reg| units(reg).all(|unit| !reserved.contains(&unit))).collect::<Vec<_>>()
    };
    // What a small class keeps serves the larger ones too.
    let mut classes: Vec<(Class, Vec<&Reg>)> =
        classes.into_iter().map(|it| (it, members(it))).collect();
    classes.sort_by_key(|class| class.1.len());
    for (class, members) in &classes {
        let is_saved = |reg: &Reg| units(reg).any(|unit| saved.contains(&unit));
        let wanted = members.first().map_or(0, |&&reg| most.div_ceil(lanes(target, reg)));
        // One instruction may take three tuples.
        let wanted = wanted.max(most.min(3)).max(demand(target, function, *class));
        let share =
            members.iter().filter(|reg| is_saved(reg)).count() * wanted / members.len().max(1);
        let is_kept = |kept: &BTreeSet<u32>, reg| units(reg).all(|unit| kept.contains(&unit));
        // Callee-saved registers keep their share, as far as the named ones leave room.
        loop {
            let (have, lack): (Vec<&Reg>, _) = members.iter().partition(|reg| is_kept(&kept, reg));
            let needs_saved = have.iter().filter(|reg| is_saved(reg)).count() < share;
            let next = lack.iter().find(|reg| is_saved(reg) == needs_saved).or(lack.first());
            let Some(next) = next.filter(|_| have.len() < wanted) else { break };
            kept.extend(units(next));
        }
    }
    let all: BTreeSet<Reg> = classes.into_iter().flat_map(|class| class.1).copied().collect();
    all.into_iter().filter(|reg| units(reg).all(|unit| !kept.contains(&unit))).collect()
}

/// How many registers of `class` leave every instruction one to choose, beside those that it names.
fn demand(target: &Target, function: &Function, class: Class) -> usize {
    let units = |reg: &Reg| &target.register(*reg).units;
    let own: BTreeSet<_> = target.class(class).regs.iter().flat_map(units).collect();
    let of_inst = |inst| {
        let uses = function.operands(inst).iter().filter(|operand| !operand.role.is_def());
        let is_own = |operand: &&Operand| match operand.constraint {
            Constraint::Fixed(reg) => own.contains(&units(&reg)[0]),
            _ => false,
        };
        let chooses = |operand: &Operand| operand.constraint == Constraint::Class(class);
        if uses.clone().any(chooses) { 1 + uses.filter(is_own).count() } else { 0 }
    };
    function.all_insts().map(of_inst).max().unwrap_or(0)
}

/// How many registers a tuple is made of.
fn lanes(target: &Target, reg: Reg) -> usize {
    let parts = target.register(reg).parts.iter();
    parts.map(|part| part.offset).chain([0]).collect::<BTreeSet<_>>().len()
}
