//! Reads a kubeconfig, and reports errors without quoting the file. kube's own errors show the
//! surrounding lines, which may include tokens and keys.

use std::{net::IpAddr, path::Path};

use http::HeaderValue;
use kube::{
    Config,
    client::{AuthError, ClientBuilder, RustlsTlsError},
    config::{
        KubeConfigOptions, Kubeconfig, KubeconfigError, LoadDataError::ReadFile, NamedContext,
    },
};
use secrecy::ExposeSecret;
use serde_saphyr::{
    Error as YamlError, granit_parser::ErrorKind, localizer::ExternalMessageSource::Parser,
};
use tower::layer::layer_fn;

use super::{backoff::Backoff, watch::IDLE_TIMEOUT};

/// An error whose message contains none of the kubeconfig's credentials.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidKubeconfig(String);

impl From<KubeconfigError> for InvalidKubeconfig {
    fn from(error: KubeconfigError) -> Self {
        Self(describe(&error))
    }
}

pub fn read(path: &Path) -> Result<Kubeconfig, InvalidKubeconfig> {
    // kube has to read the file itself, to resolve the paths in it. It cannot name a wrong encoding
    // and panics on truncated UTF-16, so that is checked first. A pipe can be read only once.
    if path.is_file()
        && let Ok(bytes) = std::fs::read(path)
    {
        crate::yaml::decode(&bytes).map_err(|message| InvalidKubeconfig(message.to_owned()))?;
    }
    Ok(Kubeconfig::read_from(path)?)
}

/// Builds the client configuration for the kubeconfig's current context.
pub async fn resolve(file: Kubeconfig) -> Result<Config, InvalidKubeconfig> {
    let proxy = proxy_url(&file);
    let mut config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
    choose_proxy(&mut config, proxy.as_deref());
    // kube panics on a token that is not a valid header value.
    if let Some(token) = &config.auth_info.token
        && HeaderValue::try_from(token.expose_secret()).is_err()
    {
        let problem = "the token has a line break or another control character";
        return Err(InvalidKubeconfig(problem.to_owned()));
    }
    Ok(config)
}

pub fn client(mut config: Config) -> Result<kube::Client, InvalidKubeconfig> {
    // The timeout also closes idle connections, so a dead one is not reused.
    config.read_timeout = Some(IDLE_TIMEOUT);
    let builder = ClientBuilder::try_from(config).map_err(|error| {
        InvalidKubeconfig(describe_credentials(&error).unwrap_or_else(|| error.to_string()))
    })?;
    Ok(builder.with_layer(&layer_fn(Backoff::new)).build())
}

fn describe(error: &KubeconfigError) -> String {
    let unreadable = |field, cause| format!("cannot read the file that {field} names: {cause}");
    match error {
        KubeconfigError::Parse(error) => describe_yaml(error),
        KubeconfigError::ReadConfig(cause, _) => cause.to_string(),
        // The path is left out, because the key itself may have been put there by mistake.
        KubeconfigError::LoadClientKey(ReadFile(cause, _)) => unreadable("client-key", cause),
        KubeconfigError::LoadClientCertificate(ReadFile(cause, _)) => {
            unreadable("client-certificate", cause)
        }
        KubeconfigError::LoadCertificateAuthority(ReadFile(cause, _)) => {
            unreadable("certificate-authority", cause)
        }
        KubeconfigError::ParseCertificates(_) => "the certificate authority is not PEM".to_owned(),
        other => other.to_string(),
    }
}

fn describe_yaml(error: &YamlError) -> String {
    let cause = match error.without_snippet() {
        YamlError::ExternalMessage { source, .. } => match &**source {
            Parser(error) if !matches!(error.kind(), ErrorKind::UnexpectedCharacter { .. }) => {
                error.info()
            }
            _ => "unexpected character".to_owned(),
        },
        YamlError::Unexpected { expected, .. } | YamlError::InvalidScalar { ty: expected, .. } => {
            format!("expected {expected}")
        }
        YamlError::SerdeInvalidType { expected, .. } => format!("expected {expected}"),
        YamlError::SerdeUnknownVariant { expected, .. } => {
            format!("expected one of {}", expected.join(", "))
        }
        YamlError::SerdeMissingField { field, .. } => format!("`{field}` is missing"),
        YamlError::DuplicateMappingKey { .. } => "a key is given twice".to_owned(),
        YamlError::UnknownAnchor { .. } => "an alias has no anchor".to_owned(),
        _ => "this value cannot stand here".to_owned(),
    };
    match error.location() {
        Some(at) => format!("line {}, column {}: {cause}", at.line(), at.column()),
        None => cause,
    }
}

/// A safe message for an error that would quote credentials, or `None` if it can be shown as it is.
fn describe_credentials(error: &kube::Error) -> Option<String> {
    Some(match error {
        kube::Error::InferKubeconfig(error) => describe(error),
        kube::Error::Auth(AuthError::ReadTokenFile(cause, _)) => {
            format!("cannot read the file that tokenFile names: {cause}")
        }
        kube::Error::Auth(AuthError::AuthExecParse(error)) => {
            format!("the exec plugin's output: {}", describe_yaml(error))
        }
        kube::Error::Auth(AuthError::AuthExecRun { cmd, out }) => {
            let stderr = String::from_utf8_lossy(&out.stderr);
            let failure = format!("the exec plugin {cmd} failed ({}) {stderr}", out.status);
            failure.trim().to_owned()
        }
        kube::Error::RustlsTls(RustlsTlsError::InvalidIdentityPem(_)) => {
            "the client certificate or its key is not PEM".to_owned()
        }
        kube::Error::ProxyProtocolUnsupported { .. } => {
            "the proxy's scheme is not http, https or socks5".to_owned()
        }
        _ => return None,
    })
}

/// As in client-go, `proxy-url` overrides `NO_PROXY`, and `HTTPS_PROXY` does not apply to loopback.
fn choose_proxy(config: &mut Config, named: Option<&str>) {
    let host = config.cluster_url.host().unwrap_or_default();
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    if let Some(proxy) = named.and_then(|proxy| proxy.parse().ok()) {
        config.proxy_url = Some(proxy);
    } else if host == "localhost" || address.is_ok_and(|address| address.is_loopback()) {
        config.proxy_url = None;
    }
}

fn proxy_url(file: &Kubeconfig) -> Option<String> {
    let is_current = |named: &&NamedContext| Some(&named.name) == file.current_context.as_ref();
    let context = file.contexts.iter().find(is_current)?.context.as_ref()?;
    let mut clusters = file.clusters.iter();
    let cluster = clusters.find(|named| named.name == context.cluster)?;
    cluster.cluster.as_ref()?.proxy_url.clone()
}
