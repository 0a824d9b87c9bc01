//! A request in progress, and its two bodies. It lasts until its answer has been sent or given up, and is counted then.

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use argot_migrations::current::Hash;
use axum::BoxError;
use axum::response::Response;
use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tonic::Status;

use super::Share;
use super::connection::Link;
use crate::metrics::{Outcome, RouteId};

pub(super) struct Call {
    pub link: Arc<Link>,
    pub route: RouteId,
    pub share: Option<Arc<Share>>,
    token: Option<Hash>,
    began: Instant,
    outcome: Outcome,
}

pub(super) struct Received {
    pub body: Incoming,
    pub share: Arc<Share>,
    pub from: SocketAddr,
}

pub(super) struct Sent {
    body: axum::body::Body,
    call: Call,
}

impl Call {
    pub fn begin(link: Arc<Link>, path: &str) -> Call {
        link.begun.fetch_add(1, Relaxed);
        let route = link.front.traffic.begin(path);
        Call { link, route, share: None, token: None, began: Instant::now(), outcome: Outcome::ABANDONED }
    }

    pub fn note_token(&mut self, token: Hash) {
        self.token = Some(token);
        self.link.tokens.lock().push(token);
    }

    pub fn send(mut self, response: Response, is_grpc: bool) -> Response<Sent> {
        self.outcome = match is_grpc && response.status().is_success() {
            true => Outcome::of_grpc(response.headers()),
            false => Outcome::Http(response.status()),
        };
        response.map(|body| Sent { body, call: self })
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let (traffic, time) = (&self.link.front.traffic, self.began.elapsed());
        traffic.end(self.route, self.outcome, time);
        self.link.ended.fetch_add(1, Relaxed);
        if let Some(token) = self.token {
            let mut tokens = self.link.tokens.lock();
            tokens.iter().position(|it| *it == token).map(|place| tokens.swap_remove(place));
        }
        // Neither the path nor a header, which may hold anything.
        tracing::debug!(
            route = traffic.name(self.route),
            status = %self.outcome,
            ms = time.as_micros() as f64 / 1000.0,
            caller = self.share.as_deref().map(Share::owner),
            from = %self.link.from,
            "answered"
        );
    }
}

impl Body for Received {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        Poll::Ready(ready!(Pin::new(&mut self.body).poll_frame(context)).map(|frame| {
            let frame = frame?;
            let charged = self.share.receive(frame.data_ref().map_or(0, Bytes::len));
            charged.inspect_err(|refusal| refusal.report(self.from)).map_err(Status::from)?;
            Ok(frame)
        }))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Body for Sent {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Sent { body, call } = &mut *self;
        let mut poll = || Pin::new(&mut *body).poll_frame(context);
        let frame = ready!(match &call.share {
            Some(share) => share.answer(poll),
            None => poll(),
        });
        if let Some(Ok(frame)) = &frame {
            match (frame.data_ref(), frame.trailers_ref(), &self.call.share) {
                (Some(data), _, Some(share)) => share.send(data.len()),
                (_, Some(trailers), _) => self.call.outcome = Outcome::of_grpc(trailers),
                _ => {}
            }
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
