//! The public corpora whose references stand in for a model, and that model's tokenizer.

use std::iter::zip;
use std::path::Path;

use sidetalk::Model;
use sidetalk::internal::testing::TinyModel;
use sidetalk_checkpoint::read_tokenizer;

use crate::corpus::dialogue::parse_languages;
use crate::corpus::{Corpus, CorpusFormat, Dialogue, Turn};
use crate::file::{ReadError, read_lines};

const FLORES_NAMES: &str = "am:amh_Ethi ar:arb_Arab bn:ben_Beng de:deu_Latn el:ell_Grek fr:fra_Latn \
    he:heb_Hebr hi:hin_Deva ja:jpn_Jpan ka:kat_Geor ko:kor_Hang nl:nld_Latn pt:por_Latn \
    ru:rus_Cyrl es:spa_Latn ta:tam_Taml th:tha_Thai tr:tur_Latn uk:ukr_Cyrl vi:vie_Latn zh:zho_Hans";
const M2M100_VOCABULARY_SIZE: usize = 128_112;
const WMT_CHAT_LANGUAGES: [&str; 5] = ["de", "fr", "ko", "nl", "pt"];

/// Translations between English and one other language, in both directions.
pub struct ReferenceCorpus {
    /// The corpus and the language, such as `flores-zh`.
    pub name: String,
    /// The dialogues. Each FLORES sentence is a separate one.
    pub dialogues: Vec<Dialogue>,
}

impl ReferenceCorpus {
    /// Iterates over the turns of all dialogues.
    pub fn list_turns(&self) -> impl Iterator<Item = &Turn> {
        self.dialogues.iter().flat_map(|dialogue| &dialogue.turns)
    }
}

/// Returns a model with random weights and the M2M100 tokenizer that is in `directory`.
pub fn load_reference_model(directory: &Path) -> Result<Model, ReadError> {
    let tokenizer = read_tokenizer(directory, M2M100_VOCABULARY_SIZE)
        .map_err(|error| ReadError::new(directory, error))?;
    let (languages, vocabulary) = (tokenizer.languages, Some(tokenizer.vocabulary));
    let model = TinyModel { languages, vocabulary, ..TinyModel::default() }.load();
    model.map_err(|error| ReadError::new(directory, error))
}

/// Reads FLORES, BMELD and WMT24 chat from `directory`. `is_dev` selects the data to tune on: the
/// first half of FLORES, BMELD's development split, and every fourth WMT24 dialogue.
pub fn read_reference_corpora(
    directory: &Path,
    is_dev: bool,
) -> Result<Vec<ReferenceCorpus>, ReadError> {
    let read_flores = |name: &str| {
        let mut lines =
            read_lines(&directory.join(format!("flores200-devtest/devtest/{name}.devtest")))?;
        let second_half = lines.split_off(lines.len() / 2);
        Ok::<_, ReadError>(if is_dev { lines } else { second_half })
    };
    let (english, mut corpora) = (read_flores("eng_Latn")?, Vec::new());
    for (code, name) in FLORES_NAMES.split(' ').filter_map(|pair| pair.split_once(':')) {
        let [from, to] = parse_languages(["en", code]);
        let dialogues = zip(english.clone(), read_flores(name)?).flat_map(|(source, target)| {
            let turn = Turn { speaker: String::new(), from, to, source, target };
            [turn.clone(), turn.into_reversed()].map(|turn| Dialogue { turns: vec![turn] })
        });
        corpora.push(ReferenceCorpus {
            name: format!("flores-{code}"),
            dialogues: dialogues.collect(),
        });
    }

    let path =
        directory.join(format!("bmeld/{}_sent_emo.csv", if is_dev { "dev" } else { "test" }));
    let dialogues = Corpus::new(CorpusFormat::Bmeld, path).read()?;
    corpora.push(ReferenceCorpus { name: "bmeld-zh".to_owned(), dialogues });
    for code in WMT_CHAT_LANGUAGES {
        let path = directory.join(format!("wmt24-chat/valid/en-{code}.csv"));
        let dialogues = Corpus::new(CorpusFormat::WmtChat, path).read()?.into_iter();
        let mut dialogues = Vec::from_iter(dialogues.step_by(if is_dev { 4 } else { 1 }));
        for dialogue in &mut dialogues {
            // Some turns that are labelled Korean are English.
            dialogue.turns.retain(|turn| turn.from.as_str() != "ko" || !turn.source.is_ascii());
        }
        corpora.push(ReferenceCorpus { name: format!("wmt-{code}"), dialogues });
    }
    Ok(corpora)
}
