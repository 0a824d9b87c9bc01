//! A server's own certificate and key, which can be read again while it serves.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::client::WebPkiServerVerifier;
use tokio_rustls::rustls::client::danger::ServerCertVerifier;
use tokio_rustls::rustls::pki_types::UnixTime;
use tokio_rustls::rustls::{self, ServerConfig};

use crate::{Address, Error, Trust, pem, provider};

pub struct Certificate {
    chain: PathBuf,
    key: PathBuf,
    acceptor: RwLock<TlsAcceptor>,
}

impl Certificate {
    /// `chain` holds the server's certificate, and then those of any intermediate authorities.
    pub fn read(chain: PathBuf, key: PathBuf) -> Result<Certificate, Error> {
        Ok(Certificate { acceptor: RwLock::new(acceptor(&chain, &key)?), chain, key })
    }

    /// Open connections go on as they are. If the files cannot be used, the earlier certificate stays.
    pub fn reload(&self) -> Result<(), Error> {
        let acceptor = acceptor(&self.chain, &self.key)?;
        *self.acceptor.write() = acceptor;
        Ok(())
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.acceptor.read().clone()
    }

    /// What somebody with this trust would say of it, on connecting to this address.
    pub fn check(&self, address: &Address, trust: &Trust) -> Result<(), Error> {
        let verifier = WebPkiServerVerifier::builder_with_provider(trust.roots()?.into(), provider()).build();
        let (verifier, chain) = (verifier.map_err(|_| Error::UnknownAuthority)?, pem::certificates(&self.chain)?);
        verifier.verify_server_cert(&chain[0], &chain[1..], &address.server_name()?, &[], UnixTime::now())?;
        Ok(())
    }
}

fn acceptor(chain: &Path, key: &Path) -> Result<TlsAcceptor, Error> {
    let config = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let config = config.with_no_client_auth().with_single_cert(pem::certificates(chain)?, pem::key(key)?);
    let mut config = config.map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => {
            pem::unusable(key, format_args!("it is not the key of the first certificate in {}", chain.display()))
        }
        rustls::Error::InvalidCertificate(fault) => pem::unusable(chain, fault),
        error => pem::unusable(key, error),
    })?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}
