//! Checks a function and works out the facts that every later phase reads.

mod code;
mod dominators;
mod flow;
mod frequency;
mod limits;
mod liveness;
mod lower;
mod parts;
mod shape;
mod validate;

pub(crate) use code::{Arg, Code, DEAD, LIVE_OUT, Mode, Op, OpId, Step, StepId, Var, VarInfo};
pub(crate) use flow::{EdgeInfo, Flow, Spot};
pub(crate) use frequency::weight;
pub(crate) use liveness::{Entry, EntryInfo, Liveness};
pub(crate) use parts::whole_among;

use crate::Options;
use crate::error::Fault;
use crate::function::{EdgeKind, Function, Saves};
use crate::ids::{Block, Class, Edge, Id, Inst, Set, at};
use crate::target::Target;
use crate::target::cells::{Bank, CellMap, Cells, ClassCells};

/// Checks that every id exists and that each instruction has a legal shape.
pub(crate) fn check_structure(target: &Target, function: &Function) -> Result<(), Fault> {
    validate::structure(target, function).map(drop)
}

/// The buffers of the analyses.
#[derive(Default)]
pub(crate) struct Analyser {
    traits: validate::Traits,
    flow: Flow,
    lowering: lower::Lowering,
    code: Code,
    live: Liveness,
}

impl Analyser {
    /// One that takes the code as written: it makes nothing afresh, and folds only undefined values.
    pub fn literal() -> Self {
        let mut analyser = Self::default();
        analyser.lowering.is_literal = true;
        analyser
    }

    pub fn run(&mut self, target: &Target, function: &Function) -> Result<(), Fault> {
        self.traits = validate::structure(target, function)?;
        self.flow.compute(target, function);
        self.run_reordered(target, function)
    }

    /// Analyses the function of the last run, whose instructions may have moved within their blocks.
    pub fn run_reordered(&mut self, target: &Target, function: &Function) -> Result<(), Fault> {
        self.code.slack.clear();
        for is_thrifty in [false, true] {
            self.lowering.is_thrifty = is_thrifty;
            self.lowering.run(target, function, &self.flow, self.traits, &mut self.code)?;
            // Thousands of constants that are each live in thousands of blocks would take quadratic time.
            let has_many = !is_thrifty && self.code.recipes.len() > 256;
            let size = self.code.ops.len() + self.flow.blocks.len();
            let most = if has_many { (16 * size).min(limits::LIVE_INS) } else { usize::MAX };
            if self.live.compute(&self.flow, &mut self.code, most)? {
                break;
            }
        }
        if self.is_large() {
            self.live.free_buffers();
            self.code.visits = Default::default();
        }
        Ok(())
    }

    /// For bundles to add what they know to the last run.
    pub fn code_mut(&mut self) -> &mut Code {
        &mut self.code
    }

    /// As [`Facts::is_large`], for the last run.
    pub fn is_large(&self) -> bool {
        is_large(&self.code, &self.live)
    }

    /// The result of the last run, which was on this function.
    pub fn facts<'a>(
        &'a self,
        target: &'a Target,
        function: &'a Function,
        options: Options,
    ) -> Facts<'a> {
        // After a second return, only what was saved on entry is sure to be saved.
        let wraps = options.shrink_wrap && !self.code.returns_twice;
        let saves = if wraps { function.saves } else { Saves::OnEntry };
        let Self { flow, code, live, .. } = self;
        Facts {
            target,
            cells: &target.cells,
            function,
            flow,
            code,
            live,
            vars: &code.vars,
            classes: &target.cells.classes,
            usable: target.cells.outside(function.reserved),
            options,
            saves,
        }
    }
}

/// As [`Facts::is_large`]. The buffers then come to more than half a megabyte.
fn is_large(code: &Code, live: &Liveness) -> bool {
    code.ops.len() + live.entries.len() > 6000
}

/// A valid function and what is known of it.
pub(crate) struct Facts<'a> {
    pub target: &'a Target,
    pub cells: &'a CellMap,
    pub function: &'a Function,
    pub flow: &'a Flow,
    pub code: &'a Code,
    pub live: &'a Liveness,
    // These are looked at so often that one pointer less to follow shows.
    vars: &'a [VarInfo],
    classes: &'a [ClassCells],
    usable: &'a [Cells],
    pub options: Options,
    /// How much of the function's shrink wrapping is to be done.
    pub saves: Saves,
}

impl Facts<'_> {
    /// Whether each phase should free its buffers when it is done. Kept, those of a large function
    /// would add to the peak that later phases, and then the host, reach on it.
    #[inline]
    pub fn is_large(&self) -> bool {
        is_large(self.code, self.live)
    }

    #[inline]
    pub fn var(&self, var: Var) -> &VarInfo {
        at(self.vars, var)
    }

    #[inline]
    pub fn class(&self, class: Class) -> &ClassCells {
        at(self.classes, class)
    }

    /// The unreserved cells of a class.
    #[inline]
    pub fn usable(&self, class: Class) -> Cells {
        *at(self.usable, class)
    }

    /// What `edge` carries into `entry`, one of its successor's entries.
    #[inline]
    pub fn source(&self, edge: Edge, entry: Entry) -> Arg {
        let first = self.live.span(self.flow.edges[edge].to).start as usize;
        self.code.args(edge).get(entry.index() - first).copied().unwrap_or_else(|| {
            let var = self.live.entries[entry].var;
            Arg { var, view: self.var(var).class, fresh: false }
        })
    }

    /// Calls `visit` with each set that a variable must keep clear of to outlive `step`.
    #[inline]
    pub fn each_bar(&self, block: Block, step: &Step, mut visit: impl FnMut(Set)) {
        let instruction = self.function.instruction(step.inst);
        let mut visit = |set| (set != Set::EMPTY).then(|| visit(set));
        visit(instruction.clobbers);
        visit(instruction.pinned);
        if step.inst != self.function.terminator(block) {
            visit(self.function.instruction(Inst(step.inst.0 + 1)).pinned);
            return;
        }
        for set in self.flow.succs(block).flat_map(|edge| self.edge_bars(edge)) {
            visit(set);
        }
    }

    /// The cells in which a variable of `class` would not outlive `step`.
    #[inline]
    pub fn barred(&self, block: Block, step: &Step, class: Class) -> Cells {
        let mut cells = 0;
        if step.is_pinned {
            self.each_bar(block, step, |set| cells |= self.cells.covered(set, class));
        } else if step.is_barred {
            cells = self.cells.covered(self.function.instruction(step.inst).clobbers, class);
        }
        cells
    }

    /// The sets that whatever crosses `edge` must keep clear of.
    #[inline]
    pub fn edge_bars(&self, edge: Edge) -> [Set; 2] {
        let to = self.function.successor(edge);
        let clobbers = if let EdgeKind::Exceptional(set) = to.kind { set } else { Set::EMPTY };
        [clobbers, self.pinned_at_head(to.block)]
    }

    #[inline]
    pub fn pinned_at_head(&self, block: Block) -> Set {
        self.function.instruction(self.function.first_inst(block)).pinned
    }

    /// The cells of `bank` that cost a save and a restore to use.
    #[inline]
    pub fn callee_saved(&self, bank: Bank) -> Cells {
        self.cells.touched(self.function.callee_saved, bank)
    }

    /// The cost of getting `var` back into a register once it has left.
    #[inline]
    pub fn reload_cost(&self, var: Var) -> f32 {
        f32::from(self.var(var).remat.unwrap_or(self.target.costs().load))
    }
}
