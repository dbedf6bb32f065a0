//! Conversion of the model's tokens to text, with the repairs that need no retry.

use super::leaks::copies_entry;
use crate::search::Hypothesis;
use crate::text::checks::{check_translation, remove_repetitions};
use crate::text::placeholders::PlaceholderMode;
use crate::text::spans::SpanKind;
use crate::text::typography::localize_punctuation;
use crate::text::values::reconcile_values;
use crate::text::words::uses_spaces;
use crate::translator::parameters::TranslationParameters;
use crate::translator::pipeline::decode::DecodingRequest;
use crate::translator::pipeline::segment::SourceSentence;
use crate::{Language, TokenId, Warning};

/// The text of a hypothesis, with the results of the checks that need only the text.
pub struct RestoredOutput {
    pub text: String,
    pub plain_text: String,
    pub warnings: Vec<Warning>,
    pub has_placeholder_error: bool,
    pub has_broken_enclosure: bool,
    pub has_empty_part: bool,
}

/// Joins `parts`, restores the protected spans, removes loops and corrects wrong values.
pub fn restore_output(
    parameters: TranslationParameters<'_>,
    sentence: &SourceSentence,
    mode: PlaceholderMode,
    parts: &[&Hypothesis],
) -> RestoredOutput {
    let (source, TranslationParameters { model, from, to, .. }) =
        (&sentence.plain_text, parameters);
    let texts = Vec::from_iter(parts.iter().map(|part| model.tokenizer().decode(&part.tokens)));
    let has_empty_part =
        texts.len() > 1 && !texts.iter().all(|text| text.contains(char::is_alphanumeric));
    let output = match mode.separate_enclosures {
        true => sentence.prepared.join_parts(mode, &texts, to),
        false => join_halves(texts, to),
    };

    let mut restored = sentence.prepared.restore(&output, mode, true);
    let mut warnings = check_translation(source, from, &restored.plain_text, to);
    let has_repetition = warnings.contains(&Warning::Repetition);
    if has_repetition {
        restored = sentence.prepared.restore(&remove_repetitions(source, &output), mode, true);
    }
    if has_repetition || warnings.contains(&Warning::ChangedNumber) {
        repair_values(sentence, to, [&mut restored.text, &mut restored.plain_text]);
        warnings = check_translation(source, from, &restored.plain_text, to);
    }

    let mismatched_spans = restored.mismatched_spans;
    let checks = [
        // A removed loop keeps its warning, because the text around it is often wrong too.
        (Warning::Repetition, has_repetition),
        (Warning::Omission, has_empty_part),
        (Warning::ChangedNumber, mismatched_spans.contains(&SpanKind::Number)),
        (
            Warning::MisplacedTerm,
            mismatched_spans.iter().any(|kind| matches!(kind, SpanKind::Term(_))),
        ),
    ];
    warnings.extend(checks.into_iter().filter_map(|(warning, failed)| failed.then_some(warning)));
    RestoredOutput {
        text: localize_punctuation(&restored.text, &sentence.prepared.verbatim, to),
        plain_text: restored.plain_text,
        warnings,
        has_placeholder_error: mismatched_spans.contains(&SpanKind::InlineEntity),
        has_broken_enclosure: restored.has_broken_enclosure,
        has_empty_part,
    }
}

/// Joins the halves of a sentence. The period with which the model ends the first becomes a comma.
fn join_halves(mut texts: Vec<String>, to: Language) -> String {
    if let [first, _] = &mut texts[..]
        && let Some(clause) = first.strip_suffix('.')
    {
        *first = format!("{clause},");
    }
    texts.join(if uses_spaces(to) { " " } else { "" })
}

/// Applies the same value repairs to `text` and `plain_text`, or none if they need different ones.
/// A repair that only `text` needs would change a link or code span.
fn repair_values(sentence: &SourceSentence, to: Language, [text, plain_text]: [&mut String; 2]) {
    let plain_values = reconcile_values(&sentence.plain_text, sentence.language, plain_text, to);
    let mut values = reconcile_values(&sentence.prepared.verbatim, sentence.language, text, to);
    values
        .repairs
        .retain(|repair| plain_values.repairs.iter().any(|other| other.text == repair.text));
    if values.repairs.len() == plain_values.repairs.len() {
        (*text, *plain_text) = (values.apply(text), plain_values.apply(plain_text));
    }
}

/// Returns the text of the unfinished output `tokens`, or `None` if it may be a copy of the context.
pub fn restore_partial_output(
    parameters: TranslationParameters<'_>,
    sentence: &SourceSentence,
    request: &DecodingRequest,
    tokens: &[TokenId],
) -> Option<String> {
    let output = parameters.model.tokenizer().decode(tokens);
    let may_copy_context = request.context.iter().any(|entry| {
        entry.target.starts_with(&output) || copies_entry(entry, &sentence.plain_text, &output)
    });
    (!may_copy_context).then(|| {
        let restored = sentence.prepared.restore(&output, request.strategy.placeholders, false);
        localize_punctuation(&restored.text, &sentence.prepared.verbatim, parameters.to)
    })
}
