//! The read of one small script, which is most reads. It needs no other thread, and what it finds in prod is remembered.

use argot_migrations::current::Revision;
use argot_proto::v1::read_request::Content;
use argot_proto::v1::{ReadResponse, Script};
use prost::Message;

use super::Service;
use super::scripts::describe_script;
use crate::browse::lone_script;
use crate::cache::{self, Cache, string_bytes};
use crate::error::Result;
use crate::limits::{BRIEF_BYTES, READ_CACHE_BYTES};
use crate::names::Target;
use crate::view::View;

type Question = (Revision, String, Content);

pub struct Answers(Cache<Question, Script>);

impl Default for Answers {
    fn default() -> Answers {
        Answers(cache::bounded(READ_CACHE_BYTES, answer_bytes))
    }
}

impl Service {
    /// Nothing unless the key is that of one small script, and of no folder.
    pub(super) fn read_single(&self, target: &Target, key: &str, content: Content) -> Result<Option<ReadResponse>> {
        let (view, script) = View::read(self.index(), target, |view| {
            let question = view.layer.is_none().then(|| (view.revision, key.to_owned(), content));
            if let Some(known) = question.as_ref().and_then(|question| self.answers.0.get(question)) {
                return Ok(Some(known));
            }
            let entry = lone_script(self.index(), view, key)?;
            let entry = entry.filter(|entry| entry.content.is_some_and(|it| it.size_bytes as usize <= BRIEF_BYTES));
            let script = entry.map(|entry| describe_script(&self.store, view, entry, content)).transpose()?;
            if let Some((question, script)) = question.zip(script.clone()) {
                self.answers.0.insert(question, script);
            }
            Ok(script)
        })?;
        Ok(script.map(|script| ReadResponse { revision: view.revision.0, total_scripts: 1, scripts: vec![script] }))
    }
}

fn answer_bytes((_, key, _): &Question, script: &Script) -> u64 {
    string_bytes(key) + (size_of::<Script>() + script.encoded_len()) as u64
}
