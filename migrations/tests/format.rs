//! Pins the bytes of format 1. If this fails, a change has made existing stores unreadable.

use std::sync::Arc;

use argot_migrations::current::*;
use argot_migrations::{codec, frame};

#[test]
fn a_log_frame_keeps_its_bytes() {
    let path = Path { key: "lib/a".into(), spelled: "Lib/A".into() };
    let edit = Change { path, base: None, content: Some(Content { hash: Hash([b'h'; 32]), size_bytes: 300 }) };
    let action = Action::Push { database: "db".into(), edits: List { staged: Vec::new(), rest: vec![edit] } };
    let objects = vec![Object { hash: Hash([b'h'; 32]), zstd: b"zz".into() }];
    let command = Command { actor: UserName("alice".into()), at_unix_ms: 1000, objects, action };
    let record = LogRecord::Command(LogPosition { term: 1, node: 2, index: 3 }, Arc::new(command));
    let mut bytes = Vec::new();
    frame::append(&mut bytes, 64, &codec::encode(&record));

    let hash = &[b'h'; 32][..];
    let payload = [
        b"\x04\x01\x02\x03\x05alice\xfb\xd0\x07\x01",
        hash,
        b"\x02zz\x04\x02db\x00\x01\x05lib/a\x05Lib/A\x00\x01",
        hash,
        b"\xfb\x2c\x01",
    ];
    assert_eq!(bytes[frame::HEADER_BYTES..], payload.concat());
    assert_eq!(bytes[..frame::HEADER_BYTES], [104, 0, 0, 0, 201, 77, 240, 41, 134, 77, 191, 6, 8, 117, 161, 195]);
}

#[test]
fn keys_keep_their_bytes() {
    let database = Database { owner: UserName("alice".into()), name: "db".into() };
    assert_eq!(keys::version("lib/a", Revision(1)).as_bytes(), b"plib/a\0\xff\xff\xff\xff\xff\xff\xff\xfe");
    assert_eq!(keys::overlay(&database).name("lib/a").as_bytes(), b"dalice\0db\0lib/a\0");
    assert_eq!(keys::frozen(ReviewId(2), ReviewVersion(3)).as_bytes(), b"f\0\0\0\0\0\0\0\x02\0\0\0\x03");
}

#[test]
fn a_token_that_was_stored_without_terms_never_expires() {
    let token: Token = codec::decode(b"\x03rae\x02").unwrap();
    assert!(token.terms.is_lasting());
    assert_eq!(codec::encode(&token), b"\x03rae\x02");
    let terms = Terms { expires_unix_ms: Some(2), state: TokenState::Retiring, maker: None };
    assert_eq!(codec::encode(&Token { terms, ..token }), b"\x03rae\x02\x01\x01\x04\x00");
    assert!(codec::decode::<Token>(b"\x03rae\x02\x01\x01").is_err());
}

#[test]
fn a_length_that_the_bytes_cannot_hold_is_refused_before_memory_is_taken() {
    let length = codec::encode(&1_000_000u64);
    let errors = [codec::decode::<String>(&length).unwrap_err(), codec::decode::<Vec<Row>>(&length).unwrap_err()];
    assert!(errors.iter().all(|error| error.to_string().ends_with("LimitExceeded")), "{errors:?}");
    // No record grows more than this one when it is read.
    let parts: Vec<_> = (0..1000).map(|_| peers::Part::BaseEnd).collect();
    assert_eq!(codec::decode::<Vec<peers::Part>>(&codec::encode(&parts)).unwrap().len(), 1000);
}

#[test]
fn actions_that_nest_without_end_are_refused() {
    let once = codec::encode(&Action::Publish { last_collection: None, action: Box::new(Action::Stage) });
    assert!(matches!(codec::decode::<Action>(&once).unwrap().itself(), Action::Stage));
    let (outer, inner) = once.split_at(2);
    let error = codec::decode::<Action>(&[&outer.repeat(1 << 20), inner].concat()).unwrap_err();
    assert!(error.to_string().contains("nests too deep"), "{error}");
}
