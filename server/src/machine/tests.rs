//! What cannot be shown through the socket: races at an exact point, and the audit trail.

use argot_migrations::Folder;

use super::*;

struct Machine {
    store: Store,
    now_unix_ms: i64,
    _folder: tempfile::TempDir,
}

impl Machine {
    /// With the developer Alice and the reviewer Rae.
    fn new() -> Machine {
        let folder = tempfile::tempdir().unwrap();
        let machine = Machine {
            store: Store::open(Folder::open(folder.path()).unwrap(), Some(0)).unwrap(),
            now_unix_ms: 7,
            _folder: folder,
        };
        machine.run("admin", Action::Found { cluster: ClusterId([0; 16]), token: Hash::of(b"admin") }).unwrap();
        for (name, role) in [("alice", Role::Developer), ("rae", Role::Reviewer)] {
            let token = Hash::of(name.as_bytes());
            machine.run("admin", Action::AddUser { name: UserName(name.into()), role, token }).unwrap();
        }
        machine
    }

    fn run(&self, actor: &str, action: Action) -> Result<Outcome, Refusal> {
        let command =
            Command { actor: UserName(actor.into()), at_unix_ms: self.now_unix_ms, objects: Vec::new(), action };
        let mut batch = Batch::default();
        let outcome = apply(&self.store, &command, &mut batch).unwrap();
        self.store.commit(LogPosition { term: 1, node: 1, index: 0 }, batch, &[]).unwrap();
        outcome
    }

    fn push(&self, key: &str, source: &str) {
        let path = Path { key: key.into(), spelled: key.into() };
        let content = Some(Content { hash: Hash::of(source.as_bytes()), size_bytes: source.len() as u32 });
        let edits = List { staged: Vec::new(), rest: vec![Change { path, base: None, content }] };
        self.run("alice", Action::Push { database: String::new(), edits }).unwrap();
    }

    fn open(&self, key: &str, source: &str) -> Review {
        self.push(key, source);
        let open = Action::OpenReview { title: key.into(), database: String::new(), selection: vec![key.into()] };
        let Ok(Outcome::Review(review)) = self.run("alice", open) else { panic!("no review") };
        review
    }

    fn approved(&self, key: &str, source: &str) -> Review {
        let review = self.open(key, source);
        self.run("rae", Action::ApproveReview { review: review.id, digest: None }).unwrap();
        review
    }

    /// The review's one script links these.
    fn promote(&self, review: &Review, checked_against: u64, links: &[&str]) -> Result<Outcome, Refusal> {
        let link = |to: &&str| LinkChange { from_key: review.title.clone(), to_key: to.to_string(), linked: true };
        let links = List { staged: Vec::new(), rest: links.iter().map(link).collect() };
        let checked_against = Revision(checked_against);
        self.run("alice", Action::Promote { review: review.id, version: review.version, checked_against, links })
    }
}

#[test]
fn a_check_goes_stale_only_when_what_it_read_changes() {
    for (key, links, is_stale) in [
        ("target", &[][..], true),
        ("dependent", &["lib"], true),
        ("new", &["lib"], true),
        ("new", &["dependent"], true),
        ("deep", &[], true),
        ("beside", &[], true),
        ("new", &["target"], false),
        ("new", &["beside"], false),
    ] {
        let machine = Machine::new();
        machine.promote(&machine.approved("target", "1"), 0, &["deep"]).unwrap();
        machine.promote(&machine.approved("lib", "1"), 1, &["target"]).unwrap();
        machine.promote(&machine.approved("dependent", "1"), 2, &["lib", "beside"]).unwrap();
        let review = machine.approved("lib", "2");
        machine.promote(&machine.approved(key, "2"), 3, links).unwrap();
        let outcome = machine.promote(&review, 3, &["target"]);
        assert_eq!(matches!(outcome, Err(Refusal::StaleCheck)), is_stale, "{key}: {outcome:?}");
        assert_eq!(crate::view::head(&machine.store.index).unwrap(), Revision(if is_stale { 4 } else { 5 }));
    }
}

#[test]
fn rules_hold_at_the_moment_of_the_write() {
    let machine = Machine::new();
    let checked = machine.approved("a", "1");
    machine.push("a", "2");
    let update = Action::UpdateReview { review: checked.id, title: None, selection: Vec::new() };
    let Ok(Outcome::Review(updated)) = machine.run("alice", update) else { panic!("no review") };
    assert!(matches!(machine.promote(&checked, 0, &[]), Err(Refusal::Unapproved(..))));

    let approve = || Action::ApproveReview { review: updated.id, digest: Some(updated.digest) };
    assert!(matches!(machine.run("admin", approve()), Err(Refusal::Role { .. })));
    machine.run("rae", approve()).unwrap();
    assert!(matches!(machine.promote(&checked, 0, &[]), Err(Refusal::StaleCheck)));

    machine.run("admin", Action::DisableUser { name: UserName("alice".into()) }).unwrap();
    assert!(matches!(machine.promote(&updated, 0, &[]), Err(Refusal::Disabled(_))));
}

#[test]
fn the_audit_trail_chains_decisions_and_refusals() {
    let machine = Machine::new();
    let opened = machine.open("a", "1");
    let Review { id: review, version, digest, .. } = opened;
    machine.promote(&opened, 0, &[]).unwrap_err();
    machine.run("rae", Action::ApproveReview { review, digest: Some(Hash::of(b"other")) }).unwrap_err();
    machine.run("rae", Action::ApproveReview { review, digest: None }).unwrap();
    machine.run("alice", Action::RefusePromotion { review, cause: Cause::BrokenLink }).unwrap();
    machine.promote(&opened, 0, &[]).unwrap();
    let rae = || UserName("rae".into());
    machine.run("admin", Action::DisableUser { name: rae() }).unwrap();

    let mut entries = machine.store.index.scan(&keys::audit()).collect::<Result<Vec<_>>>().unwrap();
    entries.reverse();
    let mut previous = None;
    for entry in &entries {
        assert_eq!(entry.previous, previous);
        previous = Some(entry.hash());
    }
    let events: Vec<_> = entries.iter().skip(2).map(|entry| (&entry.actor.0[..], &entry.event)).collect();
    let expected = [
        ("admin", &Event::UserAdded { name: rae(), role: Role::Reviewer }),
        ("alice", &Event::ReviewFrozen { review, version, digest, title: "a".into() }),
        ("alice", &Event::PromotionRefused { review, cause: Cause::Unapproved }),
        ("rae", &Event::ApprovalRefused { review, cause: Cause::NotShown }),
        ("rae", &Event::ReviewApproved { review, digest }),
        ("alice", &Event::PromotionRefused { review, cause: Cause::BrokenLink }),
        ("alice", &Event::Promoted { review, digest, revision: Revision(1), approvers: vec![rae()] }),
        ("admin", &Event::UserDisabled { name: rae() }),
    ];
    assert_eq!(events, expected);
}

#[test]
fn rejections_dismissals_and_refused_rollbacks_are_on_record() {
    let (machine, rae) = (Machine::new(), || UserName("rae".into()));
    let add_rex = Action::AddUser { name: UserName("rex".into()), role: Role::Reviewer, token: Hash::of(b"rex") };
    machine.run("admin", add_rex).unwrap();
    let opened = machine.approved("a", "1");
    let Review { id: review, digest, .. } = opened;
    let dismiss = || Action::LiftRejection { review, reviewer: rae(), reason: "Settled".into() };
    machine.run("rae", Action::RejectReview { review, reason: "No".into() }).unwrap();
    machine.promote(&opened, 0, &[]).unwrap_err();
    machine.run("alice", dismiss()).unwrap_err();
    machine.run("rex", dismiss()).unwrap();
    machine.run("alice", Action::ApproveReview { review, digest: None }).unwrap_err();
    let (to, reason) = (Revision(0), Some("Now".into()));
    machine.run("alice", Action::RollBack { title: "Now".into(), to, selection: Vec::new(), reason }).unwrap_err();

    let newest = machine.store.index.scan(&keys::audit()).take(6).map(|entry| entry.unwrap().event);
    let expected = [
        Event::RollbackRefused { to, cause: Cause::NotAllowed },
        Event::ApprovalRefused { review, cause: Cause::NotAllowed },
        Event::RejectionLifted { review, reviewer: rae(), reason: "Settled".into() },
        Event::DismissalRefused { review, cause: Cause::NotAllowed },
        Event::PromotionRefused { review, cause: Cause::Rejected },
        Event::ReviewRejected { review, digest, reason: "No".into() },
    ];
    assert_eq!(newest.collect::<Vec<_>>(), expected);
}

#[test]
fn what_was_staged_before_a_collection_cannot_be_published_after_it() {
    let machine = Machine::new();
    let publish = |last_collection| {
        let action =
            Action::PushEdits { database: String::new(), edits: List { staged: Vec::new(), rest: Vec::new() } };
        machine.run("alice", Action::Publish { last_collection, action: Box::new(action) })
    };
    publish(None).unwrap();
    machine.run("node 1", Action::Collect { lacked_from: 0 }).unwrap();
    assert!(matches!(publish(None), Err(Refusal::Collected)));
    publish(last_collection_of(&machine.store.index).unwrap()).unwrap();
}

#[test]
fn a_draft_is_kept_from_the_last_time_that_it_was_replaced() {
    let mut machine = Machine::new();
    for (now_unix_ms, source) in [(10, "1;"), (20, "2;"), (30, "1;"), (40, "3;")] {
        machine.now_unix_ms = now_unix_ms;
        machine.push("lib", source);
    }
    for (before_unix_ms, is_kept) in [(39, true), (40, false)] {
        machine.run("node 1", Action::Forget { before_unix_ms }).unwrap();
        let origin = machine.store.index.first(&keys::origins("lib", Some(Hash::of(b"1;")))).unwrap();
        assert_eq!(origin.is_some(), is_kept);
    }
}
