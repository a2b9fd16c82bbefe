//! Copies deletion vectors into a Puffin file, the only kind in which Iceberg's readers take them.

use serde_json::json;

use super::directory;
use crate::Result;
use crate::data::deletion_vector;
use crate::protocol::actions::Add;
use crate::protocol::{Location, to_json};
use crate::snapshot::Table;
use crate::storage::{REQUESTS_AT_ONCE, Visibility};

const MAGIC: &[u8] = b"PFA1";
/// That of the column which has a row's position.
const POSITION_ID: i32 = 2_147_483_645;

/// Where one vector is.
pub(super) struct Blob {
    pub file: Location,
    pub file_size: i64,
    pub offset: i64,
    pub length: i64,
}

pub(super) fn write(table: &Table, adds: &[&Add]) -> Result<Vec<Blob>> {
    let (storage, environment) = (table.storage(), &table.log.environment);
    let file = directory(table).join(&format!("{}-deletes.puffin", environment.host.new_id()));
    let mut upload = storage.upload(&file, Visibility::Unlisted)?;
    upload.write(MAGIC)?;
    let (mut extents, mut end) = (Vec::new(), MAGIC.len() as i64);
    for wave in adds.chunks(REQUESTS_AT_ONCE) {
        let fetch = |add: &&Add| {
            deletion_vector::to_entry(&deletion_vector::read(add.deletion_vector.as_deref(), storage, &table.root)?)
        };
        for entry in environment.map(storage.threads_for_requests(wave.len()), wave, fetch)? {
            upload.write(&entry)?;
            extents.push((end, entry.len() as i64));
            end += entry.len() as i64;
        }
    }
    let described = adds.iter().zip(&extents).map(|(add, (offset, length))| {
        json!({
            "type": "deletion-vector-v1",
            "fields": [POSITION_ID],
            "snapshot-id": -1,
            "sequence-number": -1,
            "offset": offset,
            "length": length,
            "properties": {
                "referenced-data-file": table.root.resolve(&add.path).to_string(),
                "cardinality": add.deleted_rows().to_string(),
            },
        })
    });
    let payload = to_json(&json!({"blobs": described.collect::<Vec<_>>()}));
    let footer = [MAGIC, payload.as_bytes(), &(payload.len() as u32).to_le_bytes(), &[0; 4], MAGIC].concat();
    upload.write(&footer)?;
    upload.finish()?;
    let file_size = end + footer.len() as i64;
    Ok(extents.into_iter().map(|(offset, length)| Blob { file: file.clone(), file_size, offset, length }).collect())
}
