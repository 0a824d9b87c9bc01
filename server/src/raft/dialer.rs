//! How a node reaches its peers. A cluster's nodes all speak TLS or all do not, so their addresses have no scheme. Their
//! secret counts as a token: without TLS it stays on loopback.

use std::collections::HashMap;
use std::sync::Arc;

use argot_transport::{Address, Connection, Trust};
use parking_lot::Mutex;
use tonic::transport::Channel;
use tower::service_fn;

use crate::error::{Error, Result};
use crate::limits::{HTTP2_WINDOW_BYTES, PEER_SILENCE};
use crate::names::printable;

#[derive(Default)]
pub struct Dialer {
    pub is_tls: bool,
    pub trust: Trust,
    /// What was last logged of each address that cannot be reached, as Raft tries many times a second.
    troubles: Mutex<HashMap<String, String>>,
}

impl Dialer {
    pub fn new(is_tls: bool, trust: Trust) -> Dialer {
        Dialer { is_tls, trust, troubles: Mutex::default() }
    }

    pub fn address(&self, node: &str) -> Result<Address> {
        let address = Address::parse(&format!("{}://{node}", if self.is_tls { "https" } else { "http" }));
        let address = address.filter(|it| it.uri().authority().is_some_and(|all| all == node && all.port().is_some()));
        address.ok_or_else(|| Error::BadInput(format!("write {} as HOST:PORT", printable(node))))
    }

    /// A silent peer fails all of its calls together, however long any one of them may rightly take.
    pub(super) fn channel(self: &Arc<Self>, address: Address) -> Channel {
        let endpoint = (address.endpoint())
            .connect_timeout(PEER_SILENCE)
            .http2_keep_alive_interval(PEER_SILENCE / 2)
            .keep_alive_timeout(PEER_SILENCE)
            .initial_stream_window_size(HTTP2_WINDOW_BYTES)
            .initial_connection_window_size(HTTP2_WINDOW_BYTES);
        let dialer = self.clone();
        endpoint.connect_with_connector_lazy(service_fn(move |_| dialer.clone().connect(address.clone())))
    }

    async fn connect(self: Arc<Self>, address: Address) -> Result<Connection, argot_transport::Error> {
        let (connection, node) = (address.connect(&self.trust).await, address.uri().to_string());
        let mut troubles = self.troubles.lock();
        match &connection {
            Ok(_) if troubles.remove(&node).is_some() => tracing::info!(node, "a node can be reached again"),
            Ok(_) => {}
            Err(error) => {
                // Without its numbers, which may include the time.
                let gist = error.to_string().replace(|c: char| c.is_ascii_digit(), "");
                if troubles.insert(node.clone(), gist.clone()) != Some(gist) {
                    tracing::warn!(node, "cannot reach a node: {error}");
                }
            }
        }
        connection
    }
}

/// HOST:PORT of an address that may be written as a URL, and whether its scheme, if it has one, asks for TLS.
pub fn split_scheme(address: &str) -> (&str, Option<bool>) {
    match address.trim_end_matches('/').split_once("://") {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (rest, Some(true)),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (rest, Some(false)),
        _ => (address.trim_end_matches('/'), None),
    }
}
