//! Asks AWS where a bucket is. Hadoop finds that out too, so the settings often do not say.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use object_store::aws::resolve_bucket_region;
use parking_lot::Mutex;

use super::settings::{ClientSettings, HadoopSettings};
use super::{PROBE_AGAIN_AFTER, client, s3};
use crate::protocol::Location;

const TIMEOUT: Duration = Duration::from_secs(5);

/// By bucket: its region or else none, and when AWS was asked.
static ASKED: Mutex<BTreeMap<String, (Option<String>, Instant)>> = Mutex::new(BTreeMap::new());

/// The setting that names the bucket's region, if that is all that the native client lacks and AWS tells it.
pub fn find_missing_region(location: &Location, hadoop: &HadoopSettings) -> Option<(String, String)> {
    ClientSettings::translate(location, hadoop).err().filter(|reason| reason == s3::NO_REGION_ON_AWS)?;
    let bucket = location.authority();
    let known = ASKED.lock().get(bucket).cloned();
    let region = match known.filter(|(region, at)| region.is_some() || at.elapsed() < PROBE_AGAIN_AFTER) {
        Some((region, _)) => region,
        None => {
            let options = client::http_options().with_timeout(TIMEOUT);
            let region = client::runtime().ok()?.block_on(resolve_bucket_region(bucket, &options)).ok();
            ASKED.lock().insert(bucket.into(), (region.clone(), Instant::now()));
            region
        }
    };
    Some((format!("fs.s3a.bucket.{bucket}.endpoint.region"), region?))
}
