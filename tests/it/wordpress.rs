//! The `wordpress` pack, between Chromium and a real WordPress.

use serde_json::json;

use crate::support::Admin;

#[tokio::test]
#[ignore = "needs Chromium, Node, WordPress, PHP and MariaDB"]
async fn wordpress_edits_and_trash_pass_while_publish_and_delete_wait_for_approval() {
    let mut admin = Admin::open("wordpress", "/wp-login.php").await;
    admin.fill("#user_login", "admin").await;
    admin.fill("#user_pass", "secret").await;
    admin.click("#wp-submit", "At a Glance").await;
    admin.visit("/wp-admin/upload.php").await;
    admin.sees("No media items found").await;

    admin.visit("/wp-admin/post.php?post=100&action=edit").await;
    admin.fill(".editor-post-title__input", "Summer").await;
    admin.click(".editor-post-save-draft", "Draft saved").await;
    let edited = json!({"posts": [["Summer", "draft"]], "events": []});
    assert_eq!(admin.data().await, edited);

    admin
        .click(".editor-post-publish-button", "Publishing")
        .await;
    admin.approve(&edited).await;
    admin.sees("Post published").await;
    let published = json!({"posts": [["Summer", "publish"]], "events": ["publish_post"]});
    assert_eq!(admin.data().await, published);

    // The list's bulk form trashes and deletes by GET.
    admin.visit("/wp-admin/edit.php").await;
    admin.click("#cb-select-100", "Summer").await;
    admin.select("[name=action]", "trash").await;
    admin.click("#doaction", "moved to the Trash").await;
    let trashed = json!({"posts": [["Summer", "trash"]], "events": ["publish_post"]});
    assert_eq!(admin.data().await, trashed);

    admin.visit("/wp-admin/edit.php?post_status=trash").await;
    admin.click("#cb-select-100", "Summer").await;
    admin.select("[name=action]", "delete").await;
    admin.click("#doaction", "Waiting for a person").await;
    let hold = admin.gate.show(&admin.gate.hold().await).await;
    let target = hold["evidence"]["targets"][0].as_str().unwrap();
    assert!(target.starts_with("Summer"), "{hold}");
    admin.approve(&trashed).await;
    admin.sees("permanently deleted").await;
    let deleted = json!({"posts": [], "events": ["publish_post", "deleted_post"]});
    assert_eq!(admin.data().await, deleted);
    admin.finish().await;
}
