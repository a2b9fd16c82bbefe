//! Damaged files give an error or the right rows, and never a panic.

use std::cell::Cell;

use ochre_core::data::deletion_vector;
use ochre_core::log::names;
use ochre_core::protocol::actions::{Add, DeletionVector};
use ochre_core::skipping::Filter;
use ochre_core::storage::Storage;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::memory::{Memory, log_file, root};
use crate::property::for_all;
use crate::samples::sample;
use crate::support::*;

const TOKENS: [&str; 16] = [
    "null",
    "-1",
    "0",
    "9223372036854775807",
    "-9223372036854775808",
    "1e999",
    "1E-32768",
    "\"\"",
    "\"é\"",
    "\\\"\\\"",
    "[]",
    "{}",
    "true",
    "\n",
    "\\ud800",
    "99999999999999999999999999999999999999999",
];

#[derive(Clone, Debug)]
enum Edit {
    Truncate,
    FlipBit(u8),
    Set(u8),
    Drop(usize),
    Repeat(usize),
    /// Another value in place of a whole one leaves JSON that parses, and so goes deeper.
    ReplaceValue(&'static str),
}

fn edits() -> impl Strategy<Value = Vec<(Index, Edit)>> {
    let edit = prop_oneof![
        1 => Just(Edit::Truncate),
        1 => (0..8u8).prop_map(Edit::FlipBit),
        1 => select(&[0, 0x7F, 0xFF, b'9', b'-']).prop_map(Edit::Set),
        1 => (0..24usize).prop_map(Edit::Drop),
        1 => (0..24usize).prop_map(Edit::Repeat),
        5 => select(&TOKENS).prop_map(Edit::ReplaceValue),
    ];
    vec((any::<Index>(), edit), 1..=2)
}

fn mutated(edits: &[(Index, Edit)], content: &[u8]) -> Vec<u8> {
    let mut bytes = content.to_vec();
    for (place, edit) in edits {
        if bytes.is_empty() {
            break;
        }
        let (at, size) = (place.index(bytes.len()), bytes.len());
        match edit {
            Edit::Truncate => bytes.truncate(at),
            Edit::FlipBit(bit) => bytes[at] ^= 1 << bit,
            Edit::Set(byte) => bytes[at] = *byte,
            Edit::Drop(length) => drop(bytes.drain(at..size.min(at + length))),
            Edit::Repeat(length) => drop(bytes.splice(at..at, bytes[at..size.min(at + length)].to_vec())),
            Edit::ReplaceValue(token) => {
                let start = bytes[at..].iter().position(|byte| *byte == b':').map_or(at, |colon| at + colon + 1);
                let length = bytes[start..].iter().position(|byte| b",}".contains(byte)).unwrap_or(0);
                bytes.splice(start..start + length, token.bytes());
            }
        }
    }
    bytes
}

/// Ids 1 to 300 but 2 and 100 to 250, with deletion vectors, at version 3.
fn table_with_vectors() -> Memory {
    let memory = Memory::default();
    let table = memory.open();
    create(
        &table,
        &["enableDeletionVectors", "enableRowTracking", "enableInCommitTimestamps"].map(|key| (key, "true")),
    );
    append(&table, &(1..=300).collect::<Vec<_>>());
    for (low, high) in [(2, 2), (100, 250)] {
        commit_delete(&table, low, high);
    }
    memory
}

#[test]
fn mutated_commits_and_checkpoints_never_panic() {
    let (sound, opened) = (table_with_vectors(), Cell::new(0));
    sound.open().latest().unwrap().at_version(1).unwrap().write_checkpoint().unwrap();
    let checkpoint = log_file(&names::classic_checkpoint(1));
    let inputs = (proptest::option::weighted(0.75, 0..4i64), edits(), proptest::bool::weighted(0.125));
    for_all(2000, inputs, |(commit, edits, writes_checkpoint)| {
        let memory = sound.copy();
        let file = commit.map_or(checkpoint.clone(), |version| log_file(&names::commit(version)));
        memory.put(&file, mutated(&edits, &memory.read(&file).unwrap()));
        if file != checkpoint {
            memory.delete(&checkpoint).unwrap();
        }
        if let Ok(snapshot) = memory.open().latest() {
            opened.update(|count| count + 1);
            let _ = (ids_where(&snapshot, &between(1, 260)), snapshot.summarize(&Filter::all(), &[vec!["id".into()]]));
            let _ =
                (snapshot.timestamp(), snapshot.file_totals(), writes_checkpoint.then(|| snapshot.write_checkpoint()));
        }
    });
    assert!((200..1900).contains(&opened.get()), "{opened:?} opened");
}

#[test]
fn mutated_statistics_never_panic_or_fail_a_query() {
    for_all(12, (sample(3, 60), vec((any::<Index>(), edits()), 1..600)), |(mut sample, copies)| {
        let memory = sample.write(&[], 0);
        let (originals, mut transaction) = (adds(&memory.open()), begin(&memory.open()));
        for (copy, (original, edits)) in copies.iter().enumerate() {
            let add = original.get(&originals).clone();
            let stats = String::from_utf8_lossy(&mutated(edits, add.stats.as_ref().unwrap().as_bytes())).into();
            transaction.add(Add { path: format!("copy-{copy}"), stats: Some(stats), ..add });
        }
        transaction.commit().unwrap();
        for _ in 0..2 {
            let snapshot = memory.open().latest().unwrap();
            for condition in &sample.conditions {
                snapshot.files(&sample.predicate(condition).into()).unwrap();
            }
            snapshot.write_checkpoint().unwrap();
        }
    });
}

#[test]
fn a_mutated_vector_file_gives_an_error_or_the_same_rows() {
    let sound = table_with_vectors();
    let vectors: Vec<_> = adds(&sound.open()).into_iter().filter_map(|add| add.deletion_vector).collect();
    for_all(3000, (select(vectors), edits(), edits()), |(vector, file_edits, inline_edits)| {
        let memory = sound.copy();
        let read = |vector: &DeletionVector| deletion_vector::read(Some(vector), &memory, &root());
        let file = deletion_vector::location(&vector, &root()).unwrap().unwrap();
        let (expected, whole) = (read(&vector).unwrap(), memory.read(&file).unwrap());
        memory.put(&file, mutated(&file_edits, &whole));
        match read(&vector) {
            Ok(positions) => assert_eq!(positions, expected),
            Err(error) => assert!(error.message.contains(file.name()), "{error}"),
        }
        // An inline vector has no checksum, so its bitmap reaches the decoder.
        let mut bitmap = mutated(&inline_edits, &whole[5..whole.len() - 4]);
        let size_in_bytes = bitmap.len() as i32;
        bitmap.resize(bitmap.len().next_multiple_of(4), 0);
        let (storage_type, path_or_inline_dv) = ("i".into(), z85::encode(bitmap));
        let _ = read(&DeletionVector { storage_type, path_or_inline_dv, size_in_bytes, ..*vector });
    });
}

#[test]
fn a_gap_or_a_cut_commit_is_an_error_that_names_the_file() {
    let memory = table_with_vectors();
    let failure = || memory.open().latest().and_then(|snapshot| snapshot.files(&Filter::all())).err().unwrap().message;
    let file = log_file(&names::commit(3));
    let whole = memory.read(&file).unwrap();
    let first_line = whole.iter().position(|byte| *byte == b'\n').unwrap() + 1;
    for length in [0, first_line, whole.len() - 9] {
        memory.put(&file, whole.slice(..length));
        assert!(failure().contains(file.name()), "{length}");
    }
    memory.put(&file, String::from_utf8_lossy(&whole).replace('\n', "\r\n\r\n"));
    assert_eq!(ids(&memory.open()).len(), 148);
    memory.delete(&log_file(&names::commit(2))).unwrap();
    assert!(failure().contains(&names::commit(2)));
}

#[test]
fn impossible_counts_in_the_log_give_no_number_of_rows() {
    let removed_rows = |memory: &Memory| begin(&memory.open()).remove_files(&Filter::all(), true).unwrap();
    for cardinality in [-1, i64::MIN, 301] {
        let memory = table_with_vectors();
        let mut add = adds(&memory.open()).into_iter().find(|add| add.deletion_vector.is_some()).unwrap();
        (add.path, add.deletion_vector.as_mut().unwrap().cardinality) = ("copy".into(), cardinality);
        memory.put_commit(4, &[serde_json::json!({"add": add})]);
        assert_eq!(memory.open().latest().unwrap().summarize(&Filter::all(), &[]).unwrap(), None, "{cardinality}");
        assert_eq!(removed_rows(&memory), None, "{cardinality}");
    }
    let memory = table_with_vectors();
    assert_eq!(removed_rows(&memory), Some(148));
    let stats = Some(format!(r#"{{"numRecords":{}}}"#, i64::MAX));
    let add = Add { path: "huge".into(), stats, deletion_vector: None, ..adds(&memory.open()).remove(0) };
    memory.put_commit(4, &[serde_json::json!({"add": add})]);
    assert_eq!(removed_rows(&memory), None);
}
