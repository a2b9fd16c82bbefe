//! Credentials that the settings do not hold: asked of the caller, and asked again before they expire.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use object_store::azure::{AzureAccessKey, AzureCredential};
use object_store::gcp::GcpCredential;
use parking_lot::Mutex;

use crate::environment::millis_since_epoch;
use crate::{Error, Result};

/// Providers keep and renew credentials themselves, and not all say when theirs expire.
const LONGEST_KEPT: Duration = Duration::from_secs(60);

/// What signs a request. It has no `Debug`, so that it cannot be printed.
#[derive(Clone)]
pub enum Secret {
    /// For S3.
    Keys {
        /// The access key's id.
        id: String,
        /// Its secret part.
        secret: String,
        /// Temporary keys come with one.
        session_token: Option<String>,
    },
    /// An OAuth token for Azure or Google.
    Token(String),
    /// The key of an Azure account, in Base64.
    AccountKey(String),
}

/// A secret, and how long it holds.
#[derive(Clone)]
pub struct Credentials {
    /// What signs requests.
    pub secret: Secret,
    /// In milliseconds since 1970, if that is known.
    pub expires: Option<i64>,
}

/// Finds credentials as the store's Hadoop client would. Any thread may call it.
pub trait CredentialSource: Send + Sync {
    /// Sources with the same number stand for the same user, and may share connections and credentials.
    fn number(&self) -> u64;

    /// Those that hold now.
    fn fetch(&self) -> Result<Credentials>;
}

pub(super) struct Renewing {
    source: Arc<dyn CredentialSource>,
    /// The last that were fetched, and when to ask again.
    kept: Mutex<Option<(Credentials, Instant)>>,
    one_at_a_time: tokio::sync::Mutex<()>,
}

impl Renewing {
    pub fn new(source: Arc<dyn CredentialSource>) -> Arc<Self> {
        Arc::new(Self { source, kept: Mutex::default(), one_at_a_time: Default::default() })
    }

    /// Has the next request ask the source.
    pub fn doubt(&self) {
        self.kept.lock().iter_mut().for_each(|(_, due)| *due = Instant::now());
    }

    /// What no error may show.
    pub fn secrets(&self) -> Vec<String> {
        match self.kept.lock().as_ref().map(|(credentials, _)| credentials.secret.clone()) {
            Some(Secret::Keys { id, secret, session_token }) => [id, secret].into_iter().chain(session_token).collect(),
            Some(Secret::Token(text) | Secret::AccountKey(text)) => vec![text],
            None => Vec::new(),
        }
    }

    pub fn provider<T: Signing>(self: &Arc<Self>) -> Arc<dyn CredentialProvider<Credential = T>> {
        Arc::new(Provider(self.clone(), PhantomData))
    }

    async fn current(&self) -> Result<Secret> {
        let _turn = self.one_at_a_time.lock().await;
        let kept = self.kept.lock().clone();
        if let Some((credentials, _)) = kept.as_ref().filter(|(_, due)| Instant::now() < *due) {
            return Ok(credentials.secret.clone());
        }
        let source = self.source.clone();
        let fetched = tokio::task::spawn_blocking(move || source.fetch()).await.map_err(Error::misuse)?;
        // A provider that fails for a moment must not stop requests whose credentials still hold.
        let still_good = kept.map(|(old, _)| old).filter(|old| time_left(old).is_some_and(|left| !left.is_zero()));
        let credentials = fetched.or_else(|error| still_good.ok_or(error))?;
        let due = Instant::now() + time_left(&credentials).map_or(LONGEST_KEPT, |left| LONGEST_KEPT.min(left / 2));
        Ok(self.kept.lock().insert((credentials, due)).0.secret.clone())
    }
}

fn time_left(credentials: &Credentials) -> Option<Duration> {
    let millis = credentials.expires?.saturating_sub(millis_since_epoch(SystemTime::now()));
    Some(Duration::from_millis(millis.try_into().unwrap_or(0)))
}

/// A service's form of a secret.
pub(super) trait Signing: Send + Sync + Sized + 'static {
    fn of(secret: Secret) -> Option<Self>;
}

impl Signing for AwsCredential {
    fn of(secret: Secret) -> Option<Self> {
        let Secret::Keys { id, secret, session_token } = secret else { return None };
        Some(Self { key_id: id, secret_key: secret, token: session_token })
    }
}

impl Signing for AzureCredential {
    fn of(secret: Secret) -> Option<Self> {
        match secret {
            Secret::Token(token) => Some(Self::BearerToken(token)),
            Secret::AccountKey(key) => AzureAccessKey::try_new(&key).ok().map(Self::AccessKey),
            Secret::Keys { .. } => None,
        }
    }
}

impl Signing for GcpCredential {
    fn of(secret: Secret) -> Option<Self> {
        let Secret::Token(bearer) = secret else { return None };
        Some(Self { bearer })
    }
}

struct Provider<T>(Arc<Renewing>, PhantomData<T>);

impl<T> fmt::Debug for Provider<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("the caller's credentials")
    }
}

#[async_trait]
impl<T: Signing> CredentialProvider for Provider<T> {
    type Credential = T;

    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        let unfit = || Error::misuse("The credentials are not of a kind that this store takes.");
        let credential = self.0.current().await.and_then(|secret| T::of(secret).ok_or_else(unfit));
        credential
            .map(Arc::new)
            .map_err(|error| object_store::Error::Generic { store: "credentials", source: error.into() })
    }
}
