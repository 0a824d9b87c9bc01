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
