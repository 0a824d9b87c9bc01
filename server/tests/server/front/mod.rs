//! What stands before the routes: limits, the stop, health and metrics.

mod limits;
mod operating;

use std::time::Duration;

use argot_proto::v1::{PushRequest, PushResponse, WatchRequest, WatchResponse, WhoAmIRequest};
use futures_util::stream;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tonic::transport::Channel;
use tonic::{Response, Streaming};

use crate::harness::*;
use crate::web::agent::{Agent, Answer};

/// A push that stays in progress until it is finished.
struct Pushing {
    messages: mpsc::UnboundedSender<PushRequest>,
    answer: JoinHandle<Result<Response<PushResponse>>>,
}

impl Pushing {
    fn begin(client: &Client) -> Pushing {
        let ((messages, mut waiting), mut scripts) = (mpsc::unbounded_channel(), client.scripts());
        let sent = stream::poll_fn(move |context| waiting.poll_recv(context));
        Pushing { messages, answer: tokio::spawn(async move { scripts.push(sent).await }) }
    }

    async fn finish(self, path: &str) -> Result<Response<PushResponse>> {
        self.messages.send(PushRequest { files: vec![file(path, "1;")], last: true, ..Default::default() }).unwrap();
        drop(self.messages);
        self.answer.await.unwrap()
    }
}

impl Client {
    fn on_new_connection(&self, world: &World) -> Client {
        let channel = Channel::from_shared(format!("http://{}", world.address())).unwrap().connect_lazy();
        Client { channel, ..self.clone() }
    }

    async fn begin_watch(&self) -> Result<Streaming<WatchResponse>> {
        Ok(self.loader().watch(WatchRequest::default()).await?.into_inner())
    }

    async fn greet(&self) -> Result<()> {
        self.users().who_am_i(WhoAmIRequest::default()).await.map(drop)
    }
}

async fn get(world: &World, path: &str, headers: &str) -> Answer {
    let agent = Agent { address: world.address(), cookie: String::new(), csrf: String::new() };
    agent.send(&format!("GET {path}"), headers, "").await
}

async fn scrape(world: &World, user: &Client) -> Answer {
    get(world, "/metrics", &format!("Authorization: Bearer {}\r\n", user.token)).await
}

async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.expect("it comes to hold");
}

async fn until_pushing(world: &World, count: usize) {
    let line = format!("argot_requests_in_progress{{route=\"/argot.v1.Scripts/Push\"}} {count}\n");
    until(async || scrape(world, &world.admin).await.body.contains(&line)).await;
}
