//! Caches that are bounded by bytes.

use std::hash::{Hash, RandomState};

use quick_cache::sync::DefaultLifecycle;
use quick_cache::{OptionsBuilder, Weighter};

pub type Cache<K, V, W> = quick_cache::sync::Cache<K, V, W, RandomState>;

pub fn bounded<K: Eq + Hash, V: Clone, W: Weighter<K, V> + Clone>(capacity_bytes: u64, weigher: W) -> Cache<K, V, W> {
    // One shard, as an item cannot be larger than its shard, and a closure can be very large.
    let options =
        OptionsBuilder::new().shards(1).estimated_items_capacity(10_000).weight_capacity(capacity_bytes).build();
    Cache::with_options(
        options.expect("the options are whole"),
        weigher,
        RandomState::new(),
        DefaultLifecycle::default(),
    )
}

/// About what a `String` takes, with its allocation's overhead.
pub fn string_bytes(text: &str) -> u64 {
    (size_of::<String>() + 16 + text.len()) as u64
}
