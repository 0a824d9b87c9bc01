//! Developers, workers and a watcher record what they see while nodes are killed, lose power, are paused and are cut
//! off, and a checker then reads that history. `ARGOT_FAULTS` says how many faults, and `ARGOT_SEED` which.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::{Duration, Instant};
use std::{env, iter};

use argot_client::messages::{ListReviewsRequest, Review};
use argot_client::{Client, Data, Options};

use super::Cluster;
use crate::site::Site;

const DEVELOPERS: [&str; 2] = ["alice", "bob"];

/// An operation that was acknowledged.
#[derive(Clone, Debug)]
struct Seen {
    began: Instant,
    ended: Instant,
    revision: u64,
    what: What,
}

#[derive(Clone, Debug)]
enum What {
    /// The review with this title, which is its author and the value that it gives both of their scripts.
    Promoted(String),
    /// The values of each developer's two scripts.
    Loaded(Vec<i64>),
}

#[test]
fn no_fault_loses_reorders_or_tears_a_promotion() {
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (faults, seed) = (setting("ARGOT_FAULTS", 6), setting("ARGOT_SEED", 1));
    let (mut cluster, stop) = (Cluster::of_three(4), AtomicBool::new(false));
    cluster.join(3, &["--replica"]);
    release_program(&cluster.site);
    let (site, admin) = (cluster.site.twin(), cluster.site.client("admin"));
    let workers: Vec<_> = (0..4).map(|node| cluster.client_at(node, "grid")).collect();
    let watch = site.client("grid").watch(Some(Default::default())).filter_map(Result::ok);
    let (told, watched) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        watch.map(|event| event.cursor.unwrap().revision).try_for_each(|revision| told.send(revision))
    });

    let history: Vec<Seen> = scope(|threads| {
        let (site, go_on) = (&site, || !stop.load(Ordering::Relaxed));
        let developers = DEVELOPERS.map(|name| {
            threads
                .spawn(move || (1..).take_while(|_| go_on()).filter_map(|value| develop(site, name, value)).collect())
        });
        let work = |client| threads.spawn(move || iter::from_fn(|| go_on().then(|| load(client))).flatten().collect());
        let clients: Vec<_> = developers.into_iter().chain(workers.iter().map(work)).collect();
        threads.spawn(move || {
            let admin = site.client("admin");
            while go_on() {
                drop(admin.collect_garbage(Some(Duration::ZERO)));
                sleep(Duration::from_secs(2));
            }
        });
        let injected = catch_unwind(AssertUnwindSafe(|| inject(&mut cluster, faults, seed)));
        stop.store(true, Ordering::Relaxed);
        injected.unwrap();
        clients.into_iter().flat_map(|client| -> Vec<Seen> { client.join().unwrap() }).collect()
    });

    let reviews = admin.reviews(ListReviewsRequest { all: true, ..Default::default() }).unwrap();
    let newest = reviews.iter().map(|review| review.revision).max().unwrap();
    println!("seed {seed}: {faults} faults, {newest} revisions, {} operations", history.len());
    assert!(newest > 2 && history.len() as u64 > newest, "the cluster made no progress");
    assert_eq!(check(&history, &reviews), Ok(()), "seed {seed}");
    let watched: Vec<_> = (0..=newest).map(|_| watched.recv_timeout(Duration::from_secs(60)).unwrap()).collect();
    assert_eq!(watched, (0..=newest).collect::<Vec<_>>(), "seed {seed}");
    (1..4).for_each(|node| assert_eq!(cluster.state(node), cluster.state(0), "seed {seed}"));
}

/// Half of the faults strike the leader. A kill takes some other nodes with it, at times a majority, and
/// half of those lose power. Garbage is collected throughout.
fn inject(cluster: &mut Cluster, faults: u64, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    for fault in 0..faults {
        let (anyone, lasts) = (random.usize(..4), Duration::from_millis(random.u64(200..2500)));
        let node = if random.bool() { cluster.leader().unwrap_or(anyone) } else { anyone };
        match fault % 3 {
            0 => {
                let killed: Vec<_> = (0..4).filter(|other| random.u8(..5) == 0 || *other == node).collect();
                killed.iter().for_each(|node| cluster.kill(*node));
                killed.iter().filter(|_| random.bool()).for_each(|node| cluster.discard_unsynced(*node));
                sleep(lasts);
                killed.iter().for_each(|node| cluster.start(*node, &[]));
            }
            1 => {
                cluster.signal(node, "STOP");
                sleep(lasts);
                cluster.signal(node, "CONT");
            }
            _ => {
                cluster.wires.isolate(Some(node));
                sleep(lasts * 2);
                cluster.wires.isolate(None);
            }
        }
        sleep(Duration::from_millis(random.u64(..1000)));
    }
}

fn release_program(site: &Site) {
    let parts = DEVELOPERS.iter().flat_map(|name| [format!("{name}/a"), format!("{name}/b")]);
    let links: String =
        parts.clone().zip(0..).map(|(part, number)| format!("P{number} = Link(\"{part}\");\n")).collect();
    site.write("work/main.argot", links + "Value = Func(N) { [P0.Value, P1.Value, P2.Value, P3.Value][N] };");
    parts.for_each(|part| site.write(format!("work/{part}.argot"), "Value = Const(0);"));
    site.promote();
    DEVELOPERS.iter().for_each(|name| drop(site.ok(name, &["pull", name, "-C", name])));
}

fn develop(site: &Site, name: &str, value: i64) -> Option<Seen> {
    let run = |user, arguments: &[&str]| {
        let output = site.argot(user, arguments).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim().to_owned())
    };
    for part in ["a", "b"] {
        site.write(format!("{name}/{name}/{part}.argot"), format!("Value = Const({value});"));
    }
    run(name, &["push", name])?;
    let title = format!("{name} {value}");
    let review = run(name, &["review", "open", "-m", &title])?;
    run("rae", &["review", "approve", &review])?;
    let began = Instant::now();
    let revision = run(name, &["review", "promote", &review])?.parse().unwrap();
    Some(Seen { began, ended: Instant::now(), revision, what: What::Promoted(title) })
}

fn load(client: &Client) -> Option<Seen> {
    sleep(Duration::from_millis(100));
    let began = Instant::now();
    let program = client.load(&"prod:main".parse().unwrap()).ok()?;
    let (ended, mut vm) = (Instant::now(), program.vm(Options::default()).unwrap());
    let value = |part: i64| match vm.call(program.entry(), "Value", &[part.into()]) {
        Ok(Data::Int(value)) => value,
        other => panic!("{other:?}"),
    };
    Some(Seen { began, ended, revision: program.revision()?, what: What::Loaded((0..4).map(value).collect()) })
}

/// Prod is one register whose every value has a number. So the history is linearizable if each operation agrees with the
/// final record at its number, and the numbers never run against the clock.
fn check(history: &[Seen], reviews: &[Review]) -> Result<(), String> {
    if reviews.iter().map(|review| &review.title).collect::<BTreeSet<_>>().len() < reviews.len() {
        return Err("a review was opened twice".into());
    }
    let value_at = |revision, name: &str| {
        let promoted = reviews.iter().filter(|review| (1..=revision).contains(&review.revision));
        let values = promoted.filter_map(|it| Some((it.revision, it.title.strip_prefix(name)?.trim().parse().ok()?)));
        values.max().map_or(0, |(_, value)| value)
    };
    for seen in history {
        let agrees = match &seen.what {
            What::Promoted(title) => {
                reviews.iter().any(|review| review.title == *title && review.revision == seen.revision)
            }
            What::Loaded(values) => *values == DEVELOPERS.map(|name| [value_at(seen.revision, name); 2]).concat(),
        };
        if !agrees {
            return Err(format!("lost or torn: {seen:?}"));
        }
        let least = |earlier: &Seen| earlier.revision + u64::from(matches!(seen.what, What::Promoted(_)));
        if let Some(earlier) =
            history.iter().find(|earlier| earlier.ended < seen.began && seen.revision < least(earlier))
        {
            return Err(format!("out of order: {seen:?} after {earlier:?}"));
        }
    }
    Ok(())
}

#[test]
fn the_checker_finds_each_kind_of_anomaly() {
    let start = Instant::now();
    let seen = |second: u64, revision, what| {
        let began = start + Duration::from_secs(2 * second);
        Seen { began, ended: began + Duration::from_secs(1), revision, what }
    };
    let reviews = [Review { title: "alice 7".into(), revision: 2, ..Default::default() }];
    let promoted = seen(0, 2, What::Promoted("alice 7".into()));
    for (second, verdict) in [
        (seen(1, 2, What::Loaded(vec![7, 7, 0, 0])), ""),
        (seen(1, 1, What::Loaded(vec![0, 0, 0, 0])), "out of order"),
        (seen(1, 2, What::Loaded(vec![7, 0, 0, 0])), "lost or torn"),
        (seen(1, 3, What::Promoted("bob 1".into())), "lost or torn"),
    ] {
        let found = check(&[promoted.clone(), second], &reviews).err().unwrap_or_default();
        assert_eq!(found.split(':').next(), Some(verdict));
    }
    assert!(check(&[], &[reviews.clone(), reviews].concat()).is_err());
}
