//! The `ochre` command: inspects and maintains Delta tables without a JVM.

mod commands;
mod doctor;
mod output;
mod place;
mod portability;
mod progress;
mod rows;
mod trace;
mod upkeep;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Parser, Subcommand};
use ochre_core::environment::Environment;
use ochre_core::protocol::schema::DataType;
use ochre_core::protocol::value::Value;
use ochre_core::snapshot::AsOf;
use ochre_core::{ErrorClass, ErrorKind};
use serde_json::json;

use crate::output::{Failure, Output, printable, take_warnings};
use crate::place::{Place, TableVersion};

const EXIT_CODES: &str = "\
Exit codes:
  0  success
  1  doctor or trace has findings
  2  wrong arguments
  3  no table there
  4  a file of the table is missing or damaged
  5  the table needs something that Ochre does not implement
  6  storage or output failed";

/// Inspects and maintains Delta tables without a JVM.
#[derive(Parser)]
#[command(name = "ochre", version, after_help = EXIT_CODES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object a line, for scripts
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// List the commits, newest first
    History {
        #[command(flatten)]
        at: TableVersion,
        /// Show only this many
        #[arg(long, short = 'n')]
        limit: Option<usize>,
    },
    /// Show the schema, size, properties and protocol
    Detail(TableVersion),
    /// List the data files
    Files {
        #[command(flatten)]
        at: TableVersion,
        /// Only those that may hold a matching row, such as "day >= '2031-01-01' AND id IN (1, 2)"
        #[arg(long = "where", value_name = "PREDICATE")]
        predicate: Option<String>,
    },
    /// Print the first rows
    Head {
        #[command(flatten)]
        at: TableVersion,
        /// How many
        #[arg(long, short = 'n', default_value_t = 10)]
        limit: usize,
        /// Only those that match, such as "day >= '2031-01-01' AND id IN (1, 2)"
        #[arg(long = "where", value_name = "PREDICATE")]
        predicate: Option<String>,
    },
    /// Print the change data feed
    Changes {
        #[command(flatten)]
        place: Place,
        /// The first version, or a time such as "2031-01-01 12:00"
        #[arg(long, value_name = "POINT", value_parser = point)]
        from: AsOf,
        /// The last version, or a time. The default is the latest
        #[arg(long, value_name = "POINT", value_parser = point)]
        to: Option<AsOf>,
    },
    /// Merge small files, or order rows by some columns
    Optimize {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        asked: upkeep::Optimize,
    },
    /// Commit a new version with the rows and the definition of an earlier one
    Restore {
        #[command(flatten)]
        place: Place,
        /// That version, or a time such as "2031-01-01 12:00"
        #[arg(long, value_name = "POINT", value_parser = point)]
        to: AsOf,
    },
    /// Checkpoint the latest version, and delete the log that has outlived its retention
    Checkpoint(Place),
    /// Delete the files that no version within the retention needs
    Vacuum {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        asked: upkeep::Vacuum,
    },
    /// Look for missing files, small files, missing statistics and faults in the log
    Doctor(Place),
    /// List every file that still holds a value, with what will remove it and when
    Trace {
        #[command(flatten)]
        place: Place,
        /// A text, number, date or time
        #[arg(allow_negative_numbers = true)]
        value: String,
    },
}

/// A time without a zone is in UTC.
fn point(text: &str) -> Result<AsOf, &'static str> {
    let time = || Value::parse_in_utc(&DataType::Timestamp, text)?.as_int();
    let point = text.parse().ok().map(AsOf::Version).or_else(|| Some(AsOf::Timestamp(time()?.div_euclid(1000))));
    point.ok_or("it is neither a version nor a time")
}

fn run(command: Command, environment: &Arc<Environment>, out: &mut Output) -> Result<ExitCode, Failure> {
    match command {
        Command::History { at, limit } => commands::history(&at.snapshot(environment)?, limit, out)?,
        Command::Detail(at) => commands::detail(&at.snapshot(environment)?, out)?,
        Command::Files { at, predicate } => commands::files(&at.snapshot(environment)?, predicate.as_deref(), out)?,
        Command::Head { at, limit, predicate } => {
            rows::head(&at.snapshot(environment)?, predicate.as_deref(), limit, out)?
        }
        Command::Changes { place, from, to } => {
            rows::changes(&place.open(environment)?.table.latest()?, from, to, out)?
        }
        Command::Optimize { place, asked } => upkeep::optimize(&place.open(environment)?, &asked, out)?,
        Command::Restore { place, to } => upkeep::restore(&place.open(environment)?, to, out)?,
        Command::Checkpoint(place) => upkeep::checkpoint(&place.open(environment)?.table.latest()?, out)?,
        Command::Vacuum { place, asked } => upkeep::vacuum(place.open(environment)?, &asked, out)?,
        Command::Doctor(place) => return doctor::run(&place.open(environment)?.table, out),
        Command::Trace { place, value } => return trace::run(&place.open(environment)?, &value, out),
    }
    Ok(ExitCode::SUCCESS)
}

fn exit_code(error: &ochre_core::Error) -> u8 {
    match error.kind {
        _ if [ErrorClass::PATH_NOT_FOUND, ErrorClass::DELTA_TABLE_NOT_FOUND, ErrorClass::DELTA_MISSING_DELTA_TABLE]
            .contains(&error.class) =>
        {
            3
        }
        ErrorKind::Invalid => 2,
        ErrorKind::Missing | ErrorKind::Corrupt => 4,
        ErrorKind::Unsupported => 5,
        ErrorKind::Storage | ErrorKind::Conflict | ErrorKind::UnknownOutcome | ErrorKind::Interrupted => 6,
    }
}

fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    let environment = Environment::new(Arc::new(progress::Terminal));
    let mut out = Output { is_json: json, writer: BufWriter::new(io::stdout().lock()) };
    let outcome = run(command, &environment, &mut out).and_then(|code| Ok(out.writer.flush().map(|()| code)?));
    let complain = |text: String| drop(writeln!(io::stderr(), "{text}"));
    for warning in take_warnings(&environment) {
        complain(if json {
            json!({"warning": warning}).to_string()
        } else {
            format!("ochre: {}", printable(&warning))
        });
    }
    let error = match outcome {
        Ok(code) => return code,
        // The reader, such as `head`, has all that it wants.
        Err(Failure::Output(cause)) if cause.kind() == io::ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
        Err(Failure::Output(cause)) => ochre_core::Error::storage("write", "the output", cause),
        Err(Failure::Table(error)) => error,
    };
    complain(if json {
        json!({"error": error}).to_string()
    } else {
        format!("ochre: {}", printable(&error.to_string()))
    });
    ExitCode::from(exit_code(&error))
}
