//! Puts a function whose values are assigned many times into SSA form.
//!
//! Each such *variable* gets a parameter in every block that it is live into, and then those are
//! removed that merge only one value (Aycock and Horspool 2000). That needs no dominators, and leaves
//! the fewest parameters unless a loop has several entries.

use alloc::vec::Vec;

use super::Function;
use crate::error::{Error, Fault, Problem, Site};
use crate::ids::{Block, Edge, Id, Span, Table, Value};
use crate::util::NONE;

/// Makes SSA form, for hosts that have variables instead.
///
/// Build a [`Function`] as usual, but define a value as often as you like, and leave out the block
/// parameters. The result has the same blocks, instructions, operands and edges under the same ids,
/// so its [`Allocation`](crate::Allocation) is one of your function too.
///
/// ```
/// use chordal::*;
///
/// let (int, plain) = (Constraint::Class(Class(0)), Instruction::default());
/// let to = |block| Successor { block: Block(block), ..Successor::default() };
///
/// // n = …; do n = n - 1; while (n); return
/// let mut function = Function::default();
/// let n = function.add_value(Class(0));
/// function.add_block(None);
/// function.add_inst(plain, [Operand::write(n, int)]);
/// function.add_edge(to(1), []);
/// let body = function.add_block(None);
/// function.add_inst(plain, [Operand::write(n, Constraint::Tied(1)), Operand::read(n, int)]);
/// function.add_edge(to(1), []);
/// function.add_edge(to(2), []);
/// function.add_block(None);
/// function.add_inst(Instruction { kind: Kind::Return, ..plain }, []);
///
/// let mut builder = SsaBuilder::default();
/// let &[counter] = builder.build(&function)?.params(body) else { panic!() };
/// assert_eq!(builder.variable(counter), n);
/// # Ok::<(), Error>(())
/// ```
#[derive(Default)]
pub struct SsaBuilder {
    ssa: Function,
    variables: Table<Value, Value>,
    /// Each edge out of a reachable block, after its successor and its source. Sorted.
    entries: Vec<(Block, Block, Edge)>,
    /// Each block's position in a postorder, if it is reachable.
    ranks: Table<Block, u32>,
    mentions: Vec<Mention>,
    marks: Table<Block, Mark>,
    /// The blocks that the variable in hand is live into.
    live: Vec<Block>,
    /// The parameters and arguments to add, in the order of their variables.
    params: Vec<(Block, Value)>,
    args: Vec<(Edge, Value)>,
}

/// Mentions of a variable sort in the order in which they happen within a block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Mention {
    variable: Value,
    block: Block,
    time: usize,
    is_def: bool,
    at: Position,
}

/// A position in one of a function's arrays of values.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Position {
    Param(usize),
    Operand(usize),
    Arg(usize),
}

/// What a variable holds.
#[derive(Clone, Copy, PartialEq)]
enum Content {
    Value(Value),
    /// Whatever it holds at the head of this block.
    Head(Block),
}

/// What a block has to do with the variable in hand.
#[derive(Clone, Copy, Default)]
struct Mark {
    /// `Head` of the block itself stands for a parameter that has no value yet.
    head: Option<Content>,
    last_def: Option<Value>,
}

impl SsaBuilder {
    /// The SSA form of `function`, which the next call overwrites.
    ///
    /// A variable must be assigned on every path to each use, if only by a
    /// [`Kind::Undef`](crate::Kind::Undef). Its first definition keeps its id, and every other is a
    /// new value that is watched, is a reference and has a home just as the variable does.
    pub fn build(&mut self, function: &Function) -> Result<&Function, Error> {
        self.run(function).map_err(|fault| Error::new(function, fault))?;
        Ok(&self.ssa)
    }

    /// The variable that a value of the last result stands for. Panics if there is no such value.
    pub fn variable(&self, value: Value) -> Value {
        self.variables[value]
    }

    fn run(&mut self, function: &Function) -> Result<(), Fault> {
        self.ssa.clone_from(function);
        self.variables.clear();
        self.variables.extend(function.values());
        self.params.clear();
        self.args.clear();
        self.live.clear();
        self.search(function)?;
        self.list_mentions(function)?;
        self.marks.reset(function.blocks().len(), Mark::default());
        let mentions = core::mem::take(&mut self.mentions);
        let mut variables = mentions.chunk_by(|a, b| a.variable == b.variable);
        let renamed = variables.try_for_each(|mentions| self.rename(function, mentions));
        self.mentions = mentions;
        renamed?;
        self.add_params();
        self.inherit(function.values().len());
        Ok(())
    }

    /// Ranks the reachable blocks, and lists the edges into each.
    fn search(&mut self, function: &Function) -> Result<(), Fault> {
        let entry = function.blocks().next().ok_or((Site::Function, Problem::NoBlocks))?;
        for edge in function.all_edges() {
            let to = function.successor(edge).block;
            if to.index() >= function.blocks().len() {
                return Err((Site::Edge(edge), Problem::Unknown("block")));
            }
            let (args, params) = (function.args(edge).len(), function.params(to).len());
            if to == entry {
                return Err((Site::Edge(edge), Problem::EntryIsEntered));
            } else if args != params {
                return Err((Site::Edge(edge), Problem::ArgumentCount { args, params }));
            }
        }
        self.entries.clear();
        self.ranks.reset(function.blocks().len(), NONE);
        let (mut path, mut rank) = (alloc::vec![(entry, function.edges(entry))], 0);
        while let Some((block, edges)) = path.last_mut() {
            let Some(edge) = edges.next() else {
                (self.ranks[*block], rank) = (rank, rank + 1);
                path.pop();
                continue;
            };
            let to = function.successor(edge).block;
            self.entries.push((to, *block, edge));
            if self.ranks[to] == NONE {
                self.ranks[to] = 0;
                path.push((to, function.edges(to)));
            }
        }
        self.entries.sort_unstable();
        Ok(())
    }

    /// Lists the mentions of the values that are defined more than once.
    fn list_mentions(&mut self, function: &Function) -> Result<(), Fault> {
        self.mentions.clear();
        for block in function.blocks() {
            let mut add = |variable, time, is_def, at| {
                self.mentions.push(Mention { variable, block, time, is_def, at });
            };
            for at in function.blocks[block].params.range() {
                add(function.params[at], 0, true, Position::Param(at));
            }
            for inst in function.insts(block) {
                for (at, operand) in function.operand_range(inst).zip(function.operands(inst)) {
                    add(
                        operand.value,
                        inst.index() + 1,
                        operand.role.is_def(),
                        Position::Operand(at),
                    );
                }
            }
            for at in function.edges(block).flat_map(|edge| function.edges[edge].1.range()) {
                add(function.args[at], usize::MAX, false, Position::Arg(at));
            }
        }
        let mut defs = alloc::vec![0_u8; function.values().len()];
        for mention in &self.mentions {
            let unknown = || (site(function, mention), Problem::Unknown("value"));
            let count = defs.get_mut(mention.variable.index()).ok_or_else(unknown)?;
            *count = count.saturating_add(mention.is_def.into());
        }
        self.mentions.retain(|mention| defs[mention.variable.index()] > 1);
        self.mentions.sort_unstable();
        Ok(())
    }

    /// Gives each mention of one variable its value.
    fn rename(&mut self, function: &Function, mentions: &[Mention]) -> Result<(), Fault> {
        let variable = mentions[0].variable;
        let (mut exposed, mut last) = (Vec::new(), None);
        for mention in mentions {
            let Mention { block, time, is_def, at, .. } = *mention;
            if is_def {
                let value = match last.replace((block, time)) {
                    None => variable,
                    Some(earlier) if earlier != (block, time) => self.add_version(variable),
                    Some(_) => {
                        return Err((site(function, mention), Problem::DefinedTwice(variable)));
                    }
                };
                self.marks[block].last_def = Some(value);
            }
            match self.marks[block].last_def {
                Some(value) => *self.value_at(at) = value,
                // Nothing flows into an unreachable block, so any value will do there.
                None if self.ranks[block] == NONE => {}
                None => exposed.push(mention),
            }
        }
        if let Some(mention) = exposed.iter().find(|mention| !self.reach(mention.block)) {
            return Err((site(function, mention), Problem::UseBeforeDef(variable)));
        }
        self.merge(variable);
        for mention in exposed {
            *self.value_at(mention.at) = self.value(Content::Head(mention.block));
        }
        let touched = self.live.drain(..).chain(mentions.iter().map(|mention| mention.block));
        touched.for_each(|block| self.marks[block] = Mark::default());
        Ok(())
    }

    /// Makes the variable live into `block`, and tells whether every path there assigns it.
    fn reach(&mut self, block: Block) -> bool {
        let mut done = self.live.len();
        let mut enter = |live: &mut Vec<Block>, block: Block, is_use: bool| {
            let mark = &mut self.marks[block];
            if mark.head.is_none() && (is_use || mark.last_def.is_none()) {
                mark.head = Some(Content::Head(block));
                live.push(block);
            }
        };
        enter(&mut self.live, block, true);
        while let Some(&block) = self.live.get(done) {
            done += 1;
            entries(&self.entries, block).iter().for_each(|it| enter(&mut self.live, it.1, false));
        }
        self.marks[Block(0)].head.is_none()
    }

    /// Decides which of the blocks that the variable is live into need a parameter, and adds those.
    fn merge(&mut self, variable: Value) {
        self.live.sort_unstable_by_key(|&block| core::cmp::Reverse(self.ranks[block]));
        let is_param = |marks: &Table<Block, Mark>, at| marks[at].head == Some(Content::Head(at));
        let mut has_changed = true;
        while core::mem::take(&mut has_changed) {
            for &block in &self.live {
                let sources = entries(&self.entries, block).iter().map(|it| self.at_end(it.1));
                let mut others = sources.filter(|&content| content != Content::Head(block));
                if is_param(&self.marks, block)
                    && let Some(only) = others.next()
                    && others.all(|other| other == only)
                {
                    (self.marks[block].head, has_changed) = (Some(only), true);
                }
            }
        }
        let start = self.params.len();
        for position in 0..self.live.len() {
            let block = self.live[position];
            if is_param(&self.marks, block) {
                let param = self.add_version(variable);
                self.marks[block].head = Some(Content::Value(param));
                self.params.push((block, param));
            }
        }
        for &(block, _) in &self.params[start..] {
            for &(_, from, edge) in entries(&self.entries, block) {
                self.args.push((edge, self.value(self.at_end(from))));
            }
        }
    }

    fn at_end(&self, block: Block) -> Content {
        self.resolve(self.marks[block].last_def.map_or(Content::Head(block), Content::Value))
    }

    fn resolve(&self, mut content: Content) -> Content {
        while let Content::Head(block) = content
            && let Some(next) = self.marks[block].head.filter(|&next| next != content)
        {
            content = next;
        }
        content
    }

    fn value(&self, content: Content) -> Value {
        match self.resolve(content) {
            Content::Value(value) => value,
            Content::Head(_) => unreachable!("every parameter has its value"),
        }
    }

    fn value_at(&mut self, at: Position) -> &mut Value {
        match at {
            Position::Param(at) => &mut self.ssa.params[at],
            Position::Operand(at) => &mut self.ssa.operands[at].value,
            Position::Arg(at) => &mut self.ssa.args[at],
        }
    }

    fn add_version(&mut self, variable: Value) -> Value {
        self.variables.push(variable);
        self.ssa.add_value(self.ssa.class(variable))
    }

    /// Puts the new parameters and arguments behind the host's own.
    fn add_params(&mut self) {
        let ssa = &mut self.ssa;
        self.params.sort_by_key(|param| param.0);
        for block in ssa.blocks().filter(|&block| self.ranks[block] == NONE) {
            for edge in ssa.edges(block) {
                let to = ssa.successor(edge).block;
                let params = &self.params[self.params.partition_point(|param| param.0 < to)..];
                let params = params.iter().take_while(|param| param.0 == to);
                self.args.extend(params.map(|&(_, param)| (edge, self.variables[param])));
            }
        }
        append(&mut ssa.params, ssa.blocks.iter_mut().map(|it| &mut it.params), &mut self.params);
        append(&mut ssa.args, ssa.edges.iter_mut().map(|it| &mut it.1), &mut self.args);
    }

    /// Adds each new value, from `first` on, to the lists that have its variable.
    fn inherit(&mut self, first: usize) {
        let versions = &self.variables.as_slice()[first..];
        let Function { watched, references, homes, .. } = &mut self.ssa;
        for list in
            [watched, references].into_iter().chain(homes.iter_mut().map(|it| &mut it.values))
        {
            for position in 0..list.len() {
                let variable = list[position];
                let range = versions.partition_point(|&other| other < variable)
                    ..versions.partition_point(|&other| other <= variable);
                list.extend(range.map(|version| Value::new(first + version)));
            }
        }
    }
}

/// The edges into `block`, of all that are listed.
fn entries(all: &[(Block, Block, Edge)], block: Block) -> &[(Block, Block, Edge)] {
    &all[all.partition_point(|entry| entry.0 < block)
        ..all.partition_point(|entry| entry.0 <= block)]
}

/// Lengthens the stretches of `values`. Each addition names its stretch by position.
fn append<'a, I: Id + Ord>(
    values: &mut Vec<Value>,
    spans: impl Iterator<Item = &'a mut Span>,
    additions: &mut [(I, Value)],
) {
    additions.sort_by_key(|addition| addition.0);
    let (old, mut additions) = (core::mem::take(values), additions.iter().peekable());
    for (position, span) in spans.enumerate() {
        let start = values.len();
        values.extend(&old[span.range()]);
        while let Some(&(_, value)) = additions.next_if(|addition| addition.0.index() == position) {
            values.push(value);
        }
        *span = Span::new(start, values.len());
    }
}

fn site(function: &Function, mention: &Mention) -> Site {
    let found = match mention.at {
        Position::Param(_) => None,
        Position::Operand(at) => function.insts(mention.block).find_map(|inst| {
            let range = function.operand_range(inst);
            range.contains(&at).then(|| Site::Operand(inst, at - range.start))
        }),
        Position::Arg(at) => (function.edges(mention.block))
            .find(|&edge| function.edges[edge].1.range().contains(&at))
            .map(Site::Edge),
    };
    found.unwrap_or(Site::Block(mention.block))
}
