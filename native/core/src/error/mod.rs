//! The crate's error: a kind that says what the caller can do, a class that names the fault, and its cause.

mod catalogue;
mod class;

use std::fmt::Display;
use std::sync::Arc;

use serde::Serialize;

pub use catalogue::ErrorClass;
pub use class::{Entry, Exception, Parameter};

/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error, or a text that stands for one.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// What the caller can do about an error.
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

/// A failure. [`std::error::Error::source`] gives the error that led to it, if another did.
#[derive(Clone, Debug, Serialize)]
pub struct Error {
    /// What the caller can do about it.
    pub kind: ErrorKind,
    /// Which fault it is. [`ErrorClass::entry`] has its SQLSTATE and the names of its parameters.
    pub class: ErrorClass,
    /// Whole sentences, which include what the cause says.
    pub message: String,
    /// The values that the message speaks of, in the order of the class's parameters.
    pub parameters: Vec<String>,
    #[serde(skip)]
    pub(crate) cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error with no parameters and no cause.
    pub fn new(kind: ErrorKind, class: ErrorClass, message: impl Into<String>) -> Self {
        Self { kind, class, message: message.into(), parameters: Vec::new(), cause: None }
    }

    /// Gives it the values of its class's parameters.
    pub fn about(self, parameters: &[&dyn Display]) -> Self {
        Self { parameters: parameters.iter().map(ToString::to_string).collect(), ..self }
    }

    /// Gives it a cause.
    pub fn caused_by(self, cause: impl Into<Cause>) -> Self {
        Self { cause: Some(cause.into().into()), ..self }
    }

    /// The same error under another class.
    pub(crate) fn with_class(self, class: ErrorClass) -> Self {
        Self { class, ..self }
    }

    /// An error of the kind [`ErrorKind::Invalid`].
    pub fn invalid(class: ErrorClass, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, class, message)
    }

    /// An error of the kind [`ErrorKind::Unsupported`].
    pub fn unsupported(class: ErrorClass, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, class, message)
    }

    pub(crate) fn conflict(class: ErrorClass, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, class, message)
    }

    /// A request that no correct caller makes.
    pub fn misuse(cause: impl Into<Cause>) -> Self {
        let cause = cause.into();
        Self::invalid(ErrorClass::OCHRE_INVALID_REQUEST, cause.to_string()).caused_by(cause)
    }

    /// Something is past a stated limit of size or nesting.
    pub fn limit(message: impl Into<String>) -> Self {
        Self::unsupported(ErrorClass::OCHRE_LIMIT_EXCEEDED, message)
    }

    /// A file is absent.
    pub fn missing(file: impl Display) -> Self {
        Self::new(ErrorKind::Missing, ErrorClass::DELTA_FILE_NOT_FOUND, format!("The file {file} does not exist."))
            .about(&[&file])
    }

    /// A file is damaged.
    pub fn corrupt(file: impl Display, cause: impl Into<Cause>) -> Self {
        let cause = cause.into();
        let message = format!("Cannot read {file}: {cause}");
        Self::new(ErrorKind::Corrupt, ErrorClass::OCHRE_CORRUPT_FILE, message).caused_by(cause)
    }

    /// A store failed to do `action`, which is a verb, to a file.
    pub fn storage(action: &str, file: impl Display, cause: impl Into<Cause>) -> Self {
        let cause = cause.into();
        let message = format!("Cannot {action} {file}: {cause}");
        Self::new(ErrorKind::Storage, ErrorClass::OCHRE_STORAGE_FAILURE, message).caused_by(cause)
    }

    /// Marks the failure of a request that may have taken effect all the same.
    pub fn with_unknown_outcome(self) -> Self {
        Self { kind: ErrorKind::UnknownOutcome, class: ErrorClass::OCHRE_COMMIT_OUTCOME_UNKNOWN, ..self }
    }

    /// Whether the fault lies in a file, so that another file holding the same facts may serve.
    pub fn is_damage(&self) -> bool {
        matches!(self.kind, ErrorKind::Missing | ErrorKind::Corrupt)
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "[{}] {}", self.class, self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}

/// Arrow fails on arrays in memory only when they break the schema they came with.
impl From<arrow_schema::ArrowError> for Error {
    fn from(cause: arrow_schema::ArrowError) -> Self {
        let message = format!("The rows do not fit their schema: {cause}");
        Self::invalid(ErrorClass::OCHRE_INVALID_DATA, message).caused_by(cause)
    }
}

/// Turns "the file is absent" into `None`.
pub(crate) fn optional<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind == ErrorKind::Missing => Ok(None),
        other => other.map(Some),
    }
}
