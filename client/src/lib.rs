//! The library that workers embed, and that the `argot` command is built on.
//!
//! A [`Client`] talks to a server. [`Client::load`] gives a [`Program`], from which each thread makes its own [`Vm`].
//! A [`Folder`] is a developer's working copy. Every call blocks until it is done; none needs an async runtime.
//!
//! ```no_run
#![doc = include_str!("../examples/price.rs")]
//! ```

mod audit;
mod backup;
mod cache;
mod connection;
mod error;
mod files;
mod folder;
pub mod host;
mod limits;
mod local;
mod objects;
mod on_demand;
mod parallel;
mod place;
mod privacy;
mod program;
mod queries;
mod requests;
mod reviews;
mod root;
mod session;
mod settings;
mod stored_scripts;
mod suite;
mod target;
mod users;
mod watch;
mod worker;

/// The messages of the protocol, which requests give back as they came.
pub use argot_proto::v1 as messages;
pub use argot_proto::{POLICY_PATH, bare_token, file_name, hide_tokens};
pub use argot_vm::{
    Data, Date, Decimal, Engine, GraphNode, HostMethod, HostType, Opaque, Options, RunError, ScriptPath, Standing,
    Time, Vm, escape_controls,
};
pub use argot_vm::{formats, stored};
pub use tonic::Code;

pub use cache::Cache;
pub use connection::{Client, Progress};
pub use error::Error;
pub use folder::{
    Difference, Discarded, Folder, Item, Kind, Pulled, PushOptions, Pushed, Rebased, RemoveOptions, Renamed,
    ScriptFile, ScriptFolder, Since, Status, read_source, read_source_from, stamp_of, write_source,
};
pub use host::Access;
pub use objects::ObjectStore;
pub use on_demand::OnDemand;
pub use parallel::{map_and_sync, map_in_parallel};
pub use place::{Place, working_root};
pub use privacy::make_private_folder;
pub use program::{ImageSize, Program, Stage};
pub use root::{Root, strip_extension};
pub use settings::Settings;
pub use suite::Suite;
pub use target::{Database, Selection, Target, parse_path};
pub use watch::Watch;
