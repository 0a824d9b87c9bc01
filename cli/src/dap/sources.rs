//! How an editor names scripts and positions.
//!
//! A script is given as a file only while that file has the very text that runs. Otherwise it is given as a reference,
//! whose text the editor asks for.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use argot_client::{ScriptPath, Target};
use argot_debugger::{Call, Source};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use super::refuse;
use super::wire::Request;
use crate::arguments;
use crate::debug::Launch;
use crate::failure::{Failure, Outcome};

/// What the editor subtracts from our lines and columns, which count from 1.
#[derive(Clone, Copy)]
pub struct Bases {
    pub line: u32,
    column: usize,
}

pub struct Sources {
    pub bases: Bases,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// A reference is a position here, counted from 1.
    referred: Vec<ScriptPath>,
    /// By key, the files in which the editor has set breakpoints, as it spells them.
    files: HashMap<String, PathBuf>,
}

impl Bases {
    pub fn of(initialize: &Value) -> Bases {
        Bases {
            line: (initialize["linesStartAt1"] == false).into(),
            column: (initialize["columnsStartAt1"] == false).into(),
        }
    }
}

impl Sources {
    pub fn new(bases: Bases) -> Sources {
        Sources { bases, known: Mutex::default() }
    }

    /// The script that the editor means.
    pub fn script(&self, launch: &Launch, source: &Value) -> Outcome<ScriptPath> {
        // A reference holds for one session, and an editor keeps breakpoints for longer.
        if let Some(name) =
            source["path"].as_str().filter(|path| Target::is_meant_by(path)).or(source["adapterData"].as_str())
        {
            return launch.script(name).map_err(Failure::Request);
        }
        if let Some(reference @ 1..) = source["sourceReference"].as_u64() {
            let script = self.known().referred.get(reference as usize - 1).cloned();
            return script.map_or_else(|| refuse("this source is of another session"), Ok);
        }
        let file = Path::new(source["path"].as_str().unwrap_or_default());
        let Some(script) = launch.program.script_in(file) else {
            return refuse("this file is not part of the program");
        };
        if !holds(file, &*launch.debugger.source(script.key())?) {
            return refuse(&format!("this file differs from the {script} that is running, so its lines would mislead"));
        }
        self.known().files.insert(script.key().to_owned(), file.to_owned());
        Ok(script)
    }

    /// Null for text that the user typed.
    pub fn describe(&self, launch: &Launch, key: &str) -> Value {
        let (Ok(script), Ok(source)) = (ScriptPath::parse(key), launch.debugger.source(key)) else {
            return Value::Null;
        };
        let mut known = self.known();
        let file = known.files.get(key).cloned().or_else(|| launch.program.file(&script));
        if let Some(file) = file.filter(|file| holds(file, &source)) {
            return json!({"name": file.file_name().unwrap_or_default().to_string_lossy(), "path": file.to_string_lossy()});
        }
        let position = known.referred.iter().position(|it| *it == script).unwrap_or_else(|| {
            known.referred.push(script);
            known.referred.len() - 1
        });
        let (database, origin) = match (&launch.subject.program.source, launch.program.revision()) {
            _ if key.starts_with("std/") => (String::new(), "comes with Argot".to_owned()),
            (arguments::Source::Served(target), Some(revision)) => {
                (format!("{}:", target.database), format!("{}, with prod at revision {revision}", target.database))
            }
            _ => (String::new(), "as it was at the launch".to_owned()),
        };
        let name = format!("{database}{}.argot", source.path);
        json!({"name": name, "path": name, "sourceReference": position + 1, "origin": origin, "adapterData": key})
    }

    /// A frame's line and column. Editors count columns in UTF-16.
    pub fn position(&self, launch: &Launch, call: Call<'_>) -> (u32, usize) {
        let source = launch.debugger.source(call.key).ok();
        let line = source.as_ref().and_then(|source| source.line(call.line)).unwrap_or_default();
        let before: usize = line.chars().take(call.column as usize - 1).map(char::len_utf16).sum();
        (call.line - self.bases.line, before + 1 - self.bases.column)
    }

    pub fn content(&self, launch: &Launch, request: &Request) -> Outcome<Value> {
        let by_number = json!({"sourceReference": request.count("sourceReference")});
        let named = Some(&request.arguments["source"]).filter(|source| source.is_object()).unwrap_or(&by_number);
        let source = launch.debugger.source(self.script(launch, named)?.key())?;
        Ok(json!({"content": source.text(), "mimeType": "text/x-argot"}))
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock()
    }
}

/// A pipe is not read again, as that would wait.
fn holds(file: &Path, source: &Source) -> bool {
    file.is_file() && std::fs::read_to_string(file).is_ok_and(|text| source.is_same_as(&text))
}
