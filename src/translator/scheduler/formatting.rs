//! Separates a message's formatting from its text, and aligns the sentences that it divides.

use std::borrow::Cow;

use crate::alignment::{WordAlignment, align_words};
use crate::search::EncoderDecoder;
use crate::sorting::CompactSort;
use crate::text::markup::{FormattedText, ScoredWords, WordLinks};
use crate::text::words::find_whole_matches;
use crate::translator::parameters::TranslationParameters;
use crate::translator::pipeline::assemble::TranslationBuilder;
use crate::translator::translation::{Status, TranslateError, Translation};
use crate::{AlignedRanges, EntityKind, Message, TranslatedEntity};

/// Lower alignment scores are discarded.
const MIN_ALIGNMENT_SCORE: f32 = 0.001;

/// A message without inline markup, which is the input of the pipeline.
pub struct PlainMessage<'a> {
    original: &'a Message,
    pub message: Cow<'a, Message>,
    pub formatting: FormattedText<'a>,
}

impl<'a> PlainMessage<'a> {
    pub fn new(original: &'a Message) -> Result<Self, TranslateError> {
        original.validate()?;
        let Message { text, keep, keep_ranges, entities, .. } = original;
        let keep_matches = keep.iter().flat_map(|literal| find_whole_matches(text, literal));
        let literal_ranges = Vec::from_iter(keep_matches.chain(keep_ranges.iter().cloned()));
        let formatting = FormattedText::parse(text, entities, &literal_ranges);
        let mut message = Cow::Borrowed(original);
        if formatting.has_marks() {
            let plain = message.to_mut();
            plain.text = formatting.plain_text().to_owned();
            plain.entities = formatting.list_entities().collect();
            let verbatim = plain.entities.iter().filter(|it| it.kind == EntityKind::Verbatim);
            let kept = keep_ranges.iter().flat_map(|range| formatting.map_range(range.clone()));
            plain.keep_ranges = kept.chain(verbatim.map(|entity| entity.range.clone())).collect();
        }
        Ok(Self { original, message, formatting })
    }

    /// Returns `translation` with the original text and entities, unless it was translated.
    pub fn restore_original(&self, translation: Translation) -> Translation {
        if translation.status == Status::Translated {
            return translation;
        }
        let entities = self.original.entities.iter().map(|entity| entity.range.clone()).zip(0..);
        let entities = entities.filter(|(range, _)| !range.is_empty());
        let entities =
            entities.map(|(range, source_index)| TranslatedEntity { range, source_index });
        let mut entities = Vec::from_iter(entities);
        entities.compact_sort_by_key(|entity| entity.range.start);
        Translation { text: self.original.text.clone(), entities, ..translation }
    }
}

/// Aligns the newly committed sentences of `builder` that need it, each in its own language.
pub fn align_sentences(
    decoder: &mut dyn EncoderDecoder,
    TranslationParameters { model, options, to, .. }: TranslationParameters<'_>,
    builder: &mut TranslationBuilder<'_>,
) -> Result<(), TranslateError> {
    let mut pending = Vec::from_iter(builder.take_unaligned());
    for pairs in pending.chunk_by_mut(|left, right| left.from == right.from) {
        let inputs = Vec::from_iter(pairs.iter().map(|pair| pair.texts.map(normalize_case)));
        let inputs = Vec::from_iter(inputs.iter().map(|[source, target]| (&**source, &**target)));
        let from = pairs[0].from;
        let alignments = align_words(model, decoder, &inputs, from, to, &options.interrupt)?;
        for (pair, alignment) in pairs.iter_mut().zip(alignments) {
            *pair.links = Some(WordLinks::new(pair.texts, alignment.map(list_scores)));
        }
    }
    Ok(())
}

/// Converts all-caps `text`, which the model reads poorly, to lowercase with the same byte offsets.
fn normalize_case(text: &str) -> Cow<'_, str> {
    if text.contains(char::is_lowercase) {
        return text.into();
    }
    let convert_letter = |letter: char| {
        letter.to_lowercase().find(|lower| lower.len_utf8() == letter.len_utf8()).unwrap_or(letter)
    };
    text.chars().map(convert_letter).collect()
}

fn list_scores(alignment: WordAlignment) -> Vec<ScoredWords> {
    let WordAlignment { source_words, target_words, scores } = &alignment;
    let rows = target_words.iter().zip(scores).flat_map(|(target, row)| {
        let links =
            source_words.iter().zip(row).filter(|&(_, &score)| score >= MIN_ALIGNMENT_SCORE);
        links.map(|(source, &score)| {
            (AlignedRanges { source: source.clone(), target: target.clone() }, score)
        })
    });
    rows.collect()
}
