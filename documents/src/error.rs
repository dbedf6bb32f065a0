//! The error type of document decoding and parsing.

use sidetalk::MAX_MESSAGE_BYTES;

/// The reason why a file cannot be decoded or parsed.
#[derive(Debug, thiserror::Error)]
pub enum DocumentError {
    /// The file extension maps to no supported format.
    #[error(
        "\"{0}\" files cannot be translated, only txt, md, html, srt, vtt, docx, odt, pptx, epub \
         and Telegram's json"
    )]
    UnsupportedExtension(String),
    /// The file is a PDF.
    #[error(
        "a PDF stores positioned glyphs instead of paragraphs, and cannot be translated; translate \
         the document that it was exported from, open it in Word and save it as docx, or extract \
         its text with pdftotext"
    )]
    Pdf,
    /// The file is an OLE compound file.
    #[error(
        "the file is password-protected or in a legacy Office format; save it as docx or pptx \
         without a password"
    )]
    LegacyOffice,
    /// The file is not a zip archive of a supported format.
    #[error("the file is not a docx, odt, pptx or epub document")]
    UnsupportedArchive,
    /// The zip structure is invalid.
    #[error("the zip archive is corrupt: {0}")]
    CorruptArchive(String),
    /// An archive's unpacked size exceeds its limit.
    #[error("the unpacked size of {size} bytes exceeds the limit of {limit} bytes for this file")]
    UnpackedTooLarge {
        /// The unpacked size in bytes.
        size: u64,
        /// The limit in bytes.
        limit: u64,
    },
    /// The archive entry with this name cannot be read.
    #[error("cannot read {0} in the archive: {1}")]
    InvalidPart(String, Box<Self>),
    /// An archive entry is not well-formed XML.
    #[error("the content is corrupt, or encrypted by a password or DRM ({0})")]
    InvalidXml(String),
    /// An XML entry exceeds the given node count.
    #[error("the XML node count exceeds the limit of {0}; split the file")]
    TooManyNodes(u32),
    /// The markup exceeds the given nesting depth.
    #[error("the markup exceeds the nesting limit of {0} levels")]
    TooDeep(usize),
    /// The file exceeds its format's size limit, given in bytes.
    #[error("the file size exceeds the limit of {} MiB for its format; split the file", .0 >> 20)]
    TooLarge(usize),
    /// The file exceeds the given maximum line count.
    #[error("the line count exceeds the limit of {0}; split the file")]
    TooManyLines(usize),
    /// The line with this 1-based number exceeds `MAX_MESSAGE_BYTES`.
    #[error("line {0} is longer than the limit of {mebibytes} MiB", mebibytes = MAX_MESSAGE_BYTES >> 20)]
    LongLine(usize),
    /// The bytes are not valid text in the named encoding.
    #[error("the file is not valid {0}; save it as UTF-8, or set --encoding, e.g. windows-1252")]
    InvalidText(&'static str),
    /// The text contains a NUL character.
    #[error("the file has NUL characters; if it is UTF-16 text, set --encoding utf-16le")]
    NulCharacter,
    /// The encoding label is not recognized.
    #[error("unknown encoding; expected a label such as windows-1252, shift_jis or utf-16le")]
    UnknownEncoding,
    /// A subtitle file has no timing line.
    #[error("the file has no cue times, such as 00:00:01,000 --> 00:00:02,000")]
    NoCues,
    /// The text has no WhatsApp message header.
    #[error("not a WhatsApp export: no line starts with a date, a time and a name")]
    NotWhatsApp,
    /// The JSON is malformed or lacks the structure of a Telegram export.
    #[error("not a Telegram export: {0}")]
    NotTelegram(String),
}

/// The nesting limit for HTML and XML, which is also that of browsers.
pub const MAX_DEPTH: usize = 512;
