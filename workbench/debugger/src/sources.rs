//! The source of the program being run. Each script's is fetched once: when it first runs, or is first asked about.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use argot_vm::watch::{Outline, outline};
use argot_vm::{LoadError, Script, Scripts, normalise, standard};
use parking_lot::Mutex;

pub struct Sources {
    scripts: Arc<dyn Scripts>,
    fetched: Mutex<HashMap<String, Arc<Source>>>,
}

pub struct Source {
    /// The script's path, as it is spelled.
    pub path: String,
    text: String,
    outline: OnceLock<Result<Outline, LoadError>>,
    line_starts: OnceLock<Vec<usize>>,
}

impl Sources {
    pub fn new(scripts: Arc<dyn Scripts>) -> Sources {
        Sources { scripts, fetched: Mutex::default() }
    }

    pub fn get(&self, key: &str) -> Result<Arc<Source>, LoadError> {
        let mut fetched = self.fetched.lock();
        if let Some(source) = fetched.get(key) {
            return Ok(source.clone());
        }
        let path = standard::find(key).map_or_else(|| self.find(key).map(|it| it.path), |it| Ok(it.path.into()))?;
        let text = normalise(&standard::source(&*self.scripts, key)?).into_owned();
        let source = Source { path, text, outline: OnceLock::new(), line_starts: OnceLock::new() };
        Ok(fetched.entry(key.to_owned()).or_insert(source.into()).clone())
    }
}

impl Scripts for Sources {
    fn find(&self, key: &str) -> Result<Script, LoadError> {
        self.scripts.find(key)
    }

    fn refetch(&self, key: &str) -> Result<Script, LoadError> {
        self.scripts.refetch(key)
    }

    fn source(&self, key: &str) -> Result<String, LoadError> {
        Ok(self.get(key)?.text.clone())
    }
}

impl Source {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether a file with this text has the same lines, however they end.
    pub fn is_same_as(&self, text: &str) -> bool {
        normalise(text) == self.text
    }

    /// Lines count from 1.
    pub fn line(&self, number: u32) -> Option<&str> {
        let after_newlines = self.text.match_indices('\n').map(|(at, _)| at + 1);
        let starts = self.line_starts.get_or_init(|| [0].into_iter().chain(after_newlines).collect());
        self.text[*starts.get(number.checked_sub(1)? as usize)?..].lines().next()
    }

    pub(crate) fn outline(&self) -> Result<&Outline, LoadError> {
        let read = || outline(&self.text).map_err(|errors| LoadError(errors[0].render(&self.path, Some(&self.text))));
        self.outline.get_or_init(read).as_ref().map_err(Clone::clone)
    }
}
