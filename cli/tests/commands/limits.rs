//! Input past each limit of size is refused, with its cause, by processes whose memory and processor time the kernel caps.
//! Where it can be, the input is larger than the cap.

use std::fs::File;
use std::process::Command;

use argot_proto::v1::scripts_client::ScriptsClient;
use argot_proto::v1::{Blob, PushRequest, file};
use argot_syntax::limits::{MAX_PATH_BYTES, MAX_PATH_PART_BYTES, MAX_SOURCE_BYTES};
use rustix::process::{Pid, Resource, Rlimit, prlimit};

use crate::site::{ARGOT, Site, failed, succeeded};

/// Of writable address space, which counts the stacks of threads and what allocators reserve.
const CAP_BYTES: u64 = 1 << 30;
const CAP_SECONDS: u64 = 30;

const READERS: [&str; 8] = ["run", "check", "fmt", "test", "disasm", "profile", "debug", "push"];

#[test]
fn a_script_past_the_limit_of_size_is_not_read() {
    let site = capped_site();
    site.write("work/main.argot", "Huge = Link(\"huge\"); Print(Huge.Value);");
    File::create(site.path("work/huge.argot")).unwrap().set_len(4 * CAP_BYTES).unwrap();
    for command in READERS {
        assert_refused(&site, &[command, if command == "push" { "work" } else { "work/huge.argot" }], "16 MiB");
    }
    assert_refused(&site, &["run", "work/main.argot"], "16 MiB");
    for arguments in [&["repl"][..], &["fmt", "-"]] {
        let message = failed(capped(&site, arguments).stdin(File::open("/dev/zero").unwrap()));
        assert!(message.contains("16 MiB"), "{message}");
    }
}

#[test]
fn a_script_of_the_largest_size_reaches_a_worker() {
    let (site, around) = (capped_site(), "Print(Size(``));");
    let size_bytes = MAX_SOURCE_BYTES - around.len();
    site.write("work/main.argot", around.replace("``", &format!("`{}`", "x".repeat(size_bytes))));
    succeeded(&mut capped(&site, &["push", "work"]));
    assert_eq!(succeeded(&mut capped(&site, &["run", "dev:main"])), size_bytes.to_string());
}

#[test]
fn nesting_past_the_limit_is_refused_at_any_depth() {
    let site = capped_site();
    for (opening, cause) in [("(", "200 deep"), ("$\"{", "deep"), ("!", "700"), ("X = ", "700")] {
        site.write("work/main.argot", opening.repeat(100_000));
        for command in READERS {
            assert_refused(&site, &[command, if command == "push" { "work" } else { "work/main.argot" }], cause);
        }
    }
}

#[test]
fn a_path_works_up_to_its_limit_and_is_refused_past_it() {
    let site = capped_site();
    let longest = format!("{}/", "a".repeat(MAX_PATH_PART_BYTES)).repeat(5)[..MAX_PATH_BYTES].to_owned();
    site.write(format!("work/{longest}.argot"), "Print(1);");
    succeeded(&mut capped(&site, &["push", "work"]));
    assert_eq!(succeeded(&mut capped(&site, &["run", &format!("dev:{longest}")])), "1");
    for (path, cause) in [(format!("{longest}a"), "1,024 bytes"), ("a".repeat(MAX_PATH_PART_BYTES + 1), "240 between")]
    {
        assert!(push(&site, vec![source(&path, Blob::plain("1"))]).contains(cause));
        site.write("links.argot", format!("Far = Link(\"{path}\");"));
        assert_refused(&site, &["run", "links.argot"], cause);
    }
}

#[test]
fn a_push_past_its_limits_is_refused_before_it_is_unpacked() {
    let site = capped_site();
    let files = |count, blob: Blob| Vec::from_iter((0..count).map(|n| source(&format!("s{n}"), blob.clone())));
    assert!(push(&site, files(50_001, Blob::plain("1"))).contains("at most 50000 files and 2 GiB"));
    assert!(push(&site, files(129, Blob::compress(&vec![b' '; MAX_SOURCE_BYTES]))).contains("and 2 GiB"));
    assert!(push(&site, files(1, Blob::compress(&vec![b' '; MAX_SOURCE_BYTES + 1]))).contains("the limit is 16777216"));
    assert!(push(&site, files(1, Blob::plain(vec![b' '; (32 << 20) + 1]))).contains("33554432"));
    assert_eq!(site.ok("alice", &["ls", "dev:"]), "");
}

#[test]
fn a_table_past_the_limit_of_a_commit_is_not_read() {
    let site = capped_site();
    File::create(site.path("huge.csv")).unwrap().set_len(4 * CAP_BYTES).unwrap();
    assert_refused(&site, &["object", "import", "Trade", "huge.csv"], "128 MiB");
}

#[test]
fn a_run_meets_its_own_limits_before_the_kernel_s() {
    let site = Site::without_server();
    site.write("memory.argot", "A = []; While(True) { Append(&A, Repeat(\"x\", 1_000_000)) }");
    site.write("depth.argot", "Down = Func() { 1 + Down() }; Down();");
    for engine in ["native", "bytecode", "tree"] {
        assert_refused(&site, &["run", "--engine", engine, "memory.argot"], "Memory");
        assert_refused(&site, &["run", "--engine", engine, "depth.argot"], "Depth");
    }
    site.write("time.argot", "Test It = Func() { While(True) {} };");
    assert_refused(&site, &["test", "time.argot", "--test-time", "100ms"], "Time");
}

fn capped_site() -> Site {
    let site = Site::start();
    let server = Pid::from_raw(site.server_id() as i32);
    // The server has made its threads and its allocator's reserve, which grow with the machine.
    let status = std::fs::read_to_string(format!("/proc/{}/status", site.server_id())).unwrap();
    let held_kib: u64 = status.split_once("VmData:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    for (resource, cap) in [(Resource::Data, (held_kib << 10) + CAP_BYTES), (Resource::Cpu, CAP_SECONDS)] {
        prlimit(server, resource, Rlimit { current: Some(cap), maximum: Some(cap) }).unwrap();
    }
    site
}

fn capped(site: &Site, arguments: &[&str]) -> Command {
    let script = format!("ulimit -d {} && ulimit -t {CAP_SECONDS} && exec \"$@\"", CAP_BYTES >> 10);
    let mut command = site.command("sh", "alice");
    command.env("RAYON_NUM_THREADS", "2").args(["-c", &script, "sh", ARGOT]).args(arguments);
    command
}

#[track_caller]
fn assert_refused(site: &Site, arguments: &[&str], cause: &str) {
    let output = capped(site, arguments).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.code() == Some(1) && text.contains(cause), "{arguments:?}: {}: {text}", output.status);
}

fn source(path: &str, blob: Blob) -> argot_proto::v1::File {
    argot_proto::v1::File { path: path.into(), action: Some(file::Action::Source(blob)), ..Default::default() }
}

/// The server's answer to a push that no client has checked.
fn push(site: &Site, files: Vec<argot_proto::v1::File>) -> String {
    let mut request = tonic::Request::new(tokio_stream::once(PushRequest { files, last: true, ..Default::default() }));
    request.metadata_mut().insert("authorization", format!("Bearer {}", site.tokens["alice"]).parse().unwrap());
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let channel = tonic::transport::Endpoint::from_shared(site.address.clone()).unwrap().connect().await.unwrap();
        format!("{:?}", ScriptsClient::new(channel).push(request).await)
    })
}
