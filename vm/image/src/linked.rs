//! A program's images as the VM sees them, with the way back to where they came from.

use std::collections::HashSet;
use std::sync::{PoisonError, RwLock};

use argot_vm::{Damage, Interface, LoadError, Script, ScriptPath, Scripts, standard};

use crate::{Entry, Layers};

/// An entry script and all that it links. Mending may swap the images, but never changes the program that they hold.
pub struct Linked {
    entry: ScriptPath,
    layers: RwLock<Layers>,
    origin: Box<dyn Origin>,
}

/// What a program's images are a copy of: a database, or a folder.
pub trait Origin: Send + Sync {
    /// Gives images of the very same program in which the script `key` is sound.
    fn mend(&self, key: &str) -> Result<Layers, LoadError>;

    /// The source that `entry` was compiled from.
    fn source(&self, key: &str, entry: &Entry) -> Result<String, LoadError>;
}

impl Linked {
    pub fn new(entry: ScriptPath, layers: Layers, origin: impl Origin + 'static) -> Self {
        Linked { entry, layers: RwLock::new(layers), origin: Box::new(origin) }
    }

    pub fn entry(&self) -> &ScriptPath {
        &self.entry
    }

    /// Every script with its key, verified, in breadth-first order of links. Those of `std/` are the VM's own.
    pub fn scripts(&self) -> Result<Vec<(String, Entry)>, LoadError> {
        let mut keys = vec![self.entry.key().to_owned()];
        let mut seen: HashSet<String> = keys.iter().cloned().collect();
        let mut entries = Vec::new();
        while let Some(key) = keys.get(entries.len()) {
            let (entry, interface) = match verified(self.get(key)?) {
                Ok(sound) => sound,
                Err(_) => verified(self.mend(key)?).map_err(|damage| LoadError(format!("{key}: {damage}")))?,
            };
            let linked = interface.links.iter().map(|link| link.path.key().to_owned());
            keys.extend(linked.filter(|key| standard::find(key).is_none() && seen.insert(key.clone())));
            entries.push(entry);
        }
        Ok(keys.into_iter().zip(entries).collect())
    }

    fn get(&self, key: &str) -> Result<Entry, LoadError> {
        let found = self.layers.read().unwrap_or_else(PoisonError::into_inner).get(key);
        match found {
            Ok(entry) => entry.ok_or_else(|| self.missing(key)),
            Err(_) => self.mend(key),
        }
    }

    fn mend(&self, key: &str) -> Result<Entry, LoadError> {
        let mut layers = self.layers.write().unwrap_or_else(PoisonError::into_inner);
        *layers = self.origin.mend(key)?;
        let entry = layers.get(key).map_err(|error| LoadError(format!("cannot read the image of {key}: {error}")))?;
        entry.ok_or_else(|| self.missing(key))
    }

    fn missing(&self, key: &str) -> LoadError {
        LoadError(format!("{key} is not among the scripts that {} links", self.entry))
    }
}

impl Scripts for Linked {
    fn find(&self, key: &str) -> Result<Script, LoadError> {
        self.get(key).map(Script::from)
    }

    fn refetch(&self, key: &str) -> Result<Script, LoadError> {
        self.mend(key).map(Script::from)
    }

    fn source(&self, key: &str) -> Result<String, LoadError> {
        self.origin.source(key, &self.get(key)?)
    }
}

fn verified(entry: Entry) -> Result<(Entry, Interface), Damage> {
    entry.unit.verify()?;
    let interface = entry.unit.interface()?;
    Ok((entry, interface))
}
