//! What an engine must compute and check for each row that it writes. The rules are SQL, which only
//! the engine can evaluate. NOT NULL is not among them: the file writer enforces it.

use serde_json::Value as Json;

pub use super::identity::Identity;
use super::identity::Sequence;
use super::quoted_columns::in_spark_dialect;
use crate::protocol::features::{Feature, marker};
use crate::protocol::schema::{StructType, quote_path};
use crate::protocol::{Definition, column_mapping};
use crate::{Error, ErrorClass, Result};

/// The rules of one table.
#[derive(Debug)]
pub struct RowRules {
    /// Each must be true, not false and not null, of every row.
    pub checks: Vec<Check>,
    /// What a column gets when a write leaves it out. Other columns get null.
    pub fills: Vec<Fill>,
}

/// A CHECK constraint or an invariant.
#[derive(Debug)]
pub struct Check {
    /// What an error calls it.
    pub name: String,
    /// Its condition, in Spark's dialect.
    pub sql: String,
}

/// How one column gets its value.
#[derive(Debug, Default)]
pub struct Fill {
    /// Its logical name.
    pub column: String,
    /// Computed from the row, and again whenever the row is updated.
    pub generated: Option<String>,
    /// The SQL of its default.
    pub default: Option<String>,
    /// The sequence that numbers it.
    pub identity: Option<Identity>,
}

impl RowRules {
    /// Fails if there is any. `what` is the plural of what is being added to the table.
    pub(crate) fn check_need_no_engine(&self, what: &str) -> Result<()> {
        let check = self.checks.first().map(|check| format!("the constraint {}", check.name));
        let fill = self.fills.first().map(|fill| format!("the generated, identity or default column {}", fill.column));
        check.or(fill).map_or(Ok(()), |rule| {
            let message = format!("{what} cannot be added to this table: only a SQL engine can uphold {rule}.");
            Err(Error::unsupported(ErrorClass::OCHRE_UNSUPPORTED, message))
        })
    }

    /// Collects them from the table's properties and the metadata of its columns.
    pub fn of(table: &Definition) -> Result<Self> {
        let constraints = table
            .properties()
            .constraints()
            .map(|(name, sql)| Check { name: name.into(), sql: in_spark_dialect(sql, &table.schema) });
        let mut checks: Vec<Check> = constraints.collect();
        let mut invariants = Vec::new();
        table.schema.visit(&mut |path, field| {
            invariants.extend(field.metadata_text(marker::INVARIANT).map(|json| (quote_path(path), json)))
        });
        for (column, text) in invariants {
            let parsed: Json = serde_json::from_str(text).unwrap_or_default();
            let unreadable = || {
                Error::unsupported(
                    ErrorClass::DELTA_UNRECOGNIZED_INVARIANT,
                    format!("The invariant of {column} is not understood: {text}"),
                )
            };
            checks.push(Check {
                sql: parsed["expression"]["expression"].as_str().ok_or_else(unreadable)?.into(),
                name: column,
            });
        }
        let mut fills = Vec::new();
        for field in &table.schema.fields {
            let default = field.metadata_text(marker::DEFAULT).filter(|_| table.supports(Feature::AllowColumnDefaults));
            let fill = Fill {
                column: field.name.clone(),
                generated: table.generation_expression(field).map(String::from),
                default: default.map(String::from),
                identity: Sequence::of(field)
                    .filter(|_| table.is_identity(field))
                    .map(|sequence| sequence.identity(field))
                    .transpose()?,
            };
            fills.extend(
                (fill.generated.is_some() || fill.default.is_some() || fill.identity.is_some()).then_some(fill),
            );
        }
        Ok(Self { checks, fills })
    }
}

/// Removes what belongs to the table that columns were selected from, not to the columns.
pub(crate) fn without_table_metadata(mut schema: StructType) -> StructType {
    column_mapping::strip(&mut schema);
    let belongs_to_table = |key: &str| {
        key.starts_with("delta.identity.")
            || [marker::GENERATION_EXPRESSION, marker::TYPE_CHANGES, marker::DEFAULT, "EXISTS_DEFAULT"].contains(&key)
    };
    schema.visit_mut(&mut |field| field.metadata.retain(|key, _| !belongs_to_table(key)));
    schema
}
