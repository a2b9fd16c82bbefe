//! The `fs.azure.*` settings.

use super::settings::{
    ClientOptions, HadoopSettings, Reason, Translation, Unused, check_file_system, check_no_credential_store,
    untranslatable,
};
use crate::protocol::Location;

/// These change how fast Hadoop's client works or how long it tries, not what is stored or by whom.
const TUNING: [&str; 14] = [
    "account.hns.enabled",
    "block.size",
    "buffer.dir",
    "data.blocks.buffer",
    "enable.readahead",
    "http.connection.timeout",
    "http.read.timeout",
    "io.retry.",
    "list.max.results",
    "read.",
    "readahead",
    "write.max.concurrent.requests",
    "write.max.requests.to.queue",
    "write.request.size",
];

/// These are read by whatever provides the credentials.
const OF_PROVIDERS: [&str; 4] = ["account.oauth2.", "custom.token.fetch.", "oauth.token.fetch.", "shellkeyprovider."];

const FILE_SYSTEMS: [&str; 2] =
    ["org.apache.hadoop.fs.azurebfs.AzureBlobFileSystem", "org.apache.hadoop.fs.azurebfs.SecureAzureBlobFileSystem"];
const CLIENT_SECRET_PROVIDER: &str = "org.apache.hadoop.fs.azurebfs.oauth2.ClientCredsTokenProvider";

pub(super) fn translate(location: &Location, hadoop: &HadoopSettings) -> Result<Translation, Reason> {
    check_file_system(location, hadoop, &FILE_SYSTEMS)?;
    let malformed = || "the location does not start with container@account.domain".to_string();
    let (container, host) = location.authority().split_once('@').ok_or_else(malformed)?;
    let (account, _) = host.split_once('.').ok_or_else(malformed)?;
    let names_an_account = |name: &str| name.contains(".dfs.") || name.contains(".blob.");
    let mut settings = Unused::default();
    settings.overlay(hadoop, |name| name.strip_prefix("fs.azure.").filter(|name| !names_an_account(name)));
    let own = format!(".{host}");
    settings.overlay(hadoop, |name| name.strip_prefix("fs.azure.")?.strip_suffix(&own));

    let kind = settings.take("account.auth.type").unwrap_or("SharedKey");
    let is_secure = settings.take_flag("always.use.https", true) || location.scheme() == "abfss" || kind == "OAuth";
    let protocol = if is_secure { "https" } else { "http" };
    let endpoint = match settings.take("abfs.endpoint") {
        Some(address) if address.contains(':') => format!("{protocol}://{address}/{account}"),
        _ => format!("{protocol}://{}", host.replacen(".dfs.", ".blob.", 1)),
    };
    let mut options = vec![
        ("account_name", account.into()),
        ("container_name", container.into()),
        ("endpoint", endpoint),
        ("allow_http", (!is_secure).to_string()),
    ];
    options.extend(settings.take("encryption.encoded.client-provided-key").map(|key| ("encryption_key", key.into())));
    // The client works this digest out itself.
    settings.take("encryption.encoded.client-provided-key-sha");
    let credentials =
        credentials(kind, &mut settings).and_then(|found| check_no_credential_store(hadoop).map(|()| found));
    // The provider of a SAS signs each path apart, so its tokens cannot be kept.
    if !["SharedKey", "OAuth", "Custom"].contains(&kind) {
        credentials.as_ref().map_err(Clone::clone)?;
    }
    settings.finish(&[&TUNING[..], &OF_PROVIDERS].concat()).map(|()| (options, credentials))
}

fn credentials(kind: &str, settings: &mut Unused<'_>) -> Result<ClientOptions, Reason> {
    let has_key_provider = settings.take("account.keyprovider").is_some();
    let provider = settings.take("account.oauth.provider.type");
    // All are taken, since those of the other kinds mean nothing to Hadoop either.
    let [key, token, id, secret, url] = [
        "account.key",
        "sas.fixed.token",
        "account.oauth2.client.id",
        "account.oauth2.client.secret",
        "account.oauth2.client.endpoint",
    ]
    .map(|name| settings.take(name).map(String::from).ok_or_else(|| format!("fs.azure.{name} is not set")));
    match kind {
        "SharedKey" if has_key_provider => Err(untranslatable("fs.azure.account.keyprovider")),
        "SharedKey" => Ok(vec![("credential_type", "access_key".into()), ("access_key", key?)]),
        "SAS" => Ok(vec![("credential_type", "sas_token".into()), ("sas_token", token?)]),
        "OAuth" if provider == Some(CLIENT_SECRET_PROVIDER) => {
            let url = url?;
            let tenant_url = url.strip_suffix("/oauth2/token").or(url.strip_suffix("/oauth2/v2.0/token"));
            let (authority, tenant) = tenant_url
                .and_then(|url| url.rsplit_once('/'))
                .ok_or_else(|| untranslatable("fs.azure.account.oauth2.client.endpoint"))?;
            Ok(vec![
                ("credential_type", "client_secret".into()),
                ("client_id", id?),
                ("client_secret", secret?),
                ("authority_host", authority.into()),
                ("authority_id", tenant.into()),
            ])
        }
        "OAuth" => Err(untranslatable("fs.azure.account.oauth.provider.type")),
        _ => Err(untranslatable("fs.azure.account.auth.type")),
    }
}
