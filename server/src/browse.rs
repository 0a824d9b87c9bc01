//! Walks a view one entry at a time, by seeking. A step costs the same however much lies before or below it.

use std::collections::BTreeMap;

use argot_migrations::current::keys::{self, Key};
use argot_migrations::current::{Change, Revision, Version};

use crate::error::Result;
use crate::store::Index;
use crate::view::{Entry, Provenance, Script, View, changed_between, prod_version};

/// What lies directly in a folder.
pub enum Child {
    Script(Entry),
    /// From the root, as its first script spells it.
    Folder(String),
}

/// The children of the folder with this key, or of the root, in the order of their keys.
pub fn children(index: &Index, view: &View, folder: Option<&str>) -> Result<Vec<Child>> {
    let depth = folder.map_or(0, |folder| folder.split('/').count());
    let (mut children, mut from) = (Vec::new(), first_key(folder));
    while let Some(entry) = next_entry(index, view, folder, &from)? {
        let subfolder = |path: &str| path.match_indices('/').nth(depth).map(|(end, _)| path[..end].to_owned());
        if let Some((key, spelled)) = subfolder(&entry.path.key).zip(subfolder(&entry.path.spelled)) {
            // `0` follows `/`, so this passes over all that the subfolder holds.
            from = key + "0";
            children.push(Child::Folder(spelled));
        } else {
            from = key_after(&entry.path.key);
            children.push(Child::Script(entry));
        }
    }
    Ok(children)
}

/// The least key in a folder, or in the root.
pub fn first_key(folder: Option<&str>) -> String {
    folder.map(|folder| format!("{folder}/")).unwrap_or_default()
}

/// The least key above another, since no path holds a control character.
pub fn key_after(key: &str) -> String {
    format!("{key}\u{1}")
}

/// The first script anywhere below a folder, from the key `from` on.
pub fn next_entry(index: &Index, view: &View, folder: Option<&str>, from: &str) -> Result<Option<Entry>> {
    let mut from = from.to_owned();
    loop {
        let in_prod = index.scan_from(&below(keys::prod(), folder), &keys::prod().name(&from)).next().transpose()?;
        let in_layer = view.changes().and_then(|table| {
            let start = table.name(&from);
            index.scan_from(&below(table, folder), &start).next()
        });
        let paths = [in_prod.map(|version| version.path), in_layer.transpose()?.map(|change| change.path)];
        let Some(key) = paths.into_iter().flatten().map(|path| path.key).min() else { return Ok(None) };
        match entry(index, view, &key)? {
            Some(entry) if entry.content.is_some() => return Ok(Some(entry)),
            _ => from = key_after(&key),
        }
    }
}

/// Every script of a view, in the order of their keys. The policy is none.
pub fn all_scripts(index: &Index, view: &View) -> impl Iterator<Item = Result<Script>> {
    let after =
        |last: &Result<Entry>| next_entry(index, view, None, &key_after(&last.as_ref().ok()?.path.key)).transpose();
    let script = |Entry { path, content, .. }| Script::of(path, content);
    std::iter::successors(next_entry(index, view, None, "").transpose(), after)
        .filter_map(move |it| it.map(script).transpose())
}

/// What a view holds at one key. That is a deletion only if its layer makes one.
pub fn entry(index: &Index, view: &View, key: &str) -> Result<Option<Entry>> {
    if let Some(Change { path, base, content }) = view.change(index, key)? {
        return Ok(Some(Entry { path, content, provenance: Provenance::Layer { base } }));
    }
    Ok(prod_version(index, key, view.revision)?.map(of_version))
}

/// The same, unless the key may be that of a folder too.
pub fn lone_script(index: &Index, view: &View, key: &str) -> Result<Option<Entry>> {
    let in_layer = view.changes().map(|table| index.first(&below(table, Some(key)))).transpose()?.flatten();
    let may_be_folder = in_layer.is_some() || index.first(&below(keys::prod(), Some(key)))?.is_some();
    if may_be_folder { Ok(None) } else { entry(index, view, key) }
}

/// What a view holds wherever it may differ from a revision of prod, deletions included, by key.
pub fn entries_since(index: &Index, view: &View, since: Revision) -> Result<BTreeMap<String, Entry>> {
    let mut entries = view.list(index, None, true)?;
    for key in changed_between(index, since, view.revision) {
        let key = key?;
        if !entries.contains_key(&key) {
            let history = keys::prod().name(&key);
            let version = match index.scan_from(&history, &keys::version(&key, view.revision)).next() {
                Some(version) => Some(version?),
                // The script is younger than the view.
                None => index.first(&history)?.map(|version| Version { content: None, ..version }),
            };
            entries.extend(version.map(|version| (key, of_version(version))));
        }
    }
    Ok(entries)
}

fn of_version(Version { path, revision, content }: Version) -> Entry {
    Entry { path, content, provenance: Provenance::Prod(revision) }
}

fn below<V>(table: Key<V>, folder: Option<&str>) -> Key<V> {
    table.within(folder).pop().unwrap_or(table)
}
