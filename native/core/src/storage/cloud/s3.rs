//! The `fs.s3a.*` settings.

use std::net::Ipv4Addr;

use super::settings::{
    ClientOptions, HadoopSettings, Reason, Translation, Unused, check_file_system, check_no_credential_store,
    untranslatable,
};
use crate::protocol::Location;

/// These change how fast Hadoop's client works or how long it tries, not what is stored or by whom.
const TUNING: [&str; 34] = [
    "analytics.accelerator.",
    "attempts.maximum",
    "block.size",
    "buffer.dir",
    "change.detection.",
    "classloader.isolation",
    "committer.",
    "connection.acquisition.timeout",
    "connection.establish.timeout",
    "connection.idle.time",
    "connection.keepalive",
    "connection.maximum",
    "connection.request.timeout",
    "connection.timeout",
    "connection.ttl",
    "create.performance",
    "directory.marker.",
    "downgrade.syncable.exceptions",
    "executor.capacity",
    "experimental.input.fadvise",
    "fast.upload",
    "impl",
    "input.",
    "max.total.tasks",
    "multipart.size",
    "multipart.threshold",
    "paging.maximum",
    "performance.flags",
    "prefetch.",
    "readahead.range",
    "retry.",
    "socket.",
    "threads.",
    "vectored.",
];

/// These are read by whatever provides the credentials.
const OF_PROVIDERS: [&str; 4] =
    ["assumed.role.", "aws.credentials.provider.mapping", "security.credential.provider.path", "auth.profile."];

pub(super) const NO_REGION_ON_AWS: &str = "fs.s3a.endpoint.region is not set, and AWS has not told the bucket's region";

const WITH_TOKEN: &str = "org.apache.hadoop.fs.s3a.TemporaryAWSCredentialsProvider";
const WITH_KEYS: &str = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider";
const ANONYMOUS: &str = "org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider";

/// What Hadoop signs with when nothing names a region.
const FALLBACK_REGION: &str = "us-east-2";

pub(super) fn translate(location: &Location, hadoop: &HadoopSettings) -> Result<Translation, Reason> {
    check_file_system(location, hadoop, &["org.apache.hadoop.fs.s3a.S3AFileSystem"])?;
    let bucket = location.authority();
    let is_plain = bucket.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || ".-".contains(c));
    if bucket.is_empty() || !is_plain || bucket.ends_with("--x-s3") {
        return Err("the bucket is not a general-purpose one with a plain name".into());
    }
    let (mut settings, own) = (Unused::default(), format!("fs.s3a.bucket.{bucket}."));
    settings.overlay(hadoop, |name| name.strip_prefix("fs.s3a.").filter(|rest| !rest.starts_with("bucket.")));
    settings.overlay(hadoop, |name| name.strip_prefix(&own));
    let mut options = vec![
        ("bucket", bucket.into()),
        ("request_payer", settings.take_flag("requester.pays.enabled", false).to_string()),
        ("disable_bulk_delete", (!settings.take_flag("multiobjectdelete.enable", true)).to_string()),
    ];
    if !settings.take_flag("create.conditional.enabled", true) {
        return Err(untranslatable("fs.s3a.create.conditional.enabled"));
    }
    let credentials = credentials(&mut settings).and_then(|found| check_no_credential_store(hadoop).map(|()| found));
    options.extend(encryption(&mut settings).ok_or_else(|| untranslatable("fs.s3a.encryption.algorithm"))?);
    // Last, since a missing region is only looked for if nothing else is in the way.
    let address = address(bucket, &mut settings);
    settings.finish(&[&TUNING[..], &OF_PROVIDERS].concat())?;
    Ok(([options, address?].concat(), credentials))
}

/// `None` for encryption by the client, and for settings that contradict each other.
fn encryption(settings: &mut Unused<'_>) -> Option<ClientOptions> {
    let mut take = |name, old_name| match (settings.take(name), settings.take(old_name)) {
        (Some(value), Some(old)) if value != old => None,
        (value, old) => Some(value.or(old)),
    };
    let algorithm = take("encryption.algorithm", "server-side-encryption-algorithm")?;
    let key = take("encryption.key", "server-side-encryption.key")?;
    let (kind, key_option) = match (algorithm.map(str::to_ascii_uppercase).as_deref(), key) {
        (None, _) => return Some(Vec::new()),
        (Some("AES256"), None) => ("AES256", ""),
        (Some("SSE-KMS"), _) => ("aws:kms", "sse_kms_key_id"),
        (Some("DSSE-KMS"), _) => ("aws:kms:dsse", "sse_kms_key_id"),
        (Some("SSE-C"), Some(_)) => ("sse-c", "sse_customer_key_base64"),
        _ => return None,
    };
    Some([("server_side_encryption", kind.into())].into_iter().chain(key.map(|key| (key_option, key.into()))).collect())
}

/// Those of the first provider that has any, as long as it is one that only reads the settings.
fn credentials(settings: &mut Unused<'_>) -> Result<ClientOptions, Reason> {
    let keys = settings.take("access.key").zip(settings.take("secret.key"));
    let keys = keys.map(|(id, secret)| vec![("access_key_id", id.to_string()), ("secret_access_key", secret.into())]);
    let token = settings.take("session.token");
    let listed = settings.take("aws.credentials.provider");
    for provider in listed.map_or(vec![WITH_TOKEN, WITH_KEYS], |list| list.split(',').map(str::trim).collect()) {
        match (provider, &keys, token) {
            (WITH_TOKEN, Some(keys), Some(token)) => {
                return Ok([keys.clone(), vec![("session_token", token.into())]].concat());
            }
            (WITH_KEYS, Some(keys), _) => return Ok(keys.clone()),
            (WITH_TOKEN | WITH_KEYS, ..) => {}
            (ANONYMOUS, ..) => return Ok(vec![("skip_signature", "true".into())]),
            _ => return Err(untranslatable("fs.s3a.aws.credentials.provider")),
        }
    }
    Err("the credentials are not in fs.s3a.access.key and fs.s3a.secret.key".into())
}

fn address(bucket: &str, settings: &mut Unused<'_>) -> Result<ClientOptions, Reason> {
    let no_region = || "fs.s3a.endpoint.region is not set".to_string();
    let default_protocol = if settings.take_flag("connection.ssl.enabled", true) { "https" } else { "http" };
    let region = settings.take("endpoint.region");
    let wants_path = settings.take_flag("path.style.access", false);
    let given = settings.take("endpoint").unwrap_or("s3.amazonaws.com").trim_end_matches('/');
    let (protocol, host) = given.split_once("://").unwrap_or((default_protocol, given));
    if host.contains(['/', '@']) {
        return Err(untranslatable("fs.s3a.endpoint"));
    }
    let host = match host {
        "s3.amazonaws.com" => format!("s3.{}.amazonaws.com", region.ok_or(NO_REGION_ON_AWS)?),
        other => other.into(),
    };
    let in_host = host.strip_prefix("s3.").and_then(|rest| rest.strip_suffix(".amazonaws.com"));
    // Hadoop guesses a region from other names that mention S3.
    let fallback = (!host.contains("s3.") && !host.contains("s3-")).then_some(FALLBACK_REGION);
    let region = region.or(in_host.filter(|name| !name.contains('.'))).or(fallback).ok_or_else(no_region)?;
    let is_numeric = host.starts_with('[') || host.split(':').next().is_some_and(|ip| ip.parse::<Ipv4Addr>().is_ok());
    // No certificate covers a bucket with a dot in its name.
    let in_path = wants_path || is_numeric || bucket.contains('.');
    Ok(vec![
        ("region", region.into()),
        ("endpoint", if in_path { format!("{protocol}://{host}") } else { format!("{protocol}://{bucket}.{host}") }),
        ("virtual_hosted_style_request", (!in_path).to_string()),
        ("allow_http", (protocol == "http").to_string()),
    ])
}
