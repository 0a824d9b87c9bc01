//! `object`: the commands that read stored objects, and those that change the caller's overlay.

pub mod arguments;
mod csv;
mod rows;

use argot_client::messages::commit_objects_request::Write;
use argot_client::messages::{CommitObjectsRequest, ObjectAction, Snapshot, StoredObject};
use argot_client::stored::{Fields, Filter, Moment, Query, Stored};
use argot_client::{Client, Error};
use arguments::{Command, One, Selection, View};
use serde_json::json;

use crate::failure::{Failure, Outcome};
use crate::terminal::{counted, note, print, print_json, print_json_rows, print_table, time, word};

pub fn object(command: Command) -> Outcome {
    let client = &crate::client()?;
    match command {
        Command::List { class: None, selection, format } => list_classes(client, &selection.view, format.json),
        Command::List { class: Some(class), selection, format } => {
            let objects = select(client, &class, &selection, format.json)?;
            if format.json {
                return print_json_rows(objects.iter().map(|object| describe(object, "")));
            }
            print_table(objects.into_iter().map(|it| [it.name.clone(), it.sequence.to_string(), layer(&it).into()]))
        }
        Command::Show(one) => show(client, &one),
        Command::History(one) => history(client, &one),
        Command::Export { class, selection, format } => {
            rows::export(&select(client, &class, &selection, true)?, format)
        }
        Command::Import(import) => commit(client, "Saved", rows::import(&import)?, Vec::new()),
        Command::Delete { class, names } => {
            let found = read(client, &client.snapshot("dev", Moment::Newest)?, &class, Filter::Names(names.clone()))?;
            if let Some(name) = names.iter().find(|name| found.binary_search_by(|it| it.name.cmp(name)).is_err()) {
                return Err(missing(&class, name));
            }
            commit(client, "Deleted", writes(&class, names, ObjectAction::Delete), Vec::new())
        }
        Command::Revert { class: Some(class), names, .. } if !names.is_empty() => {
            commit(client, "Reverted", writes(&class, names, ObjectAction::Revert), Vec::new())
        }
        Command::Revert { class: Some(class), .. } => commit(client, "Reverted", Vec::new(), vec![class]),
        Command::Revert { class: None, .. } => {
            let classes = client.classes(&client.snapshot("dev", Moment::Newest)?)?;
            commit(client, "Reverted", Vec::new(), classes.into_iter().map(|class| class.name).collect())
        }
    }
}

fn list_classes(client: &Client, view: &View, as_json: bool) -> Outcome {
    let classes = client.classes(&view.snapshot(client)?)?.into_iter();
    if as_json {
        let describe = |name, objects, in_overlay| json!({"class": name, "objects": objects, "in_overlay": in_overlay});
        return print_json(&classes.map(|it| describe(it.name, it.objects, it.in_overlay)).collect());
    }
    print_table(classes.map(|class| {
        let own = if class.in_overlay > 0 { format!("{} changed in the overlay", class.in_overlay) } else { "".into() };
        [class.name, class.objects.to_string(), own]
    }))
}

fn show(client: &Client, One { class, name, view, format }: &One) -> Outcome {
    let found = read(client, &view.snapshot(client)?, class, Filter::Names(vec![name.clone()]))?;
    let object = found.first().ok_or_else(|| missing(class, name))?;
    if format.json {
        return crate::terminal::write_json(&(describe(object, "") + "\n"));
    }
    print(format_args!("{} {}, from commit {} in {}", object.class, object.name, object.sequence, layer(object)))?;
    print_table(fields(object)?.0.into_iter().map(|(name, value)| [format!("  {name}"), value.to_string()]))
}

fn history(client: &Client, One { class, name, view, format }: &One) -> Outcome {
    let versions = client.object_history(&view.snapshot(client)?, class, name)?;
    if versions.is_empty() {
        return Err(missing(class, name));
    }
    let versions = versions.into_iter().map(|mut version| {
        let action = word(version.action().as_str_name(), "OBJECT_ACTION_");
        (version.object.take().unwrap_or_default(), action, time(version.at_unix_ms), version)
    });
    if format.json {
        return print_json_rows(versions.map(|(object, action, time, version)| {
            let (user, script) = (json!(version.user), json!(Some(version.script).filter(|it| !it.is_empty())));
            describe(&object, &format!(r#""action":"{action}","time":"{time}","user":{user},"script":{script},"#))
        }));
    }
    print_table(versions.map(|(object, action, time, version)| {
        let what = if object.fields.is_empty() { action } else { String::from_utf8_lossy(&object.fields).into() };
        [object.sequence.to_string(), time, layer(&object).into(), version.user, version.script, what]
    }))
}

/// A value on the command line has no type, so each of its readings is looked up.
fn select(client: &Client, class: &str, selection: &Selection, with_fields: bool) -> Outcome<Vec<StoredObject>> {
    let filters = selection.condition.as_ref().map_or(vec![Filter::All], |(name, text)| {
        let tagged = ["$date", "$time", "$decimal"].map(|tag| json!({tag: text}).to_string());
        let literal = if text.chars().all(char::is_alphabetic) { text.to_lowercase() } else { text.clone() };
        let readings = tagged.into_iter().chain([json!(text).to_string(), literal]);
        let values =
            readings.filter_map(|json| Stored::from_json(json.as_bytes()).ok().filter(|it| it.key().is_some()));
        values.map(|value| Filter::Field { name: name.clone(), value, or_missing: false }).collect()
    });
    let queries: Vec<_> = filters.into_iter().map(|filter| Query { class: class.into(), filter }).collect();
    let mut objects = client.objects(&selection.view.snapshot(client)?, &queries, with_fields)?;
    objects.sort_by(|one, other| one.name.cmp(&other.name));
    objects.dedup_by(|one, other| one.name == other.name);
    if objects.is_empty() {
        note(format_args!(
            "No {class} is stored{}",
            if selection.condition.is_some() { " with that value" } else { "" }
        ));
    }
    Ok(objects)
}

fn read(client: &Client, snapshot: &Snapshot, class: &str, filter: Filter) -> Result<Vec<StoredObject>, Error> {
    client.objects(snapshot, &[Query { class: class.into(), filter }], true)
}

fn commit(client: &Client, verb: &str, writes: Vec<Write>, reverted_classes: Vec<String>) -> Outcome {
    let (given, target) = (writes.len() as u32, client.snapshot("dev", Moment::Newest)?.target);
    let request = CommitObjectsRequest { target: target.clone(), writes, reverted_classes, ..Default::default() };
    let committed = client.commit_objects(request)?;
    let changed = committed.changed;
    let number = if changed > 0 { format!(", as commit {}", committed.sequence) } else { String::new() };
    let rest = if given > changed { format!("; {} needed no change", given - changed) } else { String::new() };
    print(format_args!("{verb} {} in {target}{number}{rest}", counted(changed, "object")))
}

fn writes(class: &str, names: Vec<String>, action: ObjectAction) -> Vec<Write> {
    names
        .into_iter()
        .map(|name| Write { class: class.into(), name, action: action.into(), ..Write::default() })
        .collect()
}

/// As JSON, with some `more` members. The fields go out as they came, in their order and with every digit.
fn describe(object: &StoredObject, more: &str) -> String {
    let (class, name, StoredObject { sequence, in_overlay, .. }) = (json!(object.class), json!(object.name), object);
    let fields = if object.fields.is_empty() { "null".into() } else { String::from_utf8_lossy(&object.fields) };
    format!(
        r#"{{"class":{class},"name":{name},"sequence":{sequence},"in_overlay":{in_overlay},{more}"fields":{fields}}}"#
    )
}

fn fields(object: &StoredObject) -> Result<Fields, Error> {
    Fields::from_json(&object.fields).map_err(Error::BadAnswer)
}

fn layer(object: &StoredObject) -> &'static str {
    if object.in_overlay { "overlay" } else { "prod" }
}

fn missing(class: &str, name: &str) -> Failure {
    Failure::Request(format!("no {class} {name:?} is stored; `argot object list` shows what is"))
}

impl View {
    fn snapshot(&self, client: &Client) -> Result<Snapshot, Error> {
        client.snapshot(self.db.as_deref().unwrap_or_default(), self.as_of.unwrap_or(Moment::Newest))
    }
}
