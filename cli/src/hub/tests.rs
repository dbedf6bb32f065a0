//! Pulls a tiny checkpoint from servers on loopback.

#[path = "../../tests/commands/mock_server.rs"]
mod server;

use std::thread;
use std::time::Duration;

use sidetalk::internal::format::Precision;
use sidetalk_store::catalog::{self, CatalogEntry, RemoteFile};
use tempfile::TempDir;

use self::server::{MockServer, Request, build_response};
use super::*;

const WEIGHTS_FILE: &str = "pytorch_model.bin";
const READ_TIMEOUT: Duration = Duration::from_millis(1500);

fn get_fixture_path(name: &str) -> PathBuf {
    let directory = if name == WEIGHTS_FILE { "pickled" } else { "checkpoint" };
    [env!("CARGO_MANIFEST_DIR"), "../tests/data", directory, name].iter().collect()
}

fn build_entry() -> CatalogEntry<'static> {
    let files = catalog::CATALOG[0].files.iter().map(|&RemoteFile { name, .. }| RemoteFile {
        name,
        bytes: download::get_file_size(&get_fixture_path(name)),
        sha256: Some(download::compute_sha256(&get_fixture_path(name)).unwrap().leak()),
    });
    let size = catalog::ModelSize { parameter_count: 100_000, embedding_count: 10_000 };
    CatalogEntry { size, files: Vec::from_iter(files).leak(), ..catalog::CATALOG[0] }
}

/// Serves a fixture file, with support for range requests.
fn serve_fixture(request: &Request) -> Vec<u8> {
    let content = fs::read(get_fixture_path(request.target.rsplit('/').next().unwrap())).unwrap();
    let Some(range_start) = request.range_start else { return build_response(200, "", &content) };
    let range =
        format!("Content-Range: bytes {range_start}-{}/{}\r\n", content.len() - 1, content.len());
    build_response(206, &range, &content[range_start..])
}

/// Starts a mock Hub that delegates requests for the weights to `handle_weights`.
fn start_hub(mut handle_weights: impl FnMut(&Request) -> Vec<u8> + Send + 'static) -> MockServer {
    MockServer::start(move |request| match request.target.ends_with(WEIGHTS_FILE) {
        true => handle_weights(request),
        false => serve_fixture(request),
    })
}

/// Returns the range start of each request for the weights.
fn list_range_starts(server: &MockServer) -> Vec<Option<usize>> {
    let mut requests = server.requests();
    requests.retain(|request| request.target.ends_with(WEIGHTS_FILE));
    requests.iter().map(|request| request.range_start).collect()
}

struct TestStore(TempDir);

impl TestStore {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with_partial_file(content: &[u8]) -> Self {
        let store = Self::new();
        fs::create_dir(store.get_partial_path().parent().unwrap()).unwrap();
        fs::write(store.get_partial_path(), content).unwrap();
        store
    }

    fn open_store(&self) -> Store {
        Store::new(self.0.path().to_owned())
    }

    fn get_partial_path(&self) -> PathBuf {
        self.open_store().get_download_directory(build_entry().name).join(WEIGHTS_FILE)
    }

    fn pull_q8(&self, server: &MockServer) -> Result<PathBuf> {
        let options = ConvertOptions { precision: Some(Precision::Q8), ..Default::default() };
        self.pull_with_options(server, build_entry(), Some(options))
    }

    fn pull_with_options(
        &self,
        server: &MockServer,
        entry: CatalogEntry<'_>,
        options: Option<ConvertOptions>,
    ) -> Result<PathBuf> {
        let hub = &HubClient::new(&server.address, None, READ_TIMEOUT)?;
        let (store, origin, name) = (&self.open_store(), Origin::Catalog(entry), entry.name);
        Pull {
            hub,
            store,
            origin,
            name,
            options,
            resources: Resources { thread_count: 2, memory_bytes: u64::MAX },
        }
        .install_model()
    }

    fn expect_pull_error(&self, server: &MockServer) -> String {
        let error = self.pull_q8(server).unwrap_err();
        assert!(!self.open_store().get_model_path(build_entry().name).exists());
        assert_eq!(self.open_store().read_default_name().unwrap(), None);
        error.to_string()
    }
}

fn read_weights_prefix() -> Vec<u8> {
    fs::read(get_fixture_path(WEIGHTS_FILE)).unwrap()[..1000].to_vec()
}

#[test]
fn pull_stores_model_sets_default_and_removes_download() {
    let (store, server) = (TestStore::new(), start_hub(serve_fixture));
    let model = Model::open(store.pull_q8(&server).unwrap()).unwrap();
    let CatalogEntry { name, repository, commit, .. } = build_entry();
    assert_eq!((&*model.info().name, &*model.info().licence), (name, "MIT"));
    assert_eq!(model.info().languages.len(), 100);
    assert_eq!(server.requests()[0].target, format!("/{repository}/resolve/{commit}/config.json"));
    assert_eq!(store.open_store().read_default_name().unwrap().unwrap(), name);
    assert!(!store.open_store().get_download_directory(name).exists());
}

#[test]
fn pull_keeps_existing_default() {
    let store = TestStore::new();
    store.open_store().set_default_if_unset("earlier").unwrap();
    store.pull_q8(&start_hub(serve_fixture)).unwrap();
    assert_eq!(store.open_store().read_default_name().unwrap().unwrap(), "earlier");
}

#[test]
fn only_corrupt_model_is_downloaded_again() {
    let (store, server) = (TestStore::new(), start_hub(serve_fixture));
    let pull_again = || store.pull_with_options(&server, build_entry(), None).unwrap();
    let model = store.pull_q8(&server).unwrap();
    pull_again();
    assert_eq!(list_range_starts(&server).len(), 1);
    let mut bytes = fs::read(&model).unwrap();
    *bytes.iter_mut().nth_back(500).unwrap() ^= 1;
    fs::write(model, bytes).unwrap();
    assert!(!Model::open(pull_again()).unwrap().info().report.is_null());
}

#[test]
fn concurrent_pulls_download_once() {
    let (store, server) = (TestStore::new(), start_hub(serve_fixture));
    thread::scope(|scope| {
        scope.spawn(|| store.pull_q8(&server).unwrap());
        while server.requests().is_empty() {
            thread::yield_now();
        }
        store.pull_with_options(&server, build_entry(), None).unwrap();
    });
    assert_eq!(list_range_starts(&server), [None]);
}

#[test]
fn download_completes_despite_repeated_disconnects() {
    let server = start_hub(|request| serve_fixture(request).into_iter().take(10_000).collect());
    TestStore::new().pull_q8(&server).unwrap();
    let starts = list_range_starts(&server);
    assert!(starts.len() > 5 && starts.is_sorted_by(|left, right| left < right));
}

#[test]
fn read_timeout_is_retried() {
    let mut delays = [READ_TIMEOUT * 3 / 2].into_iter();
    let server = start_hub(move |request| {
        thread::sleep(delays.next().unwrap_or_default());
        serve_fixture(request)
    });
    TestStore::new().pull_q8(&server).unwrap();
    assert!(list_range_starts(&server).len() > 1);
}

#[test]
fn the_next_pull_resumes_through_a_redirect() {
    let store = TestStore::new();
    let failing_hub = start_hub(|request| match request.range_start {
        None => serve_fixture(request)[..5000].to_vec(),
        Some(_) => build_response(503, "", b""),
    });
    assert!(store.expect_pull_error(&failing_hub).contains("pull again later"));
    let partial_size = download::get_file_size(&store.get_partial_path()) as usize;

    let storage = start_hub(serve_fixture);
    let location = format!("Location: {}/{WEIGHTS_FILE}\r\n", storage.address);
    let hub = start_hub(move |_| build_response(302, &location, b""));
    store.pull_q8(&hub).unwrap();
    assert_eq!((hub.requests().len(), list_range_starts(&storage)), (1, vec![Some(partial_size)]));
}

#[test]
fn failing_storage_server_is_named() {
    let storage = MockServer::start(|_| build_response(403, "", b""));
    let location = format!("Location: {}/x\r\n", storage.address.replace("127.0.0.1", "localhost"));
    let message = TestStore::new()
        .expect_pull_error(&start_hub(move |_| build_response(302, &location, b"")));
    assert!(message.starts_with("localhost refused"), "{message}");
}

#[test]
fn a_server_may_ignore_the_range() {
    let server =
        start_hub(|request| serve_fixture(&Request { range_start: None, ..request.clone() }));
    TestStore::with_partial_file(&read_weights_prefix()).pull_q8(&server).unwrap();
    assert_eq!(list_range_starts(&server), [Some(1000)]);
}

#[test]
fn corrupt_partial_file_is_downloaded_again() {
    for (length, expected) in [(1000, vec![Some(1000), None]), (1 << 20, vec![None])] {
        let server = start_hub(serve_fixture);
        TestStore::with_partial_file(&vec![7; length]).pull_q8(&server).unwrap();
        assert_eq!(list_range_starts(&server), expected);
    }
}

#[test]
fn file_with_hash_mismatch_is_deleted() {
    let store = TestStore::new();
    let server = start_hub(|request| {
        let mut bytes = serve_fixture(request);
        bytes[5000] ^= 1;
        bytes
    });
    assert!(store.expect_pull_error(&server).contains("pytorch_model.bin: its SHA-256 differs"));
    assert!(!store.get_partial_path().exists());
}

#[test]
fn invalid_response_is_reported_and_keeps_partial_file() {
    for (bytes, expected_message) in [
        (build_response(403, "", b"no"), "403 Forbidden); set HF_ENDPOINT"),
        (build_response(404, "", b""), "404 Not Found"),
        (build_response(200, "", b"<html>Log in</html>"), "its size differs"),
        (build_response(206, "Content-Range: bytes 2000-2001/9999\r\n", b"ab"), "Content-Range"),
        (
            build_response(
                403,
                "X-Error-Code: GatedRepo\r\nX-Error-Message: Ask for access.\r\n",
                b"",
            ),
            "Forbidden): Ask for access; accept the repository's terms",
        ),
        (build_response(429, "Retry-After: 86400\r\n", b""), "HF_TOKEN raises the rate limit"),
        (build_response(302, &format!("Location: {WEIGHTS_FILE}\r\n"), b""), "circular"),
        (Vec::new(), "pull again to resume"),
    ] {
        let store = TestStore::with_partial_file(&read_weights_prefix());
        let message = store.expect_pull_error(&start_hub(move |_| bytes.clone()));
        assert!(message.contains(expected_message), "{message}");
        assert_eq!(fs::read(store.get_partial_path()).unwrap(), read_weights_prefix());
    }
}

#[test]
fn insufficient_disk_space_fails_before_any_request() {
    let server = start_hub(serve_fixture);
    let files = &[RemoteFile { bytes: 1 << 60, ..build_entry().files[0] }];
    let oversized_entry = CatalogEntry { files, ..build_entry() };
    let error = TestStore::new().pull_with_options(&server, oversized_entry, None).unwrap_err();
    assert!(error.to_string().contains("insufficient disk space"), "{error}");
    assert_eq!(server.requests(), []);
}

#[test]
#[cfg(target_os = "linux")]
fn full_disk_is_reported() {
    let store = TestStore::with_partial_file(b"");
    fs::remove_file(store.get_partial_path()).unwrap();
    std::os::unix::fs::symlink("/dev/full", store.get_partial_path()).unwrap();
    assert!(store.expect_pull_error(&start_hub(serve_fixture)).contains("the disk is full"));
}
