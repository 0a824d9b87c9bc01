//! Keeps Argot's tokens from scripts, by where they are kept and by how they look, and its settings and cache from change.
//!
//! The look catches every copy, under any name. Scripts read only whole files, so none can take a token in pieces.

use std::cell::OnceCell;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{env, fs};

use argot_proto::{TOKEN_DIGITS, TOKEN_PREFIX};
use argot_vm::host::Environment;

use crate::Settings;
use crate::files::real_path;
use crate::settings::saved_path;

/// The environment, without tokens.
pub struct Variables;

impl Environment for Variables {
    fn variable(&self, name: &str) -> Option<String> {
        // The C library would take `A=b` to ask for what follows `b=` in the value of `A`.
        let is_shown = name != "ARGOT_TOKEN" && !name.contains('=');
        let value = env::var_os(name).filter(|_| is_shown)?.to_string_lossy().into_owned();
        check_content(value.as_bytes()).is_ok().then_some(value)
    }
}

/// Refuses the saved login, and the environment and memory of any process, whatever links lead there.
pub fn check_path(path: &Path) -> io::Result<()> {
    let Ok(path) = fs::canonicalize(path) else { return Ok(()) };
    let is_of_process = path.starts_with("/proc") && (path.ends_with("environ") || path.ends_with("mem"));
    let is_login = || saved_path().and_then(|login| fs::canonicalize(login).ok()).is_some_and(|login| login == path);
    if is_of_process || is_login() { Err(refusal("it may hold an Argot token")) } else { Ok(()) }
}

/// The folders that say where a later run sends its token, and what code it runs. They are found at a script's first write.
#[derive(Default)]
pub struct OwnFolders(OnceCell<Vec<PathBuf>>);

impl OwnFolders {
    /// For a file or folder that is written or made.
    pub fn check_inside(&self, path: &Path) -> io::Result<()> {
        self.check(path, |own, real| real.starts_with(own))
    }

    /// For one that is moved, replaced or deleted, with all that lies in it.
    pub fn check_around(&self, path: &Path) -> io::Result<()> {
        self.check(path, |own, real| real.starts_with(own) || own.starts_with(real))
    }

    fn check(&self, path: &Path, touches: fn(&Path, &Path) -> bool) -> io::Result<()> {
        let find = || {
            let settings = [Settings::from_environment().ok(), Settings::saved().ok(), Some(Settings::default())];
            let caches = settings.into_iter().flatten().flat_map(|settings| settings.open_cache().folders());
            caches.chain(saved_path().map(|login| login.with_file_name(""))).filter_map(|own| real_path(&own)).collect()
        };
        match real_path(path) {
            Some(real) if self.0.get_or_init(find).iter().any(|own| touches(own, &real)) => {
                Err(refusal("Argot keeps its login or its cache there"))
            }
            _ => Ok(()),
        }
    }
}

pub fn check_content(bytes: &[u8]) -> io::Result<()> {
    let is_token = |at: usize| {
        let digits = bytes[at + TOKEN_PREFIX.len()..].get(..TOKEN_DIGITS);
        digits.is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit))
    };
    if memchr::memmem::find_iter(bytes, TOKEN_PREFIX).any(is_token) {
        Err(refusal("it holds an Argot token"))
    } else {
        Ok(())
    }
}

fn refusal(reason: &str) -> io::Error {
    io::Error::new(ErrorKind::PermissionDenied, format!("{reason}, so it is closed to scripts"))
}
