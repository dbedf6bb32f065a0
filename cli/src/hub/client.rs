//! HTTP requests to the Hub: authorization, redirects, retries and rate limits.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use sidetalk_terminal::print_status;
use ureq::http::{HeaderMap, Method, Request, Response, StatusCode, Uri, header};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, Proxy};

use super::cache::{self, HubCache};
use super::error::{HttpFailure, PullError, Result};
use crate::output::strip_control_characters;

const DEFAULT_ENDPOINT: &str = "https://huggingface.co";
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 8;
/// The maximum numbers of consecutive attempts without progress, if the connection fails and if the
/// server responds that it is unavailable.
const MAX_CONNECTION_ATTEMPTS: u32 = 3;
const MAX_STATUS_ATTEMPTS: u32 = 6;
/// The Hub's rate limits reset every 5 minutes. A longer wait is reported as an error.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(600);

/// An HTTP client for a server with the URL layout of the Hugging Face Hub.
pub struct HubClient {
    /// It may contain a password, so messages show only its host.
    endpoint: Uri,
    /// The bearer token, which is sent only to the origin of `endpoint`.
    token: Option<String>,
    agent: Agent,
    /// The initial delay between attempts; the backoff is linear.
    retry_delay: Duration,
    pub(super) cache: Option<HubCache>,
    /// If set, only `cache` is read.
    pub(super) is_offline: bool,
}

/// The last response of a chain of redirects.
pub struct HubResponse {
    pub host: String,
    /// The headers of all responses in the chain; later values take precedence.
    pub headers: HeaderMap,
    pub response: Response<Body>,
}

impl HubClient {
    /// Reads huggingface_hub's environment variables, and the proxy's.
    pub fn from_environment() -> Result<Self> {
        let endpoint = cache::read_variable("HF_ENDPOINT").unwrap_or(DEFAULT_ENDPOINT.to_owned());
        Ok(Self {
            token: cache::find_token(),
            cache: HubCache::locate(),
            is_offline: cache::is_variable_true("HF_HUB_OFFLINE"),
            ..Self::new(&endpoint, Proxy::try_from_env(), READ_TIMEOUT)?
        })
    }

    /// `timeout` applies to connecting and to each read.
    pub fn new(endpoint: &str, proxy: Option<Proxy>, timeout: Duration) -> Result<Self> {
        let endpoint = parse_http_url(endpoint.trim()).ok_or(PullError::InvalidEndpoint)?;
        // ring compiles quickly. It lacks post-quantum key exchange, which public files do not
        // need.
        #[allow(deprecated)]
        let crypto_provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(crypto_provider));
        let config = Agent::config_builder()
            .user_agent(concat!("sidetalk/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(proxy)
            .tls_config(tls.build())
            .timeout_connect(Some(timeout))
            .timeout_per_read(Some(timeout));
        let (agent, retry_delay) = (config.build().new_agent(), timeout / 30);
        Ok(Self { endpoint, token: None, agent, retry_delay, cache: None, is_offline: false })
    }

    pub fn host(&self) -> &str {
        self.endpoint.host().unwrap_or_default()
    }

    /// Requests the file `name` from byte `offset` on. Redirects are followed here, because ureq
    /// neither compares ports before it forwards a token nor reports which host failed.
    pub fn request_file(
        &self,
        method: Method,
        [repository, revision, name]: [&str; 3],
        offset: u64,
    ) -> Result<HubResponse> {
        if self.is_offline {
            return Err(PullError::Offline { repository: repository.into(), file: name.into() });
        }
        let endpoint = self.endpoint.to_string();
        let url =
            format!("{}/{repository}/resolve/{revision}/{name}", endpoint.trim_end_matches('/'));
        let (mut next_url, mut headers) = (parse_http_url(&url), HeaderMap::new());
        for _ in 0..=MAX_REDIRECTS {
            let Some(url) = next_url else { break };
            let host = url.host().unwrap_or_default().to_owned();
            let response = self.send_request(method.clone(), &url, offset);
            let response = response.map_err(PullError::from_connection(&host, name))?;
            let status = response.status();
            if !status.is_success() && !status.is_redirection() {
                let failure = parse_failure(status, response.headers());
                return Err(PullError::HttpStatus { host, file: name.to_owned(), failure });
            }
            headers.extend(response.headers().clone());
            // The redirect to the storage server already has a large file's metadata.
            let has_metadata = method == Method::HEAD && headers.contains_key("x-linked-size");
            if status.is_success() || has_metadata {
                return Ok(HubResponse { host, headers, response });
            }
            let location = get_header(response.headers(), "location");
            next_url = location.and_then(|location| resolve_location(&url, location));
        }
        Err(PullError::from_content(self.host(), name, "a redirect is invalid or circular"))
    }

    /// Repeats `operation` after transient errors. An attempt that increases `get_progress` resets
    /// the attempt count.
    pub fn retry_operation<T>(
        &self,
        get_progress: impl Fn() -> u64,
        mut operation: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        let (mut max_progress, mut failure_count) = (get_progress(), 0);
        loop {
            let error = match operation() {
                Ok(value) => return Ok(value),
                Err(error) => error,
            };
            let progress = get_progress();
            failure_count = if progress > max_progress { 0 } else { failure_count + 1 };
            max_progress = max_progress.max(progress);
            let (max_attempts, retry_after) = match &error {
                PullError::Connection { .. } => (MAX_CONNECTION_ATTEMPTS, None),
                PullError::HttpStatus { failure, .. } if failure.is_transient() => {
                    (MAX_STATUS_ATTEMPTS, failure.retry_after)
                }
                _ => return Err(error),
            };
            if failure_count >= max_attempts || retry_after > Some(MAX_RETRY_AFTER) {
                return Err(error);
            }
            if let Some(delay) = retry_after {
                print_status(format!("Waiting {} s for the server's rate limit", delay.as_secs()));
            }
            thread::sleep(retry_after.unwrap_or_default() + self.retry_delay * failure_count);
        }
    }

    fn send_request(
        &self,
        method: Method,
        url: &Uri,
        offset: u64,
    ) -> Result<Response<Body>, ureq::Error> {
        let mut request = Request::builder().method(method).uri(url);
        if let Some(token) = self.token.as_ref().filter(|_| is_same_origin(url, &self.endpoint)) {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        if offset > 0 {
            request = request.header(header::RANGE, format!("bytes={offset}-"));
        }
        self.agent.run(request.body(())?)
    }
}

pub fn get_header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn parse_http_url(text: &str) -> Option<Uri> {
    text.parse().ok().filter(|url: &Uri| matches!(url.scheme_str(), Some("http" | "https")))
}

fn is_same_origin(left: &Uri, right: &Uri) -> bool {
    let get_origin = |url: &Uri| {
        let default_port = if url.scheme_str() == Some("https") { 443 } else { 80 };
        (
            url.scheme().cloned(),
            url.host().map(str::to_lowercase),
            url.port_u16().unwrap_or(default_port),
        )
    };
    get_origin(left) == get_origin(right)
}

/// Resolves the Location header `location` against the URL of its request.
fn resolve_location(base: &Uri, location: &str) -> Option<Uri> {
    let (scheme, authority) = (base.scheme_str()?, base.authority()?);
    parse_http_url(location).or_else(|| {
        parse_http_url(&match location.as_bytes() {
            [b'/', b'/', ..] => format!("{scheme}:{location}"),
            [b'/', ..] => format!("{scheme}://{authority}{location}"),
            _ => format!("{scheme}://{authority}{}/{location}", base.path().rsplit_once('/')?.0),
        })
    })
}

fn parse_failure(status: StatusCode, headers: &HeaderMap) -> HttpFailure {
    // Every response has a RateLimit header such as `"resolvers";r=0;t=55`, with the seconds until
    // the reset in `t`.
    let rate_limit =
        get_header(headers, "ratelimit").filter(|_| status == StatusCode::TOO_MANY_REQUESTS);
    let mut parameters = rate_limit.unwrap_or_default().split([';', ',']);
    let reset = parameters.find_map(|parameter| parameter.trim().strip_prefix("t="));
    let seconds = reset.or(get_header(headers, "retry-after")).and_then(|text| text.parse().ok());
    HttpFailure {
        status,
        message: get_header(headers, "x-error-message").map(strip_control_characters),
        is_gated: get_header(headers, "x-error-code") == Some("GatedRepo"),
        retry_after: seconds.map(Duration::from_secs),
    }
}
