//! Reads and writes the fields of the SentencePiece model protobuf that affect tokenization.

use std::path::Path;

use prost::Message;
use sidetalk::internal::tokenizer::Vocabulary;

use crate::{CheckpointError, Result, files};

const BPE: i32 = 2;
const NORMAL: i32 = 1;
const UNKNOWN: i32 = 2;
const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;

#[derive(Message)]
struct ModelProto {
    #[prost(message, repeated, tag = "1")]
    pieces: Vec<Piece>,
    #[prost(message, required, tag = "2")]
    trainer: TrainerSpec,
    #[prost(message, optional, tag = "3")]
    normalizer: Option<NormalizerSpec>,
}

#[derive(Message)]
struct Piece {
    #[prost(string, tag = "1")]
    text: String,
    #[prost(float, tag = "2")]
    score: f32,
    #[prost(int32, optional, tag = "3", default = "1")]
    kind: Option<i32>,
}

#[derive(Message)]
struct TrainerSpec {
    #[prost(int32, tag = "3")]
    model_type: i32,
    #[prost(bool, tag = "24")]
    treat_whitespace_as_suffix: bool,
}

#[derive(Message)]
struct NormalizerSpec {
    #[prost(bytes = "vec", tag = "2")]
    precompiled_charsmap: Vec<u8>,
    #[prost(bool, optional, tag = "3", default = "true")]
    add_dummy_prefix: Option<bool>,
    #[prost(bool, optional, tag = "4", default = "true")]
    remove_extra_whitespaces: Option<bool>,
    #[prost(bool, optional, tag = "5", default = "true")]
    escape_whitespaces: Option<bool>,
}

/// The prefix of the tokens that fairseq adds to pad its dictionary.
pub const FILLER_PREFIX: &str = "madeupword";

/// Whether `piece` has the form of a special token, for files that do not flag special tokens.
pub fn has_special_syntax(piece: &str) -> bool {
    let is_delimited = |(prefix, suffix)| {
        let name = piece.strip_prefix(prefix).and_then(|rest: &str| rest.strip_suffix(suffix));
        name.is_some_and(|name: &str| name.bytes().any(|byte| byte.is_ascii_alphanumeric()))
    };
    piece.starts_with(FILLER_PREFIX)
        || [("<", ">"), ("[", "]"), ("__", "__")].into_iter().any(is_delimited)
}

/// Encodes a BPE model as the contents of sentencepiece.bpe.model. Earlier `pieces` merge first.
pub fn encode_sentencepiece_model(pieces: Vec<String>) -> Vec<u8> {
    let scores = pieces.into_iter().zip((1..).map(|rank| -rank as f32)).collect();
    encode_model(&Vocabulary { scores, ..Vocabulary::default() })
}

/// The inverse of [`read_model`].
pub fn encode_model(vocabulary: &Vocabulary) -> Vec<u8> {
    let unknown = Piece { text: "<unk>".to_owned(), score: 0.0, kind: Some(UNKNOWN) };
    let scores = vocabulary.scores.iter().cloned();
    let normal = scores.map(|(text, score)| Piece { text, score, kind: Some(NORMAL) });
    let precompiled_charsmap = vocabulary.character_map.clone();
    let model = ModelProto {
        pieces: [unknown].into_iter().chain(normal).collect(),
        trainer: TrainerSpec { model_type: BPE, treat_whitespace_as_suffix: false },
        normalizer: Some(NormalizerSpec { precompiled_charsmap, ..NormalizerSpec::default() }),
    };
    model.encode_to_vec()
}

/// Returns a vocabulary that has the model's scores and character map, but no tokens.
pub fn read_model(path: &Path) -> Result<Vocabulary> {
    let invalid = |reason| CheckpointError::invalid(path, reason);
    let ModelProto { pieces, trainer, normalizer } = ModelProto::decode(&*files::read_bytes(path)?)
        .map_err(|error| invalid(format!("not a SentencePiece model ({error})")))?;
    if trainer.model_type != BPE {
        return Err(invalid("not a SentencePiece model of type BPE".to_owned()));
    }
    let normalizer = normalizer.unwrap_or_default();
    let has_default_whitespace = normalizer.add_dummy_prefix()
        && normalizer.remove_extra_whitespaces()
        && normalizer.escape_whitespaces()
        && !trainer.treat_whitespace_as_suffix;
    if !has_default_whitespace {
        return Err(invalid("the whitespace options differ from M2M100's".to_owned()));
    }
    let mut scores = Vec::with_capacity(pieces.len());
    for piece in pieces {
        match piece.kind() {
            NORMAL => scores.push((piece.text, piece.score)),
            UNKNOWN | CONTROL => {}
            // For example a separator. As with other special tokens, input text never encodes to
            // it.
            USER_DEFINED if has_special_syntax(&piece.text) => {}
            _ => {
                let reason = format!("{:?} is a user-defined, unused or byte piece", piece.text);
                return Err(invalid(reason));
            }
        }
    }
    Ok(Vocabulary { scores, character_map: normalizer.precompiled_charsmap, ..Default::default() })
}
