//! The options of `serve`. Each is also a key of its config file, under the same name and with the same rules.

use std::fmt::Display;
use std::net::{SocketAddr, ToSocketAddrs};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use argot_server::{DEFAULT_ADDRESS, Joining, Limits, Options};
use argot_testing::TestLimits;
use clap::{Args, ValueEnum};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::logs::{Format, Level};
use crate::failure::{Failure, Outcome};
use crate::times::time;

#[derive(Args, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Arguments {
    /// A TOML file whose keys are the other options, as in `listen = "0.0.0.0:7420"`. Options override it
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf>,
    /// The folder that holds the database; the first start writes admin.token there
    #[arg(long, value_name = "DIR", required_unless_present = "config")]
    data: Option<PathBuf>,
    /// Any but a loopback address needs TLS. Port 0 picks a free one [default: 127.0.0.1:7420]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    #[serde(deserialize_with = "address_key")]
    listen: Option<SocketAddr>,

    /// The server's certificate and then any intermediate ones, as PEM. SIGHUP reads these three files again
    #[arg(long, value_name = "FILE", help_heading = "TLS")]
    tls_cert: Option<PathBuf>,
    /// That certificate's key, as PEM
    #[arg(long, value_name = "FILE", help_heading = "TLS")]
    tls_key: Option<PathBuf>,
    /// The authorities that sign the other nodes' certificates, as PEM [default: the system's]
    #[arg(long, value_name = "FILE", help_heading = "TLS")]
    ca: Option<PathBuf>,

    /// Where the other nodes reach this one; write https:// before it if a proxy adds TLS [default: where it listens]
    #[arg(long, value_name = "HOST:PORT", help_heading = "Cluster")]
    advertise: Option<String>,
    /// Join the cluster of this server. The first start needs an empty folder, and an admin's ARGOT_TOKEN
    #[arg(long, value_name = "URL", help_heading = "Cluster")]
    join: Option<String>,
    /// Join as a read replica, which does not vote and so slows no write
    #[arg(long, help_heading = "Cluster")]
    replica: bool,

    /// `debug` adds a line for each request [default: info]
    #[arg(long, value_name = "LEVEL", ignore_case = true, help_heading = "Monitoring")]
    #[serde(deserialize_with = "choice_key")]
    pub log_level: Option<Level>,
    /// How the lines on standard error are written [default: text]
    #[arg(long, value_name = "FORMAT", ignore_case = true, help_heading = "Monitoring")]
    #[serde(deserialize_with = "choice_key")]
    pub log_format: Option<Format>,
    /// Also serve /metrics and /health alone at this address, with neither a token nor TLS
    #[arg(long, value_name = "ADDR", value_parser = address, help_heading = "Monitoring")]
    #[serde(deserialize_with = "address_key")]
    metrics_listen: Option<SocketAddr>,

    /// Open connections [default: 50000]
    #[arg(long, value_name = "COUNT", help_heading = "Limits")]
    max_connections: Option<NonZeroU32>,
    /// One user's requests in progress, watches included [default: 25000]
    #[arg(long, value_name = "COUNT", help_heading = "Limits")]
    max_user_requests: Option<NonZeroU32>,
    /// The messages that those requests hold [default: 2048]
    #[arg(long, value_name = "MIB", help_heading = "Limits")]
    max_user_memory: Option<NonZeroU32>,
    /// From one address in a minute [default: 60]
    #[arg(long, value_name = "COUNT", help_heading = "Limits")]
    max_failed_sign_ins: Option<NonZeroU32>,
    /// From a connection's opening to the end of its first request's headers [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = time, help_heading = "Limits")]
    #[serde(deserialize_with = "time_key")]
    handshake_timeout: Option<Duration>,
    /// How long a connection is kept without a request [default: 1m]
    #[arg(long, value_name = "TIME", value_parser = time, help_heading = "Limits")]
    #[serde(deserialize_with = "time_key")]
    idle_timeout: Option<Duration>,
    /// How long a stop waits for the requests in progress [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = time, help_heading = "Limits")]
    #[serde(deserialize_with = "time_key")]
    stop_timeout: Option<Duration>,
    /// The processor time that one test of a review may use [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = time, help_heading = "Limits")]
    #[serde(deserialize_with = "time_key")]
    test_time: Option<Duration>,
    /// The memory that one test of a review may use [default: 512]
    #[arg(long, value_name = "MIB", help_heading = "Limits")]
    test_memory: Option<NonZeroU32>,
}

impl Arguments {
    /// These options, with the config file's in place of those that were not given.
    pub fn with_file(self) -> Outcome<Arguments> {
        let Some(path) = &self.config else { return Ok(self) };
        let file = read(path)?;
        let beside_file = |named: Option<PathBuf>| named.map(|named| path.parent().unwrap_or(path).join(named));
        Ok(Arguments {
            config: None,
            data: self.data.or(beside_file(file.data)),
            listen: self.listen.or(file.listen),
            tls_cert: self.tls_cert.or(beside_file(file.tls_cert)),
            tls_key: self.tls_key.or(beside_file(file.tls_key)),
            ca: self.ca.or(beside_file(file.ca)),
            advertise: self.advertise.or(file.advertise),
            join: self.join.or(file.join),
            replica: self.replica || file.replica,
            log_level: self.log_level.or(file.log_level),
            log_format: self.log_format.or(file.log_format),
            metrics_listen: self.metrics_listen.or(file.metrics_listen),
            max_connections: self.max_connections.or(file.max_connections),
            max_user_requests: self.max_user_requests.or(file.max_user_requests),
            max_user_memory: self.max_user_memory.or(file.max_user_memory),
            max_failed_sign_ins: self.max_failed_sign_ins.or(file.max_failed_sign_ins),
            handshake_timeout: self.handshake_timeout.or(file.handshake_timeout),
            idle_timeout: self.idle_timeout.or(file.idle_timeout),
            stop_timeout: self.stop_timeout.or(file.stop_timeout),
            test_time: self.test_time.or(file.test_time),
            test_memory: self.test_memory.or(file.test_memory),
        })
    }

    pub fn data(&self) -> Outcome<&Path> {
        self.data
            .as_deref()
            .ok_or_else(|| usage("name the database's folder with `--data`, or `data` in the config file"))
    }

    pub fn listen(&self) -> SocketAddr {
        self.listen.unwrap_or(DEFAULT_ADDRESS)
    }

    /// `token` is an admin's, for a first join.
    pub fn options(&self, token: Option<String>) -> Outcome<Options> {
        if self.tls_cert.is_some() != self.tls_key.is_some() {
            return Err(usage("TLS needs both `--tls-cert` and `--tls-key`"));
        }
        if self.replica && self.join.is_none() {
            return Err(usage("`--replica` needs `--join`, with a node of the cluster"));
        }
        let usual = Limits::default();
        Ok(Options {
            advertise: self.advertise.clone(),
            joining: self.join.clone().map(|node| Joining { node, token, replica: self.replica }),
            certificate: self.tls_cert.clone().zip(self.tls_key.clone()),
            ca: self.ca.clone(),
            metrics: self.metrics_listen,
            limits: Limits {
                connections: self.max_connections.unwrap_or(usual.connections),
                user_requests: self.max_user_requests.unwrap_or(usual.user_requests),
                user_memory_mib: self.max_user_memory.unwrap_or(usual.user_memory_mib),
                failed_sign_ins: self.max_failed_sign_ins.unwrap_or(usual.failed_sign_ins),
                handshake_timeout: self.handshake_timeout.unwrap_or(usual.handshake_timeout),
                idle_timeout: self.idle_timeout.unwrap_or(usual.idle_timeout),
                stop_timeout: self.stop_timeout.unwrap_or(usual.stop_timeout),
            },
        })
    }

    pub fn test_limits(&self) -> TestLimits {
        crate::test::Limits { test_time: self.test_time, test_memory: self.test_memory.map(NonZeroU32::get) }.get()
    }
}

fn read(path: &Path) -> Outcome<Arguments> {
    let text = std::fs::read_to_string(path).map_err(Failure::to(&format!("read {}", path.display())))?;
    let text = text.trim_start_matches('\u{FEFF}');
    toml::from_str(text).map_err(|error| {
        // The line is not quoted, in case a token was put there.
        let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
        let (line, column) = (before.split('\n').count(), before.chars().rev().take_while(|c| *c != '\n').count() + 1);
        Failure::Usage(format!("{}:{line}:{column}: {}", path.display(), error.message()))
    })
}

fn usage(message: &str) -> Failure {
    Failure::Usage(message.into())
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let text = text.trim_start_matches("http://").trim_start_matches("https://");
    let resolved = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    resolved.ok_or_else(|| format!("write it as HOST:PORT, as in {DEFAULT_ADDRESS}"))
}

fn address_key<'de, D: Deserializer<'de>>(value: D) -> Result<Option<SocketAddr>, D::Error> {
    parsed(value, address)
}

fn time_key<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Duration>, D::Error> {
    parsed(value, time)
}

fn choice_key<'de, D: Deserializer<'de>, T: ValueEnum>(value: D) -> Result<Option<T>, D::Error> {
    let choices =
        T::value_variants().iter().filter_map(|choice| Some(choice.to_possible_value()?.get_name().to_owned()));
    parsed(value, |text| {
        T::from_str(text, true).map_err(|_| format!("write one of {}", Vec::from_iter(choices).join(", ")))
    })
}

fn parsed<'de, D: Deserializer<'de>, T, E: Display>(
    value: D,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Result<Option<T>, D::Error> {
    parse(&String::deserialize(value)?).map(Some).map_err(D::Error::custom)
}
