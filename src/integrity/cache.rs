//! The persistent list of verified files, which lets later processes skip hashing.
//!
//! I/O errors and concurrent writes can only lose entries, which costs another verification.

use std::fs::{self, Metadata};
use std::path::PathBuf;
use std::sync::RwLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

const FILE_NAME: &str = "verified-models";
const MAX_ENTRY_COUNT: usize = 256;

static DIRECTORY_OVERRIDE: RwLock<Option<PathBuf>> = RwLock::new(None);

/// Sets the directory in which this process records the model files that it has verified.
///
/// The default is `sidetalk` in the user's cache directory, or in `TMPDIR` on Android. If the
/// directory is not writable, a model is hashed each time it is opened.
pub fn set_cache_directory(directory: impl Into<PathBuf>) {
    if let Ok(mut current) = DIRECTORY_OVERRIDE.write() {
        *current = Some(directory.into());
    }
}

/// Identifies one version of a byte range of a file.
pub(super) struct CacheEntry {
    key: String,
    change_time: Duration,
}

impl CacheEntry {
    pub fn new(metadata: &Metadata, offset: u64, length: u64) -> Option<Self> {
        let modified = metadata.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        // Every write updates ctime, and unlike mtime it cannot be restored.
        #[cfg(unix)]
        let (file_id, change_time) = {
            use std::os::unix::fs::MetadataExt;
            let seconds = metadata.ctime().try_into().ok()?;
            (metadata.ino(), Duration::new(seconds, metadata.ctime_nsec().try_into().ok()?))
        };
        #[cfg(not(unix))]
        let (file_id, change_time) = (metadata.created().ok()?, modified);
        let size = metadata.len();
        let key = format!("{file_id:?} {size} {modified:?} {change_time:?} {offset} {length}");
        Some(Self { key, change_time })
    }

    pub fn is_recorded(&self) -> bool {
        read_keys().lines().any(|key| key == self.key)
    }

    /// Adds the entry if `is_intact`, and removes it otherwise.
    pub fn record_result(&self, is_intact: bool) {
        let previous = read_keys();
        let mut keys = Vec::from_iter(previous.lines().filter(|&key| key != self.key));
        if is_intact && self.detects_later_writes() {
            keys.insert(0, &self.key);
            keys.truncate(MAX_ENTRY_COUNT);
        }
        let content = keys.join("\n");
        if let Some(directory) = locate_directory().filter(|_| content != previous) {
            let _ = fs::create_dir_all(&directory)
                .and_then(|()| fs::write(directory.join(FILE_NAME), content));
        }
    }

    /// A write within the file system's timestamp resolution would leave `key` unchanged.
    fn detects_later_writes(&self) -> bool {
        let has_fraction = self.change_time.subsec_nanos() > 0;
        let resolution = Duration::from_millis(if has_fraction { 20 } else { 2000 });
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        now.is_ok_and(|now| now.abs_diff(self.change_time) > resolution)
    }
}

fn locate_directory() -> Option<PathBuf> {
    DIRECTORY_OVERRIDE.read().ok()?.clone().or_else(|| {
        let parent = match cfg!(target_os = "android") {
            true => std::env::temp_dir(),
            false => dirs::cache_dir()?,
        };
        Some(parent.join("sidetalk"))
    })
}

fn read_keys() -> String {
    let path = locate_directory().map(|directory| directory.join(FILE_NAME));
    path.and_then(|path| fs::read_to_string(path).ok()).unwrap_or_default()
}
