//! Numbers the register variables of one function, or of a whole module.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use super::input::{Group, Scope};
use crate::error::{Error, Problem, Site};
use crate::function::Function;
use crate::ids::{Id, Reg, Table, ids};

ids! {
    /// A register variable, numbered through all the subjects.
    pub(super) struct Variable(u32) = "g";
}

/// The register of each variable.
pub(super) type Registers = Table<Variable, Option<Reg>>;

/// Numbers the variables. Those of module scope have one number in all functions.
pub(super) struct Variables {
    /// By group and position, with the first register that any function gives.
    shared: BTreeMap<String, Vec<(Variable, Option<Reg>)>>,
    len: usize,
}

impl Variables {
    pub fn of_module<'f>(functions: impl IntoIterator<Item = &'f Function>) -> Result<Self, Error> {
        let mut variables = Self { shared: BTreeMap::new(), len: 0 };
        let mut scopes = BTreeMap::new();
        for function in functions {
            for group in &function.groups {
                if *scopes.entry(&group.name).or_insert(group.scope) != group.scope {
                    let problem = Problem::TwoScopes { group: group.name.clone() };
                    return Err(Error::new(function, (Site::Function, problem)));
                }
                if group.scope == Scope::Module {
                    variables.share(group);
                }
            }
        }
        Ok(variables)
    }

    fn share(&mut self, group: &Group) {
        let known = self.shared.entry(group.name.clone()).or_default();
        while known.len() < group.variables.len() {
            known.push((Variable::new(self.len), None));
            self.len += 1;
        }
        known
            .iter_mut()
            .zip(&group.variables)
            .for_each(|(known, own)| known.1 = known.1.or(own.reg));
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The number of a variable, and its register if that is given. Each is asked for once a function.
    pub fn number(&mut self, group: &Group, position: usize) -> (Variable, Option<Reg>) {
        let own = group.variables[position].reg;
        if group.scope == Scope::Module {
            let (variable, given) = self.shared[&group.name][position];
            return (variable, own.or(given));
        }
        self.len += 1;
        (Variable::new(self.len - 1), own)
    }

    /// Writes the registers of the module's variables into its functions.
    pub fn settle<'f>(
        &self,
        functions: impl Iterator<Item = &'f mut Function>,
        chosen: &Registers,
    ) {
        let groups = functions.flat_map(|function| &mut function.groups);
        for group in groups.filter(|group| group.scope == Scope::Module) {
            for (own, &(variable, given)) in
                group.variables.iter_mut().zip(&self.shared[&group.name])
            {
                own.reg = own.reg.or(given).or(chosen[variable]);
            }
        }
    }
}
