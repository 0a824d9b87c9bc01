//! Lets nodes of different releases form one cluster, so that they can be upgraded one at a time.
//!
//! The cluster has a format of its own, that of the newest commands in its log. It rises when a node says which release
//! it runs, and a node says so only once all the others can read its format. Until then no newer command is proposed,
//! and from then on no older node is let in.

use std::io::ErrorKind;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use argot_migrations::current::{Action, Node, Release, VERSION, keys};
use argot_migrations::{codec, read_record};
use argot_vm::COMPILER_FINGERPRINT;
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};
use tonic::Status;
use tonic::metadata::{MetadataMap, MetadataValue};

use super::Cluster;
use super::network::why;
use crate::error::{Error, Result};
use crate::limits::{ANNOUNCE_INTERVAL, PEER_SILENCE};
use crate::machine::cluster_format;
use crate::pass::with_callers_token;
use crate::store::Index;

/// This build.
pub static RELEASE: LazyLock<Release> = LazyLock::new(|| Release {
    version: env!("CARGO_PKG_VERSION").into(),
    compiler: COMPILER_FINGERPRINT.into(),
    format: VERSION,
});

const HEADER: &str = "argot-release-bin";

/// Names this build in a call to another node, or in the answer to one.
pub(super) fn sign(headers: &mut MetadataMap) {
    headers.insert_bin(HEADER, MetadataValue::from_bytes(&codec::encode(&*RELEASE)));
}

/// The inverse of [`sign`].
pub(super) fn release_in(headers: &MetadataMap) -> Release {
    let named = headers.get_bin(HEADER).and_then(|value| codec::decode(&value.to_bytes().ok()?).ok());
    named.unwrap_or_else(|| Release::of_format_1(String::new()))
}

/// Whether a node whose release has that format can work with this one. Each knows the calls of the format before its own.
pub fn check_peer(index: &Index, theirs: u32) -> Result<()> {
    let why = match cluster_format(index)? {
        format if theirs < format => format!("in this cluster, which holds commands of format {format}; upgrade it"),
        _ if theirs.abs_diff(VERSION) > 1 => format!("with one of format {VERSION}; upgrade by one format at a time"),
        _ => return Ok(()),
    };
    Err(Error::OtherRelease(format!("a node whose release has stored format {theirs} cannot work {why}")))
}

impl Cluster {
    /// With the code for which every release tells its clients, and its log, what the message says.
    pub(super) fn admit_peer(&self, headers: &MetadataMap) -> Result<(), Status> {
        let checked = check_peer(&self.store.index, release_in(headers).format);
        checked.map_err(|error| Status::permission_denied(error.to_string()))
    }

    /// The action as it goes into the log, unless some node could not read it.
    pub(super) async fn readable_by_all(&self, action: Action) -> Result<Action> {
        let format = || cluster_format(&self.store.index);
        if matches!(action, Action::RunRelease { .. }) {
            return Ok(action);
        } else if action.format() > 1 && action.format() > format()? {
            Box::pin(self.announce_release()).await?;
        }
        // Format 1 has no place for the token, and none of its tokens ends before its user does.
        Ok(if format()? > 1 { with_callers_token(action) } else { action })
    }

    /// Puts this node's release on record, unless it is.
    pub(super) async fn announce_release(&self) -> Result<()> {
        let (index, node) = (&self.store.index, self.identity.node);
        self.catch_up(Duration::ZERO).await?;
        if index.get(&keys::release(node))?.as_ref() == Some(&RELEASE) {
            return Ok(());
        }
        if cluster_format(index)? < VERSION {
            self.check_all_upgraded().await?;
        }
        let migrated_from = match read_record(&self.store.folder.migrated_from()) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            // Damage to this note must not hold the cluster at its old format.
            read => Some(read.unwrap_or_else(|_| Release::of_format_1(String::new()))),
        };
        let action = Action::RunRelease { node, release: RELEASE.clone(), migrated_from };
        self.propose(&self.own_name(), Vec::new(), action).await.map(drop)
    }

    pub(super) async fn announce_release_in_time(self: Arc<Self>) {
        let mut told = String::new();
        while let Err(error) = self.announce_release().await {
            if let Error::OtherRelease(reason) = error
                && reason != told
            {
                tracing::info!("{reason}");
                told = reason;
            }
            sleep(ANNOUNCE_INTERVAL).await;
        }
    }

    /// What a node says that it runs, or why it does not.
    pub(super) async fn release_of(&self, node: &Node) -> Result<Release, String> {
        if node.id == self.identity.node {
            return Ok(RELEASE.clone());
        }
        let answer = timeout(PEER_SILENCE, self.peer(node.id, &node.address).release()).await;
        answer.map_err(|_| "it is silent".to_owned())?.map_err(|status| why(&status))
    }

    async fn check_all_upgraded(&self) -> Result<()> {
        let nodes = self.wanted_nodes()?;
        let releases = join_all(nodes.iter().map(|node| self.release_of(node))).await;
        let behind = nodes.iter().zip(releases).filter_map(|(Node { id, .. }, release)| match release {
            Ok(release) if release.format >= VERSION => None,
            Ok(release) => Some(format!("node {id} runs {release}")),
            Err(why) => Some(format!("node {id} does not say what it runs ({why})")),
        });
        match behind.collect::<Vec<_>>().join(", and ") {
            behind if behind.is_empty() => Ok(()),
            behind => Err(Error::OtherRelease(format!(
                "what is new in format {VERSION} must wait until every node can read it, but {behind}; upgrade each \
                 such node, or remove it"
            ))),
        }
    }
}

#[cfg(test)]
mod tests;
