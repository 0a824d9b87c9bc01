//! A unit as a fuzzer's input: a byte of settings, the size of its code in two bytes, its code and its lines.

use argot_vm::forge::{self, reseal};
use argot_vm::{Unit, compile};

/// The settings, and the unit with its checksums made right.
pub fn read(bytes: &[u8]) -> Option<(u8, Unit)> {
    let ([settings, size @ ..], rest) = bytes.split_first_chunk::<3>()?;
    let (code, lines) = rest.split_at_checked(u16::from_le_bytes(*size).into())?;
    let [code, lines] = [code, lines].map(|half| {
        let mut half = half.to_vec();
        reseal(&mut half);
        half.into()
    });
    Some((*settings, Unit { code, lines }))
}

pub fn write(settings: u8, unit: &Unit) -> Option<Vec<u8>> {
    let size = u16::try_from(unit.code.len()).ok()?;
    Some([&[settings][..], &size.to_le_bytes(), &unit.code, &unit.lines].concat())
}

/// Leaves out the line tables, which would draw half of the changes to bytes.
pub fn bare(script: &str) -> Option<Unit> {
    forge::edit(&compile(script).ok()?, |_| {}).ok()
}

/// Changes instructions, and now and then the settings. It leaves a share of the inputs to libFuzzer's changes of bytes.
pub fn mutate(bytes: &[u8], seed: u32) -> Option<Vec<u8>> {
    let [share, other_settings, settings_share, _] = seed.to_le_bytes();
    let (settings, unit) = read(bytes).filter(|_| share >= 64)?;
    write(if settings_share < 32 { other_settings } else { settings }, &argot_generator::mutate(&unit, seed.into())?)
}
