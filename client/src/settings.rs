//! Where the server and the cache are, and who is asking: what `argot login` saved, under the environment.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde::{Deserialize, Serialize};

use crate::files::{self, Keeping};
use crate::privacy::{can_others_write, close_to_others, is_own};
use crate::{Cache, Error};

const DEFAULT_SERVER: &str = "http://127.0.0.1:7420";

/// Each setting that is `None` has its default. There is no `Debug`, so that the token stays out of logs.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// `ARGOT_SERVER`: an address, or several of one cluster with commas between them.
    pub server: Option<String>,
    /// `ARGOT_TOKEN`.
    pub token: Option<String>,
    /// `ARGOT_CA`: a PEM file of the authorities that sign the servers' certificates, in place of the system's.
    pub ca: Option<PathBuf>,
    /// `ARGOT_CACHE`: a folder.
    pub cache: Option<PathBuf>,
    /// `ARGOT_CACHE_MIB`: the bound on the cache's size.
    pub cache_mib: Option<u64>,
}

impl Settings {
    /// The environment's settings, and the saved ones for those that it lacks.
    pub fn load() -> Result<Self, Error> {
        let given = Self::from_environment()?;
        let lacks_ca = given.ca.is_none() && given.servers().iter().any(|server| server.starts_with("https:"));
        if given.server.is_some() && given.token.is_some() && given.cache.is_some() && !lacks_ca {
            return Ok(given);
        }
        Ok(given.or(Self::saved()?))
    }

    /// A variable that is empty counts as unset.
    pub fn from_environment() -> Result<Self, Error> {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let text = |name| variable(name).map(|value| value.to_string_lossy().into_owned());
        let cache_mib = text("ARGOT_CACHE_MIB").map(|size| {
            size.trim()
                .parse()
                .map_err(|_| Error::Invalid(format!("ARGOT_CACHE_MIB must be a whole number, not \"{size}\"")))
        });
        Ok(Settings {
            server: text("ARGOT_SERVER"),
            token: text("ARGOT_TOKEN"),
            ca: variable("ARGOT_CA").map(PathBuf::from),
            cache: variable("ARGOT_CACHE").map(PathBuf::from),
            cache_mib: cache_mib.transpose()?,
        })
    }

    pub fn saved() -> Result<Self, Error> {
        let Some(path) = saved_path() else { return Ok(Self::default()) };
        match fs::metadata(&path).and_then(|found| read_private(&path, &found)) {
            Ok(bytes) => serde_json::from_slice(&bytes).map_err(|cause| {
                Error::Invalid(format!("{} is damaged ({cause}); run `argot login` again", path.display()))
            }),
            Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                Ok(Self::default())
            }
            Err(cause) => Err(Error::File { action: "read", path, cause }),
        }
    }

    /// Saves these settings for their owner's eyes only, and says where.
    pub fn save(&self) -> Result<PathBuf, Error> {
        let path = saved_path().ok_or_else(|| Error::Invalid("there is no home folder to save in; set HOME".into()))?;
        let json = serde_json::to_vec_pretty(self).map_err(Error::file("write", &path))?;
        files::replace(&path, &json, Keeping::Secret)?;
        Ok(path)
    }

    /// These settings, with `other`'s in place of those that are unset.
    pub fn or(self, other: Settings) -> Self {
        Settings {
            server: self.server.or(other.server),
            token: self.token.or(other.token),
            ca: self.ca.or(other.ca),
            cache: self.cache.or(other.cache),
            cache_mib: self.cache_mib.or(other.cache_mib),
        }
    }

    /// The addresses to try, in order, each with its scheme.
    pub fn servers(&self) -> Vec<String> {
        let addresses = self.server.as_deref().unwrap_or(DEFAULT_SERVER).split(',');
        let addresses = addresses.map(|address| address.trim().trim_end_matches('/').to_ascii_lowercase());
        let with_scheme = |address: String| if address.contains("://") { address } else { format!("http://{address}") };
        addresses.filter(|address| !address.is_empty()).map(with_scheme).collect()
    }

    pub fn open_cache(&self) -> Cache {
        let folder = self.cache.clone().or_else(|| Some(dirs::cache_dir()?.join("argot")));
        let cache = folder.map_or_else(Cache::none, Cache::new);
        match self.cache_mib {
            Some(mib) => cache.with_limit(mib.saturating_mul(1 << 20)),
            None => cache,
        }
    }
}

/// Whoever can write a login can have the token sent to a server of their own.
fn read_private(path: &Path, found: &fs::Metadata) -> io::Result<Vec<u8>> {
    if can_others_write(found) || !(is_own(found) || found.uid() == 0) {
        return Err(io::Error::other("other users can write it, so it is not trusted; run `argot login` again"));
    }
    // It may have been mounted read-only.
    close_to_others(path, found).ok();
    fs::read(path)
}

pub(crate) fn saved_path() -> Option<PathBuf> {
    Some(dirs::config_dir()?.join("argot/login.json"))
}
