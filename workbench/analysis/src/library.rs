//! The descriptions of the built-ins and of the forms.
//!
//! Those of the built-ins are read from the library's page, which a test holds to the VM's table. The page is one text,
//! so unlike a table of them it adds nothing to a worker's start.

use std::collections::HashMap;
use std::sync::LazyLock;

use argot_syntax::Builtins;
use argot_syntax::ast::BuiltinId;
use argot_vm::BuiltinNames;

use crate::{Description, Kind};

const PAGE: &str = include_str!("../../../docs/library.md");

const FORMS: &str = "
- `If(Condition)` runs its block if the condition is `True`, and gives the value of the block that ran.
- `Else` runs its block if no condition before it was `True`.
- `Else If(Condition)` tries another condition.
- `While(Condition)` runs its block for as long as the condition is `True`.
- `For(Init; Condition; Step)` runs Init, and then its block and Step for as long as the condition is `True`.
- `For Each(X, Items)` walks an Array, a String, a Map, a Structure or a Set. `For Each(K, X, Items)` gives the key too.
- `Break()` leaves the innermost loop.
- `Continue()` goes on with the next pass of the innermost loop.
- `Return(X)` ends the function, or the main body.
- `Try` runs its block, and if that raises an error, the block of the `Catch` that follows.
- `Catch(E)` takes the error of a `Try`.
- `Scenario(Overrides)` runs its block with some values of objects replaced.
- `Func(Parameters)` makes a function of its block. `&` marks an in-out parameter.
- `Const(Expression)` defines a value that is computed once, at its first use.
- `Link(Path)` names another script, whose definitions are then `Name.Definition`.
";

pub const ERROR_FIELDS: [&str; 5] = ["Kind", "Message", "Script", "Line", "Trace"];

/// In the order of their page. Their `doc` is Markdown.
pub fn builtins() -> &'static [Description] {
    static ALL: LazyLock<Vec<Description>> =
        LazyLock::new(|| entries(PAGE).filter(|it| BuiltinNames.find(&it.name).is_some()).collect());
    &ALL
}

/// `If`, `For Each` and the other names that have a shape of their own.
pub fn forms() -> &'static [Description] {
    static ALL: LazyLock<Vec<Description>> =
        LazyLock::new(|| entries(FORMS).map(|it| Description { kind: Kind::Form, ..it }).collect());
    &ALL
}

pub fn builtin(id: BuiltinId) -> Option<&'static Description> {
    static BY_ID: LazyLock<HashMap<u32, &Description>> =
        LazyLock::new(|| builtins().iter().filter_map(|it| Some((BuiltinNames.find(&it.name)?.0, it))).collect());
    BY_ID.get(&id.0).copied()
}

pub fn form(key: &str) -> Option<&'static Description> {
    forms().iter().find(|form| form.name.eq_ignore_ascii_case(key))
}

/// Each item of a list that starts with a name or a call, as in "`Sort(A)` and `Sort(A, Key Func)` give".
fn entries(page: &str) -> impl Iterator<Item = Description> {
    page.split("\n- ").skip(1).filter_map(|item| {
        let more = item.lines().skip(1).take_while(|line| line.starts_with(' ')).map(str::trim);
        let doc = without_links(&item.lines().take(1).chain(more).collect::<Vec<_>>().join(" "));
        let parts: Vec<_> = doc.strip_prefix('`')?.split('`').collect();
        let fullest = parts.chunks(2).find(|it| !matches!(it, [_, " and " | ", " | " or "]))?[0];
        let described = match fullest.split_once('(') {
            Some((name, rest)) => Description::plain(name, Kind::Func).taking(parameters(rest.strip_suffix(')')?)),
            None => Description::plain(fullest, Kind::Const),
        };
        Some(Description { doc, ..described })
    })
}

fn parameters(list: &str) -> Vec<String> {
    let (mut depth, mut is_quoted) = (0, false);
    let parts = list.split(|character| {
        is_quoted ^= character == '"';
        depth += i32::from(matches!(character, '[' | '{' | '(')) - i32::from(matches!(character, ']' | '}' | ')'));
        character == ',' && depth == 0 && !is_quoted
    });
    parts.map(str::trim).filter(|part| !part.is_empty()).map(str::to_owned).collect()
}

/// An editor cannot follow a link to another page.
fn without_links(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, rest)) = text.split_once("](")
        && let (Some((before, title)), Some((_, after))) = (before.rsplit_once('['), rest.split_once(')'))
    {
        plain.extend([before, title]);
        text = after;
    }
    plain + text
}
