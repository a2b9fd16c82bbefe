//! The standard `AWS_*`, `AZURE_*` and `GOOGLE_*` variables, for a program that has no Hadoop to read them.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use object_store::aws::{AmazonS3Builder, AwsCredentialProvider};
use object_store::azure::{AzureCredential, AzureCredentialProvider, MicrosoftAzureBuilder};
use object_store::gcp::{GcpCredentialProvider, GoogleCloudStorageBuilder};

use super::client::{self, http_options};
use super::credentials::{CredentialSource, Credentials, Secret};
use super::settings::{ClientOptions, ClientSettings, HadoopSettings, Reason, Service};
use crate::protocol::Location;
use crate::{Error, Result};

/// A setting whose name has one of these says where credentials come from.
const CHOOSE_CREDENTIALS: [&str; 4] = ["credentials.provider", "credential.provider", "auth.type", "keyprovider"];
/// The native client cannot follow these.
const UNSUPPORTED: [(Service, &str); 3] =
    [(Service::S3, "AWS_PROFILE"), (Service::S3, "AWS_ROLE_ARN"), (Service::Azure, "AZURE_STORAGE_CONNECTION_STRING")];

/// Where a store's address and credentials come from if the settings lack them. It has no `Debug`, since it holds secrets.
#[derive(Clone, Default)]
pub struct Variables {
    /// Those of the process, by name.
    pub values: BTreeMap<String, String>,
    /// Whether the metadata service of the machine or container may be asked for credentials.
    pub asks_metadata_service: bool,
}

/// Settings, and the source of the credentials that they lack.
pub type Completed = (HadoopSettings, Option<Arc<dyn CredentialSource>>);

impl Variables {
    /// The first of these that is set and not empty.
    fn get(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.values.get(*name).filter(|value| !value.is_empty()).cloned())
    }

    /// What [`CloudStorage::new`](super::CloudStorage::new) takes. The settings win over the variables.
    pub fn complete(&self, location: &Location, mut settings: HadoopSettings) -> Result<Completed, Reason> {
        let address = [
            ("fs.s3a.endpoint.region", self.get(&["AWS_REGION", "AWS_DEFAULT_REGION"])),
            ("fs.s3a.endpoint", self.get(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"])),
        ];
        for (name, value) in address.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            if name == "fs.s3a.endpoint" && !settings.contains_key(name) {
                // A server that is named by its URL seldom has a host name for each bucket.
                settings.entry("fs.s3a.path.style.access".into()).or_insert_with(|| "true".into());
            }
            settings.entry(name.into()).or_insert(value);
        }
        settings.extend(super::find_missing_region(location, &settings));
        let client = ClientSettings::translate(location, &settings)?;
        let Some(lack) = &client.lacks_credentials else { return Ok((settings, None)) };
        let chooses = |name: &String| {
            (name.starts_with(client.service.prefix()) || name.starts_with("hadoop."))
                && CHOOSE_CREDENTIALS.iter().any(|part| name.contains(part))
        };
        if settings.keys().any(chooses) {
            return Err(lack.clone());
        }
        if let Some(keys) = self.keys(client.service) {
            settings.extend(keys.into_iter().map(|(name, value)| (name.into(), value)));
            return Ok((settings, None));
        }
        let options = match self.identity(client.service) {
            Some(identity) => identity,
            None => self.of_machine(client.service)?,
        };
        Ok((settings, Some(Arc::new(Provider::new(&client, options)?))))
    }

    /// Credentials that sign requests as they are, in Hadoop's terms.
    fn keys(&self, service: Service) -> Option<Vec<(&'static str, String)>> {
        match service {
            Service::S3 => {
                let id = ("fs.s3a.access.key", self.get(&["AWS_ACCESS_KEY_ID"])?);
                let secret = ("fs.s3a.secret.key", self.get(&["AWS_SECRET_ACCESS_KEY"])?);
                Some(vec![id, secret, ("fs.s3a.session.token", self.get(&["AWS_SESSION_TOKEN"]).unwrap_or_default())])
            }
            Service::Azure => match self.get(&["AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY"]) {
                Some(key) => Some(vec![("fs.azure.account.key", key)]),
                None => Some(vec![
                    ("fs.azure.account.auth.type", "SAS".into()),
                    ("fs.azure.sas.fixed.token", self.get(&["AZURE_STORAGE_SAS_TOKEN"])?),
                ]),
            },
            Service::Gcs => None,
        }
    }

    /// The client's options for each of these variables that is set.
    fn options(&self, names: &[(&'static str, &str)]) -> ClientOptions {
        names.iter().filter_map(|(option, variable)| Some((*option, self.get(&[variable])?))).collect()
    }

    /// Credentials that are exchanged for short-lived ones. With a part missing, the client would ask the metadata service.
    fn identity(&self, service: Service) -> Option<ClientOptions> {
        let whole = |needed: &[(&'static str, &str)], optional: &[(&'static str, &str)]| {
            let found = Some(self.options(needed)).filter(|found| found.len() == needed.len())?;
            Some([found, self.options(optional)].concat())
        };
        match service {
            Service::S3 => whole(
                &[("web_identity_token_file", "AWS_WEB_IDENTITY_TOKEN_FILE"), ("role_arn", "AWS_ROLE_ARN")],
                &[("role_session_name", "AWS_ROLE_SESSION_NAME"), ("endpoint_url_sts", "AWS_ENDPOINT_URL_STS")],
            ),
            Service::Azure => {
                let proofs =
                    [("client_secret", "AZURE_CLIENT_SECRET"), ("federated_token_file", "AZURE_FEDERATED_TOKEN_FILE")];
                proofs.into_iter().find_map(|proof| {
                    let needed = [("client_id", "AZURE_CLIENT_ID"), ("tenant_id", "AZURE_TENANT_ID"), proof];
                    whole(&needed, &[("authority_host", "AZURE_AUTHORITY_HOST")])
                })
            }
            Service::Gcs => whole(&[("application_credentials", "GOOGLE_APPLICATION_CREDENTIALS")], &[]),
        }
    }

    fn of_machine(&self, service: Service) -> Result<ClientOptions, Reason> {
        // The machine's identity is not the one that was asked for.
        if let Some((_, name)) = UNSUPPORTED.iter().find(|(of, name)| *of == service && self.get(&[name]).is_some()) {
            return Err(format!("the native client has no equivalent of {name}"));
        }
        if !self.asks_metadata_service {
            let lack =
                "neither the settings nor the variables hold credentials, and the metadata service is not to be asked";
            return Err(lack.into());
        }
        Ok(self.options(match service {
            Service::S3 => &[
                ("container_credentials_relative_uri", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"),
                ("container_credentials_full_uri", "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
                ("container_authorization_token_file", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
                ("metadata_endpoint", "AWS_EC2_METADATA_SERVICE_ENDPOINT"),
            ],
            Service::Azure => &[("client_id", "AZURE_CLIENT_ID"), ("msi_endpoint", "IDENTITY_ENDPOINT")],
            Service::Gcs => &[],
        }))
    }
}

/// One of `object_store`'s own providers. Going through a source keeps what it fetches out of errors.
struct Provider {
    of: Providers,
    number: u64,
}

enum Providers {
    S3(AwsCredentialProvider),
    Azure(AzureCredentialProvider),
    Gcs(GcpCredentialProvider),
}

impl Provider {
    fn new(client: &ClientSettings, options: ClientOptions) -> Result<Self, Reason> {
        client::runtime()?;
        let mut hasher = DefaultHasher::new();
        options.hash(&mut hasher);
        macro_rules! provider {
            ($builder:ty) => {{
                let mut builder = <$builder>::new().with_client_options(http_options());
                for (name, value) in client.options.iter().chain(options.iter().map(|(name, value)| (name, value))) {
                    builder = builder.with_config(name.parse()?, value);
                }
                builder.build()?.credentials().clone()
            }};
        }
        let build = || -> object_store::Result<Providers> {
            Ok(match client.service {
                Service::S3 => Providers::S3(provider!(AmazonS3Builder)),
                Service::Azure => Providers::Azure(provider!(MicrosoftAzureBuilder)),
                Service::Gcs => Providers::Gcs(provider!(GoogleCloudStorageBuilder)),
            })
        };
        let of = build().map_err(|cause| format!("the native client rejects the variables: {cause}"))?;
        Ok(Self { of, number: hasher.finish() })
    }

    async fn secret(&self) -> object_store::Result<Option<Secret>> {
        Ok(match &self.of {
            Providers::S3(provider) => {
                let keys = provider.get_credential().await?;
                let (id, secret) = (keys.key_id.clone(), keys.secret_key.clone());
                Some(Secret::Keys { id, secret, session_token: keys.token.clone() })
            }
            Providers::Azure(provider) => match &*provider.get_credential().await? {
                AzureCredential::BearerToken(token) => Some(Secret::Token(token.clone())),
                _ => None,
            },
            Providers::Gcs(provider) => Some(Secret::Token(provider.get_credential().await?.bearer.clone())),
        })
    }
}

impl CredentialSource for Provider {
    fn number(&self) -> u64 {
        self.number
    }

    fn fetch(&self) -> Result<Credentials> {
        let secret = client::runtime().map_err(Error::misuse)?.handle().block_on(self.secret());
        // A web identity's token travels in the URL.
        let without_query = |cause: object_store::Error| {
            let words = cause
                .to_string()
                .split(' ')
                .map(|word| word.split('?').next().unwrap_or(word).into())
                .collect::<Vec<String>>();
            Error::storage("fetch", "credentials", std::io::Error::other(words.join(" ")))
        };
        let secret = secret.map_err(without_query)?.ok_or_else(|| Error::misuse("The provider gave no token."))?;
        Ok(Credentials { secret, expires: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AZURE: &str = "abfss://box@acme.dfs.core.windows.net/t";

    fn pairs(text: &str) -> BTreeMap<String, String> {
        text.split_whitespace().filter_map(|pair| pair.split_once('=')).map(|(k, v)| (k.into(), v.into())).collect()
    }

    /// It makes no request.
    fn client(location: &str, settings: &str, variables: &str) -> Result<(ClientSettings, bool), Reason> {
        let values = pairs(&format!("AWS_REGION=eu-west-1 AWS_ENDPOINT_URL=http://127.0.0.1:9 {variables}"));
        let location = Location::new(location);
        let (settings, source) =
            Variables { values, asks_metadata_service: false }.complete(&location, pairs(settings))?;
        Ok((ClientSettings::translate(&location, &settings)?, source.is_some()))
    }

    #[test]
    fn the_settings_win_and_keys_are_not_mixed() {
        let keys = "AWS_ACCESS_KEY_ID=theirs AWS_SECRET_ACCESS_KEY=s AWS_SESSION_TOKEN=t";
        let of = |settings, name| client("s3://b/t", settings, keys).unwrap().0.option(name).to_string();
        assert_eq!([of("", "access_key_id"), of("", "session_token"), of("", "region")], ["theirs", "t", "eu-west-1"]);
        let own = "fs.s3a.access.key=own fs.s3a.secret.key=s fs.s3a.endpoint.region=us-west-2";
        assert_eq!([of(own, "access_key_id"), of(own, "session_token"), of(own, "region")], ["own", "", "us-west-2"]);
        assert!(client("s3://b/t", "fs.s3a.aws.credentials.provider=my.Own", keys).is_err());
        assert_eq!(client(AZURE, "", "AZURE_STORAGE_SAS_TOKEN=sig=1").unwrap().0.option("sas_token"), "sig=1");
    }

    #[test]
    fn a_part_of_an_identity_does_not_lead_to_the_metadata_service() {
        for (location, variables, reason) in [
            ("s3://b/t", "AWS_ACCESS_KEY_ID=i AWS_WEB_IDENTITY_TOKEN_FILE=/t", "not to be asked"),
            ("s3://b/t", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=/c", "not to be asked"),
            ("s3://b/t", "AWS_PROFILE=work", "AWS_PROFILE"),
            (AZURE, "AZURE_CLIENT_ID=i AZURE_CLIENT_SECRET=s", "not to be asked"),
            ("gs://b/t", "", "not to be asked"),
        ] {
            assert!(client(location, "", variables).is_err_and(|why| why.contains(reason)), "{variables}");
        }
        assert!(client("s3://b/t", "", "AWS_WEB_IDENTITY_TOKEN_FILE=/t AWS_ROLE_ARN=r").unwrap().1);
        assert!(client(AZURE, "", "AZURE_CLIENT_ID=i AZURE_CLIENT_SECRET=s AZURE_TENANT_ID=t").unwrap().1);
    }
}
