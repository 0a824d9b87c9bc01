//! Reads certificates and keys. No message quotes a file, as it may hold a key.

use std::fmt::Display;
use std::path::Path;

use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::Error;

pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let all = CertificateDer::pem_slice_iter(&read(path)?).collect::<Result<Vec<_>, _>>();
    let advice = "it holds no whole certificate; give a PEM file, with a line `-----BEGIN CERTIFICATE-----`";
    all.ok().filter(|all| !all.is_empty()).ok_or_else(|| unusable(path, advice))
}

pub fn key(path: &Path) -> Result<PrivateKeyDer<'static>, Error> {
    let advice = "it holds no private key that can be read; give a PEM file without a passphrase";
    PrivateKeyDer::from_pem_slice(&read(path)?).map_err(|_| unusable(path, advice))
}

pub fn unusable(path: &Path, why: impl Display) -> Error {
    Error::File { path: path.to_owned(), why: why.to_string() }
}

/// A bundle that was joined from several files may have a byte-order mark before each part.
fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let bytes = std::fs::read(path).map_err(|error| unusable(path, error))?;
    Ok(String::from_utf8_lossy(&bytes).replace('\u{FEFF}', "").into())
}
