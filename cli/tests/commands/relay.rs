//! A stand-in for a server's loader that passes every call on to a real one. It counts what comes back, and can alter
//! requests and answers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use argot_proto::v1::loader_client::LoaderClient;
use argot_proto::v1::loader_server::{Loader, LoaderServer};
use argot_proto::v1::{FetchRequest, FetchResponse, LoadRequest, LoadResponse, WatchRequest, WatchResponse};
use prost::Message;
use tokio::runtime::Runtime;
use tokio_stream::StreamExt;
use tonic::codegen::BoxStream;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Request, Response, Status, Streaming};

use crate::site::Site;

pub struct Relay {
    pub address: String,
    answered_bytes: Arc<AtomicUsize>,
    _runtime: Runtime,
}

struct Service {
    server: Channel,
    alter_request: fn(&mut LoadRequest),
    alter_answer: fn(&mut LoadResponse),
    answered_bytes: Arc<AtomicUsize>,
}

impl Relay {
    pub fn start(site: &Site, alter_request: fn(&mut LoadRequest), alter_answer: fn(&mut LoadResponse)) -> Relay {
        let (runtime, answered_bytes) = (Runtime::new().unwrap(), Arc::new(AtomicUsize::new(0)));
        let address = runtime.block_on(async {
            let server = Endpoint::from_shared(site.address.clone()).unwrap().connect_lazy();
            let service = Service { server, alter_request, alter_answer, answered_bytes: answered_bytes.clone() };
            let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
            let address = format!("http://{}", incoming.local_addr().unwrap());
            tokio::spawn(Server::builder().serve_with_incoming(LoaderServer::new(service), incoming));
            address
        });
        Relay { address, answered_bytes, _runtime: runtime }
    }

    /// The size of the answers to loads since this was last called.
    pub fn take_answered_bytes(&self) -> usize {
        self.answered_bytes.swap(0, Ordering::SeqCst)
    }
}

#[tonic::async_trait]
impl Loader for Service {
    type LoadStream = BoxStream<LoadResponse>;
    type FetchStream = Streaming<FetchResponse>;
    type WatchStream = Streaming<WatchResponse>;

    async fn watch(&self, request: Request<WatchRequest>) -> Result<Response<Self::WatchStream>, Status> {
        LoaderClient::new(self.server.clone()).watch(request).await
    }

    async fn load(&self, mut request: Request<LoadRequest>) -> Result<Response<Self::LoadStream>, Status> {
        (self.alter_request)(request.get_mut());
        let answer = LoaderClient::new(self.server.clone()).load(request).await?.into_inner();
        let (alter, answered_bytes) = (self.alter_answer, self.answered_bytes.clone());
        Ok(Response::new(Box::pin(answer.map(move |message| {
            let mut message = message?;
            alter(&mut message);
            answered_bytes.fetch_add(message.encoded_len(), Ordering::SeqCst);
            Ok(message)
        }))))
    }

    async fn fetch(&self, request: Request<FetchRequest>) -> Result<Response<Self::FetchStream>, Status> {
        LoaderClient::new(self.server.clone()).fetch(request).await
    }
}
