//! `argot profile` on a terminal.

use crate::screen::Screen;
use crate::site::Site;

#[test]
fn ctrl_c_ends_the_run_and_keeps_its_profile() {
    let site = Site::without_server();
    let spin = "Spin = Func(Passes) {\n    X = 0.0; For(I = 0; I < Passes; I++) { X = Sqrt(X + I); } X\n};";
    site.write("endless.argot", format!("{spin}\nSpin(20000000);\nPrint(\"warm\");\nWhile(True) {{ Spin(1000); }}"));
    let mut screen = Screen::start(site.argot("alice", &["profile", "endless.argot", "--flame", "flame.svg"]));
    screen.until("warm");
    screen.press("\x03");
    let (status, shown) = screen.finish();
    assert_eq!(status.code(), Some(1), "{shown}");
    assert!(shown.contains("X = Sqrt(X + I)") && shown.contains("the script was interrupted"), "{shown}");
    assert!(std::fs::read_to_string(site.path("flame.svg")).unwrap().contains("Spin (endless:2)"));
}
