//! An admin's requests about a node's disk: a backup, and a check for damage.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;

use argot_proto::v1::{BackupRequest, FsckRequest, FsckResponse};

use crate::{Client, Error};

impl Client {
    /// Writes a backup into a file that exists. If a node fails meanwhile, the next one begins it again. A partial backup goes without
    /// the objects that every node has lost.
    pub fn back_up(&self, path: &Path, partial: bool) -> Result<(), Error> {
        let mut file = File::options().write(true).open(path).map_err(Error::file("write", path))?;
        self.read(async |session| {
            let mut messages = session.cluster().backup(BackupRequest { partial }).await?.into_inner();
            file.set_len(0).and_then(|()| file.rewind()).map_err(Error::file("write", path))?;
            while let Some(message) = messages.message().await? {
                file.write_all(&message.chunk).map_err(Error::file("write", path))?;
            }
            Ok(())
        })
    }

    /// Has the first node that answers check all that it stores.
    pub fn fsck(&self, mend: bool) -> Result<FsckResponse, Error> {
        self.read(async |session| {
            let mut cluster = session.cluster().max_decoding_message_size(argot_proto::MAX_RESPONSE_BYTES);
            Ok(cluster.fsck(FsckRequest { mend }).await?.into_inner())
        })
    }
}
