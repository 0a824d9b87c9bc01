//! An `.argotc` file: one image that holds a script and all that it links, that script first.
//!
//! Such a file comes from anywhere and has no server to mend it. So it is read into memory, where nothing can change
//! it, and is checked whole before any of it runs.

use argot_vm::{LoadError, ScriptPath};
use bytes::Bytes;

use crate::{Entry, Image, ImageError, Layers, Linked, Origin};

impl Linked {
    /// Checks every byte and every function of an `.argotc` file.
    pub fn from_executable(bytes: Bytes) -> Result<Self, ImageError> {
        let image = Image::from_bytes(bytes)?;
        image.check_whole()?;
        let records = image.records()?;
        records.iter().filter_map(|record| record.entry.as_ref()).try_for_each(Entry::verify)?;
        let entry = records.first().and_then(|record| ScriptPath::parse(record.key).ok());
        let entry = entry.ok_or_else(|| ImageError::Damaged("no script to run".into()))?;
        Ok(Linked::new(entry, Layers(vec![image]), NoOrigin))
    }
}

struct NoOrigin;

impl Origin for NoOrigin {
    fn mend(&self, key: &str) -> Result<Layers, LoadError> {
        Err(LoadError(format!("the image's copy of {key} is damaged; build the image again")))
    }

    fn source(&self, _key: &str, _entry: &Entry) -> Result<String, LoadError> {
        Err(LoadError(
            "this needs source, and an image holds only optimised bytecode; name the script's own file".into(),
        ))
    }
}
