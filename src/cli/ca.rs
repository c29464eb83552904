//! `writegate ca`

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::proxy::ca::{Anchor, CERTIFICATE_VARIABLE, CaSource, KEY_VARIABLE};
use crate::runner::shell_word;
use crate::system::StateDir;

/// Print what clients need to trust the gate, making the CA if there is none
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  writegate ca
  writegate ca --pem > writegate-ca.crt
  export NODE_EXTRA_CA_CERTS=\"$(writegate ca --json | jq -r .path)\"")]
pub(super) struct Args {
    /// Print `path`, `fingerprint` and `spki` as JSON
    #[arg(long, conflicts_with = "pem")]
    json: bool,
    /// Print the certificate itself
    #[arg(long)]
    pem: bool,
    #[command(flatten)]
    source: CaArgs,
}

#[derive(clap::Args)]
pub(super) struct CaArgs {
    /// A CA of your own, which gates can share [default: ca.pem in the state folder]
    #[arg(long, value_name = "PEM", env = CERTIFICATE_VARIABLE)]
    ca_cert: Option<PathBuf>,
    /// The private key of --ca-cert; only a gate needs it
    #[arg(long, value_name = "PEM", env = KEY_VARIABLE, requires = "ca_cert")]
    ca_key: Option<PathBuf>,
}

impl From<CaArgs> for CaSource {
    fn from(args: CaArgs) -> Self {
        Self {
            certificate: args.ca_cert,
            key: args.ca_key,
        }
    }
}

pub(super) fn run(args: Args, state: &StateDir) -> Result<ExitCode> {
    let ca = CaSource::from(args.source).anchor(state)?;
    let text = if args.pem {
        ca.pem()
    } else if args.json {
        let facts = serde_json::json!({
            "path": ca.path().to_string_lossy(),
            "fingerprint": ca.fingerprint(),
            "spki": ca.spki_hash(),
        });
        format!("{facts:#}\n")
    } else {
        describe(&ca)
    };
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn describe(ca: &Anchor) -> String {
    let path = ca.path().display();
    let quoted = shell_word(ca.path());
    let fingerprint = ca.fingerprint();
    let spki = ca.spki_hash();
    format!(
        "\
Certificate  {path}
SHA-256      {fingerprint}
SPKI hash    {spki}

Trust it in the client that goes through the gate, not in the whole system:
  Chromium   --ignore-certificate-errors-spki-list={spki}
  curl       --cacert {quoted}
  Node       export NODE_EXTRA_CA_CERTS={quoted}
  Python     export SSL_CERT_FILE={quoted} REQUESTS_CA_BUNDLE={quoted}

`writegate browser` starts Chromium with this trust and the proxy already set.
"
    )
}
