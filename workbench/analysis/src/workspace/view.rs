//! The workspace as one open file sees it, for the time of one question.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use argot_client::{Error, Root, file_name, stamp_of, strip_extension};
use argot_vm::{Interface, ScriptPath, standard};

use super::{Workspace, read_closed};
use crate::references::{Reach, Subject};
use crate::{Document, Home, Lookup, Surroundings, Unsure};

pub struct View<'a> {
    workspace: &'a Workspace,
    file: PathBuf,
    document: Arc<Document>,
    root: PathBuf,
    script: Option<ScriptPath>,
    asked: Instant,
    finder: RefCell<Root>,
    /// By key, so that one question seeks each file once.
    found: RefCell<HashMap<String, Result<Option<Local>, Unsure>>>,
    is_waiting: Cell<bool>,
}

#[derive(Clone)]
struct Local {
    file: PathBuf,
    interface: Arc<Interface>,
}

/// A file that may mention a name.
pub(crate) struct Candidate {
    pub file: PathBuf,
    pub script: Option<ScriptPath>,
    open: Option<Arc<Document>>,
}

impl Candidate {
    pub fn document(&self) -> Option<Arc<Document>> {
        self.open.clone().or_else(|| read_closed(&self.file).ok().map(Arc::new))
    }
}

impl<'a> View<'a> {
    pub(super) fn new(workspace: &'a Workspace, file: &Path, document: Arc<Document>, asked: Instant) -> View<'a> {
        let root = workspace.root_of(file).to_owned();
        let (script, finder) = (script_of(&root, file), RefCell::new(Root::at(root.clone())));
        let (found, is_waiting) = Default::default();
        View { workspace, file: file.to_owned(), document, root, script, asked, finder, found, is_waiting }
    }

    pub fn document(&self) -> &Arc<Document> {
        &self.document
    }

    /// The path by which others link the file.
    pub fn script(&self) -> Option<&ScriptPath> {
        self.script.as_ref()
    }

    /// Whether an answer so far lacked something that is on its way, so that it is worth asking again after a `wake`.
    pub fn is_waiting(&self) -> bool {
        self.is_waiting.get()
    }

    /// Whether the file only shows a script from the database or from `std/`.
    pub fn is_copy(&self) -> bool {
        self.workspace
            .cache
            .shown_folder()
            .and_then(|it| it.canonicalize().ok())
            .is_some_and(|it| self.root.starts_with(it))
    }

    /// Starts to read the whole root, so that the first search finds it ready.
    pub fn read_ahead(&self) {
        if self.workspace.folders.contains(&self.root) || argot_client::working_root(&self.root).is_some() {
            self.workspace.catalogues.latest(&self.root);
        }
    }

    /// The file of a document. One that has none is written to the cache.
    pub fn file_of(&self, home: &Home) -> Result<PathBuf, Error> {
        let Some(script) = &home.script else { return Ok(self.file.clone()) };
        match self.local(script) {
            Ok(Some(local)) => Ok(local.file),
            _ => self.workspace.cache.show_source(script, home.document.lines.text()),
        }
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn is_local(&self, script: &ScriptPath) -> bool {
        matches!(self.local(script), Ok(Some(_)))
    }

    /// In order. There are none while the root is being read.
    pub(crate) fn candidates(&self, subject: &Subject) -> Vec<Candidate> {
        let open = |(file, document): (&PathBuf, &Arc<Document>)| Candidate {
            script: script_of(&self.root, file),
            file: file.clone(),
            open: Some(document.clone()),
        };
        if matches!(subject.reach, Reach::Document(_)) {
            return vec![open((&self.file, &self.document))];
        }
        let Some(catalogue) = self.wait_for(self.workspace.catalogues.since(&self.root, self.asked)) else {
            return Vec::new();
        };
        let cards = catalogue.cards(&self.root).filter(|card| card.may_mention(subject));
        let closed = cards.filter(|card| !self.workspace.open.contains_key(&card.file));
        let closed =
            closed.map(|card| Candidate { file: card.file.clone(), script: Some(card.script.clone()), open: None });
        let mut all: Vec<_> = closed.chain(self.open_files().map(open)).collect();
        all.sort_by(|one, other| one.file.cmp(&other.file));
        all
    }

    /// A text that is no script of the root, such as an old version in a diff, counts only when it is asked about.
    fn open_files(&self) -> impl Iterator<Item = (&'a PathBuf, &'a Arc<Document>)> {
        let is_script =
            |file: &Path| script_of(&self.root, file).is_some() && self.workspace.root_of(file) == self.root;
        self.workspace.open.iter().filter(move |(file, _)| **file == self.file || is_script(file))
    }

    fn local(&self, path: &ScriptPath) -> Result<Option<Local>, Unsure> {
        let mut found = self.found.borrow_mut();
        let find = || self.find(path).map_err(|error| Unsure::Failed(error.to_string()));
        found.entry(path.key().to_owned()).or_insert_with(find).clone()
    }

    fn find(&self, path: &ScriptPath) -> Result<Option<Local>, Error> {
        let at = |file: PathBuf| {
            let open = self.workspace.open.get(&file).map(|document| Ok(document.interface().clone()));
            let interface = open.or_else(|| Some(self.workspace.linked.interface(&file, stamp_of(&file)?)));
            interface.map(|interface| Ok(Local { interface: interface?, file })).transpose()
        };
        if standard::is_reserved(path.key()) || !self.root.is_dir() {
            return Ok(None);
        }
        // A link is mostly spelled as its file is, and then no folder need be listed.
        match at(self.root.join(file_name(path.as_str())))? {
            None => self.finder.borrow_mut().find(path)?.map_or(Ok(None), |file| at(self.root.join(file))),
            found => Ok(found),
        }
    }

    fn wait_for<T>(&self, answer: Option<T>) -> Option<T> {
        self.is_waiting.set(self.is_waiting() || answer.is_none());
        answer
    }
}

impl Surroundings for View<'_> {
    fn document(&self, path: &ScriptPath) -> Option<Arc<Document>> {
        if let Some(Local { file, .. }) = self.local(path).ok()? {
            let open = self.workspace.document(&file).cloned();
            return open.or_else(|| self.workspace.linked.document(&file, stamp_of(&file)?).ok());
        }
        let found = self.wait_for(self.workspace.stored.script(path))?.ok()??;
        self.wait_for(self.workspace.stored.source(&found))?.ok()
    }

    fn is_at_hand(&self, path: &ScriptPath) -> bool {
        let stored = &self.workspace.stored;
        self.is_local(path) || matches!(stored.script(path), Some(Ok(Some(found))) if stored.has_source(&found))
    }

    fn interface(&self, path: &ScriptPath) -> Lookup {
        if let Some(local) = self.local(path)? {
            return Ok(Some(local.interface));
        }
        let found = self.wait_for(self.workspace.stored.script(path)).ok_or(Unsure::Waiting)?;
        Ok(found.map_err(Unsure::Failed)?.map(|found| found.interface))
    }

    /// The database may hold far more than a folder, so it is asked only for what lies under a folder that was typed.
    fn paths(&self, typed: &str, visit: &mut dyn FnMut(&str)) {
        if let Some(catalogue) = self.wait_for(self.workspace.catalogues.latest(&self.root)) {
            catalogue
                .cards(&self.root)
                .filter(|card| card.file != self.file)
                .for_each(|card| visit(card.script.as_str()));
        }
        let folder = typed.rsplit_once('/').and_then(|(folder, _)| ScriptPath::parse(folder).ok());
        if let Some(Ok(paths)) = folder.and_then(|folder| self.wait_for(self.workspace.stored.paths(&folder))) {
            paths.iter().for_each(|path| visit(path));
        }
    }
}

pub fn script_of(root: &Path, file: &Path) -> Option<ScriptPath> {
    ScriptPath::parse(strip_extension(file.strip_prefix(root).ok()?.to_str()?)?).ok()
}
