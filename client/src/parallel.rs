//! Spreads work on many scripts over the processor's cores.

use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use crate::limits::{MIN_PARALLEL_SCRIPTS, SYNCING_THREADS};

/// The results are in the order of the scripts.
pub fn map_in_parallel<T: Send, R: Send>(scripts: Vec<T>, work: impl Fn(T) -> R + Send + Sync) -> Vec<R> {
    if scripts.len() < MIN_PARALLEL_SCRIPTS {
        scripts.into_iter().map(work).collect()
    } else {
        scripts.into_par_iter().map(work).collect()
    }
}

/// The same for work that ends by syncing a file. A disk commits together all the syncs that are waiting, so this has
/// more threads than there are cores.
pub fn map_and_sync<T: Send, R: Send>(scripts: Vec<T>, work: impl Fn(T) -> R + Send + Sync) -> Vec<R> {
    match ThreadPoolBuilder::new().num_threads(scripts.len().clamp(1, SYNCING_THREADS)).build() {
        Ok(pool) => pool.install(|| map_in_parallel(scripts, work)),
        Err(_) => scripts.into_iter().map(work).collect(),
    }
}
