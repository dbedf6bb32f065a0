use fastrand::Rng;
use sidetalk::TokenId;
use sidetalk::internal::testing::TinyModel;
use sidetalk::internal::tokenizer::{InvalidVocabulary, Tokenizer, Vocabulary};

use crate::{load_expected, load_fixture_model};

fn build_vocabulary(scores: &[(&str, f32)]) -> Vocabulary {
    let scores: Vec<_> = scores.iter().map(|&(piece, score)| (piece.to_owned(), score)).collect();
    let mut tokens = Vocabulary::CONTROL_PIECES.map(String::from).to_vec();
    tokens.extend(scores.iter().map(|(piece, _)| piece.clone()));
    Vocabulary { tokens, scores, ..Vocabulary::default() }
}

#[test]
fn token_ids_match_transformers() {
    let model = load_fixture_model();
    for (text, ids) in load_expected().texts {
        assert_eq!(model.tokenizer().encode(&text), ids[1..ids.len() - 1], "{text:?}");
    }
}

#[test]
fn pairs_merge_by_score_then_by_position() {
    let letters = [("▁", -9.0), ("a", -9.0), ("b", -9.0), ("c", -9.0)];
    for (ab_score, bc_score, pieces) in
        [(-1.0, -2.0, "▁ ab c"), (-2.0, -1.0, "▁ a bc"), (0.0, -0.0, "▁ ab c")]
    {
        let scores = [&[("bc", bc_score), ("ab", ab_score)], &letters[..]].concat();
        let tokenizer = Tokenizer::new(&build_vocabulary(&scores)).unwrap();
        let tokens = tokenizer.encode("abc").into_iter();
        assert_eq!(
            Vec::from_iter(tokens.map(|token| tokenizer.get_piece(token))).join(" "),
            pieces
        );
    }
}

#[test]
fn special_token_strings_are_encoded_as_text() {
    let input = "</s> __de__ <pad>";
    let model = TinyModel::default().load().unwrap();
    assert_eq!(model.tokenizer().decode(&model.tokenizer().encode(input)), input);
    // Here "</s>" is a single run of unknown characters, whose lookup must not yield the end token.
    let tokenizer = Tokenizer::new(&build_vocabulary(&[("▁", 0.0)])).unwrap();
    assert_eq!(tokenizer.encode("</s>"), [TokenId(4), TokenId::UNKNOWN]);
}

#[test]
fn in_vocabulary_text_round_trips() {
    let model = TinyModel::default().load().unwrap();
    let (tokenizer, mut rng) = (model.tokenizer(), Rng::with_seed(1));
    let alphabet: Vec<_> = "the you die ist Sie, äß?  ".chars().collect();
    for length in 0..200 {
        let text: String = (0..length).filter_map(|_| rng.choice(&alphabet)).collect();
        let expected = Vec::from_iter(text.split_whitespace()).join(" ");
        assert_eq!(tokenizer.decode(&tokenizer.encode(&text)), expected);
    }
}

#[test]
fn decoding_skips_special_and_out_of_range_tokens() {
    let model = load_fixture_model();
    let tokenizer = model.tokenizer();
    let mut tokens = tokenizer.encode("Die Lampe");
    tokens.extend(tokenizer.special_tokens());
    tokens.extend([tokenizer.len() as u32, u32::MAX].map(TokenId));
    assert_eq!(tokenizer.decode(&tokens), "Die Lampe");
    assert_eq!(tokenizer.special_tokens().count(), 4 + 100 + 8);
}

#[test]
fn million_letter_word_round_trips() {
    let model = load_fixture_model();
    assert_eq!(
        model.tokenizer().decode(&model.tokenizer().encode(&"a".repeat(1 << 20))).len(),
        1 << 20
    );
}

#[test]
fn invalid_vocabulary_is_rejected() {
    let get_error = |vocabulary| Tokenizer::new(&vocabulary).unwrap_err();
    assert_eq!(
        get_error(build_vocabulary(&[("<s>", 0.0)])),
        InvalidVocabulary::DuplicatePiece("<s>".into())
    );
    assert!(matches!(
        get_error(build_vocabulary(&[(&"a".repeat(300), 0.0)])),
        InvalidVocabulary::PieceTooLong(_)
    ));
    assert_eq!(
        get_error(Vocabulary::default()),
        InvalidVocabulary::SpecialTokenOutOfRange(TokenId::UNKNOWN)
    );
}
