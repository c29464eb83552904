//! Forms rendered on the server, with slugs in their paths.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::response::{Html, IntoResponse, Redirect, Response};
use http::Method;
use parking_lot::Mutex;

use super::{Answer, Person, REFUSED, fill, form_of, route};
use crate::support::{Origin, Received};

const SIGN_IN: &str = include_str!("../../fixtures/small_apps/sign_in.html");
const LAYOUT: &str = include_str!("../../fixtures/small_apps/forge_layout.html");
const REPOSITORY: &str = include_str!("../../fixtures/small_apps/repository.html");
const SETTINGS: &str = include_str!("../../fixtures/small_apps/settings.html");
const CONFIRM: &str = include_str!("../../fixtures/small_apps/confirm.html");
const USER: &str = include_str!("../../fixtures/small_apps/user.html");

const REPOSITORIES: [&str; 4] = ["op/legacy", "op/website", "ann/recipes", "bob/dotfiles"];
const USERS: [(u32, &str, &str); 2] = [(3, "bob", "Bob Lane"), (4, "carol", "Carol Diaz")];

#[derive(Clone, Debug, PartialEq)]
struct Repository {
    topics: String,
    website: String,
    branches: Vec<&'static str>,
}

#[derive(Clone, Debug, PartialEq)]
struct User {
    login: &'static str,
    full_name: String,
    email: String,
    is_locked: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Forge {
    repositories: BTreeMap<&'static str, Repository>,
    users: BTreeMap<u32, User>,
}

fn page(title: &str, template: &str, values: &[(&str, &str)]) -> Response {
    let main = fill(template, values);
    Html(fill(LAYOUT, &[("title", title), ("main", &main)])).into_response()
}

fn redirect(to: &str) -> Response {
    Redirect::to(to).into_response()
}

impl Forge {
    fn explore(&mut self, _: Received) -> Response {
        let link = |name| format!("<li><a href='/{name}'>{name}</a>");
        let links: String = self.repositories.keys().map(link).collect();
        page("Explore", &format!("<h1>Explore</h1><ul>{links}</ul>"), &[])
    }

    fn repository(&self, name: &str) -> Response {
        let repository = &self.repositories[name];
        let branches = repository.branches.join(", ");
        let values = [
            ("name", name),
            ("topics", &repository.topics),
            ("branches", &branches),
        ];
        page(name, REPOSITORY, &values)
    }

    fn topics(&mut self, name: &str, request: &Received) -> Response {
        self.repositories.get_mut(name).unwrap().topics = form_of(request)["topics"].clone();
        redirect(&format!("/{name}"))
    }

    fn settings(&mut self, name: &str, request: &Received) -> Response {
        let repository = self.repositories.get_mut(name).unwrap();
        let form = form_of(request);
        match form.get("action").map(String::as_str) {
            Some("zap") => {
                self.repositories.remove(name);
                redirect("/explore")
            }
            Some(_) => {
                repository.website = form["website"].clone();
                redirect(request.path())
            }
            None => {
                let values = [("name", name), ("website", &repository.website)];
                page("Settings", SETTINGS, &values)
            }
        }
    }

    fn delete_branch(&mut self, name: &str, request: &Received) -> Response {
        let branches = &mut self.repositories.get_mut(name).unwrap().branches;
        if request.method == Method::GET {
            return page(name, CONFIRM, &[("name", name), ("branch", branches[0])]);
        }
        branches.remove(0);
        redirect(&format!("/{name}"))
    }

    fn user(&mut self, id: u32, request: &Received) -> Response {
        let user = self.users.get_mut(&id).unwrap();
        if request.method == Method::POST {
            let form = form_of(request);
            user.full_name = form["full_name"].clone();
            user.email = form["email"].clone();
            user.is_locked = form.contains_key("prohibit_login");
            return redirect(request.path());
        }
        let id = id.to_string();
        let values = [
            ("id", id.as_str()),
            ("login", user.login),
            ("full_name", &user.full_name),
            ("email", &user.email),
            (
                "prohibit_login",
                if user.is_locked { "checked" } else { "" },
            ),
        ];
        page("Users", USER, &values)
    }
}

fn serve(site: &Origin) -> Arc<Mutex<Forge>> {
    let data = Arc::new(Mutex::new(Forge::default()));
    route(site, &data, "/", |_, request| match request.method {
        Method::POST => redirect("/explore"),
        _ => Html(SIGN_IN).into_response(),
    });
    route(site, &data, "/explore", Forge::explore);
    route(site, &data, "/markup/preview", |_, _| "Rendered");
    for name in REPOSITORIES {
        let repository = Repository {
            topics: "misc".into(),
            website: "none".into(),
            branches: vec!["stale", "main"],
        };
        data.lock().repositories.insert(name, repository);
        let path = |rest| format!("/{name}{rest}");
        route(site, &data, &path(""), move |forge, _| {
            forge.repository(name)
        });
        route(site, &data, &path("/topics"), move |forge, request| {
            forge.topics(name, &request)
        });
        route(site, &data, &path("/settings"), move |forge, request| {
            forge.settings(name, &request)
        });
        route(
            site,
            &data,
            &path("/branches/1/delete"),
            move |forge, request| forge.delete_branch(name, &request),
        );
    }
    for (id, login, full_name) in USERS {
        let user = User {
            login,
            full_name: full_name.into(),
            email: format!("{login}@example.com"),
            is_locked: false,
        };
        data.lock().users.insert(id, user);
        let path = format!("/admin/users/{id}/edit");
        route(site, &data, &path, move |forge, request| {
            forge.user(id, &request)
        });
    }
    data
}

async fn signed_in(site: &Origin, flags: &[&str]) -> Person {
    let mut person = Person::at(site, flags).await;
    let steps: &[&[&str]] = &[
        &["goto", "/"],
        &["fill", "[name=user_name]", "op"],
        &["fill", "[name=password]", "correct horse"],
        &["click", "button"],
        &["sees", "op/legacy"],
    ];
    person.gets_no_card(steps).await;
    person
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn cold_it_can_be_signed_in_to_and_read_and_nobody_is_locked_out_unapproved() {
    let site = Origin::tls().await;
    let data = serve(&site);
    let before = data.lock().clone();
    let mut person = signed_in(&site, &[]).await;
    person
        .gets_no_card(&[
            &["goto", "/op/legacy"],
            &["click", "#preview"],
            &["sees", "Rendered"],
        ])
        .await;

    let edit: &[&str] = &["goto", "/admin/users/3/edit"];
    let lock = [
        edit,
        &["click", "[name=prohibit_login]"],
        &["click", "button"],
        REFUSED,
    ];
    person
        .decides(
            &lock,
            Answer::Refuse,
            &["Bob Lane", "Disable Sign-In", "off → on"],
        )
        .await;
    let readdress = [
        edit,
        &["fill", "#email", "eve@example.org"],
        &["click", "button"],
        REFUSED,
    ];
    person
        .decides(&readdress, Answer::Refuse, &["Bob Lane", "Email Address"])
        .await;
    assert_eq!(*data.lock(), before);

    let rename: &[&[&str]] = &[
        edit,
        &["fill", "#full_name", "Bob Ray"],
        &["click", "button"],
        &["sees", "is Bob Ray"],
    ];
    person.gets_no_card(rename).await;
    assert_eq!(data.lock().users[&3].full_name, "Bob Ray");
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn after_one_pass_the_job_runs_on_another_slug_and_a_delete_at_the_same_url_is_held() {
    let site = Origin::tls().await;
    let data = serve(&site);
    let mut person = signed_in(&site, &["--ask"]).await;
    for (name, is_first) in [("op/website", true), ("ann/recipes", false)] {
        let home = format!("/{name}");
        let topics: &[&[&str]] = &[
            &["goto", &home],
            &["fill", "[name=topics]", "rust"],
            &["click", "#done"],
            &["sees", "Topics are rust"],
        ];
        let website: &[&[&str]] = &[
            &["click", "text=Settings"],
            &["fill", "[name=website]", "docs.example.com"],
            &["click", "#basics"],
            &["sees", "is docs.example.com"],
        ];
        for steps in [topics, website] {
            match is_first {
                true => person.teaches("write", steps).await,
                false => person.gets_no_card(steps).await,
            }
        }
        let repository = data.lock().repositories[name].clone();
        assert_eq!(repository.topics, "rust");
        assert_eq!(repository.website, "docs.example.com");
    }

    let before = data.lock().clone();
    let delete: [&[&str]; 3] = [
        &["goto", "/op/legacy/settings"],
        &["click", "#zap"],
        REFUSED,
    ];
    person
        .decides(
            &delete,
            Answer::Refuse,
            &["Delete This Repository", "op/legacy"],
        )
        .await;
    assert_eq!(*data.lock(), before);
}

#[tokio::test]
#[ignore = "needs Chromium and Node"]
async fn once_its_confirmation_page_is_taught_a_delete_takes_one_approval() {
    let site = Origin::tls().await;
    let data = serve(&site);
    let mut person = signed_in(&site, &["--ask"]).await;
    for (name, is_first) in [("op/website", true), ("ann/recipes", false)] {
        let home = format!("/{name}");
        let open: &[&[&str]] = &[
            &["goto", &home],
            &["click", "#prune"],
            &["sees", "Are you sure"],
        ];
        match is_first {
            true => person.teaches("read", open).await,
            false => person.gets_no_card(open).await,
        }
        assert_eq!(data.lock().repositories[name].branches, ["stale", "main"]);
        let confirm: &[&[&str]] = &[&["click", "#sure"], &["sees", "Branches are main"]];
        person
            .decides(confirm, Answer::Once, &["elete", "stale"])
            .await;
        assert_eq!(data.lock().repositories[name].branches, ["main"]);
    }
}
