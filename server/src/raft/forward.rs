//! Passes writes on to the leader. Those that come while one call is under way share the next.

use std::collections::VecDeque;

use argot_migrations::codec;
use argot_migrations::current::Outcome;
use argot_migrations::current::peers::{Answer, Call, Written};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tonic::Status;

use super::Proposal;
use super::leader::unsettled;
use super::network::Peer;
use crate::error::{Error, Result};
use crate::limits::REPLICATED_BYTES;
use crate::machine::Refusal;

#[derive(Default)]
pub(super) struct Outbox {
    waiting: Mutex<VecDeque<(Proposal, Reply)>>,
    calling: tokio::sync::Mutex<()>,
}

type Reply = oneshot::Sender<Result<Option<Written>, Status>>;

impl Peer {
    /// The entry and its result, or nothing if the peer does not lead.
    pub(super) async fn forward(self, proposal: Proposal) -> Result<Option<(u64, Result<Outcome>)>> {
        let (reply, replied) = oneshot::channel();
        self.outbox.waiting.lock().push_back((proposal, reply));
        // A task of its own, as the call may carry the writes of others when this one's caller hangs up.
        tokio::spawn(self.send_waiting());
        let written = replied.await.map_err(|_| unsettled("the leader's answer was cut short"))?;
        Ok(written
            .map_err(|status| unsettled(status.message()))?
            .map(|written| (written.entry, outcome(written.answer))))
    }

    async fn send_waiting(self) {
        let _turn = self.outbox.calling.lock().await;
        let (mut writes, mut replies, mut size_bytes) = (Vec::new(), Vec::new(), 0);
        while size_bytes < REPLICATED_BYTES
            && let Some((Proposal { command, ticket }, reply)) = self.outbox.waiting.lock().pop_front()
        {
            if !reply.is_closed() {
                size_bytes += codec::size_bytes(&command);
                writes.push((command, ticket));
                replies.push(reply);
            }
        }
        if writes.is_empty() {
            return;
        }
        match self.call::<Vec<Option<Written>>>(&Call::Write(writes)).await {
            Ok(all) => replies.into_iter().zip(all).for_each(|(reply, written)| drop(reply.send(Ok(written)))),
            Err(status) => replies.into_iter().for_each(|reply| drop(reply.send(Err(status.clone())))),
        }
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
