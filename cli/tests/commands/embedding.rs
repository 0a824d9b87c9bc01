//! The client library inside another program, and the examples that new users meet first.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use argot_client::{Data, Options, Program};

use crate::site::{Site, succeeded};

mod price {
    include!("../../../client/examples/price.rs");

    #[test]
    #[ignore = "`the_example_prices_a_bond` runs this, with the settings in its environment"]
    fn example() {
        main().unwrap();
    }
}

mod follow {
    include!("../../../client/examples/follow.rs");

    #[test]
    #[ignore = "`a_worker_switches_revisions_between_jobs` runs this, with the settings in its environment"]
    fn example() {
        main().unwrap();
    }
}

fn site_with_pricing() -> Site {
    let site = Site::start();
    let pricing = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/pricing");
    succeeded(site.command("cp", "").arg("-R").arg(pricing).arg("work"));
    site.promote();
    site
}

fn value(program: &Program, script: &str) -> Data {
    program.vm(Options::default()).unwrap().call(&argot_client::parse_path(script).unwrap(), "Value", &[]).unwrap()
}

#[test]
fn the_example_prices_a_bond() {
    let site = site_with_pricing();
    let mut example = site.command(std::env::current_exe().unwrap(), "grid");
    let output = succeeded(example.args(["--ignored", "--nocapture", "--exact", "embedding::price::example"]));
    // Ten coupons of 5 and the principal, at 4%: 100 + (1 - 1.04^-10) / 0.04.
    assert!(output.contains("Float(108.110895"), "{output}");
}

#[test]
fn a_worker_switches_revisions_between_jobs() {
    let site = site_with_pricing();
    let mut example = site.command(std::env::current_exe().unwrap(), "grid");
    example.args(["--ignored", "--nocapture", "--exact", "embedding::follow::example"]);
    let mut worker = example.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut jobs, answers) = (worker.stdin.take().unwrap(), BufReader::new(worker.stdout.take().unwrap()).lines());
    let mut answers = answers.filter_map(|line| Some(line.unwrap().split_once("revision ")?.1.to_owned()));
    let mut price = || {
        writeln!(jobs, "10").unwrap();
        answers.next().unwrap()
    };
    let old = price();
    assert!(old.starts_with("1: Float(108.110895"), "{old}");
    site.write("work/risk/live.argot", "Bond Price = Func(Currency, Coupon, Years) { Years };");
    site.promote();
    let new = (0..3000).map(|_| price()).find(|answer| {
        std::thread::sleep(Duration::from_millis(10));
        *answer != old
    });
    assert_eq!(new.as_deref(), Some("2: Int(10)"));
    drop(jobs);
    assert!(worker.wait().unwrap().success());
}

#[test]
fn the_demo_runs_and_leaves_nothing_behind() {
    let site = Site::without_server();
    fs::create_dir(site.path("tmp")).unwrap();
    let output = succeeded(site.argot("", &["demo"]).env("TMPDIR", site.path("tmp")));
    let totals: Vec<_> = output.lines().filter(|line| line.starts_with("Total")).collect();
    assert!(matches!(totals[..], [first, changed, past] if first == past && first != changed), "{output}");
    assert_eq!(fs::read_dir(site.path("tmp")).unwrap().count(), 0);
}

#[test]
fn mending_keeps_to_the_loaded_revision_after_prod_has_moved() {
    let site = Site::start();
    site.write_program(2);
    site.promote();
    site.ok("grid", &["run", "prod@1:main"]);
    site.ok("grid", &["run", "prod:main"]);
    let (client, mut programs) = (site.client("grid"), Vec::new());
    site.with_each_damage(11, |_| programs.push(client.load(&"prod:main".parse().unwrap()).unwrap()));
    site.write_library(1, 50);
    site.promote();
    for program in &programs {
        assert_eq!((program.revision(), value(program, "lib/s1")), (Some(1), Data::Int(1)));
    }
    assert_eq!(site.ok("grid", &["run", "prod:main"]), "51");
}

#[test]
fn one_program_serves_many_threads_also_inside_an_async_runtime() {
    let site = Site::start();
    site.write_program(1);
    site.promote();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let program = runtime.block_on(async { site.client("grid").load(&"prod:main".parse().unwrap()).unwrap() });
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(value(&program, "lib/s0"), Data::Int(1)));
        }
    });
    runtime.block_on(async move { drop(program) });
}
