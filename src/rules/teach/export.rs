//! Writes taught rules as a commented file, for people to read and commit. Pure.

use std::path::Path;

use toml_edit::{Array, Value};

use super::Taught;
use crate::model::{Origin, Tier, printable};
use crate::rules::offer::Offer;

const COMMENT_WIDTH: usize = 100;
const WORDS_IN_ID: usize = 3;

pub(crate) fn header(file: &Path, site: &Origin, includes: &[String], offers: &[Offer]) -> String {
    let name = Path::new(file.file_name().unwrap_or_default());
    let about = format!(
        "Rules for {}, from `writegate learn`. Each matches only requests of the shape that it \
         was taught on.",
        site.authority()
    );
    let rules = name.display();
    let cases = name.with_extension("jsonl");
    let test = format!("writegate rules test --rules {rules} {}", cases.display());
    let mut text = comment(&about);
    text += &format!("#\n#   {}\n\n", printable(&test));
    text.extend(offers.iter().map(|offer| comment(&offer.to_string())));
    text + &format!("include = {}\n", Array::from_iter(includes))
}

/// The rule gets another id, so that the file loads beside the taught rules that it came from.
pub(crate) fn rule(taught: &Taught) -> String {
    let mut text = format!("\n{}", comment(meaning(taught)));
    let mut lines = taught.rule.lines();
    for line in lines.by_ref() {
        if line.starts_with("id =") {
            break;
        }
        text.extend([line, "\n"]);
    }
    text += &format!("id = {}\n", Value::from(readable_id(taught)));
    text.extend(lines.flat_map(|line| [line, "\n"]));
    text
}

/// Whether `file` has this rule from an earlier pass, even if a person has since changed it.
pub(crate) fn is_in(file: &str, taught: &Taught) -> bool {
    file.contains(&format!("-{}\"", own_part(taught)))
}

/// Such as `post-issues-comments-3f9a1c07`.
fn readable_id(taught: &Taught) -> String {
    let endpoint = &taught.endpoint;
    let operation = endpoint.operation.as_deref().unwrap_or_default();
    let text = format!("{} {operation}", endpoint.path);
    let words = text.split(|character: char| !character.is_ascii_alphabetic());
    let words: Vec<_> = words
        .filter(|word| (2..=24).contains(&word.len()))
        .collect();
    let mut parts = vec![endpoint.method.split(',').next().unwrap_or_default()];
    parts.extend(&words[words.len().saturating_sub(WORDS_IN_ID)..]);
    format!("{}-{}", parts.join("-").to_lowercase(), own_part(taught))
}

fn own_part(taught: &Taught) -> &str {
    taught.id.strip_prefix("taught-").unwrap_or(&taught.id)
}

fn meaning(taught: &Taught) -> &'static str {
    match taught.tier {
        Tier::Read => "Taught as a read: it changes nothing, and passes.",
        Tier::Support => "Taught as support: it keeps the session going, and passes.",
        Tier::Write => "Taught as a write: it can be taken back, so it is recorded and passes.",
        Tier::Drop => "Taught as telemetry: the site never gets it.",
        Tier::Irreversible => "Taught as irreversible: a person decides each time.",
        Tier::Block => "Taught as blocked: it is always refused.",
    }
}

fn comment(sentence: &str) -> String {
    let mut text = String::new();
    let mut line = String::from("#");
    for word in printable(sentence).split(' ') {
        if line.len() + word.len() >= COMMENT_WIDTH && line != "#" {
            text.extend([&line, "\n"]);
            line.truncate(1);
        }
        line.extend([" ", word]);
    }
    text + &line + "\n"
}
