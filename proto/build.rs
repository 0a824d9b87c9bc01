//! Generates the protocol's Rust code. `protox` parses the files, so no `protoc` is needed.

use std::path::PathBuf;

use prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=argot");
    let files = ["users", "scripts", "reviews", "loader", "audit", "cluster", "objects"]
        .map(|name| format!("argot/v1/{name}.proto"));
    let descriptors = protox::compile(files, ["."])?;
    std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;
    for descriptors in [descriptors, protox::compile(["argot/peers/peers.proto"], ["."])?] {
        tonic_prost_build::configure().build_transport(false).bytes(".").compile_fds(descriptors)?;
    }
    Ok(())
}
