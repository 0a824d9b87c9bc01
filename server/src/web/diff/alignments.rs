//! Keeps the rows of recent diffs, as one diff is fetched in many pieces.
//!
//! A comparison that runs out of time may give other rows the next time. So each piece names the rows that it belongs
//! to, and is refused rather than taken from others, which could skip a change.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use argot_migrations::current::Hash;

use super::rows::{Row, align};
use crate::cache::{self, Cache};
use crate::diff::compare;
use crate::limits::DIFF_CACHE_BYTES;

pub struct Alignments(Cache<[Hash; 2], Arc<Alignment>>);

pub struct Alignment {
    pub rows: Vec<Row>,
    pub name: u64,
}

impl Alignments {
    pub fn of(&self, texts: &[String; 2]) -> Arc<Alignment> {
        let key = texts.each_ref().map(|text| Hash::of(text.as_bytes()));
        let make = || {
            compare(&texts[0], &texts[1], |old, new, operations| {
                let name = BuildHasherDefault::<DefaultHasher>::new().hash_one(&operations);
                Ok::<_, std::convert::Infallible>(Arc::new(Alignment { rows: align(old, new, &operations), name }))
            })
        };
        let Ok(alignment) = self.0.get_or_insert_with(&key, make);
        alignment
    }
}

impl Default for Alignments {
    fn default() -> Alignments {
        Alignments(cache::bounded(DIFF_CACHE_BYTES, alignment_bytes))
    }
}

fn alignment_bytes(key: &[Hash; 2], alignment: &Arc<Alignment>) -> u64 {
    (size_of_val(key) + size_of::<Alignment>() + alignment.rows.capacity() * size_of::<Row>()) as u64
}
