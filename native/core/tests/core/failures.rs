//! How a failure reaches the caller: as an error with its cause, or as a warning.

use std::collections::BTreeSet;
use std::error::Error as _;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ochre_core::client::NoQueries;
use ochre_core::log::names;
use ochre_core::operations::ddl::{self, Alteration, ColumnChange};
use ochre_core::operations::write;
use ochre_core::snapshot::stream::{Source, SourceDirectory, SourceOptions};
use ochre_core::{Client, Error, ErrorClass, ErrorKind, Result, Table};

use crate::log_edits::counting_to;
use crate::memory::root;
use crate::support::*;

fn fail_if(fails: bool, request: &str, name: &str) -> Result<()> {
    if fails { Err(Error::storage(request, name, io::Error::from(io::ErrorKind::StorageFull))) } else { Ok(()) }
}

fn io_cause(error: &Error) -> Option<io::ErrorKind> {
    let mut causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.find_map(|cause| cause.downcast_ref::<io::Error>()).map(io::Error::kind)
}

#[test]
fn a_failed_checkpoint_or_checksum_file_is_a_warning_with_its_cause() {
    for (file, consequence) in [(names::classic_checkpoint(2), "no checkpoint"), (names::checksum(2), "no checksum")] {
        let (memory, _) = counting_to(1, &[("checkpointInterval", "2")]);
        let failing = file.clone();
        let table = memory.open_meddled(move |request, name| {
            fail_if(name == failing && ["create", "put"].contains(&request), request, name)
        });
        let commit = write::append(&Client::new(table.clone()), [id_batch(&[2])]).unwrap().unwrap();
        assert_eq!((commit.version, ids(&memory.open())), (2, vec![1, 2]));
        assert!(!memory.log_names().contains(&file));

        let warning = table.log.environment.take_warning().unwrap();
        assert!(warning.message.contains(consequence) && warning.to_string().contains(&file), "{warning}");
        assert_eq!(io_cause(&warning.cause.unwrap()), Some(io::ErrorKind::StorageFull));
        assert!(table.log.environment.take_warning().is_none());
    }
}

#[test]
fn an_error_of_the_disk_is_the_source_of_the_cores() {
    let directory = temp_dir::TempDir::new().unwrap();
    let table = Table::open(directory.path().to_str().unwrap()).unwrap();
    create(&table, &[]);
    // A file stands where the partition's directory must go.
    std::fs::write(directory.path().join("hundred=0"), "").unwrap();
    let error = write::append(&Client::new(table), [id_batch(&[1])]).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Storage, "{error}");
    assert!(matches!(io_cause(&error), Some(io::ErrorKind::AlreadyExists | io::ErrorKind::NotADirectory)), "{error:?}");
}

#[test]
fn a_streams_check_of_its_starting_schema_is_not_skipped_when_the_store_fails() {
    let (memory, table) = counting_to(2, &[("columnMapping.mode", "name")]);
    let changes = vec![ColumnChange::Rename { path: vec!["id".into()], name: "key".into() }];
    ddl::alter_table(&Client::new(table.clone()), vec![Alteration::Columns { changes }], &mut NoQueries).unwrap();
    table.latest().unwrap().write_checkpoint().unwrap();

    // Only the building of an earlier version reads the first commit.
    let is_down = Arc::new(AtomicBool::new(true));
    let switch = is_down.clone();
    let reader = memory
        .open_meddled(move |request, name| fail_if(switch.load(Relaxed) && name == names::commit(0), request, name));
    let options = [("startingVersion", "1"), ("maxFilesPerTrigger", "1")].into_iter().collect();
    let options = SourceOptions::new(options, Default::default(), None).unwrap();
    let directory = SourceDirectory { storage: Arc::new(memory.clone()), location: root().join("_query") };
    let mut source = Source::open(reader.latest().unwrap(), options, directory, None).unwrap();

    assert_eq!(io_cause(&source.next_offset(None, true).unwrap_err()), Some(io::ErrorKind::StorageFull));
    is_down.store(false, Relaxed);
    let refusal = source.next_offset(None, true).unwrap_err();
    assert!(refusal.class.to_string().starts_with("DELTA_STREAMING_INCOMPATIBLE_SCHEMA_CHANGE"), "{refusal}");
}

#[test]
fn every_class_has_its_own_name_a_sqlstate_a_cause_and_a_remedy() {
    let mut names = BTreeSet::new();
    for entry in ErrorClass::ALL.iter().map(|class| class.entry()) {
        let is_code = |byte: u8| byte.is_ascii_digit() || byte.is_ascii_uppercase();
        assert!(entry.sql_state.len() == 5 && entry.sql_state.bytes().all(is_code), "{entry:?}");
        assert!([entry.cause, entry.remedy].iter().all(|text| text.len() > 1 && text.ends_with('.')), "{entry:?}");
        assert!(names.insert(entry.name), "{entry:?}");
    }
    assert!(names.contains("OCHRE_STORAGE_FAILURE"));
}
