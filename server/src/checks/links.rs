//! Checks that scripts find the scripts and definitions that they link, and that their calls of them fit.
//!
//! Prod's links are always whole. So a review can break only those of its own scripts, and those that lead to a script
//! which no longer takes every use that it took; nothing else is read.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use argot_migrations::current::{Change, LinkChange, keys};
use argot_proto::POLICY_PATH;
use argot_proto::v1::Problem;
use argot_vm::{Interface, Link, Rigour};
use parking_lot::RwLock;
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::limits::{LINK_CHECK_BYTES, MAX_PROBLEMS};
use crate::units::{Units, interface_bytes, problems};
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
    let effects = changes.par_iter().map(|change| linker.effect(change)).collect::<Result<Vec<_>>>()?;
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
    let is_suspect = |from: &str, link: &Link| changed.contains(from) || reshaped.contains(link.path.key());
    verdict.problems = linker.check(&Vec::from_iter(suspects), Rigour::Calls, is_suspect)?;
    Ok(verdict)
}

/// What would keep the scripts with these keys from running.
pub fn check_scripts(units: &Units, view: &View, keys: &[String]) -> Result<Vec<Problem>> {
    Linker::new(units, view).check(keys, Rigour::Definitions, |_, _| true)
}

/// Reads each script of a view once, however many link it, as far as its memory goes. The server's cache is smaller.
struct Linker<'a> {
    units: &'a Units,
    view: &'a View,
    found: RwLock<HashMap<String, Option<Arc<Interface>>>>,
    found_bytes: AtomicU64,
}

struct Effect {
    /// Whether a link that was whole may now be broken.
    reshapes: bool,
    has_tests: bool,
    links: Vec<LinkChange>,
}

impl<'a> Linker<'a> {
    fn new(units: &'a Units, view: &'a View) -> Linker<'a> {
        Linker { units, view, found: RwLock::default(), found_bytes: AtomicU64::default() }
    }

    fn find(&self, key: &str) -> Result<Option<Arc<Interface>>> {
        if let Some(found) = self.found.read().get(key) {
            return Ok(found.clone());
        }
        let script = self.view.find(&self.units.store.index, key)?;
        let found = script.map(|script| self.units.interface(&script)).transpose()?;
        self.remember(key, &found);
        Ok(found)
    }

    fn remember(&self, key: &str, found: &Option<Arc<Interface>>) {
        if self.found_bytes.fetch_add(found.as_deref().map_or(0, interface_bytes), Ordering::Relaxed) < LINK_CHECK_BYTES
        {
            self.found.write().insert(key.to_owned(), found.clone());
        }
    }

    fn effect(&self, change: &Change) -> Result<Effect> {
        let interface = |source| self.units.interface(&Script { path: change.path.clone(), source });
        let new = change.hash().map(interface).transpose()?;
        self.remember(&change.path.key, &new);
        let (old, old_is_unknown) = match change.base.map(interface).transpose() {
            // The old script may be one that this compiler refuses, and this change its mend.
            Err(Error::Broken(_)) => (None, true),
            old => (old?, false),
        };
        let reshapes = match (&old, &new) {
            (Some(old), Some(new)) => !new.can_replace(old),
            (_, None) => true,
            (None, Some(_)) => old_is_unknown,
        };
        let has_tests = new.as_ref().is_some_and(|new| new.tests().next().is_some());
        let (old, new) = (link_keys(old.as_deref()), link_keys(new.as_deref()));
        let from_key = &change.path.key;
        let link =
            |to: &&str| LinkChange { from_key: from_key.clone(), to_key: to.to_string(), linked: new.contains(to) };
        Ok(Effect { reshapes, has_tests, links: old.union(&new).map(link).collect() })
    }

    /// The scripts that link a reshaped one. Those that pass its definitions on are reshaped by that, too.
    fn exposed(&self, reshaped: &mut HashSet<String>) -> Result<BTreeSet<String>> {
        let (mut exposed, mut pending) = (BTreeSet::new(), Vec::from_iter(reshaped.iter().cloned()));
        while let Some(key) = pending.pop() {
            let dependents = self.units.store.index.names(keys::dependents(&key)).collect::<Result<Vec<_>>>()?;
            let passes_on = |dependent: &String| Ok(self.find(dependent)?.is_some_and(|it| it.passes_on(&key)));
            let marks = dependents.par_iter().map(passes_on).collect::<Result<Vec<_>>>()?;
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
        is_suspect: impl Fn(&str, &Link) -> bool + Sync,
    ) -> Result<Vec<Problem>> {
        let mut problems = Vec::new();
        // In chunks, so that breaking a script that all others link does not render a problem for each.
        for chunk in keys.chunks(MAX_PROBLEMS) {
            let found = chunk.par_iter().map(|key| self.check_script(key, rigour, |link| is_suspect(key, link)));
            problems.extend(found.collect::<Result<Vec<_>>>()?.into_iter().flatten());
            if problems.len() >= MAX_PROBLEMS {
                problems.truncate(MAX_PROBLEMS);
                break;
            }
        }
        Ok(problems)
    }

    fn check_script(&self, key: &str, rigour: Rigour, is_suspect: impl Fn(&Link) -> bool) -> Result<Vec<Problem>> {
        let (interface, mut diagnostics) = (self.find(key)?, Vec::new());
        for link in interface.iter().flat_map(|interface| &interface.links).filter(|link| is_suspect(link)) {
            diagnostics.append(&mut link.check(rigour, |path| self.find(path.key()))?);
        }
        let store = &self.units.store;
        match (!diagnostics.is_empty()).then(|| self.view.find(&store.index, key)).transpose()?.flatten() {
            Some(script) => Ok(problems(&script.path.spelled, Some(&store.source(script.source)?), &diagnostics)),
            None => Ok(Vec::new()),
        }
    }
}

fn link_keys(interface: Option<&Interface>) -> BTreeSet<&str> {
    interface.iter().flat_map(|interface| &interface.links).map(|link| link.path.key()).collect()
}
