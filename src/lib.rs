//! On-device conversation translation with quantized M2M100 models.
//!
//! A [`Model`] is shared between threads, each thread has its own [`Translator`], and a
//! [`Conversation`] stores each speaker's recent turns.
//!
//! ```
//! use sidetalk::{Conversation, Message, TranslationOptions, Translator};
//!
//! let model = sidetalk_starter::model()?; // or sidetalk::Model::open("m2m100-418m.gguf")?
//! let mut translator = Translator::new(&model)?;
//! let mut conversation = Conversation::new();
//! let options = TranslationOptions::default();
//!
//! let question = Message::new("m1", "ana", "Hast du heute Zeit?");
//! translator.translate(&mut conversation, &question, "en".parse()?, &options)?;
//!
//! // Ana said "du", so the reply does too.
//! let reply = Message::new("m2", "ben", "Yes! Do you have a car? 🚗");
//! let translation = translator.translate(&mut conversation, &reply, "de".parse()?, &options)?;
//! assert!(translation.text.contains(" du ") && translation.text.ends_with('🚗'));
//! assert!(translation.warnings.is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod alignment;
mod backend;
mod benchmark;
mod confidence;
mod conversation;
mod device;
mod format;
mod integrity;
mod interrupt;
mod language;
mod model;
mod network;
mod search;
mod sorting;
mod testing;
mod token;
mod tokenizer;
mod translator;
mod worker;

pub mod context;
pub mod text;

pub use backend::cpu::Kernels;
pub use conversation::{
    Conversation, Formality, MAX_MESSAGE_BYTES, Message, MessageError, MessageId, SnapshotError,
    SpeakerId, UnknownFormality,
};
pub use device::{Device, Gpu, GpuError, Placement};
pub use format::{Integrity, ModelError, ModelInfo};
pub use integrity::set_cache_directory;
pub use interrupt::{CancelHandle, Interrupt, Interrupted};
pub use language::{InvalidLanguage, Language};
pub use model::{Model, UnsupportedLanguage};
pub use search::SearchError;
pub use text::markup::{AlignedRanges, Entity, EntityKind, TranslatedEntity};
pub use text::{checks::Warning, glossary::Glossary, register::Register};
#[doc(hidden)]
pub use token::TokenId;
pub use translator::{
    Progress, Status, TranslateError, Translation, TranslationOptions, Translator,
};
pub use worker::{DeviceStatus, GpuSwitch, Worker, WorkerError, WorkerOptions};

/// Items for the workspace's other crates and for tests. Any release may change them.
#[doc(hidden)]
pub mod internal {
    macro_rules! export_modules {
        ($($name:ident),*) => {$(
            pub mod $name {
                pub use crate::$name::*;
            }
        )*};
    }

    export_modules!(alignment, benchmark, confidence, format, network, search, testing, tokenizer);

    pub mod context {
        pub use crate::context::{Policy, UnknownPolicy, selection::*, tokenization::*, window::*};
    }

    pub mod text {
        pub use crate::text::checks::{check_message, check_translation};
        pub use crate::text::lexicon::is_common_word;
        pub use crate::text::markup::{
            Fragment, MappedText, TagPair, find_spaced_words, interleave_tags,
            project_without_model,
        };
        pub use crate::text::names::is_name_or_title;
        pub use crate::text::placeholders::format_placeholder;
        pub use crate::text::register::detect_register;
        pub use crate::text::sentences::{
            align_sentences, is_clause_separator, is_sentence_terminator, split_sentences,
        };
        pub use crate::text::utf16::{InvalidUtf16Range, Utf16Offsets};
        pub use crate::text::values::{find_number_ranges, reconcile_values};
        pub use crate::text::words::{find_word_ranges, has_letters, is_unspaced};
        pub use crate::text::*;
    }
}
