//! `/translate_file` and `/document`, which translate an uploaded file.

use std::path::Path;
use std::sync::Arc;

use hyper::body::Bytes;
use hyper::header::HOST;
use hyper::http::request::Parts;
use serde_json::{Value, json};
use sidetalk::Language;
use sidetalk_documents::{Document, Format, TranslationJob};

use super::downloads::DownloadStore;
use super::job::{DocumentParser, translate_documents};
use super::parameters::{Parameters, build_missing_error, get_header};
use super::queue::RequestPermit;
use super::response::{self, HttpError, HttpResult};

pub const MAX_UPLOAD_BYTES: usize = 64 << 20;
/// The limit of common file systems.
const MAX_NAME_BYTES: usize = 255;

/// Responds with the URL of the translated file, as LibreTranslate does.
pub async fn handle_translate_file(
    permit: RequestPermit,
    parameters: Arc<Parameters>,
    head: &Parts,
    downloads: DownloadStore,
) -> HttpResult {
    let name = build_output_name(&get_file(&parameters)?.0, parameters.parse_required("target")?);
    let is_https = get_header(head, "x-forwarded-proto") == Some("https");
    let scheme = if is_https { "https" } else { "http" };
    let origin = format!("{scheme}://{}", get_header(head, HOST).unwrap_or_default());
    // The store starts a timer, which needs the runtime on the model thread.
    let runtime = tokio::runtime::Handle::current();
    translate_upload(permit, parameters, parse_file, move |document| {
        let _context = runtime.enter();
        let path = downloads.insert_file(&name, document.render_bytes()?.into())?;
        Ok(json!({ "translatedFileUrl": origin + &path, "name": name }))
    })
    .await
}

/// Responds with the translated text.
pub async fn handle_document(permit: RequestPermit, parameters: Arc<Parameters>) -> HttpResult {
    translate_upload(permit, parameters, parse_text_file, |document| {
        Ok(json!({ "text": document.render_translation() }))
    })
    .await
}

/// `format_output` returns the response fields that contain or locate the translation.
async fn translate_upload(
    permit: RequestPermit,
    parameters: Arc<Parameters>,
    parse_documents: DocumentParser,
    format_output: impl FnOnce(&Document) -> HttpResult<Value> + Send + 'static,
) -> HttpResult {
    response::respond_with(parameters.parse_flag("stream")?, |progress| async move {
        let send_progress = |job: &TranslationJob| {
            let (translated_count, total_count) = job.get_progress();
            let _ = progress.try_send(json!({ "done": translated_count, "of": total_count }));
        };
        let documents = translate_documents(&permit, &parameters, parse_documents, send_progress);
        let document = documents.await?.remove(0);
        let body = permit.run_on_model_thread(move |_| {
            let mut body = format_output(&document)?;
            let format_warning = |(line, names)| {
                json!({ "line": line, "location": document.describe_location(line), "warnings": names })
            };
            body["warnings"] = document.list_warnings().into_iter().map(format_warning).collect();
            body["from"] = json!(document.language().map(|(language, _)| language));
            body["summary"] = json!(document.summarize());
            Ok(response::format_json_line(&body))
        });
        body.await
    })
    .await
}

fn get_file(parameters: &Parameters) -> HttpResult<&(String, Bytes)> {
    parameters.file.as_ref().ok_or_else(|| build_missing_error("file"))
}

fn parse_file(parameters: &Parameters) -> HttpResult<Vec<Document>> {
    let (name, bytes) = get_file(parameters)?;
    let (format, encoding) =
        (Format::from_path(name.as_ref())?, parameters.parse_optional("encoding")?);
    Ok(vec![Document::from_bytes(bytes.to_vec(), format, encoding)?])
}

fn parse_text_file(parameters: &Parameters) -> HttpResult<Vec<Document>> {
    let documents = parse_file(parameters)?;
    if documents[0].format().is_binary() {
        return Err(HttpError::bad_request("file has a binary format; use /translate_file"));
    }
    Ok(documents)
}

/// Inserts `language` before the extension, and removes any directory.
fn build_output_name(input_name: &str, language: Language) -> String {
    let path = Path::new(input_name.rsplit('\\').next().unwrap_or_default());
    let extension = path.extension().map_or("txt".into(), |extension| extension.to_string_lossy());
    let suffix = format!(".{language}.{extension}");
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let stem_end = stem.floor_char_boundary(MAX_NAME_BYTES.saturating_sub(suffix.len()));
    format!("{}{suffix}", &stem[..stem_end])
}
