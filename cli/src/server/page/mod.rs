//! The files of the browser page, which are embedded in the executable.

use super::response::{HttpResponse, build_content};

/// Expands to the URL path and the content of each file.
macro_rules! embed_files {
    ($($name:literal),* $(,)?) => { &[$((concat!("/", $name), include_str!($name))),*] };
}

const FILES: &[(&str, &str)] = embed_files![
    "index.html",
    "icon.svg",
    "styles/base.css",
    "styles/chat.css",
    "styles/text.css",
    "scripts/alignment.js",
    "scripts/alternatives.js",
    "scripts/api.js",
    "scripts/chat-history.js",
    "scripts/chat-session.js",
    "scripts/chat-view.js",
    "scripts/chat.js",
    "scripts/clipboard.js",
    "scripts/dom.js",
    "scripts/files.js",
    "scripts/languages.js",
    "scripts/main.js",
    "scripts/notes.js",
    "scripts/storage.js",
    "scripts/tabs.js",
    "scripts/text-request.js",
    "scripts/text.js",
    "scripts/toast.js",
];

/// Returns the file at `path`, which is empty for the page itself.
pub fn find_file(path: &str) -> Option<HttpResponse> {
    let path = if path.is_empty() { "/index.html" } else { path };
    let (_, content) = FILES.iter().find(|(file_path, _)| *file_path == path)?;
    let content_type = match path.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    Some(build_content(content_type, *content))
}
