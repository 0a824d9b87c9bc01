//! The requests about users and their tokens. A token that one of them gives cannot be had again.

use std::time::Duration;

use argot_proto::v1::{self, IssuedToken, Role, Token, User, WhoAmIResponse};

use crate::requests::collect;
use crate::{Client, Error};

impl Client {
    pub fn who_am_i(&self) -> Result<WhoAmIResponse, Error> {
        self.read(async |session| Ok(session.users().who_am_i(v1::WhoAmIRequest {}).await?.into_inner()))
    }

    /// Without a lifetime, a new token expires when this client's does, if ever.
    pub fn add_user(&self, name: &str, role: Role, lifetime: Option<Duration>) -> Result<IssuedToken, Error> {
        let request = v1::AddUserRequest { name: name.into(), role: role.into(), lifetime_ms: lifetime.map(in_ms) };
        let added = self.write(async |session| Ok(session.users().add_user(request.clone()).await?.into_inner()))?;
        Ok(IssuedToken { token: added.token, details: added.details })
    }

    pub fn users(&self) -> Result<Vec<User>, Error> {
        self.read(async |session| Ok(session.users().list_users(v1::ListUsersRequest {}).await?.into_inner().users))
    }

    pub fn disable_user(&self, name: &str) -> Result<User, Error> {
        let request = v1::DisableUserRequest { name: name.into() };
        self.write(async |session| Ok(session.users().disable_user(request.clone()).await?.into_inner()))
    }

    /// For the caller, unless a user is named. `replace` revokes their other tokens.
    pub fn add_token(
        &self,
        user: Option<&str>,
        lifetime: Option<Duration>,
        replace: bool,
    ) -> Result<IssuedToken, Error> {
        let request = v1::AddTokenRequest { user: or_empty(user), lifetime_ms: lifetime.map(in_ms), replace };
        self.write(async |session| Ok(session.users().add_token(request.clone()).await?.into_inner()))
    }

    /// One user's, or all that the caller may see. Those that have ended come only with `all`.
    pub fn tokens(&self, user: Option<&str>, all: bool) -> Result<Vec<Token>, Error> {
        let request = v1::ListTokensRequest { user: or_empty(user), all };
        self.read(async |session| collect(session.users().list_tokens(request.clone()).await?).await)
    }

    /// Gives the successor of the token with this id, or of this client's. The old one works until the overlap ends.
    pub fn rotate_token(
        &self,
        id: Option<&str>,
        lifetime: Option<Duration>,
        overlap: Duration,
    ) -> Result<IssuedToken, Error> {
        let request =
            v1::RotateTokenRequest { id: or_empty(id), lifetime_ms: lifetime.map(in_ms), overlap_ms: in_ms(overlap) };
        self.write(async |session| Ok(session.users().rotate_token(request.clone()).await?.into_inner()))
    }

    pub fn revoke_token(&self, id: &str) -> Result<Token, Error> {
        let request = v1::RevokeTokenRequest { id: id.into() };
        self.write(async |session| Ok(session.users().revoke_token(request.clone()).await?.into_inner()))
    }

    /// Replaces an admin's tokens. This client's token must be a recovery key that lies in the server's data folder.
    pub fn recover_admin(&self, name: &str) -> Result<IssuedToken, Error> {
        let request = v1::RecoverAdminRequest { user: name.into() };
        self.write(async |session| Ok(session.recovery().recover_admin(request.clone()).await?.into_inner()))
    }
}

fn in_ms(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

fn or_empty(name: Option<&str>) -> String {
    name.unwrap_or_default().into()
}
