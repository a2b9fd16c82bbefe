//! What happens to a transaction when others commit first.

use ochre_core::operations::maintenance;
use ochre_core::protocol::schema::{DataType, Field};
use ochre_core::skipping::Filter;
use ochre_core::transaction::Transaction;
use ochre_core::{Client, ErrorClass, Result};

use crate::memory::Memory;
use crate::support::*;

/// Makes one commit.
type Step = fn(&Client) -> Result<()>;

const APPEND: ErrorClass = ErrorClass::DELTA_CONCURRENT_APPEND__WITHOUT_HINT;
const DELETE_READ: ErrorClass = ErrorClass::DELTA_CONCURRENT_DELETE_READ__WITHOUT_HINT;
const DELETE_DELETE: ErrorClass = ErrorClass::DELTA_CONCURRENT_DELETE_DELETE__WITHOUT_HINT;
const VECTORS: &[(&str, &str)] = &[("enableDeletionVectors", "true")];

fn staging(client: &Client, stage: impl FnOnce(&mut Transaction)) -> Result<()> {
    let mut transaction = client.begin()?;
    stage(&mut transaction);
    client.commit(transaction).map(drop)
}

fn inserting<const ID: i64>(client: &Client) -> Result<()> {
    staging(client, |transaction| insert(transaction, &[ID]).unwrap())
}

fn deleting<const LOW: i64, const HIGH: i64>(client: &Client) -> Result<()> {
    delete(client, LOW, HIGH).map(drop)
}

fn compacting(client: &Client) -> Result<()> {
    maintenance::optimize(client, &in_hundred(0), &Default::default()).map(drop)
}

fn copying_the_first_file(client: &Client) -> Result<()> {
    staging(client, |transaction| {
        transaction.record_read(between(1, 3));
        insert(transaction, &[500]).unwrap();
    })
}

/// On files of 1 to 3 and of 11 to 13: the ids at the end, or the class of the loser's error.
fn race(properties: &[(&str, &str)], winners: &[Step], loser: Step) -> Result<Vec<i64>, ErrorClass> {
    let memory = Memory::default();
    let table = memory.open();
    create(&table, properties);
    append(&table, &[1, 2, 3]);
    append(&table, &[11, 12, 13]);
    let (theirs, steps) = (table.clone(), winners.to_vec());
    let win = move || steps.iter().for_each(|winner| winner(&Client::new(theirs.clone())).unwrap());
    let mut ours = Client::new(memory.open_racing(win));
    ours.settings.max_reruns = Some(0);
    let outcome = loser(&ours);
    assert_eq!(table.latest().unwrap().version(), 2 + winners.len() as i64 + i64::from(outcome.is_ok()));
    outcome.map(|()| ids(&memory.open())).map_err(|error| error.class)
}

#[test]
fn a_blind_append_never_loses_over_data() {
    assert_eq!(race(&[], &[inserting::<4>, compacting, deleting::<0, 12>], inserting::<5>), Ok(vec![5, 13]));
}

#[test]
fn a_new_file_counts_only_if_its_statistics_can_match_what_was_read() {
    assert_eq!(race(&[], &[inserting::<6>], deleting::<1, 5>), Ok(vec![6, 11, 12, 13]));
    assert_eq!(race(&[], &[inserting::<5>], deleting::<1, 5>), Err(APPEND));
}

#[test]
fn write_serializable_orders_a_blind_append_last() {
    let level = &[("isolationLevel", "WriteSerializable")];
    assert_eq!(race(level, &[inserting::<5>], deleting::<1, 5>), Ok(vec![5, 11, 12, 13]));
    assert_eq!(race(level, &[copying_the_first_file], deleting::<11, 500>), Err(APPEND));
}

#[test]
fn changes_to_different_files_of_one_partition_both_stand() {
    assert_eq!(race(&[], &[deleting::<12, 12>], deleting::<2, 2>), Ok(vec![1, 3, 11, 13]));
}

#[test]
fn two_changes_to_one_file_both_stand_only_as_vectors_of_different_rows() {
    assert_eq!(race(VECTORS, &[deleting::<1, 1>], deleting::<3, 3>), Ok(vec![2, 11, 12, 13]));
    assert_eq!(race(VECTORS, &[deleting::<1, 2>], deleting::<3, 3>), Ok(vec![11, 12, 13]));
    assert_eq!(race(VECTORS, &[deleting::<1, 2>], deleting::<2, 3>), Err(APPEND));
    assert_eq!(race(VECTORS, &[deleting::<1, 3>], deleting::<2, 2>), Err(DELETE_READ));
    assert_eq!(race(&[], &[deleting::<1, 1>], deleting::<3, 3>), Err(APPEND));
    assert_eq!(race(VECTORS, &[deleting::<1, 1>], compacting), Err(DELETE_DELETE));
}

#[test]
fn a_vector_follows_its_rows_through_compactions() {
    assert_eq!(race(VECTORS, &[compacting], deleting::<3, 11>), Ok(vec![1, 2, 12, 13]));
    let winners: &[Step] = &[deleting::<1, 1>, inserting::<50>, compacting, deleting::<11, 11>, compacting];
    assert_eq!(race(VECTORS, winners, deleting::<12, 12>), Ok(vec![2, 3, 13, 50]));
    assert_eq!(race(VECTORS, &[deleting::<2, 2>, compacting], deleting::<2, 3>), Err(APPEND));
    assert_eq!(race(VECTORS, &[compacting, deleting::<2, 2>], deleting::<2, 3>), Err(DELETE_DELETE));
    assert_eq!(race(VECTORS, &[inserting::<4>, compacting], deleting::<3, 4>), Err(APPEND));
    assert_eq!(race(&[], &[compacting], deleting::<1, 1>), Err(DELETE_DELETE));
}

#[test]
fn compaction_is_not_new_data_but_its_rows_are_followed() {
    assert_eq!(race(&[], &[compacting], copying_the_first_file), Ok(vec![1, 2, 3, 11, 12, 13, 500]));
    assert_eq!(race(&[], &[inserting::<4>], compacting), Ok(vec![1, 2, 3, 4, 11, 12, 13]));
    assert_eq!(race(&[], &[deleting::<1, 3>], copying_the_first_file), Err(DELETE_READ));
    assert_eq!(race(&[], &[compacting, deleting::<0, 99>], copying_the_first_file), Err(DELETE_READ));
}

#[test]
fn an_overwrite_loses_to_any_new_row() {
    let overwrite: Step = |client| staging(client, |ours| drop(ours.remove_files(&Filter::all(), true)));
    assert_eq!(race(&[], &[inserting::<900>], overwrite), Err(APPEND));
}

#[test]
fn a_change_of_metadata_stops_even_a_blind_append_unless_it_is_harmless() {
    let add_column: Step = |client| {
        staging(client, |theirs| {
            let mut draft = theirs.draft().unwrap();
            draft.schema.fields.push(Field::new("more", DataType::String));
            theirs.define(draft).unwrap();
        })
    };
    let enable_vectors: Step = |client| staging(client, |transaction| set_properties(transaction, VECTORS));
    assert_eq!(race(&[], &[add_column], inserting::<5>), Err(ErrorClass::DELTA_METADATA_CHANGED));
    assert!(race(&[], &[enable_vectors], inserting::<5>).is_ok());
    assert_eq!(race(&[], &[enable_vectors], enable_vectors), Err(ErrorClass::DELTA_PROTOCOL_CHANGED));
}

#[test]
fn one_application_or_domain_has_one_writer() {
    let claim: Step = |client| staging(client, |transaction| assert!(transaction.claim("job", 1).unwrap()));
    let set_domain: Step = |client| staging(client, |transaction| transaction.set_domain("mine", "{}".into()));
    assert_eq!(race(&[], &[claim], claim), Err(ErrorClass::DELTA_CONCURRENT_TRANSACTION));
    assert_eq!(race(&[], &[set_domain], set_domain), Err(ErrorClass::DELTA_CONCURRENT_TRANSACTION));
    assert!(race(&[], &[claim], |client| staging(client, |ours| assert!(ours.claim("other", 1).unwrap()))).is_ok());
}

#[test]
fn the_second_creator_fails() {
    let table = Memory::default().open();
    let mut ours = begin(&table);
    let draft = ours.new_draft(schema([("id", DataType::Long)]), Vec::new(), &Default::default()).unwrap();
    ours.define(draft).unwrap();
    create(&table, &[]);
    assert_eq!(class_of(ours.commit()), Some(ErrorClass::DELTA_PROTOCOL_CHANGED));
}

#[test]
fn a_loser_takes_row_ids_and_a_time_after_the_winners() {
    let table = Memory::default().open();
    create(&table, &[("enableRowTracking", "true"), ("enableInCommitTimestamps", "true")]);
    let mut ours = begin(&table);
    insert(&mut ours, &[101]).unwrap();
    append(&table, &[1, 2]);
    assert_eq!(ours.commit().unwrap().retries, 1);
    let numbered: Vec<_> = adds(&table).iter().map(|add| (add.base_row_id, add.default_row_commit_version)).collect();
    assert_eq!(numbered, [(Some(0), Some(1)), (Some(2), Some(2))]);
    let latest = table.latest().unwrap();
    assert!(latest.timestamp().unwrap() > latest.at_version(1).unwrap().timestamp().unwrap());
}
