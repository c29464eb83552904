//! A request that a person pasted: a curl command, a URL, or a request line with what follows it.

use anyhow::{Context, Result, bail};

use super::{Sample, curl};

pub(crate) fn from_text(text: &str) -> Result<Sample> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let first_word = text.split_whitespace().next().unwrap_or_default();
    let first_word = first_word.to_lowercase();
    if ["curl", "curl.exe", "$"].contains(&&*first_word) || first_word.starts_with('#') {
        return curl::from_text(text);
    }
    let text = text.replace("\r\n", "\n");
    let (head, body) = text.split_once("\n\n").unwrap_or((&text, ""));
    let mut lines = head.lines();
    let request_line = lines.next().unwrap_or_default();
    let headers: Vec<_> = lines.collect();
    let words: Vec<_> = request_line.split_whitespace().collect();
    let (method, target) = match words[..] {
        [url] => ("GET", url),
        [method, target] => (method, target),
        [method, target, version] if version.starts_with("HTTP/") => (method, target),
        _ => bail!("paste a URL, a line such as `POST https://example.com/a`, or a curl command"),
    };
    let mut sample = Sample::new(method, &absolute_url(target, &headers)?)?;
    for header in headers {
        sample.add_header_line(header)?;
    }
    if !body.is_empty() {
        sample.set_data(body)?;
    }
    Ok(sample)
}

/// A request line does not say its scheme, so HTTPS is assumed.
fn absolute_url(target: &str, headers: &[&str]) -> Result<String> {
    if !target.starts_with('/') {
        return Ok(target.to_owned());
    }
    let mut headers = headers.iter().filter_map(|line| line.split_once(':'));
    let host = headers.find(|(name, _)| name.trim().eq_ignore_ascii_case("host"));
    let (_, host) = host.context("give the whole URL, or a `Host:` line below the request line")?;
    Ok(format!("https://{}{target}", host.trim()))
}
