//! The encodings and small methods that clients build on.

use regalloc2::indexset::IndexSet;
use regalloc2::*;

#[test]
fn encodings_round_trip() {
    use OperandConstraint::*;
    let (reg, vreg) = (PReg::new(63, RegClass::Vector), VReg::new(VReg::MAX - 1, RegClass::Vector));
    assert_eq!((reg.index(), PReg::from_index(191)), (191, reg));
    assert_eq!(VReg::new(5, RegClass::Float).bits(), 21);
    for constraint in [Any, Reg, Stack, FixedReg(reg), Reuse(31), Limit(64)] {
        let operand = Operand::new(vreg, constraint, OperandKind::Def, OperandPos::Late);
        assert_eq!((operand.vreg(), operand.constraint()), (vreg, constraint));
        assert_eq!(Operand::from_bits(operand.bits()), operand);
    }
    let slot = SpillSlot::new(SpillSlot::MAX);
    assert_eq!(Allocation::from_bits(Allocation::stack(slot).bits()).as_stack(), Some(slot));
    assert_eq!(ProgPoint::after(Inst(3)).next(), ProgPoint::before(Inst(4)));
    assert_eq!(ProgPoint::invalid().inst(), Inst::invalid());
}

#[test]
fn register_sets() {
    let mut set = PRegSet::empty();
    set.add_up_to(PReg::new(2, RegClass::Float));
    assert_eq!((set.len(), set.max_preg()), (66, Some(PReg::new(1, RegClass::Float))));
    assert!(set.is_empty(RegClass::Vector) && set.invert().is_empty(RegClass::Int));
    assert_eq!(set.into_iter().collect::<PRegSet>(), set);
    assert_eq!((set & set.invert(), (set | set.invert()).len()), (PRegSet::empty(), 192));
}

#[test]
fn index_sets() {
    let (mut a, mut b) = (IndexSet::new(), IndexSet::new());
    a.set(1 << 20, true);
    b.set(3, true);
    assert!(a.union_with(&b) && !a.union_with(&b));
    b.assign(&a);
    b.set(3, false);
    assert!(a.get(3) && b.iter().eq([1 << 20]));
}

/// Wasmtime passes contexts between its threads, and a `Cell` in the allocator would break that.
const _: fn(&Ctx) -> &(dyn Send + Sync) = |ctx| ctx;
