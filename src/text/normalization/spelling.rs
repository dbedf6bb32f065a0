//! Standard spellings for forms that a model misreads without a sign of low confidence:
//! abbreviations that look like other words, and nonstandard negations and pronouns.

use std::ops::Range;

use crate::language::Language;
use crate::text::casing::capitalize;
use crate::text::lexicon::Lexicon;
use crate::text::words::{find_word_ranges, is_line_break, is_word_character, split_words};

/// The condition under which a form is replaced.
#[derive(Clone, Copy)]
enum Condition {
    Always,
    /// The capitalized form is a name or a letter.
    Lowercase,
    AfterNumber,
    /// Before a number, unless the form is an answer as in "I said no. 5 is enough".
    BeforeNumber,
    /// Beside a dash or after a listed word. Before a number, only after the first listed word.
    InDate(&'static str),
    /// Before a capitalized word that is not a common word, and not after the given word.
    BeforeName(&'static str),
    /// At the start of a sentence that lacks the given subject pronoun.
    WithoutSubject(&'static str),
}

/// Pairs of a lowercase form and its replacement. A space in a form is optional, and may be
/// any of `FORM_SEPARATORS`.
type Forms = &'static [(&'static str, &'static str)];

/// The rules of each language, in order of precedence.
#[rustfmt::skip]
const RULES: &[(&str, Condition, Forms)] = &[
    ("en", Condition::Always, &[
        ("ain t", "ain't"), ("aren t", "aren't"), ("can t", "can't"), ("couldn t", "couldn't"),
        ("didn t", "didn't"), ("doesn t", "doesn't"), ("don t", "don't"), ("hadn t", "hadn't"),
        ("hasn t", "hasn't"), ("haven t", "haven't"), ("isn t", "isn't"), ("mustn t", "mustn't"),
        ("shouldn t", "shouldn't"), ("wasn t", "wasn't"), ("weren t", "weren't"),
        ("won t", "won't"), ("wouldn t", "wouldn't"), ("dunno", "don't know"), ("pls", "please"),
        ("plz", "please"), ("thx", "thanks"), ("approx.", "approximately"),
        ("appt.", "appointment"), ("dept.", "department"), ("needn t", "needn't"),
        ("e.g.", "for example"),
    ]),
    ("en", Condition::Lowercase, &[("r u", "are you"), ("u", "you"), ("im", "I'm")]),
    ("en", Condition::BeforeNumber, &[
        ("no.", "number"), ("nos.", "numbers"), ("apt.", "apartment"), ("p.", "page"), ("pp.", "pages"),
    ]),
    ("en", Condition::AfterNumber, &[
        ("sec.", "seconds"), ("min.", "minutes"), ("mins.", "minutes"), ("hr.", "hour"),
        ("hrs.", "hours"), ("yrs.", "years"),
    ]),
    ("en", Condition::InDate("on until till by from to and or next this last every"), &[
        ("mon.", "Monday"), ("tue.", "Tuesday"), ("tues.", "Tuesday"), ("wed.", "Wednesday"),
        ("thu.", "Thursday"), ("thurs.", "Thursday"), ("fri.", "Friday"), ("sat.", "Saturday"),
        ("sun.", "Sunday"),
    ]),
    ("de", Condition::Always, &[
        ("nich", "nicht"), ("nix", "nichts"), ("koa", "kein"), ("bzw.", "beziehungsweise"),
        ("evtl.", "eventuell"), ("ggf.", "gegebenenfalls"), ("inkl.", "inklusive"),
        ("zzgl.", "zuzüglich"), ("vllt.", "vielleicht"), ("vllt", "vielleicht"),
        ("std.", "Stunden"), ("nr.", "Nummer"), ("z. b.", "zum Beispiel"), ("d. h.", "das heißt"),
        ("usw.", "und so weiter"),
    ]),
    ("de", Condition::Lowercase, &[
        ("net", "nicht"), ("ned", "nicht"), ("nit", "nicht"), ("nöd", "nicht"), ("nid", "nicht"),
    ]),
    ("de", Condition::AfterNumber, &[
        ("sek.", "Sekunden"), ("min.", "Minuten"), ("mio.", "Millionen"), ("mrd.", "Milliarden"),
    ]),
    ("de", Condition::BeforeName("am"), &[("hr.", "Herr"), ("fr.", "Frau")]),
    ("de", Condition::InDate("am ab bis von vom und oder jeden nächsten diesen letzten"), &[
        ("mo.", "Montag"), ("di.", "Dienstag"), ("mi.", "Mittwoch"), ("do.", "Donnerstag"),
        ("fr.", "Freitag"), ("sa.", "Samstag"), ("so.", "Sonntag"),
    ]),
    // Other first-person forms, such as "hab" and "komme", are also imperatives.
    ("de", Condition::WithoutSubject("ich"), &[("bin", "ich bin"), ("brauche", "ich brauche")]),
];

/// A space, and the typing errors for an apostrophe. NFKC turns `´` into the first.
const FORM_SEPARATORS: [&str; 7] = [" \u{301}", " '", " ", "\u{301}", "' ", "\"", ";"];
/// The number of bytes on each side of a form that a condition reads.
const CONTEXT_BYTES: usize = 80;
/// Words after which "no." is an answer.
const REPORTING_WORDS: [&str; 8] = ["said", "say", "says", "is", "was", "oh", "or", "but"];
/// Words that mark the number after "No." as a quantity.
const QUANTITY_WORDS: [&str; 7] = ["are", "enough", "too", "plenty", "more", "fine", "please"];

/// Returns the sorted, disjoint ranges of nonstandard forms in `text`, with their replacements.
pub fn find_respellings(text: &str, language: Language) -> Vec<(Range<usize>, String)> {
    let mut respellings: Vec<(Range<usize>, String)> = Vec::new();
    let Some(lexicon) = Lexicon::for_language(language) else { return respellings };
    let rules = RULES.iter().filter(|(code, ..)| *code == lexicon.code);
    for Range { start, .. } in find_word_ranges(text) {
        if respellings.last().is_some_and(|(last, _)| start < last.end)
            || text[..start].ends_with(['\'', '.', '/']) && !text[..start].ends_with("./")
        {
            continue;
        }
        respellings.extend(rules.clone().find_map(|&(_, condition, forms)| {
            forms.iter().find_map(|&(form, replacement)| {
                let range = start..start + match_form(&text[start..], form)?;
                let occurrence = Occurrence::new(text, range.clone(), lexicon);
                occurrence.satisfies(condition).then(|| (range, occurrence.respell(replacement)))
            })
        }));
    }
    respellings
}

/// Returns the length of `form` if `text` starts with it as a whole word, in any ASCII case.
fn match_form(text: &str, form: &str) -> Option<usize> {
    if !text.as_bytes().first()?.eq_ignore_ascii_case(form.as_bytes().first()?) {
        return None;
    }
    let mut rest = text;
    for (index, part) in form.split(' ').enumerate() {
        let mut separators = FORM_SEPARATORS.iter().filter(|_| index > 0);
        rest = separators.find_map(|separator| rest.strip_prefix(separator)).unwrap_or(rest);
        let (actual, after) = rest.split_at_checked(part.len())?;
        rest = Some(after).filter(|_| actual.eq_ignore_ascii_case(part))?;
    }
    let after_connector = rest.strip_prefix(['-', '\'', '.', '/']).unwrap_or(rest);
    let is_whole = form.ends_with('.') || !after_connector.starts_with(is_word_character);
    is_whole.then_some(text.len() - rest.len())
}

/// A form with its neighboring text on the same line.
struct Occurrence<'a> {
    before: &'a str,
    form: &'a str,
    after: &'a str,
    lexicon: &'a Lexicon,
}

impl<'a> Occurrence<'a> {
    fn new(text: &'a str, range: Range<usize>, lexicon: &'a Lexicon) -> Self {
        let start = text.ceil_char_boundary(range.start.saturating_sub(CONTEXT_BYTES));
        let end = text.floor_char_boundary(range.end + CONTEXT_BYTES);
        let before = text[start..range.start].rsplit(is_line_break).next().unwrap_or_default();
        let after = text[range.end..end].split(is_line_break).next().unwrap_or_default();
        Self { before: before.trim_end(), form: &text[range], after, lexicon }
    }

    fn satisfies(&self, condition: Condition) -> bool {
        let previous = self.before.rsplit(' ').next().unwrap_or_default().to_lowercase();
        let after = self.after.trim_start();
        let precedes_number = after.starts_with(|next: char| next.is_ascii_digit());
        let is_lowercase = self.form.starts_with(char::is_lowercase);
        match condition {
            Condition::Always => true,
            Condition::Lowercase => is_lowercase && !self.before.ends_with('-'),
            Condition::AfterNumber => self.before.ends_with(|last: char| last.is_ascii_digit()),
            Condition::BeforeNumber if self.starts_sentence() => {
                // "No. 12 is free" has a label, and "No. 12 people came" has a quantity.
                let is_answer = self.before.ends_with('?')
                    || split_words(after).take(4).any(|word| QUANTITY_WORDS.contains(&word));
                precedes_number
                    && !is_answer
                    && split_words(after).nth(1).is_none_or(|word| self.is_common(word))
            }
            Condition::BeforeNumber => {
                let is_answer = previous.ends_with(',') || REPORTING_WORDS.contains(&&*previous);
                precedes_number && !(is_lowercase && is_answer)
            }
            Condition::InDate(cues) => {
                let has_cue = cues.split(' ').any(|cue| cue == previous);
                let has_connector = after.starts_with(['-', '–', '/'])
                    || self.before.ends_with(['-', '–', '/'])
                    || self.before.ends_with(".,");
                // Before a number, "Fr." may be francs.
                let is_amount = precedes_number && cues.split(' ').next() != Some(&previous);
                !is_lowercase && !is_amount && (has_cue || has_connector)
            }
            Condition::BeforeName(excluded) => {
                previous != excluded
                    && self.get_next_capitalized().is_some_and(|word| !self.is_common(word))
            }
            Condition::WithoutSubject(subject) => {
                let sentence = after.split(['.', '!', '?', ',']).next().unwrap_or_default();
                self.starts_sentence()
                    && !sentence.is_empty()
                    && !split_words(sentence).any(|word| word.eq_ignore_ascii_case(subject))
            }
        }
    }

    /// Returns `replacement` in the case of the form, and with its period if that ends a sentence.
    fn respell(&self, replacement: &str) -> String {
        let mut text = match self.form.matches(char::is_uppercase).count() {
            2.. if !self.form.contains(['.', ' ']) => replacement.to_uppercase(),
            1.. if self.starts_sentence() => capitalize(replacement),
            _ => replacement.to_owned(),
        };
        let ends_sentence = self.after.trim().is_empty()
            || self.get_next_capitalized().is_some_and(|word| self.is_common(word));
        if self.form.ends_with('.') && ends_sentence {
            text.push('.');
        }
        text.extend(self.after.starts_with(is_word_character).then_some(' '));
        text
    }

    fn starts_sentence(&self) -> bool {
        self.before.is_empty() || self.before.ends_with(['.', '!', '?'])
    }

    fn get_next_capitalized(&self) -> Option<&'a str> {
        let after = self.after.trim_start();
        split_words(after).next().filter(|_| after.starts_with(char::is_uppercase))
    }

    /// Whether `word` is a common word that is capitalized only at the start of a sentence.
    fn is_common(&self, word: &str) -> bool {
        let (lowercase, lexicon) = (word.to_lowercase(), self.lexicon);
        lexicon.common_words.contains(&lowercase)
            && (word.len() == 1 || !lexicon.capitalized_words.contains(&lowercase))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn respell_text(text: &str, language: &str) -> String {
        let mut output = text.to_owned();
        for (range, replacement) in find_respellings(text, language.parse().unwrap()).iter().rev() {
            output.replace_range(range.clone(), replacement);
        }
        output
    }

    #[test]
    fn nonstandard_forms_are_replaced() {
        for (language, text, expected) in [
            ("en", "Dont go, I don t know, r u ok", "Don't go, I don't know, are you ok"),
            ("en", "aren \u{301}t, didn\"t, don 't, can;t", "aren't, didn't, don't, can't"),
            ("en", "See p. 12", "See page 12"),
            ("en", "Room no. 5 and No.12", "Room number 5 and number 12"),
            ("en", "No. 12 is free in 5 min. Call me.", "Number 12 is free in 5 minutes. Call me."),
            ("de", "am Mo. und Di. im Büro", "am Montag und Dienstag im Büro"),
            ("de", "Mo.-Fr. mit Fr. Koch", "Montag-Freitag mit Frau Koch"),
            ("de", "2 Std. Zeit, weiß net, bis Fr.", "2 Stunden Zeit, weiß nicht, bis Freitag."),
            ("de", "Gut. Bin gleich da", "Gut. Ich bin gleich da"),
        ] {
            assert_eq!(respell_text(text, language), expected);
        }
    }

    #[test]
    fn words_that_resemble_a_form_are_kept() {
        for (language, text) in [
            ("en", "I said no. 5 is enough. No. 12 people came."),
            ("en", "He won t-shirts in the sun. 5 in the U.S., a u-turn, vitamin U"),
            ("de", "Bin ich dran? Ned ist im Internet und so. So. Das ist .net"),
            ("en", "No. 2 is enough. Do you want 3? No. 4 is better."),
            ("de", "Hab keine Angst! Komme bitte. Das kostet Fr. 20 oder Fr. 25."),
            ("fr", "un prix net"),
        ] {
            assert_eq!(respell_text(text, language), text);
        }
    }
}
