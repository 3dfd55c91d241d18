//! What is known to be where at one point, on every path to it.
//!
//! A state is a set of facts, each saying that one holder has one name. A write leaves the same
//! facts in every *view* of its register: each low part has the low bytes, and each wider register
//! has the value and whatever the write left above it, which is what a widening copy promises. The
//! views are then destroyed one by one, so a call can keep `d8` and take `q8`.

use alloc::vec::Vec;

use chordal::{Inst, Place, Reg, Value};

use crate::fixpoint::Meet;
use crate::registers::Registers;
use crate::subject::equal_range;
use crate::values::Source;

/// Something that can have a value. Registers change most often, so they sort last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Holder {
    /// Every place at once: the value is undefined.
    Anywhere,
    /// What running this instruction again would give.
    Recipe(Inst),
    Slot(chordal::Slot),
    Reg(Reg),
}

impl From<Place> for Holder {
    fn from(place: Place) -> Self {
        match place {
            Place::Reg(reg) => Holder::Reg(reg),
            Place::Slot(slot) => Holder::Slot(slot),
            Place::None => unreachable!("only deleted instructions lack places"),
        }
    }
}

/// How much of a value a holder has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Amount {
    /// All of it, and a copy of so many bytes keeps it whole. For a parameter that can be less than
    /// its size: its arguments may all have been widened.
    Whole(u32),
    /// So many low bytes.
    Low(u32),
}

impl Amount {
    fn copied(self, size: u32) -> Self {
        match self {
            Amount::Whole(needed) if needed <= size => self,
            Amount::Whole(_) => Amount::Low(size),
            Amount::Low(bytes) => Amount::Low(bytes.min(size)),
        }
    }

    /// How much this is of a value that its low `needed` bytes decide.
    fn seen_as(self, needed: u32) -> Self {
        match self {
            Amount::Whole(bytes) => Amount::Whole(bytes.min(needed)),
            Amount::Low(bytes) if bytes >= needed => Amount::Whole(needed),
            Amount::Low(_) => self,
        }
    }

    fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Amount::Whole(a), Amount::Whole(b)) => Amount::Whole(a.max(b)),
            (Amount::Low(a), Amount::Low(b)) => Amount::Low(a.min(b)),
            (Amount::Whole(_), low) | (low, Amount::Whole(_)) => low,
        }
    }
}

/// Part or all of a value, on its way from one holder to another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Content {
    pub name: Value,
    amount: Amount,
}

impl Content {
    /// The result of a definition.
    pub fn whole(Source { name, bytes }: Source) -> Self {
        Self { name, amount: Amount::Whole(bytes) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Fact {
    holder: Holder,
    content: Content,
}

impl Fact {
    fn key(&self) -> (Holder, Value) {
        (self.holder, self.content.name)
    }
}

/// Facts, sorted by holder and name. A name that is [`Holder::Anywhere`] has no other fact.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct State(Vec<Fact>);

impl State {
    fn find(&self, holder: Holder, name: Value) -> Option<Amount> {
        let at = self.0.binary_search_by_key(&(holder, name), Fact::key).ok()?;
        Some(self.0[at].content.amount)
    }

    fn is_undefined(&self, name: Value) -> bool {
        self.0.first().is_some_and(|fact| fact.holder == Holder::Anywhere)
            && self.find(Holder::Anywhere, name).is_some()
    }

    /// Whether reading `place` gives the value.
    pub fn holds(&self, place: Place, value: Source) -> bool {
        let amount = self.find(place.into(), value.name).map(|a| a.seen_as(value.bytes));
        matches!(amount, Some(Amount::Whole(_))) || self.is_undefined(value.name)
    }

    /// What a copy of `size` bytes takes from `holder`, sorted by name.
    pub fn read(&self, holder: Holder, size: u32) -> Vec<Content> {
        let facts = &self.0[equal_range(&self.0, holder, |fact| fact.holder)];
        facts
            .iter()
            .map(|f| Content { amount: f.content.amount.copied(size), ..f.content })
            .collect()
    }

    /// Replaces what one holder has. The contents are sorted by name.
    pub fn set(&mut self, holder: Holder, contents: &[Content]) {
        let old = equal_range(&self.0, holder, |fact| fact.holder);
        self.0.splice(old, contents.iter().map(|&content| Fact { holder, content }));
    }

    /// Gives a holder one more name.
    pub fn add(&mut self, holder: Holder, content: Content) {
        let fact = Fact { holder, content };
        if let Err(at) = self.0.binary_search_by_key(&fact.key(), Fact::key) {
            self.0.insert(at, fact);
        }
    }

    /// Writes a place, with the effect that this has on the registers around it.
    pub fn write(&mut self, registers: &Registers, place: Place, contents: &[Content]) {
        let Place::Reg(reg) = place else { return self.set(place.into(), contents) };
        for &other in registers.overlapping(reg) {
            let is_view = registers.views(reg).contains(&other);
            self.set(Holder::Reg(other), if is_view { contents } else { &[] });
        }
    }

    /// Empties the registers in a sorted list.
    pub fn destroy(&mut self, regs: &[Reg]) {
        if !regs.is_empty() {
            self.retain_registers(|reg| regs.binary_search(&reg).is_err());
        }
    }

    pub fn retain_registers(&mut self, keep: impl Fn(Reg) -> bool) {
        let first = self.0.partition_point(|fact| !matches!(fact.holder, Holder::Reg(_)));
        let is_lost = |fact: &mut Fact| matches!(fact.holder, Holder::Reg(reg) if !keep(reg));
        self.0.extract_if(first.., is_lost).for_each(drop);
    }

    pub fn retain_slots(&mut self, keep: impl Fn(chordal::Slot, Value) -> bool) {
        self.retain(|holder, name| !matches!(holder, Holder::Slot(slot) if !keep(slot, name)));
    }

    pub fn retain(&mut self, keep: impl Fn(Holder, Value) -> bool) {
        self.0.retain(|fact| keep(fact.holder, fact.content.name));
    }

    /// The state across an edge: what `stays` does, and each parameter is wherever its argument was.
    /// The list is sorted by the argument's name.
    pub fn renamed(
        &self,
        stays: impl Fn(Holder, Value) -> bool,
        params: &[(Source, Value)],
    ) -> Self {
        let mut facts = Vec::with_capacity(self.0.len());
        for &fact in &self.0 {
            let Content { name, amount } = fact.content;
            if stays(fact.holder, name) {
                facts.push(fact);
            }
            for &(arg, param) in &params[equal_range(params, name, |(arg, _)| arg.name)] {
                let content = Content { name: param, amount: amount.seen_as(arg.bytes) };
                facts.push(Fact { content, ..fact });
            }
        }
        if !params.is_empty() {
            facts.sort_by_key(Fact::key);
        }
        Self(facts)
    }

    /// The facts of two states that have no name in common.
    pub fn joined(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self.0.sort_by_key(Fact::key);
        self
    }
}

impl Meet for State {
    fn meet(&mut self, other: &Self) -> bool {
        if self == other {
            return false;
        }
        let mut facts = Vec::with_capacity(self.0.len());
        let mut theirs = other.0.iter().peekable();
        let mut ours = self.0.iter().peekable();
        loop {
            let keys = [ours.peek(), theirs.peek()].into_iter().flatten().map(|fact| fact.key());
            let Some(key) = keys.min() else { break };
            facts.extend(
                match (ours.next_if(|f| f.key() == key), theirs.next_if(|f| f.key() == key)) {
                    (Some(&ours), Some(theirs)) => {
                        let amount = ours.content.amount.meet(theirs.content.amount);
                        Some(Fact { content: Content { amount, ..ours.content }, ..ours })
                    }
                    (Some(&ours), None) => other.is_undefined(key.1).then_some(ours),
                    (None, theirs) => theirs.copied().filter(|_| self.is_undefined(key.1)),
                },
            );
        }
        core::mem::replace(&mut self.0, facts) != self.0
    }
}
