//! The `ochre` command: inspects and maintains Delta tables without a JVM.

mod cloud;
mod commands;
mod doctor;
mod output;
mod portability;

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, Parser, Subcommand};
use ochre_core::environment::Environment;
use ochre_core::snapshot::{Snapshot, Table};
use ochre_core::{ErrorClass, ErrorKind};
use serde_json::json;

use crate::output::{Failure, Output, printable, take_warnings};

const EXIT_CODES: &str = "\
Exit codes:
  0  success
  1  doctor has findings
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
    /// Checkpoint the latest version, and delete the log that has outlived its retention
    Checkpoint(Place),
    /// Delete the files that no version within the table's retention needs
    Vacuum {
        #[command(flatten)]
        place: Place,
        /// Only list them
        #[arg(long)]
        dry_run: bool,
    },
    /// Look for missing files, small files, missing statistics and faults in the log
    Doctor(Place),
}

#[derive(Args)]
struct Place {
    /// The table's directory
    table: String,
    /// A file of Hadoop settings for a cloud store, laid out as spark-defaults.conf is
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
}

#[derive(Args)]
struct TableVersion {
    #[command(flatten)]
    place: Place,
    /// Look at this version, not the latest
    #[arg(long)]
    version: Option<i64>,
}

impl Place {
    fn open(&self, environment: &Arc<Environment>) -> ochre_core::Result<Table> {
        match &self.settings {
            Some(file) => cloud::open(environment.clone(), &self.table, file),
            None if self.table.contains("://") && !self.table.starts_with("file:") => Err(ochre_core::Error::invalid(
                ErrorClass::OCHRE_INVALID_SETTING,
                "A table in a cloud store needs --settings.",
            )),
            None => Table::open_in(environment.clone(), &self.table),
        }
    }
}

impl TableVersion {
    fn snapshot(&self, environment: &Arc<Environment>) -> ochre_core::Result<Snapshot> {
        let latest = self.place.open(environment)?.latest()?;
        latest.at_version(self.version.unwrap_or(latest.version()))
    }
}

fn run(command: Command, environment: &Arc<Environment>, out: &mut Output) -> Result<ExitCode, Failure> {
    match command {
        Command::History { at, limit } => commands::history(&at.snapshot(environment)?, limit, out)?,
        Command::Detail(at) => commands::detail(&at.snapshot(environment)?, out)?,
        Command::Files { at, predicate } => commands::files(&at.snapshot(environment)?, predicate.as_deref(), out)?,
        Command::Checkpoint(place) => commands::checkpoint(&place.open(environment)?.latest()?, out)?,
        Command::Vacuum { place, dry_run } => commands::vacuum(place.open(environment)?, dry_run, out)?,
        Command::Doctor(place) => return doctor::run(&place.open(environment)?, out),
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
    let environment = Environment::system();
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
