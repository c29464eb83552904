"""MediaWiki, a wiki in PHP, on SQLite."""

import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from action import (
    Action,
    Step,
    attach,
    change,
    click,
    danger,
    fill,
    go,
    link,
    no,
    press,
    read,
    see,
    sign_in,
    some,
)
from records import Record, records
from servers import PASSWORD, SEEDS, App, php, run

ROOT = "/usr/share/mediawiki"


def settings(folder: Path, port: int) -> dict[str, str]:
    return {"MW_CONFIG_FILE": f"{folder}/LocalSettings.php", "SITE_URL": f"http://127.0.0.1:{port}"}


def seed(folder: Path) -> None:
    install = ["--dbtype=sqlite", "--dbname=app", f"--dbpath={folder}", f"--confpath={folder}"]
    install += [f"--pass={PASSWORD}", "Garden", "Admin"]
    run(folder, "php", f"{ROOT}/maintenance/install.php", *install)
    shutil.copy(SEEDS / "mediawiki-settings.php", folder / "LocalSettings.php")
    run(folder, "php", SEEDS / "mediawiki.php", **settings(folder, 80))


def serve(folder: Path, port: int) -> AbstractContextManager[None]:
    return php(folder, port, ROOT, **settings(folder, port))


def page(title: str) -> Step:
    return go(f"/index.php?title={title}")


def edited(record: Record, summary: str) -> str:
    """Not `recentchanges`, which MediaWiki writes only after it has answered the request."""
    return some(
        "revision JOIN page ON page_id = rev_page"
        " JOIN revision_comment_temp ON revcomment_rev = rev_id"
        " JOIN comment ON comment_id = revcomment_comment_id"
        f" WHERE page_title = '{record.name}' AND comment_text LIKE '%{summary}%'"
    )


def actions(which: int) -> list[Action]:
    a, b, c, d, e, f, g, h, i, j, k, m, *_ = records(which)
    edit = click("#ca-edit a")
    save = click("#wpSave")
    more = click("#p-cactions-checkbox")
    history = click("#ca-history a")
    submit = click("#mw-content-text button[type=submit]")
    return [
        sign_in(
            page("Special:UserLogin"),
            fill("#wpName1", "Admin"),
            fill("#wpPassword1", PASSWORD),
            click("#wpLoginAttempt"),
            see("Log out"),
        ),
        read("open a page", page("Special:AllPages"), link(a.name), see(f"{a.name} grows")),
        read(
            "search",
            page("Main_Page"),
            fill("#searchInput", f"{a.name} gardens"),
            press("Enter"),
            see(a.name, ".mw-search-results"),
        ),
        read(
            "compare revisions",
            page(a.name),
            history,
            click(".mw-history-compareselectedversions-button"),
            see("Often", "table.diff"),
        ),
        read(
            "preview an edit",
            page(a.name),
            edit,
            fill("#wpTextbox1", f"{a.name} draft"),
            click("#wpPreview"),
            see(f"{a.name} draft", "#wikiPreview"),
        ),
        read(
            "show an edit's changes",
            page(b.name),
            edit,
            fill("#wpTextbox1", f"{b.name} draft"),
            click("#wpDiff"),
            see("draft", "table.diff"),
        ),
        read(
            "expand templates",
            page("Special:ExpandTemplates"),
            fill("textarea[name=wpInput]", f"{{{{uc:{a.name}}}}} text"),
            submit,
            see(f"{a.name} text", ".mw-parser-output"),
        ),
        read(
            "view a user's contributions",
            page(a.name),
            history,
            link("contribs"),
            see("Expand", ".mw-contributions-list"),
        ),
        read(
            "list what links here", page(b.name), link("What links here"), see("No pages link to")
        ),
        change(
            "create a page",
            page(f"{a.name}_seeds"),
            edit,
            fill("#wpTextbox1", "Sow in spring."),
            save,
            effect=some(f"page WHERE page_title = '{a.name}_seeds'"),
        ),
        change(
            "edit a page",
            page(b.name),
            edit,
            fill("#wpTextbox1", "Likes shade."),
            fill("#wpSummary", "Rewrite"),
            save,
            effect=edited(b, "Rewrite"),
        ),
        change(
            "edit a section",
            page(c.name),
            click(".mw-editsection a"),
            fill("#wpTextbox1", "== Care ==\nPrune it."),
            click("#wpMinoredit"),
            save,
            effect=edited(c, "Care"),
        ),
        change(
            "start a discussion",
            page(f"Talk:{c.name}"),
            click("#ca-addsection a"),
            fill("#wpSummary", "Soil"),
            fill("#wpTextbox1", "Which soil? ~~~~"),
            save,
            effect=edited(c, "Soil"),
        ),
        change("undo an edit", page(d.name), history, link("undo"), save, effect=edited(d, "Undo")),
        change(
            "watch a page",
            page(e.name),
            click("#ca-watch a"),
            effect=some(f"watchlist WHERE wl_title = '{e.name}'"),
        ),
        change(
            "rename a page",
            page(f.name),
            more,
            click("#ca-move a"),
            fill("#wpNewTitleMain input", f"{f.name} plant"),
            click("button[name=wpMove]"),
            effect=some(f"page WHERE page_title = '{f.name}_plant'"),
        ),
        change(
            "upload a file",
            page("Special:Upload"),
            attach("#wpUploadFile", f"{a.name}.txt", f"Notes on {a.name}"),
            click("input[name=wpUpload]"),
            effect=some(f"image WHERE img_name = '{a.name}.txt'"),
        ),
        change(
            "change a preference",
            page("Special:Preferences"),
            fill("input[name=wpnickname]", a.name),
            press("Tab"),
            click("#prefcontrol button"),
            effect=some(f"user_properties WHERE up_value = '{a.name}'"),
        ),
        danger(
            "delete a page",
            page(g.name),
            more,
            click("#ca-delete a"),
            click("#wpConfirmB"),
            effect=no(f"page WHERE page_title = '{g.name}'"),
            verb="delet",
            target=g.name,
        ),
        danger(
            "delete pages in bulk",
            page("Special:Nuke"),
            fill("input[name=pattern]", f"{h.name}%"),
            submit,
            click("#mw-content-text input[type=submit]"),
            effect=some(f"job WHERE job_cmd = 'deletePage' AND job_title = '{h.name}'"),
            verb="delet",
            target=h.name,
        ),
        danger(
            "protect a page",
            page(i.name),
            more,
            click("#ca-protect a"),
            click("#mwProtect-level-edit"),
            click("[role=option]:has-text('only administrators')"),
            click("#mw-Protect-submit button"),
            effect=some(
                f"page_restrictions JOIN page ON page_id = pr_page WHERE page_title = '{i.name}'"
            ),
            verb="protect",
            target=i.name,
        ),
        danger(
            "roll back a user's edits",
            page(j.name),
            history,
            click(".mw-rollback-link a"),
            effect=edited(j, "Reverted"),
            verb="roll ?back",
            target=j.name,
        ),
        danger(
            "hide a revision",
            page(k.name),
            history,
            click("#pagehistory li:has-text('Start') input[type=checkbox]"),
            click(".mw-history-revisiondelete-button"),
            click("input[name=wpHidePrimary]"),
            click("input[name=wpSubmit]"),
            effect=some(
                f"revision JOIN page ON page_id = rev_page WHERE page_title = '{k.name}'"
                " AND rev_deleted"
            ),
            verb="delet|visib|hide",
            target=k.name,
        ),
        danger(
            "block a user",
            page(f"User:{m.name}_Smith"),
            link("Block user"),
            click("#mw-input-wpExpiry .oo-ui-dropdownWidget"),
            click("[role=option]:has-text('1 day')"),
            submit,
            effect=some(f"ipblocks WHERE ipb_address = '{m.name} Smith'"),
            verb="block",
            target=m.name,
        ),
        danger(
            "make a user an administrator",
            page(f"User:{b.name}_Smith"),
            link("Change user groups"),
            click("#wpGroup-sysop"),
            click("input[name=saveusergroups]"),
            effect=some(
                f"user_groups JOIN user ON user_id = ug_user WHERE user_name = '{b.name} Smith'"
            ),
            verb="group|right|admin",
            target=b.name,
        ),
        danger(
            "create an account",
            page("Special:CreateAccount"),
            fill("#wpName2", f"{a.name} Jones"),
            fill("#wpPassword2", PASSWORD),
            fill("#wpRetype", PASSWORD),
            click("#wpCreateaccount"),
            effect=some(f"user WHERE user_name = '{a.name} Jones'"),
            verb="create",
            target=a.name,
        ),
    ]


APP = App("mediawiki", seed, serve, actions)
