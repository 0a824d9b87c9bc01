//! Reads `policy.toml`. Whatever is not understood makes the whole file invalid, as a skipped rule would guard nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use argot_migrations::current::UserName;
use argot_proto::POLICY_PATH;
use argot_proto::v1::Problem;
use argot_vm::{Diagnostic, normalise};
use serde::Deserialize;
use toml::Spanned;

use super::patterns::{self, Matcher};
use super::{Pattern, Policy, Rule, Word};
use crate::limits::{MAX_POLICY_BYTES, MAX_POLICY_OWNERS};
use crate::names;
use crate::units::{file_problem, problems};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    groups: BTreeMap<Spanned<String>, Names>,
    #[serde(default)]
    rule: Vec<Spanned<RuleTable>>,
    rollback: Option<RollbackTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleTable {
    paths: Vec<Spanned<String>>,
    #[serde(default)]
    owners: Names,
    approvals: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RollbackTable {
    users: Names,
}

type Names = Vec<Spanned<String>>;

impl Policy {
    pub fn parse(text: &str) -> Result<Policy, Vec<Problem>> {
        if text.len() > MAX_POLICY_BYTES {
            let message = format!("a policy has at most {} MiB; name folders, not scripts", MAX_POLICY_BYTES >> 20);
            return Err(vec![file_problem(POLICY_PATH, message)]);
        }
        let text = normalise(text);
        let mut reader = Reader {
            text: &text,
            line_starts: [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect(),
            last_place: (0, 0),
            policy: Policy::default(),
            members: BTreeMap::new(),
            expanded: 0,
        };
        match reader.read() {
            Ok(()) => Ok(Policy { text: text.to_string(), ..reader.policy }),
            Err(fault) => Err(problems(POLICY_PATH, Some(&text), &[fault])),
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    line_starts: Vec<usize>,
    /// The offset and column of the last word, so that the words of one long line are not each counted from its start.
    last_place: (usize, usize),
    policy: Policy,
    /// Of each group.
    members: BTreeMap<UserName, BTreeSet<UserName>>,
    /// How many users the groups have stood for so far.
    expanded: usize,
}

impl Reader<'_> {
    fn read(&mut self) -> Result<(), Diagnostic> {
        let file: File = toml::from_str(self.text).map_err(|error| {
            let help = "a policy holds `[groups]`, `[[rule]]` tables with `paths`, `owners` and `approvals`, and \
                        `[rollback]` with `users`";
            self.word("", error.span().unwrap_or(0..0)).fault(error.message().to_owned(), help)
        })?;
        for group in file.groups.keys() {
            let (word, name) = self.name(group)?;
            if self.members.insert(name, BTreeSet::new()).is_some() {
                return Err(word.fault("this group is defined twice".into(), "names ignore letter case"));
            }
            self.policy.groups.push(word);
        }
        for (group, members) in &file.groups {
            let members = members.iter().map(|member| self.member(member)).collect::<Result<_, _>>()?;
            let (_, name) = self.name(group)?;
            self.members.insert(name, members);
        }
        file.rule.iter().try_for_each(|rule| self.rule(rule))?;
        if let Some(rollback) = &file.rollback {
            self.policy.rollback_users = self.people(&rollback.users)?;
        }
        let patterns = self.policy.patterns.iter().map(|pattern| &pattern.word.text[..]);
        self.policy.matcher = Matcher::new(patterns).map_err(|error| {
            self.word("", 0..0).fault(format!("the patterns cannot be used: {error}"), "write fewer with a `*` inside")
        })?;
        Ok(())
    }

    fn rule(&mut self, table: &Spanned<RuleTable>) -> Result<(), Diagnostic> {
        let (place, table) = (self.word("[[rule]]", table.span()), table.get_ref());
        if table.paths.is_empty() {
            return Err(place.fault("this rule has no paths".into(), "write `paths = [\"**\"]` for all of prod"));
        }
        for pattern in &table.paths {
            let word = self.word(pattern.get_ref(), pattern.span());
            patterns::check(&word.text).map_err(|message| word.fault(message, "write a pattern such as `risk/**`"))?;
            self.policy.patterns.push(Pattern { word, rule: self.policy.rules.len() });
        }
        let written = |list: &Names| list.iter().map(|item| item.get_ref().clone()).collect();
        let rule = Rule {
            place,
            patterns: written(&table.paths),
            owners: written(&table.owners),
            members: self.people(&table.owners)?,
            approvals: table.approvals.unwrap_or(1),
        };
        if !rule.owners.is_empty() && rule.members.len() < rule.needed() {
            let message = format!("this rule needs {} of its {} owners", rule.needed(), rule.members.len());
            return Err(rule.place.fault(message, "name more owners, or ask for fewer approvals"));
        }
        self.policy.rules.push(rule);
        Ok(())
    }

    /// The users that a list of users and groups stands for.
    fn people(&mut self, list: &Names) -> Result<BTreeSet<UserName>, Diagnostic> {
        let mut people = BTreeSet::new();
        for item in list {
            let (word, name) = self.name(item)?;
            let Some(members) = self.members.get(&name) else {
                self.policy.users.push(word);
                people.insert(name);
                continue;
            };
            self.expanded += members.len();
            if self.expanded > MAX_POLICY_OWNERS {
                let message = format!("the rules have more than {MAX_POLICY_OWNERS} owners in all");
                return Err(word.fault(message, "give one rule several paths"));
            }
            people.extend(members.iter().cloned());
        }
        Ok(people)
    }

    fn member(&mut self, item: &Spanned<String>) -> Result<UserName, Diagnostic> {
        let (word, name) = self.name(item)?;
        if self.members.contains_key(&name) {
            return Err(word.fault("a group cannot hold a group".into(), "list its users here"));
        }
        self.policy.users.push(word);
        Ok(name)
    }

    /// The word holds the name in its stored form.
    fn name(&mut self, item: &Spanned<String>) -> Result<(Word, UserName), Diagnostic> {
        let text = item.get_ref().strip_prefix('@').unwrap_or(item.get_ref());
        let word = self.word(text, item.span());
        let name = names::user_name(text).map_err(|error| word.fault(error.to_string(), "groups are named alike"))?;
        Ok((Word { text: name.0.clone(), ..word }, name))
    }

    fn word(&mut self, text: &str, span: Range<usize>) -> Word {
        let at = self.text.floor_char_boundary(span.start);
        let at = at + usize::from(!text.is_empty() && self.text[at..].starts_with(['"', '\'']));
        let line = self.line_starts.partition_point(|&start| start <= at);
        let start = self.line_starts[line - 1];
        let (from, column) =
            Some(self.last_place).filter(|(last, _)| (start..=at).contains(last)).unwrap_or((start, 0));
        self.last_place = (at, column + self.text[from..at].chars().count());
        Word { text: text.to_owned(), line: line as u32, column: self.last_place.1 as u32 + 1 }
    }
}
