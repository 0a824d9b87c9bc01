//! The log's file, and the one thread that writes it.
//!
//! Whatever queues up during one sync goes out as the next frame, and no frame is begun before the last is synced. So a
//! crash can tear only the last frame, which nobody was told about. A bad frame before a good one is damage to
//! acknowledged writes, and is never passed over.
//!
//! Zeros are written ahead of the frames. A sync that does not change the file's size needs no commit of the file system's
//! journal, and so does not wait for what others have written.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

use argot_migrations::current::LogRecord;
use argot_migrations::{codec, frame, replace_file};

use crate::error::{Error, Result};
use crate::limits::{GROUP_COMMIT_BYTES, LOG_ROOM_BYTES};

pub struct LogFile {
    requests: mpsc::Sender<Request>,
    size_bytes: Arc<AtomicU64>,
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
        let (records, whole_bytes) = read_frames(&bytes)?;
        let is_torn = bytes[whole_bytes as usize..].iter().any(|byte| *byte != 0);
        let file_bytes = if is_torn { whole_bytes } else { bytes.len() as u64 };
        let file = File::options().write(true).open(&path)?;
        file.set_len(file_bytes)?;
        // After a kill, the last frame may be whole but only in the page cache.
        file.sync_data()?;
        let size_bytes = Arc::new(AtomicU64::new(whole_bytes));
        let writer = Writer { path, file, size_bytes: size_bytes.clone(), file_bytes };
        let (requests, queue) = mpsc::channel();
        std::thread::Builder::new().name("argot-log".into()).spawn(move || writer.run(queue))?;
        Ok((LogFile { requests, size_bytes }, records))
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
    path: PathBuf,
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
        let mut buffer = Vec::new();
        frame::append(&mut buffer, offset, payload);
        if mode == Mode::Replace {
            // The first frame cannot be torn, and a frame after it keeps damage from passing for that.
            frame::append(&mut buffer, offset, &[]);
        }
        let end = offset + buffer.len() as u64;
        if mode == Mode::Replace || end > self.file_bytes {
            // Large frames would soon overtake the zeros, and so have all written twice.
            let is_small = buffer.len() < LOG_ROOM_BYTES / 32;
            buffer.resize(buffer.len() + if is_small { LOG_ROOM_BYTES } else { 0 }, 0);
            self.file_bytes = offset + buffer.len() as u64;
        }
        match mode {
            Mode::Append => self.file.write_all_at(&buffer, offset).and_then(|()| self.file.sync_data())?,
            Mode::Replace => {
                replace_file(&self.path, &buffer)?;
                self.file = File::options().write(true).open(&self.path)?;
            }
        }
        self.size_bytes.store(end, Ordering::Relaxed);
        Ok(())
    }
}

/// The records of the whole frames, and where those end.
fn read_frames(bytes: &[u8]) -> Result<(Vec<LogRecord>, u64)> {
    let (mut records, mut end) = (Vec::new(), 0);
    for (offset, mut payload) in frame::all(bytes) {
        if offset != end {
            return Err(Error::Damaged(format!("commands.log fails its checksum at byte {end}")));
        }
        end += (frame::HEADER_BYTES + payload.len()) as u64;
        while !payload.is_empty() {
            records.push(codec::decode_next(&mut payload)?);
        }
    }
    Ok((records, end))
}
