//! The capabilities `files`, `environment`, `tcp` and `http`. An error's text reaches the script as the cause.

use std::io::Result;
use std::path::Path;

use super::{Budget, Capability};

pub trait Files {
    /// The whole text, without a byte-order mark. The encoding is UTF-8 unless a mark or `encoding` says otherwise.
    fn read(&self, path: &Path, encoding: Option<&str>, budget: &Budget) -> Result<String>;
    fn write(&self, path: &Path, text: &str, writing: Writing, budget: &Budget) -> Result<()>;
    /// What is at a path, if anything.
    fn entry(&self, path: &Path) -> Result<Option<Entry>>;
    /// The names in a folder, in any order.
    fn list(&self, path: &Path, budget: &Budget) -> Result<Vec<String>>;
    /// Makes the folders above it too.
    fn make_folder(&self, path: &Path) -> Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> Result<()>;
    /// Deletes a file, or a folder that is empty.
    fn delete(&self, path: &Path) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writing {
    Replace,
    Append,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    File,
    Folder,
}

pub trait Environment {
    fn variable(&self, name: &str) -> Option<String>;
}

pub trait Tcp {
    fn connect(&self, host: &str, port: u16, budget: &Budget) -> Result<Box<dyn Connection>>;
    fn listen(&self, host: &str, port: u16, budget: &Budget) -> Result<Box<dyn Listener>>;
}

/// Dropping it closes it.
pub trait Connection {
    fn send(&mut self, bytes: &[u8], budget: &Budget) -> Result<()>;
    /// Waits for some bytes, and says how many came. None come only when the other end has closed.
    fn receive(&mut self, buffer: &mut [u8], budget: &Budget) -> Result<usize>;
}

/// Dropping it closes it.
pub trait Listener {
    fn port(&self) -> Result<u16>;
    /// The next connection, and the address that it comes from.
    fn accept(&mut self, budget: &Budget) -> Result<(Box<dyn Connection>, String)>;
}

pub trait Http {
    /// A response of any status is a success.
    fn request(&self, request: Request, budget: &Budget) -> Result<Response>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// In upper case.
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub body: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Response {
    pub status: u16,
    /// Each name once, and in lower case.
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Capability for dyn Files {
    const NAME: &str = "files";
}

impl Capability for dyn Environment {
    const NAME: &str = "environment";
}

impl Capability for dyn Tcp {
    const NAME: &str = "tcp";
}

impl Capability for dyn Http {
    const NAME: &str = "http";
}
