//! What the calls on tokens share, and the `Recovery` service.

use argot_migrations::current::*;
use argot_proto::v1;
use argot_proto::v1::recovery_server::Recovery;
use argot_proto::v1::token::State;
use tonic::{Request, Response};

use super::pages::{Replies, each};
use super::{Reply, Service};
use crate::access::{Access, bearer, new_token};
use crate::error::{Error, Result, blocking};
use crate::limits::MAX_TOKEN_LIFETIME;
use crate::machine::{Refusal, all_tokens, find_user, tokens_of};
use crate::raft::now_unix_ms;
use crate::store::Index;
use crate::{names, recovery_key};

#[tonic::async_trait]
impl Recovery for Service {
    async fn recover_admin(&self, request: Request<v1::RecoverAdminRequest>) -> Reply<v1::IssuedToken> {
        let key = bearer(request.metadata().get("authorization").and_then(|value| value.to_str().ok()))?;
        if !recovery_key::file(&self.store.folder, key).exists() {
            let advice = "that is not this server's data folder; set ARGOT_SERVER to the node that has it";
            return Err(Error::Unauthenticated(advice).into());
        }
        let (name, users) = (names::user_name(&request.get_ref().user)?, self.index().scan(&keys::users()));
        let users = blocking(|| users.collect::<Result<Vec<_>>>()).await?.into_iter();
        let admins = Vec::from_iter(users.filter(|it| Access::ManageUsers.check(it).is_ok()).map(|it| it.name.0));
        if !admins.contains(&name.0) {
            return Err(
                Error::NotFound(format!("{name} is no enabled admin; name one of {}", admins.join(", "))).into()
            );
        }
        let (token, hash) = new_token()?;
        Ok(Response::new(self.issue(&name, Action::Token(TokenAction::Recover(hash)), token).await?))
    }
}

impl Service {
    /// Proposes an action that makes `token`.
    pub(super) async fn issue(&self, actor: &UserName, action: Action, token: String) -> Result<v1::IssuedToken> {
        self.cluster.propose(actor, Vec::new(), action).await?;
        Ok(v1::IssuedToken { details: Some(self.describe_token(Hash::of(token.as_bytes()))?), token })
    }

    pub(super) fn find_token(&self, id: &str) -> Result<Hash> {
        // It is not quoted, as it may well be the token itself.
        let bad = || Error::BadInput("a token's id is 12 hexadecimal digits; `argot token list` shows them".into());
        let id = TokenId::from_hex(id.trim()).ok_or_else(bad)?;
        let key = self.index().keys(&keys::tokens_named(id)).next().transpose()?;
        Ok(key.and_then(|key| keys::hash_at_end(&key)).ok_or(Refusal::NoSuchToken(id))?)
    }

    pub(super) fn describe_token(&self, hash: Hash) -> Result<v1::Token> {
        let token = self.index().get(&keys::token(hash))?.ok_or(Refusal::NoSuchToken(TokenId::of(hash)))?;
        describe(self.index(), hash, token)
    }

    /// By user, and then oldest first.
    pub(super) async fn tokens(&self, caller: User, request: v1::ListTokensRequest) -> Result<Replies<v1::Token>> {
        let (store, as_admin) = (self.store.clone(), Access::ManageUsers.check(&caller));
        let user = match (!request.user.is_empty()).then(|| names::user_name(&request.user)).transpose()? {
            None => as_admin.is_err().then_some(caller.name),
            Some(user) if user == caller.name => Some(user),
            Some(user) => as_admin.map(|()| Some(user))?,
        };
        let list = move || {
            let index = &store.index;
            let tokens = match user {
                Some(user) => tokens_of(index, &find_user(index, &user)?.name)?,
                None => all_tokens(index)?,
            };
            let mut listed =
                tokens.into_iter().map(|(hash, it)| describe(index, hash, it)).collect::<Result<Vec<_>>>()?;
            listed.retain(|token| request.all || matches!(token.state(), State::Active | State::Retiring));
            listed.sort_by(|one, other| (&one.user, one.created_unix_ms).cmp(&(&other.user, other.created_unix_ms)));
            Ok(listed)
        };
        Ok(each(blocking(list).await?.into_iter().map(Ok)))
    }
}

/// A new token, and what a command holds of it.
pub(super) fn draw(lifetime_ms: Option<u64>) -> Result<(String, NewToken)> {
    if lifetime_ms == Some(0) {
        return Err(Error::BadInput("a token with no lifetime would never work; give it one, or leave it out".into()));
    }
    let (token, hash) = new_token()?;
    Ok((token, NewToken { hash, lifetime_ms: lifetime_ms.map(within_lifetime).transpose()? }))
}

pub(super) fn within_lifetime(duration_ms: u64) -> Result<u64> {
    let too_long = || Error::BadInput("a lifetime or an overlap is at most 100 years; give a shorter one".into());
    Some(duration_ms).filter(|ms| u128::from(*ms) <= MAX_TOKEN_LIFETIME.as_millis()).ok_or_else(too_long)
}

fn describe(index: &Index, hash: Hash, Token { user, created_unix_ms, terms }: Token) -> Result<v1::Token> {
    let state = match (terms.state, terms.is_live(now_unix_ms)) {
        (_, true) if index.require(&keys::user(&user))?.disabled => State::Disabled,
        (TokenState::Active, true) => State::Active,
        (TokenState::Active, false) => State::Expired,
        (TokenState::Retiring, true) => State::Retiring,
        (TokenState::Retiring | TokenState::Rotated, _) => State::Rotated,
        (TokenState::Revoked, _) => State::Revoked,
    };
    let (made_by, made_with) = terms.maker.map(|(user, id)| (user.0, id.to_string())).unwrap_or_default();
    let (id, expires_unix_ms) = (TokenId::of(hash).to_string(), terms.expires_unix_ms);
    Ok(v1::Token { id, user: user.0, state: state.into(), created_unix_ms, expires_unix_ms, made_by, made_with })
}
