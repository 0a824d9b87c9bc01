//! Lays a script out at random, with comments anywhere, and leaves its meaning as it was.

use argot_syntax::outline::{Lexeme, Role, outline};
use fastrand::Rng;

pub fn lexemes(text: &str) -> Vec<Lexeme<'_>> {
    let mut all = Vec::new();
    outline(text, |lexeme| all.push(lexeme)).unwrap_or_else(|error| panic!("{}\n{text}", error.render("", Some(text))));
    all
}

/// One gap in `rarity` gets line ends or comments.
pub fn scramble(text: &str, random: &mut Rng, rarity: u32) -> String {
    let (mut scrambled, mut before, mut must_end_line) = (String::new(), "", false);
    for lexeme in lexemes(text).into_iter().filter(|lexeme| lexeme.role != Role::Comment) {
        // The one place where a line end has a meaning.
        let is_telling = before == "}" && matches!(lexeme.text, "(" | "[" | "-");
        let may_end_line = !is_telling || must_end_line;
        scrambled += if is_telling && must_end_line { "\n" } else { [" ", "  ", "\t"][random.usize(..3)] };
        // Two names on one line would be one.
        if lexeme.role == Role::Sequel && before == "Else" {
            scrambled.push('\n');
        }
        while random.u32(..rarity) == 0 {
            let number = scrambled.len();
            scrambled += &match random.u32(..if may_end_line { 7 } else { 1 }) {
                0 => format!("/* {number} */"),
                1 => format!("// {number} /* é \n"),
                2 => format!("/* {number}\n  // */"),
                3 => "\n\n\n".into(),
                _ => "\n".into(),
            };
        }
        scrambled += lexeme.text;
        (before, must_end_line) = (lexeme.text, lexeme.ends_statement);
    }
    scrambled
}
