//! The values that `TCP Connect` and `TCP Listen` give, and their methods.
//!
//! The VM holds each until it is closed. Engines drop a variable at different moments, and the other end would notice.

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::time::Duration;

use super::outside::reach;
use super::{Builtin, Call, Code};
use crate::host::{Budget, Connection, Listener};
use crate::limits::{NETWORK_TIMEOUT, RECEIVE_BYTES};
use crate::operations::print;
use crate::runtime::{Kind, Outcome, Runtime, same_name};
use crate::value::Value;
use crate::value::opaque::Behaviour;

pub struct Socket<T> {
    /// The other end, or where it listens.
    address: String,
    /// The script's own, if it gave one.
    timeout: Option<Duration>,
    open: RefCell<Option<T>>,
}

/// One of the two kinds of socket.
pub trait End: Sized + 'static {
    const NAME: &str;
    const TIMEOUT: Duration;
    const METHODS: &[Builtin];
}

pub struct Stream {
    connection: Box<dyn Connection>,
    /// What has come, of which the script has had the first `given` bytes.
    buffer: Vec<u8>,
    given: usize,
}

impl End for Stream {
    const NAME: &str = "Connection";
    const TIMEOUT: Duration = NETWORK_TIMEOUT;
    const METHODS: &[Builtin] = &[
        Builtin::new("Send", 2, 2, Code::Reads(send)),
        Builtin::new("Receive", 1, 1, Code::Reads(|call| receive(call, Stream::text))),
        Builtin::new("Receive Line", 1, 1, Code::Reads(|call| receive(call, Stream::line))),
        Builtin::new("Close", 1, 1, Code::Reads(Socket::<Self>::close)),
    ];
}

impl End for Box<dyn Listener> {
    const NAME: &str = "Listener";
    const TIMEOUT: Duration = Duration::MAX;
    const METHODS: &[Builtin] = &[
        Builtin::new("Accept", 1, 1, Code::Reads(accept)),
        Builtin::new("Port", 1, 1, Code::Reads(port)),
        Builtin::new("Close", 1, 1, Code::Reads(Socket::<Self>::close)),
    ];
}

impl<T: End> Socket<T> {
    pub fn open(runtime: &Runtime, address: String, timeout: Option<Duration>, end: T) -> Outcome {
        let socket = Value::opaque(Socket { address, timeout, open: RefCell::new(Some(end)) })?;
        runtime.grants.sockets.borrow_mut().insert(socket.bits(), socket.clone());
        Ok(socket)
    }

    fn receiver(call: Call<'_>) -> Outcome<&Socket<T>> {
        call.runtime.check_effect(call.name)?;
        call.opaque(0, "a socket")
    }

    fn work<R>(&self, call: Call<'_>, verb: &str, work: impl FnOnce(&mut T, &Budget) -> io::Result<R>) -> Outcome<R> {
        let (action, timeout) = (format_args!("{verb} {}", self.address), self.timeout.unwrap_or(T::TIMEOUT));
        reach(call.runtime, Kind::Network, action, timeout, |budget| {
            work(self.open.borrow_mut().as_mut().ok_or_else(|| io::Error::other("it was closed"))?, budget)
        })
    }

    fn close(call: Call<'_>) -> Outcome {
        Self::receiver(call)?.open.take();
        call.runtime.grants.sockets.borrow_mut().remove(&call.arguments[0].bits());
        Ok(Value::NULL)
    }
}

impl<T: End> Behaviour for Socket<T> {
    fn type_name(&self) -> &'static str {
        T::NAME
    }

    fn print(&self, _: &Runtime, out: &mut String, _: u32) -> Outcome<()> {
        print::push(out, &format!("<{} {}>", T::NAME, self.address))
    }

    fn equals(&self, other: &Value) -> Outcome<bool> {
        Ok(other.downcast().is_some_and(|other| std::ptr::eq(self, other)))
    }

    fn method(&self, name: &str) -> Option<Builtin> {
        T::METHODS.iter().find(|method| same_name(method.name, name)).copied()
    }

    fn member_names(&self) -> Vec<&'static str> {
        T::METHODS.iter().map(|method| method.name).collect()
    }
}

impl Stream {
    pub fn new(connection: Box<dyn Connection>) -> Stream {
        Stream { connection, buffer: Vec::new(), given: 0 }
    }

    /// All the whole characters that have come, once there is one.
    fn text(&mut self, budget: &Budget) -> io::Result<Option<String>> {
        loop {
            let waiting = &self.buffer[self.given..];
            let whole = match str::from_utf8(waiting) {
                Err(error) if error.error_len().is_none() => error.valid_up_to(),
                _ => waiting.len(),
            };
            if whole > 0 {
                return self.give(whole);
            } else if !self.fill(budget)? {
                return self.give(self.buffer.len());
            }
        }
    }

    fn line(&mut self, budget: &Budget) -> io::Result<Option<String>> {
        let mut searched = 0;
        let length = loop {
            let waiting = &self.buffer[self.given..];
            if let Some(end) = memchr::memchr(b'\n', &waiting[searched..]) {
                break searched + end + 1;
            }
            searched = waiting.len();
            if !self.fill(budget)? {
                break searched;
            }
        };
        Ok(self.give(length)?.map(|line| line.lines().next().unwrap_or_default().to_owned()))
    }

    /// Says whether more came.
    fn fill(&mut self, budget: &Budget) -> io::Result<bool> {
        self.buffer.drain(..std::mem::take(&mut self.given));
        budget.admit(self.buffer.len())?;
        let mut came = [0; RECEIVE_BYTES];
        let count = self.connection.receive(&mut came, budget)?;
        self.buffer.extend_from_slice(&came[..count]);
        Ok(count > 0)
    }

    fn give(&mut self, length: usize) -> io::Result<Option<String>> {
        self.given += length;
        let text = str::from_utf8(&self.buffer[self.given - length..self.given]).map(str::to_owned);
        if self.buffer.capacity() > 4 * RECEIVE_BYTES {
            // The room for one long line is not counted, so it is not kept.
            self.buffer = self.buffer.split_off(std::mem::take(&mut self.given));
        }
        let text = text.map_err(|_| io::Error::new(ErrorKind::InvalidData, "what came is not UTF-8 text"))?;
        Ok((length > 0).then_some(text))
    }
}

fn send(call: Call<'_>) -> Outcome {
    let (socket, text) = (Socket::<Stream>::receiver(call)?, call.str(1)?);
    socket.work(call, "send to", |stream, budget| stream.connection.send(text.as_bytes(), budget)).map(|()| Value::NULL)
}

fn receive(call: Call<'_>, read: fn(&mut Stream, &Budget) -> io::Result<Option<String>>) -> Outcome {
    Socket::receiver(call)?.work(call, "receive from", read)?.map_or(Ok(Value::NULL), |text| Value::string(&text))
}

fn accept(call: Call<'_>) -> Outcome {
    let socket = Socket::<Box<dyn Listener>>::receiver(call)?;
    let (connection, address) = socket.work(call, "accept on", |listener, budget| listener.accept(budget))?;
    Socket::open(call.runtime, address, socket.timeout, Stream::new(connection))
}

fn port(call: Call<'_>) -> Outcome {
    let port = Socket::<Box<dyn Listener>>::receiver(call)?.work(call, "find the port of", |it, _| it.port())?;
    Ok(Value::int(port.into()))
}
