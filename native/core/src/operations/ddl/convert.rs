//! CONVERT TO DELTA: a log for Parquet files that are already there.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde_json::json;

use crate::client::Client;
use crate::jobs::Context;
use crate::jobs::files::List;
use crate::protocol::actions::{Add, PartitionValues, Properties};
use crate::protocol::evolution::{self, MergeRules};
use crate::protocol::features::marker;
use crate::protocol::row_rules::without_table_metadata;
use crate::protocol::schema::{Field, StructType, same_name};
use crate::protocol::{Location, Options, encode_path, partition, properties as property, to_json};
use crate::storage::FileInfo;
use crate::transaction::partitions::respell;
use crate::transaction::{Statements, Transaction, unique_names};
use crate::{Error, ErrorClass, Result};

/// A table of plain Parquet files, as far as the engine knows it.
#[derive(Clone, Debug, Default)]
pub struct ParquetTable {
    /// Without one, the engine merges the schemas of the files.
    pub schema: Option<StructType>,
    /// The columns whose values are in the names of directories, or in the catalog.
    pub partition_schema: StructType,
    /// Which files belong to it.
    pub contents: Contents,
    /// They become the Delta table's.
    pub properties: Properties,
    /// Those that the catalog reads it with.
    pub options: Options,
    /// The table's comment.
    pub description: Option<String>,
}

/// Where the files of a Parquet table are found.
#[derive(Clone, Debug, Default)]
pub enum Contents {
    /// Every visible file below the root.
    #[default]
    Directory,
    /// The files that a stream has committed.
    Files(Vec<PlainFile>),
    /// The directory and values of each partition that a catalog knows.
    Partitions(Vec<(Location, PartitionValues)>),
}

/// A Parquet file of a table that has no log.
#[derive(Clone, Debug)]
pub struct PlainFile {
    /// Its absolute name.
    pub location: Location,
    /// In bytes.
    pub size: u64,
    /// In milliseconds since 1970.
    pub modified: i64,
}

/// A CONVERT TO DELTA.
#[derive(Clone, Debug, Default)]
pub struct ConvertRequest {
    /// The files, and what is known of them.
    pub source: ParquetTable,
    /// Read each file's footer, so that queries can skip files.
    pub collects_statistics: bool,
    /// The table's name in a catalog, for the history.
    pub catalog_table: Option<String>,
}

fn is_visible(name: &str) -> bool {
    !name.starts_with('.') && (!name.starts_with('_') || name.contains('='))
}

fn data_files(directory: Location, entries: Vec<FileInfo>) -> impl Iterator<Item = PlainFile> {
    let visible = entries.into_iter().filter(|entry| !entry.is_directory && entry.size > 0 && is_visible(&entry.name));
    visible.map(move |file| PlainFile {
        location: directory.join(&file.name),
        size: file.size,
        modified: file.modified,
    })
}

/// The values that the directories above a file spell.
fn values_in_path(file: &Location, root: &Location) -> PartitionValues {
    let directory = file.parent();
    match file.relative_to(root) {
        Some(_) => {
            directory.relative_to(root).unwrap_or("").split('/').filter_map(partition::parse_directory).collect()
        }
        None => directory.path().rsplit('/').map_while(partition::parse_directory).collect(),
    }
}

/// False if there already is a Delta table, which stays as it is.
pub fn convert(client: &Client, request: &ConvertRequest) -> Result<bool> {
    let mut transaction = client.begin_or_create()?;
    if transaction.base().is_some() {
        return Ok(false);
    }
    let mut adds = adopt(client, &mut transaction, &client.jobs().context(), &request.source)?;
    let (table, wants_statistics) = (transaction.definition()?.clone(), client.settings.flag("stats.collect", true)?);
    let collects = request.collects_statistics && wants_statistics;
    let context = client.jobs().context().with_definition(&table);
    if collects {
        client.jobs().measure(&context, &mut adds)?;
    } else if table.assigns_row_ids() {
        client.jobs().count_rows(&context, &mut adds)?;
    }
    let mut parameters = json!({
        "numFiles": adds.len(),
        "partitionedBy": to_json(&table.metadata.partition_columns),
        "collectStats": collects,
        "sourceFormat": "parquet",
    });
    request.catalog_table.iter().for_each(|name| parameters["catalogTable"] = json!(name));
    transaction.describe("CONVERT", parameters);
    transaction.add_metrics([("numConvertedFiles", adds.len() as i64)]);
    adds.into_iter().for_each(|add| transaction.add(add));
    client.commit_whole_table(transaction).map(|_| true)
}

/// Stages the definition of the Parquet table at the context's origin, in a transaction that
/// has none yet. Returns its files, without statistics.
pub(super) fn adopt(
    client: &Client,
    transaction: &mut Transaction,
    context: &Context,
    source: &ParquetTable,
) -> Result<Vec<Add>> {
    client.settings.check_followed_by(Statements::Convert)?;
    check_reads_plainly(source)?;
    let (root, files) = (&context.origin.root, plain_files(client, context, source)?);
    let mut schema = match (&source.schema, &client.engine) {
        (Some(schema), _) => schema.clone(),
        (None, _) if files.is_empty() => {
            return Err(Error::invalid(
                ErrorClass::DELTA_EMPTY_DIRECTORY,
                format!("No file found in the directory: {root}."),
            )
            .about(&[&root]));
        }
        (None, Some(engine)) => {
            let schemas = engine.schemas(&files.iter().map(|(file, _)| &file.location).collect::<Vec<_>>())?;
            schemas.into_iter().try_fold(StructType::default(), |merged, mut schema| {
                // A file may repeat a partition column in any type.
                schema.fields.retain(|field| source.partition_schema.field(&field.name).is_none());
                unique_names(&schema, ErrorClass::DELTA_DUPLICATE_COLUMNS_FOUND__METADATA_UPDATE)?;
                evolution::merge(&merged, &schema, MergeRules::default())
            })?
        }
        (None, None) => return Err(Error::misuse("Without an engine, the schema must be given.")),
    };
    let partitioning = &source.partition_schema.fields;
    schema.fields.retain(|field| source.partition_schema.field(&field.name).is_none());
    schema.fields.extend(partitioning.iter().cloned());
    let mut schema = without_table_metadata(schema);
    schema.make_nullable();

    let names = partitioning.iter().map(|field| field.name.clone()).collect();
    let mut draft = transaction.new_draft(schema, names, &source.properties)?;
    draft.metadata.description = source.description.clone();
    // The files hold the columns under their present names, so mapping comes in a second step.
    let mapping = draft.metadata.configuration.shift_remove(property::COLUMN_MAPPING_MODE.key);
    transaction.define(draft)?;
    if let Some(mode) = mapping {
        let mut draft = transaction.draft()?;
        draft.metadata.configuration.insert(property::COLUMN_MAPPING_MODE.key.into(), mode);
        transaction.define(draft)?;
    }

    let spellings = partitioning.iter().map(|column| spellings(client, column, &files)).collect::<Result<Vec<_>>>()?;
    let add = |(file, found): (PlainFile, PartitionValues)| {
        Ok(Add {
            path: file.location.relative_to(root).map_or_else(|| file.location.to_log_path(), encode_path),
            partition_values: Arc::new(typed_values(&file.location, &found, partitioning, &spellings)?),
            size: file.size as i64,
            modification_time: file.modified,
            data_change: true,
            ..Add::default()
        })
    };
    files.into_iter().map(add).collect()
}

fn plain_files(client: &Client, context: &Context, source: &ParquetTable) -> Result<Vec<(PlainFile, PartitionValues)>> {
    let (root, description) = (&context.origin.root, "Listing Parquet files");
    let placed = |file: PlainFile| {
        let values = values_in_path(&file.location, root);
        (file, values)
    };
    let mut files: Vec<_> = match &source.contents {
        Contents::Files(files) => files.iter().cloned().map(placed).collect(),
        Contents::Directory => {
            let listings = client.jobs().walk(description, context, root, |_, _| true, is_visible)?.into_iter();
            listings.flat_map(|(directory, entries)| data_files(root.join(&directory), entries)).map(placed).collect()
        }
        Contents::Partitions(partitions) => {
            let steps = partitions.iter().map(|(directory, _)| List(directory.clone())).collect();
            let listings = partitions.iter().zip(client.jobs().run(description, context, steps)?);
            let files = listings.flat_map(|((directory, values), entries)| {
                data_files(directory.clone(), entries).map(|file| (file, values.clone()))
            });
            files.collect()
        }
    };
    files.sort_by(|a, b| a.0.location.cmp(&b.0.location));
    let mut seen = HashSet::new();
    match files.iter().find(|(file, _)| !seen.insert(&file.location)) {
        None => Ok(files),
        Some((file, _)) => Err(Error::unsupported(
            ErrorClass::OCHRE_UNSUPPORTED,
            format!("{} belongs to two partitions, and a Delta table can hold a file only once.", file.location),
        )),
    }
}

/// Each text that directories have for a column, as the log spells its value.
fn spellings(client: &Client, column: &Field, files: &[(PlainFile, PartitionValues)]) -> Result<Spellings> {
    let texts: BTreeSet<&str> = files.iter().filter_map(|(_, values)| partition::text(values, &column.name)).collect();
    let texts: Vec<&str> = texts.into_iter().collect();
    let values = match &client.engine {
        Some(engine) => engine.cast(&texts, &column.data_type)?,
        None => texts.iter().map(|text| Some(text.to_string())).collect(),
    };
    let (environment, mut spellings) = (&client.table.log.environment, Spellings::new());
    for (text, value) in texts.into_iter().zip(values) {
        let spelled = value.map(|value| respell(environment, &client.settings.time_zone, &column.data_type, &value));
        spellings.extend(spelled.transpose()?.flatten().map(|spelled| (text.into(), spelled)));
    }
    Ok(spellings)
}

/// A text that is no value of its column is left out.
type Spellings = HashMap<String, String>;

/// Refuses a table whose queries show something else than its files hold.
fn check_reads_plainly(source: &ParquetTable) -> Result<()> {
    let is_default = |sql: &str| !sql.trim().eq_ignore_ascii_case("null");
    let has_default = |field: &Field| {
        [marker::DEFAULT, "EXISTS_DEFAULT"].iter().any(|key| field.metadata_text(key).is_some_and(is_default))
    };
    if let Some(column) = source.schema.as_ref().and_then(|schema| schema.find(has_default)) {
        let message = format!(
            "The column {column} has a default, which rows would lose in a Delta table. Copy the rows instead."
        );
        return Err(Error::invalid(ErrorClass::WRONG_COLUMN_DEFAULTS_FOR_DELTA_FEATURE_NOT_ENABLED, message)
            .about(&[&"CONVERT"]));
    }
    let changes_rows = ["datetimeRebaseMode", "int96RebaseMode", "pathGlobFilter", "modifiedBefore", "modifiedAfter"];
    match changes_rows.into_iter().find(|name| source.options.get(name).is_some()) {
        None => Ok(()),
        Some(name) => {
            let message = format!(
                "The table is read with the option {name}, which a Delta table cannot keep. Copy the rows instead."
            );
            Err(Error::unsupported(ErrorClass::OCHRE_UNSUPPORTED, message))
        }
    }
}

/// The values as the log spells them.
fn typed_values(
    file: &Location,
    found: &PartitionValues,
    columns: &[Field],
    spellings: &[Spellings],
) -> Result<PartitionValues> {
    let expected = || columns.iter().map(|column| format!("`{}`", column.name)).collect::<Vec<_>>().join(", ");
    let present = || found.keys().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let mismatch = |class| {
        let (wanted, count) = (columns.len(), found.len());
        let message = format!(
            "Expecting {wanted} partition column(s): [{}], but found {count} partition column(s): [{}] in the path of {file}.",
            expected(),
            present()
        );
        Error::invalid(class, message)
    };
    if found.len() != columns.len() {
        let error = mismatch(ErrorClass::DELTA_UNEXPECTED_NUM_PARTITION_COLUMNS_FROM_FILE_NAME);
        return Err(error.about(&[
            &columns.len(),
            &format!("[{}]", expected()),
            &found.len(),
            &format!("[{}]", present()),
            file,
        ]));
    }
    let typed = |(column, spellings): (&Field, &Spellings)| {
        let Field { name, data_type, .. } = column;
        if !found.keys().any(|own| same_name(own, name)) {
            return Err(mismatch(ErrorClass::DELTA_UNEXPECTED_PARTITION_COLUMN_FROM_FILE_NAME).about(&[
                &format!("`{name}`"),
                &present(),
                file,
            ]));
        }
        let spelled = |text: &str| {
            spellings.get(text).cloned().ok_or_else(|| {
                let message = format!("The value '{text}' of {name} in the path of {file} is no {data_type}.");
                Error::invalid(ErrorClass::DELTA_FAILED_CAST_PARTITION_VALUE, message).about(&[&text, data_type])
            })
        };
        Ok((name.clone(), partition::text(found, name).map(spelled).transpose()?))
    };
    columns.iter().zip(spellings).map(typed).collect()
}
