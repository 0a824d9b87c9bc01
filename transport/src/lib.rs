//! Connections that are fit to carry a token, as clients and the nodes of a cluster make them: TLS, or plain TCP that
//! stays on this machine. There is no third kind, and no setting that allows one.

mod address;
mod certificate;
mod error;
mod pem;
mod trust;

use std::sync::Arc;

pub use address::{Address, Connection, is_loopback};
pub use certificate::Certificate;
pub use error::Error;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
pub use trust::Trust;

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but the other provider runs code at every start")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}
