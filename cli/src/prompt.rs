//! Reads what the user types: on a terminal with editing, history and completion, and from a pipe as plain lines.

use std::io::{self, BufRead, IsTerminal, Read};
use std::path::PathBuf;

use argot_client::escape_controls;
use argot_syntax::limits::MAX_SOURCE_BYTES;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, CompletionType, Config, Context, Editor};

use crate::failure::{Failure, Outcome};
use crate::limits::HISTORY_ENTRIES;
use crate::terminal::note;

/// What the prompt must know of the text that is typed.
pub trait Language {
    /// What could replace the end of `before`, and the offset at which that end starts.
    fn complete(&self, before: &str) -> (usize, Vec<String>);

    /// Whether the text goes on in another line.
    fn is_unfinished(&self, _text: &str) -> bool {
        false
    }

    /// How many more brackets a line opens than it closes, unless that line and those after it cannot be judged alone.
    fn brackets_opened(&self, _line: &str) -> Option<isize> {
        None
    }
}

pub enum Input {
    Text(String),
    /// Ctrl-C.
    Cancelled,
    /// Ctrl-D, or the end of a pipe.
    End,
}

pub struct Prompt<L: Language> {
    editor: Editor<Helper<L>, FileHistory>,
    history: Option<PathBuf>,
}

impl<L: Language> Prompt<L> {
    /// Each `name` has a history of its own, in a file that only its owner can read.
    pub fn open(name: &str, language: L) -> Outcome<Self> {
        let config = Config::builder().completion_type(CompletionType::List).behavior(Behavior::PreferTerm);
        let editor = config.history_ignore_space(true).max_history_size(HISTORY_ENTRIES);
        let editor = editor.and_then(|config| Editor::with_config(config.build()));
        let mut editor = editor.map_err(Failure::to("use the terminal"))?;
        editor.set_helper(Some(Helper(language)));
        let folder = dirs::state_dir().filter(|_| is_interactive());
        let mut prompt = Prompt { editor, history: folder.map(|it| it.join(format!("argot/{name}.history"))) };
        prompt.with_history(|editor, file| if file.exists() { editor.load_history(file) } else { Ok(()) });
        Ok(prompt)
    }

    pub fn language(&mut self) -> &mut L {
        &mut self.editor.helper_mut().expect("it was set when the prompt was opened").0
    }

    /// A pipe is shown no `prompt`.
    pub fn read(&mut self, prompt: &str) -> Outcome<Input> {
        if !is_interactive() {
            return read_lines(self.language()).map_err(Failure::to("read standard input"));
        }
        let text = match self.editor.readline(prompt) {
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => return Ok(Input::Cancelled),
            Err(ReadlineError::Eof) => return Ok(Input::End),
            Err(ReadlineError::Io(cause)) if cause.kind() == io::ErrorKind::InvalidData => {
                note("error: what was typed is not UTF-8 text; set the terminal to UTF-8");
                return Ok(Input::Cancelled);
            }
            Err(cause) => return Err(Failure::to("read the terminal")(cause)),
        };
        self.editor.add_history_entry(&text).map_err(Failure::to("keep the history"))?;
        // Each entry is saved at once, so that it outlives a session that is killed.
        self.with_history(|editor, file| {
            argot_client::make_private_folder(file.parent().unwrap_or(file))?;
            editor.append_history(file)
        });
        Ok(Input::Text(text))
    }

    /// A session is worth having without its history's file.
    fn with_history(
        &mut self,
        action: impl FnOnce(&mut Editor<Helper<L>, FileHistory>, &PathBuf) -> rustyline::Result<()>,
    ) {
        let Some(file) = self.history.take() else { return };
        match action(&mut self.editor, &file) {
            Ok(()) => self.history = Some(file),
            Err(cause) => note(format_args!("warning: cannot use {}, so no history is kept: {cause}", file.display())),
        }
    }
}

pub fn is_interactive() -> bool {
    io::stdin().is_terminal()
}

/// From now on, Ctrl-C away from the prompt calls `action` on another thread, and does not end the process.
pub fn on_interrupt(action: impl Fn() + Send + 'static) -> Outcome {
    ctrlc::set_handler(action).map_err(Failure::to("watch for Ctrl-C"))
}

fn read_lines(language: &impl Language) -> io::Result<Input> {
    let (mut input, mut text) = (io::stdin().lock().take(MAX_SOURCE_BYTES as u64 + 1), String::new());
    let mut open = Some(0);
    while let length @ 1.. = input.read_line(&mut text)? {
        if input.limit() == 0 {
            return Err(io::Error::other(format!("one input may hold at most {} MiB", MAX_SOURCE_BYTES >> 20)));
        }
        // Counting spares a parse at each line, and keeps the rest of a block with an error from running by itself.
        open = open.and_then(|open| Some(open + language.brackets_opened(&text[text.len() - length..])?));
        if open.is_none_or(|open| open <= 0) && !language.is_unfinished(&text) {
            break;
        }
    }
    let lines = text.trim_start_matches('\u{FEFF}').trim_end_matches(['\r', '\n']);
    Ok(if text.is_empty() { Input::End } else { Input::Text(lines.to_owned()) })
}

struct Helper<L>(L);

impl<L: Language> Completer for Helper<L> {
    type Candidate = String;

    fn complete(&self, text: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        // At the start of a further line, the tab key indents.
        let indents = text[..cursor].trim_end_matches(' ').ends_with('\n');
        let (start, mut offers) =
            if indents { (cursor, vec!["    ".to_owned()]) } else { self.0.complete(&text[..cursor]) };
        // The editor prints them as they are, and a field can have any name.
        offers.retain(|offer| escape_controls(offer) == *offer);
        Ok((start, offers))
    }
}

impl<L: Language> Validator for Helper<L> {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let is_unfinished = self.0.is_unfinished(context.input());
        Ok(if is_unfinished { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}

impl<L: Language> rustyline::hint::Hinter for Helper<L> {
    type Hint = String;
}

impl<L: Language> rustyline::highlight::Highlighter for Helper<L> {}

impl<L: Language> rustyline::Helper for Helper<L> {}
