//! Whatever lets a request pass needs the key as the rule spells it.

use crate::support::{Call, Gate, Origin};

const RULES: &str = r#"
rule = [
  { id = "query", tier = "read", paths = "/query", query = { dryRun = "All" } },
  { id = "value", tier = "write", paths = "/value", fields = { dryRun = "All" } },
  { id = "present", tier = "write", paths = "/present", fields = { dryRun = { present = true } } },
  { id = "not", tier = "write", paths = "/not", fields = { dryRun = { not = "None" } } },
  { id = "only", tier = "write", paths = "/only", only_fields = ["dryRun"] },

  { id = "open", tier = "write", paths = ["/absent", "/excepted", "/stop", "/chain"] },
  { id = "absent", tier = "block", paths = "/absent", fields = { dryRun = { present = false } } },
  { id = "closed", tier = "block", paths = ["/excepted", "/chain"] },
  { id = "exception", tier = "write", paths = "/excepted", fields = { dryRun = "All" }, overrides = "closed" },
  { id = "link", tier = "block", paths = "/chain", fields = { dryRun = "All" }, overrides = "closed" },
  { id = "last-link", tier = "write", paths = "/chain", overrides = "link" },
  { id = "stop", tier = "block", paths = "/stop", fields = { dryRun = "All" } },

  { id = "dots", tier = "write", paths = "/dots", fields = { "post.status" = "draft" } },
  { id = "brackets", tier = "write", paths = "/brackets", fields = { "post[status]" = "draft" } },
  { id = "list", tier = "write", paths = "/list", fields = { "tags[]" = "a" } },
  { id = "own-dot", tier = "write", paths = "/own-dot", fields = { 'odata\.type' = "Note" } },
  { id = "object", tier = "write", paths = "/object", fields = { "data.save" = { present = true } } },
  { id = "released", tier = "write", paths = "/released", only_fields = ["post.tag_ids", "user[prefs]", "items[id]", "tags"] },
  { id = "any-top", tier = "write", paths = "/any-top", only_fields = "*" },
  { id = "below", tier = "write", paths = "/below", only_fields = ["meta.**", "expand[]", "notes.k8s.io/at"] },
]
"#;

/// Each has a rule that `dryRun=All` satisfies or escapes.
const GUARDED: [&str; 6] = [
    "/value",
    "/present",
    "/not",
    "/absent",
    "/excepted",
    "/chain",
];

const OTHER_NAMES: [&str; 14] = [
    "dryRun[]",
    "dryRun[0]",
    "dryRun[][]",
    "[dryRun]",
    "[0]dryRun",
    "[0].dryRun",
    "dryRun]",
    "dryRun[",
    "dryRun.",
    ".dryRun",
    "dryRun.0",
    "dryrun",
    " dryRun",
    "dryRun ",
];

struct Scene {
    site: Origin,
    gate: Gate,
}

impl Scene {
    async fn start(rules: &str) -> Self {
        let gate = Gate::with().rules(rules).start().await;
        let site = Origin::plain().await;
        Self { site, gate }
    }

    fn post(&self, target: &str) -> Call {
        self.gate.client().post(self.site.url(target))
    }

    /// The body is JSON if it looks so, and otherwise a form.
    fn with_body(&self, path: &str, body: &str) -> Call {
        match body.starts_with('{') || body.starts_with("[{") {
            true => {
                (self.post(path).header("content-type", "application/json")).body(body.to_owned())
            }
            false => self.post(path).form(body),
        }
    }

    /// `name=All` in a query, a form, a multipart form and JSON.
    fn in_each_format(&self, path: &str, name: &str) -> [(&'static str, Call); 4] {
        let encoded: String = form_urlencoded::byte_serialize(name.as_bytes()).collect();
        let part = format!(
            "--x\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\nAll\r\n--x--\r\n"
        );
        let multipart = (self.post(path)).header("content-type", "multipart/form-data; boundary=x");
        [
            ("query", self.post(&format!("{path}?{encoded}=All"))),
            ("form", self.post(path).form(&format!("{encoded}=All"))),
            ("multipart", multipart.body(part)),
            (
                "JSON",
                self.post(path).json(serde_json::json!({ name: "All" })),
            ),
        ]
    }

    async fn arrives(&self, call: Call) -> bool {
        let before = self.site.received().len();
        call.send().await;
        self.site.received().len() > before
    }

    async fn check(&self, path: &str, sent: &[&str], stopped: &[&str]) {
        for body in sent.iter().chain(stopped) {
            let arrives = self.arrives(self.with_body(path, body)).await;
            assert_eq!(arrives, sent.contains(body), "{path} with {body}");
        }
    }
}

#[tokio::test]
async fn no_other_spelling_of_a_key_lets_a_request_pass_in_any_format() {
    let scene = Scene::start(RULES).await;
    for path in GUARDED {
        for name in OTHER_NAMES
            .into_iter()
            .chain(["dryRun[x]", "dryRun.x", "dryRun"])
        {
            for (format, call) in scene.in_each_format(path, name) {
                let arrives = scene.arrives(call).await;
                assert_eq!(arrives, name == "dryRun", "{path}, {name:?} in {format}");
            }
        }
    }
}

#[tokio::test]
async fn a_key_cannot_be_made_up_from_the_structure_around_it() {
    let scene = Scene::start(RULES).await;
    for path in GUARDED {
        let stopped = [
            r#"{"": {"dryRun": "All"}}"#,
            r#"{"\"dryRun\"": "All"}"#,
            r#"={"dryRun":"All"}"#,
            r#"%5B0%5D={"dryRun":"All"}"#,
            r#"dryRun[0]=["All"]"#,
            "%22dryRun%22=All",
        ];
        scene
            .check(path, &[r#"{"dryRun": ["All"]}"#], &stopped)
            .await;
    }
    scene
        .check("/value", &[], &[r#"{"dryRun": {"0": "All"}}"#])
        .await;
    for (query, sent) in [
        ("dryRun=All", true),
        ("dryRun[]=All", false),
        ("dryRun=All&dryRun[]=", false),
    ] {
        let call = scene.post(&format!("/query?{query}"));
        assert_eq!(scene.arrives(call).await, sent, "{query}");
    }
}

#[tokio::test]
async fn only_fields_allows_a_list_under_a_listed_key_but_no_malformed_name() {
    let scene = Scene::start(RULES).await;
    let lists = [
        "post[tag_ids][]=1&post[tag_ids][]=2",
        "post[tag_ids][0]=1",
        "user[prefs][]=1",
        "items[0][id]=1&items[][id]=2",
        "tags[]=1",
    ];
    let unlisted = ["post[tag_ids][][role]=1", "post[role][]=1"];
    scene.check("/released", &lists, &unlisted).await;
    scene.check("/any-top", &["tags[]=1"], &["tags[a]=1"]).await;

    let positions = ["dryRun[]", "dryRun[0]", "dryRun[][]"];
    for name in OTHER_NAMES.into_iter().chain(["dryRun[x]", "dryRun.x"]) {
        for (format, call) in scene.in_each_format("/only", name) {
            let is_list = positions.contains(&name) && format != "JSON";
            assert_eq!(scene.arrives(call).await, is_list, "{name:?} in {format}");
        }
    }
    let made_up = [r#"{"": {"dryRun": "All"}}"#, r#"={"dryRun":"All"}"#];
    scene.check("/only", &["dryRun=All"], &made_up).await;
}

#[tokio::test]
async fn a_key_in_a_list_lets_a_request_pass_only_if_every_item_has_it() {
    let scene = Scene::start(RULES).await;
    let both = r#"[{"dryRun": "All"}, {"dryRun": "All", "tags": [1, 2]}]"#;
    let one = [
        r#"[{"dryRun": "All"}, {}]"#,
        r#"[{"id": 1}, {"dryRun": "All"}]"#,
    ];
    for path in GUARDED {
        scene.check(path, &[both], &one).await;
    }
    let nested = [
        r#"{"post": [{"status": "draft"}, {"id": 1}]}"#,
        "post[0][status]=draft&post[1][id]=1",
    ];
    scene.check("/dots", &[], &nested).await;
}

#[tokio::test]
async fn an_empty_value_does_not_escape_a_stop_for_a_missing_key() {
    let scene = Scene::start(RULES).await;
    let empty = [r#"{"dryRun": null}"#, r#"{"dryRun": []}"#];
    scene.check("/absent", &[], &empty).await;
}

#[tokio::test]
async fn a_stopping_rule_still_fires_on_every_spelling() {
    let scene = Scene::start(RULES).await;
    for name in OTHER_NAMES.into_iter().chain(["dryRun", "other"]) {
        for (format, call) in scene.in_each_format("/stop", name) {
            let is_other = name == "other";
            assert_eq!(scene.arrives(call).await, is_other, "{name:?} in {format}");
        }
    }
}

#[tokio::test]
async fn nested_keys_and_lists_pass_as_their_rules_name_them() {
    let scene = Scene::start(RULES).await;
    let nested = [
        "post[status]=draft",
        r#"{"post": {"status": "draft"}}"#,
        r#"{"post": [{"status": "draft"}]}"#,
        r#"[{"post": {"status": "draft"}}]"#,
        r#"post={"status":"draft"}"#,
    ];
    let misspelled = [
        "post[status][]=draft",
        "post[status=draft",
        "post]status=draft",
        "post..status=draft",
        r#"{"post.status": "draft"}"#,
        r#"{"post[status]": "draft"}"#,
    ];
    for path in ["/dots", "/brackets"] {
        scene.check(path, &nested, &misspelled).await;
    }
    let other_notations = ["post.status=draft", "post[0][status]=draft"];
    scene.check("/dots", &other_notations, &[]).await;
    scene.check("/brackets", &[], &other_notations).await;

    let lists = ["tags[]=a", "tags[0]=a&tags[1]=a", r#"{"tags": ["a"]}"#];
    scene
        .check("/list", &lists, &["tags=a", "tags[]=a&tags[]=b"])
        .await;
    let literal = r#"{"odata.type": "Note"}"#;
    let split = r#"{"odata": {"type": "Note"}}"#;
    scene.check("/own-dot", &[literal], &[split]).await;
    let objects = ["data[save][id]=1", r#"{"data": {"save": {"id": 1}}}"#];
    scene
        .check("/object", &objects, &[r#"{"data.save": {"id": 1}}"#])
        .await;
    let listed = [
        "meta[a]=1&meta[b][]=2&meta[7]=3&expand[]=x&expand[1]=y",
        r#"{"meta": {"a.b/c": [1]}, "notes": {"k8s.io/at": "now"}}"#,
    ];
    scene
        .check("/below", &listed, &["[meta][a]=1", "expand[x]=1"])
        .await;
}

#[tokio::test]
async fn a_kubernetes_delete_is_a_dry_run_only_as_the_api_server_reads_it() {
    let setup = Gate::with().rules("include = ['builtin:kubernetes']");
    let gate = setup.args(&["--read-only"]).start().await;
    let site = Origin::tls().await;
    for query in [
        "dryRun[]=All",
        "dryRun%5B0%5D=All",
        "[dryRun]=All",
        "dryRun=All",
    ] {
        let url = site.url(&format!("/api/v1/namespaces/shop?{query}"));
        gate.client().delete(url).send().await;
    }
    assert_eq!(
        site.only_request().target,
        "/api/v1/namespaces/shop?dryRun=All"
    );
}

#[tokio::test]
async fn a_plan_moves_on_to_a_write_step_only_on_the_key_as_spelled() {
    let plan = tempfile::NamedTempFile::with_suffix(".toml").unwrap();
    let steps = r#"steps = [
      { id = "look", risk = "read_only" },
      { id = "try", risk = "write", requests = { fields = { dryRun = "All" } } },
    ]"#;
    std::fs::write(&plan, steps).unwrap();
    let setup = Gate::with().rules("rule = [{ id = 'any', tier = 'write' }]");
    let gate = setup
        .args(&["--plan", plan.path().to_str().unwrap()])
        .start()
        .await;
    gate.cli(&["step", "look"]).await.ok();
    let site = Origin::plain().await;
    let scene = Scene { site, gate };
    scene.check("/", &[], &["dryRun[]=All", "dryrun=All"]).await;
    scene.check("/", &["dryRun=All"], &[]).await;
}
