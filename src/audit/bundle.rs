//! A whole ledger as one file of JSON Lines: a header, each entry, and a signature over all of it.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest::{self, SHA256};
use serde::{Deserialize, Serialize};

use super::keys;
use super::verify::{Broken, Failure};
use crate::ledger::Signer;
use crate::model::{PUBLIC_FILE, PublicKey, Statement};
use crate::store::scan::{RunSummary, Source, StoredEntry, Visitor};
use crate::system::StateDir;

const FORMAT: &str = "writegate-bundle";
/// Version 2 added the entries of the kinds `action` and `witness`.
const VERSION: u32 = 2;
const LONGEST_LINE: u64 = 256 << 20;

/// The part of the header that every version has.
#[derive(Deserialize)]
struct Kind {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    runs: Vec<RunSummary>,
}

#[derive(Serialize, Deserialize)]
struct Line<'a> {
    id: i64,
    #[serde(borrow)]
    body: Cow<'a, str>,
    #[serde(with = "hex")]
    hash: Vec<u8>,
    #[serde(with = "hex", default, skip_serializing_if = "Vec::is_empty")]
    signature: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Trailer {
    key: PublicKey,
    #[serde(with = "hex")]
    signature: Vec<u8>,
}

/// Returns how many entries it wrote.
pub(super) fn write(source: &dyn Source, signer: &Signer, out: &mut dyn Write) -> Result<u64> {
    let mut writer = Writer {
        out,
        digest: digest::Context::new(&SHA256),
        entries: 0,
    };
    source.walk(&mut writer)?;
    let signature = signer.sign(&Statement::Bundle(writer.digest.clone().finish().as_ref()));
    writer.line(&Trailer {
        key: signer.public_key(),
        signature,
    })?;
    writer.out.flush()?;
    Ok(writer.entries)
}

struct Writer<'a> {
    out: &'a mut dyn Write,
    digest: digest::Context,
    entries: u64,
}

impl Writer<'_> {
    fn line(&mut self, value: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(value)?;
        self.digest.update(line.as_bytes());
        Ok(writeln!(self.out, "{line}")?)
    }
}

impl Visitor for Writer<'_> {
    fn runs(&mut self, runs: Vec<RunSummary>) -> Result<()> {
        self.line(&Header {
            format: FORMAT.into(),
            version: VERSION,
            runs,
        })
    }

    fn entry(&mut self, row: StoredEntry<'_>) -> Result<()> {
        self.entries += 1;
        self.line(&Line {
            id: row.id,
            body: row.body.into(),
            hash: row.hash.into(),
            signature: row.signature.unwrap_or_default().into(),
        })
    }
}

pub(crate) struct Bundle {
    pub path: PathBuf,
    pub keys: Vec<PublicKey>,
}

impl Bundle {
    pub fn new(path: PathBuf, given_keys: &[String], state: &StateDir) -> Result<Self> {
        let keys = keys::given_or_own(given_keys, state)?;
        ensure!(
            !keys.is_empty(),
            "a bundle proves nothing without its signer's public key; give that gate's {PUBLIC_FILE} with --key"
        );
        Ok(Self { path, keys })
    }

    fn read_header(&self, line: &[u8], number: u64) -> Result<Header> {
        let name = self.path.display();
        let kind = serde_json::from_slice::<Kind>(line).ok();
        let Some(Kind { version, .. }) = kind.filter(|kind| kind.format == FORMAT) else {
            bail!("{name} is not a bundle that `writegate export` wrote");
        };
        ensure!(
            version <= VERSION,
            "{name} has version {version}, newer than this writegate knows ({VERSION}); upgrade writegate"
        );
        serde_json::from_slice(line).map_err(|_| broken(number, "is damaged"))
    }

    fn check_trailer(&self, line: &[u8], number: u64, digest: &[u8]) -> Result<()> {
        let Trailer { key, signature } =
            serde_json::from_slice(line).map_err(|_| broken(number, "is damaged"))?;
        if self.keys.contains(&key) && key.has_signed(&Statement::Bundle(digest), &signature) {
            return Ok(());
        }
        Err(broken(
            number,
            "is not a trusted key's signature over the lines before it",
        ))
    }
}

fn broken(line: u64, what: &str) -> anyhow::Error {
    Broken(Failure::because(format!(
        "line {line} of the bundle {what}"
    )))
    .into()
}

impl Source for Bundle {
    fn walk(&self, visitor: &mut dyn Visitor) -> Result<()> {
        let name = self.path.display();
        let cannot_read = || format!("cannot read {name}");
        let mut file = BufReader::new(File::open(&self.path).with_context(cannot_read)?);
        let mut digest = digest::Context::new(&SHA256);
        let mut buffer = Vec::new();
        let mut saw_header = false;
        let mut saw_trailer = false;
        for number in 1_u64.. {
            buffer.clear();
            let mut next = (&mut file).take(LONGEST_LINE);
            if next
                .read_until(b'\n', &mut buffer)
                .with_context(cannot_read)?
                == 0
            {
                break;
            }
            let line = buffer.strip_prefix("\u{feff}".as_bytes());
            let line = line.unwrap_or(&buffer).trim_ascii();
            if line.is_empty() {
                continue;
            } else if saw_trailer {
                return Err(broken(number, "comes after its signature"));
            } else if !saw_header {
                visitor.runs(self.read_header(line, number)?.runs)?;
                saw_header = true;
            } else if let Ok(entry) = serde_json::from_slice::<Line<'_>>(line) {
                visitor.entry(StoredEntry {
                    id: entry.id,
                    body: &entry.body,
                    hash: &entry.hash,
                    signature: Some(&entry.signature[..]).filter(|bytes| !bytes.is_empty()),
                    columns: None,
                })?;
            } else {
                self.check_trailer(line, number, digest.clone().finish().as_ref())?;
                saw_trailer = true;
            }
            digest.update(line);
        }
        ensure!(saw_header, "{name} is empty");
        let cut_short = "the bundle ends before its signature: it was cut short";
        ensure!(saw_trailer, Broken(Failure::because(cut_short)));
        Ok(())
    }
}
