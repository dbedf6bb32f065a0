use sidetalk_eval::contrastive::is_correct;
use sidetalk_eval::metrics::{
    Metric, RegisterMatch, match_register, run_mcnemar_test, run_randomization_test,
};

/// The expected scores were computed with sacreBLEU.
#[test]
fn scores_match_sacrebleu() {
    let german = [
        ("It costs 3,300.50 euros (or 4-5 more)...", "It costs 3,300.50 euros (or 4 - 6 more)."),
        (
            "Wo ist &quot;sie&quot;, e.g. Tom's well-known lamp?",
            "Wo ist \"sie\", Tom's well-known lamp?",
        ),
        ("", "Ja"),
    ];
    let smoothed = [("the cat sat on a mat", "the dog sat under a mat today")];
    let chinese = [
        ("天哪，他不行了…他有3.5个iPhone。", "天哪，他完全不行了…他有3个iPhone。"),
        ("什么？", "你说什么？"),
    ];
    for (language, pairs, bleu, chrf) in [
        ("de", &german[..], 57.41458, 76.04564),
        ("en", &smoothed, 16.34122, 21.78298),
        ("zh-Hans", &chinese, 50.63570, 58.11019),
        ("ja", &[("これは 本です。", "これはペンです。")], 35.64026, 28.37297),
        ("en", &[("", "Nothing")], 0.0, 0.0),
    ] {
        for (metric, expected) in
            [(Metric::bleu(language.parse().unwrap()), bleu), (Metric::Chrf, chrf)]
        {
            let score = metric.score_corpus(pairs.iter().copied());
            assert!((score - expected).abs() < 1e-4, "{language} {metric:?}: {score}");
        }
    }
}

#[test]
fn tied_scores_are_incorrect() {
    assert!(is_correct(&[-1.0, -1.5, -2.0]));
    for scores in [[-1.0, -1.0, -2.0], [-1.0, -2.0, -0.5], [f32::NAN, -1.0, -2.0]] {
        assert!(!is_correct(&scores), "{scores:?}");
    }
}

#[test]
fn match_register_uses_the_marked_phrases() {
    let (formal, informal) =
        ("[F]Haben Sie[/F] [F]Ihre[/F] Karte?", "[F]Hast du[/F] [F]deine[/F] Karte?");
    for (translation, expected) in [
        ("Ist das Ihre?", RegisterMatch::Formal),
        ("Hast du die Karte?", RegisterMatch::Informal),
        ("Hast du Ihre Karte?", RegisterMatch::Mixed),
        ("Haben wir ihre Karte?", RegisterMatch::Neutral),
    ] {
        assert_eq!(match_register(translation, formal, informal), expected, "{translation}");
    }
}

#[test]
fn mcnemar_p_value_equals_the_binomial_tail() {
    let build_items = |first_wins, second_wins| {
        [vec![(true, false); first_wins], vec![(false, true); second_wins], vec![(true, true); 50]]
            .concat()
    };
    assert!((run_mcnemar_test(build_items(8, 2)) - 112.0 / 1024.0).abs() < 1e-12);
    assert_eq!(run_mcnemar_test(build_items(0, 0)), 1.0);
    // The normal approximation gives 0.0254.
    assert!((run_mcnemar_test(build_items(1051, 950)) - 0.0254).abs() < 1e-3);
}

#[test]
fn randomization_p_value_matches_the_exact_permutation_test() {
    let [exact, inexact] =
        ["the lamp", "a lamb"].map(|text| Metric::Chrf.count_ngrams(text, "the lamp"));
    // Two of the 32 permutations of five segments are at least as extreme.
    let p_value = run_randomization_test(Metric::Chrf, &[[exact, inexact]; 5]);
    assert!((p_value - 2.0 / 32.0).abs() < 0.01, "{p_value}");
    assert_eq!(run_randomization_test(Metric::Chrf, &[[exact, exact]; 5]), 1.0);
}
