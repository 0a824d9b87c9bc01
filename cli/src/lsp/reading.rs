//! The requests that help to read one file: hover, its outline, its colours, and the places of the name at the cursor.

use argot_analysis::{Description, Lines, Meaning, Occurrence, Position};
use gen_lsp_types::{
    Contents, DocumentHighlight, DocumentHighlightKind, DocumentSymbol, Hover, SemanticToken, SemanticTokens,
};

use super::files::Question;
use super::{Reply, wording};
use crate::limits::MAX_SHOWN_MEANINGS;

pub fn hover(question: &Question<'_>) -> Reply<Option<Hover>> {
    question.at_cursor(|view, cursor| {
        let found = view.document().meanings(cursor, view).filter(|(_, meanings)| !meanings.is_empty());
        Ok(found.map(|(span, meanings)| {
            let texts: Vec<_> = meanings.iter().take(MAX_SHOWN_MEANINGS).map(explain).collect();
            let mut contents = wording::markdown("");
            contents.value = texts.join("\n\n---\n\n");
            let range = Some(wording::range(view.document().lines().range(span)));
            Hover { contents: Contents::MarkupContent(contents), range }
        }))
    })
}

pub fn document_symbols(question: &Question<'_>) -> Reply<Vec<DocumentSymbol>> {
    let view = question.view()?;
    Ok(view.document().symbols().into_iter().map(|it| symbol(it, view.document().lines())).collect())
}

pub fn semantic_tokens(question: &Question<'_>) -> Reply<SemanticTokens> {
    let (view, mut last) = (question.view()?, Position::default());
    let token = |stroke: &argot_analysis::Stroke| {
        let (start, (token_type, token_modifiers_bitset)) = (stroke.range.start, wording::token(stroke));
        let last = std::mem::replace(&mut last, start);
        SemanticToken {
            delta_line: start.line - last.line,
            delta_start: start.character - if start.line == last.line { last.character } else { 0 },
            length: stroke.range.end.character - start.character,
            token_type,
            token_modifiers_bitset,
        }
    };
    Ok(SemanticTokens::new(None, view.document().strokes(&view).iter().map(token).collect()))
}

pub fn highlights(question: &Question<'_>) -> Reply<Vec<DocumentHighlight>> {
    question.at_cursor(|view, cursor| {
        let highlight = |it: Occurrence| DocumentHighlight {
            range: wording::range(view.document().lines().range(it.span)),
            kind: Some(if it.is_write { DocumentHighlightKind::Write } else { DocumentHighlightKind::Read }),
        };
        Ok(view.document().occurrences(cursor).into_iter().map(highlight).collect())
    })
}

fn explain(Meaning { description, .. }: &Meaning) -> String {
    format!("```argot\n{}\n```\n\n{}", description.signature, wording::markdown(&description.doc).value)
        .trim_end()
        .into()
}

#[expect(deprecated, reason = "the protocol's own field must be given")]
fn symbol(described: Description, lines: &Lines) -> DocumentSymbol {
    let (name, end) = (lines.range(described.span), lines.range(described.end).end);
    DocumentSymbol {
        kind: wording::symbol_kind(described.kind),
        range: wording::range(name.start..end.max(name.end)),
        selection_range: wording::range(name),
        detail: described.signature.strip_prefix(&described.name).map(|rest| rest.trim_start().to_owned()),
        children: Some(described.members.into_iter().map(|member| symbol(member, lines)).collect()),
        name: described.name,
        tags: None,
        deprecated: None,
    }
}
