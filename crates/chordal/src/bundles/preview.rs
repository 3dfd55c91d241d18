//! A function as the other phases will most likely see it, for a decision that is made before them.

use alloc::borrow::Cow;
use alloc::vec::Vec;

use super::fuse::Fuser;
use super::{Bundle, Bundles};
use crate::Allocator;
use crate::error::{Fault, Problem, Site};
use crate::function::Function;
use crate::ids::Inst;
use crate::target::Target;

/// A function without bundles, in which one instruction stands for each that was whole.
pub(crate) struct Preview<'t> {
    pub target: Cow<'t, Target>,
    pub function: Function,
    /// The bundles that are whole.
    pub whole: Bundles,
    /// For each operand of the original, the position of the one that stands for it.
    sources: Vec<usize>,
}

/// What a decision has taken to be dissolved. Those bundles go first, so that no failure makes others follow.
#[derive(Default)]
pub(crate) struct Apart {
    /// The first members of the bundles, in order.
    pub bundles: Vec<Inst>,
    /// The instructions for which the decision is wrong unless they leave, in order.
    pub members: Vec<Inst>,
}

impl Preview<'_> {
    /// The bundles of the `original` that are not whole here, and which of `members` are in none that is.
    pub fn apart(&self, original: &Function, members: impl Iterator<Item = Inst>) -> Apart {
        let is_alone = |&inst: &Inst| self.whole.around(inst).members().len() == 1;
        let firsts = original.bundles.list.iter().map(|bundle| bundle.first);
        Apart {
            bundles: firsts.filter(is_alone).collect(),
            members: members.filter(is_alone).collect(),
        }
    }

    /// The operand that stands for one of the `original`.
    pub fn operand(&self, original: &Function, inst: Inst, position: usize) -> (Inst, usize) {
        let (fused, at) =
            (self.whole.around(inst).last, original.operand_range(inst).start + position);
        (fused, self.sources[at] - self.function.operand_range(fused).start)
    }
}

impl Allocator {
    /// Keeps the bundles whole that `stays` wants so and that can be. The function's structure is valid.
    pub(crate) fn preview<'t>(
        &mut self,
        target: &'t Target,
        function: &Function,
        stays: impl Fn(Bundle) -> bool,
    ) -> Result<Preview<'t>, Fault> {
        function.bundles.validate(function)?;
        let mut fuser = Fuser::new(target, function);
        let mut whole = Bundles { list: function.bundles.list.clone(), ..Bundles::default() };
        whole.list.retain(|&it| it.first < it.last && stays(it) && self.fits_alone(&mut fuser, it));
        let mut fused = (fuser.function(&whole))
            .map_err(|(bundle, why)| (Site::Inst(bundle.first), Problem::Indivisible(why)))?;
        fused.bundles.clear();
        let target = match fuser.target {
            Cow::Owned(extended) => Cow::Owned(extended),
            Cow::Borrowed(_) => Cow::Borrowed(target),
        };
        Ok(Preview { target, function: fused, whole, sources: fuser.sources })
    }
}
