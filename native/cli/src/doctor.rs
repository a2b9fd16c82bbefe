//! `ochre doctor`: what is wrong with a table, and what to run about it. It changes nothing.

use std::collections::{BTreeMap, HashMap};
use std::process::ExitCode;

use ochre_core::Client;
use ochre_core::Result;
use ochre_core::data::deletion_vector;
use ochre_core::operations::maintenance;
use ochre_core::protocol::actions::Add;
use ochre_core::protocol::schema::quote_path;
use ochre_core::protocol::{Location, properties as property};
use ochre_core::skipping::statistics::{NULL_COUNT, has_bounds};
use ochre_core::skipping::{Filter, PartitionTuple};
use ochre_core::snapshot::{Snapshot, Table};
use serde::Serialize;
use serde_json::json;

use crate::output::{Failure, Output, count, take_warnings};
use crate::portability::unportable_files;
use crate::progress::{progress, with_spinner};

const SMALL_FILE_BYTES: i64 = 16 << 20;
/// Fewer small files than this in a partition are not worth a rewrite.
const MANY_SMALL_FILES: usize = 10;
const EXAMPLES_SHOWN: usize = 5;

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    /// `error` if queries fail, or else `warning`.
    severity: &'static str,
    problem: String,
    /// The files at fault.
    files: Vec<String>,
    advice: &'static str,
    /// SQL for Spark, or a shell command if it starts with `ochre`.
    run: Option<String>,
}

impl Finding {
    fn warning(check: &'static str, problem: String, advice: &'static str, run: Option<String>) -> Self {
        Self { check, severity: "warning", problem, files: Vec::new(), advice, run }
    }

    fn error(check: &'static str, problem: String, advice: &'static str, run: Option<String>) -> Self {
        Self { severity: "error", ..Self::warning(check, problem, advice, run) }
    }
}

pub fn run(table: &Table, out: &mut Output) -> Result<ExitCode, Failure> {
    let findings = match examine(table) {
        Err(error) if error.is_damage() => {
            vec![Finding::error("log", error.message, "Restore that file from a backup.", None)]
        }
        other => other?,
    };
    if out.is_json {
        out.json(&json!({"findings": findings}))?;
    } else if findings.is_empty() {
        out.line("No missing or stray files, small files, missing statistics or faults in the log.")?;
    } else {
        findings.iter().try_for_each(|finding| show(finding, out))?;
    }
    Ok(ExitCode::from(u8::from(!findings.is_empty())))
}

fn show(finding: &Finding, out: &mut Output) -> Result<(), Failure> {
    out.line(&format!("{}: {}", finding.severity, finding.problem))?;
    finding.files.iter().take(EXAMPLES_SHOWN).try_for_each(|file| out.line(&format!("    {file}")))?;
    if finding.files.len() > EXAMPLES_SHOWN {
        out.line(&format!("    and {} more; --json lists all", finding.files.len() - EXAMPLES_SHOWN))?;
    }
    out.line(&format!("  {}", finding.advice))?;
    finding.run.iter().try_for_each(|command| out.line(&format!("    {command}")))
}

fn examine(table: &Table) -> Result<Vec<Finding>> {
    let snapshot = table.latest()?;
    let survey = Survey::of(&snapshot)?;
    let mut findings = lost_files(table, &survey)?;
    findings.extend(unnamed_files(table)?);
    findings.extend(unportable_data(table, &survey)?);
    findings.extend(small_files(table, &survey));
    findings.extend(missing_statistics(&snapshot, survey.without_statistics)?);
    findings.extend(log_health(&snapshot)?);
    Ok(findings)
}

fn sql_name(table: &Table) -> String {
    format!("delta.`{}`", table.root.path_or_url().replace('`', "``"))
}

/// What one pass over the file list tells.
#[derive(Default)]
struct Survey {
    /// By directory, the name of each file in use, with its size if the log has it.
    expected: BTreeMap<Location, BTreeMap<String, Option<i64>>>,
    small_files: HashMap<PartitionTuple, usize>,
    without_statistics: Vec<String>,
}

impl Survey {
    fn of(snapshot: &Snapshot) -> Result<Self> {
        let (mut survey, root, table) = (Self::default(), &snapshot.table.root, snapshot.definition());
        let wants_statistics = table.stats_columns().iter().any(|column| has_bounds(column.data_type()));
        let small = SMALL_FILE_BYTES
            .min(table.properties().bytes(&property::TARGET_FILE_SIZE).map_or(i64::MAX, |target| (target / 4) as i64));
        let bar = progress("Reading the file list", Some(snapshot.estimated_file_count().max(0) as usize));
        for batch in snapshot.scan(&Filter::all())? {
            let adds = snapshot.with_statistics(&batch?)?;
            bar.inc(adds.len() as u64);
            for add in adds {
                let file = root.resolve(&add.path);
                survey.expect_file(&file, Some(add.size));
                let vector = add.deletion_vector.as_deref().map(|vector| deletion_vector::location(vector, root));
                vector.transpose()?.flatten().iter().for_each(|vector| survey.expect_file(vector, None));
                if add.size < small {
                    *survey.small_files.entry(table.partition_tuple(&add.partition_values)).or_default() += 1;
                }
                if wants_statistics && !has_column_statistics(&add) {
                    survey.without_statistics.push(file.path_or_url());
                }
            }
        }
        Ok(survey)
    }

    fn expect_file(&mut self, file: &Location, size: Option<i64>) {
        self.expected.entry(file.parent()).or_default().insert(file.name().into(), size);
    }
}

/// A column of nulls has no bounds, but every column that was measured has a null count.
fn has_column_statistics(add: &Add) -> bool {
    let stats = add.stats.as_deref().and_then(|text| serde_json::from_str::<serde_json::Value>(text).ok());
    stats.is_some_and(|stats| stats[NULL_COUNT].as_object().is_some_and(|counts| !counts.is_empty()))
}

/// One listing a directory, where asking for each file would be a request each.
fn lost_files(table: &Table, survey: &Survey) -> Result<Vec<Finding>> {
    let (mut missing, mut resized) = (Vec::new(), Vec::new());
    let bar = progress("Listing directories", Some(survey.expected.len()));
    for (directory, expected) in bar.wrap_iter(survey.expected.iter()) {
        let listing = table.storage().list(directory, "")?.into_iter().filter(|file| !file.is_directory);
        let sizes: HashMap<String, i64> = listing.map(|file| (file.name, file.size as i64)).collect();
        for (name, size) in expected {
            match sizes.get(name) {
                None => missing.push(directory.join(name).path_or_url()),
                Some(found) if size.is_some_and(|size| size != *found) => {
                    resized.push(directory.join(name).path_or_url());
                }
                Some(_) => {}
            }
        }
    }
    let repair = format!("FSCK REPAIR TABLE {}", sql_name(table));
    let kinds = [
        (missing, "is missing", "Restore them from a backup, or drop them from the table in Spark:"),
        (resized, "has changed size", "Restore them from a backup, or delete them and then run in Spark:"),
    ];
    let findings = kinds.into_iter().filter(|(files, ..)| !files.is_empty()).map(|(files, state, advice)| {
        let problem = format!("Data {state}: {}.", count(files.len(), "file"));
        Finding { files, ..Finding::error("missingFiles", problem, advice, Some(repair.clone())) }
    });
    Ok(findings.collect())
}

fn unnamed_files(table: &Table) -> Result<Option<Finding>> {
    let client = Client::new(table.clone());
    let files = with_spinner("Looking for files that no commit names", || maintenance::unnamed_files(&client))?;
    let files: Vec<String> = files.iter().map(Location::path_or_url).collect();
    let problem = format!("No commit names {}.", count(files.len(), "data file"));
    let advice = "A write failed or is still running, or its commit was overwritten. VACUUM deletes such files \
                  after the retention: if the table lacks their rows, write those again before then.";
    Ok((!files.is_empty()).then(|| Finding { files, ..Finding::warning("unnamedFiles", problem, advice, None) }))
}

fn unportable_data(table: &Table, survey: &Survey) -> Result<Option<Finding>> {
    let data_files = survey.expected.iter().flat_map(|(directory, files)| {
        files.iter().filter_map(|(name, size)| Some((directory.join(name), u64::try_from((*size)?).ok()?)))
    });
    let files = unportable_files(table, &data_files.collect::<Vec<_>>())?;
    let problem = format!(
        "Some readers refuse the float order or the LZ4 pages of {} that an earlier Ochre wrote.",
        count(files.len(), "file")
    );
    let run = format!("REORG TABLE {} APPLY (PURGE)", sql_name(table));
    let finding = Finding::warning("unportableFiles", problem, "Rewrite them in Spark:", Some(run));
    Ok((!files.is_empty()).then_some(Finding { files, ..finding }))
}

fn small_files(table: &Table, survey: &Survey) -> Option<Finding> {
    let crowded: Vec<usize> = survey.small_files.values().copied().filter(|files| *files >= MANY_SMALL_FILES).collect();
    let problem = format!(
        "Reads are slowed by {} in {}.",
        count(crowded.iter().sum(), "small file"),
        count(crowded.len(), "partition")
    );
    let optimize = format!("OPTIMIZE {}", sql_name(table));
    (!crowded.is_empty()).then(|| Finding::warning("smallFiles", problem, "Compact them in Spark:", Some(optimize)))
}

fn missing_statistics(snapshot: &Snapshot, files: Vec<String>) -> Result<Option<Finding>> {
    let column = snapshot.definition().stats_columns().into_iter().find(|column| has_bounds(column.data_type()));
    let Some(column) = column.filter(|_| !files.is_empty()) else { return Ok(None) };
    // A plain OPTIMIZE leaves large and lone files as they are.
    let rewrite_all = match snapshot.clustering_columns()? {
        Some(_) => "FULL".into(),
        None => format!("ZORDER BY ({})", quote_path(&column.logical)),
    };
    let problem = format!("Column statistics are missing, so filters cannot skip {}.", count(files.len(), "file"));
    let run = format!("OPTIMIZE {} {rewrite_all}", sql_name(&snapshot.table));
    let advice = "Rewrite the table in Spark, which records them:";
    Ok(Some(Finding { files, ..Finding::warning("missingStatistics", problem, advice, Some(run)) }))
}

fn log_health(snapshot: &Snapshot) -> Result<Vec<Finding>> {
    let (log, table) = (&snapshot.table.log, snapshot.definition());
    let listing = log.list_from(0)?;
    let newest = listing.checkpoints.first().map(|checkpoint| checkpoint.version);
    let hint = log.checkpoint_hint()?;
    // The core warns of each damaged file that it had to read around.
    let mut mendable = take_warnings(&log.environment);
    let uncovered = snapshot.version() - newest.unwrap_or(0);
    if uncovered >= table.properties().number(&property::CHECKPOINT_INTERVAL).saturating_mul(2) {
        mendable
            .push(format!("Every reader replays {} that no checkpoint covers.", count(uncovered as usize, "commit")));
    }
    let parts = listing.checkpoints.iter().take(1).flat_map(|checkpoint| &checkpoint.files);
    let parts: Vec<_> = parts.map(|file| (log.file(&file.name), file.size)).collect();
    for file in unportable_files(&snapshot.table, &parts)? {
        mendable.push(format!("Some readers refuse the float order of {file}, which an earlier Ochre wrote."));
    }
    if hint != newest {
        let name = |version: Option<i64>| version.map_or("none".into(), |version| format!("version {version}"));
        mendable.push(format!("_last_checkpoint names {}, but the newest checkpoint is {}.", name(hint), name(newest)));
    }
    let checkpoint = format!("ochre checkpoint '{}'", snapshot.table.root.path_or_url().replace('\'', r"'\''"));
    let mut findings: Vec<Finding> = mendable
        .into_iter()
        .map(|problem| Finding::warning("log", problem, "Write a checkpoint:", Some(checkpoint.clone())))
        .collect();
    let versions = || listing.commits.keys();
    if let Some((before, after)) = versions().zip(versions().skip(1)).find(|(before, after)| **after != **before + 1) {
        let problem = format!("The log has no commits between versions {before} and {after}.");
        let advice = "Time travel and streams fail there. If they matter, restore the commits from a backup.";
        findings.push(Finding::warning("log", problem, advice, None));
    }
    if let Err(refusal) = table.check_writable() {
        findings.push(Finding::warning("log", refusal.message, "Ochre can only read this table.", None));
    }
    Ok(findings)
}
