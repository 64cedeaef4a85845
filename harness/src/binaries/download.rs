//! HTTP downloads with limits on time and size, and with checksum verification.

use std::{fs::File, io::Write, net::IpAddr, time::Duration};

use reqwest::{Response, Url};
use sha2::{Digest, Sha256};

use super::{ProgramError, cache::PendingEntry};
use crate::{text, util::screen};

const MAX_FILE_BYTES: u64 = 1 << 30;
const MAX_TEXT_BYTES: u64 = 4096;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const BAR: &str = "{msg} [{bar:25}] {bytes}/{total_bytes}, {bytes_per_sec}";

#[derive(Clone)]
pub(super) struct Downloader {
    /// How long a server may send nothing.
    pub idle_timeout: Duration,
}

impl Default for Downloader {
    fn default() -> Self {
        Self {
            idle_timeout: Duration::from_secs(30),
        }
    }
}

/// An HTTP or HTTPS address to which paths are added.
pub(super) struct BaseUrl(Url);

impl BaseUrl {
    pub fn new(option: &'static str, address: &str) -> Result<Self, ProgramError> {
        match Url::parse(address) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(url)),
            _ => Err(ProgramError::BadSource {
                option,
                value: text::without_credentials(address),
                problem: "expected an http:// or https:// address".to_owned(),
            }),
        }
    }

    pub fn url(&self, path: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!("{}/{path}", self.0.path().trim_end_matches('/')));
        url
    }
}

/// A URL as it is shown in messages, without its query and credentials.
pub(super) fn shown(url: &Url) -> String {
    let mut url = url.clone();
    url.set_query(None);
    text::without_credentials(url.as_str())
}

impl Downloader {
    /// Downloads a small text file, such as a checksum.
    pub async fn text(&self, url: &Url) -> Result<String, ProgramError> {
        let mut bytes = Vec::new();
        let keep = |chunk: &[u8]| {
            bytes.extend_from_slice(chunk);
            Ok(())
        };
        self.receive(url, self.request(url).await?, MAX_TEXT_BYTES, keep)
            .await?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Downloads into the pending entry's folder as `name`, and fails unless the content has that checksum.
    pub async fn file(
        &self,
        url: &Url,
        sha256: &str,
        pending: &PendingEntry,
        name: &str,
    ) -> Result<(), ProgramError> {
        let mut file =
            File::create(pending.folder.join(name)).map_err(|cause| pending.unwritable(cause))?;
        if !screen::is_live() {
            screen::remark(&format!("Downloading {}", shown(url)));
        }
        let bar = screen::bar(0, BAR).with_message(format!("Downloading {name}"));
        bar.tick();
        let response = self.request(url).await?;
        bar.set_length(response.content_length().unwrap_or_default());
        let mut hasher = Sha256::new();
        let keep = |chunk: &[u8]| {
            hasher.update(chunk);
            bar.inc(chunk.len() as u64);
            file.write_all(chunk)
                .map_err(|cause| pending.unwritable(cause))
        };
        self.receive(url, response, MAX_FILE_BYTES, keep).await?;
        let actual = hex::encode(hasher.finalize());
        if !actual.eq_ignore_ascii_case(sha256) {
            return Err(ProgramError::Checksum {
                url: shown(url),
                expected: sha256.to_owned(),
                actual,
            });
        }
        Ok(())
    }

    async fn request(&self, url: &Url) -> Result<Response, ProgramError> {
        crate::util::install_tls();
        let unreachable = |error| ProgramError::Unreachable {
            url: shown(url),
            cause: root_cause(error),
        };
        let mut client = reqwest::Client::builder()
            .user_agent(concat!("kueue-conformance/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT);
        if is_loopback(url) {
            client = client.no_proxy();
        }
        let request = client.build().map_err(unreachable)?.get(url.clone()).send();
        let response = self
            .with_timeout(url, request)
            .await?
            .map_err(unreachable)?;
        match response.status() {
            status if status.is_success() => Ok(response),
            status => Err(ProgramError::Refused {
                url: shown(url),
                status,
            }),
        }
    }

    async fn receive(
        &self,
        url: &Url,
        mut response: Response,
        limit: u64,
        mut keep: impl FnMut(&[u8]) -> Result<(), ProgramError>,
    ) -> Result<(), ProgramError> {
        let mut received = 0;
        loop {
            match self.with_timeout(url, response.chunk()).await? {
                Ok(Some(chunk)) => {
                    received += chunk.len() as u64;
                    if received > limit {
                        let problem = format!("it is larger than the limit of {limit} bytes");
                        return Err(ProgramError::Unusable {
                            url: shown(url),
                            problem,
                        });
                    }
                    keep(&chunk)?;
                }
                Ok(None) => return Ok(()),
                Err(error) => {
                    return Err(ProgramError::Cut {
                        url: shown(url),
                        received,
                        cause: root_cause(error),
                    });
                }
            }
        }
    }

    async fn with_timeout<T>(
        &self,
        url: &Url,
        work: impl Future<Output = T>,
    ) -> Result<T, ProgramError> {
        let stalled = |_| ProgramError::Stalled {
            url: shown(url),
            waited: self.idle_timeout,
        };
        tokio::time::timeout(self.idle_timeout, work)
            .await
            .map_err(stalled)
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
}

/// reqwest's own message is "error sending request"; what went wrong is at the end of the chain.
fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    cause.to_string()
}
