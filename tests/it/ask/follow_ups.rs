//! What a site sends the client on with after an approval, on a gate that does not otherwise ask.

use super::stop_and_verify;
use crate::support::{Gate, Origin};

#[tokio::test]
async fn an_unknown_target_of_a_307_is_held_and_not_passed_by_the_first_approval() {
    let site = Origin::plain().await;
    site.redirects("/boats/1/publish", 307, "/v2/harbour");
    let gate = Gate::start().await;
    let post = |path| gate.client().post(site.url(path)).form("boat=1");
    let publish = post("/boats/1/publish").start();
    gate.approve(&gate.hold().await).await;
    assert_eq!(publish.answer().await.status, 307);

    let followed = post("/v2/harbour").start();
    post("/v2/other")
        .send()
        .await
        .assert_stopped(403, "blocked");
    let hold = gate.hold().await;
    assert_eq!(site.requests(), ["POST /boats/1/publish"]);
    gate.approve(&hold).await;
    followed.answer().await.assert_passed();
    stop_and_verify(&gate).await;
}

#[tokio::test]
async fn a_form_by_which_the_page_leaves_after_an_approval_is_held_and_not_blocked() {
    let site = Origin::plain().await;
    let gate = Gate::start().await;
    let from = |page, path| {
        let call = gate.client().post(site.url(path));
        call.header("referer", &site.url(page))
    };
    let leave = |page| from(page, "/-/jump").form("where=/boats").navigation();
    leave("/boats/1")
        .send()
        .await
        .assert_stopped(403, "blocked");
    let publish = from("/boats/1", "/boats/1/publish").start();
    gate.approve(&gate.hold().await).await;
    publish.answer().await.assert_passed();
    leave("/boats/1")
        .send()
        .await
        .assert_stopped(202, "pending");
    leave("/boats/2")
        .send()
        .await
        .assert_stopped(403, "blocked");
    assert_eq!(site.requests(), ["POST /boats/1/publish"]);
}
