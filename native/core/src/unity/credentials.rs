//! The short-lived credentials that the catalog hands out for a table's files.

use std::collections::BTreeMap;
use std::sync::Arc;

use reqwest::{Method, StatusCode};
use serde::Deserialize;

use super::{Entry, Unity};
use crate::Result;

/// How long it is believed that the catalog has none for a table.
const NONE_KEPT_MILLIS: i64 = 600_000;
const KEPT_BYTES: usize = 4096;

/// What opens a table's files. It has no `Debug`, so that it cannot be printed.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Credential {
    prefix: String,
    /// Its parts, under names such as `s3.access-key-id` and `azure.sas-token`.
    pub config: BTreeMap<String, Option<String>>,
    /// In milliseconds since 1970.
    pub expiration_time_ms: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Vended {
    storage_credentials: Option<Vec<Credential>>,
}

struct Kept {
    credential: Option<Credential>,
    good_until: i64,
}

impl Unity {
    /// One that can write if this identity may, and else one that can read. It is renewed at half of its life.
    pub fn credential(&self, entry: &Entry) -> Result<Option<Credential>> {
        if entry.location.starts_with("file:") || !entry.location.contains("://") {
            return Ok(None);
        }
        let key = self.cache_key(&format!("credential for {} at {}", entry.id, entry.location));
        let (kept, now) = (self.environment.cache.get::<Kept>(&key), self.environment.host.now_millis());
        if let Some(kept) = kept.as_ref().filter(|kept| now < kept.good_until) {
            return Ok(kept.credential.clone());
        }
        let credential = match (self.vend(entry), kept.and_then(|kept| kept.credential.clone())) {
            // A catalog that is away for a moment must not stop work whose credential still holds.
            (Err(_), Some(old)) if old.expiration_time_ms > Some(now) => return Ok(Some(old)),
            (vended, _) => vended?,
        };
        let left = credential.as_ref().and_then(|it| it.expiration_time_ms).map(|end| end.saturating_sub(now) / 2);
        let kept = Kept { credential: credential.clone(), good_until: now + left.unwrap_or(NONE_KEPT_MILLIS) };
        self.environment.cache.insert(key, Arc::new(kept), KEPT_BYTES);
        Ok(credential)
    }

    fn vend(&self, Entry { name, id, location, requirements, .. }: &Entry) -> Result<Option<Credential>> {
        let of_table =
            |operation| self.in_schema(name, &["tables", &name.table, "credentials"], &[("operation", operation)]);
        let of_path = |operation| {
            self.url(
                &["delta", "v1", "temporary-path-credentials"],
                &[("location", location), ("operation", operation)],
            )
        };
        let (first, others) = match requirements {
            Some(_) => (self.url(&["delta", "v1", "staging-tables", id, "credentials"], &[])?, of_table("READ_WRITE")?),
            None if id.is_empty() => (of_path("READ_WRITE")?, of_path("READ")?),
            None => (of_table("READ_WRITE")?, of_table("READ")?),
        };
        let mut reply = self.request(Method::GET, first, None)?;
        if reply.status.is_client_error() && reply.status != StatusCode::UNAUTHORIZED {
            reply = self.request(Method::GET, others, None)?;
        }
        let vended: Vended = reply.parse(&format!("get credentials for {name}"))?;
        let covers =
            |it: &Credential| format!("{location}/").starts_with(&it.prefix) && it.config.values().any(Option::is_some);
        Ok(vended.storage_credentials.into_iter().flatten().filter(covers).max_by_key(|it| it.prefix.len()))
    }
}
