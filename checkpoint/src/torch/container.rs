//! Parses the ZIP and legacy formats of `torch.save`: a pickle and the raw storages it refers to.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::ops::Range;

use zip::{CompressionMethod, ZipArchive};

use super::pickle::{GlobalFilter, Object, Pickle};
use crate::files;

/// The first byte of every pickle since protocol 2. No ZIP file starts with it.
const PICKLE_MAGIC: u8 = 0x80;
/// The pickles before the data: a magic number, a protocol version and system information.
const LEGACY_PREAMBLE_COUNT: usize = 3;
const ELEMENT_BYTES: [(&str, u64); 10] = [
    ("DoubleStorage", 8),
    ("LongStorage", 8),
    ("FloatStorage", 4),
    ("IntStorage", 4),
    ("HalfStorage", 2),
    ("BFloat16Storage", 2),
    ("ShortStorage", 2),
    ("CharStorage", 1),
    ("ByteStorage", 1),
    ("BoolStorage", 1),
];

/// The byte range of each storage in the file, by storage key.
pub type Storages = HashMap<String, Range<u64>>;

/// The pickle borrows from `buffer`.
pub fn read_container<'a>(
    mut file: File,
    is_allowed: GlobalFilter,
    buffer: &'a mut Vec<u8>,
) -> Result<(Pickle<'a>, Storages), String> {
    let read_error = |error: io::Error| format!("truncated or unreadable ({error})");
    let (file_size, mut first_byte) = (file.metadata().map_err(read_error)?.len(), [0]);
    file.read_exact(&mut first_byte).and_then(|()| file.rewind()).map_err(read_error)?;
    let (pickle, mut storages) = if first_byte == [PICKLE_MAGIC] {
        file.take(files::MAX_METADATA_BYTES).read_to_end(buffer).map_err(read_error)?;
        read_legacy(buffer, is_allowed, file_size)?
    } else {
        let storages;
        (*buffer, storages) = read_zip(file)?;
        (Pickle::parse(&mut &buffer[..], is_allowed)?, storages)
    };
    storages.retain(|_, range| range.end <= file_size);
    Ok((pickle, storages))
}

/// Reads the format of PyTorch 1.6 and later. Returns the pickle's bytes and the storages.
fn read_zip(file: File) -> Result<(Vec<u8>, Storages), String> {
    let mut archive = ZipArchive::new(BufReader::new(file))
        .map_err(|error| format!("truncated or not a torch.save file ({error})"))?;
    let names: Vec<String> = archive.file_names().flatten().map(String::from).collect();
    // The archive's root directory has the original name of the file.
    let directory = names.iter().find_map(|name| name.strip_suffix("/data.pkl"));
    let directory = directory.ok_or("the archive has no data.pkl")?;
    let mut read_entry = |name: &str| {
        let entry = archive.by_name(&format!("{directory}/{name}"));
        let bytes = entry.map_err(Into::into).and_then(files::read_bounded);
        bytes.map_err(|error| format!("{name} is unreadable ({error})"))
    };
    if read_entry("byteorder").is_ok_and(|order| order != b"little") {
        return Err("big-endian checkpoints are unsupported".to_owned());
    }
    let pickle = read_entry("data.pkl")?;
    let storage = |name: &String| {
        let key = name.strip_prefix(directory)?.strip_prefix("/data/")?;
        let entry = archive.by_name(name).ok()?;
        let start =
            entry.data_start().filter(|_| entry.compression() == CompressionMethod::Stored)?;
        Some((key.to_owned(), start..start.checked_add(entry.size())?))
    };
    Ok((pickle, names.iter().filter_map(storage).collect()))
}

/// Reads the format before PyTorch 1.6: consecutive pickles, of which the last lists the storage
/// keys, then each key's length-prefixed storage.
fn read_legacy(
    header: &[u8],
    is_allowed: GlobalFilter,
    file_size: u64,
) -> Result<(Pickle<'_>, Storages), String> {
    let mut rest = header;
    for _ in 0..LEGACY_PREAMBLE_COUNT {
        Pickle::parse(&mut rest, is_allowed)?;
    }
    let (pickle, keys) =
        (Pickle::parse(&mut rest, is_allowed)?, Pickle::parse(&mut rest, is_allowed)?);
    let length = |object: &Object<'_>| {
        let storage = pickle.as_storage(object)?;
        let (_, bytes) = ELEMENT_BYTES.iter().find(|(class, _)| *class == storage.class)?;
        Some((storage.key, bytes.checked_mul(storage.element_count as u64)?))
    };
    let lengths: HashMap<_, _> = pickle.objects.iter().filter_map(length).collect();
    let (mut storages, mut end) = (Storages::new(), (header.len() - rest.len()) as u64);
    for &key in keys.as_sequence(keys.root).ok_or("not a torch.save file")? {
        let entry = keys.as_text(key).and_then(|key| lengths.get_key_value(key));
        let (&key, &length) = entry.ok_or("a storage has an unknown type")?;
        let data_start = end + size_of::<u64>() as u64;
        let data_end = data_start.checked_add(length).filter(|&end| end <= file_size);
        end = data_end.ok_or("truncated file")?;
        storages.insert(key.to_owned(), data_start..end);
    }
    Ok((pickle, storages))
}
