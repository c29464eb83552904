//! Shows an approver a masked part of a held request. Only the hold's own run has it, in memory, and
//! the approver may be in another process. So the request goes through the store with a one-time
//! public key, and the answer comes back sealed to it.

mod seal;

use std::io::Read;
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Serialize;

use crate::ledger::{Signer, ask_to_reveal};
use crate::model::{Field, HoldId, RevealTarget};
use crate::store::{NotDecided, Pool, RevealRequest};
use crate::upstream::Subject;

const POLL_INTERVAL: Duration = Duration::from_millis(25);
const MAX_POLLS: u32 = 200;
const MAX_VALUE_BYTES: usize = 64 << 10;
const MAX_VALUES: usize = 100;
/// The gate answers with one character more than is shown, which tells that a value was cut.
const ANSWERED_BYTES: usize = MAX_VALUE_BYTES + 4;

#[derive(Serialize)]
pub(crate) struct Revealed {
    values: Vec<String>,
    /// The request has more values, or a longer one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cut: bool,
}

/// Returns every value of that name. The caller has checked that `by` is a signed-in approver.
pub(crate) async fn ask(
    store: &Pool,
    signer: Signer,
    hold: HoldId,
    by: String,
    wanted: RevealTarget,
) -> Result<Result<Revealed, NotDecided>> {
    let key = seal::Recipient::new()?;
    let public_key = key.public_key()?;
    let asked =
        store.call(move |store| ask_to_reveal(store, &hold, &by, &wanted, &public_key, &signer));
    let id = match asked.await? {
        Ok(id) => id,
        Err(refused) => return Ok(Err(refused)),
    };
    let mut sealed = None;
    for _ in 0..MAX_POLLS {
        tokio::time::sleep(POLL_INTERVAL).await;
        sealed = store.call(move |store| store.reveal_answer(id)).await?;
        if sealed.is_some() {
            break;
        }
    }
    store.call(move |store| store.remove_reveal(id)).await?;
    let Some(sealed) = sealed else {
        bail!("the gate that holds the request did not answer")
    };
    let mut values: Vec<String> = serde_json::from_slice(&key.open(&sealed)?)?;
    let cut = values.len() > MAX_VALUES || values.iter().any(|value| value.len() > MAX_VALUE_BYTES);
    shorten(&mut values, MAX_VALUES, MAX_VALUE_BYTES);
    Ok(Ok(Revealed { values, cut }))
}

/// `held` is none if the hold has ended since the approver asked.
pub(crate) fn answer(request: &RevealRequest, held: Option<&Subject>) -> Result<Vec<u8>> {
    let mut values = match held {
        Some(held) => find(held, &request.wanted)?,
        None => Vec::new(),
    };
    shorten(&mut values, MAX_VALUES + 1, ANSWERED_BYTES);
    seal::seal(&request.public_key, serde_json::to_vec(&values)?)
}

fn shorten(values: &mut Vec<String>, count: usize, bytes: usize) {
    values.truncate(count);
    for value in values {
        value.truncate(value.floor_char_boundary(bytes));
    }
}

fn find(held: &Subject, wanted: &RevealTarget) -> Result<Vec<String>> {
    let named = |fields: &[Field], name: &str| {
        fields
            .iter()
            .filter(|field| !field.shadow && field.name == name)
            .map(|field| field.value.clone())
            .collect()
    };
    let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ok(match wanted {
        RevealTarget::Url => vec![held.request.url()],
        RevealTarget::Body => {
            let mut prefix = Vec::new();
            let body = held.view().body.reader();
            body.take(ANSWERED_BYTES as u64).read_to_end(&mut prefix)?;
            vec![lossy(&prefix)]
        }
        RevealTarget::Header { name } => {
            let values = held.request.headers.get_all(name).iter();
            values.map(|value| lossy(value.as_bytes())).collect()
        }
        RevealTarget::Query { operation, name } => match held.inspect()?.get(*operation) {
            Some(operation) => named(&operation.query, name),
            None => Vec::new(),
        },
        RevealTarget::Field { operation, name } => match held.inspect()?.get(*operation) {
            Some(operation) => {
                let opened = operation.with_xml_as_fields();
                named(opened.as_ref().unwrap_or(operation).body.fields(), name)
            }
            None => Vec::new(),
        },
    })
}
