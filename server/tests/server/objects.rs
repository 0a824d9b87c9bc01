//! Stored objects: reads at any moment against a model, conflicts, and who may write what.

use std::collections::BTreeMap;

use argot_proto::v1::commit_objects_request::{Read, Script, Write};
use argot_proto::v1::find_snapshot_request::AsOf;
use argot_proto::v1::object_query::{Field, Filter, Names};
use argot_proto::v1::*;
use futures_util::stream;
use tonic::Code;

use crate::harness::*;

impl Client {
    pub async fn snapshot(&self, target: &str) -> Result<Snapshot> {
        let request = FindSnapshotRequest { target: target.into(), as_of: None };
        Ok(self.objects().find_snapshot(request).await?.into_inner())
    }

    /// The names and fields of some trades.
    pub async fn select(&self, snapshot: &Snapshot, filter: Option<Filter>) -> Result<Vec<(String, String)>> {
        let queries = vec![ObjectQuery { class: "TRADE".into(), filter }];
        let request = ReadObjectsRequest { snapshot: Some(snapshot.clone()), queries, without_fields: false };
        let objects = collect(self.objects().read_objects(request).await).await?.into_iter().flat_map(|it| it.objects);
        Ok(objects.map(|object| (object.name, String::from_utf8(object.fields.into()).unwrap())).collect())
    }

    pub async fn history(&self, snapshot: &Snapshot, name: &str) -> Result<Vec<object_history_response::Version>> {
        let request =
            ObjectHistoryRequest { snapshot: Some(snapshot.clone()), class: "Trade".into(), name: name.into() };
        Ok(collect(self.objects().object_history(request).await)
            .await?
            .into_iter()
            .flat_map(|it| it.versions)
            .collect())
    }

    pub async fn commit(&self, target: &str, reads: Vec<Read>, writes: Vec<Write>) -> Result<u64> {
        let script = Some(Script { revision: 1, path: "main".into() });
        let target = target.into();
        self.send(CommitObjectsRequest { target, script, reads, writes, is_last: true, ..Default::default() }).await
    }

    async fn send(&self, request: CommitObjectsRequest) -> Result<u64> {
        Ok(self.objects().commit_objects(stream::iter([request])).await?.into_inner().sequence)
    }
}

/// Prod has a script, and the client has the data role.
pub async fn with_feed() -> (World, Client) {
    let world = World::new().await;
    world.release(vec![file("main", "1;")]).await;
    let feed = world.admin.add_user("feed", Role::Data).await.unwrap();
    (world, feed)
}

pub fn at(target: &str, sequence: u64) -> Snapshot {
    Snapshot { target: target.into(), sequence }
}

pub fn save(name: &str, fields: &str) -> Write {
    Write { fields: fields.to_owned().into(), ..write(name, ObjectAction::Save) }
}

fn write(name: &str, action: ObjectAction) -> Write {
    Write { class: "Trade".into(), name: name.into(), action: action.into(), ..Default::default() }
}

fn named(name: &str) -> Option<Filter> {
    Some(Filter::Names(Names { names: vec![name.into()] }))
}

fn in_book(book: u64, or_missing: bool) -> Option<Filter> {
    Some(Filter::Field(Field { name: "book".into(), value: format!("{book}.0"), or_missing }))
}

#[tokio::test]
async fn every_read_at_every_moment_agrees_with_a_model() {
    type Trades = BTreeMap<String, Option<String>>;
    type Selects<'a> = &'a dyn Fn(&str, &str) -> bool;
    let ((mut world, mut feed), mut random) = (with_feed().await, fastrand::Rng::with_seed(7));
    let mut moments = vec![(Trades::new(), Trades::new())];
    for round in 0..150 {
        let ((mut prod, mut overlay), to_prod, mut writes) =
            (moments.last().unwrap().clone(), random.bool(), Vec::new());
        for name in ["a", "a b", "ab", "b", "é"].into_iter().filter(|_| random.bool()).collect::<Vec<_>>() {
            let shows = overlay.get(name).filter(|_| !to_prod).or(prod.get(name)).is_some_and(Option::is_some);
            let layer = if to_prod { &mut prod } else { &mut overlay };
            let note = "x".repeat(if random.u8(..5) == 0 { 3000 } else { 0 });
            let book = ["Book", "BOOK", "Other"][random.usize(..3)];
            let fields = format!(r#"{{"{book}":{},"Note":"{note}"}}"#, random.u64(..3));
            writes.push(match random.u8(..6) {
                0 if shows => (layer.insert(name.into(), None), write(name, ObjectAction::Delete)).1,
                1 | 2 if !to_prod => (layer.remove(name), write(name, ObjectAction::Revert)).1,
                _ => (layer.insert(name.into(), Some(fields.clone())), save(name, &fields)).1,
            });
        }
        let (writer, target) = if to_prod { (&feed, "prod") } else { (&world.alice, "dev") };
        let sequence = writer.commit(target, Vec::new(), writes).await.unwrap();
        if moments.last() != Some(&(prod.clone(), overlay.clone())) {
            moments.push((prod, overlay));
        }
        assert_eq!(sequence, moments.len() as u64 - 1, "round {round}");
        if round % 50 == 49 {
            world.admin.cluster().collect(argot_proto::v1::CollectRequest::default()).await.unwrap();
            // The first restart keeps the indexes on fields, and the others lose them.
            world.stop().await;
            (round > 49).then(|| std::fs::remove_dir_all(world.data().join("index")).unwrap());
            world.start().await.unwrap();
            feed = world.admin.with_token(&feed.token);
        }
        let (sequence, target) = (random.usize(..moments.len()), ["prod", "dev/alice"][random.usize(..2)]);
        let (mut shown, overlay) = moments[sequence].clone();
        shown.extend(overlay.into_iter().filter(|_| target != "prod"));
        let (book, or_missing) = (random.u64(..3), random.bool());
        let has_book =
            |it: &str| it.to_lowercase().contains(&format!("book\":{book}")) || or_missing && it.contains("Other");
        let reads: [(_, Selects); 3] = [
            (None, &|_, _| true),
            (named("ab"), &|name, _| name == "ab"),
            (in_book(book, or_missing), &|_, fields| has_book(fields)),
        ];
        for (filter, selects) in reads {
            let all = shown.clone().into_iter().filter_map(|(name, fields)| Some((name, fields?)));
            let expected: Vec<_> = all.filter(|(name, fields)| selects(name, fields)).collect();
            let found = world.rae.select(&at(target, sequence as u64), filter.clone()).await.unwrap();
            assert!(found == expected, "round {round}: {filter:?} in {target} at {sequence}");
        }
        // Each count follows on from the one before it: forward by a commit, and then back.
        let newest = moments.len() - 1;
        for sequence in [newest, newest.saturating_sub(1)] {
            let (mut shown, overlay) = moments[sequence].clone();
            shown.extend(overlay.clone());
            let classes =
                world.rae.objects().list_classes(at("dev/alice", sequence as u64)).await.unwrap().into_inner().classes;
            let counted = classes.first().map_or((0, 0), |class| (class.objects as usize, class.in_overlay as usize));
            assert_eq!(counted, (shown.values().flatten().count(), overlay.len()), "round {round}");
        }
    }
    assert_eq!(world.rae.verify(&[]).await.faults, [""; 0]);
    assert_eq!(world.rae.users().who_am_i(WhoAmIRequest {}).await.unwrap().get_ref().revision, 1);
}

#[tokio::test]
async fn a_commit_conflicts_exactly_if_what_it_read_has_changed() {
    let (world, feed) = with_feed().await;
    let (one, two, more) = (r#"{"Book":1}"#, r#"{"Book":2}"#, r#"{"Book":1,"Quantity":5}"#);
    let delete = |name| write(name, ObjectAction::Delete);
    let cases = [
        (named("A"), save("A", more), true),
        (named("A"), delete("A"), true),
        (named("A"), save("B", more), false),
        (named("New"), save("New", one), true),
        (None, save("New", one), true),
        (None, delete("B"), true),
        (None, Write { class: "Stock".into(), ..save("A", more) }, false),
        (None, save("Shadowed", more), false),
        (in_book(1, false), save("New", one), true),
        (in_book(1, false), save("B", one), true),
        (in_book(1, false), save("A", two), true),
        (in_book(1, false), save("A", more), true),
        (in_book(1, false), save("New", two), false),
        (in_book(1, false), save("New", "{}"), false),
        (in_book(1, true), save("New", "{}"), true),
    ];
    world.alice.commit("dev", Vec::new(), vec![save("Shadowed", two)]).await.unwrap();
    for (case, (filter, meanwhile, conflicts)) in cases.into_iter().enumerate() {
        let sequence =
            feed.commit("prod", Vec::new(), vec![save("A", one), save("B", two), delete("New")]).await.unwrap();
        let newest = feed.commit("prod", Vec::new(), vec![meanwhile]).await.unwrap();
        let read = Read { query: Some(ObjectQuery { class: "trade".into(), filter }), sequence };
        let result = Write { class: "Result".into(), ..save("R", &format!(r#"{{"Case":{case}}}"#)) };
        let outcome = world.alice.commit("dev", vec![read], vec![result]).await.map_err(|status| status.code());
        assert_eq!(outcome, if conflicts { Err(Code::Aborted) } else { Ok(newest + 1) }, "case {case}");
        assert_eq!(feed.snapshot("").await.unwrap(), at("prod", newest + u64::from(!conflicts)));
    }
}

#[tokio::test]
async fn a_bad_commit_stores_nothing() {
    let (world, feed) = with_feed().await;
    let deep = format!(r#"{{"A":{}{}}}"#, "[".repeat(33), "]".repeat(33));
    for (bad, words) in [
        (save("Good", "{}"), "stands twice"),
        (save("", "{}"), "cannot be the name"),
        (save("a\0b", "{}"), "cannot be the name"),
        (save(&"n".repeat(257), "{}"), "cannot be the name"),
        (save("T", "[]"), "a JSON object"),
        (save("T", r#"{"A":1,"a":2}"#), "the field a stands twice"),
        (save("T", r#"{"A":{"$func":"Func() {}"}}"#), "the tags are"),
        (save("T", r#"{"A":{"$date":"2023-02-29"}}"#), "cannot be read"),
        (save("T", r#"{"A":{"$set":[{}]}}"#), "a key is"),
        (save("T", &deep), "at most 32 deep"),
        (write("T", ObjectAction::Revert), "only an overlay's"),
    ] {
        assert_refused(
            feed.commit("prod", Vec::new(), vec![save("Good", "{}"), bad]).await,
            Code::InvalidArgument,
            words,
        );
    }
    let good = CommitObjectsRequest { target: "prod".into(), writes: vec![save("T", "{}")], ..Default::default() };
    assert_refused(feed.send(good.clone()).await, Code::InvalidArgument, "before its last message");
    for script in [None, Some((1, "other")), Some((2, "main"))] {
        let script = script.map(|(revision, path)| Script { revision, path: path.into() });
        let request = CommitObjectsRequest { script, is_last: true, ..good.clone() };
        assert_refused(feed.send(request).await, Code::PermissionDenied, "run it as prod:PATH");
    }
    assert_refused(world.alice.commit("dev/bob", Vec::new(), good.writes).await, Code::InvalidArgument, "only bob");
    assert_refused(feed.select(&at("prod", 1), None).await, Code::NotFound, "its newest is 0");
}

#[tokio::test]
async fn a_time_finds_the_last_commit_by_then() {
    let (_world, feed) = with_feed().await;
    for quantity in 0..6 {
        feed.commit("prod", Vec::new(), vec![save("T", &format!(r#"{{"Quantity":{quantity}}}"#))]).await.unwrap();
    }
    let history = feed.history(&at("prod", 6), "T").await.unwrap();
    assert_eq!((history.len(), &history[0].user[..], &history[0].script[..]), (6, "feed", "prod@1:main"));
    for unix_ms in history.iter().flat_map(|version| [version.at_unix_ms - 1, version.at_unix_ms]) {
        let request = FindSnapshotRequest { target: "prod".into(), as_of: Some(AsOf::UnixMs(unix_ms)) };
        let found = feed.objects().find_snapshot(request).await.unwrap().into_inner().sequence;
        assert_eq!(found as usize, history.iter().filter(|version| version.at_unix_ms <= unix_ms).count());
    }
}
