//! `sidetalk pull` with environment variables and arbitrary repositories. Catalog models have unit
//! tests instead, since fixtures cannot match the pinned hashes.

use std::path::Path;

use sidetalk::internal::testing::TinyModel;

use crate::mock_server::{MockServer, build_response};
use crate::*;

fn run_pull(sandbox: &Sandbox, name: &str, endpoint: &str, variables: &[(&str, &str)]) -> Output {
    let mut command = sandbox.build_command(&format!("pull {name}"), "");
    for proxy in ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"] {
        command.env_remove(proxy).env_remove(proxy.to_lowercase());
    }
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("HF_")) {
        command.env_remove(name);
    }
    command.env("HF_HOME", sandbox.0.path().join("hf"));
    command.env("HF_ENDPOINT", endpoint).envs(variables.iter().copied()).output().unwrap()
}

/// Asserts that the command failed, and that its last message contains `cause`.
#[track_caller]
fn assert_last_error(output: &Output, cause: &str) {
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(
        !output.status.success() && messages.lines().last().unwrap().contains(cause),
        "{messages}"
    );
}

#[track_caller]
fn assert_pull_fails(name: &str, endpoint: &str, variables: &[(&str, &str)], cause: &str) {
    assert_last_error(&run_pull(&Sandbox::new(), name, endpoint, variables), cause);
}

fn start_forbidding_server() -> MockServer {
    MockServer::start(|_| build_response(403, "", b""))
}

#[test]
fn pinned_commit_is_requested_from_endpoint() {
    let hub = start_forbidding_server();
    let endpoint = hub.address.replace("//", "//ada:secret@") + "/mirror/";
    let output = run_pull(&Sandbox::new(), "M2M100-418M", &endpoint, &[]);
    assert_last_error(&output, "error: 127.0.0.1 refused config.json (403 Forbidden)");
    let messages = String::from_utf8(output.stderr).unwrap();
    assert!(messages.starts_with("Downloading 1.94 GB. The conversion takes"), "{messages}");
    let commit = "55c2e61bbf05dfb8d7abccdc3fae6fc8512fd636";
    let path = format!("/mirror/facebook/m2m100_418M/resolve/{commit}/config.json");
    assert_eq!(Vec::from_iter(hub.requests().into_iter().map(|request| request.target)), [path]);
}

#[test]
fn a_proxy_is_used_unless_the_host_is_exempt() {
    let (hub, proxy) = (start_forbidding_server(), start_forbidding_server());
    let variables = [("https_proxy", &*proxy.address), ("no_proxy", "127.0.0.1")];
    assert_pull_fails("m2m100-418m", &hub.address, &variables, "403 Forbidden");
    assert_eq!((hub.requests().len(), proxy.requests().len()), (1, 0));
    let https_endpoint = hub.address.replace("http", "https");
    assert_pull_fails("m2m100-418m", &https_endpoint, &variables[..1], "proxy");
    assert_eq!(hub.requests().len(), 1);
    assert_eq!(format!("http://{}", proxy.requests()[0].target), hub.address);
}

#[test]
fn invalid_name_or_endpoint_is_reported() {
    let hub = start_forbidding_server();
    assert_pull_fails("m2m", &hub.address, &[], "choose from: m2m100-418m");
    let without_scheme = hub.address.replace("http://", "");
    assert_pull_fails("m2m100-418m", &without_scheme, &[], "HF_ENDPOINT must");
}

#[test]
fn existing_model_sends_no_request() {
    let (sandbox, hub) = (Sandbox::new(), start_forbidding_server());
    let path = sandbox.write_file("m2m100-418m.gguf", TinyModel::default().to_bytes());
    let stdout = expect_success(run_pull(&sandbox, "m2m100-418m", &hub.address, &[]));
    assert_eq!(stdout.trim_end(), path.to_str().unwrap());
    assert!(sandbox.expect_output("info").contains("tiny") && hub.requests().is_empty());
}

#[test]
fn a_non_commercial_licence_is_stated_before_the_download() {
    let output = run_pull(&Sandbox::new(), "nllb", &start_forbidding_server().address, &[]);
    let message = String::from_utf8(output.stderr).unwrap();
    let notice =
        "nllb-200-distilled-600m is under the licence CC-BY-NC-4.0: it is for non-commercial";
    assert!(message.starts_with(notice), "{message}");
}

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// Starts a mock Hub with the checkpoint `ada/tiny`, an adapter for it, and a BART model.
fn start_hub(weights_hash: Option<&'static str>) -> MockServer {
    let get_content = |repository: &str, name: &str| {
        let text = match (repository, name) {
            ("ada/tiny", "README.md") => "---\r\nlicense: cc-by-nc-4.0\r\n---\r\nA model.",
            ("ada/tiny", _) => {
                return fs::read(Path::new("../tests/data/checkpoint").join(name)).ok();
            }
            ("ada/lora", "adapter_config.json") => {
                r#"{"peft_type": "LORA", "base_model_name_or_path": "ada/tiny"}"#
            }
            ("ada/lora", "adapter_model.safetensors") => "\x02\0\0\0\0\0\0\0{}",
            ("ada/bart", "config.json") => r#"{"model_type": "bart"}"#,
            ("ada/bart", "llama.gguf") => "GGUF",
            ("ada/team", "model.gguf" | "q8/small.gguf") => {
                return Some(TinyModel::default().to_bytes());
            }
            _ => return None,
        };
        Some(text.into())
    };
    MockServer::start(move |request| {
        let (repository, file_path) = request.target[1..].split_once("/resolve/").unwrap();
        let name = file_path.split_once('/').unwrap().1;
        let Some(content) = get_content(&repository.replace("old", "tiny"), name) else {
            return build_response(404, "", b"");
        };
        let headers = format!("X-Repo-Commit: {COMMIT}\r\n");
        match weights_hash
            .filter(|_| name == "model.safetensors" && request.head.starts_with("head"))
        {
            _ if repository == "ada/old" => {
                build_response(307, &format!("Location: /ada/tiny/resolve/{file_path}\r\n"), b"")
            }
            Some(hash) => {
                let link = format!("X-Linked-Size: {}\r\nX-Linked-Etag: \"{hash}\"", content.len());
                build_response(302, &format!("{headers}Location: /storage\r\n{link}\r\n"), b"")
            }
            None => build_response(200, &headers, &content),
        }
    })
}

#[test]
fn any_repository_of_the_architecture_is_pulled_at_one_commit() {
    let (sandbox, hub) = (Sandbox::new(), start_hub(None));
    for (arguments, model) in
        [("ada/tiny", "Ada/Tiny"), ("ada/old --name Mine", "mine"), ("ada/lora", "ada--lora")]
    {
        let arguments = format!("{arguments} --precision q8");
        let output = run_pull(&sandbox, &arguments, &hub.address, &[("HF_TOKEN", "abc")]);
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{message}");
        assert!(message.contains("non-commercial") && message.contains("intact"), "{message}");
        let info = sandbox.expect_output(&format!("info --model {model}"));
        assert!(info.contains("cc-by-nc-4.0") && info.contains(COMMIT), "{info}");
    }
    let output = run_pull(&sandbox, "ada/lora --name mine", &hub.address, &[]);
    assert_last_error(&output, "mine is from ada/old");
    let requests = hub.requests();
    assert!(requests[0].head.contains("authorization: bearer abc"));
    let mut downloads = requests.iter().filter(|request| !request.head.starts_with("head"));
    assert!(downloads.all(|request| request.target.contains(COMMIT)));
}

#[test]
fn unusable_repository_is_reported() {
    let (sandbox, hub) = (Sandbox::new(), start_hub(Some("0".repeat(64).leak())));
    for (arguments, cause) in [
        ("ada/absent", "found no config.json or model.gguf"),
        ("ada/bart", "cannot use ada/bart: config.json: model_type is \"bart\""),
        ("ada/bart/llama.gguf", "cannot use ada/bart/llama.gguf"),
        ("ada/team --precision q8", "conversion options do not apply"),
        ("ada/tiny", "model.safetensors: its SHA-256 differs"),
        ("../tiny", "OWNER/NAME"),
        ("ada/tiny --name ../x", "a name may contain only"),
    ] {
        assert_last_error(&run_pull(&sandbox, arguments, &hub.address, &[]), cause);
    }
    let models = sandbox.expect_output("models");
    assert_eq!(Vec::from_iter(models.lines().skip(1)), ["  ada--tiny  the download is incomplete"]);
}

#[test]
fn converted_model_file_is_pulled_unchanged() {
    let (sandbox, hub) = (Sandbox::new(), start_hub(None));
    for origin in ["ada/team", "ada/team/q8/small.gguf", "ada/team"] {
        let path = expect_success(run_pull(&sandbox, origin, &hub.address, &[]));
        assert!(fs::read(path.trim_end()).unwrap() == TinyModel::default().to_bytes());
        assert!(sandbox.expect_output(&format!("info {origin}")).contains("tiny"));
    }
    let output = run_pull(&sandbox, "ada/tiny --name ada--team --precision q8", &hub.address, &[]);
    assert_last_error(&output, "ada--team is from ada/team");
}

#[test]
fn saved_token_follows_only_redirects_to_the_same_origin() {
    let (sandbox, storage) = (Sandbox::new(), start_hub(None));
    fs::create_dir(sandbox.0.path().join("hf")).unwrap();
    sandbox.write_file("hf/token", "saved\r\n");
    let storage_address = storage.address.clone();
    let hub = MockServer::start(move |request| match request.target.strip_prefix("/moved") {
        _ if !request.head.contains("bearer saved") => build_response(401, "", b""),
        Some(path) => build_response(302, &format!("Location: {storage_address}{path}\r\n"), b""),
        None => build_response(307, &format!("Location: /moved{}\r\n", request.target), b""),
    });
    expect_success(run_pull(&sandbox, "ada/team", &hub.address, &[]));
    assert!(storage.requests().iter().all(|request| !request.head.contains("saved")));
}

#[test]
fn rate_limited_lookup_and_download_are_retried() {
    let mut limits =
        [Some("RateLimit: \"resolvers\";r=0;t=1\r\n"), None, Some("Retry-After: 0\r\n")]
            .into_iter();
    let hub = MockServer::start(move |_| match limits.next().flatten() {
        Some(header) => build_response(429, header, b""),
        None => build_response(200, "", &TinyModel::default().to_bytes()),
    });
    let output = run_pull(&Sandbox::new(), "ada/team/model.gguf", &hub.address, &[]);
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && messages.starts_with("Waiting 1 s"), "{messages}");
    assert_eq!(hub.requests().len(), 4);
}

#[test]
fn cached_files_are_not_downloaded_and_work_offline() {
    let (sandbox, hub) = (Sandbox::new(), start_hub(None));
    let repository = sandbox.0.path().join("hf/hub/models--ada--tiny");
    let snapshot = repository.join("snapshots").join(COMMIT);
    fs::create_dir_all(&snapshot).unwrap();
    fs::create_dir(repository.join("refs")).unwrap();
    fs::write(repository.join("refs/main"), COMMIT).unwrap();
    for entry in fs::read_dir("../tests/data/checkpoint").unwrap().flatten() {
        fs::copy(entry.path(), snapshot.join(entry.file_name())).unwrap();
    }
    let (arguments, offline) =
        ("ada/tiny --precision f32 --no-calibration --threads 1", [("HF_HUB_OFFLINE", "1")]);
    expect_success(run_pull(&sandbox, arguments, &hub.address, &offline));
    for name in ["ada/team", "small100"] {
        assert_last_error(
            &run_pull(&sandbox, name, &hub.address, &offline),
            "HF_HUB_OFFLINE is set",
        );
    }
    assert_eq!(hub.requests(), []);
    expect_success(run_pull(&sandbox, arguments, &hub.address, &[]));
    let downloads = hub.requests().into_iter().filter(|request| request.head.starts_with("get"));
    assert!(
        downloads
            .map(|request| request.target)
            .eq([format!("/ada/tiny/resolve/{COMMIT}/README.md")])
    );
    assert!(snapshot.join("model.safetensors").exists());
}
