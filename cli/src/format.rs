//! `fmt`: gives files the one style, or tells which files and stored scripts lack it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, io};

use argot_client::{
    Database, Error, ScriptFolder, ScriptPath, map_and_sync, map_in_parallel, read_source, write_source,
};
use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::arguments::{Format, Place, place};
use crate::failure::{Failure, Outcome};
use crate::limits::FETCHED_AT_ONCE;
use crate::terminal::{note, print_json, print_lines, print_source, scripts};

#[derive(Args)]
pub struct Arguments {
    /// Files and folders to rewrite. A stored script, as in prod:lib/curves, and `-` for standard input are printed
    #[arg(value_name = "PATH", default_value = ".", value_parser = PathBufValueParser::new().try_map(place))]
    places: Vec<Place>,
    /// Change nothing: list the scripts that are not formatted, and fail if there are any
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(Default)]
struct Tally {
    count: u64,
    /// The names of the scripts that were not formatted.
    changed: Vec<String>,
    problems: Vec<String>,
}

pub fn format(Arguments { places, check, format }: Arguments) -> Outcome {
    crate::allocator::prepare_for_heavy_use();
    let is_printed = |place: &Place| !check && !matches!(place, Place::Local(path) if path != "-");
    match &places[..] {
        [place] if is_printed(place) && !format.json => return print(place),
        _ if places.iter().any(is_printed) => {
            let reason = "a stored script or standard input is printed, so it comes alone and without --json";
            return Err(Failure::Usage(format!("{reason}; to look at several, add --check")));
        }
        _ => {}
    }
    let (mut tally, mut files) = (Tally::default(), Vec::new());
    for place in &places {
        match place {
            Place::Local(path) if path == "-" => tally.add([inspect(INPUT, &standard_input()?, |_| Ok(()))]),
            Place::Local(path) => files.extend(files_under(path, &mut tally.problems)?),
            Place::Served(database, path) => check_stored(database, path.as_slice(), &mut tally)?,
        }
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.clone()));
    let visit = |file: PathBuf| {
        let mend = |text: &str| if check { Ok(()) } else { write_source(&file, text) };
        inspect(&file.display().to_string(), &read_source(&file)?, mend)
    };
    tally.add(if check { map_in_parallel(files, visit) } else { map_and_sync(files, visit) });
    let listed = if format.json { print_json(&tally.changed.clone().into()) } else { print_lines(&tally.changed) };
    // The exit status tells the result, also when nobody reads the list.
    tally.conclude(check).and(listed)
}

const INPUT: &str = "<input>";

fn print(place: &Place) -> Outcome {
    let (name, source) = match place {
        Place::Local(_) => (INPUT.to_owned(), standard_input()?),
        Place::Served(database, Some(script)) => {
            let target = argot_client::Target { database: database.clone(), script: script.clone() };
            (target.to_string(), crate::client()?.source(&target)?)
        }
        Place::Served(database, None) => {
            let mend = format!("name one script to print, or write `argot fmt --check {database}`");
            return Err(Failure::Usage(format!("only a push changes a database; {mend}")));
        }
    };
    print_source(&formatted(&name, &source)?)
}

fn standard_input() -> Outcome<String> {
    Ok(argot_client::read_source_from(INPUT, io::stdin().lock())?)
}

/// They are named from the current folder, if they lie in it.
fn files_under(path: &Path, problems: &mut Vec<String>) -> Outcome<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.strip_prefix(".").unwrap_or(path).to_owned()]);
    }
    let (here, mut files) = (env::current_dir().map_err(Failure::to("find the current folder"))?, Vec::new());
    for mut folder in ScriptFolder::under(path)? {
        problems.append(&mut folder.problems);
        let paths = folder.files.iter().map(|file| folder.root.join(&file.file));
        files.extend(paths.map(|file| file.strip_prefix(&here).unwrap_or(&file).to_owned()));
    }
    Ok(files)
}

fn check_stored(database: &Database, paths: &[ScriptPath], tally: &mut Tally) -> Outcome {
    let client = crate::client()?;
    for batch in client.stored(database, paths)?.chunks(FETCHED_AT_ONCE) {
        let sources = batch.iter().zip(client.sources(batch)?).collect();
        tally
            .add(map_in_parallel(sources, |(it, text)| inspect(&format!("{database}:{}", it.path), &text, |_| Ok(()))));
    }
    Ok(())
}

/// If the script is not formatted, gives `mend` the text that is, and returns its name.
fn inspect(name: &str, source: &str, mend: impl FnOnce(&str) -> Result<(), Error>) -> Result<Option<String>, Error> {
    let text = formatted(name, source)?;
    (text != source).then(|| mend(&text).map(|()| name.to_owned())).transpose()
}

fn formatted(name: &str, source: &str) -> Result<String, Error> {
    argot_format::format(source).map_err(|error| Error::Problems(vec![error.render(name, Some(source))]))
}

impl Tally {
    fn add(&mut self, results: impl IntoIterator<Item = Result<Option<String>, Error>>) {
        for result in results {
            match result {
                Ok(name) => {
                    self.count += 1;
                    self.changed.extend(name);
                }
                Err(error @ Error::Problems(_)) => self.problems.push(error.to_string()),
                Err(error) => self.problems.push(format!("error: {error}")),
            }
        }
    }

    fn conclude(self, check: bool) -> Outcome {
        let (changed, all) = (self.changed.len(), scripts(self.count));
        self.problems.iter().for_each(note);
        match (changed, check) {
            _ if self.count == 0 && self.problems.is_empty() => note("There are no scripts here."),
            (0, _) if self.problems.is_empty() => note(format_args!("Nothing to change in {all}")),
            (0, _) => {}
            (_, false) => note(format_args!("Formatted {changed} of {all}")),
            (_, true) => return Err(Failure::Request(format!("`argot fmt` would change {changed} of {all}"))),
        }
        match self.problems.len() as u64 {
            0 => Ok(()),
            count => Err(Failure::Request(format!("{} could not be formatted", scripts(count)))),
        }
    }
}
