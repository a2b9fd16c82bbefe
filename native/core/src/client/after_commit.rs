//! What follows every commit, whoever made it: the engine's caches, the checkpoint and the manifests.

use super::engine::Engine;
use super::manifests;
use crate::jobs::Runner;
use crate::protocol::Definition;
use crate::snapshot::{Table, unheard};
use crate::transaction::{Committed, Summary};
use crate::{Error, ErrorClass, ErrorKind, Result};

/// Only stale manifests are an error, since their readers would see wrong rows. `files` is about
/// how many the table has.
pub(super) fn follow(
    runner: Runner<'_>,
    engine: Option<&dyn Engine>,
    table: &Definition,
    (commit, summary): (Committed, Summary),
    files: i64,
) -> Result<()> {
    let (version, id, root) = (commit.version, &table.metadata.id, &runner.table.root);
    let environment = &runner.table.log.environment;
    let mut is_deferred = false;
    if let Some(engine) = engine {
        let told = unheard(|| engine.committed(commit, summary));
        environment
            .tolerate(told, || format!("The engine's cache or catalog has not followed version {version} of {root}."));
        if commit.is_checkpoint_due {
            let answer = engine.defers_checkpoint(version, id, files);
            is_deferred = environment.tolerate(answer, || "A checkpoint was not deferred.".into()) == Some(true);
        }
    }
    if commit.is_checkpoint_due && !is_deferred {
        write_checkpoint(runner.table, version, id);
    }
    manifests::update(runner, table, version).map_err(|cause| hook_failure(version, cause))
}

/// Writes the checkpoint that a commit to the table with this id made due. A failure is a warning:
/// the commit stands, and the next checkpoint covers it.
pub fn write_checkpoint(table: &Table, version: i64, table_id: &str) {
    let written = table.pinned(version, table_id).and_then(|snapshot| snapshot.checkpoint());
    table.log.environment.tolerate(written, || format!("Version {version} of {} has no checkpoint.", table.root));
}

fn hook_failure(version: i64, cause: Error) -> Error {
    let message = format!(
        "Version {version} is committed, so do not run the statement again, but what follows a commit failed. \
         If the table has manifests, run GENERATE. {cause}"
    );
    // The kind that tells a caller to look at the history before trying again.
    Error::new(ErrorKind::UnknownOutcome, ErrorClass::DELTA_POST_COMMIT_HOOK_FAILED, message)
        .about(&[&version, &"after commit"])
        .caused_by(cause)
}
