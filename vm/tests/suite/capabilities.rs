//! An embedded VM reaches the outside only through what it was granted, and the formats work from Rust.

use std::rc::Rc;

use argot_generator::entry;
use argot_vm::host::Environment;
use argot_vm::{Data, Options, formats};

use crate::engines::{assert_prints, error_of, modes, new_vm};

const USES: [(&str, &str); 14] = [
    ("files", r#"Read File("x")"#),
    ("files", r#"Write File("x", "")"#),
    ("files", r#"Append File("x", "")"#),
    ("files", r#"File Exists("x")"#),
    ("files", r#"Is Folder("x")"#),
    ("files", r#"List Folder("x")"#),
    ("files", r#"Make Folder("x")"#),
    ("files", r#"Move File("x", "y")"#),
    ("files", r#"Delete File("x")"#),
    ("environment", r#"Environment("X")"#),
    ("tcp", r#"TCP Connect("127.0.0.1", 1)"#),
    ("tcp", r#"TCP Listen("127.0.0.1", 0)"#),
    ("http", r#"HTTP Get("http://127.0.0.1:1")"#),
    ("http", r#"HTTP Request("PUT", "http://127.0.0.1:1")"#),
];

struct Echo;

impl Environment for Echo {
    fn variable(&self, name: &str) -> Option<String> {
        assert_ne!(name, "panic");
        Some(name.repeat(2))
    }
}

#[test]
fn nothing_is_granted_at_first() {
    for (capability, call) in USES {
        let error = error_of(call);
        assert!(error.kind == "Capability" && error.message.contains(&format!("`{capability}`")), "{call}: {error}");
    }
}

#[test]
fn remembered_methods_and_parallel_callbacks_have_no_input_or_output() {
    for (_, call) in USES {
        assert_eq!(error_of(&format!("New(Class(\"C\", {{M: Func(Self) {{ {call} }}}}), \"c\").M()")).kind, "Effect");
        assert_eq!(error_of(&format!("Parallel Transform([1], Func(I) {{ {call} }})")).kind, "Effect");
    }
}

#[test]
fn a_grant_gives_that_capability_alone_and_its_panic_ends_the_run() {
    let program = r#"Home = Const(Environment("c"));
        Print(Environment("ab"), Try { File Exists("x") } Catch(E) { E.Kind }, Parallel Transform([1, 2], Func(I) { Home }));
        Try { Environment("panic") } Catch(E) {}"#;
    for mode in modes() {
        let (mut vm, output) = new_vm(program, mode.options());
        vm.grant::<dyn Environment>(Rc::new(Echo));
        assert_eq!(vm.run(&entry()).unwrap_err().kind, "Host");
        assert_eq!(output.text(), "abab Capability [\"cc\", \"cc\"]\n");
    }
}

#[test]
fn the_formats_stay_within_the_memory_limit() {
    let bodies = [
        "X = [1]; For Each(I, Range(0, 60)) { X = [X, X] } To JSON(X)",
        "To CSV(Array(100000, Array(1000, \"text\")))",
        "To CSV([Array(100000, Repeat(\"x\", 100000))])",
        "Parse JSON(\"[\" + Repeat(\"[],\", 1000000) + \"1]\")",
        "Parse CSV(Repeat(\"a,b\\n\", 500000))",
    ];
    for body in bodies {
        let (mut vm, _) = new_vm(body, Options { memory_limit_bytes: Some(8 << 20), ..Options::default() });
        assert_eq!(vm.run(&entry()).unwrap_err().kind, "Memory", "{body}");
    }
}

#[test]
fn random_tables_read_back_as_they_were_written() {
    let program = r#"
        R = Random(7);
        Pieces = ["a", "é", ",", ";", "\"", "\n", "\r", " ", "\t", "=", "'", "-", "1", ".", "|", "\\", "\0"];
        Wrong = [];
        For Each(Round, Range(0, 200)) {
            Row = {Text: "", Whole: Random Int(&R, -99999, 99999), Real: Round To(Normal(&R) * 10.0 ** Random Int(&R, 0, 20), Round % 6)};
            For Each(I, Range(0, Round % 7)) { Row.Text += Pieces[Random Int(&R, 0, Size(Pieces))] }
            Columns = {Text: "String", Whole: "Int", Real: "Float"};
            Csv = Parse CSV(To CSV([Row, Row], {Separator: Round % 2 == 0 ? "," : "\t"}), {Columns: Columns, Trim: False});
            If(Csv != [Row, Row] || Parse JSON(To JSON(Row)) != Row) { Append(&Wrong, Row) }
        }
        Print(Wrong);"#;
    assert_prints(program, "[]");
}

#[test]
fn rust_calls_the_formats_with_their_options() {
    let rows = formats::parse_csv("Id;N\nx;1\n", &[("Guess", true.into())]).unwrap();
    assert_eq!(rows, vec![Data::Structure(vec![("Id".into(), "x".into()), ("N".into(), 1.into())])].into());
    let json = formats::to_json(&rows, &[]).unwrap();
    assert_eq!(json, r#"[{"Id":"x","N":1}]"#);
    assert_eq!(formats::to_csv(&formats::parse_json(&json, &[]).unwrap(), &[]).unwrap(), "Id,N\nx,1\n");
    assert_eq!(formats::parse_json("[", &[]).unwrap_err().kind, "Value");
}
