//! Each language's terms and formats, loaded on first use from the tables in `data/`.
//!
//! A table has a `[code]` section for each language, and `[root]` applies to all of them. A line is
//! `KEY [UNIT] [NUMBER]: FORM|FORM...`, where `KEY` is a [`TermKind`] or a setting of [`Locale`].
//! Repairs write a line's first form.

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::units::Unit;
use crate::language::Language;
use crate::text::words::is_unspaced;

const TABLES: [&str; 2] = [include_str!("data/cldr.txt"), include_str!("data/supplement.txt")];
/// The minimum length in characters of a form whose last character may change with inflection.
const MIN_INFLECTED_LENGTH: usize = 4;

/// The locales by code, each with its sections of `TABLES`.
type LocaleIndex = BTreeMap<&'static str, (Vec<&'static str>, OnceLock<Locale>)>;

static LOCALES: LazyLock<LocaleIndex> = LazyLock::new(|| {
    let mut locales = LocaleIndex::new();
    let sections = TABLES.iter().flat_map(|table| table.split('[').skip(1));
    for (codes, lines) in sections.filter_map(|section| section.split_once(']')) {
        codes.split(' ').for_each(|code| locales.entry(code).or_default().0.push(lines));
    }
    locales
});

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TermKind {
    Number,
    Ordinal,
    /// A multiplier: "million", "万".
    Scale,
    /// A word that is added to the next number: "half past" is 0.5, and German "halb" is -0.5.
    PrefixOffset,
    /// A word that is added to the previous number: "and a half".
    SuffixOffset,
    Conjunction,
    DecimalPoint,
    Minus,
    /// A word with which the sentence's numbers may count from another origin, such as an era.
    Origin,
    Unit,
    PrefixUnit,
    /// A word between a number and its unit: "de" in "millions de dollars".
    Link,
    /// A word for a number with its unit: a month, a weekday, or a dual such as "two days".
    Name,
    /// A word that makes the previous number an hour of the day: "o'clock".
    Clock,
    /// A period of the day beside a time, with its central hour: "pm", "in the evening".
    Period,
    /// A period of the day elsewhere in the sentence: "tonight".
    PeriodHint,
    /// The name of a time zone, which shows that the sentence has a time.
    TimeZone,
    /// A word for an hour of the day: "noon".
    Time,
    /// A word between minutes and an hour, with the minutes' sign: "past" is 1, "to" is -1.
    MinutesFirst,
    /// A word between an hour and minutes, with the minutes' sign: Spanish "menos" is -1.
    HourFirst,
    /// Marks a form that also has a meaning without a value: French "neuf".
    Ambiguous,
    /// Marks a form that has no value, despite the terms that it is or starts with.
    Ignored,
}

/// One meaning of a form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Term {
    pub kind: TermKind,
    pub unit: Option<Unit>,
    pub amount: f64,
}

/// A folded form with its meanings.
#[derive(Debug)]
pub struct Entry {
    pub key: Vec<char>,
    pub terms: Vec<Term>,
    /// Whether `key` is a form without its last character, which never is an exact match.
    pub is_stem: bool,
}

#[derive(Debug, Default)]
pub struct Locale {
    /// Sorted by key.
    pub entries: Vec<Entry>,
    /// The terms of the language's own sections, each with its first form.
    spellings: Vec<(Term, &'static str)>,
    /// The first is written, and all are read.
    pub decimal_separators: Vec<&'static str>,
    pub group_separator: Option<&'static str>,
    /// The pattern of a time, with `{}` for the digits.
    pub time_pattern: Option<&'static str>,
    /// The words for am and pm, if times are written with 12 hours.
    pub half_day_names: Vec<&'static str>,
    /// The suffix of an ordinal in digits, by its last digit. The first is the default.
    pub ordinal_suffixes: Vec<&'static str>,
    /// The particles that are written as the start of the next word.
    pub clitics: Vec<&'static str>,
    pub is_currency_first: bool,
    pub is_day_first: bool,
    /// Whether a scale precedes its multiplier: Swahili "milioni 5".
    pub is_scale_first: bool,
    /// Whether tens are followed by ones: "twenty-seven".
    pub is_tens_first: bool,
    /// Whether the tables have the usual forms of all number words and units. If not, a number in
    /// words may be read only in part, so it is neither repaired nor reported as missing.
    pub is_complete: bool,
}

impl Locale {
    /// Returns the locale of `language`, or the root locale if the tables lack it.
    pub fn for_language(language: Language) -> &'static Self {
        let root = &LOCALES["root"];
        let (sections, locale) =
            language.list_fallbacks().find_map(|code| LOCALES.get(code.as_str())).unwrap_or(root);
        locale.get_or_init(|| Self::parse(sections, &root.0))
    }

    fn parse(sections: &[&'static str], root_sections: &[&'static str]) -> Self {
        let mut locale = Self::default();
        let mut terms_by_key: BTreeMap<(Vec<char>, bool), Vec<Term>> = BTreeMap::new();
        for (index, section) in sections.iter().chain(root_sections).enumerate() {
            for (key, forms) in split_lines(section) {
                let Some(term) = parse_term(key) else {
                    locale.apply_setting(key, forms);
                    continue;
                };
                locale.spellings.extend((index < sections.len()).then(|| (term, forms[0])));
                for form in forms {
                    let key = Vec::from_iter(form.chars().filter_map(fold_character));
                    if let [stem @ .., last] = &key[..]
                        && key.len() >= MIN_INFLECTED_LENGTH
                        && !is_unspaced(*last)
                    {
                        terms_by_key.entry((stem.to_vec(), true)).or_default().push(term);
                    }
                    terms_by_key.entry((key, false)).or_default().push(term);
                }
            }
        }
        for ((key, is_stem), mut terms) in terms_by_key {
            if terms.iter().any(|term| term.kind == TermKind::Ignored) {
                terms.clear();
            }
            if locale.entries.last().is_none_or(|previous| previous.key != key) {
                locale.entries.push(Entry { key, terms, is_stem });
            }
        }
        locale
    }

    fn apply_setting(&mut self, key: &str, forms: Vec<&'static str>) {
        match key {
            "decimal_separator" => self.decimal_separators.extend(forms),
            "group_separator" => self.group_separator = Some(forms[0]),
            "time_pattern" => self.time_pattern = Some(forms[0]),
            "half_day_names" => self.half_day_names = forms,
            "ordinal_suffixes" => self.ordinal_suffixes = forms,
            "clitics" => self.clitics = forms,
            "currency_first" => self.is_currency_first = true,
            "complete" => self.is_complete = true,
            "day_first" => self.is_day_first = true,
            "scale_first" => self.is_scale_first = true,
            "tens_first" => self.is_tens_first = true,
            _ => debug_assert!(false, "unknown key {key:?} in a locale table"),
        }
    }

    /// Returns the first form of the first term of this language that satisfies `predicate`.
    pub fn find_spelling(&self, predicate: impl Fn(&Term) -> bool) -> Option<&'static str> {
        self.spellings.iter().find(|(term, _)| predicate(term)).map(|&(_, form)| form)
    }

    /// Whether `form` is a unit's symbol, which every language can write.
    pub fn is_symbol(form: &str) -> bool {
        let mut lines = LOCALES["root"].0.iter().flat_map(|section| split_lines(section));
        lines.any(|(_, forms)| forms.iter().any(|other| other.eq_ignore_ascii_case(form)))
    }

    /// Whether the tables have a term of `kind` for this language.
    pub fn has_terms(&self, kind: TermKind) -> bool {
        self.find_spelling(|term| term.kind == kind).is_some()
    }
}

/// Returns the key and the forms of each line.
fn split_lines(section: &'static str) -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    let lines = section.lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| line.split_once(':')).map(|(key, forms)| {
        (key, Vec::from_iter(forms.strip_prefix(' ').unwrap_or(forms).split('|')))
    })
}

fn parse_term(key: &str) -> Option<Term> {
    let mut fields = key.split(' ');
    let kind = TermKind::deserialize(StrDeserializer::<Error>::new(fields.next()?)).ok()?;
    let mut term = Term { kind, unit: None, amount: 0.0 };
    for field in fields {
        match field.parse() {
            Ok(amount) => term.amount = amount,
            Err(_) => term.unit = Some(Unit::from_id(field)?),
        }
    }
    Some(term)
}

/// Maps the spelling variants of a character to one, and optional marks to `None`.
pub fn fold_character(character: char) -> Option<char> {
    match character {
        '-' | '\u{2010}' | '\u{2011}' | '\u{A0}' | '\u{202F}' => Some(' '),
        _ if character.is_ascii() => Some(character.to_ascii_lowercase()),
        // The soft hyphen, joiners, nuktas, and Arabic and Hebrew vowel marks.
        '\u{AD}' | '\u{200B}'..='\u{200F}' | '\u{93C}' | '\u{9BC}' | '\u{64B}'..='\u{652}' => None,
        '\u{5B0}'..='\u{5BD}' => None,
        '’' | 'ʼ' | '׳' => Some('\''),
        'أ' | 'إ' | 'آ' => Some('ا'),
        'ё' => Some('е'),
        // Greek moves its accent with inflection.
        'ά'..='ί' | 'ό'..='ώ' => "άέήίόύώ"
            .chars()
            .zip("αεηιουω".chars())
            .find_map(|(accented, plain)| (accented == character).then_some(plain)),
        'ँ' => Some('ं'),
        // Letters with a precomposed nukta.
        '\u{95B}' => Some('ज'),
        '\u{95C}' => Some('ड'),
        '\u{95D}' => Some('ढ'),
        '\u{9DC}' => Some('ড'),
        '\u{9DF}' => Some('য'),
        _ => character.to_lowercase().next(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_locale_has_a_decimal_separator_and_no_empty_form() {
        for code in LOCALES.keys().filter(|code| **code != "root") {
            let locale = Locale::for_language(code.parse().unwrap());
            assert!(!locale.decimal_separators.is_empty(), "{code}");
            assert!(locale.entries.iter().all(|entry| !entry.key.is_empty()), "{code}");
        }
    }
}
