//! A program that is ready to run, wherever it came from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use argot_image::{Image, ImageError, ImageWriter, Linked};
use argot_vm::{Options, RunError, ScriptPath, Scripts, Vm, compile_unoptimised, standard};
use bytes::Bytes;

use crate::Error;
use crate::files::{self, Keeping};
use crate::local::compile_with;
use crate::root::{Root, strip_extension};

/// An entry script and all that it links. It never changes, and clones are cheap and can go to other threads.
#[derive(Clone)]
pub struct Program {
    scripts: Arc<Linked>,
    revision: Option<u64>,
    /// It was asked for as `prod:PATH`.
    pub(crate) is_from_prod: bool,
    pub(crate) files: Option<Arc<Files>>,
}

/// Where a local program lies.
pub(crate) struct Files {
    pub root: PathBuf,
    /// From the root.
    pub entry: PathBuf,
}

/// What [`Program::write_executable`] wrote.
#[derive(Clone, Copy, Debug)]
pub struct ImageSize {
    pub scripts: u64,
    /// All but the line tables, so the index too.
    pub code_bytes: u64,
    pub lines_bytes: u64,
}

/// Which bytecode [`Program::disassemble`] shows.
#[derive(Clone, Copy, Debug)]
pub enum Stage {
    /// What is stored, and runs.
    Optimised,
    /// What the optimiser starts from. It is compiled anew, so it needs the source.
    Unoptimised,
}

impl Program {
    /// Reads an `.argotc` file, and checks all of it.
    pub fn from_executable(path: &Path) -> Result<Self, Error> {
        let bytes = std::fs::read(path).map_err(Error::file("read", path))?;
        let checked = Linked::from_executable(bytes.into());
        Ok(Self::new(checked.map_err(|cause| Error::Executable { path: path.to_owned(), cause })?, None))
    }

    /// The script that was asked for.
    pub fn entry(&self) -> &ScriptPath {
        self.scripts.entry()
    }

    /// The revision of prod that a served program is from, or lies over.
    pub fn revision(&self) -> Option<u64> {
        self.revision
    }

    /// The text that one of its scripts was compiled from. That of a stored script is fetched now.
    pub fn source(&self, script: &ScriptPath) -> Result<String, Error> {
        Ok(standard::source(&*self.scripts, script.key())?)
    }

    /// The file that holds a script of a local program.
    pub fn file(&self, script: &ScriptPath) -> Option<PathBuf> {
        let Files { root, entry } = self.files.as_deref().filter(|_| !standard::is_reserved(script.key()))?;
        let inner =
            if script == self.entry() { entry.clone() } else { Root::at(root.clone()).find(script).ok()??.into() };
        Some(root.join(inner))
    }

    /// The script that a file stands for: under the program's root, or for a stored program under the file's own.
    pub fn script_in(&self, file: &Path) -> Option<ScriptPath> {
        let own_root = || Some(Root::around(std::path::absolute(file).ok()?.parent()?).ok()?.0.folder);
        let root = self.files.as_ref().map(|files| files.root.clone()).or_else(own_root)?;
        // The way to the root may lead through symbolic links, and so may the way on from it.
        let ways = [std::path::absolute(file).ok(), file.canonicalize().ok()];
        ways.iter().flatten().find_map(|file| {
            let above = file.ancestors().find(|above| above.canonicalize().is_ok_and(|it| it == root))?;
            let inner = file.strip_prefix(above).ok()?;
            if self.files.as_ref().is_some_and(|files| inner == files.entry) {
                Some(self.entry().clone())
            } else {
                ScriptPath::parse(strip_extension(inner.to_str()?)?).ok()
            }
        })
    }

    /// A new VM for this thread.
    pub fn vm(&self, options: Options) -> Result<Vm, RunError> {
        Vm::new(self.scripts.clone(), options)
    }

    /// Writes the program as one `.argotc` file. The same program always gives the same bytes.
    pub fn write_executable(&self, path: &Path) -> Result<ImageSize, Error> {
        let mut writer = ImageWriter::new(Vec::new()).map_err(ImageError::from)?;
        for (key, entry) in self.scripts.scripts()? {
            writer.add(&key, &entry).map_err(ImageError::from)?;
        }
        let bytes = Bytes::from(writer.finish().map_err(ImageError::from)?);
        files::replace(&std::path::absolute(path).map_err(Error::file("write", path))?, &bytes, Keeping::Ordinary)?;
        let image = Image::from_bytes(bytes)?;
        let lines_bytes = image.lines_bytes();
        Ok(ImageSize { scripts: image.record_count(), code_bytes: image.size_bytes() - lines_bytes, lines_bytes })
    }

    /// Each script's path and the listing of its bytecode, the entry first.
    pub fn disassemble(&self, stage: Stage) -> Result<impl Iterator<Item = Result<(String, String), Error>>, Error> {
        Ok(self.scripts.scripts()?.into_iter().map(move |(key, entry)| {
            let unit = match stage {
                Stage::Optimised => entry.unit,
                Stage::Unoptimised => compile_with(compile_unoptimised, &entry.path, &self.scripts.source(&key)?)?,
            };
            let listing = unit.disassemble().map_err(|damage| Error::Load(format!("{}: {damage}", entry.path)))?;
            Ok((entry.path, listing))
        }))
    }

    /// Its code, for a tool that makes its own VM.
    pub fn scripts(&self) -> Arc<dyn Scripts> {
        self.scripts.clone()
    }

    pub(crate) fn new(scripts: Linked, revision: Option<u64>) -> Self {
        Program { scripts: Arc::new(scripts), revision, is_from_prod: false, files: None }
    }
}
