//! Turns a function into [`Code`], and checks that each value is defined once, before its uses.
//!
//! Copies are folded here, so that two names for one value are one variable and can never
//! interfere. That includes copies to another width, when both classes have the same registers at
//! their own widths, and the parameters of a block with one predecessor.

use alloc::vec::Vec;

use super::code::{BlockCode, Name, Visit};
use super::validate::Traits;
use super::{Arg, Code, DEAD, Flow, Mode, Op, OpId, Spot, Step, StepId, Var, VarInfo};
use crate::allocation::Form;
use crate::error::{Fault, Problem, Site};
use crate::function::{Constraint, EdgeKind, Function, Kind, Operand, Role};
use crate::ids::{Block, Class, Id, Inst, Set, Span, Table, Value};
use crate::target::Target;
use crate::target::cells::Cells;
use crate::util::NONE;

#[derive(Default)]
pub(super) struct Lowering {
    /// For each variable, its latest visit.
    visit: Table<Var, u32>,
    is_arg: Table<Var, bool>,
    /// The distinct sets pinned anywhere that an instruction might be run again.
    pins: Vec<Set>,
    /// The stand-ins for the values that the current unreachable instruction uses.
    stand_ins: Vec<(Value, Var)>,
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
    /// Of the block in hand.
    first_call: Option<StepId>,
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
        self.visit.clear();
        self.pins.clear();
        code.vars.clear();
        code.steps.clear();
        code.ops.clear();
        code.params.clear();
        code.args.clear();
        code.visits.clear();
        code.forms.clear();
        code.forms.resize(function.all_insts().len(), Form::AsWritten);
        code.names.reset(function.values().len(), None);
        code.room.reset(target.cells.banks(), 0);
        code.blocks.reset(function.blocks().len(), BlockCode::default());
        code.edges.reset(function.all_edges().len(), Span::default());
        code.returns_twice = traits.returns_twice;
        let usable = target.cells.outside(function.reserved);
        let mut pass = Pass {
            target,
            function,
            flow,
            traits,
            code,
            buffers: self,
            usable,
            first_call: None,
            is_reachable: true,
        };
        if traits.pins {
            pass.collect_pins();
        }
        flow.order.iter().try_for_each(|&block| pass.block(block))?;
        pass.edges();
        Ok(())
    }
}

impl Pass<'_> {
    /// Notes the pins in force where edge code may go. Those at uses are seen as they come.
    fn collect_pins(&mut self) {
        for &block in &self.flow.order {
            let spot = |edge| self.flow.edges[edge].spot;
            let has_tail =
                self.flow.succs(block).any(|e| matches!(spot(e), Spot::Tail | Spot::Hard));
            let tail = has_tail.then(|| self.function.terminator(block));
            let insts = tail.into_iter().chain([self.function.first_inst(block)]);
            let pins = insts.map(|inst| self.function.instruction(inst).pinned);
            self.buffers.pins.extend(pins.filter(|&set| set != Set::EMPTY));
        }
        self.buffers.pins.sort_unstable();
        self.buffers.pins.dedup();
    }

    fn block(&mut self, block: Block) -> Result<(), Fault> {
        let function = self.function;
        let since = function.first_inst(block);
        self.is_reachable = self.flow.is_reachable(block);
        for (position, &param) in function.params(block).iter().enumerate() {
            let only_arg = match self.flow.preds(block) {
                &[edge] => self.code.names[function.args(edge)[position]],
                _ => None,
            };
            let class = function.class(param);
            let same = only_arg.map(|name| name.var).filter(|&var| self.can_fold(var, class));
            let var = same.unwrap_or_else(|| self.add_var(class, block, None));
            self.name(param, Name { var, block, since }).map_err(|p| (Site::Block(block), p))?;
        }
        let (start, first_op) = (self.code.steps.len(), self.code.ops.len());
        for inst in function.insts(block) {
            self.inst(block, inst)?;
        }
        self.code.blocks[block] = BlockCode {
            steps: Span::new(start, self.code.steps.len()),
            params: Span::default(),
            ops: Span::new(first_op, self.code.ops.len()),
            first_call: self.first_call.take(),
            inherits: self.flow.preds(block).len() == 1,
        };
        for edge in self.flow.succs(block) {
            for &arg in function.args(edge) {
                self.look_up(arg, block).map_err(|problem| (Site::Edge(edge), problem))?;
            }
        }
        Ok(())
    }

    #[inline]
    fn inst(&mut self, block: Block, inst: Inst) -> Result<(), Fault> {
        let (function, cells) = (self.function, &self.target.cells);
        let is_last = inst == function.terminator(block);
        let instruction = function.instruction(inst);
        let mut is_barred = cells.matters(instruction.clobbers);
        let is_call = is_barred && matches!(instruction.kind, Kind::Call | Kind::CallTwice);
        let pins = |inst| cells.matters(function.instruction(inst).pinned);
        if self.traits.pins {
            is_barred |= pins(inst) || !is_last && pins(Inst(inst.0 + 1));
        }
        if is_last {
            is_barred |= self.flow.succs(block).any(|edge| {
                let to = function.successor(edge);
                matches!(to.kind, EdgeKind::Exceptional(set) if cells.matters(set))
                    || self.traits.pins && pins(function.first_inst(to.block))
            });
        }
        let start = self.code.ops.len();
        let mut is_plain = !is_barred;
        if matches!(instruction.kind, Kind::Copy | Kind::Undef) && self.delete(block, inst)? {
            self.code.forms[inst.index()] = Form::Deleted;
        } else {
            is_plain &= self.operands(block, inst)? && instruction.kind != Kind::Copy;
        }
        let ops = Span::new(start, self.code.ops.len());
        if is_last || is_barred || ops.start != ops.end {
            let step = self.code.steps.add(Step { inst, ops, is_barred, is_call, is_plain });
            self.first_call = self.first_call.or(is_call.then_some(step));
        }
        Ok(())
    }

    /// Gives the result of a copy or an undef its variable, if the instruction is not needed.
    fn delete(&mut self, block: Block, inst: Inst) -> Result<bool, Fault> {
        let operands = self.function.operands(inst);
        let class = self.function.class(operands[0].value);
        let var = match operands.get(1) {
            Some(_) if !self.is_reachable => return Ok(false),
            Some(from) => {
                let var =
                    self.look_up(from.value, block).map_err(|p| (Site::Operand(inst, 1), p))?;
                let source = self.function.class(from.value);
                if !self.can_fold(var, class) || !self.is_same_register(source, class) {
                    return Ok(false);
                }
                var
            }
            None => self.add_undefined(class, block, Some(inst)),
        };
        self.name(operands[0].value, Name { var, block, since: Inst(inst.0 + 1) })
            .map_err(|problem| (Site::Operand(inst, 0), problem))?;
        Ok(true)
    }

    /// Whether a value of class `view` can be read wherever `var` may be, and the reverse.
    #[inline]
    fn can_fold(&self, var: Var, view: Class) -> bool {
        let (cells, own) = (&self.target.cells, self.code.vars[var].class);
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

    /// Adds an instruction's operands, and tells whether they are [plain](Step::is_plain).
    #[inline]
    fn operands(&mut self, block: Block, inst: Inst) -> Result<bool, Fault> {
        let operands = self.function.operands(inst);
        let (start, step) = (self.code.ops.len(), StepId::new(self.code.steps.len()));
        let (mut is_plain, mut defs, mut has_ties) = (true, 0, false);
        self.buffers.stand_ins.clear();
        for (position, operand) in operands.iter().enumerate() {
            let mut op = self.constrain(operands, operand, step);
            let at = |problem| (Site::Operand(inst, position), problem);
            if operand.role.is_def() {
                (defs, has_ties) = (defs + 1, has_ties | op.tie.is_some());
                op.var = self.add_var(
                    self.function.class(operand.value),
                    block,
                    Some(OpId::new(start + position)),
                );
                self.name(operand.value, Name { var: op.var, block, since: Inst(inst.0 + 1) })
                    .map_err(at)?;
            } else {
                self.read(&mut op, operand.value, block, inst).map_err(at)?;
            }
            is_plain &= matches!(op.role, Role::Use | Role::Def)
                & matches!(op.mode, Mode::Reg | Mode::Foldable)
                & !op.fresh
                & (self.code.vars[op.var].width == 1);
            self.code.ops.push(op);
        }
        for (position, operand) in (0..).zip(operands).take_while(|_| has_ties) {
            if let Constraint::Tied(source) = operand.constraint {
                self.code.ops[OpId::new(start + usize::from(source))].tie = Some(position);
            }
        }
        if let Some(cost) = self.function.instruction(inst).remat {
            self.offer_recipe(OpId::new(start), inst, cost);
        }
        Ok(is_plain && defs <= 1)
    }

    /// An operand with no variable yet.
    #[inline]
    fn constrain(&self, operands: &[Operand], operand: &Operand, step: StepId) -> Op {
        let (tie, constraint) = match operand.constraint {
            Constraint::Tied(to) => (Some(to), operands[usize::from(to)].constraint),
            constraint => (None, constraint),
        };
        let own = || self.function.class(operand.value);
        let (mode, class, allowed) = match constraint {
            Constraint::Class(class) => (Mode::Reg, class, self.usable[class.index()]),
            Constraint::Foldable(class) => (Mode::Foldable, class, self.usable[class.index()]),
            Constraint::Fixed(reg) => (Mode::Fixed, own(), self.target.cells.regs[reg]),
            Constraint::Any => (Mode::Any, own(), self.usable[own().index()]),
            Constraint::Stack | Constraint::Tied(_) => (Mode::Stack, own(), 0),
        };
        let (role, members) = (operand.role, &self.target.cells.classes[class]);
        let (var, bank) = (Var(NONE), members.bank);
        Op { allowed, var, next: DEAD, step, class, bank, tie, mode, role, fresh: false }
    }

    /// Links the use that is about to be added to the variable's earlier operands in the block.
    #[inline]
    fn read(&mut self, op: &mut Op, value: Value, block: Block, inst: Inst) -> Result<(), Problem> {
        let var = match self.code.names[value] {
            _ if !self.is_reachable => self.stand_in(value, block),
            Some(name) if name.block == block && name.since <= inst => name.var,
            Some(name) if name.block == block => return Err(Problem::UseBeforeDef(value)),
            _ => self.look_up(value, block)?,
        };
        op.var = var;
        if self.code.vars[var].remat.is_some() {
            self.check_recipe(var, self.function.instruction(inst).pinned);
            // A fixed register takes a move to fill, and a cheap recipe is no dearer.
            op.fresh =
                self.code.vars[var].is_undefined || op.mode == Mode::Fixed && self.is_cheap(var);
            if op.fresh {
                return Ok(());
            }
        }
        let id = OpId::new(self.code.ops.len());
        let Code { vars, ops, visits, .. } = &mut *self.code;
        let info = &mut vars[var];
        let last = if info.block == block {
            info.first = info.first.min(id);
            &mut info.last
        } else {
            let latest = &mut self.buffers.visit[var];
            if visits.get(*latest as usize).is_none_or(|visit| visit.block != block) {
                *latest = visits.len() as u32;
                visits.push(Visit { var, block, first: id, last: DEAD });
            }
            &mut visits[*latest as usize].last
        };
        if *last != DEAD {
            ops[*last].next = id;
        }
        *last = id;
        Ok(())
    }

    /// Nothing flows into an unreachable block, so what it uses is as good as undefined.
    #[cold]
    fn stand_in(&mut self, value: Value, block: Block) -> Var {
        if let Some(&(_, var)) = self.buffers.stand_ins.iter().find(|pair| pair.0 == value) {
            return var;
        }
        let var = self.add_undefined(self.function.class(value), block, None);
        self.buffers.stand_ins.push((value, var));
        var
    }

    /// Accepts a recipe if it can be run into any register, at any point where edge code goes.
    fn offer_recipe(&mut self, def: OpId, inst: Inst, cost: u8) {
        let (cells, op) = (&self.target.cells, &self.code.ops[def]);
        let info = &mut self.code.vars[op.var];
        let clobbers = self.function.instruction(inst).clobbers;
        let anywhere = op.allowed == self.usable[info.class.index()]
            && (info.width == 1 || cells.classes[info.class].is_within(op.class));
        if anywhere
            && !cells.matters(clobbers)
            && !self.buffers.pins.iter().any(|&pinned| cells.overlap(clobbers, pinned))
        {
            (info.remat, info.recipe) = (Some(cost), Some(inst));
        }
    }

    /// Withdraws a recipe that would destroy what is `pinned` at one of its uses.
    fn check_recipe(&mut self, var: Var, pinned: Set) {
        if self.target.cells.overlap(self.recipe_clobbers(var), pinned) {
            (self.code.vars[var].remat, self.code.vars[var].recipe) = (None, None);
        }
    }

    fn recipe_clobbers(&self, var: Var) -> Set {
        self.code.vars[var]
            .recipe
            .map_or(Set::EMPTY, |inst| self.function.instruction(inst).clobbers)
    }

    /// Whether making `var` again is as good as a move, and can be done anywhere.
    fn is_cheap(&self, var: Var) -> bool {
        self.code.vars[var].remat.is_some_and(|cost| cost <= self.target.costs().copy)
            && (!self.traits.pins || self.recipe_clobbers(var) == Set::EMPTY)
    }

    #[inline(always)]
    fn add_var(&mut self, class: Class, block: Block, def: Option<OpId>) -> Var {
        let cells = &self.target.cells.classes[class];
        self.code.room[cells.bank] |= self.usable[class.index()];
        self.buffers.visit.push(NONE);
        self.code.vars.add(VarInfo {
            class,
            bank: cells.bank,
            width: cells.width as u8,
            remat: None,
            is_undefined: false,
            block,
            def,
            recipe: None,
            first: DEAD,
            last: def.unwrap_or(DEAD),
        })
    }

    fn add_undefined(&mut self, class: Class, block: Block, recipe: Option<Inst>) -> Var {
        let var = self.add_var(class, block, None);
        let info = &mut self.code.vars[var];
        (info.remat, info.recipe, info.is_undefined) = (Some(0), recipe, true);
        var
    }

    #[inline]
    fn name(&mut self, value: Value, name: Name) -> Result<(), Problem> {
        self.code.names[value].replace(name).map_or(Ok(()), |_| Err(Problem::DefinedTwice(value)))
    }

    #[inline]
    fn look_up(&self, value: Value, block: Block) -> Result<Var, Problem> {
        match self.code.names[value] {
            Some(name) if self.flow.dominates(name.block, block) => Ok(name.var),
            _ => Err(Problem::UseBeforeDef(value)),
        }
    }

    /// Lists the parameters that are needed, and each edge's arguments for them.
    fn edges(&mut self) {
        let (function, flow) = (self.function, self.flow);
        let var_of = |code: &Code, value| code.names[value].expect("defined by now").var;
        self.buffers.is_arg.reset(self.code.vars.len(), false);
        let blocks =
            flow.order[..flow.reachable].iter().filter(|&&b| !function.params(b).is_empty());
        for &edge in blocks.clone().flat_map(|&block| flow.preds(block)) {
            function
                .args(edge)
                .iter()
                .for_each(|&a| self.buffers.is_arg[var_of(self.code, a)] = true);
        }
        for &block in blocks {
            let is_needed = |pass: &Self, param| {
                let var = var_of(pass.code, param);
                let info = &pass.code.vars[var];
                let visited = pass.buffers.visit[var] != NONE;
                info.block == block && (info.last != DEAD || visited || pass.buffers.is_arg[var])
            };
            let start = self.code.params.len();
            for &param in function.params(block) {
                if is_needed(self, param) {
                    self.code.params.push(var_of(self.code, param));
                }
            }
            self.code.blocks[block].params = Span::new(start, self.code.params.len());
            self.code.blocks[block].inherits &= start == self.code.params.len();
            for &edge in flow.preds(block) {
                let start = self.code.args.len();
                for (&arg, &param) in function.args(edge).iter().zip(function.params(block)) {
                    if is_needed(self, param) {
                        let var = var_of(self.code, arg);
                        // A constant made in this very block is best left where the host put it.
                        let distant = self.code.vars[var].block != flow.edges[edge].from;
                        let fresh =
                            self.code.vars[var].is_undefined || distant && self.is_cheap(var);
                        self.code.args.push(Arg { var, view: function.class(arg), fresh });
                    }
                }
                self.code.edges[edge] = Span::new(start, self.code.args.len());
            }
        }
    }
}
