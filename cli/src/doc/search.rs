//! Which scripts are read to answer a query: those that come with Argot, the working folder's, and a database's.

use std::env;
use std::path::{Path, PathBuf};

use argot_analysis::Document;
use argot_client::messages::GrepRequest;
use argot_client::{
    Client, Database, Error, OnDemand, ScriptFolder, ScriptPath, Target, map_in_parallel, parse_path, read_source,
    strip_extension, working_root,
};
use argot_syntax::names::{fold, is_name, tidy};
use argot_vm::standard;

use super::manual::{Entry, Manual, last_part};
use crate::failure::{Failure, Outcome};
use crate::limits::MAX_STORED_MATCHES;
use crate::terminal::note;

pub fn look_up(query: &str) -> Outcome<Vec<Entry>> {
    let (query, mut manual) = (query.trim().trim_end_matches("()").trim_end_matches('/'), Manual::default());
    if let Some((database, rest)) = query.split_once(':').filter(|_| Target::is_meant_by(query)) {
        let (database, client): (Database, _) = (database.parse()?, crate::client()?);
        let scripts = OnDemand::new(None, database.clone(), Ok(client.clone()));
        match in_script(rest, &scripts) {
            Err(_) if !rest.contains('/') => add_stored(&mut manual, &client, &database, rest)?,
            found => return found?,
        }
        return manual.find(rest);
    } else if let Some(stem) = strip_extension(query).filter(|_| Path::new(query).is_file()) {
        manual.add(stem, &Document::new(read_source(query.as_ref())?));
        return Ok(manual.entries.into_iter().take(1).collect());
    } else if query.contains('/') {
        let root = root().or_else(|| env::current_dir().ok());
        return in_script(query, &OnDemand::new(root, Database::Prod, Client::from_environment()))?;
    }
    // Most scripts do not hold even the name's first word, and so need no analysis.
    let word = fold(last_part(query).split_whitespace().next().unwrap_or_default());
    if let Ok(found) = at_hand(|path, source| fold(path).contains(&word) || fold(source).contains(&word))?.find(query) {
        return Ok(found);
    }
    match Client::from_environment().and_then(|client| add_stored(&mut manual, &client, &Database::Prod, query)) {
        Ok(()) | Err(Error::NoToken) => {}
        Err(error) => note(format_args!("warning: prod was not searched: {error}")),
    }
    manual.find(query).or_else(|_| at_hand(|_, _| true)?.find(query))
}

/// The built-ins, the forms, and those scripts of `std/` and of the working folder that `is_wanted` takes by path and text.
pub fn at_hand(is_wanted: impl Fn(&str, &str) -> bool + Sync) -> Outcome<Manual> {
    let mut manual = Manual::default();
    manual.add_builtins();
    for shipped in standard::ALL.iter().filter(|it| !it.path.contains("/internal/") && is_wanted(it.path, it.source)) {
        manual.add(shipped.path, &Document::new(shipped.source));
    }
    let folders = root().map(|root| ScriptFolder::under(&root)).transpose()?;
    let Some(ScriptFolder { root, files, .. }) = folders.into_iter().flatten().next() else { return Ok(manual) };
    let pages = map_in_parallel(files, |file| {
        let (mut page, source) = (Manual::default(), read_source(&root.join(&file.file)));
        if let Some(source) = source.ok().filter(|source| is_wanted(file.script.as_str(), source)) {
            page.add(file.script.as_str(), &Document::new(source));
        }
        page.entries
    });
    manual.entries.extend(pages.into_iter().flatten());
    Ok(manual)
}

/// Any other folder may be a home folder, which would take long to search.
fn root() -> Option<PathBuf> {
    working_root(&env::current_dir().ok()?).map(Path::to_owned)
}

/// Reads the script that the query starts with, and then searches it. A path may hold dots too, so the longest is tried first.
fn in_script(query: &str, scripts: &OnDemand) -> Outcome<Outcome<Vec<Entry>>> {
    let name = query.rfind('/').map_or(0, |slash| slash + 1);
    let dots = query[name..].rmatch_indices('.').map(|(dot, _)| name + dot);
    let mut failure = None;
    for (path, rest) in [query.len()].into_iter().chain(dots).take(3).map(|end| query.split_at(end)) {
        match parse_path(path).and_then(|script: ScriptPath| scripts.read(&script)) {
            Ok((source, origin)) => {
                let (mut manual, script) = (Manual::default(), strip_extension(&origin).unwrap_or(&origin));
                manual.add(script, &Document::new(source));
                return Ok(manual.find(&format!("{script}{rest}")));
            }
            Err(error) => failure = Some(error),
        }
    }
    Err(Failure::from(failure.expect("the whole query was tried")))
}

/// The server finds the scripts that define the name, and only those are fetched.
fn add_stored(manual: &mut Manual, client: &Client, database: &Database, query: &str) -> Result<(), Error> {
    let name = tidy(last_part(query));
    if !is_name(&name) {
        return Ok(());
    }
    let pattern =
        format!(r"(^|[;}}\x{{FEFF}}])\s*{}\s*(=\s*(Func|Const|Type|Class)\s*\(|=\s*$|:)", name.replace(' ', r"\s+"));
    let (target, limit) = (database.to_string(), MAX_STORED_MATCHES);
    let request = GrepRequest { target, pattern, ignore_case: true, first_only: true, limit, ..Default::default() };
    let (mut paths, mut has_more) = (Vec::new(), false);
    client.grep(request, |found| {
        paths.extend(found.matches.iter().flat_map(|it| ScriptPath::parse(&it.path)));
        has_more |= found.truncated;
        true
    })?;
    if has_more {
        note(format_args!(
            "warning: only the first {limit} scripts with this name were read; write {database}:PATH.{name}"
        ));
    }
    if !paths.is_empty() {
        let mut scripts = client.stored(database, &paths)?;
        // A folder may have the path of a script.
        scripts.retain(|script| paths.iter().any(|path| path.as_str() == script.path));
        for (script, source) in scripts.iter().zip(client.sources(&scripts)?) {
            manual.add(&format!("{database}:{}", script.path), &Document::new(source));
        }
    }
    Ok(())
}
