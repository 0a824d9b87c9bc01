//! A closure: an entry script and all that it links, in the order in which a breadth-first walk finds them.
//!
//! A closure is made from the one before it. Scripts that cannot have changed are neither looked up nor read, and if
//! the changed ones link what they did before, nothing is walked either.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use argot_migrations::current::{Hash, Path};
use argot_vm::{COMPILER_FINGERPRINT, standard};
use rayon::prelude::*;

use crate::cache::string_bytes;
use crate::checks::check_scripts;
use crate::error::Result;
use crate::limits::LOOK_UPS_PER_TASK;
use crate::names::Target;
use crate::room::in_parallel;
use crate::units::{Units, broken};
use crate::view::{Script, View, changed_between};

pub struct Closure {
    pub digest: Hash,
    pub members: Vec<Arc<Member>>,
    /// Each member's position, by key.
    positions: Arc<HashMap<String, usize>>,
    pub memory_bytes: u64,
}

pub struct Member {
    pub script: Script,
    pub unit: Hash,
    pub code_bytes: u32,
    pub lines_bytes: u32,
    links: Vec<String>,
    /// Of the path, the source and the unit.
    identity: Hash,
    memory_bytes: u64,
}

/// A closure, and a view in which it is whole and current.
#[derive(Clone)]
pub struct Resolved {
    pub view: View,
    pub closure: Arc<Closure>,
}

impl Closure {
    /// The closure of `entry` in a view of `target`. An earlier closure must be of the same entry.
    pub fn resolve(
        units: &Units,
        target: &Target,
        view: &View,
        entry: &Path,
        earlier: Option<&Resolved>,
    ) -> Result<Arc<Closure>> {
        let resolver = Resolver::new(units, view, earlier)?;
        let closure = match resolver.patch()? {
            Some(closure) => closure,
            None => Arc::new(resolver.walk(&entry.key)?),
        };
        if closure.members.is_empty() {
            return Err(target.lacks(&entry.spelled));
        }
        match &check_scripts(units, view, &resolver.suspects(&closure)?)?[..] {
            [] => Ok(closure),
            problems => Err(broken(&format!("{target}:{} has broken links:", entry.spelled), problems)),
        }
    }

    /// The members that `held` lacks, and the paths that only `held` has.
    pub fn difference(&self, held: &Closure) -> (Vec<Arc<Member>>, Vec<String>) {
        let (mut changed, mut kept) = (Vec::new(), vec![false; held.members.len()]);
        for (position, member) in self.members.iter().enumerate() {
            let there = match held.members.get(position) {
                Some(other) if Arc::ptr_eq(member, other) => Some(position),
                _ => held.positions.get(member.key()).copied(),
            };
            there.inspect(|there| kept[*there] = true);
            if there.is_none_or(|there| held.members[there].identity != member.identity) {
                changed.push(member.clone());
            }
        }
        let removed = held.members.iter().zip(kept).filter(|(_, kept)| !kept);
        (changed, removed.map(|(member, _)| member.script.path.spelled.clone()).collect())
    }

    fn new(members: Vec<Arc<Member>>, positions: Arc<HashMap<String, usize>>) -> Closure {
        // One long input, which BLAKE3 hashes many chunks at a time.
        let mut identities: Vec<_> = members.iter().map(|member| member.identity.0).collect();
        // The fingerprint covers `std/`, whose scripts are no members.
        identities.push(Hash::of(COMPILER_FINGERPRINT.as_bytes()).0);
        let memory_bytes = members.iter().map(|member| member.memory_bytes).sum();
        Closure { digest: Hash::of(identities.as_flattened()), members, positions, memory_bytes }
    }

    fn get(&self, key: &str) -> Option<&Arc<Member>> {
        self.positions.get(key).map(|position| &self.members[*position])
    }
}

impl Member {
    fn read(units: &Units, script: Script) -> Result<Member> {
        let unit = &units.get(&script)?.summary;
        let names = unit.links.iter().chain([&script.path.key, &script.path.key, &script.path.spelled]);
        Ok(Member {
            identity: Hash::of(&[&script.source.0, &unit.hash.0, script.path.spelled.as_bytes()].concat()),
            memory_bytes: size_of::<Member>() as u64 + names.map(|name| string_bytes(name)).sum::<u64>(),
            script,
            unit: unit.hash,
            code_bytes: unit.code_bytes,
            lines_bytes: unit.lines_bytes,
            links: unit.links.clone(),
        })
    }

    fn key(&self) -> &str {
        &self.script.path.key
    }
}

struct Resolver<'a> {
    units: &'a Units,
    view: &'a View,
    earlier: Option<&'a Arc<Closure>>,
    /// The keys of the only members of the earlier closure that can have changed, if that is known.
    moved: Option<HashSet<String>>,
}

impl<'a> Resolver<'a> {
    fn new(units: &'a Units, view: &'a View, earlier: Option<&'a Resolved>) -> Result<Resolver<'a>> {
        let mut resolver = Resolver { units, view, earlier: earlier.map(|earlier| &earlier.closure), moved: None };
        let Some(earlier) = earlier.filter(|earlier| earlier.view.layer == view.layer) else { return Ok(resolver) };
        let mut moved = HashSet::new();
        for (count, key) in changed_between(&units.store.index, earlier.view.revision, view.revision).enumerate() {
            // Past this point it costs less to look up every member.
            if count > earlier.closure.members.len() {
                return Ok(resolver);
            }
            moved.extend(Some(key?).filter(|key| earlier.closure.get(key).is_some()));
        }
        resolver.moved = Some(moved);
        Ok(resolver)
    }

    /// The earlier closure with its changed members replaced, if that leaves its shape as it was.
    fn patch(&self) -> Result<Option<Arc<Closure>>> {
        let (Some(earlier), Some(moved)) = (self.earlier, &self.moved) else { return Ok(None) };
        if moved.is_empty() {
            return Ok(Some(earlier.clone()));
        }
        let mut members = earlier.members.clone();
        for key in moved {
            let old = &mut members[earlier.positions[key]];
            match self.look_up(key)? {
                Some(new) if new.links == old.links => *old = new,
                _ => return Ok(None),
            }
        }
        Ok(Some(Arc::new(Closure::new(members, earlier.positions.clone()))))
    }

    /// Leaves out the scripts that are missing, and so those of `std/`, which every worker has.
    fn walk(&self, entry: &str) -> Result<Closure> {
        let capacity = self.earlier.map_or(0, |earlier| earlier.members.len());
        let (mut members, mut positions) = (Vec::<Arc<Member>>::new(), HashMap::with_capacity(capacity));
        let mut level = self.find_all(&[entry])?;
        while !level.is_empty() {
            let start = members.len();
            for member in level {
                positions.insert(member.key().to_owned(), members.len());
                members.push(member);
            }
            let mut seen = HashSet::new();
            let links = members[start..].iter().flat_map(|member| &member.links).map(String::as_str);
            let next: Vec<_> = links.filter(|key| !positions.contains_key(*key) && seen.insert(*key)).collect();
            level = self.find_all(&next)?;
        }
        Ok(Closure::new(members, Arc::new(positions)))
    }

    fn find_all(&self, keys: &[&str]) -> Result<Vec<Arc<Member>>> {
        let unmoved = |key: &str| self.moved.as_ref().is_some_and(|moved| !moved.contains(key));
        let mut found: Vec<_> =
            keys.iter().map(|key| self.earlier?.get(key).filter(|_| unmoved(key)).cloned()).collect();
        let unknown: Vec<_> = found.iter_mut().zip(keys).filter(|(member, _)| member.is_none()).collect();
        let (tasks, unknown) =
            (unknown.len() / LOOK_UPS_PER_TASK, unknown.into_par_iter().with_min_len(LOOK_UPS_PER_TASK));
        in_parallel(tasks, || unknown.try_for_each(|(member, key)| self.look_up(key).map(|found| *member = found)))?;
        Ok(found.into_iter().flatten().collect())
    }

    fn look_up(&self, key: &str) -> Result<Option<Arc<Member>>> {
        let Some(script) = self.view.find(&self.units.store.index, key)? else { return Ok(None) };
        Ok(Some(match self.earlier.and_then(|earlier| earlier.get(key)) {
            Some(old) if old.script.source == script.source && old.script.path == script.path => old.clone(),
            _ => Arc::new(Member::read(self.units, script)?),
        }))
    }

    /// The members with a link that is not known to be whole. Promotion has checked the links within prod, and those
    /// between members of the earlier closure were checked with it.
    fn suspects(&self, closure: &Arc<Closure>) -> Result<Vec<String>> {
        if self.view.layer.is_none() || self.earlier.is_some_and(|earlier| Arc::ptr_eq(earlier, closure)) {
            return Ok(Vec::new());
        }
        let mut marks = Vec::with_capacity(closure.members.len());
        for member in &closure.members {
            let is_new =
                !self.earlier.and_then(|earlier| earlier.get(member.key())).is_some_and(|old| Arc::ptr_eq(old, member));
            marks.push((is_new, self.view.change(&self.units.store.index, member.key())?.is_some()));
        }
        let is_suspect = |member: &Member, (is_new, in_layer): (bool, bool)| {
            member.links.iter().any(|link| match closure.positions.get(link).map(|position| marks[*position]) {
                Some((target_is_new, target_in_layer)) => (is_new || target_is_new) && (in_layer || target_in_layer),
                None if standard::find(link).is_some() => is_new && in_layer,
                None => true,
            })
        };
        let suspects = closure.members.iter().zip(&marks).filter(|(member, marks)| is_suspect(member, **marks));
        Ok(suspects.map(|(member, _)| member.key().to_owned()).collect())
    }
}
