//! The order of an ALTER TABLE.

use super::alter::{Alteration, alter, sync_identity};
use super::before_alter::before_alter;
use crate::client::{Client, Queries};
use crate::protocol::actions::Properties;
use crate::skipping::Filter;
use crate::{Error, ErrorClass, Result};

/// Commits the alterations together, after whatever the table's files need first. `queries` checks the
/// rows for a new constraint or an identity column. Other alterations take [`NoQueries`](crate::client::NoQueries).
pub fn alter_table(client: &Client, alterations: Vec<Alteration>, queries: &mut dyn Queries) -> Result<()> {
    let (mut set, mut unset) = (Properties::new(), Vec::new());
    for alteration in &alterations {
        match alteration {
            Alteration::SetProperties { properties } => set.extend(properties.clone()),
            Alteration::UnsetProperties { keys } => unset.extend(keys.iter().cloned()),
            _ => {}
        }
    }
    if before_alter(client, &set, &unset)? && alterations.len() == 1 {
        return Ok(());
    }
    let mut transaction = client.begin()?;
    queries.begin(transaction.read_set())?;
    for alteration in alterations {
        // It is staged first, so that what is wrong with it is said before any query runs.
        alter(client, &mut transaction, alteration.clone())?;
        match alteration {
            Alteration::AddConstraint { sql, table_name, .. } => {
                let count = queries.count_violations()?;
                if count > 0 {
                    let message = format!("{count} rows in {table_name} violate the new CHECK constraint ({sql})");
                    let error = Error::invalid(ErrorClass::DELTA_NEW_CHECK_CONSTRAINT_VIOLATION, message);
                    return Err(error.about(&[&count, &table_name, &sql]));
                }
            }
            Alteration::SyncIdentity { column } => {
                transaction.record_read(Filter::all());
                queries
                    .find_range(&column)?
                    .map(|range| sync_identity(&mut transaction, &column, range))
                    .transpose()?;
            }
            _ => {}
        }
    }
    client.commit(transaction).map(drop)
}
