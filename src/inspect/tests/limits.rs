use super::*;

#[test]
fn a_request_past_a_limit_is_refused_by_name() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let long_prefix = format!(
        r#"{{"{}":[{}1]}}"#,
        "k".repeat(1 << 20),
        "1,".repeat(50_000)
    );
    for (refusal, limit) in [
        (post(JSON, nested(65)), "64 levels"),
        (post(JSON, "[".repeat(100_000)), "64 levels"),
        (post(FORM, format!("a={}", nested(65))), "64 levels"),
        (post(FORM, format!("a{}=1", "[b]".repeat(65))), "64 levels"),
        (post(FORM, "a&".repeat(100_001)), "100000 fields"),
        (post(JSON, long_prefix), "32 MiB"),
        (
            post_encoded("gzip", JSON, &gzip(&vec![b'1'; 1 << 20]).repeat(33)),
            "32 MiB",
        ),
        (
            post_encoded("zstd", JSON, b"\x28\xb5\x2f\xfd\x00\x88\x01\x00\x00"),
            "16 MiB",
        ),
        (post(MULTIPART, "x".repeat(200_000)), "64 KiB"),
    ] {
        assert!(refusal.contains(limit), "{limit}: {refusal:.80}");
    }
    assert_eq!(post(JSON, nested(64)), "=[]");
}

#[test]
fn a_compressed_upload_is_bounded_too() {
    let head = gzip(b"--edge\r\nContent-Disposition: form-data; name=f; filename=a\r\n\r\n");
    let body = [head, gzip(&vec![0; 1 << 20]).repeat(129)].concat();
    assert!(post_encoded("gzip", MULTIPART, &body).contains("128 MiB"));
}

#[test]
fn text_that_a_graphql_document_reuses_counts_each_time() {
    let filler = "x".repeat(500_000);
    let uses = |text: &str| text.repeat(1000);
    for query in [
        format!(
            "{} fragment F on Q {{ a #{filler}\n}}",
            uses("query { ...F } ")
        ),
        format!(
            "mutation($a: L = [#{filler}\n]) {{ a(b: [{}]) }}",
            uses("$a ")
        ),
    ] {
        let refusal = post("application/graphql", query);
        assert!(refusal.contains("the gate's limit"), "{refusal:.80}");
    }
}
