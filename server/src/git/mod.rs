//! The mirror of prod in a bare git repository, with one commit for each revision.
//!
//! A commit is a function of the stored history alone. So the repository is derived, like the index: whatever is lost or
//! damaged is made again, with the same ids. One thread writes it, and looks for new revisions by itself, so neither a
//! promotion nor a worker ever waits for git.

mod commit;
pub mod http;
mod objects;
mod paths;
mod repository;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Instant;

use argot_migrations::current::Revision;
use gix_hash::ObjectId;
use repository::Repository;
use tokio::sync::watch;

use crate::chore::{Chore, Stop, lower_priority};
use crate::error::{Error, Result};
use crate::limits::{GIT_MAX_DELAY, GIT_POLL_INTERVAL, GIT_RETRY_INTERVAL, GIT_WAIT_TIMEOUT};
use crate::store::Store;
use crate::view::head;

const HASH: gix_hash::Kind = gix_hash::Kind::Sha1;
const BRANCH: &str = "refs/heads/main";

pub struct Mirror {
    path: PathBuf,
    published: watch::Sender<Published>,
    writer: OnceLock<Thread>,
}

/// What git can read now.
#[derive(Default)]
struct Published {
    /// Of each revision, from 1.
    commits: Vec<ObjectId>,
    packs: Vec<ObjectId>,
}

impl Mirror {
    pub fn new(path: PathBuf) -> Mirror {
        Mirror { path, published: watch::Sender::default(), writer: OnceLock::new() }
    }

    /// Keeps the repository up with prod.
    pub fn follow(self: Arc<Self>, store: Arc<Store>) -> io::Result<Chore> {
        let (mut open, mut seen, mut last_round) = (None, None, Instant::now());
        Chore::start("git", move |stop| {
            self.writer.get_or_init(|| {
                lower_priority(crate::limits::GIT_NICENESS);
                thread::current()
            });
            // A round syncs several files, and a promotion's own sync would wait for them. So it waits for a lull.
            let now = head(&store.index).ok();
            let is_wanted = self.published.receiver_count() > 0 || stop.has_begun() || open.is_none();
            if std::mem::replace(&mut seen, now) != now && !is_wanted && last_round.elapsed() < GIT_MAX_DELAY {
                return GIT_POLL_INTERVAL;
            }
            last_round = Instant::now();
            let was_open = open.is_some();
            match self.catch_up(&store, open.take(), stop) {
                Ok(repository) => open = Some(repository),
                // Opening it again finds any damage.
                Err(_) if was_open || stop.is_due() => {}
                Err(error) => {
                    tracing::error!("{} has fallen behind prod, and will be tried again: {error}", self.path.display());
                    return GIT_RETRY_INTERVAL;
                }
            }
            GIT_POLL_INTERVAL
        })
    }

    /// Nothing while the mirror is behind.
    pub fn commit(&self, revision: Revision) -> Option<ObjectId> {
        self.published.borrow().commits.get(revision.0.checked_sub(1)? as usize).copied()
    }

    /// Gives the mirror a moment to reach a revision, and tells whether it has.
    pub async fn reaches(&self, revision: Revision) -> bool {
        let mut published = self.published.subscribe();
        self.writer.get().filter(|_| self.commit(revision).is_none()).inspect(|writer| writer.unpark());
        let reached = published.wait_for(|published| published.commits.len() as u64 >= revision.0);
        tokio::time::timeout(GIT_WAIT_TIMEOUT, reached).await.is_ok()
    }

    fn catch_up(&self, store: &Store, open: Option<Repository>, stop: &Stop) -> Result<Repository> {
        let mut repository = match open {
            Some(repository) if repository.is_in_place() => repository,
            misplaced => {
                // After a mere failure to advance, what was published stays true.
                if misplaced.is_some() {
                    self.published.send_replace(Published::default());
                }
                drop(misplaced);
                stop.check()?;
                let repository = Repository::open(&self.path, &store.index, stop)?;
                self.published
                    .send_replace(Published { commits: repository.commits().into(), packs: repository.packs() });
                repository
            }
        };
        let head = head(&store.index)?;
        while repository.revision() < head {
            // The commits before one that fails are kept.
            let advanced = repository.advance(store, head, stop);
            repository.settle()?;
            self.publish(&repository);
            advanced?;
        }
        Ok(repository)
    }

    fn publish(&self, repository: &Repository) {
        self.published.send_modify(|published| {
            published.commits.extend(&repository.commits()[published.commits.len()..]);
            published.packs = repository.packs();
        });
    }
}

impl From<gix_error::Error> for Error {
    fn from(error: gix_error::Error) -> Error {
        Error::Io(io::Error::other(error))
    }
}
