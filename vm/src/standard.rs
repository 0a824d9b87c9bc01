//! The scripts under `std/`, which are part of every VM as the built-ins are.
//!
//! No image, cache or database holds them, so a run has just one version of them: that of its own binary. Their units
//! are recorded in `std/compiled`, because a build script could compile them only by building this crate and Cranelift
//! a second time. A test holds the units to their source, and `UPDATE_SNAPSHOTS=1` has it write them anew. Until then
//! a stale record is never run: its script is compiled at first use, as one from a server of another version is.
//!
//! A record is a stamp of the source and the bytecode's version (8 bytes), the code's length (4), the code and the lines.

use std::sync::OnceLock;

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{BYTECODE_VERSION, Interface, LoadError, Script, Scripts, Unit, compile};

/// Why no script of a user's can lie under `std/`.
pub const RESERVED: &str = "std/ is reserved for the scripts that come with Argot";

pub struct Shipped {
    /// Also its key.
    pub path: &'static str,
    pub source: &'static str,
    record: &'static [u8],
    unit: OnceLock<Unit>,
    interface: OnceLock<Interface>,
}

macro_rules! shipped {
    ($($name:literal),*) => {
        /// Every script under `std/`.
        pub static ALL: [Shipped; [$($name),*].len()] = [$(Shipped {
            path: concat!("std/", $name),
            source: include_str!(concat!("../../std/", $name, ".argot")),
            record: include_bytes!(concat!("../../std/compiled/", $name, ".unit")),
            unit: OnceLock::new(),
            interface: OnceLock::new(),
        }),*];
    };
}

shipped!(
    "curves",
    "dates",
    "math",
    "options",
    "payoff",
    "internal/columns",
    "internal/holidays",
    "internal/paths",
    "internal/require",
    "internal/sampling",
    "internal/steps"
);

/// Whether a [`ScriptPath::key`](crate::ScriptPath::key) lies under `std/`.
pub fn is_reserved(key: &str) -> bool {
    key.starts_with("std/")
}

/// Reads nothing of the table for a key that is not reserved.
pub fn find(key: &str) -> Option<&'static Shipped> {
    is_reserved(key).then(|| ALL.iter().find(|script| script.path == key)).flatten()
}

/// The text of any script of a program, which may be one of these.
pub fn source(scripts: &dyn Scripts, key: &str) -> Result<String, LoadError> {
    find(key).map_or_else(|| scripts.source(key), |shipped| Ok(shipped.source.to_owned()))
}

/// The paths that users are meant to link.
pub(crate) fn listing() -> String {
    let paths = ALL.iter().map(|script| script.path).filter(|path| !path.starts_with("std/internal/"));
    paths.collect::<Vec<_>>().join(", ")
}

impl Shipped {
    pub fn script(&self) -> Script {
        let unit = self.unit.get_or_init(|| self.recorded().unwrap_or_else(|| self.compile()));
        Script { path: self.path.to_owned(), unit: unit.clone() }
    }

    /// The unit that lies in the binary, unless it is stale.
    pub fn recorded(&self) -> Option<Unit> {
        let (length, rest) = self.record.strip_prefix(&self.stamp())?.split_first_chunk()?;
        let (code, lines) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some(Unit { code: Bytes::from_static(code), lines: Bytes::from_static(lines) })
    }

    /// What its file in `std/compiled` should hold.
    pub fn new_record(&self) -> Vec<u8> {
        let Unit { code, lines } = self.compile();
        [&self.stamp()[..], &(code.len() as u32).to_le_bytes(), &code, &lines].concat()
    }

    pub(crate) fn interface(&self) -> &Interface {
        self.interface.get_or_init(|| self.script().unit.interface().expect("a test verifies these units"))
    }

    fn compile(&self) -> Unit {
        compile(self.source).unwrap_or_else(|errors| panic!("{}", errors[0].render(self.path, Some(self.source))))
    }

    fn stamp(&self) -> [u8; 8] {
        xxh3_64_with_seed(self.source.as_bytes(), BYTECODE_VERSION.into()).to_le_bytes()
    }
}
