//! Rule-based conversion of German between the formal (Sie) and informal (du) registers.

use sidetalk::Register;

use super::clause::{Clause, join_clauses, parse_clauses};
use super::verbs;

const POSSESSIVE_ENDINGS: [&str; 6] = ["", "e", "em", "en", "er", "es"];
const ACCUSATIVE_PREPOSITIONS: &str = "an auf durch für fuer gegen ohne über um";
/// Other subjects, and verb forms that agree with neither Sie nor du. A later "Sie" is an object.
const OTHER_SUBJECT_CUES: &str = "ich wir er man darf hat kann könnte muss soll sollte wird würde";
/// Words that start a verb-final subordinate clause.
const SUBORDINATORS: &str = "als bevor bis da damit dass falls nachdem ob obwohl sobald sofern \
    solange wann warum was weil welche welchem welchen welcher welches wem wen wenn wie wieviel wo \
    wofür woher wohin womit wonach woran worauf während";
/// These start a subordinate clause if a pronoun follows directly, and are articles otherwise.
const RELATIVE_PRONOUNS: &str = "das dem den denen der die";
/// Words that indicate that "sich" in the same clause is dative.
const DATIVE_CUES: &str = "anschauen ansehen anhören aussuchen gedanken leisten merken sicher \
    sorgen überlegen vorstellen vorgestellt wünschen zeit";

/// English words that indicate a question or a condition when they precede "you".
const INVERSION_CUES: &str = "are did do have if until when would";

/// Features of the English text that disambiguate the German pronouns.
#[derive(Clone, Copy)]
struct EnglishCues {
    has_second_person: bool,
    /// The text has a pronoun that can be translated as "sie" or "ihr".
    has_third_person: bool,
    /// One such pronoun is a subject or possessive, so it can be sentence-initial in German.
    has_third_person_subject: bool,
    /// The text has a question or a condition, which has verb-first order in German.
    has_inversion: bool,
}

impl EnglishCues {
    fn new(text: &str) -> Self {
        let words =
            Vec::from_iter(parse_clauses(text).1.into_iter().flat_map(|clause| clause.words));
        let contains_any = |list| words.iter().any(|word| word.is_listed_in(list));
        let mut pairs = words.windows(2);
        Self {
            has_second_person: contains_any("you your yours"),
            has_third_person: contains_any("they them their she her it its these those"),
            has_third_person_subject: contains_any("they their she her"),
            has_inversion: pairs
                .any(|pair| pair[0].is_listed_in(INVERSION_CUES) && pair[1].is_listed_in("you")),
        }
    }

    /// Whether the word at `index` is a form of the formal pronoun "Sie".
    fn is_formal_pronoun(self, clause: &Clause, index: usize) -> bool {
        let word = &clause.words[index];
        let is_second_person = match word.is_capitalized() {
            true if clause.is_sentence_initial(index) => {
                self.has_second_person && !self.has_third_person_subject
            }
            true => self.has_second_person || !self.has_third_person_subject,
            false => self.has_second_person && !self.has_third_person,
        };
        let is_possessive = strip_possessive(&word.lowercase, "ihr").is_some();
        is_second_person && (is_possessive || word.is_listed_in("sie ihnen"))
    }
}

fn strip_possessive<'a>(word: &'a str, possessive: &str) -> Option<&'a str> {
    word.strip_prefix(possessive).filter(|ending| POSSESSIVE_ENDINGS.contains(ending))
}

/// Returns the distinct registers of the pronouns in `german`. Its translation `english`
/// distinguishes formal "Sie" from third-person "sie".
pub fn detect_registers(german: &str, english: &str) -> Vec<Register> {
    let (english, mut registers) = (EnglishCues::new(english), Vec::new());
    for clause in parse_clauses(german).1 {
        for (index, word) in clause.words.iter().enumerate() {
            let is_possessive = strip_possessive(&word.lowercase, "dein").is_some();
            let register = match is_possessive || word.is_listed_in("du dich dir") {
                true => Some(Register::Informal),
                false => english.is_formal_pronoun(&clause, index).then_some(Register::Formal),
            };
            registers.extend(register.filter(|register| !registers.contains(register)));
        }
    }
    registers
}

/// Converts the second-person pronouns of `german`, and the verbs that agree with them, to
/// `register`.
///
/// ```
/// use sidetalk::Register;
/// use sidetalk_eval::formality::rewrite_register;
///
/// let german = "Sagen Sie mir, wann Sie abfahren.";
/// let informal = rewrite_register(german, "Tell me when you leave.", Register::Informal);
/// assert_eq!(informal, "Sag mir, wann du abfährst.");
/// ```
pub fn rewrite_register(german: &str, english: &str, register: Register) -> String {
    let (prefix, mut clauses) = parse_clauses(german);
    let english = EnglishCues::new(english);
    for clause in &mut clauses {
        match register {
            Register::Informal => rewrite_to_informal(clause, english),
            Register::Formal => rewrite_to_formal(clause),
        }
    }
    join_clauses(prefix, &clauses)
}

fn rewrite_to_informal(clause: &mut Clause, english: EnglishCues) {
    let is_dative = clause.words.iter().any(|word| word.is_listed_in(DATIVE_CUES));
    let mut has_subject = false;
    for index in 0..clause.words.len() {
        let word = clause.words[index].lowercase.clone();
        let is_object = clause.follows_any_of(index, ACCUSATIVE_PREPOSITIONS);
        let pronoun = match &*word {
            "sich" if has_subject && is_dative && !is_object => "dir".to_owned(),
            "sich" if has_subject => "dich".to_owned(),
            _ if !english.is_formal_pronoun(clause, index) => continue,
            "ihnen" => "dir".to_owned(),
            "sie" if is_object => "dich".to_owned(),
            "sie" => match find_agreeing_verb(clause, index, verbs::conjugate_informal) {
                Some((verb, form)) => {
                    has_subject = true;
                    let imperative =
                        convert_imperative(clause, verb, english).filter(|_| verb < index);
                    clause.words[verb].replace_keeping_case(imperative.as_ref().unwrap_or(&form));
                    if imperative.is_some() {
                        clause.remove_word(index);
                        continue;
                    }
                    "du".to_owned()
                }
                None => "dich".to_owned(),
            },
            _ => word.replacen("ihr", "dein", 1),
        };
        let capitalize = clause.is_sentence_initial(index) && clause.words[index].is_capitalized();
        clause.words[index].replace_text(&pronoun, capitalize);
    }
}

/// Returns the informal imperative if the word at index `verb` and the following "Sie" are one.
fn convert_imperative(clause: &Clause, verb: usize, english: EnglishCues) -> Option<String> {
    let word = &clause.words[verb].lowercase;
    let is_imperative = clause.follows_any_of(verb, "bitte")
        || word == "lassen"
        || !clause.is_question() && (verbs::is_request(word) || !english.has_inversion);
    verbs::conjugate_imperative(word).filter(|_| is_imperative && clause.is_clause_initial(verb))
}

fn rewrite_to_formal(clause: &mut Clause) {
    let mut has_subject = false;
    for index in 0..clause.words.len() {
        let word = clause.words[index].lowercase.clone();
        let pronoun = match &*word {
            "du" => {
                has_subject = true;
                let agreement = find_agreeing_verb(clause, index, verbs::conjugate_formal);
                if let Some((verb, form)) = agreement {
                    clause.words[verb].replace_keeping_case(&form);
                }
                "Sie".to_owned()
            }
            "dich" | "dir" if has_subject => "sich".to_owned(),
            "dich" => "Sie".to_owned(),
            "dir" => "Ihnen".to_owned(),
            _ if strip_possessive(&word, "dein").is_some() => word.replacen("dein", "Ihr", 1),
            _ => {
                let has_first_person = clause.words.iter().any(|word| word.is_listed_in("ich"));
                let may_be_imperative = clause.is_clause_initial(index) && !has_first_person;
                if may_be_imperative && let Some(verb) = verbs::find_formal_imperative(&word) {
                    has_subject = true;
                    clause.words[index].replace_keeping_case(&format!("{verb} Sie"));
                }
                continue;
            }
        };
        clause.words[index].text = pronoun;
    }
}

/// If the word at index `pronoun` is the subject, returns its verb's index and converted form.
fn find_agreeing_verb(
    clause: &Clause,
    pronoun: usize,
    convert: fn(&str) -> Option<String>,
) -> Option<(usize, String)> {
    let words = &clause.words;
    let convert_verb = |index: usize| {
        let word = words.get(index).filter(|_| clause.may_be_verb(index))?;
        Some((index, convert(&word.lowercase).filter(|_| !clause.follows_any_of(index, "zu"))?))
    };
    // Commas are often omitted, so the actual clause may start at a conjunction.
    let find_last = |list| words[..pronoun].iter().rposition(|word| word.is_listed_in(list));
    let is_relative = clause.follows_any_of(pronoun, RELATIVE_PRONOUNS);
    let subordinator = if is_relative { Some(pronoun - 1) } else { find_last(SUBORDINATORS) };
    let start = find_last("und oder aber").max(subordinator);
    if words[start.unwrap_or(0)..pronoun].iter().any(|word| word.is_listed_in(OTHER_SUBJECT_CUES)) {
        return None;
    }
    let is_clause_final = |&index: &usize| match words.get(index + 1) {
        None => true,
        Some(next) if verbs::is_auxiliary(&next.lowercase) => false,
        Some(next) => next.is_listed_in("und oder") || verbs::is_auxiliary(&words[index].lowercase),
    };
    let is_subordinate = subordinator.is_some() && subordinator == start;
    let preceding_verb = pronoun.checked_sub(1).and_then(convert_verb);
    preceding_verb.or_else(|| match is_subordinate {
        true => (pronoun + 1..words.len()).filter(is_clause_final).find_map(convert_verb),
        false => convert_verb(pronoun + 1).filter(|_| clause.is_clause_initial(pronoun)),
    })
}
