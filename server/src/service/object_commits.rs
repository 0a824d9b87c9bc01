//! Takes in a commit of objects. All of it is checked before any is staged, so a bad one leaves no trace.

use argot_migrations::current::*;
use argot_proto::v1;
use argot_vm::stored::{MAX_COMMIT_BYTES, MAX_COMMIT_OBJECTS, commit_too_large};
use prost::Message;
use tonic::{Status, Streaming};

use super::Service;
use crate::access::Access;
use crate::data::{self, requests};
use crate::error::{Error, Result, blocking};
use crate::machine::unexpected;
use crate::names;
use crate::staging::Staging;
use crate::store::Index;

struct Commit {
    layer: Layer,
    script: Option<ProdScript>,
    reads: Vec<ObjectRead>,
    writes: Vec<ObjectWrite>,
    /// The fields of large objects.
    objects: Vec<Object>,
    size_bytes: usize,
}

impl Service {
    pub(super) async fn commit_data(
        &self,
        caller: User,
        mut messages: Streaming<v1::CommitObjectsRequest>,
    ) -> Result<v1::CommitObjectsResponse, Status> {
        let mut begun = None;
        let commit = loop {
            let cut_short = || Error::BadInput("the commit ended before its last message; nothing was stored".into());
            let message = messages.message().await?.ok_or_else(cut_short)?;
            let commit = begun.take().map_or_else(|| Commit::begin(&caller, &message), Ok)?;
            let (store, is_last) = (self.store.clone(), message.is_last);
            match blocking(move || commit.add(&store.index, message)).await? {
                commit if is_last => break commit,
                commit => begun = Some(commit),
            }
        };
        let (staging, action) = blocking(|| commit.finish()).await?;
        match staging.publish(&self.cluster, &caller.name, action).await? {
            Outcome::Committed { sequence, changed } => Ok(v1::CommitObjectsResponse { sequence: sequence.0, changed }),
            outcome => Err(unexpected(outcome).into()),
        }
    }
}

impl Commit {
    fn begin(caller: &User, first: &v1::CommitObjectsRequest) -> Result<Commit> {
        let layer = requests::layer(&first.target, caller)?;
        match &layer {
            Layer::Prod => Access::WriteProdData.check(caller)?,
            Layer::Overlay(owner) if *owner == caller.name => {}
            Layer::Overlay(owner) => return Err(Error::BadInput(format!("only {owner} writes {layer}; write to dev"))),
        }
        let script = match &first.script {
            Some(script) => Some(ProdScript { revision: Revision(script.revision), path: names::path(&script.path)? }),
            None => None,
        };
        Ok(Commit { layer, script, reads: Vec::new(), writes: Vec::new(), objects: Vec::new(), size_bytes: 0 })
    }

    fn add(mut self, index: &Index, message: v1::CommitObjectsRequest) -> Result<Commit> {
        self.size_bytes += message.encoded_len();
        self.check_size(message.writes.len() + message.reads.len())?;
        for read in message.reads {
            self.reads.push(requests::read(index, read)?);
        }
        for write in message.writes {
            self.writes.push(requests::write(write, &mut self.objects)?);
        }
        for class in &message.reverted_classes {
            for version in data::versions_in(index, &self.layer, &requests::class(class)?.key, data::newest(index)?) {
                let write = version?.write;
                if write.state != ObjectState::Reverted {
                    self.check_size(1)?;
                    self.writes.push(ObjectWrite { state: ObjectState::Reverted, ..write });
                }
            }
        }
        Ok(self)
    }

    /// Each write may come with a read.
    fn check_size(&self, more: usize) -> Result<()> {
        let is_small = self.reads.len() + self.writes.len() + more <= 2 * MAX_COMMIT_OBJECTS;
        if is_small && self.size_bytes <= MAX_COMMIT_BYTES { Ok(()) } else { Err(Error::Limit(commit_too_large())) }
    }

    fn finish(mut self) -> Result<(Staging, Action)> {
        fn key(write: &ObjectWrite) -> (&str, &str) {
            (&write.class.key, &write.name)
        }
        if self.writes.len() > MAX_COMMIT_OBJECTS {
            return Err(Error::Limit(commit_too_large()));
        }
        self.writes.sort_unstable_by(|one, other| key(one).cmp(&key(other)));
        if let Some([ObjectWrite { class, name, .. }, _]) = self.writes.array_windows().find(|[a, b]| key(a) == key(b))
        {
            return Err(Error::BadInput(format!("{} \"{name}\" stands twice; keep one of them", class.spelled)));
        }
        let to_prod = self.layer == Layer::Prod;
        if to_prod && self.writes.iter().any(|write| write.state == ObjectState::Reverted) {
            return Err(Error::BadInput("only an overlay's objects can be reverted; prod's can be deleted".into()));
        }
        let mut staging = Staging::default();
        self.objects.into_iter().for_each(|object| staging.add(object));
        let (reads, writes) = (staging.list(self.reads), staging.list(self.writes));
        Ok((staging, Action::CommitData { to_prod, script: self.script, reads, writes }))
    }
}
