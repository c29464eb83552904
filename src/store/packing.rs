//! Halves an entry on disk, by writing one control character for each piece of text that most
//! entries have. JSON cannot hold these characters, so plain JSON unpacks to itself.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

/// An entry's run, task and host, which its row also has as columns.
pub(super) type Names<'a> = [&'a str; 3];

const NAME_CODES: [&str; 3] = ["\x01", "\x02", "\x03"];
/// A longer name is left as it is, which bounds what a damaged row can unpack to.
const MAX_NAME_BYTES: usize = 255;
/// Part of the stored format: a phrase may be added under a free code, but never changed.
#[rustfmt::skip]
const PHRASES: [(&str, &str); 22] = [
    ("\x04", r#"{"ts":"20"#),
    ("\x05", r#"Z","run":""#),
    ("\x06", r#"","seq":"#),
    ("\x07", r#","kind":"request","request":"#),
    ("\x08", r#","task":""#),
    ("\x0b", r#"","method":"GET","url":"https://"#),
    ("\x0c", r#"","method":"POST","url":"https://"#),
    ("\x0e", r#"","host":""#),
    ("\x0f", r#"","tier":"read","rule":"web/read","source":"builtin:web"#),
    ("\x10", r#"","tier":"write","rule":""#),
    ("\x11", r#"","source":"builtin:"#),
    ("\x12", r#"","rules":""#),
    ("\x13", r#"","page":"https://"#),
    ("\x14", r#"","digest":""#),
    ("\x15", r#"","body_digest":""#),
    ("\x16", r#"","body_bytes":"#),
    ("\x17", r#","preview":[{"name":""#),
    ("\x18", r#"","value":""#),
    ("\x19", r#""},{"name":""#),
    ("\x1a", r#","decision":"passed","outcome":"sending","attempt":1}"#),
    ("\x1b", r#","decision":"passed","outcome":"sent","attempt":1,"status":"#),
    ("\x1c", r#"200,"millis":"#),
];

static FINDER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .kind(Some(AhoCorasickKind::DFA))
        // It would skip to each quotation mark, and JSON has too many for that to pay.
        .prefilter(false)
        .build(PHRASES.map(|(_, phrase)| phrase))
        .expect("a few short phrases")
});

pub(super) fn pack(json: &str, names: Names<'_>) -> String {
    let mut packed = String::with_capacity(json.len());
    let mut copied = 0;
    for phrase in FINDER.find_iter(json) {
        push_between_phrases(&mut packed, &json[copied..phrase.start()], names);
        packed.push_str(PHRASES[phrase.pattern()].0);
        copied = phrase.end();
    }
    push_between_phrases(&mut packed, &json[copied..], names);
    packed
}

/// A name nearly always comes straight after a phrase, so it is not searched for elsewhere.
fn push_between_phrases(packed: &mut String, text: &str, names: Names<'_>) {
    let mut names = NAME_CODES.into_iter().zip(names);
    match names.find(|(_, name)| text.starts_with(name) && is_packable(name)) {
        Some((code, name)) => packed.extend([code, &text[name.len()..]]),
        None => packed.push_str(text),
    }
}

pub(super) fn unpack(packed: &str, names: Names<'_>) -> String {
    let mut texts = [None; 32];
    let names = NAME_CODES.into_iter().zip(names);
    for (code, text) in names.filter(|(_, name)| is_packable(name)).chain(PHRASES) {
        texts[usize::from(code.as_bytes()[0])] = Some(text);
    }
    let mut json = String::with_capacity(packed.len() + 512);
    let mut copied = 0;
    for (at, byte) in packed.bytes().enumerate() {
        if let Some(Some(text)) = texts.get(usize::from(byte)) {
            json.extend([&packed[copied..at], text]);
            copied = at + 1;
        }
    }
    json + &packed[copied..]
}

fn is_packable(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(|byte| byte >= b' ')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn json_text() -> impl Strategy<Value = String> {
        let phrase = prop::sample::select(&PHRASES[..]).prop_map(|(_, text)| text.to_owned());
        let piece = prop_oneof![phrase, "[a2\"é{,\t\n]{0,4}"];
        prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
    }

    proptest! {
        #![proptest_config(Config {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn packed_and_plain_text_both_unpack_to_the_same_bytes(
            json in json_text(),
            names in prop::array::uniform3("[a2\"é\x04]{0,2}"),
        ) {
            let names = names.each_ref().map(String::as_str);
            let packed = pack(&json, names);
            prop_assert_eq!(unpack(&packed, names), &*json);
            prop_assert_eq!(unpack(&json, names), &*json);
        }
    }
}
