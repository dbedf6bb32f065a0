//! The error type of `sidetalk pull`.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::DecimalBytes;
use sidetalk_checkpoint::CheckpointError;
use sidetalk_quantize::ConvertError;
use ureq::http::StatusCode;

pub type Result<T, E = PullError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum PullError {
    #[error("HF_ENDPOINT must be a URL that starts with https:// or http://")]
    InvalidEndpoint,
    #[error("{host} refused {file} ({}){}", failure.status, failure.explain_status())]
    HttpStatus { host: String, file: String, failure: HttpFailure },
    #[error("HF_HUB_OFFLINE is set, and the Hugging Face cache has no {file} of {repository}")]
    Offline { repository: String, file: String },
    #[error("cannot use {origin}: {reason}")]
    Unsupported { origin: String, reason: String },
    #[error("{0} is a converted model file, so conversion options do not apply")]
    AlreadyConverted(String),
    #[error(
        "cannot download {file} from {host}: {cause}; check the connection, any proxy and \
         HF_ENDPOINT, then pull again to resume"
    )]
    Connection { host: String, file: String, cause: String },
    #[error("{host} sent invalid content for {file}: {reason}; check any proxy and HF_ENDPOINT")]
    InvalidContent { host: String, file: String, reason: &'static str },
    #[error(
        "insufficient disk space: {} needs {} but has {}; free some space, or set SIDETALK_HOME to \
         a directory on another disk",
        directory.display(), DecimalBytes(*required_bytes), DecimalBytes(*free_bytes)
    )]
    InsufficientSpace { directory: PathBuf, required_bytes: u64, free_bytes: u64 },
    #[error("the disk is full at {}; free some space, then pull again to resume", .0.display())]
    DiskFull(PathBuf),
    #[error("cannot write {}: {cause}; SIDETALK_HOME sets the directory", path.display())]
    Disk { path: PathBuf, cause: io::Error },
    #[error("found no {file} in {repository}; check the name, and set HF_TOKEN if it is private")]
    MissingFile { repository: String, file: String },
    #[error("the model {name} is from {repository}; choose another --name, or remove that one")]
    NameConflict { name: String, repository: String },
    #[error(transparent)]
    Checkpoint(#[from] CheckpointError),
    #[error(transparent)]
    Convert(ConvertError),
    #[error("{} failed verification: {cause:#}", path.display())]
    VerificationFailed { path: PathBuf, cause: anyhow::Error },
}

impl PullError {
    pub fn from_io(path: &Path) -> impl Fn(io::Error) -> Self + Copy {
        move |cause| match cause.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::DiskFull(path.to_owned()),
            _ => Self::Disk { path: path.to_owned(), cause },
        }
    }

    pub fn from_connection<Cause: ToString>(host: &str, file: &str) -> impl Fn(Cause) -> Self {
        |cause| Self::Connection { host: host.into(), file: file.into(), cause: cause.to_string() }
    }

    pub fn from_content(host: &str, file: &str, reason: &'static str) -> Self {
        Self::InvalidContent { host: host.into(), file: file.into(), reason }
    }

    /// Whether the same pull would fail again, so that there is nothing to resume.
    pub fn is_refusal(&self) -> bool {
        match self {
            Self::HttpStatus { failure, .. } => !failure.is_transient(),
            Self::Offline { .. } | Self::Unsupported { .. } | Self::MissingFile { .. } => true,
            Self::AlreadyConverted(_) | Self::InsufficientSpace { .. } => true,
            _ => false,
        }
    }
}

impl From<ConvertError> for PullError {
    fn from(error: ConvertError) -> Self {
        match error {
            ConvertError::Write { path, cause } => Self::from_io(&path)(cause),
            other => Self::Convert(other),
        }
    }
}

/// An error response.
#[derive(Debug)]
pub struct HttpFailure {
    pub status: StatusCode,
    /// The Hub's explanation.
    pub message: Option<String>,
    pub is_gated: bool,
    /// The delay that the server requests before a retry.
    pub retry_after: Option<Duration>,
}

impl HttpFailure {
    /// Whether a retry may succeed.
    pub fn is_transient(&self) -> bool {
        self.status.is_server_error() || self.status == StatusCode::TOO_MANY_REQUESTS
    }

    fn explain_status(&self) -> String {
        let remedy = match self.status {
            _ if self.is_gated => "accept the repository's terms on its page, and set HF_TOKEN",
            StatusCode::TOO_MANY_REQUESTS => {
                "pull again later to resume; setting HF_TOKEN raises the rate limit"
            }
            StatusCode::UNAUTHORIZED => {
                "check the repository's name, and set a valid HF_TOKEN if it is private"
            }
            _ if self.is_transient() => {
                "the server is overloaded or unavailable, so pull again later to resume"
            }
            _ => {
                "set HF_ENDPOINT to a mirror that has the model, or fetch the checkpoint another \
                 way and convert it with sidetalk-quantize"
            }
        };
        let message =
            self.message.as_ref().map(|message| format!(": {}", message.trim_end_matches('.')));
        format!("{}; {remedy}", message.unwrap_or_default())
    }
}
