//! A second release: a copy of the binary with another fingerprint, one built-in fewer, and a `std/math` that differs.
//!
//! Building one would take minutes. A script of `std/` whose text differs from its recorded unit's is compiled anew.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use argot_vm::COMPILER_FINGERPRINT;

use crate::site::{ARGOT, succeeded};

pub const NEXT_FINGERPRINT: &str = "0123456789abcdef0123456789abcdef";

const CHANGES: [(&str, &str); 4] = [
    (COMPILER_FINGERPRINT, NEXT_FINGERPRINT),
    ("Object History", "Object Archive"),
    ("Monotone Cubic = Func", "Monotone Curve = Func"),
    ("Ys[I] + Share * (", "Ys[I] - Share * ("),
];

/// Other processes write it, as a child that another test starts would inherit this one's descriptor, and a file that is
/// open for writing cannot be run.
pub static NEXT: LazyLock<PathBuf> = LazyLock::new(|| {
    let next = Path::new(env!("CARGO_TARGET_TMPDIR")).join("argot-next");
    let draft = next.with_extension(std::process::id().to_string());
    succeeded(Command::new("cp").arg(ARGOT).arg(&draft));
    let mut grep = Command::new("grep");
    grep.env("LC_ALL", "C").arg("-aboF").args(CHANGES.iter().flat_map(|(old, _)| ["-e", old]));
    let found = succeeded(grep.arg(ARGOT));
    for (old, new) in CHANGES {
        let offsets = Vec::from_iter(found.lines().filter_map(|line| line.strip_suffix(old)?.strip_suffix(':')));
        assert!(!offsets.is_empty() && old.len() == new.len(), "{old} cannot be replaced");
        for offset in offsets {
            let write = "printf %s \"$0\" | dd of=\"$1\" bs=1 seek=$2 conv=notrunc";
            succeeded(Command::new("sh").args(["-c", write, new]).arg(&draft).arg(offset));
        }
    }
    fs::rename(draft, &next).unwrap();
    next
});
