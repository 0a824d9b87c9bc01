//! How commands name what a server holds, as in `prod@42:risk/eod`.

use std::fmt;
use std::str::FromStr;

use argot_vm::ScriptPath;

use crate::Error;
use crate::root::strip_extension;

/// A set of scripts on a server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Database {
    /// `prod`
    Prod,
    /// `prod@42`
    ProdAt(u64),
    /// `dev`: the caller's own.
    Own,
    /// `dev/alice` or `dev/alice/curves`, without the `dev/`.
    User(String),
    /// `review/7`
    Review(u64),
}

/// One script of a database: `prod:risk/eod`.
#[derive(Clone, Debug)]
pub struct Target {
    pub database: Database,
    pub script: ScriptPath,
}

/// A script or a folder, or everything, in a database that may be left out: `prod:lib`, `lib` or `prod`.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub database: Option<Database>,
    pub path: Option<ScriptPath>,
}

impl Target {
    /// Whether `text` is meant as a target, and not as a file's name. `./prod:x` is a file.
    pub fn is_meant_by(text: &str) -> bool {
        let Some((database, _)) = text.split_once(':') else { return false };
        let kind = database.split(['@', '/']).next().unwrap_or_default();
        ["prod", "dev", "review"].iter().any(|known| kind.eq_ignore_ascii_case(known))
    }
}

impl FromStr for Database {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.to_lowercase();
        let number = |prefix| text.strip_prefix(prefix)?.parse().ok();
        let user = text.strip_prefix("dev/").filter(|name| !name.is_empty());
        match text.as_str() {
            "prod" => Some(Database::Prod),
            "dev" => Some(Database::Own),
            _ => (number("prod@").map(Database::ProdAt))
                .or(number("review/").map(Database::Review))
                .or(user.map(|name| Database::User(name.to_owned()))),
        }
        .ok_or_else(|| {
            Error::Invalid(format!("\"{text}\" is no database; write prod, prod@42, dev, dev/alice or review/7"))
        })
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.split_once(':') {
            Some((database, path)) => Ok(Target { database: database.parse()?, script: parse_path(path)? }),
            None => Err(Error::Invalid(format!("\"{text}\" names no database; write it as prod:{text}"))),
        }
    }
}

impl FromStr for Selection {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (database, path) = match (text.split_once(':'), text.parse()) {
            (Some((database, path)), _) if Target::is_meant_by(text) => (Some(database.parse()?), path),
            (_, Ok(database)) => (Some(database), ""),
            _ => (None, text),
        };
        let path = path.trim_end_matches('/');
        Ok(Selection { database, path: (!matches!(path, "" | ".")).then(|| parse_path(path)).transpose()? })
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Database::Prod => write!(f, "prod"),
            Database::ProdAt(revision) => write!(f, "prod@{revision}"),
            Database::Own => write!(f, "dev"),
            Database::User(name) => write!(f, "dev/{name}"),
            Database::Review(number) => write!(f, "review/{number}"),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.database, self.script)
    }
}

/// A script's path as a shell completes it: perhaps after `./`, and with its extension.
pub fn parse_path(text: &str) -> Result<ScriptPath, Error> {
    let text = text.strip_prefix("./").unwrap_or(text);
    ScriptPath::parse(strip_extension(text).unwrap_or(text)).map_err(|error| Error::Invalid(error.to_string()))
}
