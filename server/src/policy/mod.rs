//! The policy: who must approve a change to which paths, and who may roll back at once.
//!
//! It is the file `policy.toml` of prod. The state machine reads it, so all that is here is a function of stored state.

mod file;
mod judge;
mod lint;
mod patterns;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use argot_migrations::current::{Hash, Object, UserName};
use argot_proto::POLICY_PATH;
use argot_proto::v1::Problem;
use argot_vm::Diagnostic;
pub use judge::Approvals;
pub use lint::warnings;
use patterns::Matcher;
use quick_cache::sync::Cache;

use crate::error::Result;
use crate::limits::CACHED_POLICIES;
use crate::store::Store;
use crate::units::problems;
use crate::view::View;

/// The default is that of a prod with no policy file.
#[derive(Default)]
pub struct Policy {
    text: String,
    rules: Vec<Rule>,
    groups: Vec<Word>,
    /// Every mention of a user.
    users: Vec<Word>,
    rollback_users: BTreeSet<UserName>,
    /// The patterns of all rules, in order.
    patterns: Vec<Pattern>,
    matcher: Matcher,
}

struct Rule {
    /// Where it begins.
    place: Word,
    patterns: Vec<String>,
    /// Users and groups, as written. None means any reviewer.
    owners: Vec<String>,
    members: BTreeSet<UserName>,
    /// As written, so it may be 0.
    approvals: u32,
}

struct Pattern {
    word: Word,
    rule: usize,
}

/// A piece of the file, and its place.
#[derive(Clone, Default)]
struct Word {
    text: String,
    line: u32,
    column: u32,
}

/// A policy, or why its file is none.
pub type Parsed = Result<Arc<Policy>, Vec<Problem>>;

impl Policy {
    pub fn of(store: &Store, view: &View) -> Result<Parsed> {
        static PARSED: LazyLock<Cache<Hash, Parsed>> = LazyLock::new(|| Cache::new(CACHED_POLICIES));
        let Some(file) = view.find_file(&store.index, POLICY_PATH)? else { return Ok(Ok(Arc::default())) };
        PARSED.get_or_insert_with(&file.source, || Ok(Policy::parse(&store.source(file.source)?).map(Arc::new)))
    }

    pub fn rollback_users(&self) -> &BTreeSet<UserName> {
        &self.rollback_users
    }

    fn problems(&self, diagnostics: &[Diagnostic]) -> Vec<Problem> {
        problems(POLICY_PATH, Some(&self.text), diagnostics)
    }
}

/// A command that reads the policy carries its file, which mends any node's damaged copy. The state machine could neither
/// go on without it nor refuse on one node alone.
pub fn object(store: &Store, view: &View) -> Result<Option<Object>> {
    let Some(hash) = view.find_file(&store.index, POLICY_PATH)?.map(|file| file.source) else { return Ok(None) };
    Ok(Some(Object { hash, zstd: store.blob(hash)?.into_zstd().into() }))
}

impl Rule {
    fn needed(&self) -> usize {
        self.approvals.max(1) as usize
    }
}

impl Word {
    fn fault(&self, message: String, help: &str) -> Diagnostic {
        let length = self.text.chars().count().max(1) as u32;
        Diagnostic { line: self.line, column: self.column, length, message, help: Some(help.to_owned()) }
    }
}
