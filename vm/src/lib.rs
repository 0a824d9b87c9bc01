//! The Argot language: a compiler, and three engines that share one set of values, operators and built-ins.
//!
//! [`compile`] turns one script into a [`Unit`]. A [`Vm`] runs units that it gets from its embedder's [`Scripts`], and
//! reaches the outside only through its output, its host functions and the [capabilities](host) that it was granted.

mod builtins;
mod bytecode;
mod compiler;
mod embed;
#[doc(hidden)]
pub mod forge;
pub mod formats;
mod graph;
pub mod host;
mod interpreter;
mod library;
mod limits;
mod native;
mod objects;
mod operations;
mod parallel;
mod runtime;
pub mod sampler;
pub mod standard;
pub mod stored;
mod tree;
mod value;
pub mod watch;

pub use argot_syntax::ast::DefinitionKind;
pub use argot_syntax::limits::MAX_SOURCE_BYTES;
pub use argot_syntax::{Diagnostic, PathError, ScriptPath, escape_controls, normalise};
pub use builtins::{Table as BuiltinNames, library_page};
pub use bytecode::{BYTECODE_VERSION, Call, Damage, Definition, Interface, Link, Rigour, Unit, Use, misfit_calls};
pub use compiler::{compile, compile_unoptimised};
pub use embed::{
    Data, Engine, EvaluationError, HostMethod, HostType, Instance, LoadError, Opaque, Options, RunError, Script,
    Scripts, Sources, Statistics, Stress, TestLimits, TestOutcome, Vm, processor_time, run_test, run_test_with,
};
pub use graph::{GraphNode, Standing};
pub use library::{Date, Decimal, Time};
pub use runtime::Interrupter;
pub use value::heap::live_values;

/// Changes whenever the source of the compiler or of `std/` does. A stored unit is valid for one source and one
/// fingerprint.
pub const COMPILER_FINGERPRINT: &str = env!("ARGOT_COMPILER_FINGERPRINT");
