//! Writes `docs/library.md` from the table of built-ins.

use super::AREAS;

const OPENING: &str = "\
# The library

Every built-in of [the language](language.md). They are Func values too: `Transform(Xs, Sqrt)`. A script's own variable or
definition hides a built-in of the same name. An argument that is written with `=` may be left out. Calendars, curves, options and payoffs
are scripts, in [std](library/std.md).

This page is made from the table in `vm/src/builtins`: change it there, and run the tests with `UPDATE_SNAPSHOTS=1`.
";

/// The manual of the built-ins, as Markdown.
pub fn library_page() -> String {
    let link = |title: &str| format!("[{title}](#{})", title.to_lowercase().replace(' ', "-").replace(',', ""));
    let contents: Vec<_> = AREAS.iter().map(|area| link(area.title)).collect();
    let mut page = format!("{OPENING}\nContents: {}\n", contents.join(" · "));
    for area in AREAS {
        page += &format!("\n## {}\n\n", area.title);
        page.extend(area.about.lines().flat_map(|line| [line.strip_prefix(' ').unwrap_or(line), "\n"]));
        page += if area.about.is_empty() { "" } else { "\n" };
        for (row, doc) in area.rows.iter().zip(area.docs).filter(|(_, doc)| !doc.is_empty()) {
            assert!(doc.starts_with(&format!(" `{}", row.name)), "the text of `{}` must start with its name", row.name);
            page += &format!("-{}\n", doc.trim_end().replace('\n', "\n "));
        }
    }
    page
}
