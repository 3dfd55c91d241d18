//! Runs a function and its allocation side by side along a random path, on concrete bytes.
//!
//! It shares no idea with the checker but the contract: registers are byte arrays that alias, and
//! every definition makes bytes that have never been seen before.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use chordal::{
    Action, Allocation, Block, Constraint, EdgeKind, Form, Function, Id, Inst, Kind, Place, Point,
    Reg, Role, Saves, Set, Slot, Target, Value,
};
use fastrand::Rng;

/// So wide that no two are equal by chance.
type Byte = u64;

/// Where the bytes of each register are, and which of them each set takes.
pub struct Layout {
    registers: Vec<Vec<usize>>,
    destroyed: Vec<Vec<usize>>,
    bytes: usize,
}

impl Layout {
    /// Assumes that parts come before their wholes, as they do in generated targets.
    pub fn new(target: &Target) -> Self {
        let mut layout = Self { registers: Vec::new(), destroyed: Vec::new(), bytes: 0 };
        for (index, register) in target.registers().iter().enumerate() {
            let classes = target.classes().iter().filter(|c| c.regs.contains(&Reg::new(index)));
            let width = classes.map(|class| class.size as usize).max().unwrap_or(1);
            let mut bytes: Vec<usize> = (layout.bytes..layout.bytes + width).collect();
            layout.bytes += width;
            for part in &register.parts {
                let inner = &layout.registers[part.reg.index()];
                bytes[part.offset as usize..][..inner.len()].copy_from_slice(inner);
            }
            layout.registers.push(bytes);
        }
        for set in target.sets() {
            let spared = set.except.iter().flat_map(|reg| &layout.registers[reg.index()]);
            let spared: BTreeSet<&usize> = spared.collect();
            let named = set.regs.iter().flat_map(|reg| &layout.registers[reg.index()]);
            layout.destroyed.push(named.filter(|byte| !spared.contains(byte)).copied().collect());
        }
        layout
    }
}

/// Follows one path, and returns what went wrong on it.
pub fn run(
    layout: &Layout,
    target: &Target,
    function: &Function,
    allocation: &Allocation,
    rng: &mut Rng,
) -> Result<(), String> {
    let mut end = layout.bytes;
    let slots = allocation.slots.iter().map(|slot| {
        end += slot.size as usize;
        (end - slot.size as usize..end).collect()
    });
    let slots = slots.collect();
    let mut machine = Machine {
        layout,
        target,
        function,
        allocation,
        slots,
        memory: (0..end as Byte).collect(),
        unseen: end as Byte,
        values: HashMap::new(),
        callers: Vec::new(),
        unwind: HashMap::new(),
        frame: None,
        locals_matter: false,
        bundle: None,
    };
    machine.start()?;
    let mut block = Block(0);
    for _ in 0..40 {
        for inst in function.insts(block) {
            let mut bundles = allocation.packets.iter().filter_map(|packet| packet.insts);
            let bundle = bundles.find(|bundle| (bundle.first..=bundle.last).contains(&inst));
            if bundle.is_none_or(|bundle| bundle.first == inst) {
                machine.edits(Point::Before(inst), inst)?;
            }
            machine.issue(bundle.is_some());
            machine.inst(inst).map_err(|why| format!("{inst}: {why}"))?;
            machine.issue(bundle.is_some_and(|bundle| inst < bundle.last));
        }
        let Some(edge) = rng.choice(function.edges(block)) else { break };
        let to = function.successor(edge);
        if let EdgeKind::Exceptional(set) = to.kind {
            machine.destroy(set);
            machine.unwinds()?;
        }
        block = to.block;
        machine.edits(Point::Edge(edge), function.insts(block).next().unwrap())?;
        let args: Vec<_> = function.args(edge).iter().map(|a| machine.values[a].clone()).collect();
        machine.values.extend(function.params(block).iter().copied().zip(args));
    }
    Ok(())
}

/// The memory before a bundle, and the values that its members have written so far.
type Issuing = (Vec<Byte>, Vec<(Value, Place)>);

struct Machine<'a> {
    layout: &'a Layout,
    target: &'a Target,
    function: &'a Function,
    allocation: &'a Allocation,
    slots: Vec<Vec<usize>>,
    memory: Vec<Byte>,
    unseen: Byte,
    /// The low bytes of each value, as far as they matter.
    values: HashMap<Value, Vec<Byte>>,
    /// What the caller has in each register that the allocation must keep.
    callers: Vec<(Reg, Vec<Byte>)>,
    /// The slots in which an unwinder looks for them.
    unwind: HashMap<Reg, Slot>,
    /// The registers that were saved with the frame, if it is up.
    frame: Option<HashMap<Reg, Vec<Byte>>>,
    /// The host has put something of its own in the frame.
    locals_matter: bool,
    bundle: Option<Issuing>,
}

impl Machine<'_> {
    fn contents(&self, reg: Reg) -> Vec<Byte> {
        self.layout.registers[reg.index()].iter().map(|&at| self.memory[at]).collect()
    }

    fn has_whole_frame(&self) -> bool {
        self.allocation.edits.iter().all(|edit| edit.action != Action::OpenFrame)
    }

    fn start(&mut self) -> Result<(), String> {
        if self.function.saves != Saves::OnEntry {
            let reserved = self.target.set(self.function.reserved);
            let units = |reg: &Reg| &self.target.register(*reg).units;
            let is_part =
                |reg, whole| self.target.register(whole).parts.iter().any(|p| p.reg == reg);
            let is_reserved = |reg: Reg| {
                reserved.regs.iter().flat_map(units).any(|unit| units(&reg).contains(unit))
                    && !reserved.except.iter().any(|&spared| spared == reg || is_part(reg, spared))
            };
            let regs = self.target.set(self.function.callee_saved).regs.iter().copied();
            self.callers = regs
                .filter(|&reg| !is_reserved(reg) && !self.allocation.waived.contains(&reg))
                .map(|reg| (reg, self.contents(reg)))
                .collect();
        }
        if self.has_whole_frame() { self.open_frame() } else { Ok(()) }
    }

    fn open_frame(&mut self) -> Result<(), String> {
        let saves = self.allocation.frame_saves.iter().map(|&reg| (reg, self.contents(reg)));
        let old = self.frame.replace(saves.collect());
        if old.is_none() { Ok(()) } else { Err("the frame is set up twice".into()) }
    }

    fn close_frame(&mut self) -> Result<(), String> {
        for slot in 0..self.slots.len() {
            self.write(Place::Slot(Slot::new(slot)), &[])?;
        }
        let saves = self.frame.take().ok_or("there is no frame to take down")?;
        saves.iter().try_for_each(|(&reg, bytes)| self.write(Place::Reg(reg), bytes))
    }

    fn use_frame(&self) -> Result<(), String> {
        if self.frame.is_some() { Ok(()) } else { Err("there is no frame".into()) }
    }

    fn use_locals(&mut self) -> Result<(), String> {
        self.locals_matter = true;
        self.use_frame()
    }

    /// Recovers the caller's registers, as a signal handler might at any time.
    fn unwinds(&self) -> Result<(), String> {
        for (reg, bytes) in &self.callers {
            let found = match (self.unwind.get(reg), self.frame.as_ref().and_then(|f| f.get(reg))) {
                (Some(&slot), _) => self.read(Place::Slot(slot), bytes.len())?,
                (None, Some(pushed)) => pushed.clone(),
                (None, None) => self.contents(*reg),
            };
            if found != *bytes {
                return Err(format!("an unwinder loses {reg}"));
            }
        }
        Ok(())
    }

    fn leave(&mut self) -> Result<(), String> {
        if self.has_whole_frame() {
            self.close_frame()?;
        }
        let is_kept = self.callers.iter().all(|(reg, bytes)| self.contents(*reg) == *bytes);
        if is_kept && self.frame.is_none() { Ok(()) } else { Err("the caller is harmed".into()) }
    }

    fn size(&self, value: Value) -> usize {
        self.target.class(self.function.class(value)).size as usize
    }

    fn fresh(&mut self, count: usize) -> Vec<Byte> {
        self.unseen += count as Byte;
        (self.unseen - count as Byte..self.unseen).collect()
    }

    /// What a rematerializable instruction gives for the present values of its inputs.
    fn result(&self, inst: Inst) -> Vec<Byte> {
        let (result, inputs) = self.function.operands(inst).split_first().unwrap();
        let inputs: Vec<_> = inputs.iter().map(|input| &self.values[&input.value]).collect();
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        (0..self.size(result.value)).map(|byte| hasher.hash_one((inst, &inputs, byte))).collect()
    }

    fn addresses(&self, place: Place, size: usize) -> Result<Vec<usize>, String> {
        let all = match place {
            Place::None => return Err("an operand has no place".into()),
            Place::Reg(reg) => &self.layout.registers[reg.index()],
            Place::Slot(slot) => self.use_frame().map(|()| &self.slots[slot.index()])?,
        };
        if all.len() < size { Err(format!("{place:?} is too small")) } else { Ok(all.clone()) }
    }

    fn read(&self, place: Place, size: usize) -> Result<Vec<Byte>, String> {
        let memory = self.bundle.as_ref().map_or(&self.memory, |bundle| &bundle.0);
        Ok(self.addresses(place, size)?[..size].iter().map(|&at| memory[at]).collect())
    }

    /// Starts or continues a bundle, or else ends any.
    fn issue(&mut self, is_bundled: bool) {
        let open = self.bundle.take();
        self.bundle = is_bundled.then(|| open.unwrap_or_else(|| (self.memory.clone(), Vec::new())));
    }

    fn write(&mut self, place: Place, bytes: &[Byte]) -> Result<(), String> {
        let addresses = self.addresses(place, bytes.len())?;
        let rest = self.fresh(addresses.len());
        for (at, &byte) in addresses.into_iter().zip(bytes.iter().chain(&rest)) {
            self.memory[at] = byte;
        }
        Ok(())
    }

    fn destroy(&mut self, set: Set) {
        for &at in &self.layout.destroyed[set.index()] {
            self.memory[at] = self.fresh(1)[0];
        }
    }

    fn expect(&self, value: Value, place: Place) -> Result<(), String> {
        if self.bundle.as_ref().is_some_and(|bundle| bundle.1.contains(&(value, place))) {
            return Ok(());
        }
        let found = self.read(place, self.size(value))?;
        let is_there = self.values.get(&value).is_some_and(|bytes| found.starts_with(bytes));
        if is_there { Ok(()) } else { Err(format!("{value} is not in {place:?}")) }
    }

    /// Runs the edits at `point`, while the host keeps data in what `next` pins.
    fn edits(&mut self, point: Point, next: Inst) -> Result<(), String> {
        let pinned = self.function.instruction(next).pinned;
        // What is pinned at the entry comes from the caller.
        if next != Inst(0) {
            self.destroy(pinned);
        }
        self.unwinds()?;
        let addresses = &self.layout.destroyed[pinned.index()];
        let data = |memory: &[Byte]| addresses.iter().map(|&at| memory[at]).collect::<Vec<_>>();
        let before = data(&self.memory);
        for (at, edit) in self.allocation.edits.iter().enumerate().filter(|it| it.1.at == point) {
            let packet = self.allocation.packets.iter().find(|packet| packet.edits.contains(&at));
            self.issue(packet.is_some());
            let done = self.action(edit.action);
            self.issue(packet.is_some_and(|it| it.insts.is_some() || at + 1 < it.edits.end));
            let done = done.and_then(|()| self.unwinds());
            done.map_err(|why| format!("{edit:?}: {why}"))?;
            let is_leaving = point == Point::Before(next)
                && self.function.instruction(self.function.bundles.around(next).last).kind
                    == Kind::Return;
            if self.locals_matter && !is_leaving {
                self.use_frame()?;
            }
        }
        if data(&self.memory) == before { Ok(()) } else { Err(format!("{point:?} breaks a pin")) }
    }

    fn action(&mut self, action: Action) -> Result<(), String> {
        let read = |class, from| self.read(from, self.target.class(class).size as usize);
        let (bytes, to) = match action {
            Action::Move { class, from, to } => (read(class, Place::Reg(from))?, Place::Reg(to)),
            Action::Spill { class, from, to } => (read(class, Place::Reg(from))?, Place::Slot(to)),
            Action::Reload { class, from, to } => (read(class, Place::Slot(from))?, Place::Reg(to)),
            Action::Save { class, from, to } => {
                let bytes = read(class, Place::Reg(from))?;
                self.unwind.insert(from, to);
                (bytes, Place::Slot(to))
            }
            Action::Restore { class, from, to } => {
                let bytes = read(class, Place::Slot(from))?;
                self.unwind.remove(&to);
                (bytes, Place::Reg(to))
            }
            Action::OpenFrame => return self.open_frame(),
            Action::CloseFrame => return self.close_frame(),
            Action::Remat { inst, to, inputs } => {
                let instruction = self.function.instruction(inst);
                if instruction.needs_frame && instruction.kind != Kind::Undef {
                    self.use_locals()?;
                }
                let mut uses = self.function.operands(inst).iter().skip(1).zip(inputs);
                let is_fed = uses.all(|(input, reg)| {
                    self.expect(input.value, reg.map_or(Place::None, Place::Reg)).is_ok()
                });
                self.destroy(instruction.clobbers);
                let result = instruction.remat.filter(|_| is_fed).map(|_| self.result(inst));
                (result.unwrap_or_default(), Place::Reg(to))
            }
        };
        self.write(to, &bytes)
    }

    fn inst(&mut self, inst: Inst) -> Result<(), String> {
        let Self { function, allocation, .. } = *self;
        for location in allocation.locations.iter().filter(|l| (l.first..=l.last).contains(&inst)) {
            self.expect(location.value, location.place)?;
        }
        let (instruction, operands) = (function.instruction(inst), function.operands(inst));
        for def in operands.iter().filter(|operand| operand.role.is_def()) {
            let size = self.size(def.value);
            let bytes = match instruction.kind {
                Kind::Undef => Vec::new(),
                Kind::Copy => self.values[&operands[1].value].iter().copied().take(size).collect(),
                _ if instruction.remat.is_some() => self.result(inst),
                _ => self.fresh(size),
            };
            self.values.insert(def.value, bytes);
        }
        if allocation.forms[inst.index()] == Form::Deleted {
            return Ok(());
        }

        let places = &allocation.places[function.operand_range(inst)];
        let with = |role| (0..operands.len()).filter(move |&at| operands[at].role == role);
        let read = |this: &Self, at: usize| this.expect(operands[at].value, places[at]);
        let write = |this: &mut Self, at: usize| {
            let bytes = this.values[&operands[at].value].clone();
            this.write(places[at], &bytes)
        };
        let is_tied_over = |at: usize| {
            let is_tied = |def: usize| matches!(operands[def].constraint, Constraint::Tied(_));
            with(Role::EarlyDef).any(|def| is_tied(def) && places[def] == places[at])
        };
        if instruction.needs_frame {
            self.use_locals()?;
        } else if matches!(instruction.kind, Kind::Call | Kind::CallTwice) {
            self.use_frame()?;
        }
        with(Role::Use).try_for_each(|at| read(self, at))?;
        if instruction.kind == Kind::Return {
            with(Role::LateUse).try_for_each(|at| read(self, at))?;
            return self.leave();
        }
        with(Role::EarlyDef).try_for_each(|at| write(self, at))?;
        with(Role::Use).filter(|&at| !is_tied_over(at)).try_for_each(|at| read(self, at))?;
        self.destroy(instruction.clobbers);
        for (value, place) in self.bundle.iter().flat_map(|it| it.1.clone()).collect::<Vec<_>>() {
            // What the host has fixed outlasts the clobbers, and the checker's rules see to the rest.
            self.write(place, &self.values[&value].clone())?;
        }
        with(Role::EarlyDef).chain(with(Role::Def)).try_for_each(|at| write(self, at))?;
        with(Role::LateUse).try_for_each(|at| read(self, at))?;
        if let Some((_, written)) = &mut self.bundle {
            let defs = with(Role::EarlyDef).chain(with(Role::Def));
            written.extend(defs.map(|at| (operands[at].value, places[at])));
        }
        self.unwinds()
    }
}
