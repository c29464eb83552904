//! The request that a curl command would send.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::Parser;
use clap::error::ContextKind;

use super::{Sample, shell};
use crate::model::printable;

const BOUNDARY: &str = "writegate-explain-5c1f0e7a9b3d";

/// The options that browsers and API tools write.
#[derive(Parser)]
#[command(
    no_binary_name = true,
    disable_help_flag = true,
    args_override_self = true
)]
struct Curl {
    urls: Vec<String>,
    #[arg(long)]
    url: Vec<String>,
    #[arg(short = 'X', long)]
    request: Option<String>,
    #[arg(short = 'H', long)]
    header: Vec<String>,
    #[arg(short = 'b', long)]
    cookie: Vec<String>,
    #[arg(short = 'A', long)]
    user_agent: Option<String>,
    #[arg(short = 'e', long)]
    referer: Option<String>,
    #[arg(short, long)]
    user: Option<String>,
    #[arg(short, long, aliases = ["data-binary", "data-ascii"], allow_hyphen_values = true)]
    data: Vec<OsString>,
    #[arg(long, allow_hyphen_values = true)]
    data_raw: Vec<OsString>,
    #[arg(long, allow_hyphen_values = true)]
    data_urlencode: Vec<String>,
    #[arg(long)]
    json: Option<OsString>,
    #[arg(short = 'F', long)]
    form: Vec<String>,
    #[arg(long)]
    form_string: Vec<String>,
    #[arg(short = 'G', long)]
    get: bool,
    #[arg(short = 'I', long)]
    head: bool,
    #[arg(short, long)]
    globoff: bool,
    #[arg(
        long = "compressed",
        short = 's',
        short_aliases = ['S', 'k', 'L', 'i', 'v', 'f', 'N'],
        aliases = ["silent", "show-error", "insecure", "location", "include", "verbose", "fail",
            "fail-with-body", "no-buffer", "http1.1", "http2", "http3", "path-as-is"],
    )]
    _without_effect: bool,
    #[arg(
        long = "output",
        short = 'o',
        short_aliases = ['x', 'm', 'w'],
        aliases = ["proxy", "max-time", "write-out", "cacert", "connect-timeout", "retry"],
    )]
    _valued_without_effect: Vec<String>,
}

pub(crate) fn from_text(command: &str) -> Result<Sample> {
    let command = command.trim_start_matches('\u{feff}').trim();
    let (program, rest) = command
        .split_once(char::is_whitespace)
        .unwrap_or((command, ""));
    ensure!(
        ["curl", "curl.exe"].contains(&&*program.to_lowercase()),
        "give METHOD URL, or a command from a browser's \"Copy as cURL\", which starts with `curl`"
    );
    from_words(
        shell::words(rest)?
            .into_iter()
            .map(OsString::from_vec)
            .collect(),
    )
}

/// The words after `curl`.
pub(crate) fn from_words(words: Vec<OsString>) -> Result<Sample> {
    let curl = Curl::try_parse_from(words).map_err(|error| {
        let word = error.get(ContextKind::InvalidArg).map(ToString::to_string);
        anyhow!(
            "cannot use `{}` in the curl command: {}; writegate's own options go before `curl`",
            printable(&word.unwrap_or_default()),
            error.kind()
        )
    })?;
    let (mut url, mut body) = (curl.url()?, curl.body()?);
    if let Some((_, data)) = body.take_if(|_| curl.get) {
        url.push(if url.contains('?') { '&' } else { '?' });
        url += &String::from_utf8_lossy(&data);
    }
    let method = match &curl.request {
        Some(method) => method,
        None if curl.head => "HEAD",
        None if body.is_some() => "POST",
        None => "GET",
    };
    let mut sample = Sample::new(method, &url)?;
    for header in &curl.header {
        // `NAME;` is curl's way to send an empty value.
        let parts = header
            .split_once(':')
            .or(header.strip_suffix(';').zip(Some("")));
        let (name, value) = parts.context("write a header as `NAME: VALUE`")?;
        sample.add_header(name, value)?;
    }
    let basic = |user| format!("Basic {}", BASE64_STANDARD.encode(user));
    for (name, value) in [
        (
            "cookie",
            curl.cookie.iter().cloned().reduce(|a, b| a + "; " + &b),
        ),
        ("user-agent", curl.user_agent.clone()),
        ("referer", curl.referer.clone()),
        ("authorization", curl.user.as_ref().map(basic)),
        ("content-type", body.as_ref().map(|(kind, _)| kind.clone())),
    ] {
        let is_own_form = name == "content-type" && curl.has_form();
        if let Some(value) = value.filter(|_| is_own_form || !sample.has_header(name)) {
            sample.set_header(name, &value)?;
        }
    }
    sample.body = body.unwrap_or_default().1.into();
    Ok(sample)
}

impl Curl {
    fn url(&self) -> Result<String> {
        let mut url = match &[&self.urls[..], &self.url].concat()[..] {
            [url] => url.clone(),
            urls => bail!(
                "the curl command must have one URL, not {}; check its quotes",
                urls.len()
            ),
        };
        for bracket in ["[", "]", "{", "}"].into_iter().filter(|_| !self.globoff) {
            url = url.replace(&format!("\\{bracket}"), bracket);
        }
        Ok(if url.contains("://") {
            url
        } else {
            format!("http://{url}")
        })
    }

    fn has_form(&self) -> bool {
        !self.form.is_empty() || !self.form_string.is_empty()
    }

    /// With its content type.
    fn body(&self) -> Result<Option<(String, Vec<u8>)>> {
        let mut pieces: Vec<_> = self
            .data
            .iter()
            .chain(&self.json)
            .map(|d| d.as_bytes())
            .collect();
        ensure!(
            !pieces.iter().any(|piece| piece.starts_with(b"@")),
            "the body is in a file; put its text in the command with --data-raw"
        );
        let encode =
            |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let encoded: Vec<_> = (self.data_urlencode.iter())
            .map(|pair| match pair.split_once('=') {
                Some((name, value)) => format!("{name}={}", encode(value)),
                None => encode(pair),
            })
            .collect();
        pieces.extend(self.data_raw.iter().map(|data| data.as_bytes()));
        pieces.extend(encoded.iter().map(String::as_bytes));
        if self.has_form() {
            ensure!(pieces.is_empty(), "curl takes --form or --data, not both");
            let kind = format!("multipart/form-data; boundary={BOUNDARY}");
            return Ok(Some((kind, self.multipart()?.into())));
        }
        let kind = match self.json {
            Some(_) => "application/json",
            None => "application/x-www-form-urlencoded",
        };
        Ok((!pieces.is_empty()).then(|| (kind.into(), pieces.join(&b'&'))))
    }

    /// A file is not opened: the rules see only its name.
    fn multipart(&self) -> Result<String> {
        let mut body = String::new();
        let forms = self.form.iter().map(|part| (part, false));
        for (part, is_literal) in forms.chain(self.form_string.iter().map(|part| (part, true))) {
            let (name, value) = part.split_once('=').context("write --form as NAME=VALUE")?;
            let bare = value.split(";type=").next().unwrap_or(value);
            let quote = |text: &str| text.trim_matches('"').replace('"', "%22");
            let (file, value) = match bare.strip_prefix('@') {
                _ if is_literal => (String::new(), value),
                Some(file) => (format!("; filename=\"{}\"", quote(file)), ""),
                None => {
                    ensure!(
                        !bare.starts_with('<'),
                        "a --form value is in a file; write it out"
                    );
                    let unquoted = bare.strip_prefix('"').and_then(|v| v.strip_suffix('"'));
                    (String::new(), unquoted.unwrap_or(bare))
                }
            };
            let head = format!(
                "Content-Disposition: form-data; name=\"{}\"{file}",
                quote(name)
            );
            body += &format!("--{BOUNDARY}\r\n{head}\r\n\r\n{value}\r\n");
        }
        Ok(format!("{body}--{BOUNDARY}--\r\n"))
    }
}
