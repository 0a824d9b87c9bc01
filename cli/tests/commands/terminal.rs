//! What the commands show on a terminal, as against a pipe.

use std::process::Command;

use crate::screen::Screen;
use crate::site::Site;

/// All that a command writes to a new pseudo-terminal.
fn on_terminal(command: Command) -> String {
    let (status, shown) = Screen::start(command).finish();
    assert!(status.success());
    shown
}

#[test]
fn large_transfers_show_a_bar_that_is_gone_before_the_result() {
    let site = Site::start();
    site.write_program(60);
    for (arguments, task, result) in [
        (&["push", "work"][..], "Pushing", "Pushed 61 scripts to dev/alice"),
        (&["pull", "-C", "copy"], "Pulling", "Pulled 61 scripts from dev/alice"),
        (&["run", "dev:main"], "Fetching", "60"),
    ] {
        let shown = on_terminal(site.argot("alice", arguments));
        let is_cleared = shown.ends_with(&format!("\x1b[2K{result}\r\n"));
        assert!(shown.contains(&format!("{task} [")) && shown.contains("/61 scripts") && is_cleared, "{shown:?}");
    }
    assert_eq!(on_terminal(site.argot("alice", &["run", "dev:main"])), "60\r\n");
    assert_eq!(site.argot("bob", &["push", "work"]).output().unwrap().stderr, b"");
}

#[test]
fn a_script_s_text_cannot_control_the_terminal() {
    let (site, source) = (Site::start(), "// \x1b[2J\r\nPrint(1);\n");
    site.write("work/main.argot", source);
    site.promote();
    for arguments in [&["cat", "prod:main"][..], &["review", "show", "1"]] {
        let shown = on_terminal(site.argot("rae", arguments));
        assert!(shown.contains("// \\u{1B}[2J\r\n") && !shown.contains('\x1b'), "{shown:?}");
    }
    assert_eq!(site.argot("rae", &["cat", "prod:main"]).output().unwrap().stdout, source.as_bytes());
}

/// One of each kind that a terminal obeys: ESC, CSI in one byte, an operating system command, a bell, a backspace, a bare
/// return, DEL, and the bidirectional override and isolate.
const HOSTILE: &str = "evil\x1b[9J\u{9B}9J\u{9D}0;x\x07\x08\r\x7f\u{202E}\u{2067}.";

/// Runs a command that must show hostile text, and answers its prompts with `keys`.
#[track_caller]
fn assert_tamed(mut command: Command, keys: &[&str]) {
    let name = format!("{:?}", Vec::from_iter(command.env("NO_COLOR", "1").get_args()));
    let (mut screen, mut shown) = (Screen::start(command), String::new());
    for line in keys {
        shown += &screen.until(EDITOR_LISTENS);
        screen.press(line);
    }
    let shown = (shown + &screen.finish().1).replace("\r\n", "\n");
    // A line editor has sequences of its own.
    let is_editors = |character| !keys.is_empty() && "\x1b\r".contains(character);
    let is_wild = |it: char| HOSTILE.contains(it) && !it.is_ascii_graphic() && !is_editors(it);
    assert!(shown.contains("evil") && !shown.contains(is_wild) && !shown.contains("\x1b[9J"), "{name}: {shown:?}");
}

/// It turns bracketed paste on.
const EDITOR_LISTENS: &str = "\x1b[?2004h";

#[test]
fn no_command_passes_a_control_sequence_on() {
    let site = Site::start();
    // The compiler refuses bidirectional characters in source.
    let (comment, text) = (HOSTILE.replace(['\r', '\u{202E}', '\u{2067}'], ""), HOSTILE.escape_unicode());
    let library = format!("// {comment}\nText = Const(\"{text}\");\n");
    site.write("work/lib.argot", &library);
    site.promote();
    let main = format!(
        "// {comment}\r\nL = Link(\"lib\");\nTest It = Func() {{ Print(L.Text); Throw(L.Text) }};\n\
         Box = Class(\"Box\", {{Text: L.Text, Loud: Func(Self) {{ Self.Text }}}});\n\
         Print(New(Box, L.Text).Loud());\nThrow(L.Text);"
    );
    site.write("work/main.argot", main);
    site.write("work/lib.argot", library + &format!("// {comment}\r// more\n"));
    site.write("rows.json", serde_json::json!([{"Name": "x", "Text": HOSTILE}]).to_string());
    site.write(format!("odd/{HOSTILE}.argot"), "1;");
    site.write("bad/main.argot", format!("1 + ; // {comment}"));
    site.ok("alice", &["push", "work"]);
    site.ok("alice", &["object", "import", "Box", "rows.json"]);
    site.ok("alice", &["review", "open", "-m", "A change"]);
    let commands = "review show 2, review show 2 --json, diff prod review/2, diff prod review/2 --json, log -p, \
        cat review/2:lib, grep evil review/2:, grep evil review/2: --json, blame review/2:lib, blame review/2:lib --json, \
        doc review/2:lib, check bad, check odd --json, check odd, push odd, push bad, fmt bad, test review/2:main, \
        test review/2:main --json, run review/2:main, run dev/alice:main, disasm review/2:main, \
        disasm --native --eager review/2:main, graph review/2:main, graph --json review/2:main, profile review/2:main, \
        review promote 2, object show Box x --db dev/alice, object show Box x --db dev/alice --json, \
        object export Box --db dev/alice, object export Box --db dev/alice --format csv";
    site.ok("rae", &["review", "approve", "2"]);
    for command in commands.split(", ") {
        assert_tamed(site.argot("rae", &Vec::from_iter(command.split(' '))), &[]);
    }
    assert_tamed(site.argot("rae", &["debug", "review/2:main"]), &["list\r", "print L.Text\r", "continue\r", "quit\r"]);
    assert_tamed(site.argot("rae", &["repl", "review/2"]), &["L = Link(\"lib\"); Print(L.Text); L.Text\r", "\x04"]);
    for words in [&["review", "open", "-m"][..], &["review", "comment", "2", "-m"], &["review", "reject", "2", "-m"]] {
        site.argot("rae", &[words, &[HOSTILE]].concat()).output().unwrap();
    }
    assert_tamed(site.argot("rae", &["review", "show", "2"]), &[]);
    assert_tamed(site.argot("rae", &[HOSTILE]), &[]);
}

#[test]
fn nor_does_any_trust_the_server_to_have_done_so() {
    let mut site = Site::without_server();
    let _liar = site.start_liar();
    let user = site.deceived_by(HOSTILE);
    let commands = "ls, ls --json, pull -C work, log, watch, audit log, review list, revision, user list, run prod:a";
    for command in commands.split(", ") {
        assert_tamed(site.argot(user, &Vec::from_iter(command.split(' '))), &[]);
    }
}
