//! The scripts that link a script, in any view.
//!
//! The reverse index of links describes prod's newest revision. Wherever a view differs from that, the links are read
//! from the scripts themselves. So the cost follows the answer and the difference, not the size of prod.

use std::collections::{BTreeSet, HashMap, HashSet};

use argot_migrations::current::keys;
use argot_proto::v1::Dependent;

use crate::browse::{entries_since, entry};
use crate::error::Result;
use crate::units::Units;
use crate::view::{Script, View, head};

/// The scripts up to `max_distance` links away from those with these keys, which need not exist. They come by
/// distance and then by key, at most `limit` of them. The given scripts are left out.
pub fn dependents(
    units: &Units,
    view: &View,
    keys: &[String],
    max_distance: u32,
    limit: usize,
) -> Result<Vec<Dependent>> {
    let (index, links) = (&units.store.index, Links::of(units, view)?);
    let mut seen: HashSet<_> = keys.iter().cloned().collect();
    let (mut found, mut level, mut distance) = (Vec::new(), keys.to_vec(), 0);
    while !level.is_empty() && distance < max_distance {
        distance += 1;
        let mut next = BTreeSet::new();
        'level: for via in &level {
            for key in links.to(units, via) {
                let key = key?;
                if found.len() + next.len() == limit {
                    break 'level;
                } else if seen.insert(key.clone()) {
                    next.insert((key, via));
                }
            }
        }
        for (key, via) in &next {
            let path = entry(index, view, key)?.map(|entry| entry.path.spelled);
            found.extend(path.map(|path| Dependent { path, via: via.to_string(), distance }));
        }
        level = next.into_iter().map(|(key, _)| key).collect();
    }
    Ok(found)
}

/// How a view's links differ from the index.
#[derive(Default)]
struct Links {
    /// The scripts of which the index says nothing true.
    replaced: HashSet<String>,
    /// Which of those link each key.
    added: HashMap<String, Vec<String>>,
}

impl Links {
    fn of(units: &Units, view: &View) -> Result<Links> {
        let (index, mut links) = (&units.store.index, Links::default());
        for (key, entry) in entries_since(index, view, head(index)?)? {
            if let Some(script) = Script::of(entry.path, entry.content) {
                for to in units.links(&script)? {
                    links.added.entry(to).or_default().push(key.clone());
                }
            }
            links.replaced.insert(key);
        }
        Ok(links)
    }

    fn to(&self, units: &Units, key: &str) -> impl Iterator<Item = Result<String>> {
        let indexed = units.store.index.names(keys::dependents(key));
        let indexed = indexed.filter(|from| !from.as_ref().is_ok_and(|from| self.replaced.contains(from)));
        indexed.chain(self.added.get(key).into_iter().flatten().cloned().map(Ok))
    }
}
