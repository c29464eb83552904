//! Teaching a stopped request as the read of a confirmation page.

use super::{HTML, always, stop_and_verify, taught};
use crate::support::{Call, Gate, Origin};

const CONFIRMATION: &[u8] = b"<h1>Sure?</h1><form method=POST><button>Yes</button></form>";

fn open_delete(gate: &Gate, site: &Origin, number: u32) -> Call {
    gate.client()
        .get(site.url(&format!("/boats/{number}/delete")))
}

#[tokio::test]
async fn the_page_becomes_a_read_and_the_delete_itself_is_still_held() {
    let site = Origin::plain().await;
    site.answers("/boats/1/delete", 200, &HTML, CONFIRMATION);
    let gate = Gate::start().await;
    let page = open_delete(&gate, &site, 1).start();
    let hold = gate.hold().await;
    assert_ne!(
        gate.cli(&["approve", &hold, "--always", "write"])
            .await
            .code,
        0
    );
    always(&gate, &hold, "read").await;
    page.answer().await.assert_passed();
    open_delete(&gate, &site, 2).send().await.assert_passed();
    let _delete = gate.client().post(site.url("/boats/2/delete")).start();
    gate.hold().await;
    assert_eq!(
        site.requests(),
        ["GET /boats/1/delete", "GET /boats/2/delete"]
    );
    stop_and_verify(&gate).await;
}

#[tokio::test]
async fn the_rule_is_withdrawn_if_the_site_shows_no_confirmation() {
    let only_search = b"<form action=/search><input name=q></form>Deleted.".as_slice();
    for (status, body) in [(200, only_search), (302, CONFIRMATION), (500, CONFIRMATION)] {
        let site = Origin::plain().await;
        site.answers("/boats/1/delete", status, &HTML, body);
        let gate = Gate::start().await;
        let page = open_delete(&gate, &site, 1).start();
        always(&gate, &gate.hold().await, "read").await;
        assert_eq!(page.answer().await.status, status);
        assert!(taught(&gate).await.is_empty());
        let _next = open_delete(&gate, &site, 2).start();
        gate.hold().await;
        assert_eq!(site.requests(), ["GET /boats/1/delete"]);
        stop_and_verify(&gate).await;
    }
}

#[tokio::test]
async fn the_rule_passes_nothing_before_the_site_has_answered() {
    let site = Origin::plain().await;
    let _release = site.stalls("/boats/1/delete");
    let gate = Gate::start().await;
    let _page = open_delete(&gate, &site, 1).start();
    always(&gate, &gate.hold().await, "read").await;
    let early = open_delete(&gate, &site, 2).send().await;
    early.assert_stopped(423, "blocked");
    assert_eq!(site.requests(), ["GET /boats/1/delete"]);
}

#[tokio::test]
async fn the_rule_is_withdrawn_if_it_could_pass_the_delete_itself() {
    let pages = [
        "Deleted. <form method=post action=/logout><button>Sign out</button></form>",
        "Sure? <form method=post><input type=hidden name=csrf value=b><button>Yes</button></form>",
    ];
    for page in pages {
        let site = Origin::plain().await;
        site.answers("/boats/1/delete", 200, &HTML, page.as_bytes());
        let gate = Gate::start().await;
        let delete = |path| gate.client().post(site.url(path)).form("csrf=a").start();
        let first = delete("/boats/1/delete");
        always(&gate, &gate.hold().await, "read").await;
        first.answer().await;
        assert!(taught(&gate).await.is_empty(), "{page}");
        let _next = delete("/boats/2/delete");
        gate.hold().await;
        assert_eq!(site.requests(), ["POST /boats/1/delete"]);
    }
}

#[tokio::test]
async fn a_posted_page_that_asks_for_the_name_passes_only_without_it() {
    let site = Origin::plain().await;
    let page = b"<form method=post><input name=name><button name=sure value=1>Yes</button></form>";
    site.answers("/boats/1/delete", 200, &HTML, page);
    let gate = Gate::start().await;
    let delete = |form| gate.client().post(site.url("/boats/1/delete")).form(form);
    let first = delete("name=").start();
    always(&gate, &gate.hold().await, "read").await;
    first.answer().await;
    delete("name=").send().await.assert_passed();
    let _named = delete("name=Dinghy").start();
    gate.hold().await;
    assert_eq!(site.requests().len(), 2);
}
