//! `writegate completions` and `man`

use std::io::{Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::Cli;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(writegate completions bash)
  writegate completions fish > ~/.config/fish/completions/writegate.fish")]
pub(super) struct Completions {
    #[arg(ignore_case = true)]
    shell: Shell,
}

/// Print the man page, or write one for each command
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  writegate man | man -l -
  writegate man --dir ~/.local/share/man/man1")]
pub(super) struct Man {
    /// Write writegate.1, writegate-serve.1 and the rest into this folder
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

impl Completions {
    pub fn run(self) -> Result<ExitCode> {
        // clap_complete would offer hidden commands, and panics if it cannot write.
        let all = Cli::command();
        let mut shown = Command::new("writegate")
            .version(env!("CARGO_PKG_VERSION"))
            .args(all.get_arguments())
            .subcommands(all.get_subcommands().filter(|each| !each.is_hide_set()));
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut shown, "writegate", &mut script);
        stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Man {
    pub fn run(self) -> Result<ExitCode> {
        let command = Cli::command().disable_help_subcommand(true);
        match self.dir {
            None => clap_mangen::Man::new(command).render(&mut stdout())?,
            Some(folder) => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(command, &folder))
                .with_context(|| format!("cannot write in {}", folder.display()))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
