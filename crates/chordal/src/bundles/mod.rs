//! Machines that issue several instructions at once.
//!
//! This wraps the other phases, which see each bundle as one instruction. A function without bundles
//! never comes here.
//!
//! 1. [`fuse`] makes one instruction of each bundle.
//! 2. [`slack`] tells the other phases of the members' recipes, and of the free slots.
//! 3. If they refuse the function, [`dissolve`] takes the bundles at fault apart, and they run again.
//! 4. [`dead`] removes the members that rematerialization has left without a reader.
//! 5. [`row`] offers dissolved bundles back, and [`pack`] puts inserted code into free slots.
//!
//! Every change to a bundle is a question to the [`Bundler`] first.

mod access;
mod bundler;
mod contract;
mod count;
mod dead;
mod dissolve;
mod fuse;
mod live;
mod pack;
mod preview;
mod row;
mod slack;

use alloc::vec::Vec;

use crate::Allocator;
use crate::allocation::{Allocation, Location};
use crate::analyse::Facts;
use crate::error::{Error, Fault, Problem, Site};
use crate::function::Function;
use crate::ids::Inst;
use crate::target::Target;
use access::Resource;
pub use bundler::{Bundler, Exit, Member, fit_issue_slots};
pub use contract::{Bundle, Bundles, Issue, IssueSlots, Packet};
pub(crate) use count::count;
use dissolve::{dissolve, is_blamed};
use fuse::{Clash, Fuser};
pub(crate) use preview::{Apart, Preview};
pub(crate) use slack::Slack;

/// As this instruction starts, a resource may not hold what it did before code was moved or deleted.
type Blind = (Inst, Resource);

const CROWDED: Clash = "no choice of registers meets the constraints of all its members";

impl Allocator {
    /// As [`allocate`](Self::allocate), with `bundler` to say how bundles may change.
    ///
    /// Its answers are left in the function's [`Bundles::answers`], whether or not this succeeds. So the
    /// checker knows what was allowed, and the function alone is enough to get the same result again.
    pub fn allocate_with(
        &mut self,
        target: &Target,
        function: &mut Function,
        bundler: &mut dyn Bundler,
    ) -> Result<&Allocation, Error> {
        let mut recorder = bundler::Recorder { host: bundler, answers: Vec::new() };
        function.bundles.answers = Some(Vec::new());
        let outcome = self.run_with(target, function, Some(&mut recorder));
        function.bundles.answers = Some(recorder.finish());
        outcome.map_err(|fault| Error::new(function, fault))
    }

    /// Allocates a function that has bundles, by its own answers or slots if there is no `bundler`.
    pub(crate) fn run_bundled(
        &mut self,
        target: &Target,
        function: &Function,
        bundler: Option<&mut dyn Bundler>,
        apart: &Apart,
    ) -> Result<(), Fault> {
        let (mut table, mut replay);
        let bundler: &mut dyn Bundler = match (bundler, &function.bundles.answers) {
            (Some(bundler), _) => bundler,
            (None, Some(answers)) => {
                replay = bundler::Replay(answers.iter());
                &mut replay
            }
            (None, None) => {
                table = bundler::Table::new(target, function);
                &mut table
            }
        };
        crate::analyse::check_structure(target, function)?;
        function.bundles.validate(function)?;
        let mut whole = Bundles { list: function.bundles.list.clone(), ..Bundles::default() };
        whole.list.retain(|bundle| bundle.first < bundle.last);
        let is_doomed =
            |it: Bundle| it.members().any(|inst| apart.members.binary_search(&inst).is_ok());
        dissolve(&mut whole, bundler, |it| apart.bundles.binary_search(&it.first).is_ok());
        if let Some(stuck) = whole.list.iter().find(|&&bundle| is_doomed(bundle)) {
            return Err((Site::Inst(stuck.first), Problem::Indivisible(CROWDED)));
        }
        let mut fuser = Fuser::new(target, function);
        self.run_fused(&mut fuser, function, &mut whole, bundler)?;
        let facts = &self.analyser.facts(target, function, self.options);
        let (allocation, mut blind) = (&mut self.draft.allocation, Vec::new());
        fuser.undo(&whole, allocation);
        if !fuser.modelled.is_empty() {
            dead::remove(facts, &whole, bundler, allocation, &mut blind);
        }
        pack::pack(facts, &whole, bundler, allocation, &mut blind);
        trim_locations(facts, blind, &mut allocation.locations);
        Ok(())
    }

    /// Runs the other phases until they succeed, and leaves in `whole` the bundles that did not have to go.
    fn run_fused(
        &mut self,
        fuser: &mut Fuser,
        function: &Function,
        whole: &mut Bundles,
        bundler: &mut dyn Bundler,
    ) -> Result<(), Fault> {
        let mut is_probed = false;
        while let Err(fault) = self.attempt(fuser, function, whole, bundler) {
            let is_crowded = matches!(
                fault.1,
                Problem::Unsatisfiable
                    | Problem::TooHard
                    | Problem::Uncopyable { .. }
                    | Problem::Indivisible(_)
            );
            // All that fail by themselves go at once, so that the number of attempts stays small.
            let mut has_changed = false;
            if is_crowded && !core::mem::replace(&mut is_probed, true) {
                has_changed = dissolve(whole, bundler, |it| !self.fits_alone(fuser, it));
            }
            let blamed = |bundle| is_blamed(function, fault.0, bundle);
            let goes_on = is_crowded
                && (has_changed
                    || dissolve(whole, bundler, blamed)
                    || dissolve(whole, bundler, |_| true));
            if !goes_on {
                // What is wrong even without bundles is best said of the members themselves.
                self.run(&fuser.target, function)?;
                let bundle = whole.list.iter().find(|&&bundle| blamed(bundle));
                return Err(match (fault.1, bundle) {
                    (Problem::Unsatisfiable, Some(it)) => {
                        (Site::Inst(it.first), Problem::Indivisible(CROWDED))
                    }
                    (problem, Some(it)) => (Site::Inst(it.first), problem),
                    (problem, None) => (fault.0, problem),
                });
            }
        }
        Ok(())
    }

    /// Runs the other phases once, with the bundles of `whole`.
    fn attempt(
        &mut self,
        fuser: &mut Fuser,
        function: &Function,
        whole: &Bundles,
        bundler: &mut dyn Bundler,
    ) -> Result<(), Fault> {
        let fused = (fuser.function(whole))
            .map_err(|(bundle, why)| (Site::Inst(bundle.first), Problem::Indivisible(why)))?;
        self.analyser.run(&fuser.target, &fused)?;
        let facts = self.analyser.facts(&fuser.target, &fused, self.options);
        Slack::new(&facts, whole, &fuser.modelled, function, bundler)
            .install(&fused, self.analyser.code_mut());
        self.decide(&fuser.target, &fused)
    }

    /// Whether a bundle can be allocated by itself.
    fn fits_alone(&mut self, fuser: &mut Fuser, bundle: Bundle) -> bool {
        fuser.alone(bundle).is_ok_and(|alone| self.run(&fuser.target, &alone).is_ok())
    }
}

/// Whether an instruction builds a tuple or takes one apart.
fn has_parts(function: &Function, inst: Inst) -> bool {
    crate::analyse::whole_among(function.operands(inst)).is_some()
}

/// Cuts the instructions out of each location at which its place is blind.
fn trim_locations(facts: &Facts, mut blind: Vec<Blind>, locations: &mut Vec<Location>) {
    blind.sort_by_key(|it| it.0);
    for mut location in core::mem::take(locations) {
        let Some(place) = Resource::of(facts, location.place) else { continue };
        let from = &blind[blind.partition_point(|it| it.0 < location.first)..];
        let last = location.last;
        for &(inst, _) in
            from.iter().take_while(|it| it.0 <= last).filter(|it| it.1.overlaps(place))
        {
            if location.first < inst {
                locations.push(Location { last: Inst(inst.0 - 1), ..location });
            }
            location.first = Inst(inst.0 + 1);
        }
        locations.extend((location.first <= last).then_some(location));
    }
}
