//! `argot test --coverage`: finds the files and the source of what is tested, and reports what ran.

use std::cmp::Reverse;
use std::path::Path;
use std::time::Duration;

use argot_client::messages::TestResult;
use argot_client::{Client, Database, Error, Root, ScriptFolder, ScriptPath, Suite, file_name, read_source};
use argot_profiler::{Coverage, Covered, Tally};
use argot_testing::TestLimits;

use crate::destination::Destination;
use crate::failure::Outcome;
use crate::limits::{MAX_GAPS, MAX_UNCOVERED_SCRIPTS};
use crate::terminal::{note, scripts};

/// Where the scripts that are being tested come from.
#[derive(Default)]
enum Home {
    Folder(Root),
    Program(argot_client::Program),
    #[default]
    Database,
}

#[derive(Default)]
pub struct Meter {
    coverage: Coverage,
    home: Home,
}

impl Meter {
    pub fn enter_folder(&mut self, folder: &Path) -> Outcome {
        // Those after the first are roots of their own, whose tests are not run.
        let Some(ScriptFolder { root, files, .. }) = ScriptFolder::under(folder)?.into_iter().next() else {
            return Ok(());
        };
        self.enter(Home::Folder(Root::at(root.clone())));
        files.iter().try_for_each(|it| self.add_file(&it.script, &root.join(&it.file)))
    }

    pub fn enter_program(&mut self, program: &argot_client::Program) {
        self.enter(Home::Program(program.clone()));
    }

    pub fn enter_database(&mut self, client: &Client, database: &Database, paths: &[ScriptPath]) -> Outcome {
        self.enter(Home::Database);
        let stored = client.stored(database, paths)?;
        for (script, source) in stored.iter().zip(client.sources(&stored)?) {
            self.add(&argot_client::parse_path(&script.path)?, file_name(&script.path), source)?;
        }
        Ok(())
    }

    /// Adds a suite's script, and all that it links.
    pub fn add_linked(&mut self, suite: &Suite) -> Outcome {
        for script in self.coverage.lacking(&*suite.scripts, &suite.script).map_err(Error::from)? {
            match &mut self.home {
                Home::Folder(root) => {
                    let file = root.find(&script)?.unwrap_or_else(|| file_name(script.as_str()));
                    let file = root.folder.join(file);
                    self.add_file(&script, &file)?
                }
                Home::Program(program) => {
                    let (file, source) = (program.file(&script).unwrap_or_default(), program.source(&script)?);
                    self.add(&script, shown(&file), source)?
                }
                Home::Database => {
                    let path = suite.scripts.find(script.key()).map_err(Error::from)?.path;
                    self.add(&script, file_name(&path), suite.scripts.source(script.key()).map_err(Error::from)?)?
                }
            }
        }
        Ok(())
    }

    /// Counts a test that has just had its ordinary run.
    pub fn count(&self, suite: &Suite, test: &str, limits: TestLimits, result: &TestResult) -> Outcome {
        let passed_in = result.failure.is_none().then(|| Duration::from_micros(result.processor_microseconds));
        if let Some(error) = self.coverage.count(suite.scripts.clone(), (&suite.script, test), limits, passed_in)? {
            let (script, reason) = (&suite.script, error.message);
            note(format_args!(
                "warning: the coverage of {script}: {test} is incomplete, as counting it failed: {reason}"
            ));
        }
        Ok(())
    }

    pub fn report(&self, path: &Path) -> Outcome {
        let all: Vec<_> = self.coverage.scripts().collect();
        let [lines, functions] =
            [Covered::line_tally, Covered::function_tally].map(|of| all.iter().copied().map(of).sum());
        let count = scripts(all.len() as u64);
        note(format_args!("Coverage of {count}: {}, {}", share(lines, "lines"), share(functions, "functions")));
        let missed = |script: &Covered| script.line_tally().all - script.line_tally().ran;
        let mut wanting: Vec<_> = all.into_iter().filter(|script| missed(script) > 0).collect();
        wanting.sort_by_cached_key(|script| Reverse(missed(script)));
        for script in wanting.iter().take(MAX_UNCOVERED_SCRIPTS) {
            note(format_args!("  {}: {}; not run: {}", script.file, share(script.line_tally(), "lines"), gaps(script)));
        }
        if wanting.len() > MAX_UNCOVERED_SCRIPTS {
            note(format_args!("  and {} more with lines that did not run", wanting.len() - MAX_UNCOVERED_SCRIPTS));
        }
        Destination::create(path)?.write(|file| self.coverage.write_lcov(file))
    }

    fn enter(&mut self, home: Home) {
        self.coverage.next_place();
        self.home = home;
    }

    fn add_file(&mut self, script: &ScriptPath, file: &Path) -> Outcome {
        self.add(script, shown(file), read_source(file)?)
    }

    fn add(&mut self, script: &ScriptPath, file: String, source: String) -> Outcome {
        Ok(self.coverage.add(script, file, source).map_err(Error::from)?)
    }
}

/// From the current folder, if it lies under that.
fn shown(file: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    file.strip_prefix(here).unwrap_or(file).display().to_string()
}

/// As in "7 of 8 lines (87%)". It rounds down, so that 100% means all.
fn share(Tally { all, ran }: Tally, what: &str) -> String {
    format!("{ran} of {all} {what} ({}%)", (100 * ran).checked_div(all).unwrap_or(100))
}

fn gaps(script: &Covered) -> String {
    let gaps = script.gaps();
    let text = |&(first, last): &(u32, u32)| if first == last { first.to_string() } else { format!("{first}-{last}") };
    let more = (gaps.len() > MAX_GAPS).then(|| "...".to_owned());
    gaps.iter().take(MAX_GAPS).map(text).chain(more).collect::<Vec<_>>().join(", ")
}
