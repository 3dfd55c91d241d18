//! Finds the bundles whose constraints cannot be met whole, and takes them apart as far as the target
//! consents.

use alloc::vec::Vec;

use super::{Bundle, Bundler, Bundles, Exit, Member};
use crate::error::Site;
use crate::function::Function;
use crate::ids::Inst;

/// Dissolves the bundles that are `chosen`, and tells whether that changed any.
pub(super) fn dissolve(
    whole: &mut Bundles,
    bundler: &mut dyn Bundler,
    mut chosen: impl FnMut(Bundle) -> bool,
) -> bool {
    let mut has_changed = false;
    whole.list.retain_mut(|bundle| {
        if chosen(*bundle) {
            while bundle.first < bundle.last && peel(bundle, bundler) {
                has_changed = true;
            }
        }
        bundle.first < bundle.last
    });
    has_changed
}

/// Moves a member out at either end, if one can go.
fn peel(bundle: &mut Bundle, bundler: &mut dyn Bundler) -> bool {
    let members: Vec<Member> = bundle.members().map(Member::Inst).collect();
    let mut exits = [(bundle.first, Exit::Before), (bundle.last, Exit::After)].into_iter();
    let Some((member, exit)) = exits.find(|it| bundler.can_leave(&members, it.0, it.1)) else {
        return false;
    };
    bundler.leave(&members, member, exit);
    match exit {
        Exit::Before => bundle.first = Inst(member.0 + 1),
        _ => bundle.last = Inst(member.0 - 1),
    }
    true
}

/// Whether a fault at `site` is about `bundle`, or about an edge that leaves from it.
pub(super) fn is_blamed(function: &Function, site: Site, bundle: Bundle) -> bool {
    match site {
        Site::Inst(inst) | Site::Operand(inst, _) => (bundle.first..=bundle.last).contains(&inst),
        Site::Edge(edge) => {
            function.edges(function.block_of(bundle.last)).any(|own| own == edge)
                && function.terminator(function.block_of(bundle.last)) == bundle.last
        }
        Site::Block(to) => {
            let block = function.block_of(bundle.last);
            function.terminator(block) == bundle.last
                && function.edges(block).any(|edge| function.successor(edge).block == to)
        }
        Site::Function => false,
    }
}
