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
        Box::new(
            before
                .chain(io::repeat(b'x').take(self.size()))
                .chain(after),
        )
    }
}

#[test]
fn a_field_after_a_file_larger_than_the_field_limit_is_found() {
    let inspection = with_request(
        "POST /",
        &[("content-type", MULTIPART)],
        &LargeUpload,
        request,
    );
    assert_eq!(outcome(inspection), "f=a status=published");
}

#[test]
fn only_an_s3_object_is_named_though_its_content_is_past_the_limits() {
    let body = Bytes::from(format!("[{}0]", "0,".repeat(200_000)));
    let names = |host, line| {
        let origin = Origin::parse(true, host).unwrap();
        let inspection = with_request(line, &[("content-type", JSON)], &body, |sent| {
            let origin = &origin;
            request(Request { origin, ..sent })
        });
        let names = inspection.ok()?.into_iter().map(|operation| operation.name);
        names.collect::<Option<String>>()
    };
    let bucket = "b.s3.amazonaws.com";
    assert_eq!(names(bucket, "PUT /a.json").unwrap(), "aws:s3:PutObject");
    let part = names(bucket, "PUT /a.json?partNumber=1&uploadId=u");
    assert_eq!(part.unwrap(), "aws:s3:UploadPart");
    assert_eq!(names(bucket, "PUT /?policy"), None);
    assert_eq!(names(bucket, "PUT /a.json?_method=DELETE"), None);
    assert_eq!(names("a.test", "PUT /a.json"), None);
}
