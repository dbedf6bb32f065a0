//! Recognition of the names of people and streets, which a model may mistake for ordinary words.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use super::lexicon::{Lexicon, WordSet};
use super::words::{find_word_ranges, is_latin_letter, split_words};
use crate::language::Language;

struct NameLists {
    /// Words that precede a name.
    titles: WordSet,
    /// Word pairs, joined by `+`, that precede a name. Either word may be empty, to match any.
    introductions: WordSet,
    /// Frequent English and German given names, in particular those that are also ordinary words.
    given_names: WordSet,
    /// Surnames that are also ordinary words, for languages that capitalize nouns.
    surnames: WordSet,
    /// Words that take a name's position or serve as speaker ids, but must be translated.
    roles: WordSet,
    /// Words after which a sentence-initial name is a verb instead: "Will you", "Mark the date".
    verb_successors: WordSet,
    /// Latin-script languages that respell foreign names.
    respelling_languages: WordSet,
}

static LISTS: LazyLock<NameLists> = LazyLock::new(|| NameLists {
    titles: WordSet::new(
        "mr mrs ms miss mx dr prof professor sir herr herrn frau familie doktor monsieur madame \
         mme mlle sr sra srta señor señora señorita senhor senhora signor signora sig dott meneer \
         mevrouw dhr mevr pani",
    ),
    introductions: WordSet::new(
        "+heiße +heisse name+is name+ist m+appelle me+llamo mi+chiamo me+chamo ik+heet",
    ),
    given_names: WordSet::new(
        "alex amber anna anne autumn basil ben bill bob brook buck bud carol chase chip chuck \
         cliff crystal daisy dale dawn dean drew earl ella emma ernst eva faith felix fern finn \
         frank gene ginger grace grant hanna hannah hans hazel heather heide holly hope hunter iris \
         ivy jack jade jasmine jens jonas joy julia kai kitty klaus lara laura lea lena leo leon \
         lily lina lisa lucy lukas mark mason matt max melody mia mike miles nick nina noah olive \
         otto pat pearl penny poppy ray reed rich rob robin rosa rose ruby sandy sara sarah sky \
         sofia sophie sue summer tim tina tom uwe violet wade will willow wolf",
    ),
    surnames: WordSet::new(
        "bach bauer baum becker berg braun engel fischer fuchs graf groß hahn jäger jung kaiser \
         keller klein koch könig kraft krause kurz lang meier müller richter schäfer schmidt \
         schneider schwarz sommer stein vogel wagner weber weiß winter wolf",
    ),
    roles: WordSet::new(
        "admin agent assistant bot chairman chef client customer dad doktor dr gast guest host \
         kollege kollegin kunde kundin lehrer lehrerin mama me minister mom mum other papa \
         president prime prof professor präsident präsidentin secretary speaker support system team \
         user you",
    ),
    verb_successors: WordSet::new(
        "i you u he she it we they this that these those there the a an my your his her our their \
         me us them so not to do be all everything everyone anyone someone",
    ),
    respelling_languages: WordSet::new("az lt lv sq sr tk uz"),
});

/// Whether the lowercase `word` is a frequent given name or a title such as "dr".
pub fn is_name_or_title(word: &str) -> bool {
    LISTS.given_names.contains(word) || LISTS.titles.contains(word)
}

/// Finds the names that a translation must keep.
pub struct NameFinder {
    lexicon: Option<&'static Lexicon>,
    /// The lowercase words of the participants' names.
    participants: HashSet<String>,
}

impl NameFinder {
    /// Returns `None` if the language `to` does not keep the spelling of names.
    pub fn new(participants: &[&str], [from, to]: [Language; 2]) -> Option<Self> {
        let words = participants.iter().flat_map(|name| name.split_whitespace());
        let participants = words.map(str::to_lowercase).collect();
        let finder = Self { lexicon: Lexicon::for_language(from), participants };
        (!LISTS.respelling_languages.contains(to.primary().as_str())).then_some(finder)
    }

    /// Returns the sorted, disjoint ranges of the names in the sentence at `bounds` of `text`.
    pub fn find_names(&self, text: &str, bounds: Range<usize>) -> Vec<Range<usize>> {
        let sentence = &text[bounds.clone()];
        let ranges = Vec::from_iter(find_word_ranges(sentence));
        let words = Vec::from_iter(split_words(sentence).map(str::to_lowercase));
        let capitalizes_nouns = self.lexicon.is_some_and(|lexicon| lexicon.noun_cues.is_some());
        let mut names: Vec<Range<usize>> = Vec::new();
        let mut expects_surname = false;
        for (index, (range, word)) in ranges.iter().zip(&words).enumerate() {
            let previous_end = index.checked_sub(1).map_or(0, |previous| ranges[previous].end);
            let separator = &sentence[previous_end..range.start];
            if !is_capitalized_latin(&sentence[range.clone()])
                || LISTS.roles.contains(word)
                || LISTS.titles.contains(word)
            {
                continue;
            }
            let preceding = &words[..index];
            if let Some(last) = names.last_mut().filter(|last| last.end == previous_end)
                && (separator == "-" && !capitalizes_nouns
                    || separator == " "
                        && (expects_surname || self.is_known_surname(word))
                        && !self.is_common_word(word))
            {
                (last.end, expects_surname) = (range.end, false);
                continue;
            }
            let is_introduced =
                matches!(separator, " " | ". " | ".") && self.introduces_name(preceding);
            let is_given_name = LISTS.given_names.contains(word)
                && self.lexicon.is_some_and(|lexicon| matches!(lexicon.code, "en" | "de"));
            let continues_title = !capitalizes_nouns
                && index > 1
                && separator == " "
                && is_capitalized_latin(&sentence[ranges[index - 1].clone()]);
            let is_known = self.participants.contains(word)
                || is_given_name && !continues_title && (index > 0 || !self.is_common_word(word));
            let is_verb = index == 0
                && sentence[range.end..].starts_with(' ')
                && words.get(1).is_some_and(|next| {
                    LISTS.verb_successors.contains(next)
                        || sentence.ends_with('?') && self.is_common_word(word)
                });
            let is_street =
                !self.is_common_word(word) && is_street_name(word, &sentence[range.end..]);
            if is_introduced || is_street || is_known && !is_verb && !self.precedes_noun(preceding)
            {
                names.push(range.clone());
                // Where nouns are capitalized, the word after a name is usually an object.
                expects_surname = is_given_name && (is_introduced || !capitalizes_nouns);
            }
        }
        names.iter().map(|name| bounds.start + name.start..bounds.start + name.end).collect()
    }

    /// Whether the lowercase `words` end in a title or an introduction.
    fn introduces_name(&self, words: &[String]) -> bool {
        let [before @ .., last] = words else { return false };
        let is_introduction =
            |first: &str| LISTS.introductions.contains(&format!("{first}+{last}"));
        LISTS.titles.contains(last) && !self.precedes_noun(before)
            || is_introduction("")
            || before.last().is_some_and(|first| is_introduction(first))
    }

    /// Whether `words` end in a determiner and an optional inflected adjective, so that the next
    /// word is a common noun: "meiner Frau", "eine rote Rose".
    fn precedes_noun(&self, words: &[String]) -> bool {
        let is_adjective = |word: &str| !self.is_common_word(word) && word.ends_with('e');
        self.ends_in_determiner(words)
            || matches!(words, [rest @ .., word] if is_adjective(word) && self.ends_in_determiner(rest))
    }

    fn ends_in_determiner(&self, words: &[String]) -> bool {
        self.lexicon.zip(words.last()).is_some_and(|(lexicon, word)| {
            lexicon.articles.contains(word)
                || lexicon.noun_cues.as_ref().is_some_and(|cues| cues.determiners.contains(word))
        })
    }

    fn is_known_surname(&self, word: &str) -> bool {
        LISTS.surnames.contains(word) || self.participants.contains(word)
    }

    fn is_common_word(&self, word: &str) -> bool {
        self.lexicon.is_some_and(|lexicon| lexicon.common_words.contains(word))
            && !LISTS.surnames.contains(word)
    }
}

/// Whether `word`, in lowercase, is or starts the name of a street. `next` is the text after it.
fn is_street_name(word: &str, next: &str) -> bool {
    let name =
        ["straße", "strasse", "gasse", "allee"].iter().find_map(|kind| word.strip_suffix(kind));
    name.is_some_and(|name| {
        !["", "einbahn", "land", "milch", "neben", "sack", "seiten"].contains(&name)
    }) || [" Street", " Road", " Avenue", " Lane"].iter().any(|kind| next.starts_with(kind))
}

fn is_capitalized_latin(word: &str) -> bool {
    word.starts_with(char::is_uppercase)
        && word.ends_with(char::is_lowercase)
        && word.chars().all(is_latin_letter)
}

/// Whether `translation` has each word of `name`, with any inflection, or is in a script into
/// which names are transliterated.
pub fn retains_name(translation: &str, name: &str) -> bool {
    /// The longest case suffix or possessive suffix, in characters.
    const MAX_SUFFIX_LENGTH: usize = 5;
    let latin_count = translation.matches(is_latin_letter).count();
    let has_word = |word: &str| {
        // Inflection replaces a final vowel, as in Polish "Annę".
        let stem = word.strip_suffix(['a', 'e', 'o']).unwrap_or(word);
        let mut suffixes = split_words(translation).filter_map(|other| other.strip_prefix(stem));
        suffixes.any(|suffix| suffix.chars().count() <= MAX_SUFFIX_LENGTH)
    };
    2 * latin_count < translation.matches(char::is_alphabetic).count()
        || split_words(name).all(has_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_names_uses_titles_introductions_and_participants() {
        let cases: [(&str, &str, &[&str]); 12] = [
            ("de", "Die Gartenstraße ist eine Einbahnstraße.", &["Gartenstraße"]),
            ("en", "The Anne Frank Museum is not on Baker Street.", &["Baker"]),
            ("de", "Herr Vogel hat Frau Dr. Sommer Blumen gebracht.", &["Vogel", "Sommer"]),
            ("de", "Ich habe meiner Frau Blumen und eine Rose gekauft.", &[]),
            ("de", "Ich heiße Anna Licht und gebe Mia Geld.", &["Anna Licht", "Mia"]),
            ("de", "Der Kunde fragt Zeno nach Tom Koch.", &["Zeno", "Tom Koch"]),
            ("en", "I saw Rose and Hope on Monday in Munich.", &["Rose", "Hope"]),
            ("en", "Mr. Brown thanks Mr. President.", &["Brown"]),
            ("en", "Will is coming too.", &["Will"]),
            ("en", "Will you come?", &[]),
            ("en", "Will Tom come?", &["Tom"]),
            ("fr", "Madame Boulanger est là.", &["Boulanger"]),
        ];
        for (from, sentence, expected) in cases {
            let languages = [from, "es"].map(|code| code.parse().unwrap());
            let finder = NameFinder::new(&["Will", "zeno", "Kunde"], languages).unwrap();
            let names = finder
                .find_names(sentence, 0..sentence.len())
                .into_iter()
                .map(|range| &sentence[range]);
            assert_eq!(Vec::from_iter(names), expected, "{sentence}");
        }
    }

    #[test]
    fn inflected_or_transliterated_name_is_retained() {
        assert!(retains_name("Widzę Annę Brown.", "Anna Brown"));
        assert!(retains_name("Я вижу Анну Браун.", "Anna Brown"));
        assert!(!retains_name("Ich sehe Anna Braun.", "Anna Brown"));
    }
}
