//! A module's functions on all cores. No result depends on how many there are.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use chordal::module::{Module, Worker};
use chordal::{Allocation, Error, Function, Options, Target};
use chordal_check::{ModuleChecker, Violation, check_groups};
use rayon::prelude::*;

/// One `T` for each thread, made when it is first needed.
struct PerThread<T>(Vec<Mutex<Option<T>>>);

impl<T> PerThread<T> {
    fn new() -> Self {
        Self((0..rayon::current_num_threads()).map(|_| Mutex::new(None)).collect())
    }

    fn with<R>(&self, make: impl FnOnce() -> T, work: impl FnOnce(&mut T) -> R) -> R {
        let own = &self.0[rayon::current_thread_index().unwrap_or(0)];
        work(own.lock().expect("a panic ends the command").get_or_insert_with(make))
    }
}

struct Run<'a, T, F> {
    module: &'a Module<'a>,
    options: Options,
    finish: F,
    workers: PerThread<Worker<'a>>,
    /// For each function, those that await it, and how many it still awaits itself.
    callers: Vec<Vec<usize>>,
    awaited: Vec<AtomicUsize>,
    results: Vec<OnceLock<Result<(Allocation, T), Error>>>,
}

/// Allocates each function as soon as its callees are done, and then calls `finish` with the worker that
/// did, the function's position and its allocation. The error is that of the first function that has one.
pub fn allocate<'a, T: Send + Sync>(
    module: &'a Module<'a>,
    options: Options,
    finish: impl Fn(&Worker<'a>, usize, &Allocation) -> T + Sync,
) -> Result<Vec<(Allocation, T)>, (usize, Error)> {
    let count = module.order().count();
    let mut callers = vec![Vec::new(); count];
    for caller in 0..count {
        module.awaits(caller).for_each(|callee| callers[callee].push(caller));
    }
    let awaited = (0..count).map(|index| module.awaits(index).count().into()).collect();
    let results = (0..count).map(|_| OnceLock::new()).collect();
    let run = Run { module, options, finish, workers: PerThread::new(), callers, awaited, results };
    rayon::scope(|scope| {
        for index in (0..count).filter(|&index| module.awaits(index).next().is_none()) {
            run.start(scope, index);
        }
    });
    let results =
        run.results.into_iter().map(|it| it.into_inner().expect("awaiting has no cycles"));
    results.enumerate().map(|(index, result)| result.map_err(|error| (index, error))).collect()
}

impl<'a, T: Send + Sync, F: Fn(&Worker<'a>, usize, &Allocation) -> T + Sync> Run<'a, T, F> {
    fn start<'s>(&'s self, scope: &rayon::Scope<'s>, index: usize) {
        scope.spawn(move |scope| {
            // Along a chain of calls one thread goes on by itself, as waking another takes longer.
            let mut next = Some(index);
            while let Some(index) = next.take() {
                self.results[index].get_or_init(|| self.allocate(index));
                for &caller in &self.callers[index] {
                    if self.awaited[caller].fetch_sub(1, Ordering::AcqRel) == 1
                        && let Some(other) = next.replace(caller)
                    {
                        self.start(scope, other);
                    }
                }
            }
        });
    }

    fn allocate(&self, index: usize) -> Result<(Allocation, T), Error> {
        let done = |callee: usize| Some(&self.results[callee].get()?.as_ref().ok()?.0);
        self.workers.with(
            || Worker::new(self.module, self.options),
            |worker| {
                let allocation = worker.allocate(index, done)?;
                let finished = (self.finish)(worker, index, &allocation);
                Ok((allocation, finished))
            },
        )
    }
}

/// Checks a module, calling `reach` with the position of each function that it comes to. The violation
/// is that of the first function that has one.
pub fn check(
    target: &Target,
    members: &[(&Function, &Allocation)],
    reach: impl Fn(usize) + Sync,
) -> Result<(), (usize, Violation)> {
    let (first, checkers) = (ModuleChecker::new(target, members), PerThread::new());
    let violation = (0..members.len()).into_par_iter().find_map_first(|index| {
        reach(index);
        let verdict = checkers.with(|| first.clone(), |checker| checker.check(index));
        verdict.err().map(|violation| (index, violation))
    });
    violation.map_or_else(|| check_groups(target, members.iter().copied()), Err)
}
