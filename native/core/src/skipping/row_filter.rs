//! A predicate bound to a table, applied exactly to rows.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, BooleanArray, Datum, RecordBatch, Scalar};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_ord::cmp;
use arrow_schema::DataType as Arrow;

use super::predicate::{Comparison, Predicate, Tests, parse_literal};
use crate::protocol::arrow::array_of;
use crate::protocol::schema::{DataType, quote_path};
use crate::protocol::{Column, Definition};
use crate::{Error, ErrorClass, Result};

/// Each holds its own negation, so that a null is simply not true.
enum Test {
    IsNull { path: Vec<String>, negated: bool },
    Value { path: Vec<String>, test: ValueTest, negated: bool },
}

enum ValueTest {
    /// All the comparisons of some inner list hold.
    Comparisons(Vec<Vec<(Comparison, Scalar<ArrayRef>)>>),
    StartsWith(String),
}

/// Tells which rows a predicate is true of, as Spark would: NaN equals itself and is above all
/// other numbers, and -0.0 equals 0.0.
pub(crate) struct RowFilter {
    tests: Tests<Test>,
    /// The positions of the top-level columns that it reads.
    columns: Vec<usize>,
}

impl RowFilter {
    /// Fails for a predicate that has no exact meaning here.
    pub fn new(predicate: &Predicate, table: &Definition) -> Result<Self> {
        let mut columns = Vec::new();
        let tests = Tests::of(predicate, |part, negated| {
            let path =
                part.column().ok_or_else(|| inexact("Rows cannot be filtered by an unknown condition.".into()))?;
            let column = table.require_column(path)?;
            columns.extend(table.position(&column.logical[0]));
            Ok(Tests::Leaf(match part {
                Predicate::IsNull { .. } => Test::IsNull { path: column.physical, negated },
                _ => Test::Value { test: value_test(part, &column, table)?, path: column.physical, negated },
            }))
        })?;
        Ok(Self { tests, columns })
    }

    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// The rows have the table's physical names.
    pub fn passing(&self, rows: &RecordBatch) -> Result<BooleanBuffer> {
        self.tests.passing(rows.num_rows(), &|test| test.evaluate(rows))
    }
}

fn inexact(message: String) -> Error {
    Error::invalid(ErrorClass::OCHRE_INVALID_PREDICATE, message)
}

fn value_test(predicate: &Predicate, column: &Column, table: &Definition) -> Result<ValueTest> {
    let (name, data_type) = (quote_path(&column.logical), column.data_type());
    let is_padded = table.schema.field(&column.logical[0]).is_some_and(|field| field.has_fixed_length());
    if column.field.is_collated() || (is_padded && *data_type == DataType::String) {
        let message = format!("Only a SQL engine can compare {name}, which has a collation or is a CHAR.");
        return Err(Error::unsupported(ErrorClass::OCHRE_UNSUPPORTED, message));
    }
    let comparison = |op: Comparison, text: &String| -> Result<_> {
        let value = parse_literal(data_type, text);
        let array =
            Some(array_of(data_type, [value.as_ref()].into_iter())).filter(|array| array.logical_null_count() == 0);
        let array = array.ok_or_else(|| inexact(format!("'{text}' is not a value of {name} ({data_type}).")))?;
        Ok((op, Scalar::new(in_sql_order(&array))))
    };
    let alternatives: Result<_> = match predicate {
        Predicate::Compare { op, value, .. } => Ok(vec![vec![comparison(*op, value)?]]),
        Predicate::In { values, .. } => {
            values.iter().map(|value| Ok(vec![comparison(Comparison::Equal, value)?])).collect()
        }
        Predicate::InRanges { ranges, .. } => ranges
            .iter()
            .map(|(low, high)| {
                Ok(vec![comparison(Comparison::GreaterOrEqual, low)?, comparison(Comparison::LessOrEqual, high)?])
            })
            .collect(),
        Predicate::StartsWith { prefix, .. } if *data_type == DataType::String => {
            return Ok(ValueTest::StartsWith(prefix.clone()));
        }
        _ => Err(inexact(format!("{name} is no string, so it has no prefix."))),
    };
    alternatives.map(ValueTest::Comparisons)
}

/// Arrow orders floats by their bits, which tells zeros apart, and NaNs.
fn in_sql_order(array: &ArrayRef) -> ArrayRef {
    match array.data_type() {
        Arrow::Float32 => Arc::new(
            array
                .as_primitive::<Float32Type>()
                .unary::<_, Float32Type>(|x| if x.is_nan() { f32::NAN } else { x + 0.0 }),
        ),
        Arrow::Float64 => Arc::new(
            array
                .as_primitive::<Float64Type>()
                .unary::<_, Float64Type>(|x| if x.is_nan() { f64::NAN } else { x + 0.0 }),
        ),
        _ => array.clone(),
    }
}

/// A column, and the rows where neither it nor a struct around it is null.
fn column_at<'a>(rows: &'a RecordBatch, path: &[String]) -> Result<(&'a ArrayRef, BooleanBuffer)> {
    let (mut array, mut nulls) = (None::<&ArrayRef>, None);
    for name in path {
        array = array.map_or(rows.column_by_name(name), |parent| parent.as_struct_opt()?.column_by_name(name));
        let Some(array) = array else { break };
        nulls = NullBuffer::union(nulls.as_ref(), array.logical_nulls().as_ref());
    }
    let array = array.ok_or_else(|| Error::misuse("A column to filter by is not in the rows."))?;
    Ok((array, nulls.map_or_else(|| BooleanBuffer::new_set(array.len()), NullBuffer::into_inner)))
}

impl Test {
    fn evaluate(&self, rows: &RecordBatch) -> Result<BooleanBuffer> {
        match self {
            Self::IsNull { path, negated } => {
                column_at(rows, path).map(|(_, present)| if *negated { present } else { !&present })
            }
            Self::Value { path, test, negated } => {
                let (array, present) = column_at(rows, path)?;
                let holds = test.evaluate(array)?;
                Ok(&present & &if *negated { !&holds } else { holds })
            }
        }
    }
}

impl ValueTest {
    /// What it says of a null has no meaning.
    fn evaluate(&self, array: &ArrayRef) -> Result<BooleanBuffer> {
        let alternatives = match self {
            Self::StartsWith(prefix) => {
                let starts = |value: &[u8]| value.starts_with(prefix.as_bytes());
                return Ok(BooleanArray::from_unary(array.as_binary::<i32>(), starts).into_parts().0);
            }
            Self::Comparisons(alternatives) => alternatives,
        };
        let (values, mut any) = (in_sql_order(array), BooleanBuffer::new_unset(array.len()));
        for comparisons in alternatives {
            let mut all = BooleanBuffer::new_set(array.len());
            for (op, literal) in comparisons {
                let kernel: fn(&dyn Datum, &dyn Datum) -> _ = match op {
                    Comparison::Equal => cmp::eq,
                    Comparison::Less => cmp::lt,
                    Comparison::LessOrEqual => cmp::lt_eq,
                    Comparison::Greater => cmp::gt,
                    Comparison::GreaterOrEqual => cmp::gt_eq,
                };
                all = &all & kernel(&values, literal)?.values();
            }
            any = &any | &all;
        }
        Ok(any)
    }
}
