use std::io::Read;

use proptest::prelude::*;

use super::*;

#[test]
fn keys_drop_brackets_and_positions() {
    for (name, key) in [
        ("post[status]", "post.status"),
        ("tags[]", "tags"),
        ("a[0][b]", "a.b"),
        ("[1].a", "a"),
        ("7", "7"),
    ] {
        assert_eq!(field_key(name), key);
    }
}

#[test]
fn queries_and_forms_keep_every_reading() {
    for (form, fields) in [
        ("a=1&a=2&delete&&b=x+%E4%B8%AD", "a=1 a=2 delete= b=x 中"),
        ("a=1;b=2", "a=1;b=2 ~a=1 ~b=2"),
        (
            "post.status=x&+s=y&t%00u=z",
            "post.status=x ~post_status=x  s=y ~s=y t\0u=z ~t=z",
        ),
        ("a[b]c=1", "a.b.c=1 ~a.b=1"),
        (r#"d={"s":[1]}&e={x"#, r#"~d={"s":[1]} d.s=1 e={x"#),
    ] {
        assert_eq!(post(FORM, form), fields);
        let operations = send(&format!("GET /?{form}"), &[], "").unwrap();
        assert_eq!(listed(&operations[0].query), fields);
    }
    assert_eq!(
        post(&format!("{FORM}; charset=GBK"), "t=%D6%D0&s=1"),
        "t=\u{fffd}\u{fffd} s=1"
    );
}

#[test]
fn json_is_flattened_whatever_it_is_called() {
    let table = r#"
        application/json | {"s":1,"s":true,"a":[{"b":null},{}],"c":[]} | s=1 s=true a.b=null a={} c=[]
        application/json | {"p":"{\"e\":1}"}                           | ~p={"e":1} p.e=1
        application/json | {}                                          |
                         | {"a":1}                                     | a=1
        image/png        | {"a":1}                                     | a=1
        application/x-www-form-urlencoded | {"a":"&s=x&"}              | a=&s=x& ~s=x ~}="#;
    for [content_type, body, fields] in rows(table) {
        assert_eq!(post(content_type, body), fields, "{body}");
    }
    let suffixed = "Application/Vnd.Api+JSON ; charset=UTF-8;";
    assert_eq!(post(suffixed, "\u{feff}{\"\\u0061\":1.5}"), "a=1.5");
    assert_eq!(post("text/plain", " [1]"), "=1");
    assert_eq!(post("text/plain", " ".repeat(5000) + r#"{"a":1}"#), "a=1");
}

#[test]
fn other_bodies_are_files_or_unreadable() {
    for (content_type, body, expected) in [
        (JSON, "", "Empty"),
        ("image/svg+xml", "<svg/>", "File"),
        ("text/csv; charset=utf-16", "a,b", "File"),
        ("application/octet-stream", "[2024-01-01] started", "File"),
        (
            "application/octet-stream",
            "{\0\"\0a\0\"\0:\x001\0}\0",
            "Unreadable",
        ),
        (JSON, r#"{"a":1}{"a":2}"#, "Unreadable"),
        (FORM, r#"{"a":1} x"#, "Unreadable"),
        (FORM, "<a/>", "Unreadable"),
        ("application/json, text/plain", "{}", "Unreadable"),
        ("application/xml", "<a/>", "Unreadable"),
        ("application/x-protobuf", "\x08\x01", "Unreadable"),
        ("text/plain", "hello", "Unreadable"),
    ] {
        assert_eq!(post(content_type, body), expected, "{content_type} {body}");
    }
    let twice = |other| {
        let headers = [("content-type", FORM), ("content-type", other)];
        outcome(send("POST /", &headers, "a=1"))
    };
    assert_eq!([twice(FORM), twice(JSON)], ["a=1", "Unreadable"]);
}

#[test]
fn compressed_bodies_are_read_to_their_end() {
    let json = &br#"{"a":1}"#[..];
    let hidden = |why| format!("the body could hide anything, since {why}");
    let level = flate2::Compression::fast();
    let read_all = |encoder: &mut dyn Read| {
        let mut data = Vec::new();
        encoder.read_to_end(&mut data).unwrap();
        data
    };
    let zlib = read_all(&mut flate2::read::ZlibEncoder::new(json, level));
    let raw = read_all(&mut flate2::read::DeflateEncoder::new(json, level));
    let damaged = hidden("the body is damaged or cut short");
    let unknown = hidden("the gate does not read this Content-Encoding");
    let zstd = ruzstd::encoding::compress_to_vec(json, ruzstd::encoding::CompressionLevel::Fastest);
    for (coding, body, expected) in [
        ("GZIP", [gzip(&json[..3]), gzip(&json[3..])].concat(), "a=1"),
        ("deflate", zlib, "a=1"),
        ("deflate", raw, "a=1"),
        ("br", [b"\x0b\x03\x80", json, b"\x03"].concat(), "a=1"),
        ("zstd", zstd.clone(), "a=1"),
        ("identity", json.to_vec(), "a=1"),
        ("UTF-8", json.to_vec(), "a=1"),
        ("zstd", zstd.repeat(2), &damaged),
        ("gzip", json.to_vec(), "Unreadable"),
        ("gzip, gzip", gzip(&gzip(json)), &unknown),
        ("compress", json.to_vec(), "Unreadable"),
    ] {
        assert_eq!(post_encoded(coding, JSON, &body), expected, "{coding}");
    }
}

#[test]
fn a_message_is_an_operation_on_its_socket() {
    let inspect = |data: &str, text| {
        with_request("GET /live?room=1", &[], &Bytes::new(), |socket| {
            message(socket, data.as_bytes(), text)
        })
    };
    let operation = inspect(r#"{"_method":"PUT"}"#, true).unwrap().remove(0);
    assert_eq!(
        [operation.method, operation.path, listed(&operation.query)],
        ["WS", "/live", "room=1"]
    );
    assert_eq!(outcome(inspect(r#"{"a":1}"#, true)), "a=1");
    assert_eq!(outcome(inspect(r#"{"a":1}"#, false)), "Unreadable");
    assert_eq!(outcome(inspect("hello", true)), "Unreadable");
    assert!(send("wS /live", &[], "").is_err());
}

proptest! {
    #![proptest_config(fixed_seed(1, 1000))]

    #[test]
    fn no_bytes_make_a_post_a_read(
        content_type in prop::sample::select(&[FORM, JSON, MULTIPART, "", "image/png"][..]),
        coding in prop::sample::select(&["", "", "", "gzip", "deflate", "br", "zstd"][..]),
        text in r#"(--edge|\r\n|Content-Disposition: a; name=|_method=GET|%00|[\[\]{}":,&;=. 1]|\PC){0,30}"#,
        noise in prop::collection::vec(any::<u8>(), 0..40),
    ) {
        let headers = [("content-type", content_type), ("content-encoding", coding)];
        for body in [text.as_bytes(), &noise, &[b"\x28\xb5\x2f\xfd", &noise[..]].concat()] {
            for operation in send(&format!("POST /?{text}"), &headers, body).unwrap_or_default() {
                prop_assert_eq!(operation.method, "POST");
            }
        }
    }

    #[test]
    fn a_field_is_found_in_every_format(value in "[a-z][a-z0-9&=;%+\"\r\n 中]{0,20}", padding in 0..40_000_usize) {
        let encoded: String = form_urlencoded::byte_serialize(value.as_bytes()).collect();
        let file = "x".repeat(padding);
        for found in [
            post(FORM, format!("post%5Bstatus%5D={encoded}")),
            post(JSON, serde_json::json!({"post": {"status": value}}).to_string()),
            post(MULTIPART, parts(&[("name=f; filename=a", &file), ("name=\"post[status]\"", &value)])),
        ] {
            prop_assert_eq!(found.trim_start_matches("f=a "), format!("post.status={value}"));
        }
    }
}
