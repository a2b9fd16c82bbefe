//! GENERATE: writes a table's symlink manifests on request.

use crate::client::{Client, manifests};
use crate::{Error, ErrorClass, Result};

const MODE: &str = "symlink_format_manifest";

/// Writes the manifest of every partition. The only `mode` is `symlink_format_manifest`.
pub fn generate(client: &Client, mode: &str) -> Result<()> {
    if !mode.eq_ignore_ascii_case(MODE) {
        let message = format!("Specified mode '{mode}' is not supported. Supported modes are: {MODE}");
        return Err(Error::invalid(ErrorClass::DELTA_MODE_NOT_SUPPORTED, message).about(&[&mode, &MODE]));
    }
    manifests::write(client.jobs(), client.begin()?.snapshot()?, None)
}
