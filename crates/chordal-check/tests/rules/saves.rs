//! The rules for callee-saved registers and the frame.

use chordal_check::Fault;

use crate::Case;

const SAVE: &str = "+ [0]:X = save x3";
const RESTORE: &str = "+ x3:X = restore [0]";

/// A slow path with a frame and a save of its own, beside a fast one with neither.
fn wrapped() -> Case {
    Case::new(
        "function f {callee_saved kept, saves wrapped_with_frame}
        .slot [0] {size 8}
        .slot [1] {size 8}
        .frame_saves x2
        entry:
        %a:X@x0 = args -> slow, done
        slow:
        + open_frame
        + [0]:X = save x3
        + x3:X = move x0
        + x2:X = move x0
        call {clobbers only0}
        + x0:X = move x3
        use %a@x2
        + x3:X = restore [0]
        + close_frame
        jmp -> done
        done:
        ret %a@x0
        end",
    )
}

#[test]
fn a_register_is_written_only_while_it_is_saved() {
    let case = wrapped();
    case.rejects(&[(SAVE, ""), (RESTORE, "")], Fault::NotSaved);
    case.rejects(&[(".frame_saves x2", "")], Fault::NotSaved);
    case.rejects(&[(SAVE, "+ w3:W = move w0\n+ [0]:X = save x3")], Fault::NotSaved);
    case.rejects(&[("jmp", "%b:W@w3 = jmp")], Fault::NotSaved);
    case.rejects(&[("jmp", "jmp {clobbers only3}")], Fault::NotSaved);
    case.rejects(&[("ret %a@x0", "ret %a@x0 {pinned only3}")], Fault::NotSaved);
    case.rejects(&[("jmp -> done", "jmp -> done {exceptional only3}")], Fault::NotSaved);
    case.rejects(&[("+ close_frame", "+ close_frame\n+ x2:X = move x0")], Fault::NotSaved);
    case.accepts(&[("ret %a@x0", "ret %a@x0 {clobbers all}")]);
    case.accepts(&[("= args", "= args {pinned only3}")]);
}

#[test]
fn saves_and_restores_pair_up() {
    let case = wrapped();
    case.rejects(&[(SAVE, "+ [0]:X = save x3\n+ [0]:X = save x3")], Fault::SavedTwice);
    case.rejects(&[("jmp", "+ x3:X = restore [0]\njmp")], Fault::NothingToRestore);
    case.rejects(&[(RESTORE, "")], Fault::NotRestored);
    case.rejects(&[("restore [0]", "reload [0]")], Fault::NotRestored);

    let whole = [("+ open_frame", ""), ("+ close_frame", ""), (RESTORE, "")];
    case.accepts(&whole[..2]);
    case.rejects(&whole, Fault::SavesDisagree);
    case.rejects(&[&whole[..], &[("jmp -> done", "ret")]].concat(), Fault::NotRestored);
    case.accepts(&[&whole[..], &[("jmp -> done", "trap")]].concat());
}

#[test]
fn each_register_has_one_safe_place() {
    let case = wrapped();
    case.rejects(&[("restore [0]", "restore [1]")], Fault::TwoSaveSlots);
    case.rejects(&[(".frame_saves x2", ".frame_saves x2 x3")], Fault::TwoSaveSlots);
    case.rejects(&[(".frame_saves x2", ".frame_saves x2 x2")], Fault::TwoSaveSlots);
    case.rejects(&[(".frame_saves x2", ".frame_saves x2 x1")], Fault::NotSavable);
    case.rejects(&[(".frame_saves x2", ".frame_saves w2")], Fault::NotSavable);
    case.rejects(&[("save x3", "save x1")], Fault::NotSavable);
    case.rejects(&[("{callee_saved", "{reserved only3, callee_saved")], Fault::Reserved);
    case.rejects(&[("use %a", "+ [0]:X = spill x0\nuse %a")], Fault::SaveOverwritten);
    case.rejects(&[("use %a@x2", "%b:X(stack)@[0] = use %a@x2")], Fault::SaveOverwritten);

    let reuse = ("+ close_frame", "+ [0]:X = spill x0\n+ close_frame");
    case.accepts(&[reuse]);
    case.rejects(&[reuse, ("call {", "call_twice {")], Fault::SaveOverwritten);
}

#[test]
fn restoring_overwrites() {
    let case = wrapped();
    case.rejects(&[("jmp", "jmp %a@x3")], Fault::WrongValue);
    case.rejects(&[("jmp", "jmp %a@x2")], Fault::WrongValue);
    case.rejects(&[("jmp", "jmp {pinned only3}")], Fault::Pinned);
    let with_frame = [(SAVE, ""), (RESTORE, ""), (".frame_saves x2", ".frame_saves x2 x3")];
    case.accepts(&with_frame);
    case.rejects(&[&with_frame[..], &[("jmp", "jmp {pinned only3}")]].concat(), Fault::Pinned);

    let store = ("use %a", "+ [1]:X = spill x0\nuse %a");
    let reopen = "+ close_frame\n+ open_frame\n+ x0:X = reload [1]\n+ close_frame";
    case.accepts(&[store, ("+ close_frame", "+ x0:X = reload [1]\n+ close_frame")]);
    case.rejects(&[store, ("+ close_frame", reopen)], Fault::WrongValue);
}

#[test]
fn the_frame_is_up_where_it_is_needed() {
    let case = wrapped();
    case.rejects(&[("jmp", "call")], Fault::FrameDown);
    case.rejects(&[("jmp", "jmp {needs_frame}")], Fault::FrameDown);
    case.rejects(&[("jmp", "%b:X(stack)@[1] = jmp")], Fault::FrameDown);
    case.rejects(&[("jmp", "+ [1]:X = spill x0\njmp")], Fault::FrameDown);
    case.rejects(&[("jmp", "+ x1:X = reload [1]\njmp")], Fault::FrameDown);
    case.rejects(&[("jmp", "+ close_frame\njmp")], Fault::FrameDown);
    case.rejects(&[(SAVE, "+ open_frame\n+ [0]:X = save x3")], Fault::FrameUp);
    case.rejects(&[("+ close_frame", "")], Fault::FramesDisagree);
    case.rejects(&[("+ close_frame", ""), ("jmp -> done", "ret")], Fault::FrameUp);
    case.rejects(&[("+ open_frame", "")], Fault::FrameHeld);
}

#[test]
fn locals_keep_the_frame_up_until_the_return() {
    let case = wrapped();
    let local = ("use %a@x2", "use %a@x2 {needs_frame}");
    case.rejects(&[local], Fault::FrameHeld);
    case.rejects(&[("call {", "call_twice {")], Fault::FrameHeld);
    case.accepts(&[local, ("jmp -> done", "ret")]);
    let twice = "+ close_frame\n+ open_frame\n+ close_frame";
    case.rejects(&[local, ("jmp -> done", "ret"), ("+ close_frame", twice)], Fault::FrameHeld);

    let address = ("%a:X@x0 = args", "- %p:X = lea {remat 1, needs_frame}\n%a:X@x0 = args");
    case.accepts(&[address]);
    case.rejects(&[address, ("jmp", "+ x1 = remat %p\njmp")], Fault::FrameDown);
    case.rejects(&[address, ("use %a", "+ x1 = remat %p\nuse %a")], Fault::FrameHeld);
    let recipe = ("%a:X@x0 = args", "- %k:X = k {remat 1, clobbers only3}\n%a:X@x0 = args");
    case.rejects(&[recipe, ("jmp", "+ x1 = remat %k\njmp")], Fault::NotSaved);
}

#[test]
fn the_function_says_what_may_be_wrapped() {
    let case = wrapped();
    let frame = Fault::BadAllocation("the function leaves its frame to the host");
    case.rejects(&[("wrapped_with_frame", "wrapped")], frame);
    let saves = Fault::BadAllocation("the function leaves its saves to the host");
    case.rejects(&[("wrapped_with_frame", "on_entry")], saves);
    let unlisted =
        [(".frame_saves x2", ""), ("+ open_frame", ""), ("wrapped_with_frame", "on_entry")];
    case.rejects(&unlisted, saves);
    let whole = Fault::BadFunction("wrapped saves are of at most 63 whole registers");
    case.rejects(&[("kept", "upper1")], whole);
    case.rejects(&[("kept", "status")], Fault::BadFunction("a wrapped register cannot be copied"));
    case.rejects(&[("kept", "pairs")], Fault::BadFunction("wrapped registers overlap"));
}
