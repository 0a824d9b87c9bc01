//! Finds the revision that each line of a script comes from.
//!
//! The search goes back one version at a time, and carries only the lines that are still unexplained. It ends when none
//! is left, or at a limit.

use std::collections::BTreeSet;
use std::time::Instant;

use argot_migrations::current::{Path, Revision, Version, keys};
use argot_proto::v1::BlameResponse;
use argot_vm::normalise;

use crate::browse::entry;
use crate::diff::follow_lines;
use crate::error::Result;
use crate::history;
use crate::limits::{DIFF_TIMEOUT, MAX_BLAME_VERSIONS, MAX_CHANGES_WITH_MOVES};
use crate::store::{Index, Store};
use crate::view::{View, prod_version};

/// Nothing, if the view has no such script.
pub fn blame(store: &Store, view: &View, path: &Path) -> Result<Option<BlameResponse>> {
    let (index, deadline) = (&store.index, Instant::now() + DIFF_TIMEOUT);
    let read = |hash| store.source(hash).map(|source| normalise(&source).into_owned());
    let Some(content) = entry(index, view, &path.key)?.and_then(|entry| entry.content) else { return Ok(None) };
    let text = read(content.hash)?;
    let mut line_revisions = vec![0; text.lines().count()];
    // Each unexplained line's place in `newer`, and in `text`.
    let mut open: Vec<_> = (0..line_revisions.len()).map(|line| (line, line)).collect();
    let (mut newer, mut next) = (text.clone(), prod_version(index, &path.key, view.revision)?);
    let (mut reached, mut versions, mut horizon) = (0, 0, 0);
    while let Some((version, hash)) = next.and_then(|version| version.hash().map(|hash| (version, hash))) {
        let older = read(hash)?;
        let numbers = follow_lines(&newer, &older);
        // A diff that ran out of time misses lines that were kept.
        if versions > 0 && (versions == MAX_BLAME_VERSIONS || Instant::now() >= deadline) {
            horizon = reached;
            break;
        }
        let carry_back = |&(place, line): &(usize, usize)| Some(((numbers[place] as usize).checked_sub(1)?, line));
        open = open.iter().filter_map(carry_back).collect();
        (newer, reached, versions) = (older, version.revision.0, versions + 1);
        open.iter().for_each(|&(_, line)| line_revisions[line] = reached);
        next = if open.is_empty() { None } else { predecessor(index, &version)? };
    }
    let named: BTreeSet<_> = line_revisions.iter().filter(|number| **number != 0).collect();
    let describe = |number: &u64| history::describe(index, index.require(&keys::promotion(Revision(*number)))?);
    let revisions = named.into_iter().rev().map(describe).collect::<Result<_>>()?;
    Ok(Some(BlameResponse { text, line_revisions, revisions, horizon }))
}

/// The version that another replaced: at its own path, or at one that the same revision moved it from unchanged.
fn predecessor(index: &Index, version: &Version) -> Result<Option<Version>> {
    let before = Revision(version.revision.0 - 1);
    if let Some(older) = prod_version(index, &version.path.key, before)? {
        return Ok(Some(older));
    }
    for change in history::changes(index, version.revision)?.take(MAX_CHANGES_WITH_MOVES) {
        let change = change?;
        if change.content.is_none() && change.base == version.hash() {
            return prod_version(index, &change.path.key, before);
        }
    }
    Ok(None)
}
