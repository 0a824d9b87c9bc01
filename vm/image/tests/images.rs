//! Images and layers against a plain map, and under every kind of damage.

use std::collections::BTreeMap;

use argot_image::{Entry, Image, ImageError, ImageWriter, LayerWriter, Layers, Linked};
use argot_vm::{Unit, compile};
use xxhash_rust::xxh3::xxh3_64_with_seed;

fn entry(key: &str, version: u64, code_bytes: usize) -> Entry {
    let unit = Unit { code: vec![version as u8; code_bytes].into(), lines: version.to_string().into() };
    Entry { path: key.to_uppercase(), source_hash: [version as u8; 32], unit }
}

fn parts(entry: Entry) -> (String, [u8; 32], Vec<u8>, Vec<u8>) {
    (entry.path, entry.source_hash, entry.unit.code.into(), entry.unit.lines.into())
}

/// Applies one change, and gives the bytes that it wrote.
fn change(layers: &mut Layers, changes: impl IntoIterator<Item = (String, Option<Entry>)>) -> u64 {
    let mut writer = LayerWriter::new(layers.clone(), Vec::new()).unwrap();
    for (key, entry) in changes {
        match entry {
            Some(entry) => writer.add(&key, &entry).unwrap(),
            None => writer.remove(&key),
        }
    }
    let (below, bytes) = writer.finish().unwrap();
    let top = Image::from_bytes(bytes.into()).unwrap();
    *layers = below;
    layers.0.push(top.clone());
    top.size_bytes()
}

fn program(scripts: u64) -> Layers {
    let mut layers = Layers::default();
    change(&mut layers, (0..scripts).map(|n| (format!("s{n}"), Some(entry("s", 0, 1000)))));
    layers
}

#[test]
fn layers_agree_with_a_map() {
    for seed in 0..10 {
        let mut count = 0u64;
        let mut random = |below: u64| {
            count += 1;
            xxh3_64_with_seed(&count.to_le_bytes(), seed) % below
        };
        let (mut layers, mut model) = (Layers::default(), BTreeMap::new());
        for version in 0..100 {
            let size = if random(10) == 0 { random(100) } else { random(3) };
            let changes: BTreeMap<_, _> = (0..size)
                .map(|_| format!("s{}", random(100)))
                .collect::<Vec<_>>()
                .into_iter()
                .map(|key| (key.clone(), (random(4) > 0).then(|| entry(&key, version, random(900) as usize))))
                .collect();
            model.extend(changes.clone());
            change(&mut layers, changes);
            for (key, expected) in &model {
                assert_eq!(layers.get(key).unwrap().map(parts), expected.clone().map(parts), "seed {seed}");
            }
            let keys = model.iter().filter(|(_, entry)| entry.is_some()).map(|(key, _)| key.as_str());
            assert_eq!(layers.keys().unwrap(), keys.collect(), "seed {seed}");
        }
    }
}

#[test]
fn small_changes_write_little_and_keep_the_stack_low() {
    let mut layers = program(2000);
    let mut written = 0;
    for n in 0..2000 {
        written += change(&mut layers, [(format!("s{n}"), Some(entry("s", 1, 1000)))]);
        assert!(layers.0.len() <= 6, "{} layers", layers.0.len());
    }
    assert!(written < 2000 * 1000 * 20, "{written} bytes");
}

#[test]
fn removals_free_their_space() {
    let mut layers = program(400);
    for n in 0..390 {
        change(&mut layers, [(format!("s{n}"), None)]);
    }
    assert!(layers.0.iter().map(Image::size_bytes).sum::<u64>() < 20 * 1000);
}

#[test]
fn no_flipped_bit_outside_a_unit_gives_a_wrong_answer() {
    let keys = ["a", "b", "c", "gone", "absent"];
    let mut writer = ImageWriter::new(Vec::new()).unwrap();
    for key in &keys[..3] {
        let unit = Unit { code: Default::default(), lines: Default::default() };
        writer.add(key, &Entry { unit, ..entry(key, 7, 0) }).unwrap();
    }
    writer.remove("gone").unwrap();
    let bytes = writer.finish().unwrap();
    let answer = |image: &Image, key| image.get(key).map(|record| record.map(|record| record.entry.map(parts)));
    let intact = Image::from_bytes(bytes.clone().into()).unwrap();
    for bit in 0..bytes.len() * 8 {
        let mut bytes = bytes.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        let Ok(image) = Image::from_bytes(bytes.into()) else { continue };
        assert!(image.check_whole().is_err(), "bit {bit}");
        for key in keys {
            if let Ok(found) = answer(&image, key) {
                assert_eq!(found, answer(&intact, key).unwrap(), "bit {bit}");
            }
        }
    }
}

#[test]
fn damage_is_neither_held_against_a_mended_program_nor_copied_to_a_new_layer() {
    let script = |key: &str, text: &str| {
        let unit = compile(&format!("Print(\"{text}\");")).unwrap();
        (key.to_owned(), Some(Entry { unit, ..entry(key, 0, 0) }))
    };
    let mut writer = ImageWriter::new(Vec::new()).unwrap();
    for (key, entry) in [script("a", "needle"), script("b", &"b".repeat(5000))] {
        writer.add(&key, &entry.unwrap()).unwrap();
    }
    let mut bytes = writer.finish().unwrap();
    let needle = bytes.windows(6).position(|window| window == b"needle").unwrap();
    bytes[needle] ^= 1;
    let mut layers = Layers(vec![Image::from_bytes(bytes.into()).unwrap()]);
    assert!(layers.check().is_err());

    let (key, large) = script("c", &"c".repeat(5000));
    let mut merging = LayerWriter::new(layers.clone(), Vec::new()).unwrap();
    merging.add(&key, large.as_ref().unwrap()).unwrap();
    assert!(matches!(merging.finish(), Err(ImageError::Damaged(_))));

    change(&mut layers, [script("a", "needle")]);
    assert_eq!((layers.0.len(), layers.check().is_ok()), (2, true));
    change(&mut layers, [(key, large)]);
    assert_eq!((layers.0.len(), layers.check().is_ok()), (1, true));
}

fn executable(unit: Unit) -> Vec<u8> {
    let mut writer = ImageWriter::new(Vec::new()).unwrap();
    writer.add("main", &Entry { unit, ..entry("main", 0, 0) }).unwrap();
    writer.finish().unwrap()
}

#[test]
fn an_executable_is_refused_when_cut_or_altered_anywhere() {
    let bytes = executable(compile("Unused = Func() { 1 }; Print(2);").unwrap());
    assert_eq!(Linked::from_executable(bytes.clone().into()).unwrap().entry().key(), "main");
    for at in 0..bytes.len() {
        let mut altered = bytes.clone();
        altered[at] ^= 0x10;
        assert!(Linked::from_executable(altered.into()).is_err(), "byte {at}");
        assert!(Linked::from_executable(bytes[..at].to_vec().into()).is_err(), "cut at {at}");
    }
}

#[test]
fn an_intact_image_of_a_bad_unit_is_refused() {
    let result = Linked::from_executable(executable(entry("main", 1, 200).unit).into());
    assert!(matches!(result, Err(ImageError::Damaged(_))));
}
