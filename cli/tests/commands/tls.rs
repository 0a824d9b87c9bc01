//! TLS between real processes, and what each end says when the other is not set up to match.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd};
use rustix::process::Signal;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::site::{ARGOT, Site, failed, succeeded, until};

pub const TLS: [&str; 4] = ["--tls-cert", "cert.pem", "--tls-key", "key.pem"];

impl Site {
    /// Makes an authority, which this site's commands then trust, and has it sign a certificate for 127.0.0.1.
    pub fn certify(&mut self, authority: &str, change: impl FnOnce(&mut CertificateParams)) {
        let mut own = CertificateParams::default();
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        own.distinguished_name.push(DnType::CommonName, authority);
        let issuer = CertifiedIssuer::self_signed(own, KeyPair::generate().unwrap()).unwrap();
        let (mut wanted, key) =
            (CertificateParams::new(["127.0.0.1".to_owned()]).unwrap(), KeyPair::generate().unwrap());
        change(&mut wanted);
        self.write(authority, issuer.pem());
        self.write("cert.pem", wanted.signed_by(&key, &issuer).unwrap().pem());
        self.write("key.pem", key.serialize_pem());
        self.ca = Some(self.path(authority));
    }

    fn with_tls() -> Site {
        let mut site = Site::without_server();
        site.certify("ca.pem", |_| {});
        site.start_logged(&TLS);
        site.add_users();
        site
    }

    /// The whole answer to a request over HTTP/1.0, with TLS if the site has it.
    pub fn http(&self, line: &str, headers: &str, body: &str) -> String {
        let (scheme, host) = self.address.split_once("://").unwrap();
        let request =
            format!("{line} HTTP/1.0\r\nHost: {host}\r\nContent-Length: {}\r\n{headers}\r\n{body}", body.len());
        let socket = TcpStream::connect(host).unwrap();
        if scheme == "http" {
            return exchange(socket, &request);
        }
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(self.ca.as_ref().unwrap()).unwrap()).unwrap();
        #[expect(deprecated, reason = "it is the client's provider")]
        let config = Arc::new(ClientConfig::builder().with_root_certificates(roots).with_no_client_auth());
        exchange(
            StreamOwned::new(ClientConnection::new(config, "127.0.0.1".try_into().unwrap()).unwrap(), socket),
            &request,
        )
    }

    /// The answers to a browser's visit to the sign-in page, and to its form.
    pub fn sign_in(&self, origin: &str, token: &str) -> [String; 2] {
        let page = self.http("GET /sign-in", "", "");
        let headers = format!(
            "Origin: {origin}\r\nSec-Fetch-Site: same-origin\r\nCookie: {}\r\n",
            between(&page, "set-cookie: ", ";")
        );
        let form = format!("token={token}&csrf={}", between(&page, "name=\"csrf\" value=\"", "\""));
        [page, self.http("POST /sign-in", &headers, &form)]
    }
}

pub fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).and_then(|(_, rest)| rest.split_once(end)).unwrap_or_else(|| panic!("{text}")).0
}

fn exchange(mut stream: impl Read + Write, request: &str) -> String {
    let mut answer = String::new();
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[track_caller]
fn assert_fails(command: &mut Command, words: &str) {
    let message = failed(command);
    assert!(message.contains(words), "{message}");
}

#[test]
fn commands_the_library_the_web_and_git_share_one_port_with_tls() {
    let site = Site::with_tls();
    assert!(site.address.starts_with("https://127.0.0.1:"));
    site.write_program(2);
    site.promote();
    assert_eq!(site.ok("grid", &["run", "prod:main"]), "2");
    assert_eq!(site.client("rae").who_am_i().unwrap().user.unwrap().name, "rae");

    for answer in site.sign_in(&site.address, &site.tokens["rae"]) {
        assert!(between(&answer, "set-cookie: ", "\r\n").ends_with("HttpOnly; SameSite=Lax; Secure"), "{answer}");
        assert!(answer.contains("strict-transport-security: max-age=31536000\r\n"), "{answer}");
    }
    let url = site.address.replace("//", &format!("//any:{}@", site.tokens["grid"])) + "/prod.git";
    succeeded(crate::git::git(&site, &["clone", &url, "clone"]).env("GIT_SSL_CAINFO", site.path("ca.pem")));
    assert!(site.path("clone/main.argot").exists());

    // The system's authorities serve too, and `login` remembers a named one.
    succeeded(site.argot("alice", &["ls"]).env_remove("ARGOT_CA").env("SSL_CERT_FILE", "ca.pem"));
    succeeded(site.argot("alice", &["login", "--ca", "ca.pem"]).env_remove("ARGOT_CA"));
    succeeded(site.argot("alice", &["ls", "prod:"]).env_remove("ARGOT_CA").current_dir(site.path("work")));
}

#[test]
fn the_wrong_scheme_and_each_kind_of_bad_certificate_say_what_to_do() {
    let mut site = Site::with_tls();
    let (ls, plain) = (|site: &Site| site.argot("alice", &["ls"]), site.address.replace("https", "http"));
    assert_fails(ls(&site).env("ARGOT_SERVER", &plain), "takes only TLS; write its address with https://");
    let mut browser = site.twin();
    browser.address = plain;
    assert!(browser.http("GET /sign-in", "", "").ends_with("takes only TLS; write its address with https://\n"));
    assert_fails(ls(&site).env_remove("ARGOT_CA"), "no authority that is trusted here; name that authority's");
    assert_fails(ls(&site).env("ARGOT_CA", "key.pem"), "cannot use key.pem: it holds no whole certificate");
    assert_fails(ls(&site).env("ARGOT_SERVER", site.address.replace("127.0.0.1", "localhost")), "for another host");

    site.certify("old.pem", |wanted| wanted.not_after = date_time_ymd(2020, 1, 1));
    site.reload(1);
    assert_fails(&mut ls(&site), "its certificate is out of date (certificate expired");
    site.certify("own.pem", |wanted| wanted.is_ca = IsCa::Ca(BasicConstraints::Unconstrained));
    site.reload(2);
    assert_fails(&mut ls(&site), "basicConstraints=CA:FALSE");

    site.kill_server();
    site.start_server();
    assert_fails(ls(&site).env("ARGOT_SERVER", site.address.replace("http", "https")), "it does not speak TLS");
}

impl Site {
    /// Sends SIGHUP, and waits until so many reloads have succeeded.
    fn reload(&self, count: usize) {
        self.signal(Signal::HUP);
        until(|| self.log().matches("read the certificates again").count() == count);
    }
}

#[test]
fn a_new_certificate_is_taken_at_sighup_and_a_bad_one_is_not() {
    let mut site = Site::with_tls();
    let mut watch = site.client("grid").watch(None);
    watch.next().unwrap().unwrap();
    let old_key = fs::read(site.path("key.pem")).unwrap();
    site.certify("new.pem", |_| {});
    // As an editor on Windows saves them.
    for file in ["new.pem", "cert.pem", "key.pem"] {
        site.write(file, format!("\u{FEFF}{}", fs::read_to_string(site.path(file)).unwrap().replace('\n', "\r\n")));
    }
    site.write("new.pem", ["ca.pem", "new.pem"].map(|file| fs::read(site.path(file)).unwrap()).concat());
    site.reload(1);
    site.write("key.pem", old_key);
    site.signal(Signal::HUP);
    until(|| site.log().contains("cannot use key.pem: it is not the key of the first certificate in cert.pem"));
    site.write_program(1);
    site.promote();
    // It trusts only the old authority, so its connection has lasted.
    assert_eq!(watch.next().unwrap().unwrap().cursor.unwrap().revision, 1);
}

#[test]
fn a_server_without_tls_stays_on_loopback() {
    let mut site = Site::without_server();
    site.certify("ca.pem", |_| {});
    let serve = |flags: &[&str]| site.argot("", &[&["serve", "--data", "data"], flags].concat());
    for address in ["0.0.0.0:0", "[::]:0"] {
        assert_fails(&mut serve(&["--listen", address]), "without TLS, as tokens would travel in the clear");
    }
    assert!(!site.path("data").exists());
    let own = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", own.local_addr().unwrap());
    let mut joining = serve(&["--listen", "127.0.0.1:0", "--join", &url]);
    assert_fails(joining.env("ARGOT_TOKEN", "argot_0"), "all speak TLS, or none does; give this one `--tls-cert`");
    assert_fails(joining.args(TLS).env("ARGOT_CA", ""), "other nodes could not use this one at 127.0.0.1:");

    site.start_server();
    site.add_users();
    for host in ["localhost", "0.0.0.0"] {
        succeeded(site.argot("alice", &["ls"]).env("ARGOT_SERVER", site.address.replace("127.0.0.1", host)));
    }
    // A proxy that adds TLS passes on what the browser says of its origin.
    let [_, proxied] = site.sign_in("https://argot.example", &site.tokens["rae"]);
    assert!(between(&proxied, "set-cookie: ", "\r\n").ends_with("; Secure"), "{proxied}");
}

/// In a network of its own, which has an address that is not loopback, and in which `localhost` names that address.
#[test]
#[ignore = "it needs `ip`, and the right to make namespaces; `.ci/run` runs it"]
fn no_token_leaves_loopback_in_the_clear() {
    let mut site = Site::without_server();
    site.certify("ca.pem", |wanted| *wanted = CertificateParams::new(["10.7.4.2".to_owned()]).unwrap());
    site.write("hosts", "10.7.4.2 localhost\n");
    let script = r#"
        ip link set lo up && ip address add 10.7.4.2/32 dev lo && mount --bind hosts /etc/hosts && mkfifo ready || exit
        "$0" serve --data data --listen 10.7.4.2:7420 "$@" >ready 2>log &
        read -r line <ready
        export ARGOT_TOKEN=$(cat data/admin.token)
        for server in https://10.7.4.2 10.7.4.2 http://localhost 'http://[::ffff:10.7.4.2]'; do
            ARGOT_SERVER=$server:7420 "$0" user list
        done 2>&1
        for flags in '--listen localhost:0' '--advertise 10.7.4.2:1' '--join 10.7.4.2:7420'; do
            timeout 60 "$0" serve --data other --log-level error $flags
        done 2>&1
        kill $! && wait"#;
    let mut unshare = site.command("unshare", "");
    let output = succeeded(unshare.args(["--map-root-user", "--net", "--mount", "sh", "-c", script, ARGOT]).args(TLS));
    let lines = Vec::from_iter(output.lines());
    assert!(lines.len() == 7 && lines[0].starts_with("admin"), "{output}");
    assert!(lines[1..].iter().all(|line| line.contains("would travel in the clear")), "{output}");
    assert!(site.log().contains("stopped") && !site.log().contains("refused"), "{}", site.log());
}
