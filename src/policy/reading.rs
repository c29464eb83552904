//! The ways in which servers read one method and path.

use std::borrow::Cow;
use std::fmt::Write;

use percent_encoding::{percent_decode_str, percent_encode_byte};

use crate::model::Operation;

const MAX_PATHS: usize = 512;
const MAX_PATH_BYTES: usize = 2 << 20;

/// Fetching `/icons/delete.svg` deletes nothing.
const ASSET_SUFFIXES: [&str; 21] = [
    "apng", "avif", "bmp", "cjs", "css", "eot", "gif", "ico", "jpeg", "jpg", "js", "map", "mjs",
    "otf", "png", "svg", "ttf", "wasm", "webp", "woff", "woff2",
];

/// Some servers apply each of these and some do not, so every combination is a reading. Each
/// returns `None` if it would change nothing.
const TRANSFORMS: [fn(&str) -> Option<String>; 12] = [
    decode_unreserved,
    drop_parameters,
    resolve_dots,
    decode,
    decode,
    cut_at_terminator,
    replace_backslashes,
    drop_parameters,
    trim_segments,
    merge_slashes,
    resolve_dots,
    merge_slashes,
];

#[derive(Debug, thiserror::Error)]
#[error("The path can be read in too many ways to judge them all.")]
pub(crate) struct TooManyReadings;

/// The first method and the first path make the plain reading.
pub(crate) struct Readings<'a> {
    pub methods: Vec<Cow<'a, str>>,
    pub paths: Vec<PathReading<'a>>,
}

pub(crate) struct PathReading<'a> {
    pub text: Cow<'a, str>,
    /// If this is another reading without its format suffix, that reading's position.
    pub stem_of: Option<usize>,
}

impl<'a> Readings<'a> {
    pub fn of(operation: &'a Operation) -> Result<Self, TooManyReadings> {
        let methods = methods(operation);
        // Rails runs `POST /publish.js` as it does `POST /publish`, so only a read can be of an asset.
        let is_read = |method: &Cow<str>| matches!(&**method, "GET" | "HEAD" | "OPTIONS");
        let may_be_asset = methods.iter().all(is_read);
        let paths = path_readings(&operation.path, &operation.other_paths, may_be_asset)?;
        Ok(Self { methods, paths })
    }
}

pub(super) fn path_readings<'a>(
    path: &'a str,
    other_paths: &'a [String],
    may_be_asset: bool,
) -> Result<Vec<PathReading<'a>>, TooManyReadings> {
    let mut texts = vec![plain(path)];
    if !(is_simple(path) && other_paths.is_empty()) {
        for path in std::iter::once(path).chain(other_paths.iter().map(String::as_str)) {
            add(&mut texts, normalise(path, |_| false))?;
        }
        for transform in TRANSFORMS {
            for at in 0..texts.len() {
                if let Some(text) = transform(&texts[at]) {
                    add(&mut texts, Cow::Owned(text))?;
                }
            }
        }
    }
    let whole = |text| PathReading {
        text,
        stem_of: None,
    };
    let mut paths: Vec<_> = texts.into_iter().map(whole).collect();
    for at in 0..paths.len() {
        if let Some(stem) = stem(&paths[at].text, may_be_asset) {
            let text = Cow::Owned(stem.to_owned());
            paths.push(PathReading {
                text,
                stem_of: Some(at),
            });
        }
    }
    Ok(paths)
}

fn methods(operation: &Operation) -> Vec<Cow<'_, str>> {
    let mut methods = vec![Cow::Borrowed(operation.method.as_str())];
    let mut add = |method| {
        if !methods.contains(&method) {
            methods.push(method);
        }
    };
    for method in std::iter::once(&operation.method).chain(&operation.other_methods) {
        if method.bytes().any(|byte| byte.is_ascii_lowercase()) {
            add(Cow::Owned(method.to_ascii_uppercase()));
        } else {
            add(Cow::Borrowed(method));
        }
        // Frameworks answer a HEAD by running the GET's handler.
        if method.eq_ignore_ascii_case("HEAD") {
            add(Cow::Borrowed("GET"));
        }
    }
    methods
}

fn add<'a>(texts: &mut Vec<Cow<'a, str>>, text: Cow<'a, str>) -> Result<(), TooManyReadings> {
    if texts.contains(&text) {
        return Ok(());
    }
    texts.push(text);
    let bytes: usize = texts.iter().map(|text| text.len()).sum();
    if texts.len() > MAX_PATHS || bytes > MAX_PATH_BYTES {
        return Err(TooManyReadings);
    }
    Ok(())
}

/// Whether no transform could change the path, as is so for most.
fn is_simple(path: &str) -> bool {
    let ordinary = |byte: &u8| byte.is_ascii_alphanumeric() || b"/-_.".contains(byte);
    let bytes = path.as_bytes();
    bytes.iter().all(ordinary)
        && !bytes.windows(2).any(|pair| matches!(pair, b"//" | b"./"))
        && !path.ends_with('.')
}

/// The path without its leading slash or a trailing one.
pub(crate) fn inner(path: &str) -> &str {
    let path = path.strip_prefix('/').unwrap_or(path);
    path.strip_suffix('/').unwrap_or(path)
}

/// The plain reading of a path: normalised as in RFC 3986, section 6.2.2.
pub(crate) fn plain(path: &str) -> Cow<'_, str> {
    let normal = normalise_escapes(path);
    resolve_dots(&normal).map_or(normal, Cow::Owned)
}

pub(crate) fn normalise_escapes(path: &str) -> Cow<'_, str> {
    normalise(path, |c| c.is_ascii_alphanumeric() || "-._~".contains(c))
}

/// Decodes `also`, and the characters that a URL can hold only encoded, so that a rule may spell
/// them either way. Other escapes get upper-case digits.
fn normalise(path: &str, also: fn(char) -> bool) -> Cow<'_, str> {
    if !path.contains('%') {
        return Cow::Borrowed(path);
    }
    let mut normal = String::with_capacity(path.len());
    let mut rest = path;
    while let Some(first) = rest.chars().next() {
        let escapes = (rest.as_bytes().chunks(3))
            .take_while(
                |c| matches!(c, [b'%', a, b] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit()),
            )
            .count();
        if escapes == 0 {
            normal.push(first);
            rest = &rest[first.len_utf8()..];
            continue;
        }
        let (run, after) = rest.split_at(escapes * 3);
        for chunk in percent_decode_str(run).collect::<Vec<_>>().utf8_chunks() {
            for character in chunk.valid().chars() {
                if !character.is_ascii() || character == ' ' || also(character) {
                    normal.push(character);
                } else {
                    let _ = write!(normal, "%{:02X}", u32::from(character));
                }
            }
            normal.extend(chunk.invalid().iter().copied().map(percent_encode_byte));
        }
        rest = after;
    }
    Cow::Owned(normal)
}

fn changed(path: &str, new: Cow<'_, str>) -> Option<String> {
    (new != path).then(|| new.into_owned())
}

fn each_segment(path: &str, change: fn(&str) -> &str) -> Option<String> {
    let segments: Vec<_> = path.split('/').map(change).collect();
    changed(path, segments.join("/").into())
}

fn decode_unreserved(path: &str) -> Option<String> {
    changed(path, normalise_escapes(path))
}

fn decode(path: &str) -> Option<String> {
    changed(path, percent_decode_str(path).decode_utf8_lossy())
}

/// A C string ends at NUL, and a proxy that decodes may pass on `?` or `#` as the path's end.
fn cut_at_terminator(path: &str) -> Option<String> {
    path.find(['\0', '?', '#'])
        .map(|end| path[..end].to_owned())
}

fn replace_backslashes(path: &str) -> Option<String> {
    path.contains('\\').then(|| path.replace('\\', "/"))
}

/// Tomcat drops `;` parameters, which makes `..;/` a dot segment.
fn drop_parameters(path: &str) -> Option<String> {
    path.contains(';').then_some(())?;
    each_segment(path, |segment| segment.split(';').next().unwrap_or(segment))
}

/// Windows and some routers ignore blanks around a segment, and dots after it.
fn trim_segments(path: &str) -> Option<String> {
    fn is_blank(character: char) -> bool {
        character.is_whitespace() || character.is_control()
    }
    each_segment(path, |segment| match segment.trim_matches(is_blank) {
        dots @ ("." | "..") => dots,
        name => name.trim_end_matches(|c| c == '.' || is_blank(c)),
    })
}

fn merge_slashes(path: &str) -> Option<String> {
    path.contains("//").then(|| {
        let segments = path.split('/').filter(|segment| !segment.is_empty());
        format!("/{}", segments.collect::<Vec<_>>().join("/"))
    })
}

fn resolve_dots(path: &str) -> Option<String> {
    path.contains("/.").then_some(())?;
    let mut kept = Vec::new();
    for segment in path.strip_prefix('/').unwrap_or(path).split('/') {
        match segment {
            "." => {}
            ".." => drop(kept.pop()),
            _ => kept.push(segment),
        }
    }
    changed(path, format!("/{}", kept.join("/")).into())
}

/// The path without a format suffix such as `.json`, if it has one.
fn stem(path: &str, may_be_asset: bool) -> Option<&str> {
    let (stem, suffix) = path.trim_end_matches('/').rsplit_once('.')?;
    let is_suffix = !suffix.is_empty() && !suffix.contains('/') && !stem.ends_with('/');
    let is_this = |known: &&str| known.eq_ignore_ascii_case(suffix);
    let is_asset = may_be_asset && ASSET_SUFFIXES.iter().any(is_this);
    (is_suffix && !is_asset).then_some(stem)
}
