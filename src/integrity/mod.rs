//! Detects a model file that is corrupt, or that is modified while it is mapped.

mod cache;
mod mapped_file;

pub use cache::set_cache_directory;
pub(crate) use mapped_file::MappedFile;
