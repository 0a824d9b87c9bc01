//! Tokens, and what each role may do.

use argot_migrations::current::{Hash, Role, Token, TokenId, TokenState, User, keys};

use crate::error::{Error, Result};
use crate::machine::Refusal;
use crate::raft::now_unix_ms;
use crate::store::Index;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    ReadProd,
    ReadDrafts,
    Contribute,
    Approve,
    ManageUsers,
    KeepTokens,
    KeepOverlay,
    WriteProdData,
}

impl Access {
    pub fn check(self, user: &User) -> Result<(), Refusal> {
        let allowed = match self {
            Access::ReadProd => true,
            Access::ReadDrafts | Access::KeepTokens => !matches!(user.role, Role::Worker | Role::Data),
            Access::Contribute => matches!(user.role, Role::Developer | Role::Reviewer),
            Access::Approve => user.role == Role::Reviewer,
            Access::ManageUsers => user.role == Role::Admin,
            Access::KeepOverlay => user.role != Role::Worker,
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
            Access::KeepTokens => "manage tokens; ask an admin",
            Access::KeepOverlay => "use any data but prod's, or write objects; use a token of the data role",
            Access::WriteProdData => "write prod's data; use a token of the data role",
        }
    }
}

/// A new token and its hash. It stems from 256 random bits, so a fast hash keeps it safe.
///
/// A request that is sent again gets the same one, as only its first is stored.
pub fn new_token() -> Result<(String, Hash)> {
    Ok(token_of(crate::raft::request_secret().map_or_else(random, Ok)?))
}

pub fn token_of(secret: [u8; 32]) -> (String, Hash) {
    let token = format!("{}{}", argot_proto::TOKEN_PREFIX, Hash(secret));
    let hash = Hash::of(token.as_bytes());
    (token, hash)
}

pub fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(std::io::Error::from)?;
    Ok(bytes)
}

/// The enabled user whose token an `authorization` header holds.
pub fn authenticate(index: &Index, header: Option<&str>) -> Result<User> {
    Ok(holder(index, bearer(header)?, now_unix_ms)?.0)
}

/// The hash of the token in an `authorization` header.
pub fn bearer(header: Option<&str>) -> Result<Hash> {
    match header.and_then(|header| header.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
            Ok(Hash::of(argot_proto::bare_token(token).as_bytes()))
        }
        _ => Err(Error::Unauthenticated("no token was given; run `argot login`, or set ARGOT_TOKEN")),
    }
}

/// The token with this hash and its user, if the one works and the other is enabled.
pub fn holder(index: &Index, hash: Hash, now_unix_ms: impl FnOnce() -> i64) -> Result<(User, Token)> {
    let token = index.get(&keys::token(hash))?.ok_or(Refusal::UnknownToken)?;
    let user = index.require(&keys::user(&token.user))?;
    Access::ReadProd.check(&user)?;
    if !token.terms.is_live(now_unix_ms) {
        let fate = match token.terms.state {
            TokenState::Active => "has expired; ask an admin for another",
            TokenState::Retiring | TokenState::Rotated => "has been rotated; use its successor",
            TokenState::Revoked => "has been revoked; ask an admin for another",
        };
        return Err(Refusal::TokenEnded(TokenId::of(hash), token.user, fate).into());
    }
    Ok((user, token))
}
