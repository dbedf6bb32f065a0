//! The language tag with which a sentence of a mixed message is aligned.

use sidetalk::internal::testing::TinyModel;
use sidetalk::{Conversation, TranslationOptions};

use crate::scripted::create_scripted_translator;
use crate::{create_message, parse_language};

#[test]
fn sentence_is_aligned_in_its_own_language() {
    let model = TinyModel::default().load().unwrap();
    let french_tag = model.tokenizer().get_token_id("__fr__").unwrap();
    let text = "Je serai un peu en retard ce soir. Ich rufe dich morgen an.";
    let message = create_message("m", "ana", "de", text);
    let [unaligned_count, aligned_count] = [false, true].map(|alignment| {
        let (mut translator, calls) =
            create_scripted_translator(&model, |_| "I will be late tonight.".to_owned());
        let options = TranslationOptions { alignment, ..TranslationOptions::default() };
        translator.preview(&Conversation::new(), &message, parse_language("en"), &options).unwrap();
        let calls = calls.lock().unwrap();
        let french_calls = calls.iter().filter(|call| call.source.contains("serai"));
        french_calls.filter(|call| call.source_tokens.contains(&french_tag)).count()
    });
    assert!(aligned_count > unaligned_count, "{aligned_count} and {unaligned_count}");
}
