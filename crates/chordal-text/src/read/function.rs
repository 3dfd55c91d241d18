//! Turns a function's lines into a [`Function`].
//!
//! A value's class and a block's label may come after their first use, so the lines are gathered
//! first and the function is built at `end`.

use std::borrow::Cow;

use chordal::{
    Block, Callee, Class, Constraint, EdgeKind, Form, Function, Home, Id, Inst, Instruction,
    Operand, Successor, Target, Value, Waiver,
};
use foldhash::HashMap;

use super::cursor::{Cursor, Name};
use super::directive::Declaration;
use super::groups::Groups;
use super::instruction::{self, Mention, Reference};
use super::line::{self, Item};
use super::target::Scope;
use crate::source::{Error, Result, Span};
use crate::syntax::implied_kind;
use crate::{ParsedFunction, SourceLine};

/// Stands for the class of an operand's value until that is known. No target has this many.
const OWN_CLASS: Class = Class(u16::MAX);

/// A call to make on the [`Function`].
enum Step<'a> {
    Block(Option<f32>),
    Param(Value),
    /// With the number of its operands.
    Inst(Instruction, usize),
    Edge(Box<(Name<'a>, Successor, Vec<Value>)>),
}

struct Reader<'s, 'a> {
    target: &'s Target,
    scope: &'s Scope,
    parsed: ParsedFunction<'a>,
    values: HashMap<Cow<'a, str>, Value>,
    classes: Vec<Option<Class>>,
    blocks: HashMap<Cow<'a, str>, Block>,
    steps: Vec<Step<'a>>,
    operands: Vec<Operand>,
    groups: Groups<'a>,
    /// The position of the first instruction after the last `{`.
    opened: usize,
    /// The file and the number of the last `.line`.
    source: (Option<Cow<'a, str>>, u32),
}

/// Reads from `function` to `end`.
pub fn read<'a>(
    cursor: &mut Cursor<'a>,
    target: &Target,
    scope: &Scope,
) -> Result<ParsedFunction<'a>> {
    if !cursor.eat_keyword("function") {
        return Err(cursor.expected("`function` or `set`"));
    }
    let header = line::header(cursor)?;
    let mut parsed = ParsedFunction::default();
    parsed.source.function = header.name.span.clone();
    parsed.function.name = header.name.text.to_string();
    parsed.function.reserved = scope.set(&header.reserved)?;
    parsed.function.callee_saved = scope.set(&header.callee_saved)?;
    parsed.function.saves = header.saves;
    parsed.function.links.linkage = header.linkage;
    parsed.function.links.overhead = scope.set(&header.overhead)?;
    if let Some((regs, price)) = &header.waiver {
        parsed.function.links.waiver = Some(Waiver { regs: scope.set(regs)?, price: *price });
    }
    let (values, classes, blocks, steps, operands, groups, source) = Default::default();
    let mut reader = Reader {
        target,
        opened: 0,
        scope,
        parsed,
        values,
        classes,
        blocks,
        steps,
        operands,
        groups,
        source,
    };
    line::body(cursor, &header, |item, span| reader.take(item, span))?;
    if target.classes().is_empty() && !reader.values.is_empty() {
        return Err(header.name.error("the function has values, but the target has no classes"));
    }
    let parsed = reader.finish()?;
    if header.has_variables { super::variables::into_ssa(parsed) } else { Ok(parsed) }
}

impl<'a> Reader<'_, 'a> {
    fn take(&mut self, item: Item<'_, 'a>, span: Span) -> Result<()> {
        if self.blocks.is_empty() && matches!(item, Item::Inst(_) | Item::Edge(_)) {
            self.start_block(Name { text: "entry".into(), span: span.clone() }, None, &span)?;
        }
        match item {
            Item::Declaration(declaration) => self.declare(declaration, &span)?,
            Item::Block { label, params, frequency } => {
                self.start_block(label, frequency, &span)?;
                let params = self.values(&params)?;
                self.steps.extend(params.into_iter().map(Step::Param));
            }
            Item::Inst(inst) => self.inst(inst, span)?,
            Item::Edge(edge) => {
                let kind = match &edge.kind {
                    line::EdgeKind::Splittable => EdgeKind::Splittable,
                    line::EdgeKind::Unsplittable => EdgeKind::Unsplittable,
                    line::EdgeKind::Exceptional(set) => EdgeKind::Exceptional(self.scope.set(set)?),
                };
                let successor = Successor { kind, weight: edge.weight, ..Successor::default() };
                let args = self.values(&edge.args)?;
                self.steps.push(Step::Edge(Box::new((edge.block, successor, args))));
                self.parsed.source.edges.push(span);
            }
            Item::Answers(more) => {
                self.parsed.function.bundles.answers.get_or_insert_default().extend(more)
            }
            Item::Open => self.opened = self.parsed.source.insts.len(),
            Item::Close => {
                let members = self.opened..self.parsed.source.insts.len();
                self.parsed.function.bundles.list.extend(super::bundles::bundle(members));
            }
            Item::Note(_) => return Err(only_in_results(&span)),
        }
        Ok(())
    }

    fn declare(&mut self, declaration: Declaration<'a>, span: &Span) -> Result<()> {
        match declaration {
            Declaration::Group(line) => self.groups.declare(&line, self.scope)?,
            Declaration::Watch(mentions) => {
                let values = self.values(&mentions)?;
                self.parsed.function.watched.extend(values);
            }
            Declaration::References(mentions) => {
                let values = self.values(&mentions)?;
                self.parsed.function.references.extend(values);
            }
            Declaration::Home(slot, shape, mentions) => {
                let (values, homes) = (self.values(&mentions)?, &mut self.parsed.function.homes);
                if slot.index() != homes.len() {
                    let message = format!("homes are declared in order: [{}] is next", homes.len());
                    return Err(Error::new(span, message));
                }
                homes.push(Home { shape, values });
            }
            Declaration::Line(line, file) => {
                self.source = (file.map(|file| file.text).or(self.source.0.take()), line);
                if line != 0 && self.source.0.is_none() {
                    return Err(Error::new(span, "the first `.line` of a function names its file"));
                }
            }
        }
        Ok(())
    }

    fn start_block(&mut self, label: Name<'a>, frequency: Option<f32>, span: &Span) -> Result<()> {
        if self.blocks.insert(label.text.clone(), Block::new(self.blocks.len())).is_some() {
            return Err(label.error(format!("there is already a block `{}`", label.text)));
        }
        self.parsed.names.blocks.push(label.text);
        self.parsed.source.blocks.push(span.clone());
        self.steps.push(Step::Block(frequency));
        Ok(())
    }

    fn value(&mut self, mention: &Mention<'a>) -> Result<Value> {
        let name = &mention.value.text;
        let value = *self.values.entry(name.clone()).or_insert_with(|| {
            self.parsed.names.values.push(name.clone());
            self.classes.push(None);
            Value::new(self.classes.len() - 1)
        });
        if let Some(label) = &mention.class {
            let class = self.scope.classes.get(label)?;
            if *self.classes[value.index()].get_or_insert(class) != class {
                return Err(label.error(format!("`%{name}` already has another class")));
            }
        }
        Ok(value)
    }

    fn values(&mut self, mentions: &[Mention<'a>]) -> Result<Vec<Value>> {
        mentions.iter().map(|mention| self.value(mention)).collect()
    }

    fn inst(&mut self, inst: &instruction::Inst<'a>, span: Span) -> Result<()> {
        if inst.form != Form::AsWritten {
            return Err(only_in_results(&span));
        }
        if let Some(Step::Edge(_)) = self.steps.last() {
            let message = "a block's edges come last; this instruction needs a label before it";
            return Err(Error::new(&span, message));
        }
        let id = Inst::new(self.parsed.source.insts.len());
        if let Some(callee) = &inst.callee {
            self.parsed
                .function
                .links
                .callees
                .push(Callee { inst: id, name: callee.text.to_string() });
        }
        self.parsed.function.safepoints.extend(inst.is_safepoint.then_some(id));
        if let (Some(file), Ok(line)) = (&self.source.0, self.source.1.try_into()) {
            self.parsed.names.lines.resize(id.index(), None);
            self.parsed.names.lines.push(Some(SourceLine { file: file.clone(), line }));
        }
        let slots = inst.slots.unwrap_or_else(|| self.target.issue_slots(&inst.mnemonic.text));
        if slots != 0 {
            self.parsed.function.bundles.slots.resize(id.index(), 0);
            self.parsed.function.bundles.slots.push(slots);
        }
        self.parsed.source.insts.push((span, self.operands.len()));
        for (position, operand) in inst.operands.iter().enumerate() {
            operand.variables.iter().for_each(|variable| self.groups.bind(variable, id, position));
            if operand.place.is_some() {
                return Err(only_in_results(&operand.span));
            }
            let value = self.value(&operand.mention)?;
            let constraint = self.constraint(&operand.constraint, inst)?;
            self.operands.push(Operand { value, role: operand.role, constraint });
            self.parsed.source.operands.push(operand.span.clone());
        }
        let instruction = Instruction {
            kind: inst.kind.unwrap_or_else(|| implied_kind(&inst.mnemonic.text)),
            clobbers: self.scope.set(&inst.clobbers)?,
            pinned: self.scope.set(&inst.pinned)?,
            remat: inst.remat,
            commutes: inst.commutes.as_ref().map(|other| position(other, inst)).transpose()?,
            untied: inst.untied,
            needs_frame: inst.needs_frame,
        };
        self.steps.push(Step::Inst(instruction, inst.operands.len()));
        self.parsed.names.mnemonics.push(inst.mnemonic.text.clone());
        Ok(())
    }

    fn constraint(
        &self,
        given: &instruction::Constraint<'_>,
        inst: &instruction::Inst<'_>,
    ) -> Result<Constraint> {
        let class = |label: &Option<Name<'_>>| {
            label.as_ref().map_or(Ok(OWN_CLASS), |label| self.scope.classes.get(label))
        };
        Ok(match given {
            instruction::Constraint::Class(label) => Constraint::Class(class(label)?),
            instruction::Constraint::Foldable(label) => Constraint::Foldable(class(label)?),
            instruction::Constraint::Fixed(label) => Constraint::Fixed(self.scope.regs.get(label)?),
            &instruction::Constraint::Part(offset) => Constraint::Part(offset),
            instruction::Constraint::Any => Constraint::Any,
            instruction::Constraint::Stack => Constraint::Stack,
            instruction::Constraint::Tied(other) => Constraint::Tied(position(other, inst)?),
        })
    }

    fn finish(mut self) -> Result<ParsedFunction<'a>> {
        let function = &mut self.parsed.function;
        function.groups = self.groups.all;
        for class in self.classes {
            function.add_value(class.unwrap_or_default());
        }
        self.operands.iter_mut().for_each(|operand| settle_class(operand, function));
        let mut operands = self.operands.into_iter();
        for step in self.steps {
            match step {
                Step::Block(frequency) => _ = function.add_block(frequency),
                Step::Param(value) => function.add_param(value),
                Step::Inst(instruction, count) => {
                    function.add_inst(instruction, operands.by_ref().take(count));
                }
                Step::Edge(edge) => {
                    let (label, successor, args) = *edge;
                    let unknown = || label.error(format!("there is no block `{}`", label.text));
                    let block = *self.blocks.get(&label.text).ok_or_else(unknown)?;
                    function.add_edge(Successor { block, ..successor }, args);
                }
            }
        }
        Ok(self.parsed)
    }
}

fn settle_class(operand: &mut Operand, function: &Function) {
    if let Constraint::Class(class) | Constraint::Foldable(class) = &mut operand.constraint
        && *class == OWN_CLASS
    {
        *class = function.class(operand.value);
    }
}

/// The position of the operand that `reference` names. A value stands for its first use.
fn position(reference: &Reference<'_>, inst: &instruction::Inst<'_>) -> Result<u16> {
    let (position, span) = match reference {
        Reference::Position(position, span) => (*position as usize, span),
        Reference::Value(value) => {
            let reads = |operand: &instruction::Operand<'_>| {
                !operand.role.is_def() && operand.mention.value.text == value.text
            };
            let unused = || value.error(format!("the instruction does not use `%{}`", value.text));
            (inst.operands.iter().position(reads).ok_or_else(unused)?, &value.span)
        }
    };
    position.try_into().map_err(|_| Error::new(span, "an operand's position is at most 65535"))
}

fn only_in_results(span: &Span) -> Error {
    Error::new(
        span,
        "places, forms and edits belong in a result, and this file is read as an input",
    )
}
