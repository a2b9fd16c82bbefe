//! Row ids: each new file takes the next free range, at the moment of its commit.

use serde_json::json;

use crate::protocol::actions::{Add, DomainMetadata};
use crate::protocol::row_tracking::{ROW_TRACKING_DOMAIN, highest_row_id};
use crate::skipping::statistics;
use crate::snapshot::Snapshot;
use crate::{Error, ErrorClass, Result};

/// Numbers the files that have no ids yet, and returns the domain's new value if the mark moved.
pub(super) fn assign(adds: &mut [Add], latest: Option<&Snapshot>, version: i64) -> Result<Option<DomainMetadata>> {
    let recorded = highest_row_id(latest.and_then(|latest| latest.domain(ROW_TRACKING_DOMAIN)))?;
    let rows = |add: &Add| {
        add.stats.as_ref().and_then(|stats| statistics::row_count(stats.as_bytes())).ok_or_else(|| {
            Error::invalid(
                ErrorClass::DELTA_ROW_ID_ASSIGNMENT_WITHOUT_STATS,
                format!("Row ids need a row count, and {} has none.", add.path),
            )
        })
    };
    // A clone brings files with their ids, which the mark must cover first.
    let mut mark = adds.iter().filter_map(|add| Some(add.base_row_id? + rows(add).ok()? - 1)).fold(recorded, i64::max);
    for add in adds {
        if add.base_row_id.is_none() {
            add.base_row_id = Some(mark + 1);
            mark = mark.saturating_add(rows(add)?);
        }
        add.default_row_commit_version.get_or_insert(version);
    }
    let configuration = json!({"rowIdHighWaterMark": mark}).to_string();
    Ok((mark != recorded).then(|| DomainMetadata { domain: ROW_TRACKING_DOMAIN.into(), configuration, removed: false }))
}
