//! Safetensors files of f32 tensors, written and read one tensor at a time to bound memory.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use sidetalk_terminal::{AtomicWriteFile, OutputGuard};

use crate::error::{Result, WithPath};

/// Opens a file that replaces `path` on commit. It is no more readable than its directory, whose
/// permissions reflect the run's inputs.
pub(super) fn create_output_file(path: &Path) -> Result<AtomicWriteFile> {
    OutputGuard::default().with_sources(path.parent()).create_file(path).with_path(path)
}

/// Atomically writes the tensors in `shapes` and one metadata entry. `get_values` is called with
/// the index of each tensor.
pub fn write_tensors(
    path: &Path,
    (key, value): (&str, &str),
    shapes: Vec<(String, Vec<usize>)>,
    mut get_values: impl FnMut(usize) -> Result<Vec<f32>>,
) -> Result<()> {
    let (tensor_count, mut end) = (shapes.len(), 0);
    let entries = shapes.into_iter().map(|(name, shape)| {
        let start = end;
        end += size_of::<f32>() * shape.iter().product::<usize>();
        (name, TensorInfo { dtype: Dtype::F32, shape, data_offsets: (start, end) })
    });
    let metadata =
        Metadata::new(Some(HashMap::from([(key.into(), value.into())])), entries.collect());
    let metadata = metadata.map_err(io::Error::other).with_path(path)?;
    let mut header = serde_json::to_vec(&metadata).with_path(path)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    let mut file = create_output_file(path)?;
    let mut write = |bytes: &[u8]| file.write_all(bytes).with_path(path);
    write(&(header.len() as u64).to_le_bytes())?;
    write(&header)?;
    (0..tensor_count).try_for_each(|index| write(bytemuck::cast_slice(&get_values(index)?)))?;
    file.commit().with_path(path)
}

/// A reader for a file from [`write_tensors`].
pub(crate) struct TensorFile {
    path: PathBuf,
    file: File,
    metadata: Metadata,
    data_start: u64,
}

impl TensorFile {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> io::Result<Self> {
            let (mut file, mut length) = (File::open(path)?, [0; 8]);
            file.read_exact(&mut length)?;
            let header = io::BufReader::new((&file).take(u64::from_le_bytes(length)));
            let metadata = serde_json::from_reader(header)?;
            Ok(Self { path: path.to_owned(), data_start: file.stream_position()?, file, metadata })
        };
        open().with_path(path)
    }

    pub fn get_metadata(&self, key: &str) -> &str {
        let entries = self.metadata.metadata().as_ref();
        entries.and_then(|entries| entries.get(key)).map_or("", String::as_str)
    }

    pub fn read_tensor(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let info = self.metadata.info(name).filter(|info| info.shape == shape);
        let create_error = || io::Error::other(format!("no tensor {name} with shape {shape:?}"));
        let (offset, _) = info.ok_or_else(create_error).with_path(&self.path)?.data_offsets;
        let (mut file, mut values) = (&self.file, vec![0.0; shape.iter().product()]);
        file.seek(SeekFrom::Start(self.data_start + offset as u64)).with_path(&self.path)?;
        file.read_exact(bytemuck::cast_slice_mut(&mut values)).with_path(&self.path)?;
        Ok(values)
    }
}
