//! Access control: origin checks, CORS and API key authentication.

use std::net::IpAddr;

use hyper::StatusCode;
use hyper::header::{self, AUTHORIZATION, HOST, HeaderValue, ORIGIN};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use subtle::ConstantTimeEq;

use super::origin::AllowedOrigin;
use super::parameters::{Parameters, get_header};
use super::response::{HttpError, HttpResponse, HttpResult};

pub struct AccessControl {
    key: Option<String>,
    allowed_origins: Vec<AllowedOrigin>,
}

impl AccessControl {
    pub fn new(key: Option<String>, allowed_origins: Vec<AllowedOrigin>) -> Self {
        Self { key, allowed_origins }
    }

    pub fn needs_key(&self) -> bool {
        self.key.is_some()
    }

    /// Rejects browser requests from sites that are not allowed. Any site may link to a path for
    /// which `is_link_target` holds. If there is an API key, `check_key` decides instead.
    pub fn check_origin(&self, head: &Parts, is_link_target: bool) -> HttpResult<()> {
        if self.needs_key() {
            return Ok(());
        }
        let reject = |message| Err(HttpError::new(StatusCode::FORBIDDEN, message));
        // DNS rebinding makes another site same-origin, but leaves its name in the Host header.
        let host = get_header(head, HOST).unwrap_or_default();
        if !is_loopback(host) {
            return reject("without an API key, the Host must be localhost or a loopback address");
        }
        let is_allowed = match get_header(head, ORIGIN) {
            Some(origin) => {
                origin.split_once("://").is_some_and(|(_, site)| site.eq_ignore_ascii_case(host))
                    || self.allowed_origins.iter().any(|allowed| allowed.matches(origin))
            }
            // Image and script requests have no Origin header.
            None => get_header(head, "sec-fetch-site")
                .is_none_or(|site| is_link_target || ["same-origin", "none"].contains(&site)),
        };
        if is_allowed {
            return Ok(());
        }
        reject("this Origin is not allowed; start the server with --allow-origin or --api-key")
    }

    pub fn check_key(&self, head: &Parts, parameters: &Parameters) -> HttpResult<()> {
        let Some(key) = &self.key else { return Ok(()) };
        let authorization = head.headers.get(AUTHORIZATION);
        let bearer = authorization.and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
        let mut candidate_keys =
            bearer.into_iter().chain(parameters.get_string("api_key")?.map(str::as_bytes));
        if candidate_keys.any(|candidate| candidate.ct_eq(key.as_bytes()).into()) {
            return Ok(());
        }
        Err(HttpError::new(StatusCode::FORBIDDEN, "missing or invalid API key (api_key)"))
    }
}

/// Lets a script read `response`. The request `head` must have passed `check_origin`.
pub fn add_cors_headers(head: &Parts, response: &mut HttpResponse) {
    let Some(origin) = head.headers.get(ORIGIN) else { return };
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin.clone());
    for (name, value) in [
        ("access-control-allow-methods", "GET, POST"),
        // The wildcard does not include Authorization.
        ("access-control-allow-headers", "Authorization, Content-Type, *"),
        ("access-control-allow-private-network", "true"),
        ("access-control-expose-headers", "Content-Disposition, Retry-After"),
        ("access-control-max-age", "600"),
        ("vary", "Origin"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}
