//! The authorities whose word is taken for a server's certificate.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::{Error, pem, provider};

/// Those of a file alone, or else the system's. Nothing is read until a connection needs it.
#[derive(Default)]
pub struct Trust {
    file: Option<PathBuf>,
    connector: Mutex<Option<TlsConnector>>,
}

impl Trust {
    pub fn new(file: Option<PathBuf>) -> Trust {
        Trust { file, connector: Mutex::default() }
    }

    /// Reads them now. If that fails, those that were read before stay.
    pub fn reload(&self) -> Result<TlsConnector, Error> {
        let config = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let mut config = config.with_root_certificates(self.roots()?).with_no_client_auth();
        config.alpn_protocols = vec![b"h2".into()];
        Ok(self.connector.lock().insert(Arc::new(config).into()).clone())
    }

    pub(crate) fn connector(&self) -> Result<TlsConnector, Error> {
        let known = self.connector.lock().clone();
        known.map_or_else(|| self.reload(), Ok)
    }

    pub(crate) fn roots(&self) -> Result<RootCertStore, Error> {
        let mut roots = RootCertStore::empty();
        match &self.file {
            Some(file) => {
                let add = |root| roots.add(root).map_err(|error| pem::unusable(file, error));
                pem::certificates(file)?.into_iter().try_for_each(add)?;
            }
            None => _ = roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs),
        }
        Ok(roots)
    }
}
