//! A fast register allocator for code in SSA form.
//!
//! Describe the machine as a [`Target`], build a [`Function`], and give both to an [`Allocator`]. The
//! [`Allocation`] has a place for every operand, and the moves, spills and reloads to insert.
//!
//! ```
//! use chordal::*;
//!
//! let register = |n| Register { name: format!("r{n}"), units: vec![n], parts: vec![] };
//! let regs = vec![Reg(0), Reg(1)];
//! let int = RegClass { name: "int".into(), regs, size: 8, align: 8, uncopyable: false };
//! let target = Target::new("toy".into(), vec![register(0), register(1)], vec![int], Costs::default())?;
//!
//! // An argument arrives in r1 and is returned in r0.
//! let mut function = Function::default();
//! let x = function.add_value(Class(0));
//! function.add_block(None);
//! function.add_inst(Instruction::default(), [Operand::write(x, Constraint::Fixed(Reg(1)))]);
//! let ret = Instruction { kind: Kind::Return, ..Instruction::default() };
//! let ret = function.add_inst(ret, [Operand::read(x, Constraint::Fixed(Reg(0)))]);
//!
//! let mut allocator = Allocator::default();
//! let allocation = allocator.allocate(&target, &function)?;
//! let action = Action::Move { class: Class(0), from: Reg(1), to: Reg(0) };
//! assert_eq!(allocation.edits, [Edit { at: Point::Before(ret), action }]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! In SSA form the interference graph is chordal: once pressure fits, a walk in dominance order can
//! colour it. So the allocator spills first and assigns second, and has no interference graph, no
//! eviction queue and no retries. `Allocator::decide` lists the phases; each has a module of its own.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod allocation;
mod analyse;
mod assign;
mod bundles;
mod cut;
mod delay;
mod destruct;
mod draft;
mod error;
pub mod explain;
mod function;
mod groups;
mod homes;
mod ids;
mod links;
mod locations;
pub mod module;
pub mod plan;
mod recipes;
mod resolve;
mod roots;
mod saves;
mod script;
mod shuffle;
mod slots;
mod spill;
mod stats;
mod stores;
mod target;
mod trace;
mod util;
mod webs;

pub use allocation::{
    Action, Allocation, Edit, Form, LiveIn, Location, Place, Point, Root, SlotShape,
};
pub use bundles::{
    Bundle, Bundler, Bundles, Exit, Issue, IssueSlots, Member, Packet, fit_issue_slots,
};
pub use delay::Delayer;
pub use destruct::{CopyStats, Destruction, Destructor, Transfer, VReg};
pub use error::{Error, Problem, Site, TargetError};
pub use function::{
    Constraint, EdgeKind, Function, Home, Instruction, Kind, Operand, Role, Saves, SsaBuilder,
    Successor,
};
pub use groups::{Conflict, ConflictingMember, Group, RegVar, Scope};
pub use ids::{Block, Class, Edge, Id, Ids, Inst, Reg, Set, Slot, Value};
pub use links::{Callee, Linkage, Links, Waiver};
pub use stats::{Count, Stats};
pub use target::{Costs, Part, RegClass, RegSet, Register, Target};

/// How to allocate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Fill in [`Allocation::live_ins`].
    pub live_ins: bool,
    /// Wrap saves and the frame where [`Function::saves`] allows it. On by default. If not, all that
    /// is needed is in [`Allocation::frame_saves`].
    pub shrink_wrap: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { live_ins: false, shrink_wrap: true }
    }
}

/// The allocator. It holds only buffers, so reusing one saves time and changes no result.
#[derive(Default)]
pub struct Allocator {
    /// What to compute.
    pub options: Options,
    analyser: analyse::Analyser,
    delays: delay::Delays,
    webs: webs::Webs,
    spiller: spill::Spiller,
    assigner: assign::Assigner,
    stores: stores::Stores,
    resolver: resolve::Resolver,
    sweeper: recipes::Sweeper,
    wrapper: saves::Wrapper,
    locator: locations::Locator,
    roots: roots::Roots,
    draft: draft::Draft,
}

impl Allocator {
    /// An allocator with these options.
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    /// Allocates `function`. The result is overwritten by the next call.
    pub fn allocate(&mut self, target: &Target, function: &Function) -> Result<&Allocation, Error> {
        self.run_with(target, function, None).map_err(|fault| Error::new(function, fault))
    }

    fn run_with(
        &mut self,
        target: &Target,
        function: &Function,
        bundler: Option<&mut dyn Bundler>,
    ) -> Result<&Allocation, error::Fault> {
        if !function.groups.is_empty() {
            self.run_grouped(target, function, bundler)
                .map_err(|error| (error.site, error.problem))?;
        } else if function.bundles.is_empty() {
            self.run(target, function)?;
        } else {
            self.run_bundled(target, function, bundler, &bundles::Apart::default())?;
        }
        let facts = &self.analyser.facts(target, function, self.options);
        self.roots.list(facts, &mut self.draft.allocation)?;
        Ok(&self.draft.allocation)
    }

    /// Allocates with each instruction by itself.
    fn run(&mut self, target: &Target, function: &Function) -> Result<(), error::Fault> {
        self.analyser.run(target, function)?;
        self.decide(target, function)
    }

    /// Allocates the function that was analysed last.
    fn decide(&mut self, target: &Target, function: &Function) -> Result<(), error::Fault> {
        let Self {
            options,
            analyser,
            webs,
            spiller,
            assigner,
            stores,
            resolver,
            sweeper,
            wrapper,
            locator,
            draft,
            ..
        } = self;
        let facts = &analyser.facts(target, function, *options);
        webs.homes.compute(facts)?;
        webs.compute(facts);
        let plan = spiller.run(facts, webs);
        draft.reset(facts);
        let assignment = assigner.run(facts, webs, plan, draft)?;
        let edge_stores = stores.place(facts, webs, plan, assignment, draft)?;
        resolver.run(facts, webs, assignment, edge_stores, draft)?;
        draft.collect(facts);
        sweeper.run(facts, assignment, draft);
        wrapper.run(facts, assignment, draft);
        locator.run(facts, webs, assignment, &resolver.departs_early, wrapper, draft);
        sweeper.trim_locations(facts, &mut draft.allocation);
        draft.finish(facts, webs);
        Ok(())
    }

    /// Frees the buffers, and with them the last allocation, if that was of a large function. Tells
    /// whether it did, so that a host can do the same. Calling this once each result has been used
    /// keeps the allocator from adding to the host's peak memory.
    pub fn trim(&mut self) -> bool {
        let is_large = self.analyser.is_large();
        if is_large {
            *self = Self::new(self.options);
        }
        is_large
    }

    /// The cost of the last allocation, which must be a successful one of this function.
    pub fn stats(&self, target: &Target, function: &Function) -> Stats {
        Stats::of(&self.analyser.facts(target, function, self.options), &self.draft.allocation)
    }

    /// The reasons for the last allocation, which must be a successful one of this function.
    pub fn explain(&self, target: &Target, function: &Function) -> explain::Explanation {
        let facts = &self.analyser.facts(target, function, self.options);
        explain::Explanation::of(facts, &self.draft.allocation)
    }
}
