//! Which node a data folder is, and the secret by which its peers know it. A folder gets both once: when it founds a
//! cluster, or when an admin lets it join one.
//!
//! Nothing could make the file again, so it holds them twice, each in a frame.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use argot_migrations::current::{Identity, VERSION, keys};
use argot_migrations::{Folder, codec, frame, replace_file};
use argot_proto::v1::AddNodeRequest;
use argot_proto::v1::cluster_client::ClusterClient;
use tonic::Request;

use super::network::why;
use super::{Dialer, split_scheme};
use crate::access::random;
use crate::error::{Error, Result};
use crate::limits::JOIN_TIMEOUT;
use crate::machine::FOUNDER;
use crate::store::Store;

/// How a new node asks to join a cluster.
pub struct Joining {
    /// Any of its nodes, as HOST:PORT or a URL.
    pub node: String,
    /// An admin's. Only the first start needs it.
    pub token: Option<String>,
    pub replica: bool,
}

impl Joining {
    fn address(&self, dialer: &Dialer) -> Result<&str> {
        let advice = match split_scheme(&self.node) {
            (_, Some(true)) if !dialer.is_tls => "give this one `--tls-cert` and `--tls-key`",
            (_, Some(false)) if dialer.is_tls => "write that one's address with https://, as this one does",
            (node, _) => return Ok(node),
        };
        Err(Error::BadInput(format!("a cluster's nodes all speak TLS, or none does; {advice}")))
    }
}

/// Gives an empty folder its place in a cluster. Tells whether it was one.
pub async fn join(folder: &Folder, address: &str, joining: &Joining, dialer: &Arc<Dialer>) -> Result<bool> {
    if read(folder)?.is_some() || fs::metadata(folder.log()).is_ok_and(|log| log.len() > 0) {
        return Ok(false);
    }
    let token =
        joining.token.as_deref().and_then(|token| format!("Bearer {}", argot_proto::bare_token(token)).parse().ok());
    let token = token.ok_or(Error::Unauthenticated("a first join needs an admin's token in ARGOT_TOKEN"))?;
    let mut request =
        Request::new(AddNodeRequest { address: address.to_owned(), replica: joining.replica, format: VERSION });
    request.metadata_mut().insert("authorization", token);
    let mut cluster = ClusterClient::new(dialer.channel(dialer.address(joining.address(dialer)?)?));
    let added = tokio::time::timeout(JOIN_TIMEOUT, cluster.add_node(request)).await;
    let added = added.map_err(|_| Error::Unavailable("it gave no answer in time; try again".into()))?;
    let added = added.map_err(|status| Error::Unavailable(why(&status)))?.into_inner();
    let secret = added.secret[..].try_into().map_err(|_| Error::Unavailable("it gave no secret".into()))?;
    replace_file(&folder.log(), &[])?;
    write(&folder.identity(), Identity { node: added.id, secret })?;
    Ok(true)
}

pub(super) fn read(folder: &Folder) -> Result<Option<Identity>> {
    match (folder.identity().try_exists()?, folder.log().try_exists()?) {
        (false, _) => Ok(None),
        (true, false) => Err(Error::Damaged("commands.log is missing".into())),
        (true, true) => parse(&fs::read(folder.identity())?).map(Some),
    }
}

pub(super) fn parse(file: &[u8]) -> Result<Identity> {
    // Format 1 had the bare record.
    let record = frame::all(file).next().map_or(file, |(_, record)| record);
    codec::decode(record).map_err(|_| Error::Damaged("NODE fails its checksums".into()))
}

/// Whether the file says just this.
pub(super) fn is_whole(file: &Path, identity: Identity) -> bool {
    fs::read(file).is_ok_and(|found| found == content(identity) || found == codec::encode(&identity))
}

/// Unless the file holds that already.
pub(super) fn write(file: &Path, identity: Identity) -> Result<()> {
    let content = content(identity);
    if fs::read(file).is_ok_and(|found| found == content) { Ok(()) } else { Ok(replace_file(file, &content)?) }
}

fn content(identity: Identity) -> Vec<u8> {
    let mut content = Vec::new();
    (0..2).for_each(|_| frame::append(&mut content, 0, &codec::encode(&identity)));
    content
}

pub(super) fn found(file: &Path, store: &Store) -> Result<Identity> {
    if store.index.get(&keys::last_node())?.is_some() {
        return Err(Error::Damaged("NODE is missing, so it cannot tell which node of its cluster it is".into()));
    }
    let identity = Identity { node: FOUNDER, secret: random()? };
    write(file, identity).map(|()| identity)
}
