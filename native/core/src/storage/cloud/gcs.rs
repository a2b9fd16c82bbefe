//! The `fs.gs.*` settings, some of which may also be spelled `google.cloud.*`.

use super::settings::{HadoopSettings, Reason, Translation, Unused, check_file_system, check_no_credential_store};
use crate::protocol::Location;

/// These change how fast Hadoop's client works or how long it tries, not what is stored or by whom.
const TUNING: [&str; 7] = ["block.size", "http.", "impl", "inputstream.", "outputstream.", "project.id", "vectored."];

const FILE_SYSTEMS: [&str; 2] =
    ["org.apache.hadoop.fs.gs.GoogleHadoopFileSystem", "com.google.cloud.hadoop.fs.gcs.GoogleHadoopFileSystem"];

pub(super) fn translate(location: &Location, hadoop: &HadoopSettings) -> Result<Translation, Reason> {
    check_file_system(location, hadoop, &FILE_SYSTEMS)?;
    check_no_credential_store(hadoop)?;
    let mut settings = Unused::default();
    settings.overlay(hadoop, |name| name.strip_prefix("google.cloud."));
    settings.overlay(hadoop, |name| name.strip_prefix("fs.gs."));
    let no_key_file = || "fs.gs.auth.type does not choose a service account's key file".to_string();
    let credentials = match (settings.take("auth.type"), settings.take("auth.service.account.json.keyfile")) {
        (Some("SERVICE_ACCOUNT_JSON_KEYFILE"), Some(key_file)) => Ok(vec![("service_account_path", key_file.into())]),
        (None, None) => Err(no_key_file()),
        _ => return Err(no_key_file()),
    };
    settings.finish(&TUNING)?;
    Ok((vec![("bucket", location.authority().into())], credentials))
}
