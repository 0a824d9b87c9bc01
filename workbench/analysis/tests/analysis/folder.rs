//! A workspace over real files, with nobody logged in.

use std::fs;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use argot_analysis::{Lines, Occurrences, View, Workspace};
use argot_client::Settings;
use tempfile::TempDir;

use crate::cursor;

pub struct Desk {
    workspace: Workspace,
    news: Receiver<()>,
    folder: TempDir,
}

impl Desk {
    pub fn with(files: &[(&str, &str)]) -> Desk {
        let (folder, (wake, news)) = (TempDir::new().unwrap(), channel());
        let settings = Settings { cache: Some(folder.path().join(".cache")), ..Settings::default() };
        let workspace = Workspace::new(move || Ok(settings.clone()), move || _ = wake.send(()));
        let mut desk = Desk { workspace, news, folder };
        desk.workspace.folders.push(desk.path(""));
        files.iter().for_each(|(name, text)| desk.write(name, text));
        desk
    }

    /// Opens a file with this text, and asks at its cursor until nothing is lacking.
    pub fn ask<T>(&mut self, name: &str, marked: &str, question: impl Fn(&View<'_>, usize) -> T) -> T {
        let ((text, offset), file, asked) = (cursor(marked), self.path(name), Instant::now());
        self.workspace.open(file.clone(), Lines::new(text));
        self.until(|| {
            let view = self.workspace.view(&file, asked).unwrap();
            Some(question(&view, offset)).filter(|_| !view.is_waiting())
        })
    }

    fn until<T>(&self, answer: impl Fn() -> Option<T>) -> T {
        loop {
            match answer() {
                Some(answer) => return answer,
                None => self.news.recv_timeout(Duration::from_secs(60)).unwrap(),
            }
        }
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    fn problems(&mut self, text: &str) -> Vec<String> {
        let all = self.ask("main.argot", text, |view, _| view.document().problems(view));
        all.into_iter().map(|it| it.diagnostic.message).collect()
    }

    fn references(&mut self, marked: &str) -> String {
        self.ask("main.argot", marked, |view, offset| view.references(offset, places)).join(" ")
    }
}

/// As in `main.argot[0:4 1:2]`.
pub fn places(Occurrences { file, document, places }: Occurrences) -> String {
    let starts =
        places.iter().map(|it| document.lines().range(it.span).start).map(|it| format!("{}:{}", it.line, it.character));
    format!("{}[{}]", file.file_name().unwrap().display(), starts.collect::<Vec<_>>().join(" "))
}

#[test]
fn links_follow_the_disk_and_then_the_editor() {
    let (mut desk, main) = (Desk::with(&[]), "R = Link(\"lib/rates\"); R.Rate(1)‸;");
    assert_eq!(desk.problems(main), ["there is no script `lib/rates`"]);
    desk.write("Lib/RATES.argot", "Rate = Func(A) { A };");
    assert_eq!(desk.problems(main), [""; 0]);
    desk.write("Lib/RATES.argot", "Rate = Func() { Max(1,");
    assert_eq!(desk.problems(main), ["`Rate` takes 0 arguments, but was given 1"]);
    desk.ask("Lib/RATES.argot", "‸", |_, _| ());
    assert_eq!(desk.problems(main), ["`lib/rates` has no public definition `Rate`"]);
    desk.workspace.close(&desk.path("Lib/RATES.argot"));
    fs::write(desk.path("Lib/RATES.argot"), b"\xFF").unwrap();
    assert_eq!(desk.problems(main), ["the link to `lib/rates` cannot be checked"]);
}

#[test]
fn references_are_those_of_one_definition_in_one_root() {
    let user = "A = Link(\"RATES\");\r\n\"😀\" + A.day  RATE(); {Day Rate: 1};";
    let mut desk = Desk::with(&[
        ("rates.argot", "\u{FEFF}Day Rate = Func() { Func(Day Rate) { Day Rate }; Day Rate() };"),
        ("user.argot", user),
        ("other.argot", "Day Rate = Const(1); R = Link(\"rates\");"),
        ("inner/argot.toml", ""),
        ("inner/user.argot", user),
    ]);
    let main = "R = Link(\"rates\"); R.Day‸ Rate(";
    assert_eq!(desk.references(main), "main.argot[0:21] rates.argot[0:0 0:49] user.argot[1:9]");
    fs::rename(desk.path("user.argot"), desk.path("moved.argot")).unwrap();
    assert_eq!(desk.references(main), "main.argot[0:21] moved.argot[1:9] rates.argot[0:0 0:49]");
    assert_eq!(desk.references("X = 1; X.Day Rate‸"), "main.argot[0:9] moved.argot[1:23]");
}

#[test]
fn symbols_come_from_every_file_and_the_best_fit_is_first() {
    let mut desk = Desk::with(&[
        ("a.argot", "Net Present Value = Const(1); Gone = Const(1);"),
        ("b.argot", "Value Gone = Const(1);"),
    ]);
    desk.ask("b.argot", "T = Type(\"T\", {Value At: Func(Self) {}});‸", |_, _| ());
    let asked = Instant::now();
    let found = desk.until(|| desk.workspace.symbols("VAL", asked));
    assert_eq!(found.iter().map(|(_, it)| it.name.as_str()).collect::<Vec<_>>(), ["Value At", "Net Present Value"]);
}

#[test]
fn a_script_that_comes_with_argot_is_shown_as_a_read_only_copy() {
    let mut desk = Desk::with(&[]);
    let file = desk.ask("main.argot", "C = Link(\"std/curves\"); C.Shi‸ft", |view, offset| {
        view.file_of(view.document().meanings(offset, view).unwrap().1[0].home.as_ref().unwrap()).unwrap()
    });
    assert!(file.ends_with("std/curves.argot") && fs::metadata(&file).unwrap().permissions().readonly());
    let text = fs::read_to_string(&file).unwrap().replace("Shift =", "Shift‸ =");
    let refusal =
        desk.ask(file.canonicalize().unwrap().to_str().unwrap(), &text, |view, offset| view.renamable(offset));
    assert!(refusal.unwrap_err().0.contains("read-only copy"));
}
