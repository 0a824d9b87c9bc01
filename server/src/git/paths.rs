//! Where a script lies in git.
//!
//! A name that git, its fsck or a common file system would refuse or mistake has the offending characters written as in
//! a URL. No two scripts get one path, and no script gets a folder's. Commit ids depend on these rules, so they use no
//! Unicode table, and never change.

use argot_migrations::current::Hash;
use argot_proto::{POLICY_PATH, file_name};

/// Of one name, in nearly every file system.
const MAX_NAME_BYTES: usize = 255;
const EXTENSION: &str = ".argot";

/// The folders, and then the file.
pub fn in_git(path: &str) -> Vec<String> {
    let file = file_name(path);
    let folders = file.matches('/').count();
    file.split('/').enumerate().map(|(depth, name)| shorten(escape(name, depth < folders))).collect()
}

fn escape(name: &str, is_folder: bool) -> String {
    let is_like_a_file = name.to_ascii_lowercase().ends_with(EXTENSION) || name.eq_ignore_ascii_case(POLICY_PATH);
    let is_device = gix_validate::path::component_is_windows_device(name.into());
    let mut escaped = String::with_capacity(name.len());
    for (at, character) in name.char_indices() {
        let is_unsafe = match character {
            // NTFS also knows `.git` as `git~1`, and by its streams after a colon.
            '%' | '~' | ':' | '<' | '>' | '"' | '|' | '?' | '*' => true,
            // HFS+ ignores these.
            '\u{200C}'..='\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{206A}'..='\u{206F}' | '\u{FEFF}' => true,
            '.' if at == 0 || (is_folder && is_like_a_file) => true,
            // Windows drops these at the end.
            '.' | ' ' => at + 1 == name.len(),
            _ => at == 0 && is_device,
        };
        match is_unsafe {
            true => escaped.extend(character.encode_utf8(&mut [0; 4]).bytes().map(|byte| format!("%{byte:02X}"))),
            false => escaped.push(character),
        }
    }
    escaped
}

/// Puts a hash for the middle of a name that escaping has made too long. No other name holds `%%`.
fn shorten(name: String) -> String {
    if name.len() <= MAX_NAME_BYTES {
        return name;
    }
    let (start, end) = (name.floor_char_boundary(160), name.floor_char_boundary(name.len() - EXTENSION.len()));
    format!("{}%%{}{}", &name[..start], Hash::of(name.as_bytes()), &name[end..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_would_be_mistaken_is_escaped() {
        for (path, expected) in [
            ("Risk/End of Day v1.2/été", "Risk/End of Day v1.2/été.argot"),
            ("policy.toml", "policy.toml"),
            ("Policy.toml/a", "Policy%2Etoml/a.argot"),
            ("a.Argot/a.argot", "a%2EArgot/a.argot.argot"),
            (".git/.gitmodules", "%2Egit/%2Egitmodules.argot"),
            ("%2Egit/GIT~1", "%252Egit/GIT%7E1.argot"),
            ("\u{200C}.git/a:b", "%E2%80%8C.git/a%3Ab.argot"),
            ("aux/a./b /Con", "%61ux/a%2E/b%20/%43on.argot"),
        ] {
            assert_eq!(in_git(path).join("/"), expected);
        }
    }

    #[test]
    fn long_names_stay_apart_and_fit_a_file_system() {
        let [one, other] = ["a", "b"].map(|middle| in_git(&format!("{0}{middle}{0}", "?".repeat(100))).remove(0));
        assert!(one != other && one.len() <= MAX_NAME_BYTES && one.ends_with(EXTENSION), "{one}");
    }
}
