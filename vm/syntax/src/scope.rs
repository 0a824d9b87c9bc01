//! Text that is typed into a running program, at a prompt or in a debugger, and so sees names that it does not define.

use foldhash::HashSet;

use crate::ast::{Definition, FuncId, Function, Link, Name, Parameter, Script};
use crate::{Builtins, Diagnostic, Span, resolver};

/// A script that stands within another.
pub struct Inner {
    pub script: Script,
    /// Its empty functions, each with the function of the outer script that it stands for.
    pub borrowed: Vec<(FuncId, FuncId)>,
}

/// As [`analyse`](crate::analyse), where the main body starts with `variables` set, and where the definitions and links
/// of `outer` are at hand. The text's own definitions hide both, and the variables hide those of `outer`.
pub fn analyse_within(
    source: &str,
    builtins: &dyn Builtins,
    variables: &[&str],
    outer: Option<&Script>,
) -> Result<Inner, Vec<Diagnostic>> {
    let mut script = crate::parse_source(source)?;
    let Script { names, functions, definitions, links, .. } = &mut script;
    let own = definitions.iter().map(|it| it.name).chain(links.iter().map(|it| it.name));
    let mut taken: HashSet<_> = own.map(|name| names.key(name.symbol)).collect();
    let mut claim = |spelling: &str| {
        let symbol = names.add(spelling);
        taken.insert(names.key(symbol)).then_some(Name { symbol, span: Span::START })
    };
    for name in variables.iter().filter_map(|spelling| claim(spelling)) {
        functions[0].parameters.push(Parameter { name, in_out: false, default: None });
        functions[0].assigned.push((name, false));
    }
    let mut borrowed = Vec::new();
    if let Some(outer) = outer {
        for definition in &outer.definitions {
            let Some(name) = claim(outer.names.spelling(definition.name.symbol)) else { continue };
            let function = FuncId(functions.len() as u32);
            functions.push(Function::default());
            definitions.push(Definition { name, kind: definition.kind, function });
            borrowed.push((function, definition.function));
        }
        for link in &outer.links {
            let Some(name) = claim(outer.names.spelling(link.name.symbol)) else { continue };
            links.push(Link { name, path: link.path.clone(), span: name.span, uses: Vec::new() });
        }
    }
    resolver::resolve(&mut script, builtins)?;
    Ok(Inner { script, borrowed })
}
