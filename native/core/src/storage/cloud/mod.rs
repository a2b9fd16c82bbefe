//! S3, Azure and Google Cloud Storage, through `object_store`.

mod azure;
mod client;
mod gcs;
mod s3;
mod settings;
mod upload;

use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use object_store::list::PaginatedListOptions;
use object_store::path::Path;
use object_store::{Error as StoreError, ObjectMeta, ObjectStoreExt, PutMode};

use self::client::Client;
pub use self::settings::HadoopSettings;
pub(crate) use self::settings::Reason;
use self::settings::{ClientSettings, Service};
use self::upload::CloudUpload;
use super::{FileInfo, Storage, Upload, Visibility, check_creates_exclusively};
use crate::environment::Environment;
use crate::error::optional;
use crate::protocol::Location;
use crate::{Error, ErrorClass, ErrorKind, Result};

/// How often a caller that waits for the store is asked whether it still wants to.
const INTERRUPT_CHECK: Duration = Duration::from_millis(200);
/// Small requests spend their time waiting, so many more run at once than there are cores.
const SMALL_REQUESTS_AT_ONCE: usize = 32;

/// One bucket or container.
#[derive(Clone)]
pub struct CloudStorage {
    environment: Arc<Environment>,
    client: Arc<Client>,
    authority: String,
}

impl CloudStorage {
    /// The bucket of `location`, if the native client can do exactly as the settings say. It makes no request.
    pub fn new(environment: Arc<Environment>, location: &Location, hadoop: &HadoopSettings) -> Result<Self, Reason> {
        let client = Client::shared(ClientSettings::translate(location, hadoop)?)?;
        Ok(Self { environment, client, authority: location.authority().into() })
    }

    /// Whether a file is in this bucket, under any of the service's schemes.
    pub fn holds(&self, file: &Location) -> bool {
        Service::of(file) == Some(self.client.settings.service) && file.authority() == self.authority
    }

    /// Tries one listing, the first time that these settings are used. Hadoop may get through where
    /// this fails: it follows a bucket to another region, and trusts the JVM's certificates.
    pub fn reaches(&self, directory: &Location) -> Result<Result<(), Reason>> {
        if let Some(known) = self.client.reachable.get() {
            return Ok(known.clone());
        }
        let prefix = self.prefix(directory)?;
        let options = PaginatedListOptions { max_keys: Some(1), ..PaginatedListOptions::default() };
        let outcome = self.wait(self.client.once.list_paginated(Some(&prefix), options))?.map(drop);
        let outcome = outcome.map_err(|cause| format!("the native client failed: {}", self.describe(&cause)));
        Ok(self.client.reachable.get_or_init(|| outcome).clone())
    }

    /// `Path::parse` takes a name as it is, where `Path::from` would escape it.
    fn key(&self, file: &Location) -> Result<Path> {
        if !self.holds(file) {
            return Err(Error::unsupported(
                ErrorClass::OCHRE_UNSUPPORTED,
                format!("{file} is not in the table's bucket."),
            ));
        }
        Path::parse(file.path()).map_err(|cause| Error::storage("name", file, cause))
    }

    fn prefix(&self, directory: &Location) -> Result<String> {
        self.key(directory).map(|key| if key.as_ref().is_empty() { String::new() } else { format!("{key}/") })
    }

    /// The outer error is the caller's interruption, which abandons the request.
    fn wait<T>(&self, request: impl Future<Output = T>) -> Result<T> {
        self.client.runtime.block_on(async {
            let mut request = pin!(request);
            loop {
                match tokio::time::timeout(INTERRUPT_CHECK, &mut request).await {
                    Ok(outcome) => return Ok(outcome),
                    Err(_) => self.environment.check_interrupt()?,
                }
            }
        })
    }

    fn send<T>(
        &self,
        action: &str,
        file: &Location,
        request: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T> {
        self.wait(request)?.map_err(|cause| match cause {
            StoreError::NotFound { .. } if action != "write" => Error::missing(file),
            _ => Error::storage(action, file, self.describe(&cause)),
        })
    }

    /// The deepest cause is the one that says "connection refused" or "unknown issuer".
    fn describe(&self, failure: &StoreError) -> String {
        let chain = std::iter::successors(Some(failure as &dyn std::error::Error), |error| error.source());
        let (text, cause) = (failure.to_string(), chain.last().map(ToString::to_string).unwrap_or_default());
        self.client.settings.redact(if text.contains(&cause) { text } else { format!("{text}: {cause}") })
    }

    fn head(&self, file: &Location) -> Result<FileInfo> {
        self.send("read", file, self.client.retrying.head(&self.key(file)?)).map(|object| file_info(&object))
    }
}

fn file_info(object: &ObjectMeta) -> FileInfo {
    FileInfo {
        name: object.location.filename().unwrap_or_default().into(),
        size: object.size,
        modified: object.last_modified.timestamp_millis(),
        is_directory: false,
        // Azure quotes it in a header, and not in a listing.
        tag: object.e_tag.as_deref().unwrap_or_default().trim_matches('"').into(),
    }
}

fn directory_info(name: &str) -> FileInfo {
    FileInfo { name: name.into(), size: 0, modified: 0, is_directory: true, tag: String::new() }
}

impl Storage for CloudStorage {
    fn list(&self, directory: &Location, from: &str) -> Result<Vec<FileInfo>> {
        let (own_key, prefix) = (self.key(directory)?, self.prefix(directory)?);
        // A listing starts after its offset, so that must be something less than `from`.
        let offset = from.char_indices().last().filter(|(end, _)| *end > 0);
        let offset = offset.map(|(end, _)| format!("{prefix}{}", &from[..end]));
        let mut options = PaginatedListOptions { offset, delimiter: Some("/".into()), ..Default::default() };
        let mut entries = Vec::new();
        loop {
            self.environment.check_interrupt()?;
            let page =
                self.send("list", directory, self.client.retrying.list_paginated(Some(&prefix), options.clone()))?;
            // Hadoop marks a directory with an empty object of the directory's name.
            entries.extend(page.result.objects.iter().filter(|object| object.location != own_key).map(file_info));
            entries.extend(page.result.common_prefixes.iter().filter_map(Path::filename).map(directory_info));
            options.page_token = page.page_token;
            if options.page_token.is_none() {
                entries.retain(|entry| entry.name.as_str() >= from);
                return Ok(entries);
            }
        }
    }

    fn info(&self, file: &Location) -> Result<FileInfo> {
        if file.path() != "/"
            && let Some(found) = optional(self.head(file))?
        {
            return Ok(found);
        }
        let options = PaginatedListOptions { max_keys: Some(1), ..PaginatedListOptions::default() };
        let below = self.send("list", file, self.client.retrying.list_paginated(Some(&self.prefix(file)?), options))?;
        if below.result.objects.is_empty() { Err(Error::missing(file)) } else { Ok(directory_info(file.name())) }
    }

    fn read(&self, file: &Location) -> Result<Bytes> {
        let key = self.key(file)?;
        self.send("read", file, async { self.client.retrying.get(&key).await?.bytes().await })
    }

    fn read_range(&self, file: &Location, range: Range<u64>) -> Result<Bytes> {
        if range.start == range.end {
            return Ok(Bytes::new());
        }
        let cut_short = || Error::corrupt(file, "it is cut short");
        let length = range.end.checked_sub(range.start).ok_or_else(cut_short)?;
        match self.send("read", file, self.client.retrying.get_range(&self.key(file)?, range.clone())) {
            Ok(bytes) if bytes.len() as u64 != length => Err(cut_short()),
            // A range that starts past the end has no error of its own.
            Err(error) if error.kind == ErrorKind::Storage && self.head(file).is_ok_and(|it| it.size < range.end) => {
                Err(cut_short())
            }
            other => other,
        }
    }

    fn create_if_absent(&self, file: &Location, content: Bytes) -> Result<bool> {
        let key = self.key(file)?;
        let request = self.client.once.put_opts(&key, content.into(), PutMode::Create.into());
        let failure = |cause| Error::storage("create", file, self.describe(&cause));
        match self.wait(request).map_err(Error::with_unknown_outcome)? {
            Ok(_) => Ok(true),
            Err(StoreError::AlreadyExists { .. } | StoreError::Precondition { .. }) => Ok(false),
            Err(
                refusal @ (StoreError::PermissionDenied { .. }
                | StoreError::Unauthenticated { .. }
                | StoreError::NotFound { .. }),
            ) => Err(failure(refusal)),
            Err(cause) => Err(failure(cause).with_unknown_outcome()),
        }
    }

    /// An object only ever appears whole.
    fn upload(&self, file: &Location, _: Visibility) -> Result<Box<dyn Upload>> {
        Ok(Box::new(CloudUpload::new(self.clone(), file.clone(), self.key(file)?)))
    }

    /// S3 does not say whether there was anything to delete, so that is asked first.
    fn delete(&self, file: &Location) -> Result<bool> {
        let delete = |_| self.send("delete", file, self.client.retrying.delete(&self.key(file)?));
        optional(self.head(file).and_then(delete)).map(|deleted| deleted.is_some())
    }

    /// Some stores that speak S3 accept the condition on a put, and ignore it.
    fn check_can_commit(&self, root: &Location) -> Result<()> {
        match (self.client.settings.service, self.client.settings.options.get("endpoint")) {
            (Service::S3, Some(endpoint)) => check_creates_exclusively(self, root, endpoint),
            _ => Ok(()),
        }
    }

    fn threads_for_small_reads(&self, _count: usize) -> usize {
        SMALL_REQUESTS_AT_ONCE
    }
}
