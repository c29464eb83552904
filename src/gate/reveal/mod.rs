//! Shows an approver a masked part of a held request. Only the hold's own run has it, in memory, and
//! the approver may be in another process. So the question goes through the store with a one-time
//! public key, and the answer comes back sealed to it.

mod seal;

use std::io::Read;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::ledger::{Signer, ask_to_reveal};
use crate::model::{Body, Field, HoldId, RevealTarget};
use crate::store::{NotDecided, Pool, RevealRequest};
use crate::upstream::Subject;

const POLL: Duration = Duration::from_millis(25);
const POLLS: u32 = 200;
const LONGEST_VALUE: usize = 64 << 10;
const MOST_VALUES: usize = 100;

/// Every value of that name. The caller has checked that `by` is a signed-in approver.
pub(crate) async fn ask(
    store: &Pool,
    signer: Signer,
    hold: HoldId,
    by: String,
    wanted: RevealTarget,
) -> Result<Result<Vec<String>, NotDecided>> {
    let key = seal::Recipient::new()?;
    let public_key = key.public_key()?;
    let question = match store
        .call(move |store| ask_to_reveal(store, &hold, &by, &wanted, &public_key, &signer))
        .await?
    {
        Ok(question) => question,
        Err(refused) => return Ok(Err(refused)),
    };
    let mut sealed = None;
    for _ in 0..POLLS {
        tokio::time::sleep(POLL).await;
        sealed = store
            .call(move |store| store.reveal_answer(question))
            .await?;
        if sealed.is_some() {
            break;
        }
    }
    store
        .call(move |store| store.remove_reveal(question))
        .await?;
    let Some(sealed) = sealed else {
        bail!("the gate that holds the request did not answer")
    };
    Ok(Ok(serde_json::from_slice(&key.open(&sealed)?)?))
}

/// `held` is none if the hold has ended since the question was asked.
pub(crate) fn answer(question: &RevealRequest, held: Option<&Subject>) -> Result<Vec<u8>> {
    let mut values = held
        .map(|held| find(held, &question.wanted))
        .transpose()?
        .unwrap_or_default();
    values.truncate(MOST_VALUES);
    for value in &mut values {
        value.truncate(value.floor_char_boundary(LONGEST_VALUE));
    }
    seal::seal(&question.public_key, serde_json::to_vec(&values)?)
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
            let mut start = Vec::new();
            held.view()
                .body
                .reader()
                .take(LONGEST_VALUE as u64)
                .read_to_end(&mut start)?;
            vec![lossy(&start)]
        }
        RevealTarget::Header { name } => held
            .request
            .headers
            .get_all(name)
            .iter()
            .map(|value| lossy(value.as_bytes()))
            .collect(),
        RevealTarget::Query { operation, name } => held
            .inspect()?
            .get(*operation)
            .map(|operation| named(&operation.query, name))
            .unwrap_or_default(),
        RevealTarget::Field { operation, name } => match held
            .inspect()?
            .get(*operation)
            .map(|operation| &operation.body)
        {
            Some(Body::Fields(fields)) => named(fields, name),
            _ => Vec::new(),
        },
    })
}
