//! Turns every error and panic into a value that C can read.

use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use ochre_core::{ErrorClass, ErrorKind, Result};

/// What the caller can do about an error.
#[repr(C)]
pub enum OchreErrorKind {
    /// The request or its data is wrong. Change it.
    Invalid = 1,
    /// The table needs something that Ochre does not implement.
    Unsupported,
    /// Another writer got there first and nothing was committed. Start again from a new snapshot.
    Conflict,
    /// A file is absent.
    Missing,
    /// A file is damaged.
    Corrupt,
    /// The store failed and nothing was committed. Try again when it works.
    Storage,
    /// A commit may or may not have landed. Read the history before trying again.
    UnknownOutcome,
    /// A bug in Ochre.
    Internal,
}

#[repr(C)]
pub struct OchreError {
    pub kind: OchreErrorKind,
    /// A stable name, such as `DELTA_VERSION_NOT_FOUND`.
    pub code: *mut c_char,
    pub message: *mut c_char,
}

/// Frees an error and its text. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ochre_error_free(error: Option<Box<OchreError>>) {
    for text in error.into_iter().flat_map(|error| [error.code, error.message]) {
        // SAFETY: `guarded` made it with `into_raw`, and an error is freed once.
        drop(unsafe { CString::from_raw(text) });
    }
}

pub fn guarded(body: impl FnOnce() -> Result<()>) -> Option<Box<OchreError>> {
    let (kind, code, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return None,
        Ok(Err(error)) => (error.kind.into(), error.class, error.message),
        Err(_) => {
            (OchreErrorKind::Internal, ErrorClass::OCHRE_INTERNAL_ERROR, "Ochre panicked; see standard error.".into())
        }
    };
    let to_c = |text: &str| CString::new(text.replace('\0', "\\0")).unwrap_or_default().into_raw();
    Some(Box::new(OchreError { kind, code: to_c(code.entry().name), message: to_c(&message) }))
}

impl From<ErrorKind> for OchreErrorKind {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Invalid => Self::Invalid,
            ErrorKind::Unsupported => Self::Unsupported,
            ErrorKind::Conflict => Self::Conflict,
            ErrorKind::Missing => Self::Missing,
            ErrorKind::Corrupt => Self::Corrupt,
            ErrorKind::Storage => Self::Storage,
            ErrorKind::UnknownOutcome => Self::UnknownOutcome,
            // Nothing here interrupts a call.
            ErrorKind::Interrupted => Self::Internal,
        }
    }
}
