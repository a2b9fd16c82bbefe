//! What statements ask for.

use ochre_core::Result;
use ochre_core::operations::ddl::{
    Alteration, ColumnChange, ColumnEdit, Contents, CreateMode, ParquetTable, PlainFile, Position,
};
use ochre_core::operations::dml::{Action, Clause, Merge, Statement};
use ochre_core::operations::write::{SaveMode, WriteRequest};
use ochre_core::protocol::Options;
use ochre_core::protocol::schema::StructType;

use super::values::{map, paths};
use crate::wire::{self, chosen, known};

/// The request, and the object that serves its queries.
pub fn write(write: wire::Write) -> Result<(WriteRequest, wire::Upcall)> {
    use wire::write::Mode;
    let wire::Write { mode, partition_by, cluster_by, options, casts, batch, condition_columns, queries } = write;
    let mode = match known(mode)? {
        Mode::Append => SaveMode::Append,
        Mode::Overwrite => SaveMode::Overwrite,
        Mode::ErrorIfExists => SaveMode::ErrorIfExists,
        Mode::Ignore => SaveMode::Ignore,
    };
    let (cluster_by, options, condition_columns) = (paths(cluster_by), map(options), paths(condition_columns));
    let batch = batch.map(|wire::StreamBatch { query_id, number }| (query_id, number));
    Ok((WriteRequest { mode, partition_by, cluster_by, options, casts, batch, condition_columns }, queries))
}

pub fn statement(statement: wire::Statement) -> Result<Statement> {
    use wire::statement::SealedValue as Case;
    Ok(match chosen(statement.sealed_value)? {
        Case::Delete(wire::Delete { predicate }) => Statement::Delete { predicate },
        Case::Update(wire::Update { predicate }) => Statement::Update { predicate },
        Case::Truncate(_) => Statement::Truncate,
        Case::Merge(wire::Merge { predicate, matched, not_matched, not_matched_by_source, evolves_with }) => {
            Statement::Merge(Merge {
                predicate,
                matched: clauses(matched)?,
                not_matched: clauses(not_matched)?,
                not_matched_by_source: clauses(not_matched_by_source)?,
                evolves_with: evolves_with.iter().map(|schema| StructType::parse(schema)).collect::<Result<_>>()?,
            })
        }
    })
}

fn clauses(clauses: Vec<wire::Clause>) -> Result<Vec<Clause>> {
    let clause = |wire::Clause { action, predicate }| {
        let action = match known(action)? {
            wire::clause::Action::Update => Action::Update,
            wire::clause::Action::Delete => Action::Delete,
            wire::clause::Action::Insert => Action::Insert,
        };
        Ok(Clause { predicate, action })
    };
    clauses.into_iter().map(clause).collect()
}

pub fn create_mode(mode: i32) -> Result<CreateMode> {
    use wire::create_request::Mode;
    Ok(match known(mode)? {
        Mode::Create => CreateMode::Create,
        Mode::Replace => CreateMode::Replace,
        Mode::CreateOrReplace => CreateMode::CreateOrReplace,
    })
}

pub fn alteration(alteration: wire::Alteration) -> Result<Alteration> {
    use wire::alteration::SealedValue as Case;
    Ok(match chosen(alteration.sealed_value)? {
        Case::SetProperties(wire::SetProperties { properties }) => {
            Alteration::SetProperties { properties: map(properties) }
        }
        Case::UnsetProperties(wire::UnsetProperties { keys }) => Alteration::UnsetProperties { keys },
        Case::ChangeColumns(wire::ChangeColumns { changes }) => {
            Alteration::Columns { changes: changes.into_iter().map(column_change).collect::<Result<_>>()? }
        }
        Case::AddConstraint(wire::AddConstraint { name, sql, table_name }) => {
            Alteration::AddConstraint { name, sql, table_name }
        }
        Case::DropConstraint(wire::DropConstraint { name, if_exists }) => {
            Alteration::DropConstraint { name, if_exists }
        }
        Case::ClusterBy(wire::ClusterBy { columns }) => Alteration::ClusterBy { columns: paths(columns) },
        Case::CreateBloomFilters(wire::CreateBloomFilters { columns, options: shared }) => {
            let shared: Options = map(shared);
            let column =
                |wire::create_bloom_filters::Column { path, options }| (path, map::<Options>(options).over(&shared));
            Alteration::CreateBloomFilters { columns: columns.into_iter().map(column).collect() }
        }
        Case::DropBloomFilters(wire::DropBloomFilters { columns }) => {
            Alteration::DropBloomFilters { columns: paths(columns) }
        }
        Case::SyncIdentity(wire::SyncIdentity { column }) => Alteration::SyncIdentity { column },
    })
}

fn column_change(change: wire::ColumnChange) -> Result<ColumnChange> {
    use wire::column_change::SealedValue as Case;
    let place =
        |position: Option<wire::ColumnPosition>| position.map(|wire::ColumnPosition { after }| Position { after });
    Ok(match chosen(change.sealed_value)? {
        Case::Add(wire::AddColumn { parent, field, position }) => {
            ColumnChange::Add { parent, field: StructType::parse(&field)?, position: place(position) }
        }
        Case::Edit(wire::EditColumn { path, comment, nullable, new_type, position, default_sql }) => {
            let new_type = new_type.as_deref().map(StructType::parse).transpose()?;
            ColumnChange::Edit {
                path,
                edit: ColumnEdit { comment, nullable, new_type, position: place(position), default: default_sql },
            }
        }
        Case::Rename(wire::RenameColumn { path, name }) => ColumnChange::Rename { path, name },
        Case::Drop(wire::DropColumn { path }) => ColumnChange::Drop { path },
        Case::Replace(wire::ReplaceColumns { schema }) => ColumnChange::Replace { schema: StructType::parse(&schema)? },
    })
}

pub fn parquet_table(table: wire::ParquetTable) -> Result<ParquetTable> {
    use wire::contents::SealedValue as Case;
    let wire::ParquetTable { schema, partition_schema, contents, properties, options, description } = table;
    let file =
        |wire::stream_files::File { location, size, modified }| PlainFile { location: location.into(), size, modified };
    let directory = |wire::catalog_partitions::Directory { location, values }| {
        (location.into(), values.into_iter().map(|wire::PartitionValue { column, value }| (column, value)).collect())
    };
    Ok(ParquetTable {
        schema: schema.as_deref().map(StructType::parse).transpose()?,
        partition_schema: StructType::parse(&partition_schema)?,
        contents: match chosen(contents.sealed_value)? {
            Case::Directory(_) => Contents::Directory,
            Case::Files(wire::StreamFiles { files }) => Contents::Files(files.into_iter().map(file).collect()),
            Case::Partitions(wire::CatalogPartitions { directories }) => {
                Contents::Partitions(directories.into_iter().map(directory).collect())
            }
        },
        properties: map(properties),
        options: map(options),
        description,
    })
}
