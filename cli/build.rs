//! Has the linker lay out the release binary so that a run maps few of its pages.
//!
//! The kernel maps a program's pages by the dozen. Scattered over the whole binary, a few hundred functions would make
//! more than half of it resident, so `hot_code.ld` puts them side by side. Every start also reads the whole list of
//! addresses to relocate, which packing makes some fifty times shorter.

use std::env;
use std::process::Command;

/// The first whose loader reads packed relocations.
const PACKING_GLIBC: (u32, u32) = (2, 36);

fn main() {
    println!("cargo::rerun-if-changed=hot_code.ld");
    let setting = |name| env::var(name).unwrap_or_default();
    // The default linkers read such a script, but mold and gold do not.
    let flags = setting("CARGO_ENCODED_RUSTFLAGS");
    let has_own_linker = !setting("RUSTC_LINKER").is_empty() || flags.contains("link");
    if setting("PROFILE") == "release" && setting("CARGO_CFG_TARGET_OS") == "linux" && !has_own_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/hot_code.ld", setting("CARGO_MANIFEST_DIR"));
        if setting("HOST") == setting("TARGET") && glibc_version() >= Some(PACKING_GLIBC) {
            println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
        }
    }
}

fn glibc_version() -> Option<(u32, u32)> {
    let text = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = text.trim().strip_prefix("glibc ")?.split('.').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}
