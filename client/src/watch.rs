//! Follows prod's revisions as they are promoted.

use argot_proto::v1::watch_response::Kind;
use argot_proto::v1::{Cursor, WatchRequest, WatchResponse};
use tonic::Streaming;

use crate::connection::jitter;
use crate::limits::{FIRST_RETRY_WAIT, MAX_RETRY_WAIT};
use crate::{Client, Error};

/// An endless iterator that blocks until the next revision. It gives each once and in order, from whichever node it can
/// reach. Its first message says where it starts.
///
/// An error means that no node could say whether there is more. The next call tries again from the same place.
pub struct Watch {
    client: Client,
    cursor: Option<Cursor>,
    stream: Option<Streaming<WatchResponse>>,
    has_started: bool,
    has_failed: bool,
}

impl Client {
    /// The revisions after a cursor that an earlier watch gave, or after the newest.
    pub fn watch(&self, after: Option<Cursor>) -> Watch {
        Watch { client: self.clone(), cursor: after, stream: None, has_started: false, has_failed: false }
    }
}

impl Watch {
    /// Nothing if the node was lost.
    fn receive(&mut self) -> Result<Option<WatchResponse>, Error> {
        let mut stream = self.stream.take().map_or_else(|| self.connect(), Ok)?;
        match self.client.block_on(async || stream.message().await).map_err(Error::from) {
            Ok(Some(message)) => {
                self.stream = Some(stream);
                Ok(Some(message))
            }
            Ok(None) | Err(Error::Disconnected(_) | Error::Unavailable(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn connect(&mut self) -> Result<Streaming<WatchResponse>, Error> {
        if self.has_started || self.has_failed {
            std::thread::sleep(jitter(if self.has_failed { MAX_RETRY_WAIT } else { FIRST_RETRY_WAIT }));
        }
        let request = WatchRequest { after: self.cursor.clone() };
        let stream = self.client.read(async |session| Ok(session.loader().watch(request.clone()).await?.into_inner()));
        self.has_failed = stream.is_err();
        stream
    }
}

impl Iterator for Watch {
    type Item = Result<WatchResponse, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.receive() {
                Ok(Some(message)) if message.kind() != Kind::Start || !self.has_started => {
                    (self.cursor, self.has_started) = (message.cursor.clone(), true);
                    return Some(Ok(message));
                }
                Ok(_) => {}
                Err(error) => return Some(Err(error)),
            }
        }
    }
}
