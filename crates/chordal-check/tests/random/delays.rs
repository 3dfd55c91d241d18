//! Functions whose host lets any instruction be delayed.

use chordal::{Allocator, Delayer, Function, Id, Inst};
use chordal_check::{check, generate};

#[derive(Default)]
struct Willing {
    accepted: Vec<(Inst, Inst)>,
    order: Vec<Inst>,
}

impl Delayer for Willing {
    fn delay(&mut self, inst: Inst, past: Inst) -> bool {
        self.accepted.push((inst, past));
        true
    }

    fn renumber(&mut self, _: &Function, order: &[Inst]) {
        self.order = order.to_vec();
    }
}

#[test]
fn a_new_order_is_what_the_host_was_told_and_replays() {
    let (mut allocator, mut delays) = (Allocator::default(), 0);
    for seed in 0..4_000 {
        let (target, given) = generate::case(seed);
        let (mut function, mut host) = (given.clone(), Willing::default());
        let allocation =
            allocator.allocate_delaying(&target, &mut function, &mut host).unwrap().clone();
        assert_eq!(check(&target, &function, &allocation), Ok(()), "seed {seed}");
        if host.accepted.is_empty() {
            assert_eq!(function, given, "seed {seed}");
            continue;
        }
        delays += host.accepted.len();
        assert_eq!(allocator.allocate(&target, &function), Ok(&allocation), "seed {seed}");
        for block in function.blocks() {
            for inst in function.insts(block) {
                let old = host.order[inst.index()];
                assert!(given.insts(block).any(|own| own == old), "seed {seed}");
                assert_eq!(function.instruction(inst), given.instruction(old), "seed {seed}");
                assert_eq!(function.operands(inst), given.operands(old), "seed {seed}");
            }
        }
        let position = |old| host.order.iter().position(|&inst| inst == old);
        assert!(
            host.accepted.iter().all(|&(inst, past)| position(past) < position(inst)),
            "seed {seed}"
        );
    }
    assert!(delays > 15, "{delays}");
}
