//! Tables for people, and JSON for scripts.

use std::io::{self, BufWriter, StdoutLock, Write};

use console::{Alignment, measure_text_width, pad_str};
use indicatif::{HumanBytes, HumanCount};
use ochre_core::arrow_schema::ArrowError;
use ochre_core::environment::Environment;
use ochre_core::protocol::to_json;
use serde::Serialize;

pub enum Failure {
    Table(ochre_core::Error),
    Output(io::Error),
}

impl From<ochre_core::Error> for Failure {
    fn from(error: ochre_core::Error) -> Self {
        Self::Table(error)
    }
}

impl From<ArrowError> for Failure {
    fn from(cause: ArrowError) -> Self {
        Self::Table(cause.into())
    }
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        Self::Output(cause)
    }
}

pub struct Output {
    pub is_json: bool,
    pub writer: BufWriter<StdoutLock<'static>>,
}

impl Output {
    pub fn json(&mut self, value: &impl Serialize) -> Result<(), Failure> {
        self.json_text(&to_json(value))
    }

    pub fn json_text(&mut self, json: &str) -> Result<(), Failure> {
        Ok(writeln!(self.writer, "{json}")?)
    }

    pub fn line(&mut self, text: &str) -> Result<(), Failure> {
        Ok(writeln!(self.writer, "{}", printable(text))?)
    }

    /// Lines up columns, the first `numeric` of them to the right.
    pub fn table(&mut self, numeric: usize, rows: &[impl AsRef<[String]>]) -> Result<(), Failure> {
        let rows: Vec<&[String]> = rows.iter().map(AsRef::as_ref).collect();
        let width = |column: usize| rows.iter().map(|row| measure_text_width(&printable(&row[column]))).max();
        // The last column is not padded, so that one long cell does not lengthen every line.
        let padded = rows.first().map_or(0, |row| row.len().saturating_sub(1));
        let widths: Vec<usize> = (0..padded).map(|column| width(column).unwrap_or(0)).chain([0]).collect();
        for row in rows {
            let cells = row.iter().enumerate().map(|(column, cell)| {
                let alignment = if column < numeric { Alignment::Right } else { Alignment::Left };
                pad_str(&printable(cell), widths[column], alignment, None).into_owned()
            });
            self.line(cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}

/// Escapes control characters: a table's text must not steer the terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    text.chars().for_each(|c| if c.is_control() { shown.extend(c.escape_default()) } else { shown.push(c) });
    shown
}

pub fn size(bytes: i64) -> String {
    HumanBytes(bytes.max(0) as u64).to_string()
}

/// Such as `1 file` or `2,000 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(number as u64), if number == 1 { "" } else { "s" })
}

/// The core's warnings so far. It may meet the same damage on several paths, and each comes once.
pub fn take_warnings(environment: &Environment) -> Vec<String> {
    let mut warnings: Vec<String> = std::iter::from_fn(|| Some(environment.take_warning()?.to_string())).collect();
    warnings.dedup();
    warnings
}
