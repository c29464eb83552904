//! A whole ledger as one file of JSON Lines: a header, each entry, and a signature over all of it.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest::{self, SHA256};
use serde::{Deserialize, Serialize};

use super::{Broken, Failure, Listed, Row, Source, Visitor};
use crate::ledger::Signer;
use crate::model::{Claim, PublicKey};

const FORMAT: &str = "writegate-bundle";
/// Version 2 added the entries of the kinds `action` and `witness`.
const VERSION: u32 = 2;
const LONGEST_LINE: u64 = 256 << 20;

#[derive(Deserialize)]
struct Kind {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    runs: Vec<Listed>,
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
pub(crate) fn export(source: &dyn Source, signer: &Signer, out: impl Write) -> Result<u64> {
    let mut writer = Writer {
        out,
        digest: digest::Context::new(&SHA256),
        entries: 0,
    };
    source.walk(&mut writer)?;
    let signature = signer.sign(&Claim::Bundle(writer.digest.clone().finish().as_ref()));
    writer.line(&Trailer {
        key: signer.public_key(),
        signature,
    })?;
    writer.out.flush()?;
    Ok(writer.entries)
}

struct Writer<W> {
    out: W,
    digest: digest::Context,
    entries: u64,
}

impl<W: Write> Writer<W> {
    fn line(&mut self, value: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(value)?;
        self.digest.update(line.as_bytes());
        Ok(writeln!(self.out, "{line}")?)
    }
}

impl<W: Write> Visitor for Writer<W> {
    fn runs(&mut self, runs: Vec<Listed>) -> Result<()> {
        self.line(&Header {
            format: FORMAT.into(),
            version: VERSION,
            runs,
        })
    }

    fn row(&mut self, row: Row<'_>) -> Result<()> {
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

impl Source for Bundle {
    fn walk(&self, visitor: &mut dyn Visitor) -> Result<()> {
        let name = self.path.display();
        let mut file =
            BufReader::new(File::open(&self.path).with_context(|| format!("cannot read {name}"))?);
        let broken = |number, what: &str| {
            Broken(Failure::because(format!(
                "line {number} of the bundle {what}"
            )))
        };
        let (mut digest, mut buffer, mut begun, mut signed) =
            (digest::Context::new(&SHA256), Vec::new(), false, false);
        for number in 1_u64.. {
            buffer.clear();
            if (&mut file)
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut buffer)
                .with_context(|| format!("cannot read {name}"))?
                == 0
            {
                break;
            }
            let line = buffer
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(&buffer)
                .trim_ascii();
            if line.is_empty() {
                continue;
            } else if signed {
                bail!(broken(number, "comes after its signature"));
            } else if !std::mem::replace(&mut begun, true) {
                let kind = serde_json::from_slice::<Kind>(line)
                    .ok()
                    .filter(|kind| kind.format == FORMAT);
                let version = kind
                    .with_context(|| {
                        format!("{name} is not a bundle that `writegate export` wrote")
                    })?
                    .version;
                ensure!(
                    version <= VERSION,
                    "{name} has version {version}, newer than this writegate knows ({VERSION}); upgrade writegate"
                );
                visitor.runs(
                    serde_json::from_slice::<Header>(line)
                        .map_err(|_| broken(number, "is damaged"))?
                        .runs,
                )?;
            } else if let Ok(entry) = serde_json::from_slice::<Line<'_>>(line) {
                let signature =
                    Some(&entry.signature[..]).filter(|signature| !signature.is_empty());
                visitor.row(Row {
                    id: entry.id,
                    body: &entry.body,
                    hash: &entry.hash,
                    signature,
                    columns: None,
                })?;
            } else {
                let trailer: Trailer =
                    serde_json::from_slice(line).map_err(|_| broken(number, "is damaged"))?;
                signed = self.keys.contains(&trailer.key)
                    && trailer.key.signed(
                        &Claim::Bundle(digest.clone().finish().as_ref()),
                        &trailer.signature,
                    );
                ensure!(
                    signed,
                    broken(
                        number,
                        "is not a trusted key's signature over the lines before it"
                    )
                );
            }
            digest.update(line);
        }
        ensure!(begun, "{name} is empty");
        ensure!(
            signed,
            Broken(Failure::because(
                "the bundle ends before its signature: it was cut short"
            ))
        );
        Ok(())
    }
}
