//! Users' text in a page: escaped, with each character that cannot be seen, or that reorders others, spelled out.

use std::fmt::Write;

use maud::Render;
use unicode_general_category::{GeneralCategory as Category, get_general_category};
use unicode_security::GeneralSecurityProfile;
use unicode_security::general_security_profile::IdentifierType;

pub struct Text<'a>(pub &'a str);

impl Render for Text<'_> {
    fn render_to(&self, page: &mut String) {
        for (seen, unseen) in pieces(self.0) {
            seen.render_to(page);
            if let Some(unseen) = unseen {
                let _ = write!(page, "<span class=\"unseen\" title=\"An invisible character\">U+{unseen:04X}</span>");
            }
        }
    }
}

/// The same for where there can be no markup, such as a title or a label. It is still to be escaped.
pub fn plain(text: &str) -> String {
    let spell = |unseen: u32| format!("[U+{unseen:04X}]");
    pieces(text).map(|(seen, unseen)| seen.to_owned() + &unseen.map(spell).unwrap_or_default()).collect()
}

/// Stretches of visible text, each with the code point that ends it.
fn pieces(text: &str) -> impl Iterator<Item = (&str, Option<u32>)> {
    text.split_inclusive(is_unseen).map(|piece| match piece.strip_suffix(is_unseen) {
        Some(seen) => (seen, piece.chars().next_back().map(u32::from)),
        None => (piece, None),
    })
}

fn is_unseen(c: char) -> bool {
    use Category::{Control, Format, LineSeparator, ParagraphSeparator, PrivateUse, SpaceSeparator, Unassigned};
    const BLANK_SYMBOLS: [char; 3] = ['\u{2800}', '\u{FFFC}', '\u{1D159}'];
    if c.is_ascii() {
        return c.is_ascii_control() && c != '\n' && c != '\t';
    }
    matches!(
        get_general_category(c),
        Control | Format | LineSeparator | ParagraphSeparator | PrivateUse | SpaceSeparator | Unassigned
    ) || c.identifier_type() == Some(IdentifierType::Default_Ignorable)
        || BLANK_SYMBOLS.contains(&c)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_seen_is_spelled_out() {
        let unseen = "\0\r\u{1B}\u{7F}\u{85}\u{A0}\u{AD}\u{34F}\u{61C}\u{115F}\u{17B4}\u{180B}\u{2003}\u{200B}\u{200D}\
                      \u{2028}\u{202E}\u{2066}\u{206A}\u{2800}\u{3164}\u{FE0F}\u{FEFF}\u{FFA0}\u{E0041}\u{E0100}";
        for c in unseen.chars() {
            assert_eq!(plain(&format!("a{c}b")), format!("a[U+{:04X}]b", c as u32));
        }
        let seen = "Größe e\u{301}\t日本 שלום €😀\n";
        assert_eq!(plain(seen), seen);
    }
}
