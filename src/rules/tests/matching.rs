use super::Tier::*;
use super::*;
use crate::model::Uninspectable;
use crate::policy::HostPattern;
use crate::policy::index::Index;
use crate::policy::reading::Readings;

const ANY_WRITE: &str = "id='any', tier='write'";

#[test]
fn path_wildcards_take_one_segment_or_any_number() {
    let policy = rules(&[
        "id='a', tier='read', paths=['/a/*/x', '/b/**', '*/list', '/c/**/z', '/d/v[0-9]/{p,q}*', '/']",
    ]);
    policy.gives(
        Read,
        &[
            "GET /a/1/x",
            "GET /a/1/x/",
            "GET /b",
            "GET /b/1/2",
            "GET /list",
            "GET /1/2/list",
            "GET /c/z",
            "GET /c/z/1/z",
            "GET /d/v2/pot",
            "GET /",
            "GET /x/../%6cist",
        ],
    );
    policy.gives(
        Block,
        &[
            "GET /a/x",
            "GET /a/1/2/x",
            "GET /bb",
            "GET /playlist",
            "GET /c/z/1",
            "GET /d/vv/p",
            "GET /LIST",
            "GET /list.json",
            "GET /x%2Flist",
            "GET /b/../admin",
        ],
    );
}

#[test]
fn patterns_match_their_percent_encoding() {
    let policy = rules(&[
        "id='a', tier='read', paths=['/文章/my list', '/%E5%88%97%e8%a1%a8']",
        "id='b', tier='irreversible', paths=['/users/a%40b']",
    ]);
    policy.gives(Read, &["GET /%E6%96%87%e7%ab%a0/my%20list", "GET /列表"]);
    policy.gives(Irreversible, &["GET /users/a@b", "GET /users/a%40b"]);
}

#[test]
fn many_deep_wildcards_do_not_backtrack_exponentially() {
    let pattern = "/**/a".repeat(30);
    let policy = rules(&[format!("id='a', tier='read', paths=['{pattern}/b']")]);
    // The reason shows that the pattern refused the path, and not some limit.
    let unmatched = "No rule matches this request, so it is blocked.";
    for (count, end, tier, reason) in [
        (2000, "/b", Read, None),
        (30, "/b", Read, None),
        (29, "/b", Block, Some(unmatched)),
        (2000, "/b/c", Block, Some(unmatched)),
        (2000, "", Block, Some(unmatched)),
    ] {
        let verdict = policy.on(operation(&format!("GET {}{end}", "/a".repeat(count))));
        assert_eq!(verdict.tier, tier, "{count} {end}");
        assert_eq!(verdict.reason.as_deref(), reason, "{count} {end}");
    }
}

#[test]
fn hosts_match_by_label_and_port() {
    for (pattern, yes, no) in [
        ("Example.COM.", "example.com:8443", "a.example.com"),
        ("*.example.com", "a.b.example.com", "example.com"),
        ("*.example.com", "a.example.com", "a.example.com.evil.test"),
        (
            "s3.*.example.com",
            "s3.eu.example.com",
            "s3.a.b.example.com",
        ),
        ("api-{eu,us}.test", "api-eu.test", "api-cn.test"),
        ("localhost:8000", "localhost:8000", "localhost"),
        ("*:8000", "[::1]:8000", "a.test"),
        ("[0::1]:8000", "[::1]:8000", "[::1]"),
        ("::1", "[::1]:9", "[::2]"),
        ("127.0.0.*", "127.0.0.9", "127.0.1.9"),
        ("*.例子.test", "a.xn--fsqu00a.test", "a.b.test"),
    ] {
        let host: HostPattern = pattern.parse().unwrap();
        let matches = |other| host.matches(&Origin::parse(true, other).unwrap());
        assert!(matches(yes), "{pattern} {yes}");
        assert!(!matches(no), "{pattern} {no}");
    }
}

#[test]
fn a_stop_fires_on_every_reading() {
    let policy = rules(&[
        ANY_WRITE,
        "id='stop', tier='irreversible', methods=['post'], paths=['/a/*/publish']",
    ]);
    for path in [
        "/a/1/PUBLISH",
        "/a/1/%70ublish",
        "/a/1/%2570ublish",
        "/a/1%2Fpublish",
        "/a\\1\\publish",
        "//a//1/publish//",
        "/a;x/1/publish;y=1",
        "/b/..;/a/1/publish",
        "/a/1/publish.",
        "/a/1/publish%20",
        "/a/1/publish%00.png",
        "/a/1/publish.json",
        "/a/1/publish.js",
        "/a/1/publi%C5%BFh",
        "/a/../publish",
        "/b/%252e%252e/A/1%5cPublish.do;x/",
    ] {
        policy.gives(Irreversible, &[&format!("POST {path}")]);
    }
    policy.gives(
        Irreversible,
        &["post /a/1/publish", "POST /a/1/publish _method=PUT"],
    );
    policy.gives(Write, &["POST /a/1/republish", "PUT /a/1/publish"]);
    let rewritten = Operation {
        other_paths: vec!["/a/1/publish".into()],
        ..operation("POST /")
    };
    assert_eq!(policy.on(rewritten).tier, Irreversible);
}

#[test]
fn a_destructive_link_is_stopped_but_its_icon_is_not() {
    let policy = rules(&[
        "id='any', tier='read'",
        "id='link', tier='irreversible', methods='GET', paths='*/delete'",
    ]);
    policy.gives(Irreversible, &["GET /a/delete.php", "HEAD /a/delete"]);
    policy.gives(
        Read,
        &["GET /icons/delete.svg", "GET /delete.css", "GET /delete.js"],
    );
}

#[test]
fn an_override_holds_only_on_readings_that_it_matches() {
    let policy = rules(&[
        "id='closed', tier='block', paths='/**'",
        "id='open', tier='read', paths=['/Public/**', '/status.json', '/文章'], overrides='clo*'",
    ]);
    policy.gives(
        Read,
        &[
            "GET /Public/a",
            "GET /status.json",
            "GET /%E6%96%87%E7%AB%A0",
        ],
    );
    policy.gives(
        Block,
        &[
            "GET /public/a",
            "GET /Public/..;/admin",
            "GET /Public/..%2Fadmin",
            "GET /status",
        ],
    );
}

#[test]
fn an_override_of_a_suffix_does_not_hide_the_stop_behind_it() {
    let policy = rules(&[
        "id='stop', tier='irreversible', paths='/a/delete'",
        "id='files', tier='read', paths='/a/*.json', overrides='stop'",
    ]);
    policy.gives(Irreversible, &["GET /a/delete.json"]);
}

#[test]
fn a_tie_goes_to_the_users_most_specific_rule() {
    let text = "include = 'builtin:web'\nrule = [{id='a', tier='irreversible', methods='POST'}, {id='z', tier='irreversible', paths='/x/publish'}]";
    let policy = load(&[("r.toml", text)]).unwrap();
    let winner = |request| policy.on(operation(request)).rule.unwrap().id.to_string();
    assert_eq!(winner("POST /x/publish"), "z");
    assert_eq!(winner("POST /y/publish"), "a");
    assert_eq!(winner("PUT /y/publish"), "web/publish");
}

#[test]
fn a_batch_takes_its_strictest_tier_and_cannot_be_half_dropped() {
    let policy = rules(&[
        "id='r', tier='read', paths='/r'",
        "id='d', tier='drop', paths='/d'",
        "id='i', tier='irreversible', paths='/i'",
    ]);
    let batch = |paths: [&str; 2]| {
        policy
            .judge(&Ok(paths.map(|p| operation(&format!("POST {p}"))).into()))
            .tier
    };
    assert_eq!(batch(["/r", "/i"]), Irreversible);
    assert_eq!(batch(["/d", "/d"]), Drop);
    assert_eq!(batch(["/d", "/r"]), Block);
    assert_eq!(batch(["/i", "/unknown"]), Block);
    policy.gives(Block, &["POST /D"]);
    assert_eq!(policy.judge(&Ok(Vec::new())).tier, Block);
    let refused = policy.judge(&Err(Uninspectable("Too deep.".into())));
    assert_eq!(
        (refused.tier, refused.reason.unwrap()),
        (Block, "Too deep.".into())
    );
}

#[test]
fn operation_names_pass_exactly_and_stop_in_any_case() {
    let policy = rules(&[
        "id='r', tier='read', operations=['ec2:Describe*', 's3:ListBuckets']",
        "id='i', tier='irreversible', operations=['*:Delete*', 'iam:PutRolePolicy']",
    ]);
    for (name, tier) in [
        ("ec2:DescribeVpcs", Read),
        ("s3:ListBuckets", Read),
        ("s3:listbuckets", Block),
        ("ec2:DescribeVpcs:x", Block),
        ("s3:deletebucket", Irreversible),
        ("IAM:putrolepolicy", Irreversible),
    ] {
        let named = Operation {
            name: Some(name.into()),
            ..operation("POST /")
        };
        assert_eq!(policy.on(named).tier, tier, "{name}");
    }
    policy.gives(Block, &["POST /"]);
}

#[test]
fn few_of_ten_thousand_rules_are_tried() {
    let grid = (0..10_000).map(|n| {
        format!(
            "id='r{n}', tier='read', hosts='h{}.test', paths='/api/p{}/*'",
            n / 100,
            n % 100
        )
    });
    let policy = rules(&grid.collect::<Vec<_>>());
    let request = operation("GET h42.test/api/p17/1");
    let readings = Readings::of(&request).unwrap();
    let candidates = Index::new(policy.rules()).candidates(&request, &readings);
    assert_eq!(candidates.count_ones(..), 1);
    assert_eq!(&*policy.on(request).rule.unwrap().id, "r4217");
}

#[test]
fn a_path_with_too_many_readings_is_blocked() {
    let path = "/%41;a/%2541/../b\\c//d.%20/%2e%2e/%252e%252e/e%3bf%2f%2fg".repeat(1000);
    let verdict = rules(&[ANY_WRITE]).on(operation(&format!("POST {path}")));
    assert!(verdict.reason.unwrap().contains("too many ways"));
}
