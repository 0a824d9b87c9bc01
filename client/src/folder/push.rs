//! Sends a folder's edits to the caller's database. Files are read and compressed as the stream takes them, so memory
//! stays bounded and the server compiles in the meantime.

use std::collections::HashMap;

use argot_proto::v1::file::Action;
use argot_proto::v1::push_response::Outcome;
use argot_proto::v1::{Blob, File, Problem, PushRequest, PushResponse};
use argot_vm::ScriptPath;
use bytes::Bytes;
use rayon::prelude::*;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::bases::{Bases, SourceHash};
use super::drafts::Drafts;
use super::scan::Scan;
use super::{Folder, is_within, own_database};
use crate::limits::PUSH_BATCH_BYTES;
use crate::local::{compile, decode};
use crate::{Client, Error, files};

#[derive(Clone, Debug, Default)]
pub struct PushOptions {
    /// One of the caller's named databases, in place of the default one.
    pub database: Option<String>,
    /// Also deletes the scripts whose files were pulled or pushed here, and are now gone.
    pub delete: bool,
}

/// What a push stored.
#[derive(Debug)]
pub struct Pushed {
    /// In full, as in `dev/alice`.
    pub database: String,
    /// How many scripts it changed in that database.
    pub changed: u32,
    pub deleted: Vec<String>,
    /// Scripts that prod has changed since their base. They are stored, but cannot be promoted as they are.
    pub conflicts: Vec<String>,
    pub warnings: Vec<String>,
}

/// What one push covers.
struct Plan<'a> {
    folder: &'a Folder,
    scan: &'a Scan,
    bases: &'a Bases,
    database: &'a str,
    drafts: Drafts,
    deleted: &'a [String],
}

/// Each script that was sent, by key, with its hash.
type Sent = Vec<(String, SourceHash)>;

impl Folder {
    /// Stores every new and edited script, or none: [`Error::Problems`] then names each bad file.
    pub fn push(&mut self, client: &Client, options: &PushOptions) -> Result<Pushed, Error> {
        let caller = client.who_am_i()?;
        // A caller who has no database is left for the server to refuse, in its words.
        let database = own_database(&caller, options.database.as_deref()).unwrap_or_default();
        let mut bases = Bases::load(&self.root.folder, &caller.cluster_id)?;
        let scan = self.scan();
        let deleted = if options.delete && scan.problems.is_empty() { self.gone(&bases)? } else { Vec::new() };

        let has_history = !bases.scripts.is_empty() && !database.is_empty();
        let drafts = if has_history { Drafts::fetch(client, &database)? } else { Drafts::default() };
        let plan = Plan { folder: self, scan: &scan, bases: &bases, database: &database, drafts, deleted: &deleted };
        let (sent, answer) = plan.send(client, options.database.clone().unwrap_or_default())?;
        let stored = match answer.outcome {
            Some(Outcome::Stored(stored)) => stored,
            Some(Outcome::Rejected(rejected)) => return Err(name_files(rejected.problems, &scan)),
            None => return Err(Error::BadAnswer("it does not say whether the push was stored".into())),
        };

        let mut warnings = self.warnings(&scan, &deleted);
        for (key, hash) in &sent {
            bases.record(key, *hash, false).databases.insert(database.clone(), *hash);
        }
        for key in &deleted {
            bases.scripts.remove(key);
        }
        if sent.len() + deleted.len() > 0
            && let Err(error) = bases.save()
        {
            warnings
                .push(format!("{error}; the next push from this folder will not know what these files were based on"));
        }
        Ok(Pushed {
            database: stored.database,
            changed: stored.changed,
            deleted,
            conflicts: stored.conflicts,
            warnings,
        })
    }

    /// The keys of the recorded scripts, in the part that was asked for, that have no file.
    fn gone(&mut self, bases: &Bases) -> Result<Vec<String>, Error> {
        let scope = ScriptPath::parse(&self.inner.to_string_lossy()).ok();
        let is_covered = |key: &str| {
            self.inner.as_os_str().is_empty()
                || scope.as_ref().is_some_and(|scope| key != scope.key() && is_within(key, scope))
        };
        let mut gone = Vec::new();
        for script in bases.scripts.keys().filter(|key| is_covered(key)).filter_map(|key| ScriptPath::parse(key).ok()) {
            if self.root.find_file(&script)?.is_none() {
                gone.push(script.key().to_owned());
            }
        }
        Ok(gone)
    }

    fn warnings(&self, scan: &Scan, deleted: &[String]) -> Vec<String> {
        let passed_over = scan.warnings.iter().cloned();
        let folder = self.root.folder.join(&self.inner);
        let is_empty = scan.scripts.is_empty() && deleted.is_empty();
        passed_over.chain(is_empty.then(|| format!("found no .argot file in {}", folder.display()))).collect()
    }
}

impl Plan<'_> {
    fn send(&self, client: &Client, database_name: String) -> Result<(Sent, PushResponse), Error> {
        if !self.scan.problems.is_empty() {
            return Err(self.every_problem());
        }
        self.deleted.iter().try_for_each(|key| self.spare_draft(key, key, SourceHash::DELETED))?;
        client.write(async |session| {
            let (sender, receiver) = mpsc::channel(1);
            let mut scripts = session.scripts();
            let mut call = std::pin::pin!(scripts.push(ReceiverStream::new(receiver)));
            tokio::select! {
                biased;
                sent = self.feed(client, database_name, sender) => {
                    // A stream that ends before its last message stores nothing.
                    let answer = call.await;
                    Ok((sent?, answer?.into_inner()))
                }
                refusal = &mut call => Err(refusal.map_or_else(Error::from, |_| Error::BadAnswer("it came too early".into()))),
            }
        })
    }

    async fn feed(&self, client: &Client, database: String, sender: mpsc::Sender<PushRequest>) -> Result<Sent, Error> {
        let (mut sent, mut batch, mut batch_bytes) = (Sent::new(), PushRequest { database, ..Default::default() }, 0);
        let mut deleted = self.deleted.iter();
        let mut scripts = self.scan.scripts.iter().enumerate();
        while !batch.last {
            if let Some((index, (script, file))) = scripts.next() {
                let source =
                    files::read_script(&self.folder.root.folder.join(file)).map_err(|_| self.every_problem())?;
                let hash = SourceHash::of(&source);
                if !self.is_known(script, hash) {
                    self.spare_draft(script.key(), file, hash).map_err(|_| self.every_problem())?;
                    batch.files.push(self.file(script.as_str(), script.key(), Action::Source(Blob::compress(&source))));
                    batch_bytes += source.len() + file.len();
                    sent.push((script.key().to_owned(), hash));
                }
                client.report("Pushing", index + 1, self.scan.scripts.len());
            } else if let Some(key) = deleted.next() {
                batch.files.push(self.file(key, key, Action::Delete(true)));
                batch_bytes += key.len();
            } else {
                // A record that cannot be written is reported when the push has been stored.
                self.bases.save_offered(&sent).ok();
                batch.last = true;
            }
            if batch.last || batch_bytes >= PUSH_BATCH_BYTES {
                let next = PushRequest { last: batch.last, ..Default::default() };
                batch_bytes = 0;
                if sender.send(std::mem::replace(&mut batch, next)).await.is_err() {
                    // The call has ended, and its answer says why.
                    break;
                }
            }
        }
        Ok(sent)
    }

    fn is_known(&self, script: &ScriptPath, content: SourceHash) -> bool {
        self.bases.scripts.get(script.key()).is_some_and(|base| base.is_known_to(self.database, content))
    }

    /// Refuses to replace what was pushed from another folder since this one recorded the script.
    fn spare_draft(&self, key: &str, file: &str, content: SourceHash) -> Result<(), Error> {
        let (database, draft) =
            (self.database, self.drafts.get(key).filter(|it| ![content, SourceHash::DELETED].contains(it)));
        match draft.zip(self.bases.scripts.get(key)) {
            Some((draft, base)) if !base.has_seen(database, draft) => Err(Error::Problems(vec![format!(
                "{file}: error: dev/{database} has a version that was pushed from elsewhere; move yours aside, pull, and merge the two"
            )])),
            _ => Ok(()),
        }
    }

    fn file(&self, path: &str, key: &str, action: Action) -> File {
        let base = self.bases.scripts.get(key).map(|base| Bytes::copy_from_slice(base.hash.0.as_bytes()));
        File { path: path.to_owned(), action: Some(action), base: base.unwrap_or_default(), ..File::default() }
    }

    /// When some file cannot even be sent, the rest are compiled here, so that one push still names every bad file.
    fn every_problem(&self) -> Error {
        let check = |(script, file): &(ScriptPath, String)| {
            let source = files::read_script(&self.folder.root.folder.join(file))?;
            let hash = SourceHash::of(&source);
            if !self.is_known(script, hash) {
                self.spare_draft(script.key(), file, hash)?;
                if script.key() != argot_proto::POLICY_PATH {
                    compile(file, &decode(file, source)?)?;
                }
            }
            Ok::<_, Error>(())
        };
        let found: Vec<_> =
            self.scan.scripts.par_iter().filter_map(|script| Some(check(script).err()?.to_string())).collect();
        Error::Problems([self.scan.problems.clone(), found].concat())
    }
}

/// The server knows scripts by their paths, but an editor needs the names of their files.
fn name_files(problems: Vec<Problem>, scan: &Scan) -> Error {
    let files: HashMap<_, _> = scan.scripts.iter().map(|(script, file)| (script.as_str(), file)).collect();
    let name_file =
        |problem: Problem| match (files.get(problem.path.as_str()), problem.rendered.strip_prefix(&problem.path)) {
            (Some(file), Some(rest)) => format!("{file}{rest}"),
            _ => problem.rendered,
        };
    Error::Problems(problems.into_iter().map(name_file).collect())
}
