//! Searches the files beside a log, and those elsewhere that it names.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::super::vacuum::is_visible;
use super::finding::{Holder, Remedy, Trace};
use super::needle::Needle;
use crate::Result;
use crate::data::deletion_vector;
use crate::protocol::actions::Add;
use crate::protocol::column_mapping::Mode;
use crate::protocol::schema::StructType;
use crate::protocol::{Location, partition, properties as property};
use crate::skipping::Filter;
use crate::snapshot::Snapshot;
use crate::storage::{FileInfo, ParquetFile};

const BATCH_ROWS: usize = 8192;

/// The columns that hold the value in each way.
pub(super) type Holders = BTreeMap<Holder, BTreeSet<String>>;

/// What the log says of a table's data files.
pub(super) struct DataFiles<'a> {
    snapshot: &'a Snapshot,
    physical: StructType,
    pub live: HashMap<Location, Arc<Add>>,
    /// When each was last removed.
    pub removed: HashMap<Location, i64>,
    retention: i64,
}

impl<'a> DataFiles<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Result<Self> {
        let (root, table) = (&snapshot.table.root, snapshot.definition());
        let live = snapshot.files(&Filter::all())?.into_iter().map(|file| (root.resolve(&file.add.path), file.add));
        let mut removed = HashMap::new();
        for removes in snapshot.tombstones() {
            for remove in removes? {
                let last: &mut i64 = removed.entry(root.resolve(&remove.path)).or_default();
                *last = remove.deletion_timestamp.unwrap_or(0).max(*last);
            }
        }
        let retention = table.properties().millis(&property::DELETED_FILE_RETENTION)?;
        Ok(Self { snapshot, physical: table.physical_schema(), live: live.collect(), removed, retention })
    }

    pub fn search(&self, needle: &Needle, file: &Location, size: u64) -> Result<Holders> {
        let (name, add, mut found) = (file.name(), self.live.get(file), Holders::new());
        let holder = match file.relative_to(&self.snapshot.table.root) {
            _ if self.removed.contains_key(file) => Holder::RemovedFile,
            Some(path) if path.starts_with("_change_data/") => Holder::ChangeFile,
            _ => Holder::OtherFile,
        };
        if add.is_some() || holder == Holder::RemovedFile || name.ends_with(".parquet") {
            self.search_rows(needle, (file, size), add.map(Arc::as_ref).ok_or(holder), &mut found)?;
        } else if name.starts_with("patch_") && name.ends_with(".bin") {
            // The compressed new values of a statement that is running or has crashed.
            found.entry(Holder::Unreadable).or_default();
        } else if !(name.starts_with("deletion_vector_") || name.ends_with(".crc"))
            && needle.is_in_file(self.snapshot.table.storage(), file, size)?
        {
            found.entry(holder).or_default();
        }
        for (column, add) in self.snapshot.definition().partition_columns.iter().filter_map(|it| Some((it, add?))) {
            if partition::text(&add.partition_values, column.physical_name()).is_some_and(|it| needle.is_in_logged(it))
            {
                found.entry(Holder::LiveRows).or_default().insert(column.field.name.clone());
            }
        }
        Ok(found)
    }

    /// `live` is the file's action, or else what the file is. It reads the columns as the file has them, one at a time.
    fn search_rows(
        &self,
        needle: &Needle,
        (file, size): (&Location, u64),
        live: Result<&Add, Holder>,
        found: &mut Holders,
    ) -> Result<()> {
        let (table, storage) = (self.snapshot.definition(), self.snapshot.table.storage());
        let parquet = ParquetFile::open(storage, file, size)?;
        let vector = live.ok().and_then(|add| add.deletion_vector.as_deref());
        let hidden = deletion_vector::read(vector, storage, &self.snapshot.table.root)?;
        for field in parquet.schema().fields() {
            let (leaves, position) = (parquet.leaves_under(&[field.name()]), self.physical.position(field.name()));
            let name = position.map_or(field.name(), |at| &table.schema.fields[at].name);
            let mut start = 0;
            for group in parquet.row_groups() {
                self.snapshot.table.log.environment.check_interrupt()?;
                for batch in parquet.read(storage, group, &leaves, None, BATCH_ROWS)? {
                    let values = batch?.column(0).clone();
                    let holding = needle.in_rows(&values, None);
                    let shown = (live.is_ok() && holding.count_set_bits() > 0)
                        .then(|| position.map(|at| needle.in_rows(&values, Some(&self.physical.fields[at].data_type))))
                        .flatten();
                    let holders = holding.set_indices().map(|row| match live {
                        Err(holder) => holder,
                        Ok(_) if hidden.contains(start + row as u64) => Holder::DeletedRows,
                        // Mapped by id, a column under another name may still be the table's.
                        Ok(_)
                            if shown
                                .as_ref()
                                .map_or(table.mapping == Mode::Id && !name.starts_with("col-"), |it| it.value(row)) =>
                        {
                            Holder::LiveRows
                        }
                        Ok(_) => Holder::DroppedColumn,
                    });
                    for holder in holders.collect::<BTreeSet<_>>() {
                        found.entry(holder).or_default().insert(name.clone());
                    }
                    start += values.len() as u64;
                }
            }
        }
        Ok(())
    }

    /// What removes a file that holds the value in this way, and from when on.
    pub fn remedy(&self, file: &Location, info: &FileInfo, holder: Holder) -> (Remedy, Option<i64>) {
        let is_vacuumed = |path: &str| path.split('/').all(|name| is_visible(name, self.snapshot.definition()));
        match (self.live.contains_key(file), file.relative_to(&self.snapshot.table.root)) {
            (true, _) if matches!(holder, Holder::DeletedRows | Holder::DroppedColumn) => (Remedy::Purge, None),
            (true, _) => (Remedy::Delete, None),
            (false, None) => (Remedy::TreatSource, None),
            (false, Some(path)) if is_vacuumed(path) => {
                let unused_since = self.removed.get(file).map_or(info.modified, |time| info.modified.max(*time));
                (Remedy::Vacuum, Some(unused_since.saturating_add(self.retention)))
            }
            (false, Some(_)) => (Remedy::ByHand, None),
        }
    }

    pub fn traces(&self, file: &Location, info: &FileInfo, found: Holders) -> Vec<Trace> {
        let trace = |(holder, columns): (Holder, BTreeSet<String>)| {
            let (remedy, due) = self.remedy(file, info, holder);
            Trace { location: file.clone(), holder, columns: columns.into_iter().collect(), remedy, due }
        };
        found.into_iter().map(trace).collect()
    }
}
