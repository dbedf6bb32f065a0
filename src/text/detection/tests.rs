use super::*;

fn parse_language(code: &str) -> Language {
    code.parse().unwrap()
}

#[test]
fn short_messages_are_detected_or_left_undetermined() {
    for (message, expected) in [
        ("Bonjour", Some("fr")),
        ("Отлично", Some("ru")),
        ("مرحبا", Some("ar")),
        ("धन्यवाद", Some("hi")),
        ("Yarın görüşürüz o zaman", Some("tr")),
        ("yarin gorusuruz o zaman", Some("tr")),
        ("PRS-ORG 다운로드 download", Some("ko")),
        ("今日は天気がいいですね", Some("ja")),
        ("我們明天見", Some("zh")),
        ("Dzisiaj niestety przyjadę trochę później", Some("pl")),
        ("Nitafika nyumbani baadaye kidogo", Some("sw")),
        ("Ég kem heim á morgun", Some("is")),
        ("Nuk mund të vij sot", Some("sq")),
        ("Мен бүгін келе алмаймын", Some("kk")),
        ("Би маргааш ирнэ", Some("mn")),
        ("ສະບາຍດີ", Some("lo")),
        ("WHERE ARE YOU", Some("en")),
        ("了解", None),
        ("ok", None),
        ("blorptastik", None),
        ("12:30 👍", None),
    ] {
        let actual = detect_language(message, &LanguagePrior::default());
        assert_eq!(actual, expected.map(parse_language), "{message}");
    }
}

#[test]
fn speaker_prior_decides_short_messages_but_not_full_sentences() {
    for (speaker, message, expected) in [
        ("de", "na gut", "de"),
        ("de", "ok", "de"),
        ("de", "https://example.org/the/best/of/it", "de"),
        ("de", "I will be there soon.", "en"),
        ("en", "Ich komme heute später.", "de"),
        ("es", "Não consigo abrir a minha conta.", "pt"),
        ("ko", "Netflix", "ko"),
        ("uk", "так", "uk"),
        ("ja", "了解", "ja"),
        ("ky", "Мен бүгүн келе албайм", "ky"),
        ("hi", "main kal ghar aaunga", "hi"),
        ("nb", "Jeg kommer hjem etter jobben", "nb"),
    ] {
        let prior = LanguagePrior { speaker: Some(parse_language(speaker)), ..<_>::default() };
        assert_eq!(detect_language(message, &prior), Some(parse_language(expected)), "{message}");
    }
}

#[test]
fn likely_and_supported_languages_decide_ambiguous_text_only() {
    let languages = ["en", "bg"].map(parse_language);
    let likely = LanguagePrior { likely: &languages, ..<_>::default() };
    let supported = LanguagePrior { supported: Some(&languages), ..<_>::default() };
    for prior in [likely, supported] {
        assert_eq!(detect_language("Отлично", &prior), Some(languages[1]));
        let actual = detect_language("Je serai un peu en retard ce soir.", &prior);
        assert_eq!(actual, Some(parse_language("fr")));
    }
}

#[test]
fn shared_words_are_not_conclusive() {
    for (message, code, expected) in
        [("Да", "ru", false), ("Hallo", "de", false), ("Я приду завтра вечером", "ru", true)]
    {
        assert_eq!(is_conclusive(message, parse_language(code)), expected, "{message}");
    }
}

#[test]
fn declared_language_is_overridden_only_on_clear_evidence() {
    for (message, declared, language, expected) in [
        ("Good night", "de", "en", true),
        ("No problem", "de", "en", true),
        ("Kein Problem", "en", "de", true),
        ("Guten Appetit", "en", "de", true),
        ("Привет, как дела?", "en", "ru", true),
        ("Die!", "en", "de", false),
        ("Ich habe the best day ever", "de", "en", false),
        ("Je serai un peu en retard.", "de", "en", false),
        ("Так, я завтра буду там.", "uk", "ru", false),
        ("Wat is dit en waar is die kar?", "af", "nl", false),
        ("No, la casa de la Maria no es ven.", "ca", "es", false),
        ("東京都内全線運転再開予定", "ja", "zh", false),
        ("Мен бүгүн келе албайм", "ky", "ru", false),
        ("我今日唔得閒", "yue", "zh", false),
    ] {
        let actual = is_written_in(message, parse_language(language), parse_language(declared));
        assert_eq!(actual, expected, "{message}");
    }
}

#[test]
fn wrong_language_respects_each_script_of_the_target() {
    for (translation, to, expected) in [
        ("Мен бүгүн кечинде келе албайм", "ky", false),
        ("Ne mogu da dođem večeras", "sr", false),
        ("Не могу да дођем вечерас", "sr", false),
        ("I cannot come this evening", "ky", true),
        ("I cannot come this evening", "sw", true),
    ] {
        let actual = is_wrong_language(translation, parse_language("en"), parse_language(to));
        assert_eq!(actual, expected, "{translation}");
    }
}
