//! Sends edits to the caller's database, all or none. Files are read and compressed as the stream takes them, so memory
//! stays bounded and the server compiles in the meantime.

use std::collections::HashMap;

use argot_proto::v1::file::Action;
use argot_proto::v1::push_response::{Outcome, Stored};
use argot_proto::v1::{Blob, File, Problem, PushRequest};
use argot_vm::ScriptPath;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::base::SourceHash;
use super::merge::first_marker;
use super::remote::Remote;
use super::{Folder, problem};
use crate::Error;
use crate::files::{self, Keeping};
use crate::limits::PUSH_BATCH_BYTES;

pub struct Edit {
    pub script: ScriptPath,
    pub body: Body,
    /// What it started from, if that is known.
    pub start: Option<SourceHash>,
    /// The other drafts that it may replace.
    pub seen: Vec<SourceHash>,
}

pub enum Body {
    /// Named from the root.
    File(String),
    Text(String),
    Deletion,
}

/// An acknowledged push.
pub struct Sent {
    pub stored: Stored,
    /// The content of each edit.
    pub hashes: Vec<SourceHash>,
}

impl Edit {
    /// An edit that starts from today's prod, and replaces the draft that was just read.
    pub fn over(remote: &Remote, body: Body) -> Edit {
        Edit { script: remote.script.clone(), body, start: Some(remote.in_prod), seen: vec![remote.hash] }
    }
}

impl Folder<'_> {
    /// An edit that starts where the record says.
    pub(super) fn edit(&self, script: &ScriptPath, body: Body) -> Edit {
        let base = self.record.get(script.key()).unwrap_or_default();
        Edit { script: script.clone(), body, start: base.start(), seen: base.seen(&self.own.database) }
    }

    /// `force` replaces drafts that this folder has not seen.
    pub(super) fn send(&mut self, edits: &[Edit], force: bool) -> Result<Sent, Error> {
        self.try_send(edits, force)?.map_err(|problems| name_files(problems, edits))
    }

    /// The same, with the problems of a rejected push as the server gave them.
    pub(super) fn try_send(&mut self, edits: &[Edit], force: bool) -> Result<Result<Sent, Vec<Problem>>, Error> {
        let (hashes, answer) = self.client.write(async |session| {
            let (sender, receiver) = mpsc::channel(1);
            let mut scripts = session.scripts();
            let mut call = std::pin::pin!(scripts.push(ReceiverStream::new(receiver)));
            tokio::select! {
                biased;
                sent = self.feed(edits, force, sender) => {
                    // A stream that ends before its last message stores nothing.
                    let answer = call.await;
                    Ok((sent?, answer?.into_inner()))
                }
                refusal = &mut call => Err(refusal.map_or_else(Error::from, |_| Error::BadAnswer("it came too early".into()))),
            }
        })?;
        match answer.outcome {
            Some(Outcome::Stored(stored)) => {
                self.own.exists = true;
                Ok(Ok(Sent { stored, hashes }))
            }
            Some(Outcome::Rejected(rejected)) => Ok(Err(rejected.problems)),
            None => Err(Error::BadAnswer("it does not say whether the push was stored".into())),
        }
    }

    /// A file's bytes, if it may be sent. Markers in a comment or a string would compile, so they are looked for here.
    pub(super) fn sendable(&self, file: &str) -> Result<Vec<u8>, Error> {
        let source = files::read_script(&self.root.folder.join(file))?;
        match first_marker(&source) {
            Some(line) => Err(problem(
                &format!("{file}:{line}"),
                "this conflict is not resolved; keep what is right, and remove the markers",
            )),
            None => Ok(source),
        }
    }

    async fn feed(
        &mut self,
        edits: &[Edit],
        force: bool,
        sender: mpsc::Sender<PushRequest>,
    ) -> Result<Vec<SourceHash>, Error> {
        let mut batch =
            PushRequest { database: self.own.name.clone(), spare_unseen_drafts: !force, ..Default::default() };
        let (mut hashes, mut batch_bytes) = (Vec::new(), 0);
        for edit in edits {
            let source = match &edit.body {
                Body::File(file) => Some(self.sendable(file)?),
                Body::Text(text) => Some(text.clone().into_bytes()),
                Body::Deletion => None,
            };
            hashes.push(source.as_ref().map_or(SourceHash::NONE, SourceHash::of));
            batch_bytes += source.as_ref().map_or(0, Vec::len) + edit.script.as_str().len();
            batch.files.push(File {
                path: edit.script.to_string(),
                action: Some(source.map_or(Action::Delete(true), |source| Action::Source(Blob::compress(&source)))),
                base: edit.start.unwrap_or_default().field(),
                from_nothing: edit.start == Some(SourceHash::NONE),
                seen: edit.seen.iter().filter(|seen| seen.exists()).map(|seen| seen.field()).collect(),
            });
            self.client.report("Pushing", hashes.len(), edits.len());
            if batch_bytes >= PUSH_BATCH_BYTES {
                batch_bytes = 0;
                if sender.send(std::mem::take(&mut batch)).await.is_err() {
                    // The call has ended, and its answer says why.
                    return Ok(hashes);
                }
            }
        }
        self.note_offers(edits, &hashes);
        sender.send(PushRequest { last: true, ..batch }).await.ok();
        Ok(hashes)
    }

    /// Saves what is about to be published, so that it is known as this folder's own even if no answer comes. A record
    /// that cannot be written is reported when the push has been stored.
    fn note_offers(&mut self, edits: &[Edit], hashes: &[SourceHash]) {
        for (edit, hash) in edits.iter().zip(hashes).filter(|(edit, _)| matches!(edit.body, Body::File(_))) {
            self.record.update(edit.script.key(), |base| base.offer(*hash));
        }
        self.record.save(Keeping::Ordinary).ok();
    }
}

/// The server knows scripts by their paths, but an editor needs the names of their files.
pub fn name_files(problems: Vec<Problem>, edits: &[Edit]) -> Error {
    let bodies: HashMap<_, _> = edits.iter().map(|edit| (edit.script.as_str(), &edit.body)).collect();
    let name_file =
        |problem: Problem| match (bodies.get(problem.path.as_str()), problem.rendered.strip_prefix(&problem.path)) {
            (Some(Body::File(file)), Some(rest)) => format!("{file}{rest}"),
            _ => problem.rendered,
        };
    Error::Problems(problems.into_iter().map(name_file).collect())
}
