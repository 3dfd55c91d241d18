//! What the text of a function and of its result have in common.

use std::borrow::Cow;

use chordal::{Block, Edge, Function, Id, Inst, Kind, Operand, Value};

use super::Writer;
use super::text::{Labels, List, put, quote, token};
use crate::syntax::{KINDS, spelling};
use crate::{Names, SourceLine};

/// A function with its labels.
pub struct Code<'a> {
    pub writer: &'a Writer<'a>,
    pub function: &'a Function,
    pub lines: &'a [Option<SourceLine<'a>>],
    mnemonics: &'a [Cow<'a, str>],
    values: Labels<Value>,
    blocks: Labels<Block>,
}

impl<'a> Code<'a> {
    pub fn new(writer: &'a Writer<'a>, function: &'a Function, names: &'a Names<'a>) -> Self {
        let values = Labels::numbered(&names.values, function.values().len(), "");
        let blocks = Labels::numbered(&names.blocks, function.blocks().len(), "b");
        Self { writer, function, lines: &names.lines, mnemonics: &names.mnemonics, values, blocks }
    }

    pub fn header(&self, out: &mut String) {
        put!(out, "\nfunction {}", token(&self.function.name));
    }

    pub fn value(&self, out: &mut String, value: Value) {
        out.push('%');
        out.push_str(&self.values.get(value));
    }

    pub fn block_name(&self, block: Block) -> Cow<'_, str> {
        self.blocks.get(block)
    }

    pub fn mnemonic(&self, inst: Inst) -> &str {
        match (self.mnemonics.get(inst.index()), self.function.instruction(inst).kind) {
            (Some(mnemonic), _) => mnemonic,
            (None, Kind::Plain) => "op",
            (None, kind) => spelling(&KINDS, kind),
        }
    }

    /// `label(%a, %b):`, with `param` writing each value.
    pub fn label(&self, out: &mut String, block: Block, param: impl Fn(&mut String, Value)) {
        self.block(out, block, self.function.params(block), param);
        out.push(':');
    }

    /// `label(%a, %b)`, with `arg` writing each value.
    pub fn edge(&self, out: &mut String, edge: Edge, arg: impl Fn(&mut String, Value)) {
        self.block(out, self.function.successor(edge).block, self.function.args(edge), arg);
    }

    fn block(
        &self,
        out: &mut String,
        block: Block,
        values: &[Value],
        write: impl Fn(&mut String, Value),
    ) {
        out.push_str(&self.blocks.get(block));
        let mut list = List::parentheses(out);
        values.iter().for_each(|&value| write(list.item(), value));
        list.close();
    }

    /// `%a = mnemonic %b, %c`, with `write` writing each operand, given its position and whether it
    /// stands before the `=`.
    pub fn inst(&self, out: &mut String, inst: Inst, write: impl Fn(&mut String, usize, bool)) {
        let operands = self.function.operands(inst);
        let defs = operands.iter().take_while(|operand: &&Operand| operand.role.is_def()).count();
        let mut before = List::new(out, ["", " = "]);
        (0..defs).for_each(|position| write(before.item(), position, true));
        before.close();
        match self.mnemonic(inst) {
            keyword @ ("function" | "end") => out.push_str(&quote(keyword)),
            mnemonic => out.push_str(&token(mnemonic)),
        }
        let mut after = List::new(out, [" ", ""]);
        (defs..operands.len()).for_each(|position| write(after.item(), position, false));
        after.close();
    }

    /// Ends the terminator's line and writes the block's edges with `write`: on that line if there
    /// are few and all are `brief`, or else one a line.
    pub fn edges(
        &self,
        out: &mut String,
        block: Block,
        brief: impl Fn(Edge) -> bool,
        mut write: impl FnMut(&mut String, Edge),
    ) {
        let edges = self.function.edges(block);
        let has_terminator = self.function.insts(block).len() > 0;
        if has_terminator && edges.len() <= 2 && edges.clone().all(brief) {
            let mut list = List::new(out, [" -> ", ""]);
            edges.for_each(|edge| write(list.item(), edge));
        } else {
            for edge in edges {
                out.push_str("\n    -> ");
                write(out, edge);
            }
        }
    }
}
