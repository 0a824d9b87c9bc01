//! Users and their tokens.
//!
//! No token outlives the one that it was made with, so a thief cannot stretch one. Some enabled admin therefore always
//! keeps a token that does not expire. And nobody gets a token for another person without ending that person's own, so
//! an admin cannot approve in a reviewer's name unnoticed.

use argot_migrations::current::*;

use super::{Refusal, Step, find_user};
use crate::access::{Access, holder};
use crate::error::Result;
use crate::limits::MAX_TOKENS_PER_USER;
use crate::store::Index;

type Tokens = Vec<(Hash, Token)>;

/// Oldest first.
pub fn tokens_of(index: &Index, user: &UserName) -> Result<Tokens> {
    match index.get(&keys::tokens_of(user))? {
        Some(hashes) => rows(index, hashes),
        None => Ok(all_tokens(index)?.into_iter().filter(|(_, token)| token.user == *user).collect()),
    }
}

pub fn all_tokens(index: &Index) -> Result<Tokens> {
    let keys = index.keys(&keys::tokens()).collect::<Result<Vec<_>>>()?;
    rows(index, keys.iter().filter_map(|key| keys::hash_at_end(key)))
}

/// A reader may find that one has just made room for another.
fn rows(index: &Index, hashes: impl IntoIterator<Item = Hash>) -> Result<Tokens> {
    let row = |hash| index.get(&keys::token(hash)).map(|token| Some((hash, token?))).transpose();
    hashes.into_iter().filter_map(row).collect()
}

impl Step<'_> {
    pub(super) fn check_token(&mut self) -> Result<()> {
        if let Action::WithToken { token, .. } = self.command.action {
            self.signer = Some((token, holder(self.index, token, || self.command.at_unix_ms)?.1));
        }
        Ok(())
    }

    /// For whatever gives out a secret that never expires.
    pub(super) fn require_lasting_token(&self) -> Result<()> {
        self.expiry(None, None)?.map_or(Ok(()), |end| Err(Refusal::Outliving(end).into()))
    }

    pub(super) fn change_tokens(&mut self, action: &TokenAction) -> Result<()> {
        match *action {
            TokenAction::AddUser { ref name, role, new } => self.add_user(name, role, new),
            TokenAction::Add { ref user, new, replace } => self.add_token(user, new, replace),
            TokenAction::Rotate { old, new, overlap_ms } => self.rotate_token(old, new, overlap_ms),
            TokenAction::Revoke(hash) => self.revoke_token(hash),
            TokenAction::Recover(hash) => {
                let admin = &self.command.actor;
                let mut tokens = tokens_of(self.index, admin)?;
                let revoked = self.revoke_all(&mut tokens);
                self.put_token(admin, tokens, hash, None)?;
                self.audit_token(admin, hash, TokenEvent::Recovered { revoked })
            }
        }
    }

    pub(super) fn add_user(&mut self, name: &UserName, role: Role, new: NewToken) -> Result<()> {
        if self.index.get(&keys::user(name))?.is_some() {
            return Err(Refusal::UserExists(name.clone()).into());
        }
        let user = User { name: name.clone(), role, disabled: false, created_unix_ms: self.command.at_unix_ms };
        self.batch.together.put(&keys::user(name), &user);
        self.audit(Event::UserAdded { name: name.clone(), role })?;
        let expires_unix_ms = self.expiry(new.lifetime_ms, None)?;
        self.put_token(name, Vec::new(), new.hash, expires_unix_ms)?;
        match expires_unix_ms {
            Some(_) => self.audit_token(name, new.hash, TokenEvent::Added { expires_unix_ms, revoked: Vec::new() }),
            None => Ok(()),
        }
    }

    pub(super) fn disable_user(&mut self, name: &UserName) -> Result<()> {
        if *name == self.command.actor {
            return Err(Refusal::DisablingSelf.into());
        }
        let user = find_user(self.index, name)?;
        if user.disabled {
            return Ok(());
        }
        self.keep_an_admin(&user, None)?;
        self.batch.together.put(&keys::user(name), &User { disabled: true, ..user });
        self.audit(Event::UserDisabled { name: name.clone() })
    }

    fn add_token(&mut self, name: &UserName, new: NewToken, replace: bool) -> Result<()> {
        let user = self.managed_user(name)?;
        if user.disabled {
            return Err(Refusal::StaysDisabled(user.name).into());
        }
        if self.is_other_person(&user) && !replace {
            return Err(Refusal::OtherPerson(user.name).into());
        }
        let (mut tokens, expires_unix_ms) = (tokens_of(self.index, name)?, self.expiry(new.lifetime_ms, None)?);
        if replace && expires_unix_ms.is_some() {
            self.keep_an_admin(&user, None)?;
        }
        let revoked = if replace { self.revoke_all(&mut tokens) } else { Vec::new() };
        self.put_token(name, tokens, new.hash, expires_unix_ms)?;
        self.audit_token(name, new.hash, TokenEvent::Added { expires_unix_ms, revoked })
    }

    fn rotate_token(&mut self, hash: Hash, new: NewToken, overlap_ms: u64) -> Result<()> {
        let ((user, mut old), now) = (self.managed_token(hash)?, self.command.at_unix_ms);
        if self.is_other_person(&user) {
            return Err(Refusal::OtherPerson(user.name).into());
        }
        if user.disabled || old.terms.state != TokenState::Active || !old.terms.is_live(|| now) {
            return Err(Refusal::NotRotatable(TokenId::of(hash)).into());
        }
        let same_lifetime = old.terms.expires_unix_ms.map(|end| now.saturating_add(end - old.created_unix_ms));
        let expires_unix_ms = self.expiry(new.lifetime_ms, same_lifetime)?;
        if expires_unix_ms.is_some() {
            self.keep_an_admin(&user, Some(hash))?;
        }
        let old_ends_unix_ms =
            now.saturating_add_unsigned(overlap_ms).min(old.terms.expires_unix_ms.unwrap_or(i64::MAX));
        old.terms.state = if overlap_ms == 0 { TokenState::Rotated } else { TokenState::Retiring };
        old.terms.expires_unix_ms = Some(old_ends_unix_ms);
        self.batch.together.put(&keys::token(hash), &old);
        let mut tokens = tokens_of(self.index, &user.name)?;
        tokens.iter_mut().filter(|(other, _)| *other == hash).for_each(|(_, token)| token.clone_from(&old));
        self.put_token(&user.name, tokens, new.hash, expires_unix_ms)?;
        let event = TokenEvent::Rotated { expires_unix_ms, old: TokenId::of(hash), old_ends_unix_ms };
        self.audit_token(&user.name, new.hash, event)
    }

    fn revoke_token(&mut self, hash: Hash) -> Result<()> {
        let (user, token) = self.managed_token(hash)?;
        self.keep_an_admin(&user, Some(hash))?;
        if self.revoke_all(&mut [(hash, token)]).is_empty() {
            return Ok(());
        }
        self.audit_token(&user.name, hash, TokenEvent::Revoked)
    }

    /// Gives those that still worked.
    fn revoke_all(&mut self, tokens: &mut [(Hash, Token)]) -> Vec<TokenId> {
        let live = tokens.iter_mut().filter(|(_, token)| token.terms.is_live(|| self.command.at_unix_ms));
        let revoke = |(hash, token): &mut (Hash, Token)| {
            token.terms.state = TokenState::Revoked;
            self.batch.together.put(&keys::token(*hash), token);
            TokenId::of(*hash)
        };
        live.map(revoke).collect()
    }

    /// When a new token expires: after the lifetime that was asked for, or else by default, and never after the signer.
    fn expiry(&self, lifetime_ms: Option<u64>, default: Option<i64>) -> Result<Option<i64>> {
        let latest = self.signer.as_ref().and_then(|(_, token)| token.terms.expires_unix_ms);
        match (lifetime_ms.map(|lifetime| self.command.at_unix_ms.saturating_add_unsigned(lifetime)), latest) {
            (Some(asked), Some(latest)) if asked > latest => Err(Refusal::Outliving(latest).into()),
            (Some(asked), _) => Ok(Some(asked)),
            (None, _) => Ok(default.into_iter().chain(latest).min()),
        }
    }

    /// Adds one to the user's `tokens`.
    fn put_token(
        &mut self,
        user: &UserName,
        mut tokens: Tokens,
        hash: Hash,
        expires_unix_ms: Option<i64>,
    ) -> Result<()> {
        let now = self.command.at_unix_ms;
        if self.index.first(&keys::tokens_named(TokenId::of(hash)))?.is_some() {
            return Err(Refusal::Superseded.into());
        }
        if tokens.len() >= MAX_TOKENS_PER_USER {
            let ended = tokens.iter().position(|(_, token)| !token.terms.is_live(|| now));
            let (oldest, _) = tokens.remove(ended.ok_or_else(|| Refusal::TooManyTokens(user.clone()))?);
            self.batch.together.remove(&keys::token(oldest));
        }
        let maker = self.signer.as_ref().map(|(hash, token)| (token.user.clone(), TokenId::of(*hash)));
        // A command that format 1 has too must write what it wrote there.
        let is_listed = maker.is_some() || !tokens.is_empty();
        let terms = Terms { expires_unix_ms, state: TokenState::Active, maker };
        self.batch.together.put(&keys::token(hash), &Token { user: user.clone(), created_unix_ms: now, terms });
        if is_listed {
            let hashes = tokens.iter().map(|(hash, _)| *hash).chain([hash]).collect();
            self.batch.together.put(&keys::tokens_of(user), &hashes);
        }
        Ok(())
    }

    /// Refuses to end one token of `user`, or all, unless some admin would still have one that does not expire.
    fn keep_an_admin(&self, user: &User, ending: Option<Hash>) -> Result<()> {
        if user.role != Role::Admin {
            return Ok(());
        }
        for admin in self.index.scan(&keys::users()) {
            let admin = admin?;
            let stays = |(hash, token): &(Hash, Token)| {
                token.terms.is_lasting() && (admin.name != user.name || ending.is_some_and(|ending| ending != *hash))
            };
            if Access::ManageUsers.check(&admin).is_ok() && tokens_of(self.index, &admin.name)?.iter().any(stays) {
                return Ok(());
            }
        }
        Err(Refusal::LastAdminToken.into())
    }

    /// The actor, or anybody if that is an admin.
    fn managed_user(&self, name: &UserName) -> Result<User> {
        if *name != self.command.actor {
            Access::ManageUsers.check(&find_user(self.index, &self.command.actor)?)?;
        }
        find_user(self.index, name)
    }

    fn managed_token(&self, hash: Hash) -> Result<(User, Token)> {
        let token = self.index.get(&keys::token(hash))?.ok_or(Refusal::NoSuchToken(TokenId::of(hash)))?;
        Ok((self.managed_user(&token.user)?, token))
    }

    fn is_other_person(&self, user: &User) -> bool {
        user.name != self.command.actor && Access::KeepTokens.check(user).is_ok()
    }

    fn audit_token(&mut self, user: &UserName, hash: Hash, event: TokenEvent) -> Result<()> {
        self.audit(Event::Token { user: user.clone(), id: TokenId::of(hash), event })
    }
}
