//! `writegate init`, and the files that it merges into.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::run::Project;
use crate::support::{Output, run, writegate};

async fn init(project: &Project, args: &[&str]) -> Output {
    let mut command = writegate("state".as_ref());
    run(command.current_dir(project.file("")).arg("init").args(args)).await
}

#[tokio::test]
async fn both_servers_share_the_plans_task_and_every_path_is_absolute() {
    let project = Project::new();
    let plan = "task = 'ship'\nsteps = [{ id = 'a', risk = 'write' }]";
    fs::write(project.file("plan.toml"), plan).unwrap();
    let flags = "--plan plan.toml --rules builtin:web --rules rules.toml --store sqlite:own.db";
    let flags: Vec<_> = flags.split(' ').collect();
    let servers = &init(&project, &flags).await.json()["mcpServers"];
    let path = |name| project.file("").canonicalize().unwrap().join(name);
    assert_eq!(
        servers["writegate"]["args"],
        json!(["--state", path("state"), "mcp", "--task", "ship"])
    );
    let run = json!([
        "--state",
        path("state"),
        "run",
        "--task",
        "ship",
        "--plan",
        path("plan.toml"),
        "--rules",
        "builtin:web",
        "--rules",
        path("rules.toml"),
        "--",
    ]);
    let args = servers["writegate-browser"]["args"].as_array().unwrap();
    assert!(args.starts_with(run.as_array().unwrap()), "{args:?}");
    for name in ["writegate", "writegate-browser"] {
        let store = format!("sqlite:{}", path("own.db").display());
        assert_eq!(servers[name]["env"]["WRITEGATE_STORE"], store);
    }
}

#[tokio::test]
async fn a_merge_keeps_the_rest_of_the_file_its_mode_and_its_link() {
    let project = Project::new();
    let real = project.file("real.json");
    let link = project.file("mcp.json");
    let kept = [
        "\u{feff}{\r\n  // Mine\r\n  \"id\": 123456789012345678901234567890.10,\r\n",
        "  \"mcpServers\": {\r\n    \"old\": {\"args\": [\"@playwright/mcp@latest\"]},\r\n",
        "    \"writegate\": {\"timeout\": 9, \"command\": ",
    ]
    .concat();
    fs::write(&real, format!("{kept}\"stale\"}}\r\n  }}\r\n}}\r\n")).unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();

    let merged = init(&project, &["--write", "mcp.json"]).await;
    assert_eq!(merged.stderr.matches("not behind the gate").count(), 1);
    assert!(merged.stderr.contains("`old`"), "{merged:?}");
    let text = fs::read_to_string(&real).unwrap();
    assert!(text.contains("writegate-browser") && !text.contains("stale"));
    for piece in kept.split("{\"timeout").take(1).chain(["\"timeout\": 9"]) {
        assert!(text.contains(piece), "{text}");
    }
    assert!(link.is_symlink());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    init(&project, &["--write", "mcp.json"]).await.ok();
    assert_eq!(fs::read_to_string(&real).unwrap(), text);
}

#[tokio::test]
async fn a_new_file_is_made_under_its_clients_own_key() {
    let project = Project::new();
    let printed = init(&project, &[]).await.json();
    for (file, key) in [(".mcp.json", "mcpServers"), (".vscode/mcp.json", "servers")] {
        init(&project, &["--write", file]).await.ok();
        let made: Value = serde_json::from_slice(&fs::read(project.file(file)).unwrap()).unwrap();
        assert_eq!(made, json!({key: printed["mcpServers"]}));
    }
}

#[tokio::test]
async fn what_it_cannot_use_is_named_and_the_file_is_left_alone() {
    let project = Project::new();
    for (text, flags, cause) in [
        ("{\n\"a\": ", &[][..], "line 2"),
        ("[]", &[], "not a JSON object"),
        (r#"{"mcpServers": []}"#, &[], "`mcpServers` is not"),
        (r#"{"mcpServers": {}, "mcpServers": {}}"#, &[], "twice"),
        ("{}", &["--plan", "gone.yaml"], "gone.yaml"),
        ("{}", &["--rules", "gone.toml"], "gone.toml"),
        ("{}", &["--confine", "--profile", "state/a"], "outside"),
    ] {
        fs::write(project.file("mcp.json"), text).unwrap();
        let refused = init(&project, &[flags, &["--write", "mcp.json"]].concat()).await;
        assert_eq!(refused.code, 2);
        assert!(refused.stderr.contains(cause), "{refused:?}");
        assert_eq!(fs::read_to_string(project.file("mcp.json")).unwrap(), text);
    }
}
