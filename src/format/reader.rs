//! Parses a GGUF header. Tensor data is not copied.

use std::collections::BTreeMap;

use super::metadata::value_type;
use super::{
    ALIGNMENT, ALIGNMENT_KEY, ARCHITECTURE, ARCHITECTURE_KEY, Bytes, Corruption, DEFAULT_ALIGNMENT,
    FORMAT_VERSION, FormatMismatch, GGUF_VERSION, MAGIC, Metadata, ModelError, TensorKind,
    TensorSpec, VERSION_KEY, Value,
};

/// Limit on the number of keys, of tensors, and of strings in an array that is not skipped.
const MAX_ENTRIES: usize = 1 << 14;
/// Bounds the time and memory for parsing. A sidetalk header is under 100 KB.
const MAX_HEADER_BYTES: usize = 1 << 25;
const MAX_NAME_BYTES: usize = 256;
const MAX_DIMENSIONS: usize = 4;

/// A parsed model file. All tensors are within its bounds.
#[derive(Clone, Debug)]
pub struct Gguf {
    metadata: Metadata,
    tensors: BTreeMap<String, Tensor>,
    version: u32,
    bytes: Bytes,
}

/// A tensor with its data.
#[derive(Clone, Debug)]
pub struct Tensor {
    pub kind: TensorKind,
    /// The dimensions, outermost first.
    pub shape: Vec<usize>,
    /// The data, whose length matches `kind` and `shape`.
    pub data: Bytes,
}

impl Gguf {
    /// Parses the header, and checks the architecture and the format version.
    pub fn parse(file: &Bytes) -> Result<Self, ModelError> {
        if !file.starts_with(MAGIC) {
            let reason =
                if file.is_empty() { FormatMismatch::EmptyFile } else { FormatMismatch::Magic };
            return Err(ModelError::UnrecognizedFormat(reason));
        }
        let mut reader = HeaderReader { file, offset: MAGIC.len() };
        let gguf_version = reader.read_u32()?;
        if gguf_version != GGUF_VERSION {
            return Err(ModelError::UnrecognizedFormat(FormatMismatch::GgufVersion(gguf_version)));
        }
        let tensor_count = check_limit("tensor count", reader.read_size()?, MAX_ENTRIES)?;
        let key_count = check_limit("key count", reader.read_size()?, MAX_ENTRIES)?;
        let metadata = reader.read_metadata(key_count)?;
        let version = read_format_version(&metadata)?;
        let entries: Vec<_> =
            (0..tensor_count).map(|_| reader.read_tensor_entry()).collect::<Result<_, _>>()?;

        // Tensors must be contiguous, so that a corrupt offset or size is detected.
        let alignment = read_alignment(&metadata)?;
        let data_start = reader.offset.next_multiple_of(alignment);
        let mut start = data_start;
        let mut tensors = BTreeMap::new();
        for (TensorSpec { name, kind, shape }, offset) in entries {
            let expected = start - data_start;
            if offset != expected {
                return Err(Corruption::TensorOffset { name, actual: offset, expected }.into());
            }
            let Some(end) = kind.compute_byte_size(&shape).and_then(|size| start.checked_add(size))
            else {
                return Err(Corruption::TensorShape { name, shape }.into());
            };
            let data = file.slice(start..end).ok_or(ModelError::Truncated)?;
            if tensors.insert(name.clone(), Tensor { kind, shape, data }).is_some() {
                return Err(Corruption::DuplicateTensor(name).into());
            }
            start = end.next_multiple_of(alignment);
        }
        if file.len() < start {
            return Err(ModelError::Truncated);
        }
        Ok(Self { metadata, tensors, version, bytes: file.clone() })
    }

    /// Creates an in-memory model without serializing it or copying tensor data.
    pub fn from_tensors(
        metadata: Metadata,
        tensors: impl IntoIterator<Item = (TensorSpec, Bytes)>,
    ) -> Result<Self, ModelError> {
        let to_entry = |(TensorSpec { name, kind, shape }, data): (TensorSpec, Bytes)| {
            if kind.compute_byte_size(&shape) != Some(data.len()) {
                return Err(Corruption::TensorShape { name, shape });
            }
            Ok((name, Tensor { kind, shape, data }))
        };
        let tensors = tensors.into_iter().map(to_entry).collect::<Result<_, _>>()?;
        Ok(Self { metadata, tensors, version: FORMAT_VERSION, bytes: Vec::new().into() })
    }

    /// The sidetalk format version.
    pub fn version(&self) -> u32 {
        self.version
    }

    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    pub fn get_tensor(&self, name: &str) -> Option<Tensor> {
        self.tensors.get(name).cloned()
    }

    /// Returns the data of a required tensor, whose type and shape must match `spec`.
    pub fn get_tensor_data(&self, spec: &TensorSpec) -> Result<Bytes, ModelError> {
        let TensorSpec { name, kind, shape } = spec.clone();
        match self.get_tensor(&name) {
            Some(tensor) if tensor.kind == kind && tensor.shape == shape => Ok(tensor.data),
            _ => Err(Corruption::MissingTensor { name, kind, shape }.into()),
        }
    }

    pub fn file_size(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

pub(super) fn read_alignment(metadata: &Metadata) -> Result<usize, ModelError> {
    if !metadata.0.contains_key(ALIGNMENT_KEY) {
        return Ok(DEFAULT_ALIGNMENT);
    }
    match metadata.get_u32(ALIGNMENT_KEY)? as usize {
        alignment @ (DEFAULT_ALIGNMENT | ALIGNMENT) => Ok(alignment),
        alignment => {
            let reason = format!("{alignment} is neither {DEFAULT_ALIGNMENT} nor {ALIGNMENT}");
            Err(Corruption::InvalidValue { key: ALIGNMENT_KEY.to_owned(), reason }.into())
        }
    }
}

fn read_format_version(metadata: &Metadata) -> Result<u32, ModelError> {
    let architecture = metadata.get_string(ARCHITECTURE_KEY).unwrap_or("unknown");
    if architecture != ARCHITECTURE {
        let name = architecture.chars().take(40).collect();
        return Err(ModelError::UnrecognizedFormat(FormatMismatch::Architecture(name)));
    }
    match metadata.get_u32(VERSION_KEY)? {
        version @ 1..=FORMAT_VERSION => Ok(version),
        version => Err(ModelError::UnsupportedVersion(version)),
    }
}

fn check_limit(field: &'static str, value: usize, limit: usize) -> Result<usize, Corruption> {
    if value <= limit { Ok(value) } else { Err(Corruption::LimitExceeded { field, value, limit }) }
}

struct HeaderReader<'a> {
    file: &'a [u8],
    offset: usize,
}

impl<'a> HeaderReader<'a> {
    fn read_bytes(&mut self, length: usize) -> Result<&'a [u8], ModelError> {
        let end = check_limit("header size", self.offset.saturating_add(length), MAX_HEADER_BYTES)?;
        let bytes = self.file.get(self.offset..end).ok_or(ModelError::Truncated)?;
        self.offset = end;
        Ok(bytes)
    }

    fn read_u32(&mut self) -> Result<u32, ModelError> {
        self.read_bytes(4).map(bytemuck::pod_read_unaligned)
    }

    fn read_size(&mut self) -> Result<usize, ModelError> {
        let size: u64 = bytemuck::pod_read_unaligned(self.read_bytes(8)?);
        Ok(size.try_into().unwrap_or(usize::MAX))
    }

    fn read_string_bytes(&mut self) -> Result<&'a [u8], ModelError> {
        let length = self.read_size()?;
        self.read_bytes(length)
    }

    fn read_string(&mut self) -> Result<String, ModelError> {
        Ok(String::from_utf8_lossy(self.read_string_bytes()?).into_owned())
    }

    fn read_name(&mut self) -> Result<String, ModelError> {
        let offset = self.offset;
        match str::from_utf8(self.read_string_bytes()?) {
            Ok(name) if name.len() <= MAX_NAME_BYTES => Ok(name.to_owned()),
            _ => Err(Corruption::InvalidName { offset }.into()),
        }
    }

    fn read_metadata(&mut self, key_count: usize) -> Result<Metadata, ModelError> {
        let mut metadata = Metadata::default();
        for _ in 0..key_count {
            let key = self.read_name()?;
            metadata.0.extend(self.read_value()?.map(|value| (key, value)));
        }
        Ok(metadata)
    }

    fn read_value(&mut self) -> Result<Option<Value>, ModelError> {
        Ok(Some(match self.read_u32()? {
            value_type::U32 => Value::U32(self.read_u32()?),
            value_type::F32 => Value::F32(f32::from_bits(self.read_u32()?)),
            value_type::STRING => Value::String(self.read_string()?),
            value_type::ARRAY => match (self.read_u32()?, self.read_size()?) {
                (value_type::STRING, count @ ..=MAX_ENTRIES) => Value::StringArray(
                    (0..count).map(|_| self.read_string()).collect::<Result<_, _>>()?,
                ),
                (type_id, count) => return self.skip_values(type_id, count).map(|()| None),
            },
            type_id => return self.skip_values(type_id, 1).map(|()| None),
        }))
    }

    fn skip_values(&mut self, type_id: u32, count: usize) -> Result<(), ModelError> {
        let element_bytes = match type_id {
            value_type::STRING => {
                return (0..count).try_for_each(|_| self.read_string_bytes().map(drop));
            }
            0 | 1 | 7 => 1,
            2 | 3 => 2,
            4..=6 => 4,
            10..=12 => 8,
            _ => return Err(Corruption::UnknownValueType(type_id).into()),
        };
        self.read_bytes(count.saturating_mul(element_bytes)).map(drop)
    }

    /// Returns a tensor's specification, and its offset within the data section.
    fn read_tensor_entry(&mut self) -> Result<(TensorSpec, usize), ModelError> {
        let name = self.read_name()?;
        let rank = check_limit("tensor rank", self.read_u32()? as usize, MAX_DIMENSIONS)?;
        let mut shape: Vec<_> = (0..rank).map(|_| self.read_size()).collect::<Result<_, _>>()?;
        shape.reverse();
        let type_id = self.read_u32()?;
        match TensorKind::from_type_id(type_id) {
            Some(kind) => Ok((TensorSpec { name, kind, shape }, self.read_size()?)),
            None => Err(Corruption::UnknownTensorType { name, type_id }.into()),
        }
    }
}
