//! The crate's error: a kind that says what the caller can do, and delta-spark's error class.

use std::fmt::Display;

use serde::Serialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum ErrorKind {
    /// The request or its data is wrong. Change it.
    Invalid,
    /// The table needs something that Ochre does not implement. Use another client.
    Unsupported,
    /// Another writer got there first and nothing was committed. Run the operation again.
    Conflict,
    /// A file of the table is absent. Restore it, or repair the table.
    Missing,
    /// A file of the table is damaged. Restore it, or repair the table.
    Corrupt,
    /// The store failed and nothing was committed. Try again when it works.
    Storage,
    /// A commit may or may not have landed. Read the history before trying again.
    UnknownOutcome,
    /// The caller asked to stop.
    Interrupted,
}

#[derive(Clone, Debug, Serialize, thiserror::Error)]
#[error("[{class}] {message}")]
pub struct Error {
    pub kind: ErrorKind,
    /// delta-spark's class for the same fault, or an `OCHRE_` one where it has none.
    pub class: &'static str,
    pub message: String,
    /// The values that the message speaks of, in the order of the class's parameters in delta-spark.
    pub parameters: Vec<String>,
}

impl Error {
    pub fn new(kind: ErrorKind, class: &'static str, message: impl Into<String>) -> Self {
        Self { kind, class, message: message.into(), parameters: Vec::new() }
    }

    pub fn about(self, parameters: &[&dyn Display]) -> Self {
        Self { parameters: parameters.iter().map(ToString::to_string).collect(), ..self }
    }

    pub fn invalid(class: &'static str, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, class, message)
    }

    pub fn unsupported(class: &'static str, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, class, message)
    }

    pub fn conflict(class: &'static str, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, class, message)
    }

    /// A request that no correct caller makes.
    pub fn misuse(message: impl Display) -> Self {
        Self::invalid("OCHRE_INVALID_REQUEST", message.to_string())
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::unsupported("OCHRE_LIMIT_EXCEEDED", message)
    }

    pub fn missing(file: impl Display) -> Self {
        Self::new(ErrorKind::Missing, "DELTA_FILE_NOT_FOUND", format!("The file {file} does not exist."))
            .about(&[&file])
    }

    pub fn corrupt(file: impl Display, cause: impl Display) -> Self {
        Self::new(ErrorKind::Corrupt, "OCHRE_CORRUPT_FILE", format!("Cannot read {file}: {cause}"))
    }

    pub fn storage(action: &str, file: impl Display, cause: impl Display) -> Self {
        Self::new(ErrorKind::Storage, "OCHRE_STORAGE_FAILURE", format!("Cannot {action} {file}: {cause}"))
    }

    pub fn with_unknown_outcome(self) -> Self {
        Self { kind: ErrorKind::UnknownOutcome, class: "OCHRE_COMMIT_OUTCOME_UNKNOWN", ..self }
    }

    /// Whether the fault lies in a file, so that another file holding the same facts may serve.
    pub fn is_damage(&self) -> bool {
        matches!(self.kind, ErrorKind::Missing | ErrorKind::Corrupt)
    }
}

/// Arrow fails on arrays in memory only when they break the schema they came with.
impl From<arrow_schema::ArrowError> for Error {
    fn from(cause: arrow_schema::ArrowError) -> Self {
        Self::invalid("OCHRE_INVALID_DATA", format!("The rows do not fit their schema: {cause}"))
    }
}

/// Turns "the file is absent" into `None`.
pub(crate) fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == ErrorKind::Missing => Ok(None),
        other => other.map(Some),
    }
}
