//! Skipping never loses a row: random files and filters, against a row-by-row evaluation.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, StructArray};
use ochre_core::protocol::arrow::{array_of, to_arrow_fields};
use ochre_core::protocol::features::marker;
use ochre_core::protocol::schema::DataType::{self, *};
use ochre_core::protocol::value::{MICROS_PER_DAY, Value};
use ochre_core::skipping::{Comparison, Filter, Predicate};

use crate::memory::Memory;
use crate::support::*;

const TYPES: [DataType; 15] = [
    Boolean,
    Byte,
    Short,
    Integer,
    Long,
    Float,
    Double,
    Decimal { precision: 5, scale: 2 },
    Decimal { precision: 18, scale: 0 },
    Decimal { precision: 38, scale: 10 },
    String,
    Binary,
    Date,
    Timestamp,
    TimestampNtz,
];
/// The paths of a row's values. The table's first column is the number of the row's file.
const PATHS: [&[&str]; 4] = [&["partition"], &["a"], &["b"], &["nested", "c"]];

type Row = [Option<Value>; 4];

/// Values crowd around the places where bounds are cut or rounded.
fn value(rng: &mut Rng, data_type: &DataType) -> Value {
    let near = |rng: &mut Rng, points: &[i64]| rng.pick(points).saturating_add(rng.below(3) as i64 - 1);
    let signed = |rng: &mut Rng, max: i64| near(rng, &[-max - 1, -9, 0, 9, max]).clamp(-max - 1, max);
    let days = [-719_161, -141_427, -25_567, 0, 19_000, 2_932_895];
    let floats = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 0.1, -1.1, 16_777_217.0, 1e-40, 3e38, 5e-324];
    match data_type {
        Boolean => Value::Int(rng.below(2) as i64),
        Byte => Value::Int(signed(rng, i8::MAX.into())),
        Short => Value::Int(signed(rng, i16::MAX.into())),
        Integer => Value::Int(signed(rng, i32::MAX.into())),
        Long => Value::Int(signed(rng, i64::MAX)),
        Float => Value::Float((rng.pick(&floats) as f32).into()),
        Double => Value::Float(rng.pick(&floats)),
        Decimal { precision, .. } => {
            let large = 10i128.pow((*precision).into()) - 2;
            Value::Decimal(rng.pick(&[-large, -100, 0, large / 7, large]) + rng.below(3) as i128 - 1)
        }
        Date => Value::Int(near(rng, &days)),
        Timestamp | TimestampNtz => Value::Int(rng.pick(&days) * MICROS_PER_DAY + near(rng, &[0, 500, 1000])),
        _ => {
            let stem = rng.pick(&["k", "é", "🚀", "\u{10FFFF}"]).repeat(rng.pick(&[0, 0, 1, 3, 16, 31, 32, 70, 300]));
            let pieces = ["a", "z", "\0", "\"", " ", "\u{7F}", "\u{FFFD}", "\u{FFFF}", "🚀", "\u{10FFFF}"];
            Value::Bytes((0..rng.below(3)).fold(stem, |text, _| text + rng.pick(&pieces)).into())
        }
    }
}

/// SQL's order: the zeros are equal, and NaN is highest.
fn order(a: &Value, b: &Value) -> Ordering {
    let is_nan = |value: &Value| value.as_float().is_some_and(f64::is_nan);
    a.partial_cmp(b).unwrap_or(is_nan(a).cmp(&is_nan(b)))
}

fn comparison(rng: &mut Rng) -> (Comparison, fn(Ordering) -> bool) {
    rng.pick::<(_, fn(Ordering) -> bool)>(&[
        (Comparison::Equal, Ordering::is_eq),
        (Comparison::Less, Ordering::is_lt),
        (Comparison::LessOrEqual, Ordering::is_le),
        (Comparison::Greater, Ordering::is_gt),
        (Comparison::GreaterOrEqual, Ordering::is_ge),
    ])
}

type Truth = Box<dyn Fn(&Row) -> Option<bool>>;

pub struct Condition {
    pub predicate: Predicate,
    truth: Truth,
}

pub struct Sample {
    pub memory: Memory,
    types: [DataType; 4],
    files: Vec<Vec<Row>>,
}

impl Sample {
    pub fn new(rng: &mut Rng, properties: &[(&str, &str)]) -> Self {
        let types = [(); 4].map(|()| rng.pick(&TYPES));
        let [partition, a, b, c] = types.clone();
        let (memory, nested) = (Memory::default(), schema([("c", c)]));
        let columns =
            [("file", Long), ("partition", partition), ("a", a), ("b", b), ("nested", Struct(nested.clone()))];
        create_with(&memory.open(), schema(columns), &["partition"], properties).unwrap();
        let mut transaction = begin(&memory.open());
        let Struct(physical) = transaction.definition().unwrap().physical_schema().fields.remove(4).data_type else {
            panic!("no struct")
        };
        let mut files = Vec::new();
        for number in 0..8 {
            let cell = |rng: &mut Rng, at: usize| (!rng.one_in(5)).then(|| value(rng, &types[at]));
            // The log has one spelling for the empty string and null.
            let partition = cell(rng, 0).filter(|value| value.as_bytes() != Some(&[]));
            let rows: Vec<Row> =
                (0..=rng.below(3)).map(|_| [partition.clone(), cell(rng, 1), cell(rng, 2), cell(rng, 3)]).collect();
            let column = |at: usize| array_of(&types[at], rows.iter().map(|row| row[at].as_ref()));
            let has_struct = rows.iter().map(|row| row[3].is_some() || rng.one_in(2)).collect();
            let nested: ArrayRef =
                Arc::new(StructArray::new(to_arrow_fields(&physical), vec![column(3)], Some(has_struct)));
            let numbers = array_of(&Long, std::iter::repeat_n(Some(&Value::Int(number)), rows.len()));
            write_columns(&mut transaction, vec![numbers, column(0), column(1), column(2), nested]).unwrap();
            files.push(rows);
        }
        transaction.commit().unwrap();
        Self { memory, types, files }
    }

    pub fn condition(&self, rng: &mut Rng, depth: usize) -> Condition {
        match if depth == 0 { 3 } else { rng.below(5) } {
            0 => {
                let Condition { predicate, truth } = self.condition(rng, depth - 1);
                Condition {
                    predicate: Predicate::Not(predicate.into()),
                    truth: Box::new(move |row| Some(!truth(row)?)),
                }
            }
            choice @ (1 | 2) => {
                let (left, right) = (self.condition(rng, depth - 1), self.condition(rng, depth - 1));
                let (parts, is_or) = (vec![left.predicate, right.predicate], choice == 2);
                let truth = move |row: &Row| match ((left.truth)(row), (right.truth)(row)) {
                    (a, b) if a == Some(is_or) || b == Some(is_or) => Some(is_or),
                    (a, b) => a.and(b),
                };
                let predicate = if is_or { Predicate::Or(parts) } else { Predicate::And(parts) };
                Condition { predicate, truth: Box::new(truth) }
            }
            _ => self.leaf(rng),
        }
    }

    fn leaf(&self, rng: &mut Rng) -> Condition {
        let at = rng.below(4);
        let (column, data_type) = (PATHS[at].iter().map(|name| name.to_string()).collect(), &self.types[at]);
        let literal = |rng: &mut Rng| {
            let stored = rng.pick(&self.files)[0][at].clone().filter(|_| rng.one_in(2));
            stored.unwrap_or_else(|| value(rng, data_type))
        };
        let text = |value: &Value| value.format(data_type).unwrap();
        let (first, second) = (literal(rng), literal(rng));
        let of_value = |predicate, test: Box<dyn Fn(&Value) -> bool>| Condition {
            predicate,
            truth: Box::new(move |row| row[at].as_ref().map(&test)),
        };
        match rng.below(9) {
            0 => Condition {
                predicate: Predicate::IsNull { column },
                truth: Box::new(move |row| Some(row[at].is_none())),
            },
            1 => of_value(
                Predicate::In { column, values: vec![text(&first), text(&second)] },
                Box::new(move |value| order(value, &first).is_eq() || order(value, &second).is_eq()),
            ),
            2 => of_value(
                Predicate::InRanges { column, ranges: vec![(text(&first), text(&second))] },
                Box::new(move |value| order(value, &first).is_ge() && order(value, &second).is_le()),
            ),
            3 | 4 if *data_type == String => {
                let prefix: std::string::String =
                    text(&first).chars().take(rng.pick(&[0, 1, 2, 32, 33, 400])).collect();
                let predicate = Predicate::StartsWith { column, prefix: prefix.clone() };
                of_value(predicate, Box::new(move |value| value.as_bytes().unwrap().starts_with(prefix.as_bytes())))
            }
            _ => {
                let (op, holds) = comparison(rng);
                let predicate = Predicate::Compare { column, op, value: text(&first) };
                of_value(predicate, Box::new(move |value| holds(order(value, &first))))
            }
        }
    }
}

#[test]
fn no_row_is_lost_and_most_files_without_one_are_skipped() {
    let (mut without_match, mut skipped) = (0, 0);
    for seed in 0..250 {
        let rng = &mut Rng(seed);
        let properties = [
            ("checkpoint.writeStatsAsJson", rng.pick(&["true", "false"])),
            ("checkpointPolicy", rng.pick(&["classic", "v2"])),
            ("columnMapping.mode", rng.pick(&["none", "name"])),
            ("dataSkippingStringPrefixLength", rng.pick(&["32", "32", "2"])),
        ];
        let sample = Sample::new(rng, &properties);
        // From the commit, from a checkpoint, and from a checkpoint made of that one.
        for source in 0..3 {
            let snapshot = sample.memory.open().latest().unwrap();
            let paths: Vec<_> =
                snapshot.files(&Filter::all()).unwrap().iter().map(|file| file.add.path.clone()).collect();
            assert_eq!(paths.len(), sample.files.len());
            for _ in 0..40 {
                let Condition { predicate, truth } = sample.condition(rng, 3);
                let kept = snapshot.files(&predicate.clone().into()).unwrap();
                let kept: BTreeSet<_> = kept.iter().map(|file| &file.add.path).collect();
                for (path, rows) in paths.iter().zip(&sample.files) {
                    let has_match = rows.iter().any(|row| truth(row) == Some(true));
                    assert!(
                        kept.contains(path) || !has_match,
                        "seed {seed}, source {source}: {predicate:?} on {rows:?}"
                    );
                    without_match += usize::from(!has_match);
                    skipped += usize::from(!kept.contains(path));
                }
            }
            snapshot.write_checkpoint().unwrap();
        }
    }
    assert!(4 * skipped > 3 * without_match, "{skipped} of {without_match} were skipped");
}

#[test]
fn a_partition_generated_from_a_time_keeps_the_rows_of_writers_in_any_zone() {
    let hour = MICROS_PER_DAY / 24;
    let (mut without_match, mut skipped) = (0, 0);
    for seed in 0..40 {
        let rng = &mut Rng(seed);
        let time_type = rng.pick(&[Date, Timestamp, TimestampNtz]);
        let (partition_type, expression) = rng.pick(&[(Date, "CAST(time AS DATE)"), (Integer, "year(`Time`)")]);
        let mut columns = schema([("file", Long), ("time", time_type.clone()), ("part", partition_type.clone())]);
        columns.fields[2].metadata.insert(marker::GENERATION_EXPRESSION.into(), expression.into());
        let table = Memory::default().open();
        create_with(&table, columns, &["part"], &[("dataSkippingNumIndexedCols", "0")]).unwrap();

        // Within two days of the first moments of 1969, 1970 and 1971, and often on the hour.
        let unit = if time_type == Date { MICROS_PER_DAY } else { 1 };
        let time = |rng: &mut Rng| {
            let hours = rng.pick(&[-365, 0, 365]) * 24 + rng.below(97) as i64 - 48;
            (hours * hour + rng.pick(&[-1, 0, 0, 1])).div_euclid(unit)
        };
        let times: Vec<i64> = (0..20).map(|_| time(rng)).collect();
        let mut transaction = begin(&table);
        for (file, time) in (0..).zip(&times) {
            let offset = if time_type == Timestamp { rng.pick(&[-18, -7, 0, 9, 18]) * hour } else { 0 };
            let day = (time * unit + offset).div_euclid(MICROS_PER_DAY);
            let part = if partition_type == Date { day } else { 1970 + day.div_euclid(365) };
            let row = [(&Long, file), (&time_type, *time), (&partition_type, part)];
            let columns = row.map(|(data_type, number)| array_of(data_type, [Some(&Value::Int(number))].into_iter()));
            write_columns(&mut transaction, columns.into()).unwrap();
        }
        transaction.commit().unwrap();

        for _ in 0..40 {
            let (literal, (op, holds)) = (if rng.one_in(2) { rng.pick(&times) } else { time(rng) }, comparison(rng));
            let compare = Predicate::Compare { column: vec!["time".into()], op, value: literal.to_string() };
            let is_negated = rng.one_in(3);
            let predicate = if is_negated { Predicate::Not(compare.into()) } else { compare };
            let kept = ids_where(&table.latest().unwrap(), &predicate.clone().into()).unwrap();
            for (file, time) in (0..).zip(&times) {
                let has_match = holds(time.cmp(&literal)) != is_negated;
                assert!(kept.contains(&file) || !has_match, "seed {seed}: {predicate:?} on {time}");
                without_match += usize::from(!has_match);
                skipped += usize::from(!kept.contains(&file));
            }
        }
    }
    assert!(2 * skipped > without_match, "{skipped} of {without_match} were skipped");
}
