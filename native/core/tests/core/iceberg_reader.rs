//! Follows Iceberg metadata down to its files, sharing no code with the core.

use std::collections::BTreeMap;

use apache_avro::Reader;
use ochre_core::Result;
use ochre_core::protocol::Location;
use ochre_core::skipping::Filter;
use ochre_core::snapshot::Snapshot;
use ochre_core::storage::Storage;
use serde_json::Value as Json;

use crate::memory::root;

/// How many of each data file's rows are deleted.
pub type Files = BTreeMap<String, i64>;

pub fn of_delta(snapshot: &Snapshot) -> Result<Files> {
    let files = snapshot.files(&Filter::all())?.into_iter();
    Ok(files.map(|file| (root().resolve(&file.add.path).to_string(), file.add.deleted_rows())).collect())
}

pub fn hinted(storage: &dyn Storage) -> Result<Location> {
    let number = storage.read(&root().join("metadata/version-hint.text"))?;
    Ok(root().join(&format!("metadata/v{}.metadata.json", String::from_utf8_lossy(&number))))
}

pub fn newest(storage: &dyn Storage) -> Result<Location> {
    let files = storage.list(&root().join("metadata"), "v")?.into_iter().filter(|it| it.name.ends_with(".json"));
    let last = files.max_by_key(|file| (file.name.len(), file.name.clone())).unwrap();
    Ok(root().join("metadata").join(&last.name))
}

fn location(path: &Json) -> Location {
    path.as_str().unwrap().to_string().into()
}

fn records(storage: &dyn Storage, path: &Json) -> Result<Vec<Json>> {
    let content = storage.read(&location(path))?;
    Ok(Reader::new(&content[..]).unwrap().map(|record| record.unwrap().try_into().unwrap()).collect())
}

/// The Delta version that it describes, and the files of its current snapshot. Every snapshot's files must be there.
pub fn read(storage: &dyn Storage, file: &Location) -> Result<(i64, Files)> {
    let (metadata, mut files) = (serde_json::from_slice::<Json>(&storage.read(file)?).unwrap(), Files::new());
    for snapshot in metadata["snapshots"].as_array().unwrap() {
        let mut live = Vec::new();
        for manifest in records(storage, &snapshot["manifest-list"])? {
            live.extend(records(storage, &manifest["manifest_path"])?.into_iter().filter(|entry| entry["status"] != 2));
        }
        live.sort_by_key(|entry| entry["data_file"]["content"].as_i64());
        for file in live.iter().map(|entry| &entry["data_file"]) {
            assert_eq!(storage.info(&location(&file["file_path"]))?.size, file["file_size_in_bytes"]);
            match file["referenced_data_file"].as_str() {
                _ if snapshot["snapshot-id"] != metadata["current-snapshot-id"] => {}
                None => assert_eq!(files.insert(file["file_path"].as_str().unwrap().into(), 0), None),
                Some(data) => assert_eq!(files.insert(data.into(), file["record_count"].as_i64().unwrap()), Some(0)),
            }
        }
    }
    Ok((metadata["properties"]["delta-version"].as_str().unwrap().parse().unwrap(), files))
}
