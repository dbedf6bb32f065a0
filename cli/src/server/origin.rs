//! The values of `--allow-origin`.

use std::str::FromStr;

use anyhow::{Result, bail};
use hyper::http::uri::Authority;

/// A pattern for the Origin header.
#[derive(Clone)]
pub enum AllowedOrigin {
    Exact(String),
    /// `*` or `scheme://*`, without the asterisk. Firefox gives an extension a random origin.
    Prefix(String),
}

impl AllowedOrigin {
    pub fn matches(&self, origin: &str) -> bool {
        match self {
            Self::Exact(expected) => origin.eq_ignore_ascii_case(expected),
            Self::Prefix(prefix) => origin.starts_with(prefix),
        }
    }
}

impl FromStr for AllowedOrigin {
    type Err = anyhow::Error;

    fn from_str(pattern: &str) -> Result<Self> {
        let pattern = pattern.trim().trim_end_matches('/').to_ascii_lowercase();
        Ok(match pattern.split_once("://") {
            None if pattern == "*" => Self::Prefix(String::new()),
            Some((scheme, "*")) => Self::Prefix(format!("{scheme}://")),
            Some((scheme, site)) if !site.contains('*') && site.parse::<Authority>().is_ok() => {
                // Browsers omit the default port.
                let default_port = if scheme == "https" { ":443" } else { ":80" };
                Self::Exact(pattern.trim_end_matches(default_port).to_owned())
            }
            _ => bail!("expected SCHEME://HOST[:PORT] without a path, SCHEME://* or *"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_only_their_origins() {
        for (pattern, origin, expected) in [
            ("HTTPS://Example.org:443/", "https://example.org", true),
            ("https://example.org", "https://example.org.example.net", false),
            ("https://example.org", "http://example.org", false),
            ("http://localhost:8080", "http://localhost:8080", true),
            ("http://localhost:8080", "http://localhost", false),
            ("moz-extension://*", "moz-extension://1b2c", true),
            ("moz-extension://*", "https://example.org", false),
            ("*", "null", true),
        ] {
            let allowed: AllowedOrigin = pattern.parse().unwrap();
            assert_eq!(allowed.matches(origin), expected, "{pattern} {origin}");
        }
        for pattern in ["", "example.org", "https://example.org/app", "https://*.example.org"] {
            assert!(pattern.parse::<AllowedOrigin>().is_err(), "{pattern}");
        }
    }
}
