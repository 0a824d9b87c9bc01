//! What is wrong with a script. Errors, links and calls are judged by the compiler's and the server's own code; only
//! the search for unused names stands here.

use argot_syntax::Span;
use argot_syntax::ast::{FuncId, Name};
use argot_vm::{Diagnostic, Interface, Link, Rigour, misfit_calls};

use crate::limits::MAX_PROBLEMS;
use crate::{Document, Surroundings, Unsure};

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub topic: Topic,
    pub diagnostic: Diagnostic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Compile,
    /// A linked script or definition is missing, or a call of one cannot work.
    Link,
    /// A call of the script's own definition, or of a built-in, cannot work.
    Call,
    Unused,
    /// A linked script could not be read, so nothing is known of that link.
    Unchecked,
}

impl Topic {
    pub fn name(self) -> &'static str {
        ["compile", "link", "call", "unused", "unchecked"][self as usize]
    }
}

impl Problem {
    pub fn span(&self) -> Span {
        let Diagnostic { line, column, length, .. } = self.diagnostic;
        Span { line, column, length }
    }
}

impl Document {
    /// In the order of the text.
    pub fn problems(&self, around: &dyn Surroundings) -> Vec<Problem> {
        let mut problems = self.own_problems.get_or_init(|| self.own_problems()).clone();
        problems
            .extend(link_problems(self.interface(), around).filter(|it| !self.draft.was_mended(it.diagnostic.line)));
        problems.sort_by_key(|problem| (problem.diagnostic.line, problem.diagnostic.column));
        problems
    }

    /// Those that the text alone shows.
    pub(crate) fn own_problems(&self) -> Vec<Problem> {
        let errors = self.draft.errors.iter().map(|error| Problem { topic: Topic::Compile, diagnostic: error.clone() });
        let mut problems: Vec<_> = errors.collect();
        for (topic, found) in [(Topic::Call, misfit_calls(self.script())), (Topic::Unused, self.unused())] {
            let sure = found.into_iter().filter(|it| !self.draft.was_mended(it.line));
            problems.extend(sure.take(MAX_PROBLEMS).map(|diagnostic| Problem { topic, diagnostic }));
        }
        problems.sort_by_key(|problem| (problem.diagnostic.line, problem.diagnostic.column));
        problems
    }

    fn unused(&self) -> Vec<Diagnostic> {
        const KEEP: &str = "remove it, or start its name with `_` to keep it";
        let (script, lost, mut unused) = (self.script(), self.lost_names(), Vec::new());
        let mut report = |what: &str, name: Name, help: &str| {
            if !lost.contains(&self.key(name.symbol)) {
                let message = format!("the {what} `{}` is never used", self.spelling(name.symbol));
                unused.push(name.span.error(message).with_help(help));
            }
        };
        let is_private = |name: &Name| self.spelling(name.symbol).starts_with('_');
        script.links.iter().filter(|link| link.uses.is_empty()).for_each(|link| report("link", link.name, "remove it"));
        for definition in script.definitions.iter().filter(|it| !self.index.frame(it.function).is_used) {
            if is_private(&definition.name) {
                report(
                    "private definition",
                    definition.name,
                    "remove it, or drop the `_` to offer it to other scripts",
                );
            }
        }
        for function in (0..script.functions.len() as u32).map(FuncId) {
            for (slot, variable) in self.index.frame(function).variables.iter().enumerate() {
                if let Some(name) = variable.name.filter(|name| !variable.is_needed && !is_private(name)) {
                    report(
                        if slot < self.function(function).parameters.len() { "parameter" } else { "variable" },
                        name,
                        KEEP,
                    );
                }
            }
        }
        unused
    }
}

pub fn link_problems<'a>(interface: &'a Interface, around: &'a dyn Surroundings) -> impl Iterator<Item = Problem> + 'a {
    let check = |link: &Link| match link.check(Rigour::Calls, |path| around.offered(path)) {
        Ok(errors) => errors.into_iter().map(|diagnostic| Problem { topic: Topic::Link, diagnostic }).collect(),
        Err(Unsure::Waiting) => Vec::new(),
        Err(Unsure::Failed(cause)) => {
            let span =
                Span { line: link.line, column: link.column, length: link.path.as_str().chars().count() as u32 + 2 };
            let diagnostic = span.error(format!("the link to `{}` cannot be checked", link.path)).with_help(cause);
            vec![Problem { topic: Topic::Unchecked, diagnostic }]
        }
    };
    interface.links.iter().flat_map(check).take(MAX_PROBLEMS)
}
