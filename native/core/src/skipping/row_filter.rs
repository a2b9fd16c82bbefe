//! A predicate bound to a table, applied exactly to rows.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::predicate::{Predicate, Tests, parse_literal};
use super::ranges::Ranges;
use super::value_set::{ValueSet, counts_in_integers};
use crate::protocol::schema::{DataType, quote_path};
use crate::protocol::{Column, Definition};
use crate::{Error, ErrorClass, Result};

/// It holds its own negation, so that a null is simply not true.
struct Test {
    path: Vec<String>,
    /// Without them, it tests for null.
    values: Option<ValueSet>,
    negated: bool,
}

/// Tells which rows a predicate is true of, as Spark would: NaN equals itself and is above all
/// other numbers, and -0.0 equals 0.0.
pub(crate) struct RowFilter {
    tests: Tests<Test>,
    columns: Vec<Column>,
    is_exact: bool,
}

impl RowFilter {
    /// Fails for a predicate that has no exact meaning here.
    pub fn new(predicate: &Predicate, table: &Definition) -> Result<Self> {
        let mut columns = Vec::new();
        let tests = Tests::of(predicate, |part, negated| {
            let (column, test) = bind(part, negated, table)?;
            columns.push(column);
            Ok(Tests::Leaf(test))
        })?;
        Ok(Self { tests, columns, is_exact: true })
    }

    /// Keeps every row that the predicate is true of, and perhaps others. It reads only columns that it `may_read`.
    pub fn generous(predicate: &Predicate, table: &Definition, may_read: impl Fn(&Column) -> bool) -> Result<Self> {
        let (mut columns, mut is_exact) = (Vec::new(), true);
        let tests = Tests::of(predicate, |part, negated| {
            let bound = bind(part, negated, table).ok().filter(|(column, _)| may_read(column));
            is_exact &= bound.is_some();
            Ok(bound.map_or(Tests::TRUE, |(column, test)| {
                columns.push(column);
                Tests::Leaf(test)
            }))
        })?;
        Ok(Self { tests, columns, is_exact })
    }

    /// Those that it reads, perhaps with repeats.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Whether it keeps no row that the predicate is not true of.
    pub fn is_exact(&self) -> bool {
        self.is_exact
    }

    /// Whether all that it asks is that its one column is not null.
    pub fn only_refuses_null(&self) -> bool {
        matches!(&self.tests, Tests::Leaf(Test { values: None, negated: true, .. }))
    }

    /// The rows have the table's physical names.
    pub fn passing(&self, rows: &RecordBatch) -> Result<BooleanBuffer> {
        self.tests.passing(rows.num_rows(), &|Test { path, values, negated }| {
            let (array, present) = column_at(rows, path)?;
            Ok(match values.as_ref().map(|values| values.holds(array)).transpose()? {
                None if *negated => present,
                None => !&present,
                Some(holds) => &present & &if *negated { !&holds } else { holds },
            })
        })
    }
}

fn inexact(message: String) -> Error {
    Error::invalid(ErrorClass::OCHRE_INVALID_PREDICATE, message)
}

fn bind(part: &Predicate, negated: bool, table: &Definition) -> Result<(Column, Test)> {
    let path = part.column().ok_or_else(|| inexact("Rows cannot be filtered by an unknown condition.".into()))?;
    let column = table.require_column(path)?;
    let values =
        (!matches!(part, Predicate::IsNull { .. })).then(|| values_passing(part, &column, table)).transpose()?;
    let path = column.physical.clone();
    Ok((column, Test { path, values, negated }))
}

/// Whether a column's values compare as the numbers or the bytes that files hold.
pub(super) fn compares_as_stored(column: &Column, table: &Definition) -> bool {
    let is_padded = table.schema.field(&column.logical[0]).is_some_and(|field| field.has_fixed_length());
    !(column.field.is_collated() || (is_padded && *column.data_type() == DataType::String))
}

fn values_passing(predicate: &Predicate, column: &Column, table: &Definition) -> Result<ValueSet> {
    let (name, data_type) = (quote_path(&column.logical), column.data_type());
    if !compares_as_stored(column, table) {
        let message = format!("Only a SQL engine can compare {name}, which has a collation or is a CHAR.");
        return Err(Error::unsupported(ErrorClass::OCHRE_UNSUPPORTED, message));
    }
    let literals: Vec<&String> = match predicate {
        Predicate::InIntegers { values, .. } if counts_in_integers(data_type) => {
            return Ok(ValueSet::of_integers(values));
        }
        Predicate::Compare { value, .. } => vec![value],
        Predicate::In { values, .. } => values.iter().collect(),
        Predicate::InRanges { ranges, .. } => ranges.iter().flat_map(|(low, high)| [low, high]).collect(),
        _ => Vec::new(),
    };
    let refusal = || match literals.iter().find(|text| parse_literal(data_type, text).is_none()) {
        Some(text) => inexact(format!("'{text}' is not a value of {name} ({data_type}).")),
        None => inexact(format!("The condition on {name} does not suit its type, {data_type}.")),
    };
    let ranges = Ranges::passing(predicate, data_type).filter(|_| data_type.is_primitive()).ok_or_else(refusal)?;
    Ok(ValueSet::new(ranges, data_type))
}

/// A column, and the rows where neither it nor a struct around it is null.
pub(super) fn column_at<'a>(rows: &'a RecordBatch, path: &[String]) -> Result<(&'a ArrayRef, BooleanBuffer)> {
    let (mut array, mut nulls) = (None::<&ArrayRef>, None);
    for name in path {
        array = array.map_or(rows.column_by_name(name), |parent| parent.as_struct_opt()?.column_by_name(name));
        let Some(array) = array else { break };
        nulls = NullBuffer::union(nulls.as_ref(), array.logical_nulls().as_ref());
    }
    let array = array.ok_or_else(|| Error::misuse("A column to filter by is not in the rows."))?;
    Ok((array, nulls.map_or_else(|| BooleanBuffer::new_set(array.len()), NullBuffer::into_inner)))
}
