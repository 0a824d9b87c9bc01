//! A server whose compiler changes under its stored scripts, and workers that are not of its release.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::Mutex;

use argot_migrations::current::{Hash, keys};
use argot_migrations::frame;
use argot_proto::v1::LoadResponse;
use argot_vm::COMPILER_FINGERPRINT;

use super::next::{NEXT, NEXT_FINGERPRINT};
use crate::relay::Relay;
use crate::site::{SERVE, Site, failed, succeeded, until};

impl Site {
    fn restart_as_next(&mut self) {
        self.kill_server();
        self.start_with(self.command(&*NEXT, "").args(SERVE).stderr(self.new_log()));
    }

    /// How many units the packs hold of each compiler.
    fn units(&self) -> BTreeMap<String, usize> {
        let mut counts = BTreeMap::new();
        let files = fs::read_dir(self.path("data/packs")).unwrap().map(|file| file.unwrap().path());
        for pack in files.filter(|file| !file.ends_with("base")).flat_map(fs::read) {
            let compilers = frame::all(&pack).filter_map(|(_, payload)| keys::compiler_of_unit(&payload[1..]));
            compilers.for_each(|compiler| *counts.entry(compiler).or_default() += 1);
        }
        counts
    }

    fn has_compiled_ahead(&self) -> bool {
        fs::read(self.path("data/index/COMPILED")).is_ok_and(|compiler| compiler == NEXT_FINGERPRINT.as_bytes())
    }
}

#[test]
fn a_new_compiler_makes_its_units_ahead_and_the_old_ones_are_collected() {
    let mut site = Site::with_fragile_prod();
    site.write("draft/draft.argot", "Print(\"draft\");");
    site.ok("bob", &["push", "draft"]);
    site.restart_as_next();
    until(|| site.has_compiled_ahead());
    assert!(site.log().contains("prod:lib/past cannot run"), "{}", site.log());
    let made = (NEXT_FINGERPRINT.to_owned(), 6);
    assert_eq!(
        site.units(),
        [(COMPILER_FINGERPRINT.to_owned(), 7), made.clone()].into(),
        "five of prod, and the draft"
    );

    let pack = fs::read(site.path("data/packs/00000001.pack")).unwrap();
    let draft = keys::unit(NEXT_FINGERPRINT, Hash::of(b"Print(\"draft\");"));
    let units = frame::all(&pack).filter(|(_, payload)| keys::compiler_of_unit(&payload[1..]).is_some());
    assert!(units.last().unwrap().1[1..].starts_with(draft.as_bytes()), "prod comes first");

    // As if it had been cut short.
    fs::remove_file(site.path("data/index/COMPILED")).unwrap();
    site.ok("admin", &["cluster", "collect"]);
    site.restart_as_next();
    until(|| site.has_compiled_ahead());
    assert_eq!(site.units(), [made].into());

    site.kill_server();
    site.start_server();
    assert_eq!(site.ok("grid", &["run", "prod:report"]), "report");
    let [this, next] = [COMPILER_FINGERPRINT, NEXT_FINGERPRINT]
        .map(|compiler| argot_server::Release { compiler: compiler.into(), ..argot_server::RELEASE.clone() });
    let went = |from, to| format!("node 1 went from Argot {from} to {to}");
    assert_eq!(site.upgrades(), [went(&this, &next), went(&next, &this)]);
    site.ok("admin", &["audit", "verify"]);
}

#[test]
fn a_worker_of_another_release_compiles_the_source_itself() {
    static DIGESTS: Mutex<BTreeSet<Vec<u8>>> = Mutex::new(BTreeSet::new());
    let mut site = Site::with_fragile_prod();
    let run = |site: &Site, relay: &Relay, program: &std::path::Path| {
        let mut run = site.command(program, "grid");
        assert_eq!(succeeded(run.args(["run", "prod:main"]).env("ARGOT_SERVER", &relay.address)), "1");
        relay.take_answered_bytes()
    };
    let sources = |answer: &mut LoadResponse| {
        DIGESTS.lock().unwrap().extend(answer.head.iter().map(|head| head.digest.to_vec()));
        assert!(answer.scripts.iter().all(|it| it.code.is_none()));
    };
    let units = |answer: &mut LoadResponse| assert!(answer.scripts.iter().all(|it| it.code.is_some()));
    let relay = Relay::start(&site, |_| {}, sources);
    assert!(run(&site, &relay, &NEXT) > 128 && run(&site, &relay, &NEXT) < 128, "what it compiled is cached");
    assert!(succeeded(site.command(&*NEXT, "grid").args(["test", "prod:lib/sound"])).starts_with("ok"));

    site.restart_as_next();
    run(&site, &Relay::start(&site, |_| {}, sources), crate::site::ARGOT.as_ref());
    run(&site, &Relay::start(&site, |_| {}, units), &NEXT);
    assert_eq!(DIGESTS.lock().unwrap().len(), 2, "the units of both compilers are the same, and the digests are not");
}

#[test]
fn a_script_that_no_longer_compiles_stops_only_its_users_and_is_mended_by_review() {
    let mut site = Site::with_fragile_prod();
    site.write("draft/late.argot", "Late = Func(C) { Object History(C, \"\") };");
    site.ok("bob", &["push", "draft"]);
    let late = site.ok("bob", &["review", "open", "-m", "Opened before the upgrade"]);
    site.restart_as_next();
    assert_eq!(site.ok("grid", &["run", "prod:main"]), "1");
    let error = failed(&mut site.argot("grid", &["run", "prod:report"]));
    assert!(error.contains("lib/past no longer compiles") && error.contains("lib/past:2:18:"), "{error}");
    let shown = site.ok("rae", &["review", "show", &late]);
    assert!(shown.contains("Checks:  failed") && shown.contains("late:1:18:"), "{shown}");
    site.ok("rae", &["review", "approve", &late]);
    assert!(failed(&mut site.argot("bob", &["review", "promote", &late])).contains("late:1:18:"));
    assert!(site.ok("bob", &["dependents", "lib/past"]).contains("report"));

    // What it links can change its shape, and it can be mended while another that links it is still broken.
    site.write("work/lib/sound.argot", "Value = Func() { 2 };");
    site.promote();
    site.write("work/lib/past.argot", "Past = Func(C) { Object Archive(C, \"\") };");
    site.promote();
    assert_eq!(succeeded(site.command(&*NEXT, "grid").args(["run", "prod:report"])), "report");
    assert!(!site.ok("bob", &["dependents", "lib/sound"]).contains("lib/past"), "its old link is forgotten");
}
