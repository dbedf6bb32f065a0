//! Text in brackets or quotation marks, which can be translated apart from its sentence.

use std::ops::Range;

use super::placement::project_offset;
use super::syntax::format_placeholder;
use crate::language::Language;
use crate::sorting::CompactSort;
use crate::text::casing::{capitalize, decapitalize_sentence};
use crate::text::lexicon::Lexicon;
use crate::text::sentences::is_sentence_terminator;
use crate::text::words::{has_letters, is_word_character};

const OPENING_BRACKETS: [char; 4] = ['(', '[', '（', '【'];
const CLOSING_BRACKETS: [char; 4] = [')', ']', '）', '】'];
const QUOTATION_MARKS: [char; 10] = ['"', '“', '”', '„', '«', '»', '「', '」', '『', '』'];

/// The kinds of paired punctuation. A translation may use any mark of the same kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MarkKind {
    Bracket,
    Quote,
}

impl MarkKind {
    pub fn classify(character: char) -> Option<Self> {
        let is_bracket = OPENING_BRACKETS.contains(&character) || is_closing_bracket(character);
        let quote = QUOTATION_MARKS.contains(&character).then_some(Self::Quote);
        is_bracket.then_some(Self::Bracket).or(quote)
    }

    pub fn matches(self, character: char) -> bool {
        Self::classify(character) == Some(self)
    }
}

fn is_closing_bracket(character: char) -> bool {
    CLOSING_BRACKETS.contains(&character)
}

/// An outermost pair of marks. If one is in another sentence, the text's start or end replaces it.
pub struct Enclosure {
    pub kind: MarkKind,
    /// The range with the marks.
    pub range: Range<usize>,
    pub content: Range<usize>,
}

pub fn find_enclosures(text: &str) -> Vec<Enclosure> {
    let (mut enclosures, mut depth) = (Vec::<Enclosure>::new(), 0);
    for (start, mark) in text.match_indices(|character| MarkKind::classify(character).is_some()) {
        let end = start + mark.len();
        let kind =
            if mark.starts_with(QUOTATION_MARKS) { MarkKind::Quote } else { MarkKind::Bracket };
        match enclosures.last_mut().filter(|_| depth > 0) {
            Some(open) if open.kind == kind => {
                depth = if mark.starts_with(OPENING_BRACKETS) { depth + 1 } else { depth - 1 };
                if depth == 0 {
                    (open.content.end, open.range.end) = (start, end);
                }
            }
            None if can_open(&text[..start], mark, &text[end..]) => {
                enclosures.push(Enclosure {
                    kind,
                    range: start..text.len(),
                    content: end..text.len(),
                });
                depth = 1;
            }
            None if is_unpaired_closing(&text[..start], kind, mark) => {
                enclosures = vec![Enclosure { kind, range: 0..end, content: 0..start }];
            }
            _ => {}
        }
    }
    enclosures
}

/// Whether `mark` opens an enclosure, unlike those in `book(s)`, `5" nail` and `go," he said`.
fn can_open(before: &str, mark: &str, after: &str) -> bool {
    let is_attached = before.ends_with(|last: char| !last.is_whitespace());
    !mark.starts_with(is_closing_bracket)
        && !before.ends_with(is_word_character)
        && (after.starts_with(char::is_alphanumeric) || !is_attached && has_letters(after))
}

/// Whether `mark` closes an enclosure that starts before the text, unlike in `a)` and `5"`.
fn is_unpaired_closing(before: &str, kind: MarkKind, mark: &str) -> bool {
    let last_word = before.trim_end().rsplit(' ').next().unwrap_or_default();
    let is_label =
        last_word.len() == 1 && has_letters(last_word) || last_word.ends_with(char::is_numeric);
    !mark.starts_with(OPENING_BRACKETS)
        && !is_label
        && !before.contains(|character| kind.matches(character))
}

/// Whether `output` lacks a bracket of `source`, or leaves one of its quotations unbalanced. A
/// translation may omit both marks of a quotation.
pub fn has_broken_enclosure(source: &str, output: &str) -> bool {
    let count_marks = |marks: &[char]| [source, output].map(|text| text.matches(marks).count());
    let [[source_opening, opening], [source_closing, closing], [source_quotes, quotes]] =
        [&OPENING_BRACKETS[..], &CLOSING_BRACKETS, &QUOTATION_MARKS].map(count_marks);
    find_enclosures(source).iter().any(|enclosure| match enclosure.kind {
        MarkKind::Bracket => {
            opening < source_opening || opening + source_closing != closing + source_opening
        }
        MarkKind::Quote => quotes % 2 != source_quotes % 2,
    })
}

/// A sentence whose enclosures are translated separately, so that no mark can be lost.
pub struct SeparatedSentence<'a> {
    source: &'a str,
    /// The sentence without bracketed text, and with a placeholder for each quotation.
    main_text: String,
    enclosures: Vec<SeparatedEnclosure>,
}

struct SeparatedEnclosure {
    enclosure: Enclosure,
    /// The offset in `main_text`.
    offset: usize,
    placeholder: Option<String>,
}

impl<'a> SeparatedSentence<'a> {
    /// `source` has `placeholder_count` placeholders already.
    pub fn new(source: &'a str, placeholder_count: usize) -> Self {
        let mut placeholders = (placeholder_count..).map(format_placeholder);
        let (mut main_text, mut enclosures, mut start) = (String::new(), Vec::new(), 0);
        for enclosure in find_enclosures(source) {
            let before = &source[start..enclosure.range.start];
            let placeholder =
                (enclosure.kind == MarkKind::Quote).then(|| placeholders.next()).flatten();
            main_text += if placeholder.is_some() { before } else { before.trim_end() };
            let offset = main_text.len();
            main_text.extend(placeholder.as_deref());
            start = enclosure.range.end;
            enclosures.push(SeparatedEnclosure { enclosure, offset, placeholder });
        }
        Self { source, main_text: main_text + &source[start..], enclosures }
    }

    /// Returns the texts to translate: the main text, and each enclosure's content with letters.
    pub fn list_parts(&self) -> Vec<String> {
        let contents =
            self.enclosures.iter().map(|part| &self.source[part.enclosure.content.clone()]);
        let to_sentence = |text: &str| {
            capitalize(text) + if text.ends_with(char::is_alphanumeric) { "." } else { "" }
        };
        let contents =
            contents.filter(|text| has_letters(text)).map(|text| to_sentence(text.trim()));
        [capitalize(self.main_text.trim())].into_iter().chain(contents).collect()
    }

    /// Combines the `translations` of `list_parts`, which are in the language `to`. The result is
    /// empty, and thus rejected, if a part has no translation.
    pub fn join_parts(&self, translations: &[String], to: Language) -> String {
        if !translations.iter().all(|text| has_letters(text)) {
            return String::new();
        }
        let mut translations = translations.iter().map(String::as_str);
        let main_text = remove_new_marks(&self.main_text, translations.next().unwrap_or_default());
        let (mut text, mut start) = (String::new(), 0);
        let mut insertions = Vec::from_iter(self.enclosures.iter().map(|part| {
            let Enclosure { range, content, .. } = &part.enclosure;
            let source = &self.source[content.clone()];
            let translation = has_letters(source).then(|| translations.next()).flatten();
            let mut translation = remove_new_marks(source, translation.unwrap_or(source));
            if source.starts_with(char::is_lowercase) {
                translation = decapitalize_sentence(&translation, Lexicon::for_language(to));
            }
            let translation = match source.trim_end().ends_with(is_sentence_terminator) {
                true => &translation,
                false => translation.trim_end_matches(is_sentence_terminator),
            };
            let [opening, closing] =
                [range.start..content.start, content.end..range.end].map(|mark| &self.source[mark]);
            (part.locate(&self.main_text, &main_text), [opening, translation, closing].concat())
        }));
        insertions.compact_sort_by_key(|(range, _)| range.start);
        for (range, insertion) in insertions {
            text += &main_text[start..range.start.max(start)];
            let needs_space = range.is_empty() && !text.is_empty();
            text.extend([if needs_space { " " } else { "" }, &insertion]);
            start = range.end.max(start);
            text.extend(main_text[start..].starts_with(is_word_character).then_some(' '));
        }
        text + &main_text[start..]
    }
}

impl SeparatedEnclosure {
    /// Returns the range that the enclosure replaces in the `translation` of `main_text`.
    fn locate(&self, main_text: &str, translation: &str) -> Range<usize> {
        let find_placeholder =
            |text: &str| translation.find(text).map(|start| start..start + text.len());
        self.placeholder.as_deref().and_then(find_placeholder).unwrap_or_else(|| {
            let offset = project_offset(main_text, self.offset, self.offset == 0, translation);
            offset..offset
        })
    }
}

/// Returns `translation` without the marks of each kind that `source` lacks.
fn remove_new_marks(source: &str, translation: &str) -> String {
    let is_new = |kind: MarkKind| !source.contains(|character| kind.matches(character));
    translation.replace(|character| MarkKind::classify(character).is_some_and(is_new), "")
}
