//! Turns a listing into bytes: it numbers the sites, chooses each instruction's width and resolves jumps.

use argot_syntax::Span;

use super::lower::Lowered;
use crate::bytecode::unit::UnitWriter;
use crate::bytecode::{Code, Op, Operand};

pub fn encode(function: Lowered, name: &str, writer: &mut UnitWriter) {
    let Lowered { mut header, mut listing, spans, texts } = function;
    for line in &mut listing.lines {
        let kinds = line.instruction.op.operands();
        if kinds.last() == Some(&Operand::Site) {
            line.instruction.operands[kinds.len() - 1] = header.sites;
            header.sites += 1;
        }
    }
    // A jump that fits when all jumps are wide still fits when some are not, so one pass settles their widths.
    let lines = &listing.lines;
    let mut wide: Vec<bool> = lines.iter().map(|line| line.instruction.is_wide()).collect();
    let longest = offsets(
        lines.iter().zip(&wide).map(|(line, wide)| (line.instruction.op, *wide || line.instruction.target().is_some())),
    );
    for (index, line) in lines.iter().enumerate() {
        wide[index] |=
            line.instruction.target().is_some_and(|it| longest[index].abs_diff(longest[it as usize]) > i16::MAX as u32);
    }
    let starts = offsets(lines.iter().zip(&wide).map(|(line, wide)| (line.instruction.op, *wide)));
    listing.retarget(|index| starts[index as usize]);

    let (mut bytes, mut handlers) = (Vec::with_capacity(starts[wide.len()] as usize + 4), Vec::<[u32; 3]>::new());
    let mut places: Vec<(u32, Span)> = Vec::with_capacity(wide.len());
    for ((line, wide), stretch) in listing.lines.iter().zip(wide).zip(starts.windows(2)) {
        line.instruction.encode(wide, &mut bytes);
        let span = spans[line.origin as usize];
        let is_new =
            |(_, last): &(u32, Span)| last.line != span.line || (*last != span && !line.instruction.op.is_plain_load());
        if places.last().is_none_or(is_new) {
            places.push((stretch[0], span));
        }
        match (handlers.last_mut(), line.handler) {
            (Some([_, end, last]), Some(handler)) if *end == stretch[0] && *last == handler => *end = stretch[1],
            (_, handler) => handlers.extend(handler.map(|handler| [stretch[0], stretch[1], handler])),
        }
    }
    let handlers: Vec<u8> = handlers.into_iter().flatten().flat_map(u32::to_le_bytes).collect();
    writer.function(&Code { bytes: &bytes, handlers: handlers.as_chunks().0, texts: &texts, ..header }, name, &places);
}

/// Where each instruction starts, and where the last ends.
fn offsets(instructions: impl Iterator<Item = (Op, bool)>) -> Vec<u32> {
    let ends = instructions.scan(0, |end, (op, wide)| {
        *end += op.size(wide) as u32 + u32::from(wide);
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}
