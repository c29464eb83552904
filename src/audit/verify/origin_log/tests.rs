use super::line::{Request, parse};
use super::pairing::nearest;

#[test]
fn every_format_gives_the_same_request() {
    let wanted = Request {
        method: "POST".into(),
        target: "/é?q=\"a\\b\"".into(),
        ts: "2026-01-31T09:00:00Z".parse().ok(),
    };
    for line in [
        r#"::1 - - [31/Jan/2026:10:00:00 +0100] "POST /\xC3\xA9?q=\x22a\x5Cb\x22 HTTP/1.1" 200 2"#,
        r#"a.test:443 ::1 - [al] [31/Jan/2026:09:00:00 +0000] "POST /\xc3\xa9?q=\"a\\b\" HTTP/2.0" 200 2 "-" "x [y] \"z\" 200""#,
        r#"::1 - "" [2026-01-31T09:00:00+00:00] "POST http://a.test/é?q=\"a\\b\" HTTP/1.1" 400 -"#,
        r#"{"time_local": "31/Jan/2026:09:00:00 +0000", "request": "POST /é?q=\"a\\b\" HTTP/1.1", "status": "200"}"#,
        r#"{"msec": "1769850000.000", "request_method": "POST", "uri": "/é", "args": "q=\"a\\b\""}"#,
        r#"{"ts": 1769850000.0, "request": {"method": "POST", "uri": "/é?q=\"a\\b\""}, "status": 200}"#,
        r#"{"StartUTC": "2026-01-31T09:00:00Z", "RequestMethod": "POST", "RequestPath": "/é?q=\"a\\b\""}"#,
    ] {
        assert_eq!(parse(line).unwrap().as_ref(), Some(&wanted), "{line}");
    }
}

#[test]
fn only_a_refused_request_may_be_malformed() {
    let line =
        |request, status| format!("::1 - - [31/Jan/2026:09:00:00 +0000] \"{request}\" {status} 0");
    for request in ["", "-", r"\x16\x03\x01 /", "PRI * HTTP/2.0"] {
        assert_eq!(parse(&line(request, 400)).unwrap(), None);
        assert!(parse(&line(request, 200)).is_err());
    }
    let two = [line("GET /", 200), line("POST /", 200)].join("\r");
    for unreadable in [&two, "POST /", "{", r#"{"status": 500}"#] {
        assert!(parse(unreadable).is_err(), "{unreadable}");
    }
}

#[test]
fn the_line_that_is_left_over_is_the_one_far_from_any_send() {
    assert_eq!(nearest(&[0, 50, 99], &[98, 1]), [Some(1), None, Some(0)]);
    assert_eq!(nearest(&[5, 5, 5], &[5, 5]), [Some(1), Some(0), None]);
    assert_eq!(nearest(&[0, 1], &[900, 901, 902]), [Some(1), Some(0)]);
}
