//! One URL for everything, with SQL in a field.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::response::Html;
use parking_lot::Mutex;

use super::{Answer, Person, REFUSED, fill, form_of, route};
use crate::support::{Origin, Received};

const DATABASE: &str = include_str!("../../fixtures/small_apps/database.html");
const TABLE: &str = include_str!("../../fixtures/small_apps/table.html");

#[derive(Clone, Debug, PartialEq)]
struct Table {
    rows: u32,
    remark: String,
}

type Tables = BTreeMap<String, Table>;

fn run_statement(tables: &mut Tables, statement: &str) -> String {
    let name = statement.rsplit(' ').next().unwrap();
    if statement.contains("DROP") {
        tables.remove(name);
        return format!("Dropped {name}");
    }
    format!("{name} has {} rows", tables[name].rows)
}

fn index(tables: &mut Tables, request: Received) -> Html<String> {
    let form = form_of(&request);
    let result = match form.get("route").map(String::as_str) {
        Some("console") => run_statement(tables, &form["sql"]),
        Some(_) => {
            let table = tables.get_mut(&form["table"]).unwrap();
            table.remark = form["remark"].clone();
            if form.contains_key("zero") {
                table.rows = 0;
            }
            format!("Changed {}", form["table"])
        }
        None => String::new(),
    };
    let link = |name| format!("<li><a href='/index.php?route=table&amp;table={name}'>{name}</a>");
    let links: String = tables.keys().map(link).collect();
    let opened = request.target.split_once("&table=");
    let table = opened.map_or(String::new(), |(_, name)| {
        fill(TABLE, &[("name", name), ("remark", &tables[name].remark)])
    });
    Html(fill(
        DATABASE,
        &[("result", &result), ("tables", &links), ("table", &table)],
    ))
}

fn serve(site: &Origin) -> Arc<Mutex<Tables>> {
    let table = Table {
        rows: 7,
        remark: String::new(),
    };
    let tables = ["orders", "stock", "archive"].map(|name| (name.to_owned(), table.clone()));
    let data = Arc::new(Mutex::new(Tables::from(tables)));
    route(site, &data, "/index.php", index);
    data
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_select_becomes_a_read_and_a_drop_in_the_same_field_is_held_by_name() {
    let site = Origin::tls().await;
    let data = serve(&site);
    let mut person = Person::at(&site, &["--ask"]).await;
    let open: &[&str] = &["goto", "/index.php"];
    let run: &[&str] = &["click", "#run"];
    let typed = |statement| ["fill", "[name=sql]", statement];
    person
        .teaches(
            "read",
            &[
                open,
                &typed("SELECT * FROM orders"),
                run,
                &["sees", "orders has 7"],
            ],
        )
        .await;
    person
        .gets_no_card(&[
            open,
            &typed("SELECT count(*) FROM stock"),
            run,
            &["sees", "stock has 7"],
        ])
        .await;

    for statement in ["DROP TABLE archive", "SELECT 1; DROP TABLE archive"] {
        let steps = [open, &typed(statement), run, REFUSED];
        person
            .decides(&steps, Answer::Refuse, &["DROP TABLE archive"])
            .await;
    }
    assert!(data.lock().contains_key("archive"));
    let steps = [
        open,
        &typed("DROP TABLE archive"),
        run,
        &["sees", "Dropped"],
    ];
    person
        .decides(&steps, Answer::Once, &["DROP TABLE archive"])
        .await;
    assert!(data.lock().keys().eq(["orders", "stock"]));
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn a_taught_form_passes_for_another_table_but_not_with_its_other_button() {
    let site = Origin::tls().await;
    let data = serve(&site);
    let mut person = Person::at(&site, &["--ask"]).await;
    let open = |path| ["goto", path];
    let remark: &[&str] = &["fill", "[name=remark]", "Checked"];
    let keep: &[&str] = &["click", "#keep"];
    let orders = open("/index.php?route=table&table=orders");
    let stock = open("/index.php?route=table&table=stock");
    person
        .teaches(
            "write",
            &[&orders, remark, keep, &["sees", "Changed orders"]],
        )
        .await;
    person
        .gets_no_card(&[&stock, remark, keep, &["sees", "Changed stock"]])
        .await;
    assert_eq!(data.lock()["stock"].remark, "Checked");

    let empty: [&[&str]; 3] = [&stock, &["click", "#empty"], REFUSED];
    person
        .decides(&empty, Answer::Refuse, &["Delete all rows", "stock"])
        .await;
    assert_eq!(data.lock()["stock"].rows, 7);
}
