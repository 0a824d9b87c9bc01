//! `test`: runs the tests of files, folders and stored scripts, in this process.

use std::path::PathBuf;
use std::time::Duration;

use argot_client::messages::TestResult;
use argot_client::{ScriptPath, Suite};
use argot_testing::TestLimits;
use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::arguments::{Format, Place, place};
use crate::checks::{test_json, test_text};
use crate::coverage::Meter;
use crate::failure::{Failure, Outcome};
use crate::terminal::{counted, note, print, print_json, show};
use crate::times::time;

#[derive(Args)]
pub struct Arguments {
    /// Files, folders, or stored scripts and folders, as in prod:lib, dev or review/7:risk/eod
    #[arg(value_name = "PATH", default_value = ".", value_parser = PathBufValueParser::new().try_map(place))]
    places: Vec<Place>,
    /// Run only the tests whose script or name holds this text, in any letter case
    #[arg(short, long, value_name = "TEXT")]
    filter: Option<String>,
    /// Count the lines and functions that the tests run, and write them for lcov's readers [default: lcov.info]
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true, default_missing_value = "lcov.info")]
    coverage: Option<PathBuf>,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    format: Format,
}

#[derive(Args)]
pub struct Limits {
    /// The processor time that one test may use, as in 500ms or 2m [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub test_time: Option<Duration>,
    /// The memory that one test may use [default: 512]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..))]
    pub test_memory: Option<u32>,
}

struct Session {
    arguments: Arguments,
    results: Vec<TestResult>,
    meter: Option<Meter>,
}

pub fn test(mut arguments: Arguments) -> Outcome {
    arguments.filter = arguments.filter.map(|filter| filter.to_lowercase());
    let meter = arguments.coverage.as_ref().map(|_| Meter::default());
    let mut session = Session { arguments, results: Vec::new(), meter };
    session.arguments.places.clone().iter().try_for_each(|place| session.visit(place))?;
    let Session { arguments, results, meter } = session;
    if arguments.format.json {
        show(print_json(&results.iter().map(test_json).collect()))?;
    }
    meter.zip(arguments.coverage).map_or(Ok(()), |(meter, file)| meter.report(&file))?;
    let failed = results.iter().filter(|result| result.failure.is_some()).count();
    match (results.len(), failed, arguments.filter) {
        (0, _, Some(filter)) => return Err(Failure::Request(format!("no test matches \"{filter}\""))),
        (0, _, None) => note("There are no tests here. A test is a Func named `Test ...` that needs no arguments."),
        (count, 0, _) => note(format_args!("{} passed", tests(count))),
        (count, ..) => return Err(Failure::Request(format!("{failed} of {} failed", tests(count)))),
    }
    Ok(())
}

impl Session {
    fn visit(&mut self, place: &Place) -> Outcome {
        match place {
            Place::Local(folder) if folder.is_dir() => {
                let suites = Suite::of_folder(folder)?;
                self.meter.iter_mut().try_for_each(|meter| meter.enter_folder(folder))?;
                suites.iter().try_for_each(|suite| self.run(suite))
            }
            Place::Local(file) => {
                let program = crate::run::load_file(file)?;
                self.meter.iter_mut().for_each(|meter| meter.enter_program(&program));
                self.run(&Suite::of_program(&program)?)
            }
            Place::Served(database, path) => {
                let client = crate::client()?;
                let targets = client.tested(database, path.as_slice(), |script, name| self.wants(script, name))?;
                self.meter.iter_mut().try_for_each(|meter| meter.enter_database(&client, database, path.as_slice()))?;
                targets.iter().try_for_each(|target| self.run(&Suite::of_program(&client.load(target)?)?))
            }
        }
    }

    fn run(&mut self, suite: &Suite) -> Outcome {
        self.meter.iter_mut().try_for_each(|meter| meter.add_linked(suite))?;
        let limits = self.arguments.limits.get();
        for name in &suite.tests {
            if self.wants(&suite.script, name) {
                let ran = argot_testing::run(suite.scripts.clone(), &suite.script, name, limits)?;
                if !self.arguments.format.json {
                    show(print(test_text(&ran.result)))?;
                }
                self.meter.iter().try_for_each(|meter| meter.count(suite, name, limits, &ran.result))?;
                self.results.push(ran.result);
            }
        }
        Ok(())
    }

    fn wants(&self, script: &ScriptPath, name: &str) -> bool {
        self.arguments.filter.as_ref().is_none_or(|filter| format!("{script}: {name}").to_lowercase().contains(filter))
    }
}

impl Limits {
    pub fn get(&self) -> TestLimits {
        let usual = TestLimits::default();
        TestLimits {
            processor_time: self.test_time.unwrap_or(usual.processor_time),
            memory_bytes: self.test_memory.map_or(usual.memory_bytes, |mib| (mib as usize) << 20),
        }
    }
}

pub fn tests(count: usize) -> String {
    counted(count, "test")
}
