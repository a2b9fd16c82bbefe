//! Moves the marks of identity columns past the values that a write gave out.

use super::Transaction;
use crate::Result;
use crate::data::Written;
use crate::protocol::identity::Sequence;

/// Stages the marks of the identity columns in `generated`, whose values the engine made up.
pub(crate) fn record_identity_values(
    transaction: &mut Transaction,
    generated: &[String],
    written: &Written,
) -> Result<()> {
    if generated.is_empty() || written.identity_ranges.is_empty() {
        return Ok(());
    }
    let is_only_change = !transaction.changes_definition();
    let mut draft = transaction.draft()?;
    for field in draft.schema.fields.iter_mut().filter(|field| generated.contains(&field.name)) {
        let name = field.name.clone();
        written
            .identity_ranges
            .iter()
            .filter(|(column, _)| *column == name)
            .try_for_each(|(_, range)| Sequence::cover(field, *range))?;
    }
    if is_only_change {
        transaction.set_tag("delta.identity.schemaUpdate", true);
    }
    transaction.define(draft)
}
