//! What the catalogue says of a class of error.

use std::fmt;

use serde::{Serialize, Serializer};

use super::ErrorClass;

/// A class's entry in the catalogue.
#[derive(Debug)]
pub struct Entry {
    /// As messages and the manual spell it. A subclass follows a dot.
    pub name: &'static str,
    /// The five characters by which SQL clients tell errors apart.
    pub sql_state: &'static str,
    /// What a connector for the JVM throws.
    pub exception: Exception,
    /// Each parameter's name, and where its value comes from.
    pub parameters: &'static [(&'static str, Parameter)],
    /// What brings the error about.
    pub cause: &'static str,
    /// What to do about it.
    pub remedy: &'static str,
}

/// Where the value of an error's parameter comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// The next of [`Error::parameters`](super::Error::parameters).
    Given,
    /// The same, which is a time in milliseconds since 1970.
    Time,
    /// The error's message.
    Message,
    /// It is the same in every error of the class.
    Fixed(&'static str),
}

/// delta-spark's exception types, which programs on the JVM catch by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is named after its exception")]
pub enum Exception {
    /// The class has none of its own, so the error's kind decides.
    ByKind,
    Analysis,
    AnalysisWithSubErrors,
    Arithmetic,
    Checksum,
    ColumnMappingUnsupported,
    CommandUnsupportedWithDeletionVectors,
    ConcurrentAppend,
    ConcurrentDeleteDelete,
    ConcurrentDeleteRead,
    ConcurrentTransaction,
    ConcurrentWrite,
    FileNotFound,
    IllegalArgument,
    IllegalState,
    InvalidProtocolVersion,
    InvariantViolation,
    MetadataChanged,
    ProtocolChanged,
    Runtime,
    StreamingNonAdditiveSchemaIncompatible,
    TableFeature,
    TablePropertyValidationFailed,
    TemporallyUnstableInput,
    TimestampEarlierThanCommitRetention,
    UnsupportedOperation,
    UnsupportedTableFeature,
    VersionNotFound,
}

macro_rules! catalogue {
    (@first $first:expr $(, $other:expr)?) => { $first };
    ($(
        $class:ident $(as $name:literal)? $state:literal $exception:ident
        [$($parameter:ident $(= $source:expr)?),* $(,)?] $cause:literal $remedy:literal;
    )*) => {
        /// The stable name of a fault: delta-spark's for the same one, or else one that begins with `OCHRE_`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[expect(non_camel_case_types, reason = "a search for the name in a message finds the code")]
        pub enum ErrorClass {
            $(#[doc = $cause] $class),*
        }

        impl ErrorClass {
            /// Every class, by name.
            pub const ALL: &[Self] = &[$(Self::$class),*];

            /// Its SQLSTATE, parameters, cause and remedy.
            pub fn entry(self) -> &'static super::Entry {
                use super::Parameter::*;
                match self {
                    $(Self::$class => &super::Entry {
                        name: catalogue!(@first $($name,)? stringify!($class)),
                        sql_state: $state,
                        exception: super::Exception::$exception,
                        parameters: &[$((stringify!($parameter), catalogue!(@first $($source,)? Given))),*],
                        cause: $cause,
                        remedy: $remedy,
                    }),*
                }
            }
        }
    };
}
pub(super) use catalogue;

impl fmt::Display for ErrorClass {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.entry().name)
    }
}

impl Serialize for ErrorClass {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
