//! Where a VM gets its code.

use std::collections::HashMap;

use crate::{Interface, ScriptPath, Unit, compile, standard};

/// A linked program that never changes. Keys are those of [`ScriptPath::key`]. It is never asked for the scripts of
/// [`standard`].
pub trait Scripts: Send + Sync {
    /// Called once for each script that a VM uses, at its first use.
    fn find(&self, key: &str) -> Result<Script, LoadError>;

    /// Gets a script again, because the VM has found its unit damaged.
    fn refetch(&self, _key: &str) -> Result<Script, LoadError> {
        Err(LoadError("there is no other copy of it".to_owned()))
    }

    /// The text of a script, which only the tree-walker needs.
    fn source(&self, key: &str) -> Result<String, LoadError>;

    /// What a script offers and links, from another copy if the first is damaged.
    fn interface(&self, key: &str) -> Result<Interface, LoadError> {
        let read = |Script { path, unit }| unit.interface().map_err(|damage| LoadError(format!("{path}: {damage}")));
        read(self.find(key)?).or_else(|_| read(self.refetch(key)?))
    }
}

#[derive(Clone, Debug)]
pub struct Script {
    /// As it was spelled.
    pub path: String,
    pub unit: Unit,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct LoadError(pub String);

/// A program that is compiled from text, in memory.
#[derive(Debug, Default)]
pub struct Sources(HashMap<String, (Script, String)>);

impl Sources {
    /// Compiles `entry` and all that it links, and checks the links. The error holds every diagnostic, rendered.
    pub fn link(entry: &ScriptPath, mut read: impl FnMut(&ScriptPath) -> Option<String>) -> Result<Sources, String> {
        let (mut scripts, mut errors, mut pending) = (HashMap::new(), Vec::new(), vec![entry.clone()]);
        // A script that does not compile is present without an interface, so that links to it are not blamed.
        let mut interfaces: HashMap<String, Option<Interface>> = HashMap::new();
        while let Some(path) = pending.pop() {
            let Some(source) = (!interfaces.contains_key(path.key())).then(|| read(&path)).flatten() else { continue };
            let interface = interfaces.entry(path.key().to_owned()).or_default();
            match compile(&source) {
                Ok(unit) => {
                    let links = &interface.insert(unit.interface().map_err(|damage| damage.to_string())?).links;
                    let paths = links.iter().rev().map(|link| &link.path);
                    pending.extend(paths.filter(|path| !standard::is_reserved(path.key())).cloned());
                    scripts.insert(path.key().to_owned(), (Script { path: path.to_string(), unit }, source));
                }
                Err(found) => errors.extend(found.iter().map(|error| error.render(path.as_str(), Some(&source)))),
            }
        }
        let mut keys: Vec<_> = scripts.keys().collect();
        keys.sort();
        for key in keys {
            let (script, source) = &scripts[key];
            for link in interfaces[key].iter().flat_map(|interface| &interface.links) {
                let find = |path: &ScriptPath| interfaces.get(path.key()).map(|it| it.as_ref().ok_or(())).transpose();
                let found = link.check(crate::Rigour::Definitions, find).unwrap_or_default();
                errors.extend(found.iter().map(|error| error.render(&script.path, Some(source))));
            }
        }
        if interfaces.is_empty() {
            errors.push(missing(entry.as_str()).0);
        }
        if errors.is_empty() { Ok(Sources(scripts)) } else { Err(errors.join("\n")) }
    }
}

impl Scripts for Sources {
    fn find(&self, key: &str) -> Result<Script, LoadError> {
        self.0.get(key).map(|(script, _)| script.clone()).ok_or_else(|| missing(key))
    }

    fn source(&self, key: &str) -> Result<String, LoadError> {
        self.0.get(key).map(|(_, source)| source.clone()).ok_or_else(|| missing(key))
    }
}

fn missing(path: &str) -> LoadError {
    LoadError(format!("there is no script {path}"))
}
