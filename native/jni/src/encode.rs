//! The core's values as replies and upcalls spell them.

use std::collections::BTreeMap;

use ochre_core::client::{NewRows, Selection};
use ochre_core::data::{EngineNeeds, FileColumns};
use ochre_core::operations::describe::{self, Detail, HistoryEntry};
use ochre_core::operations::maintenance::{Amount, FileSizes, Optimized};
use ochre_core::protocol::actions::Add;
use ochre_core::protocol::bloom_filter::BloomFilter;
use ochre_core::protocol::column_mapping::Mode;
use ochre_core::protocol::features::Feature;
use ochre_core::protocol::row_rules::RowRules;
use ochre_core::protocol::row_tracking::{Formula, RowTracking};
use ochre_core::protocol::{Definition, Location};
use ochre_core::skipping::PartitionTuple;
use ochre_core::snapshot::{FileRead, ScanFile};
use ochre_core::{Result, Snapshot};

use crate::wire::{self, pack};

pub fn entries(properties: impl IntoIterator<Item = (String, String)>) -> Vec<wire::Entry> {
    properties.into_iter().map(|(key, value)| wire::Entry { key, value }).collect()
}

fn paths(columns: Vec<Vec<String>>) -> Vec<wire::ColumnPath> {
    columns.into_iter().map(|names| wire::ColumnPath { names }).collect()
}

pub fn partition(values: PartitionTuple) -> wire::Partition {
    wire::Partition { values: values.into_iter().map(|value| wire::OptionalText { value }).collect() }
}

pub fn snapshot(snapshot: &Snapshot) -> wire::SnapshotInfo {
    snapshot_read_as(snapshot, snapshot.definition())
}

pub fn snapshot_read_as(snapshot: &Snapshot, table: &Definition) -> wire::SnapshotInfo {
    wire::SnapshotInfo {
        version: snapshot.version(),
        definition: definition(table),
        properties: entries(describe::properties(snapshot)),
        clustering_columns: paths(describe::clustering(snapshot).unwrap_or_default()),
        estimated_files: snapshot.estimated_file_count(),
    }
}

fn definition(table: &Definition) -> wire::Definition {
    let computed = table.schema.fields.iter().filter(|field| table.is_computed(field));
    let tracking = |RowTracking { row_id, commit_version }| wire::RowTracking {
        row_id: formula(row_id),
        commit_version: formula(commit_version),
    };
    let mut measured: Vec<String> =
        table.stats_columns().into_iter().filter_map(|it| it.logical.into_iter().next()).collect();
    measured.dedup();
    wire::Definition {
        id: table.metadata.id.clone(),
        schema: table.schema.to_json(),
        physical_schema: table.physical_schema().to_json(),
        maps_by_id: table.mapping == Mode::Id,
        partition_columns: table.partition_columns.iter().map(|column| column.field.name.clone()).collect(),
        computed_columns: computed.map(|field| field.name.clone()).collect(),
        widened_columns: table.widened_columns().map(String::from).collect(),
        description: table.metadata.description.clone(),
        may_have_deletion_vectors: table.supports(Feature::DeletionVectors),
        row_tracking: RowTracking::of(table).map(tracking),
        packed: pack(table),
        columns_with_statistics: measured,
        type_features: table.type_features().map(String::from).collect(),
    }
}

fn formula(own: Formula) -> wire::Formula {
    use wire::formula::SealedValue as Case;
    let all = |parts: Vec<Formula>| parts.into_iter().map(formula).collect();
    let case = match own {
        Formula::Stored(column) => Case::Stored(wire::StoredNumber { column }),
        Formula::BaseRowId => Case::BaseRowId(wire::BaseRowId {}),
        Formula::DefaultCommitVersion => Case::DefaultCommitVersion(wire::DefaultCommitVersion {}),
        Formula::Position => Case::Position(wire::RowPosition {}),
        Formula::Sum(parts) => Case::Sum(wire::Sum { parts: all(parts) }),
        Formula::FirstPresent(parts) => Case::FirstPresent(wire::FirstPresent { parts: all(parts) }),
    };
    wire::Formula { sealed_value: Some(case) }
}

fn data_file(add: &Add, root: &Location, table: &Definition) -> wire::DataFile {
    wire::DataFile {
        path: root.resolve(&add.path).into(),
        size: add.size,
        modification_time: add.modification_time,
        partition: partition(table.partition_tuple(&add.partition_values)),
        rows: None,
        without: add.deletion_vector.as_ref().map(pack),
        only: None,
        base_row_id: add.base_row_id,
        default_commit_version: add.default_row_commit_version,
        number: None,
        change: None,
        reach: None,
    }
}

pub fn scan_file(file: &ScanFile, snapshot: &Snapshot) -> wire::DataFile {
    wire::DataFile { rows: file.live_rows(), ..data_file(&file.add, &snapshot.table.root, snapshot.definition()) }
}

pub fn file_reads(reads: &[FileRead], root: &Location, table: &Definition) -> wire::DataFiles {
    let file = |read: &FileRead| {
        let change_type = read.change.map(|change| change.name().into());
        let change = Some(wire::Change { change_type, version: read.version, timestamp: read.timestamp });
        wire::DataFile { only: read.only.as_ref().map(pack), change, ..data_file(&read.add, root, table) }
    };
    wire::DataFiles { files: reads.iter().map(file).collect() }
}

pub fn file_columns(columns: &FileColumns) -> wire::FileColumns {
    wire::FileColumns { schema: columns.schema.to_json(), maps_by_id: columns.maps_by_id }
}

pub fn bloom_filter(BloomFilter { column, false_positives, values }: BloomFilter) -> wire::BloomFilter {
    wire::BloomFilter { column, false_positives, values }
}

pub fn needs(needs: &EngineNeeds) -> wire::EngineNeeds {
    wire::EngineNeeds { reads: file_columns(&needs.reads), writes: needs.writes }
}

pub fn new_rows(rows: &NewRows) -> Result<wire::NewRows> {
    let RowRules { checks, fills } = RowRules::of(&rows.definition)?;
    let fills = fills.into_iter().map(|fill| wire::Fill {
        column: fill.column,
        generated: fill.generated,
        default_sql: fill.default,
        identity: fill.identity.map(|own| wire::Identity {
            next: own.next,
            step: own.step,
            allows_explicit: own.allows_explicit,
        }),
    });
    Ok(wire::NewRows {
        definition: definition(&rows.definition),
        gathers_partitions: rows.gathers_partitions,
        patching: rows.patching.as_ref().map(|it| wire::Patching {
            columns: it.columns.iter().map(|at| *at as u32).collect(),
            takes_whole_rows: it.takes_whole_rows,
        }),
        checks: checks.into_iter().map(|check| wire::Check { name: check.name, sql: check.sql }).collect(),
        fills: fills.collect(),
        needs: needs(&rows.needs()),
        packed: pack(rows),
    })
}

pub fn selection(selection: Selection) -> wire::Selection {
    use wire::selection::SealedValue as Case;
    let case = match selection {
        Selection::Where { sql, alias, checks_rows } => {
            Case::ReplaceWhere(wire::ReplaceWhere { sql, alias, checks_rows })
        }
        Selection::On { sql, alias } => Case::ReplaceOn(wire::ReplaceOn { sql, alias }),
        Selection::Using(columns) => Case::ReplaceUsing(wire::ReplaceUsing { columns: paths(columns) }),
    };
    wire::Selection { sealed_value: Some(case) }
}

pub fn history_entry(entry: HistoryEntry) -> wire::HistoryEntry {
    let free_form = |fields: BTreeMap<String, Option<String>>| wire::FreeForm {
        fields: fields.into_iter().map(|(name, value)| wire::free_form::Field { name, value }).collect(),
    };
    wire::HistoryEntry {
        version: entry.version,
        timestamp: entry.timestamp,
        user_id: entry.user_id,
        user_name: entry.user_name,
        operation: entry.operation,
        operation_parameters: entry.operation_parameters.map(free_form),
        job: entry.job.map(free_form),
        notebook: entry.notebook.map(free_form),
        cluster_id: entry.cluster_id,
        read_version: entry.read_version,
        isolation_level: entry.isolation_level,
        is_blind_append: entry.is_blind_append,
        operation_metrics: entry.operation_metrics.map(free_form),
        user_metadata: entry.user_metadata,
        engine_info: entry.engine_info,
    }
}

pub fn detail(detail: Detail) -> wire::Detail {
    wire::Detail {
        id: detail.id,
        name: detail.name,
        description: detail.description,
        location: detail.location.into(),
        created_at: detail.created_at,
        last_modified: detail.last_modified,
        partition_columns: detail.partition_columns,
        clustering_columns: detail.clustering_columns,
        files: detail.num_files,
        bytes: detail.size_in_bytes,
        properties: entries(detail.properties),
        min_reader_version: detail.min_reader_version,
        min_writer_version: detail.min_writer_version,
        features: detail.table_features,
    }
}

pub fn amount(Amount { files, bytes }: Amount) -> wire::Amount {
    wire::Amount { files, bytes }
}

pub fn optimized(done: Optimized) -> wire::Optimized {
    let sizes = |FileSizes { total, smallest, largest }| wire::FileSizes { total: amount(total), smallest, largest };
    wire::Optimized {
        added: sizes(done.added),
        removed: sizes(done.removed),
        partitions: done.partitions,
        bins: done.bins,
        considered_files: done.considered_files,
        started: done.started,
        ended: done.ended,
        parallelism: done.parallelism,
        columns: done.columns,
        columns_with_statistics: done.columns_with_statistics,
        vectors: done.vectors.map(|removed| wire::RemovedVectors { vectors: removed.vectors, rows: removed.rows }),
        is_zordered: done.is_zordered,
        clustered: done.clustered.map(|input| wire::ClusteredInput {
            in_cubes: amount(input.in_cubes),
            others: amount(input.others),
            cubes: input.cubes,
        }),
    }
}
