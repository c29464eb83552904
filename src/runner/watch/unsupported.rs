//! Systems without Linux's socket diagnostics, where a run is not watched.

use std::net::SocketAddr;

use crate::audit::verify::Watched;
use crate::model::RunId;

pub(crate) enum Watch {}

impl Watch {
    pub fn start(_: &RunId, _: SocketAddr) -> Option<Self> {
        None
    }

    pub fn finish(self) -> Option<Watched> {
        match self {}
    }
}
