"""Fills fuzz/corpus/ with small seeds from the packs, their cases, the fixtures and the docs."""

import base64
import gzip
import hashlib
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LARGEST = 2048


def seed(target: str, data: str | bytes) -> None:
    data = data.encode() if isinstance(data, str) else data
    if len(data) <= LARGEST:
        folder = ROOT / "fuzz/corpus" / target
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha256(data).hexdigest()[:16]).write_bytes(data)


def request(line: str, headers: dict[str, str], body: bytes) -> None:
    head = "".join(f"\n{name}: {value}" for name, value in headers.items())
    seed("requests", f"{line}{head}\n\n".encode() + body)


def cases() -> None:
    for file in ROOT.glob("rules/*.jsonl"):
        for case in map(json.loads, filter(str.strip, file.read_text().splitlines())):
            body = base64.b64decode(case.get("body_base64", "")) or case.get("body", "").encode()
            if case["method"] == "WS":
                seed("messages", (b"t" if "body" in case else b"b") + body)
            else:
                request(f"{case['method']} {case['url']}", case.get("headers", {}), body)


def formats() -> None:
    """What the cases lack, with the field that the targets look for."""
    fields = '{"status":"published","password":"x"}'
    call = f'{{"jsonrpc":"2.0","id":1,"method":"save","params":{fields}}}'
    query = r'{"query":"mutation A($a:I={b:[1]}){...F} fragment F on M{a:save(s:\"x\")}"}'
    part = f"POST /save HTTP/1.1\r\nContent-Type: application/json\r\n\r\n{fields}"
    for kind, body in [
        ("application/json", fields),
        ("application/json", f"[{call},{call}]"),
        ("application/json", query),
        ("application/json", '[{"op":"add","path":"/status","value":"published"}]'),
        ("application/json", f'{{"Operations":[{{"op":"add","value":{fields}}}]}}'),
        ("application/json", "/* a */ {a: NaN, 'b': ['\\ud83d',]}"),
        ("application/json", f'{{"requests":[{{"method":"PUT","url":"/a","body":{fields}}}]}}'),
        (
            "application/sql",
            "WITH a AS (SELECT 'b' /* c */) SELECT count(*) FROM `d`; DROP TABLE e",
        ),
        (
            "text/xml",
            '<Envelope><Body><a b="&#99;"><status><![CDATA[d]]></status></a></Body></Envelope>',
        ),
        (
            "text/xml",
            "<methodCall><methodName>a</methodName><member><name>b</name></member></methodCall>",
        ),
        ("text/plain", f'42["save",{fields}]\x1e2'),
        ("application/x-www-form-urlencoded", "status=published&a[0][password]=x&_method=PUT"),
        (
            "multipart/mixed; boundary=b",
            f"--b\r\nContent-Type: application/http\r\n\r\n{part}\r\n--b--",
        ),
        (
            "multipart/form-data; boundary=b",
            '--b\r\nContent-Disposition: form-data; name="a"; filename="b"\r\n\r\n{}\r\n--b--',
        ),
    ]:
        for path in ["save", "graphql", "batch", "trpc/a.b,c?batch=1", "socket.io/?EIO=4"]:
            request(f"POST https://site.test/{path}", {"content-type": kind}, body.encode())
        for coding, packed in packings(body.encode()):
            headers = {"content-type": kind, "content-encoding": coding}
            request("POST https://site.test/save", headers, packed)
    for message in [
        fields,
        call,
        query,
        f'42/a,1["save",{fields}]',
        f'["1","2","a","b",{fields}]',
        "SEND\ndestination:/a\n\n{}\0",
    ]:
        seed("messages", "t" + message)


def packings(data: bytes) -> Iterator[tuple[str, bytes]]:
    """Brotli and zstd are written as one stored block, which needs no library."""
    size = len(data)
    yield "gzip", gzip.compress(data, mtime=0)
    yield "deflate", zlib.compress(data)
    yield "br", ((size - 1) << 4 | 1 << 20).to_bytes(3, "little") + data + b"\x03"
    yield "zstd", b"\x28\xb5\x2f\xfd\x00\x00" + (size << 3 | 1).to_bytes(3, "little") + data


def paths() -> None:
    for path in ["7/publish", "7/x/../publish", "%37//publish;a", "7\\%2e/publish"]:
        for pattern in ["/admin/*/publish", "*/{publish,b*}", "/**/p?bl[a-z]sh", "/admin/**"]:
            seed("paths", f"{pattern}\n/admin/{path}\n".encode() + bytes(range(16, 32)))


def rule_files() -> None:
    for file in ROOT.glob("rules/*.toml"):
        for table in re.split(r"(?m)^(?=\[\[)", file.read_text())[:12]:
            seed("rules", "t" + table)
    texts = [
        (file.suffix[1:], file.read_text())
        for pattern in ["tests/fixtures/*/*", "examples/*/plan.*"]
        for file in ROOT.glob(pattern)
        if file.suffix in (".toml", ".yaml")
    ]
    for page in ROOT.glob("docs/*.md"):
        texts += re.findall(r"(?s)```(toml|yaml)\n(.*?)```", page.read_text())
    for language, text in texts:
        for kind in [language[0].upper(), "a"] if "steps" in text else [language[0]]:
            seed("rules", kind + re.sub(r"(?m)^include.*\n", "", text))


def access_logs() -> None:
    for line in re.findall(
        r'r#"(.*)"#', (ROOT / "src/audit/verify/origin_log/tests.rs").read_text()
    ):
        seed("access_logs", line + "\n")


for source in cases, formats, paths, rule_files, access_logs:
    source()
