//! Turns a listing into bytes: it numbers the sites, chooses each instruction's width and resolves jumps.

use argot_syntax::Span;

use super::lower::Lowered;
use crate::bytecode::flow::Listing;
use crate::bytecode::unit::UnitWriter;
use crate::bytecode::{Code, Operand};

pub fn encode(function: Lowered, name: &str, writer: &mut UnitWriter) {
    let Lowered { mut header, mut listing, spans, texts } = function;
    let mut wide = Vec::with_capacity(listing.lines.len());
    for line in &mut listing.lines {
        let is_wide = line.instruction.clone().specialised(
            #[inline(always)]
            |mut instruction| {
                if let [others @ .., Operand::Site] = instruction.op.operands() {
                    instruction.operands[others.len()] = header.sites;
                    line.instruction.operands[others.len()] = header.sites;
                    header.sites += 1;
                }
                instruction.is_wide()
            },
        );
        wide.push(is_wide);
    }
    let mut starts = offsets(&listing, |index| wide[index]);
    if starts[wide.len()] > i16::MAX as u32 {
        // A jump that fits when all jumps are wide still fits when some are not, so one pass settles their widths.
        let target = |index: usize| listing.lines[index].instruction.target();
        let longest = offsets(&listing, |index| wide[index] || target(index).is_some());
        for (index, wide) in wide.iter_mut().enumerate() {
            *wide |= target(index).is_some_and(|it| longest[index].abs_diff(longest[it as usize]) > i16::MAX as u32);
        }
        starts = offsets(&listing, |index| wide[index]);
    }
    listing.retarget(|index| starts[index as usize]);

    let (mut bytes, mut handlers) = (Vec::with_capacity(starts[wide.len()] as usize + 32), Vec::<[u32; 3]>::new());
    let mut places: Vec<(u32, Span)> = Vec::with_capacity(wide.len());
    for ((line, wide), stretch) in listing.lines.iter().zip(wide).zip(starts.windows(2)) {
        match wide {
            true => line.instruction.encode(true, &mut bytes),
            false => line.instruction.specialised(
                #[inline(always)]
                |it| it.encode(false, &mut bytes),
            ),
        }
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
fn offsets(listing: &Listing, is_wide: impl Fn(usize) -> bool) -> Vec<u32> {
    let mut starts = vec![0; listing.lines.len() + 1];
    for (index, line) in listing.lines.iter().enumerate() {
        starts[index + 1] = starts[index] + line.instruction.op.size(is_wide(index)) as u32 + u32::from(is_wide(index));
    }
    starts
}
