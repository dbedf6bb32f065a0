//! French, Spanish, Italian and Portuguese.

use super::schema::{Lexicon, SecondPersonForms, WordSet};

pub(super) fn build_french() -> Lexicon {
    Lexicon {
        code: "fr",
        interjections: WordSet::new("bonjour bonsoir merci pardon"),
        common_words: WordSet::new(
            "a accord ai aide aller alors après as au aujourd aussi autre aux avec avez avoir \
             beaucoup bien bon bonjour bonne bonsoir c ce cela ces cette chez comme comment coucou \
             d dans de demain depuis des deux dire donc du déjà elle en encore est et faire fait \
             faut hui ici il ils j jamais je journée l la le les leur lui là m ma maintenant mais \
             me merci mes moi mon même n ne non nous ok on ont ou oui où par parfait pas peu peut \
             peux plaît plus pour pourquoi pouvez puis qu quand que quel quelle qui quoi revoir \
             rien s sais salut sans se ses si soir son sont suis super sur ta te temps toi ton \
             toujours tous tout très tu un une va vais veux viens voilà vos votre voudrais vous y à \
             ça étais était été êtes être",
        ),
        abbreviations: WordSet::new("mme mlle dr pr av bd env tél cf ex st ste"),
        question_words: WordSet::new(
            "où quand pourquoi qui comment quel quelle combien est peux pouvez avez",
        ),
        prepositions: WordSet::new("à de du dans en sur pour par avec chez via est et ou"),
        articles: WordSet::new("le la les un une mon ma"),
        third_person_pronouns: WordSet::new("il elle ils elles lui leur leurs eux son sa ses"),
        demonstratives: WordSet::new("celui celle ceux celles"),
        noun_endings: WordSet::new("s x"),
        second_person: SecondPersonForms {
            informal: WordSet::new("tu te t' toi ton ta tes tien tienne"),
            formal: WordSet::new("vous votre vos vôtre vôtres veuillez"),
            is_formal_also_plural: true,
            formal_verb_endings: WordSet::new("ez"),
            excluded_bigrams: WordSet::new("rendez+vous le+ton un+ton"),
            primers: ["Tu sais que je te comprends.", "Vous savez que je vous comprends."],
            ..SecondPersonForms::default()
        },
        ..Lexicon::default()
    }
}

pub(super) fn build_spanish() -> Lexicon {
    Lexicon {
        code: "es",
        interjections: WordSet::new("adiós gracias hola"),
        common_words: WordSet::new(
            "a adiós ahora al algo aquí así ayuda bien buenas bueno buenos casa claro como con creo \
             cuando cuál cuándo cómo de del desde después donde dos día días dónde el ella en \
             entonces eres es esa ese eso esta estar este esto estoy está están estás favor fue \
             gracias gusta ha hace hacer has hasta hay he hola hoy la las le lo los luego mañana me \
             mi mis mucho muchas muy más mí nada necesito ni no noches nos nunca o ok otra otro \
             para pero poco por porque puede puedes puedo pues que quiero quién qué se ser si \
             siempre sin sobre solo son soy su sus sé sí tal también tarde tardes te tengo tiempo \
             tiene tienes todo todos tu tú un una uno usted va vale vamos ver vez voy y ya yo él",
        ),
        abbreviations: WordSet::new("ee sr sra srta dr dra ud uds av avda núm tel aprox pág"),
        question_words: WordSet::new("dónde cuándo quién qué cómo cuál cuánto"),
        prepositions: WordSet::new("a al de del en con para por sobre desde es y o"),
        articles: WordSet::new("el la los las un una mi"),
        third_person_pronouns: WordSet::new("él ella ellos ellas lo le les su sus"),
        demonstratives: WordSet::new("ese esa esos esas"),
        noun_endings: WordSet::new("s es"),
        second_person: SecondPersonForms {
            informal: WordSet::new(
                "tú tu tus te ti contigo tuyo tuya tuyos tuyas vos vosotros vosotras os vuestro \
                 vuestra eres estás tienes puedes quieres sabes crees has",
            ),
            plural: WordSet::new(
                "vosotros vosotras ustedes os vuestro vuestra sois estáis tenéis podéis queréis",
            ),
            formal: WordSet::new("usted ud disculpe dígame"),
            formal_or_third_person: WordSet::new("su sus"),
            primers: ["Tú sabes que te entiendo.", "Usted sabe que le entiendo."],
            ..SecondPersonForms::default()
        },
        ..Lexicon::default()
    }
}

pub(super) fn build_italian() -> Lexicon {
    Lexicon {
        code: "it",
        interjections: WordSet::new("arrivederci ciao grazie"),
        common_words: WordSet::new(
            "a abbiamo adesso ai aiuto al alla allora anche ancora arrivederci avere bene buona \
             buonasera buongiorno c casa certo che chi ci ciao come con cosa così da dal dei del \
             della delle di dire domani dopo dove due e ecco era essere fa fare fatto favore giorno \
             già gli grazie ha hai hanno ho i il in io l la le lei lo loro lui ma mai me mi mia \
             mille mio molto ne nel nella niente no noi non o oggi ok ora per perché perfetto però \
             più po poi posso prego prima puoi può qualcosa quando quanto quello questa questo qui \
             salve scusa se sei sempre si sia siamo so solo sono sta stai stato sto su sua sul suo \
             sì te tempo ti tra tu tua tuo tutti tutto un una uno va vediamo voglio vorrei è",
        ),
        abbreviations: WordSet::new("sig dott prof ing avv tel pag ca"),
        question_words: WordSet::new("dove quando perché chi cosa come quale quanto puoi"),
        prepositions: WordSet::new("a al di del da in nel con su sul per tra è e o"),
        articles: WordSet::new("il lo la un una mio"),
        third_person_pronouns: WordSet::new("lui lei loro esso essa lo li gli suo sua suoi sue"),
        demonstratives: WordSet::new("quello quella quelli quelle ne"),
        second_person: SecondPersonForms {
            informal: WordSet::new(
                "tu te ti tuo tua tuoi tue hai puoi vuoi sai stai fai devi dimmi",
            ),
            plural: WordSet::new("voi vostro vostra vostri vostre siete avete potete volete"),
            formal: WordSet::new("scusi"),
            formal_if_capitalized: WordSet::new("lei suo sua suoi sue"),
            formal_or_third_person: WordSet::new("lei suo sua suoi sue"),
            formal_bigrams: WordSet::new(
                "la+ringrazio la+prego le+auguro le+chiedo le+dispiace mi+dica mi+faccia",
            ),
            primers: ["Tu sai che ti capisco.", "Lei sa che La capisco."],
            ..SecondPersonForms::default()
        },
        ..Lexicon::default()
    }
}

pub(super) fn build_portuguese() -> Lexicon {
    Lexicon {
        code: "pt",
        common_words: WordSet::new(
            "a agora ainda ajuda algo ao aqui as assim até aí bem boa bom casa certo com como \
             consigo conta da das de depois dia do dois dos e ela ele eles em entendi então era \
             essa esse esta estava este estou está estão eu falar favor fazer fiz foi gostaria hoje \
             há isso isto já lá mais mas me mesmo meu meus minha muito na nada nas nem no noite nos \
             nunca não nao nós o obrigada obrigado oi ok ola olá onde os ou outra outro para pela \
             pelo pode pois por porque posso pra preciso qual quando que quem quero se sei sem \
             sempre ser seu sim sobre sou sua são só também tarde tchau te tem tempo tenho ter tu \
             tudo tá um uma vai vamos vc ver vez você vocês vou à é",
        ),
        abbreviations: WordSet::new("sr sra dr dra prof av tel pág aprox"),
        question_words: WordSet::new("onde quando quem como qual quanto"),
        prepositions: WordSet::new("a ao de do da em no na com para por sobre é e ou"),
        articles: WordSet::new("o os as um uma meu"),
        third_person_pronouns: WordSet::new("ele ela eles elas dele dela deles delas lhe lhes"),
        demonstratives: WordSet::new("esse essa esses essas"),
        noun_endings: WordSet::new("s es"),
        second_person: SecondPersonForms {
            informal: WordSet::new(
                "tu te ti teu tua teus tuas contigo és estás tens podes queres sabes achas gostas",
            ),
            // "você" is the everyday form in Brazil.
            neutral: WordSet::new("você vc"),
            plural: WordSet::new("vocês vcs"),
            formal_bigrams: WordSet::new("o+senhor a+senhora ao+senhor à+senhora para+si"),
            primers: ["Tu sabes que eu te entendo.", "Você sabe que eu o entendo."],
            ..SecondPersonForms::default()
        },
        ..Lexicon::default()
    }
}

pub(super) fn build_european_portuguese() -> Lexicon {
    let mut lexicon = Lexicon { code: "pt-PT", ..build_portuguese() };
    lexicon.second_person.neutral = WordSet::default();
    lexicon.second_person.formal = WordSet::new("você");
    lexicon.second_person.formal_or_third_person = WordSet::new("seu sua seus suas");
    lexicon
}
