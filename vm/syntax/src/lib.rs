//! The front end of the Argot language: it turns source text into a resolved tree, or into diagnostics.
//!
//! It does no I/O and knows nothing of values. Every engine starts from its output, so they agree on what compiles.

pub mod ast;
mod diagnostic;
mod draft;
mod highlight;
mod lexer;
pub mod limits;
pub mod names;
pub mod outline;
mod parser;
mod path;
mod resolver;
mod scope;

pub use diagnostic::{Diagnostic, Span, escape_controls};
pub use draft::{Draft, Lexeme, Lexemes, draft};
pub use highlight::{Colour, highlight};
pub use lexer::normalise;
pub use path::{PathError, ScriptPath};
pub use resolver::Builtins;
pub use scope::{Inner, analyse_within};

/// Parses a script and binds each of its names.
pub fn analyse(source: &str, builtins: &dyn Builtins) -> Result<ast::Script, Vec<Diagnostic>> {
    let mut script = parse_source(source)?;
    resolver::resolve(&mut script, builtins)?;
    Ok(script)
}

fn parse_source(source: &str) -> Result<ast::Script, Vec<Diagnostic>> {
    check_size(source).map_err(|error| vec![error])?;
    parser::parse(&lexer::normalise(source)).map_err(|error| vec![*error])
}

fn check_size(source: &str) -> Result<(), Diagnostic> {
    if source.len() > limits::MAX_SOURCE_BYTES {
        let message = format!("the script has {} bytes, and the limit is {}", source.len(), limits::MAX_SOURCE_BYTES);
        return Err(Span::START.error(message).with_help("split it into scripts that link each other"));
    }
    Ok(())
}
