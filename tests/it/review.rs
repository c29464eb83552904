//! `writegate review`, on a real terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::support::{Gate, Origin, eventually, writegate};

struct Terminal {
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    review: Child,
}

impl Terminal {
    fn review(gate: &Gate) -> Self {
        let keyboard = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        grantpt(&keyboard).unwrap();
        unlockpt(&keyboard).unwrap();
        let name = ptsname(&keyboard, []).unwrap().into_string().unwrap();
        let line = || File::options().read(true).write(true).open(&name).unwrap();
        let review = writegate(&gate.state())
            .arg("review")
            .stdin(line())
            .stdout(line())
            .spawn()
            .unwrap();
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let mut output = keyboard.try_clone().unwrap();
        let shown = screen.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                shown.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self {
            keyboard,
            screen,
            review,
        }
    }

    /// Waits for `prompt`, types, and gives what the screen showed since the last answer.
    async fn answer(&mut self, prompt: &str, typed: &str) -> String {
        let shown = eventually(prompt, async || {
            Some(String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned())
                .filter(|shown| shown.contains(prompt))
        })
        .await;
        self.screen.lock().unwrap().clear();
        self.keyboard.write_all(typed.as_bytes()).unwrap();
        shown
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.review.kill().ok();
        self.review.wait().ok();
    }
}

#[tokio::test]
async fn review_decides_one_card_for_each_answer() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let mut requests = Vec::new();
    for number in 1..=4 {
        let publish = gate.client().post(site.url(&format!("/{number}/publish")));
        requests.push(
            publish
                .header("content-type", "application/json")
                .body(r#"{"title": "发布\u001b[2J"}"#)
                .start(),
        );
        gate.holds(number).await;
    }
    let mut terminal = Terminal::review(&gate);

    // The second `a` is typed before the second card is shown, so it must not approve that.
    let card = terminal.answer("[q]uit", "a\na\n").await;
    assert!(
        card.contains("/1/publish") && card.contains(r"发布\u{1b}[2J") && !card.contains('\u{1b}'),
        "{card}"
    );
    assert!(
        terminal
            .answer("[q]uit", "d\nWrong one\n")
            .await
            .contains("/2/publish")
    );
    terminal.answer("[q]uit", "s\n\n").await;
    terminal.answer("[q]uit", "c\n\n").await;
    terminal.answer("Nothing more to review", "").await;

    let mut answers = Vec::new();
    for request in requests {
        answers.push(request.answer().await);
    }
    assert_eq!(site.requests(), ["POST /1/publish"]);
    assert!(answers[1].text().contains("Wrong one"));
    assert!(
        answers[2..]
            .iter()
            .all(|answer| answer.text().contains("cancelled"))
    );
}

#[tokio::test]
async fn review_shows_a_questions_rule_and_saves_it_on_request() {
    let site = Origin::plain().await;
    let gate = Gate::with().args(&["--ask"]).start().await;
    let paint = |path| gate.client().post(site.url(path)).form("colour=red");
    let first = paint("/boats/1/colour").start();
    gate.hold().await;
    let mut terminal = Terminal::review(&gate);
    let card = terminal.answer("[q]uit", "w\n").await;
    assert!(
        card.contains("[[rule]]") && card.contains("a [w]rite"),
        "{card}"
    );
    first.answer().await.assert_passed();
    paint("/boats/2/colour").send().await.assert_passed();
    assert_eq!(site.received().len(), 2);
}

#[tokio::test]
async fn review_takes_no_answers_from_a_pipe() {
    let gate = Gate::start().await;
    assert!(
        gate.cli(&["review"])
            .await
            .stderr
            .contains("for a person at a terminal")
    );
}

#[tokio::test]
async fn ctrl_d_at_the_reason_quits_and_decides_nothing() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let _waiting = gate.client().post(site.url("/1/publish")).start();
    let hold = gate.hold().await;
    for choice in ["d\n", "c\n"] {
        let mut terminal = Terminal::review(&gate);
        terminal.answer("[q]uit", choice).await;
        terminal.answer("Reason", "\u{4}").await;
        eventually("review to quit", async || {
            terminal.review.try_wait().unwrap()
        })
        .await;
        assert_eq!(gate.pending().await.len(), 1);
        assert_eq!(gate.hold().await, hold);
    }
}
