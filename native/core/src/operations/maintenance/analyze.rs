//! ANALYZE TABLE … COMPUTE DELTA STATISTICS: renews the statistics of live files, and rewrites none.

use serde_json::json;

use crate::client::Client;
use crate::jobs::files::Remeasure;
use crate::protocol::actions::Add;
use crate::skipping::Filter;
use crate::{Error, ErrorClass, Result};

/// Gives each file the statistics that a writer would record for it now. Returns how many files' have changed.
pub fn compute_statistics(client: &Client) -> Result<u64> {
    client.rerunning(|mut transaction| {
        if transaction.file_options.skip_statistics {
            let message = "This session records no statistics, because it encrypts files or has \
                           spark.databricks.delta.stats.collect set to false.";
            return Err(Error::unsupported(ErrorClass::OCHRE_UNSUPPORTED, message));
        }
        let snapshot = transaction.snapshot()?.clone();
        let files = snapshot.with_statistics(&snapshot.files(&Filter::all())?)?;
        let steps = files.iter().map(|add| Remeasure(Add { stats: None, ..add.clone() })).collect();
        let mut renewed = client.jobs().run("Computing statistics", &client.jobs().rewriting(&transaction)?, steps)?;
        let mut old = files.iter();
        renewed.retain(|new| old.next().is_some_and(|old| old.stats != new.stats || old.tags != new.tags));
        let count = renewed.len();
        if count > 0 {
            renewed.into_iter().for_each(|add| transaction.add_again(Add { data_change: false, ..add }));
            transaction.describe("COMPUTE STATS", json!({"predicate": "[]"}));
            transaction.add_metrics([("numFilesUpdated", count as i64)]);
            client.commit(transaction)?;
        }
        Ok(count as u64)
    })
}
