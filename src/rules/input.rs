//! Reads the files and JSON Lines that the `rules` commands are given, within limits of size.

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Map, Value};

use crate::inspect;
use crate::model::printable;

const MAX_FILE_MIB: u64 = 512;
const MAX_LINE_MIB: u64 = 256;

pub(crate) type Object = Map<String, Value>;

pub(super) fn read_limited(input: impl Read, max_mib: u64) -> io::Result<Vec<u8>> {
    let limit = max_mib << 20;
    let mut bytes = Vec::new();
    if input.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("it is over {max_mib} MiB")));
    }
    Ok(bytes)
}

/// The path `-` is standard input.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let input: Box<dyn Read> = match path == "-" {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(path).context("cannot read it")?),
    };
    let bytes = read_limited(input, MAX_FILE_MIB)?;
    let mut text = String::from_utf8(bytes).context("save it as UTF-8")?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}

pub(super) fn string_at<'a>(line: &'a Object, key: &str) -> Result<Option<&'a str>> {
    match line.get(key) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text)),
        Some(_) => bail!("`{key}` must be a string"),
    }
}

/// Calls `each` with the number and content of every line that is not blank. An error names its line.
pub(crate) fn for_each_line(
    name: &str,
    mut input: impl BufRead,
    mut each: impl FnMut(usize, &Object) -> Result<()>,
) -> Result<()> {
    let limit = MAX_LINE_MIB << 20;
    let mut line = String::new();
    for number in 1.. {
        let place = || format!("{}:{number}", printable(name));
        line.clear();
        let read = input.by_ref().take(limit).read_line(&mut line);
        let size = read.map_err(|error| anyhow!("{}: {error}", place()))? as u64;
        if size == 0 {
            break;
        }
        ensure!(
            size < limit,
            "{}: the line is over {MAX_LINE_MIB} MiB",
            place()
        );
        let json = line.trim_start_matches('\u{feff}').trim();
        if json.is_empty() {
            continue;
        }
        let outcome = match inspect::parse_json(json.as_bytes()) {
            Ok(Value::Object(object)) => each(number, &object),
            Ok(_) => Err(anyhow!("each line must be one JSON object")),
            Err(error) => Err(anyhow!(
                "each line must be one JSON object: {}",
                error.to_string().replace(" at line 1 ", " at ")
            )),
        };
        outcome.map_err(|error| match error.is::<std::io::Error>() {
            true => error,
            false => anyhow!("{}: {error:#}", place()),
        })?;
    }
    Ok(())
}
