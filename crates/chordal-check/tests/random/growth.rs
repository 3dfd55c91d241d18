//! The shapes of the growth benchmark, at sizes at which the allocator starts to cut corners.

#[path = "../../examples/growth/shapes.rs"]
mod shapes;

use chordal::{Allocator, Form, Id};
use chordal_check::check;

#[test]
fn every_shape_is_allocated_correctly() {
    let mut allocator = Allocator::default();
    for shape in shapes::ALL {
        let text = shape.text(shape.size.min(400));
        let module = chordal_text::read_module(&text).unwrap();
        let function = &module.functions[0].function;
        let allocation = allocator.allocate(&module.target, function).unwrap();
        assert_eq!(check(&module.target, function, allocation), Ok(()), "{}", shape.name);
        if shape.name == "constants" {
            let mut constants =
                function.all_insts().filter(|&it| function.instruction(it).remat.is_some());
            assert!(constants.all(|inst| allocation.forms[inst.index()] == Form::Deleted));
        }
    }
}
