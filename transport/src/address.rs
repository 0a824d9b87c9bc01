//! A server's address, and connecting to it.
//!
//! A name counts for nothing, `localhost` included: a plain connection is judged by where it really leads.

use std::net::{IpAddr, SocketAddr};

use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio_rustls::rustls::pki_types::ServerName;
use tonic::transport::{Endpoint, Uri};
use tower::ServiceExt;

use crate::{Error, Trust};

/// An `http` or `https` URL.
#[derive(Clone)]
pub struct Address(Uri);

pub type Connection = TokioIo<Box<dyn Stream>>;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

impl Address {
    pub fn parse(url: &str) -> Option<Address> {
        let uri = url.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))?;
        // A port that is no number would count as none, and so as the scheme's.
        (uri.port().is_some() || uri.authority()?.as_str().ends_with(uri.host()?)).then_some(Address(uri))
    }

    pub fn uri(&self) -> &Uri {
        &self.0
    }

    pub fn is_tls(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }

    /// For a channel whose connector calls [`Address::connect`]. Only its requests name the address, so that tonic adds
    /// no TLS of its own in a program that has that feature on.
    pub fn endpoint(&self) -> Endpoint {
        Endpoint::from_static("http://unused").origin(self.0.clone())
    }

    pub async fn connect(&self, trust: &Trust) -> Result<Connection, Error> {
        let stream: Box<dyn Stream> = match self.is_tls() {
            true => Box::new(trust.connector()?.connect(self.server_name()?, self.connect_anywhere().await?).await?),
            false => Box::new(self.connect_on_loopback().await?),
        };
        Ok(TokioIo::new(stream))
    }

    /// Those of the host's addresses that a plain connection may try.
    pub async fn on_loopback(&self) -> Result<Vec<SocketAddr>, Error> {
        keep_local(lookup_host((self.host(), self.0.port_u16().unwrap_or(80))).await?)
    }

    pub(crate) fn server_name(&self) -> Result<ServerName<'static>, Error> {
        ServerName::try_from(self.host().to_owned()).map_err(|error| Error::Unreachable(error.to_string()))
    }

    async fn connect_on_loopback(&self) -> Result<TcpStream, Error> {
        let stream = TcpStream::connect(&self.on_loopback().await?[..]).await?;
        stream.set_nodelay(true)?;
        if is_loopback(stream.peer_addr()?.ip()) { Ok(stream) } else { Err(Error::Clear) }
    }

    /// hyper tries IPv4 beside IPv6, so a network that drops one of them costs little.
    async fn connect_anywhere(&self) -> Result<TcpStream, Error> {
        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        connector.set_nodelay(true);
        let stream = connector.oneshot(self.0.clone()).await.map(TokioIo::into_inner);
        stream.map_err(|error| Error::Unreachable(std::error::Error::source(&error).unwrap_or(&error).to_string()))
    }

    fn host(&self) -> &str {
        self.0.host().unwrap_or_default().trim_matches(['[', ']'])
    }
}

pub fn is_loopback(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

/// The system takes `0.0.0.0` and `::` to mean this machine, and the connection then tells whether it did.
fn keep_local(addresses: impl Iterator<Item = SocketAddr>) -> Result<Vec<SocketAddr>, Error> {
    let local: Vec<_> = addresses.filter(|it| is_loopback(it.ip()) || it.ip().is_unspecified()).collect();
    if local.is_empty() { Err(Error::Clear) } else { Ok(local) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_a_number_or_is_left_out() {
        for good in ["http://localhost", "https://[::1]", "http://[::1]:7420/", "https://argot.example.com:443"] {
            assert!(Address::parse(good).is_some(), "{good}");
        }
        for bad in ["http://127.0.0.1:74200", "http://localhost:742o", "https://[::1]:", "ftp://localhost:21"] {
            assert!(Address::parse(bad).is_none(), "{bad}");
        }
    }

    #[test]
    fn a_plain_connection_tries_only_this_machine_whatever_a_name_resolves_to() {
        let kept = |addresses: &[&str]| keep_local(addresses.iter().map(|address| address.parse().unwrap()));
        for local in ["127.0.0.1:1", "127.9.8.7:1", "[::1]:1", "[::ffff:127.0.0.1]:1", "0.0.0.0:1", "[::]:1"] {
            assert_eq!(kept(&["198.51.100.1:1", local]).unwrap(), [local.parse().unwrap()]);
        }
        for other in ["198.51.100.1:1", "10.0.0.1:1", "[2001:db8::1]:1", "[::ffff:10.0.0.1]:1", "[::127.0.0.1]:1"] {
            assert!(matches!(kept(&[other]), Err(Error::Clear)), "{other}");
        }
    }
}
