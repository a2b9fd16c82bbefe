//! The names of the files in a log.

/// The directory of the log, below the table's root.
pub const LOG_DIRECTORY: &str = "_delta_log";
/// The file that hints at the newest checkpoint.
pub const LAST_CHECKPOINT: &str = "_last_checkpoint";
/// The directory, within the log's, of the files that V2 checkpoints refer to.
pub const SIDECAR_DIRECTORY: &str = "_sidecars";
/// The directory, within the log's, of the commits that are proposed to a catalog.
pub const STAGED_DIRECTORY: &str = "_staged_commits";
/// The directory, within the log's, in which statements that have lost a race wait for their turn.
pub const QUEUE_DIRECTORY: &str = "_ochre_queue";

/// What a file of the log is, going by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The actions of one version.
    Commit,
    /// The table's totals at one version.
    Checksum,
    /// The reconciled commits from the name's version through this one.
    Compacted {
        /// The last version that it covers.
        through: i64,
    },
    /// A checkpoint in one Parquet file.
    ClassicCheckpoint,
    /// One file of a checkpoint in several.
    CheckpointPart {
        /// Counted from 1.
        part: u32,
        /// How many files the checkpoint has.
        parts: u32,
    },
    /// A V2 checkpoint with an id in its name.
    UuidCheckpoint,
}

/// The twenty digits that the name of each of a version's files begins with.
pub fn prefix(version: i64) -> String {
    format!("{version:020}")
}

/// The name of a version's commit file.
pub fn commit(version: i64) -> String {
    format!("{version:020}.json")
}

/// The name of a version's checksum file.
pub fn checksum(version: i64) -> String {
    format!("{version:020}.crc")
}

/// The name of a version's checkpoint in one file.
pub fn classic_checkpoint(version: i64) -> String {
    format!("{version:020}.checkpoint.parquet")
}

/// The version and kind of a log file; `None` for any other name.
pub fn parse(name: &str) -> Option<(i64, Kind)> {
    fn number<T: std::str::FromStr>(digits: &str, length: usize) -> Option<T> {
        (digits.len() == length && digits.bytes().all(|digit| digit.is_ascii_digit())).then(|| digits.parse().ok())?
    }
    // The last version is left out so that the next one can always be computed.
    let version = |digits| number(digits, 20).filter(|version| *version < i64::MAX);
    let (digits, rest) = name.split_once('.')?;
    let kind = match rest.split('.').collect::<Vec<_>>()[..] {
        ["json"] => Kind::Commit,
        ["crc"] => Kind::Checksum,
        ["checkpoint", "parquet"] => Kind::ClassicCheckpoint,
        ["checkpoint", part, parts, "parquet"] => {
            Kind::CheckpointPart { part: number(part, 10)?, parts: number(parts, 10)? }
        }
        ["checkpoint", _, "json" | "parquet"] => Kind::UuidCheckpoint,
        [through, "compacted", "json"] => Kind::Compacted { through: version(through)? },
        _ => return None,
    };
    Some((version(digits)?, kind))
}
