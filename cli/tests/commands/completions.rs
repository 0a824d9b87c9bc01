//! The script that completes commands, in a real shell.

use crate::screen::Screen;
use crate::site::{ARGOT, Site};

#[test]
fn bash_completes_commands_options_and_files() {
    let site = Site::without_server();
    site.write("pricing.argot", "");
    site.write("start.sh", format!("source <('{ARGOT}' completions bash); argot() {{ echo \"<$*>\"; }}; PS1=ready"));
    let mut bash = site.command("bash", "");
    bash.args(["--rcfile", "start.sh", "-i"]);
    let mut screen = Screen::start(bash);
    for (keys, line) in [
        ("argot revie\tappr\t7", "<review approve 7>"),
        ("argot fm\t--che\tpric\t", "<fmt --check pricing.argot>"),
        ("argot push --del\t", "<push --delete>"),
    ] {
        screen.until("ready");
        screen.press(&format!("{keys}\r"));
        screen.until("<");
        assert_eq!(format!("<{}", screen.until(">")), line);
    }
}

#[test]
fn every_shell_s_script_has_the_options_of_nested_commands() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        assert!(Site::without_server().ok("", &["completions", shell]).contains("digest"), "{shell}");
    }
}
