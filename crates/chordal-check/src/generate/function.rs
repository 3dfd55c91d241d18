//! Fills an outline with code.
//!
//! The hard part is what a terminator defines, because no code can follow it on an unsplittable edge.
//! Such a value stays in its witness register, so it crosses that edge only if the register survives
//! and the block's other edges can agree on it: there are none, or all are splittable, or all define
//! the same fixed register, as calls do that throw to one landing pad.

use alloc::vec;
use alloc::vec::Vec;

use chordal::{
    Block, Class, Constraint, EdgeKind, Function, Id, Instruction, Kind, Operand, Reg, Role, Set,
    Successor, Value,
};

use super::groups::{self, Witness};
use super::instruction::{Draft, Placed};
use super::machine::Machine;
use super::outline::{Arc, Outline};
use super::{Dice, Odds};

#[derive(Clone, Default)]
struct Body {
    params: Vec<Value>,
    /// Its first parameter is the payload, which every unsplittable edge defines in one register.
    is_landing_pad: bool,
    first_pin: Set,
    insts: Vec<(Instruction, Vec<Operand>)>,
    /// The witness of each operand of each instruction.
    witnesses: Vec<Vec<Option<Reg>>>,
    args: Vec<Vec<Value>>,
    /// The values that it adds to the scope of the blocks that it dominates.
    exports: Vec<Value>,
}

pub(super) fn build(machine: &Machine, odds: &Odds, dice: &mut Dice) -> Function {
    let class = dice.pick(&machine.classes);
    let payload = dice.chance(40).then(|| (class, dice.pick(&machine.usable(class))));
    let spares = |set: &Set| payload.is_none_or(|(_, reg)| !machine.covers(*set, reg));
    let sparing = |sets: &[Set]| -> Vec<Set> {
        sets.iter().copied().filter(spares).chain([Set::EMPTY]).collect()
    };
    let outline = Outline::new(odds, &sparing(&machine.clobbers), dice);
    // Values of few classes compete for registers, and can be each other's arguments.
    let classes = (0..dice.between(1, 6)).map(|_| dice.pick(&machine.classes)).collect();
    let mut builder = Builder {
        machine,
        odds,
        dice,
        outline: &outline,
        payload,
        classes,
        function: Function::default(),
        bodies: Vec::new(),
        block: 0,
        scope: Vec::new(),
        condition: None,
        pinned: Set::EMPTY,
    };
    let first_pins = sparing(&machine.pins);
    (0..outline.blocks).for_each(|block| builder.declare(block, &first_pins));
    (0..outline.blocks).for_each(|block| builder.fill(block));
    builder.finish()
}

struct Builder<'a> {
    machine: &'a Machine,
    odds: &'a Odds,
    dice: &'a mut Dice,
    outline: &'a Outline,
    payload: Option<(Class, Reg)>,
    classes: Vec<Class>,
    function: Function,
    bodies: Vec<Body>,
    block: usize,
    scope: Vec<Value>,
    /// The uncopyable value that is still in its register.
    condition: Option<Value>,
    /// What the next instruction pins.
    pinned: Set,
}

impl<'a> Builder<'a> {
    fn declare(&mut self, block: usize, pins: &[Set]) {
        let mut body = Body::default();
        if block > 0 {
            let payload = self.payload.filter(|_| self.dice.chance(50)).map(|(class, _)| class);
            let count = self.dice.between(0, self.odds.params);
            let classes = (0..count).map(|_| self.dice.pick(&self.classes));
            let classes = payload.into_iter().chain(classes);
            body.params = classes.map(|class| self.function.add_value(class)).collect();
            body.is_landing_pad = payload.is_some();
        }
        if self.dice.chance(self.odds.pin) && !self.outline.is_fast(block) {
            body.first_pin = self.dice.pick(pins);
        }
        body.exports.clone_from(&body.params);
        self.bodies.push(body);
    }

    fn fill(&mut self, block: usize) {
        let above = self.outline.dominators(block).flat_map(|other| &self.bodies[other].exports);
        self.scope = above.copied().collect();
        let inherited = self.scope.len();
        self.scope.append(&mut self.bodies[block].exports);
        (self.block, self.condition, self.pinned) = (block, None, self.bodies[block].first_pin);

        let is_bare = self.outline.is_fast(block) || self.dice.chance(self.odds.bare);
        if is_bare && block == 0 {
            let class = self.dice.pick(&self.classes);
            self.constant(class);
        }
        let least = if block == 0 { 2 } else { 0 };
        for _ in 0..if is_bare { 0 } else { self.dice.between(least, self.odds.insts) } {
            self.instruction();
        }
        let exits = self.outline.exits(block);
        let args = exits.iter().map(|&arc| self.arguments(arc)).collect();
        self.terminator(&exits, args, is_bare);
        self.bodies[block].exports = self.scope.split_off(inherited);
    }

    fn draft(&mut self, kind: Kind, pinned_next: Vec<Set>) -> Draft<'a> {
        let needs_frame = self.dice.chance(self.odds.needs_frame);
        let instruction =
            Instruction { kind, pinned: self.pinned, needs_frame, ..Instruction::default() };
        let Self { machine, odds, .. } = *self;
        Draft { machine, odds, instruction, pinned_next, operands: Vec::new() }
    }

    /// Starts an instruction that is no terminator.
    fn inner_draft(&mut self, kind: Kind) -> Draft<'a> {
        let wanted = self.dice.chance(self.odds.pin);
        let next = self.dice.pick_where(&self.machine.pins, |_| wanted).unwrap_or_default();
        self.draft(kind, vec![next])
    }

    /// Appends the instruction, and returns its copyable definitions.
    fn commit(&mut self, draft: &Draft) -> Vec<Placed> {
        self.bodies[self.block].insts.push((draft.instruction, draft.finished()));
        self.bodies[self.block].witnesses.push(draft.operands.iter().map(|it| it.reg).collect());
        self.pinned = draft.pinned_next.first().copied().unwrap_or_default();
        let is_lost =
            |class| self.machine.covers(draft.instruction.clobbers, self.machine.usable(class)[0]);
        self.condition = self.condition.filter(|&value| !is_lost(self.function.class(value)));
        let defs = draft.operands.iter().copied().filter(|placed| placed.operand.role.is_def());
        let (conditions, defs): (Vec<_>, _) =
            defs.partition(|def| Some(def.class) == self.machine.condition);
        self.condition = conditions.first().map(|def| def.operand.value).or(self.condition);
        defs
    }

    fn commit_inner(&mut self, draft: &Draft) {
        let defs = self.commit(draft);
        self.scope.extend(defs.iter().map(|def| def.operand.value));
    }

    fn some_value(&mut self) -> Option<Value> {
        let reach = if self.dice.chance(self.odds.distant) { usize::MAX } else { 3 };
        self.dice.pick_where(&self.scope[self.scope.len().saturating_sub(reach)..], |_| true)
    }

    /// The id that the next value will have, for an operand that may yet be left out.
    fn next_value(&self) -> Value {
        Value::new(self.function.values().len())
    }

    fn instruction(&mut self) {
        let class = self.dice.pick(&self.classes);
        if let Some(source) = self.some_value().filter(|_| self.dice.chance(self.odds.copy)) {
            self.copy(source);
        } else if self.dice.chance(self.odds.remat + self.odds.undef) {
            self.constant(class);
        } else if self.dice.chance(self.odds.derived) {
            self.derive(class);
        } else if self.dice.chance(self.odds.parts) {
            let mut draft = self.inner_draft(Kind::Plain);
            match self.some_value().filter(|_| self.dice.chance(50)) {
                Some(tuple) => {
                    draft.add_in_class(self.dice, tuple, self.function.class(tuple), Role::Use);
                }
                None => _ = self.add_result(&mut draft, class),
            }
            draft.add_parts(self.dice, &mut self.function, &self.scope);
            self.commit_inner(&draft);
        } else {
            let mut draft = self.inner_draft(Kind::Plain);
            self.operands(&mut draft);
            self.commit_inner(&draft);
        }
    }

    fn copy(&mut self, source: Value) {
        let from = self.function.class(source);
        let others = [self.dice.pick(&self.classes), self.dice.pick(&self.machine.classes)];
        let to = self.dice.pick(&[from, others[0], others[1]]);
        let mut draft = self.inner_draft(Kind::Copy);
        draft.add_in_class(self.dice, self.function.add_value(to), to, Role::Def);
        draft.add_in_class(self.dice, source, from, Role::Use);
        self.commit_inner(&draft);
    }

    /// Defines a value from nothing: an undefined one, a rematerializable one or a plain one.
    fn constant(&mut self, class: Class) -> Value {
        let kind = if self.dice.chance(self.odds.undef * 2) { Kind::Undef } else { Kind::Plain };
        let mut draft = self.inner_draft(kind);
        if kind == Kind::Plain && self.odds.remat > 0 {
            draft.instruction.remat = Some(self.dice.pick(&[0, 1, 1, 2, 4, 20]));
        }
        let value = self.add_result(&mut draft, class);
        self.commit_inner(&draft);
        value
    }

    /// Defines a rematerializable value from up to two others.
    fn derive(&mut self, class: Class) {
        let mut draft = self.inner_draft(Kind::Plain);
        draft.instruction.remat = Some(self.dice.pick(&[0, 1, 1, 2, 20]));
        let source = self.some_value().filter(|_| self.dice.chance(self.odds.tie));
        let class = source.map_or(class, |source| self.function.class(source));
        self.add_result(&mut draft, class);
        if let Some(source) = source {
            draft.tie_result(self.dice, source);
        }
        for _ in draft.operands.len() - 1..self.dice.between(1, 2) {
            if let Some(value) = self.some_value() {
                draft.add_input(self.dice, value, self.function.class(value));
            }
        }
        if let [_, first, second] = draft.operands[..]
            && draft.instruction.untied.is_some()
            && first.class == second.class
        {
            draft.instruction.commutes = self.dice.chance(50).then_some(2);
        }
        self.commit_inner(&draft);
    }

    /// Gives an instruction its first operand, and perhaps clobbers if it is a recipe.
    fn add_result(&mut self, draft: &mut Draft, class: Class) -> Value {
        if draft.instruction.remat.is_some() && self.dice.chance(35) {
            draft.instruction.clobbers = self.dice.pick(&self.machine.clobbers[..3]);
        }
        let value = self.function.add_value(class);
        if !draft.add_in_class(self.dice, value, class, Role::Def) {
            draft.instruction.clobbers = Set::EMPTY;
            draft.add_in_class(self.dice, value, class, Role::Def);
        }
        value
    }

    fn operands(&mut self, draft: &mut Draft) {
        let Self { odds, machine, .. } = *self;
        if self.dice.chance(odds.clobber) {
            draft.instruction.clobbers = self.dice.pick(&machine.clobbers);
            if draft.instruction.kind == Kind::Plain && self.dice.chance(70) {
                let twice = self.dice.chance(odds.twice);
                draft.instruction.kind = if twice { Kind::CallTwice } else { Kind::Call };
            }
        }
        let mut last = None;
        for _ in 0..self.dice.between(1, odds.operands) {
            last = last.filter(|_| self.dice.chance(15)).or_else(|| self.some_value());
            let role = if self.dice.chance(odds.late) { Role::LateUse } else { Role::Use };
            if let Some(value) = last {
                draft.add(self.dice, value, self.function.class(value), role);
            }
        }
        for _ in 0..self.dice.pick(&[0, 1, 1, 1, 2, odds.operands / 2]) {
            let role = if self.dice.chance(odds.early) { Role::EarlyDef } else { Role::Def };
            let (value, class) = (self.next_value(), self.dice.pick(&self.classes));
            let tied = self.dice.chance(odds.tie).then(|| draft.add_tied(self.dice, value, role));
            let added = tied
                .flatten()
                .or_else(|| draft.add(self.dice, value, class, role).then_some(class));
            added.map(|class| self.function.add_value(class));
        }
        if let Some(class) = machine.condition {
            if let Some(value) = self.condition.filter(|_| self.dice.chance(50)) {
                draft.add_in_class(self.dice, value, class, Role::Use);
            }
            let value = self.next_value();
            if self.dice.chance(25) && draft.add_in_class(self.dice, value, class, Role::Def) {
                self.function.add_value(class);
            }
        }
        draft.vary(self.dice);
    }

    fn goes_with(&self, arg: Value, param: Value) -> bool {
        let (a, b) = (self.function.class(arg), self.function.class(param));
        self.machine.target.class(a).size == self.machine.target.class(b).size
            && (self.machine.includes(a, b) || self.machine.includes(b, a))
    }

    fn arguments(&mut self, arc: Arc) -> Vec<Value> {
        let params = self.bodies[arc.to].params.clone();
        let argument = |param| {
            let fitting = self.scope.iter().copied().filter(|&arg| self.goes_with(arg, param));
            let fitting: Vec<Value> = fitting.collect();
            if fitting.contains(&param) && self.dice.chance(25) {
                return param;
            }
            let old = self.dice.pick_where(&fitting, |_| true).filter(|_| self.dice.chance(90));
            old.unwrap_or_else(|| self.constant(self.function.class(param)))
        };
        params.into_iter().map(argument).collect()
    }

    fn terminator(&mut self, exits: &[Arc], mut args: Vec<Vec<Value>>, is_bare: bool) {
        let returns = exits.is_empty() && self.dice.chance(85);
        let pins = exits.iter().map(|arc| self.bodies[arc.to].first_pin).collect();
        let mut draft = self.draft(if returns { Kind::Return } else { Kind::Plain }, pins);
        let lands = |arc: &Arc| self.bodies[arc.to].is_landing_pad && !arc.is_splittable();
        let landing: Vec<usize> = (0..exits.len()).filter(|&at| lands(&exits[at])).collect();
        let payload = self.payload.filter(|_| !landing.is_empty()).map(|(class, reg)| {
            let operand = Operand::write(self.function.add_value(class), Constraint::Fixed(reg));
            draft.operands.push(Placed { operand, class, reg: Some(reg) });
            landing.iter().for_each(|&at| args[at][0] = operand.value);
            operand.value
        });
        // A return that reads a slot or a saved register leaves no frame to wrap.
        if is_bare || returns && self.odds.early_exits > 0 && self.dice.chance(70) {
            if !returns && self.dice.chance(5) {
                draft.instruction.kind = Kind::Call;
            }
        } else if returns || self.dice.chance(70) {
            self.operands(&mut draft);
        }

        for def in self.commit(&draft) {
            if Some(def.operand.value) != payload {
                self.pass_on(def, exits, &mut args);
            }
        }
        // Nothing can tell apart two edges that take no code and lead to one block.
        for (at, arc) in exits.iter().enumerate().filter(|(_, arc)| !arc.is_splittable()) {
            if let Some(twin) = exits.iter().position(|o| o.to == arc.to && !o.is_splittable()) {
                args[at] = args[twin].clone();
            }
        }
        self.bodies[self.block].args = args;
    }

    /// Lets what a terminator defines be an argument, or stay in scope, where that can be met.
    fn pass_on(&mut self, def: Placed, exits: &[Arc], args: &mut [Vec<Value>]) {
        let value = def.operand.value;
        let mut is_free_everywhere = true;
        for (&arc, args) in exits.iter().zip(args) {
            let survives = match (arc.kind, def.reg) {
                (EdgeKind::Exceptional(set), Some(reg)) => !self.machine.covers(set, reg),
                _ => true,
            };
            let is_only = self.outline.entries(arc.to).count() == 1;
            let is_free = survives && (arc.is_splittable() || is_only);
            let leads =
                self.outline.entries(arc.to).filter(|arc| !arc.is_splittable()).count() == 1;
            is_free_everywhere &= is_free;

            let body = &self.bodies[arc.to];
            let positions: Vec<usize> = (usize::from(body.is_landing_pad)..args.len()).collect();
            let takers: Vec<usize> = (positions.into_iter())
                .filter(|&at| match is_free {
                    true => self.goes_with(value, body.params[at]),
                    false => survives && leads && self.function.class(body.params[at]) == def.class,
                })
                .collect();
            let most = if is_free { takers.len() } else { 1 };
            self.dice.some(&takers, 50).into_iter().take(most).for_each(|at| args[at] = value);
            if is_free && is_only && arc.to > self.block {
                self.bodies[arc.to].exports.push(value);
            }
        }
        if is_free_everywhere {
            self.scope.push(value);
        }
    }

    fn finish(self) -> Function {
        let Self { mut function, dice, machine, outline, bodies, odds, .. } = self;
        let mut order: Vec<usize> = (0..outline.blocks).collect();
        if dice.chance(50) {
            dice.shuffle(&mut order[1..]);
        }
        let is_skewed = odds.early_exits > 0 && dice.chance(85);
        let [timed, weighed] = [(); 2].map(|()| dice.pick(&[0, 0, 100, 100, 80]));
        let timed = if is_skewed { 100 } else { timed };
        let mut number = |percent, block: usize| {
            let choices: &[f32] = match is_skewed {
                true if outline.is_fast(block) => &[1.0],
                true => &[0.001, 0.01, 0.01, 0.05, 0.3],
                false => &[0.0, 0.001, 0.5, 1.0, 1.0, 8.0, 100.0, 1e9],
            };
            dice.chance(percent).then(|| dice.pick(choices))
        };
        let mut witnesses = Vec::new();
        for &block in &order {
            let body = &bodies[block];
            function.add_block(number(timed, block));
            body.params.iter().for_each(|&param| function.add_param(param));
            for ((instruction, operands), regs) in body.insts.iter().zip(&body.witnesses) {
                let inst = function.add_inst(*instruction, operands.iter().copied());
                let witness = |(position, reg): (_, &Option<_>)| {
                    Some(Witness { inst, position, reg: (*reg)? })
                };
                witnesses.extend(regs.iter().enumerate().filter_map(witness));
            }
            for (Arc { to, kind, .. }, args) in outline.exits(block).into_iter().zip(&body.args) {
                let block = Block::new(order.iter().take_while(|&&other| other != to).count());
                let to = Successor { block, kind, weight: number(weighed, to) };
                function.add_edge(to, args.iter().copied());
            }
        }
        (function.reserved, function.callee_saved) = (machine.reserved, machine.callee_saved);
        function.saves = machine.saves;
        function.watched = dice.some(&function.values().collect::<Vec<_>>(), odds.watch);
        groups::lay(&mut function, witnesses, dice);
        function
    }
}
