//! Renaming. It knows no rule of scope: each changed script is analysed again, and the rename is refused unless every
//! name there is bound as it was.

use std::path::{Path, PathBuf};

use argot_syntax::Span;
use argot_syntax::names::{is_name, tidy};

use crate::index::{Mention, Referent};
use crate::references::{Reach, Subject};
use crate::{Document, Occurrences, View};

/// Why a name cannot be renamed, in words for the user.
#[derive(Debug, PartialEq)]
pub struct Refusal(pub String);

impl View<'_> {
    /// The name at a cursor, if it can be renamed.
    pub fn renamable(&self, offset: usize) -> Result<Span, Refusal> {
        self.subject_to_rename(offset).map(|(span, _)| span)
    }

    /// The new name as it is to be written, and what `take` makes of each file's places for it.
    pub fn rename<T: Send>(
        &self,
        offset: usize,
        name: &str,
        take: impl Fn(Occurrences) -> T + Sync,
    ) -> Result<(String, Vec<T>), Refusal> {
        let ((_, subject), name) = (self.subject_to_rename(offset)?, tidy(name));
        if !is_name(&name) {
            let rule = "write words of letters, digits and `_`, the first not starting with a digit";
            return Err(Refusal(format!("`{name}` is not a name; {rule}")));
        }
        let root = self.root();
        let files = self.search(&subject, |found| {
            check(&found, &subject, &name, root).map(|()| (!found.places.is_empty()).then(|| take(found)))
        });
        let unreadable = |file: PathBuf| {
            let file = file.strip_prefix(root).unwrap_or(&file).display();
            Err(Refusal(format!("{file} may use the name, and cannot be read; `argot check` says why")))
        };
        Ok((
            name,
            files
                .into_iter()
                .map(|found| found.unwrap_or_else(unreadable))
                .filter_map(Result::transpose)
                .collect::<Result<_, _>>()?,
        ))
    }

    fn subject_to_rename(&self, offset: usize) -> Result<(Span, Subject), Refusal> {
        let document = self.document();
        let found = document.mention_at(offset).zip(document.subject(offset, self.script()));
        let (mention, subject) =
            found.ok_or_else(|| Refusal("there is no variable, definition or link here".into()))?;
        let reason = match &subject.reach {
            _ if self.is_copy() => "this is a read-only copy; pull the script, and rename it there".into(),
            Reach::Builtin => "it is a built-in".into(),
            Reach::Member => {
                "only a run can tell which values have this field or method; find its references instead".into()
            }
            Reach::Script(script) if !self.is_local(script) => {
                format!("it is defined in `{script}`, which is not in this folder")
            }
            Reach::Script(_) | Reach::Document(_) => return Ok((mention.span, subject)),
        };
        Err(Refusal(format!("`{}` cannot be renamed: {reason}", document.lines.quote(mention.span))))
    }
}

fn check(
    Occurrences { file, document, places }: &Occurrences,
    subject: &Subject,
    name: &str,
    root: &Path,
) -> Result<(), Refusal> {
    let file = file.strip_prefix(root).unwrap_or(file).display();
    if document.lost_names().contains(&subject.key) {
        return Err(Refusal(format!("the name stands in a part of {file} that cannot be read; mend its errors first")));
    }
    let (mut text, mut copied) = (String::new(), 0);
    for bytes in places.iter().map(|place| document.lines.bytes(place.span)) {
        text.extend([&document.lines.text()[copied..bytes.start], name]);
        copied = bytes.end;
    }
    let renamed = Document::new(text + &document.lines.text()[copied..]);
    let (old, new) = (&document.draft.errors, &renamed.draft.errors);
    if let Some(error) = new.iter().find(|error| !old.iter().any(|it| it.line == error.line)) {
        return Err(Refusal(format!("`{name}` would be an error at {file}:{}: {}", error.line, error.message)));
    }
    // A name that becomes a form is no mention any more, so the new ones may end early.
    let is_changed = |(at, old): &(usize, &Mention)| {
        let new = renamed.index.mentions.get(*at);
        new.is_none_or(|new| old.span.line != new.span.line || !is_bound_alike(old.referent, new.referent))
    };
    match document.index.mentions.iter().enumerate().find(is_changed) {
        Some((_, old)) => {
            Err(Refusal(format!("`{name}` clashes with the name at {file}:{}; choose another", old.span.line)))
        }
        None => Ok(()),
    }
}

fn is_bound_alike(old: Referent, new: Referent) -> bool {
    match (old, new) {
        // A name that meant nothing may be the very one that is being mended.
        (Referent::Unbound, _) | (Referent::Member(..), Referent::Member(..)) => true,
        (Referent::Import(old, _), Referent::Import(new, _)) => old == new,
        _ => old == new,
    }
}
