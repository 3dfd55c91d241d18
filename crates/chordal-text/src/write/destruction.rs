//! A function out of SSA form: virtual registers where the input has values, no parameters, and the
//! copies between the instructions. Each line starts by ending the one before it.

use chordal::{Destruction, Id, Point, Transfer, VReg, Value};

use super::code::Code;
use super::text::put;

struct Output<'a> {
    code: &'a Code<'a>,
    destruction: &'a Destruction,
    /// What each virtual register is called: after its first value, or else `$` and a number.
    names: Vec<Result<Value, usize>>,
}

pub fn write(out: &mut String, code: &Code<'_>, destruction: &Destruction) {
    let function = code.function;
    let mut first = vec![None; destruction.classes.len()];
    for (value, register) in function.values().zip(&destruction.values) {
        if let Some(register) = register {
            first[register.index()].get_or_insert(value);
        }
    }
    let mut unnamed = 0..;
    let names =
        first.iter().map(|first| first.ok_or_else(|| unnamed.next().unwrap_or(0))).collect();
    let output = Output { code, destruction, names };

    code.header(out);
    for block in function.blocks() {
        put!(out, "\n{}:", code.block_name(block));
        for inst in function.insts(block) {
            output.point(out, Point::Before(inst), "");
            let is_deleted = destruction.deleted.binary_search(&inst).is_ok();
            out.push_str(if is_deleted { "\n  - " } else { "\n    " });
            code.inst(out, inst, |out, position, _| {
                let operand = &function.operands(inst)[position];
                output.register(out, destruction.operand(operand), operand.role.is_def());
            });
        }
        let brief = |edge| output.copies(Point::Edge(edge)).is_empty();
        code.edges(out, block, brief, |out, edge| {
            out.push_str(&code.block_name(function.successor(edge).block));
            output.point(out, Point::Edge(edge), "     ");
        });
    }
    out.push_str("\nend\n");
}

impl Output<'_> {
    fn register(&self, out: &mut String, register: VReg, is_written: bool) {
        match self.names[register.index()] {
            Ok(value) => self.code.value(out, value),
            Err(number) => put!(out, "${number}"),
        }
        let writer = self.code.writer;
        if is_written && writer.target.classes().len() > 1 {
            put!(out, ":{}", writer.classes.get(self.destruction.classes[register.index()]));
        }
    }

    fn copies(&self, at: Point) -> &[Transfer] {
        let copies = &self.destruction.copies;
        &copies[copies.partition_point(|copy| copy.at < at)
            ..copies.partition_point(|copy| copy.at <= at)]
    }

    fn point(&self, out: &mut String, at: Point, indent: &str) {
        for copy in self.copies(at) {
            put!(out, "\n{indent}  + ");
            self.register(out, copy.to, true);
            out.push_str(" = copy ");
            self.register(out, copy.from, false);
        }
    }
}
