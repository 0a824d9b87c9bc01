//! Every place where a name means the same thing, in one document or in all of a root.

use std::path::PathBuf;
use std::sync::Arc;

use argot_client::map_in_parallel;
use argot_syntax::Span;
use argot_vm::ScriptPath;

use crate::index::{Mention, Referent, Role};
use crate::{Document, View};

#[derive(Clone, Copy)]
pub struct Occurrence {
    pub span: Span,
    pub is_declaration: bool,
    pub is_write: bool,
}

/// Those of one file, in order.
pub struct Occurrences {
    pub file: PathBuf,
    pub document: Arc<Document>,
    pub places: Vec<Occurrence>,
}

/// What is sought, in a form that holds for any script.
pub(crate) struct Subject {
    pub key: String,
    pub reach: Reach,
}

pub(crate) enum Reach {
    /// Only the document that was asked about can name it.
    Document(Referent),
    /// A public definition of this script.
    Script(ScriptPath),
    Builtin,
    /// Fields and methods are bound as the script runs, so all of one name count.
    Member,
}

impl Document {
    /// Those in this document of the name at a cursor.
    pub fn occurrences(&self, offset: usize) -> Vec<Occurrence> {
        self.subject(offset, None).map(|subject| self.find(&subject, None)).unwrap_or_default()
    }

    pub(crate) fn subject(&self, offset: usize, own: Option<&ScriptPath>) -> Option<Subject> {
        let mention = self.mention_at(offset).filter(|mention| mention.span.length > 0)?;
        let key = self.key_at(mention.span);
        let reach = match (mention.referent, own) {
            (Referent::Definition(_), Some(own)) if !key.starts_with('_') => Reach::Script(own.clone()),
            (Referent::Import(link, _), _) => Reach::Script(self.link(link).path.clone()),
            (Referent::Builtin(_), _) => Reach::Builtin,
            (Referent::Member(..) | Referent::Entry(..), _) => Reach::Member,
            (Referent::Unbound, _) => return None,
            (referent, _) => Reach::Document(referent),
        };
        Some(Subject { key, reach })
    }

    fn find(&self, subject: &Subject, own: Option<&ScriptPath>) -> Vec<Occurrence> {
        let is_subject = |mention: &&Mention| {
            let is_kin = match (&subject.reach, mention.referent) {
                (Reach::Document(wanted), referent) => return *wanted == referent,
                (Reach::Script(script), Referent::Definition(_)) => own == Some(script),
                (Reach::Script(script), Referent::Import(link, _)) => self.link(link).path == *script,
                (Reach::Builtin, Referent::Builtin(_))
                | (Reach::Member, Referent::Member(..) | Referent::Entry(..)) => true,
                _ => false,
            };
            is_kin && self.key_at(mention.span) == subject.key
        };
        let occurrence = |Mention { span, role, .. }: &Mention| Occurrence {
            span: *span,
            is_declaration: *role == Role::Declares,
            is_write: matches!(role, Role::Declares | Role::Writes),
        };
        self.index.mentions.iter().filter(is_subject).map(occurrence).collect()
    }
}

impl View<'_> {
    /// Gives `take` the occurrences of the name at a cursor, file by file, and gives its results in the files' order.
    /// So the documents of a much used name need not all be held at once.
    pub fn references<T: Send>(&self, offset: usize, take: impl Fn(Occurrences) -> T + Sync) -> Vec<T> {
        let Some(subject) = self.document().subject(offset, self.script()) else { return Vec::new() };
        self.search(&subject, |found| (!found.places.is_empty()).then(|| take(found)))
            .into_iter()
            .flatten()
            .flatten()
            .collect()
    }

    /// The same for each file that may hold the subject, whether or not it does. One that cannot be read gives its name.
    pub(crate) fn search<T: Send>(
        &self,
        subject: &Subject,
        take: impl Fn(Occurrences) -> T + Sync,
    ) -> Vec<Result<T, PathBuf>> {
        map_in_parallel(self.candidates(subject), |candidate| {
            let Some(document) = candidate.document() else { return Err(candidate.file) };
            let places = document.find(subject, candidate.script.as_ref());
            Ok(take(Occurrences { file: candidate.file, document, places }))
        })
    }
}
