//! Requests to one server under one identity. Tokens and secrets stay in this file.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::environment::Environment;
use crate::protocol::{Options, from_json, to_json};
use crate::storage::cloud::{runtime, wait};
use crate::{Error, ErrorClass, ErrorKind, Result, VERSION};

const MAX_SENDS: u32 = 6;
const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_MESSAGE_CHARS: usize = 500;
/// Room for the deepest schema.
const MAX_JSON_DEPTH: usize = 512;
/// The type of a 429 that waiting does not mend.
pub(super) const BACKLOG: &str = "ResourceExhaustedException";

static HTTP: LazyLock<reqwest::Result<reqwest::Client>> = LazyLock::new(|| {
    let builder = reqwest::Client::builder().user_agent(format!("Ochre/{VERSION}"));
    builder.timeout(TIMEOUT).redirect(Policy::none()).build()
});

#[derive(Clone, Hash)]
enum Identity {
    Token(String),
    OAuth { issuer: Url, client: String, secret: String },
}

struct IssuedToken {
    text: String,
    good_until: i64,
}

/// A server, and who is asking it. It has no `Debug`, since it holds secrets.
#[derive(Clone)]
pub struct Unity {
    pub(super) environment: Arc<Environment>,
    server: Url,
    identity: Identity,
}

/// What the server said. Its words are free of secrets.
pub(super) struct Reply {
    pub status: StatusCode,
    body: Bytes,
    /// Such as `NoSuchTableException`.
    pub error_type: String,
    message: String,
}

impl Reply {
    /// Fails unless the server did what `doing` says.
    pub fn check(&self, doing: &str) -> Result<()> {
        if self.status.is_success() {
            return Ok(());
        }
        let is_passing = self.status.is_server_error() || self.status == StatusCode::TOO_MANY_REQUESTS;
        let message = format!("Cannot {doing}: the catalog answered {}. {}", self.status, self.message);
        Err(Error::new(
            if is_passing { ErrorKind::Storage } else { ErrorKind::Invalid },
            ErrorClass::OCHRE_CATALOG_FAILURE,
            message,
        ))
    }

    /// A parser's own words could quote a credential.
    pub fn parse<T: DeserializeOwned>(&self, doing: &str) -> Result<T> {
        self.check(doing)?;
        from_json(&self.body, MAX_JSON_DEPTH)
            .map_err(|_| failure(format!("Cannot {doing}: the catalog's answer is malformed.")))
    }
}

fn failure(message: String) -> Error {
    Error::new(ErrorKind::Storage, ErrorClass::OCHRE_CATALOG_FAILURE, message)
}

fn web_address(options: &Options, name: &str) -> Result<Url> {
    let url = options.get(name).and_then(|text| Url::parse(text.trim()).ok());
    let is_fit =
        |url: &Url| ["http", "https"].contains(&url.scheme()) && url.password().is_none() && url.query().is_none();
    url.filter(is_fit).ok_or_else(|| invalid_option(name, "an http or https URL with no password or query"))
}

fn invalid_option(name: &str, expected: &str) -> Error {
    Error::invalid(ErrorClass::OCHRE_INVALID_SETTING, format!("The catalog's option {name} must be {expected}."))
}

impl Unity {
    /// `options` are those of Unity Catalog's Spark connector: `uri`, and `token` or those that begin with `auth.`.
    pub fn new(environment: Arc<Environment>, options: &Options) -> Result<Self> {
        let given = |name| options.get(name).map(String::from).ok_or_else(|| invalid_option(name, "set"));
        let identity = match options.get("auth.type").unwrap_or("static") {
            "static" => {
                Identity::Token(options.get("auth.token").map(String::from).map_or_else(|| given("token"), Ok)?)
            }
            "oauth" => Identity::OAuth {
                issuer: web_address(options, "auth.oauth.uri")?,
                client: given("auth.oauth.clientId")?,
                secret: given("auth.oauth.clientSecret")?,
            },
            _ => return Err(invalid_option("auth.type", "static or oauth")),
        };
        Ok(Self { environment, server: web_address(options, "uri")?, identity })
    }

    /// For what was given to this identity by this server.
    pub(super) fn cache_key(&self, what: &str) -> (u64, String) {
        let mut hasher = DefaultHasher::new();
        (&self.server, &self.identity).hash(&mut hasher);
        (0, format!("{what} of {:x}", hasher.finish()))
    }

    /// `path` follows `/api/2.1/unity-catalog`. Each of its parts is escaped.
    pub(super) fn url(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Url> {
        if path.iter().any(|part| ["", ".", ".."].contains(part)) {
            return Err(Error::misuse("A name in a catalog cannot be empty, or only dots."));
        }
        let mut url = self.server.clone();
        let _ = url
            .path_segments_mut()
            .map(|mut parts| _ = parts.pop_if_empty().extend(["api", "2.1", "unity-catalog"]).extend(path));
        query.iter().for_each(|(name, value)| _ = url.query_pairs_mut().append_pair(name, value));
        Ok(url)
    }

    /// Sends a request again while that is known to do no harm. If one that changes something may have been carried
    /// out, the error is [`ErrorKind::UnknownOutcome`].
    pub(super) fn request(&self, method: Method, url: Url, body: Option<&Json>) -> Result<Reply> {
        let (changes, body, mut sends) = (method != Method::GET, body.map(to_json), 0);
        let mut may_renew = matches!(self.identity, Identity::OAuth { .. });
        loop {
            let token = self.token()?;
            let mut request = http()?.request(method.clone(), url.clone());
            request = [&token].into_iter().filter(|token| !token.is_empty()).fold(request, RequestBuilder::bearer_auth);
            request =
                body.iter().fold(request, |it, body| it.header(CONTENT_TYPE, "application/json").body(body.clone()));
            let in_doubt = |error: Error| if changes { error.with_unknown_outcome() } else { error };
            let (error, may_have_acted) = match self.exchange(request, &token).map_err(in_doubt)? {
                Ok(reply) if reply.status == StatusCode::UNAUTHORIZED && std::mem::take(&mut may_renew) => {
                    self.environment.cache.remove(&self.cache_key("token"));
                    continue;
                }
                Ok(reply) => match reply.check(&format!("use {}", url.path())) {
                    Err(error) if error.kind == ErrorKind::Storage && reply.error_type != BACKLOG => {
                        (error, reply.status.is_server_error())
                    }
                    _ => return Ok(reply),
                },
                Err(cause) => (unreachable(&self.server, &cause), !cause.is_connect() && !cause.is_builder()),
            };
            sends += 1;
            if changes && may_have_acted {
                return Err(error.with_unknown_outcome());
            } else if sends == MAX_SENDS {
                return Err(error);
            }
            self.environment.check_interrupt()?;
            self.environment.host.sleep(Duration::from_millis(50 << sends));
        }
    }

    /// The outer error is the caller's interruption.
    fn exchange(&self, request: RequestBuilder, secret: &str) -> Result<reqwest::Result<Reply>> {
        wait(runtime().map_err(failure)?, &self.environment, async {
            let response = request.send().await?;
            let (status, body) = (response.status(), response.bytes().await?);
            let error =
                if status.is_success() { Json::Null } else { from_json(&body, MAX_JSON_DEPTH).unwrap_or_default() };
            let said = error["error"]["message"].as_str().or(error["message"].as_str()).unwrap_or_default();
            let said = if secret.is_empty() { said.into() } else { said.replace(secret, "***") };
            let error_type = error["error"]["type"].as_str().unwrap_or_default().into();
            Ok(Reply { status, body, error_type, message: said.chars().take(MAX_MESSAGE_CHARS).collect() })
        })
    }

    fn token(&self) -> Result<String> {
        #[derive(Deserialize)]
        struct Issued {
            access_token: String,
            expires_in: Option<i64>,
        }
        let (issuer, client, secret) = match &self.identity {
            Identity::Token(token) => return Ok(token.clone()),
            Identity::OAuth { issuer, client, secret } => (issuer, client, secret),
        };
        let (key, now) = (self.cache_key("token"), self.environment.host.now_millis());
        if let Some(token) = self.environment.cache.get::<IssuedToken>(&key).filter(|token| now < token.good_until) {
            return Ok(token.text.clone());
        }
        let request = http()?.post(issuer.clone()).basic_auth(client, Some(secret));
        let request = request.header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let reply = self.exchange(request.body("grant_type=client_credentials&scope=all-apis"), secret)?;
        let Issued { access_token, expires_in } =
            reply.map_err(|cause| unreachable(issuer, &cause))?.parse("get a token")?;
        let half_of_life = expires_in.unwrap_or(600).saturating_mul(500);
        let token = IssuedToken { text: access_token.clone(), good_until: now.saturating_add(half_of_life) };
        self.environment.cache.insert(key, Arc::new(token), access_token.len());
        Ok(access_token)
    }
}

fn http() -> Result<&'static reqwest::Client> {
    // It sets up TLS.
    runtime().map_err(failure)?;
    HTTP.as_ref().map_err(|cause| failure(format!("The catalog's client cannot start: {cause}.")))
}

fn unreachable(server: &Url, cause: &reqwest::Error) -> Error {
    let deepest = std::iter::successors(Some(cause as &dyn std::error::Error), |error| error.source()).last();
    failure(format!("Cannot reach the catalog at {server}: {}.", deepest.map(ToString::to_string).unwrap_or_default()))
}
