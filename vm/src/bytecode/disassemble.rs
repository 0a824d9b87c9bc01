//! Shows a unit as text: each function as the blocks of its control-flow graph, with source lines.

use std::fmt::Write;

use argot_syntax::ast::{FuncId, Operator};

use super::flow::Listing;
use super::{Code, Damage, Directory, Instruction, Notes, Operand, Right, Unit};
use crate::{builtins, escape_controls};

impl Unit {
    pub fn disassemble(&self) -> Result<String, Damage> {
        self.verify()?;
        let (directory, mut text) = (Directory::read(&self.code)?, String::new());
        for (index, link) in self.interface()?.links.iter().enumerate() {
            let _ = writeln!(text, "link {index}: {}", link.path);
        }
        for id in directory.functions() {
            let (code, notes) = (directory.function(id)?, Notes::read(self, id)?);
            let name = if id == FuncId::MAIN { "main body" } else { notes.name };
            let kind = if code.is_constant { "constant" } else { "function" };
            let (parameters, registers, bytes) = (code.signature.parameters, code.registers, code.bytes.len());
            let _ = writeln!(
                text,
                "{kind} f{} {name}: {parameters} parameters, {registers} registers, {bytes} bytes",
                id.0
            );
            write_blocks(&mut text, &code, notes);
        }
        Ok(escape_controls(&text).into_owned())
    }
}

fn write_blocks(text: &mut String, code: &Code<'_>, notes: Notes<'_>) {
    let listing = Listing::decode(code);
    let (lines, joins) = (&listing.lines, listing.joins());
    let starts_block = |index: usize| index == 0 || joins[index] || listing.successors(index - 1).ne([index]);
    let starts: Vec<usize> = (0..lines.len()).filter(|index| starts_block(*index)).collect();
    let block = |index: usize| format!("b{}", starts.partition_point(|start| *start < index));
    let (mut places, mut line_number) = (notes.places().peekable(), String::new());
    for (start, end) in starts.iter().copied().zip(starts.iter().copied().skip(1).chain([lines.len()])) {
        let successors: Vec<_> = listing.successors(end - 1).map(block).collect();
        let _ = writeln!(
            text,
            "  {} -> {}",
            block(start),
            if successors.is_empty() { "exit".into() } else { successors.join(", ") }
        );
        for line in &lines[start..end] {
            if let Some((_, span)) = places.next_if(|(offset, _)| *offset <= line.origin) {
                line_number = format!("line {}", span.line);
            }
            let handler =
                line.handler.map_or(String::new(), |handler| format!(", errors to {}", block(handler as usize)));
            let shown = format!("{:?} {}", line.instruction.op, operands(code, &line.instruction, &block));
            let _ = writeln!(text, "    {:>5}  {shown:<56} {line_number}{handler}", line.origin);
        }
    }
    text.push('\n');
}

fn operands(code: &Code<'_>, instruction: &Instruction, block: &impl Fn(usize) -> String) -> String {
    let number =
        instruction.loaded().or_else(|| instruction.binary().map(|(.., right)| right).and_then(Right::constant));
    let mut number =
        number.map(|it| it.as_float().map_or_else(|| (it.bits() as i64).to_string(), |it| format!("{it:?}")));
    let shown = instruction.kinds().filter_map(|(kind, value)| match kind {
        Operand::Site => None,
        Operand::Small | Operand::Word => number.take(),
        Operand::Count => Some(value.to_string()),
        Operand::Flag => Some((value == 1).to_string()),
        Operand::Operator => Some(Operator::ALL[value as usize].text().to_owned()),
        Operand::Builtin => Some(builtins::ALL[value as usize].name.to_owned()),
        Operand::Text => Some(format!("{:?}", code.text(value).unwrap_or("?"))),
        Operand::Function => Some(format!("f{value}")),
        Operand::Target => Some(block(value as usize)),
        _ => Some(format!("r{value}")),
    });
    shown.collect::<Vec<_>>().join(", ")
}
