//! The log's file, and the one thread that writes it.
//!
//! Whatever queues up during one sync goes out as the next frame, and no frame is begun before the last is synced. So a
//! crash can tear only the last frame, which nobody was told about. A bad frame before a good one is damage to
//! acknowledged writes, and is never passed over.
//!
//! Zeros are written ahead of the frames. A sync that does not change the file's size needs no commit of the file system's
//! journal, and so does not wait for what others have written.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

use argot_migrations::current::LogRecord;
use argot_migrations::{codec, frame, replace_file};
use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::limits::{GROUP_COMMIT_BYTES, LOG_ROOM_BYTES};

pub struct LogFile {
    requests: mpsc::Sender<Request>,
    size_bytes: Arc<AtomicU64>,
    /// Locked while the file is replaced.
    path: Arc<Mutex<PathBuf>>,
}

/// What the whole frames of a log's file hold.
#[derive(Default)]
pub struct Frames {
    pub records: Vec<LogRecord>,
    /// The last damage that a whole frame follows: its offset, and how many of the records come before it.
    pub gap: Option<(u64, usize)>,
    /// Whether more than zeros follow them.
    pub is_torn: bool,
    pub end: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Append,
    Replace,
}

impl LogFile {
    pub fn open(path: PathBuf) -> Result<(LogFile, Vec<LogRecord>)> {
        if !path.try_exists()? {
            replace_file(&path, &[])?;
        }
        let bytes = fs::read(&path)?;
        let Frames { records, gap, is_torn, end: whole_bytes } = Frames::read(&bytes)?;
        gap.map_or(Ok(()), |(offset, _)| Err(damage_at(offset)))?;
        let file_bytes = if is_torn { whole_bytes } else { bytes.len() as u64 };
        let file = File::options().write(true).open(&path)?;
        file.set_len(file_bytes)?;
        // After a kill, the last frame may be whole but only in the page cache.
        file.sync_data()?;
        let (size_bytes, path) = (Arc::new(AtomicU64::new(whole_bytes)), Arc::new(Mutex::new(path)));
        let writer = Writer { path: path.clone(), file, size_bytes: size_bytes.clone(), file_bytes };
        let (requests, queue) = mpsc::channel();
        std::thread::Builder::new().name("argot-log".into()).spawn(move || writer.run(queue))?;
        Ok((LogFile { requests, size_bytes, path }, records))
    }

    /// Replaces the log of a server that is not running.
    pub fn create(path: &Path, records: &[LogRecord]) -> io::Result<()> {
        replace_file(path, &framed(Mode::Replace, 0, &records.iter().flat_map(codec::encode).collect::<Vec<_>>()))
    }

    /// Reads back all that has been synced.
    pub fn check(&self) -> Result<()> {
        let path = self.path.lock();
        let (file, size_bytes) = (File::open(&*path), self.size_bytes());
        drop(path);
        let mut file = BufReader::new(file.map_err(|error| Error::Damaged(format!("commands.log: {error}")))?);
        let mut offset = 0;
        while offset < size_bytes {
            let payload = frame::read(&mut file, offset)?.ok_or_else(|| damage_at(offset))?;
            offset += (frame::HEADER_BYTES + payload.len()) as u64;
        }
        Ok(())
    }

    /// Calls `done` once the records, and all before them, survive power loss.
    pub fn write(&self, mode: Mode, records: Vec<LogRecord>, done: impl FnOnce(io::Result<()>) + Send + 'static) {
        if let Err(unsent) = self.requests.send(Request { mode, records, done: Box::new(done) }) {
            (unsent.0.done)(Err(io::Error::other("the log's thread has ended")));
        }
    }

    pub fn size_bytes(&self) -> u64 {
        self.size_bytes.load(Ordering::Relaxed)
    }
}

struct Request {
    mode: Mode,
    records: Vec<LogRecord>,
    done: Box<dyn FnOnce(io::Result<()>) + Send>,
}

struct Writer {
    path: Arc<Mutex<PathBuf>>,
    file: File,
    size_bytes: Arc<AtomicU64>,
    /// With the zeros.
    file_bytes: u64,
}

impl Writer {
    fn run(mut self, queue: mpsc::Receiver<Request>) {
        // After a failed sync the kernel may have dropped the pages, so no later success could be believed.
        let mut health = Ok(());
        while let Ok(first) = queue.recv() {
            let (mut mode, mut payload, mut waiting) = (Mode::Append, Vec::new(), Vec::new());
            for request in std::iter::once(first).chain(queue.try_iter()) {
                if request.mode == Mode::Replace {
                    (mode, payload) = (Mode::Replace, Vec::new());
                }
                request.records.iter().for_each(|record| payload.append(&mut codec::encode(record)));
                waiting.push(request.done);
                if payload.len() >= GROUP_COMMIT_BYTES {
                    break;
                }
            }
            health = health.and_then(|()| self.commit(mode, &payload).map_err(|error| error.to_string()));
            waiting.into_iter().for_each(|done| done(health.clone().map_err(io::Error::other)));
        }
    }

    fn commit(&mut self, mode: Mode, payload: &[u8]) -> io::Result<()> {
        let offset = if mode == Mode::Append { self.size_bytes.load(Ordering::Relaxed) } else { 0 };
        let mut buffer = framed(mode, offset, payload);
        let end = offset + buffer.len() as u64;
        if mode == Mode::Replace || end > self.file_bytes {
            // Large frames would soon overtake the zeros, and so have all written twice.
            let is_small = buffer.len() < LOG_ROOM_BYTES / 32;
            buffer.resize(buffer.len() + if is_small { LOG_ROOM_BYTES } else { 0 }, 0);
            self.file_bytes = offset + buffer.len() as u64;
        }
        let replaced = (mode == Mode::Replace).then(|| self.path.lock());
        match &replaced {
            None => self.file.write_all_at(&buffer, offset).and_then(|()| self.file.sync_data())?,
            Some(path) => {
                replace_file(path, &buffer)?;
                self.file = File::options().write(true).open(&**path)?;
            }
        }
        self.size_bytes.store(end, Ordering::Relaxed);
        Ok(())
    }
}

impl Frames {
    pub fn read(bytes: &[u8]) -> Result<Frames> {
        let mut frames = Frames::default();
        for (offset, mut payload) in frame::all(bytes) {
            if offset != frames.end {
                frames.gap = Some((frames.end, frames.records.len()));
            }
            frames.end = offset + (frame::HEADER_BYTES + payload.len()) as u64;
            while !payload.is_empty() {
                frames.records.push(codec::decode_next(&mut payload)?);
            }
        }
        frames.is_torn = bytes[frames.end as usize..].iter().any(|byte| *byte != 0);
        Ok(frames)
    }
}

pub fn damage_at(offset: u64) -> Error {
    Error::Damaged(format!("commands.log fails its checksum at byte {offset}"))
}

fn framed(mode: Mode, offset: u64, payload: &[u8]) -> Vec<u8> {
    let mut buffer = Vec::new();
    frame::append(&mut buffer, offset, payload);
    if mode == Mode::Replace {
        // The first frame cannot be torn, and a frame after it keeps damage from passing for that.
        frame::append(&mut buffer, offset, &[]);
    }
    buffer
}
