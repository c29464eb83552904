//! A child process whose output is kept, and which ends with its test.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::eventually;

pub(crate) struct Process {
    name: String,
    child: Mutex<Child>,
    leads_group: bool,
    stdout: Capture,
    stderr: Capture,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        let name = format!("{command:?}");
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {name}: {error} (see tests/run)"));
        Self {
            name,
            leads_group: false,
            stdout: Capture::of(child.stdout.take().unwrap()),
            stderr: Capture::of(child.stderr.take().unwrap()),
            child: Mutex::new(child),
        }
    }

    /// For a command with children of its own, such as a browser: they end with it.
    pub fn spawn_group(command: &mut Command) -> Self {
        let mut process = Self::spawn(command.process_group(0));
        process.leads_group = true;
        process
    }

    pub fn id(&self) -> u32 {
        self.child.lock().id()
    }

    pub fn stdout(&self) -> String {
        self.stdout.lines.lock().concat()
    }

    pub fn stderr(&self) -> String {
        self.stderr.lines.lock().concat()
    }

    /// The first line of standard output that holds `text`.
    pub async fn prints(&self, text: &str) -> String {
        let what = format!("{text:?} on standard output");
        self.stdout.find(&what, |_, line| line.contains(text)).await
    }

    /// The first line of standard error that holds `text`.
    pub async fn announces(&self, text: &str) -> String {
        let what = format!("{text:?} on standard error");
        self.stderr.find(&what, |_, line| line.contains(text)).await
    }

    pub async fn stdout_line(&self, index: usize) -> String {
        let what = format!("line {} of standard output", index + 1);
        self.stdout.find(&what, |at, _| at == index).await
    }

    /// The `host:port` on a banner line such as `proxy http://127.0.0.1:8080`.
    pub async fn banner_address(&self, label: &str) -> String {
        let address = |line: &str| {
            let mut words = line.split_whitespace();
            words.next().filter(|word| *word == label)?;
            let url = words.next()?.strip_prefix("http://")?;
            url.split('/').next().map(str::to_owned)
        };
        let what = format!("the banner's {label} line");
        let line = self.stderr.find(&what, |_, line| address(line).is_some());
        address(&line.await).unwrap()
    }

    pub fn type_line(&self, line: &str) {
        writeln!(self.child.lock().stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        let mut child = self.child.lock();
        assert!(child.try_wait().unwrap().is_none(), "it has already ended");
        kill_process(Pid::from_child(&child), signal).unwrap();
    }

    /// What Ctrl-C does to a process from `spawn_group`.
    pub fn interrupt_group(&self) {
        kill_process_group(Pid::from_child(&self.child.lock()), Signal::INT).unwrap();
    }

    /// Closes standard input, then waits for the process to end and for the last of its output.
    pub async fn exit(&self) -> ExitStatus {
        self.child.lock().stdin.take();
        eventually(&format!("{} to end", self.name), async || {
            let status = self.child.lock().try_wait().unwrap()?;
            let drained = self.stdout.reader.is_finished() && self.stderr.reader.is_finished();
            drained.then_some(status)
        })
        .await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let child = self.child.get_mut();
        if self.leads_group {
            kill_process_group(Pid::from_child(child), Signal::KILL).ok();
        }
        child.kill().ok();
        child.wait().ok();
        if thread::panicking() {
            eprintln!("--- {}\n{}{}", self.name, self.stdout(), self.stderr());
        }
    }
}

struct Capture {
    lines: Arc<Mutex<Vec<String>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn of(pipe: impl Read + Send + 'static) -> Self {
        let lines = Arc::new(Mutex::new(Vec::new()));
        let sink = lines.clone();
        let reader = thread::spawn(move || {
            let mut pipe = BufReader::new(pipe);
            let mut line = Vec::new();
            while pipe.read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
                sink.lock().push(String::from_utf8_lossy(&line).into());
                line.clear();
            }
        });
        Self { lines, reader }
    }

    async fn find(&self, what: &str, wanted: impl Fn(usize, &str) -> bool) -> String {
        eventually(what, async || {
            let ended = self.reader.is_finished();
            let lines = self.lines.lock().clone();
            let found = lines
                .iter()
                .enumerate()
                .find(|(at, line)| wanted(*at, line));
            assert!(found.is_some() || !ended, "output ended without {what}");
            found.map(|(_, line)| line.trim_end().to_owned())
        })
        .await
    }
}
