//! Text that is evaluated among variables that exist already: those of a frame, or of earlier input at a prompt.

use argot_syntax::ast::FuncId;

use super::{Fault, Outcome, Runtime, Script, same_name};
use crate::tree::{self, Parsed};
use crate::value::Value;
use crate::{EvaluationError, builtins};

pub struct Snippet {
    /// It has the definitions and links of the outer script too.
    pub script: &'static Script,
    pub tree: &'static Parsed,
    /// For each variable of its main body, the position of that name among those that it was compiled with.
    origins: Vec<Option<usize>>,
}

impl Snippet {
    pub fn compile(
        runtime: &Runtime,
        text: &str,
        variables: &[&str],
        outer: Option<&'static Script>,
    ) -> Result<Snippet, EvaluationError> {
        let outer_tree = outer.and_then(Script::tree).map(|tree| &**tree);
        let inner = argot_syntax::analyse_within(text, &builtins::Table, variables, outer_tree);
        let inner = inner.map_err(EvaluationError::Compile)?;
        let borrowed = outer.into_iter().flat_map(|outer| {
            inner.borrowed.iter().map(move |(own, theirs)| outer.function(*theirs).map(|function| (*own, function)))
        });
        let borrowed = borrowed.collect::<Outcome<Vec<_>>>().map_err(Fault::into_error)?;
        let (script, tree) = runtime.unlisted_script(Parsed::new(inner.script), &borrowed);
        // The given ones come first and in their order, so one pass finds them all.
        let (main, mut given) = (&tree.functions[0], variables.iter().enumerate());
        let origin = |(slot, name): (usize, &_)| {
            let found =
                (slot < main.parameters.len()).then(|| given.find(|it| same_name(it.1, tree.names.spelling(*name))));
            found.flatten().map(|(position, _)| position)
        };
        Ok(Snippet { script, tree, origins: main.variables.iter().enumerate().map(origin).collect() })
    }

    /// `variables` are as they were named to `compile`, and get their last values, on errors too. Beside its result it
    /// gives the variables that the text added.
    pub fn run(&self, runtime: &Runtime, variables: &mut [Value]) -> (Outcome, Vec<(&'static str, Value)>) {
        let given = |origin: &Option<usize>| origin.map_or(Value::UNSET, |position| variables[position].take());
        let mut locals: Vec<_> = self.origins.iter().map(given).collect();
        let main = self.script.function(FuncId::MAIN);
        let result = main.and_then(|main| tree::run_among(runtime, (self.script, self.tree, main), &mut locals));
        let mut added = Vec::new();
        for ((origin, name), value) in self.origins.iter().zip(&self.tree.functions[0].variables).zip(locals) {
            match origin {
                Some(position) => variables[*position] = value,
                None => added.push((self.tree.names.spelling(*name), value)),
            }
        }
        (result, added)
    }
}
