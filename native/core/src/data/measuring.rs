//! The statistics of a file that exists, as a writer would record them today.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::file_reader::FileReader;
use super::file_writer::{count_nulls, file_stats};
use super::footer::Footer;
use super::layout::Layout;
use super::parquet_writer::{ParquetWriter, WriterSettings};
use super::{Codec, Tuning};
use crate::protocol::actions::Add;
use crate::protocol::schema::DataType;
use crate::skipping::statistics::{row_count, widened_for_deletes};
use crate::skipping::{EXACT_BOUNDS_TAG, needs_exact_tag};
use crate::{ErrorKind, Result};

/// The same file with new statistics: those of its footer where they are whole, and otherwise of its rows.
pub(crate) fn measured(layout: &Arc<Layout>, mut add: Add) -> Result<Add> {
    let of_footer = match Footer::open(layout, &add) {
        Err(error) if error.kind == ErrorKind::Corrupt => None,
        footer => footer?.whole_statistics(),
    };
    let (stats, is_exact) = of_footer.map_or_else(|| of_rows(layout, &add), |stats| Ok((stats, false)))?;
    // They cover the deleted rows too.
    let rows = row_count(stats.as_bytes()).filter(|_| add.deletion_vector.is_some());
    add.stats = Some(rows.map_or_else(|| stats.clone(), |rows| widened_for_deletes(Some(&stats), rows, rows)));
    if is_exact {
        add.tags.get_or_insert_default().insert(EXACT_BOUNDS_TAG.into(), Some("true".into()));
    }
    Ok(add)
}

/// With whether they need [`EXACT_BOUNDS_TAG`], and deserve it.
fn of_rows(layout: &Arc<Layout>, add: &Add) -> Result<(String, bool)> {
    let reader =
        FileReader::open(layout, add)?.decoding_only(layout.stats.iter().map(|(column, _)| &column.physical[0]));
    let (rows, all, is_read_by_core) =
        (reader.rows(), reader.positions_without(&Default::default()), reader.is_read_by_core());
    // The encoder finds the bounds, as it does for a new file. What it encodes is thrown away.
    let settings = WriterSettings {
        codec: Codec::None,
        plain_leaves: vec![true; layout.leaves],
        tuning: Tuning::default(),
        bloom_filters: Vec::new(),
        ..layout.settings(&RecordBatch::new_empty(layout.stored_arrow.clone()))
    };
    let (location, schemas) = (layout.target.root.resolve(&add.path), (&layout.stored, layout.stored_arrow.clone()));
    let mut encoder = ParquetWriter::new(None, location, schemas, settings, layout.page_room.clone())?;
    let mut null_counts = vec![0; layout.stats.len()];
    for batch in reader.read(all)? {
        let (batch, _) = batch?;
        count_nulls(layout, &batch, &mut null_counts);
        encoder.write(&layout.stored_columns(&batch)?)?;
        if encoder.encoded_bytes() > layout.target.share_of_memory(4) {
            encoder.end_row_group()?;
        }
    }
    let stats = file_stats(layout, rows, &encoder.close()?.leaves, &null_counts);
    let doubted = stats
        .columns
        .iter()
        .filter(|(column, seen)| seen.min.iter().chain(&seen.max).any(|end| needs_exact_tag(column.data_type(), end)));
    let doubted: Vec<&DataType> = doubted.map(|(column, _)| column.data_type()).collect();
    // Another session may read a foreign file's old times in another calendar.
    let has_old_times = doubted.iter().any(|data_type| matches!(data_type, DataType::Date | DataType::Timestamp));
    Ok((stats.to_json(), is_read_by_core && !doubted.is_empty() && !has_old_times))
}
