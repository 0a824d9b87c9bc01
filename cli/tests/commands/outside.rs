//! Scripts against real sockets, servers and pipes, all on this machine.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use argot_client::{Access, Cache, Options, Program, host};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::site::{Site, failed, succeeded};

#[test]
fn scripts_talk_over_tcp() {
    let site = Site::without_server();
    site.write(
        "tcp.argot",
        r#"Show = Func(F) { Try { F() } Catch(E) { Print(E.Kind, Join(Filter(Split(E.Message, ":"), Func(Part) { !Contains("0123456789", Part[0]) }), ":")) } };
        Listener = TCP Listen("127.0.0.1", 0);
        Client = TCP Connect("127.0.0.1", Listener.Port(), {Timeout: 0.05});
        Server = Listener.Accept();
        Client.Send("one\r\n\n" + Join(Array(20000, "é"), "") + "\nlast");
        Print([Server.Receive Line(), Server.Receive Line(), Size(Server.Receive Line())], Type Name(Server));
        Show(Func() { Client.Receive() });
        Server.Send("back");
        Print(Client.Receive());
        Copy = Client;
        Copy.Close();
        Print([Server.Receive Line(), Server.Receive Line(), Server.Receive()]);
        Show(Func() { Client.Send("more") });
        Show(Func() { TCP Listen("127.0.0.1", Listener.Port()) });
        Show(Func() { Parallel Transform([1, 2], Func(I) { Server.Send("x") }) });
        Show(Func() { TCP Connect("127.0.0.1", 70000) });"#,
    );
    let output = site.ok("", &["run", "tcp.argot"]);
    let expected = [
        r#"["one", "", 20000] Connection"#,
        "Network cannot receive from 127.0.0.1: it timed out",
        "back",
        r#"["last", Null, Null]"#,
        "Network cannot send to 127.0.0.1: it was closed",
        "Network cannot listen on 127.0.0.1: Address already in use",
        "Effect",
        "Value",
    ];
    assert_starts(&output, &expected);
}

#[test]
fn a_script_serves_after_what_it_printed_has_arrived() {
    let site = Site::without_server();
    site.write(
        "echo.argot",
        r#"L = TCP Listen("127.0.0.1", 0, {Timeout: 60}); Print(L.Port()); C = L.Accept();
        While((Part = C.Receive()) != Null) { C.Send(Upper(Part)) }"#,
    );
    let mut script = site.argot("", &["run", "echo.argot"]).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(script.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let mut stream = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    // The first part ends inside a character.
    for (part, echo) in [(&b"a\xC3"[..], "A"), (b"\xA9", "É")] {
        let mut came = vec![0; echo.len()];
        stream.write_all(part).and_then(|()| stream.read_exact(&mut came)).unwrap();
        assert_eq!(came, echo.as_bytes());
    }
    drop(stream);
    assert!(script.wait().unwrap().success());
}

#[test]
fn http_gives_any_status_and_keeps_text_out_of_the_head() {
    let (site, port) = (Site::without_server(), serve(6, |mut stream| answer(&mut stream)));
    site.write(
        "http.argot",
        r#"Base = Arguments()[0];
        Show = Func(F) { Try { F() } Catch(E) { Print(E.Kind, Replace(E.Message, Arguments()[0], "")) } };
        R = HTTP Get(Base + "/echo?q=" + URL Encode("a b"), {Headers: Map([["X-Desk", "rates"]])});
        Print(R.Status, R.Headers["x-twice"], R.Body);
        Print(HTTP Request("put", Base + "/echo", {Body: "é"}).Body);
        Print(HTTP Get(Base + "/moved").Body);
        R = HTTP Get(Base + "/missing");
        Print(R.Status, R.Body);
        Show(Func() { HTTP Get(Base + "/silent", {Timeout: 0.1}) });
        Show(Func() { HTTP Get(Base + "/echo", {Headers: {A: "b\r\nC: d"}}) });
        Show(Func() { HTTP Get(Base + "/a b") });"#,
    );
    let output = succeeded(&mut direct(&site, &["run", "http.argot", "--", &format!("http://127.0.0.1:{port}")]));
    let expected = [
        "200 a, b GET /echo?q=a%20b [rates] []",
        "PUT /echo [] [é]",
        "GET /echo [] []",
        "404 café",
        "Network cannot GET /silent: it timed out",
        "Network cannot GET /echo: failed to parse header value",
        "Network cannot GET /a b: invalid uri character",
    ];
    assert_starts(&output, &expected);
}

#[test]
fn https_needs_a_trusted_certificate_for_that_host() {
    let site = Site::without_server();
    let [own, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    site.write("own.pem", own.cert.pem());
    site.write("other.pem", other.cert.pem());
    let key = PrivateKeyDer::Pkcs8(own.signing_key.serialize_der().into());
    #[expect(deprecated, reason = "it is the client's provider")]
    let config = ServerConfig::builder().with_no_client_auth().with_single_cert(vec![own.cert.der().clone()], key);
    let config = Arc::new(config.unwrap());
    let port =
        serve(3, move |stream| answer(&mut StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream)));
    site.write("get.argot", "Print(HTTP Get(Arguments()[0]).Body);");
    let get = |host: &str, roots: &str| {
        let mut command = direct(&site, &["run", "get.argot", "--", &format!("https://{host}:{port}/echo")]);
        command.env("SSL_CERT_FILE", site.path(roots)).env_remove("SSL_CERT_DIR");
        command
    };
    assert_eq!(succeeded(&mut get("127.0.0.1", "own.pem")), "GET /echo [] []");
    assert!(failed(&mut get("127.0.0.1", "other.pem")).contains("invalid peer certificate"));
    assert!(failed(&mut get("localhost", "own.pem")).contains("not valid for name"));
}

#[test]
fn limits_hold_while_a_script_waits_or_reads() {
    let site = Site::without_server();
    let silent = serve(3, |stream| drop(stream.take(1 << 10).read_to_end(&mut Vec::new())));
    let flood = serve(2, |mut stream| {
        let _ = stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
        let _ = (0..1024).try_for_each(|_| stream.write_all(&[b'x'; 64 << 10]));
    });
    let (pipe, _its_writer) = std::io::pipe().unwrap();
    let pipe = format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&pipe));
    let connect = |port| format!("C = TCP Connect(\"127.0.0.1\", {port});");
    let cases = [
        ("Time", "TCP Listen(\"127.0.0.1\", 0).Accept()".to_owned()),
        ("Time", format!("{} C.Receive Line()", connect(silent))),
        ("Time", format!("HTTP Get(\"http://127.0.0.1:{silent}\")")),
        ("Time", format!("Read File(\"{pipe}\")")),
        ("Memory", "Read File(\"/dev/zero\")".to_owned()),
        ("Memory", format!("{} While(C.Receive Line() != Null) {{}}", connect(flood))),
        ("Memory", format!("HTTP Get(\"http://127.0.0.1:{flood}\")")),
    ];
    for (kind, body) in cases {
        site.write("limited.argot", format!("Try {{ {body} }} Catch(E) {{}}"));
        let program = Program::from_file(&site.path("limited.argot"), &Cache::none()).unwrap();
        let time_limit = (kind == "Time").then_some(Duration::from_millis(100));
        let mut vm =
            program.vm(Options { time_limit, memory_limit_bytes: Some(8 << 20), ..Options::default() }).unwrap();
        host::grant(&mut vm, Access::ALL);
        assert_eq!(vm.run(program.entry()).map_err(|error| error.kind), Err(kind.to_owned()), "{body}");
    }
}

/// Without any proxy that this machine has.
fn direct(site: &Site, arguments: &[&str]) -> std::process::Command {
    let mut command = site.argot("", arguments);
    command.env("NO_PROXY", "*").env("no_proxy", "*");
    command
}

/// Gives so many connections a thread each, and says on which port.
fn serve(connections: usize, handle: impl Fn(TcpStream) + Clone + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for stream in listener.incoming().take(connections) {
            let handle = handle.clone();
            thread::spawn(move || handle(stream.unwrap()));
        }
    });
    port
}

/// Answers one request. `/echo` gives back its method, its target, the header `X-Desk` and its body.
fn answer(stream: &mut (impl Read + Write)) {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some(request) = head.first().map(|line| line.trim_end_matches(" HTTP/1.1")) else { return };
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    let mut body = String::new();
    (&mut reader).take(header("content-length: ").parse().unwrap_or(0)).read_to_string(&mut body).unwrap();
    let (start, body) = match request {
        "GET /silent" => return drop(reader.read_line(&mut body)),
        "GET /moved" => ("302 Found\r\nLocation: /echo", Vec::new()),
        "GET /missing" => ("404 Not Found\r\nContent-Type: text/plain; charset=iso-8859-1", b"caf\xE9".to_vec()),
        _ => {
            ("200 OK\r\nX-Twice: a\r\nX-Twice: b", format!("{request} [{}] [{body}]", header("x-desk: ")).into_bytes())
        }
    };
    let head = format!("HTTP/1.1 {start}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    reader.get_mut().write_all(&[head.as_bytes(), &body].concat()).unwrap();
}

#[track_caller]
fn assert_starts(output: &str, starts: &[&str]) {
    let fits = output.lines().zip(starts).all(|(line, start)| line.starts_with(start));
    assert!(fits && output.lines().count() == starts.len(), "{output}");
}
