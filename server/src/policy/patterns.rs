//! Matches paths against the policy's patterns by how they look.
//!
//! A change must meet every rule that covers it, so to match too much is safe and to match too little is not. Both sides
//! are therefore reduced to skeletons (Unicode Technical Standard 39) without letter case, accents or spaces.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use argot_migrations::current::Path;
use argot_proto::file_name;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::names;

#[derive(Default)]
pub struct Matcher {
    globs: GlobSet,
    /// For each glob, the pattern that it was made from.
    patterns: Vec<usize>,
}

/// Why some text is no pattern.
pub fn check(pattern: &str) -> Result<(), String> {
    if let Some(sign) = pattern.chars().find(|sign| "?[]{}!".contains(*sign)) {
        return Err(format!("a pattern's only wildcards are `*` and `**`, and it cannot hold `{sign}`"));
    }
    names::path(trim(pattern)).map(drop).map_err(|error| error.to_string())
}

/// The key of the script or folder that holds all that a checked pattern names. Nothing stands for the root.
pub fn scope(pattern: &str) -> Option<String> {
    let key = names::path(trim(pattern)).ok()?.key;
    match key.split_once('*') {
        Some((start, _)) => start.rsplit_once('/').map(|(folder, _)| folder.to_owned()),
        None => Some(key.strip_suffix(".argot").unwrap_or(&key).to_owned()),
    }
}

impl Matcher {
    pub fn new<'a>(patterns: impl Iterator<Item = &'a str>) -> Result<Matcher, globset::Error> {
        let (mut globs, mut origins) = (GlobSetBuilder::new(), Vec::new());
        for (number, pattern) in patterns.map(trim).enumerate() {
            let key = names::path(pattern).map(|path| path.key).unwrap_or_default();
            for look in looks(&[pattern, &key, &pattern.to_uppercase()]) {
                let glob = globset::escape(&look).replace("[*]", "*");
                // A pattern that names a folder covers all that is in it.
                let below = (!glob.ends_with("/**")).then(|| format!("{glob}/**"));
                for glob in [glob].into_iter().chain(below) {
                    globs.add(GlobBuilder::new(&glob).literal_separator(true).backslash_escape(false).build()?);
                    origins.push(number);
                }
            }
        }
        Ok(Matcher { globs: globs.build()?, patterns: origins })
    }

    /// The numbers of the patterns that cover a path, with or without its file's extension.
    pub fn matches(&self, path: &Path) -> BTreeSet<usize> {
        if self.globs.is_empty() {
            return BTreeSet::new();
        }
        // Every spelling of a path is one script, so it is covered by what any of them looks like.
        let spellings = [&path.spelled, &path.key, &path.key.to_uppercase()].map(|it| [it.clone(), file_name(it)]);
        let looks = looks(&spellings.as_flattened().iter().map(String::as_str).collect::<Vec<_>>());
        looks.iter().flat_map(|look| self.globs.matches(look)).map(|glob| self.patterns[glob]).collect()
    }
}

fn trim(pattern: &str) -> &str {
    pattern.trim_matches('/')
}

/// The skeletons of some spellings. A character that looks like a slash is taken once as one, and once as none.
fn looks(spellings: &[&str]) -> BTreeSet<String> {
    static ASCII: LazyLock<Vec<String>> = LazyLock::new(|| ('\0'..='\x7f').map(skeleton).collect());
    let mut looks = BTreeSet::new();
    for spelling in spellings {
        let mut look = String::new();
        spelling.chars().for_each(|sign| match ASCII.get(sign as usize) {
            Some(skeleton) => look.push_str(skeleton),
            None => look.push_str(&skeleton(sign)),
        });
        looks.insert(look.replace(FALSE_SLASH, "/"));
        looks.insert(look);
    }
    looks
}

const FALSE_SLASH: &str = "\u{2215}";

fn skeleton(sign: char) -> String {
    if "/*".contains(sign) {
        return sign.into();
    }
    // Twice, as a capital's skeleton differs from that of its small letter: `M` is itself, and `m` is `rn`.
    let reduce = |text: String| unicode_security::skeleton(&text).flat_map(char::to_lowercase).collect::<String>();
    let mut text = reduce(reduce(sign.nfkd().collect()));
    text.retain(|sign| !is_combining_mark(sign) && !sign.is_whitespace());
    // `I` is both a capital `i` and a look-alike of `l`.
    text.replace('i', "l").replace('/', FALSE_SLASH)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(pattern: &str, path: &str) -> bool {
        check(pattern).unwrap();
        !Matcher::new([pattern].into_iter()).unwrap().matches(&names::path(path).unwrap()).is_empty()
    }

    #[test]
    fn patterns_cover_scripts_folders_and_file_names() {
        for (pattern, path, expected) in [
            ("**", "a/b", true),
            ("**", "policy.toml", true),
            ("*.toml", "policy.toml", true),
            ("risk/**", "risk/a/b", true),
            ("risk/**", "risky/a", false),
            ("risk/**", "old/risk/a", false),
            ("**/risk/**", "old/risk/a", true),
            ("/risk/", "risk/a/b", true),
            ("risk", "risky", false),
            ("risk/*", "risk/a/b", true),
            ("risk/eod", "risk/eod2", false),
            ("risk/eod.argot", "risk/eod", true),
            ("*/keys", "a/b/keys", false),
            ("*/keys", "5%/keys", true),
            ("*/5%", "6%/5%", true),
            ("lib/*curve*", "lib/yield curves", true),
        ] {
            assert_eq!(covers(pattern, path), expected, "{pattern} on {path}");
        }
    }

    #[test]
    fn look_alikes_are_covered() {
        let paths = [
            "RISK/models",
            "r\u{456}sk/models",
            "R\u{406}S\u{41a}/Models",
            "ris\u{212a}/models",
            "r\u{131}sk/rnodels",
            "r1sk/m0dels",
            "ris\u{43a}/models",
            "ri\u{301}sk/models",
            "\u{ff52}isk/models",
            "\u{1d42b}isk/models",
            "risk /models",
            "risk\u{3164}/models",
            "risk\u{2215}models",
            "risk\u{ff0f}models",
        ];
        for path in paths {
            assert!(covers("risk/models", path) && covers("Risk/**", path), "{path}");
        }
        assert!(covers("bank/**", "\u{412}ANK/x") && covers("\u{432}/**", "B/x") && covers("Straße/**", "STRAẞE/x"));
    }

    #[test]
    fn every_character_is_covered_in_either_case_and_by_a_star() {
        let star = Matcher::new(["a/*/b"].into_iter()).unwrap();
        for sign in ('\u{20}'..'\u{2e00}').filter(|sign| *sign != '/') {
            let Ok(path) = names::path(&format!("a/x{sign}/b")) else { continue };
            assert!(!star.matches(&path).is_empty(), "{sign:?}");
            if sign.is_uppercase() {
                assert!(covers(&path.key, &path.spelled) && covers(&path.spelled, &path.key), "{sign:?}");
            }
        }
    }
}
