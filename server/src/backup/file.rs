//! Writes and reads a backup's file, a piece at a time. `argot_migrations` has its format.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use argot_migrations::current::backup::{PREFIX, Piece, Summary};
use argot_migrations::current::{Hash, VERSION};
use argot_migrations::{codec, frame};
use bytes::Bytes;

use crate::error::Result;
use crate::limits::ENTRY_BYTES;
use crate::offline::OfflineError;

/// A backup that has been read to its end, and is whole.
pub struct Backup {
    pub format: u32,
    pub summary: Summary,
    pub checksum: Hash,
    pub size_bytes: u64,
}

/// More than the first line takes.
const LINE_BYTES: u64 = 32;

impl Backup {
    pub fn check(path: &Path) -> Result<Backup, OfflineError> {
        Backup::read(path, |_| Ok(()))
    }

    /// A piece that is visited has passed its own checksum, but only the end tells that none is missing.
    pub(crate) fn read(path: &Path, mut visit: impl FnMut(Piece) -> Result<()>) -> Result<Backup, OfflineError> {
        let (mut file, mut line) = (BufReader::new(File::open(path)?), Vec::new());
        file.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line)?;
        let format = str::from_utf8(&line).ok().and_then(|line| line.strip_prefix(PREFIX)?.trim_end().parse().ok());
        let format = format.ok_or(OfflineError::NotABackup)?;
        if format > VERSION {
            return Err(OfflineError::NewerBackup(format));
        }
        let (mut hasher, mut offset, mut summary) = (blake3::Hasher::new(), line.len() as u64, None);
        hasher.update(&line);
        loop {
            let payload = frame::read(&mut file, offset)?.ok_or(OfflineError::AlteredBackup(offset))?;
            let piece = codec::decode(&payload).map_err(|_| OfflineError::AlteredBackup(offset))?;
            offset += (frame::HEADER_BYTES + payload.len()) as u64;
            match piece {
                Piece::End(_) if !file.fill_buf()?.is_empty() => return Err(OfflineError::AlteredBackup(offset)),
                Piece::End(checksum) => {
                    let summary = summary.filter(|_| hasher.finalize() == checksum.0);
                    let summary = summary.ok_or(OfflineError::AlteredBackup(0))?;
                    return Ok(Backup { format, summary, checksum, size_bytes: offset });
                }
                Piece::Summary(found) => summary = Some(found),
                piece => visit(piece)?,
            }
            hasher.update(&payload);
        }
    }
}

/// Chunks that each fit a message. Whoever reads them must stop at an error.
pub(super) fn encode(pieces: impl Iterator<Item = Result<Piece>>) -> impl Iterator<Item = Result<Bytes>> {
    let line = Bytes::from(format!("{PREFIX}{VERSION}\n"));
    let (mut hasher, mut offset) = (blake3::Hasher::new(), line.len() as u64);
    hasher.update(&line);
    let frames = pieces.map(Some).chain([None]).map(move |piece| {
        let payload = codec::encode(&piece.unwrap_or_else(|| Ok(Piece::End(Hash(hasher.finalize().into()))))?);
        let mut framed = Vec::new();
        frame::append(&mut framed, offset, &payload);
        hasher.update(&payload);
        offset += framed.len() as u64;
        Ok(Bytes::from(framed))
    });
    std::iter::once(Ok(line)).chain(frames).flat_map(|bytes| match bytes {
        Ok(bytes) => bytes.chunks(ENTRY_BYTES).map(|chunk| Ok(bytes.slice_ref(chunk))).collect(),
        Err(error) => vec![Err(error)],
    })
}
