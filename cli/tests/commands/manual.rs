//! The manual is held to the product: its examples run, its commands exist, and its links lead somewhere.
//!
//! | A block marked | Is |
//! | --- | --- |
//! | `console` | commands after `$ `, run by one shell after those of the tutorial, each followed by what it prints |
//! | `argot` or `toml`, whose first line is a comment that names a file | saved as that file |
//! | `argot` | a part of the page's one script. A comment after a `Print` starts with what that prints |
//! | `argot fragment` | only parsed |
//!
//! `UPDATE_SNAPSHOTS=1 cargo test` rewrites what the commands print.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::site::{Site, succeeded};
use crate::transcripts::{search_path, without_times};

#[test]
fn the_commands_print_what_the_pages_show() {
    for page in pages().iter().filter(|page| page.blocks.iter().any(|block| block.kind == "console")) {
        follow(page, "");
    }
}

#[test]
#[ignore = "it needs Python's grpcio-tools, and grpcurl; `.ci/run` installs them"]
fn clients_in_other_languages_push_review_and_fetch() {
    let copy = format!("cd .. && cp -R {0}/examples {0}/proto . && cd examples/python\n", root().display());
    follow(&Page::read(root().join("examples/python/README.md")), &copy);
}

#[test]
fn the_scripts_print_what_their_comments_say() {
    let site = Site::start();
    for page in pages() {
        let blocks = |kind| page.blocks.iter().filter(move |block| block.kind == kind && block.file().is_none());
        for block in blocks("argot fragment") {
            assert!(argot_format::format(&block.text).is_ok(), "{}: {}", page.file.display(), block.text);
        }
        let script = String::from_iter(blocks("argot").map(|block| &*block.text));
        let claims = script.lines().filter_map(|line| Some(line.split_once("Print(")?.1.split_once(" // ")?.1));
        site.write("page.argot", &script);
        let output = site.ok("alice", &["run", "page.argot"]);
        let mut lines = output.lines();
        for claim in claims {
            let start = claim.split(", ").next().unwrap().trim_end_matches("...");
            assert!(lines.any(|line| line.starts_with(start)), "{}: no {claim} in\n{output}", page.file.display());
        }
    }
}

#[test]
fn the_commands_and_options_that_the_pages_name_exist() {
    let (site, mut helps) = (Site::without_server(), HashMap::new());
    let mut help = |command: &[&str]| -> String {
        let ask = || site.ok("", &[command, &["--help"]].concat());
        helps.entry(command.join(" ")).or_insert_with(ask).clone()
    };
    for page in pages() {
        let shell = page.blocks.iter().filter(|block| block.kind == "sh").flat_map(|block| block.text.lines());
        for line in page.spans.iter().map(String::as_str).chain(shell) {
            let words = line.split("$(").next().unwrap().split_whitespace().skip_while(|word| *word != "argot").skip(1);
            let words = Vec::from_iter(words.take_while(|word| !["--", "#", "|", "&&", "[--"].contains(word)));
            let is_word = |word: &&str| word.bytes().all(|byte| byte.is_ascii_lowercase());
            let mut depth = 0;
            while words.get(depth).is_some_and(is_word) && help(&words[..depth]).contains("<COMMAND>") {
                depth += 1;
            }
            let text = help(&words[..depth]);
            for option in words.iter().map(|word| word.trim_matches(['[', ']'])).filter(|it| it.starts_with("--")) {
                let option = option.split(['=', '[']).next().unwrap();
                assert!(text.contains(option), "{}: `{line}` has no {option}", page.file.display());
            }
        }
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for page in pages() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = if path.is_empty() { page.file.clone() } else { page.file.with_file_name(path) };
            let is_there = file.exists() && (anchor.is_empty() || Page::read(file).anchors.contains(anchor));
            assert!(is_there, "{} links {link}", page.file.display());
        }
    }
}

#[derive(Default)]
struct Page {
    file: PathBuf,
    text: String,
    blocks: Vec<Block>,
    spans: Vec<String>,
    links: Vec<String>,
    anchors: HashSet<String>,
}

struct Block {
    kind: String,
    text: String,
    /// In the page, with its fences.
    place: Range<usize>,
}

impl Page {
    fn read(file: PathBuf) -> Page {
        let text = fs::read_to_string(&file).unwrap();
        let (mut page, mut inside) = (Page::default(), String::new());
        for (event, place) in Parser::new_ext(&text, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))) => {
                    inside.clear();
                    page.blocks.push(Block { kind: kind.to_string(), text: String::new(), place });
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().text = inside.clone(),
                Event::Start(Tag::Heading { .. }) => inside.clear(),
                Event::End(TagEnd::Heading(_)) => {
                    let anchor = inside.to_lowercase().replace(' ', "-");
                    page.anchors.insert(anchor.replace(|it: char| !it.is_alphanumeric() && it != '-', ""));
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string())
                }
                Event::Text(text) => inside += &text,
                Event::Code(span) => {
                    inside += &span;
                    page.spans.push(span.to_string());
                }
                _ => {}
            }
        }
        Page { file, text, ..page }
    }

    /// Each command's output follows a NUL.
    fn shell_script(&self) -> String {
        let steps = self.blocks.iter().map(|block| match block.file() {
            Some(file) => format!("mkdir -p $(dirname {file}) && cat > {file} <<'END'\n{}END\n", block.text),
            None => block.commands().map(|command| format!("printf '\\0'\n{command}\n")).collect(),
        });
        steps.collect()
    }
}

impl Block {
    fn file(&self) -> Option<&str> {
        let name = self.text.lines().next()?.trim_start_matches(['/', '#']).strip_prefix(' ')?;
        (!name.contains(' ') && name.ends_with(&format!(".{}", self.kind))).then_some(name)
    }

    fn commands(&self) -> impl Iterator<Item = &str> {
        self.text.lines().filter(|_| self.kind == "console").filter_map(|line| line.strip_prefix("$ "))
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn pages() -> Vec<Page> {
    let manual = walkdir::WalkDir::new(root().join("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    let others = ["README.md", "CHANGELOG.md", "fuzz/README.md"].map(|file| root().join(file));
    let files = manual.chain(others).filter(|file| file.extension().is_some_and(|it| it == "md"));
    files.map(Page::read).collect()
}

/// Runs the tutorial, then `between`, and then the page, if that is another.
fn follow(page: &Page, between: &str) {
    let (tutorial, mut site) = (Page::read(root().join("docs/tutorial.md")), Site::without_server());
    site.start_server();
    let before = if page.file == tutorial.file { String::new() } else { tutorial.shell_script() + between };
    let script = format!("{{\n{before}:\n}} > /dev/null 2>&1\nexec 2>&1\n{}printf '\\0'", page.shell_script());
    let output = succeeded(site.command("bash", "").args(["-c", &script]).env("PATH", search_path()));
    let output = output.replace(&site.address, "http://127.0.0.1:7420");
    let output = output.replace(site.path("").to_str().unwrap(), "/home/alice/");

    let (mut outputs, mut actual, mut copied) = (output.split('\0').skip(1), String::new(), 0);
    for block in page.blocks.iter().filter(|block| block.kind == "console") {
        let steps = block.commands().map(|command| format!("$ {command}\n{}", outputs.next().unwrap()));
        let text = String::from_iter(steps).lines().map(|line| format!("{}\n", line.trim_end())).collect::<String>();
        let text = if without_chance(&text) == without_chance(&block.text) { &block.text } else { &text };
        actual += &format!("{}```console\n{text}```", &page.text[copied..block.place.start]);
        copied = block.place.end;
    }
    actual += &page.text[copied..];
    if env::var_os("UPDATE_SNAPSHOTS").is_some() {
        return fs::write(&page.file, actual).unwrap();
    }
    let difference = actual.lines().zip(page.text.lines()).find(|(left, right)| left != right);
    assert!(actual == page.text, "{} differs: {difference:?}", page.file.display());
}

/// Without what differs between runs: times, hashes that cover them, and how far a review's checks have come.
fn without_chance(text: &str) -> String {
    let is_hash = |word: &&str| word.len() >= 12 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    let hashes = text.split(|it: char| !it.is_alphanumeric()).filter(is_hash);
    let checks = text.lines().filter(|line| line.starts_with("Checks: "));
    hashes.chain(checks).fold(without_times(text), |text, part| text.replace(part, "CHANCE"))
}
