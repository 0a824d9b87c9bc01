//! Runs whatever verifies, on the interpreter or the native tier. It may raise any error, but must keep to the limits.

use std::time::Duration;

use argot_generator::{Mode, run_forged};

use crate::unit;

const TIME_LIMIT: Duration = Duration::from_millis(50);

pub fn run(bytes: &[u8]) -> bool {
    let Some((settings, unit)) = unit::read(bytes) else { return false };
    // The VM verifies each function at its first call, so it also gets units that are sound only in part.
    let is_sound = unit.verify().is_ok();
    run_forged(unit, mode(settings), TIME_LIMIT);
    is_sound
}

pub fn seeds(scripts: &[String]) -> Vec<Vec<u8>> {
    let units = scripts.iter().filter_map(|script| unit::bare(script));
    units.zip((0..4).cycle()).filter_map(|(unit, settings)| unit::write(settings, &unit)).collect()
}

/// A quarter of the inputs are interpreted, and in another quarter guards fail at random.
fn mode(settings: u8) -> Mode {
    let [_, interpreted, _, compiled, _, failing] = Mode::all(settings.into());
    [interpreted, compiled, compiled, failing][usize::from(settings % 4)]
}
