//! Street addresses, which a reader needs in their original spelling.

use super::cursor::{Cursor, limit_lookahead, measure_prefix};
use crate::text::words::is_word_character;

/// The street types that end a name which precedes its house number: "Müllerstr. 12a".
const TRAILING_TYPES: &str = "str. straße strasse gasse allee weg platz ring damm ufer chaussee \
    straat laan gracht plein gatan vägen gade vej veien katu utca";
/// Ordinary words that end like a street name.
const ORDINARY_COMPOUNDS: &str = "arbeitsplatz parkplatz sitzplatz stehplatz stellplatz \
    fensterplatz startplatz speicherplatz fußweg heimweg hinweg rückweg umweg";
/// The street types that start a name which precedes its house number: "Via Roma 5".
const LEADING_TYPES: &str = "Via Viale Corso Piazza Calle calle Avenida Plaza Paseo Carrer Rua \
    rua Praça Strada ul. ulica";
/// The street types of a name that follows its house number: "12 rue de la Paix", "5 Mill Road".
const FRENCH_TYPES: &str = "rue avenue boulevard impasse quai allée chemin";
const ENGLISH_TYPES: &str = "Street St. St Road Rd. Rd Avenue Ave. Ave Lane Drive Boulevard Blvd. \
    Blvd Square Place Court Terrace Close Way";
/// Lowercase words inside a name.
const PARTICLES: &str = "de du des la le les del della dei di da do dos das";
const MAX_NAME_WORDS: usize = 5;
const MAX_HOUSE_NUMBER_DIGITS: usize = 4;

fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}

/// Matches a street name with its house number.
pub(super) fn match_street_address(cursor: Cursor<'_>) -> Option<usize> {
    let is_start =
        |first: char| first.is_uppercase() || first.is_ascii_digit() || "cru".contains(first);
    if cursor.follows_word() || !cursor.rest.starts_with(is_start) {
        return None;
    }
    let text = limit_lookahead(cursor.rest);
    if !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let words = Vec::from_iter(text.split(' ').take(MAX_NAME_WORDS + 2));
    let (index, length) = match measure_house_number(words[0]) {
        Some(length) if length == words[0].trim_end_matches(',').len() => {
            match_name_after_number(&words)?
        }
        _ => match_number_after_name(&words)?,
    };
    Some(words[..index].iter().map(|word| word.len() + 1).sum::<usize>() + length)
}

/// Returns the length of the house number, such as `12`, `12a` or `3-5`, that starts `word`.
fn measure_house_number(word: &str) -> Option<usize> {
    let digit_count = measure_prefix(word, |next| next.is_ascii_digit());
    let number = word.trim_end_matches(|last| !is_word_character(last));
    let suffix = number.get(digit_count..)?;
    let is_suffix = suffix.len() <= 1 || suffix.len() <= 4 && suffix.starts_with(['-', '/']);
    ((1..=MAX_HOUSE_NUMBER_DIGITS).contains(&digit_count) && is_suffix).then_some(number.len())
}

fn is_name_word(word: &str) -> bool {
    let word = word.strip_prefix("d'").or(word.strip_prefix("l'")).unwrap_or(word);
    word.starts_with(char::is_uppercase)
}

/// Returns the index of the address's last word, and the length of its part of that word.
fn match_name_after_number(words: &[&str]) -> Option<(usize, usize)> {
    let trim_word = |index: usize| words[index].trim_end_matches(|last| !is_word_character(last));
    let is_french = is_listed(FRENCH_TYPES, &words.get(1)?.to_lowercase());
    let mut end = None;
    for (index, &word) in words.iter().enumerate().skip(1 + usize::from(is_french)) {
        let trimmed = trim_word(index);
        if is_french && is_name_word(word) || index > 1 && is_listed(ENGLISH_TYPES, trimmed) {
            // The period of an abbreviation also ends the sentence, unless lowercase text follows.
            let continues = word.ends_with(".,")
                || words.get(index + 1).is_some_and(|next| next.starts_with(char::is_lowercase));
            let has_period =
                word.get(..=trimmed.len()).is_some_and(|word| is_listed(ENGLISH_TYPES, word));
            end = Some((index, trimmed.len() + usize::from(has_period && continues)));
        }
        if trimmed != word || !is_name_word(word) && !is_listed(PARTICLES, word) {
            break;
        }
    }
    end
}

/// Returns the index of the house number, and its length.
fn match_number_after_name(words: &[&str]) -> Option<(usize, usize)> {
    let (index, length) = (words.iter().enumerate().skip(1))
        .find_map(|(index, word)| Some((index, measure_house_number(word)?)))?;
    let is_address = match &words[..index] {
        [name] => is_compound_street_name(name),
        // The adjective of a place name: "Berliner Straße".
        [adjective, kind]
            if is_name_word(kind) && is_listed(TRAILING_TYPES, &kind.to_lowercase()) =>
        {
            let is_place = adjective.ends_with("er") && adjective.len() > "Dieser".len();
            // Other adjectives count only where the type has no second meaning: "Lange Straße".
            let is_inflected = adjective.trim_end_matches('n').ends_with('e')
                && adjective.len() > "Die".len()
                && kind.starts_with("Str");
            is_name_word(adjective) && (is_place || is_inflected)
        }
        [kind, name @ .., last] => {
            is_listed(LEADING_TYPES, kind)
                && is_name_word(last)
                && name.iter().all(|word| is_name_word(word) || is_listed(PARTICLES, word))
        }
        [] => false,
    };
    is_address.then_some((index, length))
}

/// Whether `word` is a name with an attached street type, such as "Müllerstraße".
fn is_compound_street_name(word: &str) -> bool {
    const MIN_NAME_BYTES: usize = 3;
    let lowercase = word.to_lowercase();
    // Too many English words and verbs end in "ring".
    let mut types =
        TRAILING_TYPES.split(' ').filter(|&kind| kind != "ring" || word.ends_with("-Ring"));
    is_name_word(word)
        && !is_listed(ORDINARY_COMPOUNDS, &lowercase)
        && types.any(|kind| {
            lowercase.strip_suffix(kind).is_some_and(|name| name.len() >= MIN_NAME_BYTES)
        })
}
