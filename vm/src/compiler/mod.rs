//! The compiler: a pure function from one script's text to its unit.
//!
//! Each function is lowered plainly to a listing, improved by passes over its control-flow graph, and encoded.

mod calls;
mod control;
mod encode;
mod lower;
mod optimise;
mod places;

use argot_syntax::Diagnostic;
use argot_syntax::ast::FuncId;

pub use self::encode::encode;
pub use self::lower::Lowered;
use crate::bytecode::unit::UnitWriter;
use crate::{Unit, builtins};

/// Compiles a script. The same text always gives the same bytes.
pub fn compile(source: &str) -> Result<Unit, Vec<Diagnostic>> {
    compile_with(source, optimise::optimise)
}

/// Compiles a script as it was written, to show what the optimiser starts from.
pub fn compile_unoptimised(source: &str) -> Result<Unit, Vec<Diagnostic>> {
    compile_with(source, |_| {})
}

fn compile_with(source: &str, improve: fn(&mut Lowered)) -> Result<Unit, Vec<Diagnostic>> {
    let script = argot_syntax::analyse(source, &builtins::Table)?;
    let mut writer = UnitWriter::new(&script);
    // A function is numbered after the one that encloses it, which by then has said which captures may be unset.
    let mut unsure_captures = vec![Vec::new(); script.functions.len()];
    for id in (0..script.functions.len() as u32).map(FuncId) {
        let mut lowered = lower::lower(&script, id, &mut unsure_captures);
        improve(&mut lowered);
        let name = script.functions[id.0 as usize].name.map_or("", |name| script.names.spelling(name));
        encode(lowered, name, &mut writer);
    }
    Ok(writer.finish())
}
