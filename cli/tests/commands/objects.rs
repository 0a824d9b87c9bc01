//! Stored objects as scripts see them: the scripts of `../objects` on every engine, and workers that contend.

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;

use argot_client::stored::{Found, Moment, Objects, Query, Read, StoreError, Version, Write};
use argot_client::{Cache, Client, Data, Engine, ObjectStore, Options, Program, RunError};

use crate::site::Site;

/// Books the next of a series of tickets, as often as its argument says.
pub const BOOKING: &str = r#"
    Ticket = Class("Ticket", {By: ""});
    For Each(Turn, Range(0, Int(Arguments()[1]))) {
        Transaction(Func() { Save Object(New(Ticket, String(Size(List Objects(Ticket))), {By: Arguments()[0]})) });
    }
"#;

/// A real store, with a count of the requests and of the objects that they gave.
struct Counted(ObjectStore, Cell<i64>, Cell<i64>);

impl Counted {
    fn ask(&self) -> &ObjectStore {
        self.1.update(|requests| requests + 1);
        &self.0
    }
}

impl Objects for Counted {
    fn sequence(&self, moment: Moment) -> Result<u64, StoreError> {
        self.ask().sequence(moment)
    }

    fn read(&self, sequence: u64, queries: &[Query]) -> Result<Vec<Found>, StoreError> {
        self.ask().read(sequence, queries).inspect(|found| self.2.update(|objects| objects + found.len() as i64))
    }

    fn changed(&self, between: [u64; 2], classes: &[&str]) -> Result<Vec<Found>, StoreError> {
        self.ask().changed(between, classes)
    }

    fn history(&self, sequence: u64, class: &str, name: &str) -> Result<Vec<Version>, StoreError> {
        self.ask().history(sequence, class, name)
    }

    fn commit(&self, reads: &[Read], writes: &[Write]) -> Result<u64, StoreError> {
        self.ask().commit(reads, writes)
    }
}

fn run(client: &Client, file: &Path, options: Options) -> Result<(), RunError> {
    let program = Program::from_file(file, &Cache::none()).unwrap_or_else(|error| panic!("{error}"));
    let store = Rc::new(Counted(ObjectStore::new(Some(client.clone()), &program), Cell::new(0), Cell::new(0)));
    let (mut vm, count) = (program.vm(options)?, Cell::new(0));
    vm.grant::<dyn Objects>(store.clone());
    let (client, other, same_store) = (client.clone(), file.with_file_name("elsewhere.argot"), store.clone());
    vm.register("Requests", move |_| Ok(store.1.get().into()));
    vm.register("Fetched", move |_| Ok(same_store.2.get().into()));
    vm.register("Count", move |_| Ok(count.replace(count.get() + 1).into()));
    vm.register("Elsewhere", move |arguments| {
        let [Data::String(source)] = arguments else { return Err("it takes some source".into()) };
        std::fs::write(&other, format!("M = Link(\"model\");{source}")).unwrap();
        let outcome = std::thread::scope(|scope| scope.spawn(|| run(&client, &other, Options::default())).join());
        outcome.unwrap().map(|()| Data::Null).map_err(|error| error.to_string())
    });
    vm.run(program.entry())
}

/// Each engine has a user, and so an overlay, of its own.
fn check(script: &str) {
    let (site, folder) = (Site::start(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/objects"));
    for name in ["model.argot", script] {
        site.write(name, std::fs::read(folder.join(name)).unwrap());
    }
    for (engine, user) in [(Engine::Tree, "alice"), (Engine::Bytecode, "bob"), (Engine::Native, "rae")] {
        let mut options = Options { engine, ..Options::default() };
        options.stress.compile_at_once = true;
        run(&site.client(user), &site.path(script), options).unwrap_or_else(|error| panic!("on {engine}: {error}"));
    }
}

macro_rules! scripts {
    ($($name:ident),*) => { $(#[test] fn $name() { check(concat!(stringify!($name), ".argot")); })* };
}

scripts!(batches, handles, history, snapshots, transactions, values);

impl Site {
    /// Puts [`BOOKING`] in prod, and adds the user `feed` with the data role.
    pub fn release_booking(&mut self) {
        self.write("work/book.argot", BOOKING);
        self.promote();
        self.tokens.insert("feed", self.ok("admin", &["user", "add", "feed", "--role", "worker,data"]));
    }
}

#[test]
fn workers_that_contend_lose_nothing_and_a_crash_takes_nothing() {
    let mut site = Site::start();
    site.release_booking();
    let start = |name| site.argot("feed", &["run", "prod:book", "--", name, "10"]).spawn().unwrap();
    assert!(["a", "b", "c"].map(start).into_iter().all(|mut worker| worker.wait().unwrap().success()));
    site.kill_server();
    site.start_server();
    for name in ["By=a", "By=b", "By=c"] {
        assert_eq!(site.ok("grid", &["object", "list", "Ticket", "--where", name]).lines().count(), 10);
    }
    site.ok("rae", &["audit", "verify"]);
}

#[test]
fn an_embedded_vm_has_no_objects_until_they_are_granted() {
    let site = Site::without_server();
    site.write("main.argot", r#"List Objects(Class("Trade", {}));"#);
    let program = Program::from_file(&site.path("main.argot"), &Cache::none()).unwrap();
    assert_eq!(program.vm(Options::default()).unwrap().run(program.entry()).unwrap_err().kind, "Capability");
}
