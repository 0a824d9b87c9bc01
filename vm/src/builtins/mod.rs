//! The built-ins. Each area's file holds its rows of the one table, and their code.

#[macro_use]
mod table;

mod arranging;
mod call;
pub mod collections;
mod dates;
mod decimals;
mod files;
mod format;
mod graph;
pub mod json_csv;
mod maths;
mod network;
pub mod numbers;
mod objects;
mod options;
pub mod outside;
mod padding;
mod page;
mod patterns;
mod program;
mod random;
mod sets;
mod sockets;
mod sort;
mod strings;
mod times;

pub use self::call::{Call, excerpt, wrong_argument};
pub use self::page::library_page;
pub use self::table::{ALL, Builtin, Code, Direct, Id, Table, get, range_call};

/// In the order of the table and of its page.
const AREAS: &[table::Area] = &[
    program::AREA,
    numbers::AREA,
    maths::AREA,
    random::AREA,
    decimals::AREA,
    strings::AREA,
    format::AREA,
    patterns::AREA,
    collections::AREA,
    arranging::AREA,
    sets::AREA,
    dates::AREA,
    times::AREA,
    graph::AREA,
    json_csv::AREA,
    files::AREA,
    network::AREA,
    objects::AREA,
];
