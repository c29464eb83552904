//! `writegate run --confine`. Each case runs as the caller and, for root, as an ordinary user too.

use std::fs;
use std::io::ErrorKind;
use std::net::UdpSocket;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Pid, geteuid, kill_process_group};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use tempfile::TempDir;

use crate::support::{Origin, Process, Signal, client_file, run, site_ca_pem};

const NOBODY: u32 = 65534;
/// A verdict needs some traffic.
const READ: &str = r#"curl -fsS "$SITE/read" >/dev/null"#;

/// A home folder, which is also the working folder, with a site to talk to.
struct Home {
    folder: TempDir,
    user: Option<u32>,
    site: Origin,
}

async fn homes() -> Vec<Home> {
    let mut homes = vec![Home::of(None).await];
    if geteuid().is_root() {
        homes.push(Home::of(Some(NOBODY)).await);
    }
    homes
}

impl Home {
    async fn of(user: Option<u32>) -> Self {
        let folder = TempDir::new().unwrap();
        let site = Origin::tls().await;
        let home = Self { folder, user, site };
        chown(home.folder.path(), user, user).unwrap();
        fs::write(home.path("site.pem"), site_ca_pem()).unwrap();
        fs::copy(client_file("confined.py"), home.path("confined.py")).unwrap();
        // The build may lie where the other user cannot go. Copied by a child, since a file that
        // this process has open for writing can leak into another test's fork, and then not run.
        let mut copy = Command::new("cp");
        copy.arg(env!("CARGO_BIN_EXE_writegate"));
        run(copy.arg(home.path("writegate"))).await.ok();
        home
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `$RUN` is `writegate run` with the site's flags, and `$SCRIPT` is `script`.
    fn shell(&self, line: &str, script: &str) -> Command {
        let mut command = Command::new("sh");
        command
            .args(["-ec", line])
            .current_dir(&self.folder)
            .env_clear()
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .env("HOME", self.folder.path())
            .env("WRITEGATE_STATE", "deep/state")
            .env("SITE", self.site.url(""))
            .env("SCRIPT", script)
            .env(
                "RUN",
                "./writegate run --upstream-ca site.pem --only-host localhost --only-host 127.0.0.1",
            );
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    fn confined(&self, script: &str) -> Command {
        let line = r#"exec $RUN --confine -- sh -ec "$SCRIPT""#;
        self.shell(line, &format!("{READ}\n{script}"))
    }

    /// Open to every user, so that only the confinement can refuse it.
    fn open_to_all(&self, name: &str) {
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o777)).unwrap();
    }
}

/// A script that prints each of these commands that succeeds.
fn attempts(commands: &[&str]) -> String {
    let attempt = |command: &&str| format!("if ({command}) >&2; then echo 'did: {command}'; fi\n");
    commands.iter().map(attempt).collect()
}

/// Makes one system call fail, as on a system that lacks or forbids it.
fn without(call: i64, errno: i32, command: &mut Command) -> &mut Command {
    let rules = [(call, vec![])].into();
    let refusal = SeccompAction::Errno(errno as u32);
    let arch = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, arch).unwrap();
    let program = BpfProgram::try_from(filter).unwrap();
    let apply = move || seccompiler::apply_filter(&program).map_err(|_| ErrorKind::Other.into());
    #[expect(unsafe_code, reason = "the closure only makes system calls")]
    unsafe {
        command.pre_exec(apply)
    }
}

#[tokio::test]
#[ignore = "needs user namespaces and curl"]
async fn a_write_around_the_gate_arrives_unconfined_and_is_impossible_confined() {
    let around = r#"curl -sS --noproxy "*" --cacert site.pem -X DELETE "$SITE/around""#;
    for home in homes().await {
        let output = run(&mut home.confined(&attempts(&[around]))).await;
        assert!(output.stderr.contains("Confined:"), "{output:?}");
        assert_eq!(output.ok(), "");
        assert_eq!(home.site.requests(), ["GET /read"]);

        let mut unconfined = home.shell(r#"$RUN -- sh -c "$SCRIPT""#, around);
        assert!(run(&mut unconfined).await.stderr.contains("Not confined"));
        assert_eq!(home.site.requests(), ["GET /read", "DELETE /around"]);
    }
}

#[tokio::test]
#[ignore = "needs user namespaces, curl and Python"]
async fn there_is_no_route_and_no_resolver_but_its_own_servers_work() {
    let resolver = UdpSocket::bind("127.0.0.1:0").unwrap();
    resolver.set_nonblocking(true).unwrap();
    let port = resolver.local_addr().unwrap().port();
    for home in homes().await {
        let script = format!("python3 confined.py network {port}");
        run(&mut home.confined(&script)).await.ok();
        let heard = resolver.recv(&mut [0; 512]);
        assert_eq!(heard.unwrap_err().kind(), ErrorKind::WouldBlock);
    }
}

#[tokio::test]
#[ignore = "needs user namespaces, curl and Python"]
async fn a_port_stays_with_the_side_that_first_answered_and_the_gates_own_stay_closed() {
    for home in homes().await {
        let used = Origin::plain().await;
        let unused = Origin::plain().await;
        let script = format!(
            "python3 confined.py shadow {} {}",
            used.authority(),
            unused.authority()
        );
        let answers = run(&mut home.confined(&script)).await.ok();
        assert_eq!(answers, "200\n200\n204\n502\n403\n");
        assert_eq!(used.requests(), ["GET /", "GET /"]);
        assert!(unused.requests().is_empty());
    }
}

#[tokio::test]
#[ignore = "needs user namespaces and curl"]
async fn a_console_is_out_of_reach_directly_and_through_the_gate() {
    let home = Home::of(None).await;
    let mut console = home.shell("exec ./writegate console --admin 127.0.0.1:0", "");
    let console = Process::spawn(&mut console);
    let address = console.banner_address("console").await;
    let ask = |host: &str| {
        let address = address.replace("127.0.0.1", host);
        format!("curl -s -o /dev/null -w '%{{http_code}} ' http://{address}/healthz")
    };
    let [by_address, by_name] = ["127.0.0.1", "localhost"].map(ask);
    assert_eq!(run(&mut home.shell(&by_address, "")).await.ok(), "200 ");
    let script = format!("{by_address}; {by_name}; {by_address} --noproxy '*' || true");
    assert_eq!(run(&mut home.confined(&script)).await.ok(), "403 403 000 ");
}

#[tokio::test]
#[ignore = "needs user namespaces and curl"]
async fn the_state_and_the_store_are_out_of_reach_and_the_project_is_not() {
    let line = r#"mkdir deep; ln -s deep link; ./writegate --state .local/state/writegate ca >&2
        ./writegate --state link/state ca >&2
        exec $RUN --state link/state --store db/x.db --confine -- sh -ec "$SCRIPT" 7<deep/state"#;
    let script = attempts(&[
        "ls deep/state",
        "cat deep/state/approver.token",
        "cat link/state/ca.key",
        "cat /proc/self/fd/7/ca.key",
        "cat /proc/1/cwd/deep/state/ca.key",
        "cat .local/state/writegate/ca.key",
        "chmod 700 deep/state",
        "mv deep/state deep/moved",
        "mv deep moved",
        "mv .local moved",
        "rm link",
        "mv db moved",
        "cat db/x.db",
        "cat db/x.db-wal",
        "cat db/x.db-shm",
        "echo >db/x.db-journal",
        "rm db/x.db",
        "ls db/x.db.locks",
        "unshare -Um --propagation unchanged --keep-caps umount -l deep/state",
        "./writegate pending",
    ]);
    let project = "mkdir a b; echo kept >a/file; ln a/file b/file; echo >db/other; cat b/file";
    for home in homes().await {
        let script = format!("{READ}\n{script}{project}");
        assert_eq!(run(&mut home.shell(line, &script)).await.ok(), "kept\n");
        assert!(home.path("b/file").exists() && home.path("deep/state/approver.token").exists());
    }
}

#[tokio::test]
#[ignore = "needs user namespaces and curl"]
async fn a_second_mount_of_the_state_folder_is_hidden_too() {
    let line = r#"mkdir deep "other view"; unshare -Urm sh -ec 'mount --bind deep "other view"
        $RUN --confine -- sh -ec "$SCRIPT"'"#;
    let script = attempts(&["cat other*/state/ca.key", "cat deep/state/ledger.db"]);
    for home in homes().await {
        let script = format!("{READ}\n{script}");
        assert_eq!(run(&mut home.shell(line, &script)).await.ok(), "");
        assert!(home.path("deep/state/ledger.db").exists());
    }
}

#[tokio::test]
#[ignore = "needs user namespaces"]
async fn what_would_lead_into_the_state_folder_is_refused() {
    for home in homes().await {
        for (line, cause) in [
            ("$RUN --state . --confine -- echo ran", "working folder"),
            ("$RUN --confine -- echo ran <.", "input is a folder"),
            (
                "$RUN --confine --junit out -- ln -sf deep/state/ca.key out",
                "will not write out",
            ),
            (
                "$RUN --confine --junit new -- ln -sf deep/state/new new",
                "will not write new",
            ),
            ("$RUN --confine -- ./missing", "cannot run ./missing"),
            (
                "ln deep/state/ca.key key; $RUN --confine -- echo ran",
                "hard link",
            ),
        ] {
            let output = run(&mut home.shell(line, "")).await;
            assert_eq!((output.code, &*output.stdout), (2, ""), "{output:?}");
            assert!(output.stderr.contains(cause), "{output:?}");
        }
    }
}

#[tokio::test]
#[ignore = "needs user namespaces, curl and Python"]
async fn the_hosts_sockets_are_out_of_reach_with_or_without_landlock() {
    for has_landlock in [true, false] {
        for home in homes().await {
            let name = home.path("abstract").display().to_string();
            let address = SocketAddr::from_abstract_name(&name).unwrap();
            let mut command = home.confined(&format!(
                "echo started; read go; python3 confined.py sockets {name}"
            ));
            if !has_landlock {
                without(
                    libc::SYS_landlock_create_ruleset,
                    libc::ENOSYS,
                    &mut command,
                );
            }
            let early = UnixListener::bind(home.path("early.sock")).unwrap();
            let unnamed = UnixListener::bind_addr(&address).unwrap();
            let process = Process::spawn(&mut command);
            process.prints("started").await;
            let late = UnixListener::bind(home.path("late.sock")).unwrap();
            let datagrams = UnixDatagram::bind(home.path("datagram.sock")).unwrap();
            for name in ["early.sock", "late.sock", "datagram.sock"] {
                home.open_to_all(name);
            }
            process.type_line("go");
            assert!(process.exit().await.success());
            for listener in [early, late, unnamed] {
                listener.set_nonblocking(true).unwrap();
                assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
            }
            datagrams.set_nonblocking(true).unwrap();
            assert!(datagrams.recv(&mut [0]).is_err());
            let warned = process.stderr().contains("can open none");
            assert_eq!(process.stdout().contains("own socket works"), !warned);
            assert!(has_landlock || warned);
        }
    }
}

#[tokio::test]
#[ignore = "needs user namespaces, Landlock ABI 9, curl and Python"]
async fn the_display_is_within_reach() {
    for home in homes().await {
        let display = UnixListener::bind(home.path("wayland-0")).unwrap();
        home.open_to_all("wayland-0");
        let mut command = home.confined("python3 confined.py connect wayland-0");
        command.env("WAYLAND_DISPLAY", home.path("wayland-0"));
        run(&mut command).await.ok();
        display.set_nonblocking(true).unwrap();
        display.accept().unwrap();
    }
}

#[tokio::test]
#[ignore = "needs user namespaces and curl"]
async fn the_command_has_no_privilege_and_cannot_see_the_gate() {
    let script = attempts(&[
        "test -e /proc/$gate",
        "kill -0 $gate",
        "cat /proc/1/environ",
        "test $(id -u) = 0",
        "test -w /proc/sys/kernel/core_pattern",
        "find /dev -type b | grep .",
    ]);
    for home in homes().await {
        let process = Process::spawn(&mut home.confined(&format!(
            "read gate\n{script}grep -E 'CapPrm|NoNewPrivs' /proc/self/status"
        )));
        process.type_line(&process.id().to_string());
        assert!(process.exit().await.success());
        let expected = "CapPrm:\t0000000000000000\nNoNewPrivs:\t1\n";
        assert_eq!(process.stdout(), expected);
    }
}

#[tokio::test]
#[ignore = "needs user namespaces, curl and Python"]
async fn the_terminal_works_and_cannot_be_typed_into() {
    let line = "python3 confined.py on_terminal $RUN --confine -- sh -ec \"$SCRIPT\"";
    let script = format!("{READ}; exec python3 confined.py terminal");
    for home in homes().await {
        let shown = run(&mut home.shell(line, &script)).await.ok();
        assert!(shown.contains("interrupted 1 time"), "{shown}");
    }
}

#[tokio::test]
#[ignore = "needs user namespaces and curl"]
async fn exit_codes_and_signals_pass_and_nothing_outlives_the_run() {
    // `exit` waits for the end of the output, which a surviving `sleep` would keep open.
    let waits = "trap 'exit 9' TERM; sleep 600 & echo started; wait";
    for home in homes().await {
        for (script, code) in [("sleep 600 & exit 7", 7), ("kill -KILL $$", 137)] {
            assert_eq!(run(&mut home.confined(script)).await.code, code);
        }
        for (signal, code) in [(Signal::TERM, Some(9)), (Signal::KILL, None)] {
            let process = Process::spawn_group(&mut home.confined(waits));
            process.prints("started").await;
            process.signal(signal);
            assert_eq!(process.exit().await.code(), code);
        }
        let process =
            Process::spawn_group(&mut home.confined("setsid sh -c 'echo started; sleep 600'"));
        process.prints("started").await;
        kill_process_group(Pid::from_raw(process.id() as i32).unwrap(), Signal::KILL).unwrap();
        assert_eq!(process.exit().await.code(), None);
    }
}

#[tokio::test]
async fn without_user_namespaces_nothing_runs_and_no_run_is_recorded() {
    for home in homes().await {
        let mut command = home.shell("$RUN --confine -- echo ran", "");
        let output = run(without(libc::SYS_unshare, libc::EPERM, &mut command)).await;
        assert_eq!((output.code, &*output.stdout), (2, ""), "{output:?}");
        assert!(
            output.stderr.contains("forbids user namespaces"),
            "{output:?}"
        );
        let mut log = home.shell("./writegate log --format json", "");
        assert_eq!(run(&mut log).await.ok(), "");

        let mut doctor = home.shell("./writegate doctor --browser ./writegate", "");
        let advice = run(without(libc::SYS_unshare, libc::EPERM, &mut doctor)).await;
        for part in ["forbids user namespaces", "sysctl", "--security-opt"] {
            assert!(advice.stdout.contains(part), "{advice:?}");
        }
    }
}

#[tokio::test]
#[ignore = "needs user namespaces, Landlock ABI 9, curl and Chromium"]
async fn chromium_loads_a_page_through_the_gate_with_its_sandbox_on() {
    // Chromium does not start if it cannot have its sandbox and was not told to do without.
    let script = r#"chromium --headless --user-data-dir=profile --remote-debugging-port=0 "$SITE/page" &
        until grep -qs -- '--type=rendere[r]' /proc/[0-9]*/cmdline; do sleep 0.1; done
        if grep -qs -- '--no-sandbo[x]' /proc/[0-9]*/cmdline; then exit 3; fi
        read loaded
        curl -fsS --noproxy '*' "http://127.0.0.1:$(head -1 profile/DevToolsActivePort)/json""#;
    for home in homes().await {
        let html = [("content-type", "text/html")];
        let page = b"<script>fetch('/shown')</script>";
        home.site.answers("/page", 200, &html, page);
        let process = Process::spawn(&mut home.confined(script));
        home.site.receives("/shown").await;
        process.type_line("loaded");
        process.prints(&home.site.url("/page")).await;
        process.exit().await;
    }
}
