//! Small values that many requests have.

use ochre_core::Result;
use ochre_core::data::{Reading, Writing};
use ochre_core::skipping::TopRows;
use ochre_core::snapshot::AsOf;
use ochre_core::transaction::Settings;

use crate::wire::{self, chosen};

pub fn map<M: FromIterator<(String, String)>>(entries: Vec<wire::Entry>) -> M {
    entries.into_iter().map(|wire::Entry { key, value }| (key, value)).collect()
}

pub fn paths(columns: Vec<wire::ColumnPath>) -> Vec<Vec<String>> {
    columns.into_iter().map(|column| column.names).collect()
}

pub fn as_of(point: wire::AsOf) -> Result<AsOf> {
    use wire::as_of::SealedValue as Case;
    Ok(match chosen(point.sealed_value)? {
        Case::Version(wire::AtVersion { version }) => AsOf::Version(version),
        Case::Time(wire::AtTime { millis }) => AsOf::Timestamp(millis),
    })
}

pub fn top_rows(wire::TopRows { column, is_descending, nulls_first, rows }: wire::TopRows) -> TopRows {
    TopRows { column, is_descending, nulls_first, rows }
}

pub fn reading(reading: wire::Reading, time_zone: String) -> Reading {
    let wire::Reading { by_engine, doubts_calendar, doubts_int96_calendar, shifts_int96 } = reading;
    Reading { by_engine, doubts_calendar, doubts_int96_calendar, shifts_int96, time_zone }
}

pub fn settings(settings: wire::Settings) -> Settings {
    let wire::Settings {
        delta,
        default_options,
        parquet,
        reading,
        writing,
        log_stores,
        engine,
        time_zone,
        max_reruns,
        sets_positions_aside,
        previews_widening,
        updates_whole_rows,
        conflicts_by_file,
    } = settings;
    let reading = self::reading(reading, time_zone.clone());
    let wire::Writing {
        by_engine,
        moves_old_times,
        refuses_old_dates,
        refuses_old_timestamps,
        has_other_timestamps,
        has_legacy_layout,
        annotates_variants,
        needs_ascii_names,
        encodes_all,
    } = writing;
    let writing = Writing {
        by_engine,
        moves_old_times,
        refuses_old_dates,
        refuses_old_timestamps,
        has_other_timestamps,
        has_legacy_layout,
        annotates_variants,
        needs_ascii_names,
        encodes_all,
        unknown_setting: None,
    };
    let (delta, default_options, parquet, log_stores) =
        (map(delta), map(default_options), map(parquet), map(log_stores));
    Settings {
        delta,
        default_options,
        parquet,
        reading,
        writing,
        log_stores,
        engine,
        time_zone,
        max_reruns,
        sets_positions_aside,
        previews_widening,
        updates_whole_rows,
        conflicts_by_file,
    }
}
