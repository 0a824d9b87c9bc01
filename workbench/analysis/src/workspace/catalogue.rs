//! A small card for each script under a folder, which says what it defines and which names it may mention. So a search
//! reads only the files that can matter. It is brought up to date on another thread, by the files' stamps.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use argot_client::{ScriptFile, ScriptFolder, map_in_parallel};
use argot_syntax::ast::Name;
use argot_syntax::names::{self, fold, tidy};
use argot_vm::ScriptPath;
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

use super::{Wake, read_closed};
use crate::complete::fit;
use crate::index::Origin;
use crate::limits::{LISTING_LIFE, MAX_OFFERS};
use crate::references::{Reach, Subject};
use crate::{Document, Kind, Position};

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub kind: Kind,
    pub range: Range<Position>,
    /// The Type or Class of a method.
    pub container: Option<String>,
    key: String,
}

pub struct Card {
    pub file: PathBuf,
    pub script: ScriptPath,
    stamp: u64,
    symbols: Vec<Symbol>,
    /// The hashes of the keys of its names, of its links' paths and of its own, in order. Nothing if it cannot be read.
    words: Option<Vec<u32>>,
}

pub struct Catalogue {
    /// Every change from before this time is in it.
    began: Instant,
    roots: BTreeMap<PathBuf, Vec<Arc<Card>>>,
}

pub struct Catalogues {
    shelves: Arc<Mutex<HashMap<PathBuf, Shelf>>>,
    wake: Wake,
}

#[derive(Default)]
struct Shelf {
    latest: Option<Arc<Catalogue>>,
    is_reading: bool,
}

impl Catalogues {
    pub fn new(wake: Wake) -> Catalogues {
        Catalogues { shelves: Arc::default(), wake }
    }

    /// One that holds every change from before that time, or `None` while that is made.
    pub fn since(&self, folder: &Path, time: Instant) -> Option<Arc<Catalogue>> {
        self.get(folder, |it| it.began >= time).filter(|it| it.began >= time)
    }

    /// The newest that there is.
    pub fn latest(&self, folder: &Path) -> Option<Arc<Catalogue>> {
        self.get(folder, |it| it.began.elapsed() < LISTING_LIFE)
    }

    fn get(&self, folder: &Path, is_fresh: impl Fn(&Catalogue) -> bool) -> Option<Arc<Catalogue>> {
        let mut shelves = self.shelves.lock();
        let shelf = shelves.entry(folder.to_owned()).or_default();
        if !shelf.latest.as_deref().is_some_and(is_fresh) && !std::mem::replace(&mut shelf.is_reading, true) {
            let (shelves, wake, folder, old) =
                (self.shelves.clone(), self.wake.clone(), folder.to_owned(), shelf.latest.clone());
            thread::spawn(move || {
                let latest = Some(Arc::new(Catalogue::read(&folder, old.as_deref())));
                shelves.lock().insert(folder, Shelf { latest, is_reading: false });
                wake();
            });
        }
        shelf.latest.clone()
    }
}

impl Catalogue {
    pub fn cards(&self, root: &Path) -> impl Iterator<Item = &Arc<Card>> {
        self.roots.get(root).into_iter().flatten()
    }

    fn read(folder: &Path, old: Option<&Catalogue>) -> Catalogue {
        let began = Instant::now();
        let read = |ScriptFolder { root, files, .. }| {
            let old: HashMap<_, _> =
                old.iter().flat_map(|old| old.cards(&root)).map(|it| (it.script.as_str(), it)).collect();
            let cards = map_in_parallel(files, |file| match old.get(file.script.as_str()) {
                Some(&card) if card.stamp == file.stamp => card.clone(),
                _ => Arc::new(Card::read(&root, file)),
            });
            (root.clone(), cards)
        };
        Catalogue { began, roots: ScriptFolder::under(folder).unwrap_or_default().into_iter().map(read).collect() }
    }
}

impl Card {
    pub fn may_mention(&self, subject: &Subject) -> bool {
        let holds = |key: &str| self.words.as_ref().is_none_or(|words| words.binary_search(&hash(key)).is_ok());
        holds(&subject.key) && if let Reach::Script(script) = &subject.reach { holds(script.key()) } else { true }
    }

    fn read(root: &Path, ScriptFile { script, file, stamp }: ScriptFile) -> Card {
        let file = root.join(file);
        let Ok(document) = read_closed(&file) else {
            return Card { file, script, stamp, symbols: Vec::new(), words: None };
        };
        let names = (0..document.script().names.symbol_count() as u32).map(|it| hash(&document.key(names::Symbol(it))));
        let paths = document.script().links.iter().map(|link| &link.path).chain([&script]);
        let mut words: Vec<_> = names.chain(paths.map(|path| hash(path.key()))).collect();
        words.sort_unstable();
        Card { file, script, stamp, symbols: symbols(&document), words: Some(words) }
    }
}

/// Open files count as the editor has them.
pub fn search(
    catalogues: &[Arc<Catalogue>],
    open: &BTreeMap<PathBuf, Arc<Document>>,
    query: &str,
) -> Vec<(PathBuf, Symbol)> {
    let edited: Vec<_> = open.iter().map(|(file, document)| (file, symbols(document))).collect();
    let cards = catalogues.iter().flat_map(|it| it.roots.values().flatten()).filter(|it| !open.contains_key(&it.file));
    let files = edited.iter().map(|(file, symbols)| (*file, symbols)).chain(cards.map(|it| (&it.file, &it.symbols)));
    let (query, mut found) = (fold(&tidy(query)), Vec::new());
    for (file, symbols) in files {
        found.extend(symbols.iter().filter_map(|symbol| Some((fit(&symbol.key, &query)?, file, symbol))));
    }
    found.sort_by_key(|(rank, _, symbol)| (*rank, symbol.key.len()));
    found.into_iter().take(MAX_OFFERS).map(|(_, file, symbol)| (file.clone(), symbol.clone())).collect()
}

fn symbols(document: &Document) -> Vec<Symbol> {
    let symbol = |name: Name, kind, container: Option<Name>| Symbol {
        name: document.spelling(name.symbol).to_owned(),
        key: document.key(name.symbol),
        kind,
        range: document.lines.range(name.span),
        container: container.map(|name| document.spelling(name.symbol).to_owned()),
    };
    let mut symbols = Vec::with_capacity(document.script().definitions.len());
    for definition in &document.script().definitions {
        symbols.push(symbol(definition.name, definition.kind.into(), None));
        let members = document.members_of(definition).into_iter().flat_map(|record| document.members(record));
        let methods = members.filter(|(_, origin)| matches!(origin, Origin::Func(_)));
        symbols.extend(methods.map(|(name, _)| symbol(name, Kind::Method, Some(definition.name))));
    }
    symbols
}

fn hash(key: &str) -> u32 {
    xxh3_64(key.as_bytes()) as u32
}
