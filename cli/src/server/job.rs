//! Translation of a request's documents, which `/translate` and the file endpoints share.

use std::sync::Arc;

use hyper::StatusCode;
use sidetalk::{Glossary, Language, TranslationOptions};
use sidetalk_documents::{Document, JobSettings, TranslationJob};

use super::parameters::Parameters;
use super::queue::RequestPermit;
use super::response::{HttpError, HttpResult};

const BATCH_SIZE: usize = 32;
/// Limited because each alternative increases the beam size.
const MAX_ALTERNATIVES: usize = 8;
/// Limited because each section of a document has its own copy.
const MAX_GLOSSARY_BYTES: usize = 512 << 10;
/// LibreTranslate's nonstandard language codes, with their BCP 47 equivalents.
const LANGUAGE_ALIASES: [(&str, &str); 2] = [("pb", "pt-BR"), ("zt", "zh-Hant")];

pub type DocumentParser = fn(&Parameters) -> HttpResult<Vec<Document>>;

/// Translates the result of `parse_documents`. Each batch is queued separately, so that requests
/// interleave.
pub async fn translate_documents(
    permit: &RequestPermit,
    parameters: &Arc<Parameters>,
    parse_documents: DocumentParser,
    on_progress: impl Fn(&TranslationJob),
) -> HttpResult<Vec<Document>> {
    let (parameters, options) = (parameters.clone(), permit.options.clone());
    let job = permit.run_on_model_thread(move |translator| {
        let (documents, settings) =
            (parse_documents(&parameters)?, parse_settings(&parameters, options)?);
        Ok(TranslationJob::new(documents, translator.model(), settings)?)
    });
    let (mut job, mut is_unfinished) = (job.await?, true);
    while is_unfinished {
        on_progress(&job);
        (is_unfinished, job) = permit
            .run_on_model_thread(|translator| Ok((job.translate_batch(translator)?, job)))
            .await?;
    }
    Ok(job.into_documents())
}

/// Parses the parameter `source`. `auto` gives `None`.
pub fn parse_source(parameters: &Parameters) -> HttpResult<Option<Language>> {
    let is_detected = parameters.parse_required::<String>("source")?.eq_ignore_ascii_case("auto");
    (!is_detected).then(|| parse_language(parameters, "source")).transpose()
}

pub fn parse_alternatives(parameters: &Parameters) -> HttpResult<usize> {
    Ok(parameters.parse_optional("alternatives")?.unwrap_or(0).min(MAX_ALTERNATIVES))
}

fn parse_settings(parameters: &Parameters, options: TranslationOptions) -> HttpResult<JobSettings> {
    Ok(JobSettings {
        from: parse_source(parameters)?,
        to: parse_language(parameters, "target")?,
        glossary: parse_glossary(parameters)?,
        batch_size: BATCH_SIZE,
        options: TranslationOptions {
            alternatives: parse_alternatives(parameters)?,
            formality: parameters.parse_optional("formality")?.unwrap_or(options.formality),
            ..options
        },
    })
}

fn parse_language(parameters: &Parameters, name: &str) -> HttpResult<Language> {
    let language: Language = parameters.parse_required(name)?;
    let alias = LANGUAGE_ALIASES.iter().find(|(code, _)| *code == language.as_str());
    Ok(alias.and_then(|(_, code)| code.parse().ok()).unwrap_or(language))
}

/// Parses the parameter `glossary`, a JSON object. A form has it as a string.
fn parse_glossary(parameters: &Parameters) -> HttpResult<Glossary> {
    let json = parameters.parse_optional("glossary")?.unwrap_or_else(|| "{}".to_owned());
    if json.len() > MAX_GLOSSARY_BYTES {
        let message = format!("glossary is longer than the limit of {MAX_GLOSSARY_BYTES} bytes");
        return Err(HttpError::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    serde_json::from_str(&json).map_err(|error| {
        let expected = r#"{"source term":"target term"}"#;
        HttpError::bad_request(format!("glossary must be a JSON object, {expected}: {error}"))
    })
}
