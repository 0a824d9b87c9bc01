//! Compiles ahead what workers will ask for, when the compiler or the node is new: prod first, then reviews and drafts.
//!
//! Nothing waits for this, as a request compiles what it lacks. Units that are stored are passed over, so a restart goes on
//! where the last run stopped. Past revisions are compiled only on demand.

use std::sync::Arc;
use std::{fs, io};

use argot_migrations::current::{Change, ReviewState, keys};
use argot_vm::COMPILER_FINGERPRINT;

use crate::browse::all_scripts;
use crate::chore::{Chore, Stop, lower_priority};
use crate::error::{Error, Result};
use crate::limits::{MAX_PROBLEMS, RECOMPILE_NICENESS, RECOMPILE_RETRY_INTERVAL, TEND_INTERVAL};
use crate::raft::Cluster;
use crate::store::Index;
use crate::units::Units;
use crate::view::{Script, View, head};

pub fn keep_compiled(cluster: Arc<Cluster>, units: Arc<Units>) -> io::Result<Chore> {
    let mut is_done = false;
    Chore::start("compiler", move |stop| {
        if !is_done && !cluster.has_caught_up() {
            return TEND_INTERVAL;
        } else if !is_done && !stop.has_begun() {
            lower_priority(RECOMPILE_NICENESS);
            let done = compile_all(&units, stop);
            is_done =
                done.inspect_err(|error| tracing::warn!("cannot compile ahead, and will try again: {error}")).is_ok();
        }
        RECOMPILE_RETRY_INTERVAL
    })
}

fn compile_all(units: &Units, stop: &Stop) -> Result<()> {
    // It goes when the index is rebuilt, as units may have been lost then.
    let (index, mark) = (&units.store.index, units.store.folder.index().join("COMPILED"));
    let prod = View { revision: head(index)?, layer: None };
    if prod.revision.0 == 0 || fs::read(&mark).is_ok_and(|done| done == COMPILER_FINGERPRINT.as_bytes()) {
        return Ok(());
    }
    let (mut compiled, mut refused) = (0, 0);
    let in_prod = all_scripts(index, &prod).map(|script| (script, true));
    for (script, is_in_prod) in in_prod.chain(drafts(index)?.map(|script| (script, false))) {
        if stop.has_begun() {
            return Ok(());
        }
        let script = script?;
        match units.compile_ahead(&script) {
            Ok(is_new) => compiled += u64::from(is_new),
            Err(error @ (Error::Broken(_) | Error::Damaged(_))) if is_in_prod => {
                refused += 1;
                if refused <= MAX_PROBLEMS {
                    tracing::warn!("prod:{} cannot run: {error}", script.path.spelled);
                }
            }
            // Its author is told when they run it. It may also have been collected meanwhile.
            Err(Error::Broken(_) | Error::Damaged(_)) => {}
            Err(error) => return Err(error),
        }
    }
    if compiled > 0 || refused > 0 {
        tracing::info!(compiled, broken_in_prod = refused, "has compiled all scripts ahead");
    }
    Ok(argot_migrations::replace_file(&mark, COMPILER_FINGERPRINT.as_bytes())?)
}

/// Those of open reviews, and then those of user databases.
fn drafts(index: &Index) -> Result<impl Iterator<Item = Result<Script>>> {
    let mut tables = Vec::new();
    for id in index.scan(&keys::open_reviews()) {
        let review = index.require(&keys::review(id?))?;
        tables.extend((review.state == ReviewState::Open).then(|| keys::frozen(review.id, review.version)));
    }
    for key in index.keys(&keys::databases()) {
        tables.extend(keys::database_of(&key?).as_ref().map(keys::overlay));
    }
    let script = |Change { path, content, .. }| Script::of(path, content);
    Ok(tables.into_iter().flat_map(|table| index.scan(&table)).filter_map(move |change| change.map(script).transpose()))
}
