//! Scripts of one size, cut from a generated code base. No two have the same path or text.

use std::path::Path;
use std::time::Instant;
use std::{fs, thread};

use anyhow::{Result, ensure};
use bytes::Bytes;
use walkdir::WalkDir;

use crate::loads::Store;

const BODIES: usize = 200;

/// Of the line that makes a script new.
const SERIAL_BYTES: usize = "Serial = Const(1000000000000000000);\n".len();

pub struct Scripts {
    bodies: Vec<String>,
}

#[derive(Clone)]
pub struct Script {
    pub path: String,
    pub encoded: Bytes,
    pub plain_bytes: usize,
}

impl Scripts {
    /// Takes functions that stand alone, until a script is within a twentieth of the size.
    pub fn cut(corpus: &Path, size_bytes: usize) -> Result<Scripts> {
        let (mut bodies, mut body) = (Vec::new(), String::new());
        let files = WalkDir::new(corpus.join("lib")).sort_by_file_name().into_iter().flatten();
        for file in files.filter(|file| file.file_type().is_file()) {
            let text = fs::read_to_string(file.path())?;
            let constants: Vec<_> = text.lines().filter_map(|line| line.split_once(" = Const(")).collect();
            for function in text.split("\n\n").skip(1) {
                let inline =
                    |text: String, (name, rest): &(&str, &str)| text.replace(name, rest.trim_end_matches(");"));
                let function = constants.iter().fold(function.to_owned(), inline) + "\n";
                let longer = body.clone() + &function;
                if longer.len() + SERIAL_BYTES <= size_bytes * 21 / 20 && stands_alone(&function, &longer) {
                    body = longer;
                }
                if body.len() + SERIAL_BYTES >= size_bytes * 19 / 20 {
                    bodies.push(std::mem::take(&mut body));
                } else if body.len() + 250 > size_bytes {
                    // Hardly any function would fit.
                    body.clear();
                }
            }
            if bodies.len() >= BODIES {
                break;
            }
        }
        ensure!(!bodies.is_empty(), "{} has no scripts to cut from", corpus.display());
        Ok(Scripts { bodies })
    }

    pub fn fresh<S: Store>(&self, count: usize) -> Vec<Script> {
        let script =
            |(path, text): (_, String)| Script { path, encoded: S::encode(text.as_bytes()), plain_bytes: text.len() };
        (0..count).map(|_| script(self.text())).collect()
    }

    /// Scripts per second.
    pub fn compile(&self, count: usize) -> f64 {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let (texts, started) = (Vec::from_iter((0..count).map(|_| self.text().1)), Instant::now());
        thread::scope(|threads| {
            for share in texts.chunks(count.div_ceil(cores)) {
                threads.spawn(|| share.iter().for_each(|text| assert!(argot_vm::compile(text).is_ok())));
            }
        });
        count as f64 / started.elapsed().as_secs_f64()
    }

    fn text(&self) -> (String, String) {
        let serial = fastrand::u64(10u64.pow(18)..2 * 10u64.pow(18));
        let body = &self.bodies[fastrand::usize(..self.bodies.len())];
        (format!("load/{serial}"), format!("Serial = Const({serial});\n{body}"))
    }
}

/// The function first, as most fail and it is short.
fn stands_alone(function: &str, script: &str) -> bool {
    [function, script].iter().all(|text| argot_vm::compile(text).is_ok())
}
