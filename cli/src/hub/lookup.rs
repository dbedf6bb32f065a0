//! File metadata lookup, with HEAD requests or in the cache.

use ureq::http::{HeaderMap, Method, StatusCode};

use super::client::{HubClient, HubResponse, get_header};
use super::error::{PullError, Result};

/// A file of a repository.
pub struct HubFile {
    pub repository: String,
    /// The commit, or the requested branch if the server does not report one.
    pub commit: String,
    pub name: String,
    pub bytes: u64,
    pub sha256: Option<String>,
}

impl HubClient {
    /// Returns `None` if the file does not exist at `revision`.
    pub fn find_file(
        &self,
        repository: &str,
        revision: &str,
        name: &str,
    ) -> Result<Option<HubFile>> {
        let create_file = |commit, bytes, sha256| HubFile {
            repository: repository.to_owned(),
            commit,
            name: name.to_owned(),
            bytes,
            sha256,
        };
        if self.is_offline {
            return Ok(self.cache.as_ref().and_then(|cache| {
                let commit = cache.resolve_revision(repository, revision);
                let bytes = cache.find_file(repository, &commit, name)?.metadata().ok()?.len();
                Some(create_file(commit, bytes, None))
            }));
        }
        let request = || self.request_file(Method::HEAD, [repository, revision, name], 0);
        let HubResponse { host, headers, response } = match self.retry_operation(|| 0, request) {
            Err(PullError::HttpStatus { failure, .. })
                if failure.status == StatusCode::NOT_FOUND =>
            {
                return Ok(None);
            }
            result => result?,
        };
        let size = get_header(&headers, "x-linked-size")
            .or(get_header(response.headers(), "content-length"));
        let bytes = size.and_then(|size| size.parse().ok()).ok_or_else(|| {
            PullError::from_content(&host, name, "the response headers have no file size")
        })?;
        let commit = get_hex_header(&headers, "x-repo-commit", 40).unwrap_or(revision.to_owned());
        Ok(Some(create_file(commit, bytes, get_hex_header(&headers, "x-linked-etag", 64))))
    }
}

fn get_hex_header(headers: &HeaderMap, name: &str, digit_count: usize) -> Option<String> {
    let value = get_header(headers, name)?.trim_matches('"');
    let is_valid = value.len() == digit_count && value.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_valid.then(|| value.to_owned())
}
