//! Tells which of the host's [`Home`](crate::Home)s each variable may use.
//!
//! A web is joined only from variables of one home, and is then given that home in place of a slot
//! of the allocator's, if it is free. The value that *arrives* in a home has the first right to it.

use crate::analyse::{Facts, Mode, Var};
use crate::error::{Fault, Problem, Site};
use crate::ids::{Id, Slot, Table, Value};

#[derive(Default)]
pub(crate) struct Homes {
    /// Empty if the function has no homes.
    of_var: Table<Var, Option<Slot>>,
    is_listed: Table<Value, bool>,
    /// For each home, the variable that arrives in it.
    pub arrivals: Table<Slot, Option<Var>>,
}

impl Homes {
    #[inline]
    pub fn of(&self, var: Var) -> Option<Slot> {
        self.of_var.get(var.index()).copied().flatten()
    }

    pub fn compute(&mut self, facts: &Facts) -> Result<(), Fault> {
        let function = facts.function;
        self.of_var.clear();
        self.arrivals.reset(function.homes.len(), None);
        if function.homes.is_empty() {
            return Ok(());
        }
        self.of_var.reset(facts.code.vars.len(), None);
        self.is_listed.reset(function.values().len(), false);
        let malformed = |rule| Err((Site::Function, Problem::Malformed(rule)));
        for (slot, home) in self.arrivals.ids().zip(&function.homes) {
            if home.shape.size == 0 || !home.shape.align.is_power_of_two() {
                return malformed("a home has a size, and an alignment that is a power of two");
            }
            for &value in &home.values {
                let is_listed = self.is_listed.get_mut(value.index());
                let is_listed = is_listed.ok_or((Site::Function, Problem::Unknown("value")))?;
                if core::mem::replace(is_listed, true) {
                    return malformed("a value has at most one home");
                }
                self.admit(facts, slot, value)?;
            }
        }
        self.check_readers(facts)
    }

    /// A copy of what has arrived is read from the home as well, whatever its class.
    fn check_readers(&self, facts: &Facts) -> Result<(), Fault> {
        let function = facts.function;
        for value in function.values() {
            if let Some(name) = facts.code.names[value]
                && let Some(home) = self.of(name.var).filter(|&home| self.arrivals[home].is_some())
                && let (class, shape) =
                    (facts.target.class(function.class(value)), function.homes[home.index()].shape)
                && class.size <= shape.size
                && class.align > shape.align
            {
                let rule = "a home is aligned for the copies of its values";
                return Err((Site::Block(name.block), Problem::Malformed(rule)));
            }
        }
        Ok(())
    }

    fn admit(&mut self, facts: &Facts, slot: Slot, value: Value) -> Result<(), Fault> {
        let (function, code) = (facts.function, facts.code);
        let Some(name) = code.names[value] else { return Ok(()) };
        let (info, shape) = (facts.var(name.var), function.homes[slot.index()].shape);
        let fits = |class| {
            let class = facts.target.class(class);
            class.size == shape.size && class.align <= shape.align
        };
        if !fits(function.class(value)) {
            let rule = "a home has the size of its values, and at least their alignment";
            return Err((Site::Function, Problem::Malformed(rule)));
        }
        let arrival = info.def.filter(|&def| code.ops[def].mode == Mode::Stack).and_then(|def| {
            let inst = code.steps[code.ops[def].step].inst;
            let defines = |op: &crate::Operand| op.value == value && op.role.is_def();
            function.operands(inst).iter().any(defines).then_some(inst)
        });
        if let Some(inst) = arrival {
            if inst == function.terminator(name.block) || self.arrivals[slot].is_some() {
                let rule = "at most one value is defined in a home, and not by a terminator";
                return Err((Site::Inst(inst), Problem::Malformed(rule)));
            }
            (self.arrivals[slot], self.of_var[name.var]) = (Some(name.var), Some(slot));
        } else if fits(info.class) {
            // Copies are folded, so one variable may be listed under several names.
            self.of_var[name.var].get_or_insert(slot);
        }
        Ok(())
    }
}
