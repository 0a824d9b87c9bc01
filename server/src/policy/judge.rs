//! What the policy asks of a set of changed paths, and whether some approvals give it.

use std::collections::{BTreeMap, BTreeSet};

use argot_migrations::current::{Path, UserName, keys};
use argot_proto::POLICY_PATH;
use argot_proto::v1::Requirement;

use super::{Policy, Rule, Word};
use crate::access::Access;
use crate::error::Result;
use crate::limits::MAX_LISTED;
use crate::store::Index;

/// Who has had a say in a change.
#[derive(Default)]
pub struct Approvals {
    /// Those whose approval counts.
    pub approvers: Vec<UserName>,
    pub contributors: Vec<UserName>,
    /// The change is in prod already.
    pub is_follow_up: bool,
    /// Spares the search for every candidate, where only this one matters.
    pub only_candidate: Option<UserName>,
}

/// The rule for paths that no other covers.
static ANY_REVIEWER: Rule = Rule {
    place: Word { text: String::new(), line: 0, column: 0 },
    patterns: Vec::new(),
    owners: Vec::new(),
    members: BTreeSet::new(),
    approvals: 1,
};

/// How many other reviewers stand in for an owner, where the policy or a follow-up would otherwise be stuck for ever.
const STAND_INS: usize = 2;

impl Policy {
    /// One for each rule that covers any of the paths. The change may be promoted when all are met.
    pub fn requirements(&self, index: &Index, paths: &[Path], approvals: &Approvals) -> Result<Vec<Requirement>> {
        let mends_policy = matches!(paths, [only] if only.key == POLICY_PATH);
        let judge = |(rule, paths): (&Rule, Vec<&Path>)| rule.judge(index, &paths, approvals, mends_policy);
        self.cover(paths).map(judge).collect()
    }

    /// What each rule asks of any change.
    pub fn all_requirements(&self, index: &Index) -> Result<Vec<Requirement>> {
        let rules = self.rules.iter().chain([&ANY_REVIEWER]);
        rules.map(|rule| rule.judge(index, &[], &Approvals::default(), false)).collect()
    }

    /// Whether a reviewer owns some of the paths, and all that the rejecter owns. Paths without owners are everybody's.
    pub fn may_dismiss(&self, paths: &[Path], reviewer: &UserName, rejecter: &UserName) -> bool {
        let owned: Vec<_> = self.cover(paths).map(|(rule, _)| &rule.members).filter(|all| !all.is_empty()).collect();
        (owned.is_empty() || owned.iter().any(|owners| owners.contains(reviewer)))
            && owned.iter().all(|owners| owners.contains(reviewer) || !owners.contains(rejecter))
    }

    fn cover<'a>(&'a self, paths: &'a [Path]) -> impl Iterator<Item = (&'a Rule, Vec<&'a Path>)> {
        let mut covered = BTreeMap::<_, Vec<_>>::new();
        for path in paths {
            let mut rules: Vec<_> = self.matcher.matches(path).iter().map(|&at| self.patterns[at].rule).collect();
            rules.dedup();
            if rules.is_empty() {
                rules.push(self.rules.len());
            }
            rules.into_iter().for_each(|rule| covered.entry(rule).or_default().push(path));
        }
        covered.into_iter().map(|(rule, paths)| (self.rules.get(rule).unwrap_or(&ANY_REVIEWER), paths))
    }
}

impl Rule {
    /// The owners who can approve. If the rule names none, that is every reviewer.
    pub(super) fn able_owners(&self, index: &Index) -> Result<Vec<UserName>> {
        self.able_among(index, None)
    }

    /// The same, with only `users` looked at if the rule names no owners.
    fn able_among(&self, index: &Index, users: Option<&BTreeSet<UserName>>) -> Result<Vec<UserName>> {
        let users: Result<Vec<_>> = match if self.owners.is_empty() { users } else { Some(&self.members) } {
            None => index.scan(&keys::users()).collect(),
            Some(names) => names.iter().filter_map(|name| index.get(&keys::user(name)).transpose()).collect(),
        };
        Ok(users?.into_iter().filter(|user| Access::Approve.check(user).is_ok()).map(|user| user.name).collect())
    }

    fn judge(&self, index: &Index, paths: &[&Path], approvals: &Approvals, mends_policy: bool) -> Result<Requirement> {
        let Approvals { approvers, contributors, is_follow_up, only_candidate } = approvals;
        let users = only_candidate.as_ref().map(|candidate| approvers.iter().chain([candidate]).cloned().collect());
        let owners = self.able_among(index, users.as_ref())?;
        let gone = self.needed().saturating_sub(match () {
            () if self.owners.is_empty() => self.needed(),
            () if *is_follow_up => owners.iter().filter(|owner| !contributors.contains(owner)).count(),
            () if mends_policy => owners.len(),
            () => self.needed(),
        });
        let (by_owners, by_others): (Vec<_>, Vec<_>) = approvers.iter().partition(|name| owners.contains(name));
        let met = by_owners.len() + (by_others.len() / STAND_INS).min(gone) >= self.needed();
        let counted = if gone > 0 { ANY_REVIEWER.able_among(index, users.as_ref())? } else { owners };
        let (approved_by, mut candidates): (Vec<_>, Vec<_>) =
            counted.into_iter().partition(|name| approvers.contains(name));
        candidates.retain(|name| !contributors.contains(name));
        let mut requirement = Requirement {
            line: self.place.line,
            patterns: self.patterns.clone(),
            paths: paths.iter().take(MAX_LISTED).map(|path| path.spelled.clone()).collect(),
            total_paths: paths.len() as u32,
            owners: self.owners.clone(),
            approvals: self.needed() as u32,
            approved_by: approved_by.into_iter().map(|name| name.0).collect(),
            candidates: candidates.into_iter().map(|name| name.0).collect(),
            met,
            summary: String::new(),
        };
        requirement.summary = summarise(&requirement, gone);
        Ok(requirement)
    }
}

fn summarise(requirement: &Requirement, gone: usize) -> String {
    let Requirement { line, patterns, owners, approvals, approved_by, candidates, met, .. } = requirement;
    let mut text = match line {
        0 => "every change".to_owned(),
        _ => format!("{} ({POLICY_PATH}:{line})", list(patterns)),
    };
    text += &format!(" needs {approvals} approval{} from ", if *approvals == 1 { "" } else { "s" });
    text += &if owners.is_empty() { "any reviewer".to_owned() } else { list(owners) };
    if gone > 0 {
        text += &format!(", with {STAND_INS} other reviewers for each owner who cannot");
    }
    if !approved_by.is_empty() {
        text += &format!("; approved by {}", list(approved_by));
    }
    match (met, approved_by.len() + candidates.len() < *approvals as usize) {
        (true, _) => text,
        (false, true) => text + "; too few of them can approve, as a contributor or a disabled user cannot",
        (false, false) if owners.is_empty() || owners == candidates => text,
        (false, false) => text + "; ask " + &list(candidates),
    }
}

fn list(items: &[String]) -> String {
    match items.split_at_checked(MAX_LISTED) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => items.join(", "),
    }
}
