//! Detection of formal and informal address (the T-V distinction), such as German Sie and du.

use serde::{Deserialize, Serialize};

use super::casing::{Casing, capitalize};
use super::lexicon::{Lexicon, SecondPersonForms, WordSet};
use super::sentences::is_sentence_terminator;
use super::spans::remove_spans;
use super::words::{find_word_ranges, is_line_break, split_lowercase_words, split_words};
use crate::language::Language;

/// The formality with which a speaker addresses the recipient.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Register {
    /// Informal address: du, tu, tú, je, ты.
    Informal,
    /// Formal address: Sie, vous, usted, Lei, u, o senhor, вы.
    Formal,
}

impl Register {
    pub(crate) fn opposite(self) -> Self {
        match self {
            Self::Informal => Self::Formal,
            Self::Formal => Self::Informal,
        }
    }
}

/// Returns the register of the majority of cues in `text`, or `None` if there is no majority.
///
/// Quoted speech and words that could be third person are ignored.
///
/// ```
/// use sidetalk::{Register, internal::text::detect_register};
/// let german = "de".parse()?;
/// assert_eq!(detect_register("Haben Sie Zeit?", german), Some(Register::Formal));
/// assert_eq!(detect_register("Sie haben Zeit.", german), None);
/// # Ok::<(), sidetalk::InvalidLanguage>(())
/// ```
pub fn detect_register(text: &str, language: Language) -> Option<Register> {
    let forms = get_second_person_forms(language)?;
    let plain_text = remove_spans(text);
    let unquoted = plain_text.split(['"', '„', '“', '”', '«', '»']).step_by(2);
    let cues = unquoted.flat_map(|text| find_register_cues(text, forms, SourcePronouns::default()));
    let score: i32 = cues.map(|cue| if cue == Register::Formal { 1 } else { -1 }).sum();
    (score != 0).then_some(if score > 0 { Register::Formal } else { Register::Informal })
}

/// Returns `None` if `language` has no lexicon or no register distinction.
fn get_second_person_forms(language: Language) -> Option<&'static SecondPersonForms> {
    let forms = &Lexicon::for_language(language)?.second_person;
    forms.informal.iter().next().map(|_| forms)
}

pub fn has_registers(language: Language) -> bool {
    get_second_person_forms(language).is_some()
}

/// Returns a short sentence that, used as context, biases the model towards `register`.
pub fn get_primer(language: Language, register: Register) -> Option<&'static str> {
    let [informal, formal] = Lexicon::for_language(language)?.second_person.primers;
    Some(if register == Register::Formal { formal } else { informal })
}

/// Returns the formal verb forms that are adjacent to a second-person subject pronoun.
pub fn find_formal_verbs(translation: &str, language: Language) -> Vec<&str> {
    let Some(forms) = get_second_person_forms(language) else { return Vec::new() };
    let is_second_person = |word: &str| {
        let subjects = [&forms.informal, &forms.formal, &forms.formal_if_capitalized]
            .map(|words| words.iter().next());
        subjects.contains(&Some(&word.to_lowercase()))
    };
    let words: Vec<&str> = split_words(translation).collect();
    let pairs = words.windows(2).flat_map(|pair| [(pair[0], pair[1]), (pair[1], pair[0])]);
    let neighbors = pairs.filter_map(|(word, other)| is_second_person(other).then_some(word));
    neighbors.filter(|word| forms.formal_verb_endings.has_suffix_of(word)).collect()
}

/// The grammatical persons of a source's pronouns, which disambiguate "Sie" in its translation.
#[derive(Clone, Copy, Debug, Default)]
pub struct SourcePronouns {
    pub has_second_person: bool,
    /// The first second- or third-person pronoun is second person.
    second_person_first: bool,
    /// There is a second-person pronoun and no third-person pronoun.
    only_second_person: bool,
    /// The sentence addresses several people.
    is_plural: bool,
    /// The target code with its region, such as `pt-PT`, which the model's code lacks.
    pub target_locale: Option<Language>,
}

impl SourcePronouns {
    pub fn detect(source: &str, language: Language) -> Self {
        let Some(lexicon) = Lexicon::for_language(language) else { return Self::default() };
        let SecondPersonForms { neutral, informal, formal, plural, informal_bigrams, .. } =
            &lexicon.second_person;
        let words = Vec::from_iter(split_lowercase_words(source));
        let is_plural = plural.iter().chain(informal_bigrams.iter()).any(|phrase| {
            let length = phrase.split('+').count();
            words.windows(length).any(|window| phrase.split('+').eq(window))
        });
        let classify_pronoun = |word: &String| {
            let is_second_person =
                [neutral, informal, formal].iter().any(|words| words.contains(word));
            (is_second_person || lexicon.third_person_pronouns.contains(word))
                .then_some(is_second_person)
        };
        let pronouns: Vec<bool> = words.iter().filter_map(classify_pronoun).collect();
        let second_person_first = pronouns.first() == Some(&true);
        Self {
            has_second_person: pronouns.contains(&true),
            second_person_first,
            only_second_person: second_person_first && !pronouns.contains(&false),
            is_plural,
            target_locale: None,
        }
    }

    fn get_target_forms(self, language: Language) -> Option<&'static SecondPersonForms> {
        get_second_person_forms(self.target_locale.unwrap_or(language))
    }

    /// Whether the translation `text` contains any cue for `register`.
    pub fn has_register_cue(self, text: &str, language: Language, register: Register) -> bool {
        let forms = self.get_target_forms(language);
        // French "vous" is correct in either register if it translates a plural.
        let forms = forms.filter(|forms| !(self.is_plural && forms.is_formal_also_plural));
        forms.is_some_and(|forms| find_register_cues(text, forms, self).any(|cue| cue == register))
    }

    /// Whether the translation `text` drops the source's address to the reader: it has neither a
    /// cue for `register` nor a neutral form.
    pub fn omits_second_person(self, text: &str, language: Language, register: Register) -> bool {
        let has_neutral_form = self.get_target_forms(language).is_some_and(|forms| {
            split_lowercase_words(text).any(|word| forms.neutral.contains(&word))
        });
        self.has_second_person
            && !has_neutral_form
            && !self.has_register_cue(text, language, register)
    }

    /// Returns the word forms that indicate `register` in a translation, each with whether it also
    /// does so in sentence-initial position.
    pub fn list_register_cues(self, language: Language, register: Register) -> Vec<(String, bool)> {
        let Some(forms) = self.get_target_forms(language) else { return Vec::new() };
        let both_cases = |word: &str| [(word.to_owned(), true), (capitalize(word), true)];
        if register == Register::Informal {
            return forms.informal.iter().flat_map(both_cases).collect();
        }
        let capitalized = forms.formal_if_capitalized.iter();
        let capitalized = capitalized.map(|word| (capitalize(word), self.second_person_first));
        let ambiguous = forms.formal_or_third_person.iter().filter(|_| self.only_second_person);
        forms.formal.iter().chain(ambiguous).flat_map(both_cases).chain(capitalized).collect()
    }
}

fn find_register_cues<'a>(
    text: &'a str,
    forms: &'static SecondPersonForms,
    pronouns: SourcePronouns,
) -> impl Iterator<Item = Register> + 'a {
    let is_cased = Casing::detect(text, None) != Casing::Upper;
    let (mut previous, mut previous_end, mut may_follow_verb) = (String::new(), 0, false);
    find_word_ranges(text).filter_map(move |range| {
        let separator = &text[previous_end..range.start];
        let is_initial = previous_end == 0
            || separator.contains("  ")
            || separator.contains(is_sentence_terminator)
            || separator.contains(|next| is_line_break(next) || ":\"„“«(–".contains(next));
        let word = text[range.clone()].to_lowercase();
        let bigram = format!("{previous}+{word}");
        let is_elided = text[range.end..].starts_with(['\'', '’'])
            && forms.informal.contains(&format!("{word}'"));
        let is_capitalized = is_cased && text[range.clone()].starts_with(char::is_uppercase);
        let has_formal_verb = pronouns.second_person_first
            && may_follow_verb
            && [" ", "-"].contains(&separator)
            && forms.informal.iter().next() == Some(&word)
            && forms.formal_verb_endings.has_suffix_of(&previous);
        let get_next_word = || split_lowercase_words(&text[range.end..]).next();
        let precedes = |list: &WordSet| get_next_word().is_some_and(|next| list.contains(&next));
        let is_imperative =
            is_initial && forms.imperatives.contains(&word) && !precedes(&forms.first_person);
        let is_formal = forms.formal.contains(&word)
            || forms.likely_formal_bigrams.contains(&bigram)
                && (pronouns.second_person_first || precedes(&forms.request_words))
            || forms.formal_bigrams.contains(&bigram)
            || pronouns.only_second_person && forms.formal_or_third_person.contains(&word)
            || is_capitalized
                && (!is_initial || pronouns.second_person_first)
                && forms.formal_if_capitalized.contains(&word);
        let precedes_noun = || text[range.end..].trim_start().starts_with(char::is_uppercase);
        let is_informal = is_elided
            || is_imperative
            || forms.informal.contains(&word)
            || forms.informal_cues.contains(&word)
            || forms.informal_bigrams.contains(&bigram) && !precedes_noun();
        let cue = match forms.excluded_bigrams.contains(&bigram) {
            true => None,
            false if is_informal && !has_formal_verb => Some(Register::Informal),
            false => (is_formal || has_formal_verb).then_some(Register::Formal),
        };
        // A word that is capitalized in mid-sentence is a noun, not a verb.
        (previous, previous_end, may_follow_verb) =
            (word, range.end, is_initial || !is_capitalized);
        cue
    })
}

#[cfg(test)]
mod tests {
    use super::Register::{Formal, Informal};
    use super::*;

    #[test]
    fn detect_register_finds_cues_and_ignores_third_person() {
        for (language, text, expected) in [
            ("de", "Hast du Zeit?", Some(Informal)),
            ("de", "Wie geht es Ihnen?", Some(Formal)),
            ("de", "Anna kommt. Sie ist müde, und ihre Katze auch.", None),
            ("de", "Gut 😀 Sie kommen morgen", None),
            ("de", "WO SIND SIE", None),
            ("de", "können sie mir helfen", Some(Formal)),
            ("de", "haben sie kinder?", None),
            ("de", "Gut. Ruf morgen an!", Some(Informal)),
            ("de", "Mach ich, der Ruf ist gut.", None),
            ("de", "Er rief: „Wo bist du?“", None),
            ("de", "Siehe example.org/du", None),
            ("de", "Habt ihr morgen Zeit?", Some(Informal)),
            ("de", "Wann kommt ihr an?", Some(Informal)),
            ("de", "Wann kommt ihr Zug?", None),
            ("de", "Es geht ihr gut.", None),
            ("de", "kannste bier mitbringen", Some(Informal)),
            ("pt", "Você tem tempo hoje?", None),
            ("pt-PT", "Você tem tempo hoje?", Some(Formal)),
            ("fr", "Je t'appelle après le rendez-vous.", Some(Informal)),
            ("fr", "Y a-t-il un train ?", None),
            ("fr", "Merci à vous.", Some(Formal)),
            ("es", "¿Cómo está usted?", Some(Formal)),
            ("es", "Es su casa.", None),
            ("it", "Grazie a Lei.", Some(Formal)),
            ("it", "Lei è mia sorella.", None),
            ("nl", "Dank u wel.", Some(Formal)),
            ("pt-PT", "Onde está o teu carro?", Some(Informal)),
            ("ru", "Как вас зовут?", Some(Formal)),
            ("en", "How are you?", None),
        ] {
            assert_eq!(detect_register(text, language.parse().unwrap()), expected, "{text}");
        }
    }

    #[test]
    fn voce_is_formal_only_for_european_target() {
        for (locale, is_formal) in [("pt-BR", false), ("pt-PT", true)] {
            let pronouns = SourcePronouns { target_locale: locale.parse().ok(), ..<_>::default() };
            let actual = pronouns.has_register_cue("Você vem?", "pt".parse().unwrap(), Formal);
            assert_eq!(actual, is_formal, "{locale}");
        }
    }

    #[test]
    fn plural_vous_has_no_register() {
        for (language, source, is_formal) in [
            ("es", "¿Vosotros venís?", false),
            ("en", "Are you guys coming?", false),
            ("de", "Kommt ihr?", false),
            ("en", "Are you coming?", true),
        ] {
            let pronouns = SourcePronouns::detect(source, language.parse().unwrap());
            let actual = pronouns.has_register_cue("Vous venez ?", "fr".parse().unwrap(), Formal);
            assert_eq!(actual, is_formal, "{source}");
        }
    }

    #[test]
    fn source_pronouns_disambiguate_formal_cues() {
        let [english, german] = ["en", "de"].map(|code| code.parse().unwrap());
        for (source, translation, is_formal) in [
            ("You have it.", "Sie haben es.", true),
            ("They have it for you.", "Sie haben es für dich.", false),
            ("Do you want it?", "Möchten sie es?", true),
            ("Do you want it?", "Möchten du es?", true),
            ("Tell me how many you want.", "Sag, wie viele Karten du willst.", false),
        ] {
            let pronouns = SourcePronouns::detect(source, english);
            assert_eq!(
                pronouns.has_register_cue(translation, german, Formal),
                is_formal,
                "{translation}"
            );
        }
    }
}
