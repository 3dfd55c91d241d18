//! Compares the copies that are left with the fewest there can be.
//!
//! The search shares nothing with the destructor. It isolates every parameter behind a name of its
//! own, with a parallel copy on each edge and another at the head of the block. It tries each
//! splittable critical edge both split and with its copies before the terminator. For each such
//! program it finds liveness and equal values by data flow, and then tries every partition of the
//! names in which none is written while another, with a different value, is live.

use chordal::{Costs, Destructor, Target};
use fastrand::Rng;

use crate::destruct;
use crate::sketch::Sketch;

/// More names than this take too long to search.
const MOST_NAMES: usize = 22;

/// A set of names, one a bit.
type Names = u32;

fn has(names: Names, name: usize) -> bool {
    names >> name & 1 != 0
}

fn each(mut names: Names) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let name = (names != 0).then(|| names.trailing_zeros() as usize)?;
        names &= names - 1;
        Some(name)
    })
}

fn set(names: impl IntoIterator<Item = usize>) -> Names {
    names.into_iter().fold(0, |all, name| all | 1 << name)
}

/// Reads some names, and then writes others all at once, each a copy or a new value.
#[derive(Default)]
struct Step {
    reads: Names,
    writes: Vec<(usize, Option<usize>)>,
    previous: Vec<usize>,
    frequency: f64,
    /// What it costs on top if any of its copies remains.
    surcharge: f64,
}

impl Step {
    fn copies(&self) -> impl Iterator<Item = (usize, usize)> {
        self.writes.iter().filter_map(|&(to, from)| Some((to, from?)))
    }
}

/// The isolated program. `is_early` tells which arcs have their copies before the terminator.
fn isolate(sketch: &Sketch, is_early: &[bool], jump: f64) -> Vec<Step> {
    let params: Vec<usize> = sketch.blocks.iter().flat_map(|block| block.params.clone()).collect();
    let outer = |param| sketch.values + params.iter().position(|&other| other == param).unwrap();
    let parallel = |copies: Vec<(usize, usize)>, frequency| Step {
        reads: set(copies.iter().map(|copy| copy.1)),
        writes: copies.iter().map(|&(to, from)| (to, Some(from))).collect(),
        frequency,
        ..Step::default()
    };
    let copies = |arc: usize| -> Vec<(usize, usize)> {
        let arc = &sketch.arcs[arc];
        sketch.blocks[arc.to].params.iter().map(|&p| outer(p)).zip(arc.args.clone()).collect()
    };
    let (mut steps, mut heads) = (Vec::new(), Vec::new());
    for (index, block) in sketch.blocks.iter().enumerate() {
        heads.push(steps.len());
        steps
            .push(parallel(block.params.iter().map(|&p| (p, outer(p))).collect(), block.frequency));
        for op in &block.ops {
            let writes = Vec::from_iter(op.def.map(|def| (def, op.is_copy.then(|| op.uses[0]))));
            steps.push(Step {
                reads: set(op.uses.clone()),
                writes,
                frequency: block.frequency,
                ..Step::default()
            });
        }
        let early =
            (0..is_early.len()).filter(|&arc| is_early[arc] && sketch.arcs[arc].from == index);
        steps.insert(steps.len() - 1, parallel(early.flat_map(copies).collect(), block.frequency));
        (heads[index] + 1..steps.len()).for_each(|at| steps[at].previous.push(at - 1));
    }
    heads.push(steps.len());
    for (index, arc) in sketch.arcs.iter().enumerate() {
        let (at, frequency) = (steps.len(), sketch.frequency(arc));
        steps[heads[arc.to]].previous.push(at);
        let step = parallel(if is_early[index] { vec![] } else { copies(index) }, frequency);
        steps.push(Step {
            previous: vec![heads[arc.from + 1] - 1],
            surcharge: jump * frequency,
            ..step
        });
    }
    steps
}

/// For each name, those that it cannot share a register with.
fn interference(steps: &[Step]) -> [Names; MOST_NAMES] {
    let mut live_out = vec![0; steps.len()];
    // After each step, for each name, the names that equal it on every path.
    let mut equal = vec![[Names::MAX; MOST_NAMES]; steps.len()];
    let mut old = (vec![], vec![]);
    while (&live_out, &equal) != (&old.0, &old.1) {
        old = (live_out.clone(), equal.clone());
        for (at, step) in steps.iter().enumerate() {
            let written = set(step.writes.iter().map(|write| write.0));
            let mut before: [Names; MOST_NAMES] =
                std::array::from_fn(|name| if at == 0 { 1 << name } else { !0 });
            for &from in &step.previous {
                (0..MOST_NAMES).for_each(|name| before[name] &= equal[from][name]);
                live_out[from] |= step.reads | live_out[at] & !written;
            }
            let after = before.map(|names| {
                names & !written
                    | set(step.copies().filter(|copy| has(names, copy.1)).map(|copy| copy.0))
            });
            equal[at] = after;
            for &(to, from) in &step.writes {
                equal[at][to] = from.map_or(1 << to, |from| after[from]);
            }
        }
    }
    let mut clashes = [0; MOST_NAMES];
    for (at, step) in steps.iter().enumerate() {
        for &(name, _) in &step.writes {
            for other in each(live_out[at] & !equal[at][name]) {
                clashes[name] |= 1 << other;
                clashes[other] |= 1 << name;
            }
        }
    }
    clashes
}

/// A partition in the making.
#[derive(Clone, Copy)]
struct Classes {
    /// For each name, the names that share its register, and those that never will.
    with: [Names; MOST_NAMES],
    apart: [Names; MOST_NAMES],
}

impl Classes {
    fn joined(mut self, a: usize, b: usize) -> Self {
        let (with, apart) = (self.with[a] | self.with[b], self.apart[a] | self.apart[b]);
        each(with).for_each(|name| (self.with[name], self.apart[name]) = (with, apart));
        each(apart).for_each(|name| self.apart[name] |= with);
        self
    }

    fn separated(mut self, a: usize, b: usize) -> Self {
        for (own, other) in [(self.with[a], self.with[b]), (self.with[b], self.with[a])] {
            each(own).for_each(|name| self.apart[name] |= other);
        }
        self
    }

    /// How many registers a step is already sure to write. Names that it writes to one register are
    /// equal, so one copy serves them all, and none is needed if one of their sources is there.
    fn certain_copies(&self, step: &Step) -> usize {
        let mut counted = 0;
        for (to, _) in step.copies() {
            let is_costly =
                |(other, from)| has(self.apart[to], other) || has(self.apart[other], from);
            if counted & !self.apart[to] == 0 && step.copies().all(is_costly) {
                counted |= 1 << to;
            }
        }
        counted.count_ones() as usize
    }

    /// The number of cycles in a step that take a temporary, since no copy leads out of them.
    fn bare_cycles(&self, step: &Step) -> usize {
        let register = |name: usize| self.with[name].trailing_zeros() as usize;
        let copies = || step.copies().map(|(to, from)| (register(to), register(from)));
        let spared = set(copies().filter(|(to, from)| to == from).map(|copy| copy.0));
        let written = set(copies().map(|copy| copy.0)) & !spared;
        let source = |to| copies().find(|copy| copy.0 == to && has(written, to)).map(|copy| copy.1);
        let is_bare_cycle = |&first: &usize| {
            let chain =
                set(std::iter::successors(source(first), |&to| source(to)).take(MOST_NAMES));
            let leads_out = |other| source(other).is_some_and(|from| has(chain, from));
            each(chain).next() == Some(first) && !each(written & !chain).any(leads_out)
        };
        each(written).filter(is_bare_cycle).count()
    }
}

/// Branch and bound. The cost of a step depends only on which of its own names share a register, so
/// deciding all such `pairs` both ways covers every partition.
fn search(steps: &[&Step], pairs: &[(usize, usize)], classes: Classes, best: &mut f64) {
    let cost = |step: &&Step| match classes.certain_copies(step) {
        0 => 0.0,
        copies => copies as f64 * step.frequency + step.surcharge,
    };
    let least: f64 = steps.iter().map(cost).sum();
    if least >= *best {
        return;
    }
    let is_open = |&(a, b): &(usize, usize)| !has(classes.with[a] | classes.apart[a], b);
    let Some(at) = pairs.iter().position(is_open) else {
        let temporaries =
            steps.iter().map(|step| classes.bare_cycles(step) as f64 * step.frequency);
        *best = best.min(least + temporaries.sum::<f64>());
        return;
    };
    let (a, b) = pairs[at];
    search(steps, &pairs[at..], classes.joined(a, b), best);
    search(steps, &pairs[at..], classes.separated(a, b), best);
}

/// The least cost of the copies and jumps of any way out of SSA form, a copy counting as 1.
fn optimum(sketch: &Sketch, jump: f64) -> f64 {
    let arcs = &sketch.arcs;
    let has_copies = |arc: usize| !arcs[arc].args.is_empty();
    let branches =
        |arc: usize| arcs.iter().filter(|other| other.from == arcs[arc].from).count() > 1;
    let open: Vec<usize> =
        (0..arcs.len()).filter(|&arc| has_copies(arc) && arcs[arc].is_splittable).collect();
    let mut best = f64::INFINITY;
    for choice in 0..1 << open.len() {
        let mut is_early = vec![true; arcs.len()];
        open.iter().enumerate().for_each(|(bit, &arc)| is_early[arc] = choice >> bit & 1 != 0);
        let is_bare_jump = |arc: usize| {
            !branches(arc) && sketch.blocks[arcs[arc].from].ops.last().unwrap().uses.is_empty()
        };
        if open.iter().any(|&arc| !is_early[arc] && is_bare_jump(arc)) {
            continue;
        }
        let steps = isolate(sketch, &is_early, jump);
        let mut copying: Vec<&Step> =
            steps.iter().filter(|step| step.copies().count() > 0).collect();
        copying.sort_by(|a, b| b.frequency.total_cmp(&a.frequency));
        let mut pairs: Vec<(usize, usize)> =
            copying.iter().flat_map(|step| step.copies()).collect();
        for step in &copying {
            let names = set(step.copies().flat_map(<[usize; 2]>::from));
            pairs.extend(each(names).flat_map(|a| each(names).map(move |b| (a, b))));
        }
        let classes =
            Classes { with: std::array::from_fn(|name| 1 << name), apart: interference(&steps) };
        search(&copying, &pairs, classes, &mut best);
    }
    best
}

/// Checks the total over many functions, on a target where a jump costs `jump` copies.
fn compare(jump: u8) {
    const FUNCTIONS: usize = 1500;
    let toy = chordal_text::read_module("version 1\ntarget toy:\n reg r\n class int = r\n")
        .unwrap()
        .target;
    let costs = Costs { copy: 1, jump, ..Costs::default() };
    let target =
        Target::new("toy".into(), toy.registers().into(), toy.classes().into(), costs).unwrap();
    let mut rng = Rng::with_seed(1);
    let sketches = std::iter::repeat_with(|| Sketch::new(&mut rng)).filter(|sketch| {
        let params: usize = sketch.blocks.iter().map(|block| block.params.len()).sum();
        params >= 2 && sketch.values + params <= MOST_NAMES
    });
    let mut destructor = Destructor::default();
    let (mut total, mut least, mut ratios, mut optimal) = (0.0, 0.0, Vec::new(), 0);
    for (index, sketch) in sketches.take(FUNCTIONS).enumerate() {
        let function = sketch.function();
        destruct(&mut destructor, &target, &function);
        let stats = destructor.stats(&target, &function);
        let cost =
            stats.inserted.executed + stats.kept.executed + stats.splits.executed * f64::from(jump);
        let best = optimum(&sketch, jump.into());
        assert!(cost >= best * 0.9999, "the search misses a way to coalesce function {index}");
        (total, least) = (total + cost, least + best);
        ratios.extend((best > 0.0).then_some(cost / best));
        optimal += usize::from(cost <= best * 1.0001);
    }
    let mean = ratios.iter().sum::<f64>() / ratios.len() as f64;
    println!(
        "jump {jump}: {FUNCTIONS} functions, {} with an optimum above 0, {optimal} solved optimally; \
         total {total:.0} against {least:.0}, {:.4}x; mean ratio {mean:.4}",
        ratios.len(),
        total / least
    );
    assert!(ratios.len() >= 1000);
    assert!(total <= least * 1.05);
}

#[test]
fn the_copies_left_are_within_5_percent_of_the_optimum() {
    compare(0);
}

#[test]
fn so_are_copies_and_the_jumps_of_split_edges_together() {
    compare(1);
}
