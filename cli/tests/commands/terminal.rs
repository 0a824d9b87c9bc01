//! What the commands show on a terminal, as against a pipe.

use std::fs::File;
use std::io::Read;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};

use crate::site::Site;

/// All that a command writes to a new pseudo-terminal.
fn on_terminal(mut command: Command) -> String {
    let screen = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::grantpt(&screen).and_then(|()| pty::unlockpt(&screen)).unwrap();
    let name = pty::ptsname(&screen, Vec::new()).unwrap();
    let device = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
    let mut child = command.env("TERM", "xterm").stdout(device.try_clone().unwrap()).stderr(device).spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // The read ends with an error once the command has closed its end.
    File::from(screen).read_to_end(&mut shown).ok();
    assert!(child.wait().unwrap().success());
    String::from_utf8(shown).unwrap()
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
