//! A damaged unit is refused or fetched again. It never crashes the process, and never gives a wrong result.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use argot_generator::{Outcome, entry};
use argot_vm::{LoadError, Options, Script, Scripts, Unit, compile};
use fastrand::Rng;

const SOURCE: &str = r#"
    Rate = Const(0.25);
    Trade = Type("Trade", {Amount: 0, Value: Func(Self, Days = 2) { Self.Amount * Rate * Days }});
    Total Of = Func(Trades) { Total = 0; For Each(T, Trades) { Total += T.Value() } Total };
    Unused = Func(X) { X + "never called" };
    Print("start");
    Trades = Transform(Range(0, 9), Func(N) { Trade({Amount: N}) });
    Print(Total Of(Trades), Try { Trades[9] } Catch(E) { E.Kind });
"#;
const OUTPUT: &str = "start\n18.0 Index\n";
const SEEDS: u64 = 1500;

/// Serves a unit that may be damaged, and a sound one when asked again, if it has one.
struct Cache {
    held: Unit,
    sound: Option<Unit>,
    refetches: AtomicU32,
}

#[test]
fn verifying_finds_any_damage_to_the_code() {
    let sound = compile(SOURCE).unwrap();
    assert!(sound.verify().is_ok());
    for seed in 0..SEEDS {
        let unit = Unit { code: damage(&sound.code, seed).into(), ..sound.clone() };
        assert!(unit.verify().is_err(), "seed {seed}");
        assert!(unit.disassemble().map_or(true, |text| text == sound.disassemble().unwrap()), "seed {seed}");
        assert!(unit.interface().map_or(true, |interface| interface.definitions.len() == 4), "seed {seed}");
    }
}

#[test]
fn damaged_code_is_never_run() {
    let sound = compile(SOURCE).unwrap();
    for seed in 0..SEEDS {
        let (outcome, _) = run(Unit { code: damage(&sound.code, seed).into(), ..sound.clone() }, None);
        match outcome.error {
            Some(error) => assert!(error.kind == "Load" && OUTPUT.starts_with(&outcome.output), "seed {seed}: {error}"),
            None => assert_eq!(outcome.output, OUTPUT, "seed {seed}"),
        }
    }
}

#[test]
fn damaged_code_is_fetched_again_without_restarting_the_script() {
    let sound = compile(SOURCE).unwrap();
    let mut runs_by_refetches = [0; 2];
    for seed in 0..SEEDS {
        let damaged = Unit { code: damage(&sound.code, seed).into(), ..sound.clone() };
        let (outcome, refetches) = run(damaged, Some(sound.clone()));
        assert_eq!(outcome.output, OUTPUT, "seed {seed}: {:?}", outcome.error);
        runs_by_refetches[refetches as usize] += 1;
    }
    // Damage to a function that is not called goes unseen, as nothing reads it.
    assert!(runs_by_refetches.iter().all(|&runs| runs > 0), "{runs_by_refetches:?}");
}

#[test]
fn a_second_damaged_copy_ends_the_run() {
    let sound = compile(SOURCE).unwrap();
    let damaged = Unit { code: sound.code.slice(..sound.code.len() / 2), ..sound };
    assert_eq!(run(damaged.clone(), Some(damaged)).0.error.unwrap().kind, "Load");
}

#[test]
fn damaged_line_tables_do_not_change_a_run() {
    let sound = compile(SOURCE).unwrap();
    for seed in 0..SEEDS / 3 {
        let damaged = Unit { lines: damage(&sound.lines, seed).into(), ..sound.clone() };
        assert!(damaged.verify().is_err(), "seed {seed}");
        assert_eq!(run(damaged, Some(sound.clone())).0.output, OUTPUT, "seed {seed}");
    }
}

#[test]
fn a_unit_runs_at_any_alignment() {
    let sound = compile(SOURCE).unwrap();
    for offset in 1..8 {
        let shifted = |bytes: &[u8]| bytes::Bytes::from([&[0; 8][..offset], bytes].concat()).slice(offset..);
        assert_eq!(run(Unit { code: shifted(&sound.code), lines: shifted(&sound.lines) }, None).0.output, OUTPUT);
    }
}

/// A flipped bit, a cut or an overwritten stretch, as disks and interrupted writes leave them.
fn damage(sound: &[u8], seed: u64) -> Vec<u8> {
    let (mut bytes, mut random) = (sound.to_vec(), Rng::with_seed(seed));
    while bytes == sound {
        let at = random.usize(..bytes.len());
        let end = bytes.len().min(at + random.usize(1..40));
        match random.u32(..8) {
            0 => bytes.truncate(at),
            1 => bytes[at..end].fill(0),
            2 => random.fill(&mut bytes[at..end]),
            _ => bytes[at] ^= 1 << random.u32(..8),
        }
    }
    bytes
}

fn run(held: Unit, sound: Option<Unit>) -> (Outcome, u32) {
    let cache = Arc::new(Cache { held, sound, refetches: AtomicU32::new(0) });
    let outcome = Outcome::of(cache.clone(), &entry(), Options::default());
    assert_eq!(outcome.leaked_values, 0);
    (outcome, cache.refetches.load(Ordering::Relaxed))
}

impl Scripts for Cache {
    fn find(&self, key: &str) -> Result<Script, LoadError> {
        Ok(Script { path: key.into(), unit: self.held.clone() })
    }

    fn refetch(&self, key: &str) -> Result<Script, LoadError> {
        self.refetches.fetch_add(1, Ordering::Relaxed);
        let unit = self.sound.clone().ok_or_else(|| LoadError("the server is down".into()))?;
        Ok(Script { path: key.into(), unit })
    }

    fn source(&self, _: &str) -> Result<String, LoadError> {
        Ok(SOURCE.into())
    }
}
