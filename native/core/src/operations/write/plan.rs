//! What a write's mode and options mean for the table.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::request::{SaveMode, WriteRequest};
use super::schema::fit_table;
use crate::client::{Client, Selection};
use crate::data::Written;
use crate::operations::dml::steps::Removal;
use crate::protocol::schema::{StructType, same_name};
use crate::protocol::{Options, properties as property, to_json};
use crate::skipping::{Filter, Predicate};
use crate::transaction::partitions::SamePartitions;
use crate::transaction::{Statements, Transaction};
use crate::{Error, ErrorClass, Result};

/// Which rows a write replaces.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Replaces {
    Nothing,
    Everything,
    /// The partitions that the new rows fall in.
    Partitions,
    /// Those that the engine finds.
    Rows(Selection),
}

/// A write between its planning and its commit.
pub(super) struct Write {
    pub replaces: Replaces,
    /// The engine should gather each partition's rows into few tasks.
    pub data_change: bool,
    is_streaming: bool,
}

impl Write {
    /// Creates or changes the table as the request calls for. `None` if there is nothing to do.
    pub fn plan(
        client: &Client,
        transaction: &mut Transaction,
        request: &WriteRequest,
        columns: StructType,
    ) -> Result<Option<Self>> {
        let options = &request.options;
        match request.mode {
            SaveMode::ErrorIfExists if transaction.base().is_some() => {
                let message = format!(
                    "Cannot write to already existent path {} without setting OVERWRITE = 'true'.",
                    transaction.table.root
                );
                return Err(Error::invalid(ErrorClass::DELTA_PATH_EXISTS, message).about(&[&transaction.table.root]));
            }
            SaveMode::Ignore if transaction.base().is_some() => return Ok(None),
            _ => {}
        }
        let settings = transaction.settings.clone();
        settings.check_followed_by(Statements::Write)?;
        let batch = request.batch.as_ref().map(|(query, batch)| (query.as_str(), *batch));
        if let Some((app_id, version)) = batch.or(settings.app_transaction(options)?)
            && !transaction.claim(app_id, version)?
        {
            return Ok(None);
        }
        transaction.file_options = settings.file_options(options)?;
        transaction
            .settings
            .delta
            .0
            .extend(options.get("userMetadata").map(|text| ("commitInfo.userMetadata".into(), text.into())));
        let replaces = replaces(transaction, request)?;
        let data_change = options.flag("dataChange")?.unwrap_or(true);
        let merges_schema =
            options.flag("mergeSchema")?.map_or_else(|| settings.flag("schema.autoMerge.enabled", false), Ok)?;
        let overwrites_schema = options.flag("overwriteSchema")? == Some(true) && request.mode == SaveMode::Overwrite;
        if overwrites_schema && replaces == Replaces::Partitions {
            let message = "'overwriteSchema' cannot be used in dynamic partition overwrite mode.";
            return Err(Error::invalid(ErrorClass::DELTA_OVERWRITE_SCHEMA_WITH_DYNAMIC_PARTITION_OVERWRITE, message));
        }
        if data_change && replaces != Replaces::Nothing {
            transaction.check_may_remove_rows()?;
        }
        if replaces != Replaces::Everything && !transaction.keeps_files_readable() {
            let message = "A table that is replaced with other columns or partitions cannot keep some of its rows. \
                           Replace all of them, or keep the table's definition.";
            return Err(Error::invalid(ErrorClass::DELTA_METADATA_MISMATCH, message));
        }
        fit_table(
            client,
            transaction,
            request,
            columns,
            overwrites_schema && replaces == Replaces::Everything,
            merges_schema,
        )?;
        if let Replaces::Rows(Selection::Where { sql, alias, .. }) = &replaces {
            check_condition(transaction, sql, alias.as_deref(), &request.condition_columns, data_change)?;
        }
        if !data_change && transaction.changes_definition() {
            return Err(Error::invalid(
                ErrorClass::DELTA_DATA_CHANGE_FALSE,
                "A write with dataChange=false cannot create a table or change its schema.",
            )
            .about(&[&"Change the Delta table schema"]));
        }
        describe(transaction, request, &replaces, overwrites_schema, merges_schema);
        transaction.choose_layout(options)?;
        Ok(Some(Self { replaces, data_change, is_streaming: request.batch.is_some() }))
    }

    /// Stages the new files and removes what they replace. Rows that the engine found are staged already, as `removal`.
    pub fn finish(&self, transaction: &mut Transaction, written: Written, removal: Removal) -> Result<()> {
        match self.replaces {
            Replaces::Everything => drop(transaction.remove_files(&Filter::all(), self.data_change)?),
            Replaces::Partitions if !written.data.is_empty() => {
                let partitions = Some(Arc::new(SamePartitions::new(transaction, &written)?) as _);
                transaction.remove_files(&Filter { predicate: Predicate::Unknown, partitions }, self.data_change)?;
            }
            _ => {}
        }

        transaction.add_written(written, self.data_change);
        let tally = transaction.tally();
        transaction.add_metrics([
            (if self.is_streaming { "numAddedFiles" } else { "numFiles" }, tally.added_files),
            ("numOutputRows", tally.added_rows),
            ("numOutputBytes", tally.added_bytes),
        ]);
        if self.is_streaming {
            transaction.add_metrics([("numRemovedFiles", tally.removed_files)]);
        } else if self.replaces != Replaces::Nothing {
            transaction
                .add_metrics([("numRemovedFiles", tally.removed_files), ("numRemovedBytes", tally.removed_bytes)]);
        }
        if matches!(self.replaces, Replaces::Rows(_)) {
            transaction.add_metrics([
                ("numDeletedRows", removal.deleted.unwrap_or(0) as i64),
                ("numCopiedRows", removal.copied as i64),
                ("numAddedChangeFiles", tally.change_files),
            ]);
        }
        Ok(())
    }
}

/// A condition on more than partitions takes rows out of files, which some writes must not do.
fn check_condition(
    transaction: &Transaction,
    sql: &str,
    alias: Option<&str>,
    paths: &[Vec<String>],
    data_change: bool,
) -> Result<()> {
    let table = transaction.definition()?;
    let is_data = |name: &&String| table.position(name).is_some() && !table.is_partition_column(name);
    let mut columns = paths.iter().filter_map(|path| match &path[..] {
        [first, column, ..] if alias.is_some_and(|alias| same_name(alias, first)) => Some(column),
        _ => path.first(),
    });
    let Some(column) = columns.find(is_data) else { return Ok(()) };
    if !transaction.settings.flag("replaceWhere.dataColumns.enabled", true)? {
        let partitions = table.metadata.partition_columns.join(", ");
        let message = format!("The condition reads {column}, and may only read the partition columns [{partitions}].");
        return Err(
            Error::invalid(ErrorClass::DELTA_NON_PARTITION_COLUMN_REFERENCE, message).about(&[column, &partitions])
        );
    }
    if !data_change {
        let message = format!("With dataChange=false, replaceWhere may only read partition columns, unlike {sql}.");
        return Err(
            Error::invalid(ErrorClass::DELTA_REPLACE_WHERE_WITH_FILTER_DATA_CHANGE_UNSET, message).about(&[&sql])
        );
    }
    Ok(())
}

fn replaces(transaction: &Transaction, request: &WriteRequest) -> Result<Replaces> {
    let options = &request.options;
    let is_dynamic = |options: &Options| match options.get("partitionOverwriteMode") {
        Some(mode) if mode.eq_ignore_ascii_case("dynamic") => Ok(true),
        Some(mode) if !mode.eq_ignore_ascii_case("static") => {
            Err(Options::illegal("partitionOverwriteMode", mode, "'STATIC' or 'DYNAMIC'"))
        }
        _ => Ok(false),
    };
    let columns = |text: &str| property::parse_column_list(text).filter(|columns| !columns.is_empty());
    let using = options
        .get("replaceUsing")
        .map(|text| columns(text).ok_or_else(|| Options::illegal("replaceUsing", text, "a list of columns")));
    let checks_rows = transaction.settings.flag("replaceWhere.constraintCheck.enabled", true)?;
    let (alias, mut selective) = (|| options.get("targetAlias").map(String::from), Vec::new());
    selective.extend(options.get("replaceWhere").map(|sql| Selection::Where {
        sql: sql.into(),
        alias: alias(),
        checks_rows,
    }));
    selective.extend(options.get("replaceOn").map(|sql| Selection::On { sql: sql.into(), alias: alias() }));
    selective.extend(using.transpose()?.map(Selection::Using));
    if request.mode != SaveMode::Overwrite {
        return Ok(Replaces::Nothing);
    }
    if selective.len() > 1 && options.get("replaceWhere").is_some() {
        let message = "replaceWhere cannot be given with replaceOn or replaceUsing.";
        return Err(Error::invalid(ErrorClass::DELTA_OVERWRITE_BY_FILTER_INCOMPATIBLE_REPLACE_ON_OR_USING, message));
    }
    if selective.len() > 1 {
        return Err(Error::invalid(
            ErrorClass::DELTA_INCOMPATIBLE_DATAFRAME_OPTIONS,
            "Only one of replaceOn and replaceUsing can be given.",
        )
        .about(&[&"replaceOn", &"replaceUsing"]));
    }
    if !selective.is_empty() && is_dynamic(options)? {
        let message = "A 'replaceWhere' expression and 'partitionOverwriteMode'='dynamic' cannot both be set in the DataFrameWriter options.";
        return Err(Error::invalid(ErrorClass::DELTA_REPLACE_WHERE_WITH_DYNAMIC_PARTITION_OVERWRITE, message));
    }
    let is_dynamic = is_dynamic(&transaction.settings.with_defaults(options))? && request.batch.is_none();
    if is_dynamic && !transaction.settings.flag("dynamicPartitionOverwrite.enabled", true)? {
        let message =
            "spark.databricks.delta.dynamicPartitionOverwrite.enabled is false, so no overwrite can be dynamic.";
        return Err(Error::invalid(ErrorClass::DELTA_DYNAMIC_PARTITION_OVERWRITE_DISABLED, message));
    }
    let is_partitioned = transaction
        .try_definition()
        .map_or(!request.partition_by.is_empty(), |table| !table.partition_columns.is_empty());

    Ok(match selective.pop() {
        Some(selection) => Replaces::Rows(selection),
        None if is_dynamic && is_partitioned => Replaces::Partitions,
        None => Replaces::Everything,
    })
}

fn describe(
    transaction: &mut Transaction,
    request: &WriteRequest,
    replaces: &Replaces,
    overwrites_schema: bool,
    merges_schema: bool,
) {
    if let Some((query, batch)) = &request.batch {
        let mode = if request.mode == SaveMode::Overwrite { "Complete" } else { "Append" };
        return transaction
            .describe("STREAMING UPDATE", json!({"outputMode": mode, "queryId": query, "epochId": batch.to_string()}));
    }
    let mut parameters = json!({"mode": format!("{:?}", request.mode), "partitionBy": to_json(&request.partition_by)});
    match replaces {
        Replaces::Rows(Selection::Where { sql, .. }) => parameters["predicate"] = json!(sql),
        Replaces::Rows(Selection::On { sql, .. }) => parameters["replaceOnCond"] = json!(sql),
        Replaces::Rows(Selection::Using(_)) => {
            parameters["replaceUsingCols"] =
                json!(format!("({})", request.options.get("replaceUsing").unwrap_or_default()))
        }
        Replaces::Partitions => parameters["isDynamicPartitionOverwrite"] = Json::Bool(true),
        Replaces::Nothing | Replaces::Everything => {}
    }
    for (name, _) in [("canOverwriteSchema", overwrites_schema), ("canMergeSchema", merges_schema)]
        .into_iter()
        .filter(|(_, is_set)| *is_set)
    {
        parameters[name] = Json::Bool(true);
    }
    transaction.describe("WRITE", parameters);
}
