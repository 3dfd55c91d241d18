//! Proves that a function is rightly taken out of SSA form.
//!
//! A virtual register overlaps nothing and is never clobbered, so the proof follows values through it
//! as it does through a stack slot.

mod rules;

use alloc::vec;
use alloc::vec::Vec;

use chordal::{
    Block, Destruction, Edge, Function, Id, Inst, Kind, Place, Point, Site, Slot, Target, VReg,
    Value,
};

use crate::graph::Graph;
use crate::liveness::live_names;
use crate::state::{Content, Holder, State};
use crate::subject::equal_range;
use crate::values::Values;
use crate::violation::{Fault, Verdict};
use crate::{fixpoint, input};

pub(crate) fn prove(target: &Target, function: &Function, destruction: &Destruction) -> Verdict {
    input::check(target, function)?;
    let graph = Graph::new(function);
    let values = Values::new(target, function, &graph)?;
    rules::check(target, function, destruction)?;
    let live = live_names(function, &graph, &values, [], |_| true);
    let is_shared = shared_registers(function, destruction, &values);
    let run = Run { target, function, destruction, values, live, is_shared };
    fixpoint::solve(function, &graph, |block, state, arrive| run.block(block, state, arrive))
}

/// For each virtual register, whether it is that of several values that are not copies of one.
fn shared_registers(function: &Function, destruction: &Destruction, values: &Values) -> Vec<bool> {
    let mut owners = vec![None; destruction.classes.len()];
    let mut is_shared = vec![false; owners.len()];
    for (value, register) in function.values().zip(&destruction.values) {
        if let Some(register) = register {
            let name = values.source(value).name;
            is_shared[register.index()] |= *owners[register.index()].get_or_insert(name) != name;
        }
    }
    is_shared
}

struct Run<'a> {
    target: &'a Target,
    function: &'a Function,
    destruction: &'a Destruction,
    values: Values,
    live: Vec<Vec<Value>>,
    is_shared: Vec<bool>,
}

fn place(register: VReg) -> Place {
    Place::Slot(Slot(register.0))
}

impl Run<'_> {
    fn block(
        &self,
        block: Block,
        mut state: State,
        arrive: &mut dyn FnMut(Block, State),
    ) -> Verdict {
        for inst in self.function.insts(block) {
            self.copies(Point::Before(inst), &mut state);
            self.inst(inst, &mut state)?;
        }
        for edge in self.function.edges(block) {
            arrive(self.function.successor(edge).block, self.edge(edge, state.clone()));
        }
        Ok(())
    }

    fn edge(&self, edge: Edge, mut state: State) -> State {
        self.copies(Point::Edge(edge), &mut state);
        let to = self.function.successor(edge).block;
        let is_live = |_, name| self.live[to.index()].binary_search(&name).is_ok();
        state.renamed(is_live, &self.values.passed(self.function, edge))
    }

    fn copies(&self, point: Point, state: &mut State) {
        let copies = &self.destruction.copies;
        for copy in &copies[equal_range(copies, point, |copy| copy.at)] {
            self.copy(copy.from, copy.to, state);
        }
    }

    fn copy(&self, from: VReg, to: VReg, state: &mut State) {
        let size =
            |register: VReg| self.target.class(self.destruction.classes[register.index()]).size;
        let contents = state.read(place(from).into(), size(from).min(size(to)));
        state.set(place(to).into(), &contents);
    }

    fn inst(&self, inst: Inst, state: &mut State) -> Verdict {
        let Self { function, destruction, values, .. } = self;
        if destruction.deleted.binary_search(&inst).is_ok() {
            return Ok(());
        }
        let operands = function.operands(inst);
        let register = |position: usize| destruction.operand(&operands[position]);
        for (position, operand) in operands.iter().enumerate().filter(|(_, o)| !o.role.is_def()) {
            let holds = state.holds(place(register(position)), values.source(operand.value));
            Fault::WrongValue.at(Site::Operand(inst, position)).of(operand.value).unless(holds)?;
        }
        let result = |position: usize| Content::whole(values.source(operands[position].value));
        match function.instruction(inst).kind {
            Kind::Copy => {
                self.copy(register(1), register(0), state);
                return Ok(());
            }
            Kind::Undef => {
                state.set(place(register(0)).into(), &[]);
                state.add(Holder::Anywhere, result(0));
                return Ok(());
            }
            // Any other value of the register may have been written before the second return.
            Kind::CallTwice => state.retain_slots(|slot, _| !self.is_shared[slot.index()]),
            _ => {}
        }
        for position in (0..operands.len()).filter(|&position| operands[position].role.is_def()) {
            state.set(place(register(position)).into(), &[result(position)]);
        }
        Ok(())
    }
}
