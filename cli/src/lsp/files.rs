//! The files that the editor has open: their addresses, their edits, and which of them need their diagnostics anew.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Instant;

use argot_analysis::{Lines, View, Workspace};
use gen_lsp_types::{
    Diagnostic, DidChangeTextDocumentParams, DidOpenTextDocumentParams, PublishDiagnosticsParams,
    TextDocumentContentChangeEvent as Change, Uri,
};
use lsp_server::ErrorCode;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde::Deserialize;
use serde_json::{Value, from_value};

use super::{Reply, Unanswered, wording};

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Files {
    pub workspace: Workspace,
    pub addresses: Addresses,
    open: BTreeMap<PathBuf, Open>,
    /// Those whose diagnostics are still to be taken back.
    closed: Vec<Uri>,
    /// Those whose roots are still to be read.
    opened: Vec<PathBuf>,
}

/// The editor's own names for its files and folders, which may lead through symbolic links.
#[derive(Default)]
pub struct Addresses {
    files: BTreeMap<PathBuf, Uri>,
    folders: BTreeMap<PathBuf, PathBuf>,
}

struct Open {
    version: i32,
    /// The text, if it is newer than the workspace's. So a burst of edits is analysed once.
    edited: Option<Lines>,
    published: Option<(i32, Vec<Diagnostic>)>,
    is_in_doubt: bool,
}

/// One request.
pub struct Question<'a> {
    pub files: &'a Files,
    pub params: &'a Value,
    pub asked: Instant,
}

impl Files {
    pub fn new(workspace: Workspace) -> Files {
        Files {
            workspace,
            addresses: Addresses::default(),
            open: BTreeMap::new(),
            closed: Vec::new(),
            opened: Vec::new(),
        }
    }

    pub fn start(&mut self, params: &Value) {
        let root = serde_json::json!([{"uri": params["rootUri"]}]);
        self.change_folders(
            Some(&params["workspaceFolders"]).filter(|it| it.is_array()).unwrap_or(&root),
            &Value::Null,
        );
    }

    /// Takes a notification.
    pub fn take(&mut self, method: &str, params: Value) -> serde_json::Result<()> {
        match method {
            "textDocument/didOpen" => self.open(from_value(params)?),
            "textDocument/didChange" => self.change(from_value(params)?),
            "textDocument/didClose" => self.close(Uri::deserialize(&params["textDocument"]["uri"])?),
            "textDocument/didSave" => {
                self.workspace.doubt_database();
                self.doubt_all();
            }
            "workspace/didChangeWatchedFiles" => self.doubt_all(),
            "workspace/didChangeWorkspaceFolders" => {
                self.change_folders(&params["event"]["added"], &params["event"]["removed"])
            }
            _ => {}
        }
        Ok(())
    }

    pub fn doubt_all(&mut self) {
        self.open.values_mut().for_each(|open| open.is_in_doubt = true);
    }

    /// Has the workspace analyse what was edited. The files that link it are then in doubt too.
    pub fn take_edits(&mut self) {
        let edits: Vec<_> =
            self.open.iter_mut().filter_map(|(file, it)| Some((file.clone(), it.edited.take()?))).collect();
        for (file, text) in edits {
            self.workspace.open(file.clone(), text);
            for affected in self.workspace.linking(&file).into_iter().chain([file.as_path()]) {
                self.open.get_mut(affected).into_iter().for_each(|open| open.is_in_doubt = true);
            }
        }
    }

    /// The diagnostics that the editor does not have yet. Each version of a text gets its own.
    pub fn changed_diagnostics(&mut self) -> Vec<PublishDiagnosticsParams> {
        self.take_edits();
        let cleared = self.closed.drain(..).map(|uri| PublishDiagnosticsParams::new(uri, None, Vec::new()));
        let mut changed: Vec<_> = cleared.collect();
        for (file, open) in self.open.iter_mut().filter(|(_, open)| open.is_in_doubt) {
            open.is_in_doubt = false;
            let Some(view) = self.workspace.view(file, Instant::now()).filter(|view| !view.is_copy()) else { continue };
            let problems = view.document().problems(&view);
            let now =
                (open.version, problems.iter().map(|it| wording::diagnostic(it, view.document().lines())).collect());
            if open.published.as_ref() != Some(&now) {
                let (version, diagnostics) = open.published.insert(now).clone();
                changed.push(PublishDiagnosticsParams::new(self.addresses.of(file), Some(version), diagnostics));
            }
        }
        changed
    }

    pub fn read_ahead(&mut self) {
        self.opened
            .drain(..)
            .filter_map(|file| self.workspace.view(&file, Instant::now()))
            .for_each(|it| it.read_ahead());
    }

    fn open(&mut self, DidOpenTextDocumentParams { text_document: item }: DidOpenTextDocumentParams) {
        // A text that is no file links from the first folder, under a name that is no script's.
        let unsaved = || {
            let folder = self.workspace.folders.first().cloned().unwrap_or_else(|| PathBuf::from("/"));
            folder.join(percent_encode(item.uri.0.as_bytes(), NON_ALPHANUMERIC).to_string())
        };
        let file = path_of(&item.uri.0).map_or_else(unsaved, |path| real_file(&path));
        let edited = Some(Lines::new(item.text));
        self.open.insert(file.clone(), Open { version: item.version, edited, published: None, is_in_doubt: true });
        self.addresses.files.insert(file.clone(), item.uri);
        self.opened.push(file);
    }

    fn change(&mut self, params: DidChangeTextDocumentParams) {
        let Some(file) = self.addresses.file(&params.text_document.text_document_identifier.uri) else { return };
        let (Some(open), analysed) = (self.open.get_mut(file), self.workspace.document(file)) else { return };
        open.version = params.text_document.version;
        for change in params.content_changes {
            let Some(lines) = open.edited.as_ref().or(analysed.map(|document| document.lines())) else { return };
            open.edited = Some(Lines::new(match change {
                Change::TextDocumentContentChangeWholeDocument(whole) => whole.text,
                Change::TextDocumentContentChangePartial(part) => {
                    let [start, end] = [part.range.start, part.range.end].map(|it| wording::offset(lines, it));
                    [&lines.text()[..start], &part.text, &lines.text()[end.max(start)..]].concat()
                }
            }));
        }
    }

    fn close(&mut self, uri: Uri) {
        let Some(file) = self.addresses.file(&uri).map(Path::to_owned) else { return };
        self.addresses.files.remove(&file);
        self.open.remove(&file);
        self.workspace.close(&file);
        self.closed.push(uri);
        self.doubt_all();
    }

    fn change_folders(&mut self, added: &Value, removed: &Value) {
        let paths = |list: &Value| -> Vec<_> {
            list.as_array().into_iter().flatten().filter_map(|it| path_of(it["uri"].as_str()?)).collect()
        };
        let (folders, removed) = (&mut self.addresses.folders, paths(removed));
        folders.retain(|_, given| !removed.contains(given));
        folders.extend(paths(added).into_iter().filter_map(|given| Some((given.canonicalize().ok()?, given))));
        self.workspace.folders = folders.keys().cloned().collect();
        self.doubt_all();
    }
}

impl Addresses {
    pub fn of(&self, file: &Path) -> Uri {
        self.files.get(file).cloned().unwrap_or_else(|| {
            let given = self.folders.iter().find_map(|(real, given)| Some(given.join(file.strip_prefix(real).ok()?)));
            let bytes = given.as_deref().unwrap_or(file).as_os_str().as_bytes();
            Uri(format!("file://{}", percent_encode(bytes, ESCAPED_IN_PATHS)))
        })
    }

    fn file(&self, uri: &Uri) -> Option<&Path> {
        self.files.iter().find(|(_, given)| *given == uri).map(|(file, _)| file.as_path())
    }
}

impl<'a> Question<'a> {
    /// One of the request's parameters, by its JSON pointer.
    pub fn parameter<T: Deserialize<'a>>(&self, pointer: &str) -> Reply<T> {
        T::deserialize(self.params.pointer(pointer).unwrap_or(&Value::Null))
            .map_err(|cause| Unanswered::Failed(ErrorCode::InvalidParams, format!("cannot read {pointer}: {cause}")))
    }

    pub fn view(&self) -> Reply<View<'a>> {
        let uri: Uri = self.parameter("/textDocument/uri")?;
        let view = self.files.addresses.file(&uri).and_then(|file| self.files.workspace.view(file, self.asked));
        view.ok_or_else(|| Unanswered::Failed(ErrorCode::InvalidParams, format!("{} is not open", uri.0)))
    }

    /// Answers from the view and the cursor's offset, once nothing that was needed is still on its way.
    pub fn at_cursor<T>(&self, answer: impl FnOnce(&View<'a>, usize) -> Reply<T>) -> Reply<T> {
        let view = self.view()?;
        let reply = answer(&view, wording::offset(view.document().lines(), self.parameter("/position")?));
        if view.is_waiting() { Err(Unanswered::Waiting) } else { reply }
    }
}

fn path_of(uri: &str) -> Option<PathBuf> {
    let path = uri.strip_prefix("file://")?;
    let path = path.strip_prefix("localhost").unwrap_or(path);
    path.starts_with('/').then(|| OsString::from_vec(percent_decode_str(path).collect()).into())
}

/// The file need not exist yet, nor its folder.
fn real_file(path: &Path) -> PathBuf {
    let real = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
    path.ancestors().skip(1).find_map(real).unwrap_or_else(|| path.to_owned())
}
