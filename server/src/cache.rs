//! Caches that are bounded by bytes.

use std::hash::{Hash, RandomState};

use quick_cache::sync::DefaultLifecycle;
use quick_cache::{OptionsBuilder, Weighter};

pub type Cache<K, V> = quick_cache::sync::Cache<K, V, Weigh<K, V>, RandomState>;

pub struct Weigh<K, V>(fn(&K, &V) -> u64);

pub fn bounded<K: Eq + Hash, V: Clone>(capacity_bytes: u64, weigh: fn(&K, &V) -> u64) -> Cache<K, V> {
    // One shard, as an item cannot be larger than its shard, and a closure can be very large.
    let options =
        OptionsBuilder::new().shards(1).estimated_items_capacity(10_000).weight_capacity(capacity_bytes).build();
    Cache::with_options(
        options.expect("the options are whole"),
        Weigh(weigh),
        RandomState::new(),
        DefaultLifecycle::default(),
    )
}

/// About what a `String` takes, with its allocation's overhead.
pub fn string_bytes(text: &str) -> u64 {
    (size_of::<String>() + 16 + text.len()) as u64
}

impl<K, V> Clone for Weigh<K, V> {
    fn clone(&self) -> Self {
        Weigh(self.0)
    }
}

impl<K, V> Weighter<K, V> for Weigh<K, V> {
    fn weight(&self, key: &K, value: &V) -> u64 {
        self.0(key, value)
    }
}
