//! The capability `tcp`. Sockets block, but only for a moment at a time.

use std::io::{Read, Result, Write};
use std::net::{TcpListener, TcpStream};

use argot_vm::host::{Budget, Connection, Listener, Tcp};
use socket2::SockRef;

use super::waiting::{aside, patiently};
use crate::limits::HOST_WAIT;

pub struct Sockets;

struct Connected(TcpStream);

struct Listening(TcpListener);

impl Tcp for Sockets {
    fn connect(&self, host: &str, port: u16, budget: &Budget) -> Result<Box<dyn Connection>> {
        let address = (host.to_owned(), port);
        connected(aside(budget, move |_| TcpStream::connect(address))?)
    }

    fn listen(&self, host: &str, port: u16, budget: &Budget) -> Result<Box<dyn Listener>> {
        let address = (host.to_owned(), port);
        let listener = aside(budget, move |_| TcpListener::bind(address))?;
        SockRef::from(&listener).set_read_timeout(Some(HOST_WAIT))?;
        Ok(Box::new(Listening(listener)))
    }
}

fn connected(stream: TcpStream) -> Result<Box<dyn Connection>> {
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(HOST_WAIT))?;
    stream.set_write_timeout(Some(HOST_WAIT))?;
    Ok(Box::new(Connected(stream)))
}

impl Connection for Connected {
    fn send(&mut self, mut bytes: &[u8], budget: &Budget) -> Result<()> {
        while !bytes.is_empty() {
            budget.check()?;
            bytes = &bytes[patiently(budget, || self.0.write(bytes))?..];
        }
        Ok(())
    }

    fn receive(&mut self, buffer: &mut [u8], budget: &Budget) -> Result<usize> {
        patiently(budget, || self.0.read(buffer))
    }
}

impl Listener for Listening {
    fn port(&self) -> Result<u16> {
        Ok(self.0.local_addr()?.port())
    }

    fn accept(&mut self, budget: &Budget) -> Result<(Box<dyn Connection>, String)> {
        let (stream, address) = patiently(budget, || self.0.accept())?;
        Ok((connected(stream)?, address.to_string()))
    }
}
