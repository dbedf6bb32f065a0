//! Translation of a command-line argument or of the lines of standard input.

use std::collections::BTreeMap;
use std::iter::zip;
use std::path::Path;

use anyhow::{Result, anyhow};
use sidetalk::text::{LanguagePrior, detect_language};
use sidetalk::{
    Conversation, Glossary, Language, MAX_MESSAGE_BYTES, Message, TranslateError, Translation,
    TranslationOptions, Translator,
};
use sidetalk_documents::guess_language;
use sidetalk_terminal::print_status;

use super::arguments::Arguments;
use crate::input::{Line, LineReader};
use crate::model;
use crate::output::print_line;
use crate::translation::format_warnings;

/// The number of batches that are read ahead and sorted by length, if the input has them ready.
const SORTED_BATCH_COUNT: usize = 8;

struct LineTranslator {
    translator: Translator,
    options: TranslationOptions,
    glossary: Glossary,
    /// `None` detects each line's language.
    from: Option<Language>,
    to: Language,
    raw: bool,
    batch_size: usize,
    /// The last detected language, which is assumed for an ambiguous line.
    previous_language: Option<Language>,
    /// The error of the first line that failed.
    first_error: Option<anyhow::Error>,
}

struct SourceLine {
    number: usize,
    text: String,
    from: Language,
}

/// A line's translation and its comma-separated warning names.
type LineResult = (String, String);

pub fn translate_lines(arguments: &Arguments, glossary: Glossary) -> Result<()> {
    let (translator, options) = arguments.translation.create_translator()?;
    let resolve_language = |language| model::resolve_language(translator.model(), language);
    let (from, to) =
        (arguments.from.map(resolve_language).transpose()?, resolve_language(arguments.to)?);
    let mut translator = LineTranslator {
        translator,
        options,
        glossary,
        from,
        to,
        raw: arguments.raw,
        batch_size: arguments.batch.get(),
        previous_language: None,
        first_error: None,
    };
    if let Some(text) = &arguments.text {
        return translator.translate_argument(text);
    }

    let mut lines = LineReader::open(None, MAX_MESSAGE_BYTES)?.with_encoding(arguments.encoding);
    let window_size = match arguments.batch.get() {
        1 => 1,
        batch_size => batch_size.saturating_mul(SORTED_BATCH_COUNT),
    };
    let mut window = Vec::new();
    while let Some(line) = lines.next() {
        window.push(line?);
        // Flush a partial window before blocking, since the caller may wait for each response.
        if window.len() == window_size || !lines.has_buffered_line() {
            translator.process_lines(std::mem::take(&mut window))?;
        }
    }
    translator.first_error.map_or(Ok(()), Err)
}

impl LineTranslator {
    fn translate_argument(&mut self, text: &str) -> Result<()> {
        let from = self.find_language(text)?;
        self.translate_batch(&[text], from)?
            .iter()
            .try_for_each(|result| print_result(result, ""))?;
        if Path::new(text).is_file() {
            print_status(
                "warning: the argument was read as text; to translate the file, set --input",
            );
        } else if self.previous_language == Some(self.to) {
            print_status(format!(
                "warning: the text is in {from} already; if it is not, set --from"
            ));
        }
        Ok(())
    }

    /// Returns `from`, or else the detected language of `text`.
    fn find_language(&mut self, text: &str) -> Result<Language> {
        if let Some(from) = self.from {
            return Ok(from);
        }
        let (model, target) = (self.translator.model(), Some(self.to));
        let (speaker, supported) = (self.previous_language, Some(&model.info().languages[..]));
        let prior = LanguagePrior { speaker, target, supported, ..LanguagePrior::default() };
        let detected = detect_language(text, &prior);
        let guess = || Some(guess_language(text, model, target)?.0);
        let language = detected.or(speaker).or_else(guess).unwrap_or(self.to);
        let language = model::resolve_language(model, language)
            .map_err(|error| anyhow!("{error}; if the text is in another language, set --from"))?;
        self.previous_language = detected.and(Some(language)).or(speaker);
        Ok(language)
    }

    /// Prints one output line per input line, in order. A failed line prints as empty.
    fn process_lines(&mut self, lines: Vec<Line>) -> Result<()> {
        let (mut sources, mut results) = (Vec::new(), BTreeMap::new());
        for Line { number, text } in lines {
            match text.map_err(Into::into).and_then(|text| Ok((self.find_language(&text)?, text))) {
                Ok((from, text)) => sources.push(SourceLine { number, text, from }),
                Err(error) => results.extend([(number, Err(error))]),
            }
        }
        // Lines of similar length finish at about the same step, which keeps a batch full.
        sources.sort_by_key(|line| (line.from, line.text.len()));
        for group in sources.chunk_by(|left, right| left.from == right.from) {
            results
                .extend(group.chunks(self.batch_size).flat_map(|batch| self.process_batch(batch)));
        }
        results.into_iter().try_for_each(|(number, result)| match result {
            Ok(result) => print_result(&result, &format!("line {number}: ")),
            Err(error) => {
                self.first_error.get_or_insert(error.context(format!("line {number}")));
                print_line("")
            }
        })
    }

    /// Returns each line's number and result. A failed batch is retried line by line.
    fn process_batch(&mut self, lines: &[SourceLine]) -> Vec<(usize, Result<LineResult>)> {
        let texts = Vec::from_iter(lines.iter().map(|line| &*line.text));
        match (self.translate_batch(&texts, lines[0].from), lines) {
            (Ok(results), _) => {
                zip(lines, results).map(|(line, result)| (line.number, Ok(result))).collect()
            }
            (Err(error), [line]) => vec![(line.number, Err(error.into()))],
            (Err(_), _) => lines.chunks(1).flat_map(|line| self.process_batch(line)).collect(),
        }
    }

    fn translate_batch(
        &mut self,
        texts: &[&str],
        from: Language,
    ) -> Result<Vec<LineResult>, TranslateError> {
        let Self { translator, options, glossary, to, .. } = self;
        let translations = if self.raw {
            let texts = translator.translate_raw(texts, from, *to, options)?;
            return Ok(texts.into_iter().map(|text| (text, String::new())).collect());
        } else if glossary.is_empty() {
            translator.translate_texts(texts, from, *to, options)?
        } else {
            let create_message = |text: &&str| Message {
                from: Some(from),
                glossary: glossary.clone(),
                ..Message::new("", "", *text)
            };
            let messages = Vec::from_iter(texts.iter().map(create_message));
            let mut conversations = vec![Conversation::new(); texts.len()];
            translator.translate_each(
                &mut Vec::from_iter(zip(&mut conversations, &messages)),
                *to,
                options,
            )?
        };
        let to_result = |Translation { text, warnings, .. }| (text, format_warnings(&warnings));
        Ok(translations.into_iter().map(to_result).collect())
    }
}

fn print_result((text, warnings): &LineResult, location: &str) -> Result<()> {
    print_line(text)?;
    if !warnings.is_empty() {
        print_status(format!("warning: {location}{warnings}"));
    }
    Ok(())
}
