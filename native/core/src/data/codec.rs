//! The compression codecs that files can be written with.

use parquet::basic::{Compression, ZstdLevel};
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorClass, Result};

/// How the pages of a file are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Codec {
    /// Pages are stored as they are.
    None,
    /// Fast, and read by every engine.
    #[default]
    Snappy,
    /// Small, and slow.
    Gzip,
    /// LZ4 in Hadoop's framing, which only an engine writes.
    Lz4,
    /// LZ4 with no framing.
    Lz4Raw,
    /// Zstandard: small and fast.
    Zstd,
}

impl Codec {
    /// As Parquet's own settings spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "UNCOMPRESSED",
            Self::Snappy => "SNAPPY",
            Self::Gzip => "GZIP",
            Self::Lz4 => "LZ4",
            Self::Lz4Raw => "LZ4_RAW",
            Self::Zstd => "ZSTD",
        }
    }

    pub(crate) fn parse(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "none" | "uncompressed" => Self::None,
            "snappy" => Self::Snappy,
            "gzip" => Self::Gzip,
            "lz4" => Self::Lz4,
            "lz4_raw" | "lz4raw" => Self::Lz4Raw,
            "zstd" => Self::Zstd,
            _ => {
                let message =
                    format!("The codec '{name}' is not available. Use none, snappy, gzip, lz4, lz4_raw or zstd.");
                return Err(Error::invalid(ErrorClass::DELTA_ILLEGAL_OPTION, message).about(&[&name, &"compression"]));
            }
        })
    }

    /// The end of a file's name.
    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::None => "parquet",
            Self::Snappy => "snappy.parquet",
            Self::Gzip => "gz.parquet",
            Self::Lz4 => "lz4hadoop.parquet",
            Self::Lz4Raw => "lz4raw.parquet",
            Self::Zstd => "zstd.parquet",
        }
    }

    pub(super) fn compression(self) -> Compression {
        match self {
            Self::None => Compression::UNCOMPRESSED,
            Self::Snappy => Compression::SNAPPY,
            Self::Gzip => Compression::GZIP(Default::default()),
            Self::Lz4 => Compression::LZ4,
            Self::Lz4Raw => Compression::LZ4_RAW,
            Self::Zstd => Compression::ZSTD(ZstdLevel::try_new(3).unwrap_or_default()),
        }
    }
}
