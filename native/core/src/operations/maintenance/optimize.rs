//! OPTIMIZE, auto-compaction and REORG: which files to rewrite together, and the commit.

use std::collections::HashSet;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::{Value as Json, json};

use super::cubes::cubes;
use super::optimize_metrics::{Optimized, Outcome};
use super::optimize_plan::{
    CUBE_COLUMNS_TAG, CUBE_ID_TAG, GIB, Order, PROVIDER, Plan, Timing, column_names, has_deleted_over,
    has_many_deleted_rows, size_setting, without_statistics,
};
use super::zorder::zorder;
use crate::client::Client;
use crate::data::Drift;
use crate::jobs::files::Inspect;
use crate::jobs::{Rewrite, pack};
use crate::log::catalog::Upkeep;
use crate::protocol::actions::Add;
use crate::protocol::schema::quote_path;
use crate::protocol::{Column, Definition, properties as property, to_json};
use crate::skipping::{Filter, PartitionTuple};
use crate::snapshot::{ScanFile, Snapshot};
use crate::transaction::Transaction;
use crate::transaction::clustering;
use crate::{Error, ErrorClass, Result};

/// The tag of a commit whose new files hold the live rows of its removed ones in the same order. It lists how many
/// came from each, so that a statement which it overtook can find its rows.
pub(crate) const MOVED_ROWS_TAG: &str = "ochre.movedRows";
/// More would make the first line of the commit long, which every reader of the history reads.
const MAX_TAGGED_FILES: usize = 10_000;
/// Auto-compaction rewrites a file once more than this part of its rows is deleted.
const AUTO_DELETED_ROWS_RATIO: f64 = 0.25;
/// After this long, a compaction that has found no gap between statements is dropped.
const PATIENCE: Duration = Duration::from_secs(60);

/// The default merges small files, or clusters a table that has clustering columns.
#[derive(Clone, Debug, Default)]
pub struct OptimizeRequest {
    /// The text of the filter's conditions, for the history.
    pub predicates: Vec<String>,
    /// The paths of the columns to order rows by.
    pub zorder_by: Vec<Vec<String>>,
    /// Also cluster the files that were clustered by other columns.
    pub full: bool,
}

pub(super) fn by_partition(table: &Definition, files: impl IntoIterator<Item = Add>) -> Vec<Vec<Add>> {
    let mut partitions: IndexMap<PartitionTuple, Vec<Add>> = IndexMap::new();
    files
        .into_iter()
        .for_each(|add| partitions.entry(table.partition_tuple(&add.partition_values)).or_default().push(add));
    partitions.into_values().collect()
}

/// Packs each partition's files, smallest first. A bin keeps its files in the order in which they
/// were added, since rows that arrived together tend to be asked for together.
fn bins(partitions: Vec<Vec<Add>>, bytes: i64) -> Vec<Vec<Add>> {
    let pack_partition = |files: Vec<Add>| {
        let mut files: Vec<(usize, Add)> = files.into_iter().enumerate().collect();
        files.sort_by_key(|(_, add)| add.size);
        pack(files, bytes, |(_, add)| add.size).into_iter().map(|mut bin| {
            bin.sort_unstable_by_key(|(position, _)| *position);
            bin.into_iter().map(|(_, add)| add).collect()
        })
    };
    partitions.into_iter().flat_map(pack_partition).collect()
}

fn is_worth_rewriting(bin: &[Add]) -> bool {
    bin.len() > 1 || bin.iter().any(|add| add.deletion_vector.is_some())
}

fn parameters(predicates: &[String], order: &Order, is_automatic: bool) -> Json {
    let (zorder_by, cluster_by): (&[Column], &[Column]) = match order {
        Order::AsTheyAre => (&[], &[]),
        Order::Curve(columns) => (columns, &[]),
        Order::Clustered(columns) => (&[], columns),
    };
    json!({
        "predicate": to_json(predicates),
        "zOrderBy": column_names(zorder_by),
        "clusterBy": column_names(cluster_by),
        "auto": is_automatic,
    })
}

/// OPTIMIZE: merges small files, or orders rows by some columns. `filter` must keep or drop partitions whole.
pub fn optimize(client: &Client, filter: &Filter, request: &OptimizeRequest) -> Result<Optimized> {
    client.rerunning(|mut transaction| {
        client.table.log.check_allows(Upkeep::Reorganize, "OPTIMIZE")?;
        let snapshot = transaction.snapshot()?.clone();
        let (table, order) = (snapshot.definition(), order(client, &snapshot, request)?);
        let mut parameters = parameters(&request.predicates, &order, false);
        let (files, file_bytes) = (transaction.read_files(filter)?, file_bytes(client, table, "optimize", GIB)?);
        let bins = match &order {
            Order::AsTheyAre => compaction_bins(client, table, &files, file_bytes)?,
            Order::Curve(_) => by_partition(table, files.iter().map(without_statistics)),
            Order::Clustered(columns) => {
                parameters["isFull"] = json!(request.full);
                cubes(client, &snapshot, &files, columns, (file_bytes, request.full))?
            }
        };
        transaction.describe("OPTIMIZE", parameters);
        carry_out(client, transaction, Plan { order, ..Plan::of(bins, file_bytes, files.len()) })
    })
}

/// REORG … APPLY (PURGE): rewrites the files that hold deleted rows or dropped columns, or that other readers refuse.
pub fn purge(client: &Client, filter: &Filter, predicates: &[String]) -> Result<Optimized> {
    client.table.log.check_allows(Upkeep::Reorganize, "REORG")?;
    reorganize(client, filter, predicates, true, Some(|drift| drift.has_dropped_columns || drift.is_unportable))
}

/// Rewrites the files whose columns are `outdated`, and if it `purges`, those with deletion vectors.
pub(crate) fn reorganize(
    client: &Client,
    filter: &Filter,
    predicates: &[String],
    purges: bool,
    outdated: Option<fn(&Drift) -> bool>,
) -> Result<Optimized> {
    client.rerunning(|mut transaction| {
        let (files, table) = (transaction.read_files(filter)?, transaction.definition()?.clone());
        let (mut chosen, others): (Vec<Add>, Vec<Add>) =
            files.iter().map(without_statistics).partition(|add| purges && add.deletion_vector.is_some());
        let mut wants_checkpoint = false;
        if let Some(outdated) = outdated {
            let steps = others.iter().chain(&chosen).cloned().map(Inspect).collect();
            let drifts = client.jobs().run("REORG: reading footers", &client.jobs().rewriting(&transaction)?, steps)?;
            wants_checkpoint = drifts.iter().any(|drift| drift.is_unportable);
            chosen.extend(others.into_iter().zip(drifts).filter_map(|(add, drift)| outdated(&drift).then_some(add)));
        }
        transaction.describe("REORG", json!({"predicate": to_json(predicates), "applyPurge": true}));
        let file_bytes = file_bytes(client, &table, "optimize", GIB)?;
        let bins = bins(by_partition(&table, chosen), file_bytes);
        carry_out(client, transaction, Plan { wants_checkpoint, ..Plan::of(bins, file_bytes, files.len()) })
    })
}

/// A REORG of the files that are `due`.
pub(crate) fn rewrite_files(client: &Client, is_due: impl Fn(&Add) -> bool) -> Result<Optimized> {
    client.rerunning(|mut transaction| {
        let (files, table) = (transaction.read_files(&Filter::all())?, transaction.definition()?.clone());
        transaction.describe("REORG", json!({"predicate": "[]", "applyPurge": true}));
        let file_bytes = file_bytes(client, &table, "optimize", GIB)?;
        let chosen = files.iter().filter(|file| is_due(&file.add)).map(without_statistics);
        carry_out(
            client,
            transaction,
            Plan::of(bins(by_partition(&table, chosen), file_bytes), file_bytes, files.len()),
        )
    })
}

/// Merges the small files of those partitions that pass `filter` and have many, and rewrites their files with large vectors.
pub(super) fn compact_automatically(
    client: &Client,
    mut transaction: Transaction,
    filter: &Filter,
    timing: Timing,
) -> Result<()> {
    client.table.log.check_allows(Upkeep::Reorganize, "auto-compaction")?;
    let table = transaction.definition()?.clone();
    let file_bytes = file_bytes(client, &table, "autoCompact", 128 << 20)?;
    let small_bytes = size_setting(client, "autoCompact.minFileSize")?.unwrap_or(file_bytes / 2);
    let enough = client.settings.number("autoCompact.minNumFiles", 50)?;
    let files = transaction.read_files(filter)?;
    // Merging clustered files would undo their clustering.
    let small = files.iter().filter(|file| file.add.size < small_bytes && file.add.clustering_provider.is_none());
    let mut partitions = by_partition(&table, small.map(without_statistics));
    partitions.retain(|files| files.len() >= enough);
    let mut bins = bins(partitions, file_bytes);
    bins.retain(|bin| bin.len() > 1);
    let merged: HashSet<String> = bins.iter().flatten().map(|add| add.path.clone()).collect();
    let sparse =
        files.iter().filter(|file| has_deleted_over(file, AUTO_DELETED_ROWS_RATIO) && file.physical_rows.is_some());
    bins.extend(sparse.filter(|file| !merged.contains(&file.add.path)).map(|file| vec![without_statistics(file)]));
    transaction.describe("OPTIMIZE", parameters(&[], &Order::AsTheyAre, true));
    carry_out(client, transaction, Plan { timing, ..Plan::of(bins, file_bytes, files.len()) }).map(drop)
}

fn order(client: &Client, snapshot: &Snapshot, request: &OptimizeRequest) -> Result<Order> {
    let clustering = snapshot.clustering_columns()?;
    if clustering.is_some() && !request.predicates.is_empty() {
        let message = "OPTIMIZE takes no WHERE on a clustered table.";
        return Err(Error::unsupported(ErrorClass::DELTA_CLUSTERING_WITH_PARTITION_PREDICATE, message)
            .about(&[&request.predicates.join(" ")]));
    }
    if clustering.is_some() && !request.zorder_by.is_empty() {
        let message = "OPTIMIZE takes no ZORDER BY on a clustered table, which it orders by the CLUSTER BY columns.";
        return Err(Error::invalid(ErrorClass::DELTA_CLUSTERING_WITH_ZORDER_BY, message)
            .about(&[&clustering::names(&request.zorder_by).join(", ")]));
    }
    match clustering.filter(|columns| !columns.is_empty()) {
        Some(columns) => Ok(Order::Clustered(columns)),
        None if request.full => Err(Error::unsupported(
            ErrorClass::DELTA_OPTIMIZE_FULL_NOT_SUPPORTED,
            "OPTIMIZE FULL needs a table with clustering columns.",
        )),
        None if request.zorder_by.is_empty() => Ok(Order::AsTheyAre),
        None => {
            let columns = request.zorder_by.iter().map(|path| zorder_column(client, snapshot.definition(), path));
            columns.collect::<Result<_>>().map(Order::Curve)
        }
    }
}

fn zorder_column(client: &Client, table: &Definition, path: &[String]) -> Result<Column> {
    let name = quote_path(path);
    let refusal = |class, fault: &str| Error::invalid(class, format!("Cannot Z-order by {name}: {fault}"));
    let refuse = |class, fault: &str| Err(refusal(class, fault).about(&[&name]));
    let lacks_statistics = |fault: &str| {
        Err(refusal(ErrorClass::DELTA_ZORDERING_ON_COLUMN_WITHOUT_STATS, fault).about(&[&format!("[{name}]")]))
    };
    let needs_statistics = client.settings.flag("optimize.zorder.checkStatsCollection.enabled", true)?;
    match table.column(path) {
        None => refuse(ErrorClass::DELTA_ZORDERING_COLUMN_DOES_NOT_EXIST, "the table has no such column."),
        Some(column) if table.is_partition_column(&column.logical[0]) => {
            refuse(ErrorClass::DELTA_ZORDERING_ON_PARTITION_COLUMN, "it is a partition column.")
        }
        Some(column) if !column.data_type().is_primitive() => lacks_statistics("files record no bounds for its type."),
        Some(column) if needs_statistics && !table.stats_columns().contains(&column) => {
            lacks_statistics("it has no statistics, so no query would gain. Add it to delta.dataSkippingStatsColumns.")
        }
        Some(column) => Ok(column),
    }
}

/// The session's size for a `command`, or else the table's.
fn file_bytes(client: &Client, table: &Definition, command: &str, default: i64) -> Result<i64> {
    let of_table = table.properties().bytes(&property::TARGET_FILE_SIZE).and_then(|bytes| i64::try_from(bytes).ok());
    Ok(size_setting(client, &format!("{command}.maxFileSize"))?.or(of_table).unwrap_or(default).max(1))
}

fn compaction_bins(client: &Client, table: &Definition, files: &[ScanFile], file_bytes: i64) -> Result<Vec<Vec<Add>>> {
    let small_bytes = size_setting(client, "optimize.minFileSize")?.unwrap_or(file_bytes);
    let is_sparse = has_many_deleted_rows(client)?;
    let chosen = files.iter().filter(|file| file.add.size < small_bytes || is_sparse(file));
    let mut bins = bins(by_partition(table, chosen.map(without_statistics)), file_bytes);
    bins.retain(|bin| is_worth_rewriting(bin));
    Ok(bins)
}

fn carry_out(client: &Client, mut transaction: Transaction, plan: Plan) -> Result<Optimized> {
    let (context, started) = (client.jobs().rewriting(&transaction)?, client.table.now());
    let mut written: Vec<Vec<Add>> = match &plan.order {
        Order::AsTheyAre => {
            let steps = plan.bins.iter().map(|bin| Rewrite::of(bin)).collect();
            let steps = client.jobs().rewrite("OPTIMIZE: rewriting files", &context, steps)?;
            let moved: Vec<String> = steps.iter().flat_map(|step| &step.rows_in).map(u64::to_string).collect();
            if moved.len() <= MAX_TAGGED_FILES {
                transaction.set_tag(MOVED_ROWS_TAG, moved.join(","));
            }
            let files = steps.into_iter().map(|step| step.outputs.into_iter().flatten().map(|file| file.add).collect());
            let mut written: Vec<Vec<Add>> = files.collect();
            for (bin, files) in plan.bins.iter().zip(&mut written).filter(|(bin, _)| bin.len() == 1) {
                files.iter_mut().for_each(|add| add.take_clustering_of(&bin[0]));
            }
            written
        }
        Order::Curve(columns) | Order::Clustered(columns) => {
            zorder(client.jobs(), &context, &plan.bins, columns, plan.file_bytes)?
        }
    };
    if let Order::Clustered(columns) = &plan.order {
        for cube in &mut written {
            let id = client.table.log.environment.host.new_id().to_string();
            for add in cube {
                let tags = [(CUBE_ID_TAG, id.clone()), (CUBE_COLUMNS_TAG, column_names(columns))];
                add.tags.get_or_insert_default().extend(tags.map(|(name, value)| (name.into(), Some(value))));
                add.clustering_provider = Some(PROVIDER.into());
            }
        }
    }
    let (added, table) = (written.concat(), transaction.definition()?.clone());
    let outcome = Outcome { table: &table, plan: &plan, added: &added };
    if !plan.bins.is_empty() {
        plan.bins.iter().flatten().for_each(|add| transaction.remove(add, false));
        added.iter().for_each(|add| transaction.add(Add { data_change: false, ..add.clone() }));
        transaction.add_metrics(outcome.for_history());
        if plan.timing == Timing::BetweenStatements {
            transaction.presence = None;
            transaction.presence =
                client.table.log.environment.writers.alone(client.table.root.clone().into(), PATIENCE);
        }
        match transaction.presence {
            Some(_) => client.commit_rewrite(transaction, &added, plan.wants_checkpoint)?,
            None => client.jobs().discard(&added),
        }
    }
    Ok(outcome.for_caller(started, client.table.now(), client.jobs().parallelism()))
}
