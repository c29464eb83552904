//! Decompresses a body as a stream, as its `Content-Encoding` says.

use std::io::{self, BufRead, BufReader, Read};

use brotli_decompressor::{BrotliDecoderParameter, Decompressor};
use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http::HeaderMap;
use http::header::CONTENT_ENCODING;
use ruzstd::decoding::errors::FrameDecoderError;
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};

use crate::inspect::error::ReadError;
use crate::inspect::fields::is_among;
use crate::inspect::limits::{self, MAX_DECOMPRESSED_BYTES, MAX_WINDOW_BYTES, MIB};
use crate::model::{Request, Uninspectable};

const UNKNOWN: ReadError = ReadError::Unreadable("the gate does not read this Content-Encoding");
const DAMAGED: ReadError = ReadError::Unreadable("the body is damaged or cut short");

/// The body as the site's application would get it.
pub fn decoded<'a>(request: Request<'a>) -> Result<Box<dyn Read + 'a>, ReadError> {
    let raw = request.body.reader();
    let mut codings = codings(request.headers);
    let Some(coding) = codings.next() else {
        return Ok(raw);
    };
    if codings.next().is_some() {
        return Err(UNKNOWN);
    }
    let decoder: Box<dyn Read> = match &coding.to_ascii_lowercase()[..] {
        b"gzip" | b"x-gzip" => Box::new(MultiGzDecoder::new(raw)),
        b"deflate" => deflate(raw)?,
        b"br" => {
            let mut decoder = Decompressor::new(raw, 8192);
            // The large-window extension lets a few bytes ask for a gigabyte.
            decoder.set_parameter(BrotliDecoderParameter::BROTLI_DECODER_PARAM_LARGE_WINDOW, 0);
            Box::new(decoder)
        }
        b"zstd" => Box::new(ZstdFrame::open(raw)?),
        _ => return Err(UNKNOWN),
    };
    Ok(Box::new(SizeLimited { decoder, total: 0 }))
}

pub fn codings(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    headers
        .get_all(CONTENT_ENCODING)
        .iter()
        .flat_map(|value| value.as_bytes().split(|&byte| byte == b','))
        .map(<[u8]>::trim_ascii)
        // Some Java clients give their charset here, and servers ignore it.
        .filter(|coding| !is_among(coding, &["", "identity", "utf-8"]))
}

/// Whether the headers name a coding that ordinary servers decode.
pub fn is_compressed(headers: &HeaderMap) -> bool {
    codings(headers).any(|coding| is_among(coding, &["gzip", "x-gzip", "deflate", "br", "zstd"]))
}

/// Only an object store decodes this framing, and it stores what is inside.
pub fn is_aws_chunked(headers: &HeaderMap) -> bool {
    codings(headers).any(|coding| is_among(coding, &["aws-chunked"]))
}

/// Clients send `deflate` both with zlib's header and without.
fn deflate<'a>(raw: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut raw = BufReader::new(raw);
    let has_header = raw.fill_buf()?.first().is_some_and(|byte| byte & 0x0f == 8);
    Ok(if has_header {
        Box::new(ZlibDecoder::new(raw))
    } else {
        Box::new(DeflateDecoder::new(raw))
    })
}

/// The decoder stops after one frame. A site would read on, so any data after it is an error.
struct ZstdFrame<R: Read>(StreamingDecoder<R, FrameDecoder>);

impl<R: Read> ZstdFrame<R> {
    fn open(raw: R) -> Result<Self, ReadError> {
        match StreamingDecoder::new_with_max_window_size(raw, MAX_WINDOW_BYTES as u64) {
            Ok(decoder) => Ok(Self(decoder)),
            Err(FrameDecoderError::WindowSizeTooBig { .. }) => {
                let most = MAX_WINDOW_BYTES / MIB;
                Err(limits::exceeded(format!("needs a zstd window of more than {most} MiB")).into())
            }
            Err(_) => Err(DAMAGED),
        }
    }
}

impl<R: Read> Read for ZstdFrame<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        if count == 0 && !buffer.is_empty() && self.0.get_mut().read(&mut [0])? > 0 {
            return Err(io::ErrorKind::InvalidData.into());
        }
        Ok(count)
    }
}

struct SizeLimited<R> {
    decoder: R,
    total: usize,
}

impl<R: Read> Read for SizeLimited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer)?;
        self.total += count;
        if self.total > MAX_DECOMPRESSED_BYTES {
            let most = MAX_DECOMPRESSED_BYTES / MIB;
            let refusal = limits::exceeded(format!("decompresses to more than {most} MiB"));
            return Err(io::Error::other(refusal));
        }
        Ok(count)
    }
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        error
            .downcast::<Uninspectable>()
            .map_or(DAMAGED, Self::Refused)
    }
}
