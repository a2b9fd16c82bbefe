//! Tests that pass a given set of partitions, and the one spelling of a partition's value.

use std::collections::HashSet;
use std::sync::Arc;

use crate::Result;
use crate::data::Written;
use crate::environment::Environment;
use crate::protocol::Definition;
use crate::protocol::actions::PartitionValues;
use crate::protocol::schema::DataType;

use crate::skipping::{Filter, PartitionTest, PartitionTuple};
use crate::transaction::Transaction;

/// A value as Ochre writes it in the log, or `None` if it is none of this type. A timestamp that
/// has no zone is taken to be in `zone`.
pub(crate) fn respell(
    environment: &Environment,
    zone: &str,
    data_type: &DataType,
    text: &str,
) -> Result<Option<String>> {
    Ok(environment.partition_value(data_type, text, zone)?.and_then(|value| value.format(data_type)))
}

/// Passes just these partitions, spelled just so.
pub(crate) struct Among(HashSet<PartitionTuple>);

impl Among {
    pub fn filter<'a>(table: &Definition, partitions: impl IntoIterator<Item = &'a Arc<PartitionValues>>) -> Filter {
        let among = Self(partitions.into_iter().map(|values| table.partition_tuple(values)).collect());
        Filter { partitions: Some(Arc::new(among)), ..Filter::all() }
    }
}

impl PartitionTest for Among {
    fn matches(&self, partitions: &[PartitionTuple]) -> Result<Vec<bool>> {
        Ok(partitions.iter().map(|partition| self.0.contains(partition)).collect())
    }
}

/// The partitions that some files are in. One value has many spellings, so values are compared.
pub(crate) struct SamePartitions {
    table: Arc<Definition>,
    environment: Arc<Environment>,
    time_zone: String,
    wanted: HashSet<PartitionTuple>,
}

impl SamePartitions {
    pub fn new(transaction: &Transaction, written: &Written) -> Result<Self> {
        let (table, environment) = (transaction.definition()?.clone(), transaction.table.log.environment.clone());
        let mut test =
            Self { table, environment, time_zone: transaction.settings.time_zone.clone(), wanted: HashSet::new() };
        test.wanted = written
            .data
            .iter()
            .map(|file| test.respelled(&test.table.partition_tuple(&file.add.partition_values)))
            .collect::<Result<_>>()?;
        Ok(test)
    }

    fn respelled(&self, partition: &PartitionTuple) -> Result<PartitionTuple> {
        let own_spelling = |data_type: &DataType, text: &String| {
            let respelled = respell(&self.environment, &self.time_zone, data_type, text)?;
            Ok(respelled.unwrap_or_else(|| text.clone()))
        };
        let columns = self.table.partition_columns.iter().zip(partition);
        columns
            .map(|(column, text)| text.as_ref().map(|text| own_spelling(column.data_type(), text)).transpose())
            .collect()
    }
}

impl PartitionTest for SamePartitions {
    fn matches(&self, partitions: &[PartitionTuple]) -> Result<Vec<bool>> {
        partitions.iter().map(|partition| Ok(self.wanted.contains(&self.respelled(partition)?))).collect()
    }
}
