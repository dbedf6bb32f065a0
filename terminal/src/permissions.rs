//! Limits an output's permissions to those of the files that it is derived from.

use std::fs;
use std::path::PathBuf;

/// Removes from the permissions of `output` the access of each class of users that cannot read all
/// of `sources`.
#[cfg(unix)]
pub fn compute_permissions(output: &fs::Metadata, sources: &[PathBuf]) -> fs::Permissions {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    const GROUP_BITS: u32 = 0o070;
    const OTHER_BITS: u32 = 0o007;

    let mut mode = output.mode();
    for source in sources.iter().filter_map(|path| path.metadata().ok()) {
        // Files in a directory are reached with its execute permission. A pipe's or a terminal's
        // mode says nothing about its content.
        let access_bits = match source.file_type() {
            kind if kind.is_file() => source.mode() & 0o044,
            kind if kind.is_dir() => source.mode() & 0o011,
            _ => continue,
        };
        let group_bits = if source.gid() == output.gid() { GROUP_BITS } else { OTHER_BITS };
        for (class_bits, required_bits) in [(GROUP_BITS, group_bits), (OTHER_BITS, OTHER_BITS)] {
            if access_bits & required_bits == 0 {
                mode &= !class_bits;
            }
        }
    }
    fs::Permissions::from_mode(mode)
}

/// Other platforms have no permission bits; a new file inherits its directory's access list.
#[cfg(not(unix))]
pub fn compute_permissions(output: &fs::Metadata, _sources: &[PathBuf]) -> fs::Permissions {
    output.permissions()
}
