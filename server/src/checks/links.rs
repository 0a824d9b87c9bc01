//! Checks that scripts find the scripts and definitions that they link.
//!
//! Prod's links are always whole. So a review can break only those of its own scripts, and those of the scripts that
//! link one from which it takes a definition; nothing else is read.

use std::collections::BTreeSet;

use argot_migrations::current::{Change, LinkChange, Review, Revision, keys};
use argot_proto::v1::Problem;
use argot_vm::Interface;
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::limits::MAX_PROBLEMS;
use crate::units::{Units, problems};
use crate::view::{Script, View};

/// What promoting a review over one revision would do to links.
pub struct Verdict {
    pub problems: Vec<Problem>,
    pub links: Vec<LinkChange>,
}

pub fn check_review(units: &Units, review: &Review, revision: Revision) -> Result<Verdict> {
    let (index, view) = (&units.store.index, View::of_review(review, revision));
    let mut changes = index.scan(&keys::frozen(review.id, review.version)).collect::<Result<Vec<_>>>()?;
    changes.retain(|change| change.path.key != argot_proto::POLICY_PATH);
    let effects = changes.par_iter().map(|change| effect(units, change)).collect::<Result<Vec<_>>>()?;
    let (mut affected, mut links) = (BTreeSet::new(), Vec::new());
    for (change, mut effect) in changes.into_iter().zip(effects) {
        if effect.takes_definitions {
            for dependent in index.scan(&keys::dependents(&change.path.key)) {
                affected.insert(dependent?);
            }
        }
        affected.insert(change.path.key);
        links.append(&mut effect.links);
    }
    let scripts = affected.iter().filter_map(|key| view.find(index, key).transpose()).collect::<Result<Vec<_>>>()?;
    Ok(Verdict { problems: check_scripts(units, &view, &scripts)?, links })
}

/// What is wrong with the links of these scripts.
pub fn check_scripts(units: &Units, view: &View, scripts: &[Script]) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    // In chunks, so that breaking a script that all others link does not render a problem for each.
    for chunk in scripts.chunks(MAX_PROBLEMS) {
        let found = chunk.par_iter().map(|script| check_script(units, view, script)).collect::<Result<Vec<_>>>()?;
        problems.extend(found.into_iter().flatten());
        if problems.len() >= MAX_PROBLEMS {
            problems.truncate(MAX_PROBLEMS);
            break;
        }
    }
    Ok(problems)
}

fn check_script(units: &Units, view: &View, script: &Script) -> Result<Vec<Problem>> {
    let mut diagnostics = Vec::new();
    for link in &units.interface(script)?.links {
        diagnostics.append(&mut link.check(|path| {
            view.find(&units.store.index, path.key())?.map(|target| units.interface(&target)).transpose()
        })?);
    }
    if diagnostics.is_empty() {
        return Ok(Vec::new());
    }
    Ok(problems(&script.path.spelled, Some(&units.store.source(script.source)?), &diagnostics))
}

struct Effect {
    takes_definitions: bool,
    links: Vec<LinkChange>,
}

fn effect(units: &Units, change: &Change) -> Result<Effect> {
    let interface = |source| units.interface(&Script { path: change.path.clone(), source });
    let new = change.hash().map(interface).transpose()?;
    let (old, old_is_unknown) = match change.base.map(interface).transpose() {
        // The old script may be one that this compiler refuses, and this change its mend.
        Err(Error::Broken(_)) => (None, true),
        old => (old?, false),
    };
    let takes_definitions = match (&old, &new) {
        (Some(old), Some(new)) => !new.can_replace(old),
        (_, None) => true,
        (None, Some(_)) => old_is_unknown,
    };
    let (old, new) = (link_keys(old.as_deref()), link_keys(new.as_deref()));
    let link =
        |to: &&str| LinkChange { from_key: change.path.key.clone(), to_key: to.to_string(), linked: new.contains(to) };
    Ok(Effect { takes_definitions, links: old.union(&new).map(link).collect() })
}

fn link_keys(interface: Option<&Interface>) -> BTreeSet<&str> {
    interface.iter().flat_map(|interface| &interface.links).map(|link| link.path.key()).collect()
}
