//! Checks many scripts at once, in parallel. Of each it keeps only its interface and its problems.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use argot_client::{Client, Database, Error, Root, ScriptFolder, file_name, map_in_parallel, read_source};
use argot_syntax::Span;
use argot_vm::{Interface, ScriptPath, standard};

use crate::limits::CHECK_BATCH_SCRIPTS;
use crate::problems::link_problems;
use crate::workspace::beyond_folder;
use crate::{Document, Lookup, Problem, Surroundings, Topic, Unsure};

#[derive(Default)]
pub struct Report {
    pub scripts: usize,
    /// By script, and then in the order of the text.
    pub findings: Vec<Finding>,
    /// Files that could not be checked at all, each with its name and the reason.
    pub unreadable: Vec<String>,
}

pub struct Finding {
    /// The file, or the database and the path.
    pub script: String,
    pub problem: Problem,
    /// As a terminal shows it, with the line.
    pub text: String,
}

impl Finding {
    /// `warning` for an unused name, and otherwise `error`.
    pub fn severity(&self) -> &'static str {
        severity(self.problem.topic)
    }
}

impl Report {
    /// Checks files, which it names from `here`, and for errors alone the other files that they cannot start without. A
    /// link that their root lacks is sought in the user's database.
    pub fn add_folder(
        &mut self,
        folder: ScriptFolder,
        here: &Path,
        client: impl Fn() -> Result<Client, Error>,
    ) -> Result<(), Error> {
        let ScriptFolder { root, files, mut problems } = folder;
        self.unreadable.append(&mut problems);
        let name_of = |file: &str| {
            let path = root.join(file);
            path.strip_prefix(here).unwrap_or(&path).display().to_string()
        };
        let (read, named) = (|file: &str| read_source(&root.join(file)), files.len());
        let mut files: Vec<_> = files.into_iter().map(|it| (it.script, it.file)).collect();
        let mut seen: HashSet<_> = files.iter().map(|(script, _)| script.key().to_owned()).collect();
        let (mut finder, mut scripts, mut checked) = (Root::at(root.clone()), Vec::new(), Vec::new());
        while let level @ [_, ..] = &files[checked.len()..] {
            let start = checked.len();
            scripts.extend(level.iter().map(|(script, file)| (script.clone(), name_of(file))));
            let sources = |range: Range<usize>| Ok(map_in_parallel(level[range].iter().collect(), |it| read(&it.1)));
            checked.extend(analyse(&scripts[start..], sources)?);
            let unseen = links(&checked[start..]).filter(|path| {
                !standard::is_reserved(path.key()) && !seen.contains(path.key()) && seen.insert(path.key().into())
            });
            files.extend(unseen.filter_map(|path| Some((path.clone(), finder.find(path).ok()??))));
        }
        self.add(
            &scripts,
            named,
            checked,
            |position| Ok(read(&files[position].1)),
            |paths| {
                let found = paths.into_iter().map(|path| (finder.find(&path), path)).collect();
                let mut answers = map_in_parallel(found, |(file, path)| {
                    let source = file.and_then(|file| file.as_deref().map(read).transpose());
                    (path, source.map(|it| it.map(|source| Document::new(source).interface().clone())).map_err(unsure))
                });
                let absent = answers.iter().filter(|(_, answer)| matches!(answer, Ok(None)));
                let absent: Vec<_> = absent.map(|(path, _)| path.clone()).collect();
                if !absent.is_empty() {
                    answers.extend(answers_of(&absent, client().and_then(|client| beyond_folder(&client, &absent))));
                }
                answers
            },
        )
    }

    /// Checks the scripts at or under a path of a database. Of those that they link, no source is fetched.
    pub fn add_stored(&mut self, client: &Client, database: &Database, paths: &[ScriptPath]) -> Result<(), Error> {
        let stored = client.stored(database, paths)?;
        let named = |path: &str| Ok((argot_client::parse_path(&file_name(path))?, format!("{database}:{path}")));
        let scripts = stored.iter().map(|script| named(&script.path)).collect::<Result<Vec<_>, Error>>()?;
        let sources = |range: Range<usize>| Ok(client.sources(&stored[range])?.into_iter().map(Ok).collect());
        let source = |position| {
            client.sources(&stored[position..=position]).map(|mut found| Ok(found.pop().unwrap_or_default()))
        };
        let look_up = |paths: Vec<_>| answers_of(&paths, client.interfaces(database, &paths));
        self.add(&scripts, scripts.len(), analyse(&scripts, sources)?, source, look_up)
    }

    /// Checks their links, and keeps what is found. Unused names matter only in the first, which were `named`.
    fn add(
        &mut self,
        scripts: &[(ScriptPath, String)],
        named: usize,
        checked: Vec<Checked>,
        source: impl Fn(usize) -> Result<Result<String, Error>, Error>,
        look_up: impl FnMut(Vec<ScriptPath>) -> Vec<(ScriptPath, Lookup)>,
    ) -> Result<(), Error> {
        let answer = |it: &Checked| it.as_ref().map(|it| Some(it.0.clone())).map_err(unsure);
        let mut known =
            Known(scripts.iter().zip(&checked).map(|(it, found)| (it.0.key().into(), answer(found))).collect());
        known.fill(links(&checked).cloned().collect(), look_up);
        let is_broken = |it: &(Arc<Interface>, _)| link_problems(&it.0, &known).next().is_some();
        let broken = map_in_parallel(checked.iter().collect(), |it| it.as_ref().is_ok_and(is_broken));
        for (position, (found, is_broken)) in checked.into_iter().zip(broken).enumerate() {
            // To show a broken link takes the text again.
            let again = is_broken.then(|| source(position)).transpose()?;
            let all = again.map(|source| {
                source.map(Document::new).map(|it| findings(&scripts[position], &it, it.problems(&known)))
            });
            match all.unwrap_or(found.map(|(_, own)| own)) {
                Ok(findings) => self
                    .findings
                    .extend(findings.into_iter().filter(|it| position < named || it.problem.topic != Topic::Unused)),
                Err(error) => self.unreadable.push(error.to_string()),
            }
        }
        self.scripts += named;
        Ok(())
    }
}

/// A script's interface, and the problems that it has by itself.
type Checked = Result<(Arc<Interface>, Vec<Finding>), Error>;

fn analyse(
    scripts: &[(ScriptPath, String)],
    sources: impl Fn(Range<usize>) -> Result<Vec<Result<String, Error>>, Error>,
) -> Result<Vec<Checked>, Error> {
    let mut checked = Vec::with_capacity(scripts.len());
    for batch in scripts.chunks(CHECK_BATCH_SCRIPTS) {
        let texts = batch.iter().zip(sources(checked.len()..checked.len() + batch.len())?).collect();
        checked.extend(map_in_parallel(texts, |(script, source)| {
            let document = Document::new(source?);
            Ok((document.interface().clone(), findings(script, &document, document.own_problems())))
        }));
    }
    Ok(checked)
}

fn links(checked: &[Checked]) -> impl Iterator<Item = &ScriptPath> {
    checked.iter().flatten().flat_map(|(interface, _)| &interface.links).map(|link| &link.path)
}

/// The interfaces that the checked scripts need, by key.
struct Known(HashMap<String, Lookup>);

impl Known {
    /// Of a script that is only linked, just the links whose definitions it passes on matter.
    fn fill(
        &mut self,
        mut wanted: Vec<ScriptPath>,
        mut look_up: impl FnMut(Vec<ScriptPath>) -> Vec<(ScriptPath, Lookup)>,
    ) {
        loop {
            wanted.retain(|path| !self.0.contains_key(path.key()) && !standard::is_reserved(path.key()));
            wanted.sort_unstable_by(|one, other| one.key().cmp(other.key()));
            wanted.dedup();
            if wanted.is_empty() {
                return;
            }
            for (path, answer) in look_up(std::mem::take(&mut wanted)) {
                for interface in answer.iter().flatten() {
                    let links = interface.links.iter().map(|link| &link.path);
                    wanted.extend(links.filter(|path| interface.passes_on(path.key())).cloned());
                }
                self.0.insert(path.key().to_owned(), answer);
            }
        }
    }
}

impl Surroundings for Known {
    fn document(&self, _: &ScriptPath) -> Option<Arc<Document>> {
        None
    }

    fn interface(&self, path: &ScriptPath) -> Lookup {
        self.0.get(path.key()).cloned().unwrap_or(Ok(None))
    }
}

fn answers_of(
    asked: &[ScriptPath],
    found: Result<Vec<(argot_client::messages::Script, Interface)>, Error>,
) -> Vec<(ScriptPath, Lookup)> {
    let keyed = |(script, interface): (argot_client::messages::Script, _)| {
        (argot_syntax::names::fold(&script.path), Arc::new(interface))
    };
    let found = found.map(|found| found.into_iter().map(keyed).collect::<HashMap<_, _>>());
    asked
        .iter()
        .map(|path| (path.clone(), found.as_ref().map(|it| it.get(path.key()).cloned()).map_err(unsure)))
        .collect()
}

fn findings((path, name): &(ScriptPath, String), document: &Document, mut problems: Vec<Problem>) -> Vec<Finding> {
    if standard::is_reserved(path.key()) {
        let diagnostic = Span::START.error(standard::RESERVED).with_help("move this to another folder");
        problems.insert(0, Problem { topic: Topic::Compile, diagnostic });
    }
    let text = argot_vm::normalise(if problems.is_empty() { "" } else { document.lines.text() });
    let finding = |problem: Problem| {
        let text = problem.diagnostic.render_as(severity(problem.topic), name, Some(&text));
        Finding { script: name.clone(), problem, text }
    };
    problems.into_iter().map(finding).collect()
}

fn severity(topic: Topic) -> &'static str {
    if topic == Topic::Unused { "warning" } else { "error" }
}

fn unsure(error: impl ToString) -> Unsure {
    Unsure::Failed(error.to_string())
}
