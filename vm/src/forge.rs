//! Makes units that no compiler would, with right checksums, for fuzzers and the tests of the verifier.

use argot_syntax::Span;

pub use crate::bytecode::flow::{Line, Listing};
use crate::bytecode::unit::UnitWriter;
use crate::bytecode::{Code, Directory, Notes};
pub use crate::bytecode::{Instruction, Op, Operand, reseal};
pub use crate::compiler::Lowered as Function;
use crate::{Damage, Unit, builtins, compiler};

pub const BUILTIN_COUNT: u32 = builtins::ALL.len() as u32;

/// Gives the functions of a sound unit to `change`, and encodes them again, with new sites and without their lines.
/// Targets and handlers must stay within their listings. The result need not verify.
pub fn edit(unit: &Unit, change: impl FnOnce(&mut [Function])) -> Result<Unit, Damage> {
    unit.verify()?;
    let (directory, mut functions) = (Directory::read(&unit.code)?, Vec::new());
    for id in directory.functions() {
        let code = directory.function(id)?;
        let mut listing = Listing::decode(&code);
        listing.lines.iter_mut().for_each(|line| line.origin = 0);
        let header = Code { bytes: &[], handlers: &[], texts: &[], sites: 0, ..code };
        functions.push(Function { header, listing, spans: vec![Span::START], texts: code.texts.to_vec() });
    }
    change(&mut functions);
    let mut writer = UnitWriter::like(unit)?;
    for (id, function) in directory.functions().zip(functions) {
        compiler::encode(function, Notes::read(unit, id)?.name, &mut writer);
    }
    Ok(writer.finish())
}
