//! Fetches single scripts by hash, and checks whatever a server sends against its hashes.

use argot_image::Entry;
use argot_proto::v1::fetch_request::Wanted;
use argot_proto::v1::{Blob, FetchRequest, LinkedScript, Payload};
use argot_proto::{MAX_RESPONSE_BYTES, unit_hash};
use argot_vm::{COMPILER_FINGERPRINT, MAX_SOURCE_BYTES, ScriptPath, Unit};
use bytes::Bytes;

use crate::limits::FETCH_BATCH_SCRIPTS;
use crate::local::compile;
use crate::{Client, Error};

impl Client {
    /// Gives `take` each script in turn, with its place in `wanted`. A failover goes on where the last server stopped.
    pub(crate) fn fetch(
        &self,
        wanted: &[Wanted],
        payload: Payload,
        mut take: impl FnMut(usize, LinkedScript) -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        let mut taken = 0;
        while taken < wanted.len() {
            let end = wanted.len().min(taken + FETCH_BATCH_SCRIPTS);
            self.read(async |session| {
                let (scripts, compiler) = (wanted[taken..end].to_vec(), COMPILER_FINGERPRINT.into());
                let request = FetchRequest { scripts, payload: payload.into(), compiler };
                let mut answer = session.loader().fetch(request).await?.into_inner();
                while let Some(message) = answer.message().await? {
                    for script in message.scripts {
                        if taken == end || script.source_hash != wanted[taken].source_hash {
                            return Err(faulty(&script, "was not asked for"));
                        }
                        take(taken, script)?;
                        taken += 1;
                    }
                }
                if taken == end { Ok(()) } else { Err(Error::BadAnswer(format!("it lacks {}", wanted[taken].path))) }
            })?;
        }
        Ok(())
    }

    pub(crate) fn fetch_source(&self, path: &str, source_hash: &[u8]) -> Result<String, Error> {
        checked_source(&self.fetch_one(path, source_hash, Payload::Source)?)
    }

    pub(super) fn fetch_one(&self, path: &str, source_hash: &[u8], payload: Payload) -> Result<LinkedScript, Error> {
        let mut fetched = LinkedScript::default();
        let wanted = Wanted { path: path.into(), source_hash: Bytes::copy_from_slice(source_hash) };
        self.fetch(&[wanted], payload, |_, script| {
            fetched = script;
            Ok(())
        })?;
        Ok(fetched)
    }
}

pub fn checked_path(path: &str) -> Result<ScriptPath, Error> {
    ScriptPath::parse(path).map_err(|error| Error::BadAnswer(error.to_string()))
}

pub fn checked_source(script: &LinkedScript) -> Result<String, Error> {
    let source = plain(script, &script.source, MAX_SOURCE_BYTES)?;
    if blake3::hash(&source) != script.source_hash[..] {
        return Err(faulty(script, "does not match its hash"));
    }
    String::from_utf8(source.into()).map_err(|_| faulty(script, "is not UTF-8"))
}

/// A server of another release sends source, which is compiled here.
pub fn checked_entry(script: &LinkedScript) -> Result<Entry, Error> {
    let unit = if script.source.is_some() {
        compile(&script.path, &checked_source(script)?)?
    } else {
        let (code, lines) =
            (plain(script, &script.code, MAX_RESPONSE_BYTES)?, plain(script, &script.lines, MAX_RESPONSE_BYTES)?);
        if unit_hash(&code, &lines) != script.unit_hash[..] {
            return Err(faulty(script, "does not match its hash"));
        }
        Unit { code, lines }
    };
    let source_hash = script.source_hash[..].try_into().map_err(|_| faulty(script, "has no hash"))?;
    Ok(Entry { path: script.path.clone(), source_hash, unit })
}

fn plain(script: &LinkedScript, blob: &Option<Blob>, limit_bytes: usize) -> Result<Bytes, Error> {
    let decoded = blob.as_ref().map(|blob| blob.decode(limit_bytes)).transpose();
    Ok(decoded.map_err(|cause| faulty(script, &format!("cannot be unpacked: {cause}")))?.unwrap_or_default())
}

fn faulty(script: &LinkedScript, fault: &str) -> Error {
    Error::BadAnswer(format!("{} {fault}", script.path))
}
