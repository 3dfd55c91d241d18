//! Keeps panics out of LLVM, whose frames they cannot cross.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Runs `work`, or gives the message of its panic. What it has changed by then is not to be trusted.
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        text.or(panic.downcast_ref().copied()).unwrap_or("a panic").into()
    })
}

#[cfg(test)]
mod tests {
    use crate::engine::Engine;

    #[test]
    fn a_panic_becomes_a_fault_that_says_how_to_dump() {
        let outcome = Engine::default().guarded(|engine| engine.described().map(drop));
        let message = outcome.expect_err("no target is described").message;
        assert!(message.contains("-chordal-dump=DIR") && message.ends_with("before any function"));
    }
}
