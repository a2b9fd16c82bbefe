//! Searches every file of a log.

use std::collections::{BTreeSet, HashMap};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType as Arrow;
use serde_json::Value as Json;

use super::finding::{Holder, Remedy, Trace};
use super::needle::Needle;
use crate::Result;
use crate::log::{DAY_MILLIS, Listing, names};
use crate::protocol::{Location, decode_path, from_json, properties as property};
use crate::snapshot::{History, Snapshot};
use crate::storage::ParquetFile;

/// Deeper JSON is searched as text.
const MAX_JSON_DEPTH: usize = 512;
const BATCH_ROWS: usize = 8192;

/// Which holder the values below a key belong to, given that of the key above. Counts, sizes and ids have none.
fn holder_below(key: &str, above: Option<Holder>) -> Option<Holder> {
    above.or(match key {
        "minValues" | "maxValues" => Some(Holder::Statistics),
        "partitionValues" | "partitionValues_parsed" => Some(Holder::PartitionValues),
        "operationParameters" | "userMetadata" | "userName" | "userId" | "appId" => Some(Holder::History),
        "configuration" | "description" | "schemaString" => Some(Holder::Definition),
        _ => None,
    })
}

struct Search<'a> {
    needle: &'a Needle,
    found: BTreeSet<Holder>,
}

impl Search<'_> {
    fn note(&mut self, holder: Option<Holder>, holds: impl FnOnce(&Needle) -> bool) {
        self.found.extend(holder.filter(|_| holds(self.needle)));
    }

    fn text(&mut self, key: &str, holder: Option<Holder>, text: &str) {
        if key == "path" && holder.is_none() {
            // The log escapes a path whose directories are escaped already.
            let directories = text.rsplit_once('/').map_or("", |(directories, _)| directories);
            self.note(Some(Holder::PartitionValues), |it| it.is_in(decode_path(&decode_path(directories)).as_bytes()));
        }
        let is_value = matches!(holder, Some(Holder::Statistics | Holder::PartitionValues));
        // Statistics, schemas and lists of conditions are JSON inside a string.
        match (!is_value && text.starts_with(['{', '['])).then(|| from_json(text.as_bytes(), MAX_JSON_DEPTH)) {
            Some(Ok(inner)) => self.json(key, holder, &inner),
            _ if key == "stats" => self.note(holder.or(Some(Holder::Statistics)), |it| it.is_in_logged(text)),
            _ => self.note(holder, |it| it.is_in_logged(text)),
        }
    }

    fn json(&mut self, key: &str, holder: Option<Holder>, json: &Json) {
        match json {
            // Below these are the names of columns, which may be spelled like any key.
            Json::Object(_) if key == "nullCount" && holder.is_none() => {}
            Json::Object(parts) => parts.iter().for_each(|(key, part)| self.json(key, holder_below(key, holder), part)),
            Json::Array(parts) => parts.iter().for_each(|part| self.json(key, holder, part)),
            Json::String(text) => self.text(key, holder, text),
            Json::Number(number) if holder == Some(Holder::Statistics) => {
                self.note(holder, |it| it.is_number(&number.to_string()));
            }
            _ => {}
        }
    }

    fn array(&mut self, key: &str, holder: Option<Holder>, array: &ArrayRef) {
        match array.data_type() {
            Arrow::Struct(_) if key == "nullCount" && holder.is_none() => {}
            Arrow::Struct(fields) => {
                for (field, part) in fields.iter().zip(array.as_struct().columns()) {
                    self.array(field.name(), holder_below(field.name(), holder), part);
                }
            }
            Arrow::List(_) => self.array(key, holder, array.as_list::<i32>().values()),
            Arrow::Map(..) => self.array(key, holder, array.as_map().values()),
            Arrow::Binary => {
                let texts = array.as_binary::<i32>().iter().flatten();
                texts.for_each(|text| self.text(key, holder, &String::from_utf8_lossy(text)));
            }
            _ => self.note(holder, |it| it.in_leaf(array).count_set_bits() > 0),
        }
    }
}

/// A log's files, and when cleanup may take each.
pub(super) struct LogFiles<'a> {
    snapshot: &'a Snapshot,
    history: History,
    /// The newest checkpoint that names each sidecar.
    sidecars: HashMap<String, i64>,
}

impl<'a> LogFiles<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Result<Self> {
        let (log, mut sidecars) = (&snapshot.table.log, HashMap::new());
        if !log.storage.list(&log.file(names::SIDECAR_DIRECTORY), "")?.is_empty() {
            for checkpoint in Listing::new(log.all_files()?).checkpoints.iter().rev() {
                let named = log
                    .sidecars_of(checkpoint)
                    .or_else(|error| if error.is_damage() { Ok(Vec::new()) } else { Err(error) });
                sidecars.extend(named?.into_iter().map(|name| (name, checkpoint.version)));
            }
        }
        Ok(Self { snapshot, history: snapshot.history()?, sidecars })
    }

    pub fn search(&self, needle: &Needle, file: &Location, size: u64) -> Result<BTreeSet<Holder>> {
        let (storage, mut search) = (self.snapshot.table.storage(), Search { needle, found: BTreeSet::new() });
        if file.name().ends_with(".parquet") {
            let parquet = ParquetFile::open(storage, file, size)?;
            let leaves = Vec::from_iter(0..parquet.leaves().len());
            for group in parquet.row_groups() {
                for batch in parquet.read(storage, group, &leaves, None, BATCH_ROWS)? {
                    batch?.columns().iter().for_each(|action| search.array("", None, action));
                }
            }
        } else {
            for line in storage.read(file)?.split(|byte| *byte == b'\n') {
                match from_json(line, MAX_JSON_DEPTH) {
                    Ok(action) => search.json("", None, &action),
                    Err(_) => search.note(Some(Holder::OtherFile), |it| it.is_in(line)),
                }
            }
        }
        Ok(search.found)
    }

    pub fn trace(&self, file: &Location, holder: Holder) -> Result<Trace> {
        let properties = self.snapshot.definition().properties();
        let version = names::parse(file.name()).map(|(version, _)| version);
        let is_sidecar = file.parent().name() == names::SIDECAR_DIRECTORY;
        let (remedy, due) = match version.filter(|_| !is_sidecar).or(self.sidecars.get(file.name()).copied()) {
            None if is_sidecar || file.name() == names::LAST_CHECKPOINT => (Remedy::CleanLog, None),
            None => (Remedy::ByHand, None),
            Some(_) if !properties.flag(&property::ENABLE_LOG_CLEANUP) => (Remedy::AllowLogCleanup, None),
            // A version's files go once the next one was current at the cutoff, which is a midnight.
            Some(version) => match self.history.versions().find(|next| *next > version) {
                None => (Remedy::CommitAndCleanLog, None),
                Some(next) => {
                    let superseded = self.history.time_of(next)?;
                    let midnight = superseded.saturating_add((-superseded).rem_euclid(DAY_MILLIS));
                    (Remedy::CleanLog, Some(midnight.saturating_add(properties.millis(&property::LOG_RETENTION)?)))
                }
            },
        };
        Ok(Trace { location: file.clone(), holder, columns: Vec::new(), remedy, due })
    }
}
