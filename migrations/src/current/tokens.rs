//! Tokens: their rows, the commands that change them, and what the audit trail says of those. Only hashes are stored.

use std::fmt::{self, Display};

use bincode::de::Decoder;
use bincode::enc::Encoder;
use bincode::error::{DecodeError, EncodeError};
use bincode::{Decode, Encode};

use super::{Hash, Role, UserName};

/// The start of a token's hash. It names the token, and is no secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
pub struct TokenId(pub [u8; 6]);

#[derive(Clone, Debug, Encode, Decode)]
pub struct Token {
    pub user: UserName,
    pub created_unix_ms: i64,
    pub terms: Terms,
}

/// It ends its row. The first tokens were stored without it, so the default takes no bytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    pub expires_unix_ms: Option<i64>,
    pub state: TokenState,
    /// Who made it, and with which token.
    pub maker: Option<(UserName, TokenId)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub enum TokenState {
    #[default]
    Active,
    /// It has a successor, and works until it expires.
    Retiring,
    Rotated,
    Revoked,
}

#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct NewToken {
    pub hash: Hash,
    pub lifetime_ms: Option<u64>,
}

#[derive(Debug, Encode, Decode)]
pub enum TokenAction {
    AddUser {
        name: UserName,
        role: Role,
        new: NewToken,
    },
    /// `replace` revokes the user's other tokens.
    Add {
        user: UserName,
        new: NewToken,
        replace: bool,
    },
    Rotate {
        old: Hash,
        new: NewToken,
        overlap_ms: u64,
    },
    Revoke(Hash),
    /// Replaces the actor's tokens, on the word of somebody who can write the data folder.
    Recover(Hash),
}

#[derive(Debug, PartialEq, Eq, Encode, Decode)]
pub enum TokenEvent {
    Added { expires_unix_ms: Option<i64>, revoked: Vec<TokenId> },
    Rotated { expires_unix_ms: Option<i64>, old: TokenId, old_ends_unix_ms: i64 },
    Revoked,
    Recovered { revoked: Vec<TokenId> },
}

impl TokenId {
    pub fn of(token: Hash) -> TokenId {
        TokenId(std::array::from_fn(|at| token.0[at]))
    }

    pub fn from_hex(text: &str) -> Option<TokenId> {
        let digits = 2 * size_of::<TokenId>();
        Hash::from_hex(&format!("{text:0<64}")).filter(|_| text.len() == digits).map(TokenId::of)
    }
}

impl Display for TokenId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(formatter, "{byte:02x}"))
    }
}

impl Terms {
    /// Only expiry depends on a clock.
    pub fn is_live(&self, now_unix_ms: impl FnOnce() -> i64) -> bool {
        matches!(self.state, TokenState::Active | TokenState::Retiring)
            && self.expires_unix_ms.is_none_or(|end| now_unix_ms() < end)
    }

    pub fn is_lasting(&self) -> bool {
        self.state == TokenState::Active && self.expires_unix_ms.is_none()
    }
}

impl Encode for Terms {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        if *self == Terms::default() { Ok(()) } else { (self.state, self.expires_unix_ms, &self.maker).encode(encoder) }
    }
}

impl<Context> Decode<Context> for Terms {
    fn decode<D: Decoder<Context = Context>>(decoder: &mut D) -> Result<Terms, DecodeError> {
        match TokenState::decode(decoder) {
            Err(DecodeError::UnexpectedEnd { .. }) => Ok(Terms::default()),
            state => {
                Ok(Terms { state: state?, expires_unix_ms: Decode::decode(decoder)?, maker: Decode::decode(decoder)? })
            }
        }
    }
}

bincode::impl_borrow_decode!(Terms);
