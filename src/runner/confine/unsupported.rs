//! Systems without Linux's namespaces.

use std::net::SocketAddr;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use tokio::process::{Child, Command};

use super::Helper;
use crate::system::StateDir;
use crate::upstream::RunNetwork;

const REFUSAL: &str =
    "cannot confine the command: --confine needs Linux; use a Linux container or virtual machine";

pub(crate) enum Confinement {}

impl Confinement {
    pub fn prepare(_: &StateDir, _: Option<&str>) -> Result<Self> {
        bail!(REFUSAL)
    }

    pub fn check_output(&self, _: &Path) -> Result<()> {
        match *self {}
    }

    pub fn spawn(&self, _: &Command, _: SocketAddr, _: &RunNetwork) -> Result<Child> {
        match *self {}
    }
}

impl Helper {
    pub fn run(self) -> Result<ExitCode> {
        bail!(REFUSAL)
    }
}
