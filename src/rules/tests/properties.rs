use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::policy::index::Index;
use crate::policy::matcher::MatchResult;
use crate::policy::reading::Readings;

fn path(segments: &'static [&'static str]) -> impl Strategy<Value = String> {
    vec(select(segments), 1..4).prop_map(|segments| format!("/{}", segments.join("/")))
}

fn any_rules() -> impl Strategy<Value = Vec<String>> {
    let rule = (
        select(&["read", "support", "write", "drop", "irreversible", "block"][..]),
        select(&["*", "a.test", "*.test", "{a,b}.test"][..]),
        select(&["*", "GET", "POST", "PURGE"][..]),
        path(&["a", "b", "B", "*", "**", "{a,c}", "b*"]),
        0..40_usize,
    );
    vec(rule, 1..20).prop_map(|rules| {
        let write = |(at, (tier, host, method, path, other))| {
            let overrides = if other < at { format!("'r{other}'") } else { String::new() };
            format!("id='r{at}', tier='{tier}', hosts='{host}', methods='{method}', paths='{path}', overrides=[{overrides}]")
        };
        rules.into_iter().enumerate().map(write).collect()
    })
}

fn any_glob() -> impl Strategy<Value = String> {
    prop_oneof![
        r"(a|b|B|\*|\?|,|\[!a\]|\[\]b\]|\{a,b\*\}|\{,_\}|\{a,\{b,7\}\}|\{id\}|\\a){1,3}",
        r"[~^]\{(a|ab|a b|á|b\$|7)(,!?(b|ab a))?\}",
    ]
}

fn any_requests() -> impl Strategy<Value = Vec<String>> {
    let request = (
        select(&["GET", "HEAD", "POST", "PURGE", "LOCK"][..]),
        select(&["a.test", "c.test"][..]),
        path(&["a", "b", "B", "c", "%61", "b.json", "..", "a;x", ""]),
    );
    vec(
        request.prop_map(|(method, host, path)| format!("{method} {host}{path}")),
        20,
    )
}

/// Spells `/admin/7/publish` in some way that a server might still take for it.
fn respelling() -> impl Strategy<Value = String> {
    let word = |word: &'static str| {
        vec(0..8_u8, word.len()).prop_map(move |ways| {
            let letter = |(letter, way): (u8, u8)| match way {
                0 => char::from(letter.to_ascii_uppercase()).to_string(),
                1 => format!("%{letter:02x}"),
                2 => format!("%25{letter:02X}"),
                _ => char::from(letter).to_string(),
            };
            word.bytes().zip(ways).map(letter).collect::<String>()
        })
    };
    let slash = || {
        select(
            &[
                "/",
                "//",
                "/./",
                "/x/../",
                "/x/%2e%2e/",
                "/x/..;/",
                "%2F",
                "%252f",
                "\\",
                "%5C",
                ";v=1/",
                "./",
            ][..],
        )
    };
    let end = select(
        &[
            "",
            "/",
            ".json",
            ".xml/",
            ";a=b",
            ".",
            "%20",
            "%00",
            "%00.png",
            ".do;jsessionid=1",
            "/.",
        ][..],
    );
    (word("admin"), slash(), slash(), word("publish"), end)
        .prop_filter(
            "a parameter runs to the next real slash",
            |(_, a, b, ..)| !(a.contains(';') && b.contains(';')),
        )
        .prop_map(|(admin, a, b, publish, end)| format!("/{admin}{a}7{b}{publish}{end}"))
}

proptest! {
    #![proptest_config(repeatable(200, 1))]

    #[test]
    fn rule_order_never_matters(
        (written, shuffled) in any_rules().prop_flat_map(|r| (Just(r.clone()), Just(r).prop_shuffle())),
        requests in any_requests(),
    ) {
        let policies = [rules(&written), rules(&shuffled)];
        for request in &requests {
            let [a, b] = policies.each_ref().map(|policy| policy.on(operation(request)));
            prop_assert_eq!((a.tier, a.rule.map(|r| r.id.clone())), (b.tier, b.rule.map(|r| r.id.clone())));
        }
    }

    #[test]
    fn the_index_never_hides_a_match(written in any_rules(), requests in any_requests()) {
        let policy = rules(&written);
        let index = Index::new(policy.rules());
        for request in requests.iter().map(|request| operation(request)) {
            let readings = Readings::of(&request).unwrap();
            let candidates = index.candidates(&request, &readings);
            for (at, rule) in policy.rules().iter().enumerate() {
                let result = rule.matcher.evaluate(&request, &readings, rule.mode());
                prop_assert!(candidates.contains(at) || result == MatchResult::No);
            }
        }
    }

    #[test]
    fn the_prefilter_never_hides_a_glob_or_a_word(
        patterns in vec(any_glob(), 3),
        texts in vec("(a|b|A|aB|ab|%C3%A1|%20|_|,|7|]){1,3}", 30),
    ) {
        let written: Vec<_> = (patterns.iter().enumerate()).flat_map(|(at, glob)| [
            format!("id='p{at}', tier='block', paths='*/{glob}'"),
            format!("id='k{at}', tier='block', fields.'**.{glob}'='*'"),
        ]).filter(|rule| load(&[("r.toml", &format!("rule = [{{{rule}}}]"))]).is_ok()).collect();
        let policy = rules(&written);
        let index = Index::new(policy.rules());
        for text in texts {
            let request = operation(&format!("POST /x/{text} x[{text}]=1"));
            let readings = Readings::of(&request).unwrap();
            let candidates = index.candidates(&request, &readings);
            for (at, rule) in policy.rules().iter().enumerate() {
                let result = rule.matcher.evaluate(&request, &readings, rule.mode());
                prop_assert!(candidates.contains(at) || result == MatchResult::No, "{} {}", rule.info.id, text);
            }
        }
    }

    #[test]
    fn respelling_a_path_never_turns_a_stop_into_a_pass(paths in vec(respelling(), 5)) {
        let policy = rules(&["id='any', tier='write'", "id='stop', tier='irreversible', paths='/admin/*/publish'"]);
        for path in paths {
            prop_assert!(policy.on(operation(&format!("POST {path}"))).tier.stops(), "{}", path);
        }
    }

    #[test]
    fn no_pattern_or_path_panics(pattern in "[/*{},%2eF\\[\\]\\\\.:!é-]{0,10}", path in "/[/%2eEfC3a9;\\\\.é]{0,12}") {
        let keys = ["paths", "hosts", "operations", "only_fields", "summary", "overrides"];
        for key in keys {
            if let Ok(policy) = load(&[("r.toml", &format!("rule = [{{id='a', tier='read', {key}='{pattern}'}}]"))]) {
                let tier = policy.on(operation(&format!("GET {path}"))).tier;
                prop_assert!([Tier::Read, Tier::Block].contains(&tier));
            }
        }
    }
}
