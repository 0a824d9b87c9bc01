//! Compiled regular expressions: a VM's cache of them, and searches that keep to its limits.
//!
//! One search cannot be stopped, and at worst costs the size of its pattern times that of its text. Where that could be
//! long, it runs on a thread of its own while the script's thread watches for signals. A script that is stopped leaves
//! that thread to end by itself, at its next match.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use foldhash::HashMap;
use regex_automata::meta::{Cache, Regex};
use regex_automata::util::iter::Searcher;
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Input, Match, PatternID};
use regex_syntax::hir::{Hir, HirKind};
use smallvec::{SmallVec, smallvec};

use crate::builtins::excerpt;
use crate::limits::{MAX_CACHED_PATTERN_BYTES, MAX_COMPILED_PATTERN_BYTES, MAX_PATTERN_BYTES, MAX_UNWATCHED_SEARCH};
use crate::runtime::{Fault, Kind, Outcome};
use crate::value::heap;

#[derive(Default)]
pub struct Patterns {
    by_text: RefCell<HashMap<Box<str>, Rc<Pattern>>>,
    /// What they are charged together, from the first.
    bytes: std::cell::OnceCell<Rc<Cell<usize>>>,
}

pub struct Pattern {
    regex: Regex,
    compiled_bytes: usize,
    /// The most steps that a byte of text can take.
    steps: usize,
    /// What searches have learnt. It grows, up to a few MiB.
    cache: RefCell<Cache>,
    charged_bytes: Cell<usize>,
    total_bytes: Rc<Cell<usize>>,
}

/// How much a search must tell of each match. Less is quicker.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Presence,
    Whole,
    Groups,
}

/// The start and end of a match, and then of each group.
#[derive(Clone, Copy)]
pub struct Found<'a>(&'a [Slot]);

type Slot = Option<NonMaxUsize>;

/// About the least that a state of a compiled pattern takes.
const STATE_BYTES: usize = 32;
const BATCH_SLOTS: usize = 1 << 16;
const WATCH_INTERVAL: Duration = Duration::from_millis(5);

impl Patterns {
    pub fn get(&self, text: &str) -> Outcome<Rc<Pattern>> {
        if let Some(known) = self.by_text.borrow().get(text) {
            return Ok(known.clone());
        }
        let total_bytes = self.bytes.get_or_init(Rc::default).clone();
        if total_bytes.get() > MAX_CACHED_PATTERN_BYTES || heap::admit(total_bytes.get()).is_err() {
            self.by_text.borrow_mut().clear();
        }
        let (regex, states) = compile(text)?;
        let compiled_bytes = regex.memory_usage() + text.len();
        // The slowest engine keeps every group for every state, twice.
        heap::admit(compiled_bytes / STATE_BYTES * 2 * regex.group_info().slot_len() * size_of::<Slot>())?;
        let (cache, charged_bytes) = (RefCell::new(regex.create_cache()), Cell::new(0));
        let steps = states.saturating_mul(regex.captures_len().div_ceil(8));
        let pattern = Rc::new(Pattern { regex, compiled_bytes, steps, cache, charged_bytes, total_bytes });
        pattern.recharge();
        self.by_text.borrow_mut().insert(text.into(), pattern.clone());
        Ok(pattern)
    }
}

impl Pattern {
    /// With the whole match as the first.
    pub fn group_count(&self) -> usize {
        self.regex.captures_len()
    }

    pub fn group_names(&self) -> impl Iterator<Item = (usize, &str)> {
        let names = self.regex.group_info().pattern_names(PatternID::ZERO);
        names.enumerate().filter_map(|(index, name)| Some((index, name?)))
    }

    /// Visits up to so many matches. `visit` may run scripts, and they may use this pattern.
    #[inline]
    pub fn search(
        &self,
        text: &str,
        wanted: Wanted,
        most: usize,
        mut visit: impl FnMut(Found<'_>) -> Outcome<()>,
    ) -> Outcome<()> {
        if self.steps.saturating_mul(text.len()) > MAX_UNWATCHED_SEARCH {
            return self.search_apart(text, wanted, most, &mut visit);
        }
        let result = each_match(&self.regex, &self.cache, text, wanted, most, |slots| {
            heap::poll()?;
            visit(Found(slots))
        });
        self.recharge();
        result
    }

    #[inline(never)]
    fn search_apart(
        &self,
        text: &str,
        wanted: Wanted,
        most: usize,
        visit: &mut dyn FnMut(Found<'_>) -> Outcome<()>,
    ) -> Outcome<()> {
        heap::admit(text.len())?;
        let (regex, text, (sender, batches)) = (self.regex.clone(), text.to_owned(), sync_channel(4));
        let awaited = Arc::new(());
        let is_awaited = Arc::downgrade(&awaited);
        let search = move || {
            let mut batch = Vec::new();
            each_match(&regex, &RefCell::new(regex.create_cache()), &text, wanted, most, |slots| {
                batch.extend_from_slice(slots);
                let is_full = batch.len() >= BATCH_SLOTS;
                let goes_on =
                    is_awaited.strong_count() > 0 && (!is_full || sender.send(std::mem::take(&mut batch)).is_ok());
                goes_on.then_some(()).ok_or(())
            })
            .and_then(|()| sender.send(batch).map_err(drop))
        };
        let failed = |why| Fault::new(Kind::Memory, format!("cannot run a long search: {why}"));
        let thread = std::thread::Builder::new().name("argot-search".into()).spawn(search);
        let thread = thread.map_err(|why| failed(why.to_string()))?;
        loop {
            heap::poll()?;
            match batches.recv_timeout(WATCH_INTERVAL) {
                Ok(batch) => {
                    let mut matches = batch.chunks(slot_count(&self.regex, wanted));
                    matches.try_for_each(|slots| heap::poll().and_then(|()| visit(Found(slots))))?;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(_) => return thread.join().map(drop).map_err(|_| failed("its thread panicked".into())),
            }
        }
    }

    fn recharge(&self) {
        let bytes = size_of::<Pattern>() + self.compiled_bytes + self.cache.borrow().memory_usage();
        if bytes != self.charged_bytes.get() {
            self.refund();
            self.charged_bytes.set(bytes);
            self.total_bytes.update(|total| total + bytes);
            heap::charge(bytes);
        }
    }

    fn refund(&self) {
        self.total_bytes.update(|total| total - self.charged_bytes.get());
        heap::refund(self.charged_bytes.get());
    }
}

impl Drop for Pattern {
    fn drop(&mut self) {
        self.refund();
    }
}

impl Found<'_> {
    /// Its bytes, if it took part in the match.
    #[inline]
    pub fn group(self, index: usize) -> Option<Range<usize>> {
        Some(self.0[2 * index]?.get()..self.0[2 * index + 1]?.get())
    }

    /// The bytes between an offset and this match, past which the offset is then moved.
    #[inline]
    pub fn gap_from(self, offset: &mut usize) -> Range<usize> {
        let Range { start, end } = self.group(0).unwrap_or_default();
        std::mem::replace(offset, end)..start
    }
}

/// The matcher, and its number of states.
fn compile(text: &str) -> Outcome<(Regex, usize)> {
    let refusal = |why: &str| Fault::new(Kind::Value, format!("the pattern {} cannot be used: {why}", excerpt(text)));
    if text.len() > MAX_PATTERN_BYTES {
        return Err(refusal(&format!("it is longer than {MAX_PATTERN_BYTES} bytes; split it, or use a Set")));
    }
    let tree = regex_syntax::parse(text).map_err(|error| {
        refusal(&match &error {
            regex_syntax::Error::Parse(it) => format!("{}, at column {}", it.kind(), it.span().start.column),
            regex_syntax::Error::Translate(it) => format!("{}, at column {}", it.kind(), it.span().start.column),
            _ => error.to_string(),
        })
    })?;
    let config = Regex::config().nfa_size_limit(Some(MAX_COMPILED_PATTERN_BYTES));
    let too_large = |_| refusal("it compiles to too much; lower its counts, or write `[0-9]` for `\\d` and the like");
    Ok((Regex::builder().configure(config).build_from_hir(&tree).map_err(too_large)?, live_states(&tree)))
}

/// About how many states a search can be in at once. A class is one, however many characters it has.
fn live_states(tree: &Hir) -> usize {
    let inner = tree.kind().subs().iter().map(live_states).fold(0, usize::saturating_add);
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(it) => inner.saturating_mul(it.max.unwrap_or(it.min).max(1) as usize),
        _ => inner.saturating_add(1),
    }
}

fn slot_count(regex: &Regex, wanted: Wanted) -> usize {
    if wanted == Wanted::Groups { regex.group_info().slot_len() } else { 2 }
}

#[inline(always)]
fn each_match<E>(
    regex: &Regex,
    cache: &RefCell<Cache>,
    text: &str,
    wanted: Wanted,
    most: usize,
    mut visit: impl FnMut(&[Slot]) -> Result<(), E>,
) -> Result<(), E> {
    if wanted == Wanted::Presence {
        let end = regex.search_half_with(&mut cache.borrow_mut(), &Input::new(text).earliest(true));
        return end.map_or(Ok(()), |_| visit(&[None; 2]));
    }
    let mut slots: SmallVec<[Slot; 16]> = smallvec![None; slot_count(regex, wanted)];
    let mut searcher = Searcher::new(Input::new(text));
    for _ in 0..most {
        let found = searcher.advance(|input| {
            let matched = regex.search_slots_with(&mut cache.borrow_mut(), input, &mut slots);
            Ok(matched.and_then(|id| Some(Match::new(id, Found(&slots).group(0)?))))
        });
        if found.is_none() {
            break;
        }
        visit(&slots)?;
    }
    Ok(())
}
