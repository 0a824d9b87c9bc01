//! Finds the scripts of prod that link a review's, however indirectly, and which of them have tests.
//!
//! What it reads of each script is remembered until a promotion touches it. So a change to a script on which thousands
//! depend costs a walk through memory, and not thousands of reads.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use argot_migrations::current::{Revision, keys};
use argot_proto::v1::AffectedScript;
use parking_lot::Mutex;
use rayon::prelude::*;

use crate::cache::string_bytes;
use crate::error::{Error, Result};
use crate::limits::{DEPENDENTS_CACHE_BYTES, MAX_SHOWN_DEPENDENTS};
use crate::room::in_parallel;
use crate::units::Units;
use crate::view::{View, changed_between};

#[derive(Default)]
pub struct Dependents(Mutex<Known>);

#[derive(Default)]
pub struct Affected {
    pub count: u32,
    pub nearest: Vec<AffectedScript>,
    /// The keys of those that have tests.
    pub tested: Vec<String>,
}

/// Some scripts of one revision, by key.
#[derive(Default)]
struct Known {
    revision: Revision,
    nodes: HashMap<String, Arc<Node>>,
    memory_bytes: u64,
}

struct Node {
    /// Nothing if prod has no such script.
    spelled: Option<String>,
    has_tests: bool,
    /// The index has these only for the newest revision. If that is a later one, and they differ in a way that matters,
    /// the state machine finds the check stale.
    dependents: Vec<String>,
}

impl Dependents {
    /// Breadth first, and without the changed scripts themselves.
    pub fn of(&self, units: &Units, revision: Revision, changed: &[String]) -> Result<Affected> {
        let (mut affected, mut seen) = (Affected::default(), HashSet::<String>::from_iter(changed.iter().cloned()));
        let mut level = self.nodes(units, revision, changed)?;
        for distance in 1.. {
            let dependents = level.iter().flat_map(|node| &node.dependents);
            let unseen = dependents.filter(|key| !seen.contains(*key) && seen.insert((*key).clone()));
            let mut keys: Vec<_> = unseen.cloned().collect();
            if keys.is_empty() {
                break;
            }
            keys.sort_unstable();
            level = self.nodes(units, revision, &keys)?;
            for (key, node) in keys.into_iter().zip(&level) {
                let Some(path) = &node.spelled else { continue };
                affected.count += 1;
                affected.tested.extend(node.has_tests.then_some(key));
                if affected.nearest.len() < MAX_SHOWN_DEPENDENTS {
                    affected.nearest.push(AffectedScript { path: path.clone(), distance });
                }
            }
        }
        Ok(affected)
    }

    fn nodes(&self, units: &Units, revision: Revision, keys: &[String]) -> Result<Vec<Arc<Node>>> {
        let mut known = self.0.lock();
        known.advance(units, revision)?;
        let held: Vec<_> =
            keys.iter().map(|key| known.nodes.get(key).filter(|_| known.revision == revision).cloned()).collect();
        drop(known);
        if held.iter().all(Option::is_some) {
            return Ok(held.into_iter().flatten().collect());
        }
        let read = |(node, key): (Option<_>, &String)| node.map_or_else(|| Node::read(units, revision, key), Ok);
        let nodes = in_parallel(keys.len(), || held.into_par_iter().zip(keys).map(read).collect::<Result<Vec<_>>>())?;
        let mut known = self.0.lock();
        if known.revision == revision {
            keys.iter().zip(&nodes).for_each(|(key, node)| known.keep(key, node));
        }
        Ok(nodes)
    }
}

impl Known {
    /// Forgets the scripts that changed up to a later revision, and those that they linked or now link.
    fn advance(&mut self, units: &Units, revision: Revision) -> Result<()> {
        /// Fewer changes than this are always worth following.
        const FEW: usize = 16;
        if revision <= self.revision {
            return Ok(());
        }
        let (index, most) = (&units.store.index, FEW + self.nodes.len() / 16);
        let changed = match self.nodes.is_empty() {
            true => Vec::new(),
            false => changed_between(index, self.revision, revision).take(most).collect::<Result<Vec<_>>>()?,
        };
        let ends = [self.revision, revision].map(|revision| View { revision, layer: None });
        let mut forget = |key: &String| {
            for view in &ends {
                let unit = view.find(index, key)?.map(|script| units.get(&script)).transpose()?;
                unit.iter().flat_map(|unit| &unit.summary.links).chain([key]).for_each(|key| self.forget(key));
            }
            Ok::<_, Error>(())
        };
        if changed.len() == most || changed.iter().try_for_each(&mut forget).is_err() {
            *self = Known::default();
        }
        self.revision = revision;
        Ok(())
    }

    fn keep(&mut self, key: &str, node: &Arc<Node>) {
        if self.memory_bytes < DEPENDENTS_CACHE_BYTES && !self.nodes.contains_key(key) {
            self.memory_bytes += node.memory_bytes(key);
            self.nodes.insert(key.to_owned(), node.clone());
        }
    }

    fn forget(&mut self, key: &str) {
        self.memory_bytes -= self.nodes.remove(key).map_or(0, |node| node.memory_bytes(key));
    }
}

impl Node {
    fn read(units: &Units, revision: Revision, key: &str) -> Result<Arc<Node>> {
        let index = &units.store.index;
        let script = View { revision, layer: None }.find(index, key)?;
        let has_tests = match script.as_ref().map(|script| units.interface(script)) {
            // A script that this compiler refuses runs nothing, before the change or after it.
            None | Some(Err(Error::Broken(_))) => false,
            // Whoever needs its tests meets the damage again. A review that replaces it does not.
            Some(Err(Error::Damaged(_))) => true,
            Some(interface) => interface?.tests().next().is_some(),
        };
        let dependents = index.names(keys::dependents(key)).collect::<Result<_>>()?;
        Ok(Arc::new(Node { spelled: script.map(|script| script.path.spelled), has_tests, dependents }))
    }

    fn memory_bytes(&self, key: &str) -> u64 {
        size_of::<Node>() as u64
            + 2 * string_bytes(key)
            + self.dependents.iter().map(|it| string_bytes(it)).sum::<u64>()
    }
}
