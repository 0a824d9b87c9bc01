//! Has the linker lay the functions that a start runs side by side, as `hot_code.ld` lists them.
//!
//! The kernel maps a program's pages by the dozen. Scattered over the whole binary, a few hundred functions would make
//! more than half of it resident, which doubles the memory of a small run.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=hot_code.ld");
    let setting = |name| env::var(name).unwrap_or_default();
    // The default linkers read such a script, but mold and gold do not.
    let flags = setting("CARGO_ENCODED_RUSTFLAGS");
    let has_own_linker = !setting("RUSTC_LINKER").is_empty() || flags.contains("link");
    if setting("PROFILE") == "release" && setting("CARGO_CFG_TARGET_OS") == "linux" && !has_own_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/hot_code.ld", setting("CARGO_MANIFEST_DIR"));
    }
}
