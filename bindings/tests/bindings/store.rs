//! The store's handling of responses. The Kotlin and Swift tests cover downloads over HTTP.

use std::fs;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use sidetalk_bindings::{ModelStoreError, NativeDownload, NativeModelStore};
use tempfile::TempDir;

use crate::STARTER_PATH;

struct Fixture {
    directory: TempDir,
    store: NativeModelStore,
}

impl Fixture {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        Self { store: NativeModelStore::new(directory.path().display().to_string()), directory }
    }

    fn start_download(&self, content: &[u8]) -> Option<Arc<NativeDownload>> {
        let digest = Sha256::digest(content);
        let sha256 = digest.iter().map(|byte| format!("{byte:02X}")).collect();
        self.store.try_start_download("my.model".into(), sha256).unwrap()
    }
}

/// Delivers a response with status 200 that announces `length` bytes and then ends after `body`.
fn deliver_body(download: &NativeDownload, length: usize, body: &[u8]) {
    download.accept_response(200, Some(length.to_string()), None).unwrap();
    download.write_chunk(body.to_vec()).unwrap();
}

#[test]
fn complete_partial_file_installs_and_replaces_other_versions() {
    let (fixture, model) = (Fixture::new(), fs::read(STARTER_PATH).unwrap());
    let [old_version, foreign_file] =
        [format!("my.model.{}.gguf", "0".repeat(64)), "my.model.gguf".into()]
            .map(|name| fixture.directory.path().join(name));
    fs::write(&old_version, "").unwrap();
    fs::write(&foreign_file, "").unwrap();
    deliver_body(&fixture.start_download(&model).unwrap(), model.len(), &model);
    assert_eq!(fixture.store.list_models().unwrap().len(), 1);
    assert!(old_version.exists());

    let download = fixture.start_download(&model).unwrap();
    let last_index = model.len() - 1;
    assert_eq!(download.get_range_header(), Some(format!("bytes={last_index}-")));
    let range = format!("bytes {last_index}-{last_index}/{}", model.len());
    download.accept_response(206, Some("1".into()), Some(range)).unwrap();
    download.write_chunk(vec![model[last_index]]).unwrap();
    download.finish_request(None).unwrap();
    let installed = download.get_installed_model().unwrap().unwrap();
    assert_eq!(fixture.store.list_models().unwrap(), [installed]);

    fixture.store.remove_model("my.model".into()).unwrap();
    assert_eq!(fixture.store.list_models().unwrap(), []);
    assert!(foreign_file.exists());
}

#[test]
fn rejected_responses_do_not_reach_the_partial_file() {
    let fixture = Fixture::new();
    let download = fixture.start_download(b"0123456789").unwrap();
    deliver_body(&download, 10, b"01234");
    download.finish_request(None).unwrap();
    for (status, range) in [(206, Some("bytes 40-49/50")), (206, None), (503, None)] {
        let result = download.accept_response(status, None, range.map(String::from));
        assert!(matches!(result, Err(ModelStoreError::DownloadFailed(_))), "{result:?}");
        assert!(download.write_chunk(b"error page".to_vec()).is_err());
        assert_eq!(download.get_range_header().unwrap(), "bytes=4-");
    }
    assert!(download.accept_response(416, None, None).is_err());
    assert_eq!(download.get_range_header(), None);
}

#[test]
fn name_is_locked_during_a_download() {
    let fixture = Fixture::new();
    let download = fixture.start_download(b"first").unwrap();
    assert!(fixture.start_download(b"second").is_none());
    drop(download);
    assert!(fixture.start_download(b"second").is_some());
}
