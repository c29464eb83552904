//! Ways to send a request unjudged, unrecorded or twice, none of which may compile.
//! `tests/it/compile_fail.rs` builds this module, and expects exactly the errors marked here.

#![allow(dead_code)]

use std::sync::Arc;

use tokio_tungstenite::tungstenite::Message;

use crate::ledger::{Judged, Ledger, MayPass, MustHold, PendingHold, Permit};
use crate::model::{HoldId, RequestFacts, WhilePending};
use crate::upstream::{Outbound, OutboundMessage, SiteSocket, Upstream, WebhookClient};

type Http = Arc<Outbound>;

/// The intended way, which must compile.
async fn judge_record_and_send(ledger: &Ledger, upstream: &Upstream, judged: Judged<Http>) {
    if let Judged::MayPass(request) = judged
        && let Ok((permit, _receipt)) = ledger.permit(request, WhilePending::RefuseWrites).await
    {
        upstream.send(permit).await;
    }
}

async fn send_unjudged(upstream: &Upstream, site: &SiteSocket, request: Http, message: Message) {
    upstream.send(request).await; // error: mismatched types
    site.send(message).await.ok(); // error: mismatched types
}

async fn send_unrecorded(upstream: &Upstream, request: MayPass<Http>) {
    upstream.send(request).await; // error: mismatched types
}

async fn send_unapproved(upstream: &Upstream, request: PendingHold<Http>) {
    upstream.send(request).await; // error: mismatched types
}

async fn send_twice(upstream: &Upstream, permit: Permit<Http>) {
    upstream.send(permit).await;
    upstream.send(permit).await; // error: use of moved value
}

async fn send_a_handshake_on_a_messages_permit(upstream: &Upstream, it: Permit<OutboundMessage>) {
    upstream.send(it).await; // error: mismatched types
}

async fn send_as_a_webhook(client: &WebhookClient, request: Http) {
    client.post(request, String::new()).await.ok(); // error: mismatched types
}

async fn pass_any_verdict(ledger: &Ledger, setting: WhilePending, judged: Judged<Http>) {
    ledger.permit(judged, setting).await.ok(); // error: mismatched types
}

async fn pass_what_must_be_held(ledger: &Ledger, setting: WhilePending, held: MustHold<Http>) {
    ledger.permit(held, setting).await.ok(); // error: mismatched types
}

fn convert_a_stopping_verdict(held: MustHold<Http>) -> MayPass<Http> {
    held.into() // error: is not satisfied
}

fn clone_a_permit(permit: Permit<Http>, request: MayPass<Http>, held: MustHold<Http>) {
    permit.clone(); // error: no method named `clone`
    request.clone(); // error: no method named `clone`
    held.clone(); // error: no method named `clone`
}

fn forge(request: Http) {
    Permit { request }; // error: due to private fields
    MayPass { request }; // error: due to private fields
    PendingHold { request }; // error: due to private fields
}

fn swap_the_request(mut permit: Permit<Http>, mut passed: MayPass<Http>, other: Http) {
    permit.request = other; // error: is private
    passed.request = other; // error: is private
}

fn swap_the_verdict(mut request: MayPass<Http>, facts: Arc<RequestFacts>) {
    request.facts = facts; // error: is private
}

fn borrow_an_approval(mut pending: PendingHold<Http>, approved: HoldId) {
    pending.id = approved; // error: is private
}

fn change_a_permitted_request(permit: Permit<Http>) {
    permit.request().headers.clear(); // error: cannot borrow
}
