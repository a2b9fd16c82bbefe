//! CREATE TABLE and REPLACE TABLE. Their AS SELECT forms go on with a write in the same transaction.

use serde_json::json;

use crate::client::{Client, Queries};
use crate::log::names::LOG_DIRECTORY;
use crate::operations::maintenance::commit_and_compact;
use crate::operations::write::{SaveMode, WriteRequest, order};
use crate::protocol::actions::{CLUSTERING_DOMAIN, Properties};
use crate::protocol::features::Feature;
use crate::protocol::properties::{self as property, CONSTRAINT_PREFIX, FEATURE_PREFIX, strip_prefix};
use crate::protocol::row_rules::without_table_metadata;
use crate::protocol::schema::{Field, StructType, same_names};
use crate::protocol::{Definition, column_mapping, to_json};
use crate::skipping::Filter;
use crate::snapshot::Snapshot;
use crate::transaction::clustering;
use crate::transaction::{Statements, Transaction, forget_catalog, unique_names};
use crate::{Error, ErrorClass, ErrorKind, Result};

/// What to do about a table that is there, or is not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CreateMode {
    /// There must be none.
    #[default]
    Create,
    /// There must be one.
    Replace,
    /// Either will do.
    CreateOrReplace,
}

/// A CREATE TABLE or REPLACE TABLE.
#[derive(Clone, Debug, Default)]
pub struct CreateRequest {
    /// Whether a table may be there already, or must be.
    pub mode: CreateMode,
    /// All columns, partition columns included.
    pub schema: StructType,
    /// The names of the partition columns.
    pub partition_by: Vec<String>,
    /// The paths of the clustering columns. A table cannot have both kinds.
    pub cluster_by: Vec<Vec<String>>,
    /// They win over the session's defaults.
    pub properties: Properties,
    /// The table's comment.
    pub description: Option<String>,
    /// The catalog owns the location, and deletes it with the table.
    pub is_managed: bool,
    /// An existing table keeps its definition, and the write that follows overwrites its rows.
    pub keeps_existing: bool,
}

/// Creates or replaces a table in one commit. `like` is the table of CREATE TABLE … LIKE, and `rows` is the
/// write of AS SELECT. A CREATE over a table that is as the request describes it commits nothing.
pub fn create_table(
    client: &Client,
    request: CreateRequest,
    like: Option<&Snapshot>,
    rows: Option<(WriteRequest, &mut dyn Queries)>,
) -> Result<()> {
    let request = match like {
        Some(source) => self::like(source, request)?,
        None => request,
    };
    let Some((mut write, queries)) = rows else {
        let mut transaction = client.begin_or_create()?;
        return if stage(&mut transaction, &request, None)? { client.commit(transaction).map(drop) } else { Ok(()) };
    };
    write.partition_by.clone_from(&request.partition_by);
    let attempt = || {
        let mut transaction = client.begin_or_create()?;
        stage(&mut transaction, &request, Some(&write))?;
        let mode = if transaction.base().is_none() { SaveMode::Append } else { write.mode };
        if order::stage(client, &mut transaction, &WriteRequest { mode, ..write.clone() }, queries)? {
            commit_and_compact(client, transaction, None)?;
        }
        Ok(())
    };
    client.spending_app_version(&write.options, || client.outliving_lost_sources(attempt))
}

/// False if the table is already there and only has to be entered in the catalog.
fn stage(transaction: &mut Transaction, request: &CreateRequest, rows: Option<&WriteRequest>) -> Result<bool> {
    let as_select = rows.is_some();
    transaction.settings.check_followed_by(Statements::Create)?;
    let replaces = request.mode != CreateMode::Create && !request.keeps_existing;
    if replaces && rows.map(|write| write.options.flag("overwriteSchema")).transpose()?.flatten() == Some(false) {
        let message = "A table that is replaced takes the new schema, so overwriteSchema cannot be false.";
        return Err(Error::invalid(ErrorClass::DELTA_ILLEGAL_USAGE, message).about(&[&"overwriteSchema", &"replacing"]));
    }
    let existing = transaction.base().map(|base| base.definition().clone());
    let root = transaction.table.root.clone();
    match (&existing, request.mode) {
        (None, CreateMode::Replace) => {
            return Err(Error::invalid(
                ErrorClass::DELTA_CANNOT_REPLACE_MISSING_TABLE,
                format!("There is no table at {root} to replace. Use CREATE OR REPLACE TABLE."),
            )
            .about(&[&root]));
        }
        (None, _) => check_location_is_empty(transaction).map_err(|error| {
            let expects_table =
                request.schema.fields.is_empty() && !request.is_managed && error.kind == ErrorKind::Invalid;
            if expects_table { lacks_log(&root) } else { error }
        })?,
        (Some(_), CreateMode::Create) if as_select || request.is_managed => {
            return Err(location_in_use(transaction));
        }
        (Some(table), CreateMode::Create) => return check_matches(transaction, table, request).map(|()| false),
        (Some(_), _) if request.schema.fields.is_empty() => {
            return Err(Error::invalid(
                ErrorClass::DELTA_SCHEMA_NOT_PROVIDED,
                "Table schema is not provided. Give one with REPLACE TABLE, or an AS SELECT query.",
            ));
        }
        (Some(_), _) => {}
    }
    if existing.is_none() || !request.keeps_existing {
        define(transaction, request, existing.as_deref(), as_select)?;
    }
    let operation = match request.mode {
        CreateMode::Create => "CREATE TABLE",
        CreateMode::Replace => "REPLACE TABLE",
        CreateMode::CreateOrReplace => "CREATE OR REPLACE TABLE",
    };
    let parameters = json!({
        "partitionBy": to_json(&request.partition_by),
        "clusterBy": to_json(&clustering::names(&request.cluster_by)),
        "description": request.description,
        "isManaged": request.is_managed.to_string(),
        "properties": to_json(&transaction.definition()?.metadata.configuration),
    });
    transaction.describe(&format!("{operation}{}", if as_select { " AS SELECT" } else { "" }), parameters);
    Ok(true)
}

fn define(
    transaction: &mut Transaction,
    request: &CreateRequest,
    existing: Option<&Definition>,
    as_select: bool,
) -> Result<()> {
    unique_names(&request.schema, ErrorClass::DELTA_DUPLICATE_COLUMNS_FOUND__METADATA_UPDATE)?;
    let mut schema = if as_select { without_table_metadata(request.schema.clone()) } else { request.schema.clone() };
    column_mapping::strip(&mut schema);
    if let Some(existing) = existing {
        transaction.check_may_remove_rows()?;
        column_mapping::inherit(&mut schema, &existing.schema);
        // The write that follows an AS SELECT removes the files, with whatever its options say.
        if !as_select {
            transaction.remove_files(&Filter::all(), true)?;
        }
        transaction.remove_domain(CLUSTERING_DOMAIN);
    }
    let mut draft = transaction.new_draft(schema, request.partition_by.clone(), &request.properties)?;
    draft.metadata.description = request.description.clone();
    draft.features.extend((!request.cluster_by.is_empty()).then_some(Feature::Clustering));
    // Switching these times off by accident would reorder the history.
    if existing.is_some_and(|existing| existing.in_commit_timestamps_since().is_some()) {
        draft.metadata.configuration.entry(property::ENABLE_IN_COMMIT_TIMESTAMPS.key.into()).or_insert("true".into());
    }
    let protection = existing.and_then(|existing| existing.properties().get(&property::CHECKPOINT_PROTECTED_BEFORE));
    draft
        .metadata
        .configuration
        .extend(protection.map(|version| (property::CHECKPOINT_PROTECTED_BEFORE.key.into(), version.into())));
    transaction.define(draft)?;
    clustering::stage_new(transaction, &request.cluster_by)
}

/// VACUUM and DROP TABLE would take whatever else lies there.
fn check_location_is_empty(transaction: &Transaction) -> Result<()> {
    fn holds_a_file(transaction: &Transaction, directory: &crate::protocol::Location, depth: usize) -> Result<bool> {
        for entry in transaction.table.storage().list(directory, "")?.iter().filter(|entry| entry.name != LOG_DIRECTORY)
        {
            // A failed write leaves its partitions' directories behind, empty.
            if !entry.is_directory || depth == 0 || holds_a_file(transaction, &directory.join(&entry.name), depth - 1)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
    if holds_a_file(transaction, &transaction.table.root, 16)? { Err(location_in_use(transaction)) } else { Ok(()) }
}

fn lacks_log(root: &crate::protocol::Location) -> Error {
    let message = format!("There are files at {root}, but no Delta table. To make one of them, use CONVERT TO DELTA.");
    Error::invalid(ErrorClass::DELTA_CREATE_EXTERNAL_TABLE_WITHOUT_TXN_LOG, message).about(&[
        root,
        root,
        &root.join(LOG_DIRECTORY),
    ])
}

fn location_in_use(transaction: &Transaction) -> Error {
    Error::invalid(
        ErrorClass::DELTA_CREATE_TABLE_WITH_NON_EMPTY_LOCATION,
        format!("Cannot create the table: its location, {}, is not empty.", transaction.table.root),
    )
    .about(&[&transaction.table.root, &transaction.table.root])
}

/// Whatever a CREATE TABLE over an existing table says of it must be true.
fn check_matches(transaction: &Transaction, table: &Definition, request: &CreateRequest) -> Result<()> {
    let differs = |class, what: &str, given: String, found: String| {
        let root = &transaction.table.root;
        Err(Error::invalid(
            class,
            format!("The specified {what} ({given}) does not match the existing one at {root} ({found})."),
        )
        .about(&[root, &given, &found]))
    };
    let nullability = |schema: &StructType| {
        let mut fields = Vec::new();
        schema.visit(&mut |path, field| {
            fields.push((path.iter().map(ToString::to_string).collect::<Vec<_>>(), field.nullable))
        });
        fields.sort();
        fields
    };
    let is_in_table =
        |field: &Field| table.schema.field(&field.name).is_some_and(|own| own.data_type.has_shape_of(&field.data_type));
    let has_schema = !request.schema.fields.is_empty();
    if has_schema
        && !(nullability(&request.schema) == nullability(&table.schema)
            && request.schema.fields.iter().all(is_in_table))
    {
        return differs(
            ErrorClass::DELTA_CREATE_TABLE_SCHEME_MISMATCH,
            "schema",
            request.schema.to_string(),
            table.schema.to_string(),
        );
    }
    let (given, found) = (&request.partition_by, &table.metadata.partition_columns);
    if (has_schema || !given.is_empty()) && !same_names(given, found) {
        return differs(
            ErrorClass::DELTA_CREATE_TABLE_WITH_DIFFERENT_PARTITIONING,
            "partitioning",
            given.join(", "),
            found.join(", "),
        );
    }
    let clustered_by = clustering::columns(transaction)?.unwrap_or_default();
    if (has_schema || !request.cluster_by.is_empty()) && request.cluster_by != clustered_by {
        return differs(
            ErrorClass::DELTA_CREATE_TABLE_WITH_DIFFERENT_CLUSTERING,
            "clustering",
            clustering::names(&request.cluster_by).join(", "),
            clustering::names(&clustered_by).join(", "),
        );
    }
    let (given, found) = (chosen(&transaction.validated(&request.properties)?), chosen(&table.metadata.configuration));
    if !given.is_empty() && given != found {
        return differs(
            ErrorClass::DELTA_CREATE_TABLE_WITH_DIFFERENT_PROPERTY,
            "set of properties",
            lines(&given),
            lines(&found),
        );
    }
    Ok(())
}

fn lines(properties: &Properties) -> String {
    let mut lines: Vec<_> = properties.iter().map(|(key, value)| format!("{key}={value}")).collect();
    lines.sort();
    lines.join("\n")
}

/// The properties that users choose, without those that describe the protocol or that writers keep up.
fn chosen(properties: &Properties) -> Properties {
    let kept_up = [
        property::MIN_READER_VERSION,
        property::MIN_WRITER_VERSION,
        property::COLUMN_MAPPING_MAX_ID,
        property::ROW_ID_COLUMN,
        property::ROW_COMMIT_VERSION_COLUMN,
        property::IN_COMMIT_TIMESTAMPS_SINCE_VERSION,
        property::IN_COMMIT_TIMESTAMPS_SINCE_TIME,
        property::CHECKPOINT_PROTECTED_BEFORE,
    ];
    let mut properties = properties.clone();
    properties.retain(|key, _| {
        kept_up.iter().all(|property| property.key != key) && strip_prefix(key, FEATURE_PREFIX).is_none()
    });
    properties
}

/// CREATE TABLE … LIKE: a request with the source's columns, partitioning and properties.
fn like(source: &Snapshot, mut request: CreateRequest) -> Result<CreateRequest> {
    let table = source.definition();
    let mut properties = chosen(&table.metadata.configuration);
    properties.extend(
        table.protocol.feature_names().into_iter().map(|name| (format!("{FEATURE_PREFIX}{name}"), "supported".into())),
    );
    forget_catalog(&mut properties);
    properties.extend(request.properties.into_iter().filter(|(key, _)| strip_prefix(key, CONSTRAINT_PREFIX).is_none()));
    request.schema = table.schema.clone();
    let belongs_to_files =
        [crate::protocol::features::marker::IDENTITY_MARK, crate::protocol::features::marker::TYPE_CHANGES];
    request.schema.visit_mut(&mut |field| field.metadata.retain(|key, _| !belongs_to_files.contains(&key.as_str())));
    let cluster_by = source.clustering_columns()?.into_iter().flatten().map(|column| column.logical).collect();
    let description = request.description.or(table.metadata.description.clone());
    Ok(CreateRequest {
        properties,
        cluster_by,
        description,
        partition_by: table.metadata.partition_columns.clone(),
        ..request
    })
}
