//! LibreTranslate's endpoints.

use std::collections::BTreeSet;
use std::sync::Arc;

use hyper::StatusCode;
use serde_json::{Value, json};
use sidetalk::{Language, MAX_MESSAGE_BYTES, Model};
use sidetalk_documents::{Document, DocumentError, Format, guess_language};

use super::job::{parse_alternatives, parse_source, translate_documents};
use super::parameters::{Parameters, build_missing_error};
use super::queue::RequestPermit;
use super::response::{self, HttpError, HttpResponse, HttpResult};

/// Fits a maximum-size message with every byte percent-encoded.
pub const MAX_BODY_BYTES: usize = 4 << 20;
const MAX_TEXTS: usize = 10_000;
/// The length of the text prefix that `/detect` examines.
const MAX_DETECTION_BYTES: usize = 4096;
/// How long a front end waits after a keystroke before it translates.
const DEBOUNCE_MILLISECONDS: u32 = 350;

pub fn handle_languages(model: &Model) -> HttpResponse {
    let codes = &model.info().languages;
    let entries = codes
        .iter()
        .map(|&code| json!({ "code": code, "name": get_language_name(code), "targets": codes }));
    response::build_json(&entries.collect())
}

/// The `/frontend/settings` endpoint, which clients query to learn whether a key is required.
pub fn handle_settings(model: &Model, needs_key: bool) -> HttpResponse {
    let codes = &model.info().languages;
    let target = codes.iter().find(|code| code.as_str() == "en").or(codes.first());
    response::build_json(&json!({
        "apiKeys": needs_key,
        "keyRequired": needs_key,
        "charLimit": MAX_MESSAGE_BYTES,
        "filesTranslation": true,
        "supportedFilesFormat": Vec::from_iter(Format::list_extensions().map(|name| format!(".{name}"))),
        "frontendTimeout": DEBOUNCE_MILLISECONDS,
        "language": {
            "source": { "code": "auto", "name": "Auto Detect" },
            "target": target.map(|&code| json!({ "code": code, "name": get_language_name(code) })),
        },
        "suggestions": false,
        "model": model.info().name,
    }))
}

pub fn handle_detect(permit: &RequestPermit, parameters: &Parameters) -> HttpResult {
    let mut text = parse_texts(parameters)?.join("\n");
    text.truncate(text.floor_char_boundary(MAX_DETECTION_BYTES));
    let guess = guess_language(&text, &permit.model, None);
    Ok(response::build_json(&json!([format_detection(guess)])))
}

pub async fn handle_translate(permit: RequestPermit, parameters: Arc<Parameters>) -> HttpResult {
    let is_list = parameters.get_value("q").is_some_and(Value::is_array);
    let has_alternatives = parse_alternatives(&parameters)? > 0;
    let is_detected = parse_source(&parameters)?.is_none();
    let documents = translate_documents(&permit, &parameters, parse_documents, |_| {}).await?;
    let body = permit.run_on_model_thread(move |_| {
        let map_documents = |get_field: &dyn Fn(&Document) -> Value| match &documents[..] {
            [document] if !is_list => get_field(document),
            all_documents => all_documents.iter().map(get_field).collect(),
        };
        let translations = map_documents(&|document| document.render_translation().into());
        let mut body = json!({ "translatedText": translations });
        if is_detected {
            body["detectedLanguage"] =
                map_documents(&|document| format_detection(document.language()));
        }
        if has_alternatives {
            body["alternatives"] = map_documents(&|document| document.render_alternatives().into());
        }
        if documents.iter().any(|document| !document.list_warnings().is_empty()) {
            body["warnings"] = map_documents(&|document| {
                let warnings = document.list_warnings().into_iter();
                json!(BTreeSet::from_iter(warnings.flat_map(|(_, warnings)| warnings)))
            });
        }
        Ok(response::format_json_line(&body))
    });
    Ok(response::build_content(response::JSON_TYPE, body.await?))
}

fn parse_documents(parameters: &Parameters) -> HttpResult<Vec<Document>> {
    let format = parameters.parse_optional::<String>("format")?.map(|name| name.to_lowercase());
    let parse_document: fn(String) -> Result<Document, DocumentError> = match format.as_deref() {
        None | Some("text") => Document::from_message,
        Some("html") => |text| Document::parse(text, Format::Html),
        Some(_) => return Err(HttpError::bad_request("format must be text or html")),
    };
    Ok(parse_texts(parameters)?.into_iter().map(parse_document).collect::<Result<_, _>>()?)
}

fn parse_texts(parameters: &Parameters) -> HttpResult<Vec<String>> {
    let value = parameters.get_value("q").ok_or_else(|| build_missing_error("q"))?;
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let reject_too_large = |message| Err(HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    if values.len() > MAX_TEXTS {
        return reject_too_large(format!("q has more texts than the limit of {MAX_TEXTS}"));
    }
    let texts: Option<Vec<String>> =
        values.iter().map(|value| value.as_str().map(str::to_owned)).collect();
    let texts =
        texts.ok_or_else(|| HttpError::bad_request("q must be a string or an array of strings"))?;
    if texts.iter().map(String::len).sum::<usize>() > MAX_MESSAGE_BYTES {
        return reject_too_large(format!(
            "q is longer than the limit of {MAX_MESSAGE_BYTES} bytes"
        ));
    }
    Ok(texts)
}

/// Formats `guess`. As in LibreTranslate, a text without words is English with confidence 0.
fn format_detection(guess: Option<(Language, f32)>) -> Value {
    let (language, probability) = guess
        .as_ref()
        .map_or(("en", 0.0), |(language, probability)| (language.as_str(), *probability));
    json!({ "language": language, "confidence": (100.0 * probability).round() })
}

fn get_language_name(language: Language) -> String {
    let primary = language.primary();
    let iso_language = isolang::Language::from_639_1(primary.as_str())
        .or(isolang::Language::from_639_3(primary.as_str()));
    match iso_language.map(|iso_language| iso_language.to_name()) {
        Some(name) if language == primary => name.to_owned(),
        Some(name) => format!("{name} ({language})"),
        None => language.to_string(),
    }
}
