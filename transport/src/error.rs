//! Why there is no safe connection, in words that say what to do.

use std::io;
use std::path::PathBuf;

use tokio_rustls::rustls::{self, CertificateError};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The only kind that says nothing of how either end is set up.
    #[error("{0}")]
    Unreachable(String),
    #[error(
        "it is not on this machine's loopback, so a token would travel in the clear; write its address with https://, \
         and give the server a certificate"
    )]
    Clear,
    #[error("it does not speak TLS; write its address with http://, or start it with `--tls-cert` and `--tls-key`")]
    NotTls,
    #[error(
        "its certificate is signed by no authority that is trusted here; name that authority's certificate in \
         ARGOT_CA, or with `--ca` to `argot login` or `argot serve`"
    )]
    UnknownAuthority,
    #[error("its certificate is out of date ({0}); have it renewed, or check this machine's clock")]
    OutOfDate(CertificateError),
    #[error("its certificate is for another host ({0}); use a name that it holds, or have this one added to it")]
    OtherHost(CertificateError),
    #[error("its certificate is an authority's own; have it replaced by one with `basicConstraints=CA:FALSE`")]
    OfAuthority,
    #[error("TLS failed ({0}); check the server's certificate, and any proxy before it")]
    Tls(rustls::Error),
    #[error("cannot use {}: {why}", path.display())]
    File { path: PathBuf, why: String },
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        error.downcast::<rustls::Error>().map_or_else(|error| Error::Unreachable(error.to_string()), Error::from)
    }
}

impl From<rustls::Error> for Error {
    fn from(error: rustls::Error) -> Error {
        use CertificateError::*;
        use rustls::Error::{InvalidCertificate, InvalidMessage};
        match error {
            InvalidMessage(rustls::InvalidMessage::InvalidContentType) => Error::NotTls,
            // A bad signature is what another authority of the same name gives.
            InvalidCertificate(UnknownIssuer | BadSignature) => Error::UnknownAuthority,
            InvalidCertificate(fault @ (ExpiredContext { .. } | NotValidYetContext { .. })) => Error::OutOfDate(fault),
            InvalidCertificate(fault @ NotValidForNameContext { .. }) => Error::OtherHost(fault),
            // This is what `openssl req -x509` makes unless it is told otherwise, and rustls has no variant for it.
            InvalidCertificate(Other(fault)) if fault.to_string() == "CaUsedAsEndEntity" => Error::OfAuthority,
            error => Error::Tls(error),
        }
    }
}
