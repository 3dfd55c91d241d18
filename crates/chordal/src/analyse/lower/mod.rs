//! Turns a function into [`Code`], and checks that each value is defined once, before its uses.
//!
//! Copies are folded here, so that two names for one value are one variable and can never
//! interfere. That includes copies to another width, when both classes have the same registers at
//! their own widths, and the parameters of a block with one predecessor.

mod constants;
mod edges;

use alloc::vec::Vec;
use core::hint::select_unpredictable as select;

use super::code::{BlockCode, Name, Visit};
use super::flow::BlockInfo;
use super::shape::Shape;
use super::validate::Traits;
use super::{Code, DEAD, Flow, LIVE_OUT, Mode, Op, OpId, Step, StepId, Var, VarInfo};
use crate::allocation::Form;
use crate::error::{Fault, Problem, Site};
use crate::function::{Constraint, EdgeKind, Function, Kind, Operand, Role};
use crate::ids::{Block, Class, Id, Inst, Set, Span, Table, Value, at};
use crate::target::Target;
use crate::target::cells::{Cells, ClassCells};
use crate::util::PushIf;

#[derive(Default)]
pub(super) struct Lowering {
    /// See [`Analyser::literal`](super::Analyser::literal).
    pub is_literal: bool,
    /// A constant is made afresh for each use in another block.
    pub is_thrifty: bool,
    /// Reachable blocks come first, and have no more variables than values.
    is_arg: Table<Var, bool>,
    /// The positions of the needed parameters of the block in hand.
    needed: Vec<usize>,
    /// The distinct sets pinned anywhere that an instruction might be run again.
    pins: Vec<Set>,
}

/// What a step needs to know of its operands.
#[derive(Default)]
struct Summary {
    /// A bit for each definition, if the operands are few.
    defs: u32,
    /// One of them keeps the step from being [plain](Step::is_plain).
    is_special: bool,
    is_choosy: bool,
}

struct Pass<'a> {
    target: &'a Target,
    function: &'a Function,
    flow: &'a Flow,
    traits: Traits,
    code: &'a mut Code,
    buffers: &'a mut Lowering,
    /// The unreserved cells of each class.
    usable: &'a [Cells],
    classes: &'a [ClassCells],
    blocks: &'a [BlockInfo],
    /// The block in hand, to which the remaining fields belong.
    block: Block,
    /// Its number in the dominator tree.
    number: u32,
    first_op: OpId,
    is_reachable: bool,
}

impl Lowering {
    pub fn run(
        &mut self,
        target: &Target,
        function: &Function,
        flow: &Flow,
        traits: Traits,
        code: &mut Code,
    ) -> Result<(), Fault> {
        self.pins.clear();
        self.is_arg.reset(function.values().len(), false);
        code.vars.clear_for(function.values().len());
        code.steps.clear_for(function.all_insts().len());
        code.ops.clear_for(function.all_operands().len());
        code.params.clear();
        code.args.clear();
        code.visits.clear();
        code.visits.reserve(function.all_operands().len() / 4 + function.all_args().len());
        code.recipes.clear();
        code.forms.clear();
        code.forms.resize(function.all_insts().len(), Form::AsWritten);
        code.names.reset(function.values().len(), None);
        code.room.reset(target.cells.banks(), 0);
        code.blocks.reset(function.blocks().len(), BlockCode::default());
        code.edges.reset(function.all_edges().len(), Span::default());
        code.returns_twice = traits.returns_twice;
        code.has_parts = traits.has_parts;
        let usable = target.cells.outside(function.reserved);
        let mut pass = Pass {
            target,
            function,
            flow,
            traits,
            code,
            buffers: self,
            usable,
            classes: &target.cells.classes,
            blocks: &flow.blocks,
            block: Block(0),
            number: 0,
            first_op: OpId(0),
            is_reachable: true,
        };
        if traits.pins {
            pass.collect_pins();
        }
        flow.order.iter().try_for_each(|&block| pass.block(block))?;
        pass.close_visits();
        pass.edges();
        Ok(())
    }
}

impl Pass<'_> {
    fn block(&mut self, block: Block) -> Result<(), Fault> {
        let (function, flow) = (self.function, self.flow);
        let (since, last) = (function.first_inst(block), function.terminator(block));
        (self.block, self.number) = (block, flow.blocks[block].dominated.start);
        (self.first_op, self.is_reachable) =
            (OpId::new(self.code.ops.len()), flow.is_reachable(block));
        for (position, &param) in function.params(block).iter().enumerate() {
            let only_arg = match flow.preds(block) {
                &[edge] => self.code.names[function.args(edge)[position]],
                _ => None,
            };
            let class = function.class(param);
            let same = only_arg.map(|name| name.var).filter(|&var| self.can_fold(var, class));
            let var = same.unwrap_or_else(|| self.add_var(class, None));
            self.name(param, var, since, Site::Block(block))?;
        }
        let (start, mut past_call, mut is_idle) = (self.code.steps.len(), DEAD, false);
        for inst in function.insts(block) {
            let instruction = function.instruction(inst);
            let is_pinned = self.is_pinned(inst, inst == last);
            let is_barred = is_pinned || self.target.cells.matters(instruction.clobbers);
            let is_call = is_barred
                && matches!(instruction.kind, Kind::Call | Kind::CallTwice)
                && self.target.cells.matters(instruction.clobbers);
            let first_op = self.code.ops.len();
            let mut summary = Summary::default();
            if matches!(instruction.kind, Kind::Copy | Kind::Undef) && self.delete(inst)? {
                self.code.forms[inst.index()] = Form::Deleted;
            } else {
                summary = self.operands(inst)?;
                summary.is_special |= instruction.kind == Kind::Copy;
                if let Some(cost) = instruction.remat {
                    self.offer_recipe(OpId::new(first_op), inst, cost);
                }
            }
            let ops = Span::new(first_op, self.code.ops.len());
            let shape = Shape::of(ops.range().len(), summary.defs);
            let (is_plain, is_choosy) =
                (shape.fits & !summary.is_special & !is_barred, summary.is_choosy);
            is_idle = !is_barred & (ops.start == ops.end);
            let step = Step {
                inst,
                ops,
                first_place: function.operand_range(inst).start as u32,
                is_barred,
                is_pinned,
                is_call,
                is_plain,
                is_choosy,
                shape,
            };
            self.code.steps.push_if(step, (inst == last) | !is_idle);
            if is_call {
                past_call = past_call.min(OpId(ops.end));
            }
        }
        self.code.blocks[block] = BlockCode {
            steps: Span::new(start, self.code.steps.len()),
            params: Span::default(),
            ops: Span::new(self.first_op.index(), self.code.ops.len()),
            past_call,
            inherits: flow.preds(block).len() == 1,
            ends_idly: is_idle,
        };
        for edge in flow.succs(block) {
            for &arg in function.args(edge) {
                let var = self.look_up(arg).ok_or_else(|| undefined(Site::Edge(edge), arg))?;
                self.buffers.is_arg[var] = true;
            }
        }
        Ok(())
    }

    /// As [`Step::is_pinned`].
    #[inline]
    fn is_pinned(&self, inst: Inst, is_last: bool) -> bool {
        let (function, cells) = (self.function, &self.target.cells);
        let pins = |inst| self.traits.pins && cells.matters(function.instruction(inst).pinned);
        let bars = |edge| {
            let to = function.successor(edge);
            matches!(to.kind, EdgeKind::Exceptional(set) if cells.matters(set))
                || pins(function.first_inst(to.block))
        };
        let is_barred_behind = || match is_last {
            true => self.flow.succs(self.block).any(bars),
            false => pins(Inst(inst.0 + 1)),
        };
        (self.traits.pins | self.traits.throws) && (pins(inst) || is_barred_behind())
    }

    /// Gives the result of a copy or an undef its variable, if the instruction is not needed.
    fn delete(&mut self, inst: Inst) -> Result<bool, Fault> {
        let operands = self.function.operands(inst);
        let class = self.function.class(operands[0].value);
        let var = match operands.get(1) {
            Some(_) if !self.is_reachable => return Ok(false),
            Some(from) => {
                let var = self.look_up(from.value);
                let var = var.ok_or_else(|| undefined(Site::Operand(inst, 1), from.value))?;
                let source = self.function.class(from.value);
                if !self.can_fold(var, class) || !self.is_same_register(source, class) {
                    return Ok(false);
                }
                var
            }
            None => self.add_undefined(class, Some(inst)),
        };
        self.name(operands[0].value, var, Inst(inst.0 + 1), Site::Operand(inst, 0))?;
        Ok(true)
    }

    /// Whether a value of class `view` can be read wherever `var` may be, and the reverse.
    #[inline]
    fn can_fold(&self, var: Var, view: Class) -> bool {
        let (cells, own) = (&self.target.cells, self.code.vars[var].class);
        if self.buffers.is_literal {
            return own == view && self.code.vars[var].is_undefined;
        }
        let (a, b) = (&cells.classes[own], &cells.classes[view]);
        let usable = |class: Class| self.usable[class.index()];
        own == view
            || a.bank == b.bank
                && usable(own) == usable(view)
                && (a.width == 1 && b.width == 1 || a.shape == b.shape)
                && self.target.class(own).uncopyable == self.target.class(view).uncopyable
    }

    /// Whether a register of class `from` that holds a value holds its copy in class `to` as well.
    #[inline]
    fn is_same_register(&self, from: Class, to: Class) -> bool {
        let cells = &self.target.cells;
        let bank = cells.classes[to].bank;
        from == to || cells.has_views[bank] && self.traits.uneven_banks & bank.bit() == 0
    }

    /// Adds an instruction's operands.
    #[inline]
    fn operands(&mut self, inst: Inst) -> Result<Summary, Fault> {
        let operands = self.function.operands(inst);
        let (start, step) = (self.code.ops.len(), StepId::new(self.code.steps.len()));
        let first_var = Var::new(self.code.vars.len());
        let (mut is_plain, mut is_choosy, mut defs, mut ties) = (true, false, 0, 0..0);
        for (position, operand) in operands.iter().enumerate() {
            let Operand { value, role, constraint } = *operand;
            let (mut mode, mut tie) = (Mode::Reg, None);
            let (class, allowed) = if let Constraint::Class(class) = constraint {
                (class, *at(self.usable, class))
            } else {
                let mut constraint = constraint;
                if let Constraint::Tied(to) = constraint {
                    (tie, constraint) = (Some(to), operands[usize::from(to)].constraint);
                    ties = if ties.is_empty() { position } else { ties.start }..position + 1;
                }
                let (class, allowed);
                (mode, class, allowed) = self.constrain(value, constraint);
                is_plain &= matches!(constraint, Constraint::Class(_) | Constraint::Foldable(_));
                (class, allowed)
            };
            let (id, next) = (OpId::new(self.code.ops.len()), DEAD);
            let op = |var, bank, fresh| Op {
                allowed,
                var,
                next,
                step,
                class,
                bank,
                tie,
                mode,
                role,
                fresh,
            };
            let site = Site::Operand(inst, position);
            if role.is_def() {
                let own = self.function.class(value);
                let (var, &ClassCells { bank, width, .. }) =
                    (self.add_var(own, Some(id)), at(self.classes, own));
                self.name(value, var, Inst(inst.0 + 1), site)?;
                self.code.ops.push(op(var, bank, false));
                defs |= 1 << (position % 32);
                is_plain &= (role == Role::Def) & (width == 1);
                continue;
            }
            let var = match self.look_up(value) {
                // The instruction's own results do not exist yet.
                Some(var) if var < first_var && self.is_reachable => var,
                _ if self.is_reachable => return Err(undefined(site, value)),
                _ => self.stand_in(inst, value, start),
            };
            let VarInfo { class: own, bank, width, remat, .. } = self.code.vars[var];
            is_plain &= (role == Role::Use) & (width == 1);
            is_choosy |= allowed != *at(self.usable, own);
            let fresh = remat.is_some() && self.is_fresh(var, mode, inst);
            self.code.ops.push(op(var, bank, fresh));
            if fresh {
                is_plain = false;
            } else {
                self.link(var, id);
            }
        }
        for position in ties {
            if let Constraint::Tied(source) = operands[position].constraint {
                self.code.ops[OpId::new(start + usize::from(source))].tie = Some(position as u16);
            }
        }
        Ok(Summary { defs, is_special: !is_plain, is_choosy })
    }

    /// The mode, class and cells of an operand of `value` that is not tied.
    #[inline]
    fn constrain(&self, value: Value, constraint: Constraint) -> (Mode, Class, Cells) {
        let own = || self.function.class(value);
        match constraint {
            Constraint::Class(class) => (Mode::Reg, class, self.usable[class.index()]),
            Constraint::Foldable(class) => (Mode::Foldable, class, self.usable[class.index()]),
            Constraint::Fixed(reg) => (Mode::Fixed, own(), self.target.cells.regs[reg]),
            Constraint::Part(_) => (Mode::Reg, own(), self.usable[own().index()]),
            Constraint::Any => (Mode::Any, own(), self.usable[own().index()]),
            Constraint::Stack | Constraint::Tied(_) => (Mode::Stack, own(), 0),
        }
    }

    /// Links a use to the variable's earlier operands in the block.
    ///
    /// Until [`close_visits`](Self::close_visits), a variable's `first` and `last` are of all blocks
    /// so far, and a visit's `last` is the variable's last operand before it.
    #[inline]
    fn link(&mut self, var: Var, id: OpId) {
        let Code { vars, ops, visits, .. } = &mut *self.code;
        let info = &mut vars[var];
        let last = core::mem::replace(&mut info.last, id);
        info.first = info.first.min(id);
        let is_near = (last >= self.first_op) & (last != DEAD);
        ops[select(is_near, last, id)].next = select(is_near, id, DEAD);
        let visit = Visit { var, block: self.block, first: id, last };
        visits.push_if(visit, !is_near & (info.block != self.block));
    }

    /// Hands each visit its own last operand, and each variable those of its own block.
    fn close_visits(&mut self) {
        for visit in self.code.visits.iter_mut().rev() {
            let info = &mut self.code.vars[visit.var];
            core::mem::swap(&mut visit.last, &mut info.last);
            info.first = if info.first == visit.first { LIVE_OUT } else { info.first };
        }
    }

    /// Nothing flows into an unreachable block, so what it uses is as good as undefined.
    /// The instruction's operands so far start at `start`.
    #[cold]
    fn stand_in(&mut self, inst: Inst, value: Value, start: usize) -> Var {
        let mut earlier =
            self.function.operands(inst).iter().zip(&self.code.ops.as_slice()[start..]);
        let same = earlier.find(|(operand, _)| operand.value == value && !operand.role.is_def());
        same.map(|(_, op)| op.var)
            .unwrap_or_else(|| self.add_undefined(self.function.class(value), None))
    }

    #[inline(always)]
    fn add_var(&mut self, class: Class, def: Option<OpId>) -> Var {
        let cells = at(self.classes, class);
        self.code.room[cells.bank] |= at(self.usable, class);
        self.code.vars.add(VarInfo {
            class,
            bank: cells.bank,
            width: cells.width as u8,
            remat: None,
            is_undefined: false,
            block: self.block,
            def,
            recipe: None,
            first: DEAD,
            last: def.unwrap_or(DEAD),
        })
    }

    fn add_undefined(&mut self, class: Class, recipe: Option<Inst>) -> Var {
        let var = self.add_var(class, None);
        let info = &mut self.code.vars[var];
        (info.remat, info.recipe, info.is_undefined) = (Some(0), recipe, true);
        var
    }

    #[inline(always)]
    fn name(&mut self, value: Value, var: Var, since: Inst, site: Site) -> Result<(), Fault> {
        match self.code.names[value].replace(Name { var, block: self.block, since }) {
            None => Ok(()),
            Some(_) => Err((site, Problem::DefinedTwice(value))),
        }
    }

    /// The variable of a value, if it has been defined in the current block or one that dominates it.
    #[inline]
    fn look_up(&self, value: Value) -> Option<Var> {
        let name = self.code.names[value].as_ref()?;
        let Span { start, end } = at(self.blocks, name.block).dominated;
        (self.number.wrapping_sub(start) < end - start).then_some(name.var)
    }
}

#[cold]
fn undefined(site: Site, value: Value) -> Fault {
    (site, Problem::UseBeforeDef(value))
}
