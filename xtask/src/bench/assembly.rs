//! Reading llc's x86-64 assembly: which function a line is in, and what kind of work it does.

use derive_more::{Add, AddAssign, Sum};

/// The kinds of instruction that are counted apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Spill,
    Reload,
    Save,
    Restore,
    Move,
}

/// How often each kind of thing was executed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Add, AddAssign, Sum)]
pub struct Counts {
    pub spills: u64,
    pub reloads: u64,
    pub saves: u64,
    pub restores: u64,
    pub moves: u64,
    pub instructions: u64,
    pub accesses: u64,
}

/// A figure's heading, and how to get it.
pub type Column = (&'static str, fn(&Counts) -> u64);

impl Counts {
    /// The figures that are reported.
    pub const COLUMNS: [Column; 8] = [
        ("spills", |it| it.spills),
        ("reloads", |it| it.reloads),
        ("saves", |it| it.saves),
        ("restores", |it| it.restores),
        ("traffic", Counts::traffic),
        ("moves", |it| it.moves),
        ("instructions", |it| it.instructions),
        ("accesses", |it| it.accesses),
    ];

    /// All use of the stack that allocation caused.
    pub fn traffic(&self) -> u64 {
        self.spills + self.reloads + self.saves + self.restores
    }

    /// These counts, with their instructions all being of one kind.
    pub fn of_kind(mut self, kind: Kind) -> Counts {
        *match kind {
            Kind::Spill => &mut self.spills,
            Kind::Reload => &mut self.reloads,
            Kind::Save => &mut self.saves,
            Kind::Restore => &mut self.restores,
            Kind::Move => &mut self.moves,
        } = self.instructions;
        self
    }
}

/// A line of assembly.
pub struct Line<'a> {
    pub text: &'a str,
    pub function: Option<&'a str>,
    pub kind: Option<Kind>,
}

/// Every line of `assembly`.
pub fn read(assembly: &str) -> Vec<Line<'_>> {
    let lines: Vec<_> = assembly.lines().collect();
    let (mut declared, mut function) = (None, None);
    let read_line = |(index, &text): (usize, &_)| {
        match parts(text) {
            (".type", operands, _) => declared = operands.strip_suffix(",@function"),
            (".cfi_startproc", ..) => function = declared,
            (".cfi_endproc", ..) => function = None,
            _ => {}
        }
        Line { text, function, kind: function.and_then(|_| kind(text, &lines[index + 1..])) }
    };
    lines.iter().enumerate().map(read_line).collect()
}

/// The same lines, made fit for counting: with no source file to refer to instead, and with no
/// padding in functions, whose no-ops would be counted as the instruction before them.
pub fn for_counting(lines: &[Line]) -> String {
    let kept = lines.iter().map(|line| match parts(line.text).0 {
        ".file" => "",
        ".p2align" if line.function.is_some() => "",
        _ => line.text,
    });
    kept.flat_map(|text| [text, "\n"]).collect()
}

const CALLEE_SAVED: [&str; 6] = ["%rbx", "%rbp", "%r12", "%r13", "%r14", "%r15"];

fn kind(text: &str, following: &[&str]) -> Option<Kind> {
    let (mnemonic, operands, comment) = parts(text);
    match mnemonic {
        "" => None,
        _ if comment.ends_with(" Spill") => Some(Kind::Spill),
        _ if comment.ends_with(" Reload") => Some(Kind::Reload),
        "pushq" if is_save(operands, following) => Some(Kind::Save),
        // Padding and arguments are only ever popped into scratch registers.
        "popq" if CALLEE_SAVED.contains(&operands) => Some(Kind::Restore),
        _ => is_move(mnemonic, operands).then_some(Kind::Move),
    }
}

/// A pushed register is saved if the unwind information says so before the next call, which is
/// where a pushed argument would be used.
fn is_save(register: &str, following: &[&str]) -> bool {
    let following = following.iter().map(|text| parts(text));
    following
        .take_while(|(mnemonic, ..)| !matches!(*mnemonic, "callq" | ".cfi_endproc"))
        .filter(|(mnemonic, ..)| *mnemonic == ".cfi_offset")
        .any(|(_, operands, _)| operands.split(',').next() == Some(register))
}

fn is_move(mnemonic: &str, operands: &str) -> bool {
    let Some((from, to)) = operands.split_once(", ") else { return false };
    let is_register = |operand: &str| operand.starts_with('%') && !operand.contains(':');
    let copies = match mnemonic.trim_start_matches('v') {
        "movaps" | "movapd" | "movdqa" => true,
        // Between an integer and a vector register, this is the program's own conversion.
        "movb" | "movw" | "movl" | "movq" => !operands.contains("mm"),
        other => other.starts_with("xchg"),
    };
    copies && is_register(from) && is_register(to)
}

/// The mnemonic, operands and comment of a line.
pub fn parts(text: &str) -> (&str, &str, &str) {
    let (code, comment) = text.split_once('#').unwrap_or((text, ""));
    let code = code.trim();
    let (mnemonic, operands) = code.split_once(char::is_whitespace).unwrap_or((code, ""));
    (mnemonic, operands.trim(), comment)
}

#[cfg(test)]
mod tests {
    use super::Kind::*;
    use super::*;

    const FUNCTION: &[(&str, Option<Kind>)] = &[
        ("\t.file\t\"f.c\"", None),
        ("\t.p2align\t5", None),
        ("\t.type\tf,@function", None),
        ("f:  # @f", None),
        ("\t.cfi_startproc", None),
        ("\tpushq\t%rbx", Some(Save)),
        ("\t.cfi_def_cfa_offset 16", None),
        ("\tpushq\t%rax", None),
        ("\t.cfi_offset %rbx, -16", None),
        ("\tmovq\t%r12, (%rsp)  # 8-byte Spill", Some(Spill)),
        ("\t.cfi_offset %r12, -24", None),
        ("\t.p2align\t4", None),
        ("\tmovq\t%rdi, %rbx", Some(Move)),
        ("\tmovaps\t%xmm0, %xmm1", Some(Move)),
        ("\txchgl\t%eax, %ecx", Some(Move)),
        ("\tmovq\t%xmm0, %rax", None),
        ("\tmovq\t%fs:40, %rax", None),
        ("\tmovq\t%rax, (%rbx,%rcx)", None),
        ("\taddl\t4(%rsp), %eax  # 4-byte Folded Reload", Some(Reload)),
        ("\tpushq\t8(%rsp)  # 8-byte Folded Reload", Some(Reload)),
        ("\tpushq\t%rbx", None),
        ("\t.cfi_adjust_cfa_offset 8", None),
        ("\tcallq\tg", None),
        ("\t.cfi_offset %rbx, -16", None),
        ("\tpopq\t%rcx", None),
        ("\tpopq\t%rbx", Some(Restore)),
        ("\t.cfi_endproc", None),
        ("\t.asciz\t\"# 8-byte Spill\"", None),
    ];

    fn assembly() -> String {
        FUNCTION.iter().flat_map(|(text, _)| [*text, "\n"]).collect()
    }

    #[test]
    fn lines_are_told_apart() {
        let assembly = assembly();
        let lines = read(&assembly);
        assert_eq!(lines.iter().map(|it| (it.text, it.kind)).collect::<Vec<_>>(), FUNCTION);
        assert_eq!(lines[5].function, Some("f"));
        assert_eq!(lines.last().unwrap().function, None);
    }

    #[test]
    fn counting_drops_padding_within_functions_and_keeps_line_numbers() {
        let assembly = assembly();
        let expected = assembly.replace("\t.file\t\"f.c\"", "").replace("\t.p2align\t4", "");
        assert_eq!(for_counting(&read(&assembly)), expected);
    }
}
