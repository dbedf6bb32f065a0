//! Expands `--input` to files, and assigns each an output path.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf, is_separator};

use anyhow::{Result, bail, ensure};
use sidetalk_documents::Format;
use sidetalk_terminal::{is_standard_stream, print_status};
use walkdir::{DirEntry, WalkDir};

use super::arguments::Arguments;

/// One file to translate.
pub struct FileTask {
    pub input: PathBuf,
    /// The directory argument in which `input` was found.
    pub root: Option<PathBuf>,
    pub output: OutputPath,
}

pub enum OutputPath {
    /// The value of `--output`, or `-`.
    Explicit(PathBuf),
    /// A path in the output directory, whose parents may not exist yet.
    InDirectory(PathBuf),
    /// A path beside the input. The user did not choose it, so it is never overwritten.
    Beside(PathBuf),
}

impl OutputPath {
    pub fn as_path(&self) -> &Path {
        let (Self::Explicit(path) | Self::InDirectory(path) | Self::Beside(path)) = self;
        path
    }
}

impl FileTask {
    /// Lists `input` and its directories up to `root`, all of which restrict who can read it.
    pub fn list_sources(&self) -> impl Iterator<Item = &Path> {
        let root = self.root.as_ref().unwrap_or(&self.input);
        self.input.ancestors().take_while(move |path| path.starts_with(root))
    }
}

pub fn list_tasks(arguments: &Arguments) -> Result<Vec<FileTask>> {
    let Arguments { input: inputs, output, to, .. } = arguments;
    let suffix = format!(".{to}");
    let output_directory = output
        .as_deref()
        .filter(|path| path.is_dir() || path.as_os_str().to_string_lossy().ends_with(is_separator));
    if let ([input], None) = (&inputs[..], output_directory)
        && !input.is_dir()
    {
        let is_binary =
            arguments.format.or(Format::from_path(input).ok()).is_some_and(Format::is_binary);
        let output = match output {
            None if is_binary && io::stdout().is_terminal() && !is_standard_stream(input) => {
                OutputPath::Beside(insert_suffix(input, &suffix))
            }
            _ => OutputPath::Explicit(output.clone().unwrap_or("-".into())),
        };
        return Ok(vec![FileTask { input: input.clone(), root: None, output }]);
    }
    let mut paths = inputs.iter().chain(output);
    ensure!(
        !paths.any(|path| is_standard_stream(path)),
        "`-` requires one input and one output file"
    );
    if let Some(path) = output.as_ref().filter(|path| path.exists() && !path.is_dir()) {
        bail!("--output must be a directory for several files, but {} is a file", path.display());
    }

    let mut tasks = Vec::new();
    for argument in inputs {
        let root = argument.is_dir().then(|| argument.clone());
        let files = match root {
            Some(_) => find_documents(argument, output.as_deref(), &suffix)?,
            None => vec![argument.clone()],
        };
        for input in files {
            let base = root.as_deref().or(input.parent()).unwrap_or(&input);
            let output = match output {
                Some(directory) => {
                    OutputPath::InDirectory(directory.join(input.strip_prefix(base)?))
                }
                None => OutputPath::Beside(insert_suffix(&input, &suffix)),
            };
            tasks.push(FileTask { input, root: root.clone(), output });
        }
    }
    check_distinct_outputs(&tasks)?;
    Ok(tasks)
}

/// Lists the files under `root` that have a supported extension. Omits hidden files, Office's lock
/// files, and earlier translations: those in `output_directory`, or with `suffix` if it is `None`.
fn find_documents(
    root: &Path,
    output_directory: Option<&Path>,
    suffix: &str,
) -> Result<Vec<PathBuf>> {
    let resolved_output = output_directory.and_then(|path| path.canonicalize().ok());
    let is_excluded = |entry: &DirEntry| {
        let (path, stem) =
            (entry.path(), entry.path().file_stem().unwrap_or_default().to_string_lossy());
        let is_translation = match entry.file_type().is_dir() {
            true => resolved_output.is_some() && path.canonicalize().ok() == resolved_output,
            false => output_directory.is_none() && stem.ends_with(suffix),
        };
        entry.depth() > 0 && (is_translation || stem.starts_with('.') || stem.starts_with("~$"))
    };
    let (mut documents, mut unsupported_count) = (Vec::new(), 0);
    let entries = WalkDir::new(root).sort_by_file_name().into_iter();
    for entry in entries.filter_entry(|entry| !is_excluded(entry)) {
        let path = entry?.into_path();
        if path.is_file() && path.extension().is_some() && Format::from_path(&path).is_ok() {
            documents.push(path);
        } else {
            unsupported_count += usize::from(!path.is_dir());
        }
    }
    let extensions = Vec::from_iter(Format::list_extensions()).join(", ");
    ensure!(!documents.is_empty(), "{} has no file to translate ({extensions})", root.display());
    if unsupported_count > 0 {
        print_status(format!(
            "skipped {unsupported_count} file(s) of other formats in {}",
            root.display()
        ));
    }
    Ok(documents)
}

/// Inserts `suffix` before the extension of `path`.
fn insert_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(suffix);
    name.extend(path.extension().into_iter().flat_map(|extension| [OsStr::new("."), extension]));
    path.with_file_name(name)
}

/// Letter case is ignored, as many file systems do.
fn check_distinct_outputs(tasks: &[FileTask]) -> Result<()> {
    let mut inputs_by_output = HashMap::new();
    for FileTask { input, output, .. } in tasks {
        let output = output.as_path().display();
        if let Some(other) = inputs_by_output.insert(output.to_string().to_lowercase(), input) {
            bail!("{} and {} would both be written to {output}", other.display(), input.display());
        }
    }
    Ok(())
}
