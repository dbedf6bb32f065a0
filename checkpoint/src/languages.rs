//! Language tables: each model family's codes, and each language's scripts and letters.

use sidetalk::Language;
use unicode_script::Script;

/// M2M100's codes, in the order of their tags.
pub const M2M100_CODES: &str = "\
    af am ar ast az ba be bg bn br bs ca ceb cs cy da de el en es et fa ff fi fr fy ga gd gl gu \
    ha he hi hr ht hu hy id ig ilo is it ja jv ka kk km kn ko lb lg ln lo lt lv mg mk ml mn mr \
    ms my ne nl no ns oc or pa pl ps pt ro ru sd si sk sl so sq sr ss su sv sw ta th tl tn tr uk \
    ur uz vi wo xh yi yo zh zu";

/// NLLB-200's codes, in the order of their tags. The BCP 47 code follows a colon, and defaults to
/// the first three letters. It omits the language's default script.
const NLLB_CODES: &str = "\
    ace_Arab:ace-Arab ace_Latn acm_Arab acq_Arab aeb_Arab afr_Latn:af ajp_Arab aka_Latn:ak \
    amh_Ethi:am apc_Arab arb_Arab:ar ars_Arab ary_Arab arz_Arab asm_Beng:as ast_Latn awa_Deva \
    ayr_Latn:ay azb_Arab azj_Latn:az bak_Cyrl:ba bam_Latn:bm ban_Latn bel_Cyrl:be bem_Latn \
    ben_Beng:bn bho_Deva bjn_Arab:bjn-Arab bjn_Latn bod_Tibt:bo bos_Latn:bs bug_Latn bul_Cyrl:bg \
    cat_Latn:ca ceb_Latn ces_Latn:cs cjk_Latn ckb_Arab crh_Latn cym_Latn:cy dan_Latn:da \
    deu_Latn:de dik_Latn dyu_Latn dzo_Tibt:dz ell_Grek:el eng_Latn:en epo_Latn:eo est_Latn:et \
    eus_Latn:eu ewe_Latn:ee fao_Latn:fo pes_Arab:fa fij_Latn:fj fin_Latn:fi fon_Latn fra_Latn:fr \
    fur_Latn fuv_Latn:ff gla_Latn:gd gle_Latn:ga glg_Latn:gl grn_Latn:gn guj_Gujr:gu hat_Latn:ht \
    hau_Latn:ha heb_Hebr:he hin_Deva:hi hne_Deva hrv_Latn:hr hun_Latn:hu hye_Armn:hy ibo_Latn:ig \
    ilo_Latn ind_Latn:id isl_Latn:is ita_Latn:it jav_Latn:jv jpn_Jpan:ja kab_Latn kac_Latn \
    kam_Latn kan_Knda:kn kas_Arab:ks kas_Deva:ks-Deva kat_Geor:ka knc_Arab:kr-Arab knc_Latn:kr \
    kaz_Cyrl:kk kbp_Latn kea_Latn khm_Khmr:km kik_Latn:ki kin_Latn:rw kir_Cyrl:ky kmb_Latn \
    kon_Latn:kg kor_Hang:ko kmr_Latn:ku lao_Laoo:lo lvs_Latn:lv lij_Latn lim_Latn:li lin_Latn:ln \
    lit_Latn:lt lmo_Latn ltg_Latn ltz_Latn:lb lua_Latn lug_Latn:lg luo_Latn lus_Latn mag_Deva \
    mai_Deva mal_Mlym:ml mar_Deva:mr min_Latn mkd_Cyrl:mk plt_Latn:mg mlt_Latn:mt mni_Beng \
    khk_Cyrl:mn mos_Latn mri_Latn:mi zsm_Latn:ms mya_Mymr:my nld_Latn:nl nno_Latn:nn nob_Latn:no \
    npi_Deva:ne nso_Latn nus_Latn nya_Latn:ny oci_Latn:oc gaz_Latn:om ory_Orya:or pag_Latn \
    pan_Guru:pa pap_Latn pol_Latn:pl por_Latn:pt prs_Arab pbt_Arab:ps quy_Latn:qu ron_Latn:ro \
    run_Latn:rn rus_Cyrl:ru sag_Latn:sg san_Deva:sa sat_Beng scn_Latn shn_Mymr sin_Sinh:si \
    slk_Latn:sk slv_Latn:sl smo_Latn:sm sna_Latn:sn snd_Arab:sd som_Latn:so sot_Latn:st \
    spa_Latn:es als_Latn:sq srd_Latn:sc srp_Cyrl:sr ssw_Latn:ss sun_Latn:su swe_Latn:sv \
    swh_Latn:sw szl_Latn tam_Taml:ta tat_Cyrl:tt tel_Telu:te tgk_Cyrl:tg tgl_Latn:tl tha_Thai:th \
    tir_Ethi:ti taq_Latn taq_Tfng:taq-Tfng tpi_Latn tsn_Latn:tn tso_Latn:ts tuk_Latn:tk tum_Latn \
    tur_Latn:tr twi_Latn:tw tzm_Tfng uig_Arab:ug ukr_Cyrl:uk umb_Latn urd_Arab:ur uzn_Latn:uz \
    vec_Latn vie_Latn:vi war_Latn wol_Latn:wo xho_Latn:xh ydd_Hebr:yi yor_Latn:yo yue_Hant \
    zho_Hans:zh zho_Hant:zh-Hant zul_Latn:zu";

/// Additional scripts that a language's NLLB code does not include.
const ADDITIONAL_SCRIPTS: &str = "az:Cyrl br:Latn bs:Cyrl fy:Latn ja:Hani ja:Hira ja:Kana kk:Latn \
    ko:Hani pa:Arab sr:Latn uz:Cyrl yue:Hani zh:Hani";

/// The non-ASCII letters of some Latin-script languages, including those of common loanwords.
const ALPHABETS: [(&str, &str); 18] = [
    ("ca", "àçèéíïñòóúüªº"),
    ("cs", "áčďéěíňóöřšťúůüýž"),
    ("da", "åæéøü"),
    ("de", "àäçèéêöüß"),
    ("en", "àçèéêëïñô"),
    ("es", "áéíñóúüªº"),
    ("fi", "åäéöšž"),
    ("fr", "àâæçèéêëîïôœùûüÿ"),
    ("hu", "áéíóöőúüű"),
    ("id", "é"),
    ("it", "àèéìíîòóùúªº"),
    ("nl", "áàäèéêëíïóöúü"),
    ("no", "àåæèéêòóôø"),
    ("pl", "ąćęłńóśźż"),
    ("pt", "àáâãçéêíóôõúüªº"),
    ("ro", "âăîşșţț"),
    ("sv", "àåäéöü"),
    ("tr", "âçğıİîöşûü"),
];

/// Lists the pairs of NLLB code and BCP 47 code.
pub fn list_nllb_codes() -> impl Iterator<Item = (&'static str, &'static str)> {
    NLLB_CODES.split(' ').map(|entry| entry.split_once(':').unwrap_or((entry, &entry[..3])))
}

/// Parses a language tag such as `__de__`, `deu_Latn` or `__deu_Latn__`.
pub fn parse_language_tag(tag: &str) -> Option<Language> {
    let delimited_code = tag.strip_prefix("__").and_then(|tag| tag.strip_suffix("__"));
    let code = delimited_code.unwrap_or(tag);
    if let Some((_, bcp47_code)) = list_nllb_codes().find(|(nllb_code, _)| *nllb_code == code) {
        return bcp47_code.parse().ok();
    }
    let Some((language, script)) = code.split_once('_').filter(|(_, script)| script.len() == 4)
    else {
        // M2M100 uses the nonstandard code `ns` for Northern Sotho.
        return delimited_code.map(|code| if code == "ns" { "nso" } else { code })?.parse().ok();
    };
    Script::from_short_name(script)?;
    match list_nllb_codes().find(|(nllb_code, _)| nllb_code[..3] == *language) {
        Some((_, bcp47_code)) => {
            format!("{}-{script}", bcp47_code.parse::<Language>().ok()?.primary())
        }
        None => language.to_owned(),
    }
    .parse()
    .ok()
}

/// Lists the known scripts of `language`.
pub fn list_scripts(language: Language) -> Vec<Script> {
    let subtags = language.as_str().split('-').skip(1);
    let is_same_language =
        |code: &str| code.parse().is_ok_and(|code: Language| code.primary() == language.primary());
    let default_scripts =
        list_nllb_codes().map(|(nllb_code, bcp47_code)| (bcp47_code, &nllb_code[4..]));
    let additional_scripts =
        ADDITIONAL_SCRIPTS.split(' ').filter_map(|entry| entry.split_once(':'));
    let listed = default_scripts
        .chain(additional_scripts)
        .filter(|(code, _)| is_same_language(code))
        .map(|(_, script)| script);
    subtags
        .filter_map(Script::from_short_name)
        .chain(listed.filter_map(Script::from_short_name))
        .collect()
}

/// Returns the lowercase non-ASCII letters of `language`, if `ALPHABETS` has an entry for it.
pub fn get_latin_letters(language: Language) -> Option<&'static str> {
    let primary = language.primary();
    ALPHABETS.iter().find(|(code, _)| *code == primary.as_str()).map(|(_, letters)| *letters)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_tag_has_a_unique_code_and_a_script() {
        let m2m100 = Vec::from_iter(M2M100_CODES.split(' ').map(|code| format!("__{code}__")));
        let nllb = Vec::from_iter(list_nllb_codes().map(|(tag, _)| tag.to_owned()));
        for (tags, count) in [(m2m100, 100), (nllb, 202)] {
            let languages: BTreeSet<_> =
                tags.iter().filter_map(|tag| parse_language_tag(tag)).collect();
            assert_eq!(languages.len(), count);
            assert!(languages.into_iter().all(|language| !list_scripts(language).is_empty()));
        }
    }

    #[test]
    fn tags_parse_to_bcp_47_codes() {
        for (tag, code) in [
            ("__de__", Some("de")),
            ("__ns__", Some("nso")),
            ("deu_Latn", Some("de")),
            ("__zho_Hant__", Some("zh-Hant")),
            ("srp_Latn", Some("sr-Latn")),
            ("tyv_Cyrl", Some("tyv")),
            ("de", None),
            ("new_word", None),
            ("<mask>", None),
        ] {
            assert_eq!(parse_language_tag(tag).map(String::from).as_deref(), code, "{tag}");
        }
    }
}
