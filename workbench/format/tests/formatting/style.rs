//! The style itself. `../style/before.argot` must become `after.argot`, which `UPDATE_SNAPSHOTS=1` writes anew.

use std::{env, fs};

use argot_format::format;
use argot_syntax::outline::is_unfinished;

#[test]
fn the_sample_gets_the_style() {
    let file = |name| format!("{}/tests/style/{name}.argot", env!("CARGO_MANIFEST_DIR"));
    let formatted = format(&fs::read_to_string(file("before")).unwrap()).unwrap();
    if env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(file("after"), &formatted).unwrap();
    }
    assert_eq!(formatted, fs::read_to_string(file("after")).unwrap());
}

#[test]
fn a_file_stays_as_its_editor_saves_it() {
    for (source, expected) in [
        ("", ""),
        (" \n;\n", ""),
        ("\n\n// only", "// only\n"),
        ("#!/usr/bin/env argot\nX=1", "#!/usr/bin/env argot\nX = 1;\n"),
        ("\u{FEFF}X=1", "\u{FEFF}X = 1;\n"),
        ("\u{FEFF}X=`a\r\nb`; // c \r\nY=2\n", "\u{FEFF}X = `a\r\nb`; // c\r\nY = 2;\r\n"),
        ("X=1;\nY=2;\r\nZ=3;\r", "X = 1;\nY = 2;\nZ = 3;\n"),
    ] {
        assert_eq!(format(source).unwrap(), expected);
    }
}

#[test]
fn only_a_syntax_error_fails() {
    assert_eq!(format("Unknown(  )").unwrap(), "Unknown();\n");
    let error = format("X = 1;\r\nY = (2;").unwrap_err();
    assert_eq!((error.line, error.column, error.message.as_str()), (2, 7, "expected `)`, but found `;`"));
}

#[test]
fn a_script_is_never_made_too_large_to_compile() {
    let deep = format!("{}{}{}", "[".repeat(150), "A,".repeat(30_000), "]".repeat(150));
    assert!(format(&deep).unwrap_err().message.contains("16 MiB"));
}

#[test]
fn text_is_unfinished_if_more_lines_could_mend_it() {
    for text in ["F(1,", "X = 1 +", "F = Func(X) {", "If(A) { 1;", "Try { 1 }", "[[1]", "`raw", "/* so", "{A:", "X."] {
        assert!(is_unfinished(text), "{text}");
    }
    for text in ["", "F(1)", "Unknown", "1 +* (", "F(]", "\"open", "Return(1, 2)", "// so"] {
        assert!(!is_unfinished(text), "{text}");
    }
}
