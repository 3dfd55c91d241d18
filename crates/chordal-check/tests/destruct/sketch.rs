//! Small random functions whose parameters are in each other's way, in a form of their own.

use chordal::{
    Block, Class, Constraint, EdgeKind, Function, Instruction, Kind, Operand, Successor, Value,
};
use fastrand::Rng;

#[derive(Clone, Default)]
pub struct Op {
    pub def: Option<usize>,
    pub uses: Vec<usize>,
    pub is_copy: bool,
}

#[derive(Clone)]
pub struct Arc {
    pub from: usize,
    pub to: usize,
    pub args: Vec<usize>,
    pub chance: f64,
    pub is_splittable: bool,
}

#[derive(Clone, Default)]
pub struct Node {
    pub params: Vec<usize>,
    /// The last is the terminator.
    pub ops: Vec<Op>,
    pub frequency: f64,
}

pub struct Sketch {
    pub blocks: Vec<Node>,
    pub arcs: Vec<Arc>,
    pub values: usize,
}

impl Sketch {
    /// A chain of blocks with branches forward and back, which passes values around at random.
    pub fn new(rng: &mut Rng) -> Self {
        let len = rng.usize(3..=6);
        let mut arcs = Vec::new();
        let hard = rng.u32(..3) == 0;
        for from in 0..len - 1 {
            let (to, is_splittable) = (rng.usize(1..len), !hard || rng.bool());
            let branches = to != from + 1 && rng.u32(..4) != 0;
            let chance =
                if branches { rng.choice([0.02, 0.1, 0.3, 0.5, 0.7, 0.9]).unwrap() } else { 0.0 };
            arcs.push(Arc {
                from,
                to: from + 1,
                args: vec![],
                chance: 1.0 - chance,
                is_splittable,
            });
            arcs.extend(branches.then_some(Arc { from, to, args: vec![], chance, is_splittable }));
        }
        let mut sketch = Self { blocks: vec![Node::default(); len], arcs, values: 0 };
        sketch.solve_frequencies();
        sketch.fill(rng);
        sketch
    }

    pub fn arcs_into(&self, block: usize) -> impl Iterator<Item = &Arc> {
        self.arcs.iter().filter(move |arc| arc.to == block)
    }

    pub fn frequency(&self, arc: &Arc) -> f64 {
        self.blocks[arc.from].frequency * arc.chance
    }

    fn solve_frequencies(&mut self) {
        self.blocks[0].frequency = 1.0;
        let mut is_stable = false;
        while !std::mem::replace(&mut is_stable, true) {
            for block in 1..self.blocks.len() {
                let sum = self.arcs_into(block).map(|arc| self.frequency(arc)).sum();
                is_stable &= sum - std::mem::replace(&mut self.blocks[block].frequency, sum) < 1e-9;
            }
        }
    }

    /// Whether every path to `block` passes through `through`.
    fn dominates(&self, through: usize, block: usize) -> bool {
        let mut reached = vec![false; self.blocks.len()];
        reached[0] = true;
        for arc in self.blocks.iter().flat_map(|_| &self.arcs) {
            reached[arc.to] |= reached[arc.from] && arc.from != through;
        }
        !reached[block]
    }

    fn fill(&mut self, rng: &mut Rng) {
        let mut scopes: Vec<Vec<usize>> = Vec::new();
        for block in 0..self.blocks.len() {
            let above = (0..block).rev().find(|&other| self.dominates(other, block));
            let mut scope = above.map_or(vec![], |above| scopes[above].clone());
            let pick =
                |rng: &mut Rng, scope: &[usize]| rng.choice(scope.iter().copied().rev().take(5));
            let params = if self.arcs_into(block).count() > 1 { rng.usize(1..=3) } else { 0 };
            let params: Vec<usize> = (self.values..self.values + params).collect();
            self.values += params.len();
            scope.extend(&params);
            let mut ops = Vec::new();
            for _ in 0..if block == 0 { 2 } else { rng.usize(0..=2) } {
                let uses = Vec::from_iter(pick(rng, &scope));
                let is_copy = !uses.is_empty() && rng.u32(..4) == 0;
                ops.push(Op { def: Some(self.values), uses, is_copy });
                scope.push(self.values);
                self.values += 1;
            }
            ops.push(Op {
                uses: Vec::from_iter(pick(rng, &scope).filter(|_| rng.bool())),
                ..Op::default()
            });
            for &param in &params {
                ops.insert(rng.usize(..ops.len()), Op { uses: vec![param], ..Op::default() });
            }
            (self.blocks[block].params, self.blocks[block].ops) = (params, ops);
            scopes.push(scope);
        }
        for arc in &mut self.arcs {
            let recent = scopes[arc.from].iter().copied().rev().take(5);
            arc.args = self.blocks[arc.to]
                .params
                .iter()
                .filter_map(|_| rng.choice(recent.clone()))
                .collect();
        }
    }

    /// The same function for a target with one class.
    pub fn function(&self) -> Function {
        let mut function = Function::default();
        let value = |&index: &usize| Value(index as u32);
        let anywhere = Constraint::Class(Class(0));
        (0..self.values).for_each(|_| _ = function.add_value(Class(0)));
        for (index, block) in self.blocks.iter().enumerate() {
            function.add_block(Some(block.frequency as f32));
            block.params.iter().for_each(|param| function.add_param(value(param)));
            for op in &block.ops {
                let kind = if op.is_copy { Kind::Copy } else { Kind::Plain };
                let defs = op.def.iter().map(|def| Operand::write(value(def), anywhere));
                let uses = op.uses.iter().map(|used| Operand::read(value(used), anywhere));
                function.add_inst(Instruction { kind, ..Instruction::default() }, defs.chain(uses));
            }
            for arc in self.arcs.iter().filter(|arc| arc.from == index) {
                let kind =
                    if arc.is_splittable { EdgeKind::Splittable } else { EdgeKind::Unsplittable };
                let to = Successor {
                    block: Block(arc.to as u32),
                    kind,
                    weight: Some(arc.chance as f32),
                };
                function.add_edge(to, arc.args.iter().map(value));
            }
        }
        function
    }
}
