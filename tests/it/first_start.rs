//! What exists by the time that a port accepts.

use std::fs::{self, File};
use std::io::Write;
use std::net::SocketAddr;
use std::process::Command;

use tempfile::TempDir;
use tokio::net::{TcpSocket, TcpStream};

use crate::support::{Process, run, within, writegate};

/// Keeps a port from other tests. It never listens, so a gate can still take it.
fn free_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

/// The token's file is a pipe, which keeps the start waiting at that step.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn no_port_accepts_until_the_ca_and_the_token_exist() {
    for (command, flags) in [
        ("serve", &["--listen", "--admin"][..]),
        ("console", &["--admin"]),
    ] {
        let state = TempDir::new().unwrap();
        let token = state.path().join("approver.token");
        run(Command::new("mkfifo").arg(&token)).await.ok();
        let ports: Vec<_> = flags.iter().map(|_| free_port()).collect();
        let mut start = writegate(state.path());
        start.arg(command);
        for (flag, (_, address)) in flags.iter().zip(&ports) {
            start.arg(flag).arg(address.to_string());
        }
        let process = Process::spawn(&mut start);
        let path = token.clone();
        let opened = tokio::task::spawn_blocking(|| File::options().write(true).open(path));
        let mut pipe = within("the token to be read", opened)
            .await
            .unwrap()
            .unwrap();

        for (_, address) in &ports {
            assert!(TcpStream::connect(address).await.is_err(), "{command}");
        }
        assert_eq!(state.path().join("ca.pem").exists(), command == "serve");

        let text = "a-token-that-is-long-enough\n";
        fs::remove_file(&token).unwrap();
        fs::write(&token, text).unwrap();
        pipe.write_all(text.as_bytes()).unwrap();
        drop(pipe);
        process.banner_address("console").await;
        for (_, address) in &ports {
            TcpStream::connect(address).await.unwrap();
        }
    }
}

#[tokio::test]
async fn a_taken_port_fails_the_start_before_anything_is_made() {
    let (socket, address) = free_port();
    let _taken = socket.listen(1).unwrap();
    for (taken, other) in [("--listen", "--admin"), ("--admin", "--listen")] {
        let state = TempDir::new().unwrap();
        let flags = ["serve", taken, &address.to_string(), other, "127.0.0.1:0"];
        let output = run(writegate(state.path()).args(flags)).await;
        let advice = format!("cannot listen on {address}; choose another address with {taken}");
        assert!(
            output.code == 2 && output.stderr.contains(&advice),
            "{output:?}"
        );
        assert!(!state.path().join("ca.pem").exists());
    }
}
