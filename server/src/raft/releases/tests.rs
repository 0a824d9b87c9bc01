//! A node among peers of other formats. One build has only one, so a stand-in answers as those do.

use argot_migrations::current::{Event, Hash, NewToken, TokenAction, UserName};
use argot_proto::peers::Record;
use argot_proto::peers::peers_server::{Peers, PeersServer};
use futures_util::stream::{Empty, empty};
use tokio::sync::watch;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Streaming};

use super::*;
use crate::format_tests::{FILES, open_released};
use crate::store::Rows;

/// It names no release until it is upgraded.
struct StandIn(watch::Receiver<bool>);

#[tonic::async_trait]
impl Peers for StandIn {
    type CallStream = Empty<Result<Record, Status>>;

    async fn call(&self, _: Request<Streaming<Record>>) -> Result<Response<Self::CallStream>, Status> {
        let mut response = Response::new(empty());
        if *self.0.borrow() {
            sign(response.metadata_mut());
        }
        Ok(response)
    }

    async fn install(&self, _: Request<Streaming<Record>>) -> Result<Response<Record>, Status> {
        Err(Status::unimplemented("it holds nothing"))
    }
}

#[tokio::test]
async fn a_newer_command_waits_until_every_node_can_read_it() {
    let (cluster, _data) = open_released(&FILES).await;
    let (index, admin) = (&cluster.store.index, UserName("admin".into()));
    let (upgraded, incoming) = (watch::Sender::new(false), TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap());
    let address = incoming.local_addr().unwrap().to_string();
    let stand_in = PeersServer::new(StandIn(upgraded.subscribe()));
    tokio::spawn(tonic::transport::Server::builder().serve_with_incoming(stand_in, incoming));
    // It was alone at its start, and so did not wait then.
    let mut rows = Rows::default();
    rows.remove(&keys::format());
    rows.remove(&keys::release(1));
    cluster.store.derive(rows).unwrap();
    cluster.propose(&admin, Vec::new(), Action::AddNode { address, is_voter: false, replaces: None }).await.unwrap();

    let entries = cluster.store.next_entry().unwrap();
    let add_token = || {
        let new = NewToken { hash: Hash::of(b"token"), lifetime_ms: None };
        cluster.propose(
            &admin,
            Vec::new(),
            Action::Token(TokenAction::Add { user: admin.clone(), new, replace: false }),
        )
    };
    let refusal = add_token().await.unwrap_err().to_string();
    assert!(refusal.contains("but node 2 runs 0.1.0 (format 1); upgrade"), "{refusal}");
    assert_eq!(cluster.store.next_entry().unwrap(), entries);
    cluster.admit_peer(&MetadataMap::new()).unwrap();

    upgraded.send_replace(true);
    add_token().await.unwrap();
    let event = index.scan(&keys::audit()).nth(1).unwrap().unwrap().event;
    assert!(
        matches!(&event, Event::Upgraded { node: 1, from, to } if from.format == 1 && *to == *RELEASE),
        "{event:?}"
    );
    let refusal = cluster.admit_peer(&MetadataMap::new()).unwrap_err();
    assert!(refusal.message().contains("stored format 1 cannot work in this cluster"), "{refusal}");
    check_peer(index, VERSION + 1).unwrap();
    assert!(check_peer(index, VERSION + 2).unwrap_err().to_string().contains("one format at a time"));
    cluster.stop().await.unwrap();
}
