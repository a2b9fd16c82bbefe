//! Translates the Hadoop settings of a cloud store into those of a native client, or says why not.
//!
//! Every setting for the store is either used, known to tune only Hadoop's own client, or a reason
//! to leave the store to Hadoop. Credentials that the settings do not hold are asked of the caller.

use std::collections::BTreeMap;

use super::{azure, gcs, s3};
use crate::protocol::Location;

/// The settings that differ from Hadoop's defaults.
pub type HadoopSettings = BTreeMap<String, String>;

/// Why the native client cannot stand in for Hadoop's. It names settings and never their values.
pub(crate) type Reason = String;

/// Whatever the store, only the JVM's clients know what to do with these.
const JVM_ONLY: [&str; 7] = [
    "http.proxyHost",
    "https.proxyHost",
    "socksProxyHost",
    "javax.net.ssl.trustStore",
    "javax.net.ssl.keyStore",
    "env.http_proxy",
    "env.https_proxy",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Service {
    S3,
    Azure,
    Gcs,
}

impl Service {
    pub fn of(location: &Location) -> Option<Self> {
        match location.scheme() {
            "s3" | "s3a" => Some(Self::S3),
            "abfs" | "abfss" => Some(Self::Azure),
            "gs" => Some(Self::Gcs),
            _ => None,
        }
    }

    /// That of its Hadoop settings.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::S3 => "fs.s3a.",
            Self::Azure => "fs.azure.",
            Self::Gcs => "fs.gs.",
        }
    }
}

/// One bucket's client, in `object_store`'s terms. It holds credentials, so it has no `Debug`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ClientSettings {
    pub service: Service,
    pub options: BTreeMap<&'static str, String>,
    /// Why the options hold none, if they do not. The client would look for its own unless it is given a source.
    pub lacks_credentials: Option<Reason>,
}

impl ClientSettings {
    pub fn translate(location: &Location, hadoop: &HadoopSettings) -> Result<Self, Reason> {
        let service = Service::of(location).ok_or_else(|| format!("{}: has no native client", location.scheme()))?;
        if let Some(name) = JVM_ONLY.iter().find(|name| hadoop.get(**name).is_some_and(|value| !value.is_empty())) {
            return Err(untranslatable(name));
        }
        let (mut options, credentials) = match service {
            Service::S3 => s3::translate(location, hadoop),
            Service::Azure => azure::translate(location, hadoop),
            Service::Gcs => gcs::translate(location, hadoop),
        }?;
        let lacks_credentials = credentials.map(|found| options.extend(found)).err();
        Ok(Self { service, options: options.into_iter().collect(), lacks_credentials })
    }

    /// Empty if it is not set.
    pub fn option(&self, name: &str) -> &str {
        self.options.get(name).map_or("", String::as_str)
    }

    /// Stores quote the request in some errors, and with it parts of the credentials.
    pub fn redact(&self, message: String) -> String {
        let secrets = [
            "access_key_id",
            "secret_access_key",
            "session_token",
            "access_key",
            "client_secret",
            "sse_customer_key_base64",
            "encryption_key",
        ];
        let signature = self.options.get("sas_token").and_then(|token| token.split("sig=").nth(1)?.split('&').next());
        let values = secrets.iter().filter_map(|name| self.options.get(name)).map(String::as_str).chain(signature);
        values.filter(|secret| !secret.is_empty()).fold(message, |message, secret| message.replace(secret, "***"))
    }
}

pub(super) type ClientOptions = Vec<(&'static str, String)>;

/// The options of a client, and those for its credentials or else why a provider has to be asked.
pub(super) type Translation = (ClientOptions, Result<ClientOptions, Reason>);

/// What Hadoop finds in a credential store wins over the settings.
pub(super) fn check_no_credential_store(hadoop: &HadoopSettings) -> Result<(), Reason> {
    let store =
        hadoop.iter().find(|(name, path)| name.ends_with(".security.credential.provider.path") && !path.is_empty());
    store.map_or(Ok(()), |(name, _)| Err(untranslatable(name)))
}

pub(super) fn untranslatable(name: &str) -> Reason {
    format!("the native client has no equivalent of {name}")
}

/// Fails if the scheme is served by another file system than one of `known`, whose settings we read.
pub(super) fn check_file_system(location: &Location, hadoop: &HadoopSettings, known: &[&str]) -> Result<(), Reason> {
    let name = format!("fs.{}.impl", location.scheme());
    match hadoop.get(&name) {
        Some(class) if !known.contains(&class.trim()) => Err(untranslatable(&name)),
        _ => Ok(()),
    }
}

/// The settings for one bucket that have not been used yet, by their short names.
#[derive(Default)]
pub(super) struct Unused<'a>(BTreeMap<&'a str, (&'a str, &'a str)>);

impl<'a> Unused<'a> {
    /// Adds the settings that `shorten` accepts, over any that were added before.
    pub fn overlay(&mut self, hadoop: &'a HadoopSettings, shorten: impl Fn(&'a str) -> Option<&'a str>) {
        self.0.extend(hadoop.iter().filter_map(|(name, value)| Some((shorten(name)?, (name.as_str(), value.trim())))));
    }

    pub fn take(&mut self, name: &str) -> Option<&'a str> {
        self.0.remove(name).map(|(_, value)| value).filter(|value| !value.is_empty())
    }

    pub fn take_flag(&mut self, name: &str, default: bool) -> bool {
        // Hadoop too takes anything else for the default.
        self.take(name).and_then(|value| value.to_ascii_lowercase().parse().ok()).unwrap_or(default)
    }

    /// Fails if anything is left that does not start with one of `tuning`.
    pub fn finish(self, tuning: &[&str]) -> Result<(), Reason> {
        let is_tuning = |name: &str| tuning.iter().any(|start| name.starts_with(start));
        let left = self.0.iter().find(|(short, (_, value))| !value.is_empty() && !is_tuning(short));
        left.map_or(Ok(()), |(_, (name, _))| Err(untranslatable(name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: &str = "fs.s3a.access.key=id fs.s3a.secret.key=hush fs.s3a.endpoint.region=eu-west-1";
    const AZURE: &str = "abfss://box@acme.dfs.core.windows.net/t";

    fn translated(location: &str, settings: &str) -> Result<ClientSettings, Reason> {
        let pairs = settings.split_whitespace().filter_map(|pair| pair.split_once('='));
        ClientSettings::translate(&Location::new(location), &pairs.map(|(k, v)| (k.into(), v.into())).collect())
    }

    /// As for a caller that has no source of credentials.
    fn client(location: &str, settings: &str) -> Result<ClientSettings, Reason> {
        translated(location, settings).and_then(|found| found.lacks_credentials.clone().map_or(Ok(found), Err))
    }

    /// The value of one option, or the reason that there are none.
    fn option(location: &str, settings: &str, name: &str) -> String {
        client(location, settings).map_or_else(|why| why, |found| found.options.get(name).cloned().unwrap_or_default())
    }

    #[test]
    fn a_buckets_own_settings_win_and_those_of_others_do_not_count() {
        let own = format!("{KEYS} fs.s3a.bucket.a.b.access.key=own fs.s3a.bucket.other.encryption.algorithm=CSE-KMS");
        assert_eq!(option("s3a://a.b/t", &own, "access_key_id"), "own");
        assert_eq!(option("s3://third/t", &own, "access_key_id"), "id");
        assert_eq!(option("s3a://other/t", &own, ""), untranslatable("fs.s3a.encryption.algorithm"));
    }

    #[test]
    fn what_cannot_be_translated_is_named_without_its_value() {
        for name in [
            "fs.s3a.encryption.algorithm",
            "fs.s3a.proxy.host",
            "fs.s3a.acl.default",
            "fs.s3a.aws.credentials.provider",
            "fs.s3a.impl",
            "fs.s3a.not.invented.yet",
            "hadoop.security.credential.provider.path",
            "https.proxyHost",
        ] {
            assert_eq!(option("s3a://b/t", &format!("{KEYS} {name}=private"), ""), untranslatable(name));
        }
        assert!(client("s3a://b/t", &format!("{KEYS} fs.s3a.committer.name=magic fs.azure.any=1")).is_ok());
        assert!(client("hdfs://name/t", KEYS).is_err());
    }

    #[test]
    fn credentials_are_never_looked_for_elsewhere() {
        for location in ["s3a://b/t", AZURE, "gs://b/t"] {
            assert!(client(location, "fs.s3a.endpoint.region=eu-west-1").is_err(), "{location}");
        }
        let providers = |list: &str| format!("{KEYS} fs.s3a.session.token=t fs.s3a.aws.credentials.provider={list}");
        let simple = providers("org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider,my.Own");
        assert_eq!(option("s3a://b/t", &simple, "session_token"), "");
        assert_eq!(option("s3a://b/t", &providers(""), "session_token"), "t");
        let anonymous = providers("org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider");
        assert_eq!(option("s3a://b/t", &anonymous, "skip_signature"), "true");
    }

    #[test]
    fn a_provider_is_asked_where_hadoop_would_ask_one() {
        let azure = "fs.azure.account.auth.type=OAuth fs.azure.account.oauth.provider.type=my.Identity \
                     fs.azure.account.oauth2.msi.tenant=t";
        for (location, settings) in [
            ("s3a://b/t", "fs.s3a.endpoint.region=eu-west-1".to_string()),
            ("s3a://b/t", format!("{KEYS} fs.s3a.aws.credentials.provider=my.Own fs.s3a.assumed.role.arn=r")),
            ("s3a://b/t", format!("{KEYS} fs.s3a.security.credential.provider.path=jceks://file/k")),
            (AZURE, azure.into()),
        ] {
            let found = translated(location, &settings).unwrap();
            assert!(found.lacks_credentials.is_some() && found.option("access_key_id").is_empty(), "{settings}");
        }
    }

    #[test]
    fn encryption_settings_carry_over_under_either_name() {
        let of = |more: &str, name| option("s3a://b/t", &format!("{KEYS} {more}"), name);
        let kms = "fs.s3a.encryption.algorithm=SSE-KMS fs.s3a.server-side-encryption.key=arn";
        assert_eq!([of(kms, "server_side_encryption"), of(kms, "sse_kms_key_id")], ["aws:kms", "arn"]);
        assert_eq!(of("fs.s3a.server-side-encryption-algorithm=AES256", "server_side_encryption"), "AES256");
        assert_eq!(of("fs.s3a.encryption.algorithm=SSE-C fs.s3a.encryption.key=k", "sse_customer_key_base64"), "k");
        // Hadoop refuses the first two, and has rules of its own for the third.
        for unclear in [
            "fs.s3a.encryption.algorithm=SSE-C",
            "fs.s3a.encryption.algorithm=AES256 fs.s3a.encryption.key=k",
            "fs.s3a.encryption.algorithm=AES256 fs.s3a.bucket.b.server-side-encryption-algorithm=SSE-KMS",
        ] {
            assert_eq!(of(unclear, ""), untranslatable("fs.s3a.encryption.algorithm"));
        }
    }

    #[test]
    fn an_oauth_token_never_goes_without_tls() {
        let (plain, no_tls) =
            (AZURE.replace("abfss", "abfs"), "fs.azure.always.use.https=false fs.azure.account.key=k");
        assert_eq!(option(&plain, no_tls, "endpoint"), "http://acme.blob.core.windows.net");
        let oauth = translated(&plain, &format!("{no_tls} fs.azure.account.auth.type=OAuth")).unwrap();
        assert_eq!(
            [oauth.option("endpoint"), oauth.option("allow_http")],
            ["https://acme.blob.core.windows.net", "false"]
        );
    }

    #[test]
    fn endpoints_are_addressed_as_hadoop_addresses_them() {
        let endpoint = |bucket: &str, more: &str| option(bucket, &format!("{KEYS} {more}"), "endpoint");
        assert_eq!(endpoint("s3a://b", "fs.s3a.endpoint=store.test"), "https://b.store.test");
        assert_eq!(endpoint("s3a://b.c", "fs.s3a.endpoint=store.test"), "https://store.test");
        assert_eq!(endpoint("s3a://b", "fs.s3a.endpoint=http://127.0.0.1:9/"), "http://127.0.0.1:9");
        let plain = "fs.s3a.endpoint=store.test:9 fs.s3a.path.style.access=TRUE fs.s3a.connection.ssl.enabled=false";
        assert_eq!(endpoint("s3a://b", plain), "http://store.test:9");
        assert_eq!(endpoint("s3a://b", ""), "https://b.s3.eu-west-1.amazonaws.com");
        let region =
            |more: &str| option("s3a://b", &format!("fs.s3a.access.key=i fs.s3a.secret.key=s {more}"), "region");
        assert_eq!(region("fs.s3a.endpoint=s3.ap-south-1.amazonaws.com"), "ap-south-1");
        assert_eq!(region("fs.s3a.endpoint=store.test"), "us-east-2");
        assert!(region("").contains("fs.s3a.endpoint.region"));
    }

    #[test]
    fn an_azure_account_has_its_own_credentials() {
        let keys = "fs.azure.account.key=all fs.azure.account.key.acme.dfs.core.windows.net=own \
                    fs.azure.account.auth.type.other.dfs.core.windows.net=Custom";
        assert_eq!(option(AZURE, keys, "access_key"), "own");
        assert_eq!(option(AZURE, keys, "endpoint"), "https://acme.blob.core.windows.net");
        assert!(client("abfss://box@other.dfs.core.windows.net/t", keys).is_err());
        let oauth = "fs.azure.account.auth.type=OAuth fs.azure.account.oauth2.client.id=i \
                     fs.azure.account.oauth.provider.type=org.apache.hadoop.fs.azurebfs.oauth2.ClientCredsTokenProvider \
                     fs.azure.account.oauth2.client.secret=s \
                     fs.azure.account.oauth2.client.endpoint=https://login.test/tenant/oauth2/token";
        assert_eq!(option(AZURE, oauth, "authority_id"), "tenant");
        assert_eq!(option(AZURE, oauth, "authority_host"), "https://login.test");
    }

    #[test]
    fn google_takes_a_key_file_under_either_prefix() {
        let settings = "fs.gs.auth.type=SERVICE_ACCOUNT_JSON_KEYFILE google.cloud.auth.service.account.json.keyfile=/k";
        assert_eq!(option("gs://b/t", settings, "service_account_path"), "/k");
        assert!(client("gs://b/t", &format!("{settings} fs.gs.encryption.key=k")).is_err());
    }

    #[test]
    fn errors_lose_the_credentials_that_they_quote() {
        let redact = |location, settings| client(location, settings).map(|found| found.redact("a hush b".into()));
        assert_eq!(redact("s3a://b/t", KEYS).as_deref(), Ok("a *** b"));
        let sas = "fs.azure.account.auth.type=SAS fs.azure.sas.fixed.token=?sv=1&sig=hush&sp=r";
        assert_eq!(redact(AZURE, sas).as_deref(), Ok("a *** b"));
    }
}
