//! Verification on first use, and modification of a mapped file.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use sidetalk::internal::format::Corruption::ChecksumMismatch;
use sidetalk::internal::testing::TinyModel;
use sidetalk::{Model, ModelError, TranslateError, TranslationOptions, Translator};
use tempfile::NamedTempFile;

const CACHE_DIRECTORY: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/verification-cache");

fn write_model_file() -> NamedTempFile {
    sidetalk::set_cache_directory(CACHE_DIRECTORY);
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(&TinyModel::default().to_bytes()).unwrap();
    file
}

fn overwrite_weights(mut file: &File) {
    file.seek(SeekFrom::End(-2000)).unwrap();
    file.write_all(&[0x55; 64]).unwrap();
}

fn is_checksum_error<T>(result: Result<T, ModelError>) -> bool {
    matches!(result, Err(ModelError::Corrupt(ChecksumMismatch)))
}

#[test]
fn every_loader_rejects_corrupt_weights() {
    let file = write_model_file();
    Model::open(&file).unwrap();
    overwrite_weights(file.as_file());
    let bytes = fs::read(&file).unwrap();
    assert!(is_checksum_error(Model::open(&file)));
    assert!(is_checksum_error(Model::from_file_range(file.as_file(), 0, bytes.len() as u64)));
    assert!(is_checksum_error(Model::from_bytes(bytes.clone())));
    assert!(is_checksum_error(Model::from_static(bytes.leak())));
}

#[test]
#[cfg(target_os = "linux")]
fn cache_entry_is_invalidated_by_a_write_that_restores_mtime() {
    use std::os::unix::fs::MetadataExt;

    let file = write_model_file();
    let metadata = file.as_file().metadata().unwrap();
    let cache_path = Path::new(CACHE_DIRECTORY).join("verified-models");
    let prefix = format!("{} {} ", metadata.ino(), metadata.len());
    let change_time = Duration::new(metadata.ctime() as u64, metadata.ctime_nsec() as u32);
    let is_entry =
        |key: &str| key.starts_with(&prefix) && key.contains(&format!("{change_time:?}"));
    // A file is recorded only once its timestamp is older than the file system's resolution.
    let is_recorded = (0..500).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        Model::open(&file).unwrap();
        fs::read_to_string(&cache_path).is_ok_and(|keys| keys.lines().any(is_entry))
    });
    assert!(is_recorded);
    let model = Model::open(&file).unwrap();
    overwrite_weights(file.as_file());
    file.as_file().set_modified(metadata.modified().unwrap()).unwrap();
    assert!(is_checksum_error(Model::open(&file)) && is_checksum_error(model.verify()));
}

/// Returns the error of a translation after `modify` was applied to the open model's file.
#[cfg(unix)]
fn translate_after(modify: fn(&NamedTempFile)) -> Option<TranslateError> {
    let file = write_model_file();
    file.as_file().set_modified(SystemTime::now() - Duration::from_secs(60)).unwrap();
    let mut translator = Translator::new(&Model::open(&file).unwrap()).unwrap();
    modify(&file);
    let options = TranslationOptions { max_tokens: Some(2), ..TranslationOptions::default() };
    let [from, to] = ["en", "de"].map(|code| code.parse().unwrap());
    let error = translator.translate_text("Is it broken?", Some(from), to, &options).err();
    assert_eq!(translator.translate_raw(&["Yes"], from, to, &options).err(), error);
    error
}

#[test]
#[cfg(unix)]
fn translation_fails_only_if_the_mapped_content_changed() {
    let changes: [fn(&NamedTempFile); 3] = [
        |file| overwrite_weights(file.as_file()),
        |file| file.as_file().set_len(100).unwrap(),
        |file| fs::write(file, TinyModel { seed: 1, ..TinyModel::default() }.to_bytes()).unwrap(),
    ];
    assert_eq!(changes.map(translate_after), [const { Some(TranslateError::ModelChanged) }; 3]);
    let harmless_changes: [fn(&NamedTempFile); 3] = [
        |file| file.as_file().set_modified(SystemTime::now()).unwrap(),
        |file| fs::remove_file(file).unwrap(),
        |file| drop(write_model_file().persist(file).unwrap()),
    ];
    assert_eq!(harmless_changes.map(translate_after), [None, None, None]);
}
