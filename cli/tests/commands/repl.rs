//! `argot repl` on a terminal.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::screen::Screen;
use crate::site::Site;

/// It turns bracketed paste on each time that it starts to read keys.
const READY: &str = "\x1b[?2004h";

fn start(site: &Site) -> Screen {
    let mut screen = Screen::start(site.argot("alice", &["repl"]));
    screen.until(READY);
    screen
}

/// What is printed after the keys are pressed, up to the next prompt.
#[track_caller]
fn answer(screen: &mut Screen, keys: &str) -> String {
    screen.press(keys);
    screen.until("\x1b[?2004l");
    screen.until(READY).replace(READY, "").trim().to_owned()
}

fn leave(mut screen: Screen) {
    screen.press("\x04");
    assert!(screen.finish().0.success());
}

#[test]
fn the_history_is_private_and_outlives_the_session() {
    let site = Site::without_server();
    let mut screen = start(&site);
    assert_eq!(answer(&mut screen, "Size([1,\r2, \"é\"])\r"), "3");
    assert_eq!(answer(&mut screen, " \"secret\"\r"), "\"secret\"");
    drop(screen);
    let file = site.path("home/.local/state/argot/repl.history");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(!fs::read_to_string(file).unwrap().contains("secret"));
    let mut screen = start(&site);
    assert_eq!(answer(&mut screen, "\x1b[A\r"), "3");
    leave(screen);
}

#[test]
fn a_history_that_cannot_be_kept_is_told_once() {
    let site = Site::without_server();
    site.write("home", "");
    let mut screen = start(&site);
    assert!(answer(&mut screen, "1\r").contains("no history is kept"));
    assert_eq!(answer(&mut screen, "\x1b[A + 1\r"), "2");
    leave(screen);
}

#[test]
fn control_c_and_errors_keep_the_session() {
    let site = Site::without_server();
    site.write("spin.argot", "Spin = Func() { Print(\"spins\"); N = 0; While(True) { N = (N + 1) % 7 } };");
    let mut screen = start(&site);
    answer(&mut screen, ":reset\r");
    assert_eq!(answer(&mut screen, "Kept = 42; S = Link(\"spin\")\r"), "");
    for spin in ["Print(\"spin\" + \"s\"); While(True) {}\r", "S.Spin()\r"] {
        screen.press(spin);
        screen.until("spins");
        screen.press("\x03");
        assert!(screen.until(READY).contains("Interrupted"));
    }
    assert_eq!(answer(&mut screen, "Kept = [\r\x03"), "");
    assert!(answer(&mut screen, "Kept / 0\r").contains("Zero Division"));
    assert!(answer(&mut screen, "Kep\r").contains("did you mean `Kept`?"));
    assert_eq!(answer(&mut screen, "Kept\r"), "42");
    leave(screen);
}

#[test]
fn the_tab_key_completes_names_with_spaces_and_those_of_prod() {
    let site = Site::start();
    site.write("work/lib/rates.argot", "Overnight Rate = Func() { 5 };");
    site.promote();
    let mut screen = start(&site);
    answer(&mut screen, "Größe Of Trade = 3; Größe Of Book = 4\r");
    assert_eq!(answer(&mut screen, "1 + größe of t\t\r"), "4");
    assert_eq!(answer(&mut screen, "grö\tBook\r"), "4");
    assert_eq!(answer(&mut screen, "starts w\t(\"ab\", \"a\")\r"), "True");
    assert_eq!(answer(&mut screen, "Rates = Link(\"lib/ra\t\")\r"), "");
    assert_eq!(answer(&mut screen, "Rates.overnight r\t()\r"), "5");
    leave(screen);
}

#[test]
fn a_session_stays_with_one_revision_of_prod() {
    let site = Site::start();
    let promote = |value| {
        (0..2).for_each(|number| site.write_library(number, value));
        site.promote();
    };
    promote(1);
    let mut screen = start(&site);
    assert_eq!(answer(&mut screen, "A = Link(\"lib/s0\"); A.Value()\r"), "1");
    promote(2);
    assert_eq!(answer(&mut screen, "B = Link(\"lib/s1\"); B.Value()\r"), "1");
    answer(&mut screen, ":reset\r");
    assert_eq!(answer(&mut screen, "B = Link(\"lib/s1\"); B.Value()\r"), "2");
    leave(screen);
}
