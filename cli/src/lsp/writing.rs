//! The requests that help to write: completion, signature help and formatting.

use argot_analysis::{CallHelp, Description, Kind, complete};
use gen_lsp_types::{
    ActiveParameter, CompletionItem, CompletionItemTextEdit, CompletionList, ParameterInformation,
    ParameterInformationLabel, SignatureHelp, SignatureInformation, TextEdit,
};

use super::files::Question;
use super::{Reply, wording};

/// This never waits. The list is always called incomplete, so that editors ask again past the spaces of a name.
pub fn completion(question: &Question<'_>) -> Reply<CompletionList> {
    let view = question.view()?;
    let lines = view.document().lines();
    let cursor = wording::offset(lines, question.parameter("/position")?);
    let mut found = complete(lines.text(), cursor, &view);
    // Most spaces and slashes are no part of a name or a path.
    let trigger: Option<&str> = question.parameter("/context/triggerCharacter")?;
    found.items.retain(|item| match trigger {
        Some(" ") => found.start < cursor,
        Some("/" | "\"") => item.kind == Kind::Script,
        _ => true,
    });
    let replaced = wording::range(lines.position(found.start)..lines.position(cursor));
    let item = |(rank, described): (usize, Description)| CompletionItem {
        kind: Some(wording::completion_kind(described.kind)),
        documentation: wording::documentation(&described),
        sort_text: Some(format!("{rank:04}")),
        text_edit: Some(CompletionItemTextEdit::TextEdit(TextEdit::new(replaced, described.name.clone()))),
        detail: Some(described.signature).filter(|signature| *signature != described.name),
        label: described.name,
        ..CompletionItem::default()
    };
    let items: Vec<_> = found.items.into_iter().enumerate().map(item).collect();
    Ok(CompletionList { is_incomplete: true, items, ..CompletionList::default() })
}

pub fn signature_help(question: &Question<'_>) -> Reply<Option<SignatureHelp>> {
    question.at_cursor(|view, cursor| Ok(view.document().call_help(cursor, view).map(signature)))
}

/// One edit, of the lines from the first to the last that differ. A script that does not parse is left as it is.
pub fn formatting(question: &Question<'_>) -> Reply<Option<Vec<TextEdit>>> {
    let view = question.view()?;
    let lines = view.document().lines();
    let (old, Ok(new)) = (lines.text(), argot_format::format(lines.text())) else { return Ok(None) };
    let shared = |pairs: &mut dyn Iterator<Item = (&str, &str)>| -> usize {
        pairs.take_while(|(old, new)| old == new).map(|(line, _)| line.len()).sum()
    };
    let head = shared(&mut old.split_inclusive('\n').zip(new.split_inclusive('\n')));
    let tail = shared(&mut old[head..].split_inclusive('\n').rev().zip(new[head..].split_inclusive('\n').rev()));
    let replaced = wording::range(lines.position(head)..lines.position(old.len() - tail));
    Ok(Some(Vec::from_iter((old != new).then(|| TextEdit::new(replaced, new[head..new.len() - tail].to_owned())))))
}

fn signature(CallHelp { callee, parameter }: CallHelp) -> SignatureHelp {
    let width = |text: &str| text.encode_utf16().count() as u32;
    let mut start = width(&callee.name) + width("(");
    let place = |text: &String| {
        let label = ParameterInformationLabel::Tuple((start, start + width(text)));
        start += width(text) + width(", ");
        ParameterInformation { label, documentation: None }
    };
    let information = SignatureInformation {
        parameters: Some(callee.parameters.iter().map(place).collect()),
        documentation: wording::documentation(&callee),
        label: callee.signature,
        active_parameter: None,
    };
    let active_parameter = Some(ActiveParameter::Int(parameter as u32));
    SignatureHelp { signatures: vec![information], active_signature: Some(0), active_parameter }
}
