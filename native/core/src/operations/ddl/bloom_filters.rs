//! CREATE BLOOMFILTER INDEX and its DROP. No file is rewritten.

use serde_json::json;

use crate::protocol::bloom_filter::BloomFilter;
use crate::protocol::schema::{DataType, Field, StructType, quote_path};
use crate::protocol::{Definition, Options, to_json};
use crate::transaction::{Draft, Transaction};
use crate::{Error, ErrorClass, Result};

/// The field at a path through structs.
fn field_at<'a>(schema: &'a mut StructType, table: &Definition, path: &[String]) -> Result<&'a mut Field> {
    fn descend<'a>(schema: &'a mut StructType, path: &[String]) -> Option<&'a mut Field> {
        let (name, rest) = path.split_first()?;
        let field = schema.position(name).map(|at| &mut schema.fields[at])?;
        if rest.is_empty() {
            return Some(field);
        }
        let DataType::Struct(inner) = &mut field.data_type else { return None };
        descend(inner, rest)
    }
    let column = table.require_column(path)?;
    if table.is_partition_column(&column.logical[0]) {
        let message = format!("The partition column {} needs no Bloom filter.", quote_path(path));
        return Err(Error::unsupported(ErrorClass::OCHRE_UNSUPPORTED, message));
    }
    descend(schema, path).ok_or_else(|| Error::misuse("A column is not in the draft."))
}

pub(super) fn create(
    transaction: &mut Transaction,
    draft: &mut Draft,
    columns: &[(Vec<String>, Options)],
) -> Result<()> {
    for (path, options) in columns {
        BloomFilter::want_for(field_at(&mut draft.schema, transaction.definition()?, path)?, options)?;
    }
    let names: Vec<String> = columns.iter().map(|(path, _)| quote_path(path)).collect();
    transaction.describe("CREATE BLOOMFILTER INDEX", json!({"columns": to_json(&names)}));
    Ok(())
}

/// With no `columns`, of all.
pub(super) fn drop(transaction: &mut Transaction, draft: &mut Draft, columns: &[Vec<String>]) -> Result<()> {
    for path in columns {
        BloomFilter::forget_for(field_at(&mut draft.schema, transaction.definition()?, path)?);
    }
    if columns.is_empty() {
        draft.schema.visit_mut(&mut BloomFilter::forget_for);
    }
    let names: Vec<String> = columns.iter().map(|path| quote_path(path)).collect();
    transaction.describe("DROP BLOOMFILTER INDEX", json!({"columns": to_json(&names)}));
    Ok(())
}
