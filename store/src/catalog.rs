//! The models that have a short name, each pinned to a commit and to SHA-256 hashes.

use sidetalk::internal::format::PromptLayout;

/// A checkpoint on the Hugging Face Hub.
#[derive(Clone, Copy)]
pub struct CatalogEntry<'a> {
    pub name: &'a str,
    pub repository: &'a str,
    pub commit: &'a str,
    pub licence: &'a str,
    pub card: &'a str,
    pub prompt_layout: PromptLayout,
    pub size: ModelSize,
    /// The weights are last, so that an HTTP error occurs before the longest download.
    pub files: &'a [RemoteFile<'a>],
}

/// The dimensions that determine the cost of a conversion.
#[derive(Clone, Copy)]
pub struct ModelSize {
    pub parameter_count: usize,
    /// The part of `parameter_count` that is in the embedding.
    pub embedding_count: usize,
}

#[derive(Clone, Copy)]
pub struct RemoteFile<'a> {
    pub name: &'a str,
    pub bytes: u64,
    /// The Hub reports a hash only for large files.
    pub sha256: Option<&'a str>,
}

const fn pin_file(name: &'static str, bytes: u64, sha256: &'static str) -> RemoteFile<'static> {
    RemoteFile { name, bytes, sha256: Some(sha256) }
}

pub const NLLB_LICENCE: &str = "CC-BY-NC-4.0";

const VOCABULARY: RemoteFile<'static> = pin_file(
    "vocab.json",
    3_708_092,
    "b6e77e474aeea8f441363aca7614317c06381f3eacfe10fb9856d5081d1074cc",
);
const SENTENCEPIECE: RemoteFile<'static> = pin_file(
    "sentencepiece.bpe.model",
    2_423_393,
    "d8f7c76ed2a5e0822be39f0a4f95a55eb19c78f4593ce609e2edbc2aea4d380a",
);
const M2M100_CARD: &str = "\
    M2M100 translates directly between any two of 100 languages. It was trained by Fan et al.\n\
    (\"Beyond English-Centric Multilingual Machine Translation\", 2020) on single sentences mined \
    from\nthe web, not on conversations. Its quality varies widely between languages.";

#[rustfmt::skip]
pub const CATALOG: [CatalogEntry<'static>; 4] = [
    CatalogEntry {
        name: "m2m100-418m",
        repository: "facebook/m2m100_418M",
        commit: "55c2e61bbf05dfb8d7abccdc3fae6fc8512fd636",
        licence: "MIT",
        card: M2M100_CARD,
        prompt_layout: PromptLayout::M2m100,
        size: ModelSize { parameter_count: 484_000_000, embedding_count: 128_112 * 1024 },
        files: &[
            pin_file("config.json", 908, "df0ae43e4e4b0d7e3c97b7f447857a70ef6b6a2aa1f145cedbcc730d95f67134"),
            VOCABULARY,
            SENTENCEPIECE,
            pin_file("pytorch_model.bin", 1_935_796_948, "d907ea45e4e4b9db163382a6674f6218b3c59566fe06d77f4055c208b4e87ed1"),
        ],
    },
    CatalogEntry {
        name: "m2m100-1.2b",
        repository: "facebook/m2m100_1.2B",
        commit: "7b36184180524c1a1bbfa37f120a608046250b98",
        licence: "MIT",
        card: M2M100_CARD,
        prompt_layout: PromptLayout::M2m100,
        size: ModelSize { parameter_count: 1_239_000_000, embedding_count: 128_112 * 1024 },
        files: &[
            pin_file("config.json", 909, "13b5191c92371b2d587baac6c9a04de018a5264d7179020d379a276769051f95"),
            VOCABULARY,
            SENTENCEPIECE,
            pin_file("pytorch_model.bin", 4_958_230_644, "a58ef8f42362ef12adeddc600b3425f1e2bbd019cfa6aae6b0051e2e3e055cd4"),
        ],
    },
    CatalogEntry {
        name: "small100",
        repository: "alirezamsh/small100",
        commit: "8ab680e26a596d2e3d2d2d17ae0f68df1037328c",
        licence: "MIT",
        card: "SMaLL-100 is distilled from M2M100 (Mohammadshahi et al., 2022). It has the same 100 \
               languages,\nand a decoder of three layers, which makes it the fastest of the family.",
        prompt_layout: PromptLayout::Small100,
        size: ModelSize { parameter_count: 333_000_000, embedding_count: 128_112 * 1024 },
        files: &[
            pin_file("config.json", 890, "26fd3989cea6037d432c480f5181d05c088a613394d0361edc6605a6a1058715"),
            VOCABULARY,
            SENTENCEPIECE,
            pin_file("model.safetensors", 1_330_973_772, "dd3b845a36ea4ed90437fd0b9b477e30c21f144d3658679fd5c945e3c96b0fbc"),
        ],
    },
    CatalogEntry {
        name: "nllb-200-distilled-600m",
        repository: "facebook/nllb-200-distilled-600M",
        commit: "f8d333a098d19b4fd9a8b18f94170487ad3f821d",
        licence: NLLB_LICENCE,
        card: "NLLB-200 (NLLB Team, 2022) translates single sentences between 200 languages. Its \
               licence is\nnon-commercial.",
        prompt_layout: PromptLayout::M2m100,
        size: ModelSize { parameter_count: 615_000_000, embedding_count: 256_206 * 1024 },
        files: &[
            pin_file("config.json", 846, "f9b4081d3d108e9d06532ea8d92b932c04ed3a15ff2f87e6982f8e14db51fbc5"),
            pin_file("tokenizer.json", 17_331_176, "e316b82de11d0f951f370943b3c438311629547285129b0b81dadabd01bca665"),
            pin_file("pytorch_model.bin", 2_460_457_927, "c266c2cfd19758b6d09c1fc31ecdf1e485509035f6b51dfe84f1ada83eefcc42"),
        ],
    },
];

/// Finds a model by repository, name or unique name prefix. Names are compared without letter case
/// or punctuation.
pub fn find_entry(query: &str) -> Option<CatalogEntry<'static>> {
    let normalize_name = |name: &str| name.to_lowercase().replace(['-', '_', '.'], "");
    let prefix = (query.len() >= "nllb".len()).then(|| normalize_name(query));
    let is_match = |entry: &CatalogEntry<'_>| {
        entry.repository.eq_ignore_ascii_case(query)
            || prefix.as_ref().is_some_and(|prefix| normalize_name(entry.name).starts_with(prefix))
    };
    match Vec::from_iter(CATALOG.into_iter().filter(is_match))[..] {
        [entry] => Some(entry),
        _ => None,
    }
}
