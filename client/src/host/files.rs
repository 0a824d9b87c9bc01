//! The capability `files`: whatever this process may read and write, except tokens and Argot's own folders.

use std::fs::{self, File};
use std::io::{ErrorKind, Result, Write};
use std::path::Path;

use argot_vm::host::{Budget, Entry, Files, Writing};

use super::waiting::aside;
use super::{secrets, text};
use crate::Error;

#[derive(Default)]
pub struct Disk(secrets::OwnFolders);

/// A file's text, as `Read File` gives it.
pub fn read_text(path: &Path, encoding: Option<&str>) -> std::result::Result<String, Error> {
    Disk::default().read(path, encoding, &Budget::default()).map_err(Error::file("read", path))
}

impl Files for Disk {
    fn read(&self, path: &Path, encoding: Option<&str>, budget: &Budget) -> Result<String> {
        secrets::check_path(path)?;
        let read = |path: &Path, budget: &Budget| {
            let file = File::open(path)?;
            text::read_all(&file, file.metadata()?.len(), budget)
        };
        let bytes = match may_block(path).then(|| path.to_owned()) {
            Some(path) => aside(budget, move |budget| read(&path, budget)),
            None => read(path, budget),
        }?;
        // Before and after, since an encoding can both hide a token and reveal one.
        secrets::check_content(&bytes)?;
        let text = text::decode(bytes, encoding)?;
        secrets::check_content(text.as_bytes()).map(|()| text)
    }

    fn write(&self, path: &Path, text: &str, writing: Writing, budget: &Budget) -> Result<()> {
        secrets::check_path(path)?;
        self.0.check_inside(path)?;
        let mut options = File::options();
        options.create(true).write(true).append(writing == Writing::Append).truncate(writing == Writing::Replace);
        let write = move |path: &Path, text: &str| options.open(path)?.write_all(text.as_bytes());
        match may_block(path).then(|| (path.to_owned(), text.to_owned())) {
            Some((path, text)) => aside(budget, move |_| write(&path, &text)),
            None => write(path, text),
        }
    }

    fn entry(&self, path: &Path) -> Result<Option<Entry>> {
        match fs::metadata(path) {
            Ok(found) => Ok(Some(if found.is_dir() { Entry::Folder } else { Entry::File })),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn list(&self, path: &Path, budget: &Budget) -> Result<Vec<String>> {
        let mut bytes = 0;
        let name = |entry: Result<fs::DirEntry>| {
            let name = entry?.file_name().to_string_lossy().into_owned();
            bytes += size_of::<String>() + name.len();
            budget.admit(bytes).map(|()| name)
        };
        fs::read_dir(path)?.map(name).collect()
    }

    fn make_folder(&self, path: &Path) -> Result<()> {
        self.0.check_inside(path)?;
        fs::create_dir_all(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<()> {
        secrets::check_path(from)?;
        secrets::check_path(to)?;
        self.0.check_around(from)?;
        self.0.check_around(to)?;
        fs::rename(from, to)
    }

    fn delete(&self, path: &Path) -> Result<()> {
        secrets::check_path(path)?;
        self.0.check_around(path)?;
        if fs::symlink_metadata(path)?.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) }
    }
}

/// A pipe or a terminal can keep its caller for any time, even when it is only being opened.
fn may_block(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file())
}
