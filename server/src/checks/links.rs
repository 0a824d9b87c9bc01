//! Checks that scripts find the scripts and definitions that they link, and that their calls of them fit.
//!
//! Prod's links are always whole. So a review can break only those of its own scripts, and those that lead to a script
//! which no longer takes every use that it took; nothing else is read. The exception is a script that a new
//! compiler refuses. It hinders only a review that holds it or links it, so that each can be mended by itself.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use argot_migrations::current::{Change, LinkChange, keys};
use argot_proto::POLICY_PATH;
use argot_proto::v1::Problem;
use argot_syntax::Span;
use argot_vm::{Diagnostic, Interface, Link, Rigour};
use parking_lot::RwLock;
use rayon::prelude::*;

use crate::cache::string_bytes;
use crate::error::{Error, Result};
use crate::limits::{LINK_CHECK_BYTES, MAX_PROBLEMS};
use crate::room::in_parallel;
use crate::units::{Units, compile, interface_bytes, problems};
use crate::view::{Script, View};

/// What promoting a review over one revision would do to links.
#[derive(Default)]
pub struct Verdict {
    pub problems: Vec<Problem>,
    pub links: Vec<LinkChange>,
    /// The keys of the review's scripts, and of those among them that have tests.
    pub changed: Vec<String>,
    pub tested: Vec<String>,
}

pub fn check_review(units: &Units, view: &View) -> Result<Verdict> {
    let changes = view.changes().into_iter().flat_map(|changes| units.store.index.scan(&changes));
    let mut changes = changes.collect::<Result<Vec<_>>>()?;
    changes.retain(|change| change.path.key != POLICY_PATH);
    let linker = Linker::new(units, view);
    let effects = in_parallel(changes.len(), || {
        changes.par_iter().map(|change| linker.effect(change)).collect::<Result<Vec<_>>>()
    })?;
    let (mut verdict, mut reshaped) = (Verdict::default(), HashSet::new());
    for (change, mut effect) in changes.into_iter().zip(effects) {
        let key = change.path.key;
        reshaped.extend(effect.reshapes.then(|| key.clone()));
        verdict.tested.extend(effect.has_tests.then(|| key.clone()));
        verdict.links.append(&mut effect.links);
        verdict.changed.push(key);
    }
    let mut suspects = linker.exposed(&mut reshaped)?;
    suspects.extend(verdict.changed.iter().cloned());
    let changed: HashSet<_> = verdict.changed.iter().map(String::as_str).collect();
    let is_suspect = |from: &str, link: Option<&Link>| {
        changed.contains(from) || link.is_some_and(|link| reshaped.contains(link.path.key()))
    };
    verdict.problems = linker.check(&Vec::from_iter(suspects), Rigour::Calls, is_suspect)?;
    Ok(verdict)
}

/// What would keep the scripts with these keys from running.
pub fn check_scripts(units: &Units, view: &View, keys: &[String]) -> Result<Vec<Problem>> {
    Linker::new(units, view).check(keys, Rigour::Definitions, |_, _| true)
}

/// Reads each script of a view once, however many link it, as far as its memory goes. The server's cache is smaller.
pub struct Linker<'a> {
    units: &'a Units,
    view: &'a View,
    found: RwLock<HashMap<String, Found>>,
    found_bytes: AtomicU64,
}

/// What a script offers, or why it does not compile.
type Found = Result<Option<Arc<Interface>>, String>;

struct Effect {
    /// Whether a link that was whole may now be broken.
    reshapes: bool,
    has_tests: bool,
    links: Vec<LinkChange>,
}

impl<'a> Linker<'a> {
    pub fn new(units: &'a Units, view: &'a View) -> Linker<'a> {
        Linker { units, view, found: RwLock::default(), found_bytes: AtomicU64::default() }
    }

    pub fn find(&self, key: &str) -> Result<Option<Arc<Interface>>> {
        if let Some(found) = self.found.read().get(key) {
            return found.clone().map_err(Error::Broken);
        }
        let found = self.read(self.view.find(&self.units.store.index, key)?.as_ref())?;
        self.remember(key, &found);
        found.map_err(Error::Broken)
    }

    fn read(&self, script: Option<&Script>) -> Result<Found> {
        match script.map(|script| self.units.interface(script)).transpose() {
            Err(Error::Broken(why)) => Ok(Err(why)),
            found => found.map(Ok),
        }
    }

    fn remember(&self, key: &str, found: &Found) {
        let size_bytes =
            found.as_ref().map_or_else(|why| string_bytes(why), |it| it.as_deref().map_or(0, interface_bytes));
        if self.found_bytes.fetch_add(size_bytes, Ordering::Relaxed) < LINK_CHECK_BYTES {
            self.found.write().insert(key.to_owned(), found.clone());
        }
    }

    fn effect(&self, change: &Change) -> Result<Effect> {
        let [base, script] =
            [change.base, change.hash()].map(|it| Some(Script { path: change.path.clone(), source: it? }));
        let (old, base) = match self.read(base.as_ref()) {
            // A script whose source is lost must still give way to another. Its links stay in the index, and do no harm.
            Err(Error::Damaged(why)) => (Err(why), None),
            old => (old?, base),
        };
        let new = self.read(script.as_ref())?;
        self.remember(&change.path.key, &new);
        let reshapes = match (&old, &new) {
            (Ok(Some(old)), Ok(Some(new))) => !new.can_replace(old),
            (Ok(None), Ok(Some(_))) => false,
            _ => true,
        };
        let has_tests = matches!(&new, Ok(Some(new)) if new.tests().next().is_some());
        let (old, new) = (self.link_keys(base, old)?, self.link_keys(script, new)?);
        let from_key = &change.path.key;
        let link =
            |to: &String| LinkChange { from_key: from_key.clone(), to_key: to.clone(), linked: new.contains(to) };
        Ok(Effect { reshapes, has_tests, links: old.union(&new).map(link).collect() })
    }

    fn link_keys(&self, script: Option<Script>, found: Found) -> Result<BTreeSet<String>> {
        Ok(match (found, script) {
            (Ok(Some(interface)), _) => interface.links.iter().map(|link| link.path.key().to_owned()).collect(),
            (_, Some(refused)) => self.units.links(&refused)?.into_iter().collect(),
            (_, None) => BTreeSet::new(),
        })
    }

    /// The scripts that link a reshaped one. Those that pass its definitions on are reshaped by that, too.
    fn exposed(&self, reshaped: &mut HashSet<String>) -> Result<BTreeSet<String>> {
        let (mut exposed, mut pending) = (BTreeSet::new(), Vec::from_iter(reshaped.iter().cloned()));
        while let Some(key) = pending.pop() {
            let dependents = self.units.store.index.names(keys::dependents(&key)).collect::<Result<Vec<_>>>()?;
            let passes_on = |dependent: &String| match self.find(dependent) {
                Err(Error::Broken(_)) => Ok(false),
                found => Ok(found?.is_some_and(|it| it.passes_on(&key))),
            };
            let marks =
                in_parallel(dependents.len(), || dependents.par_iter().map(passes_on).collect::<Result<Vec<_>>>())?;
            for (dependent, passes_on) in dependents.into_iter().zip(marks) {
                if passes_on && reshaped.insert(dependent.clone()) {
                    pending.push(dependent.clone());
                }
                exposed.insert(dependent);
            }
        }
        Ok(exposed)
    }

    fn check(
        &self,
        keys: &[String],
        rigour: Rigour,
        is_suspect: impl Fn(&str, Option<&Link>) -> bool + Sync,
    ) -> Result<Vec<Problem>> {
        let mut problems = Vec::new();
        // In chunks, so that breaking a script that all others link does not render a problem for each.
        for chunk in keys.chunks(MAX_PROBLEMS) {
            let found = chunk.par_iter().map(|key| self.check_script(key, rigour, |link| is_suspect(key, link)));
            problems.extend(in_parallel(chunk.len(), || found.collect::<Result<Vec<_>>>())?.into_iter().flatten());
            if problems.len() >= MAX_PROBLEMS {
                problems.truncate(MAX_PROBLEMS);
                break;
            }
        }
        Ok(problems)
    }

    /// `is_suspect` is asked of each link, and of no link for the script itself.
    pub fn check_script(
        &self,
        key: &str,
        rigour: Rigour,
        is_suspect: impl Fn(Option<&Link>) -> bool,
    ) -> Result<Vec<Problem>> {
        let (interface, mut diagnostics) = match self.find(key) {
            Err(Error::Broken(_)) if is_suspect(None) => {
                return self.explain(key, |path, source| compile(path, source).err().unwrap_or_default());
            }
            Err(Error::Broken(_)) => return Ok(Vec::new()),
            interface => (interface?, Vec::new()),
        };
        for link in interface.iter().flat_map(|interface| &interface.links).filter(|link| is_suspect(Some(link))) {
            match link.check(rigour, |path| self.find(path.key())) {
                Err(Error::Broken(_)) => diagnostics.push(leads_to_refused(link)),
                found => diagnostics.append(&mut found?),
            }
        }
        if diagnostics.is_empty() {
            return Ok(Vec::new());
        }
        self.explain(key, |path, source| problems(path, Some(source), &diagnostics))
    }

    fn explain(&self, key: &str, explain: impl Fn(&str, &str) -> Vec<Problem>) -> Result<Vec<Problem>> {
        let store = &self.units.store;
        let Some(script) = self.view.find(&store.index, key)? else { return Ok(Vec::new()) };
        Ok(explain(&script.path.spelled, &store.source(script.source)?))
    }
}

fn leads_to_refused(Link { path, line, column, .. }: &Link) -> Diagnostic {
    let span = Span { line: *line, column: *column, length: path.as_str().chars().count() as u32 + 2 };
    span.error(format!("`{path}`, or a script whose definition it passes on, does not compile with this release"))
}
