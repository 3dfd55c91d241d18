//! Leaves SSA form for virtual registers and copies, with no register allocation.
//!
//! This follows Boissinot et al. (2009). In thought, every parameter is isolated: its arguments are
//! copied to a *carrier* on its edges, and the carrier to the parameter at the head of the block. That
//! is right whatever is live, and all that is left is to coalesce. The copies are only spelt out for
//! the few clusters of variables that cannot share one register as they stand.
//!
//! | phase | decides |
//! |---|---|
//! | [`origins`] | which variables have the same value |
//! | [`births`] | which carriers a terminator must write itself |
//! | [`classes`], [`isolation`] | which variables and carriers share a virtual register |
//! | [`copies`] | where the remaining copies go, and which edges are split |
//! | [`sequence`] | their order at each point |

mod births;
mod classes;
mod copies;
mod isolation;
mod origins;
mod output;
mod sequence;

pub use output::{CopyStats, Destruction, Transfer, VReg};

use crate::Options;
use crate::analyse::{Analyser, DEAD, Entry, Facts, Spot, Var};
use crate::error::{Error, Fault};
use crate::function::{Function, Kind};
use crate::ids::{Block, Class, Edge, Id, Value};
use crate::target::Target;

/// Takes functions out of SSA form, for compilers that have an allocator of their own. It holds only
/// buffers, so reusing one saves time and changes no result.
pub struct Destructor {
    /// Whether values may share virtual registers, which is the default. If not, every argument is
    /// copied on its edge. In a function with a [call that returns twice](Kind::CallTwice) they never
    /// do, since the second return must find what the first did.
    pub coalesce: bool,
    analyser: Analyser,
    origins: origins::Origins,
    births: births::Births,
    classes: classes::Classes,
    placer: copies::Placer,
    result: Destruction,
}

impl Default for Destructor {
    fn default() -> Self {
        Self {
            coalesce: true,
            analyser: Analyser::literal(),
            origins: Default::default(),
            births: Default::default(),
            classes: Default::default(),
            placer: Default::default(),
            result: Default::default(),
        }
    }
}

/// What the phases after the first two start from.
struct Given<'a> {
    facts: &'a Facts<'a>,
    origins: &'a origins::Origins,
    births: &'a births::Births,
    coalesce: bool,
}

impl Destructor {
    /// Takes `function` out of SSA form. The result is overwritten by the next call.
    pub fn destruct(
        &mut self,
        target: &Target,
        function: &Function,
    ) -> Result<&Destruction, Error> {
        self.run(target, function).map_err(|fault| Error::new(function, fault))
    }

    fn run(&mut self, target: &Target, function: &Function) -> Result<&Destruction, Fault> {
        let Self { coalesce, analyser, origins, births, classes, placer, result } = self;
        if !function.bundles.list.is_empty() {
            let rule = "a function with bundles cannot be taken out of SSA form by itself";
            return Err((crate::Site::Function, crate::Problem::Malformed(rule)));
        }
        analyser.run(target, function)?;
        let facts = &analyser.facts(target, function, Options::default());
        origins.compute(facts);
        births.compute(facts);
        let given =
            &Given { facts, origins, births, coalesce: *coalesce && !facts.code.returns_twice };
        let vregs = classes.run(given, &mut result.classes)?;
        placer.run(given, vregs, result)?;
        name_values(given, vregs, result);
        Ok(result)
    }

    /// The cost of the last result, which must be a successful one for this function.
    pub fn stats(&self, target: &Target, function: &Function) -> CopyStats {
        CopyStats::of(&self.analyser.facts(target, function, Options::default()), &self.result)
    }
}

/// Fills in all of the result that speaks of values and instructions.
fn name_values(given: &Given, vregs: &classes::VRegs, result: &mut Destruction) {
    let Facts { function, code, flow, .. } = given.facts;
    let Destruction { classes, values, diverted, deleted, .. } = result;
    values.clear();
    diverted.clear();
    deleted.clear();
    for (value, name) in function.values().zip(code.names.iter()) {
        values.push(name.map(|name| vregs.of(name.var)));
        let birth =
            name.and_then(|name| vregs.birth(name.var).filter(|&r| r != vregs.of(name.var)));
        diverted.extend(birth.map(|birth| (value, birth)));
    }
    // Unreachable code may read values that nothing defines.
    for &block in &flow.order[flow.reachable..] {
        for operand in function.insts(block).flat_map(|inst| function.operands(inst)) {
            values[operand.value.index()]
                .get_or_insert_with(|| add_register(classes, function.class(operand.value)));
        }
    }
    let register = |value: Value| values[value.index()];
    deleted.extend(function.all_insts().filter(|&inst| {
        function.instruction(inst).kind == Kind::Copy
            && matches!(function.operands(inst), [to, from] if register(to.value) == register(from.value))
    }));
}

fn add_register(classes: &mut alloc::vec::Vec<Class>, class: Class) -> VReg {
    classes.push(class);
    VReg::new(classes.len() - 1)
}

/// The entries of the parameters of `block` whose values are needed.
fn parameters(facts: &Facts, block: Block) -> impl Iterator<Item = Entry> {
    let entries = facts.live.span(block).ids().take(facts.code.params(block).len());
    entries.filter(|&entry: &Entry| facts.live.entries[entry].first != DEAD)
}

/// The variable that `edge` carries into `entry`, unless it is undefined.
fn source(facts: &Facts, edge: Edge, entry: Entry) -> Option<Var> {
    Some(facts.source(edge, entry).var).filter(|&var| !facts.var(var).is_undefined)
}

fn is_hard(facts: &Facts, edge: Edge) -> bool {
    facts.flow.edges[edge].spot == Spot::Hard
}

/// The variable that `var` copies whole, if it is defined by such a copy.
fn copied(facts: &Facts, var: Var) -> Option<Var> {
    let (code, info) = (facts.code, facts.var(var));
    let step = &code.steps[code.ops[info.def?].step];
    if facts.function.instruction(step.inst).kind != Kind::Copy {
        return None;
    }
    let from = code.ops(step)[1].var;
    let size = |class| facts.target.class(class).size;
    (size(facts.var(from).class) == size(info.class) && !facts.var(from).is_undefined)
        .then_some(from)
}
