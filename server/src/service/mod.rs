//! The gRPC services. A call authenticates, checks its input, and then reads a view or proposes a command.

mod loader;
mod pages;
mod reviews;
mod scripts;
mod users;

use std::sync::Arc;

use argot_migrations::current::{Hash, User};
use argot_proto::v1::loader_server::LoaderServer;
use argot_proto::v1::reviews_server::ReviewsServer;
use argot_proto::v1::scripts_server::ScriptsServer;
use argot_proto::v1::users_server::UsersServer;
use argot_proto::{DESCRIPTORS, MAX_REQUEST_BYTES};
use bytes::Bytes;
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use crate::access::{Access, authenticate};
use crate::closures::Closures;
use crate::error::{Error, Result};
use crate::names::Target;
use crate::raft::Cluster;
use crate::store::{Index, Store};
use crate::units::Units;

#[derive(Clone)]
pub struct Service {
    store: Arc<Store>,
    cluster: Arc<Cluster>,
    units: Arc<Units>,
    closures: Arc<Closures>,
}

type Reply<T> = Result<Response<T>, Status>;

impl Service {
    pub fn new(store: Arc<Store>, cluster: Arc<Cluster>) -> Service {
        let units = Arc::new(Units::new(store.clone()));
        Service { store, cluster, closures: Arc::new(Closures::new(units.clone())), units }
    }

    /// The services, with health and reflection, which need no token.
    pub async fn routes(self) -> Result<Routes> {
        let (reporter, health) = tonic_health::server::health_reporter();
        reporter.set_serving::<UsersServer<Service>>().await;
        reporter.set_serving::<ScriptsServer<Service>>().await;
        reporter.set_serving::<ReviewsServer<Service>>().await;
        reporter.set_serving::<LoaderServer<Service>>().await;
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let bug = |error: tonic_reflection::server::Error| Error::Bug(error.to_string());
        Ok(Routes::new(health)
            .add_service(reflection().build_v1().map_err(bug)?)
            .add_service(reflection().build_v1alpha().map_err(bug)?)
            .add_service(UsersServer::new(self.clone()))
            .add_service(ScriptsServer::new(self.clone()).max_decoding_message_size(MAX_REQUEST_BYTES))
            .add_service(ReviewsServer::new(self.clone()))
            .add_service(LoaderServer::new(self).max_decoding_message_size(MAX_REQUEST_BYTES))
            .prepare())
    }

    fn index(&self) -> &Index {
        &self.store.index
    }

    /// The only way to a request's message: its caller must have this access.
    fn admit<T>(&self, request: Request<T>, access: Access) -> Result<(User, T)> {
        let header = request.metadata().get("authorization").and_then(|value| value.to_str().ok());
        let user = authenticate(self.index(), header)?;
        access.check(&user)?;
        Ok((user, request.into_inner()))
    }
}

/// A target that the caller may read.
fn readable_target(text: &str, caller: &User) -> Result<Target> {
    let target = Target::parse(text, &caller.name)?;
    target.access().check(caller)?;
    Ok(target)
}

fn hash_bytes(hash: impl Into<Option<Hash>>) -> Bytes {
    hash.into().map_or(Bytes::new(), |hash| Bytes::copy_from_slice(&hash.0))
}
