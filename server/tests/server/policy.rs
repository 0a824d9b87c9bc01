//! Who must approve what. Each test is a way in which a review system can be got round.

use argot_proto::v1::push_response::Outcome;
use argot_proto::v1::*;
use tonic::Code::{FailedPrecondition, PermissionDenied};

use crate::harness::*;

/// Rex owns `risk`, and Rae the policy.
pub const POLICY: &str = "\
[[rule]]
paths = ['risk/**']
owners = ['rex']

[[rule]]
paths = ['policy.toml']
owners = ['rae']
";

/// Prod's revision 1 holds `risk/var`, `tools/x` and the policy.
pub async fn governed(policy: &str) -> World {
    let world = World::new().await;
    world.release(vec![file("risk/var", "1;"), file("tools/x", "1;"), file("policy.toml", policy)]).await;
    world
}

#[track_caller]
fn assert_lacks(result: Result<Review>, words: &str) {
    assert_refused(result, FailedPrecondition, words);
}

fn messages(problems: &[Problem]) -> Vec<String> {
    problems.iter().map(|problem| format!("{}:{} {}", problem.line, problem.column, problem.message)).collect()
}

#[tokio::test]
async fn every_rule_that_covers_a_change_must_be_met() {
    let policy = "[groups]\nQuants = ['rae', 'Rex']\n[[rule]]\npaths = ['risk']\nowners = ['@quants']\napprovals = 2\n\
                  [[rule]]\npaths = ['**']\n";
    let world = governed(policy).await;
    let ria = world.admin.add_user("ria", Role::Reviewer).await.unwrap();
    let number = world.approved(&world.alice, vec![file("risk/var", "2;"), file("tools/x", "2;")]).await;
    ria.approve(number).await.unwrap();
    world.rae.approve(number).await.unwrap();
    let lack = "risk (policy.toml:3) needs 2 approvals from @quants; approved by rae; ask rex";
    assert_lacks(world.alice.promote(number).await, lack);
    let requirements = ria.show(number).await.unwrap().requirements;
    assert_eq!(
        requirements.iter().map(|rule| (rule.met, rule.total_paths)).collect::<Vec<_>>(),
        [(false, 1), (true, 2)]
    );

    let waiting = ListReviewsRequest { waiting_for_me: true, ..Default::default() };
    for (user, expected) in [(&world.rex, &[number][..]), (&world.rae, &[]), (&ria, &[]), (&world.alice, &[])] {
        assert_eq!(user.list_reviews_with(waiting).await.unwrap(), expected);
    }
    world.rex.approve(number).await.unwrap();
    assert_eq!(world.alice.promote(number).await.unwrap().approvers, ["rae", "rex", "ria"]);
}

#[tokio::test]
async fn every_path_needs_an_approval_whatever_the_policy_says() {
    let world = governed("[[rule]]\npaths = ['**']\napprovals = 0").await;
    world.alice.push(vec![file("tools/x", "2;")]).await;
    let number = world.alice.open(&[]).await.unwrap().number;
    assert_lacks(world.alice.promote(number).await, "needs 1 approval from any reviewer");
    assert_eq!(messages(&world.rae.policy("prod", &[]).await.unwrap().warnings), ["1:1 0 approvals count as 1"]);
}

#[tokio::test]
async fn no_contributor_can_approve() {
    let world = governed(POLICY).await;
    world.rex.push(vec![file("risk/var", "2;")]).await;
    world.bob.push(vec![edit("risk/var", "2;", "3;")]).await;
    world.alice.push(vec![edit("risk/var", "3;", "4;")]).await;
    let review = world.alice.open(&[]).await.unwrap();
    assert_eq!(review.contributors, ["alice", "bob", "rex"]);
    assert_refused(world.rex.approve(review.number).await, PermissionDenied, "you contributed");
    world.rae.approve(review.number).await.unwrap();
    assert_lacks(world.alice.promote(review.number).await, "too few of them can approve");

    // Taking a contributor's script out again does not make them a judge of the rest.
    world.alice.push(vec![file("tools/x", "2;")]).await;
    let digest = world.alice.update(review.number, &["tools"]).await.unwrap().digest;
    assert_refused(world.rex.approve_digest(review.number, digest).await, PermissionDenied, "you contributed");
}

#[tokio::test]
async fn a_draft_keeps_its_writers_when_it_is_moved() {
    let world = World::new().await;
    world.rae.push(vec![file("a", "1;")]).await;
    world.alice.push(vec![edit("a", "1;", "1;")]).await;
    world.alice.push(vec![deletion("a"), file("b", "1;")]).await;
    assert_eq!(world.alice.open(&[]).await.unwrap().contributors, ["alice", "rae"]);
    world.bob.push(vec![file("c", "1;")]).await;
    assert_eq!(world.bob.open(&[]).await.unwrap().contributors, ["bob"]);
}

#[tokio::test]
async fn a_rejection_is_not_shed_through_a_twin_or_a_detour() {
    let world = governed(POLICY).await;
    let number = world.approved(&world.alice, vec![file("risk/var", "2;")]).await;
    let twin = world.alice.open(&[]).await.unwrap().number;
    world.rae.reject(twin).await.unwrap();
    world.rex.lift(twin, "rae", "Settled").await.unwrap();
    assert_eq!(world.bob.show(number).await.unwrap().review.unwrap().approvers, [""; 0]);

    world.rex.reject(number).await.unwrap();
    world.alice.push(vec![file("tools/x", "2;")]).await;
    world.alice.update(number, &["tools"]).await.unwrap();
    assert_refused(world.rae.lift(number, "rex", "Unowned now").await, PermissionDenied, "cannot dismiss");
    let twin = world.approved(&world.alice, vec![file("tools/x", "2;")]).await;
    assert_lacks(world.alice.promote(twin).await, "rex has rejected");
    world.rex.lift(number, "", "").await.unwrap();
    world.alice.promote(twin).await.unwrap();
}

#[tokio::test]
async fn the_rules_of_a_folder_can_be_asked_for() {
    let world = governed(POLICY).await;
    for folder in ["risk", "RIS\u{41a}/"] {
        assert_eq!(world.bob.policy("prod", &[folder]).await.unwrap().requirements[0].owners, ["rex"]);
    }
}

#[tokio::test]
async fn to_try_a_draft_or_to_have_written_its_base_is_no_contribution() {
    let world = World::new().await;
    world.rex.promote(world.approved(&world.rex, vec![file("a", "1;")]).await).await.unwrap();
    world.alice.push(vec![edit("a", "1;", "2;")]).await;
    world.rex.push(vec![edit("a", "2;", "2;")]).await;
    let review = world.alice.open(&[]).await.unwrap();
    assert_eq!(world.rex.approve(review.number).await.unwrap().contributors, ["alice"]);
}

#[tokio::test]
async fn a_disabled_owners_approval_stops_counting_and_the_policy_can_still_be_mended() {
    let world = governed("[[rule]]\npaths = ['**']\nowners = ['rae']").await;
    let ria = world.admin.add_user("ria", Role::Reviewer).await.unwrap();
    let approve_both = async |number| {
        world.rex.approve(number).await.unwrap();
        assert_lacks(world.alice.promote(number).await, "from rae");
        ria.approve(number).await.unwrap();
    };
    let mend = || file("policy.toml", "[[rule]]\npaths = ['**']\nowners = ['rex']");
    let with_code = world.approved(&world.alice, vec![file("risk/var", "2;"), mend()]).await;
    world.admin.disable("rae").await.unwrap();
    approve_both(with_code).await;
    assert_lacks(world.alice.promote(with_code).await, "too few of them can approve");

    let alone = world.alice.open(&["policy.toml"]).await.unwrap().number;
    approve_both(alone).await;
    world.alice.promote(alone).await.unwrap();
}

#[tokio::test]
async fn a_review_is_judged_by_prods_policy_as_it_is_at_promotion() {
    let world = governed(POLICY).await;
    for own_policy in [file("policy.toml", ""), deletion("Policy.TOML")] {
        let number = world.approved(&world.alice, vec![file("risk/var", "2;"), own_policy]).await;
        assert_lacks(world.alice.promote(number).await, "risk/** (policy.toml:1) needs 1 approval from rex");
    }
    let number = world.approved(&world.alice, vec![file("tools/x", "2;")]).await;
    world.release(vec![file("policy.toml", POLICY.replace("risk", "tools"))]).await;
    assert_lacks(world.alice.promote(number).await, "tools/** (policy.toml:1) needs 1 approval from rex");
}

#[tokio::test]
async fn moves_deletions_and_look_alikes_need_the_owners() {
    let world = governed(POLICY).await;
    let changes = [
        vec![deletion("risk/var"), file("tools/var", "1;")],
        vec![deletion("tools/x"), file("risk/x", "1;")],
        vec![deletion("RISK/Var")],
        vec![file("Risk/new", "1;")],
        vec![file("r\u{456}sk/var", "1;")],
        vec![file("\u{ff52}isk\u{2215}var", "1;")],
    ];
    for files in changes {
        let number = world.approved(&world.alice, files).await;
        assert_lacks(world.alice.promote(number).await, "needs 1 approval from rex");
    }
}

#[tokio::test]
async fn an_invalid_policy_is_refused() {
    let world = World::new().await;
    let too_long = "#".repeat((1 << 20) + 1);
    let too_deep = format!("rule = {}", "[".repeat(100_000));
    for (policy, expected) in [
        ("[[rule]\n", "1:8 unclosed array table"),
        ("[[rules]]\npaths = ['a']", "1:3 unknown field `rules`"),
        ("[[rule]]\npaths = ['a']\nowner = ['rae']", "3:1 unknown field `owner`"),
        ("[[rule]]\nowners = ['rae']", "1:1 missing field `paths`"),
        ("[[rule]]\npaths = []", "1:1 this rule has no paths"),
        ("[[rule]]\npaths = 'a'", "2:9 invalid type"),
        ("[[rule]]\npaths = ['é', 'a/[b']", "2:16 a pattern's only wildcards"),
        ("[[rule]]\npaths = ['../a']", "2:11 \"../a\" is not a script path"),
        ("[[rule]]\npaths = ['a']\napprovals = -1", "3:13 invalid value"),
        ("[[rule]]\npaths = ['a']\nowners = ['rae', 'RAE']\napprovals = 2", "1:1 this rule needs 2 of its 1 owners"),
        ("[[rule]]\npaths = ['a']\nowners = ['ray']", "3:12 there is no user or group ray"),
        ("[[rule]]\npaths = ['a']\nowners = ['r\u{430}e']", "3:12 \"r\u{430}e\" is no user name"),
        ("[groups]\nnobody = []\n[[rule]]\npaths = ['a']\nowners = ['nobody']", "3:1 this rule needs 1 of its 0"),
        ("[groups]\nrae = ['rex']", "2:1 rae is a user's name"),
        ("[groups]\na = ['b']\nb = ['rex']", "2:7 a group cannot hold a group"),
        ("[groups]\nA = ['rae']\na = ['rex']", "3:1 this group is defined twice"),
        ("[rollback]\nusers = ['ray']", "2:11 there is no user or group ray"),
        (&too_long, "0:0 a policy has at most 1 MiB"),
        (&too_deep, "1:"),
    ] {
        let pushed = world.alice.try_push("", vec![file("a", "1;"), file("policy.toml", policy)]).await.unwrap();
        let Outcome::Rejected(push_response::Rejected { problems, .. }) = pushed else { panic!("{policy} was stored") };
        assert!(messages(&problems)[0].starts_with(expected), "{expected}: {:?}", messages(&problems));
    }
    assert_eq!(world.alice.changes("dev").await, [""; 0]);

    let nobody_can = file("policy.toml", "[[rule]]\npaths = ['**']\nowners = ['bob']");
    let number = world.approved(&world.alice, vec![nobody_can]).await;
    assert_lacks(world.alice.promote(number).await, "this rule needs 1 of its owners, and 0 can approve");
    assert_eq!(world.rae.show(number).await.unwrap().problems.len(), 1);
}

#[tokio::test]
async fn a_policy_is_read_as_editors_save_it() {
    let world = governed(&format!("\u{feff}{}", POLICY.replace('\n', "\r\n"))).await;
    let rules = world.alice.policy("prod", &["Risk/anything"]).await.unwrap().requirements;
    assert_eq!(rules.iter().map(|rule| &rule.candidates[..]).collect::<Vec<_>>(), [["rex"]]);
}

#[tokio::test]
async fn a_rule_that_matches_nothing_is_flagged() {
    let world = governed("").await;
    let policy =
        "[[rule]]\npaths = ['rsik/**', 'Risk/var.argot', 'tools', 'new/*', '**/gone']\nowners = ['rae', 'bob']";
    let number =
        world.approved(&world.alice, vec![file("policy.toml", policy), deletion("tools/x"), file("new/x", "")]).await;
    let expected = [
        "2:11 rsik/** matches nothing",
        "2:40 tools matches nothing",
        "2:58 **/gone matches nothing",
        "1:1 bob is an owner who cannot approve",
        "1:1 no rule covers policy.toml, so any reviewer can approve a change to these rules",
    ];
    assert_eq!(messages(&world.rae.show(number).await.unwrap().warnings), expected);
    world.alice.promote(number).await.unwrap();
    assert_eq!(messages(&world.rae.policy("prod", &[]).await.unwrap().warnings), expected);
}

#[tokio::test]
async fn the_policy_is_no_script() {
    let world = governed(POLICY).await;
    assert_refused(world.worker.load("prod", "policy.toml", None).await, tonic::Code::NotFound, "no script");
    let number = world.approved(&world.alice, vec![file("tools/x", "P = Link(\"policy.toml\");")]).await;
    assert_lacks(world.alice.promote(number).await, "broken links");
}

#[tokio::test]
async fn a_rejection_outlasts_updates_reopening_and_its_reviewer() {
    let world = governed(POLICY).await;
    let number = world.approved(&world.alice, vec![file("tools/x", "2;")]).await;
    let twin = world.approved(&world.alice, vec![file("tools/x", "2;")]).await;
    world.rex.approve(number).await.unwrap();
    assert_eq!(world.rex.reject(number).await.unwrap().approvers, ["rae"]);
    assert_lacks(world.alice.promote(number).await, "rex has rejected");
    assert_lacks(world.alice.promote(twin).await, "rex has rejected");

    world.alice.push(vec![edit("tools/x", "2;", "3;")]).await;
    let digest = world.alice.update(number, &[]).await.unwrap().digest;
    world.rae.approve_digest(number, digest).await.unwrap();
    let waiting = ListReviewsRequest { waiting_for_me: true, ..Default::default() };
    assert_eq!(world.rex.list_reviews_with(waiting).await.unwrap(), [number]);
    world.admin.disable("rex").await.unwrap();
    assert_lacks(world.alice.promote(number).await, "rex has rejected");
    world.rae.lift(number, "rex", "He has left").await.unwrap();
    world.alice.promote(number).await.unwrap();
}

#[tokio::test]
async fn a_reviewer_lifts_a_rejection_with_or_without_approving() {
    let world = World::new().await;
    let number = world.approved(&world.alice, vec![file("a", "1;")]).await;
    world.rae.reject(number).await.unwrap();
    assert_eq!(world.rae.lift(number, "", "").await.unwrap().rejections, []);
    assert_lacks(world.rae.lift(number, "", "").await, "no rejection by rae");
    assert_lacks(world.alice.promote(number).await, "lacks approvals");
    world.rae.reject(number).await.unwrap();
    world.rae.approve(number).await.unwrap();
    world.alice.promote(number).await.unwrap();
}

#[tokio::test]
async fn only_an_owner_who_did_not_contribute_dismisses_a_rejection() {
    let world = governed(POLICY).await;
    let ria = world.admin.add_user("ria", Role::Reviewer).await.unwrap();
    let number = world.approved(&world.alice, vec![file("risk/var", "2;")]).await;
    ria.reject(number).await.unwrap();
    assert_refused(world.alice.lift(number, "ria", "Mine").await, PermissionDenied, "developer role");
    assert_refused(world.rae.lift(number, "ria", "No owner").await, PermissionDenied, "cannot dismiss");
    assert_refused(world.rex.lift(number, "ria", " ").await, tonic::Code::InvalidArgument, "cannot be empty");
    assert_eq!(world.rex.lift(number, "Ria", "Out of scope").await.unwrap().rejections, []);

    // Rae owns a part of this one, but not Rex's part.
    let number = world.approved(&world.alice, vec![file("risk/var", "3;"), file("policy.toml", "")]).await;
    world.rex.reject(number).await.unwrap();
    assert_refused(world.rae.lift(number, "rex", "Overruled").await, PermissionDenied, "cannot dismiss");

    let own = world.approved(&world.rex, vec![file("risk/new", "1;")]).await;
    ria.reject(own).await.unwrap();
    assert_refused(world.rex.lift(own, "ria", "Mine").await, PermissionDenied, "cannot dismiss");
}
