//! The scripts that an editor works among: the files that it has open, over the folder, over the database.
//!
//! Nothing is watched. A file on disk is looked at whenever it is needed, and read again if its stamp has changed.
//! The server and whole folders are read on other threads, which call `wake` when there is news. Until then a
//! [`View`] answers with what is at hand, and says that it is waiting.

mod answers;
mod catalogue;
mod database;
mod linked;
mod view;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use argot_client::{Cache, Error, Settings, read_source, working_root};

use crate::{Document, Lines};
use catalogue::Catalogues;
pub use catalogue::Symbol;
use database::Stored;
pub(crate) use database::beyond_folder;
use linked::Linked;
pub use view::View;

type Wake = Arc<dyn Fn() + Send + Sync>;

/// All paths are absolute, and their folders free of symbolic links.
pub struct Workspace {
    /// Those that the editor has open.
    pub folders: Vec<PathBuf>,
    open: BTreeMap<PathBuf, Arc<Document>>,
    linked: Linked,
    catalogues: Catalogues,
    stored: Stored,
    cache: Cache,
}

impl Workspace {
    /// `settings` is asked anew after the server has failed, so a later `argot login` counts.
    pub fn new(
        settings: impl Fn() -> Result<Settings, Error> + Send + 'static,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Workspace {
        let (wake, cache) = (Arc::new(wake), settings().unwrap_or_default().open_cache());
        let (catalogues, stored) = (Catalogues::new(wake.clone()), Stored::new(settings, wake));
        Workspace { folders: Vec::new(), open: BTreeMap::new(), linked: Linked::default(), catalogues, stored, cache }
    }

    /// The editor's text of a file counts from now on, whatever is on disk.
    pub fn open(&mut self, file: PathBuf, text: Lines) {
        self.open.insert(file, Arc::new(Document::of(text)));
        self.linked.forget_unused();
    }

    pub fn document(&self, file: &Path) -> Option<&Arc<Document>> {
        self.open.get(file)
    }

    /// The open files that may link this one.
    pub fn linking(&self, file: &Path) -> Vec<&Path> {
        let script = view::script_of(self.root_of(file), file);
        let links = |document: &Document| document.script().links.iter().any(|it| Some(&it.path) == script.as_ref());
        self.open.iter().filter(|(_, document)| links(document)).map(|(file, _)| file.as_path()).collect()
    }

    pub fn close(&mut self, file: &Path) {
        self.open.remove(file);
    }

    /// The workspace from an open file, for a question that was asked at that time.
    pub fn view(&self, file: &Path, asked: Instant) -> Option<View<'_>> {
        Some(View::new(self, file, self.open.get(file)?.clone(), asked))
    }

    /// Has the server's answers checked at their next use.
    pub fn doubt_database(&self) {
        self.stored.doubt();
    }

    /// The definitions and methods that fit a query, the best first; or `None` while the folders are being read.
    pub fn symbols(&self, query: &str, asked: Instant) -> Option<Vec<(PathBuf, Symbol)>> {
        let mut roots: Vec<_> =
            self.folders.iter().map(|folder| working_root(folder).unwrap_or(folder).to_owned()).collect();
        roots.extend(self.open.keys().filter_map(|file| working_root(file)).map(Path::to_owned));
        roots.sort();
        roots.dedup_by(|inner, outer| inner.starts_with(outer));
        let catalogues: Vec<_> = roots.iter().map(|root| self.catalogues.since(root, asked)).collect();
        Some(catalogue::search(&catalogues.into_iter().collect::<Option<Vec<_>>>()?, &self.open, query))
    }

    /// The nearest working folder, else the editor's folder that holds the file, else the file's own.
    fn root_of<'a>(&'a self, file: &'a Path) -> &'a Path {
        let holder = || self.folders.iter().filter(|folder| file.starts_with(folder)).max().map(PathBuf::as_path);
        let copy = self.cache.shown_folder().and_then(|shown| shown.canonicalize().ok());
        let copy = copy.and_then(|shown| file.ancestors().find(|above| above.parent() == Some(&shown)));
        copy.or_else(|| working_root(file)).or_else(holder).or(file.parent()).unwrap_or(file)
    }
}

fn read_closed(file: &Path) -> Result<Document, Error> {
    read_source(file).map(|source| as_shown(&source))
}

/// An editor drops the byte-order mark of a file that it opens, so places in that file must not count it.
fn as_shown(source: &str) -> Document {
    Document::new(source.strip_prefix('\u{FEFF}').unwrap_or(source))
}
