//! The path of a script: how a `Link`, a command and the database name it.

use std::fmt;

use crate::diagnostic::{escape_controls, is_hidden_control};
use crate::limits::{MAX_PATH_BYTES, MAX_PATH_PART_BYTES};
use crate::names::fold;

/// A path from the root, such as `lib/curves`. Paths that differ only by letter case are equal.
#[derive(Clone, Debug)]
pub struct ScriptPath {
    spelling: String,
    key: String,
}

/// Why some text is no script path.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("\"{path}\" is not a script path: {reason}")]
pub struct PathError {
    path: String,
    reason: &'static str,
}

impl ScriptPath {
    pub fn parse(text: &str) -> Result<Self, PathError> {
        let any_part = |test: fn(&str) -> bool| text.split('/').any(test);
        let reason = if text.is_empty() {
            "it is empty"
        } else if text.len() > MAX_PATH_BYTES || any_part(|part| part.len() > MAX_PATH_PART_BYTES) {
            "it is too long (1,024 bytes in all, and 240 between slashes)"
        } else if text.chars().any(|c| c.is_control() || is_hidden_control(c)) {
            "it holds a control character"
        } else if text.contains('\\') {
            "folders are separated by `/`, not by a backslash"
        } else if text.starts_with('/') {
            "it counts from the root, so it does not start with `/`"
        } else if any_part(|part| part == ".." || part == ".") {
            "it counts from the root and cannot leave it, so it holds no `.` or `..`"
        } else if any_part(str::is_empty) {
            "one of its parts is empty"
        } else {
            return Ok(Self { spelling: text.to_owned(), key: fold(text) });
        };
        let shown: String = text.chars().take(120).collect();
        Err(PathError { path: escape_controls(&shown).replace('\n', "\\n"), reason })
    }

    /// The path as it was spelled.
    pub fn as_str(&self) -> &str {
        &self.spelling
    }

    /// The case-folded identity of the path.
    pub fn key(&self) -> &str {
        &self.key
    }
}

impl PartialEq for ScriptPath {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for ScriptPath {}

impl fmt::Display for ScriptPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelling)
    }
}
