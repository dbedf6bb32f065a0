//! English, German and Dutch.

use super::schema::{Lexicon, NounCues, OrdinalCues, SecondPersonForms, WordSet};

pub(super) fn build_english() -> Lexicon {
    Lexicon {
        code: "en",
        interjections: WordSet::new(
            "bye cool goodbye hello hey hi oops please sorry thanks wow yeah yes",
        ),
        common_words: WordSet::new(
            "a about after again all already also always am an and another any anything are as at \
             back be because been before being better but by bye call can check come could d day \
             did didn do does doesn doing don done else even find fine first for from get give go \
             going good got great had has have having he hello help her here hey hi him his home \
             how i if in into is isn it its just know last later let like ll look looking m make \
             many may maybe me might more morning much must my need never new next nice no not \
             nothing now of off ok okay on once one only or other our out over please re really \
             right s said same see send she should so some something soon sorry sounds still sure t \
             take tell than thank thanks that the their them then there these they thing think this \
             those time to today tomorrow tonight too try two understand up us ve very wait want \
             was way we welcome well were what when where which while who why will with won work \
             would yeah yes yet you your",
        ),
        abbreviations: WordSet::new(
            "mr mrs ms dr prof st jr sr vs approx dept est inc corp gov sen lt sgt ltd ave blvd rd mt ft apt fig tel \
             jan feb aug sept oct nov dec",
        ),
        question_words: WordSet::new(
            "what where when why who which how whose is are am does did can could would should \
             shall",
        ),
        capitalized_words: WordSet::new("i"),
        prepositions: WordSet::new(
            "to at in on of for from with about by via under into as named called is are and or",
        ),
        articles: WordSet::new("the a an my your our"),
        third_person_pronouns: WordSet::new(
            "it its itself they them their theirs themselves he him his she her hers",
        ),
        demonstratives: WordSet::new("one ones those these"),
        noun_endings: WordSet::new("s es"),
        second_person: SecondPersonForms {
            neutral: WordSet::new("you your yours yourself yourselves u ur"),
            plural: WordSet::new(
                "you+guys u+guys you+all y+all yall you+two you+three you+both you+folks you+lot \
                 all+of+you both+of+you two+of+you yourselves",
            ),
            primers: ["You know that I understand you.", "You know that I understand you."],
            ..SecondPersonForms::default()
        },
        ..Lexicon::default()
    }
}

pub(super) fn build_german() -> Lexicon {
    Lexicon {
        code: "de",
        interjections: WordSet::new("danke hallo tschüss"),
        common_words: WordSet::new(
            "ab aber alle alles als also am an auch auf aus bei bekommen bin bis bist bitte brauche \
             da danke dank dann das dass dein deine dem den denn der des dich die diese diesem \
             dieser dir doch dort du ein eine einem einen einer er es etwas für ganz geht genau \
             gerade gern gerne gibt gleich gut gute guten hab habe haben hallo hast hat hatte heute \
             hier ich ihm ihn ihnen ihr ihre im immer in ist ja jetzt kann kannst kein keine klar \
             komme kommt können könnte leider machen mal man mehr mein meine meinem meinen meiner \
             mich mir mit moin morgen muss möchte möchten nach nein nicht nichts noch nun nur ob \
             oder ohne ok okay schon schön sehr sein seit sich sie sind so soll später super tag \
             tschüss um und uns unser viel vielen vielleicht vom von vor wann war warum was weil \
             weiß welche wenn wer werde werden wie wieder will wir wird wo wurde wäre würde zeit zu \
             zum zur über",
        ),
        abbreviations: WordSet::new(
            "dr prof hr fr nr str bzw ca evtl ggf inkl zzgl vgl bspw tel abs mio mrd st sog geb \
             bzgl jan feb aug sept okt nov dez",
        ),
        ordinal_cues: Some(OrdinalCues {
            predecessors: WordSet::new(
                "am im vom zum zur beim ins der die das dem den des ein eine jeden jedem mein meine \
                 meinen meinem dein deinen deinem sein seine seinen seinem ihr ihre ihren ihrem unser",
            ),
            successors: WordSet::new(
                "januar februar märz april mai juni juli august september oktober november dezember \
                 jan feb aug sept okt nov dez mal stock etage platz klasse liga reihe runde quartal \
                 semester advent geburtstag jahrhundert",
            ),
        }),
        question_words: WordSet::new(
            "wo wann warum wieso weshalb wer wen wem wie was welche welcher welches woher wohin \
             hast bist kannst willst möchtest könntest können könnten gibt",
        ),
        capitalized_words: WordSet::new("dank tag zeit ihnen guten+morgen"),
        noun_cues: Some(NounCues {
            determiners: WordSet::new(
                "der die das den dem des ein eine einen einem einer eines kein keine keinen mein meine \
                 meinen meinem meiner dein deine deinen seine seinen seinem seiner ihre ihren unser \
                 unsere diese dieser diesem diesen dieses im am zum zur vom beim ins",
            ),
            non_noun_predecessors: WordSet::new("ich du er wir man zu sehr so nicht"),
            suffixes: WordSet::new(
                "ung ungen heit heiten keit keiten schaft schaften tion tionen tät nis nisse ismus ment \
                 ik tum erin",
            ),
            adjective_suffixes: WordSet::new(
                "lich liche lichen licher liches ig ige igen iger iges isch ische ischen",
            ),
            verb_endings: WordSet::new("en t"),
        }),
        prepositions: WordSet::new(
            "an am auf aus bei bis für in im mit nach über um unter von vom zu zum zur per namens \
             ist sind und oder",
        ),
        articles: WordSet::new("der die das den dem ein eine einen mein meine"),
        third_person_pronouns: WordSet::new(
            "er ihn ihm sie ihr ihre ihren ihrem ihrer ihnen es seine seinen seinem seiner",
        ),
        demonstratives: WordSet::new(
            "davon dafür damit dazu darauf daran darüber dabei danach dort dorthin dieser diese \
             dieses diesen diesem dies eins welches +das",
        ),
        noun_endings: WordSet::new("e en n s es er ern"),
        second_person: SecondPersonForms {
            informal: WordSet::new(
                "du dich dir dein deine deinen deinem deiner deines deins euch euer eure euren \
                 eurem eurer bist hast kannst willst musst magst weißt möchtest könntest würdest \
                 hättest wirst sollst darfst warst hattest wolltest solltest kommst gehst machst \
                 meinst denkst siehst brauchst gib nimm hilf",
            ),
            informal_cues: WordSet::new(
                "habt seid könnt wollt müsst wisst dürft sollt möchtet könntet würdet hättet werdet \
                 kannste haste biste willste machste kommste gehste weißte weisste meinste \
                 siehste brauchste denkste magste darfste kriegste sagste findeste bistu hastu kannstu",
            ),
            informal_bigrams: WordSet::new(
                "kommt+ihr macht+ihr braucht+ihr findet+ihr meint+ihr denkt+ihr seht+ihr bleibt+ihr \
                 fahrt+ihr kennt+ihr esst+ihr mögt+ihr wart+ihr wohnt+ihr ihr+kommt \
                 ihr+macht ihr+braucht ihr+kennt ihr+wart ihr+beide ihr+beiden ihr+zwei ihr+alle",
            ),
            plural: WordSet::new(
                "euch euer eure euren eurem eurer habt seid könnt wollt müsst wisst dürft sollt \
                 möchtet könntet würdet hättet werdet",
            ),
            formal_if_capitalized: WordSet::new("sie ihnen ihr ihre ihren ihrem ihrer ihres"),
            formal_or_third_person: WordSet::new("sie ihnen ihre ihren ihrem ihrer ihres"),
            formal_bigrams: WordSet::new("danke+ihnen entschuldigen+sie"),
            likely_formal_bigrams: WordSet::new(
                "können+sie könnten+sie haben+sie würden+sie möchten+sie wollen+sie wissen+sie \
                 sind+sie machen+sie geben+sie lassen+sie sagen+sie für+ihre",
            ),
            request_words: WordSet::new("mir mich uns bitte"),
            imperatives: WordSet::new(
                "ruf sag schick schau komm mach lass geh schreib frag erzähl zeig bring sieh lies \
                 sprich vergiss hör probier bleib",
            ),
            first_person: WordSet::new("ich"),
            formal_verb_endings: WordSet::new("en sind"),
            excluded_bigrams: WordSet::new("den+du denen+du wen+du dessen+du deren+du welchen+du"),
            primers: ["Du weißt, dass ich dich verstehe.", "Sie wissen, dass ich Sie verstehe."],
            ..SecondPersonForms::default()
        },
    }
}

pub(super) fn build_dutch() -> Lexicon {
    Lexicon {
        code: "nl",
        interjections: WordSet::new("bedankt doei hallo sorry"),
        common_words: WordSet::new(
            "aan al alle alleen alles als alstublieft alvast bedankt ben bent bij daar dag dan dank \
             dankjewel dat de deze die dit doe doen dus echt een eens en er even ga gaan gaat \
             gedaan geen geweest goed goede goedemiddag goedemorgen goedenavond goedendag graag had \
             hallo heb hebben hebt heeft heel helaas het hier hij hoe hoi hoor iets ik in is ja je \
             jij jullie kan klopt komt krijg kunnen kunt lukt maar me meer met mij mijn misschien \
             moet morgen na naar nee net niet niets nog nu of ok oke oké om ons ook op over prima \
             staat steeds te toch toen tot u uit uw van vandaag veel voor waar waarom wanneer was \
             wat we weer weet wel welke werkt wij wil wordt zal ze zelf zie zijn zo zou",
        ),
        abbreviations: WordSet::new("dhr mevr mw dr prof ir nr bijv bv ca evt incl excl tel blz"),
        question_words: WordSet::new(
            "waar wanneer waarom wie wat hoe welke welk kun kunt heb heeft ben bent wil",
        ),
        prepositions: WordSet::new("aan bij in met naar op over van via voor uit is en of"),
        articles: WordSet::new("de het een mijn"),
        third_person_pronouns: WordSet::new("hij hem zij ze haar hun hen"),
        demonstratives: WordSet::new("die deze daarvan daarmee ervan ermee"),
        noun_endings: WordSet::new("s en"),
        second_person: SecondPersonForms {
            informal: WordSet::new("je jij jou jouw jezelf jullie alsjeblieft dankjewel"),
            plural: WordSet::new("jullie"),
            formal: WordSet::new("u uw uzelf alstublieft dankuwel"),
            primers: ["Je weet dat ik je begrijp.", "U weet dat ik u begrijp."],
            ..SecondPersonForms::default()
        },
        ..Lexicon::default()
    }
}
