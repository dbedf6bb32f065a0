//! German and English grammar tables. Word lists are lowercase and space-separated.

/// The gender of a German noun. The discriminant is used as a table index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gender {
    Masculine,
    Feminine,
    Neuter,
}

pub const GENDERS: [Gender; 3] = [Gender::Masculine, Gender::Feminine, Gender::Neuter];

/// The grammatical cases of generated pronouns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    Nominative,
    Accusative,
}

/// German pronouns, indexed by gender and case.
pub const PRONOUNS: [[&str; 2]; 3] = [["er", "ihn"], ["sie", "sie"], ["es", "es"]];

/// German determiners, with whether each allows masculine, feminine, neuter and plural nouns.
pub const DETERMINERS: [(&str, [bool; 4]); 9] = [
    ("eine einer jede zur", [false, true, false, false]),
    ("einen jeden", [true, false, false, false]),
    ("das dieses jedes ins ans aufs", [false, false, true, false]),
    ("ein mein dein sein kein unser euer", [true, false, true, false]),
    (
        "dem des einem eines diesem meinem deinem seinem ihrem unserem im am zum vom beim",
        [true, false, true, false],
    ),
    ("den diesen meinen deinen seinen ihren keinen unseren euren", [true, false, false, true]),
    ("die diese meine deine seine ihre keine unsere eure", [false, true, false, true]),
    ("meiner deiner seiner ihrer unserer eurer", [false, true, false, true]),
    ("der dieser", [true, true, false, true]),
];

/// The determiners of a noun phrase that a pronoun can replace, indexed by gender and case.
pub const GERMAN_DEFINITE: [[&str; 2]; 3] = [
    ["der dieser mein dein sein unser euer", "den diesen meinen deinen seinen ihren unseren euren"],
    ["die diese meine deine seine ihre unsere eure"; 2],
    ["das dieses mein dein sein unser euer"; 2],
];

/// Distinguish feminine nouns from plurals, which take the same determiners.
pub const FEMININE_ENDINGS: [&str; 7] = ["ung", "heit", "keit", "schaft", "ion", "tät", "ik"];
pub const ADJECTIVE_ENDINGS: [&str; 5] = ["e", "en", "er", "es", "em"];
pub const PREPOSITIONS: &str = "ab am an ans auf aufs aus außer bei beim bis durch für gegen hinter \
    im in ins mit nach neben ohne seit trotz über um unter vom von vor während wegen zu zum zur \
    zwischen als wie";
/// An object noun may follow these words, but an object pronoun would have to precede them.
pub const BEFORE_NOUNS_ONLY: &str = "mir dir ihm ihnen uns euch sich bitte nicht nur auch noch \
    schon doch mal und oder";
/// Words that continue the noun phrase when they follow a noun.
pub const GERMAN_ATTRIBUTES: &str = "der die das den dem des dieses dieser eines einer meines meiner \
    deines deiner seines seiner ihres ihrer unseres unserer von vom und oder";

pub const ENGLISH_DEFINITE: &str = "the this that my your his her our their";
pub const ENGLISH_DETERMINERS: &str = "a an the my your his her our their";
pub const ENGLISH_ATTRIBUTES: &str = "of s that which who where i you he she we they tom and or";
/// An object noun may follow these words, but "it" would have to precede them.
pub const PARTICLES: &str = "up down off out back away me us him";
/// Words that may follow a sentence-initial noun, but not "it".
pub const NOT_AFTER_IT: &str =
    "in on at for from to with by about between near over under are were";
pub const AUXILIARIES: &str = "is was has had will would can could does did must should may might \
    isn wasn doesn didn won hasn couldn s";
/// A personal subject with a copula ("he is a teacher") indicates that the noun denotes a person.
pub const PERSONAL_SUBJECTS: &str = "i you he she tom mary";
pub const COPULAS: &str = "am m is s are re was were became";
/// Nouns that "it" rarely refers to: time expressions, parts of idioms, and people.
pub const UNLIKELY_ANTECEDENTS: &str = "time day night morning evening afternoon week weekend month \
    year hour minute second moment while way lot bit people mother father sister brother wife \
    husband son daughter aunt uncle police rest end truth opposite last first world same";
/// The English words other than "it" that German "er" and "sie" can translate.
pub const OTHER_PRONOUNS: [&str; 2] = ["he him", "she her they them you your please"];
/// In a sentence with one of these words, "it" usually has no noun as its antecedent.
pub const IMPERSONAL_CUES: &str = "that if whether when how what why who since until time rain raining \
    rained rains snow snowing snowed snows clock late today tomorrow outside seems happened happen \
    happens matter true do did done know knew believe said say possible impossible necessary fault";
pub const CONJUNCTIONS: [[&str; 2]; 3] = [["and", "und"], ["but", "aber"], ["but", "doch"]];
