//! The requests that reach across files: definitions, references, renaming, and the search for symbols.

use std::path::PathBuf;

use argot_analysis::{Meaning, Occurrences, Refusal, Symbol};
use gen_lsp_types::{BaseSymbolInformation, Location, Range, SymbolInformation, TextEdit, Uri, WorkspaceEdit};
use lsp_server::ErrorCode;

use super::files::{Addresses, Question};
use super::{Reply, Unanswered, wording};

pub fn definition(question: &Question<'_>) -> Reply<Vec<Location>> {
    question.at_cursor(|view, cursor| {
        let locate = |Meaning { description, home }| {
            let home = home?;
            let range = wording::range(home.document.lines().range(description.span));
            let file = view.file_of(&home).map_err(|error| Refusal(error.to_string()).into());
            Some(file.map(|file| Location::new(question.files.addresses.of(&file), range)))
        };
        view.document()
            .meanings(cursor, view)
            .into_iter()
            .flat_map(|(_, meanings)| meanings)
            .filter_map(locate)
            .collect()
    })
}

pub fn references(question: &Question<'_>) -> Reply<Vec<Location>> {
    let with_declaration = question.parameter::<Option<bool>>("/context/includeDeclaration")?.unwrap_or(true);
    let addresses = &question.files.addresses;
    question.at_cursor(|view, cursor| {
        let files = view.references(cursor, |mut found| {
            found.places.retain(|place| with_declaration || !place.is_declaration);
            locate(addresses, &found)
        });
        let locations =
            |(uri, ranges): (Uri, Vec<Range>)| ranges.into_iter().map(move |it| Location::new(uri.clone(), it));
        Ok(files.into_iter().flat_map(locations).collect())
    })
}

pub fn prepare_rename(question: &Question<'_>) -> Reply<Range> {
    question.at_cursor(|view, cursor| Ok(wording::range(view.document().lines().range(view.renamable(cursor)?))))
}

pub fn rename(question: &Question<'_>) -> Reply<WorkspaceEdit> {
    let addresses = &question.files.addresses;
    question.at_cursor(|view, cursor| {
        let (name, files) = view.rename(cursor, question.parameter("/newName")?, |found| locate(addresses, &found))?;
        let edits = |ranges: Vec<Range>| ranges.into_iter().map(|range| TextEdit::new(range, name.clone())).collect();
        let changes = Some(files.into_iter().map(|(uri, ranges)| (uri, edits(ranges))).collect());
        Ok(WorkspaceEdit { changes, ..WorkspaceEdit::default() })
    })
}

#[expect(deprecated, reason = "the protocol's own field must be given")]
pub fn workspace_symbols(question: &Question<'_>) -> Reply<Vec<SymbolInformation>> {
    let found = question.files.workspace.symbols(question.parameter("/query")?, question.asked);
    let inform = |(file, Symbol { name, kind, range, container, .. }): (PathBuf, Symbol)| SymbolInformation {
        location: Location::new(question.files.addresses.of(&file), wording::range(range)),
        base_symbol_information: BaseSymbolInformation::new(name, wording::symbol_kind(kind), None, container),
        deprecated: None,
    };
    Ok(found.ok_or(Unanswered::Waiting)?.into_iter().map(inform).collect())
}

fn locate(addresses: &Addresses, Occurrences { file, document, places }: &Occurrences) -> (Uri, Vec<Range>) {
    (addresses.of(file), places.iter().map(|place| wording::range(document.lines().range(place.span))).collect())
}

impl From<Refusal> for Unanswered {
    fn from(Refusal(reason): Refusal) -> Unanswered {
        Unanswered::Failed(ErrorCode::RequestFailed, reason)
    }
}
