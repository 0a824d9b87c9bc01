//! The attributes of a launch. They are read as the arguments of `argot debug` are, so both mean the same.

use clap::{Args, Command, FromArgMatches};
use serde_json::Value;

use super::wire::Request;
use crate::debug::Subject;
use crate::failure::{Failure, Outcome};

/// It also moves the process to the launch's folder.
pub fn subject(request: &Request) -> Outcome<Subject> {
    if let Some(folder) = texts(request, "cwd")?.first() {
        std::env::set_current_dir(folder).map_err(Failure::to(&format!("run in {folder}")))?;
    }
    let program = request.text("program")?;
    let mut words = vec![if program.starts_with('-') { format!("./{program}") } else { program.to_owned() }];
    for (attribute, option) in [("test", "test"), ("allow", "allow"), ("maxStaleness", "max-staleness")] {
        words
            .extend(texts(request, attribute)?.iter().filter(|it| !it.is_empty()).map(|it| format!("--{option}={it}")));
    }
    words.extend(["--"].into_iter().chain(texts(request, "args")?).map(str::to_owned));
    let matches = Subject::augment_args(Command::new("launch").no_binary_name(true)).try_get_matches_from(words);
    matches.and_then(|matches| Subject::from_arg_matches(&matches)).map_err(|error| {
        let text = error.to_string();
        Failure::Usage(text.split("\n\n").next().unwrap_or_default().replacen("error", "the launch is wrong", 1))
    })
}

/// An attribute that is left out, a text or a list of texts.
fn texts<'a>(request: &'a Request, name: &str) -> Outcome<Vec<&'a str>> {
    let values = match &request.arguments[name] {
        Value::Null => &[],
        Value::Array(values) => values.as_slice(),
        value => std::slice::from_ref(value),
    };
    let wrong = || Failure::Usage(format!("the launch is wrong: `{name}` takes only text, in quotes"));
    values.iter().map(|value| value.as_str().ok_or_else(wrong)).collect()
}
