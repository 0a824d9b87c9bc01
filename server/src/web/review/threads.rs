//! Comments, gathered into threads, and the forms that add to them.

use std::collections::{BTreeMap, HashMap};

use argot_migrations::current::ReviewId;
use argot_proto::v1::Comment;
use maud::{Markup, html};

use crate::access::Access;
use crate::error::Result;
use crate::names;
use crate::web::parts::{form, hidden, person, time};
use crate::web::text::Text;
use crate::web::urls;
use crate::web::visit::Visit;

pub struct Thread<'a> {
    pub first: &'a Comment,
    replies: Vec<&'a Comment>,
}

/// Oldest first, as the comments are.
pub fn gather(comments: &[Comment]) -> impl Iterator<Item = Thread<'_>> {
    let mut threads = BTreeMap::<_, Thread>::new();
    for comment in comments {
        match threads.get_mut(&comment.reply_to) {
            Some(thread) => thread.replies.push(comment),
            None => _ = threads.insert(comment.number, Thread { first: comment, replies: Vec::new() }),
        }
    }
    threads.into_values()
}

/// The threads on lines, by their path's key.
pub fn by_path(comments: &[Comment]) -> Result<HashMap<String, Vec<Thread<'_>>>> {
    let mut threads = HashMap::<_, Vec<_>>::new();
    for thread in gather(comments) {
        if let Some(place) = &thread.first.place {
            threads.entry(names::path(&place.path)?.key).or_default().push(thread);
        }
    }
    Ok(threads)
}

/// The form for a new thread on a line. The script copies it and fills in the place.
pub fn template(visit: &Visit, review: ReviewId) -> Markup {
    let place = html! { @for name in ["path", "line", "in_base", "version"] { (hidden(name, "")) } };
    html! {
        @if visit.may(Access::Contribute) {
            template #new-thread { .thread { (editor(visit, review, "Comment on this line", place)) } }
        }
    }
}

pub fn editor(visit: &Visit, review: ReviewId, label: &str, place: Markup) -> Markup {
    let fields = html! {
        (place)
        textarea name="text" rows="3" required aria-label=(label) placeholder=(label) {}
        .buttons {
            button type="button" data-discard { "Discard" }
            button.primary { "Comment" }
        }
    };
    form(visit, &format!("{}/comment", urls::review(review)), fields)
}

impl Thread<'_> {
    /// Its line in one version of the review or in that version's base, if it is known to have one.
    pub fn line_in(&self, (version, in_base): (u32, bool), present_version: u32) -> Option<u32> {
        let place = self.first.place.as_ref().filter(|place| place.in_base == in_base)?;
        match version == present_version {
            true => Some(self.first.present_line).filter(|line| *line > 0),
            false => (self.first.version == version).then_some(place.line),
        }
    }

    pub fn render(&self, visit: &Visit, review: ReviewId) -> Markup {
        html! {
            .thread {
                @for comment in [&self.first].into_iter().chain(&self.replies) {
                    article.comment id={ "comment-" (comment.number) } {
                        header { (person(&comment.author)) " " span.quiet { (time(comment.at_unix_ms)) } }
                        p.prose { (Text(&comment.text)) }
                    }
                }
                @if visit.may(Access::Contribute) {
                    details {
                        summary { "Reply" }
                        (editor(visit, review, "Your reply", hidden("reply_to", self.first.number)))
                    }
                }
            }
        }
    }

    /// The line that it speaks of, for where the thread does not stand under it. With a review, it links to the diff.
    pub fn quote(&self, review: Option<ReviewId>) -> Markup {
        let Comment { place: Some(place), number, version, quoted, present_line, .. } = self.first else {
            return html! {};
        };
        html! {
            .quote {
                p {
                    @if let Some(review) = review {
                        @let address = urls::with(&urls::review(review), "file", Some(&place.path));
                        a.path href={ (address) "#comment-" (number) } { (Text(&place.path)) } " "
                    }
                    span.quiet { @if place.in_base { "old " } "line " (place.line) " of version " (version) }
                    @if *present_line == 0 { " " span.tag { "Outdated" } }
                }
                code { (Text(quoted)) }
            }
        }
    }
}
