//! Generates the protocol's Rust code. `protox` parses the files, so no `protoc` is needed.

use std::path::PathBuf;

use prost::Message;

/// `src/secrets.rs` gives these their `Debug`.
const WITH_SECRETS: [&str; 3] = [".argot.v1.AddUserResponse", ".argot.v1.IssuedToken", ".argot.v1.AddNodeResponse"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=argot");
    let files = ["users", "scripts", "reviews", "loader", "audit", "cluster", "objects"]
        .map(|name| format!("argot/v1/{name}.proto"));
    let descriptors = protox::compile(files, ["."])?;
    std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;
    for descriptors in [descriptors, protox::compile(["argot/peers/peers.proto"], ["."])?] {
        let builder = tonic_prost_build::configure().build_transport(false).bytes(".");
        builder.skip_debug(WITH_SECRETS).compile_fds(descriptors)?;
    }
    Ok(())
}
