//! Finds the antecedent nouns and the pronoun slots of one sentence pair.

use std::ops::Range;

use sidetalk::Register;
use sidetalk_eval::corpus::Turn;

use super::grammar::{
    AUXILIARIES, BEFORE_NOUNS_ONLY, COPULAS, Case, ENGLISH_ATTRIBUTES, ENGLISH_DEFINITE,
    ENGLISH_DETERMINERS, GERMAN_ATTRIBUTES, GERMAN_DEFINITE, Gender, IMPERSONAL_CUES, NOT_AFTER_IT,
    OTHER_PRONOUNS, PARTICLES, PREPOSITIONS, PRONOUNS,
};
use super::nouns::{Noun, NounPhrase, Nouns, find_noun_phrases};
use crate::augmentation::words::{Word, capitalize_first, detect_turn_register, split_words};

/// The highest word index within a German clause at which a pronoun can replace a noun phrase.
const MAX_PRONOUN_INDEX: usize = 2;

/// An English sentence with its German translation.
pub struct Sentence<'a> {
    /// The source is English and the target is German.
    pub turn: &'a Turn,
    pub english: Vec<Word<'a>>,
    pub german: Vec<Word<'a>>,
    pub register: Option<Register>,
}

/// An occurrence of a noun in a sentence.
#[derive(Clone, Copy)]
pub struct Mention<'a> {
    pub noun: &'a str,
    pub gender: Gender,
    /// Whether the noun is a subject or an object, the usual antecedents of a pronoun.
    pub is_prominent: bool,
}

/// A sentence pair with `slots`, the byte ranges for "it" and for its German pronoun.
pub struct Template<'a> {
    pub sentence: &'a Sentence<'a>,
    /// The noun that the slot originally contained, if any.
    pub noun: Option<&'a str>,
    slots: [Range<usize>; 2],
    case: Case,
}

impl<'a> Sentence<'a> {
    pub fn new(turn: &'a Turn) -> Self {
        let (english, german) = (split_words(&turn.source), split_words(&turn.target));
        Self { turn, english, german, register: detect_turn_register(turn) }
    }

    pub fn has_pronoun(&self) -> bool {
        contains_any(&self.english, "it its")
    }

    pub fn find_mentions(&self, nouns: &Nouns) -> Vec<Mention<'a>> {
        let build_mention = |phrase: NounPhrase| {
            let noun = self.german[phrase.noun].text;
            let gender = nouns.get(noun)?.gender;
            Some(Mention { noun, gender, is_prominent: self.is_prominent(phrase) })
        };
        find_noun_phrases(&self.german).filter_map(build_mention).collect()
    }

    /// Whether the sentence's "it" is impersonal or refers to a noun in the same sentence.
    pub fn is_self_contained(&self, nouns: &Nouns) -> bool {
        let Some(it_index) = self.english.iter().position(|word| word.is_in("it")) else {
            return false;
        };
        let (preceding, following) = (&self.english[..it_index], &self.english[it_index + 1..]);
        let has_predicate_noun = matches!(following, [verb, next, ..]
            if verb.is_in(COPULAS) && next.is_in(ENGLISH_DETERMINERS));
        let is_subject = self.infer_english_case(it_index, it_index) == Case::Nominative;
        let has_infinitive = is_subject && contains_any(following, "to");
        let is_impersonal =
            has_predicate_noun || has_infinitive || contains_any(&self.english, IMPERSONAL_CUES);
        let mentions = self.find_mentions(nouns);
        let mut translations = mentions.iter().map(|mention| &nouns[mention.noun].english);
        let follows_noun = translations.any(|noun| preceding.iter().any(|word| word.text == noun));
        follows_noun || is_impersonal && self.find_pronoun_template().is_none()
    }

    /// Returns a template for the anaphoric pronoun, or for each replaceable noun phrase.
    pub fn find_templates(&'a self, nouns: &Nouns) -> Vec<Template<'a>> {
        if self.has_pronoun() {
            let template = self.find_pronoun_template();
            return Vec::from_iter(template.filter(|_| self.find_mentions(nouns).is_empty()));
        }
        let phrases = find_noun_phrases(&self.german);
        phrases.filter_map(|phrase| self.find_noun_template(phrase, nouns)).collect()
    }

    /// Returns a template if the sentence has exactly one "it", translated as "er", "ihn" or "sie".
    fn find_pronoun_template(&'a self) -> Option<Template<'a>> {
        let it_index = find_unique_word(&self.english, |word| word.is_in("it"))?;
        let (gender, index) =
            [Gender::Masculine, Gender::Feminine].into_iter().find_map(|gender| {
                let forms = PRONOUNS[gender as usize].join(" ");
                let index = find_unique_word(&self.german, |word| word.is_in(&forms))?;
                let is_ambiguous = contains_any(&self.english, OTHER_PRONOUNS[gender as usize]);
                (!is_ambiguous).then_some((gender, index))
            })?;
        let (pronoun, case) = (self.german[index], self.infer_english_case(it_index, it_index));
        let is_polite = index > 0 && pronoun.is_capitalized();
        let agrees = pronoun.is_in(PRONOUNS[gender as usize][case as usize]);
        let has_es = contains_any(&self.german, "es das");
        let slots = [self.english[it_index].range(), pronoun.range()];
        let template = Template { sentence: self, noun: None, slots, case };
        (agrees && !is_polite && !has_es).then_some(template)
    }

    /// Returns a template if `phrase` is a definite subject or object, complete in both languages.
    fn find_noun_template(&'a self, phrase: NounPhrase, nouns: &Nouns) -> Option<Template<'a>> {
        let (english, german) = (&self.english, &self.german);
        let (&Noun { gender, english: ref translation }, noun) =
            (nouns.get(german[phrase.noun].text)?, german[phrase.noun]);
        let last = find_unique_word(english, |word| word.text == translation)?;
        let is_definite = |&index: &usize| english[index].is_in(ENGLISH_DEFINITE);
        let first = (last.saturating_sub(2)..last).rev().find(is_definite)?;
        let case = self.infer_english_case(first, last);
        let slots = [
            english[first].start..english[last].range().end,
            german[phrase.determiner].start..noun.range().end,
        ];

        let clause = split_words(self.turn.target[..slots[1].start].rsplit(',').next()?);
        let is_complete_phrase = |text: &str, slot: &Range<usize>| {
            !text[slot.end..].starts_with(['-', '\'', '’']) && !text[slot.clone()].contains(',')
        };
        let is_none_of = |word: Option<&Word>, list| word.is_none_or(|word| !word.is_in(list));
        // In "This is the lamp", the noun is neither subject nor object.
        let is_predicate = first >= 2
            && english[first - 1].is_in(COPULAS)
            && !english[first - 2].is_in("where how why when what");
        let determiners = GERMAN_DEFINITE[gender as usize][case as usize];
        let is_replaceable = german[phrase.determiner].is_in(determiners)
            && self.is_prominent(phrase)
            && clause.len() <= MAX_PRONOUN_INDEX
            && is_none_of(clause.last(), BEFORE_NOUNS_ONLY)
            && is_none_of(german.get(phrase.noun + 1), GERMAN_ATTRIBUTES)
            && is_none_of(english.get(last + 1), ENGLISH_ATTRIBUTES)
            && is_none_of(english[..first].last(), PARTICLES)
            && (first > 0 || english.get(last + 1).is_some_and(|word| !word.is_in(NOT_AFTER_IT)))
            // With an adjective on only one side, the noun on the other side is a compound.
            && last - first == phrase.noun - phrase.determiner
            && !is_predicate
            && is_complete_phrase(&self.turn.source, &slots[0])
            && is_complete_phrase(&self.turn.target, &slots[1]);
        is_replaceable.then_some(Template { sentence: self, noun: Some(noun.text), slots, case })
    }

    /// Infers the case of the English words `first..=last` from the adjacent words.
    fn infer_english_case(&self, first: usize, last: usize) -> Case {
        let is_auxiliary =
            |index: usize| self.english.get(index).is_some_and(|word| word.is_in(AUXILIARIES));
        let starts_clause =
            first == 0 || self.english[first - 1].is_in("if when because but until");
        let is_inverted_subject = || {
            is_auxiliary(first - 1)
                && !self.english[first - 1].is_in("has had")
                && self.turn.source.ends_with('?')
        };
        if starts_clause || is_auxiliary(last + 1) || is_inverted_subject() {
            Case::Nominative
        } else {
            Case::Accusative
        }
    }

    fn is_prominent(&self, phrase: NounPhrase) -> bool {
        let (determiner, preceding) =
            (self.german[phrase.determiner], self.german[..phrase.determiner].last());
        let is_genitive = determiner.is_in("des eines")
            || phrase.determiner > 1
                && determiner.is_in("der einer")
                && preceding.is_some_and(|word| word.is_capitalized());
        !is_genitive
            && !determiner.is_in(PREPOSITIONS)
            && preceding.is_none_or(|word| !word.is_in(PREPOSITIONS))
    }
}

impl Template<'_> {
    /// Inserts the pronouns for `gender`. With `use_contraction`, "it is" becomes "it's".
    pub fn fill_slot(&self, gender: Gender, use_contraction: bool) -> Turn {
        let mut turn = self.sentence.turn.clone();
        let pronouns = ["it", PRONOUNS[gender as usize][self.case as usize]];
        let texts = [&mut turn.source, &mut turn.target];
        for ((text, slot), pronoun) in texts.into_iter().zip(&self.slots).zip(pronouns) {
            let preceding = text[..slot.start].trim_end().chars().next_back();
            let is_initial = preceding.is_none_or(|character| ".?!\"„“".contains(character));
            let pronoun = if is_initial { capitalize_first(pronoun) } else { pronoun.to_owned() };
            text.replace_range(slot.clone(), &pronoun);
        }
        if use_contraction {
            turn.source = turn.source.replace("It is ", "It's ").replace(" it is ", " it's ");
        }
        turn
    }
}

fn contains_any(words: &[Word], list: &str) -> bool {
    words.iter().any(|word| word.is_in(list))
}

/// Returns the index of the only word that `matches`, or `None` if none or several do.
fn find_unique_word(words: &[Word], matches: impl Fn(&Word) -> bool) -> Option<usize> {
    let first = words.iter().position(&matches)?;
    (!words[first + 1..].iter().any(matches)).then_some(first)
}
