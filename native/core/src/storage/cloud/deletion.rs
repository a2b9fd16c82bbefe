//! Deletes objects in bulk, and one by one whatever that leaves.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::azure::{AzureAuthorizer, AzureCredentialProvider};
use object_store::client::{HttpClient, HttpError, HttpRequest, HttpRequestBody};
use object_store::path::Path;
use object_store::{Error as StoreError, ObjectStore, ObjectStoreExt};
use reqwest::{Method, StatusCode, Url};

use super::client::Client;
use super::retry::cause;
use super::settings::Service;
use crate::error::Cause;
use crate::storage::{FILES_PER_DELETE, REQUESTS_AT_ONCE};

/// Sends the request that deletes one object.
pub(super) enum Deleter {
    Store(Box<dyn ObjectStore>),
    /// `object_store` sends Azure nothing but batches, which OneLake refuses.
    Azure {
        http: HttpClient,
        credentials: AzureCredentialProvider,
    },
}

pub(super) async fn delete_all(client: &Client, keys: &[Path]) -> Result<(), StoreError> {
    let most = match client.settings.service {
        Service::S3 if client.settings.option("disable_bulk_delete") != "true" => FILES_PER_DELETE,
        Service::Azure => 256,
        _ => return delete_each(client, keys.iter()).await,
    };
    for keys in keys.chunks(most) {
        // Some stores lack the bulk request, and the others can fail a part of it. Single requests tell why.
        let gone = match keys.len() {
            1 => BTreeSet::new(),
            _ => client.retrying(|| delete_in_bulk(client, keys)).await.unwrap_or_default(),
        };
        delete_each(client, keys.iter().filter(|key| !gone.contains(key))).await?;
    }
    Ok(())
}

/// The keys that the store says it has deleted.
async fn delete_in_bulk(client: &Client, keys: &[Path]) -> Result<BTreeSet<Path>, StoreError> {
    let (mut outcomes, mut gone) =
        (client.bucket.delete_stream(stream::iter(Vec::from(keys)).map(Ok).boxed()), BTreeSet::new());
    while let Some(outcome) = outcomes.next().await {
        match outcome {
            Err(failure) if cause::<HttpError>(&failure).is_some() => return Err(failure),
            of_one => gone.extend(of_one),
        }
    }
    Ok(gone)
}

async fn delete_each(client: &Client, keys: impl Iterator<Item = &Path>) -> Result<(), StoreError> {
    let delete = async |key| match client.retrying(|| delete_one(client, key)).await {
        Err(StoreError::NotFound { .. }) => Ok(()),
        other => other,
    };
    stream::iter(keys).map(delete).buffer_unordered(REQUESTS_AT_ONCE).try_collect().await
}

async fn delete_one(client: &Client, key: &Path) -> Result<(), StoreError> {
    let (http, credentials) = match &client.deleter {
        Deleter::Store(store) => return store.delete(key).await,
        Deleter::Azure { http, credentials } => (http, credentials),
    };
    let (settings, credential) = (&client.settings, credentials.get_credential().await?);
    let send = async || {
        let mut url = Url::parse(settings.option("endpoint"))?;
        let segments = [settings.option("container_name")].into_iter().chain(key.as_ref().split('/'));
        url.path_segments_mut().map_err(|()| "the endpoint has no path")?.pop_if_empty().extend(segments);
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        (*request.method_mut(), *request.uri_mut()) = (Method::DELETE, url.as_str().parse()?);
        AzureAuthorizer::new(&credential, settings.option("account_name")).try_authorize(&mut request)?;
        match http.execute(request).await?.status() {
            status if status.is_success() || status == StatusCode::NOT_FOUND => Ok::<_, Cause>(()),
            status => Err(format!("the store answered {status} for {key}").into()),
        }
    };
    send().await.map_err(|source| StoreError::Generic { store: "MicrosoftAzure", source })
}
