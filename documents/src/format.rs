//! The supported file formats, with their extensions and size limits.

use std::path::Path;

use crate::error::DocumentError;

/// Size limit for plain text and chat exports, enough for several years of messages.
const MAX_CHAT_BYTES: usize = 64 << 20;
/// Size limit for markup formats, which need far more memory per byte than plain text.
const MAX_MARKUP_BYTES: usize = 8 << 20;
/// Size limit for zip archives, which mostly consist of images and video.
const MAX_ARCHIVE_BYTES: usize = 512 << 20;

const EXTENSIONS: [(Format, &[&str]); 10] = [
    (Format::Auto, &["", "txt", "text"]),
    (Format::Markdown, &["md", "markdown", "mdown", "mkd", "mdx"]),
    (Format::Html, &["html", "htm", "xhtml"]),
    (Format::Srt, &["srt"]),
    (Format::Vtt, &["vtt", "webvtt"]),
    (Format::Telegram, &["json"]),
    (Format::Docx, &["docx"]),
    (Format::Odt, &["odt"]),
    (Format::Pptx, &["pptx"]),
    (Format::Epub, &["epub"]),
];

/// A supported file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Format {
    /// A WhatsApp export if message headers are detected, otherwise plain text
    #[cfg_attr(feature = "clap", value(skip))]
    Auto,
    /// Plain text
    #[cfg_attr(feature = "clap", value(alias = "txt"))]
    Text,
    /// GitHub Flavored Markdown
    #[cfg_attr(feature = "clap", value(alias = "md"))]
    Markdown,
    /// A web page, or a Telegram HTML export
    Html,
    /// SubRip subtitles
    Srt,
    /// WebVTT subtitles
    Vtt,
    /// A WhatsApp export from Android or iOS
    Whatsapp,
    /// A Telegram JSON export
    Telegram,
    /// A Word document
    Docx,
    /// An OpenDocument text
    Odt,
    /// A PowerPoint presentation
    Pptx,
    /// An EPUB e-book
    Epub,
}

impl Format {
    /// Selects the format by the extension of `path`.
    pub fn from_path(path: &Path) -> Result<Self, DocumentError> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let entry = EXTENSIONS.iter().find(|(_, names)| names.contains(&extension.as_str()));
        entry.map(|&(format, _)| format).ok_or(match extension.as_str() {
            "pdf" => DocumentError::Pdf,
            "doc" | "ppt" => DocumentError::LegacyOffice,
            _ => DocumentError::UnsupportedExtension(extension),
        })
    }

    /// Returns the supported file extensions, without a dot.
    pub fn list_extensions() -> impl Iterator<Item = &'static str> {
        EXTENSIONS.iter().flat_map(|(_, names)| *names).copied().filter(|name| !name.is_empty())
    }

    /// Whether the file is a zip archive instead of text.
    pub fn is_binary(self) -> bool {
        matches!(self, Self::Docx | Self::Odt | Self::Pptx | Self::Epub)
    }

    /// The IANA media type.
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Auto | Self::Text | Self::Whatsapp => "text/plain",
            Self::Markdown => "text/markdown",
            Self::Html => "text/html",
            Self::Srt => "application/x-subrip",
            Self::Vtt => "text/vtt",
            Self::Telegram => "application/json",
            Self::Docx => "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
            Self::Odt => "application/vnd.oasis.opendocument.text",
            Self::Pptx => {
                "application/vnd.openxmlformats-officedocument.presentationml.presentation"
            }
            Self::Epub => "application/epub+zip",
        }
    }

    /// The maximum file size in bytes.
    pub fn max_bytes(self) -> usize {
        match self {
            Self::Auto | Self::Text | Self::Whatsapp | Self::Telegram => MAX_CHAT_BYTES,
            Self::Markdown | Self::Html | Self::Srt | Self::Vtt => MAX_MARKUP_BYTES,
            Self::Docx | Self::Odt | Self::Pptx | Self::Epub => MAX_ARCHIVE_BYTES,
        }
    }

    /// Returns an error if `byte_count` exceeds [`Self::max_bytes`].
    pub fn check_size(self, byte_count: u64) -> Result<(), DocumentError> {
        let limit = self.max_bytes();
        if byte_count <= limit as u64 { Ok(()) } else { Err(DocumentError::TooLarge(limit)) }
    }
}
