//! The only way from a script to the outside: a trait for each capability, which the embedder implements and grants.
//!
//! A VM starts with none. This crate implements none either, so it holds no code that opens a file or a socket.

mod budget;
mod services;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;

pub use self::budget::Budget;
pub use self::services::{Connection, Entry, Environment, Files, Http, Listener, Request, Response, Tcp, Writing};
use crate::runtime::{Fault, Kind, Outcome};
use crate::value::Value;

/// A trait object that can be [granted](crate::Vm::grant).
pub trait Capability: 'static {
    /// As messages and `--allow` spell it.
    const NAME: &str;
}

#[derive(Default)]
pub(crate) struct Grants {
    /// Those that are open, by their addresses.
    pub sockets: RefCell<HashMap<u64, Value>>,
    /// Set on a thread of `Parallel Transform`, which leaves all that needs one to the calling VM.
    pub are_the_callers: Cell<bool>,
    /// An `Rc<C>` for each capability `C` that the embedder has granted, the newest last.
    services: RefCell<Vec<Box<dyn Any>>>,
}

impl Grants {
    pub fn add<C: Capability + ?Sized>(&self, service: Rc<C>) {
        self.services.borrow_mut().push(Box::new(service));
    }

    /// `user` is the built-in that needs it.
    pub fn get<C: Capability + ?Sized>(&self, user: &str) -> Outcome<Rc<C>> {
        if self.are_the_callers.get() {
            return Err(crate::parallel::give_up());
        }
        let granted = self.services.borrow().iter().rev().find_map(|service| service.downcast_ref().cloned());
        granted.ok_or_else(|| {
            let name = C::NAME;
            let mend = format!("if you trust this code, use `argot run --allow {name}`. Tests have no capabilities");
            Fault::new(
                Kind::Capability,
                format!("`{user}` needs the capability `{name}`, which is not granted; {mend}"),
            )
        })
    }
}
