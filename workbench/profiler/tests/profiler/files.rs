//! The flame graph. Outside readers hold the other files to their formats, in the tests of the command.

use std::time::{Duration, SystemTime};

use argot_profiler::Profile;
use argot_vm::sampler::{Fate, Frame, FunctionId, Recording, SampledFunction, Tier, Weight};
use quick_xml::events::Event;

/// A profile with one sample for each stack, which lists functions of one script.
fn profile(script: &str, names: &[&str], stacks: &[(Vec<u32>, u64)]) -> Profile {
    let function =
        |name: &&str| SampledFunction { name: (*name).into(), script: script.into(), line: 1, fate: Fate::Cold };
    let frame = |id: &u32| Frame { function: FunctionId(*id), line: 1, tier: Tier::Native };
    let sample = |(stack, time_ms): &(Vec<u32>, u64)| {
        (stack.iter().map(frame).collect(), Weight { samples: 1, time: Duration::from_millis(*time_ms) })
    };
    let (functions, stacks) = (names.iter().map(function).collect(), stacks.iter().map(sample).collect());
    let recording = Recording { functions, stacks, ..Recording::default() };
    Profile { recording, started: SystemTime::now(), elapsed: Duration::ZERO, outcome: Ok(()) }
}

/// What a browser shows when it points at each box.
fn tips(profile: &Profile, title: &str) -> Vec<String> {
    let mut svg = Vec::new();
    profile.write_flame_graph(title, &mut svg).unwrap();
    let svg = String::from_utf8(svg).unwrap();
    assert!(!svg.contains("<b>") && !svg.contains('\u{1b}'));
    let (mut reader, mut tips) = (quick_xml::Reader::from_str(&svg), Vec::new());
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) if tag.name().as_ref() == b"title" => {
                let span = reader.read_to_end(tag.name()).unwrap();
                tips.push(quick_xml::escape::unescape(&svg[span.start as usize..span.end as usize]).unwrap().into());
            }
            Event::Eof => return tips.into_iter().rev().collect(),
            _ => {}
        }
    }
}

#[test]
fn names_stay_text() {
    let profile = profile("<b>&\";\u{1b}\n 5", &["main body", "Größe 2"], &[(vec![0], 3), (vec![0, 1], 7)]);
    let script = "<b>&\"；\\u{1B}\u{FFFD} 5";
    assert_eq!(
        tips(&profile, "<b>]]>"),
        [
            format!("Größe 2 ({script}:1) (7,000 µs, 70.00%)"),
            format!("main body ({script}:1) (10,000 µs, 100.00%)"),
            "all (10,000 µs, 100%)".to_owned(),
        ]
    );
}

#[test]
fn a_deep_stack_keeps_its_ends_and_an_empty_profile_says_so() {
    let deep = [vec![0], vec![1; 50_000], vec![2]].concat();
    let shown = tips(&profile("s", &["Top", "Down", "Leaf"], &[(deep, 1)]), "deep");
    assert_eq!(shown.len(), 202);
    assert!(["Top (s:1)", "(more calls)", "Leaf (s:1)"].iter().all(|name| shown.iter().any(|it| it.starts_with(name))));
    assert!(tips(&profile("s", &[], &[]), "empty")[0].starts_with("(no samples)"));
}
