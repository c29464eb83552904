use std::io::{self, Read};

use super::*;

#[test]
fn parts_become_fields() {
    for (head, content, fields) in [
        (r#"NAME="标题""#, "你好", "标题=你好"),
        (r#"filename="; name=x"; name=f"#, "data", "f=; name=x"),
        (
            r#"name="f"; filename="a.eml""#,
            "\r\nContent-Disposition: inline",
            "f=a.eml",
        ),
        (r#"name="s"; filename="""#, "published", "s=published"),
        (
            "name=d; filename=blob\r\nContent-Type: application/json",
            r#"{"a":1}"#,
            r#"~d={"a":1} d.a=1"#,
        ),
        (
            "name=d; filename=\"x.json\"\r\nContent-Type: application/json",
            r#"{"a":1}"#,
            "d=x.json d.a=1",
        ),
    ] {
        assert_eq!(post(MULTIPART, parts(&[(head, content)])), fields);
    }
    assert_eq!(post(MULTIPART, parts(&[])), "");
}

#[test]
fn multipart_that_servers_read_differently_is_unreadable() {
    let plain = parts(&[("name=a", "1")]);
    for body in [
        plain.replace("--edge--\r\n", ""),
        plain.replace("\r\n", "\n"),
        plain.repeat(2),
        parts(&[(
            "name=a",
            "1\n--edge\nContent-Disposition: form-data; name=b\n\n2",
        )]),
        parts(&[("name=a\r\nContent-Disposition: form-data; name=b", "1")]),
        parts(&[("name=a; name=b", "1")]),
        parts(&[("name=a; name*=utf-8''b", "1")]),
        parts(&[("name=a\r\nContent-Type: text/plain; charset=utf-16", "1")]),
        parts(&[("name=a\r\nContent-Type: application/json", "{")]),
    ] {
        assert_eq!(post(MULTIPART, &body), "Unreadable", "{body}");
    }
    assert_eq!(
        post(&format!("{MULTIPART}; boundary=other"), plain),
        "Unreadable"
    );
}

struct LargeUpload;

impl Content for LargeUpload {
    fn size(&self) -> u64 {
        40 << 20
    }

    fn reader(&self) -> Box<dyn Read + Send + '_> {
        let before = b"--edge\r\nContent-Disposition: form-data; name=f; filename=a\r\n\r\n";
        let after = io::Cursor::new(format!("\r\n{}", parts(&[("name=status", "published")])));
        let file = io::repeat(b'x').take(self.size());
        Box::new(before.chain(file).chain(after))
    }
}

#[test]
fn a_field_after_a_file_larger_than_the_field_limit_is_found() {
    let headers = [("content-type", MULTIPART)];
    let inspection = with_request("POST /", &headers, &LargeUpload, request);
    assert_eq!(outcome(inspection), "f=a status=published");
}

#[test]
fn only_an_s3_object_is_named_though_its_content_is_past_the_limits() {
    let body = format!("[{}0]", "0,".repeat(200_000));
    let table = "
        PUT b.s3.amazonaws.com/a.json                         | aws:s3:PutObject
        PUT b.s3.amazonaws.com/a.json?partNumber=1&uploadId=u | aws:s3:UploadPart
        PUT b.s3.amazonaws.com/?policy                        | REFUSED
        PUT b.s3.amazonaws.com/a.json?_method=DELETE          | REFUSED
        PUT a.test/a.json                                     | REFUSED";
    let refusal = "the request has more than 100000 fields, which is the gate's limit";
    for [line, expected] in rows(&table.replace("REFUSED", refusal)) {
        assert_eq!(names(send_as(line, JSON, &body)), expected, "{line}");
    }
}
