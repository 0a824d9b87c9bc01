//! What is kept of the linked files that are not open. Checking a link takes only an interface, which is small. A whole
//! document is kept only while it is being asked for.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use argot_client::Error;
use argot_vm::Interface;

use super::read_closed;
use crate::Document;
use crate::limits::KEPT_LIFE;

#[derive(Default)]
pub struct Linked {
    interfaces: Kept<Interface>,
    documents: Kept<Document>,
}

/// By file: its stamp, the last use, and what was read.
type Kept<T> = RefCell<HashMap<PathBuf, (u64, Instant, Arc<T>)>>;

impl Linked {
    pub fn interface(&self, file: &Path, stamp: u64) -> Result<Arc<Interface>, Error> {
        keep(&self.interfaces, file, stamp, || Ok(read_closed(file)?.interface().clone()))
    }

    pub fn document(&self, file: &Path, stamp: u64) -> Result<Arc<Document>, Error> {
        keep(&self.documents, file, stamp, || read_closed(file).map(Arc::new))
    }

    pub fn forget_unused(&mut self) {
        self.interfaces.get_mut().retain(|_, (_, used, _)| used.elapsed() < KEPT_LIFE);
        self.documents.get_mut().retain(|_, (_, used, _)| used.elapsed() < KEPT_LIFE);
    }
}

fn keep<T>(kept: &Kept<T>, file: &Path, stamp: u64, read: impl Fn() -> Result<Arc<T>, Error>) -> Result<Arc<T>, Error> {
    if let Some((_, used, value)) = kept.borrow_mut().get_mut(file).filter(|(old, ..)| *old == stamp) {
        *used = Instant::now();
        return Ok(value.clone());
    }
    let value = read()?;
    kept.borrow_mut().insert(file.to_owned(), (stamp, Instant::now(), value.clone()));
    Ok(value)
}
