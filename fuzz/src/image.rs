//! Loads an image, verifies its units, checks their links and disassembles them.
//!
//! An input is a whole image, or one unit that is first written to an image, so that it can change its size.

use std::hint::black_box;

use argot_image::{Entry, Image, ImageError, ImageWriter, LayerWriter, Layers, Linked};
use argot_vm::forge::reseal;
use argot_vm::{Rigour, Unit, compile};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::unit;

const MAGIC_BYTES: usize = 12;
/// Each without the seal that follows it.
const RECORD_BYTES: usize = 64;
const SLOT_BYTES: usize = 12;
const TRAILER_BYTES: usize = 44;
const SEAL_BYTES: usize = 4;

pub fn run(bytes: &[u8]) -> bool {
    let mut image = bytes.to_vec();
    if matches!(Image::from_bytes(image.clone().into()), Err(ImageError::NotAnImage)) {
        let Some((_, unit)) = unit::read(bytes) else { return false };
        image = write(&[unit]);
    }
    repair(&mut image);
    if let Ok(image) = Image::from_bytes(image.clone().into()) {
        _ = black_box((read(&image), stack(image)));
    }
    Linked::from_executable(image.into()).map(|linked| black_box(linked.scripts())).is_ok()
}

/// Each unit by itself, and in an image with the next. There a source's hash is changed, so it loads only once repaired.
pub fn seeds(scripts: &[String]) -> Vec<Vec<u8>> {
    let units: Vec<_> = scripts.iter().filter_map(|script| compile(script).ok()).collect();
    let images = units.chunks(2).map(write).map(|mut image| {
        image[MAGIC_BYTES + RECORD_BYTES - 1] ^= 1;
        image
    });
    units.iter().filter_map(|unit| unit::write(0, unit)).chain(images).collect()
}

fn read(image: &Image) -> Result<(), ImageError> {
    _ = black_box((image.lines_bytes(), image.get("main"), image.get("missing")));
    for record in image.records()? {
        _ = black_box(image.get(record.key));
        record.entry.inspect(|entry| examine(&entry.unit));
    }
    Ok(())
}

fn examine(unit: &Unit) {
    assert_eq!(unit.disassemble().err(), unit.verify().err());
    let Ok(interface) = unit.interface() else { return };
    black_box((interface.tests().count(), interface.can_replace(&interface), interface.passes_on("main")));
    for link in &interface.links {
        let errors = link.check(Rigour::Calls, |_| Ok::<_, ()>(Some(&interface)));
        errors.into_iter().flatten().for_each(|error| _ = black_box(error.render("main", None)));
    }
}

/// Writes a layer over the image, as a cache does. What is written must be readable.
fn stack(image: Image) -> Result<(), ImageError> {
    let layers = Layers(vec![image]);
    layers.check()?;
    let mut writer = LayerWriter::new(layers, Vec::new())?;
    writer.remove("main");
    let top = Image::from_bytes(writer.finish()?.1.into()).expect("a new layer opens");
    top.check_whole().and(top.records()).expect("a new layer is sound");
    Ok(())
}

fn write(units: &[Unit]) -> Vec<u8> {
    let written = ImageWriter::new(Vec::new()).and_then(|mut writer| {
        for (key, unit) in ["main", "lib/other"].into_iter().zip(units) {
            writer.add(key, &Entry { path: key.into(), source_hash: [0; 32], unit: unit.clone() })?;
        }
        writer.finish()
    });
    written.expect("memory can be written")
}

/// Makes checksums right, as far as the sizes lead to them.
fn repair(image: &mut [u8]) -> Option<()> {
    let trailer = image.len().checked_sub(TRAILER_BYTES + SEAL_BYTES)?;
    let [lines, slots] = [12, 20].map(|at| number::<8>(image, trailer + at).unwrap_or(0));
    let mut record = MAGIC_BYTES;
    while record < lines
        && let Some(next) = repair_record(image, record, lines)
    {
        record = next;
    }
    (slots..trailer).step_by(SLOT_BYTES + SEAL_BYTES).for_each(|slot| _ = seal(image, slot, SLOT_BYTES));
    let checksum = xxh3_64(&image[..trailer]).to_le_bytes();
    image[trailer..][TRAILER_BYTES - checksum.len()..TRAILER_BYTES].copy_from_slice(&checksum);
    seal(image, trailer, TRAILER_BYTES).map(drop)
}

/// Gives the offset of the next record.
fn repair_record(image: &mut [u8], record: usize, lines: usize) -> Option<usize> {
    let code = seal(image, record, RECORD_BYTES + number::<4>(image, record)? + number::<4>(image, record + 4)?)?;
    let [code_bytes, lines_start, lines_bytes] = [8, 16, 24].map(|at| number::<8>(image, record + at));
    reseal(image.get_mut(code..)?.get_mut(..code_bytes?)?);
    reseal(image.get_mut(lines..)?.get_mut(lines_start?..)?.get_mut(..lines_bytes?)?);
    Some(code + code_bytes?)
}

/// Gives the offset after the seal.
fn seal(image: &mut [u8], offset: usize, size: usize) -> Option<usize> {
    let (bytes, rest) = image.get_mut(offset..)?.split_at_mut_checked(size)?;
    *rest.first_chunk_mut()? = (xxh3_64_with_seed(bytes, offset as u64) as u32).to_le_bytes();
    Some(offset + size + SEAL_BYTES)
}

fn number<const BYTES: usize>(image: &[u8], offset: usize) -> Option<usize> {
    let bytes = image.get(offset..)?.first_chunk::<BYTES>()?;
    Some(bytes.iter().rev().fold(0, |number, byte| number << 8 | usize::from(*byte)))
}
