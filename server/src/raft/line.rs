//! A stream to a peer that carries one call after another, and so spares each its headers, routing and task.

use argot_proto::peers::Record;
use argot_proto::peers::peers_client::PeersClient;
use futures_util::{FutureExt, stream};
use tokio::sync::mpsc;
use tonic::metadata::MetadataMap;
use tonic::transport::Channel;
use tonic::{Request, Status, Streaming};

pub(super) struct Line {
    calls: mpsc::UnboundedSender<Record>,
    answers: Streaming<Record>,
}

impl Line {
    /// Opens one with its first call.
    pub async fn open(mut client: PeersClient<Channel>, headers: MetadataMap, call: Record) -> Result<Line, Status> {
        let (calls, mut waiting) = mpsc::unbounded_channel();
        calls.send(call).ok();
        let sent = stream::poll_fn(move |context| waiting.poll_recv(context));
        let answers = client.call(Request::from_parts(headers, Default::default(), sent)).await?.into_inner();
        Ok(Line { calls, answers })
    }

    /// Whether an idle one has not been ended, as by the peer's restart.
    pub fn is_open(&mut self) -> bool {
        self.answers.message().now_or_never().is_none()
    }

    pub fn send(self, call: Record) -> Line {
        // If it has been ended, the answer says why.
        self.calls.send(call).ok();
        self
    }

    /// It takes the line, so that a caller who gives up leaves no answer for the next.
    pub async fn answer(mut self) -> Result<(Record, Line), Status> {
        Ok((self.answers.message().await?.ok_or_else(|| Status::unavailable("it is stopping"))?, self))
    }
}
