//! What an operator chooses about a server, and the choices that are refused because a token would travel in the clear.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use argot_transport::{Certificate, Trust, is_loopback};

use crate::StartError;
use crate::limits::Limits;
use crate::metrics::counters;
use crate::raft::{Dialer, Joining, split_scheme};

/// The default is a lone server without TLS, or whatever node its folder already is.
#[derive(Default)]
pub struct Options {
    /// Where its peers reach it, if not where it listens: HOST:PORT, after `https://` if a proxy adds TLS there.
    pub advertise: Option<String>,
    pub joining: Option<Joining>,
    /// The PEM files of its certificate and of that one's key.
    pub certificate: Option<(PathBuf, PathBuf)>,
    /// The authorities that sign its peers' certificates, if not the system's.
    pub ca: Option<PathBuf>,
    /// A second port, with the metrics and the health alone, for which no token is needed.
    pub metrics: Option<SocketAddr>,
    pub limits: Limits,
}

/// A server's certificate, and its trust in those of its peers.
#[derive(Clone)]
pub struct Tls {
    pub(crate) certificate: Option<Arc<Certificate>>,
    pub(crate) dialer: Arc<Dialer>,
}

impl Options {
    pub(crate) fn tls(&self, listen: SocketAddr) -> Result<Tls, StartError> {
        let certificate = self.certificate.clone().map(|(chain, key)| Certificate::read(chain, key)).transpose()?;
        if certificate.is_none() && !is_loopback(listen.ip()) {
            return Err(StartError::Clear(listen));
        }
        let is_proxied = self.advertise.as_deref().is_some_and(|address| split_scheme(address).1 == Some(true));
        let dialer = Dialer::new(certificate.is_some() || is_proxied, Trust::new(self.ca.clone()));
        if self.ca.is_some() {
            dialer.trust.reload()?;
        }
        Ok(Tls { certificate: certificate.map(Arc::new), dialer: Arc::new(dialer) })
    }

    /// HOST:PORT for its peers. What they would refuse is refused here, where the operator is looking.
    pub(crate) async fn advertised(&self, listening: SocketAddr, tls: &Tls) -> Result<String, StartError> {
        let (node, scheme) = self.advertise.as_deref().map_or(("", None), split_scheme);
        let node = if self.advertise.is_some() { node.to_owned() } else { listening.to_string() };
        let refuse = |why: String| StartError::Advertise(node.clone(), why);
        let address = tls.dialer.address(&node).map_err(|error| refuse(error.to_string()))?;
        if !address.is_tls() && matches!(address.on_loopback().await, Err(argot_transport::Error::Clear)) {
            let advice = "give `--tls-cert` and `--tls-key`, or write it after https:// if a proxy adds TLS there";
            return Err(refuse(format!("the cluster's secret would travel in the clear; {advice}")));
        }
        let is_joining_directly =
            self.joining.as_ref().is_some_and(|joining| joining.token.is_some()) && scheme.is_none();
        let is_named = self.advertise.is_some() || !listening.ip().is_unspecified();
        if let Some(certificate) = tls.certificate.as_ref().filter(|_| is_joining_directly && is_named) {
            certificate.check(&address, &tls.dialer.trust).map_err(|error| refuse(error.to_string()))?;
        }
        Ok(node)
    }
}

impl Tls {
    /// Reads the files again, for new connections. One that cannot be used is logged, and what it held before stays.
    pub fn reload(&self) {
        if !self.dialer.is_tls {
            return tracing::info!("there are no certificates to read again");
        }
        let own = self.certificate.as_ref().map_or(Ok(()), |certificate| certificate.reload());
        match own.and(self.dialer.trust.reload()) {
            Ok(_) => tracing::info!("read the certificates again"),
            Err(error) => {
                counters::FAILED_RELOADS.add();
                tracing::error!("{error}; what it held before stays in use");
            }
        }
    }
}
