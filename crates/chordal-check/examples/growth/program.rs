//! The summaries of a program of any size, for the link-time planner.

use chordal::Linkage;
use chordal::module::{Access, Binding, Call, Global, Needs, Procedure, Room, Scalar, Summary};

/// The procedures that a module defines. It has a global for every tenth.
const PER_MODULE: usize = 100;

/// How a procedure picks one of its callees, among so many.
pub type Callees = fn(usize, usize, &mut fastrand::Rng) -> usize;

pub const ALL: [(&str, Callees); 3] = [
    ("layers", |own, _, random| random.usize(..=own.saturating_sub(1))),
    ("chain", |own, _, _| own.saturating_sub(1)),
    ("cycles", |_, all, random| random.usize(..all)),
];

/// Each of `size` procedures has three calls, and uses a global of its module and one of the first's.
pub fn summaries(size: usize, callees: Callees) -> Vec<Summary> {
    let random = &mut fastrand::Rng::with_seed(1);
    (0..size / PER_MODULE).map(|number| module(number, size, callees, random)).collect()
}

fn module(number: usize, size: usize, callees: Callees, random: &mut fastrand::Rng) -> Summary {
    let own = number * PER_MODULE..(number + 1) * PER_MODULE;
    let global = |binding, index| Global {
        name: format!("g{index}"),
        binding,
        shape: "i64".into(),
        ..Global::default()
    };
    let mut globals: Vec<_> =
        own.clone().step_by(10).map(|it| global(Binding::Exported, it)).collect();
    if number > 0 {
        globals.extend((0..PER_MODULE).step_by(10).map(|it| global(Binding::Declared, it)));
    }
    let declared = |index| Procedure { name: format!("f{index}"), ..Procedure::default() };
    let mut known: Vec<_> = own.clone().collect();
    let mut define = |index| {
        let calls = [(); 3].map(|()| {
            let callee = callees(index, size, random);
            let position = known.iter().position(|&it| it == callee).unwrap_or_else(|| {
                known.push(callee);
                known.len() - 1
            });
            Call { callee: Some(position as u32), count: 0.33, ..Call::default() }
        });
        let accesses = [index / 10 % 10, globals.len() - 1 - index % 10].map(|global| Access {
            global: global as u32,
            loads: 8.0,
            stores: Some(4.0),
        });
        let mut procedure = Procedure {
            binding: Binding::Exported,
            linkage: Linkage::Exact,
            work: 50.0,
            room: Some([Room { arguments: 3, results: 2 }; 2]),
            needs: Some(Needs { scratch: 0b111, saved: [2, 0] }),
            calls: calls.into(),
            accesses: accesses.into(),
            ..declared(index)
        };
        procedure.tally();
        procedure
    };
    let mut procedures: Vec<_> = own.map(&mut define).collect();
    procedures.extend(known[PER_MODULE..].iter().map(|&index| declared(index)));
    Summary {
        name: format!("m{number}"),
        fingerprint: number as u64,
        scratch: (0..9).map(|index| (format!("r{index}"), Scalar::Integer)).collect(),
        globals,
        procedures,
    }
}
