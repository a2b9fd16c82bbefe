//! Tables for people, JSON for scripts, and progress on a terminal.

use std::io::{self, BufWriter, StdoutLock, Write};
use std::time::Duration;

use console::{Alignment, measure_text_width, pad_str};
use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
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
        Ok(writeln!(self.writer, "{}", to_json(value))?)
    }

    pub fn line(&mut self, text: &str) -> Result<(), Failure> {
        Ok(writeln!(self.writer, "{}", printable(text))?)
    }

    /// Lines up columns, the first `numeric` of them to the right.
    pub fn table<const N: usize>(&mut self, numeric: usize, rows: &[[String; N]]) -> Result<(), Failure> {
        let width = |column: usize| rows.iter().map(|row| measure_text_width(&printable(&row[column]))).max();
        // The last column is not padded, so that one long cell does not lengthen every line.
        let widths: Vec<usize> = (0..N - 1).map(|column| width(column).unwrap_or(0)).chain([0]).collect();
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

/// A bar if the number of steps is known, or else a spinner. It is drawn only if standard error is
/// a terminal, and vanishes when dropped.
pub fn progress(message: &'static str, steps: Option<usize>) -> ProgressBar {
    let (bar, template) = match steps {
        Some(steps) => (ProgressBar::new(steps as u64), "{msg} {wide_bar} {human_pos}/{human_len}, {eta} left"),
        None => (ProgressBar::new_spinner(), "{spinner} {msg} ({elapsed})"),
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| bar.style());
    let bar = bar.with_style(style).with_message(message).with_finish(ProgressFinish::AndClear);
    bar.tick();
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

pub fn with_spinner<T>(message: &'static str, work: impl FnOnce() -> T) -> T {
    let _spinner = progress(message, None);
    work()
}

/// The core's warnings so far. It may meet the same damage on several paths, and each comes once.
pub fn take_warnings(environment: &Environment) -> Vec<String> {
    let mut warnings: Vec<String> = std::iter::from_fn(|| Some(environment.take_warning()?.to_string())).collect();
    warnings.dedup();
    warnings
}
