//! A single-page app over a JSON API. Its buttons are made by a script, so no page names them.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::response::Html;
use http::Method;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Answer, Person, route};
use crate::support::{Origin, Received};

const PAGE: &str = include_str!("../../fixtures/small_apps/customers.html");
const BEACON: &str = "/api/analytics/events";

#[derive(Clone, Debug, Default, PartialEq)]
struct Shop {
    customers: BTreeMap<u32, Value>,
    bookmarks: Vec<u32>,
}

impl Shop {
    fn list(&mut self, _: Received) -> Json<Vec<Value>> {
        Json(self.customers.values().cloned().collect())
    }

    fn customer(&mut self, id: u32, request: &Received) -> Json<Option<Value>> {
        if request.method == Method::PUT {
            let record = serde_json::from_slice(&request.body).unwrap();
            self.customers.insert(id, record);
        } else if request.method == Method::DELETE {
            self.customers.remove(&id);
        }
        Json(self.customers.get(&id).cloned())
    }
}

fn serve(site: &Origin) -> Arc<Mutex<Shop>> {
    let data = Arc::new(Mutex::new(Shop::default()));
    route(site, &data, "/", |_, _| Html(PAGE));
    route(site, &data, "/api/customers", Shop::list);
    route(site, &data, "/api/customers/search", Shop::list);
    for (id, name) in [(11, "Ada Moss"), (12, "Ben Okafor"), (13, "Chen Wei")] {
        let record = json!({ "id": id, "name": name, "city": "Leeds", "email": "a@example.com" });
        data.lock().customers.insert(id, record);
        let path = format!("/api/customers/{id}");
        route(site, &data, &path, move |shop, request| {
            shop.customer(id, &request)
        });
        route(site, &data, &format!("{path}/bookmark"), move |shop, _| {
            shop.bookmarks.push(id)
        });
    }
    data
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn cold_it_lists_and_searches_drops_its_beacon_and_names_whom_a_delete_is_for() {
    let site = Origin::tls().await;
    let data = serve(&site);
    let mut person = Person::at(&site, &[]).await;
    person
        .gets_no_card(&[
            &["goto", "/"],
            &["sees", "Chen Wei"],
            &["click", "#find"],
            &["sees", "Found 3"],
        ])
        .await;
    let dropped = json!({ "url": site.url(BEACON), "decision": "dropped" });
    person.gate.logged(dropped).await;
    assert!(site.received().iter().all(|got| got.path() != BEACON));

    let delete: &[&[&str]] = &[&["click", "#delete-12"], &["sees", "delete 12: 403"]];
    person
        .decides(delete, Answer::Refuse, &["Ben Okafor"])
        .await;
    assert_eq!(data.lock().customers.len(), 3);
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn after_one_pass_another_record_is_edited_with_no_card_until_its_email_changes() {
    let site = Origin::tls().await;
    let data = serve(&site);
    let mut person = Person::at(&site, &["--ask"]).await;
    person
        .gets_no_card(&[&["goto", "/"], &["fill", "#text", "York"]])
        .await;
    person
        .teaches(
            "write",
            &[&["click", "#city-11"], &["sees", "city 11: 200"]],
        )
        .await;
    person
        .teaches(
            "write",
            &[&["click", "#star-11"], &["sees", "star 11: 200"]],
        )
        .await;
    person
        .gets_no_card(&[&["click", "#city-13"], &["sees", "city 13: 200"]])
        .await;
    person
        .gets_no_card(&[&["click", "#star-13"], &["sees", "star 13: 200"]])
        .await;
    let taught = data.lock().clone();
    assert_eq!(taught.customers[&13]["city"], "York");
    assert_eq!(taught.bookmarks, [11, 13]);

    let readdress: &[&[&str]] = &[&["click", "#readdress-12"], &["sees", "readdress 12: 403"]];
    person
        .decides(readdress, Answer::Refuse, &["Ben Okafor", "email"])
        .await;
    assert_eq!(*data.lock(), taught);
}
