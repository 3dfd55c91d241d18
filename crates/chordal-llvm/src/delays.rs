//! Passes the library's proposals for another order of instructions to the glue. See `Delays.h`.

use std::ffi::c_void;

use chordal::{Function, Inst};

use crate::dump::Dump;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Delaying {
    glue: *mut c_void,
    delay: Option<extern "C" fn(*mut c_void, Inst, Inst) -> bool>,
}

pub struct Delayer<'a> {
    pub host: Delaying,
    /// The new order, for the glue.
    pub order: &'a mut Vec<Inst>,
    /// The dump whose last function this is about, if any.
    pub dump: Option<&'a mut Dump>,
}

impl Delaying {
    pub fn is_offered(&self) -> bool {
        self.delay.is_some()
    }
}

impl chordal::Delayer for Delayer<'_> {
    fn delay(&mut self, inst: Inst, past: Inst) -> bool {
        self.host.delay.is_some_and(|delay| delay(self.host.glue, inst, past))
    }

    fn renumber(&mut self, function: &Function, order: &[Inst]) {
        self.order.extend_from_slice(order);
        if let Some(dump) = &mut self.dump {
            dump.reorder(function, order);
        }
    }
}
