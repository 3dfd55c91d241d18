//! A [`MachineEnv`] as a chordal [`Target`], and a cache of them, since they are slow to make.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::ToString;
use alloc::vec;
use alloc::vec::Vec;

use chordal::{Class, Costs, Id, Kind, Reg, RegSet, Register, Set, Target};

use crate::{MachineEnv, PReg, PRegSet, RegClass};

/// The limits 1, 2, 4, … 64.
const LIMITS: usize = PReg::MAX_BITS + 1;

/// The real sizes are the client's secret until a class is spilled. These only keep the classes'
/// slots apart, and tell afterwards whose a slot is.
pub fn nominal_size(class: RegClass) -> u32 {
    8 << class as u32
}

/// A target, and the tables that lead to and from it. A register that the target lacks is *outside*.
pub struct Machine {
    pub target: Target,
    pub allocatable: PRegSet,
    pub fixed_stack_slots: PRegSet,
    env: MachineEnv,
    extra: PRegSet,
    preferred: PRegSet,
    regs: [Option<Reg>; PReg::NUM_INDEX],
    pregs: Vec<PReg>,
    homes: [Option<Class>; 3],
    limited: [[Option<Class>; LIMITS]; 3],
    sets: BTreeMap<PRegSet, Set>,
}

impl Machine {
    /// Values may also lie in the `extra` registers, although those satisfy no `Reg` constraint.
    fn new(env: &MachineEnv, extra: PRegSet) -> Self {
        let fixed_stack_slots: PRegSet = env.fixed_stack_slots.iter().copied().collect();
        let scratch: PRegSet = env.scratch_by_class.into_iter().flatten().collect();
        let allocatable = PRegSet::from(env) & (fixed_stack_slots | scratch).invert();
        let [int, float, vector] = env.preferred_regs_by_class;
        let preferred = (int | float | vector) & allocatable;
        let inside = allocatable | extra;

        let mut pregs: Vec<PReg> = inside.into_iter().collect();
        pregs.sort_by_key(|&preg| (preg.class(), !preferred.contains(preg)));
        let mut regs = [None; PReg::NUM_INDEX];
        let mut registers = Vec::new();
        for (index, preg) in pregs.iter().enumerate() {
            regs[preg.index()] = Some(Reg::new(index));
            let units = vec![index as u32];
            registers.push(Register { name: preg.to_string(), units, parts: Vec::new() });
        }

        let mut classes: Vec<chordal::RegClass> = Vec::new();
        let mut class_of = |class: RegClass, among: PRegSet, limit: usize, suffix: &str| {
            let fits = |r: &&PReg| r.class() == class && among.contains(**r) && r.hw_enc() < limit;
            let members: Vec<Reg> =
                pregs.iter().filter(fits).filter_map(|preg| regs[preg.index()]).collect();
            members.first()?;
            let known = classes.iter().position(|known| known.regs == members);
            Some(Class::new(known.unwrap_or_else(|| {
                let name = format!("{}{suffix}", ["int", "float", "vector"][class as usize]);
                let (size, align) = (nominal_size(class), nominal_size(class));
                let uncopyable = false;
                classes.push(chordal::RegClass { name, regs: members, size, align, uncopyable });
                classes.len() - 1
            })))
        };
        let homes = RegClass::ALL.map(|class| class_of(class, inside, usize::MAX, ""));
        let limited = RegClass::ALL.map(|class| {
            core::array::from_fn(|log| {
                class_of(class, allocatable, 1 << log, &format!("_below{}", 1 << log))
            })
        });

        let target = Target::new("regalloc2".into(), registers, classes, Costs::default())
            .expect("three files of at most 64 separate registers are a valid target");
        let (env, sets) = (env.clone(), BTreeMap::from([(PRegSet::empty(), Set::EMPTY)]));
        Self {
            target,
            allocatable,
            fixed_stack_slots,
            env,
            extra,
            preferred,
            regs,
            pregs,
            homes,
            limited,
            sets,
        }
    }

    /// The target's register, unless `preg` is outside.
    #[inline]
    pub fn reg(&self, preg: PReg) -> Option<Reg> {
        self.regs[preg.index()]
    }

    /// The client's register.
    #[inline]
    pub fn preg(&self, reg: Reg) -> PReg {
        self.pregs[reg.index()]
    }

    /// The class of the client's values of `class`, unless the machine has no registers for them.
    #[inline]
    pub fn home(&self, class: RegClass) -> Option<Class> {
        self.homes[class as usize]
    }

    /// The allocatable registers of `class`, if there are any.
    #[inline]
    pub fn any(&self, class: RegClass) -> Option<Class> {
        self.below(class, PReg::MAX + 1)
    }

    /// The allocatable registers of `class` with numbers below `limit`, if there are any.
    #[inline]
    pub fn below(&self, class: RegClass, limit: usize) -> Option<Class> {
        self.limited[class as usize][limit.ilog2() as usize]
    }

    /// The set of those `pregs` that are inside.
    pub fn set(&mut self, pregs: PRegSet) -> Set {
        let (pregs, next) = (pregs & (self.allocatable | self.extra), self.sets.len());
        *self.sets.entry(pregs).or_insert_with(|| {
            let regs = pregs.into_iter().filter_map(|preg| self.regs[preg.index()]).collect();
            let set = RegSet { name: format!("set{next}"), regs, except: Vec::new() };
            self.target.add_set(set).expect("the registers are the target's own")
        })
    }

    /// The interface does not mark calls, but nothing else destroys most preferred registers.
    pub fn kind_of(&self, clobbers: PRegSet) -> Kind {
        let is_call = (clobbers & self.preferred).len() * 2 > self.preferred.len();
        if is_call { Kind::Call } else { Kind::Plain }
    }

    /// The registers whose first use costs a save, in a function that destroys `clobbered`. Clients
    /// list the callee-saved registers as not preferred, along with some that merely have longer
    /// encodings. One that the function clobbers is free either way: it needs no save, or has one.
    pub fn callee_saved(&mut self, clobbered: PRegSet) -> Set {
        self.set((self.preferred | clobbered).invert())
    }
}

/// The machines used last, the latest first. Where there are threads, a dropped cache is left for
/// the thread's next one, so that a client that makes a context for each function pays little.
#[derive(Default)]
pub struct Machines(Vec<Machine>);

impl Machines {
    /// These bound the memory that a client with ever new machines or clobbers can tie up.
    const MAX_MACHINES: usize = 8;
    const MAX_SETS: usize = 1024;

    /// The machine for `env`, in which values may also lie in the `extra` registers.
    pub fn get(&mut self, env: &MachineEnv, extra: PRegSet) -> &mut Machine {
        #[cfg(feature = "std")]
        if self.0.is_empty() {
            self.0 = SPARE.try_with(core::cell::Cell::take).unwrap_or_default();
        }
        self.0.retain(|machine| machine.sets.len() <= Self::MAX_SETS);
        match self.0.iter().position(|machine| machine.extra == extra && machine.env == *env) {
            Some(0) => {}
            Some(position) => self.0.swap(0, position),
            None => {
                self.0.truncate(Self::MAX_MACHINES - 1);
                self.0.insert(0, Machine::new(env, extra));
            }
        }
        &mut self.0[0]
    }
}

#[cfg(feature = "std")]
std::thread_local! {
    static SPARE: core::cell::Cell<Vec<Machine>> = Default::default();
}

#[cfg(feature = "std")]
impl Drop for Machines {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            // This fails only while the thread is ending, when nobody is left to use them.
            let _ = SPARE.try_with(|spare| spare.set(core::mem::take(&mut self.0)));
        }
    }
}
