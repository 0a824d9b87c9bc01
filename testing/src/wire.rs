//! What a server and its child say to each other, over a socket that is the child's standard input.
//!
//! The server sends a `Setup`, and the child reports that it is confined. For each `Test`, the child then asks for
//! scripts as it needs them, gets a `LinkedScript` for each, and reports the result. A message follows its length.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;

use argot_proto::v1::TestResult;
use prost::Message;

#[derive(Message)]
pub struct Setup {
    #[prost(uint64, tag = "1")]
    pub processor_microseconds: u64,
    #[prost(uint64, tag = "2")]
    pub memory_bytes: u64,
}

#[derive(Message)]
pub struct Test {
    #[prost(string, tag = "1")]
    pub path: String,
    #[prost(string, tag = "2")]
    pub name: String,
}

#[derive(Message)]
pub struct Report {
    #[prost(oneof = "News", tags = "1, 2, 3, 4, 5")]
    pub news: Option<News>,
}

#[derive(prost::Oneof)]
pub enum News {
    #[prost(message, tag = "1")]
    Confined(()),
    /// The key of a script.
    #[prost(string, tag = "2")]
    Needs(String),
    #[prost(message, tag = "3")]
    Conclusive(TestResult),
    #[prost(message, tag = "4")]
    Doubtful(TestResult),
    #[prost(string, tag = "5")]
    Trouble(String),
}

pub fn send(mut socket: &UnixStream, message: &impl Message) -> io::Result<()> {
    let mut frame = (message.encoded_len() as u64).to_le_bytes().to_vec();
    message.encode(&mut frame)?;
    socket.write_all(&frame)
}

pub fn receive<M: Message + Default>(mut socket: &UnixStream, limit_bytes: usize) -> io::Result<M> {
    let mut length = [0; 8];
    socket.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    if length > limit_bytes as u64 {
        return Err(io::Error::other(format!("a message of {length} bytes is too large")));
    }
    let mut bytes = vec![0; length as usize];
    socket.read_exact(&mut bytes)?;
    Ok(M::decode(&bytes[..])?)
}
