//! Spreads work on many scripts over the processor's cores.

use rayon::prelude::*;

use crate::limits::MIN_PARALLEL_SCRIPTS;

/// The results are in the order of the scripts.
pub fn map_in_parallel<T: Send, R: Send>(scripts: Vec<T>, work: impl Fn(T) -> R + Send + Sync) -> Vec<R> {
    if scripts.len() < MIN_PARALLEL_SCRIPTS {
        scripts.into_iter().map(work).collect()
    } else {
        scripts.into_par_iter().map(work).collect()
    }
}
