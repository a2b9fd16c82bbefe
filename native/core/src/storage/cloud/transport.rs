//! Sends each request once, and keeps what a store said in refusing it. `object_store` would keep only its text.

use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use reqwest::{Method, StatusCode};

/// `object_store` has errors of its own for these.
const PASSED_ON: [StatusCode; 3] = [StatusCode::NOT_MODIFIED, StatusCode::NOT_FOUND, StatusCode::PRECONDITION_FAILED];
const MAX_MESSAGE_CHARS: usize = 300;

/// A store's answer that is not a success.
#[derive(Debug)]
pub(super) struct Refusal {
    pub status: StatusCode,
    /// Such as `SlowDown`. The answer to a HEAD has none.
    pub code: String,
    /// Only this much of the body is kept, since the rest may quote credentials.
    message: String,
    pub retry_after: Option<Duration>,
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the store answered {}: {} {}", self.status, self.code, self.message)
    }
}

impl std::error::Error for Refusal {}

#[derive(Debug)]
pub(super) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Transport(ReqwestConnector::default().connect(options)?)))
    }
}

#[derive(Debug)]
struct Transport(HttpClient);

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // S3 answers a long POST with 200 at once, and tells of a failure in the body.
        let may_fail_late = request.method() == Method::POST;
        let response = self.0.execute(request).await?;
        let status = response.status();
        if PASSED_ON.contains(&status) || (status.is_success() && !may_fail_late) {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let body = body.bytes().await?;
        let text = String::from_utf8_lossy(&body);
        if status.is_success() && !is_error_document(&text) {
            return Ok(HttpResponse::from_parts(head, body.into()));
        }
        let header = |name| head.headers.get(name)?.to_str().ok();
        let refusal = Refusal {
            status: if status.is_success() { StatusCode::INTERNAL_SERVER_ERROR } else { status },
            code: header("x-ms-error-code").or(element(&text, "Code")).unwrap_or_default().into(),
            message: element(&text, "Message").unwrap_or(&text).chars().take(MAX_MESSAGE_CHARS).collect(),
            retry_after: header("retry-after").and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs),
        };
        Err(HttpError::new(HttpErrorKind::Unknown, refusal))
    }
}

fn is_error_document(xml: &str) -> bool {
    xml.split('<').skip(1).find(|tag| !tag.starts_with('?')).is_some_and(|root| root.starts_with("Error>"))
}

fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    xml.split_once(&format!("<{name}>"))?.1.split('<').next()
}
