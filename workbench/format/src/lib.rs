//! The formatter: a pure function from a script's text to the same script in the one style.
//!
//! It works on the front end's [outline](argot_syntax::outline), and so has no grammar of its own. `tokens` measures
//! the script as if it stood on one line, `layout` decides where lines break, and `page` writes them with their comments.
//!
//! A second pass changes nothing because of one rule: whatever is found to fit is written on one line. The next pass
//! finds that unchanged, and finds all the rest at least as wide as it was.

mod layout;
mod page;
mod tokens;

use argot_syntax::limits::MAX_SOURCE_BYTES;
use argot_syntax::{Diagnostic, Span, normalise};

use crate::page::Page;
use crate::tokens::Tokens;

/// In columns, as a terminal counts them.
const LINE_WIDTH: usize = 120;
const INDENT: usize = 4;

/// Formats a script, or gives its first syntax error. A byte-order mark stays, and all lines end as the first does.
pub fn format(source: &str) -> Result<String, Diagnostic> {
    let normalised = normalise(source);
    let tokens = Tokens::read(&normalised)?;
    let mut page = Page::new(&tokens, source.len());
    page.script();
    let mut text = page.finish();
    if source.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) {
        text = text.replace('\n', "\r\n");
    }
    if source.starts_with('\u{FEFF}') {
        text.insert(0, '\u{FEFF}');
    }
    if text.len() > MAX_SOURCE_BYTES {
        let message = format!("once formatted, the script would pass the limit of {} MiB", MAX_SOURCE_BYTES >> 20);
        return Err(Span::START.error(message).with_help("split it into scripts that link each other"));
    }
    Ok(text)
}
