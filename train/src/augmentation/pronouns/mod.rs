//! English-German dialogues in which the translation of "it" depends on the context.
//!
//! All text comes from the corpus. One sentence mentions a noun. In a second, the template, a noun
//! phrase or pronoun is replaced with "it" and the German pronoun for that noun's gender. Genders
//! are sampled uniformly, so that no pronoun is a better guess than another.

mod grammar;
mod nouns;
mod sentence;

use std::collections::HashMap;

use fastrand::Rng;
use sidetalk_eval::corpus::{Dialogue, Turn};

use self::grammar::{CONJUNCTIONS, GENDERS, Gender};
use self::sentence::{Mention, Sentence, Template};
use super::words::{Word, lowercase_first, split_words};

const DIALOGUES_PER_TEMPLATE: usize = 4;
/// Prevents the most frequent nouns from dominating the data.
const MAX_MENTIONS_PER_NOUN: usize = 40;
/// The maximum length of a filler sentence between a noun and its pronoun.
const MAX_FILLER_WORDS: usize = 6;

/// The sentences of a corpus, grouped by their role in a dialogue.
#[derive(Default)]
struct SentencePool<'a> {
    /// Sentences with a candidate antecedent noun, indexed by its gender.
    antecedents: [Vec<(&'a Sentence<'a>, &'a str)>; 3],
    templates: Vec<Template<'a>>,
    /// For each noun, the indices of the `templates` whose slot contained it.
    templates_by_noun: HashMap<&'a str, Vec<usize>>,
    /// Sentences whose "it" does not refer to the previous sentence.
    self_contained: Vec<&'a Sentence<'a>>,
    /// Short sentences without a noun phrase.
    fillers: Vec<&'a Sentence<'a>>,
}

/// Whether the English side of `turn` contains "it".
pub fn has_pronoun(turn: &Turn) -> bool {
    let english = "en".parse().ok().and_then(|english| turn.get_text_in(english));
    english.is_some_and(|text| split_words(text).iter().any(|word| word.is_in("it")))
}

/// Generates English-to-German dialogues from the English-German `turns`.
pub fn generate_dialogues(turns: &[&Turn], rng: &mut Rng) -> Vec<Dialogue> {
    let mut turns = Vec::from_iter(turns.iter().filter_map(|&turn| {
        match [turn.from.primary().as_str(), turn.to.primary().as_str()] {
            ["en", "de"] => Some(turn.clone()),
            ["de", "en"] => Some(turn.clone().into_reversed()),
            _ => None,
        }
    }));
    rng.shuffle(&mut turns);
    let sentences: Vec<_> = turns.iter().map(Sentence::new).collect();
    let pool = SentencePool::new(&sentences, rng);
    let attempts = 0..DIALOGUES_PER_TEMPLATE * pool.templates.len();
    attempts.filter_map(|_| pool.sample_dialogue(rng)).map(|turns| Dialogue { turns }).collect()
}

impl<'a> SentencePool<'a> {
    fn new(sentences: &'a [Sentence<'a>], rng: &mut Rng) -> Self {
        let pairs = sentences.iter().map(|sentence| [&*sentence.english, &sentence.german]);
        let nouns = nouns::infer_nouns(pairs);
        let (mut pool, mut mention_counts) = (Self::default(), HashMap::<&str, usize>::new());
        for sentence in sentences {
            if sentence.is_self_contained(&nouns) {
                pool.self_contained.push(sentence);
                continue;
            }
            for template in sentence.find_templates(&nouns) {
                if let Some(noun) = template.noun {
                    pool.templates_by_noun.entry(noun).or_default().push(pool.templates.len());
                }
                pool.templates.push(template);
            }
            if sentence.has_pronoun() {
                continue;
            }
            let is_noun = |word: &Word| word.is_capitalized() && !word.is_in("sie ihnen");
            let mention = sample_mention(sentence.find_mentions(&nouns), rng);
            if let Some(Mention { noun, gender, .. }) = mention {
                let count = mention_counts.entry(noun).or_default();
                *count += 1;
                if *count <= MAX_MENTIONS_PER_NOUN {
                    pool.antecedents[gender as usize].push((sentence, noun));
                }
            } else if sentence.german.len() <= MAX_FILLER_WORDS
                && !sentence.german.iter().skip(1).any(is_noun)
            {
                pool.fillers.push(sentence);
            }
        }
        pool
    }

    /// Samples one dialogue. Returns `None` if the sampled sentences conflict in register.
    fn sample_dialogue(&self, rng: &mut Rng) -> Option<Vec<Turn>> {
        let gender = rng.choice(GENDERS)?;
        let &(first, noun) = rng.choice(&self.antecedents[gender as usize])?;
        // A template that had the same noun is coherent; others show that only gender matters.
        let indices = self.templates_by_noun.get(noun).filter(|_| rng.bool());
        let same_noun = indices.and_then(|indices| rng.choice(indices));
        let template = same_noun
            .map(|&index| &self.templates[index])
            .filter(|template| template.sentence.turn != first.turn)
            .or_else(|| rng.choice(&self.templates))?;
        let (other, second) = (self.sample_antecedent(rng)?, template.sentence);
        let last = template.fill_slot(gender, rng.bool());

        let (sentences, turns) = match (rng.u8(..100), conjoin_sentences(first.turn, &last, rng)) {
            (0..14, _) => {
                let last = *rng.choice(&self.self_contained)?;
                ([first, last, last], vec![first.turn.clone(), last.turn.clone()])
            }
            (14..26, _) => {
                let previous = rng.choice(&self.templates)?;
                let previous_turn = previous.fill_slot(gender, rng.bool());
                ([previous.sentence, second, second], vec![previous_turn, last])
            }
            (26..34, _) => {
                let filler = *rng.choice(&self.fillers)?;
                ([first, filler, second], vec![first.turn.clone(), filler.turn.clone(), last])
            }
            (34..40, _) => {
                ([other, first, second], vec![other.turn.clone(), first.turn.clone(), last])
            }
            (40..62, Some(joined)) => ([other, first, second], vec![other.turn.clone(), joined]),
            _ => ([first, second, second], vec![first.turn.clone(), last]),
        };
        let mut registers = sentences.into_iter().filter_map(|sentence| sentence.register);
        let register = registers.next();
        registers.all(|other| Some(other) == register).then_some(turns)
    }

    fn sample_antecedent(&self, rng: &mut Rng) -> Option<&'a Sentence<'a>> {
        let gender: Gender = rng.choice(GENDERS)?;
        rng.choice(&self.antecedents[gender as usize]).map(|&(sentence, _)| sentence)
    }
}

/// Samples a mention, preferring subjects and objects.
fn sample_mention<'a>(mut mentions: Vec<Mention<'a>>, rng: &mut Rng) -> Option<Mention<'a>> {
    rng.shuffle(&mut mentions);
    mentions.into_iter().max_by_key(|mention| mention.is_prominent)
}

/// Joins two statements with a conjunction, if `second` starts with a pronoun, whose first letter
/// can safely be lowercased.
fn conjoin_sentences(first: &Turn, second: &Turn, rng: &mut Rng) -> Option<Turn> {
    let starts_with_any =
        |text: &str, list| split_words(text).first().is_some_and(|word| word.is_in(list));
    if !starts_with_any(&second.source, "i it we he she")
        || !starts_with_any(&second.target, "ich wir er sie es")
    {
        return None;
    }
    let [english, german] = rng.choice(CONJUNCTIONS)?;
    let is_i = starts_with_any(&second.source, "i");
    let source = if is_i { second.source.clone() } else { lowercase_first(&second.source) };
    let target = lowercase_first(&second.target);
    Some(Turn {
        source: format!("{}, {english} {source}", first.source.strip_suffix('.')?),
        target: format!("{}, {german} {target}", first.target.strip_suffix('.')?),
        ..second.clone()
    })
}
