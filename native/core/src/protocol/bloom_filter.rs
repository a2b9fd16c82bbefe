//! The columns for which Ochre's writers keep Parquet's Bloom filters.
//!
//! The wish is in a field's metadata, so that it follows a rename by any engine. Others need not know of it.

use serde_json::json;

use super::schema::{DataType, Field};
use super::{Definition, Options};
use crate::{Error, ErrorClass, Result};

const FALSE_POSITIVES: &str = "ochre.bloomFilter.fpp";
const VALUES: &str = "ochre.bloomFilter.numItems";
const DEFAULT_FALSE_POSITIVES: f64 = 0.01;
/// As many as a row group has rows. A filter shrinks to the values that it got.
const DEFAULT_VALUES: u64 = 1 << 20;
/// These bound a filter's size at 128 MiB.
const MIN_FALSE_POSITIVES: f64 = 1e-6;
const MAX_VALUES: u64 = 1 << 24;

/// The filter that each row group is to have for a column.
#[derive(Clone, Debug, PartialEq)]
pub struct BloomFilter {
    /// The column's physical path.
    pub column: Vec<String>,
    /// The share of absent values that it may take for present.
    pub false_positives: f64,
    /// How many different values a row group has at most.
    pub values: u64,
}

/// Equal floats can have different bits, and so can equal strings under a collation.
fn suits(field: &Field) -> bool {
    let is_unsuited = matches!(field.data_type, DataType::Boolean | DataType::Float | DataType::Double);
    field.data_type.is_primitive() && !is_unsuited && !field.is_collated()
}

fn is_rate(rate: &f64) -> bool {
    (MIN_FALSE_POSITIVES..1.0).contains(rate)
}

impl BloomFilter {
    pub(crate) fn all_of(table: &Definition) -> Vec<Self> {
        if table.schema.find(Self::is_wanted_for).is_none() {
            return Vec::new();
        }
        let columns = table.data_leaves().into_iter().filter(|column| suits(&column.field));
        let filters = columns.filter_map(|column| {
            let metadata = &column.field.metadata;
            let values = metadata.get(VALUES).and_then(|count| count.as_u64()).unwrap_or(DEFAULT_VALUES);
            let false_positives = metadata.get(FALSE_POSITIVES)?.as_f64().filter(is_rate)?;
            Some(Self { false_positives, values: values.clamp(1, MAX_VALUES), column: column.physical })
        });
        filters.collect()
    }

    pub(crate) fn is_wanted_for(field: &Field) -> bool {
        field.metadata.contains_key(FALSE_POSITIVES)
    }

    /// Asks for one, with the options `fpp` and `numItems`.
    pub(crate) fn want_for(field: &mut Field, options: &Options) -> Result<()> {
        let refuse = |message| Err(Error::unsupported(ErrorClass::OCHRE_UNSUPPORTED, message));
        if !suits(field) {
            return refuse(format!(
                "The column {} is {}, and cannot have a Bloom filter.",
                field.name,
                field.data_type.sql()
            ));
        }
        if let Some(name) =
            options.0.keys().find(|name| !["fpp", "numItems"].iter().any(|own| own.eq_ignore_ascii_case(name)))
        {
            return refuse(format!("A Bloom filter has the options fpp and numItems, and no {name}."));
        }
        let illegal = |name, expected| Options::illegal(name, options.get(name).unwrap_or_default(), expected);
        let rate = Some(options.parse("fpp", "a number")?.unwrap_or(DEFAULT_FALSE_POSITIVES)).filter(is_rate);
        let values = Some(options.parse("numItems", "a number")?.unwrap_or(DEFAULT_VALUES)).filter(|count| *count > 0);
        let rate = rate.ok_or_else(|| illegal("fpp", "at least 0.000001 and less than 1"))?;
        let values = values.ok_or_else(|| illegal("numItems", "a positive number"))?;
        field.metadata.extend([(FALSE_POSITIVES.into(), json!(rate)), (VALUES.into(), json!(values))]);
        Ok(())
    }

    pub(crate) fn forget_for(field: &mut Field) {
        field.metadata.retain(|key, _| key != FALSE_POSITIVES && key != VALUES);
    }
}
