//! Time and memory of the core on a large log: `cargo bench --bench scale -- TABLE`.
//!
//! TABLE has a checkpoint with typed statistics, and a column `id` that is -1 in just one file.
//! It is left unchanged. Each case runs in a process of its own, so that it starts cold and has its
//! own peak of memory. Needs Linux, for `/proc`.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use ochre_core::log::names;
use ochre_core::protocol::actions::{Action, Add};
use ochre_core::protocol::to_json;
use ochre_core::skipping::{Comparison, Filter, Predicate};
use ochre_core::snapshot::Table;
use ochre_core::transaction::{Settings, Transaction};

/// As in the library that the jar carries.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const SMALL_CACHE_BYTES: usize = 64 << 20;

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match &arguments[..] {
        [table] => {
            // Beside the table, so that its files can be linked.
            let table = fs::canonicalize(table)?;
            let scratch = table.with_file_name(format!("scratch-{}", uuid::Uuid::new_v4()));
            let outcome = run_all(&table, &scratch);
            outcome.and(Ok(fs::remove_dir_all(scratch)?))
        }
        [case, table, label] => run_case(case, &Table::open(table)?, label),
        _ => Err("Usage: cargo bench --bench scale -- TABLE".into()),
    }
}

fn run_all(source: &Path, scratch: &Path) -> Outcome {
    let place = |name: &str| scratch.join(name).display().to_string();
    let run = |case: &str, table: &str, label: &str| -> Outcome {
        let status = Command::new(std::env::current_exe()?).args([case, &place(table), label]).status()?;
        if status.success() { Ok(()) } else { Err(format!("Failed: {label}").into()) }
    };
    for copy in ["large", "json"] {
        let log = scratch.join(copy).join(names::LOG_DIRECTORY);
        fs::create_dir_all(&log)?;
        for entry in fs::read_dir(source.join(names::LOG_DIRECTORY))? {
            let entry = entry?;
            fs::hard_link(entry.path(), log.join(entry.file_name()))?;
        }
    }
    let large = Table::open(&place("large"))?;
    println!("About {} files\n", large.latest()?.estimated_file_count());
    println!("| Work | Wall | CPU | Peak memory |\n|---|---|---|---|");
    run("prune", "large", "cold open and prune, typed statistics")?;
    run("prune again", "large", "prune again, from the cache")?;
    run("list", "large", "list every file, 64 MB cache")?;
    run("checkpoint", "large", "write a checkpoint, 64 MB cache")?;
    // Before the appends, whose files have no statistics and so pass every filter.
    write_commits(&large, &Table::open(&place("small"))?, 10)?;
    write_commits(&large, &Table::open(&place("commits"))?, 10_000)?;
    run("append", "large", "blind append")?;
    run("append", "small", "blind append, 10 files")?;
    run("prune", "commits", "open and prune 10,000 commits, no checkpoint")?;
    run("drop typed statistics", "json", "")?;
    run("prune", "json", "cold open and prune, JSON statistics only")
}

fn run_case(case: &str, table: &Table, label: &str) -> Outcome {
    let prune = || match table.latest()?.files(&needle())?.len() {
        1 => Ok(()),
        kept => Err(format!("{kept} files were kept, not one.").into()),
    };
    let append = || {
        let mut transaction = Transaction::begin(table.clone(), Settings::default())?;
        transaction.add(Add { path: uuid::Uuid::new_v4().to_string(), size: 1, data_change: true, ..Add::default() });
        Ok(transaction.commit().map(drop)?)
    };
    if !case.starts_with("prune") {
        table.log.environment.set_cache_capacity(SMALL_CACHE_BYTES);
    }
    match case {
        "prune" => measure(label, 1, prune),
        "prune again" => prune().and_then(|()| measure(label, 200, prune)),
        "append" => append().and_then(|()| measure(label, 200, append)),
        "list" => measure(label, 1, || Ok(table.latest()?.file_totals().map(drop)?)),
        "checkpoint" => measure(label, 1, || Ok(table.latest()?.write_checkpoint()?)),
        _ => {
            let mut transaction = Transaction::begin(table.clone(), Settings::default())?;
            let mut draft = transaction.draft()?;
            draft.metadata.configuration.insert("delta.checkpoint.writeStatsAsStruct".into(), "false".into());
            transaction.define(draft)?;
            transaction.commit()?;
            Ok(table.latest()?.write_checkpoint()?)
        }
    }
}

fn needle() -> Filter {
    Predicate::Compare { column: vec!["id".into()], op: Comparison::Equal, value: "-1".into() }.into()
}

/// A table of the needle and other files of `source`, one a commit.
fn write_commits(source: &Table, table: &Table, commits: usize) -> Outcome {
    let source = source.latest()?;
    let mut files = source.files(&needle())?;
    files.extend(source.scan(&Filter::all())?.next().ok_or("The table is empty.")??.into_iter().take(commits - 1));
    let definition = source.definition();
    let mut actions =
        vec![Action::Protocol(definition.protocol.clone()), Action::Metadata(definition.metadata.clone().into())];
    fs::create_dir_all(table.log.directory.path())?;
    for (add, version) in source.with_statistics(&files)?.into_iter().zip(0..) {
        actions.push(Action::Add(add.into()));
        let lines: String = actions.drain(..).map(|action| to_json(&action) + "\n").collect();
        fs::write(table.log.file(&names::commit(version)).path(), lines)?;
    }
    Ok(())
}

fn measure(label: &str, repeats: u32, work: impl Fn() -> Outcome) -> Outcome {
    let (start, cpu_before) = (Instant::now(), cpu_millis()?);
    (0..repeats).try_for_each(|_| work())?;
    let wall = (start.elapsed() / repeats).as_secs_f64() * 1000.0;
    let cpu = (cpu_millis()? - cpu_before) / f64::from(repeats);
    let status = fs::read_to_string("/proc/self/status")?;
    let peak: u64 =
        status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1).unwrap_or_default().parse()?;
    println!("| {label} | {wall:.1} ms | {cpu:.1} ms | {} MB |", peak / 1024);
    Ok(())
}

/// User and system time of all threads. Linux counts them in hundredths of a second.
fn cpu_millis() -> Outcome<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(10.0 * fields.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?)
}
