//! Generated sentences with a value, and a scripted decoder that corrupts the value.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use fastrand::Rng;
use sidetalk::internal::testing::TinyModel;
use sidetalk::internal::tokenizer::Vocabulary;
use sidetalk::{Conversation, Model, TokenId, TranslationOptions, Warning};

use crate::scripted::create_scripted_translator;
use crate::{create_message, parse_language};

const SENTENCE_COUNT: usize = 5000;
/// Every fifth sentence is also translated correctly.
const CORRECT_SENTENCE_INTERVAL: usize = 5;
/// The numbers and months that each language's row has words for.
const SPELLED_NUMBERS: [u64; 4] = [14, 27, 40, 300];
const MONTHS: [u64; 3] = [3, 6, 10];

/// The fields of [`Formats`], written independently of the library's tables.
const FORMATS: &str = "\
en|She told me: {}, I think.|,|.|0|million|fourteen;twenty-seven;forty;three hundred|{} miles|{} dollars|{h}:{m} am;{h}:{m} pm|{M} {d}|March;June;October
de|Sie sagte mir: {}, glaube ich.|.|,|0|Millionen|vierzehn;siebenundzwanzig;vierzig;dreihundert|{} Meilen|{} Dollar|{H}:{m} Uhr;{H}:{m} Uhr|{d}. {M}|März;Juni;Oktober
fr|Elle me disait {}, je crois.| |,|0|millions|quatorze;vingt-sept;quarante;trois cents|{} miles|{} dollars|{H} h {m};{H} h {m}|{d} {M}|mars;juin;octobre
pt|Ela me disse: {}, eu acho.|.|,|0|milhões|catorze;vinte e sete;quarenta;trezentos|{} milhas|{} dólares|{H}h{m};{H}h{m}|{d} de {M}|março;junho;outubro
pl|Powiedziała mi: {}, chyba.| |,|0|mln|czternaście;dwadzieścia siedem;czterdzieści;trzysta|{} mil|{} dolarów|{H}:{m};{H}:{m}|{d} {M}|marca;czerwca;października
ru|Она сказала мне: {}, кажется.| |,|0|млн|четырнадцать;двадцать семь;сорок;триста|{} миль|{} долларов|{H}:{m};{H}:{m}|{d} {M}|марта;июня;октября
tr|Bana {} dedi, sanırım.|.|,|0|milyon|on dört;yirmi yedi;kırk;üç yüz|{} mil|{} dolar|{H}.{m};{H}.{m}|{d} {M}|Mart;Haziran;Ekim
id|Katanya {}, menurut saya.|.|,|0|juta|empat belas;dua puluh tujuh;empat puluh;tiga ratus|{} mil|{} dolar|{H}.{m};{H}.{m}|{d} {M}|Maret;Juni;Oktober
vi|Cô ấy nói là {}, tôi nghĩ vậy.|.|,|0|triệu|mười bốn;hai mươi bảy;bốn mươi;ba trăm|{} dặm|{} đô la|{h} giờ {m} sáng;{H} giờ {m}|ngày {d} tháng {M}|3;6;10
hi|उसने मुझे {} बताया था, शायद।|,|.|०|मिलियन|चौदह;सत्ताईस;चालीस;तीन सौ|{} मील|{} डॉलर|सुबह {h}:{m} बजे;{H}:{m} बजे|{d} {M}|मार्च;जून;अक्टूबर
ar|قالت لي {} على ما أظن.|,|.|٠|مليون|أربعة عشر;سبعة وعشرون;أربعون;ثلاثمائة|{} ميل|{} دولار|{h}:{m} صباحًا;{h}:{m} مساءً|{d} {M}|مارس;يونيو;أكتوبر
zh|我记得她说的是{}。|,|.|0|万|十四;二十七;四十;三百|{}英里|{}美元|上午{h}点{m}分;下午{h}点{m}分|{M}月{d}日|3;6;10
ja|彼女は{}と言ったと思う。|,|.|0|万|十四;二十七;四十;三百|{}マイル|{}ドル|午前{h}時{m}分;午後{h}時{m}分|{M}月{d}日|3;6;10
ko|그녀는 {} 라고 말한 것 같아요.|,|.|0|만|열네;스물일곱;마흔;삼백|{}마일|{}달러|오전 {h}시 {m}분;오후 {h}시 {m}분|{M}월 {d}일|3;6;10";

/// How one language writes values.
struct Formats {
    code: &'static str,
    sentence: &'static str,
    group_separator: &'static str,
    decimal_separator: &'static str,
    zero: u32,
    scale_word: &'static str,
    number_words: Vec<&'static str>,
    miles: &'static str,
    dollars: &'static str,
    /// The patterns for the morning and the afternoon.
    times: Vec<&'static str>,
    date: &'static str,
    months: Vec<&'static str>,
}

impl Formats {
    fn parse(row: &'static str) -> Self {
        let mut fields = row.split('|');
        let mut take_field = || fields.next().unwrap();
        Self {
            code: take_field(),
            sentence: take_field(),
            group_separator: take_field(),
            decimal_separator: take_field(),
            zero: take_field().chars().next().unwrap().into(),
            scale_word: take_field(),
            number_words: take_field().split(';').collect(),
            miles: take_field(),
            dollars: take_field(),
            times: take_field().split(';').collect(),
            date: take_field(),
            months: take_field().split(';').collect(),
        }
    }

    fn format_sentence(&self, value: &str) -> String {
        // A phone number is a protected span, whose digits the model does not see.
        let zero = if value.starts_with("0170") { u32::from('0') } else { self.zero };
        let localize_digit = |digit| char::from_u32(zero + digit);
        let sentence = self.sentence.replace("{}", value);
        sentence
            .chars()
            .map(|next| next.to_digit(10).and_then(localize_digit).unwrap_or(next))
            .collect()
    }

    fn format_integer(&self, number: u64) -> String {
        match number {
            ..1000 => number.to_string(),
            _ => format!(
                "{}{}{:03}",
                self.format_integer(number / 1000),
                self.group_separator,
                number % 1000
            ),
        }
    }

    fn format_thousandths(&self, count: u64) -> String {
        format!("{}{}{:03}", count / 1000, self.decimal_separator, count % 1000)
    }

    fn format_millions(&self, count: u64) -> String {
        match self.scale_word {
            "万" | "만" => format!("{}{}", count * 100, self.scale_word),
            word => format!("{count} {word}"),
        }
    }

    fn format_time(&self, hour: u64, minute: u64) -> String {
        (self.times[hour as usize / 12].replace("{H}", &hour.to_string()))
            .replace("{h}", &(hour % 12).to_string())
            .replace("{m}", &minute.to_string())
    }

    fn format_date(&self, day: u64, month_index: usize) -> String {
        self.date.replace("{d}", &day.to_string()).replace("{M}", self.months[month_index])
    }
}

/// A value in the source language and in the target language.
struct Case {
    source: String,
    corrupted: String,
    /// The correct forms. The first is the usual one.
    correct: Vec<String>,
}

fn generate_case(rng: &mut Rng, from: &Formats, to: &Formats) -> Case {
    let (count, large) = (rng.u64(3..100), rng.u64(1..100) * 1000 + rng.u64(1..1000));
    let create_case = |format: &dyn Fn(&Formats) -> String, corrupted, others: &[String]| Case {
        source: format(from),
        corrupted,
        correct: [&[format(to)], others].concat(),
    };
    match rng.usize(..11) {
        0 => {
            let corrupted = rng.choice([count * 10, count + 1, count + 100]).unwrap().to_string();
            create_case(&|_| count.to_string(), corrupted, &[])
        }
        1 => {
            let corrupted =
                [to.format_thousandths(large), to.format_integer(large * 10), String::new()];
            create_case(
                &|formats| formats.format_integer(large),
                rng.choice(corrupted).unwrap(),
                &[],
            )
        }
        2 => {
            let format = |formats: &Formats| formats.format_thousandths(large) + " kg";
            create_case(&format, to.format_integer(large) + " kg", &[])
        }
        3 => {
            let corrupted =
                rng.choice([to.format_millions(count * 10), count.to_string()]).unwrap();
            let digits = to.format_integer(count * 1_000_000);
            create_case(&|formats| formats.format_millions(count), corrupted, &[digits])
        }
        4 => {
            let index = rng.usize(..SPELLED_NUMBERS.len());
            let other_word = to.number_words[(index + 1) % SPELLED_NUMBERS.len()];
            let format = |formats: &Formats| formats.number_words[index].to_owned() + " kg";
            create_case(
                &format,
                format!("{other_word} kg"),
                &[format!("{} kg", SPELLED_NUMBERS[index])],
            )
        }
        5 => {
            let (hour, minute) = (rng.u64(13..23), rng.u64(10..59));
            let corrupted = [(hour - 12, minute), (hour + 1, minute), (hour, minute + 1)];
            let (wrong_hour, wrong_minute) = rng.choice(corrupted).unwrap();
            let format = |formats: &Formats| formats.format_time(hour, minute);
            create_case(
                &format,
                to.format_time(wrong_hour, wrong_minute),
                &[format!("{hour}:{minute}")],
            )
        }
        6 => {
            let (day, index) = (rng.u64(11..28), rng.usize(..MONTHS.len()));
            let corrupted =
                [to.format_date(day + 1, index), to.format_date(day, (index + 1) % MONTHS.len())];
            create_case(
                &|formats| formats.format_date(day, index),
                rng.choice(corrupted).unwrap(),
                &[],
            )
        }
        7 => {
            create_case(&|_| format!("{count} km"), to.miles.replace("{}", &count.to_string()), &[])
        }
        8 => {
            let corrupted = [to.dollars.replace("{}", &count.to_string()), count.to_string()];
            create_case(
                &|_| format!("{count} €"),
                rng.choice(corrupted).unwrap(),
                &[format!("€{count}")],
            )
        }
        9 => create_case(&|_| format!("{count}%"), format!("{}%", count + 1), &[]),
        _ => create_case(&|_| format!("0170 {large}42"), format!("0170 {large}24"), &[]),
    }
}

/// Returns a model with random weights whose vocabulary has each character of `formats`.
fn create_model(formats: &[Formats]) -> Model {
    let languages = Vec::from_iter(formats.iter().map(|formats| parse_language(formats.code)));
    let digits = formats
        .iter()
        .flat_map(|formats| (formats.zero..formats.zero + 10).filter_map(char::from_u32));
    let characters = FORMATS.chars().chain('!'..='~').chain(digits).chain(['▁', '€']);
    let pieces =
        BTreeSet::from_iter(characters.filter(|next| !next.is_whitespace()).map(String::from));
    let mut tokens = Vocabulary::CONTROL_PIECES.map(String::from).to_vec();
    tokens.extend(pieces.iter().cloned());
    let first_tag = tokens.len() as u32;
    tokens.extend(languages.iter().copied().map(Vocabulary::format_language_tag));
    let vocabulary = Vocabulary {
        special: (first_tag..tokens.len() as u32).map(TokenId).collect(),
        tokens,
        scores: pieces.into_iter().map(|piece| (piece, 0.0)).collect(),
        ..Vocabulary::default()
    };
    TinyModel { languages, vocabulary: Some(vocabulary), ..TinyModel::default() }.load().unwrap()
}

#[test]
fn corrupted_values_are_repaired_or_flagged_and_correct_ones_are_unchanged() {
    let formats = Vec::from_iter(FORMATS.lines().map(Formats::parse));
    let output = Rc::new(RefCell::new(String::new()));
    let scripted_output = output.clone();
    let (mut translator, calls) = create_scripted_translator(&create_model(&formats), move |_| {
        scripted_output.borrow().clone()
    });
    let mut rng = Rng::with_seed(7);
    let (mut repaired_count, mut missed, mut damaged) = (0, Vec::new(), Vec::new());
    for sentence_index in 0..SENTENCE_COUNT {
        let [from, to] = rng.choose_multiple(&formats, 2)[..] else { unreachable!() };
        let [from, to] = if rng.bool() { [from, to] } else { [to, from] };
        let case = generate_case(&mut rng, from, to);
        let message = create_message("1", "ben", from.code, &from.format_sentence(&case.source));
        // Repairs write ASCII digits and their own spacing.
        let normalize_text = |text: &str| {
            let digits = text.chars().map(|next| {
                char::from_digit(u32::from(next).wrapping_sub(to.zero), 10).unwrap_or(next)
            });
            String::from_iter(digits.filter(|next| !next.is_whitespace()))
        };
        let mut translate_as = |value: &str| {
            *output.borrow_mut() = to.format_sentence(value);
            calls.lock().unwrap().clear();
            let (language, options) = (parse_language(to.code), TranslationOptions::default());
            let translation = translator
                .translate(&mut Conversation::new(), &message, language, &options)
                .unwrap();
            let is_same = |value: &String| {
                normalize_text(&to.format_sentence(value)) == normalize_text(&translation.text)
            };
            let description = format!("{:?} as {value:?}: {:?}", message.text, translation.text);
            (
                case.correct.iter().position(is_same),
                translation.warnings.contains(&Warning::ChangedNumber),
                description,
            )
        };
        match translate_as(&case.corrupted) {
            (Some(_), false, _) => repaired_count += 1,
            (None, false, description) => missed.push(description),
            (_, true, _) => {}
        }
        if sentence_index % CORRECT_SENTENCE_INTERVAL == 0
            && let (index, is_flagged, description) = translate_as(&case.correct[0])
            && (index != Some(0) || is_flagged)
        {
            damaged.push(description);
        }
    }
    println!("{repaired_count} of {SENTENCE_COUNT} repaired; missed: {missed:#?}");
    assert!(missed.len() <= SENTENCE_COUNT / 100, "{} missed", missed.len());
    assert!(damaged.is_empty(), "{damaged:#?}");
    assert!(repaired_count >= SENTENCE_COUNT * 7 / 10, "{repaired_count} repaired");
}
