//! The steps of a statement that Spark takes.

use std::sync::Arc;

use bytes::Bytes;
use ochre_core::client::{Found, Insert, Inserted, NewRows, Queries, Selection};
use ochre_core::data::deletion_vector::to_portable;
use ochre_core::protocol::schema::StructType;
use ochre_core::transaction::{Marks, ReadSet};
use ochre_core::{Error, Predicate, Result};
use serde::de::DeserializeOwned;

use crate::wire::{self, Empty, chosen, pack, unpack};
use crate::{encode, handles};

pub struct SparkQueries {
    queries: wire::Queries,
    /// That of the present attempt.
    read_set: Option<wire::Handle>,
}

impl SparkQueries {
    pub fn new(queries: wire::Queries) -> Self {
        Self { queries, read_set: None }
    }
}

impl Drop for SparkQueries {
    fn drop(&mut self) {
        self.read_set.into_iter().for_each(handles::close);
    }
}

fn unpack_all<T: DeserializeOwned, C: FromIterator<T>>(parts: &[Bytes]) -> Result<C> {
    parts.iter().map(|part| unpack(part)).collect()
}

impl Queries for SparkQueries {
    fn begin(&mut self, read_set: &Arc<ReadSet>) -> Result<()> {
        let handle = handles::register(read_set.clone());
        self.read_set.replace(handle).into_iter().for_each(handles::close);
        self.queries.begin(wire::Attempt { read_set: handle, base: read_set.base().map(encode::snapshot) }).map(drop)
    }

    fn describe_rows(&mut self) -> Result<StructType> {
        StructType::parse(&self.queries.describe_rows(Empty {})?.value)
    }

    fn select(&mut self, selection: &Selection) -> Result<()> {
        self.queries.select(encode::selection(selection.clone())).map(drop)
    }

    fn hold_source(&mut self) -> Result<u64> {
        self.queries.hold_source(Empty {})?.value.try_into().map_err(Error::misuse)
    }

    fn summarize_keys(&mut self) -> Result<Option<Predicate>> {
        self.queries
            .summarize_keys(Empty {})?
            .keys
            .map(|keys| unpack_all(&keys.summaries).map(Predicate::Or))
            .transpose()
    }

    fn name_assigned_columns(&mut self) -> Result<Option<Vec<String>>> {
        Ok(Some(self.queries.name_assigned_columns(Empty {})?.values))
    }

    fn may_find_among(&mut self, read_set: &Arc<ReadSet>) -> Result<bool> {
        let handle = handles::register(read_set.clone());
        let answer =
            self.queries.may_find_in(wire::Attempt { read_set: handle, base: read_set.base().map(encode::snapshot) });
        handles::close(handle);
        Ok(answer?.value)
    }

    fn find(&mut self, marks: &Marks, updates: &NewRows) -> Result<Found> {
        use wire::found::SealedValue as Case;
        let found = self.queries.find(wire::FindStep { updates: encode::new_rows(updates)?, marks: pack(marks) })?;
        Ok(match chosen(found.sealed_value)? {
            Case::WholeFiles(wire::WholeFiles { filter }) => Found::WholeFiles(handles::take(filter)?),
            Case::Rows(wire::FoundRows { marks, written }) => {
                Found::Rows { marks: unpack_all(&marks)?, written: unpack_all(&written)? }
            }
        })
    }

    fn insert(&mut self, Insert { rows, matched_sources }: &Insert) -> Result<Inserted> {
        let (rows, matched_sources) =
            (encode::new_rows(rows)?, matched_sources.as_ref().map(|rows| to_portable(rows).into()));
        let wire::Inserted { written, rows, generated } =
            self.queries.insert(wire::InsertStep { rows, matched_sources })?;
        Ok(Inserted { written: unpack_all(&written)?, rows, generated })
    }

    fn skip(&mut self) -> Result<()> {
        self.queries.skip(Empty {}).map(drop)
    }

    fn count_violations(&mut self) -> Result<u64> {
        self.queries.count_violations(Empty {})?.value.try_into().map_err(Error::misuse)
    }

    fn find_range(&mut self, column: &str) -> Result<Option<(i64, i64)>> {
        let range = self.queries.find_range(wire::Text { value: column.into() })?.range;
        Ok(range.map(|wire::Range { lowest, highest }| (lowest, highest)))
    }
}
