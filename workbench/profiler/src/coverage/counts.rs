//! The counts of one script, and the watcher that adds to them.

use std::iter::Sum;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use argot_vm::LoadError;
use argot_vm::watch::{Event, Heading, Outline, Point, Watcher, outline};

use super::ByKey;

pub struct Covered {
    pub file: String,
    pub(super) source: String,
    outline: Outline,
    /// By the line's number, and by the function's position.
    runs: Vec<AtomicU64>,
    calls: Vec<AtomicU64>,
}

/// How many lines or functions there are, and how many of them ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub all: usize,
    pub ran: usize,
}

pub struct Counter {
    covered: ByKey,
    /// The script of the last point, which is nearly always that of the next.
    key: String,
    script: Option<Arc<Covered>>,
}

impl Covered {
    pub(super) fn new(file: String, source: String) -> Result<Covered, LoadError> {
        let outline = outline(&source).map_err(|errors| LoadError(errors[0].render(&file, Some(&source))))?;
        let zeros = |count| std::iter::repeat_with(AtomicU64::default).take(count).collect();
        let (runs, calls) =
            (zeros(outline.lines.last().map_or(0, |last| *last as usize + 1)), zeros(outline.functions.len()));
        Ok(Covered { file, source, outline, runs, calls })
    }

    /// The lines on which a statement starts, with how often each ran.
    pub fn lines(&self) -> impl Iterator<Item = (u32, u64)> {
        self.outline.lines.iter().map(|line| (*line, self.runs[*line as usize].load(Relaxed)))
    }

    /// The Funcs, with how often each was called. The main body and the values of definitions are only lines.
    pub fn functions(&self) -> impl Iterator<Item = (&Heading, u64)> {
        let all = self.outline.functions.iter().zip(&self.calls).skip(1);
        all.filter(|(heading, _)| !heading.is_constant).map(|(heading, calls)| (heading, calls.load(Relaxed)))
    }

    pub fn line_tally(&self) -> Tally {
        self.lines().map(|(_, runs)| Tally::of_one(runs)).sum()
    }

    pub fn function_tally(&self) -> Tally {
        self.functions().map(|(_, calls)| Tally::of_one(calls)).sum()
    }

    /// The first and last line of each stretch that did not run.
    pub fn gaps(&self) -> Vec<(u32, u32)> {
        let lines: Vec<_> = self.lines().collect();
        let stretches = lines.chunk_by(|one, next| (one.1 == 0) == (next.1 == 0));
        stretches.filter(|it| it[0].1 == 0).map(|it| (it[0].0, it[it.len() - 1].0)).collect()
    }
}

impl Tally {
    fn of_one(count: u64) -> Tally {
        Tally { all: 1, ran: usize::from(count > 0) }
    }
}

impl Sum for Tally {
    fn sum<I: Iterator<Item = Tally>>(parts: I) -> Tally {
        parts.fold(Tally::default(), |sum, part| Tally { all: sum.all + part.all, ran: sum.ran + part.ran })
    }
}

impl Counter {
    pub fn new(covered: ByKey) -> Counter {
        Counter { covered, key: String::new(), script: None }
    }
}

impl Watcher for Counter {
    fn reaches(&mut self, point: Point<'_>) -> bool {
        if self.key != point.script {
            point.script.clone_into(&mut self.key);
            self.script = self.covered.get(point.script).cloned();
        }
        let count = self.script.as_ref().and_then(|script| match point.event {
            Event::Line => script.runs.get(point.line as usize),
            Event::Called => script.calls.get(point.function),
            Event::Returned | Event::Raised { .. } => None,
        });
        count.inspect(|count| _ = count.fetch_add(1, Relaxed));
        false
    }
}
