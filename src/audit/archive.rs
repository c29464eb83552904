//! Exports a store as a bundle, and imports a bundle into a store.

use std::io::{BufWriter, stdout};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::bundle::{self, Bundle};
use super::verify::integrity_failure;
use crate::ledger::{Signer, recover};
use crate::store::Store;
use crate::system::StateDir;

/// Writes to a new file, or else to standard output. Returns how many entries it wrote.
pub(crate) fn export(
    store: &Store,
    state: &StateDir,
    signer: &Signer,
    file: Option<&Path>,
) -> Result<u64> {
    // A bundle that lacked those entries would look like the whole ledger.
    ensure!(
        recover(store, state)?.is_empty(),
        "nothing was exported, because a gate's last entries could not be added first"
    );
    match file {
        None => bundle::write(store, signer, &mut BufWriter::new(stdout().lock())),
        Some(path) => export_to_file(store, signer, path)
            .with_context(|| format!("cannot write {}", path.display())),
    }
}

/// The file appears only once it is complete, and never replaces another.
fn export_to_file(store: &Store, signer: &Signer, path: &Path) -> Result<u64> {
    let absolute = std::path::absolute(path)?;
    let file = tempfile::NamedTempFile::new_in(absolute.parent().unwrap_or(Path::new("/")))?;
    let entries = bundle::write(store, signer, &mut BufWriter::new(&file))?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)
        .map_err(|failed| failed.error)?;
    Ok(entries)
}

/// Returns how many entries it added, or why it refuses to add any.
pub(crate) fn import(bundle: &Bundle, store: &Store) -> Result<Result<u64, String>> {
    if let Some(failure) = integrity_failure(bundle, bundle.keys.clone())? {
        return Ok(Err(format!(
            "nothing was imported, because the bundle does not verify: {failure}"
        )));
    }
    store.import(bundle, &bundle.keys).map(Ok)
}
