//! The target: by name if it is a built-in one, or else in full.

use chordal::{Class, Costs, Id, Reg, Register, Set, Target};

use super::Writer;
use super::text::{List, put, token};
use crate::builtin_target;
use crate::syntax::fill_units;

pub fn write(out: &mut String, writer: &Writer<'_>) {
    let target = writer.target;
    put!(out, "target {}", token(target.name()));
    let known_sets = match builtin_target(target.name()) {
        Some(builtin) if extends(target, &builtin) => {
            out.push('\n');
            builtin.sets().len()
        }
        _ => {
            out.push_str(":\n");
            write_costs(out, target.costs());
            if target.rest() != 0 {
                put!(out, "    rest {}\n", target.rest());
            }
            write_registers(out, writer);
            write_classes(out, writer);
            super::bundles::table(out, target.issue_table());
            1
        }
    };
    for (index, set) in target.sets().iter().enumerate().skip(known_sets) {
        let mut attributes = declare(out, "set", &writer.sets.get(Set::new(index)), &set.name);
        if !set.except.is_empty() {
            let out = attributes.item();
            out.push_str("except");
            writer.regs.put_all(out, set.except.iter().copied());
        }
        attributes.close();
        write_members(out, writer, &set.regs);
    }
}

/// Whether `target` is `base` with more sets.
fn extends(target: &Target, base: &Target) -> bool {
    target.registers() == base.registers()
        && target.classes() == base.classes()
        && target.costs() == base.costs()
        && target.issue_table() == base.issue_table()
        && (target.rest(), target.short()) == (base.rest(), base.short())
        && target.sets().starts_with(base.sets())
}

/// Starts a declaration and its attributes, with the true name if an earlier one took that label.
fn declare<'o>(out: &'o mut String, keyword: &str, label: &str, name: &str) -> List<'o> {
    put!(out, "{keyword} {label}");
    let mut attributes = List::attributes(out);
    if label != token(name) {
        put!(attributes.item(), "name {}", token(name));
    }
    attributes
}

fn write_costs(out: &mut String, costs: Costs) {
    let Costs { copy, load, store, folded, jump } = costs;
    if costs != Costs::default() {
        put!(out, "    costs {{copy {copy}, load {load}, store {store}, ");
        put!(out, "folded {folded}, jump {jump}}}\n");
    }
}

fn write_registers(out: &mut String, writer: &Writer<'_>) {
    let registers = writer.target.registers();
    let without_units = |register: &Register| Register { units: Vec::new(), ..register.clone() };
    let mut implied: Vec<Register> = registers.iter().map(without_units).collect();
    fill_units(&mut implied);
    let needs_units = implied != registers;
    for (index, register) in registers.iter().enumerate() {
        let label = writer.regs.get(Reg::new(index));
        let mut attributes = declare(out, "    reg", &label, &register.name);
        if needs_units {
            let out = attributes.item();
            out.push_str("units");
            register.units.iter().for_each(|unit| put!(out, " {unit}"));
        }
        if !register.parts.is_empty() {
            let out = attributes.item();
            out.push_str("parts");
            for part in &register.parts {
                put!(out, " {}", writer.regs.get(part.reg));
                if part.offset != 0 {
                    put!(out, "+{}", part.offset);
                }
            }
        }
        attributes.close();
        out.push('\n');
    }
}

fn write_classes(out: &mut String, writer: &Writer<'_>) {
    for (index, class) in writer.target.classes().iter().enumerate() {
        let label = writer.classes.get(Class::new(index));
        let mut attributes = declare(out, "    class", &label, &class.name);
        attributes.shape(class.size, class.align);
        if class.uncopyable {
            attributes.item().push_str("uncopyable");
        }
        if writer.target.short().contains(&Class::new(index)) {
            attributes.item().push_str("short");
        }
        attributes.close();
        write_members(out, writer, &class.regs);
    }
}

fn write_members(out: &mut String, writer: &Writer<'_>, regs: &[Reg]) {
    out.push_str(" =");
    writer.regs.put_all(out, regs.iter().copied());
    out.push('\n');
}
