//! This machine's files, environment and network, as capabilities that a VM can be granted.
//!
//! Granting sets nothing up: a script that uses none of them pays for none.

mod files;
mod http;
mod secrets;
mod tcp;
mod text;
mod waiting;

use std::fmt;
use std::rc::Rc;
use std::str::FromStr;

use argot_vm::Vm;
pub use argot_vm::host::*;

pub use self::files::read_text;
use crate::{Database, Error};

/// One capability, as `--allow` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Files,
    Environment,
    Tcp,
    Http,
    /// It needs a server and a program, so [`grant`] leaves it to an [`ObjectStore`](crate::ObjectStore).
    Objects,
}

/// Lets a VM's scripts do what this process may, in these ways. They still see no Argot token.
pub fn grant(vm: &mut Vm, allowed: &[Access]) {
    for access in allowed {
        match access {
            Access::Files => vm.grant::<dyn Files>(Rc::new(files::Disk::default())),
            Access::Environment => vm.grant::<dyn Environment>(Rc::new(secrets::Variables)),
            Access::Tcp => vm.grant::<dyn Tcp>(Rc::new(tcp::Sockets)),
            Access::Http => vm.grant::<dyn Http>(Rc::new(http::Web::default())),
            Access::Objects => {}
        }
    }
}

impl Access {
    pub const ALL: &[Access] = &[Access::Files, Access::Environment, Access::Tcp, Access::Http, Access::Objects];
}

impl Database {
    /// Whether all of its code was reviewed for prod, or written by the caller. Other code could misuse the caller's
    /// credentials. `caller` gives their name if it is known, and is asked only for `dev/NAME`.
    pub fn is_trusted<E>(&self, caller: impl FnOnce() -> Result<Option<String>, E>) -> Result<bool, E> {
        Ok(match self {
            Database::Prod | Database::ProdAt(_) | Database::Own => true,
            Database::User(name) => caller()?.is_some_and(|caller| name.split('/').next() == Some(&caller)),
            Database::Review(_) => false,
        })
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Access::Files => <dyn Files>::NAME,
            Access::Environment => <dyn Environment>::NAME,
            Access::Tcp => <dyn Tcp>::NAME,
            Access::Http => <dyn Http>::NAME,
            Access::Objects => <dyn argot_vm::stored::Objects>::NAME,
        })
    }
}

impl FromStr for Access {
    type Err = Error;

    fn from_str(text: &str) -> Result<Access, Error> {
        Access::ALL.iter().copied().find(|access| access.to_string().eq_ignore_ascii_case(text.trim())).ok_or_else(
            || {
                let names: Vec<_> = Access::ALL.iter().map(Access::to_string).collect();
                Error::Invalid(format!("the capabilities are {}", names.join(", ")))
            },
        )
    }
}
