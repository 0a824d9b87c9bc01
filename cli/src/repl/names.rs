//! What the prompt knows of a session's names. Its input so far is analysed as one script, as an editor's would be.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use argot_analysis::{Document, Surroundings, complete};
use argot_client::{OnDemand, ScriptPath};
use argot_syntax::names::{fold, tidy};
use argot_syntax::outline::is_unfinished;
use argot_syntax::{highlight, normalise};

use crate::doc::{self, Manual};
use crate::failure::Outcome;
use crate::prompt::Language;

pub struct Names {
    scripts: Arc<OnDemand>,
    /// Each input that compiled.
    entered: String,
    /// A linked script's source is fetched when its names are first wanted.
    documents: RefCell<HashMap<String, Arc<Document>>>,
}

impl Names {
    pub fn new(scripts: Arc<OnDemand>) -> Names {
        Names { scripts, entered: String::new(), documents: RefCell::default() }
    }

    pub fn remember(&mut self, input: &str) {
        // The input may end in a comment, and may lack its `;`. A comment alone may be for the next definition.
        let is_comment = input.lines().all(|line| line.trim_start().starts_with("//"));
        self.entered.extend([input, if is_comment { "\n" } else { "\n;\n" }]);
    }

    /// Prints what a name is: one of the session's, one behind a link, or any that `argot doc` finds.
    pub fn show(&self, name: &str, links: &[(String, ScriptPath)]) -> Outcome {
        let (first, rest) = name.split_at(name.find('.').unwrap_or(name.len()));
        let link = links.iter().find(|(link, _)| fold(link) == fold(&tidy(first)));
        let mut manual = Manual::default();
        if let Some((_, script)) = link {
            manual.add(script.as_str(), &Document::new(self.scripts.read(script)?.0));
            return doc::print_entries(&manual.find(&format!("{script}{rest}"))?);
        }
        manual.add("<input>", &Document::new(self.entered.as_str()));
        match manual.find(name) {
            // The last definition of a name is the one in force.
            Ok(found) => doc::print_description(&found[found.len() - 1].description),
            Err(_) => doc::print_entries(&doc::look_up(name)?),
        }
    }
}

impl Language for Names {
    fn complete(&self, before: &str) -> (usize, Vec<String>) {
        let source = [&self.entered, before].concat();
        let found = complete(&source, source.len(), self);
        let Some(start) = found.start.checked_sub(self.entered.len()) else { return (before.len(), Vec::new()) };
        let mut names: Vec<_> = found.items.into_iter().map(|item| item.name).collect();
        // Looser matches would keep the terminal from filling in what the close ones share.
        let typed = fold(&before[start..]);
        if names.iter().any(|name| fold(name).starts_with(&typed)) {
            names.retain(|name| fold(name).starts_with(&typed));
        }
        (start, names)
    }

    fn is_unfinished(&self, text: &str) -> bool {
        is_unfinished(text)
    }

    fn brackets_opened(&self, line: &str) -> Option<isize> {
        let (line, mut start, mut code) = (normalise(line), 0, String::new());
        for (coloured, _) in highlight(&line) {
            code += &line[std::mem::replace(&mut start, coloured.end)..coloured.start];
        }
        code += &line[start..];
        // A string or a comment that does not end on its line has no colour.
        let is_whole = !code.contains(['`', '"']) && !code.contains("/*");
        is_whole
            .then(|| code.matches(['(', '[', '{']).count() as isize - code.matches([')', ']', '}']).count() as isize)
    }
}

impl Surroundings for Names {
    fn document(&self, path: &ScriptPath) -> Option<Arc<Document>> {
        let mut documents = self.documents.borrow_mut();
        if !documents.contains_key(path.key()) {
            documents.insert(path.key().into(), Arc::new(Document::new(self.scripts.read(path).ok()?.0)));
        }
        documents.get(path.key()).cloned()
    }

    fn is_at_hand(&self, path: &ScriptPath) -> bool {
        self.documents.borrow().contains_key(path.key())
    }

    fn paths(&self, typed: &str, visit: &mut dyn FnMut(&str)) {
        let folder = typed.rsplit_once('/').and_then(|(folder, _)| ScriptPath::parse(folder).ok());
        self.scripts.paths(folder.as_ref()).iter().for_each(|path| visit(path));
    }
}
