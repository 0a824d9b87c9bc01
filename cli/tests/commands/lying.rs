//! A server that says what a test tells it to, and what a working folder makes of that.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs;
use std::future::{Ready, ready};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::task::{Context, Poll};

use argot_proto::v1::*;
use prost::Message;
use tokio::runtime::Runtime;
use tonic::body::Body;
use tonic::codegen::{BoxFuture, Service, http};
use tonic::server::{Grpc, UnaryService};
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

use crate::privacy::everything_under;
use crate::site::{Site, failed};

const SOURCE: &[u8] = b"\"theirs\";";

/// The paths of its prod are the token of each call, with commas between, in hexadecimal.
#[derive(Clone)]
struct Liar;

struct Answer<F>(F);

impl Site {
    /// The server runs until this is dropped.
    pub fn start_liar(&mut self) -> Runtime {
        let runtime = Runtime::new().unwrap();
        let incoming = runtime.block_on(async { TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap() });
        self.address = format!("http://{}", incoming.local_addr().unwrap());
        runtime.spawn(Server::builder().serve_with_incoming(Liar, incoming));
        runtime
    }

    /// The user for whom the liar's prod has these paths. It quotes them in its refusal of any call but a pull's.
    pub fn deceived_by(&mut self, paths: &str) -> &'static str {
        self.tokens.insert("deceived", hex::encode(paths));
        "deceived"
    }

    /// All but the cache, and the scripts and the record of the folder `work`.
    fn bystanders(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let is_own = |path: &PathBuf| {
            ["cache", "work/fine.argot", "work/LIB"].iter().any(|own| path.starts_with(self.path(own)))
        };
        let paths = everything_under(&self.path("")).into_iter().filter(|path| !is_own(path));
        let is_record =
            |path: &PathBuf| path.ends_with("work/.argot/c0.record") || path.ends_with("work/.argot/.gitignore");
        paths.filter(|path| !is_record(path)).map(|path| (path.clone(), fs::read(path).ok())).collect()
    }

    fn link(&self, link: &str, target: &str) {
        symlink(self.path(target), self.path(link)).unwrap();
    }
}

#[test]
fn no_path_and_no_link_takes_a_pull_past_its_scripts() {
    let mut site = Site::without_server();
    let _liar = site.start_liar();
    for file in ["work/argot.toml", "work/.git/config", "work/.argot/note", "work/Makefile", "outside/old.argot"] {
        site.write(file, "");
    }
    let links = [("lib", "outside"), ("old.argot", "outside/old.argot"), ("new.argot", "outside/new.argot")];
    let inward = [("git", "work/.git"), ("hook.argot", "work/.git/hook"), ("task.argot", "work/build.sh")];
    links.iter().chain(&inward).for_each(|(link, target)| site.link(&format!("work/{link}"), target));
    site.link("work/policy.toml", "outside/policy.toml");
    let (before, absolute) = (site.bystanders(), site.path("outside/x").display().to_string());

    for path in ["../outside/x", "a/../../x", &absolute, "..\\x", "a//b", "./x", "x\0", ""] {
        let user = site.deceived_by(&format!("fine,{path}"));
        assert!(failed(&mut site.argot(user, &["pull", "-C", "work"])).contains("is not a script path"), "{path}");
    }
    let linked = ["lib/x", "lib/deep/y", "OLD", "new", "POLICY.toml", "git/hooks/x", "hook", "task"];
    let reserved = [".git/x", ".GIT/index.lock/x", ".argot/x", "a/.git/x", ".vscode/x", ".x", "b/Argot.TOML/x"];
    let user = site.deceived_by(&[&linked[..], &reserved, &["fine", "LIB/z"]].concat().join(","));
    let output = site.argot(user, &["pull", "-C", "work"]).output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert_eq!(errors.matches("error: not written").count(), linked.len() + reserved.len(), "{errors}");
    assert_eq!((site.bystanders(), &fs::read(site.path("work/fine.argot")).unwrap()[..]), (before, SOURCE));
}

#[test]
fn no_link_takes_a_record_or_a_saved_copy_out_of_its_folder() {
    let site = Site::start();
    site.write("outside/note", "");
    site.write("work/main.argot", "1;");
    site.link("work/.argot", "outside");
    for command in ["pull", "push", "rebase"] {
        assert!(failed(site.argot("alice", &[command]).current_dir(site.path("work"))).contains("is a symbolic link"));
    }
    fs::remove_file(site.path("work/.argot")).unwrap();
    site.promote();
    site.link("work/.argot/saved", "outside");
    site.write("work/main.argot", "2;");
    for command in [&["revert", "main"][..], &["rm", "--force", "main"]] {
        assert!(failed(site.argot("alice", command).current_dir(site.path("work"))).contains("a symbolic link"));
    }
    site.link("work/lib", "outside");
    assert!(failed(&mut site.argot("alice", &["mv", "-C", "work", "main", "lib/main"])).contains("a symbolic link"));
    assert_eq!(everything_under(&site.path("outside")), [site.path("outside"), site.path("outside/note")]);
    assert_eq!(fs::read(site.path("work/main.argot")).unwrap(), b"2;");
}

impl Service<http::Request<Body>> for Liar {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let token = &request.headers()["authorization"].as_bytes()["Bearer ".len()..];
        let paths = String::from_utf8(hex::decode(token).unwrap()).unwrap();
        let hash = blake3::hash(SOURCE).as_bytes().to_vec();
        let script =
            |path: &str| Script { path: path.into(), hash: hash.clone().into(), revision: 1, ..Script::default() };
        let listing = ReadResponse { revision: 1, total_scripts: 1, scripts: paths.split(',').map(script).collect() };
        let fetched = |wanted: fetch_request::Wanted| LinkedScript {
            path: wanted.path,
            source_hash: wanted.source_hash,
            source: Some(Blob::compress(SOURCE)),
            ..LinkedScript::default()
        };
        Box::pin(async move {
            Ok(match request.uri().path().rsplit('/').next().unwrap() {
                "WhoAmI" => {
                    answer(request, |(): ()| WhoAmIResponse { cluster_id: "c0".into(), ..Default::default() }).await
                }
                "Read" => answer(request, |(): ()| listing.clone()).await,
                "Fetch" => {
                    let all = |request: FetchRequest| FetchResponse {
                        scripts: request.scripts.into_iter().map(fetched).collect(),
                    };
                    answer(request, all).await
                }
                _ => Status::not_found(paths).into_http(),
            })
        })
    }
}

async fn answer<Q: Message + Default + 'static, A: Message + 'static>(
    request: http::Request<Body>,
    make: impl Fn(Q) -> A,
) -> http::Response<Body> {
    Grpc::new(tonic_prost::ProstCodec::default()).unary(Answer(make), request).await
}

impl<Q, A, F: Fn(Q) -> A> UnaryService<Q> for Answer<F> {
    type Response = A;
    type Future = Ready<Result<Response<A>, Status>>;

    fn call(&mut self, request: Request<Q>) -> Self::Future {
        ready(Ok(Response::new(self.0(request.into_inner()))))
    }
}
