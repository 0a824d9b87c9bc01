//! What is wrong, or looks mistaken, in a well-formed policy, given the users and scripts that there are.

use argot_migrations::current::{UserName, keys};
use argot_proto::POLICY_PATH;
use argot_proto::v1::Problem;
use argot_vm::Diagnostic;

use super::{Policy, Word, patterns};
use crate::access::Access;
use crate::error::Result;
use crate::limits::MAX_PROBLEMS;
use crate::names;
use crate::store::{Index, Store};
use crate::view::View;

impl Policy {
    /// The names that do not mean what they seem to. A misspelt owner would be anybody whom an admin later gave that name.
    pub fn misnamed(&self, index: &Index) -> Result<Vec<Problem>> {
        let mut faults = Vec::new();
        let is_user = |word: &Word| index.get(&keys::user(&UserName(word.text.clone()))).map(|user| user.is_some());
        for group in &self.groups {
            if is_user(group)? {
                faults.push(group.fault(format!("{} is a user's name", group.text), "give the group another"));
            }
        }
        for user in &self.users {
            if !is_user(user)? {
                let message = format!("there is no user or group {}", user.text);
                faults.push(user.fault(message, "check the name, or have an admin add the user first"));
            }
        }
        Ok(self.problems(&faults))
    }

    /// Why this cannot become prod's policy.
    pub fn faults(&self, index: &Index) -> Result<Vec<Problem>> {
        Ok([self.misnamed(index)?, self.problems(&self.unsatisfiable(index)?)].concat())
    }

    fn unsatisfiable(&self, index: &Index) -> Result<Vec<Diagnostic>> {
        let mut faults = Vec::new();
        for rule in &self.rules {
            let (needed, able) = (rule.needed(), rule.able_owners(index)?.len());
            if able < needed {
                let message = format!("this rule needs {needed} of its owners, and {able} can approve");
                faults.push(rule.place.fault(message, "only enabled users with the reviewer role can"));
            }
        }
        Ok(faults)
    }

    /// Reads only the pattern's folder, and that only up to the first match.
    fn matches_any(&self, index: &Index, view: &View, pattern: usize) -> Result<bool> {
        let scope = patterns::scope(&self.patterns[pattern].word.text);
        let (prod, changes) = (keys::prod(), view.list(index, scope.as_deref(), true)?);
        let in_prod = index.scan_within(&prod, scope.as_deref()).map(|version| version.map(|version| version.path));
        for path in changes.into_values().map(|entry| Ok(entry.path)).chain(in_prod) {
            let path = path?;
            if self.matcher.matches(&path).contains(&pattern) && view.find_file(index, &path.key)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// What looks mistaken in a view's policy. None of it stops a promotion.
pub fn warnings(store: &Store, view: &View) -> Result<Vec<Problem>> {
    let (index, mut doubts) = (&store.index, Vec::new());
    let Ok(policy) = Policy::of(store, view)? else { return Ok(Vec::new()) };
    for (number, pattern) in policy.patterns.iter().enumerate() {
        if doubts.len() < MAX_PROBLEMS && !policy.matches_any(index, view, number)? {
            let message = format!("{} matches nothing", names::printable(&pattern.word.text));
            doubts.push(pattern.word.fault(message, "check its spelling; patterns count from the root"));
        }
    }
    for rule in &policy.rules {
        if rule.approvals == 0 {
            doubts.push(rule.place.fault("0 approvals count as 1".into(), "every change needs an approval"));
        }
        for name in &rule.members {
            if index.get(&keys::user(name))?.is_some_and(|user| Access::Approve.check(&user).is_err()) {
                let message = format!("{name} is an owner who cannot approve");
                doubts.push(rule.place.fault(message, "only enabled users with the reviewer role can"));
            }
        }
    }
    if let Some(rule) = policy.rules.first().filter(|_| policy.matcher.matches(&names::policy_path()).is_empty()) {
        let message = format!("no rule covers {POLICY_PATH}, so any reviewer can approve a change to these rules");
        doubts.push(rule.place.fault(message, "add a rule with `paths = [\"policy.toml\"]`"));
    }
    let soften =
        |problem: Problem| Problem { rendered: problem.rendered.replacen(" error: ", " warning: ", 1), ..problem };
    Ok(doubts.chunks(1).take(MAX_PROBLEMS).flat_map(|doubt| policy.problems(doubt)).map(soften).collect())
}
