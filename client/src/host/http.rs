//! The capability `http`, on `ureq`. Servers are checked against the system's certificates, or `SSL_CERT_FILE`.

use std::cell::Cell;
use std::io::{Error, Result};
use std::sync::Arc;

use argot_vm::host::{Budget, Http, Request, Response};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, http};

use super::text;
use super::waiting::aside;

/// The agent is made at the first request, and keeps connections for the next.
#[derive(Default)]
pub struct Web(Cell<Option<Agent>>);

impl Http for Web {
    fn request(&self, request: Request, budget: &Budget) -> Result<Response> {
        let agent = self.0.take().unwrap_or_else(new_agent);
        let its_agent = agent.clone();
        let response = aside(budget, move |budget| exchange(&its_agent, request, budget));
        // A request that was given up is still under way, and only this ends it.
        if budget.check().is_ok() {
            self.0.set(Some(agent))
        } else {
            agent.shutdown()
        }
        response
    }
}

fn new_agent() -> Agent {
    let found = rustls_native_certs::load_native_certs().certs;
    let roots = found.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::Specific(Arc::new(roots)))
        .unversioned_rustls_crypto_provider(argot_transport::provider());
    let config = Agent::config_builder().http_status_as_error(false).allow_non_standard_methods(true);
    config.user_agent(concat!("argot/", env!("CARGO_PKG_VERSION"))).tls_config(tls.build()).build().new_agent()
}

fn exchange(agent: &Agent, request: Request, budget: &Budget) -> Result<Response> {
    let start = http::Request::builder().method(request.method.as_str()).uri(request.url);
    let head = request.headers.into_iter().fold(start, |head, (name, value)| head.header(name, value));
    let response = match request.body {
        Some(body) => agent.run(head.body(body).map_err(Error::other)?),
        None => agent.run(head.body(()).map_err(Error::other)?),
    };
    let (head, mut body) = response.map_err(ureq::Error::into_io)?.into_parts();
    let header = |name: &http::HeaderName| {
        let values = head.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        (name.to_string(), values.collect::<Vec<_>>().join(", "))
    };
    let bytes = text::read_all(body.as_reader(), 0, budget)?;
    let body = text::decode(bytes, body.charset().map(|label| label.trim_matches('"')))?;
    Ok(Response { status: head.status.as_u16(), headers: head.headers.keys().map(header).collect(), body })
}
