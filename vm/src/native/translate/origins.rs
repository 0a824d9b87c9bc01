//! For a sampled VM, notes which instruction each node and each exit is made for.

use super::Translator;
use crate::bytecode::Operand;
use crate::native::chart::{Origin, Watched};
use crate::native::ir::OriginId;

impl Translator {
    /// The instruction that the frame at this depth is at, counting from 1.
    pub(super) fn origin(&mut self, depth: usize) -> Option<OriginId> {
        let frame = &self.frames[depth.checked_sub(1)?];
        let (key, profile) = ((frame.path, frame.at.line), frame.profile);
        if let Some(known) = self.origins.get(&key) {
            return Some(*known);
        }
        let origin =
            Origin { function: profile.function, offset: profile.offset(key.1) as u32, caller: self.origin(depth - 1) };
        let id = self.code.chart.as_mut()?.origins.push(origin);
        self.origins.insert(key, id);
        Some(id)
    }

    pub(super) fn watch_exit(&mut self, is_guard: bool) {
        let (profile, line) = (self.frame().profile, self.frame().at.line);
        if let Some(chart) = &mut self.code.chart {
            let had_never_run =
                profile.instruction(line).operand(Operand::Site).is_some() && !profile.site(line).has_run();
            let is_outside = self.frames.len() == 1 && !profile.lines_of(self.code.start).contains(&line);
            chart.exits.push(Watched {
                profile,
                line,
                is_guard,
                had_never_run,
                is_outside,
                counts: Default::default(),
            });
        }
    }
}
