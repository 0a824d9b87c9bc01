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
    lines: HashMap<(String, u32, bool), Vec<Line>>,
}

struct Line {
    start: String,
    present_number: u32,
}

impl<'a> Threads<'a> {
    pub fn new(store: &'a Store, review: &'a Review) -> Threads<'a> {
        Threads { store, review, lines: HashMap::new() }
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
        Ok(v1::Comment {
            number: comment.id.0,
            author: comment.author.0,
            at_unix_ms: comment.at_unix_ms,
            text: comment.text,
            reply_to: comment.reply_to.map_or(0, |first| first.0),
            version: comment.version.0,
            quoted: line.map(|line| line.start.clone()).unwrap_or_default(),
            present_line: line.map_or(0, |line| line.present_number),
            place: comment.place.map(|Place { path, line, in_base }| v1::Place { path: path.spelled, line, in_base }),
        })
    }

    /// The place with its path as the review spells it, if it has such a line.
    pub fn locate(&mut self, version: ReviewVersion, place: Place) -> Result<Place> {
        self.line(version, &place)?;
        let change = self.store.index.require(&keys::frozen(self.review.id, version).name(&place.path.key))?;
        Ok(Place { path: change.path, ..place })
    }

    fn line(&mut self, version: ReviewVersion, place: &Place) -> Result<&Line> {
        let (store, review, path) = (self.store, self.review, &place.path.spelled);
        let lines = match self.lines.entry((place.path.key.clone(), version.0, place.in_base)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let lacking =
                    || Error::NotFound(format!("review {} does not change {path}; check the path", review.id));
                let then = text(store, review, version, place)?.ok_or_else(lacking)?;
                let now = text(store, review, review.version, place)?.unwrap_or_default();
                let line = |(line, present_number): (&str, u32)| Line {
                    start: line[..line.floor_char_boundary(MAX_QUOTED_BYTES)].to_owned(),
                    present_number,
                };
                unknown
                    .insert(normalise(&then).split_terminator('\n').zip(follow_lines(&then, &now)).map(line).collect())
            }
        };
        let beyond =
            || Error::BadInput(format!("{path} has no line {}; its lines are 1 to {}", place.line, lines.len()));
        lines.get((place.line as usize).wrapping_sub(1)).ok_or_else(beyond)
    }
}

fn text(store: &Store, review: &Review, version: ReviewVersion, place: &Place) -> Result<Option<String>> {
    let change = store.index.get(&keys::frozen(review.id, version).name(&place.path.key))?.map(Compared::from);
    change.map(|change| if place.in_base { change.old_text(store) } else { change.new_text(store) }).transpose()
}
