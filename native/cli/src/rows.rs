//! The commands that print rows.

use std::io::{self, IsTerminal};

use arrow_cast::display::{ArrayFormatter, FormatOptions};
use ochre_core::arrow_array::cast::AsArray;
use ochre_core::arrow_array::{Array, ArrayRef, RecordBatch};
use ochre_core::arrow_schema::{ArrowError, DataType, Fields, SchemaRef};
use ochre_core::protocol::to_json;
use ochre_core::snapshot::{AsOf, ChangeRange};
use ochre_core::{Predicate, Snapshot};

use crate::output::{Failure, Output};
use crate::progress::{progress, with_spinner};

/// Columns are lined up over so many rows, so that memory stays bounded.
const ROWS_PER_PAGE: usize = 1000;
const FORMAT: FormatOptions = FormatOptions::new().with_null("NULL");

pub fn head(snapshot: &Snapshot, predicate: Option<&str>, mut count: usize, out: &mut Output) -> Result<(), Failure> {
    let predicate = predicate.map_or(Ok(Predicate::ALL), |text| Predicate::parse(text, snapshot.definition()))?;
    let (mut rows, mut found) = (snapshot.rows(&predicate)?, Vec::new());
    let mut printer = Printer::new(&rows.schema(), out);
    with_spinner("Looking for rows", || rows.next().transpose().map(|first| found.extend(first)))?;
    while count > 0
        && let Some(batch) = found.pop().map(Ok).or_else(|| rows.next()).transpose()?
    {
        let shown = batch.num_rows().min(count);
        printer.print(&batch.slice(0, shown))?;
        count -= shown;
    }
    printer.finish()
}

pub fn changes(latest: &Snapshot, start: AsOf, end: Option<AsOf>, out: &mut Output) -> Result<(), Failure> {
    let range = ChangeRange { start, end, allow_out_of_range: false, within_retention: true };
    let mut rows = with_spinner("Reading commits", || latest.change_rows(&range))?;
    let (files, mut printer) = (rows.files_left(), Printer::new(&rows.schema(), out));
    // Rows on a terminal show the progress themselves.
    let bar = (!io::stdout().is_terminal()).then(|| progress("Reading changes", Some(files)));
    while let Some(batch) = rows.next() {
        printer.print(&batch?)?;
        bar.iter().for_each(|bar| bar.set_position((files - rows.files_left()) as u64));
    }
    printer.finish()
}

struct Printer<'a> {
    out: &'a mut Output,
    /// The names of the columns, and then the rows that wait to be lined up.
    page: Vec<Vec<String>>,
}

impl<'a> Printer<'a> {
    fn new(schema: &SchemaRef, out: &'a mut Output) -> Self {
        Self { out, page: vec![schema.fields().iter().map(|field| field.name().clone()).collect()] }
    }

    fn print(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        let columns = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &FORMAT));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        for row in 0..batch.num_rows() {
            if self.out.is_json {
                self.out.json_text(&object(batch.schema_ref().fields(), batch.columns(), row)?)?;
                continue;
            }
            if self.page.len() > ROWS_PER_PAGE {
                self.out.table(0, &self.page)?;
                self.page.truncate(1);
            }
            self.page.push(columns.iter().map(|column| column.value(row).try_to_string()).collect::<Result<_, _>>()?);
        }
        Ok(())
    }

    fn finish(self) -> Result<(), Failure> {
        if self.out.is_json { Ok(()) } else { self.out.table(0, &self.page) }
    }
}

fn text(array: &dyn Array, row: usize) -> Result<String, ArrowError> {
    ArrayFormatter::try_new(array, &FORMAT)?.value(row).try_to_string()
}

fn joined(parts: impl Iterator<Item = Result<String, ArrowError>>) -> Result<String, ArrowError> {
    Ok(parts.collect::<Result<Vec<_>, _>>()?.join(","))
}

fn object(fields: &Fields, columns: &[ArrayRef], row: usize) -> Result<String, ArrowError> {
    let entries = fields
        .iter()
        .zip(columns)
        .map(|(field, column)| Ok(format!("{}:{}", to_json(field.name()), json(column, row)?)));
    Ok(format!("{{{}}}", joined(entries)?))
}

/// Arrow's own JSON writer refuses maps whose keys are not strings, and turns NaN into null.
fn json(array: &dyn Array, row: usize) -> Result<String, ArrowError> {
    Ok(match array.data_type() {
        _ if array.is_null(row) || array.data_type().is_null() => "null".into(),
        DataType::Struct(fields) => object(fields, array.as_struct().columns(), row)?,
        DataType::List(_) => {
            let elements = array.as_list::<i32>().value(row);
            format!("[{}]", joined((0..elements.len()).map(|at| json(&elements, at)))?)
        }
        DataType::Map(..) => {
            let pairs = array.as_map().value(row);
            let entry = |at| Ok(format!("{}:{}", to_json(&text(pairs.column(0), at)?), json(pairs.column(1), at)?));
            format!("{{{}}}", joined((0..pairs.len()).map(entry))?)
        }
        leaf => {
            let shown = text(array, row)?;
            let is_number = leaf.is_numeric() && shown.parse().is_ok_and(f64::is_finite);
            if is_number || *leaf == DataType::Boolean { shown } else { to_json(&shown) }
        }
    })
}
