//! The gRPC services. A call authenticates, checks its input, and then reads a view or proposes a command.

mod audit;
mod cluster;
mod health;
mod loader;
mod object_commits;
mod objects;
mod pages;
mod promotion;
mod review_reads;
mod reviews;
mod scripts;
mod single;
mod tokens;
mod users;
mod watch;

use std::sync::{Arc, LazyLock};

use argot_migrations::current::{Hash, User};
use argot_proto::v1::audit_server::AuditServer;
use argot_proto::v1::cluster_server::ClusterServer;
use argot_proto::v1::loader_server::LoaderServer;
use argot_proto::v1::objects_server::ObjectsServer;
use argot_proto::v1::recovery_server::RecoveryServer;
use argot_proto::v1::reviews_server::ReviewsServer;
use argot_proto::v1::scripts_server::ScriptsServer;
use argot_proto::v1::users_server::UsersServer;
use argot_proto::{DESCRIPTORS, MAX_REQUEST_BYTES};
use argot_testing::Sandbox;
use bytes::Bytes;
pub use health::Health;
use prost::Message;
use prost_types::FileDescriptorSet;
use tonic::service::interceptor::InterceptedService;
use tonic::service::{Interceptor, Routes};
use tonic::{Request, Response, Status};
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::HealthService;

use crate::access::{Access, bearer};
use crate::checks::Checks;
use crate::chore::Chore;
use crate::closures::Closures;
use crate::error::{Error, Result};
use crate::git::{self, Mirror};
use crate::loads::Loads;
use crate::names::Target;
use crate::pass::{Bound, Pass};
use crate::raft::Cluster;
use crate::store::{Index, Store};
use crate::units::Units;

#[derive(Clone)]
pub struct Service {
    pub store: Arc<Store>,
    cluster: Arc<Cluster>,
    pub units: Arc<Units>,
    closures: Arc<Closures>,
    answers: Arc<single::Answers>,
    pub checks: Arc<Checks>,
    mirror: Arc<Mirror>,
    loads: Arc<Loads>,
    indexes: Arc<crate::data::Indexes>,
    counts: Arc<crate::data::Counts>,
    /// Held by a promotion that others have overtaken, so that those which collide take turns.
    retrying: Arc<tokio::sync::Mutex<()>>,
}

type Reply<T> = Result<Response<T>, Status>;

impl Service {
    pub fn new(cluster: Arc<Cluster>, sandbox: Sandbox) -> Result<Service> {
        let store = cluster.store.clone();
        let units = Arc::new(Units::new(store.clone()));
        let (closures, checks) =
            (Arc::new(Closures::new(units.clone())), Arc::new(Checks::new(units.clone(), sandbox)));
        let (mirror, loads) = (Arc::new(Mirror::new(store.folder.git())), Arc::new(Loads::open(store.folder.loads())?));
        Ok(Service {
            store,
            cluster,
            units,
            closures,
            checks,
            mirror,
            loads,
            indexes: Arc::default(),
            counts: Arc::default(),
            answers: Arc::default(),
            retrying: Arc::default(),
        })
    }

    /// The background work, which goes on until these are dropped.
    pub fn start_chores(&self) -> Result<Vec<Chore>> {
        let store = || self.store.clone();
        Ok(vec![
            self.mirror.clone().follow(store())?,
            self.loads.clone().keep_saved()?,
            store().keep_collecting()?,
            crate::recompile::keep_compiled(self.cluster.clone(), self.units.clone())?,
            crate::fsck::keep_scrubbing(self.cluster.clone(), self.loads.clone())?,
        ])
    }

    /// The services, with health and reflection, which need no token.
    pub fn routes(self, health: &Health) -> Result<Routes> {
        let health = HealthServer::new(HealthService::from_health_reporter(health.reporter.clone()));
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        };
        let bug = |error: tonic_reflection::server::Error| Error::Bug(error.to_string());
        let mut routes = Routes::new(health);
        let router = routes.axum_router_mut();
        *router = std::mem::take(router).merge(git::http::routes(self.store.clone(), self.mirror.clone()));
        Ok(routes
            .add_service(reflection().build_v1().map_err(bug)?)
            .add_service(reflection().build_v1alpha().map_err(bug)?)
            .add_service(self.cluster.peer_service())
            .add_service(RecoveryServer::new(self.clone()))
            .add_service(self.guard(ClusterServer::new(self.clone())))
            .add_service(self.guard(UsersServer::new(self.clone())))
            .add_service(self.guard(ScriptsServer::new(self.clone()).max_decoding_message_size(MAX_REQUEST_BYTES)))
            .add_service(self.guard(ReviewsServer::new(self.clone())))
            .add_service(self.guard(LoaderServer::new(self.clone()).max_decoding_message_size(MAX_REQUEST_BYTES)))
            .add_service(self.guard(AuditServer::new(self.clone())))
            .add_service(self.guard(ObjectsServer::new(self.clone()).max_decoding_message_size(MAX_REQUEST_BYTES)))
            .prepare())
    }

    pub fn index(&self) -> &Index {
        &self.store.index
    }

    /// Checks a call's token before its message is read, so that a stranger cannot make the server hold one.
    fn guard<S>(&self, service: S) -> InterceptedService<Bound<S>, impl Interceptor + Clone + use<S>> {
        let store = self.store.clone();
        InterceptedService::new(Bound(service), move |mut request: Request<()>| {
            let header = request.metadata().get("authorization").and_then(|value| value.to_str().ok());
            let (caller, pass) = Pass::admit_call(&store, bearer(header)?)?;
            request.extensions_mut().insert(pass);
            request.extensions_mut().insert(caller);
            Ok(request)
        })
    }
}

/// The full name of the service of each public RPC, and that RPC's own.
pub fn methods() -> impl Iterator<Item = (&'static str, &'static str)> {
    static METHODS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
        let (set, mut methods) = (FileDescriptorSet::decode(DESCRIPTORS).expect("the build wrote them"), Vec::new());
        for service in set.file.iter().filter(|file| file.package() == "argot.v1").flat_map(|file| &file.service) {
            let name = || format!("argot.v1.{}", service.name());
            methods.extend(service.method.iter().map(|method| (name(), method.name().to_owned())));
        }
        methods
    });
    METHODS.iter().map(|(service, method)| (service.as_str(), method.as_str()))
}

/// The only way to a request's message: its caller must have this access.
fn admit<T>(request: Request<T>, access: Access) -> Result<(User, T)> {
    let (_, mut extensions, message) = request.into_parts();
    let caller = extensions.remove::<User>().ok_or_else(|| Error::Bug("a service has no guard".into()))?;
    access.check(&caller)?;
    Ok((caller, message))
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
