use proptest::prelude::*;
use proptest::sample::select;

use super::*;

fn any_rule() -> impl Strategy<Value = String> {
    let keys = [
        &[
            "tier = 'read'",
            "tier = 'write'",
            "tier = 'irreversible'",
            "tier = 'block'",
        ][..],
        &["", "", ", hosts = '*.test'", ", hosts = 'a.test'"],
        &["", "", ", methods = 'POST'", ", methods = ['GET', 'POST']"],
        &[
            "",
            ", paths = '/a'",
            ", paths = '/A'",
            ", paths = '/a.json'",
            ", paths = '/a*'",
            ", paths = '/*'",
            ", paths = '/a/**'",
            ", paths = '*/b'",
            ", paths = '/aB'",
            ", paths = '/~{a}'",
        ],
        &[
            "",
            "",
            "",
            ", fields = { s = 'x' }",
            ", fields = { s = '*' }",
            ", fields = { s = { present = false } }",
        ],
    ];
    Vec::from(keys.map(select)).prop_map(|keys| keys.concat())
}

fn requests() -> Vec<Operation> {
    let mut requests = Vec::new();
    for start in ["GET a.test", "POST a.test", "POST b.test", "PUT other"] {
        for path in ["/", "/a", "/A", "/a.json", "/ab", "/a/b", "/b", "/a/../b"] {
            let bodies = ["", " s=x", " s=X", " s=x&s=y"];
            requests.extend(bodies.map(|body| operation(&format!("{start}{path}{body}"))));
        }
    }
    requests
}

proptest! {
    #![proptest_config(repeatable(400, 1))]

    #[test]
    fn a_rule_that_is_called_dead_decides_no_request(
        [a, b, c] in [any_rule(), any_rule(), any_rule()],
        overrides in select(&["[]", "'a'", "'b'", "['a', 'b']"][..]),
    ) {
        let policy = rules(&[
            format!("id = 'a', {a}"),
            format!("id = 'b', {b}"),
            format!("id = 'c', {c}, overrides = {overrides}"),
        ]);
        let warnings = policy.dead_rules().concat();
        for request in requests() {
            if let Some(winner) = policy.judge(&Ok(vec![request.clone()])).rule {
                let claim = format!("`{}` can never win", winner.id);
                prop_assert!(!warnings.contains(&claim), "{warnings} but {request:?}");
            }
        }
    }
}
