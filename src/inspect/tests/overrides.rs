use super::*;

/// The method, then the others.
fn methods(line: &str, headers: &[(&str, &str)], body: &str) -> String {
    let operation = send(line, headers, body).unwrap().remove(0);
    [vec![operation.method], operation.other_methods]
        .concat()
        .join(" ")
}

#[test]
fn the_most_dangerous_override_is_the_method() {
    for (line, expected) in [
        ("GET /", "GET"),
        ("GET /?_METHOD=delete", "DELETE GET"),
        ("GET /?_method=post", "POST GET"),
        ("POST /?_method=GET", "POST GET"),
        ("PUT /?_method=POST", "PUT POST"),
        (
            "POST /?_method=patch&_method=delete&_method=post",
            "DELETE POST PATCH",
        ),
        ("POST /?.method=PUT", "PUT POST"),
        ("POST /?_method=WS", "POST"),
        ("delete /", "delete DELETE"),
    ] {
        assert_eq!(methods(line, &[], ""), expected, "{line}");
    }
}

#[test]
fn an_override_counts_wherever_it_stands() {
    let upload = parts(&[("name=_method", "DELETE")]);
    for (header, body) in [
        (("X-HTTP-Method-Override", "GET, delete"), ""),
        (("X-HTTP-Method", "DELETE"), ""),
        (("X_Method_Override", "DELETE"), ""),
        (("content-type", FORM), "a=1;_method=delete"),
        (("content-type", FORM), r#"{"a":"&_method=delete&"}"#),
        (("content-type", JSON), r#"{"_method":"Delete"}"#),
        (("content-type", MULTIPART), &upload),
        (("content-type", MULTIPART), &upload[..upload.len() - 4]),
        (("accept", "*/*"), "_method=delete"),
        (
            ("content-type", &format!("{FORM}; charset=utf-16")),
            "a=1&%5Fmethod=delete",
        ),
        (("content-type", JSON), r#"{"a":NaN,"_method":"DELETE"}"#),
        (("content-type", MULTIPART), &upload.replace("\r\n", "\n")),
        (
            ("content-type", MULTIPART),
            &parts(&[("x=y", ""), ("name=\"_method\"\r\nA: b", "DELETE")]),
        ),
    ] {
        assert!(
            methods("POST /", &[header], body).starts_with("DELETE POST"),
            "{header:?} {body}"
        );
    }
}

#[test]
fn text_that_merely_resembles_an_override_is_none() {
    assert_eq!(
        methods("POST /", &[], "payment_method=delete&method=put"),
        "POST"
    );
}

#[test]
fn rewrite_headers_give_other_paths() {
    let headers = [
        ("x-original-url", "/a/delete?force=1"),
        ("x-rewrite-url", "http://a.test/b"),
    ];
    let operation = send("GET /", &headers, "").unwrap().remove(0);
    assert_eq!(operation.other_paths, ["/a/delete", "/b"]);
    assert_eq!(listed(&operation.query), "~force=1");
}
