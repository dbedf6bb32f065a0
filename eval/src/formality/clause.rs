//! Segmentation of German text into clauses of replaceable words.

/// Conjunctions and interjections that may precede the first constituent of a clause.
const DISCOURSE_PARTICLES: &str =
    "aber also bitte denn doch gut ja klar nun oder ok okay super toll und";

/// The words between two punctuation marks.
pub struct Clause {
    pub words: Vec<Word>,
    pub starts_sentence: bool,
}

pub struct Word {
    pub text: String,
    /// The original word in lowercase. Replacing `text` does not change it.
    pub lowercase: String,
    /// The characters between this word and the next.
    separator: String,
}

/// Whether the space-separated `list` contains `word`.
pub fn is_listed_in(word: &str, list: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}

/// Returns the characters before the first word, and the clauses of `text`.
pub fn parse_clauses(text: &str) -> (&str, Vec<Clause>) {
    let is_separator = |character: char| !character.is_alphanumeric();
    let mut rest = text.trim_start_matches(is_separator);
    let prefix = &text[..text.len() - rest.len()];
    let mut clauses = vec![Clause { words: Vec::new(), starts_sentence: true }];
    while let Some(clause) = clauses.last_mut().filter(|_| !rest.is_empty()) {
        let (word, after) = rest.split_at(rest.find(is_separator).unwrap_or(rest.len()));
        rest = after.trim_start_matches(is_separator);
        let separator = &after[..after.len() - rest.len()];
        clause.words.push(Word {
            text: word.into(),
            lowercase: word.to_lowercase(),
            separator: separator.into(),
        });
        // Punctuation inside a number, as in "8:30" and "4,50", is not a clause boundary.
        let is_inside_number = separator.len() == 1 && rest.starts_with(char::is_numeric);
        if !is_inside_number
            && (separator.contains(['.', '?', '!', ':', ',', ';', '–']) || separator == " - ")
        {
            let starts_sentence = separator.contains(['.', '?', '!', ':']);
            clauses.push(Clause { words: Vec::new(), starts_sentence });
        }
    }
    (prefix, clauses)
}

/// The inverse of [`parse_clauses`].
pub fn join_clauses(prefix: &str, clauses: &[Clause]) -> String {
    let words = clauses.iter().flat_map(|clause| &clause.words);
    [prefix].into_iter().chain(words.flat_map(|word| [&*word.text, &word.separator])).collect()
}

impl Word {
    pub fn is_listed_in(&self, list: &str) -> bool {
        is_listed_in(&self.lowercase, list)
    }

    pub fn is_capitalized(&self) -> bool {
        self.text.starts_with(char::is_uppercase)
    }

    /// Replaces the word with the lowercase `text`, capitalized if `capitalize`.
    pub fn replace_text(&mut self, text: &str, capitalize: bool) {
        let (first, rest) = text.split_at(text.ceil_char_boundary(1));
        self.text = if capitalize { first.to_uppercase() + rest } else { text.to_owned() };
    }

    pub fn replace_keeping_case(&mut self, text: &str) {
        self.replace_text(text, self.is_capitalized());
    }
}

impl Clause {
    pub fn is_sentence_initial(&self, index: usize) -> bool {
        index == 0 && self.starts_sentence
    }

    /// Whether the word at `index` is first in its clause or follows a discourse particle.
    pub fn is_clause_initial(&self, index: usize) -> bool {
        self.words[..index].last().is_none_or(|word| word.is_listed_in(DISCOURSE_PARTICLES))
    }

    /// Whether the capitalization of the word at `index` is consistent with a verb.
    pub fn may_be_verb(&self, index: usize) -> bool {
        !self.words[index].is_capitalized() || self.is_clause_initial(index)
    }

    pub fn follows_any_of(&self, index: usize, list: &str) -> bool {
        self.words[..index].last().is_some_and(|word| word.is_listed_in(list))
    }

    pub fn is_question(&self) -> bool {
        self.words.last().is_some_and(|word| word.separator.contains('?'))
    }

    /// Removes the word at `index`, which must be greater than 0.
    pub fn remove_word(&mut self, index: usize) {
        self.words[index].text.clear();
        self.words[index - 1].separator.clear();
    }
}
