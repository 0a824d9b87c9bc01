//! History, blame, dependents, folders and search.

use argot_proto::v1::child::Kind;
use argot_proto::v1::*;
use tonic::Code::{InvalidArgument, NotFound, ResourceExhausted};

use crate::harness::*;

impl Client {
    /// Each path, after `-` if it is deleted.
    pub async fn since(&self, target: &str, revision: u64) -> Result<Vec<String>> {
        let pages = collect(self.scripts().read_since(ReadSinceRequest { target: target.into(), revision }).await);
        let name = |script: Script| if script.hash.is_empty() { format!("-{}", script.path) } else { script.path };
        Ok(pages.await?.into_iter().flat_map(|page| page.scripts).map(name).collect())
    }

    /// Each path, and the lines of its hunks.
    pub async fn compare(&self, from: &str, to: &str, paths: &[&str]) -> Result<Vec<String>> {
        let request = CompareRequest { from: from.into(), to: to.into(), paths: owned(paths), names_only: false };
        let lines = |diff: &Diff| diff.hunks.lines().skip(1).collect::<String>();
        let diffs = collect(self.scripts().compare(request).await).await?;
        Ok(diffs.iter().map(|diff| format!("{} {}", diff.change.as_ref().unwrap().path, lines(diff))).collect())
    }

    pub async fn blame(&self, target: &str, path: &str) -> Result<BlameResponse> {
        Ok(self.scripts().blame(BlameRequest { target: target.into(), path: path.into() }).await?.into_inner())
    }

    pub async fn dependents(&self, target: &str, path: &str, transitive: bool) -> Result<Vec<String>> {
        let request = DependentsRequest { target: target.into(), paths: owned(&[path]), transitive };
        let found = collect(self.scripts().dependents(request).await).await?;
        Ok(found.iter().map(|it| format!("{} {} {}", it.distance, it.path, it.via)).collect())
    }

    pub async fn browse(&self, target: &str, folder: &str) -> Result<Vec<String>> {
        let request = BrowseRequest { target: target.into(), folder: folder.into() };
        let name = |child: Child| match child.kind.unwrap() {
            Kind::Script(script) => script.path,
            Kind::Folder(path) => path + "/",
        };
        Ok(collect(self.scripts().browse(request).await).await?.into_iter().map(name).collect())
    }

    /// Each match, and then `...` if there are more.
    pub async fn grep(&self, request: GrepRequest) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for page in collect(self.scripts().grep(request).await).await? {
            lines.extend(page.matches.iter().map(|found| format!("{}:{}:{}", found.path, found.line, found.text)));
            lines.extend(page.truncated.then(|| "...".into()));
        }
        Ok(lines)
    }

    pub async fn databases(&self, owner: &str) -> Result<Vec<String>> {
        let listed = collect(self.scripts().list_databases(ListDatabasesRequest { owner: owner.into() }).await).await?;
        Ok(listed.iter().map(|database| format!("{} {}", database.name, database.changes)).collect())
    }
}

#[tokio::test]
async fn history_is_read_by_path_and_between_any_two_states() {
    let world = World::new().await;
    world.release(vec![file("lib/a", "1;"), file("lib/b", "1;"), file("top", "1;")]).await;
    world.release(vec![file("top", "2;")]).await;
    world.release(vec![deletion("lib/a"), file("lib/c", "3;")]).await;
    world.alice.push(vec![file("lib/b", "4;"), file("new", "4;")]).await;
    for (path, numbers) in [("", &[3, 2, 1][..]), ("LIB", &[3, 1]), ("top", &[2, 1]), ("lib/a", &[3, 1])] {
        assert_eq!(world.worker.log(path, 0).await.unwrap().iter().map(|it| it.number).collect::<Vec<_>>(), numbers);
    }
    for (from, to, paths, expected) in [
        ("prod@2", "prod@3", &[][..], &["lib/a -1;", "lib/c +3;"][..]),
        ("prod", "prod@1", &[], &["lib/a +1;", "lib/c -3;", "top -2;+1;"]),
        ("", "dev", &[], &["lib/b -1;+4;", "new +4;"]),
        ("dev", "prod@2", &["lib/b", "new"], &["lib/b -4;+1;", "new -4;"]),
        ("prod@0", "prod", &["lib"], &["lib/b +1;", "lib/c +3;"]),
    ] {
        assert_eq!(world.alice.compare(from, to, paths).await.unwrap(), expected, "{from} to {to}");
    }
    assert_eq!(world.alice.since("dev", 2).await.unwrap(), ["-lib/a", "lib/b", "lib/c", "new"]);
}

#[tokio::test]
async fn blame_follows_lines_through_edits_line_ends_and_moves() {
    let world = World::new().await;
    world.release(vec![file("a", "1;\n2;\n3;\n")]).await;
    world.release(vec![file("a", "0;\n1;\n3;\n4;")]).await;
    let windows = "\u{FEFF}0;\r\n1;\r\n3;\r\n4;\r\n";
    world.release(vec![file("a", windows)]).await;
    world.release(vec![deletion("a"), file("b", windows)]).await;
    world.release(vec![file("a", "1;\n")]).await;
    world.alice.push(vec![file("b", "0;\n1;\n9;\n3;\n")]).await;
    for (target, path, expected) in [
        ("prod", "b", &[2, 1, 1, 2][..]),
        ("dev", "b", &[2, 1, 0, 1]),
        ("prod@1", "a", &[1, 1, 1]),
        ("prod", "a", &[5]),
    ] {
        let blame = world.alice.blame(target, path).await.unwrap();
        assert_eq!((&blame.line_revisions[..], blame.horizon), (expected, 0), "{target}:{path}");
    }
    assert_refused(world.alice.blame("prod@4", "a").await, NotFound, "no script a");
}

#[tokio::test]
async fn dependents_are_those_of_the_target() {
    let (world, link) = (World::new().await, |to: &str| format!("L = Link(\"{to}\");"));
    world.release(vec![file("lib/base", link("top")), file("Mid", link("lib/base")), file("top", link("mid"))]).await;
    world.release(vec![file("late", link("lib/base"))]).await;
    world.alice.push(vec![file("mid", "1;"), file("mine", link("late")), deletion("lib/base")]).await;
    for (target, path, transitive, expected) in [
        ("prod", "lib/base", false, &["1 late lib/base", "1 Mid lib/base"][..]),
        ("prod", "lib", true, &["1 late lib/base", "1 Mid lib/base", "2 top mid"]),
        ("prod@1", "lib/base", false, &["1 Mid lib/base"]),
        ("dev", "lib/base", true, &["1 late lib/base", "2 mine late"]),
        ("prod", "late", true, &[]),
    ] {
        assert_eq!(world.alice.dependents(target, path, transitive).await.unwrap(), expected, "{target}:{path}");
    }
    assert_refused(world.alice.dependents("prod", "typo", false).await, NotFound, "no script typo");
}

#[tokio::test]
async fn a_folder_lists_its_children_and_no_folder_that_is_empty() {
    let world = World::new().await;
    world.release(["a", "a b", "A/x", "a/y/z", "a0", "old/x"].map(|path| file(path, "1;")).into()).await;
    world.release(vec![deletion("old/x")]).await;
    world.alice.push_to("trial", vec![deletion("a/y/z"), file("a/new/n", "1;")]).await;
    assert_eq!(world.alice.browse("prod", "").await.unwrap(), ["a", "a b", "A/", "a0"]);
    assert_eq!(world.alice.browse("prod@1", "old").await.unwrap(), ["old/x"]);
    assert_eq!(world.alice.browse("dev/alice/trial", "a").await.unwrap(), ["a/new/", "A/x"]);
    assert_refused(world.alice.browse("prod", "old").await, NotFound, "no folder old");
    assert_eq!(world.bob.databases("alice").await.unwrap(), ["dev/alice/trial 2"]);
}

#[tokio::test]
async fn a_search_is_bounded_and_reads_each_script_once() {
    let world = World::new().await;
    let mut files: Vec<_> = (0..600).map(|number| file(&format!("many/{number:03}"), "1;")).collect();
    files.push(file("lib/a", "\u{FEFF}// Rate\r\n// rates (x)\r\n"));
    files.push(file("long", format!("// {} needle {0}", "é".repeat(5000))));
    world.release(files).await;
    let request = |pattern: &str| GrepRequest { target: "prod".into(), pattern: pattern.into(), ..Default::default() };
    for (request, expected) in [
        (request("^// Rate$"), &["lib/a:1:// Rate"][..]),
        (GrepRequest { ignore_case: true, whole_words: true, ..request("rate") }, &["lib/a:1:// Rate"]),
        (GrepRequest { fixed: true, paths: owned(&["lib", "lib/a"]), ..request("(x") }, &["lib/a:2:// rates (x)"]),
        (GrepRequest { limit: 1, ..request("1;") }, &["many/000:1:1;", "..."]),
        (GrepRequest { first_only: true, paths: owned(&["lib/a"]), ..request("//") }, &["lib/a:1:// Rate"]),
    ] {
        assert_eq!(world.worker.grep(request).await.unwrap(), expected);
    }
    assert_eq!(world.worker.grep(GrepRequest { limit: 600, ..request("1;") }).await.unwrap().len(), 600);
    let found = world.worker.grep(request("needle")).await.unwrap().concat();
    assert!(found.contains("needle") && found.len() < 600);
    assert_refused(world.worker.grep(request("(")).await, InvalidArgument, "unclosed group");
    assert_refused(world.worker.grep(request("(a{999}){999}")).await, InvalidArgument, "size limit");
    assert_refused(world.worker.grep(request(&"a".repeat(5000))).await, ResourceExhausted, "at most");
    assert_refused(world.worker.grep(GrepRequest { paths: owned(&["x"]), ..request("") }).await, NotFound, "no script");
}
