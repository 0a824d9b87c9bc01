//! What lies behind a document's links.

use std::sync::{Arc, OnceLock};

use argot_vm::{Interface, ScriptPath, standard};

use crate::Document;

/// What a script offers, or `None` if there is no such script.
pub type Lookup = Result<Option<Arc<Interface>>, Unsure>;

#[derive(Clone, Debug, PartialEq)]
pub enum Unsure {
    /// The answer is on its way.
    Waiting,
    Failed(String),
}

/// It is never asked for the scripts under `std/`.
pub trait Surroundings {
    /// This needs the script's source, and so may start to fetch it.
    fn document(&self, path: &ScriptPath) -> Option<Arc<Document>>;

    /// Whether `document` would fetch nothing, so that it can be asked on the mere chance of an answer.
    fn is_at_hand(&self, _path: &ScriptPath) -> bool {
        true
    }

    fn interface(&self, path: &ScriptPath) -> Lookup {
        Ok(self.document(path).map(|document| document.interface().clone()))
    }

    /// Gives `visit` the paths that a link could have, of which `typed` may be the start.
    fn paths(&self, _typed: &str, _visit: &mut dyn FnMut(&str)) {}
}

/// No scripts but those under `std/`.
impl Surroundings for () {
    fn document(&self, _: &ScriptPath) -> Option<Arc<Document>> {
        None
    }
}

impl dyn Surroundings + '_ {
    /// Any script, also one under `std/`.
    pub fn linked(&self, path: &ScriptPath) -> Option<Arc<Document>> {
        static SHIPPED: OnceLock<Vec<OnceLock<Arc<Document>>>> = OnceLock::new();
        if !standard::is_reserved(path.key()) {
            return self.document(path);
        }
        let position = standard::ALL.iter().position(|shipped| shipped.path == path.key())?;
        let documents = SHIPPED.get_or_init(|| vec![OnceLock::new(); standard::ALL.len()]);
        Some(documents[position].get_or_init(|| Arc::new(Document::new(standard::ALL[position].source))).clone())
    }

    pub(crate) fn offered(&self, path: &ScriptPath) -> Lookup {
        match standard::is_reserved(path.key()) {
            true => Ok(self.linked(path).map(|document| document.interface().clone())),
            false => self.interface(path),
        }
    }
}
