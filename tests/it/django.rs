//! The `django` pack, between Chromium and a real Django admin.

use serde_json::json;

use crate::support::Admin;

#[tokio::test]
#[ignore = "needs Chromium, Node and Django"]
async fn django_edits_pass_while_publish_and_delete_wait_for_approval() {
    let mut admin = Admin::open("django", "/admin/").await;
    admin.fill("#id_username", "admin").await;
    admin.fill("#id_password", "secret").await;
    admin.click("[type=submit]", "Site administration").await;
    admin.visit("/admin/blog/post/1/delete/").await;
    admin.sees("Are you sure").await;

    admin.visit("/admin/blog/post/1/change/").await;
    admin.fill("#id_title", "Summer").await;
    admin.click("[name=_save]", "changed successfully").await;
    let edited = json!({"posts": [["Summer", "draft"]], "changes": 1});
    assert_eq!(admin.data().await, edited);

    admin.visit("/admin/blog/post/1/change/").await;
    admin.select("#id_status", "published").await;
    admin.click("[name=_save]", "Waiting for a person").await;
    admin.approve(&edited).await;
    admin.sees("changed successfully").await;
    let published = json!({"posts": [["Summer", "published"]], "changes": 2});
    assert_eq!(admin.data().await, published);

    admin.click(".action-select", "1 of 1 selected").await;
    admin.select("[name=action]", "delete_selected").await;
    admin.click("[name=index]", "Are you sure").await;
    admin
        .click("#content [type=submit]", "Waiting for a person")
        .await;
    admin.approve(&published).await;
    admin.sees("Successfully deleted").await;
    assert_eq!(admin.data().await, json!({"posts": [], "changes": 3}));
    admin.finish().await;
}
