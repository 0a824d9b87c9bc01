//! The answers to one kind of question to the server. Nobody waits for them: an old one serves until the new has come.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use crate::limits::{FAILURE_LIFE, MAX_ANSWERS};

/// `None` until the server has first answered or failed.
pub type Answer<T> = Option<Result<T, String>>;

#[derive(Clone)]
pub struct Answers<T> {
    entries: Arc<Mutex<HashMap<String, Entry<T>>>>,
    life: Duration,
}

struct Entry<T> {
    answer: Answer<T>,
    /// When to ask again; `None` while the question is on its way.
    expires: Option<Instant>,
}

impl<T: Clone> Answers<T> {
    pub fn new(life: Duration) -> Answers<T> {
        Answers { entries: Arc::default(), life }
    }

    /// What is known, and whether the caller must now have the server asked.
    pub fn get(&self, key: &str) -> (Answer<T>, bool) {
        let (mut entries, now) = (self.lock(), Instant::now());
        if let Some(entry) = entries.get_mut(key) {
            return (entry.answer.clone(), entry.expires.take_if(|expires| *expires <= now).is_some());
        }
        if entries.len() >= MAX_ANSWERS {
            entries.retain(|_, entry| entry.expires.is_none_or(|expires| expires > now));
        }
        entries.insert(key.to_owned(), Entry { answer: None, expires: None });
        (None, true)
    }

    pub fn has(&self, key: &str) -> bool {
        self.lock().get(key).is_some_and(|entry| matches!(entry.answer, Some(Ok(_))))
    }

    /// A failure does not replace what the server said before, so work goes on when it drops out of reach.
    pub fn set(&self, key: &str, answer: Result<T, String>) {
        let expires = Some(Instant::now() + if answer.is_ok() { self.life } else { FAILURE_LIFE });
        let mut entries = self.lock();
        let old = entries.remove(key).and_then(|entry| entry.answer).filter(|old| old.is_ok() && answer.is_err());
        entries.insert(key.to_owned(), Entry { answer: old.or(Some(answer)), expires });
    }

    pub fn expire(&self) {
        self.lock().values_mut().flat_map(|entry| &mut entry.expires).for_each(|expires| *expires = Instant::now());
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Entry<T>>> {
        self.entries.lock()
    }
}
