//! Keeps tokens out of messages and logs.

use std::borrow::Cow;
use std::fmt::{self, Debug};

use crate::v1::{AddNodeResponse, AddUserResponse, IssuedToken};
use crate::{TOKEN_DIGITS, TOKEN_PREFIX};

/// A text without the tokens that it quotes, as when one was given in place of a name. Most of a token counts as one.
pub fn hide_tokens(text: &str) -> Cow<'_, str> {
    if !text.contains(TOKEN_PREFIX) {
        return text.into();
    }
    let mut parts = text.split(TOKEN_PREFIX);
    let start = parts.next().unwrap_or_default().to_owned();
    Cow::Owned(parts.fold(start, |shown, part| match part.bytes().take_while(u8::is_ascii_hexdigit).count() {
        digits if digits >= TOKEN_DIGITS / 2 => shown + TOKEN_PREFIX + "(hidden)" + &part[digits..],
        _ => shown + TOKEN_PREFIX + part,
    }))
}

/// A token that was pasted from a file may bring that file's byte-order mark and line end.
pub fn bare_token(text: &str) -> &str {
    text.trim_start_matches('\u{FEFF}').trim()
}

macro_rules! debug_only {
    ($($message:ident.$field:ident),*) => { $(
        impl Debug for $message {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                let mut shown = formatter.debug_struct(stringify!($message));
                shown.field(stringify!($field), &self.$field).finish_non_exhaustive()
            }
        }
    )* };
}

debug_only!(AddUserResponse.user, IssuedToken.details, AddNodeResponse.id);
