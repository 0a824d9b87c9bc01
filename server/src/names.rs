//! Checks the names that requests carry, and gives them their stored form.

use argot_migrations::current::{Database, Hash, Path, ReviewId, Revision, UserName};
use argot_proto::POLICY_PATH;
use argot_vm::{ScriptPath, escape_controls};

use crate::access::Access;
use crate::error::{Error, Result};
use crate::limits::{MAX_COMMENT_BYTES, MAX_NAME_BYTES, MAX_QUOTED_BYTES, MAX_SELECTION_BYTES, MAX_TITLE_BYTES};

/// A set of scripts, as a request names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Prod,
    Revision(Revision),
    Database(Database),
    Review(ReviewId),
}

impl Target {
    pub fn parse(text: &str, caller: &UserName) -> Result<Target> {
        let unknown = || {
            Error::BadInput(format!(
                "{} is no target; write prod, prod@42, dev, dev/USER, dev/USER/NAME or review/7",
                quote(text)
            ))
        };
        let folded = text.to_ascii_lowercase();
        if let Some(number) = folded.strip_prefix("prod@") {
            return Ok(Target::Revision(Revision(number.parse().map_err(|_| unknown())?)));
        }
        Ok(match folded.splitn(3, '/').collect::<Vec<_>>()[..] {
            ["prod"] => Target::Prod,
            ["dev"] => Target::Database(database(caller.clone(), "")?),
            ["dev", owner] => Target::Database(database(user_name(owner)?, "")?),
            ["dev", owner, name] => Target::Database(database(user_name(owner)?, name)?),
            ["review", number] => Target::Review(ReviewId(number.parse().map_err(|_| unknown())?)),
            _ => return Err(unknown()),
        })
    }

    pub fn lacks(&self, path: &str) -> Error {
        Error::NotFound(format!("{self} has no script {path}; check the path with `argot ls`"))
    }

    pub fn access(&self) -> Access {
        match self {
            Target::Prod | Target::Revision(_) => Access::ReadProd,
            Target::Database(_) | Target::Review(_) => Access::ReadDrafts,
        }
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Target::Prod => write!(formatter, "prod"),
            Target::Revision(revision) => write!(formatter, "prod@{}", revision.0),
            Target::Database(database) => database.fmt(formatter),
            Target::Review(review) => write!(formatter, "review/{review}"),
        }
    }
}

pub fn user_name(text: &str) -> Result<UserName> {
    name("user", text).map(UserName)
}

pub fn database(owner: UserName, text: &str) -> Result<Database> {
    Ok(Database { owner, name: if text.is_empty() { String::new() } else { name("database", text)? } })
}

pub fn path(text: &str) -> Result<Path> {
    match ScriptPath::parse(text) {
        Ok(path) if path.key() == POLICY_PATH => Ok(policy_path()),
        Ok(path) => Ok(Path { key: path.key().to_owned(), spelled: path.as_str().to_owned() }),
        Err(error) => Err(Error::BadInput(error.to_string())),
    }
}

pub fn policy_path() -> Path {
    Path { key: POLICY_PATH.into(), spelled: POLICY_PATH.into() }
}

/// The keys of some scripts and folders, in order, and none within another.
pub fn selection(paths: &[String]) -> Result<Vec<String>> {
    if paths.iter().map(String::len).sum::<usize>() > MAX_SELECTION_BYTES {
        return Err(Error::Limit(format!("the paths exceed {MAX_SELECTION_BYTES} bytes; name their folders instead")));
    }
    let mut keys = paths.iter().map(|text| Ok(path(text.trim_end_matches('/'))?.key)).collect::<Result<Vec<_>>>()?;
    keys.sort_unstable();
    keys.dedup();
    let folders = keys.clone();
    keys.retain(|key| {
        key.match_indices('/').all(|(at, _)| folders.binary_search_by(|it| it[..].cmp(&key[..at])).is_err())
    });
    Ok(keys)
}

/// Whether a key is that of one of the selected scripts, or lies in one of the selected folders.
pub fn selects(selection: &[String], key: &str) -> bool {
    let mut scopes = key.match_indices('/').map(|(end, _)| &key[..end]).chain([key]);
    scopes.any(|scope| selection.binary_search_by(|selected| selected.as_str().cmp(scope)).is_ok())
}

pub fn title(text: &str) -> Result<String> {
    let title = text.trim();
    if title.is_empty() || title.len() > MAX_TITLE_BYTES || title.contains('\n') || escape_controls(title) != title {
        return Err(Error::BadInput(format!(
            "a review needs a title of one line, of at most {MAX_TITLE_BYTES} bytes and without control characters"
        )));
    }
    Ok(title.to_owned())
}

/// A comment or a reason, with plain line ends.
pub fn prose(what: &str, text: &str) -> Result<String> {
    let text = argot_vm::normalise(text).trim().to_owned();
    match text.len() {
        0 => Err(Error::BadInput(format!("{what} cannot be empty; write one"))),
        1..=MAX_COMMENT_BYTES => Ok(text),
        _ => Err(Error::Limit(format!("{what} has at most {MAX_COMMENT_BYTES} bytes; shorten it"))),
    }
}

/// Empty bytes are no hash.
pub fn optional_hash(bytes: &[u8]) -> Result<Option<Hash>> {
    (!bytes.is_empty()).then(|| hash(bytes)).transpose()
}

pub fn hash(bytes: &[u8]) -> Result<Hash> {
    let wrong_size = |_| Error::BadInput(format!("a hash or digest has 32 bytes, not {}", bytes.len()));
    bytes.try_into().map(Hash).map_err(wrong_size)
}

/// Unchecked text, made short and fit for one line of a message.
pub fn printable(text: &str) -> String {
    let start = &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)];
    escape_controls(start).replace('\n', "\\n") + if start == text { "" } else { "..." }
}

fn quote(text: &str) -> String {
    format!("\"{}\"", printable(text))
}

/// Names are ASCII so that no user can pass for another.
fn name(kind: &str, text: &str) -> Result<String> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if text.len() > MAX_NAME_BYTES
        || !text.starts_with(|c: char| c.is_ascii_alphanumeric())
        || !text.chars().all(allowed)
    {
        return Err(Error::BadInput(format!(
            "{} is no {kind} name; use up to {MAX_NAME_BYTES} ASCII letters, digits, `-`, `_` and `.`, starting with a \
             letter or digit",
            quote(text)
        )));
    }
    Ok(text.to_ascii_lowercase())
}
