//! Evaluates one piece of text after another, each among the names that the earlier ones left.

use argot_syntax::Diagnostic;
use argot_syntax::ast::ExprKind;
use argot_syntax::names::fold;
use foldhash::HashSet;

use super::{RunError, Vm};
use crate::ScriptPath;
use crate::operations::print;
use crate::runtime::{Outcome, Snippet, same_name};
use crate::tree::Parsed;
use crate::value::{Tag, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EvaluationError {
    /// Nothing ran.
    Compile(Vec<Diagnostic>),
    Run(RunError),
}

/// What the input so far has left.
#[derive(Default)]
pub struct Entered {
    /// Each has the definitions and links of all before it.
    inputs: Vec<Snippet>,
    variables: Vec<(&'static str, Value)>,
    /// The folded name of each definition that was ever made. Only these can stand in earlier inputs.
    defined: HashSet<String>,
}

impl Vm {
    /// Runs text as a main body, and gives the printed form of its value, as in a collection, unless that is Null or
    /// the text ends with an assignment. Variables, definitions and links stay for later calls, also after an error. A
    /// definition replaces one of its name, in earlier functions too.
    pub fn evaluate(&mut self, text: &str) -> Result<Option<String>, EvaluationError> {
        self.enter(|runtime| {
            let Entered { inputs, variables, defined } = &mut *runtime.entered.borrow_mut();
            let names: Vec<_> = variables.iter().map(|(name, _)| *name).collect();
            let snippet = match Snippet::compile(runtime, text, &names, inputs.last().map(|last| last.script)) {
                Ok(snippet) => snippet,
                Err(error) => return Ok(Err(error)),
            };
            redefine(inputs, &snippet, defined)?;
            let mut values: Vec<_> = variables.drain(..).map(|(_, value)| value).collect();
            let ((result, added), tree) = (snippet.run(runtime, &mut values), snippet.tree);
            let hiding: HashSet<_> = defined_names(tree).map(fold).collect();
            let is_hidden = |name| hiding.contains(&fold(name));
            let all = names.into_iter().zip(values).chain(added);
            *variables = all.filter(|(name, value)| value.tag() != Tag::Unset && !is_hidden(*name)).collect();
            inputs.push(snippet);
            let (value, last, mut printed) = (result?, tree.functions[0].body.last(), String::new());
            if value.tag() == Tag::Null || last.is_some_and(|last| matches!(last.kind, ExprKind::Assign(..))) {
                return Ok(Ok(None));
            }
            print::quoted(runtime, &mut printed, &value, 0).map(|()| Ok(Some(printed)))
        })?
    }

    /// The variables, definitions and links that [`Vm::evaluate`] has left.
    pub fn names(&self) -> Vec<String> {
        let Entered { inputs, variables, .. } = &*self.runtime.entered.borrow();
        let defined = inputs.last().into_iter().flat_map(|last| defined_names(last.tree));
        variables.iter().map(|(name, _)| *name).chain(defined).map(str::to_owned).collect()
    }

    /// The links among those, each with its script.
    pub fn links(&self) -> Vec<(String, ScriptPath)> {
        let Some(tree) = self.runtime.entered.borrow().inputs.last().map(|last| last.tree) else { return Vec::new() };
        tree.links.iter().map(|link| (tree.names.spelling(link.name.symbol).to_owned(), link.path.clone())).collect()
    }
}

impl From<RunError> for EvaluationError {
    fn from(error: RunError) -> EvaluationError {
        EvaluationError::Run(error)
    }
}

/// Points earlier inputs at the definitions that `new` makes.
fn redefine(earlier: &[Snippet], new: &Snippet, defined: &mut HashSet<String>) -> Outcome<()> {
    for definition in &new.tree.definitions {
        let (function, name) =
            (new.script.function(definition.function)?, new.tree.names.spelling(definition.name.symbol));
        if function.script().is_some_and(|script| std::ptr::eq(script, new.script)) && !defined.insert(fold(name)) {
            for Snippet { script, tree, .. } in earlier {
                let old = tree.definitions.iter().find(|old| same_name(tree.names.spelling(old.name.symbol), name));
                old.into_iter().for_each(|old| script.borrow(old.function, function));
            }
        }
    }
    Ok(())
}

fn defined_names(tree: &'static Parsed) -> impl Iterator<Item = &'static str> {
    let names = tree.definitions.iter().map(|it| it.name).chain(tree.links.iter().map(|it| it.name));
    names.map(|name| tree.names.spelling(name.symbol))
}
