//! Output files that are replaced atomically, never replace an input, and are no more readable than
//! their sources.

use std::collections::HashSet;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use atomic_write_file::AtomicWriteFile;
use same_file::Handle;

use crate::permissions::compute_permissions;

/// Whether `path` is `-`, which selects standard input or standard output.
pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// Creates a command's outputs, given its inputs. Inputs are identified by inode, so the check
/// holds for links and for other spellings of a path. Standard input is always an input.
#[derive(Clone, Default)]
pub struct OutputGuard {
    protected_ids: Arc<HashSet<FileId>>,
    sources: Vec<PathBuf>,
}

impl OutputGuard {
    /// Protects `inputs`, such as a model, whose permissions do not affect the outputs.
    pub fn new(inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let ids = inputs.into_iter().filter_map(|path| FileId::from_path(path.as_ref()));
        Self { protected_ids: Arc::new(ids.collect()), sources: Vec::new() }
    }

    /// Also protects `sources`, the files or directories whose content goes into the outputs, and
    /// hides the outputs from users who cannot read all of them.
    pub fn with_sources(mut self, sources: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        self.sources.extend(sources.into_iter().map(|source| match source.as_ref() {
            path if is_standard_stream(path) => PathBuf::from("/dev/stdin"),
            path => path.to_owned(),
        }));
        self
    }

    /// Like [`create_file`](Self::create_file), but standard output, a device or a pipe cannot be
    /// replaced, so it is written directly.
    pub fn create_output(&self, path: &Path) -> io::Result<Output> {
        let id = FileId::from_path(path);
        let is_redirected = id.is_some_and(|id| {
            Some(id) == FileId::from_handle(Handle::stdout()) && !self.is_input(id)
        });
        Ok(if is_standard_stream(path) || is_redirected {
            Output::Stream(Box::new(io::stdout()))
        } else if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            Output::Stream(Box::new(File::options().write(true).open(path)?))
        } else {
            Output::File(self.create_file(path)?)
        })
    }

    /// Opens a readable temporary file that replaces `path`, or the target of the symbolic link
    /// `path`, on commit. On Linux it is unnamed until then, so a killed process leaves no file.
    pub fn create_file(&self, path: &Path) -> io::Result<AtomicWriteFile> {
        self.check_replaceable(path)?;
        let mut target = path.to_owned();
        // `check_replaceable` rejects a cycle of links. The last target may not exist yet.
        while let Ok(next) = target.read_link() {
            target.pop();
            target.push(next);
        }
        let file = AtomicWriteFile::options().read(true).open(target)?;
        self.restrict_permissions(&file)?;
        Ok(file)
    }

    /// Creates a directory in which the command chooses the file names, so it must contain no
    /// source. An existing directory's permissions are restricted too.
    pub fn create_exclusive_directory(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)?;
        let directory = path.canonicalize()?;
        let is_inside = |source: &&PathBuf| {
            source.canonicalize().is_ok_and(|source| source.starts_with(&directory))
        };
        if let Some(source) = self.sources.iter().find(is_inside) {
            let reason = format!("the output directory contains the input {}", source.display());
            return Err(io::Error::other(reason));
        }
        self.update_permissions(&path.metadata()?, |mode| fs::set_permissions(path, mode))
    }

    /// Hides `file`, such as an append-only cache, from users who cannot read the sources.
    pub fn restrict_permissions(&self, file: &File) -> io::Result<()> {
        self.update_permissions(&file.metadata()?, |mode| file.set_permissions(mode))
    }

    /// Calls `set_permissions` only for a change, since some file systems reject every call.
    fn update_permissions(
        &self,
        output: &fs::Metadata,
        set_permissions: impl FnOnce(fs::Permissions) -> io::Result<()>,
    ) -> io::Result<()> {
        let permissions = compute_permissions(output, &self.sources);
        if permissions == output.permissions() { Ok(()) } else { set_permissions(permissions) }
    }

    fn check_replaceable(&self, path: &Path) -> io::Result<()> {
        let is_in_use = |id| self.is_input(id) || Some(id) == FileId::from_handle(Handle::stdout());
        let reason = match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(error),
            Ok(metadata) if !metadata.is_file() => "the path is not a regular file",
            Ok(_) if FileId::from_path(path).is_some_and(is_in_use) => {
                "the file is already an input or output of this command, so it is never overwritten"
            }
            Ok(metadata) if metadata.permissions().readonly() => "the file is read-only",
            Ok(_) => return Ok(()),
        };
        Err(io::Error::other(reason))
    }

    fn is_input(&self, id: FileId) -> bool {
        self.protected_ids.contains(&id)
            || Some(id) == FileId::from_handle(Handle::stdin())
            || self.sources.iter().any(|source| Some(id) == FileId::from_path(source))
    }
}

/// An opened output. Dropping it leaves an existing file unchanged.
pub enum Output {
    /// A regular file, which is replaced atomically.
    File(AtomicWriteFile),
    /// Standard output, a device or a pipe.
    Stream(Box<dyn Write>),
}

impl Output {
    /// Writes the whole `contents`, and commits them.
    pub fn commit_contents(self, contents: impl AsRef<[u8]>) -> io::Result<()> {
        let contents = contents.as_ref();
        match self {
            Self::File(mut file) => file.write_all(contents).and_then(|()| file.commit()),
            Self::Stream(mut stream) => stream.write_all(contents).and_then(|()| stream.flush()),
        }
    }
}

/// The hash of a file's device and inode. A `Handle` would keep every input open.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FileId(u64);

impl FileId {
    /// Only a regular file has an id, since opening a named pipe could block.
    fn from_path(path: &Path) -> Option<Self> {
        path.is_file().then(|| Self::from_handle(Handle::from_path(path)))?
    }

    fn from_handle(handle: io::Result<Handle>) -> Option<Self> {
        let mut hasher = DefaultHasher::new();
        handle.ok()?.hash(&mut hasher);
        Some(Self(hasher.finish()))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn write_output(guard: &OutputGuard, path: &Path) -> io::Result<()> {
        guard.create_output(path)?.commit_contents("new")
    }

    fn create_file_with_mode(path: &Path, mode: u32) {
        fs::write(path, "old").unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    }

    #[test]
    fn symbolic_link_is_followed_even_if_its_target_is_missing() {
        let directory = tempfile::tempdir().unwrap();
        let [target, link, cycle] =
            ["target", "link", "cycle"].map(|name| directory.path().join(name));
        symlink("target", &link).unwrap();
        symlink("cycle", &cycle).unwrap();
        for _ in 0..2 {
            write_output(&OutputGuard::default(), &link).unwrap();
            assert!(link.is_symlink() && fs::read(&target).unwrap() == b"new");
        }
        assert!(write_output(&OutputGuard::default(), &cycle).is_err());
    }

    #[test]
    fn inputs_and_read_only_files_are_never_replaced() {
        let directory = tempfile::tempdir().unwrap();
        let paths = ["input", "symbolic", "hard", "read-only"];
        let paths @ [input, symbolic, hard, read_only] =
            &paths.map(|name| directory.path().join(name));
        create_file_with_mode(input, 0o644);
        create_file_with_mode(read_only, 0o444);
        symlink(input, symbolic).unwrap();
        fs::hard_link(input, hard).unwrap();
        for guard in [OutputGuard::new([symbolic]), OutputGuard::default().with_sources([input])] {
            for path in paths {
                assert!(write_output(&guard, path).is_err(), "{path:?}");
                assert_eq!(fs::read(path).unwrap(), b"old");
            }
        }
        let guard = OutputGuard::default().with_sources([input]);
        assert!(guard.create_exclusive_directory(directory.path()).is_err());
    }

    #[test]
    fn output_is_no_more_readable_than_its_source_or_the_replaced_file() {
        for (source_mode, existing_mode, expected) in [
            (0o600, 0o666, 0o600),
            (0o640, 0o644, 0o640),
            (0o444, 0o664, 0o664),
            (0o644, 0o600, 0o600),
        ] {
            let directory = tempfile::tempdir().unwrap();
            let [source, output] = ["source", "output"].map(|name| directory.path().join(name));
            create_file_with_mode(&source, source_mode);
            create_file_with_mode(&output, existing_mode);
            write_output(&OutputGuard::default().with_sources([source]), &output).unwrap();
            assert_eq!(output.metadata().unwrap().permissions().mode() & 0o777, expected);
        }
    }
}
