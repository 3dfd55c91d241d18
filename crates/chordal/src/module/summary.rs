//! What is known of a module's procedures and globals without their code.
//!
//! Counts are for one run of the procedure that has them. Procedures and globals are named by their
//! positions in the [`Summary`].

use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

use super::graph::Graph;
use crate::links::Linkage;

/// A bit for each of [`Summary::scratch`].
pub type ScratchSet = u64;

/// The kinds of register that scalars are kept in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scalar {
    /// Integers and pointers.
    #[default]
    Integer,
    /// Floating-point numbers.
    Float,
}

/// How a module has a procedure or a global.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    /// It only refers to it.
    #[default]
    Declared,
    /// It defines it for all modules.
    Exported,
    /// It defines it for itself.
    Local,
}

/// A module, in brief.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    /// Its name, for messages.
    pub name: String,
    /// Changes whenever its code does.
    pub fingerprint: u64,
    /// The registers that a call destroys by convention and that a plan may spare, the most preferred
    /// first. There are at most 64.
    pub scratch: Vec<(String, Scalar)>,
    /// The scalar variables that it defines or refers to.
    pub globals: Vec<Global>,
    /// The procedures that it defines or calls.
    pub procedures: Vec<Procedure>,
}

/// A scalar variable.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Global {
    /// Its symbol.
    pub name: String,
    /// Whose it is.
    pub binding: Binding,
    /// The kind of register that can hold it.
    pub scalar: Scalar,
    /// The host's name for its type.
    pub shape: String,
    /// It must stay in memory: its address is put to other uses than plain loads and stores, some access
    /// is volatile or atomic, or the linker may replace it.
    pub escapes: bool,
}

/// A function, in brief.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Procedure {
    /// Its symbol.
    pub name: String,
    /// Whose it is.
    pub binding: Binding,
    /// What callers may learn from its definition.
    pub linkage: Linkage,
    /// Its address is taken, so that unknown code may call it.
    pub escapes: bool,
    /// A digest of its type, on which its definition and its declarations should agree.
    pub signature: u64,
    /// How often it ran, if there is a profile.
    pub entries: Option<f32>,
    /// The instructions that it runs itself.
    pub work: f32,
    /// How often it does something, other than a call, after which another thread or a signal handler
    /// may have changed a global: a fence, an atomic or volatile access, inline assembly.
    pub barriers: Option<f32>,
    /// For each [`Scalar`], the room for globals among its arguments and results. `None` if it cannot
    /// even keep one in a register between its own accesses.
    pub room: Option<[Room; 2]>,
    /// What it took of the registers when it was compiled alone.
    pub needs: Option<Needs>,
    /// Its calls, in any order.
    pub calls: Vec<Call>,
    /// Its accesses to globals, one item for each global.
    pub accesses: Vec<Access>,
}

/// The registers that a procedure's convention has for arguments and results, and that it leaves unused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub struct Room {
    pub arguments: u8,
    pub results: u8,
}

/// A procedure's own use of registers, apart from that of the procedures that its [`Call`]s name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// The scratch registers that it cannot be compiled without.
    pub scratch: ScratchSet,
    /// For each [`Scalar`], how many callee-saved registers it used besides.
    pub saved: [u8; 2],
}

/// One or more calls from one procedure to another.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Call {
    /// `None` for an indirect call.
    pub callee: Option<u32>,
    /// How often it runs.
    pub count: f32,
    /// The callee returns straight to the caller's caller.
    pub is_tail: bool,
    /// The caller never returns after it.
    pub is_doomed: bool,
}

/// A procedure's loads and stores of one global.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Access {
    /// The global.
    pub global: u32,
    /// How often it is loaded.
    pub loads: f32,
    /// How often it is stored, if it ever is.
    pub stores: Option<f32>,
}

impl Procedure {
    /// Adds up the calls that differ only in their counts, and the accesses to each global.
    pub fn tally(&mut self) {
        let key = |call: &Call| (call.callee, call.is_tail, call.is_doomed);
        self.calls.sort_by_key(key);
        self.calls.dedup_by(|next, sum| {
            (key(next) == key(sum)).then(|| sum.count += next.count).is_some()
        });
        self.accesses.sort_by_key(|access| access.global);
        self.accesses.dedup_by(|next, sum| {
            let is_same = next.global == sum.global;
            if is_same {
                sum.loads += next.loads;
                sum.stores = sum.stores.into_iter().chain(next.stores).reduce(|a, b| a + b);
            }
            is_same
        });
    }
}

/// Every direct call, with its caller and its callee.
pub(crate) fn direct_calls(procedures: &[Procedure]) -> impl Iterator<Item = (u32, u32, &Call)> {
    (0..).zip(procedures).flat_map(|(caller, procedure)| {
        procedure.calls.iter().filter_map(move |call| Some((caller, call.callee?, call)))
    })
}

/// How often each procedure runs in all: the profile's count, or else an estimate that starts from one
/// call to each procedure that code outside may call.
pub(crate) fn entries(procedures: &[Procedure]) -> Vec<f32> {
    /// How many times the estimate goes round a recursion.
    const DEPTH: usize = 3;
    /// A recursion that seems never to end is taken to multiply its calls by this much.
    const GROWTH: f32 = 64.0;
    const MOST: f32 = 1e20;

    let callers = direct_calls(procedures).map(|(from, to, call)| (to, from, call.count));
    let callers = Graph::new(procedures.len(), callers);
    let mut entries = vec![0.0; procedures.len()];
    for component in callers.components().each() {
        let mut limit = MOST;
        for round in 0..=DEPTH {
            let mut total = 0.0;
            for &index in component {
                let procedure = &procedures[index as usize];
                let calls = callers.edges(index).iter().map(|it| entries[it.0 as usize] * it.1);
                let is_open = procedure.escapes || callers.edges(index).is_empty();
                let estimate = (calls.sum::<f32>() + f32::from(u8::from(is_open))).min(limit);
                entries[index as usize] = procedure.entries.unwrap_or(estimate).min(MOST);
                total += entries[index as usize];
            }
            if round == 0 {
                limit = (total.max(1.0) * GROWTH).min(MOST);
            }
        }
    }
    entries
}

/// Which procedures may be part of an endless round of tail calls. Turning one of those into a call,
/// as a further result or a waived register would, could overflow the stack.
pub(crate) fn in_tail_cycles(procedures: &[Procedure]) -> Vec<bool> {
    let unknown = procedures.len() as u32;
    let edges = (0..).zip(procedures).flat_map(|(index, procedure)| {
        let tails = procedure.calls.iter().filter(|call| call.is_tail);
        let is_open = procedure.escapes || procedure.binding != Binding::Local;
        let tails = tails.map(move |call| (index, call.callee.unwrap_or(unknown), ()));
        tails.chain(is_open.then_some((unknown, index, ())))
    });
    Graph::new(procedures.len() + 1, edges).cyclic()
}
