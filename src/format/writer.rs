//! A streaming GGUF writer, which never needs an entire tensor in memory.

use std::collections::VecDeque;
use std::io::{self, Write};

use sha2::{Digest, Sha256};

use super::metadata::value_type;
use super::{
    ALIGNMENT, ALIGNMENT_KEY, ARCHITECTURE, ARCHITECTURE_KEY, FORMAT_VERSION, GGUF_VERSION, MAGIC,
    Metadata, TensorSpec, VERSION_KEY, Value, checksum,
};

/// Writes a header, and then accepts tensor data in header order.
pub struct GgufWriter<W> {
    output: W,
    bytes_written: usize,
    hasher: Sha256,
    /// The name and remaining byte count of each incomplete tensor.
    pending: VecDeque<(String, usize)>,
}

impl<W: Write> GgufWriter<W> {
    /// Writes the header, with the architecture, format version and alignment added to the
    /// metadata.
    pub fn new(output: W, mut metadata: Metadata, tensors: &[TensorSpec]) -> io::Result<Self> {
        metadata.set(ARCHITECTURE_KEY, Value::String(ARCHITECTURE.to_owned()));
        metadata.set(VERSION_KEY, Value::U32(FORMAT_VERSION));
        metadata.set(ALIGNMENT_KEY, Value::U32(ALIGNMENT as u32));
        let mut writer =
            Self { output, bytes_written: 0, hasher: Sha256::new(), pending: VecDeque::new() };
        let tensors = [tensors, &[checksum::describe_tensor(ALIGNMENT)]].concat();
        writer.write_bytes(MAGIC)?;
        writer.write_u32(GGUF_VERSION)?;
        writer.write_size(tensors.len())?;
        writer.write_size(metadata.0.len())?;
        for (key, value) in &metadata.0 {
            writer.write_string(key)?;
            writer.write_value(value)?;
        }
        let mut offset = 0;
        for TensorSpec { name, kind, shape } in &tensors {
            let size = kind.compute_byte_size(shape).ok_or_else(|| {
                to_invalid_input(format!("the shape {shape:?} of {name} is invalid for {kind:?}"))
            })?;
            writer.write_string(name)?;
            writer.write_u32(shape.len() as u32)?;
            shape.iter().rev().try_for_each(|&length| writer.write_size(length))?;
            writer.write_u32(*kind as u32)?;
            writer.write_size(offset)?;
            writer.pending.push_back((name.clone(), size));
            offset += size.next_multiple_of(ALIGNMENT);
        }
        writer.write_padding()?;
        Ok(writer)
    }

    /// Appends `data` to the tensor `name`, which must be the first incomplete tensor.
    pub fn write_tensor(&mut self, name: &str, data: &[u8]) -> io::Result<()> {
        let size = data.len();
        let is_complete = match self.pending.front_mut() {
            Some((next_name, remaining_bytes)) if next_name == name && size <= *remaining_bytes => {
                *remaining_bytes -= size;
                *remaining_bytes == 0
            }
            _ => return Err(to_invalid_input(format!("unexpected {size} bytes for {name}"))),
        };
        self.write_bytes(data)?;
        if is_complete {
            self.pending.pop_front();
            self.write_padding()?;
        }
        Ok(())
    }

    /// Checks that every tensor is complete, appends the checksum, and flushes the output.
    pub fn finish(mut self) -> io::Result<W> {
        if let [(name, remaining_bytes), _checksum, ..] = self.pending.make_contiguous() {
            return Err(to_invalid_input(format!("{name} is missing {remaining_bytes} bytes")));
        }
        self.write_bytes(&[0; ALIGNMENT - checksum::DIGEST_BYTES])?;
        self.output.write_all(&self.hasher.finalize())?;
        self.output.flush()?;
        Ok(self.output)
    }

    fn write_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.bytes_written += bytes.len();
        self.hasher.update(bytes);
        self.output.write_all(bytes)
    }

    fn write_padding(&mut self) -> io::Result<()> {
        let padding = self.bytes_written.next_multiple_of(ALIGNMENT) - self.bytes_written;
        self.write_bytes(&[0; ALIGNMENT][..padding])
    }

    fn write_u32(&mut self, number: u32) -> io::Result<()> {
        self.write_bytes(&number.to_le_bytes())
    }

    fn write_size(&mut self, size: usize) -> io::Result<()> {
        self.write_bytes(&(size as u64).to_le_bytes())
    }

    fn write_string(&mut self, text: &str) -> io::Result<()> {
        self.write_size(text.len())?;
        self.write_bytes(text.as_bytes())
    }

    fn write_value(&mut self, value: &Value) -> io::Result<()> {
        self.write_u32(match value {
            Value::U32(_) => value_type::U32,
            Value::F32(_) => value_type::F32,
            Value::String(_) => value_type::STRING,
            Value::StringArray(_) => value_type::ARRAY,
        })?;
        match value {
            Value::U32(number) => self.write_u32(*number),
            Value::F32(float) => self.write_u32(float.to_bits()),
            Value::String(text) => self.write_string(text),
            Value::StringArray(texts) => {
                self.write_u32(value_type::STRING)?;
                self.write_size(texts.len())?;
                texts.iter().try_for_each(|text| self.write_string(text))
            }
        }
    }
}

fn to_invalid_input(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}
