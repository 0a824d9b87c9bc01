//! Who is signed in. Sessions live in this process alone, so a restart signs everybody out.
//!
//! A session stands for the token that began it, and that token is checked again at each request. Each user has a few
//! sessions at most, so nobody's signing in can end somebody else's.

use std::collections::{HashMap, VecDeque};
use std::time::SystemTime;

use argot_migrations::current::{Hash, UserName};
use parking_lot::Mutex;

use crate::access::random;
use crate::error::Result;
use crate::limits::{MAX_SESSIONS_PER_USER, SESSION_LIFETIME};

#[derive(Default)]
pub struct Sessions(Mutex<HashMap<UserName, VecDeque<Session>>>);

/// What a browser's cookie holds: a user's name, and 256 random bits. Before sign-in it has no name.
#[derive(Clone)]
pub struct Secret(pub String);

struct Session {
    secret: Hash,
    token: Hash,
    ends: SystemTime,
}

impl Sessions {
    pub fn begin(&self, user: &UserName, token: Hash, now: SystemTime) -> Result<Secret> {
        let (secret, mut users) = (Secret::new(&user.0)?, self.0.lock());
        let sessions = users.entry(user.clone()).or_default();
        if sessions.len() == MAX_SESSIONS_PER_USER {
            sessions.pop_front();
        }
        sessions.push_back(Session { secret: secret.hash(), token, ends: now + SESSION_LIFETIME });
        Ok(secret)
    }

    /// The hash of the token that a live session stands for.
    pub fn token(&self, secret: &Secret, now: SystemTime) -> Option<Hash> {
        let (hash, users) = (secret.hash(), self.0.lock());
        let session = users.get(&secret.user())?.iter().find(|session| session.secret == hash)?;
        (now < session.ends).then_some(session.token)
    }

    pub fn end(&self, secret: &Secret) {
        if let Some(sessions) = self.0.lock().get_mut(&secret.user()) {
            sessions.retain(|session| session.secret != secret.hash());
        }
    }
}

impl Secret {
    pub fn new(user: &str) -> Result<Secret> {
        Ok(Secret(format!("{user}:{}", Hash(random()?))))
    }

    /// What each form carries, to show that it came from a page of this browser. It compares in constant time.
    pub fn csrf_token(&self) -> blake3::Hash {
        blake3::derive_key("argot web form", self.0.as_bytes()).into()
    }

    fn user(&self) -> UserName {
        UserName(self.0.split(':').next().unwrap_or_default().to_owned())
    }

    fn hash(&self) -> Hash {
        Hash::of(self.0.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_session_expires() {
        let (sessions, token, now) = (Sessions::default(), Hash::of(b"token"), SystemTime::now());
        let secret = sessions.begin(&UserName("rae".into()), token, now).unwrap();
        assert_eq!(sessions.token(&secret, now + SESSION_LIFETIME - Duration::from_secs(1)), Some(token));
        assert_eq!(sessions.token(&secret, now + SESSION_LIFETIME), None);
    }
}
