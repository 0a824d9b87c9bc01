//! The built-ins of the capabilities `tcp` and `http`.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Call;
use super::options::Options;
use super::outside::reach;
use super::sockets::{End, Socket, Stream};
use crate::formats::pairs;
use crate::host::{Budget, Http, Request, Tcp};
use crate::limits::NETWORK_TIMEOUT;
use crate::operations::print;
use crate::runtime::{Kind, Outcome};
use crate::value::Value;

builtins! {
    /// These need the [capabilities](language/capabilities.md#the-network) `http` and `tcp`, and a failure raises `Network`. All but
    /// `URL Encode` take the option `{Timeout: Seconds}`.
    "Network":

    /// `HTTP Get(Url, Options)` gives `{Status, Headers, Body}`, with the headers as a Map of names in lower case. The
    /// option `Headers` is a Map or a Structure of Strings.
    "HTTP Get" 1..=2 Reads(|call| request(call, "GET", call.str(0)?, call.options(1, &["Headers", "Timeout"])?));
    /// `HTTP Request(Method, Url, Options)` does the same for any method, and also takes the option `Body`.
    "HTTP Request" 2..=3 Reads(|call| request(call, call.str(0)?, call.str(1)?, call.options(2, &["Headers", "Body", "Timeout"])?));
    /// `URL Encode(Text)` escapes text for one part of a path or a query. It needs no capability.
    "URL Encode" 1..=1 Reads(url_encode);
    /// `TCP Connect(Host, Port, Options)` gives a Connection. It has the methods `Send(Text)`, `Receive Line()`, `Receive()`
    /// for whatever has come, and `Close()`. Receiving gives Null once the other end has closed.
    "TCP Connect" 2..=3 Reads(|call| open(call, "connect to", |tcp, host, port, budget| tcp.connect(host, port, budget).map(Stream::new)));
    /// `TCP Listen(Host, Port, Options)` gives a Listener, on a free port if Port is 0. It has the methods `Port()`,
    /// `Accept()`, which gives a Connection, and `Close()`.
    "TCP Listen" 2..=3 Reads(|call| open(call, "listen on", |tcp, host, port, budget| tcp.listen(host, port, budget)));
}

fn request(call: Call<'_>, method: &str, url: &str, options: Options<'_>) -> Outcome {
    let http = call.capability::<dyn Http>()?;
    let header = |(name, value): (&Value, &Value)| Some((name.as_str()?.to_owned(), value.as_str()?.to_owned()));
    let headers = options.get("Headers", "a Map or a Structure of Strings", |all| pairs(all)?.map(header).collect())?;
    let (method, body) = (method.to_ascii_uppercase(), options.str("Body")?.map(str::to_owned));
    let request = Request { method: method.clone(), url: url.to_owned(), headers: headers.unwrap_or_default(), body };
    let (action, timeout) = (format_args!("{method} {url}"), timeout(options)?.unwrap_or(NETWORK_TIMEOUT));
    let response = reach(call.runtime, Kind::Network, action, timeout, |budget| http.request(request, budget))?;
    let mut headers = Value::empty_map()?;
    for (name, value) in &response.headers {
        headers.map_mut()?.insert(&Value::string(name)?, Value::string(value)?)?;
    }
    let fields = [Value::int(response.status.into()), headers, Value::string(&response.body)?];
    Value::record(call.runtime.shapes.of_names(["Status", "Headers", "Body"])?, fields)
}

fn url_encode(call: Call<'_>) -> Outcome {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    let mut text = String::new();
    utf8_percent_encode(call.str(0)?, RESERVED).try_for_each(|part| print::push(&mut text, part))?;
    Value::string(&text)
}

fn open<T: End>(call: Call<'_>, verb: &str, open: fn(&dyn Tcp, &str, u16, &Budget) -> std::io::Result<T>) -> Outcome {
    let (tcp, host, port) = (call.capability::<dyn Tcp>()?, call.str(0)?, call.int(1)?);
    let port = port.try_into().map_err(|_| call.bad_value(format_args!("needs a port from 0 to 65535, not {port}")))?;
    let (address, timeout) = (format!("{host}:{port}"), timeout(call.options(2, &["Timeout"])?)?);
    let work = |budget: &Budget| open(&*tcp, host, port, budget);
    let end =
        reach(call.runtime, Kind::Network, format_args!("{verb} {address}"), timeout.unwrap_or(NETWORK_TIMEOUT), work)?;
    Socket::open(call.runtime, address, timeout, end)
}

fn timeout(options: Options<'_>) -> Outcome<Option<Duration>> {
    let seconds = options.get("Timeout", "a number of seconds above 0", |it| it.as_number().filter(|it| *it > 0.0))?;
    Ok(seconds.map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)))
}
