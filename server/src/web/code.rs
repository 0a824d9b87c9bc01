//! Lines of source as markup: coloured by the real lexers, and with marks over the parts that changed.

use std::ops::Range;

use argot_proto::POLICY_PATH;
use argot_syntax::{Colour, highlight};
use maud::{Markup, PreEscaped, Render, html};
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

use super::parts::count;
use super::text::Text;
use crate::limits::MAX_SHOWN_LINE_BYTES;

/// Some lines of one text.
pub struct Code<'a> {
    lines: &'a [&'a str],
    first: usize,
    /// Where each of the wanted lines starts in the text.
    starts: Vec<usize>,
    colours: Vec<(Range<usize>, Colour)>,
}

impl<'a> Code<'a> {
    /// Takes all the lines of the file with this key, as a comment or a string may begin long before the wanted ones.
    pub fn new(key: &str, lines: &'a [&'a str], wanted: Range<usize>) -> Code<'a> {
        let mut end = lines[..wanted.start].iter().map(|line| line.len() + 1).sum();
        let start = end;
        let pass = |line: &&str| {
            end += line.len() + 1;
            end - line.len() - 1
        };
        let starts = lines[wanted.clone()].iter().map(pass).collect();
        let text = lines.join("\n");
        let colours: &mut dyn Iterator<Item = _> =
            if key == POLICY_PATH { &mut highlight_toml(&text) } else { &mut highlight(&text) };
        let colours = colours.skip_while(|(range, _)| range.end <= start).take_while(|(range, _)| range.start < end);
        Code { lines, first: wanted.start, starts, colours: colours.collect() }
    }

    /// One of the wanted lines, by its index in the file. Marks count bytes from the line's start, and are in order.
    pub fn line(&self, index: usize, mut marks: &[Range<usize>]) -> Markup {
        let (whole, start) = (self.lines[index], self.starts[index - self.first]);
        let line = &whole[..whole.floor_char_boundary(MAX_SHOWN_LINE_BYTES)];
        let mut colours = &self.colours[self.colours.partition_point(|(range, _)| range.end <= start)..];
        let (mut page, mut at) = (String::with_capacity(2 * line.len()), 0);
        while at < line.len() {
            let (is_coloured, colour_edge) = next_edge(colours.first().map(|(range, _)| range), start + at);
            let (is_marked, mark_edge) = next_edge(marks.first(), at);
            let end = line.len().min(colour_edge - start).min(mark_edge);
            let (text, class) = (Text(&line[at..end]), is_coloured.then(|| class(colours[0].1)));
            match (is_marked, class) {
                (true, class) => html! { mark class=[class] { (text) } }.render_to(&mut page),
                (false, Some(class)) => html! { span class=(class) { (text) } }.render_to(&mut page),
                (false, None) => text.render_to(&mut page),
            }
            colours = &colours[usize::from(is_coloured && start + end == colour_edge)..];
            marks = &marks[usize::from(is_marked && end == mark_edge)..];
            at = end;
        }
        html! {
            code {
                (PreEscaped(page))
                @if line.len() < whole.len() {
                    strong.cut { (count(whole.len() - line.len(), "more byte")) " on this line; `argot cat` prints them" }
                }
            }
        }
    }
}

/// Whether the range has begun at this offset, and where that next changes.
fn next_edge(range: Option<&Range<usize>>, at: usize) -> (bool, usize) {
    match range {
        Some(range) if range.start <= at => (true, range.end),
        Some(range) => (false, range.start),
        None => (false, usize::MAX),
    }
}

fn highlight_toml(text: &str) -> impl Iterator<Item = (Range<usize>, Colour)> {
    use TokenKind::{Atom, BasicString, Comment, LiteralString, MlBasicString, MlLiteralString};
    Source::new(text).lex().filter_map(|token| {
        let range = token.span().start()..token.span().end();
        let colour = match token.kind() {
            Comment => Colour::Comment,
            BasicString | LiteralString | MlBasicString | MlLiteralString => Colour::String,
            Atom if text.as_bytes()[range.start].is_ascii_digit() => Colour::Number,
            Atom => Colour::Definition,
            _ => return None,
        };
        Some((range, colour))
    })
}

fn class(colour: Colour) -> &'static str {
    match colour {
        Colour::Comment => "c",
        Colour::String => "s",
        Colour::Number => "n",
        Colour::Form => "k",
        Colour::Call => "f",
        Colour::Definition => "d",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_and_marks_overlap_and_cross_lines() {
        let lines = ["/* a", "<é> */ F(12)"];
        let line = Code::new("a", &lines, 1..2).line(1, &[1..3, 11..13]).0;
        let expected = "<code><span class='c'>&lt;</span><mark class='c'>é</mark><span class='c'>&gt; */</span> \
                        <span class='f'>F</span>(<span class='n'>1</span><mark class='n'>2</mark><mark>)</mark></code>";
        assert_eq!(line.replace('"', "'"), expected);
    }

    #[test]
    fn the_policy_is_coloured_as_toml() {
        let line = Code::new(POLICY_PATH, &["a = '//' # b"], 0..1).line(0, &[]).0;
        let expected = "<code><span class='d'>a</span> = <span class='s'>'//'</span> <span class='c'># b</span></code>";
        assert_eq!(line.replace('"', "'"), expected);
    }
}
