//! Reading the audit log, and checking it against a store that has really been altered.

use std::fs::OpenOptions;
use std::io::Write;

use argot_audit::{Anchor, Report, Verifier};
use argot_migrations::codec::{self, Record};
use argot_migrations::current::keys::{self, Key};
use argot_migrations::current::*;
use argot_migrations::frame;
use argot_proto::v1::{Blob, ExportAuditRequest, ListAuditRequest};
use tonic::Code;

use crate::git::git;
use crate::harness::*;

impl Client {
    pub async fn verify(&self, anchors: &[Anchor]) -> Report {
        let mut verifier = Verifier::new(anchors, true);
        let pages = collect(self.audit().export_audit(ExportAuditRequest { with_sources: true }).await).await.unwrap();
        pages.iter().flat_map(|page| &page.rows).for_each(|row| verifier.take(row));
        verifier.finish()
    }

    async fn entries(&self, filter: ListAuditRequest) -> Result<Vec<argot_proto::v1::AuditEntry>> {
        Ok(collect(self.audit().list_audit(filter).await).await?.into_iter().flat_map(|page| page.entries).collect())
    }
}

/// Entries 1 to 6 add the users, 7 to 9 make revision 1, 10 to 12 revision 2, and 13 disables Rex.
async fn with_history() -> World {
    let world = World::new().await;
    world.release(vec![file("main", "1;"), file("old", "1;")]).await;
    world.release(vec![file("main", "2;"), deletion("old")]).await;
    world.admin.disable("rex").await.unwrap();
    world
}

/// The index of a stopped server, as someone with its disk has it.
struct Disk(sled::Db, std::path::PathBuf);

impl Disk {
    fn get<V: Record>(&self, key: &Key<V>) -> V {
        codec::decode(&self.0.get(key.as_bytes()).unwrap().unwrap()).unwrap()
    }

    fn put<V: Record>(&self, key: Key<V>, value: &V) {
        self.0.insert(key.as_bytes(), codec::encode(value)).unwrap();
    }

    fn edit<V: Record>(&self, key: Key<V>, change: impl FnOnce(&mut V)) {
        let mut value = self.get(&key);
        change(&mut value);
        self.put(key, &value);
    }

    fn remove<V>(&self, key: Key<V>) {
        self.0.remove(key.as_bytes()).unwrap().unwrap();
    }

    /// Hides an alteration from the next start, which would undo it from the packs.
    fn write_base(&self) {
        let rows = self.0.iter().map(|row| row.unwrap()).filter(|(key, _)| keys::is_state(key));
        let rows = Vec::from_iter(rows.map(|(key, value)| Row { key: key.to_vec(), value: Some(value.to_vec()) }));
        let (next_entry, mut base) = (self.get(&keys::applied()).index + 1, Vec::new());
        let pages = [codec::encode(&next_entry), Blob::compress(&codec::encode(&rows)).into_zstd().into(), Vec::new()];
        pages.iter().for_each(|page| frame::append(&mut base, 0, page));
        std::fs::write(self.1.join("packs/base"), base).unwrap();
    }

    /// Hides an alteration from the chain.
    fn chain_again(&self) {
        for number in 2..=13 {
            let previous = Hash::of(&codec::encode(&self.get(&keys::audit_entry(number - 1))));
            self.edit(keys::audit_entry(number), |entry| entry.previous = Some(previous));
        }
    }

    /// Stores other text under a source's hash, with a checksum that holds.
    fn replace_source(&self, source: &str, forged: &str) {
        let key = keys::object(Hash::of(source.as_bytes()));
        let mut pack = OpenOptions::new().append(true).open(self.1.join("packs/00000001.pack")).unwrap();
        let (offset, mut bytes) = (pack.metadata().unwrap().len(), Vec::new());
        let payload = [&[key.as_bytes().len() as u8], key.as_bytes(), &Blob::compress(forged.as_bytes()).into_zstd()];
        frame::append(&mut bytes, offset, &payload.concat());
        pack.write_all(&bytes).unwrap();
        self.put(key, &Location { pack: 1, offset, frame_bytes: bytes.len() as u32 });
    }
}

async fn alter(world: &mut World, alteration: impl FnOnce(&Disk)) {
    world.stop().await;
    let index = sled::Config::new().path(world.data().join("index")).segment_size(8 << 20);
    let disk = Disk(index.open().unwrap(), world.data());
    alteration(&disk);
    disk.write_base();
    disk.0.flush().unwrap();
    drop(disk);
    world.start().await.unwrap();
}

fn name(text: &str) -> UserName {
    UserName(text.into())
}

fn main_at(revision: u64) -> Key<Version> {
    keys::version("main", Revision(revision))
}

fn deletion_in_review_2() -> Key<Change> {
    keys::frozen(ReviewId(2), ReviewVersion(1)).name("old")
}

#[tokio::test]
async fn each_alteration_of_objects_is_found() {
    fn trade(sequence: u64) -> Key<ObjectVersion> {
        keys::object_version(&Layer::Prod, "trade", "T", Sequence(sequence))
    }
    fn large(digit: &str) -> String {
        format!(r#"{{"Note":"{}"}}"#, digit.repeat(5000))
    }
    type Alteration = fn(&Disk);
    let alterations: [(&str, Alteration); 6] = [
        ("data commit 1 wrote other things", |disk| {
            disk.edit(trade(1), |version| version.write.state = ObjectState::Inline(b"{}".into()));
        }),
        ("data commit 2 wrote other things", |disk| disk.remove(trade(2))),
        ("\"T\" of data commit 0 has no entry", |disk| {
            disk.put(trade(0), &ObjectVersion { sequence: Sequence(0), ..disk.get(&trade(1)) });
        }),
        ("\"T\" of data commit 2 is lost or altered", |disk| disk.replace_source(&large("1"), &large("2"))),
        ("data commit 1 is not as its entry says", |disk| {
            disk.edit(keys::data_commit(Sequence(1)), |commit| commit.user = name("bob"));
        }),
        ("data commit 2 is in the log, but not", |disk| disk.remove(keys::data_commit(Sequence(2)))),
    ];
    for (words, alteration) in alterations {
        let (mut world, feed) = crate::objects::with_feed().await;
        for fields in [r#"{"Quantity":1}"#, &large("1")] {
            feed.commit("prod", Vec::new(), vec![crate::objects::save("T", fields)]).await.unwrap();
        }
        let sound = world.alice.verify(&[]).await;
        assert_eq!((sound.faults, sound.data_commits), (Vec::new(), 2));
        alter(&mut world, alteration).await;
        let faults = world.alice.verify(&[]).await.faults;
        assert!(faults.iter().any(|fault| fault.contains(words)), "{words}: {faults:?}");
    }
}

#[tokio::test]
async fn each_alteration_of_the_store_is_found() {
    type Alteration = fn(&Disk);
    let alterations: [(&str, Alteration); 17] = [
        ("entry 3 does not hold the hash", |disk| disk.edit(keys::audit_entry(2), |entry| entry.at_unix_ms += 1)),
        ("entry 8 is missing", |disk| disk.remove(keys::audit_entry(8))),
        ("cannot be read", |disk| drop(disk.0.insert(keys::audit_entry(7).as_bytes(), "junk"))),
        ("entry 9 promotes review 1 on approvals that the log does not hold", |disk| {
            disk.edit(keys::audit_entry(8), |entry| entry.actor = name("rex"));
            disk.chain_again();
        }),
        ("prod is at revision 2, but the log ends at revision 1", |disk| {
            (12..=13).for_each(|number| disk.remove(keys::audit_entry(number)));
        }),
        ("prod is at revision 1, but", |disk| disk.put(keys::head(), &Revision(1))),
        ("revision 2 changed other things than entry 12", |disk| {
            disk.edit(main_at(2), |version| version.content = disk.get(&main_at(1)).content);
        }),
        ("revision 2 changed other things", |disk| disk.remove(keys::version("old", Revision(2)))),
        ("revision 0 changed scripts, but has no entry", |disk| {
            let path = Path { key: "new".into(), spelled: "new".into() };
            disk.put(
                keys::version("new", Revision(0)),
                &Version { path, revision: Revision(0), ..disk.get(&main_at(1)) },
            );
        }),
        ("holds another row's record", |disk| disk.put(keys::version("new", Revision(1)), &disk.get(&main_at(1)))),
        ("the text of prod@2:main is not what was approved", |disk| disk.replace_source("2;", "3;")),
        ("revision 1 has another review, approver", |disk| {
            disk.edit(keys::promotion(Revision(1)), |promotion| promotion.approvers.push(name("rex")));
        }),
        ("review 2 shows other changes than entry 12", |disk| disk.remove(deletion_in_review_2())),
        ("revision 1 has lost the record", |disk| disk.remove(keys::promotion(Revision(1)))),
        ("review 1 has another author", |disk| {
            disk.edit(keys::review(ReviewId(1)), |review| review.database.owner = name("alice"));
        }),
        ("the user bob has another role", |disk| {
            disk.edit(keys::user(&name("bob")), |user| user.role = Role::Reviewer)
        }),
        ("the user eve is in the store, but not", |disk| {
            disk.put(keys::user(&name("eve")), &User { name: name("eve"), ..disk.get(&keys::user(&name("rae"))) });
        }),
    ];
    let mut world = with_history().await;
    let sound = world.admin.verify(&[]).await;
    assert_eq!((sound.total_faults, sound.anchor.unwrap().number, sound.revisions, sound.sources), (0, 13, 2, 3));
    let mut rows = Vec::new();
    alter(&mut world, |disk| rows = disk.0.iter().map(|row| row.unwrap()).collect()).await;
    for (words, alteration) in alterations {
        alter(&mut world, |disk| {
            let is_history = |key: &[u8]| b"AhpPruof".contains(&key[0]);
            let keys: Vec<_> = disk.0.iter().keys().map(|key| key.unwrap()).filter(|key| is_history(key)).collect();
            keys.iter().for_each(|key| drop(disk.0.remove(key)));
            rows.iter().filter(|(key, _)| is_history(key)).for_each(|(key, value)| drop(disk.0.insert(key, value)));
            alteration(disk);
        })
        .await;
        let faults = world.admin.verify(&[]).await.faults;
        assert!(faults.iter().any(|fault| fault.contains(words)), "not \"{words}\": {faults:?}");
    }
}

#[tokio::test]
async fn only_an_anchor_shows_a_log_that_was_rewritten_or_cut_with_care() {
    let mut world = with_history().await;
    let anchor = world.admin.verify(&[]).await.anchor.unwrap();
    let faults = async |world: &World| {
        assert_eq!(world.admin.verify(&[]).await.total_faults, 0);
        world.admin.verify(&[anchor]).await.faults.concat()
    };
    world.admin.disable("alice").await.unwrap();
    assert_eq!(faults(&world).await, "");
    let undo = |disk: &Disk, number, user| {
        disk.remove(keys::audit_entry(number));
        disk.edit(keys::user(&name(user)), |user| user.disabled = false);
    };
    alter(&mut world, |disk| {
        undo(disk, 14, "alice");
        disk.edit(keys::audit_entry(2), |entry| entry.at_unix_ms -= 1);
        disk.chain_again();
    })
    .await;
    assert!(faults(&world).await.contains("entry 13 is not the anchor's"));
    alter(&mut world, |disk| undo(disk, 13, "rex")).await;
    assert!(faults(&world).await.contains("no entry 13"));
}

#[tokio::test]
async fn git_gets_no_commit_that_holds_other_than_what_was_approved() {
    let alterations: [fn(&Disk); 2] =
        [|disk| disk.remove(deletion_in_review_2()), |disk| disk.replace_source("2;", "3;")];
    for alteration in alterations {
        let mut world = with_history().await;
        let (first, repository) = (world.rae.revision(1).await.unwrap().commit, world.data().join("prod.git"));
        alter(&mut world, |disk| {
            std::fs::remove_dir_all(&repository).unwrap();
            alteration(disk);
        })
        .await;
        assert_eq!(world.rae.revision(1).await.unwrap().commit, first);
        world.stop().await;
        assert_eq!(git(&repository, &["rev-parse", "HEAD"]).trim(), first);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn promotions_during_a_check_raise_no_alarm() {
    let world = with_history().await;
    let promoting = async {
        for round in 3..15 {
            world.release(vec![file("main", format!("{round};"))]).await;
        }
    };
    let checking = async {
        for _ in 0..40 {
            assert_eq!(world.admin.verify(&[]).await.faults, [""; 0]);
        }
    };
    tokio::join!(promoting, checking);
}

#[tokio::test]
async fn the_log_is_filtered_by_review_user_time_and_number() {
    let mut world = with_history().await;
    let numbers = async |world: &World, filter| {
        world.rae.entries(filter).await.unwrap().iter().map(|entry| entry.number).collect::<Vec<_>>()
    };
    let all = ListAuditRequest::default;
    let of_review = || ListAuditRequest { review: Some(1), ..all() };
    assert_eq!(numbers(&world, of_review()).await, [9, 8, 7]);
    assert_eq!(numbers(&world, ListAuditRequest { user: "RAE".into(), ..all() }).await, [12, 11, 9, 8, 4]);
    assert_eq!(numbers(&world, ListAuditRequest { before: Some(12), limit: 2, ..all() }).await, [11, 10]);
    assert_eq!(numbers(&world, ListAuditRequest { before: Some(9), user: "bob".into(), ..of_review() }).await, [7]);
    assert_refused(
        world.rae.entries(ListAuditRequest { user: "rea".into(), ..all() }).await,
        Code::NotFound,
        "no user",
    );
    assert_refused(world.rae.entries(ListAuditRequest { review: Some(3), ..all() }).await, Code::NotFound, "no review");

    // A clock that was set back, and a review from before its entries were indexed.
    alter(&mut world, |disk| {
        for (number, time) in [(2, 20), (3, 5), (4, 10), (5, 30)] {
            disk.edit(keys::audit_entry(number), |entry| entry.at_unix_ms = time);
        }
        (7..=9).for_each(|number| disk.remove(keys::audit_entry_of_review(ReviewId(1), number)));
    })
    .await;
    let period = ListAuditRequest { since_unix_ms: Some(10), until_unix_ms: Some(30), ..all() };
    assert_eq!(numbers(&world, period).await, [4, 2]);
    assert_eq!(numbers(&world, of_review()).await, [9, 8, 7]);
}
