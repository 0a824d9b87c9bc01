//! Runs a script from a folder, with no server.
//!
//! The compiled program is cached, and a unit is used again whenever its source has the same hash. As in git's index,
//! files are not even read while their sizes and times are those of the last run.

mod link;

use std::fs;
use std::hash::{Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use argot_image::{Entry, Layers, Linked, Origin};
use argot_vm::{COMPILER_FINGERPRINT, LoadError, ScriptPath};
use parking_lot::Mutex;
use xxhash_rust::xxh3::Xxh3Default;

use crate::cache::{Cached, Medium, Shelf};
use crate::limits::SETTLING_SECONDS;
use crate::program::Files;
use crate::root::{Root, strip_extension};
use crate::{Cache, Error, Program, files};
use link::{Compiled, EntryFile};
pub(crate) use link::{compile, compile_with, decode, link_folder};

/// Which files a cached program was compiled from.
#[derive(Clone, PartialEq, prost::Message)]
struct Note {
    /// Names the program's paths and sources.
    #[prost(bytes = "vec", tag = "1")]
    digest: Vec<u8>,
    /// The linked files and the folders that were searched for them, from the root, each ended by a newline.
    #[prost(string, tag = "2")]
    watched: String,
    /// A hash of their sizes and times and of the entry's source, if all had settled.
    #[prost(fixed64, optional, tag = "3")]
    stamp: Option<u64>,
}

struct Local {
    root: Mutex<Root>,
    entry: EntryFile,
    shelf: Shelf,
    digest: Vec<u8>,
}

impl Program {
    /// Compiles a script and all that it links, as far as the cache has not, and checks every link.
    pub fn from_file(file: &Path, cache: &Cache) -> Result<Program, Error> {
        let started = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |now| now.as_secs() as i64);
        // The entry is read just once, since it may be a pipe.
        let bytes = files::read_script(file)?;
        let (root, inner) = Root::around_file(file)?;
        let entry = entry_file(&inner, file, bytes)?;

        let family = [COMPILER_FINGERPRINT.as_bytes(), root.folder.as_os_str().as_bytes()].concat();
        let shelf = cache.shelf(&[family], inner.as_os_str().as_bytes());
        let mut local = Local { root: Mutex::new(root), entry, shelf, digest: Vec::new() };
        let program = match local.shelf.open::<Note>() {
            Some(own) if own.note.stamp.is_some() && own.note.stamp == local.stamp(&own.note.watched, started) => own,
            own => local.build(own, started)?,
        };
        local.digest = program.note.digest;
        let files = Files { root: local.root_folder(), entry: inner };
        let mut program = Program::new(Linked::new(local.entry.script.clone(), program.layers, local), None);
        program.files = Some(files.into());
        Ok(program)
    }
}

impl Local {
    fn build(&self, own: Option<Cached<Note>>, started: i64) -> Result<Cached<Note>, Error> {
        let stored_note = own.as_ref().map(|own| own.note.clone());
        let held = own.or_else(|| self.shelf.open_relative()).unwrap_or_default();
        let (scripts, note) = self.link(&held.layers, started)?;
        if note.digest == held.note.digest && scripts.iter().all(|script| script.was_cached) {
            let program = held.with_note(note);
            if stored_note.as_ref() != Some(&program.note) {
                self.shelf.publish(&program);
            }
            return Ok(program);
        }
        held.update(|held, medium| self.store(&scripts, &note, held, medium))
    }

    fn link(&self, cached: &Layers, started: i64) -> Result<(Vec<Compiled>, Note), Error> {
        let mut root = Root::at(self.root_folder());
        let scripts = link::link(&mut root, &self.entry, cached)?;
        let mut digest = blake3::Hasher::new();
        for script in &scripts {
            digest.update(script.entry.path.as_bytes()).update(b"\n").update(&script.entry.source_hash);
        }
        let mut watched: Vec<_> =
            scripts[1..].iter().map(|script| script.file.as_str()).chain(root.searched_folders()).collect();
        watched.sort_unstable();
        let watched: String = watched.into_iter().flat_map(|name| [name, "\n"]).collect();
        let note = Note { digest: digest.finalize().as_bytes().into(), stamp: self.stamp(&watched, started), watched };
        Ok((scripts, note))
    }

    fn store(
        &self,
        scripts: &[Compiled],
        note: &Note,
        held: &Cached<Note>,
        medium: Medium,
    ) -> Result<Cached<Note>, Error> {
        let mut draft = self.shelf.draft(held, medium)?;
        let mut unused = held.layers.keys()?;
        for script in scripts {
            let is_held = unused.remove(script.key.as_str());
            if !(is_held && script.was_cached) {
                draft.add(&script.key, &script.entry)?;
            }
        }
        unused.into_iter().for_each(|key| draft.remove(key));
        Ok(draft.commit(note.clone())?)
    }

    /// `None` if a file is missing, or had not settled at the time `started`.
    fn stamp(&self, watched: &str, started: i64) -> Option<u64> {
        let (root, mut stamp) = (self.root_folder(), Xxh3Default::new());
        stamp.update(blake3::hash(self.entry.source.as_bytes()).as_bytes());
        for name in watched.split_terminator('\n') {
            let file = fs::metadata(root.join(name)).ok().filter(|file| file.ctime() + SETTLING_SECONDS < started)?;
            (file.dev(), file.ino(), file.len(), file.mtime(), file.ctime(), file.ctime_nsec()).hash(&mut stamp);
        }
        Some(stamp.finish())
    }

    fn root_folder(&self) -> PathBuf {
        self.root.lock().folder.clone()
    }
}

impl Origin for Local {
    fn mend(&self, key: &str) -> Result<Layers, LoadError> {
        self.shelf.discard();
        let (scripts, note) = self.link(&Layers::default(), 0)?;
        if note.digest != self.digest {
            return Err(LoadError(format!(
                "the cached {key} is damaged, and scripts changed since the start; run it again"
            )));
        }
        Ok(Cached::default().update(|held, medium| self.store(&scripts, &note, held, medium))?.layers)
    }

    fn source(&self, key: &str, entry: &Entry) -> Result<String, LoadError> {
        if key == self.entry.script.key() {
            return Ok(self.entry.source.clone());
        }
        let changed = || LoadError(format!("{} changed since the start; run it again", entry.path));
        let mut root = self.root.lock();
        let file = root.find(&ScriptPath::parse(key).map_err(|_| changed())?)?.ok_or_else(changed)?;
        let bytes = files::read_script(&root.folder.join(&file))?;
        if blake3::hash(&bytes) == entry.source_hash { Ok(decode(&file, bytes)?) } else { Err(changed()) }
    }
}

/// Any file can be run. One whose name makes no script's path gets a stand-in, as no link can mean it anyway.
fn entry_file(inner: &Path, given: &Path, bytes: Vec<u8>) -> Result<EntryFile, Error> {
    const STAND_IN: &str = "<entry>";
    let (name, file) = (inner.to_string_lossy(), given.display().to_string());
    let stem = strip_extension(&name);
    let script = stem.and_then(|stem| ScriptPath::parse(stem).ok());
    let script = script.unwrap_or_else(|| ScriptPath::parse(STAND_IN).expect("the stand-in is a path"));
    Ok(EntryFile {
        script,
        path: stem.filter(|stem| !stem.is_empty()).unwrap_or(&name).to_owned(),
        source: decode(&file, bytes)?,
        file,
    })
}
