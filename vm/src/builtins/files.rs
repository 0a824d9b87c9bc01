//! The built-ins of the capabilities `files` and `environment`.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::Call;
use super::outside::reach;
use crate::host::{Budget, Entry, Environment, Files, Writing};
use crate::runtime::{Kind, Outcome};
use crate::value::Value;

builtins! {
    /// These need the [capabilities](language/capabilities.md) `files` and `environment`. A relative path counts from the working
    /// folder, and a failure raises `File`.
    "Files and environment":

    /// `Read File(Path)` gives a file's text, without a byte-order mark. It is UTF-8, unless the mark or the option
    /// `{Encoding: "windows-1252"}` says otherwise.
    "Read File" 1..=2 Reads(read);
    /// `Write File(Path, Text)` makes a file, or replaces its content, as UTF-8.
    "Write File" 2..=2 Reads(|call| write(call, Writing::Replace));
    /// `Append File(Path, Text)` adds to the end of a file, and makes it if it is missing.
    "Append File" 2..=2 Reads(|call| write(call, Writing::Append));
    /// `File Exists(Path)` tells whether a file or a folder is there.
    "File Exists" 1..=1 Reads(|call| Ok(Value::bool(entry(call)?.is_some())));
    /// `Is Folder(Path)` tells whether a folder is there.
    "Is Folder" 1..=1 Reads(|call| Ok(Value::bool(entry(call)? == Some(Entry::Folder))));
    /// `List Folder(Path)` gives the names in a folder, sorted.
    "List Folder" 1..=1 Reads(list);
    /// `Make Folder(Path)` makes a folder and those above it, unless they are there.
    "Make Folder" 1..=1 Reads(|call| change(call, "make", |files, path, _| files.make_folder(path)));
    /// `Move File(From, To)` renames a file or a folder in one step, and replaces a file that is at To.
    "Move File" 2..=2 Reads(rename);
    /// `Delete File(Path)` deletes a file, or a folder that is empty.
    "Delete File" 1..=1 Reads(|call| change(call, "delete", |files, path, _| files.delete(path)));
    /// `Environment(Name)` and `Environment(Name, Default)` give a variable's text, or else Default or Null.
    "Environment" 1..=2 Reads(environment);
}

fn read(call: Call<'_>) -> Outcome {
    let encoding = call.options(1, &["Encoding"])?.str("Encoding")?;
    Value::string(&at_path(call, "read", |files, path, budget| files.read(path, encoding, budget))?)
}

fn write(call: Call<'_>, writing: Writing) -> Outcome {
    let text = call.str(1)?;
    change(call, "write", |files, path, budget| files.write(path, text, writing, budget))
}

fn entry(call: Call<'_>) -> Outcome<Option<Entry>> {
    at_path(call, "look for", |files, path, _| files.entry(path))
}

fn list(call: Call<'_>) -> Outcome {
    let mut names = at_path(call, "list", |files, path, budget| files.list(path, budget))?;
    names.sort_unstable();
    Value::array(names.iter().map(|name| Value::string(name)).collect::<Outcome<Vec<_>>>()?)
}

fn rename(call: Call<'_>) -> Outcome {
    let (files, from, to) = (call.capability::<dyn Files>()?, call.str(0)?, call.str(1)?);
    let work = |_: &Budget| files.rename(from.as_ref(), to.as_ref());
    reach(call.runtime, Kind::File, format_args!("move {from} to {to}"), Duration::MAX, work).map(|()| Value::NULL)
}

fn environment(call: Call<'_>) -> Outcome {
    let (environment, name) = (call.capability::<dyn Environment>()?, call.str(0)?);
    match reach(call.runtime, Kind::Error, "read a variable", Duration::MAX, |_| Ok(environment.variable(name)))? {
        Some(text) => Value::string(&text),
        None => Ok(call.arguments.get(1).cloned().unwrap_or(Value::NULL)),
    }
}

fn change(call: Call<'_>, verb: &str, work: impl FnOnce(&dyn Files, &Path, &Budget) -> io::Result<()>) -> Outcome {
    at_path(call, verb, work).map(|()| Value::NULL)
}

fn at_path<T>(
    call: Call<'_>,
    verb: &str,
    work: impl FnOnce(&dyn Files, &Path, &Budget) -> io::Result<T>,
) -> Outcome<T> {
    let (files, path) = (call.capability::<dyn Files>()?, call.str(0)?);
    let work = |budget: &Budget| work(&*files, path.as_ref(), budget);
    reach(call.runtime, Kind::File, format_args!("{verb} {path}"), Duration::MAX, work)
}
