//! Named values that a user gives to one read or write.

use std::collections::BTreeMap;
use std::str::FromStr;

use super::properties::strip_prefix;
use crate::{Error, ErrorClass, Result};

/// Names match ignoring case.
#[derive(Clone, Debug, Default)]
pub struct Options(pub BTreeMap<String, String>);

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Options {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl Options {
    /// The value of an option, if it is given.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub(crate) fn parse<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>> {
        let parse =
            |text: &str| text.trim().to_ascii_lowercase().parse().map_err(|_| Self::illegal(name, text, expected));
        self.get(name).map(parse).transpose()
    }

    pub(crate) fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.parse(name, "'true' or 'false'")
    }

    pub(crate) fn illegal(name: &str, value: &str, expected: &str) -> Error {
        Error::invalid(
            ErrorClass::DELTA_ILLEGAL_OPTION,
            format!("Invalid value '{value}' for option '{name}', must be {expected}"),
        )
        .about(&[&value, &name, &format!("must be {expected}")])
    }

    /// These options, and those of `defaults` that they do not give.
    pub fn over(&self, defaults: &Self) -> Self {
        let unset = defaults.0.iter().filter(|(name, _)| self.get(name).is_none());
        Self(self.0.iter().chain(unset).map(|(name, value)| (name.clone(), value.clone())).collect())
    }

    /// The entries whose names begin with `prefix`, and what follows it.
    pub(crate) fn below<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |(key, value)| Some((strip_prefix(key, prefix)?, value.as_str())))
    }
}
