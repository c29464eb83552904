//! Notifications of decisions. They only say when to look, so a lost one loses nothing.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::Notify;

use super::Address;
use super::connect::connect;
use crate::model::RunId;

const RETRY: Duration = Duration::from_secs(1);

pub(in crate::store) async fn listen(address: Arc<Address>, run: RunId, notified: Arc<Notify>) {
    loop {
        if let Err(error) = until_closed(&address, &run, &notified).await {
            tracing::debug!("cannot listen for decisions: {error:#}");
        }
        tokio::time::sleep(RETRY).await;
    }
}

async fn until_closed(address: &Arc<Address>, run: &RunId, notified: &Arc<Notify>) -> Result<()> {
    let (client, connection) = connect(Arc::clone(address), Arc::clone(notified)).await?;
    // A live run's id is hex digits, so it needs no quoting.
    client
        .batch_execute(&format!("LISTEN writegate_{run}"))
        .await?;
    // A decision may have been made while there was no connection.
    notified.notify_one();
    Ok(connection.await?)
}
