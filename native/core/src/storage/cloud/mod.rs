//! S3, Azure and Google Cloud Storage, through `object_store`.

mod azure;
mod client;
mod credentials;
mod deletion;
mod gcs;
mod region;
mod retry;
mod s3;
mod settings;
mod transport;
mod upload;
mod variables;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use bytes::Bytes;
use object_store::list::PaginatedListOptions;
use object_store::path::Path;
use object_store::{Error as StoreError, ObjectMeta, ObjectStoreExt, PutMode};
use reqwest::StatusCode;

use self::client::Client;
pub(crate) use self::client::{runtime, wait};
pub use self::credentials::{CredentialSource, Credentials, Secret};
pub use self::region::find_missing_region;
use self::retry::{Diagnosis, Outlook, cause};
pub use self::settings::HadoopSettings;
pub(crate) use self::settings::Reason;
use self::settings::{ClientSettings, Service};
use self::transport::Refusal;
use self::upload::CloudUpload;
pub use self::variables::{Completed, Variables};
use super::{Created, FileInfo, Storage, Upload, Visibility, check_creates_exclusively};
use crate::environment::Environment;
use crate::error::optional;
use crate::protocol::Location;
use crate::{Error, ErrorClass, ErrorKind, Result};

/// How long a failed probe keeps a bucket on Hadoop's route.
const PROBE_AGAIN_AFTER: Duration = Duration::from_secs(30);
const PROBE_SENDS: u32 = 4;

/// One bucket or container.
#[derive(Clone)]
pub struct CloudStorage {
    environment: Arc<Environment>,
    client: Arc<Client>,
    authority: String,
}

impl CloudStorage {
    /// The bucket of `location`, if the native client can do exactly as the settings say. It makes no request.
    ///
    /// `source` is asked if the settings do not hold the credentials. Whoever gives one must have put into the
    /// settings any encryption settings that Hadoop keeps in a credential store.
    pub fn new(
        environment: Arc<Environment>,
        location: &Location,
        hadoop: &HadoopSettings,
        source: Option<Arc<dyn CredentialSource>>,
    ) -> Result<Self, Reason> {
        let client = Client::shared(ClientSettings::translate(location, hadoop)?, source)?;
        Ok(Self { environment, client, authority: location.authority().into() })
    }

    /// Whether a file is in this bucket, under any of the service's schemes.
    pub fn holds(&self, file: &Location) -> bool {
        Service::of(file) == Some(self.client.settings.service) && file.authority() == self.authority
    }

    /// Tries one listing, unless one has got through with these settings or has just failed. Hadoop may get
    /// through where this fails: it follows a bucket to another region, and trusts the JVM's certificates.
    pub fn reaches(&self, directory: &Location) -> Result<Result<(), Reason>> {
        let known = self.client.probed.lock().clone();
        if let Some((outcome, _)) = known.filter(|(outcome, at)| outcome.is_ok() || at.elapsed() < PROBE_AGAIN_AFTER) {
            return Ok(outcome);
        }
        let outcome = self.wait(self.probe(&self.prefix(directory)?))?;
        let outcome = outcome.map_err(|cause| format!("the native client failed: {}", self.client.describe(&cause)));
        Ok(self.client.probed.lock().insert((outcome, Instant::now())).0.clone())
    }

    async fn probe(&self, prefix: &str) -> Result<(), StoreError> {
        let mut sends = 0;
        loop {
            let Err(failure) = self.client.bucket.list_paginated(Some(prefix), first_entry()).await else {
                return Ok(());
            };
            sends += 1;
            let diagnosis = Diagnosis::of(&failure);
            // A store that is busy is there, and would be as busy for Hadoop.
            if diagnosis.outlook == Outlook::Throttled {
                return Ok(());
            }
            tokio::time::sleep(diagnosis.delay(sends, Duration::ZERO).filter(|_| sends < PROBE_SENDS).ok_or(failure)?)
                .await;
        }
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
        wait(self.client.runtime, &self.environment, request)
    }

    fn send<T, F: Future<Output = Result<T, StoreError>>>(
        &self,
        action: &str,
        file: &Location,
        request: impl Fn() -> F,
    ) -> Result<T> {
        self.finish(action, file, self.client.retrying(request))
    }

    fn finish<T>(&self, action: &str, file: &Location, work: impl Future<Output = Result<T, StoreError>>) -> Result<T> {
        self.wait(work)?.map_err(|cause| match cause {
            StoreError::NotFound { .. } if action != "write" => Error::missing(file),
            _ => Error::storage(action, file, self.client.describe(&cause)),
        })
    }

    fn head(&self, file: &Location) -> Result<FileInfo> {
        let key = self.key(file)?;
        self.send("read", file, || self.client.bucket.head(&key)).map(|object| file_info(&object))
    }
}

fn first_entry() -> PaginatedListOptions {
    PaginatedListOptions { max_keys: Some(1), ..PaginatedListOptions::default() }
}

/// Azure quotes it in a header, and not in a listing.
fn unquoted(tag: &str) -> String {
    tag.trim_matches('"').into()
}

fn file_info(object: &ObjectMeta) -> FileInfo {
    FileInfo {
        name: object.location.filename().unwrap_or_default().into(),
        size: object.size,
        modified: object.last_modified.timestamp_millis(),
        is_directory: false,
        tag: unquoted(object.e_tag.as_deref().unwrap_or_default()),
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
                self.send("list", directory, || self.client.bucket.list_paginated(Some(&prefix), options.clone()))?;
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
        let prefix = self.prefix(file)?;
        let below = self.send("list", file, || self.client.bucket.list_paginated(Some(&prefix), first_entry()))?;
        if below.result.objects.is_empty() { Err(Error::missing(file)) } else { Ok(directory_info(file.name())) }
    }

    fn read(&self, file: &Location) -> Result<Bytes> {
        let key = self.key(file)?;
        self.send("read", file, || async { self.client.bucket.get(&key).await?.bytes().await })
    }

    fn read_range(&self, file: &Location, range: Range<u64>) -> Result<Bytes> {
        if range.start == range.end {
            return Ok(Bytes::new());
        }
        let cut_short = || Error::corrupt(file, "it is cut short");
        let length = range.end.checked_sub(range.start).ok_or_else(cut_short)?;
        let key = self.key(file)?;
        match self.send("read", file, || self.client.bucket.get_range(&key, range.clone())) {
            Ok(bytes) if bytes.len() as u64 != length => Err(cut_short()),
            // A range that starts past the end has no error of its own.
            Err(error) if error.kind == ErrorKind::Storage && self.head(file).is_ok_and(|it| it.size < range.end) => {
                Err(cut_short())
            }
            other => other,
        }
    }

    fn create_if_absent(&self, file: &Location, content: Bytes) -> Result<Option<Created>> {
        let (key, may_have_acted) = (self.key(file)?, AtomicBool::new(false));
        let put = || self.client.bucket.put_opts(&key, content.clone().into(), PutMode::Create.into());
        // Azure says so with a conflict. S3's conflicts tell of a race that is still open, and have been retried.
        let is_taken = |failure: &StoreError| match cause::<Refusal>(failure) {
            Some(refusal) => {
                refusal.status == StatusCode::CONFLICT && Diagnosis::of(failure).outlook == Outlook::Lasting
            }
            None => matches!(failure, StoreError::AlreadyExists { .. } | StoreError::Precondition { .. }),
        };
        let error = match self.wait(self.client.retrying_noting_doubt(&may_have_acted, put)) {
            Ok(Ok(put)) => return Ok(Some(Created { tag: put.e_tag.as_deref().map(unquoted) })),
            Ok(Err(failure)) if is_taken(&failure) => return Ok(None),
            Ok(Err(failure)) => Error::storage("create", file, self.client.describe(&failure)),
            Err(interruption) => interruption,
        };
        Err(if may_have_acted.into_inner() { error.with_unknown_outcome() } else { error })
    }

    /// An object only ever appears whole.
    fn upload(&self, file: &Location, _: Visibility) -> Result<Box<dyn Upload>> {
        Ok(Box::new(CloudUpload::new(self.clone(), file.clone(), self.key(file)?)))
    }

    /// S3 does not say whether there was anything to delete, so that is asked first.
    fn delete(&self, file: &Location) -> Result<bool> {
        let delete = |_| self.delete_all(std::slice::from_ref(file));
        optional(self.head(file).and_then(delete)).map(|deleted| deleted.is_some())
    }

    fn delete_all(&self, files: &[Location]) -> Result<()> {
        let Some(first) = files.first() else { return Ok(()) };
        let keys = files.iter().map(|file| self.key(file)).collect::<Result<Vec<_>>>()?;
        let action = if files.len() == 1 { "delete" } else { "delete files such as" };
        self.finish(action, first, deletion::delete_all(&self.client, &keys))
    }

    /// Some stores that speak S3 accept the condition on a put, and ignore it.
    fn check_can_commit(&self, root: &Location) -> Result<()> {
        match (self.client.settings.service, self.client.settings.options.get("endpoint")) {
            (Service::S3, Some(endpoint)) => check_creates_exclusively(self, root, endpoint),
            _ => Ok(()),
        }
    }

    fn is_distant(&self) -> bool {
        true
    }
}
