//! A complete little JIT: it compiles a toy language to x86-64 with chordal, and runs the result.
//!
//! `cargo run -p chordal --example jit -- 1000000`, on x86-64 Unix.

use std::collections::HashMap;
use std::error::Error;

use chordal::Constraint::{Fixed, Foldable, Tied};
use chordal::{
    Action, Allocation, Allocator, Block, Class, Constraint, Costs, Form, Function, Id, Inst,
    Instruction, Kind, Operand, Place, Point, Reg, RegClass, RegSet, Register, Role, Saves, Set,
    SsaBuilder, Successor, Target, Value,
};

/// Prints each start below `arg` whose Collatz chain is longer than any before, and returns the last.
const COLLATZ: &str = "
        best = 1
        record = 0
        start = 1
    outer:
        n = start
        steps = 0
    inner:
        if n < 2 goto counted
        steps = steps + 1
        odd = n % 2
        if odd < 1 goto even
        n = n * 3
        n = n + 1
        goto inner
    even:
        n = n / 2
        goto inner
    counted:
        if record < steps goto better
    next:
        start = start + 1
        if start < arg goto outer
        return best
    better:
        record = steps
        best = start
        print best
        goto next";

fn main() -> Result<(), Box<dyn Error>> {
    let limit = std::env::args().nth(1).map_or(Ok(10_000), |arg| arg.parse())?;
    let best = run(&compile(COLLATZ, &[])?, limit)?;
    println!("below {limit}, the longest chain starts at {best}");
    Ok(())
}

/// Source to machine code that leaves the `reserved` registers alone.
fn compile(source: &str, reserved: &[u16]) -> Result<Vec<u8>, Box<dyn Error>> {
    let machine = Machine::new(reserved)?;
    let program = Program::parse(&machine, source)?;
    // A real JIT keeps these two for its next function, for their buffers.
    let (mut builder, mut allocator) = (SsaBuilder::default(), Allocator::default());
    let allocation = allocator.allocate(&machine.target, builder.build(&program.function)?)?;
    Ok(Emitter::emit(&program, allocation))
}

fn run(code: &[u8], arg: i64) -> Result<i64, Box<dyn Error>> {
    if !cfg!(all(target_arch = "x86_64", unix)) {
        return Err("this JIT runs only on x86-64 Unix".into());
    }
    let mut memory = memmap2::MmapMut::map_anon(code.len())?;
    memory.copy_from_slice(code);
    let memory = memory.make_exec()?;
    // SAFETY: `Emitter` makes a whole function of this type, and `memory` outlives the call.
    let function: extern "C" fn(i64) -> i64 = unsafe { std::mem::transmute(memory.as_ptr()) };
    Ok(function(arg))
}

extern "C" fn print(number: i64) {
    println!("{number}");
}

// The machine. A register's id is its number in the instruction set.

const RAX: Reg = Reg(0);
const RDX: Reg = Reg(2);
const RSP: Reg = Reg(4);
const RDI: Reg = Reg(7);
const INT: Class = Class(0);
const IN_REGISTER: Constraint = Constraint::Class(INT);

struct Machine {
    target: Target,
    caller_saved: Set,
    callee_saved: Set,
    reserved: Set,
}

impl Machine {
    fn new(reserved: &[u16]) -> Result<Self, Box<dyn Error>> {
        let (caller_saved, callee_saved) = ([0, 1, 2, 6, 7, 8, 9, 10, 11], [3, 5, 12, 13, 14, 15]);
        let regs = |numbers: &[u16]| numbers.iter().copied().map(Reg).collect::<Vec<_>>();
        let register =
            |n| Register { name: format!("r{n}"), units: vec![n], ..Register::default() };
        let all = [regs(&caller_saved), regs(&callee_saved)].concat();
        let int =
            RegClass { name: "int".into(), regs: all, size: 8, align: 8, ..RegClass::default() };
        let registers = (0..16).map(register).collect();
        let mut target = Target::new("x86-64".into(), registers, vec![int], Costs::default())?;
        let mut set = |numbers| target.add_set(RegSet { regs: regs(numbers), ..RegSet::default() });
        let (caller_saved, callee_saved) = (set(&caller_saved)?, set(&callee_saved)?);
        Ok(Self { caller_saved, callee_saved, reserved: set(reserved)?, target })
    }
}

// The front end. It assigns variables as often as it likes, and knows nothing of SSA form.

/// What an instruction does. The allocator never sees this.
#[derive(Clone, Copy)]
enum Op {
    Argument,
    Constant(i64),
    Copy,
    /// With its opcode.
    Arithmetic(&'static [u8]),
    Divide,
    Print,
    Jump,
    JumpIfLess,
    Return,
}

#[derive(Default)]
struct Program<'a> {
    function: Function,
    /// Indexed by `Inst`.
    ops: Vec<Op>,
    variables: HashMap<&'a str, Value>,
}

impl<'a> Program<'a> {
    /// Each line becomes a block, which the allocator does not mind.
    fn parse(machine: &Machine, source: &'a str) -> Result<Self, String> {
        let lines: Vec<&str> = source.lines().map(str::trim).collect();
        let label = |name: &str| {
            let line = lines.iter().position(|line| line.strip_suffix(':') == Some(name));
            line.map(|line| Block::new(line + 1)).ok_or(format!("there is no label `{name}`"))
        };
        let (mut program, plain) = (Self::default(), Instruction::default());
        program.function.reserved = machine.reserved;
        program.function.callee_saved = machine.callee_saved;
        program.function.saves = Saves::Wrapped;
        program.function.add_block(None);
        let arg = program.value("arg");
        program.add(Op::Argument, plain, &[Operand::write(arg, Fixed(RDI))]);
        program.end_block(Op::Jump, &[], &[Block(1)]);

        for line in &lines {
            let mut next = Block(program.function.add_block(None).0 + 1);
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [to, "=", from] => {
                    let from = Operand::read(program.value(from), IN_REGISTER);
                    let to = Operand::write(program.value(to), IN_REGISTER);
                    program.add(Op::Copy, Instruction { kind: Kind::Copy, ..plain }, &[to, from]);
                }
                [to, "=", a, sign, b] => {
                    let values = [to, a, b].map(|word| program.value(word));
                    program.arithmetic(sign, values)?;
                }
                ["print", a] => {
                    let call =
                        Instruction { kind: Kind::Call, clobbers: machine.caller_saved, ..plain };
                    let a = Operand::read(program.value(a), Fixed(RDI));
                    program.add(Op::Print, call, &[a]);
                }
                ["if", a, "<", b, "goto", name] => {
                    let a = Operand::read(program.value(a), IN_REGISTER);
                    let b = Operand::read(program.value(b), Foldable(INT));
                    program.end_block(Op::JumpIfLess, &[a, b], &[label(name)?, next]);
                    continue;
                }
                ["return", a] => {
                    let a = Operand::read(program.value(a), Fixed(RAX));
                    program.add(Op::Return, Instruction { kind: Kind::Return, ..plain }, &[a]);
                    continue;
                }
                ["goto", name] => next = label(name)?,
                _ if line.is_empty() || line.ends_with(':') => {}
                _ => return Err(format!("cannot read `{line}`")),
            }
            program.end_block(Op::Jump, &[], &[next]);
        }
        Ok(program)
    }

    fn arithmetic(&mut self, sign: &str, [to, a, b]: [Value; 3]) -> Result<(), String> {
        let plain = Instruction::default();
        let (opcode, commutes): (&[u8], _) = match sign {
            "+" => (&[0x03], Some(2)),
            "-" => (&[0x2b], None),
            "*" => (&[0x0f, 0xaf], Some(2)),
            "/" | "%" => {
                // The divisor is read after rdx is written, and must not lie in either result.
                let spare = self.function.add_value(INT);
                let [quotient, remainder] = if sign == "/" { [to, spare] } else { [spare, to] };
                let operands = [
                    Operand::write(quotient, Fixed(RAX)),
                    Operand::write(remainder, Fixed(RDX)),
                    Operand::read(a, Fixed(RAX)),
                    Operand { value: b, role: Role::LateUse, constraint: Foldable(INT) },
                ];
                self.add(Op::Divide, plain, &operands);
                return Ok(());
            }
            _ => return Err(format!("there is no operator `{sign}`")),
        };
        let (a, b) = (Operand::read(a, IN_REGISTER), Operand::read(b, Foldable(INT)));
        let operands = [Operand::write(to, Tied(1)), a, b];
        self.add(Op::Arithmetic(opcode), Instruction { commutes, ..plain }, &operands);
        Ok(())
    }

    /// A variable, or a new constant that the allocator may make again wherever it likes.
    fn value(&mut self, word: &'a str) -> Value {
        let Ok(number) = word.parse() else {
            return *self.variables.entry(word).or_insert_with(|| self.function.add_value(INT));
        };
        let value = self.function.add_value(INT);
        let instruction = Instruction { remat: Some(1), ..Instruction::default() };
        self.add(Op::Constant(number), instruction, &[Operand::write(value, IN_REGISTER)]);
        value
    }

    fn add(&mut self, op: Op, instruction: Instruction, operands: &[Operand]) {
        self.function.add_inst(instruction, operands.iter().copied());
        self.ops.push(op);
    }

    fn end_block(&mut self, op: Op, operands: &[Operand], successors: &[Block]) {
        self.add(op, Instruction::default(), operands);
        for &block in successors {
            self.function.add_edge(Successor { block, ..Successor::default() }, []);
        }
    }
}

// The back end. It writes each instruction with its places, and the edits in between.

const STORE: &[u8] = &[0x89];
const LOAD: &[u8] = &[0x8b];

struct Emitter<'a> {
    program: &'a Program<'a>,
    allocation: &'a Allocation,
    code: Vec<u8>,
    /// Where each block starts, and each edge that has code.
    labels: HashMap<Point, usize>,
    /// The end of each jump, and where it leads.
    jumps: Vec<(usize, Point)>,
}

impl<'a> Emitter<'a> {
    fn emit(program: &'a Program<'a>, allocation: &'a Allocation) -> Vec<u8> {
        let function = &program.function;
        let (code, labels, jumps) = Default::default();
        let mut emitter = Self { program, allocation, code, labels, jumps };
        emitter.frame(true);
        for block in function.blocks() {
            for inst in function.insts(block) {
                emitter.edits(Point::Before(inst));
                emitter.instruction(block, inst);
            }
        }
        for edge in
            function.all_edges().filter(|&e| !allocation.edits_at(Point::Edge(e)).is_empty())
        {
            emitter.edits(Point::Edge(edge));
            emitter.jump(&[0xe9], emitter.head(function.successor(edge).block));
        }
        for (end, to) in emitter.jumps {
            let distance = emitter.labels[&to] as i32 - end as i32;
            emitter.code[end - 4..end].copy_from_slice(&distance.to_le_bytes());
        }
        emitter.code
    }

    /// The prologue or the epilogue. The frame has the slots, and above them the saved registers.
    fn frame(&mut self, opens: bool) {
        let (slots, saves) = (self.allocation.slots.len(), &self.allocation.frame_saves);
        // With the return address, an odd number of words keeps the stack aligned for calls.
        let bytes = 8 * ((slots + saves.len()) | 1) as i32;
        let adjust = |this: &mut Self, bytes: i32| {
            this.encode(&[0x81], Reg(0), Place::Reg(RSP));
            this.code.extend(bytes.to_le_bytes());
        };
        opens.then(|| adjust(self, -bytes));
        for (slot, &reg) in (slots..).map(Id::new).zip(saves) {
            self.encode(if opens { STORE } else { LOAD }, reg, Place::Slot(slot));
        }
        (!opens).then(|| adjust(self, bytes));
    }

    fn edits(&mut self, at: Point) {
        self.labels.insert(at, self.code.len());
        for edit in self.allocation.edits_at(at) {
            match (edit.action, edit.action.ends()) {
                (Action::Remat { inst, to, .. }, _) => self.constant(inst, to),
                (_, (from, Place::Reg(to))) => self.encode(LOAD, to, from),
                (_, (Place::Reg(from), to)) => self.encode(STORE, from, to),
                _ => unreachable!("the frame does not move, as `Saves::Wrapped` says"),
            }
        }
    }

    fn instruction(&mut self, block: Block, inst: Inst) {
        use Place::Reg as In;
        let (function, form) = (&self.program.function, self.allocation.forms[inst.index()]);
        match (
            self.program.ops[inst.index()],
            &self.allocation.places[function.operand_range(inst)],
        ) {
            _ if form == Form::Deleted => {}
            (Op::Argument, _) => {}
            (Op::Constant(_), &[In(to)]) => self.constant(inst, to),
            (Op::Copy, &[In(to), from]) => self.encode(LOAD, to, from),
            (Op::Arithmetic(opcode), &[In(to), a, b]) => {
                self.encode(opcode, to, if form == Form::Commuted { a } else { b });
            }
            (Op::Divide, &[.., divisor]) => {
                self.code.extend([0x48, 0x99]); // cqo
                self.encode(&[0xf7], Reg(7), divisor); // idiv
            }
            (Op::Print, _) => {
                self.load_immediate(RAX, print as *const () as i64);
                self.code.extend([0xff, 0xd0]); // call rax
            }
            (Op::Jump, _) => self.leave(block, &[&[0xe9]]),
            (Op::JumpIfLess, &[In(a), b]) => {
                self.encode(&[0x3b], a, b); // cmp
                self.leave(block, &[&[0x0f, 0x8c], &[0xe9]]);
            }
            (Op::Return, _) => {
                self.frame(false);
                self.code.push(0xc3);
            }
            _ => unreachable!("the places meet the constraints"),
        }
    }

    /// A jump for each edge: to its code if it has any, and none where the next block is meant.
    fn leave(&mut self, block: Block, opcodes: &[&[u8]]) {
        for (edge, &opcode) in self.program.function.edges(block).zip(opcodes) {
            let to = self.program.function.successor(edge).block;
            if !self.allocation.edits_at(Point::Edge(edge)).is_empty() {
                self.jump(opcode, Point::Edge(edge));
            } else if opcode != [0xe9] || to.0 != block.0 + 1 {
                self.jump(opcode, self.head(to));
            }
        }
    }

    fn head(&self, block: Block) -> Point {
        Point::Before(Inst::new(self.program.function.insts(block).indices().start))
    }

    fn jump(&mut self, opcode: &[u8], to: Point) {
        self.code.extend(opcode.iter().chain(&[0; 4]));
        self.jumps.push((self.code.len(), to));
    }

    fn constant(&mut self, inst: Inst, to: Reg) {
        let Op::Constant(number) = self.program.ops[inst.index()] else { unreachable!() };
        self.load_immediate(to, number);
    }

    fn load_immediate(&mut self, Reg(to): Reg, number: i64) {
        self.code.extend([0x48 | (to >> 3) as u8, 0xb8 | (to & 7) as u8]);
        self.code.extend(number.to_le_bytes());
    }

    /// A 64-bit instruction on a register, and on a second one or a slot.
    fn encode(&mut self, opcode: &[u8], Reg(reg): Reg, other: Place) {
        let Reg(base) = if let Place::Reg(other) = other { other } else { RSP };
        self.code.push(0x48 | (reg >> 3 << 2 | base >> 3) as u8);
        self.code.extend(opcode);
        let registers = ((reg & 7) << 3 | base & 7) as u8;
        if let Place::Slot(slot) = other {
            self.code.extend([0x80 | registers, 0x24]);
            self.code.extend((8 * slot.0).to_le_bytes());
        } else {
            self.code.push(0xc0 | registers);
        }
    }
}

#[test]
#[cfg(all(target_arch = "x86_64", unix))]
fn the_answer_is_right_however_few_registers_are_left() {
    let dispensable = [15, 14, 13, 12, 11, 10, 9, 8, 6, 5, 3, 1];
    for count in 0..=dispensable.len() {
        let code = compile(COLLATZ, &dispensable[..count]).unwrap();
        assert_eq!(run(&code, 1000).unwrap(), 871, "without {count} registers");
    }
}
