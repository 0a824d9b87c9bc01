//! What a node asks of the leader: to take its writes, and how far a read must reach.

use argot_migrations::codec;
use argot_migrations::current::Outcome;
use argot_migrations::current::peers::{Answer, Call};
use tonic::{Code, Status};

use super::Proposal;
use super::leader::unsettled;
use super::network::Peer;
use crate::error::{Error, Result};
use crate::machine::Refusal;

impl Peer {
    /// The entry and its result, or nothing if the peer does not lead.
    pub(super) async fn forward(&self, proposal: Proposal) -> Result<Option<(u64, Result<Outcome>)>> {
        let (peer, size_bytes) = (self.clone(), codec::size_bytes(&proposal.command));
        let trip = move |proposals: Vec<Proposal>| async move {
            let writes = proposals.into_iter().map(|Proposal { command, ticket }| (command, ticket)).collect();
            peer.call(&Call::Write(writes)).await.map_err(|status| unsettled(status.message()))
        };
        let written = self.writes.join(proposal, size_bytes, trip).await?;
        Ok(written.map(|written| (written.entry, outcome(written.answer))))
    }

    /// Nothing if the peer does not lead, or does not answer.
    pub(super) async fn last_acknowledged(&self) -> Result<Option<u64>> {
        let peer = self.clone();
        let trip = move |readers: Vec<()>| async move {
            match peer.call(&Call::Read).await {
                Err(status) if status.code() == Code::PermissionDenied => {
                    Err(Error::Unavailable(status.message().into()))
                }
                answer => Ok(vec![answer.unwrap_or(None); readers.len()]),
            }
        };
        self.reads.join((), 0, trip).await
    }
}

/// A result as the leader sends it. The refusals that a node acts on keep their kind.
pub(super) fn answer(result: Result<Outcome, Refusal>) -> Answer {
    match result {
        Ok(outcome) => Answer::Applied(outcome),
        Err(Refusal::StaleCheck) => Answer::StaleCheck,
        Err(Refusal::UnseenDrafts(database, paths)) => Answer::UnseenDrafts(database, paths),
        Err(refusal) => {
            let status = Status::from(Error::from(refusal));
            Answer::Refused { grpc_code: status.code().into(), message: status.message().into() }
        }
    }
}

fn outcome(answer: Answer) -> Result<Outcome> {
    match answer {
        Answer::Applied(outcome) => Ok(outcome),
        Answer::StaleCheck => Err(Refusal::StaleCheck.into()),
        Answer::UnseenDrafts(database, paths) => Err(Refusal::UnseenDrafts(database, paths).into()),
        Answer::Refused { grpc_code, message } => Err(Error::Relayed(Status::new(grpc_code.into(), message))),
    }
}
