//! The clients of `object_store`, kept for their connections, and the runtime that they need.

use std::num::NonZeroUsize;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use lru::LruCache;
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::client::HttpConnector;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::list::PaginatedListStore;
use object_store::multipart::MultipartStore;
use object_store::{ClientOptions, Error as StoreError, ObjectStore, RetryConfig};
use parking_lot::Mutex;
use tokio::runtime::Runtime;

use super::credentials::{CredentialSource, Renewing};
use super::deletion::Deleter;
use super::retry::{Diagnosis, Outlook};
use super::settings::{ClientSettings, Reason, Service};
use super::transport::Connector;
use crate::environment::Environment;
use crate::parallel;

/// Temporary credentials in the settings make a new client each time that they are renewed.
const KEPT_CLIENTS: NonZeroUsize = NonZeroUsize::MIN.saturating_add(63);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Until the reply starts, and then between its pieces. It leaves time to send a whole part.
const READ_TIMEOUT: Duration = Duration::from_secs(200);

/// With the number of the source of credentials, where one is asked.
type Key = (ClientSettings, Option<u64>);

static CLIENTS: LazyLock<Mutex<LruCache<Key, Arc<Client>>>> = LazyLock::new(|| Mutex::new(LruCache::new(KEPT_CLIENTS)));

/// Its threads move bytes and fetch credentials. They do not keep a process alive.
static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    // Fails only if there is one already.
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but the other provider is a large C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(parallel::cores().min(8)).thread_name("ochre-network").enable_all().build()
});

pub(crate) fn runtime() -> Result<&'static Runtime, Reason> {
    RUNTIME.as_ref().map_err(|cause| format!("the native client cannot start: {cause}"))
}

/// The error is the caller's interruption, which abandons the request.
pub(crate) fn wait<T>(
    runtime: &Runtime,
    environment: &Environment,
    request: impl Future<Output = T>,
) -> crate::Result<T> {
    runtime.block_on(async {
        let mut request = pin!(request);
        loop {
            match tokio::time::timeout(parallel::INTERRUPT_CHECK, &mut request).await {
                Ok(outcome) => return Ok(outcome),
                Err(_) => environment.check_interrupt()?,
            }
        }
    })
}

pub(super) fn http_options() -> ClientOptions {
    ClientOptions::new().with_timeout_disabled().with_connect_timeout(CONNECT_TIMEOUT).with_read_timeout(READ_TIMEOUT)
}

pub(super) trait Bucket: ObjectStore + PaginatedListStore + MultipartStore {}

impl<T: ObjectStore + PaginatedListStore + MultipartStore> Bucket for T {}

pub(super) struct Client {
    pub settings: ClientSettings,
    pub runtime: &'static Runtime,
    /// It sends each request once. [`Client::retrying`] sends it again.
    pub bucket: Box<dyn Bucket>,
    pub deleter: Deleter,
    credentials: Option<Arc<Renewing>>,
    /// What the last probe found, and when.
    pub probed: Mutex<Option<(Result<(), Reason>, Instant)>>,
}

impl Client {
    pub fn shared(settings: ClientSettings, source: Option<Arc<dyn CredentialSource>>) -> Result<Arc<Self>, Reason> {
        let source = settings.lacks_credentials.clone().map(|reason| source.ok_or(reason)).transpose()?;
        let key = (settings.clone(), source.as_ref().map(|source| source.number()));
        if let Some(client) = CLIENTS.lock().get(&key) {
            return Ok(client.clone());
        }
        let (runtime, credentials) = (runtime()?, source.map(Renewing::new));
        let (bucket, deleter) = build(&settings, credentials.as_ref())
            .map_err(|cause| settings.redact(format!("the native client rejects the settings: {cause}")))?;
        let client = Self { settings, runtime, bucket, deleter, credentials, probed: Mutex::default() };
        Ok(CLIENTS.lock().get_or_insert(key, || Arc::new(client)).clone())
    }

    /// Sends a request until it succeeds or there is no more hope. It must do no harm to repeat it.
    pub async fn retrying<T, F: Future<Output = Result<T, StoreError>>>(
        &self,
        send: impl Fn() -> F,
    ) -> Result<T, StoreError> {
        self.retrying_noting_doubt(&AtomicBool::new(false), send).await
    }

    /// The same. Whenever this ends or is dropped, `may_have_acted` says whether a send may have taken effect.
    pub async fn retrying_noting_doubt<T, F: Future<Output = Result<T, StoreError>>>(
        &self,
        may_have_acted: &AtomicBool,
        send: impl Fn() -> F,
    ) -> Result<T, StoreError> {
        let (started, mut sends, mut may_renew) = (Instant::now(), 0, true);
        loop {
            let was_in_doubt = may_have_acted.swap(true, Relaxed);
            let failure = match send().await {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            let diagnosis = Diagnosis::of(&failure);
            may_have_acted.store(was_in_doubt || diagnosis.may_have_acted, Relaxed);
            sends += 1;
            let is_denied = diagnosis.outlook == Outlook::Denied;
            match &self.credentials {
                Some(credentials) if is_denied && may_renew => credentials.doubt(),
                _ => tokio::time::sleep(diagnosis.delay(sends, started.elapsed()).ok_or(failure)?).await,
            }
            may_renew = !is_denied;
        }
    }

    /// The deepest cause is the one that says "connection refused" or "unknown issuer".
    pub fn describe(&self, failure: &StoreError) -> String {
        let chain = std::iter::successors(Some(failure as &dyn std::error::Error), |error| error.source());
        let (text, cause) = (failure.to_string(), chain.last().map(ToString::to_string).unwrap_or_default());
        let text = self.settings.redact(if text.contains(&cause) { text } else { format!("{text}: {cause}") });
        let fetched = self.credentials.iter().flat_map(|credentials| credentials.secrets());
        fetched.filter(|secret| !secret.is_empty()).fold(text, |text, secret| text.replace(&secret, "***"))
    }
}

fn build(
    settings: &ClientSettings,
    credentials: Option<&Arc<Renewing>>,
) -> object_store::Result<(Box<dyn Bucket>, Deleter)> {
    let once = RetryConfig { max_retries: 0, ..RetryConfig::default() };
    // The three builders have the same methods, and no trait in common.
    macro_rules! configured {
        ($builder:ty) => {{
            let mut builder =
                <$builder>::new().with_client_options(http_options()).with_http_connector(Connector).with_retry(once);
            for (name, value) in &settings.options {
                builder = builder.with_config(name.parse()?, value);
            }
            builder
        }};
    }
    Ok(match settings.service {
        Service::S3 => {
            let builder =
                credentials.iter().fold(configured!(AmazonS3Builder), |it, own| it.with_credentials(own.provider()));
            let singly = builder.clone().with_disable_bulk_delete(true).build()?;
            (Box::new(builder.build()?), Deleter::Store(Box::new(singly)))
        }
        Service::Azure => {
            let builder = configured!(MicrosoftAzureBuilder);
            let bucket = credentials.iter().fold(builder, |it, own| it.with_credentials(own.provider())).build()?;
            let http = Connector.connect(&http_options().with_allow_http(settings.option("allow_http") == "true"))?;
            let credentials = bucket.credentials().clone();
            (Box::new(bucket), Deleter::Azure { http, credentials })
        }
        Service::Gcs => {
            let builder = configured!(GoogleCloudStorageBuilder);
            let bucket = credentials.iter().fold(builder, |it, own| it.with_credentials(own.provider())).build()?;
            (Box::new(bucket.clone()), Deleter::Store(Box::new(bucket)))
        }
    })
}
