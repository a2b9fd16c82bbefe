//! ALTER TABLE: properties, constraints and clustering. Columns are in `alter_columns`.

use serde_json::json;

use super::alter_columns::{self, ColumnChange};
use super::bloom_filters;
use crate::client::Client;
use crate::protocol::actions::Properties;
use crate::protocol::features::Feature;
use crate::protocol::identity::Sequence;
use crate::protocol::properties as property;
use crate::protocol::properties::{CONSTRAINT_PREFIX, FEATURE_PREFIX, canonical_key, strip_prefix};
use crate::protocol::{Definition, Options, to_json};
use crate::skipping::Filter;
use crate::transaction::clustering;
use crate::transaction::{Statements, Transaction};
use crate::{Error, ErrorClass, Result};

/// One change of an ALTER TABLE.
#[derive(Clone, Debug)]
pub enum Alteration {
    /// The key `comment` is the table's description.
    SetProperties {
        /// Each replaces any value that its key has.
        properties: Properties,
    },
    /// Removes properties.
    UnsetProperties {
        /// One that is not set is no error.
        keys: Vec<String>,
    },
    /// Adds, edits, renames or drops columns.
    Columns {
        /// They apply in order.
        changes: Vec<ColumnChange>,
    },
    /// The engine checks the existing rows, within this transaction.
    AddConstraint {
        /// It must differ from the table's others, ignoring case.
        name: String,
        /// The condition that must be true of every row.
        sql: String,
        /// What the error calls the table, if rows break the constraint.
        table_name: String,
    },
    /// Removes a CHECK constraint.
    DropConstraint {
        /// It matches ignoring case.
        name: String,
        /// It is no error if there is none of that name.
        if_exists: bool,
    },
    /// Changes the clustering columns. No file is rewritten until OPTIMIZE.
    ClusterBy {
        /// Their paths, or none to stop clustering.
        columns: Vec<Vec<String>>,
    },
    /// Has new files keep Parquet's Bloom filters.
    CreateBloomFilters {
        /// The path of each, and its options `fpp` and `numItems`.
        columns: Vec<(Vec<String>, Options)>,
    },
    /// Ends that.
    DropBloomFilters {
        /// Their paths, or none for all.
        columns: Vec<Vec<String>>,
    },
    /// Moves an identity column's mark past the values that were inserted explicitly.
    SyncIdentity {
        /// Its name.
        column: String,
    },
}

const COMMENT: &str = "comment";
const LENGTH_CHECK: &str = "__CHAR_VARCHAR_STRING_LENGTH_CHECK__";

/// Stages an alteration.
pub(super) fn alter(client: &Client, transaction: &mut Transaction, alteration: Alteration) -> Result<()> {
    transaction.settings.check_followed_by(Statements::Alter)?;
    let mut draft = transaction.draft()?;
    let configuration = &mut draft.metadata.configuration;
    let constraint_key = |configuration: &Properties, name: &str| {
        configuration
            .keys()
            .find(|key| strip_prefix(key, CONSTRAINT_PREFIX).is_some_and(|own| own.eq_ignore_ascii_case(name)))
            .cloned()
    };
    match alteration {
        Alteration::SetProperties { properties } => {
            let mut properties = transaction.validated(&properties)?;
            if properties.keys().any(|key| strip_prefix(key, CONSTRAINT_PREFIX).is_some()) {
                return Err(Error::invalid(
                    ErrorClass::DELTA_ADD_CONSTRAINTS,
                    "Please use ALTER TABLE ADD CONSTRAINT to add CHECK constraints.",
                ));
            }
            check_may_be_set(&properties, transaction.definition()?)?;
            transaction.describe("SET TBLPROPERTIES", json!({"properties": to_json(&properties)}));
            draft.metadata.description = properties.shift_remove(COMMENT).or(draft.metadata.description);
            configuration.extend(properties);
        }
        Alteration::UnsetProperties { keys } => {
            let keys: Vec<&str> = keys.iter().map(|key| canonical_key(key)).collect();
            transaction.describe("UNSET TBLPROPERTIES", json!({"properties": to_json(&keys), "ifExists": true}));
            draft.metadata.description.take_if(|_| keys.contains(&COMMENT));
            configuration.retain(|key, _| !keys.contains(&key.as_str()));
        }
        Alteration::Columns { changes } => {
            let dependencies = client.dependencies(transaction.definition()?)?;
            alter_columns::apply(transaction, &mut draft, changes, &dependencies)?
        }
        Alteration::AddConstraint { name, sql, .. } => {
            if name.eq_ignore_ascii_case(LENGTH_CHECK) {
                let message = format!("The name {name} is reserved for the limits of CHAR and VARCHAR columns.");
                return Err(Error::invalid(ErrorClass::DELTA_INVALID_CONSTRAINT_NAME, message).about(&[&name]));
            }
            if let Some(key) = constraint_key(configuration, &name) {
                let message = format!("Constraint '{name}' already exists ({}). Drop it first.", configuration[&key]);
                return Err(Error::invalid(ErrorClass::DELTA_CONSTRAINT_ALREADY_EXISTS, message)
                    .about(&[&name, &configuration[&key]]));
            }
            transaction.describe("ADD CONSTRAINT", json!({"name": name, "expr": sql}));
            // Rows that arrive meanwhile were not checked, whatever the engine's own query skips.
            transaction.record_read(Filter::all());
            configuration.insert(format!("{CONSTRAINT_PREFIX}{}", name.to_lowercase()), sql);
        }
        Alteration::DropConstraint { name, if_exists } => {
            let sql = constraint_key(configuration, &name).and_then(|key| configuration.shift_remove(&key));
            let mut parameters = json!({"name": name, "existed": sql.is_some().to_string()});
            match sql {
                Some(sql) => parameters["expr"] = json!(sql),
                None if if_exists || transaction.settings.flag("constraints.assumesDropIfExists.enabled", false)? => {}
                None => {
                    return Err(Error::invalid(
                        ErrorClass::DELTA_CONSTRAINT_DOES_NOT_EXIST,
                        format!("Cannot drop nonexistent constraint {name}."),
                    )
                    .about(&[&name, &transaction.table.root]));
                }
            }
            transaction.describe("DROP CONSTRAINT", parameters);
        }
        Alteration::ClusterBy { columns } => return clustering::alter(transaction, &columns),
        Alteration::CreateBloomFilters { columns } => bloom_filters::create(transaction, &mut draft, &columns)?,
        Alteration::DropBloomFilters { columns } => bloom_filters::drop(transaction, &mut draft, &columns)?,
        Alteration::SyncIdentity { column } => {
            let position =
                draft.schema.position(&column).filter(|at| Sequence::of(&draft.schema.fields[*at]).is_some());
            let not_identity = || {
                Error::invalid(
                    ErrorClass::DELTA_IDENTITY_COLUMNS_ALTER_NON_IDENTITY_COLUMN,
                    format!("{column} is not an identity column."),
                )
            };
            let field = &draft.schema.fields[position.ok_or_else(not_identity)?];
            transaction.describe("CHANGE COLUMN", json!({"column": to_json(&field.to_json_value())}));
            transaction.set_tag("delta.identity.schemaUpdate", true);
        }
    }
    transaction.define(draft)?;
    clustering::check_statistics_stay(transaction)
}

/// Stages the mark of an identity column that holds values in this range.
pub(super) fn sync_identity(transaction: &mut Transaction, column: &str, range: (i64, i64)) -> Result<()> {
    let mut draft = transaction.draft()?;
    draft.schema.position(column).map(|at| Sequence::cover(&mut draft.schema.fields[at], range)).transpose()?;
    transaction.define(draft)
}

fn check_may_be_set(properties: &Properties, table: &Definition) -> Result<()> {
    let mut features = properties.keys().filter_map(|key| Feature::from_name(strip_prefix(key, FEATURE_PREFIX)?));
    if features.any(|feature| feature == Feature::Clustering) && !table.supports(Feature::Clustering) {
        let message = "A table takes the clustering feature through ALTER TABLE … CLUSTER BY.";
        return Err(Error::invalid(ErrorClass::DELTA_ALTER_TABLE_SET_CLUSTERING_TABLE_FEATURE_NOT_ALLOWED, message)
            .about(&[&"clustering"]));
    }
    let key = property::COLUMN_MAPPING_MAX_ID.key;
    match properties.contains_key(key) {
        true => Err(Error::unsupported(
            ErrorClass::DELTA_CANNOT_MODIFY_TABLE_PROPERTY,
            format!("{key} is the table's own to keep."),
        )
        .about(&[&key])),
        false => Ok(()),
    }
}
