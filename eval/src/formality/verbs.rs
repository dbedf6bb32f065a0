//! Conjugation of German verbs for the formal (Sie) and informal (du) registers.

use super::clause::is_listed_in;

/// The formal form, the informal form, and the informal imperative (empty if there is none).
const IRREGULAR_VERBS: &[[&str; 3]] = &[
    ["sind", "bist", ""],
    ["seien", "seist", "sei"],
    ["haben", "hast", "hab"],
    ["werden", "wirst", ""],
    ["können", "kannst", ""],
    ["müssen", "musst", ""],
    ["dürfen", "darfst", ""],
    ["mögen", "magst", ""],
    ["wollen", "willst", ""],
    ["wissen", "weißt", ""],
    ["tun", "tust", "tu"],
    ["brechen", "brichst", "brich"],
    ["empfehlen", "empfiehlst", "empfiehl"],
    ["essen", "isst", "iss"],
    ["fahren", "fährst", "fahr"],
    ["fallen", "fällst", "fall"],
    ["fangen", "fängst", "fang"],
    ["geben", "gibst", "gib"],
    ["halten", "hältst", "halte"],
    ["helfen", "hilfst", "hilf"],
    ["laden", "lädst", "lade"],
    ["lassen", "lässt", "lass"],
    ["laufen", "läufst", "lauf"],
    ["lesen", "liest", "lies"],
    ["nehmen", "nimmst", "nimm"],
    ["raten", "rätst", "rate"],
    ["schlafen", "schläfst", "schlaf"],
    ["schlagen", "schlägst", "schlag"],
    ["sehen", "siehst", "sieh"],
    ["sprechen", "sprichst", "sprich"],
    ["tragen", "trägst", "trag"],
    ["treffen", "triffst", "triff"],
    ["treten", "trittst", "tritt"],
    ["vergessen", "vergisst", "vergiss"],
    ["waschen", "wäschst", "wasch"],
    ["werfen", "wirfst", "wirf"],
];
/// Prefixes that do not change the conjugation of an irregular verb.
const PREFIXES: &str = "ab an auf aus be bei da durch ein ent er fern ge her hin hinter mit nach \
    teil über um unter ver vor weg weiter wieder zu zurück zusammen";
/// Verbs that follow any infinitive in a subordinate clause, and are never imperative before Sie.
const AUXILIARIES: &str = "sind waren wären hatten hätten werden wurden würden können konnten \
    könnten müssen mussten müssten dürfen dürften mögen möchten wollen wollten sollen sollten \
    bräuchten";
/// Verbs that are imperative in clause-initial position, unless the clause is a question.
const REQUEST_VERBS: &str = "beachten bestätigen bleiben entschuldigen erlauben erzählen geben genießen \
    geniessen lassen machen nehmen nennen passen rufen sagen schauen stellen vergessen versuchen \
    verzeihen warten";
/// Words with a verb-like ending that are not verbs.
const NON_VERBS: &str = "allen anderen deinen den denen deren dessen diesen draußen eben einen \
    gegen gestern ihnen ihren jeden keinen morgen neben oben seinen sofern sondern unseren unten \
    vielen wegen welchen wen zusammen zwischen gern \
    erst fast ist meist selbst sonst zuerst zumindest zunächst";

pub fn is_auxiliary(word: &str) -> bool {
    is_listed_in(word, AUXILIARIES)
}

pub fn is_request(word: &str) -> bool {
    is_listed_in(word, REQUEST_VERBS)
}

/// Converts the lowercase `word` to the informal form, if it can be a formal verb form.
pub fn conjugate_informal(word: &str) -> Option<String> {
    convert_irregular(word, 0, 1).or_else(|| {
        let stem = extract_stem(word)?;
        let ending = match stem.chars().next_back()? {
            _ if needs_vowel(stem) => "est",
            's' | 'ß' | 'x' | 'z' => "t",
            _ => "st",
        };
        Some(format!("{stem}{ending}"))
    })
}

/// Converts the lowercase formal verb form `word` to the informal imperative, if there is one.
pub fn conjugate_imperative(word: &str) -> Option<String> {
    if is_auxiliary(word)
        || IRREGULAR_VERBS.iter().any(|forms| forms[0] == word && forms[2].is_empty())
    {
        return None;
    }
    convert_irregular(word, 0, 2).or_else(|| {
        let stem = extract_stem(word)?;
        let has_vowel = needs_vowel(stem) || stem.ends_with("ig") || !word.ends_with("en");
        Some(format!("{stem}{}", if has_vowel { "e" } else { "" }))
    })
}

/// Converts the lowercase `word` to the formal form, if it can be an informal verb form.
pub fn conjugate_formal(word: &str) -> Option<String> {
    convert_irregular(word, 1, 0).or_else(|| {
        let stems = ["est", "t", "st"].into_iter().filter_map(|ending| word.strip_suffix(ending));
        // "kaufst" could also come from "kaufsen", but few stems end in a single s.
        let stems = stems.filter(|stem| !stem.ends_with('s') || stem.ends_with("ss"));
        let mut forms = stems.map(|stem| {
            let is_unstressed =
                |suffix| stem.ends_with(suffix) && !stem.ends_with(&format!("i{suffix}"));
            format!("{stem}{}", if is_unstressed("el") || is_unstressed("er") { "n" } else { "en" })
        });
        forms.find(|form| {
            !is_listed_in(word, NON_VERBS) && conjugate_informal(form).as_deref() == Some(word)
        })
    })
}

/// Returns the formal form of `word` if it is a common informal imperative.
pub fn find_formal_imperative(word: &str) -> Option<&'static str> {
    let mut verbs = REQUEST_VERBS.split_whitespace().chain(["haben", "seien"]);
    verbs.find(|verb| conjugate_imperative(verb).as_deref() == Some(word))
}

fn convert_irregular(word: &str, from_column: usize, to_column: usize) -> Option<String> {
    IRREGULAR_VERBS.iter().filter(|forms| !forms[to_column].is_empty()).find_map(|forms| {
        let prefix = word.strip_suffix(forms[from_column])?;
        (prefix.is_empty() || is_listed_in(prefix, PREFIXES))
            .then(|| format!("{prefix}{}", forms[to_column]))
    })
}

fn extract_stem(word: &str) -> Option<&str> {
    let ending = if word.ends_with("eln") || word.ends_with("ern") { "n" } else { "en" };
    word.strip_suffix(ending).filter(|stem| stem.len() > 1 && !is_listed_in(word, NON_VERBS))
}

fn needs_vowel(stem: &str) -> bool {
    ["d", "t", "chn", "ffn", "gn", "dn", "tm"].iter().any(|suffix| stem.ends_with(suffix))
}
