//! Russian.

use super::schema::{Lexicon, SecondPersonForms, WordSet};

pub(super) fn build_russian() -> Lexicon {
    Lexicon {
        code: "ru",
        common_words: WordSet::new(
            "а без будет буду бы был была было быть в вам вас ваш во вот все всё вы где да давай \
             дела день для до добрый дома его ее если есть еще ещё её же за завтра здесь \
             здравствуйте знаю и из или их к как какой когда конечно кто ладно ли меня мне много \
             могу может можно мой моя мы на надо нас не нет ничего но ну нужно о он она они от \
             очень по пожалуйста пока потом почему привет при просто раз с сегодня сейчас со \
             спасибо так там тебе тебя теперь то тоже только тут ты у уже хорошо хочу чем через что \
             чтобы это этот я",
        ),
        abbreviations: WordSet::new("ул гг им тел стр руб тыс млн см напр проф"),
        question_words: WordSet::new("где когда почему зачем кто сколько какой какая куда"),
        prepositions: WordSet::new("в на к с у о по от до из за для про через и или"),
        third_person_pronouns: WordSet::new("он она оно они его её ее их ему ей им него неё них"),
        demonstratives: WordSet::new("этот эта эти"),
        noun_endings: WordSet::new("а у е ы и ом ов ам ах ами"),
        second_person: SecondPersonForms {
            informal: WordSet::new(
                "ты тебя тебе тобой твой твоя твоё твое твои твоего твоей твоему твоим твоих твоём \
                 твоем твою здравствуй извини",
            ),
            formal: WordSet::new(
                "вы вас вам вами ваш ваша ваше ваши вашего вашей вашему вашим ваших вашем вашу \
                 здравствуйте извините",
            ),
            is_formal_also_plural: true,
            formal_verb_endings: WordSet::new("те"),
            primers: ["Ты знаешь, что я тебя понимаю.", "Вы знаете, что я вас понимаю."],
            ..SecondPersonForms::default()
        },
        ..Lexicon::default()
    }
}
