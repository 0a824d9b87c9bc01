//! Tokens, and what each role may do.

use argot_migrations::current::{Hash, Role, User, keys};

use crate::error::{Error, Result};
use crate::machine::Refusal;
use crate::store::Index;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    ReadProd,
    ReadDrafts,
    Contribute,
    Approve,
    ManageUsers,
    WriteProdData,
}

impl Access {
    pub fn check(self, user: &User) -> Result<(), Refusal> {
        let allowed = match self {
            Access::ReadProd => true,
            Access::ReadDrafts => !matches!(user.role, Role::Worker | Role::Data),
            Access::Contribute => matches!(user.role, Role::Developer | Role::Reviewer),
            Access::Approve => user.role == Role::Reviewer,
            Access::ManageUsers => user.role == Role::Admin,
            Access::WriteProdData => user.role == Role::Data,
        };
        match (user.disabled, allowed) {
            (true, _) => Err(Refusal::Disabled(user.name.clone())),
            (false, false) => Err(Refusal::Role { user: user.name.clone(), role: user.role, access: self }),
            (false, true) => Ok(()),
        }
    }

    /// The end of a sentence that begins "... cannot".
    pub fn denial(self) -> &'static str {
        match self {
            Access::ReadProd => "read prod",
            Access::ReadDrafts => "read anything but prod; use a developer's token",
            Access::Contribute => "push, or change reviews; use a developer's token (`argot user add` makes one)",
            Access::Approve => "approve; ask a reviewer",
            Access::ManageUsers => "manage users or nodes; ask an admin",
            Access::WriteProdData => "write prod's data; use a token of the data role",
        }
    }
}

/// A new token and its hash. It stems from 256 random bits, so a fast hash keeps it safe.
///
/// A request that is sent again gets the same one, as only its first is stored.
pub fn new_token() -> Result<(String, Hash)> {
    let token =
        format!("{}{}", argot_proto::TOKEN_PREFIX, Hash(crate::raft::request_secret().map_or_else(random, Ok)?));
    let hash = Hash::of(token.as_bytes());
    Ok((token, hash))
}

pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(std::io::Error::from)?;
    Ok(bytes)
}

/// The enabled user whose token an `authorization` header holds.
pub fn authenticate(index: &Index, header: Option<&str>) -> Result<User> {
    let token = match header.and_then(|header| header.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim(),
        _ => return Err(Error::Unauthenticated("no token was given; run `argot login`, or set ARGOT_TOKEN")),
    };
    user_of_token(index, Hash::of(token.as_bytes()))
}

/// The enabled user whose token has this hash.
pub fn user_of_token(index: &Index, token: Hash) -> Result<User> {
    let token = index.get(&keys::token(token))?.ok_or(Error::Unauthenticated(
        "this server does not know that token; check ARGOT_TOKEN and ARGOT_SERVER, or run `argot login` again",
    ))?;
    let user = index.require(&keys::user(&token.user))?;
    Access::ReadProd.check(&user)?;
    Ok(user)
}
