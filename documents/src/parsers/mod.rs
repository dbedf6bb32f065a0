//! One parser for each format. A parser reports the translatable ranges to a `UnitBuilder`.

pub mod html;
mod lines;
pub mod markdown;
pub mod plain;
pub mod subtitles;
pub mod telegram;
mod timestamps;
pub mod whatsapp;
pub mod xml;
