//! Skipping never loses a row: random files and filters, against a row-by-row evaluation.

use std::cell::Cell;
use std::collections::BTreeSet;

use ochre_core::protocol::arrow::array_of;
use ochre_core::protocol::schema::DataType::*;
use ochre_core::protocol::value::Value;
use ochre_core::skipping::{Filter, Predicate};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::memory::Memory;
use crate::property::for_all;
use crate::samples::{MICROS_PER_DAY, comparison, holds, sample};
use crate::support::*;

/// Counts files over all cases, since skipping none would lose no row either.
#[derive(Debug, Default)]
struct Tally {
    without_match: Cell<usize>,
    skipped: Cell<usize>,
}

impl Tally {
    fn count(&self, has_match: bool, is_kept: bool) {
        self.without_match.update(|count| count + usize::from(!has_match));
        self.skipped.update(|count| count + usize::from(!is_kept));
    }
}

#[test]
fn no_row_is_lost_and_most_files_without_one_are_skipped() {
    let properties = [
        (Just("checkpoint.writeStatsAsJson"), select(&["true", "false"])),
        (Just("checkpointPolicy"), select(&["classic", "v2"])),
        (Just("columnMapping.mode"), select(&["none", "name"])),
        (Just("dataSkippingStringPrefixLength"), select(&["32", "32", "2"])),
    ];
    let tally = Tally::default();
    for_all(250, (sample(3, 80), properties), |(mut sample, properties)| {
        let memory = sample.write(&properties, 0);
        for source in ["the commit", "a checkpoint", "a checkpoint made of that one"] {
            let snapshot = memory.open().latest().unwrap();
            let all = snapshot.files(&Filter::all()).unwrap();
            assert_eq!(all.len(), sample.files.len());
            for condition in &sample.conditions {
                let predicate = sample.predicate(condition);
                let kept = snapshot.files(&predicate.clone().into()).unwrap();
                let kept: BTreeSet<_> = kept.iter().map(|file| &file.add.path).collect();
                for (file, rows) in all.iter().zip(&sample.files) {
                    let has_match = rows.iter().any(|row| sample.truth(condition, row) == Some(true));
                    let is_kept = kept.contains(&file.add.path);
                    assert!(is_kept || !has_match, "from {source}: {predicate:?} on {rows:?}");
                    tally.count(has_match, is_kept);
                }
            }
            snapshot.write_checkpoint().unwrap();
        }
    });
    assert!(4 * tally.skipped.get() > 3 * tally.without_match.get(), "{tally:?}");
}

const HOUR: i64 = MICROS_PER_DAY / 24;

/// Within two days of the first moments of 1969, 1970 and 1971, and often on the hour.
fn moment() -> impl Strategy<Value = i64> {
    (select(&[0, -365, 365]), -48..=48i64, select(&[0, 0, -1, 1]))
        .prop_map(|(days, hours, micros)| (days * 24 + hours) * HOUR + micros)
}

#[test]
fn a_partition_generated_from_a_time_keeps_the_rows_of_writers_in_any_zone() {
    let time_types = select(vec![Date, Timestamp, TimestampNtz]);
    let partitions = select(vec![(Date, "CAST(time AS DATE)"), (Integer, "year(`Time`)")]);
    let files = vec((moment(), select(&[0, -7, 9, -18, 18])), 1..40);
    let literal = (proptest::option::of(any::<Index>()), moment());
    let conditions = vec((literal, comparison(), proptest::bool::weighted(0.33)), 1..80);
    let tally = Tally::default();
    for_all(40, (time_types, partitions, files, conditions), |(time_type, partition, files, conditions)| {
        let (partition_type, expression) = partition;
        let mut columns = schema([("file", Long), ("time", time_type.clone()), ("part", partition_type.clone())]);
        columns.fields[2].metadata.insert("delta.generationExpression".into(), expression.into());
        let table = Memory::default().open();
        create_with(&table, columns, &["part"], &[("dataSkippingNumIndexedCols", "0")]).unwrap();

        let unit = if time_type == Date { MICROS_PER_DAY } else { 1 };
        let times: Vec<i64> = files.iter().map(|(moment, _)| moment.div_euclid(unit)).collect();
        let mut transaction = begin(&table);
        for ((file, time), (_, zone)) in (0..).zip(&times).zip(&files) {
            let offset = if time_type == Timestamp { zone * HOUR } else { 0 };
            let day = (time * unit + offset).div_euclid(MICROS_PER_DAY);
            let part = if partition_type == Date { day } else { 1970 + day.div_euclid(365) };
            let row = [(&Long, file), (&time_type, *time), (&partition_type, part)];
            let columns = row.map(|(data_type, number)| array_of(data_type, [Some(&Value::Int(number))].into_iter()));
            write_columns(&mut transaction, columns.into()).unwrap();
        }
        transaction.commit().unwrap();

        for ((stored, own), op, is_negated) in conditions {
            let literal = stored.map_or(own.div_euclid(unit), |file| *file.get(&times));
            let compare = Predicate::Compare { column: vec!["time".into()], op, value: literal.to_string() };
            let predicate = if is_negated { Predicate::Not(compare.into()) } else { compare };
            let kept = ids_where(&table.latest().unwrap(), &predicate.clone().into()).unwrap();
            for (file, time) in (0..).zip(&times) {
                let has_match = holds(op, time.cmp(&literal)) != is_negated;
                assert!(kept.contains(&file) || !has_match, "{predicate:?} on {time}");
                tally.count(has_match, kept.contains(&file));
            }
        }
    });
    assert!(2 * tally.skipped.get() > tally.without_match.get(), "{tally:?}");
}
