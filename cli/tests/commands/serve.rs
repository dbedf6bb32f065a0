//! `sidetalk serve`, on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::{Sandbox, files, parse_json_lines};

const FORM_BODY: &str = "q=The+dog+is+here.&source=en&target=de";
const EXPECTED: &str = "Der Hund ist hier.";

struct ServerProcess {
    process: Child,
    address: String,
}

impl ServerProcess {
    fn start(options: &str) -> Self {
        let mut command =
            Sandbox::new().build_command(&format!("serve --port 0 --threads 1 {options}"), "");
        let mut process = command.current_dir(".").stderr(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(process.stderr.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, address: line.split_once("http://").unwrap().1.to_owned() }
    }

    /// `headers` are CRLF-terminated lines. HTTP/1.0 avoids chunked transfer encoding.
    fn send_request(&self, target: &str, headers: &str, body: &str) -> TcpStream {
        let host = if headers.contains("Host:") {
            String::new()
        } else {
            format!("Host: {}\r\n", self.address)
        };
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(200))).unwrap();
        let head = format!("{target} HTTP/1.0\r\n{host}{headers}Content-Length: {}", body.len());
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        stream
    }

    /// Returns the response's head and body.
    fn fetch_text(&self, target: &str, headers: &str, body: &str) -> (String, String) {
        let mut response = String::new();
        self.send_request(target, headers, body).read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head.to_owned(), body.to_owned())
    }

    fn fetch_response(&self, target: &str, headers: &str, body: &str) -> (u16, Vec<Value>) {
        let (head, body) = self.fetch_text(target, headers, body);
        (head[9..12].parse().unwrap(), parse_json_lines(body))
    }

    #[track_caller]
    fn post_body(&self, path: &str, body: impl ToString) -> Value {
        let (status, mut lines) =
            self.fetch_response(&format!("POST {path}"), "", &body.to_string());
        assert_eq!(status, 200, "{lines:?}");
        lines.remove(0)
    }

    #[track_caller]
    fn assert_error_response(&self, [target, headers, body]: [&str; 3], status: u16, cause: &str) {
        let (actual_status, lines) = self.fetch_response(target, headers, body);
        assert_eq!(actual_status, status, "{lines:?}");
        assert!(lines[0]["error"].as_str().unwrap().contains(cause), "{lines:?}");
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

/// Returns the Content-Type header and the body of a multipart form.
fn build_multipart(fields: &[(&str, &str)]) -> (&'static str, String) {
    let format_part = |(name, value): &(&str, &str)| {
        format!("--b\r\nContent-Disposition: form-data; name={name}\r\n\r\n{value}\r\n")
    };
    let body = fields.iter().map(format_part).collect::<String>() + "--b--\r\n";
    ("Content-Type: multipart/form-data; boundary=b\r\n", body)
}

#[test]
fn parameters_are_accepted_in_every_encoding() {
    let server = ServerProcess::start("");
    let fields =
        json!({ "q": "The dog is here.", "source": "en", "target": "de", "api_key": null })
            .to_string();
    let (content_type, parts) =
        build_multipart(&[("q", "The dog is here."), ("source", "en"), ("target", "de")]);
    for (target, headers, body) in [
        ("POST /translate", "", FORM_BODY),
        (&format!("POST /translate?{FORM_BODY}&api_key=&format=text"), "", ""),
        (&format!("GET //translate/?{FORM_BODY}"), "", ""),
        ("POST /translate", "Content-Type: application/json\r\n", &fields),
        ("POST /translate", content_type, &parts),
    ] {
        let response = server.fetch_response(target, headers, body);
        assert_eq!(response, (200, vec![json!({ "translatedText": EXPECTED })]));
    }
}

#[test]
fn responses_match_libretranslate_schema() {
    let server = ServerProcess::start("");
    let texts = ["The dog is here.", "", "Ich habe heute keine Zeit.", "Good morning.\r\n\r\n42"];
    let response =
        server.post_body("/translate", json!({ "q": texts, "source": "auto", "target": "de" }));
    let expected = json!([EXPECTED, "", texts[2], "Guten Morgen.\r\n\r\n42"]);
    assert_eq!(response["translatedText"], expected);
    assert_eq!(response["detectedLanguage"][2]["language"], "de");

    let page = "<p title=\"The dog\">The <b>dog</b> is here.</p>";
    let request = json!({ "q": page, "source": "en", "target": "de", "format": "html" });
    let response = server.post_body("/translate", request);
    assert_eq!(response["translatedText"], "<p title=\"Der Hund\">Der <b>Hund</b> ist hier.</p>");
    let response = server.post_body("/translate", format!("{FORM_BODY}&alternatives=2"));
    assert_ne!(response["alternatives"][0].as_str().unwrap(), EXPECTED);

    for (text, language) in
        [("Hello", "en"), ("Wo ist der Bahnhof?", "de"), ("Je ne sais pas", "fr")]
    {
        let detection = &server.post_body("/detect", json!({ "q": text }))[0];
        assert_eq!(detection["language"], language);
        assert!(detection["confidence"].as_f64() > Some(50.0), "{detection}");
    }
    let german = json!({ "code": "de", "name": "German", "targets": ["de", "en"] });
    assert_eq!(server.fetch_response("GET /languages", "", "").1[0][0], german);
    let settings = server.post_body("/frontend/settings", "");
    assert_eq!(settings["language"]["target"], json!({ "code": "en", "name": "English" }));
    assert!(settings["supportedFilesFormat"].as_array().unwrap().contains(&json!(".txt")));
}

#[test]
fn conversations_stream_and_are_isolated() {
    let server = ServerProcess::start("");
    for (name, text) in [("a", "Hast du meine Lampe?"), ("b", "Haben Sie meinen Hund?")] {
        let request =
            json!({ "conversation": name, "id": name, "speaker": "ana", "text": text, "to": "en" });
        server.post_body("/chat", request);
    }
    for (name, start, register) in [("a", "Sie ist", "informal"), ("b", "Er ist", "formal")] {
        let text = "It is in the kitchen. Do you have time?";
        let reply = json!({ "conversation": name, "speaker": "ben", "text": text, "to": "de", "stream": true });
        let (_, lines) = server.fetch_response("POST /chat", "", &reply.to_string());
        let [updates @ .., last] = &lines[..] else { panic!() };
        assert!(updates.len() > 3 && updates.iter().all(|update| update["tentative"].is_string()));
        assert!(last["text"].as_str().unwrap().starts_with(start), "{last}");
        assert_eq!([&last["context"], &last["register"]], [&json!([name]), &json!(register)]);
    }
}

#[test]
fn eviction_is_reported_only_to_the_evicted_conversation() {
    let server = ServerProcess::start("");
    let set_languages = |name: usize| {
        let request =
            json!({ "conversation": name, "languages": ["de"], "stream": false, "api_key": "" });
        server.post_body("/chat", request)
    };
    for name in 0..=1000 {
        assert_eq!(set_languages(name), json!({ "conversation": name, "status": "remembered" }));
    }
    assert_eq!(set_languages(0)["history_evicted"], true);
}

#[test]
fn require_history_rejects_an_empty_conversation() {
    let server = ServerProcess::start("");
    let mut request = json!({ "conversation": "a", "speaker": "ben", "text": "Hi", "to": "de", "from": "en", "require_history": true });
    let guarded = request.to_string();
    server.assert_error_response(["POST /chat", "", &guarded], 409, "restore");
    request["require_history"] = false.into();
    server.post_body("/chat", request);
    assert_eq!(server.post_body("/chat", guarded).get("ignored_fields"), None);
}

#[test]
fn glossary_is_accepted_as_an_object_or_a_string() {
    let server = ServerProcess::start("");
    let glossary = json!({ "dog": "Dackel" });
    for body in [
        json!({ "q": "The dog is here.", "source": "en", "target": "de", "glossary": glossary })
            .to_string(),
        format!("{FORM_BODY}&glossary={glossary}"),
    ] {
        let response = server.post_body("/translate", body);
        assert!(response["translatedText"].as_str().unwrap().contains("Dackel"), "{response}");
    }
}

#[test]
fn a_file_is_returned_as_text_or_by_url() {
    let server = ServerProcess::start("--api-key secret");
    let (content_type, body) = build_multipart(&[
        ("source", "auto"),
        ("target", "de"),
        ("api_key", "secret"),
        ("\"file\"; filename=\"../ä b.srt\"", &files::read_sample("film.srt")),
    ]);
    let (_, lines) = server.fetch_response("POST /document", content_type, &body);
    let text = lines[0]["text"].as_str().unwrap();
    assert!(text.contains("03,000\nWo ist die Lampe?\n"));

    let (_, lines) = server.fetch_response("POST /translate_file", content_type, &body);
    let url = lines[0]["translatedFileUrl"].as_str().unwrap();
    let path = url.strip_prefix(&format!("http://{}", server.address)).unwrap();
    let (head, content) = server.fetch_text(&format!("GET {path}"), "", "");
    assert_eq!(content, text);
    assert!(head.contains("attachment;") && head.contains("UTF-8''%C3%A4%20b.de.srt"), "{head}");
    let wrong_token = format!("GET {}", path.replace("_file/", "_file/0"));
    server.assert_error_response([&wrong_token, "", ""], 404, "30 minutes");
}

#[test]
fn invalid_requests_report_status_and_cause() {
    let server = ServerProcess::start("");
    let build_long_form = |bytes| format!("source=en&target=de&q={}", "a".repeat(bytes));
    for (target, body, status, cause) in [
        ("POST /translate", "q=Hi&source=en", 400, "target is missing"),
        ("POST /translate", "q=Hi&source=en&target=fr", 400, "sidetalk pull"),
        ("POST /translate", "q=%FF&source=en&target=de", 400, "UTF-8"),
        ("POST /translate", "q=Hi&source=en&target=de&format=pdf", 400, "text or html"),
        ("POST /translate", "q=Hi&source=en&target=zt", 400, "zh-Hant"),
        ("POST /translate", "q=Hi&source=en&target=de&glossary=dog", 400, "glossary must be"),
        ("POST /translate_file", "source=en&target=de", 400, "file is missing"),
        ("POST /translate", r#"{"q":[1],"source":"en"}"#, 400, "array of strings"),
        ("POST /translate", "{\"q\":", 400, "not a JSON object"),
        ("POST /translate", &build_long_form((1 << 20) + 1), 413, "limit of 1048576"),
        ("POST /translate", &build_long_form(20 << 20), 413, "limit of 4194304"),
        ("POST /chat", r#"{"speaker":1,"text":"Hi","to":"de"}"#, 400, "conversation is missing"),
        ("POST /chat", "{\"conversation\":1,\"text\":\"Hi\"}", 400, "\"speaker\" is missing"),
        ("GET /../Cargo.toml", "", 404, "no such"),
        ("DELETE /translate", "", 405, "POST"),
    ] {
        server.assert_error_response([target, "", body], status, cause);
    }
}

#[test]
fn cross_origin_and_unauthenticated_requests_are_rejected() {
    let server = ServerProcess::start("");
    for (headers, cause) in [
        ("Origin: https://example.org\r\n", "Origin"),
        ("Origin: null\r\n", "Origin"),
        ("Origin: http://127.0.0.1:1\r\n", "Origin"),
        ("Sec-Fetch-Site: cross-site\r\n", "Origin"),
        ("Host: example.org\r\nOrigin: http://example.org\r\n", "Host"),
        ("Host: localhost.example.org\r\n", "Host"),
    ] {
        server.assert_error_response(["POST /translate", headers, FORM_BODY], 403, cause);
    }
    assert_eq!(
        server
            .fetch_response(
                "POST /translate",
                "Host: localhost:1\r\nOrigin: http://localhost:1\r\n",
                FORM_BODY
            )
            .0,
        200
    );

    Sandbox::new().expect_error("serve --host 0.0.0.0 --port 0", "--api-key");
    let server = ServerProcess::start("--api-key secret");
    for key in ["", "&api_key=secre", "&api_key=secrets"] {
        let body = format!("{FORM_BODY}{key}");
        server.assert_error_response(["POST /translate", "", &body], 403, "API key");
    }
    server.post_body("/translate", format!("{FORM_BODY}&api_key=secret"));
    let headers = "Authorization: Bearer secret\r\n";
    assert_eq!(server.fetch_response("POST /translate", headers, FORM_BODY).0, 200);
}

#[test]
fn allowed_and_authenticated_origins_get_cors_headers() {
    let origin = "Origin: moz-extension://1b2c\r\nSec-Fetch-Site: cross-site\r\n";
    for (options, preflight_status, key, status) in [
        ("--allow-origin https://example.org", 403, "", 403),
        ("--allow-origin https://example.org,moz-extension://*", 200, "", 200),
        ("--api-key secret", 200, "secret", 200),
        ("--api-key secret --allow-origin *", 200, "", 403),
    ] {
        let (server, body) = (ServerProcess::start(options), format!("{FORM_BODY}&api_key={key}"));
        for (target, status) in
            [("OPTIONS /translate", preflight_status), ("POST /translate", status)]
        {
            let (head, _) = server.fetch_text(target, origin, &body);
            assert_eq!(head[9..12], status.to_string(), "{options}: {head}");
            let has_header = head.contains("access-control-allow-origin: moz-extension://1b2c");
            assert_eq!(has_header, preflight_status == 200, "{options}: {head}");
        }
    }
}

#[test]
fn a_long_message_delays_only_its_own_conversation() {
    let server = ServerProcess::start("");
    let build_message = |name: &str, text: &str| {
        json!({ "conversation": name, "id": 1, "speaker": "ben", "text": text, "from": "en", "to": "de", "stream": true }).to_string()
    };
    let long_text =
        "the train to the old town leaves soon and we have to find the hotel ".repeat(235);
    let mut long_response = server.send_request("POST /chat", "", &build_message("a", &long_text));
    // The response starts once the request has locked its conversation.
    long_response.read_exact(&mut [0]).unwrap();
    let mut deletion = server.send_request("POST /chat", "", r#"{"conversation":"a","delete":1}"#);

    assert_eq!(server.post_body("/translate", FORM_BODY)["translatedText"], EXPECTED);
    let (_, lines) =
        server.fetch_response("POST /chat", "", &build_message("b", "The dog is here."));
    assert_eq!(lines.last().unwrap()["text"], EXPECTED);
    deletion.set_nonblocking(true).unwrap();
    assert!(deletion.peek(&mut [0]).is_err(), "the deletion must wait for the long message");

    drop(long_response);
    deletion.set_nonblocking(false).unwrap();
    assert!(std::io::read_to_string(&mut deletion).unwrap().contains(r#""removed":0"#));
}

#[test]
fn stalled_or_long_requests_do_not_block_the_server() {
    let server = ServerProcess::start("--queue 2");
    let open_stalled_connection = |index: usize| {
        let mut stream = TcpStream::connect(&server.address).unwrap();
        let start =
            "POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999\r\n\r\nq=";
        stream.write_all(&start.as_bytes()[..[0, 9, start.len()][index % 3]]).unwrap();
        stream
    };
    let _stalled_connections = Vec::from_iter((0..150).map(open_stalled_connection));
    let long_request = format!("source=en&target=de&q={}", "The+dog+is+here.+".repeat(60_000));
    let wait_for_status = |expected_status| {
        (0..2000).any(|_| {
            std::thread::sleep(Duration::from_millis(10));
            server.fetch_response("POST /translate", "", FORM_BODY).0 == expected_status
        })
    };

    let first = server.send_request("POST /translate", "", &long_request);
    std::thread::sleep(Duration::from_millis(200));
    assert_eq!(server.post_body("/translate", FORM_BODY)["translatedText"], EXPECTED);
    let second = server.send_request("POST /translate", "", &long_request);
    std::thread::sleep(Duration::from_millis(500));
    assert!(wait_for_status(429));
    drop((first, second));
    assert!(wait_for_status(200), "requests of disconnected clients must be cancelled");
}
