//! Streams the revisions of prod.
//!
//! Each watcher reads the stored history at its own pace, and waits only for word that there is more. So none is skipped,
//! none is queued for, and a slow one holds up nobody.

use std::time::Duration;

use argot_migrations::codec;
use argot_migrations::current::{Hash, Revision, keys};
use argot_proto::v1::watch_response::Kind;
use argot_proto::v1::{Cursor, WatchResponse};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::watch;

use super::Service;
use super::pages::Replies;
use crate::error::{Error, Result};
use crate::limits::{MAX_WATCH_LAG, MAX_WATCHED_PATHS};
use crate::machine::Refusal;
use crate::raft::Pulse;
use crate::view::head;

struct Watcher {
    service: Service,
    pulse: watch::Receiver<Pulse>,
    told: Revision,
    /// What was the newest revision when it began. A backlog that it asked for does not make it slow.
    began: Revision,
}

impl Service {
    pub(super) async fn watch_from(&self, after: Option<Cursor>) -> Result<Replies<WatchResponse>> {
        let is_ahead = after.as_ref().map(|cursor| Revision(cursor.revision)) > Some(head(self.index())?);
        if is_ahead || !self.cluster.pulse().borrow().is_in_touch {
            // The caller may have allowed this node to be stale, but a watch is better off at another.
            self.cluster.catch_up(Duration::ZERO).await?;
        }
        let head = head(self.index())?;
        let (kind, told) = match after.map(|cursor| (Revision(cursor.revision), cursor.history)) {
            None => (Kind::Start, head),
            Some((wanted, history)) if history.is_empty() && wanted > head => {
                return Err(Refusal::NoSuchRevision { wanted, head }.into());
            }
            Some((told, history)) if history.is_empty() || (told <= head && self.history(told)? == history) => {
                (Kind::Start, told)
            }
            Some(_) => (Kind::OtherHistory, head),
        };
        let watcher = Watcher { service: self.clone(), pulse: self.cluster.pulse(), told, began: head };
        let first = watcher.message(kind)?;
        let rest = stream::try_unfold(watcher, |mut watcher| async { Ok(Some((watcher.next().await?, watcher))) });
        Ok(stream::iter([Ok(first)]).chain(rest).boxed())
    }

    /// A promotion's record holds its time, so the same number in a restored backup has another name.
    fn history(&self, revision: Revision) -> Result<Bytes> {
        let (cluster, promotion) =
            (self.index().require(&keys::cluster())?, self.index().get(&keys::promotion(revision))?);
        Ok(Bytes::copy_from_slice(&Hash::of(&codec::encode(&(cluster, promotion))).0[..8]))
    }
}

impl Watcher {
    async fn next(&mut self) -> Result<WatchResponse> {
        let pulse = self.pulse.wait_for(|pulse| pulse.revision > self.told || !pulse.is_live()).await.map(|it| *it);
        let lost = || Error::Unavailable("this node is stopping, or is cut off from its cluster".into());
        let newest = pulse.ok().filter(Pulse::is_live).ok_or_else(lost)?.revision;
        let is_slow = newest.0 > self.told.max(self.began).0 + MAX_WATCH_LAG;
        self.told = if is_slow { newest } else { Revision(self.told.0 + 1) };
        self.message(if is_slow { Kind::TooSlow } else { Kind::Revision })
    }

    fn message(&self, kind: Kind) -> Result<WatchResponse> {
        let cursor = Cursor { revision: self.told.0, history: self.service.history(self.told)? };
        let mut message = WatchResponse { kind: kind.into(), cursor: Some(cursor), ..Default::default() };
        if kind == Kind::Revision {
            let index = self.service.index();
            let promotion = index.require(&keys::promotion(self.told))?;
            let review = index.require(&keys::review(promotion.review))?;
            let changes = index.scan(&keys::frozen(review.id, promotion.version)).take(MAX_WATCHED_PATHS);
            message.paths = changes.map(|change| Ok(change?.path.spelled)).collect::<Result<_>>()?;
            (message.title, message.changes) = (review.title, review.changes);
        }
        Ok(message)
    }
}
