use super::locale::Locale;
use super::*;

/// Reconciles `case`, which is `FROM TO | SOURCE | OUTPUT`. Returns the repaired output, with the
/// suffix ` (mismatch)` if it is flagged, after checking that a repair needs no further repair.
fn reconcile_case(case: &str) -> String {
    let [codes, source, output, ..] = Vec::from_iter(case.split(" | "))[..] else {
        panic!("{case:?} has fewer than three fields");
    };
    let (from, to) = codes.split_once(' ').unwrap();
    let reconcile =
        |text| reconcile_values(source, from.parse().unwrap(), text, to.parse().unwrap());
    let values = reconcile(output);
    let repaired = values.apply(output);
    match (values.has_mismatch, reconcile(&repaired) == ReconciledValues::default()) {
        (true, _) => format!("{repaired} (mismatch)"),
        (false, true) => repaired,
        (false, false) => format!("{repaired} (unstable)"),
    }
}

/// Asserts that each line of `cases` results in its last field followed by `suffix`.
fn assert_cases(cases: &str, suffix: &str) {
    let failures = Vec::from_iter(cases.trim().lines().filter_map(|case| {
        let actual = reconcile_case(case.trim());
        let expected = format!("{}{suffix}", case.rsplit(" | ").next().unwrap());
        (actual != expected).then(|| format!("{} gave {actual:?}", case.trim()))
    }));
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn correct_numbers_are_unchanged() {
    assert_cases(
        "en de | It costs 1,500.50 euros. | Es kostet 1 500,50 Euro.
        en de | It is 2.5 km. | Es sind 2.5 km.
        en de | Ping 192.168.100.200 | Ping 192.168.100.200
        en de | It costs 3.50 euros. | Es kostet 3 Euro 50.
        de en | Es sind 5,000 Leute. | There are 5,000 people.
        en es | We sold 3,500 tickets. | Vendimos 3,500 entradas.
        en de | I need 2 tickets. | Ich brauche zwei Karten.
        en de | I need 1 ticket. | Ich brauche eine Karte.
        en de | two hundred and forty-three guests | zweihundertdreiundvierzig Gäste
        en de | between one hundred and two hundred | zwischen 100 und 200
        en fr | 97 chairs | quatre-vingt-dix-sept chaises
        en es | 1,234 days | mil doscientos treinta y cuatro días
        en ru | with 25 friends | с двадцатью пятью друзьями
        en fr | 4 cents | quatre cents
        en tr | nineteen of them | on dokuzunun
        en ar | 25 years | خمسة وعشرين عاماً
        en mr | 12 books | बारा पुस्तके
        en hi | I have 25 books. | मेरे पास २५ किताबें हैं।
        en hi | 1.25 million people | 12,50,000 लोग
        en hi | 350,000 people | साढ़े तीन लाख लोग
        zh en | 这辆车要10万元。 | The car costs 100,000 yuan.
        zh en | 要一万五。 | It costs 15,000.
        zh en | 一百零五个人 | 105 people
        en ja | 120 million people | 1億2000万人
        en ko | 35,000 won | 3만 5000원
        en zh | 4 to 5 million | 400万到500万
        en de | $3.5 billion | 3,5 Milliarden Dollar
        en de | $5m and 10k | 5 Millionen Dollar und 10.000
        en sw | 5 million people | watu milioni 5
        en de | two point five | 2,5
        en de | in nineteen eighty-four | im Jahr 1984
        en de | 29¾ inches | 29 3/4 Zoll
        en de | It is -5 outside. | Draußen sind es minus 5.
        en zh | 20% off | 打8折
        en de | 50% of them | die Hälfte von ihnen
        en zh | Call +49 170 1234567. | 请拨打+49 1701234567。
        en de | Version 1.2.10 | Version 1.2.10
        en de | They won 21-19. | Sie gewannen 21:19.",
        "",
    );
}

#[test]
fn correct_times_dates_and_units_are_unchanged() {
    assert_cases(
        "en de | See you at 7 pm. | Bis 19 Uhr dann.
        en de | See you at 7:30pm. | Bis 19.30 Uhr.
        en de | At 7:30 pm. | Heute Abend um halb acht.
        en de | Open 9-5pm. | Von 9 bis 17 Uhr geöffnet.
        de en | Um 7 Uhr. | At 7 pm.
        de en | Um halb acht. | At half past seven.
        de en | Um halb acht. | At seven thirty.
        de en | Heute Abend um 7:30. | At 7:30 pm.
        de en | Um halb acht. | At 7:30 pm.
        en de | It costs $5. | Es kostet $5 Dollar.
        en ja | Late on Sunday. | 日曜深夜に。
        en de | On Monday morning. | Am Montagmorgen.
        de en | Um halb eins. | At 12:30.
        de en | Um Viertel vor neun. | At 8:45.
        de en | Um zehn vor acht. | At ten to eight.
        de en | Um fünf nach halb acht. | At 7:35.
        de en | Um 5 am Bahnhof. | At 5 pm at the station.
        en de | 5 to 10 people | 5 bis 10 Leute
        en de | Call me at 12 am. | Ruf mich um Mitternacht an.
        en es | At 7:50. | A las ocho menos diez.
        en fr | At 11:35 pm. | À 23 h 35.
        en ja | At 11:35 pm. | 午後11時35分に。
        en zh | At 7:30 pm. | 晚上七点半。
        en ru | At 2 pm. | В 2 часа дня.
        en sw | At 8:00. | Saa 2:00.
        en zh | On March 5. | 在3月5日。
        ko en | 3월 5일에 | On March 5th
        en vi | On March 5, 2019. | Ngày 5 tháng 3 năm 2019.
        de en | Am 24.12. | On December 24.
        de en | Am 3.4.2025. | On 4/3/2025.
        en ja | On 12/24/2025. | 2025年12月24日に。
        en zh | In the 1980s. | 在20世纪80年代。
        en ru | In the 19th century. | В XIX веке.
        en th | In 2019. | ในปี 2562
        ja en | 平成30年に | In 2018
        de en | Es ist 5 km entfernt. | It is 3 miles away.
        de en | Er ist 10 m hoch. | It is 33 feet tall.
        en de | The baby weighs 8 lbs. | Das Baby wiegt 3,6 kg.
        en de | Add 2 cups of milk. | Gib 480 ml Milch dazu.
        en sv | Add 2 cups of milk. | Tillsätt 5 dl mjölk.
        en fr | Add 2 tbsp. | Ajoutez 3 cl.
        en de | Add 2 tsp of salt. | Gib 2 TL Salz dazu.
        en de | 1 pint | 568 ml
        en de | 1 pint | 473 ml
        en de | He weighs 12 stone. | Er wiegt 76 kg.
        de en | Er wiegt 76 kg. | He weighs 12 stone.
        en de | 3 stones and 2 cups of coffee | 3 Steine und 2 Kaffee
        en de | It is 68°F. | Es sind 20 °C.
        en de | It costs 5 pounds. | Es kostet 5 £.
        en ja | 105 mph | 時速105マイル
        de en | Es dauert anderthalb Stunden. | It takes an hour and a half.
        de en | Es dauert 90 Minuten. | It takes 1 hour and 30 minutes.
        de en | In 30 Minuten. | In half an hour.
        en fr | Meet me at 5. | Retrouve-moi à 17 heures.
        en fr | Meet me at 5. | Retrouve-moi à 17h.
        en de | It is -5 degrees. | -5 Grad sind es.
        en de | It is -5 degrees. | Es sind –5 Grad.
        en he | It is -5 degrees. | יש -5 מעלות.
        en de | 100 yards/meters | 100 Meter
        en de | Wait a second. | Warte eine Minute.
        en fr | In two weeks. | Dans 15 jours.
        en ru | It costs $1000. | Это стоит 1000 долларов.",
        "",
    );
}

#[test]
fn wrong_values_are_rewritten_for_the_target_locale() {
    assert_cases(
        "en de | It costs 1,200 euros. | Es kostet 1,200 Euro. | Es kostet 1.200 Euro.
        de en | Er wiegt 1,250 kg. | It weighs 1,250 kg. | It weighs 1.250 kg.
        de en | 250.000 € oder 1.500 € | €250.000 or €1.500 | €250,000 or €1,500
        en de | 1,250,000 or 1,500.50 | 1,250,000 oder 1,500.50 | 1.250.000 oder 1.500,50
        de en | 0,750 Liter | 0,750 liters | 0.750 liters
        de en | Es kostet 9,99 €. | It costs 999. | It costs €9.99.
        de en | In 3 Stunden. | In an hour and a half. | In 3 hours.
        en fr | 12,500 euros | 12,500 euros | 12\u{A0}500 euros
        en de | It costs 1.50 euros. | Es kostet 150 Euro. | Es kostet 1,50 Euro.
        en de | It is 1,299.99 now. | Es sind 12.99,99 jetzt. | Es sind 1.299,99 jetzt.
        en de | 50 euros, so | 500 Euro, deshalb | 50 Euro, deshalb
        en ru | 50 roubles | стоит 500 рублей | стоит 50 рублей
        ja en | 20万円です。 | It is 20,000 yen. | It is 200,000 yen.
        en zh | 200,000 people | 2万人 | 200,000人
        en de | 3.5 billion people | 3,5 Billionen Menschen | 3.500.000.000 Menschen
        en de | I need two tickets. | Ich brauche drei Karten. | Ich brauche 2 Karten.
        en de | twenty-seven chairs | siebzehn Stühle | 27 Stühle
        en de | twenty-seven chairs | zwanzig sieben Stühle | 27 Stühle
        de en | Ich bin dreiundvierzig Jahre alt. | I am thirty-four years old. | I am 43 years old.
        de en | anderthalb Stunden | an hour | 1.5 hours
        de en | anderthalb Stunden | half an hour | 1.5 hours
        en de | It is -5 °C. | Es sind 5 °C. | Es sind -5 °C.
        en de | -5 degrees | 5 Grad | -5 Grad
        en de | 5 degrees | -5 Grad | 5 Grad
        de en | 100 m | 100 yards | 100 m
        en de | On 03/25/2025. | Am 25. Mai 2025. | Am 25. März 2025.
        en de | Call 0170 1234567. | Ruf 0170 123467 an. | Ruf 0170 1234567 an.
        en de | The code is 0042. | Der Code ist 42. | Der Code ist 0042.
        en de | At 9:30 am. | Um 21:30 Uhr. | Um 9:30 Uhr.
        en de | At 11:20 PM. | Um 11:20 Uhr. | Um 23:20 Uhr.
        en de | 10:00-11:00 pm | 10:00 bis 11:00 Uhr | 22:00 Uhr bis 23:00 Uhr
        en de | At 12 am. | Um 12 Uhr. | Um 0:00 Uhr.
        en de | Tomorrow at 7 pm. | Morgen 7 Uhr. | Morgen 19:00 Uhr.
        en de | At quarter to nine. | Um Viertel nach neun. | Um 8:45 Uhr.
        de en | Um 19:30. | At 7:30. | At 7:30 pm.
        de en | Um halb acht. | At six. | At 7:30.
        de en | halb acht | Halb six | 7:30
        de en | Es kostet 500 Euro. | It is $500 euros. | It is 500 euros.
        de en | Um halb 9. | At half past 9. | At 8:30.
        de en | Um zehn vor acht. | At ten past eight. | At 7:50.
        es en | A las siete y media. | At 8:30. | At 7:30.
        en zh | At 7 pm. | 上午7点见。 | 19:00见。
        de en | Am 3.4.2025. | On March 4, 2025. | On April 3, 2025.
        de en | Am 3. Mai. | On May 2nd. | On May 3rd.
        en ja | On March 5. | 4月5日に。 | 3月5日に。
        en de | See you on Saturday. | Bis Sonntag. | Bis Samstag.
        de en | Es sind 3 km. | It is 3 miles. | It is 3 km.
        de en | Es sind drei Kilometer. | It is three miles. | It is three kilometers.
        en de | It weighs 8 lbs. | Es wiegt 8 Kilo. | Es wiegt 8 lbs.
        en de | It weighs 8 pounds. | Es wiegt 8 Kilo. | Es wiegt 8 Pfund.
        en de | It weighs 8 lbs. | Es wiegt 8. | Es wiegt 8 lbs.
        en de | Give her 10 ml. | Gib ihr 10 mg. | Gib ihr 10 ml.
        en de | Add 2 teaspoons. | Nimm 2 Esslöffel. | Nimm 2 Teelöffel.
        de en | Nimm 5 dl. | Take 5 ml. | Take 5 dl.
        en de | In 3 weeks. | In 3 Tagen. | In 3 Wochen.
        en de | I sent ₹500. | Ich habe 500 Euro geschickt. | Ich habe 500 ₹ geschickt.
        en de | I sent ₹500. | Ich habe ₹500 Euro geschickt. | Ich habe 500 ₹ geschickt.
        en de | I sent £5. | Ich habe 5 geschickt. | Ich habe 5 £ geschickt.
        de en | Es kostet 20 €. | It costs $20. | It costs €20.",
        "",
    );
}

#[test]
fn values_without_a_unique_repair_are_flagged() {
    assert_cases(
        "en de | I have 25 books. | Ich habe Bücher.
        en de | I have books. | Ich habe 25 Bücher.
        en de | I have twenty-five books. | Ich habe Bücher.
        en de | We meet at 7:30. | Wir treffen uns.
        en de | 25 books and 30 pens | 26 Bücher und 31 Stifte
        en de | It is just 19.99. | Es ist 19 Uhr 99.
        en de | Give her 10 ml daily. | Gib ihr täglich 10 Tropfen.
        en de | It is 100 yards away. | Es ist 100 Jungs weg.
        de en | Um Viertel vor 7. | At fourth before 7.
        de en | In einer Viertelstunde. | In a quarter.
        en de | Add 2 bushels. | Gib 70 Liter dazu.
        de en | Gib 70 Liter dazu. | Add 2 bushels.
        en de | Add 2 cups of flour. | Gib 250 g Mehl dazu.
        en de | Add 2 cups of milk. | Gib 2 Liter Milch dazu.
        en de | He weighs 12 stone. | Er wiegt 12 kg.
        en de | It costs $10. | Es kostet 9 Euro.
        en de | Take 2 pills. | Nimm eine Tablette.
        de en | Ich bin 1,80 m groß. | I'm 1.80 tall.
        en ru | It is 5 miles away. | Это в 5 километрах.
        en de | The deadline is March 5th. | Die Frist ist der 5.
        en de | See you on Friday. | Bis dann.
        de en | Es dauert eine Dreiviertelstunde. | It takes a three-four minutes.
        de en | Um 6.05 Uhr. | At 6.05 p.m.
        en de | In a week. | In einem Monat.
        en bn | 4 million | ৪ অজানা
        en tr | nineteen people | dokuz kişi",
        " (mismatch)",
    );
}

#[test]
fn long_texts_are_compared_by_their_digits() {
    let (source, [from, to]) =
        ("12 ".repeat(MAX_TEXT_BYTES), ["en", "de"].map(|code| code.parse().unwrap()));
    assert!(!reconcile_values(&source, from, &source, to).has_mismatch);
    assert!(reconcile_values(&source, from, &source.replacen('1', "7", 1), to).has_mismatch);
}

#[test]
fn repairs_of_random_terms_are_disjoint_and_on_character_boundaries() {
    const CODES: [&str; 12] =
        ["en", "de", "fr", "ru", "zh", "ko", "ar", "he", "hi", "vi", "sw", "xx"];
    const FRAGMENTS: &str =
        "0|1|3|7|12|30|250|1980|٣|９|.|,|:|-|/|+| | | | |'|\u{AD}|\u{301}|İ|XIV";
    let mut rng = fastrand::Rng::with_seed(1);
    let fragments = Vec::from_iter(FRAGMENTS.split('|'));
    let mut repair_count = 0;
    for _ in 0..20_000 {
        let [(source, from), (output, to)] = [(); 2].map(|()| {
            let language = rng.choice(CODES).unwrap().parse().unwrap();
            let entries = &Locale::for_language(language).entries;
            let mut text = String::new();
            for _ in 0..rng.usize(..10) {
                match rng.usize(..3) {
                    0 => text.extend(&rng.choice(entries).unwrap().key),
                    _ => text += rng.choice(&fragments).unwrap(),
                }
            }
            (text, language)
        });
        let values = reconcile_values(&source, from, &output, to);
        let boundaries = Vec::from_iter(
            values.repairs.iter().flat_map(|repair| [repair.range.start, repair.range.end]),
        );
        assert!(
            boundaries.is_sorted()
                && boundaries.iter().all(|&offset| output.is_char_boundary(offset)),
            "{source:?} {output:?}"
        );
        repair_count += values.repairs.len();
    }
    assert!(repair_count > 1000, "{repair_count}");
}

#[test]
fn technical_units_are_compared() {
    assert_cases(
        "en de | The file has 20 MB. | Die Datei hat 20 Megabyte.
        en fr | The file has 20 MB. | Le fichier fait 20 Mo.
        en ru | Use the 5 GHz band. | Используйте диапазон 5 ГГц.
        en de | The file has 20 MB. | Die Datei hat 20 GB. | Die Datei hat 20 MB.
        de en | Es braucht 3 kWh. | It needs 3 kW. | It needs 3 kWh.",
        "",
    );
}
