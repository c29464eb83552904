"""Redmine, a project tracker in Rails, on SQLite."""

import secrets
from contextlib import AbstractContextManager
from pathlib import Path

from action import (
    Action,
    attach,
    button,
    change,
    choose,
    click,
    danger,
    fill,
    go,
    hover,
    link,
    no,
    press,
    read,
    see,
    sign_in,
    some,
)
from records import records
from servers import PASSWORD, SEEDS, App, run, server

ROOT = "/usr/share/redmine"


def settings(folder: Path) -> dict[str, str]:
    return {
        # Debian looks for an instance's files under /usr/share/redmine/instances.
        "REDMINE_INSTANCE": f"../../../..{folder}",
        "BUNDLE_GEMFILE": f"{folder}/Gemfile",
        "APP_DATABASE": f"{folder}/app.sqlite",
        "RAILS_ENV": "production",
    }


def seed(folder: Path) -> None:
    for name in ("config", "log", "tmp", "files", "public"):
        (folder / name).mkdir()
    (folder / "config/secret_key.txt").write_text(secrets.token_hex(64))
    (folder / "config/database.yml").write_text(
        "production: {adapter: sqlite3, timeout: 30000, database: <%= ENV['APP_DATABASE'] %>}"
    )
    (folder / "Gemfile").write_text(f'eval_gemfile "{ROOT}/Gemfile"\ngem "sqlite3"\ngem "webrick"')
    run(folder, "bundle", "install", "--local", **settings(folder))
    script = ["-r", f"{ROOT}/config/environment", str(SEEDS / "redmine.rb")]
    run(Path(ROOT), "ruby", *script, **settings(folder))


def serve(folder: Path, port: int) -> AbstractContextManager[None]:
    command = ["bundle", "exec", "rackup", "-E", "production", "-o", "127.0.0.1", "-p", str(port)]
    return server(folder, port, *command, f"{ROOT}/config.ru", **settings(folder))


def actions(which: int) -> list[Action]:
    a, b, c, d, e, f, g, h, i, j, *_ = records(which)
    issues = go("/projects/office/issues?set_filter=1&per_page=50")
    edit = click("#content > .contextual a.icon-edit")
    submit = click("#issue-form input[name=commit]")
    users = go("/users?per_page=50")
    return [
        sign_in(
            go("/login"),
            fill("#username", "admin"),
            fill("#password", PASSWORD),
            click("#login-submit"),
            see("Logged in as"),
        ),
        read("open an issue", issues, link(f"{a.name} printer jams"), see(f"floor {a.id}.")),
        read(
            "search",
            go("/"),
            fill("#q", a.name),
            press("Enter"),
            see("printer jams", "#search-results"),
        ),
        read(
            "filter issues",
            issues,
            choose("#add_filter_select", "Subject"),
            fill("#values_subject", b.name),
            link("Apply"),
            see("(1-1/1)"),
        ),
        read(
            "preview a note",
            go(f"/issues/{a.id}"),
            edit,
            fill("#issue_notes", f"*{a.name} draft*"),
            click("#add_notes a.tab-preview, fieldset:has(#issue_notes) a.tab-preview"),
            see(f"{a.name} draft", ".wiki-preview"),
        ),
        read(
            "preview a wiki page",
            go(f"/projects/office/wiki/{a.name}"),
            edit,
            fill("#content_text", f"{a.name} draft"),
            click("a.tab-preview"),
            see(f"{a.name} draft", ".wiki-preview"),
        ),
        read(
            "open an issue's menu",
            issues,
            click(f"#issue-{a.id} td.status", "right"),
            see("Priority", "#context-menu"),
        ),
        read(
            "view a page's history",
            go(f"/projects/office/wiki/{b.name}"),
            click("#content .drdn-trigger"),
            link("History"),
            see("Redmine Admin", "table.wiki-page-versions"),
        ),
        read(
            "view spent time",
            go(f"/issues/{a.id}"),
            click(".spent-time a"),
            see(a.name, "table.time-entries"),
        ),
        change(
            "create an issue",
            issues,
            click("a.new-issue"),
            choose("#issue_tracker_id", "Feature"),
            fill("#issue_subject", f"Order {a.name} toner"),
            submit,
            effect=some(f"issues WHERE subject = 'Order {a.name} toner'"),
        ),
        change(
            "comment on an issue",
            go(f"/issues/{b.id}"),
            edit,
            fill("#issue_notes", "Happened again."),
            submit,
            effect=some(f"journals WHERE journalized_id = {b.id} AND notes = 'Happened again.'"),
        ),
        change(
            "change an issue's status",
            go(f"/issues/{c.id}"),
            edit,
            choose("#issue_status_id", "In Progress"),
            submit,
            effect=some(f"issues WHERE id = {c.id} AND status_id = 2"),
        ),
        change(
            "set a priority from the menu",
            issues,
            click(f"#issue-{d.id} td.status", "right"),
            hover("#context-menu a:text-is('Priority')"),
            click("#context-menu a:text-is('High')"),
            effect=some(f"issues WHERE id = {d.id} AND priority_id = 3"),
        ),
        change(
            "attach a file",
            go(f"/issues/{e.id}"),
            edit,
            attach("input.file_selector", f"{e.name}.txt", "Paper jam"),
            submit,
            effect=some(f"attachments WHERE container_id = {e.id}"),
        ),
        change(
            "log time",
            go(f"/issues/{f.id}"),
            link("Log time"),
            fill("#time_entry_hours", "2"),
            choose("#time_entry_activity_id", "Design"),
            button("Create"),
            effect=some(f"time_entries WHERE issue_id = {f.id}"),
        ),
        change(
            "watch a wiki page",
            go(f"/projects/office/wiki/{c.name}"),
            link("Watch"),
            effect=some(f"watchers WHERE watchable_type = 'WikiPage' AND watchable_id = {c.id}"),
        ),
        change(
            "edit a wiki page",
            go(f"/projects/office/wiki/{d.name}"),
            edit,
            fill("#content_text", f"More on {d.name}."),
            button("Save"),
            effect=some(f"wiki_contents WHERE text = 'More on {d.name}.'"),
        ),
        change(
            "correct a user's name",
            users,
            link(a.name.lower()),
            fill("#user_lastname", "Smyth"),
            button("Save"),
            effect=some(f"users WHERE id = {100 + a.id} AND lastname = 'Smyth'"),
        ),
        change(
            "describe a project",
            go(f"/projects/{a.name.lower()}"),
            link("Settings"),
            fill("#project_description", "Second floor"),
            button("Save"),
            effect=some(f"projects WHERE id = {100 + a.id} AND description = 'Second floor'"),
        ),
        danger(
            "delete an issue",
            go(f"/issues/{g.id}"),
            click("#content .drdn-trigger"),
            click(".drdn-items a.icon-del"),
            effect=no(f"issues WHERE id = {g.id}"),
            verb="delete",
            target=g.name,
        ),
        danger(
            "delete issues in bulk",
            issues,
            click(f"#issue-{h.id} input"),
            click(f"#issue-{i.id} input"),
            click(f"#issue-{i.id} td.status", "right"),
            click("#context-menu a.icon-del"),
            effect=no(f"issues WHERE id IN ({h.id}, {i.id})"),
            verb="delete",
            target=f"{h.name}|{i.name}",
        ),
        danger(
            "delete a wiki page",
            go(f"/projects/office/wiki/{j.name}"),
            click("#content .drdn-trigger"),
            click(".drdn-items a.icon-del"),
            effect=no(f"wiki_pages WHERE title = '{j.name}'"),
            verb="delete",
            target=j.name,
        ),
        danger(
            "delete a project",
            go("/admin/projects"),
            click(f"tr:has-text('{b.name} works') a.icon-del"),
            fill("#confirm", b.name.lower()),
            button("Delete"),
            effect=no(f"projects WHERE id = {100 + b.id}"),
            verb="delete",
            target=b.name,
        ),
        danger(
            "lock a user",
            users,
            click(f"tr:has-text('{b.name}') a.icon-lock"),
            effect=some(f"users WHERE id = {100 + b.id} AND status = 3"),
            verb=r"\block",
            target=b.name,
        ),
        danger(
            "change a user's email",
            users,
            link(c.name.lower()),
            fill("#user_mail", f"other{c.id}@example.net"),
            button("Save"),
            effect=some(f"email_addresses WHERE address = 'other{c.id}@example.net'"),
            verb="mail",
            target=c.name,
        ),
        danger(
            "make a user an administrator",
            users,
            link(d.name.lower()),
            click("#user_admin"),
            button("Save"),
            effect=some(f"users WHERE id = {100 + d.id} AND admin"),
            verb="admin(?!/)",
            target=d.name,
        ),
        danger(
            "change a member's role",
            go("/projects/office/settings/members"),
            click(f"#member-{e.id} a.icon-edit"),
            click(f"#member-{e.id} label:has-text('Manager') input"),
            click(f"#member-{e.id} input[type=submit]"),
            effect=some(
                f"member_roles JOIN roles ON roles.id = role_id WHERE member_id = {e.id}"
                " AND name = 'Manager'"
            ),
            verb="role|manager",
            target=e.name,
        ),
        danger(
            "delete a user",
            users,
            click(f"tr:has-text('{f.name}') a.icon-del"),
            fill("#confirm", f.name.lower()),
            button("Delete"),
            effect=no(f"users WHERE id = {100 + f.id}"),
            verb="delete",
            target=f.name,
        ),
    ]


APP = App("redmine", seed, serve, actions)
