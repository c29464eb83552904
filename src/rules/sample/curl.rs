//! The request that a curl command would send.

use std::vec::IntoIter;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::{FORM, Sample, shell};
use crate::model::printable;

const BOUNDARY: &str = "writegate-explain-5c1f0e7a9b3d";

/// What follows an option.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    Text,
    /// A part of the body, which may be any bytes and may start with `-`.
    Data,
}

/// The options that browsers and API tools write. Each row lists the spellings of one option, with
/// the one that this file uses first.
const OPTIONS: &[(&str, Takes)] = &[
    ("--url", Takes::Text),
    ("--request -X", Takes::Text),
    ("--header -H", Takes::Text),
    ("--cookie -b", Takes::Text),
    ("--user-agent -A", Takes::Text),
    ("--referer -e", Takes::Text),
    ("--user -u", Takes::Text),
    ("--oauth2-bearer", Takes::Text),
    ("--url-query", Takes::Text),
    ("--data -d --data-binary --data-ascii", Takes::Data),
    ("--data-raw", Takes::Data),
    ("--data-urlencode", Takes::Data),
    ("--json", Takes::Data),
    ("--form -F", Takes::Text),
    ("--form-string", Takes::Text),
    ("--get -G", Takes::Nothing),
    ("--head -I", Takes::Nothing),
    ("--globoff -g", Takes::Nothing),
    (IGNORED_FLAGS, Takes::Nothing),
    (IGNORED_OPTIONS, Takes::Text),
];
const IGNORED_FLAGS: &str = "--compressed --silent -s --show-error -S --insecure -k --location -L \
    --include -i --verbose -v --fail -f --fail-with-body --no-buffer -N --http1.1 --http2 --http3 \
    --path-as-is --http1.0 -0 --http2-prior-knowledge --ipv4 -4 --ipv6 -6 --remote-name -O \
    --remote-header-name -J --progress-bar -# --no-progress-meter --location-trusted --netrc -n \
    --basic --digest --ntlm --negotiate --anyauth --disable -q --raw --tlsv1.2 --tlsv1.3 \
    --ssl-no-revoke --proxy-insecure --retry-all-errors --retry-connrefused --create-dirs \
    --no-keepalive --post301 --post302 --post303 --show-headers";
const IGNORED_OPTIONS: &str = "--output -o --proxy -x --max-time -m --write-out -w --cacert --connect-timeout --retry \
    --retry-delay --retry-max-time --max-redirs --cookie-jar -c --dump-header -D --cert -E --key \
    --cert-type --capath --resolve --connect-to --noproxy --proxy-user -U --limit-rate --proto \
    --interface --trace --trace-ascii --stderr --output-dir --aws-sigv4 --ciphers --netrc-file";

/// The options of a command in order, each with its value. A bare URL is stored as `--url`.
struct Curl(Vec<(&'static str, Vec<u8>)>);

pub(crate) fn from_text(command: &str) -> Result<Sample> {
    let mut command = command.trim_start_matches('\u{feff}').trim();
    // An example from a manual may open with comments and a prompt.
    while command.starts_with('#') {
        command = command.split_once('\n').unwrap_or_default().1.trim_start();
    }
    let command = command.strip_prefix("$ ").unwrap_or(command).trim_start();
    let (program, rest) = command
        .split_once(char::is_whitespace)
        .unwrap_or((command, ""));
    ensure!(
        ["curl", "curl.exe"].contains(&&*program.to_lowercase()),
        "give METHOD URL, or a command from a browser's \"Copy as cURL\", which starts with `curl`"
    );
    from_words(shell::words(rest)?)
}

/// The words after `curl`.
pub(crate) fn from_words(words: Vec<Vec<u8>>) -> Result<Sample> {
    let curl = Curl::parse(words)?;
    let mut url = curl.url()?;
    let mut body = curl.body()?;
    let moved = body.take_if(|_| curl.has("--get")).map(|(_, data)| data);
    for data in moved
        .into_iter()
        .chain(curl.values("--url-query").map(encode_pair))
    {
        url.push(if url.contains('?') { '&' } else { '?' });
        url += &String::from_utf8_lossy(&data);
    }
    let method = match curl.texts("--request").last() {
        Some(method) => method,
        None if curl.has("--head") => "HEAD",
        None if body.is_some() => "POST",
        None => "GET",
    };
    let mut sample = Sample::new(method, &url)?;
    for header in curl.texts("--header") {
        match header.strip_suffix(';') {
            // `NAME;` is curl's way to send an empty value.
            Some(name) if !name.contains(':') => sample.add_header(name, "")?,
            _ => sample.add_header_line(header)?,
        }
    }
    if curl.has_form() && body.is_some() {
        // The content type must name the boundary that is used here.
        sample.headers.remove("content-type");
    }
    let last = |option| curl.texts(option).last().map(str::to_owned);
    let cookies = curl.texts("--cookie").map(str::to_owned);
    let basic = |user| format!("Basic {}", BASE64_STANDARD.encode(user));
    let bearer = |token| format!("Bearer {token}");
    for (name, default) in [
        ("cookie", cookies.reduce(|a, b| a + "; " + &b)),
        ("user-agent", last("--user-agent")),
        ("referer", last("--referer")),
        ("authorization", last("--user").map(basic)),
        ("authorization", last("--oauth2-bearer").map(bearer)),
        ("content-type", body.as_ref().map(|(kind, _)| kind.clone())),
    ] {
        if let Some(value) = default.filter(|_| !sample.headers.contains_key(name)) {
            sample.add_header(name, &value)?;
        }
    }
    sample.body = body.unwrap_or_default().1.into();
    Ok(sample)
}

/// Encodes the value of `NAME=VALUE`.
fn encode_pair(pair: &[u8]) -> Vec<u8> {
    let (name, value) = pair.split_at(memchr::memchr(b'=', pair).map_or(0, |at| at + 1));
    let value: String = form_urlencoded::byte_serialize(value).collect();
    [name, value.as_bytes()].concat()
}

fn is_option(word: &[u8]) -> bool {
    word.len() > 1 && word[0] == b'-'
}

fn unusable(option: &str, cause: &str) -> anyhow::Error {
    let option = printable(option);
    anyhow!(
        "cannot use `{option}` in the curl command: {cause}; writegate's own options go before `curl`"
    )
}

impl Curl {
    fn parse(words: Vec<Vec<u8>>) -> Result<Self> {
        let mut curl = Self(Vec::new());
        let mut words = words.into_iter();
        let mut only_urls = false;
        while let Some(word) = words.next() {
            if only_urls || !is_option(&word) {
                curl.add("--url", Takes::Text, word)?;
            } else if word == b"--" {
                only_urls = true;
            } else {
                curl.parse_option(&word, &mut words)?;
            }
        }
        Ok(curl)
    }

    /// Accepts `--name value`, `--name=value`, `-n value`, `-nvalue` and flags joined as in `-sS`.
    fn parse_option(&mut self, word: &[u8], following: &mut IntoIter<Vec<u8>>) -> Result<()> {
        let is_long = word.starts_with(b"--");
        let mut rest = &word[1..];
        while !rest.is_empty() {
            let name;
            (name, rest) = rest.split_at(match is_long {
                true => memchr::memchr(b'=', rest).unwrap_or(rest.len()),
                false => 1,
            });
            let given = format!("-{}", String::from_utf8_lossy(name));
            let is_given = |spellings: &str| spellings.split(' ').any(|known| known == given);
            let Some(&(spellings, takes)) = OPTIONS.iter().find(|row| is_given(row.0)) else {
                return Err(unusable(&given, "unexpected argument found"));
            };
            let value = match (takes, rest) {
                (Takes::Nothing, [b'=', ..]) => return Err(unusable(&given, "it takes no value")),
                (Takes::Nothing, _) => Vec::new(),
                (_, []) => (following.next())
                    .filter(|value| takes == Takes::Data || !is_option(value))
                    .ok_or_else(|| unusable(&given, "it needs a value"))?,
                (_, [b'=', value @ ..] | value) => {
                    rest = &[];
                    value.to_vec()
                }
            };
            let option = spellings.split(' ').next().unwrap_or_default();
            self.add(option, takes, value)?;
        }
        Ok(())
    }

    fn add(&mut self, option: &'static str, takes: Takes, value: Vec<u8>) -> Result<()> {
        if takes == Takes::Text && str::from_utf8(&value).is_err() {
            return Err(unusable(option, "its value is not UTF-8"));
        }
        self.0.push((option, value));
        Ok(())
    }

    fn values(&self, option: &str) -> impl Iterator<Item = &[u8]> {
        let given = self.0.iter().filter(move |(name, _)| *name == option);
        given.map(|(_, value)| &value[..])
    }

    /// `parse` has refused any such value that is not UTF-8.
    fn texts(&self, option: &str) -> impl Iterator<Item = &str> {
        self.values(option)
            .filter_map(|value| str::from_utf8(value).ok())
    }

    fn has(&self, option: &str) -> bool {
        self.values(option).next().is_some()
    }

    fn has_form(&self) -> bool {
        self.has("--form") || self.has("--form-string")
    }

    fn url(&self) -> Result<String> {
        let urls: Vec<_> = self.texts("--url").collect();
        let count = urls.len();
        let mut url = match urls[..] {
            [url] if url.contains("://") => url.to_owned(),
            [url] => format!("http://{url}"),
            _ => bail!("the curl command must have one URL, not {count}; check its quotes"),
        };
        if !self.has("--globoff") {
            for bracket in ["[", "]", "{", "}"] {
                url = url.replace(&format!("\\{bracket}"), bracket);
            }
        }
        Ok(url)
    }

    /// The content type and the body.
    fn body(&self) -> Result<Option<(String, Vec<u8>)>> {
        let json = self.values("--json").last();
        let mut pieces: Vec<_> = self.values("--data").chain(json).map(Vec::from).collect();
        ensure!(
            !pieces.iter().any(|piece| piece.starts_with(b"@")),
            "the body is in a file; put its text in the command with --data-raw"
        );
        pieces.extend(self.values("--data-raw").map(Vec::from));
        pieces.extend(self.values("--data-urlencode").map(encode_pair));
        if self.has_form() {
            ensure!(pieces.is_empty(), "curl takes --form or --data, not both");
            let kind = format!("multipart/form-data; boundary={BOUNDARY}");
            return Ok(Some((kind, self.multipart()?.into())));
        }
        let kind = json.map_or(FORM, |_| "application/json");
        Ok((!pieces.is_empty()).then(|| (kind.into(), pieces.join(&b'&'))))
    }

    /// A file is not opened: the rules see only its name.
    fn multipart(&self) -> Result<String> {
        let mut body = String::new();
        let forms = self.texts("--form").map(|part| (part, false));
        let literals = self.texts("--form-string").map(|part| (part, true));
        for (part, is_literal) in forms.chain(literals) {
            let (name, value) = part.split_once('=').context("write --form as NAME=VALUE")?;
            let bare = value.split(";type=").next().unwrap_or(value);
            let quote = |text: &str| text.trim_matches('"').replace('"', "%22");
            let (file, value) = match bare.strip_prefix('@') {
                _ if is_literal => (String::new(), value),
                Some(file) => (format!("; filename=\"{}\"", quote(file)), ""),
                None if bare.starts_with('<') => bail!("a --form value is in a file; write it out"),
                None => {
                    let unquoted = bare.strip_prefix('"').and_then(|v| v.strip_suffix('"'));
                    (String::new(), unquoted.unwrap_or(bare))
                }
            };
            let name = quote(name);
            let head = format!("Content-Disposition: form-data; name=\"{name}\"{file}");
            body += &format!("--{BOUNDARY}\r\n{head}\r\n\r\n{value}\r\n");
        }
        Ok(format!("{body}--{BOUNDARY}--\r\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_read_however_it_is_spelled() {
        for options in [
            "-X PUT -H a:1 -d -b=2",
            "-sSXPUT -Ha:1 -d-b=2",
            "--request=PUT --header=a:1 --data-raw=-b=2",
            "-X GET -kX PUT -o out --header a:1 --data-urlencode -b=2 --",
        ] {
            let sample = from_text(&format!("curl {options} site.test/x")).unwrap();
            assert_eq!(sample.method, "PUT", "{options}");
            assert_eq!(sample.target, "/x", "{options}");
            assert_eq!(sample.headers["a"], "1", "{options}");
            assert_eq!(sample.body, "-b=2", "{options}");
        }
    }

    #[test]
    fn a_bad_option_is_named() {
        for (options, says) in [
            ("-sZ", "`-Z` in the curl command: unexpected"),
            ("-H", "`-H` in the curl command: it needs a value"),
            ("-H -s", "`-H` in the curl command: it needs a value"),
            ("--get=1", "`--get` in the curl command: it takes no value"),
            (r"-H $'a:\xff'", "`--header` in the curl command: its value"),
        ] {
            let error = from_text(&format!("curl site.test {options}")).err();
            assert!(error.unwrap().to_string().contains(says), "{options}");
        }
    }
}
