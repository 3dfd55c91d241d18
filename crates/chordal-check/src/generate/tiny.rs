//! Functions of a few blocks and values, on a machine of five registers.
//!
//! They have few features. But their values are often constants, are passed on several edges at once
//! and want the same registers, so coincidences are common that larger functions hardly ever have.

use alloc::vec::Vec;
use alloc::{format, vec};

use chordal::{
    Block, Class, Constraint, Costs, EdgeKind, Function, Id, Instruction, Kind, Operand, Reg,
    RegClass, RegSet, Register, Saves, Set, Successor, Target, Value,
};

use super::Dice;

const ANY: Constraint = Constraint::Class(Class(0));

struct Builder<'a> {
    dice: &'a mut Dice,
    function: Function,
    /// What a call destroys.
    volatile: Set,
    /// The values that the current block may read.
    scope: Vec<Value>,
}

pub(super) fn build(dice: &mut Dice) -> (Target, Function) {
    let register = |n| Register { name: format!("r{n}"), units: vec![n], parts: vec![] };
    let class = |len| {
        let regs = (0..len).map(Reg::new).collect();
        RegClass { name: format!("first{len}"), regs, size: 8, align: 8, uncopyable: false }
    };
    let (registers, classes) = ((0..5).map(register).collect(), [5, 2, 1].map(class).into());
    let mut target =
        Target::new("tiny".into(), registers, classes, Costs::default()).expect("it is valid");
    let [volatile, saved] = [0..3, 3..5].map(|regs| {
        let set = RegSet { regs: regs.map(Reg::new).collect(), ..RegSet::default() };
        target.add_set(set).expect("the registers exist")
    });
    let mut function = Function::default();
    function.callee_saved = saved;
    function.saves = dice.pick(&[Saves::OnEntry, Saves::Wrapped, Saves::WrappedWithFrame]);
    let mut builder = Builder { dice, function, volatile, scope: Vec::new() };
    builder.blocks();
    (target, builder.function)
}

impl Builder<'_> {
    fn blocks(&mut self) {
        let len = self.dice.between(3, 6);
        let mut params: Vec<_> = (0..len).map(|_| self.dice.between(0, 2)).collect();
        params[0] = 0;
        // What is defined on every forward path to each block.
        let mut scopes: Vec<Option<Vec<Value>>> = vec![None; len];
        for block in 0..len {
            self.function.add_block(None);
            self.scope = scopes[block].take().unwrap_or_default();
            for _ in 0..params[block] {
                let param = self.define();
                self.function.add_param(param);
            }
            while self.scope.len() < 2 {
                self.source();
            }
            (0..self.dice.between(0, 2)).for_each(|_| self.inst());

            let later: Vec<_> = (block + 1..len).collect();
            let mut successors = self.dice.some(&later, 50);
            // No later edge could reach the next block.
            let next = later.first().filter(|&&to| scopes[to].is_none() || successors.is_empty());
            successors.extend(next.filter(|to| !successors.contains(to)));
            self.dice.shuffle(&mut successors);
            for &to in &successors {
                scopes[to].get_or_insert(self.scope.clone()).retain(|it| self.scope.contains(it));
            }
            if block > 0 && !successors.is_empty() && self.dice.chance(25) {
                successors.push(block);
            }
            self.leave(&successors, &params);
        }
    }

    fn leave(&mut self, successors: &[usize], params: &[usize]) {
        let kind = if successors.is_empty() { Kind::Return } else { Kind::Plain };
        let reads = [self.choosy_read(), self.read()];
        let len = if successors.is_empty() { 2 } else { self.dice.between(0, 1) };
        let instruction = Instruction { kind, ..Instruction::default() };
        self.function.add_inst(instruction, reads.into_iter().take(len));
        for &to in successors {
            let weight = Some(self.dice.pick(&[1.0, 1.0, 30.0, 1000.0]));
            let args: Vec<_> = (0..params[to]).map(|_| self.dice.pick(&self.scope)).collect();
            let edge = Successor { block: Block::new(to), kind: EdgeKind::Splittable, weight };
            self.function.add_edge(edge, args);
        }
    }

    fn inst(&mut self) {
        let plain = Instruction::default();
        let (first, second) = (self.read(), self.read());
        let (instruction, operands) = match self.dice.between(0, 7) {
            0..=2 => return self.source(),
            3 => (Instruction { remat: Some(2), ..plain }, vec![self.write(ANY), first]),
            4 => {
                let commutes = self.dice.chance(50).then_some(2);
                let result = self.write(Constraint::Tied(1));
                (Instruction { commutes, ..plain }, vec![result, first, second])
            }
            5 => (Instruction { kind: Kind::Call, clobbers: self.volatile, ..plain }, vec![]),
            _ => (plain, vec![self.choosy_read(), second]),
        };
        self.function.add_inst(instruction, operands);
    }

    /// Adds a constant or a load.
    fn source(&mut self) {
        let remat = self.dice.pick(&[None, None, Some(1), Some(2), Some(2), Some(4)]);
        let constraint = if remat.is_some() { ANY } else { self.constraint() };
        let result = self.write(constraint);
        self.function.add_inst(Instruction { remat, ..Instruction::default() }, [result]);
    }

    fn constraint(&mut self) -> Constraint {
        let fixed = Constraint::Fixed(Reg::new(self.dice.between(0, 2)));
        let [narrow, single] = [1, 2].map(|class| Constraint::Class(Class(class)));
        self.dice.pick(&[ANY, ANY, Constraint::Foldable(Class(0)), narrow, single, fixed])
    }

    fn read(&mut self) -> Operand {
        Operand::read(self.dice.pick(&self.scope), ANY)
    }

    fn choosy_read(&mut self) -> Operand {
        Operand { constraint: self.constraint(), ..self.read() }
    }

    fn write(&mut self, constraint: Constraint) -> Operand {
        Operand::write(self.define(), constraint)
    }

    fn define(&mut self) -> Value {
        let value = self.function.add_value(Class(0));
        self.scope.push(value);
        value
    }
}
