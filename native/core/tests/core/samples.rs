//! Strategies for small tables and for conditions on them, and what SQL says of a row.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, StructArray};
use ochre_core::client::NoQueries;
use ochre_core::operations::ddl::{self, Alteration, ColumnChange};
use ochre_core::protocol::arrow::{array_of, to_arrow_schema};
use ochre_core::protocol::schema::DataType;
use ochre_core::protocol::value::Value;
use ochre_core::skipping::{Comparison, Predicate};
use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::strategy::Union;

use crate::memory::{DAY, Memory};
use crate::support::*;

pub const MICROS_PER_DAY: i64 = 1000 * DAY;
const TYPES: [DataType; 15] = [
    DataType::Long,
    DataType::Boolean,
    DataType::Byte,
    DataType::Short,
    DataType::Integer,
    DataType::Float,
    DataType::Double,
    DataType::Decimal { precision: 5, scale: 2 },
    DataType::Decimal { precision: 18, scale: 0 },
    DataType::Decimal { precision: 38, scale: 10 },
    DataType::String,
    DataType::Binary,
    DataType::Date,
    DataType::Timestamp,
    DataType::TimestampNtz,
];
/// The paths of a row's cells. They follow the table's first column, `id`.
pub const PATHS: [&[&str]; 4] = [&["partition"], &["a"], &["nested", "c"], &["b"]];

/// Values crowd around the places where bounds are cut or rounded.
fn value(data_type: &DataType) -> BoxedStrategy<Value> {
    let near = |points: &[i64]| (select(points.to_vec()), -1..=1i64).prop_map(|(at, step)| at.saturating_add(step));
    let signed = |max: i64| {
        near(&[0, 9, -9, max, -max - 1]).prop_map(move |number| Value::Int(number.clamp(-max - 1, max))).boxed()
    };
    let days = [0, 19_000, -25_567, -141_427, -719_161, 2_932_895];
    let floats =
        select(&[0.0, -0.0, 0.1, -1.1, 16_777_217.0, 1e-40, 3e38, 5e-324, f64::INFINITY, -f64::INFINITY, f64::NAN]);
    match data_type {
        DataType::Boolean => (0..2i64).prop_map(Value::Int).boxed(),
        DataType::Byte => signed(i8::MAX.into()),
        DataType::Short => signed(i16::MAX.into()),
        DataType::Integer => signed(i32::MAX.into()),
        DataType::Long => signed(i64::MAX),
        DataType::Float => floats.prop_map(|number| Value::Float((number as f32).into())).boxed(),
        DataType::Double => floats.prop_map(Value::Float).boxed(),
        DataType::Decimal { precision, .. } => {
            let large = 10i128.pow((*precision).into()) - 2;
            let points = select(vec![0, -100, large / 7, large, -large]);
            (points, -1..=1i128).prop_map(|(at, step)| Value::Decimal(at + step)).boxed()
        }
        DataType::Date => near(&days).prop_map(Value::Int).boxed(),
        DataType::Timestamp | DataType::TimestampNtz => (select(days.to_vec()), near(&[0, 500, 1000]))
            .prop_map(|(day, micros)| Value::Int(day * MICROS_PER_DAY + micros))
            .boxed(),
        _ => {
            let stem = (select(&["k", "é", "🚀", "\u{10FFFF}"]), select(&[0, 0, 1, 3, 16, 31, 32, 70, 300]));
            let pieces = select(&["a", "z", "\0", "\"", " ", "\u{7F}", "\u{FFFD}", "\u{FFFF}", "🚀", "\u{10FFFF}"]);
            (stem, vec(pieces, 0..3))
                .prop_map(|((letter, count), pieces)| Value::Bytes((letter.repeat(count) + &pieces.concat()).into()))
                .boxed()
        }
    }
}

/// SQL's order: the zeros are equal, and NaN is highest.
pub fn order(a: &Value, b: &Value) -> Ordering {
    let is_nan = |value: &Value| matches!(value, Value::Float(number) if number.is_nan());
    a.partial_cmp(b).unwrap_or(is_nan(a).cmp(&is_nan(b)))
}

pub fn comparison() -> impl Strategy<Value = Comparison> {
    use Comparison::*;
    select(&[Equal, Less, LessOrEqual, Greater, GreaterOrEqual])
}

pub fn holds(op: Comparison, order: Ordering) -> bool {
    match op {
        Comparison::Equal => order.is_eq(),
        Comparison::Less => order.is_lt(),
        Comparison::LessOrEqual => order.is_le(),
        Comparison::Greater => order.is_gt(),
        Comparison::GreaterOrEqual => order.is_ge(),
    }
}

#[derive(Clone, Debug)]
pub struct Row {
    pub id: i64,
    pub cells: [Option<Value>; 4],
    /// Whether `nested` is not null.
    pub has_struct: bool,
}

#[derive(Clone, Debug)]
pub enum Condition {
    Leaf(usize, Test),
    Not(Box<Condition>),
    And(Vec<Condition>),
    Or(Vec<Condition>),
}

#[derive(Clone, Debug)]
pub enum Test {
    IsNull,
    Compare(Comparison, Literal),
    In(Vec<Literal>),
    Between(Literal, Literal),
    /// So many characters of the literal.
    StartsWith(Literal, usize),
}

/// The value in the first row of some file, if it names one that has one. Otherwise its own.
#[derive(Clone, Debug)]
pub struct Literal(Option<Index>, Value);

fn condition(types: &[DataType; 4]) -> impl Strategy<Value = Condition> + use<> {
    let leaf = |(at, data_type): (usize, &DataType)| {
        let literal = (weighted(0.5, any::<Index>()), value(data_type)).prop_map(|(file, own)| Literal(file, own));
        let mut tests = vec![
            (1, Just(Test::IsNull).boxed()),
            (5, (comparison(), literal.clone()).prop_map(|(op, literal)| Test::Compare(op, literal)).boxed()),
            (1, vec(literal.clone(), 1..4).prop_map(Test::In).boxed()),
            (1, (literal.clone(), literal.clone()).prop_map(|(low, high)| Test::Between(low, high)).boxed()),
        ];
        if *data_type == DataType::String {
            let prefix = (literal, select(&[0, 1, 2, 32, 33, 400]));
            tests.push((2, prefix.prop_map(|(literal, length)| Test::StartsWith(literal, length)).boxed()));
        }
        Union::new_weighted(tests).prop_map(move |test| Condition::Leaf(at, test))
    };
    Union::new(types.iter().enumerate().map(leaf)).prop_recursive(3, 16, 2, |inner| {
        prop_oneof![
            inner.clone().prop_map(|inner| Condition::Not(inner.into())),
            vec(inner.clone(), 1..4).prop_map(Condition::And),
            vec(inner, 1..4).prop_map(Condition::Or),
        ]
    })
}

#[derive(Clone, Debug)]
pub struct Sample {
    pub types: [DataType; 4],
    pub files: Vec<Vec<Row>>,
    pub conditions: Vec<Condition>,
}

/// With at most so many rows in a file, and so many conditions.
pub fn sample(rows: usize, conditions: usize) -> impl Strategy<Value = Sample> {
    proptest::array::uniform4(select(TYPES.to_vec())).prop_flat_map(move |types| {
        let cell = |at: usize| weighted(0.8, value(&types[at]));
        let file = (cell(0), vec((cell(1), cell(2), cell(3), any::<bool>()), 1..=rows));
        (vec(file, 1..=12), vec(condition(&types), 1..=conditions)).prop_map(move |(files, conditions)| {
            let (mut ids, mut numbered) = (0.., Vec::new());
            for (partition, rows) in files {
                // The log has one spelling for the empty string and null.
                let partition = partition.filter(|value| *value != Value::Bytes(Vec::new()));
                let row = |((a, c, b, has_struct), id): ((_, Option<Value>, _, bool), i64)| Row {
                    id,
                    has_struct: has_struct || c.is_some(),
                    cells: [partition.clone(), a, c, b],
                };
                numbered.push(rows.into_iter().zip(&mut ids).map(row).collect());
            }
            Sample { types: types.clone(), files: numbered, conditions }
        })
    })
}

impl Sample {
    /// Writes the table, with two rows in a row group. The column `b` is only added after the first
    /// `early` files, whose cells of it this clears.
    pub fn write(&mut self, properties: &[(&str, &str)], early: usize) -> Memory {
        self.write_with(properties, early, &[("parquet.block.row.count.limit", "2")])
    }

    /// The same with these settings of Parquet's. The column `a` gets a Bloom filter where its type can have one.
    pub fn write_with(&mut self, properties: &[(&str, &str)], early: usize, parquet: &[(&str, &str)]) -> Memory {
        self.files[..early].iter_mut().flatten().for_each(|row| row.cells[3] = None);
        let [partition, a, c, b] = self.types.clone();
        let nested = DataType::Struct(schema([("c", c)]));
        let mut columns = schema([("id", DataType::Long), ("partition", partition), ("a", a), ("nested", nested)]);
        let wish = [("ochre.bloomFilter.fpp".into(), 0.01.into()), ("ochre.bloomFilter.numItems".into(), 64.into())];
        columns.fields[2].metadata.extend(wish);
        let memory = Memory::default();
        let mut client = client(&memory.open(), &[]);
        client.settings.parquet = parquet.iter().copied().collect();
        let feature = (b == DataType::TimestampNtz).then_some(("feature.timestampNtz", "supported"));
        create_with(&client.table, columns, &["partition"], &[properties, feature.as_slice()].concat()).unwrap();
        let write = |files: &[Vec<Row>]| {
            let mut transaction = client.begin().unwrap();
            let physical = transaction.definition().unwrap().physical_schema().fields;
            let DataType::Struct(nested) = &physical[3].data_type else { panic!("no struct") };
            for rows in files {
                let cells = |at: usize| array_of(&self.types[at], rows.iter().map(|row| row.cells[at].as_ref()));
                let has_struct = rows.iter().map(|row| row.has_struct).collect();
                let nested = StructArray::new(to_arrow_schema(nested).fields.clone(), vec![cells(2)], Some(has_struct));
                let ids: Int64Array = rows.iter().map(|row| row.id).collect();
                let columns: [ArrayRef; 5] = [Arc::new(ids), cells(0), cells(1), Arc::new(nested), cells(3)];
                write_columns(&mut transaction, columns[..physical.len()].to_vec()).unwrap();
            }
            client.commit_if_changed(transaction).unwrap();
        };
        write(&self.files[..early]);
        let changes = vec![ColumnChange::Add { parent: Vec::new(), field: schema([("b", b)]), position: None }];
        ddl::alter_table(&client, vec![Alteration::Columns { changes }], &mut NoQueries).unwrap();
        write(&self.files[early..]);
        memory
    }

    fn value<'a>(&'a self, at: usize, Literal(file, own): &'a Literal) -> &'a Value {
        file.and_then(|file| file.get(&self.files)[0].cells[at].as_ref()).unwrap_or(own)
    }

    fn text(&self, at: usize, literal: &Literal) -> String {
        self.value(at, literal).format(&self.types[at]).unwrap()
    }

    fn prefix(&self, at: usize, literal: &Literal, length: usize) -> String {
        self.text(at, literal).chars().take(length).collect()
    }

    pub fn predicate(&self, condition: &Condition) -> Predicate {
        let each = |parts: &[Condition]| parts.iter().map(|part| self.predicate(part)).collect();
        let (at, test) = match condition {
            Condition::Not(inner) => return Predicate::Not(self.predicate(inner).into()),
            Condition::And(parts) => return Predicate::And(each(parts)),
            Condition::Or(parts) => return Predicate::Or(each(parts)),
            Condition::Leaf(at, test) => (*at, test),
        };
        let (column, text) = (PATHS[at].iter().map(|name| name.to_string()).collect(), |of| self.text(at, of));
        match test {
            Test::IsNull => Predicate::IsNull { column },
            Test::Compare(op, literal) => Predicate::Compare { column, op: *op, value: text(literal) },
            Test::In(literals) => Predicate::In { column, values: literals.iter().map(text).collect() },
            Test::Between(low, high) => Predicate::InRanges { column, ranges: vec![(text(low), text(high))] },
            Test::StartsWith(literal, length) => {
                Predicate::StartsWith { column, prefix: self.prefix(at, literal, *length) }
            }
        }
    }

    /// In three-valued logic, where `None` is unknown.
    pub fn truth(&self, condition: &Condition, row: &Row) -> Option<bool> {
        let joined = |parts: &[Condition], decisive: bool| {
            let truths: Vec<_> = parts.iter().map(|part| self.truth(part, row)).collect();
            if truths.contains(&Some(decisive)) {
                Some(decisive)
            } else {
                (!truths.contains(&None)).then_some(!decisive)
            }
        };
        let (at, test) = match condition {
            Condition::Not(inner) => return self.truth(inner, row).map(|truth| !truth),
            Condition::And(parts) => return joined(parts, false),
            Condition::Or(parts) => return joined(parts, true),
            Condition::Leaf(at, test) => (*at, test),
        };
        let Some(cell) = &row.cells[at] else { return matches!(test, Test::IsNull).then_some(true) };
        let against = |literal| order(cell, self.value(at, literal));
        Some(match test {
            Test::IsNull => false,
            Test::Compare(op, literal) => holds(*op, against(literal)),
            Test::In(literals) => literals.iter().any(|literal| against(literal).is_eq()),
            Test::Between(low, high) => against(low).is_ge() && against(high).is_le(),
            Test::StartsWith(literal, length) => {
                matches!(cell, Value::Bytes(bytes) if bytes.starts_with(self.prefix(at, literal, *length).as_bytes()))
            }
        })
    }
}
