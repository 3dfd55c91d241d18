//! Random targets, with the sets that a function on them may use.

use alloc::format;
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

use chordal::{Class, Costs, Id, Part, Reg, RegClass, RegSet, Register, Saves, Set, Target};

use super::Dice;
use crate::registers::{covered_among, share_a_unit, width};

pub(super) struct Machine {
    pub target: Target,
    /// The classes that can be copied.
    pub classes: Vec<Class>,
    /// A class of one register that cannot be copied. Only `clobbers` cover it.
    pub condition: Option<Class>,
    pub reserved: Set,
    pub callee_saved: Set,
    pub saves: Saves,
    pub clobbers: Vec<Set>,
    /// Each of these leaves every class an unreserved member.
    pub pins: Vec<Set>,
    covered: Vec<Vec<Reg>>,
}

impl Machine {
    pub fn new(dice: &mut Dice) -> Self {
        let mut file = File::default();
        for letter in ["a", "b", "c"].into_iter().take(dice.pick(&[1, 1, 1, 2, 2, 3])) {
            let count = dice.pick(&[2, 2, 3, 3, 3, 4, 4, 5, 6, 8, 12, 18]);
            match dice.between(0, 5) {
                0..=2 => file.singles(dice, letter, count),
                3..=4 => file.views(dice, letter, count),
                _ => file.tuples(dice, letter, count),
            }
        }
        let classes = (0..file.classes.len()).map(Class::new).collect();
        file.register("flags".into(), &[], true);
        let ordinary: Vec<Reg> = (0..file.registers.len()).map(Reg::new).collect();
        let condition = dice.chance(20).then(|| {
            let regs = vec![file.register("cc".into(), &[], true)];
            let class = RegClass { name: "cond".into(), regs, size: 1, align: 1, uncopyable: true };
            file.classes.push(class);
            Class::new(file.classes.len() - 1)
        });

        let mut cost = || dice.between(0, 9) as u8;
        let odd = Costs { copy: cost(), load: cost(), store: cost(), folded: cost(), jump: cost() };
        let costs = dice.pick(&[Costs::default(), Costs::default(), odd]);
        let target = Target::new("random".into(), file.registers, file.classes, costs);
        let mut machine = Self {
            target: target.expect("generated targets are valid"),
            classes,
            condition,
            reserved: Set::EMPTY,
            callee_saved: Set::EMPTY,
            saves: dice.pick(&[
                Saves::OnEntry,
                Saves::Wrapped,
                Saves::WrappedWithFrame,
                Saves::WrappedWithFrame,
            ]),
            clobbers: Vec::new(),
            pins: Vec::new(),
            covered: vec![Vec::new()],
        };
        machine.target.set_rest(dice.pick(&[0, 0, 0, 1, 4]));
        dice.some(&machine.classes, 10)
            .into_iter()
            .for_each(|class| machine.target.add_short(class));
        machine.add_sets(dice, &ordinary);
        machine
    }

    pub fn covers(&self, set: Set, reg: Reg) -> bool {
        self.covered[set.index()].contains(&reg)
    }

    /// The unreserved members of a class.
    pub fn usable(&self, class: Class) -> Vec<Reg> {
        let members = self.target.class(class).regs.iter().copied();
        members.filter(|&reg| !self.covers(self.reserved, reg)).collect()
    }

    pub fn includes(&self, class: Class, part: Class) -> bool {
        self.target.class(part).regs.iter().all(|reg| self.target.class(class).regs.contains(reg))
    }

    fn all_registers(&self) -> Vec<Reg> {
        (0..self.target.registers().len()).map(Reg::new).collect()
    }

    /// `ordinary` ends with the flags, which are in no class.
    fn add_sets(&mut self, dice: &mut Dice, ordinary: &[Reg]) {
        let all = self.all_registers();
        if dice.chance(30) {
            let regs = vec![dice.pick(ordinary)];
            self.reserved = self.add_sparing(dice, "fixed".into(), regs).unwrap_or_default();
        }
        if self.saves != Saves::OnEntry {
            let regs = self.savable(dice, ordinary);
            self.callee_saved = self.add(RegSet { name: "saved".into(), regs, except: Vec::new() });
        } else if dice.chance(50) {
            let regs = dice.some(ordinary, 35);
            let set = self.set(dice, "saved".into(), regs);
            self.callee_saved = self.add(set);
        }
        let flags = &ordinary[ordinary.len() - 1..];
        let one = vec![dice.pick(&all)];
        // A call under a real convention takes exactly what its callee need not save.
        let volatile = all.iter().copied().filter(|&reg| !self.covers(self.callee_saved, reg));
        let volatile: Vec<Reg> = volatile.collect();
        let lists = if dice.chance(50) {
            [flags.into(), one, dice.some(&all, 20), dice.some(&all, 50), all.clone()]
        } else {
            [
                flags.into(),
                dice.some(&volatile, 20),
                dice.some(&volatile, 50),
                volatile.clone(),
                volatile,
            ]
        };
        for (index, regs) in lists.into_iter().enumerate() {
            let set = self.set(dice, format!("clobber{index}"), regs);
            let set = self.add(set);
            self.clobbers.push(set);
        }
        let lists = [flags.into(), vec![dice.pick(ordinary)], dice.some(ordinary, 20)];
        for (index, regs) in lists.into_iter().enumerate() {
            let set = self.add_sparing(dice, format!("pin{index}"), regs);
            self.pins.extend(set);
        }
    }

    /// Some registers that can be copied and do not overlap.
    fn savable(&self, dice: &mut Dice, ordinary: &[Reg]) -> Vec<Reg> {
        let percent = dice.pick(&[20, 35, 50]);
        let mut candidates = dice.some(ordinary, percent);
        dice.shuffle(&mut candidates);
        let mut chosen = Vec::new();
        for reg in candidates.into_iter().filter(|&reg| width(&self.target, reg).is_some()) {
            if !chosen.iter().any(|&other| share_a_unit(&self.target, reg, other)) {
                chosen.push(reg);
            }
        }
        chosen.truncate(63);
        chosen
    }

    fn set(&self, dice: &mut Dice, name: String, regs: Vec<Reg>) -> RegSet {
        let parts = regs.iter().flat_map(|&reg| &self.target.register(reg).parts);
        let mut parts: Vec<Reg> = parts.map(|part| part.reg).collect();
        parts.sort_unstable();
        parts.dedup();
        let percent = dice.pick(&[0, 0, 35]);
        RegSet { name, regs, except: dice.some(&parts, percent) }
    }

    fn add(&mut self, set: RegSet) -> Set {
        self.covered.push(covered_among(&self.target, &set, &self.all_registers()));
        self.target.add_set(set).expect("generated sets are valid")
    }

    /// Adds a set, unless it would leave a class with nothing.
    fn add_sparing(&mut self, dice: &mut Dice, name: String, regs: Vec<Reg>) -> Option<Set> {
        let set = self.set(dice, name, regs);
        let mut classes = self.classes.iter().map(|&class| self.usable(class));
        let spares = classes.all(|regs| covered_among(&self.target, &set, &regs) != regs);
        spares.then(|| self.add(set))
    }
}

#[derive(Default)]
struct File {
    registers: Vec<Register>,
    classes: Vec<RegClass>,
    units: u32,
}

impl File {
    /// Adds a register that consists of `parts`, at their offsets, and perhaps a unit of its own.
    fn register(&mut self, name: String, parts: &[(Reg, u32)], has_own_unit: bool) -> Reg {
        let mut register = Register { name, ..Register::default() };
        for &(reg, offset) in parts {
            let part = &self.registers[reg.index()];
            register.units.extend(&part.units);
            register.parts.push(Part { reg, offset });
            register
                .parts
                .extend(part.parts.iter().map(|p| Part { offset: p.offset + offset, ..*p }));
        }
        if has_own_unit {
            register.units.push(self.units);
            self.units += 1;
        }
        self.registers.push(register);
        Reg::new(self.registers.len() - 1)
    }

    fn leaves(&mut self, name: &str, count: usize) -> Vec<Reg> {
        (0..count).map(|at| self.register(format!("{name}{at}"), &[], true)).collect()
    }

    /// Adds a class, and perhaps some subclasses.
    fn class(&mut self, dice: &mut Dice, name: &str, regs: &[Reg], size: u32) {
        let subclasses = (0..dice.pick(&[0, 0, 1, 2])).map(|_| dice.some(regs, 55));
        let lists: Vec<Vec<Reg>> = [regs.into()].into_iter().chain(subclasses).collect();
        let align = 1 << size.trailing_zeros().min(dice.pick(&[2, 4, 4]));
        for (index, mut regs) in lists.into_iter().filter(|regs| !regs.is_empty()).enumerate() {
            if dice.chance(25) {
                dice.shuffle(&mut regs);
            }
            let name = format!("{}{}_{index}", name.to_uppercase(), size * 8);
            self.classes.push(RegClass { name, regs, size, align, uncopyable: false });
        }
    }

    /// Separate registers, which may hold values of two sizes, as vector registers hold scalars.
    fn singles(&mut self, dice: &mut Dice, name: &str, count: usize) {
        let regs = self.leaves(name, count);
        self.class(dice, name, &regs, 8);
        if dice.chance(20) {
            self.class(dice, name, &regs, 16);
        }
    }

    /// Registers with two or three widths. An upper half may have no unit, a nameless one, or be a
    /// register, which may be in a class of its own.
    fn views(&mut self, dice: &mut Dice, name: &str, count: usize) {
        let (mut regs, mut size) = (self.leaves(name, count), 2);
        self.class(dice, name, &regs, size);
        for width in ["w", "x"].into_iter().take(dice.between(1, 2)) {
            let upper = dice.between(0, 4);
            let high = format!("{name}{width}h");
            let highs = self.leaves(&high, if upper >= 3 { count.min(4) } else { 0 });
            if upper == 4 && width == "w" {
                self.class(dice, &high, &highs, size);
            }
            for (at, reg) in regs.iter_mut().enumerate() {
                let mut parts = vec![(*reg, 0)];
                parts.extend(highs.get(at).map(|&high| (high, size)));
                *reg = self.register(format!("{name}{width}{at}"), &parts, upper == 2);
            }
            size *= 2;
            self.class(dice, name, &regs, size);
        }
    }

    /// Registers, and tuples of neighbours, which are aligned or overlap each other.
    fn tuples(&mut self, dice: &mut Dice, name: &str, count: usize) {
        let singles = self.leaves(name, count);
        self.class(dice, name, &singles, 4);
        for length in 2..=dice.pick(&[2, 2, 3]).min(count) {
            let windows = singles.windows(length).enumerate().step_by(dice.pick(&[1, length]));
            let tuple = |(first, members): (usize, &[Reg])| {
                let parts: Vec<(Reg, u32)> =
                    members.iter().copied().zip((0..).step_by(4)).collect();
                self.register(format!("{name}{first}_{}", first + length - 1), &parts, false)
            };
            let tuples: Vec<Reg> = windows.map(tuple).collect();
            self.class(dice, name, &tuples, 4 * length as u32);
        }
    }
}
