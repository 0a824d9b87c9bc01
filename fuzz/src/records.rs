//! Decodes what a server stores. Nothing may panic or ask for much memory, and what decodes must encode again.
//!
//! The first byte of an input picks one of `READERS`.

use std::hint::black_box;

use argot_migrations::codec::{self, Record};
use argot_migrations::current::{backup, peers, *};
use argot_migrations::frame;
use argot_proto::v1::Blob;
use argot_vm::stored::{Fields, Stored};

const MAX_PLAIN_BYTES: usize = 1 << 20;
/// One value of each kind that an object can hold.
const OBJECT: &str = r#"{"Plain": [null, true, -1, 2.5e3, "é"], "Odd": {"$float": "NaN"}, "Day": {"$date": "2024-02-29"},
    "At": {"$time": "2024-06-01T13:00:00+01:00[Europe/London]"}, "Price": {"$decimal": "1.50"}, "Set": {"$set": [1, ["a"]]},
    "Map": {"$map": [[1, {"a b!": 2}]]}, "Point": {"$instance": ["Point", {"X": 1}]}, "Stock": {"$ref": ["Stock", "A"]}}"#;

/// Every record is here, or is a part of one that is.
const READERS: &[fn(&[u8]) -> bool] = &[
    frames,
    blob,
    object,
    record::<LogRecord>,
    row,
    record::<Identity>,
    record::<Release>,
    record::<RevisionLoads>,
    record::<StoredUnit>,
    record::<Vec<Row>>,
    record::<Vec<Edit>>,
    record::<Vec<ObjectRead>>,
    record::<(Location, Sequence, Vec<String>)>,
    record::<(u32, DatabaseVersion)>,
    record::<User>,
    record::<Token>,
    record::<Version>,
    record::<Origin>,
    record::<Retired>,
    record::<Collection>,
    record::<Rejection>,
    record::<Rollback>,
    record::<Promotion>,
    record::<AuditEntry>,
    record::<Node>,
    record::<Receipt>,
    record::<ObjectVersion>,
    record::<DataCommit>,
    record::<peers::Call>,
    record::<peers::Appended>,
    record::<peers::Voted>,
    record::<Vec<Option<peers::Written>>>,
    record::<peers::Report>,
    record::<peers::SnapshotPage>,
    record::<backup::Piece>,
];

pub fn run(bytes: &[u8]) -> bool {
    bytes.split_first().is_some_and(|(reader, rest)| READERS[usize::from(*reader) % READERS.len()](rest))
}

/// Pushes of the scripts, and zeros, which are the first variant of any record.
pub fn seeds(scripts: &[String]) -> Vec<Vec<u8>> {
    let mut seeds = vec![(2, OBJECT.into())];
    for script in scripts.iter().step_by(10) {
        let (zstd, entry) = (Blob::compress(script.as_bytes()).into_zstd(), codec::encode(&push(script)));
        seeds.extend([(0, entry.clone()), (1, zstd.into()), (3, entry)]);
    }
    seeds.extend((3..READERS.len() as u8).map(|reader| (reader, vec![0; 200])));
    seeds.into_iter().map(|(reader, bytes)| [vec![reader], bytes].concat()).collect()
}

fn push(script: &str) -> LogRecord {
    let (hash, path) = (Hash::of(script.as_bytes()), Path { key: "lib/a".into(), spelled: "Lib/A".into() });
    let change = Change { path, base: None, content: Some(Content { hash, size_bytes: script.len() as u32 }) };
    let action =
        Action::PushEdits { database: "db".into(), edits: List { staged: vec![hash], rest: vec![change.into()] } };
    let objects = vec![Object { hash, zstd: Blob::compress(script.as_bytes()).into_zstd().into() }];
    let command = Command { actor: UserName("alice".into()), at_unix_ms: 1, objects, action };
    LogRecord::Command(LogPosition { term: 1, node: 1, index: 1 }, command.into())
}

fn record<T: Record>(mut bytes: &[u8]) -> bool {
    let Ok(record) = codec::decode_next::<T>(&mut bytes) else { return false };
    let encoded = codec::encode(&record);
    assert_eq!(codec::size_bytes(&record), encoded.len());
    assert_eq!(codec::encode(&codec::decode::<T>(&encoded).expect("what was encoded decodes")), encoded);
    true
}

fn row(mut bytes: &[u8]) -> bool {
    let Ok(row) = codec::decode_next::<Row>(&mut bytes) else { return false };
    let key = &row.key;
    _ = black_box((keys::object_named_by(&row), keys::is_state(key), keys::hash_at_end(key), keys::sequence_of(key)));
    keys::entry_of_rows(key).inspect(|entry| assert_eq!(keys::rows(*entry).as_bytes(), key));
    keys::database_of(key).inspect(|database| assert_eq!(keys::database(database).as_bytes(), key));
    true
}

/// The bytes are what a crash left of a frame, and the payload of the one that follows.
fn frames(bytes: &[u8]) -> bool {
    let (mut file, offset) = (bytes.to_vec(), bytes.len() as u64);
    assert_eq!(frame::read(&mut &file[..], 0).expect("memory can be read").as_deref(), frame::payload(&file, 0));
    frame::append(&mut file, 0, bytes);
    assert_eq!(frame::read(&mut &file[bytes.len()..], offset).expect("memory can be read").as_deref(), Some(bytes));
    frame::all(&file).last() == Some((offset, bytes)) && record::<LogRecord>(bytes)
}

fn blob(bytes: &[u8]) -> bool {
    let blob = Blob::zstd(bytes.to_vec());
    let Ok(plain) = blob.decode(MAX_PLAIN_BYTES) else { return false };
    assert_eq!(blob.size_bytes(), Ok(plain.len() as u64));
    assert_eq!(Blob::compress_lightly(&plain).decode(plain.len()), Ok(plain));
    true
}

fn object(bytes: &[u8]) -> bool {
    let Ok(value) = Stored::from_json(bytes) else { return false };
    let fields = Fields::try_from(value.clone()).unwrap_or_else(|_| Fields(vec![("Value".into(), value)]));
    let Ok(json) = fields.to_json() else { return false };
    let again = Fields::from_json(&json).expect("what was stored can be read");
    assert_eq!(again.to_json().map(String::from_utf8), Ok(String::from_utf8(json)));
    assert!(fields.0.iter().zip(&again.0).all(|(before, after)| before.1.key() == after.1.key()));
    true
}
