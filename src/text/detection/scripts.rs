//! The scripts of each language, and the main script of a text.

use unicode_script::{Script, UnicodeScript};

use crate::language::Language;
use crate::text::words::{compute_weighted_length, split_words};

/// Each script with the languages that are detected in it, and others that use it. Han includes
/// the kana. A language that is not listed uses the Latin script.
const SCRIPT_LANGUAGES: [(Script, &str, &str); 25] = [
    (Script::Arabic, "ar fa ps sd ur", "acm acq aeb ajp apc ars ary arz azb ckb ks pa prs ug"),
    (Script::Armenian, "hy", ""),
    (Script::Bengali, "bn", "as mni sat"),
    (Script::Cyrillic, "ba be bg kk mk mn ru sr uk", "az bs ky tg tt uz"),
    (Script::Devanagari, "hi mr ne", "awa bho hne mag mai sa"),
    (Script::Ethiopic, "am", "ti"),
    (Script::Georgian, "ka", ""),
    (Script::Greek, "el", ""),
    (Script::Gujarati, "gu", ""),
    (Script::Gurmukhi, "pa", ""),
    (Script::Han, "ja zh", "yue"),
    (Script::Hangul, "ko", ""),
    (Script::Hebrew, "he yi", ""),
    (Script::Kannada, "kn", ""),
    (Script::Khmer, "km", ""),
    (Script::Lao, "lo", ""),
    (Script::Malayalam, "ml", ""),
    (Script::Myanmar, "my", "shn"),
    (Script::Ol_Chiki, "sat", ""),
    (Script::Oriya, "or", ""),
    (Script::Sinhala, "si", ""),
    (Script::Tamil, "ta", ""),
    (Script::Telugu, "te", ""),
    (Script::Thai, "th", ""),
    (Script::Tibetan, "bo", "dz"),
];
/// Listed languages that also use the Latin script. All but Kazakh are detected in it.
const LATIN_LANGUAGES: &str = "az bs kk sr uz";
/// The weights of Latin words when the main script is chosen: in text of any other script, they
/// occur as loanwords and, if capitalized, as names.
const LOANWORD_WEIGHT: f32 = 0.7;
const NAME_WEIGHT: f32 = 0.15;

/// Whether the space-separated `codes` include the primary code of `language`.
pub(super) fn is_listed(codes: &str, language: Language) -> bool {
    let primary = language.primary();
    codes.as_bytes().split(|&byte| byte == b' ').any(|listed| listed == primary.as_bytes())
}

/// Iterates over the languages that are detected in `script`. It has none for the Latin script.
pub(super) fn list_languages(script: Script) -> impl Iterator<Item = Language> {
    let rows = SCRIPT_LANGUAGES.iter().filter(move |row| row.0 == script);
    rows.flat_map(|(_, codes, _)| codes.split(' ')).filter_map(|code| code.parse().ok())
}

/// Whether `language` is commonly written in `script`. A script subtag adds its script.
pub fn uses_script(language: Language, script: Script) -> bool {
    let mut subtags = language.as_str().split('-').skip(1);
    let rows = SCRIPT_LANGUAGES.iter();
    let mut rows = rows.filter(|(_, detected, others)| {
        is_listed(detected, language) || is_listed(others, language)
    });
    subtags.any(|subtag| subtag == script.short_name())
        || match script {
            Script::Latin => is_listed(LATIN_LANGUAGES, language) || rows.next().is_none(),
            Script::Tifinagh => is_listed("tzm", language),
            _ => rows.any(|row| row.0 == script),
        }
}

fn get_word_script(word: &str) -> Option<Script> {
    match word.chars().next()? {
        first if first.is_ascii() => Some(Script::Latin),
        first => match first.script() {
            Script::Hiragana | Script::Katakana => Some(Script::Han),
            Script::Common | Script::Inherited | Script::Unknown => None,
            script => Some(script),
        },
    }
}

/// Returns the main script of `text` and its words, excluding acronyms and words with digits.
pub(super) fn select_informative_words(text: &str) -> Option<(Script, Vec<&str>)> {
    let is_all_caps = !text.contains(char::is_lowercase);
    let is_acronym =
        |word: &str| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_uppercase());
    let mut groups: Vec<(Script, Vec<&str>, f32)> = Vec::new();
    for word in split_words(text) {
        let is_informative = !word.contains(char::is_numeric) && (is_all_caps || !is_acronym(word));
        let Some(script) = get_word_script(word).filter(|_| is_informative) else { continue };
        let weight = match script {
            Script::Latin if word.starts_with(char::is_uppercase) => NAME_WEIGHT,
            Script::Latin => LOANWORD_WEIGHT,
            _ => 1.0,
        };
        let length = weight * compute_weighted_length(word);
        match groups.iter_mut().find(|group| group.0 == script) {
            Some((_, words, total_length)) => {
                words.push(word);
                *total_length += length;
            }
            None => groups.push((script, vec![word], length)),
        }
    }
    let (script, words, _) = groups.into_iter().max_by(|a, b| a.2.total_cmp(&b.2))?;
    Some((script, words))
}
