//! Finds the lines that comments speak of: in the version that they were written on, and in the present one.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use argot_migrations::current::{Comment, Place, Review, ReviewVersion, keys};
use argot_proto::v1;
use argot_vm::normalise;

use crate::diff::follow_lines;
use crate::error::{Error, Result};
use crate::limits::MAX_QUOTED_BYTES;
use crate::store::Store;
use crate::versions::Compared;

/// Reads and compares each text once, however many comments it has.
pub struct Threads<'a> {
    store: &'a Store,
    review: &'a Review,
    texts: HashMap<(String, u32, bool), Lines>,
}

struct Lines {
    text: String,
    starts: Vec<u32>,
    present_numbers: Vec<u32>,
}

impl<'a> Threads<'a> {
    pub fn new(store: &'a Store, review: &'a Review) -> Threads<'a> {
        Threads { store, review, texts: HashMap::new() }
    }

    /// Oldest first.
    pub fn all(self) -> Result<Vec<v1::Comment>> {
        self.matching(|_| true)
    }

    pub fn matching(mut self, is_wanted: impl Fn(&Comment) -> bool) -> Result<Vec<v1::Comment>> {
        let comments = self.store.index.scan(&keys::comments(self.review.id)).collect::<Result<Vec<_>>>()?;
        comments.into_iter().rev().filter(is_wanted).map(|comment| self.describe(comment)).collect()
    }

    pub fn describe(&mut self, comment: Comment) -> Result<v1::Comment> {
        let line = comment.place.as_ref().map(|place| self.line(comment.version, place)).transpose()?;
        let (quoted, present_line) = line.unwrap_or_default();
        Ok(v1::Comment {
            number: comment.id.0,
            author: comment.author.0,
            at_unix_ms: comment.at_unix_ms,
            text: comment.text,
            reply_to: comment.reply_to.map_or(0, |first| first.0),
            version: comment.version.0,
            quoted,
            present_line,
            place: comment.place.map(|Place { path, line, in_base }| v1::Place { path: path.spelled, line, in_base }),
        })
    }

    /// The place with its path as the review spells it, if it has such a line.
    pub fn locate(&mut self, version: ReviewVersion, place: Place) -> Result<Place> {
        self.line(version, &place)?;
        let change = self.store.index.require(&keys::frozen(self.review.id, version).name(&place.path.key))?;
        Ok(Place { path: change.path, ..place })
    }

    /// The start of the line, and its present number.
    fn line(&mut self, version: ReviewVersion, place: &Place) -> Result<(String, u32)> {
        let (store, review, path) = (self.store, self.review, &place.path.spelled);
        let lines = match self.texts.entry((place.path.key.clone(), version.0, place.in_base)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let lacking =
                    || Error::NotFound(format!("review {} does not change {path}; check the path", review.id));
                let now = text(store, review, review.version, place)?.unwrap_or_default();
                let text = normalise(&text(store, review, version, place)?.ok_or_else(lacking)?).into_owned();
                let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at as u32 + 1)).collect();
                unknown.insert(Lines { present_numbers: follow_lines(&text, &now), starts, text })
            }
        };
        let (at, count) = ((place.line as usize).wrapping_sub(1), lines.present_numbers.len());
        let beyond = || Error::BadInput(format!("{path} has no line {} there, as it has {count} in all", place.line));
        let present_number = *lines.present_numbers.get(at).ok_or_else(beyond)?;
        let rest = &lines.text[lines.starts[at] as usize..];
        let start = rest[..rest.floor_char_boundary(MAX_QUOTED_BYTES)].split('\n').next().unwrap_or_default();
        Ok((start.to_owned(), present_number))
    }
}

fn text(store: &Store, review: &Review, version: ReviewVersion, place: &Place) -> Result<Option<String>> {
    let change = store.index.get(&keys::frozen(review.id, version).name(&place.path.key))?.map(Compared::from);
    change.map(|change| if place.in_base { change.old_text(store) } else { change.new_text(store) }).transpose()
}
