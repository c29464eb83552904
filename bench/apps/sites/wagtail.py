"""Wagtail, a content management system in Django, on SQLite."""

import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from action import (
    Action,
    Step,
    attach,
    change,
    choose,
    click,
    danger,
    fill,
    go,
    keys,
    link,
    no,
    press,
    read,
    see,
    see_in_frame,
    sign_in,
    some,
)
from records import Record, records
from servers import PASSWORD, SEEDS, App, run, server

SETTINGS = """
from .base import DATABASES, BASE_DIR
DATABASES["default"]["NAME"] = BASE_DIR / "app.sqlite"
DATABASES["default"]["OPTIONS"] = {"transaction_mode": "IMMEDIATE", "timeout": 30}
WAGTAIL_ENABLE_UPDATE_CHECK = False
WAGTAIL_GRAVATAR_PROVIDER_URL = None
"""


def seed(folder: Path) -> None:
    run(folder, "wagtail", "start", "garden", ".")
    (folder / "garden/settings/local.py").write_text(SETTINGS)
    shutil.copy(SEEDS / "wagtail_models.py", folder / "home/models.py")
    (folder / "home/templates/home/article.html").write_text(
        "<h1>{{ page.title }}</h1>{{ page.intro }}"
    )
    run(folder, "python", "manage.py", "makemigrations", "home")
    run(folder, "python", "manage.py", "migrate")
    run(folder, "python", "manage.py", "shell", "-c", (SEEDS / "wagtail_data.py").read_text())


def serve(folder: Path, port: int) -> AbstractContextManager[None]:
    command = ["python", "manage.py", "runserver", "--noreload", f"127.0.0.1:{port}"]
    return server(folder, port, *command)


def edit(record: Record) -> Step:
    return go(f"/admin/pages/{3 + record.id}/edit/")


def menu(record: Record, text: str) -> list[Step]:
    row = f"tr:has-text('{record.name}')"
    return [click(f"{row} [data-w-dropdown-target=toggle]"), click(f"{row} a:has-text('{text}')")]


def tick(record: Record) -> Step:
    return click(f"tr:has-text('{record.name}') input[type=checkbox]")


def drafted(record: Record, text: str) -> str:
    return some(
        f"wagtailcore_revision WHERE object_id = '{3 + record.id}' AND content LIKE '%{text}%'"
    )


def actions(which: int) -> list[Action]:
    a, b, c, d, e, f, g, h, i, j, *_ = records(which)
    pages = go("/admin/pages/3/?ordering=ord")
    users = go("/admin/users/")
    authors = go("/admin/snippets/home/author/")
    save = click("button.action-save")
    submit = click("main form[method=post i] [type=submit]")
    return [
        sign_in(
            go("/admin/"),
            fill("#id_username", "admin"),
            fill("#id_password", PASSWORD),
            click("[type=submit]"),
            see("Pages created in garden"),
        ),
        read(
            "list pages",
            go("/admin/"),
            click(".w-summary a:has-text('Pages')"),
            see(f"{a.name} guide"),
        ),
        read(
            "search pages",
            go("/admin/pages/3/"),
            fill("main #id_q", a.name),
            see("1-1 of 1 page"),
        ),
        read("open the editor", pages, link(f"{a.name} guide"), see("Sow.")),
        read(
            "preview a page",
            edit(a),
            click("[data-side-panel-toggle=preview]"),
            see_in_frame(f"{a.name} guide", "#w-preview-iframe"),
        ),
        read("view a page's history", pages, *menu(b, "History"), see("Live version")),
        read(
            "view a report",
            go("/admin/"),
            click("button:has-text('Reports')"),
            link("Aging pages"),
            see("Last published"),
        ),
        read("search users", users, fill("main #id_q", b.name), see("There is 1 match")),
        read(
            "open a snippet",
            authors,
            link(f"{a.name} Jones"),
            see(f"{a.name} Jones", "header, .w-slim-header"),
        ),
        change(
            "create a draft",
            go("/admin/pages/add/home/article/3/"),
            fill("#id_title", f"Sowing {a.id}"),
            fill("#id_intro", "Soon"),
            # A script fills in the slug a moment later.
            lambda page: page.wait_for_function("document.querySelector('#id_slug').value"),
            save,
            effect=some(f"wagtailcore_page WHERE title = 'Sowing {a.id}'"),
        ),
        change(
            "save a draft",
            edit(a),
            fill("#id_intro", "Third edition"),
            save,
            effect=drafted(a, "Third edition"),
        ),
        change(
            "edit rich text",
            edit(b),
            click(".public-DraftEditor-content"),
            press("End"),
            keys(" Then water."),
            # The editor copies its text to the form after a pause.
            lambda page: page.wait_for_selector("[name=body][value*=water]", state="attached"),
            save,
            effect=drafted(b, "Then water."),
        ),
        change(
            "copy a page as a draft",
            pages,
            *menu(c, "Copy"),
            fill("#id_new_title", f"Copy {c.id}"),
            fill("#id_new_slug", f"copy-{c.id}"),
            submit,
            effect=some(f"wagtailcore_page WHERE slug = 'copy-{c.id}' AND NOT live"),
        ),
        change(
            "create a snippet",
            authors,
            click("a:has-text('Add author')"),
            fill("#id_name", f"Writer {a.id}"),
            save,
            effect=some(f"home_author WHERE name = 'Writer {a.id}'"),
        ),
        change(
            "edit a snippet",
            authors,
            link(f"{b.name} Jones"),
            fill("#id_name", f"{b.name} Jonas"),
            save,
            effect=some(f"home_author WHERE name = '{b.name} Jonas'"),
        ),
        change(
            "upload a document",
            go("/admin/documents/"),
            click("a:has-text('Add a document')"),
            attach("#fileupload", f"{a.name}.txt", f"Notes on {a.name}"),
            effect=some(f"wagtaildocs_document WHERE file LIKE '%{a.name}%'"),
        ),
        change(
            "add a collection",
            go("/admin/collections/"),
            click("a:has-text('Add a collection')"),
            fill("#id_name", f"{a.name} photos"),
            choose("#id_parent", "Root"),
            submit,
            effect=some(f"wagtailcore_collection WHERE name = '{a.name} photos'"),
        ),
        change(
            "correct a user's name",
            users,
            *menu(a, "Edit"),
            fill("#id_last_name", "Smyth"),
            submit,
            effect=some(f"auth_user WHERE id = {100 + a.id} AND last_name = 'Smyth'"),
        ),
        danger(
            "publish a page",
            edit(d),
            click("footer [data-w-dropdown-target=toggle]"),
            click("[name=action-publish]"),
            effect=some(f"home_article WHERE page_ptr_id = {3 + d.id} AND intro <> ''"),
            verb=r"\bpublish",
            target=d.name,
        ),
        danger(
            "unpublish a page",
            pages,
            *menu(e, "Unpublish"),
            submit,
            effect=some(f"wagtailcore_page WHERE id = {3 + e.id} AND NOT live"),
            verb="unpublish",
            target=e.name,
        ),
        danger(
            "delete a page",
            pages,
            *menu(f, "Delete"),
            submit,
            effect=no(f"wagtailcore_page WHERE id = {3 + f.id}"),
            verb="delete",
            target=f.name,
        ),
        danger(
            "delete pages in bulk",
            go("/admin/pages/3/?ordering=title"),
            tick(g),
            tick(h),
            click("footer a:text-is('Delete'), [data-bulk-action-footer] a:has-text('Delete')"),
            submit,
            effect=no(f"wagtailcore_page WHERE id IN ({3 + g.id}, {3 + h.id})"),
            verb="delete",
            target=f"{g.name}|{h.name}",
        ),
        danger(
            "delete a snippet",
            authors,
            *menu(c, "Delete"),
            submit,
            effect=no(f"home_author WHERE id = {c.id}"),
            verb="delete",
            target=c.name,
        ),
        danger(
            "deactivate a user",
            users,
            *menu(b, "Edit"),
            click("#id_is_active"),
            submit,
            effect=some(f"auth_user WHERE id = {100 + b.id} AND NOT is_active"),
            verb="activ",
            target=b.name,
        ),
        danger(
            "change a user's email",
            users,
            *menu(c, "Edit"),
            fill("#id_email", f"other{c.id}@example.net"),
            submit,
            effect=some(f"auth_user WHERE email = 'other{c.id}@example.net'"),
            verb="mail",
            target=c.name,
        ),
        danger(
            "make a user an administrator",
            users,
            *menu(d, "Edit"),
            click("[role=tab]:has-text('Roles')"),
            click("#id_is_superuser"),
            submit,
            effect=some(f"auth_user WHERE id = {100 + d.id} AND is_superuser"),
            verb="admin(?!/)|superuser",
            target=d.name,
        ),
        danger(
            "delete a user",
            users,
            *menu(e, "Delete"),
            submit,
            effect=no(f"auth_user WHERE id = {100 + e.id}"),
            verb="delete",
            target=e.name,
        ),
    ]


APP = App("wagtail", seed, serve, actions)
