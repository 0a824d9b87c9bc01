//! What pages hold: users' text as text, the right lines and threads, and no more than their share of a large change.

use std::collections::BTreeSet;

use argot_proto::v1::*;

use super::agent::{Agent, between};
use crate::harness::*;

/// The numbers of the lines that one side of a diff shows.
fn lines(page: &str, side: &str) -> Vec<usize> {
    let lines = between(page, &format!("<div class=\"line {side}\">"), "<code>");
    lines.iter().map(|line| between(line, "data-line=\"", "\"")[0].parse().unwrap()).collect()
}

fn gaps(page: &str) -> Vec<String> {
    between(page, "data-load=\"", "\"")
}

fn numbered(lines: usize) -> String {
    (1..=lines).map(|line| format!("// Line {line}.\n")).collect()
}

#[tokio::test]
async fn users_text_stays_text_on_every_page_that_a_link_leads_to() {
    const TEXT: &str = "<xss a='\"'>&lt;\u{200B}";
    let world = World::new().await;
    let path = format!("{TEXT} #?%2e/{TEXT}");
    let source = |value| {
        format!("// {TEXT}\nA = Const(`{TEXT}{value}`);\nTest A = Func() {{ Print(A); Assert({value} == 1, A) }};")
    };
    let open = async |files| {
        world.alice.push(files).await;
        let request = OpenReviewRequest { title: TEXT.into(), ..Default::default() };
        world.alice.reviews().open_review(request).await.unwrap().into_inner().number
    };
    let policy = format!("[[rule]]\npaths = ['''{TEXT}*/**''']\n");
    let user = format!("L = Link(`{path}`);");
    let first = open(vec![file(&path, source(1)), file(&format!("{path}2"), user), file("policy.toml", policy)]).await;
    world.rae.approve(first).await.unwrap();
    world.alice.promote(first).await.unwrap();
    world.worker.load("prod", &path, None).await.unwrap();
    open(vec![file(&path, source(2))]).await;
    let (rae, text) = (Agent::of(&world, &world.rae).await, format!("</textarea>{TEXT}\u{202E}"));
    rae.post("/reviews/2/comment", &[("text", &text), ("path", &path), ("line", "1")]).await.assert(303, "");
    rae.post("/reviews/2/reject", &[("reason", &text)]).await.assert(303, "");

    let (mut to_visit, mut visited) = (vec!["/".to_owned()], BTreeSet::new());
    while let Some(target) = to_visit.pop() {
        let page = rae.page(&target).await;
        assert!(!page.contains("<xss") && !page.contains("a='\"") && !page.contains(" style="), "{target}: {page}");
        // A file's path is also an attribute, for the script to send back.
        let seen = between(&page, ">", "<").concat();
        assert!(!seen.contains(['\u{200B}', '\u{202E}']), "{target}: {page}");
        let links = between(&page, "href=\"", "\"").into_iter().map(|link| link.split('#').next().unwrap().to_owned());
        to_visit.extend(links.filter(|link| !link.is_empty() && visited.insert(link.clone())));
    }
    for view in ["folder", "source", "blame", "history", "bytecode", "dependents"] {
        assert!(visited.iter().any(|link| link.starts_with(&format!("/prod/{view}/%3Cxss"))), "{view}");
    }
    assert!(
        rae.page("/reviews/2")
            .await
            .contains("&amp;lt;<span class=\"unseen\" title=\"An invisible character\">U+200B<")
    );
    let refused = rae.post("/reviews/2/comment", &[("text", &text), ("path", TEXT), ("line", "1")]).await;
    refused.assert(404, "readonly>&lt;/textarea&gt;&lt;xss");
    assert!(!refused.body.contains("<xss"));
}

#[tokio::test]
async fn an_approval_is_of_the_digest_that_the_page_showed() {
    let world = World::new().await;
    world.alice.push(vec![file("a", "1")]).await;
    world.alice.open(&[]).await.unwrap();
    let rae = Agent::of(&world, &world.rae).await;
    let stale = rae.get("/reviews/1").await.field("digest");
    rae.post("/reviews/1/seen?version=1", &[]).await.assert(303, "");
    world.alice.push(vec![file("a", "2")]).await;
    world.alice.update(1, &[]).await.unwrap();

    rae.post("/reviews/1/seen?version=1", &[]).await.assert(404, "has been updated");
    rae.get("/reviews/1/rows?version=1&path=a").await.assert(404, "has been updated");
    let fresh = rae.get("/reviews/1").await;
    fresh.assert(200, "<a href=\"/reviews/1?since=1\">Show changes since my last look");
    assert_eq!(world.rae.show(1).await.unwrap().last_shown_version, 1);
    rae.post("/reviews/1/approve", &[("digest", &stale)]).await.assert(409, "digest");
    rae.post("/reviews/1/approve", &[("digest", "")]).await.assert(400, "names the digest");
    assert!(world.bob.show(1).await.unwrap().review.unwrap().approvers.is_empty());
    rae.post("/reviews/1/approve", &[("digest", &fresh.field("digest"))]).await.assert(303, "");
    assert_eq!(world.bob.promote(1).await.unwrap().approvers, ["rae"]);
}

#[tokio::test]
async fn threads_follow_their_lines_and_unfold_them() {
    let world = World::new().await;
    let base = numbered(100);
    world.release(vec![file("a", &base)]).await;
    world.alice.push(vec![file("a", base.replace("Line 50.", "First."))]).await;
    world.alice.open(&[]).await.unwrap();
    let rae = Agent::of(&world, &world.rae).await;
    for (text, line, in_base) in [("Far", "20", "false"), ("Changed", "50", "false"), ("Old", "50", "true")] {
        let fields = [("text", text), ("path", "A"), ("line", line), ("in_base", in_base), ("version", "1")];
        rae.post("/reviews/2/comment", &fields).await.assert(303, "");
    }
    // The saved form of a file changes nothing.
    let second = format!("\u{FEFF}// Top.\n{}", base.replace("Line 50.", "Second.")).replace('\n', "\r\n");
    world.alice.push(vec![file("a", second)]).await;
    world.alice.update(2, &[]).await.unwrap();

    let above = |page: &str, text: &str, side| lines(page.split_once(&format!(">{text}</p>")).unwrap().0, side).pop();
    let all = rae.page("/reviews/2").await;
    assert_eq!(lines(&all, "new"), (1..=4).chain(18..=24).chain(48..=54).collect::<Vec<_>>());
    assert_eq!(
        [above(&all, "Far", "new"), above(&all, "Changed", "new"), above(&all, "Old", "old")],
        [Some(21), None, Some(50)]
    );
    assert_eq!(all.matches("Outdated").count(), 1);
    let since = rae.page("/reviews/2?since=1").await;
    assert_eq!(above(&since, "Changed", "old"), Some(50));
    assert!(since.contains("data-old=\"1 false\" data-new=\"2 false\"") && since.contains("First"));

    let unfolded = rae.page(&gaps(&all)[1]).await;
    assert_eq!(lines(&unfolded, "new"), (25..45).collect::<Vec<_>>());
    assert_eq!(lines(&rae.page(&gaps(&unfolded)[0]).await, "old"), [44, 45, 46]);
    rae.get(&gaps(&all)[1].replace(&between(&gaps(&all)[1], "&of=", "&")[0], "7")).await.assert(404, "laid out anew");
    let backwards = "/reviews/2/rows?version=2&path=a&from=999&to=3&open_from=9&open_to=1";
    assert_eq!(rae.page(backwards).await, "");
}

#[tokio::test]
async fn a_large_review_comes_in_pieces_that_leave_nothing_out() {
    let world = World::new().await;
    let small = (0..501).map(|number| file(&format!("b/{number:03}"), "1"));
    let huge = format!("//{}\n{}", "é".repeat(70_000), numbered(2500));
    world.alice.push(small.chain([file("c", huge)]).collect()).await;
    world.alice.open(&[]).await.unwrap();
    let rae = Agent::of(&world, &world.rae).await;
    let paths = |page: &str| between(page, "data-path=\"", "\"");
    let (first, second) = (rae.page("/reviews/1").await, rae.page("/reviews/1?page=2").await);
    assert_eq!((paths(&first).len(), lines(&first, "new").len(), gaps(&first).len()), (500, 20, 480));
    assert_eq!((paths(&second), lines(&second, "new")), (vec!["b/500".into(), "c".into()], vec![1]));
    assert_eq!(lines(&rae.page("/reviews/1?file=C").await, "new").len(), 1001);

    let (mut next, mut pieces) = (gaps(&second).pop(), Vec::new());
    while let Some(target) = next {
        let piece = rae.page(&target).await;
        assert_eq!(piece.contains("135,906 more bytes"), pieces.is_empty());
        pieces.push(lines(&piece, "new"));
        next = gaps(&piece).pop();
    }
    assert_eq!((pieces.len(), pieces.concat()), (3, (1..=2501).collect()));
}

#[tokio::test]
async fn the_inbox_sorts_reviews_into_lists_and_pages_them() {
    let world = World::new().await;
    for (number, author) in [&world.alice; 17].into_iter().chain([&world.rae, &world.bob, &world.bob]).enumerate() {
        author.push(vec![file(&format!("s{number}"), "1")]).await;
        author.open(&[&format!("s{number}")]).await.unwrap();
    }
    world.rex.approve(19).await.unwrap();
    world.bob.close(20).await.unwrap();
    let rae = Agent::of(&world, &world.rae).await;
    let lists = |page: &str| -> Vec<_> {
        let numbers = |list: &String| between(list, "href=\"/reviews/", "\"").join(" ");
        between(page, "<section", "</section>").iter().map(numbers).collect()
    };
    let inbox = rae.page("/").await;
    assert_eq!(lists(&inbox), ["17 16 15 14 13 12 11 10 9 8 7 6 5 4 3", "18", "19", "20"]);
    assert_eq!(lists(&rae.page(&between(&inbox, "class=\"button\" href=\"", "\"")[0]).await), ["2 1"]);
}

#[tokio::test]
async fn a_move_is_named_on_both_sides_and_its_revision_says_who_loaded_it() {
    let world = World::new().await;
    world.release(vec![file("a", "1"), file("b", "2")]).await;
    world.release(vec![deletion("a"), deletion("b"), file("c", "1"), file("d", "3")]).await;
    world.worker.load("prod", "c", None).await.unwrap();
    let rae = Agent::of(&world, &world.rae).await;
    let notes = between(&rae.page("/revisions/2").await, "moved unchanged ", "</span>");
    assert_eq!(notes, ["to <span class=\"path\">c", "from <span class=\"path\">a"]);
    assert_eq!(between(&rae.page("/revisions/2/loads").await, "href=\"/prod/source/", "\""), ["c?at=2"]);
    rae.get("/revisions/1/loads").await.assert(200, "No worker has loaded");
    rae.get("/prod/source/a").await.assert(404, "prod has no script a");
    rae.get("/prod/source/A?at=1").await.assert(200, "<span class=\"n\">1</span>");
}
