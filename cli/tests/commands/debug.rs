//! `argot debug` on a terminal. Its commands have a transcript, and its engine has tests of its own.

use crate::screen::Screen;
use crate::site::Site;

const PROMPT: &str = "(argot) ";

fn start(source: &str) -> (Site, Screen) {
    let site = Site::without_server();
    site.write("main.argot", source);
    let mut screen = Screen::start(site.argot("", &["debug", "main.argot"]));
    screen.until(PROMPT);
    (site, screen)
}

/// Types a line, and gives what is shown up to `answer` and the next prompt.
#[track_caller]
fn ask(screen: &mut Screen, line: &str, answer: &str) -> String {
    screen.press(&format!("{line}\r"));
    screen.until(answer) + &screen.until(PROMPT)
}

#[test]
fn ctrl_c_pauses_a_hot_loop_and_ends_an_endless_expression() {
    let (_site, mut screen) = start("Pass Count = 0;\nPrint(\"under\", \"way\");\nWhile(True) { Pass Count += 1 }");
    screen.press("continue\r");
    screen.until("under way");
    screen.press("\x03");
    screen.until("main body at main:3");
    screen.until(PROMPT);
    screen.press("print Print(6 * 7); While(True) {}\r");
    screen.until("42");
    screen.press("\x03");
    screen.until("error: it was ");
    screen.until(PROMPT);
    // The tab key completes a command and a name with a space, and the arrow brings the line back.
    ask(&mut screen, "pri\t Type Name(pass c\t)", "\"Int\"");
    ask(&mut screen, "\x1b[A", "\"Int\"");
    screen.press("\x04");
    assert!(screen.finish().0.success());
}

#[test]
fn an_empty_line_repeats_a_step_and_the_script_s_last_line_is_kept() {
    let (_site, mut screen) = start("Write(1);\nWrite(2);\nWrite(3);");
    ask(&mut screen, "next", "1\r\nmain body at main:2\r\n>    2 | Write(2);");
    ask(&mut screen, "", "2\r\nmain body at main:3");
    screen.press("\r");
    let (status, rest) = screen.finish();
    assert!(status.success() && rest.ends_with("3\r\nThe script has ended.\r\n"), "{rest:?}");
}

#[test]
fn nothing_of_a_script_s_controls_the_terminal() {
    let clear = "\"\\u{1B}[2J\"";
    let source = format!(
        "A = 1;\nS = New(Class({clear}, {{F: {clear}}}), {clear}); Print({clear});\nThrow({clear}, {clear}); // \x1b[2J"
    );
    let (_site, mut screen) = start(&source);
    let mut shown = ask(&mut screen, "continue", "// \\u{1B}[2J");
    for (line, answer) in [("list", "2J"), ("locals", "S = "), ("expand S", "F = "), ("print Throw(S.F)", "error: ")] {
        shown += &ask(&mut screen, line, answer);
    }
    screen.press("continue\r");
    let (status, rest) = screen.finish();
    assert_eq!(status.code(), Some(1));
    assert!(!(shown.clone() + &rest).contains("\x1b[2J") && rest.contains("\\u{1B}[2J"), "{shown:?} {rest:?}");
}
