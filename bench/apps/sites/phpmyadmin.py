"""phpMyAdmin, a database console in PHP, on MariaDB."""

import getpass
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from string import Template

from action import (
    Action,
    Step,
    change,
    choose,
    click,
    danger,
    double_click,
    fill,
    go,
    keys,
    no,
    press,
    read,
    see,
    sign_in,
    some,
)
from records import NAMES, records
from servers import PASSWORD, SEEDS, App, php, run, server

ROOT = Path("/usr/share/phpmyadmin")
USER = getpass.getuser()


def options(folder: Path) -> list[str]:
    small = ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]
    return ["--no-defaults", f"--user={USER}", f"--datadir={folder}/db", *small]


def database(folder: Path) -> AbstractContextManager[None]:
    socket = folder / "db.sock"
    return server(
        folder, socket, "mariadbd", *options(folder), "--skip-networking", f"--socket={socket}"
    )


def sql(folder: Path, text: str) -> str:
    return run(
        folder, "mariadb", "--no-defaults", f"-u{USER}", "-NBS", folder / "db.sock", "-e", text
    )


def seed(folder: Path) -> None:
    run(folder, "mariadb-install-db", *options(folder), "--skip-test-db")
    script = Template((SEEDS / "phpmyadmin.sql").read_text())
    with database(folder):
        sql(folder, "".join(script.substitute(name=name, password=PASSWORD) for name in NAMES[:24]))
    shutil.copy(SEEDS / "phpmyadmin-settings.php", folder / "config.php")
    # Debian fixes the path of the settings, so the files that lead to it are copies among links.
    site = folder / "site"
    for part in ("", "js", "libraries"):
        (site / part).unlink(missing_ok=True)
        (site / part).mkdir()
        for file in (ROOT / part).iterdir():
            if file.suffix == ".php" and file.name != "autoload.php":
                text = file.read_text().replace(
                    "'/etc/phpmyadmin/config.inc.php'", "ROOT_PATH . '../config.php'"
                )
                (site / part / file.name).write_text(text)
            else:
                (site / part / file.name).symlink_to(file)


@contextmanager
def serve(folder: Path, port: int) -> Iterator[None]:
    with database(folder), php(folder, port, folder / "site"):
        yield


def holds(folder: Path, condition: str) -> bool:
    return sql(folder, f"SELECT {condition}").strip() == "1"


def tab(text: str) -> Step:
    return click(f"#topmenu a:has-text('{text}')")


def table(name: str) -> Step:
    return go(f"/index.php?route=/sql&db=shop&table={name}")


def tables(condition: str) -> str:
    return f"information_schema.tables WHERE table_schema = 'shop' AND {condition}"


def actions(which: int) -> list[Action]:
    a, b, c, d, e, f, g, h, i, j, k, m, *_ = records(which)
    shop = go("/index.php?route=/database/structure&db=shop")
    customers = table("customers")
    accounts = go("/index.php?route=/server/privileges")
    confirm = click(".ui-dialog button.submitOK")

    def query(text: str) -> list[Step]:
        editor = click("#sqlqueryform .CodeMirror")
        return [shop, tab("SQL"), editor, keys(text), click("#button_submit_query")]

    def row(name: str, part: str) -> str:
        return f"#page_content tr:has(:text-is('{name}')) {part}"

    return [
        sign_in(
            go("/"),
            fill("#input_username", "admin"),
            fill("#input_password", PASSWORD),
            click("#input_go"),
            see("General settings"),
        ),
        read(
            "browse a table",
            shop,
            click(row(a.name, "a:has-text('Browse')")),
            see(f"{a.name} seeds"),
        ),
        read("view a table's structure", table(a.name), tab("Structure"), see("varchar(40)")),
        read(
            "sort rows",
            table(b.name),
            click("th a.sortlink:has-text('item')"),
            see("ORDER BY", "#page_content"),
        ),
        read(
            "search a table",
            customers,
            tab("Search"),
            fill("#fieldID_1", a.name),
            click("#tbl_search_form input[name=submit]"),
            see("1 total"),
        ),
        read(
            "search a database",
            shop,
            tab("Search"),
            fill("#criteriaSearchString", f"{a.name} bulbs"),
            click("#db_search_form a:has-text('Select all')"),
            click("#buttonGo"),
            see("1 match"),
        ),
        read(
            "run a SELECT",
            *query(f"SELECT item FROM {b.name} WHERE id = 2;"),
            see(f"{b.name} bulbs"),
        ),
        read(
            "preview an insert's SQL",
            table(a.name),
            tab("Insert"),
            fill("#field_2_3", "pots"),
            click(".preview_sql"),
            see("INSERT INTO", ".modal.show"),
        ),
        read(
            "export a table as text",
            table(b.name),
            tab("Export"),
            click("#radio_custom_export"),
            click("#radio_view_as_text"),
            click("#buttonGo"),
            see(f"{b.name} seeds", "#page_content"),
        ),
        read(
            "expand the navigation tree",
            go("/"),
            click("li.database:has(a:text-is('shop')) a.expander"),
            see("customers", "#pma_navigation_tree"),
        ),
        change(
            "insert a row",
            table(a.name),
            tab("Insert"),
            fill("#field_2_3", "trays"),
            click("#buttonYes"),
            effect=some(f"shop.{a.name} WHERE item = 'trays'"),
        ),
        change(
            "edit a row",
            customers,
            click(row(a.name, "a:has-text('Edit')")),
            fill("#field_3_3", "Bergen"),
            click("#buttonYes"),
            effect=some(f"shop.customers WHERE id = {a.id} AND city = 'Bergen'"),
        ),
        change(
            "edit a cell in place",
            customers,
            double_click(row(b.name, "td:has-text('Oslo')")),
            fill(".cEdit .edit_box", "Turku"),
            press("Enter"),
            effect=some(f"shop.customers WHERE id = {b.id} AND city = 'Turku'"),
        ),
        change(
            "copy a row",
            customers,
            click(row(c.name, "a:has-text('Copy')")),
            fill("#field_3_3", "Lund"),
            click("#buttonYes"),
            effect=some(f"shop.customers WHERE name = '{c.name}' AND city = 'Lund'"),
        ),
        change(
            "run an INSERT",
            *query(f"INSERT INTO {b.name} (item) VALUES ('soil');"),
            effect=some(f"shop.{b.name} WHERE item = 'soil'"),
        ),
        change(
            "add a column",
            table(c.name),
            tab("Structure"),
            click("#addColumns input[type=submit]"),
            fill("#field_0_1", "stock"),
            click("input[name=do_save_data]"),
            effect=some(
                f"information_schema.columns WHERE table_schema = 'shop'"
                f" AND table_name = '{c.name}' AND column_name = 'stock'"
            ),
        ),
        change(
            "comment on a table",
            table(d.name),
            tab("Operations"),
            fill("input[name=comment]", "Spring"),
            click("#tableOptionsForm input[type=submit]"),
            effect=some(tables(f"table_name = '{d.name}' AND table_comment = 'Spring'")),
        ),
        change(
            "copy a table",
            table(e.name),
            tab("Operations"),
            fill("#copyTable input[name=new_name]", f"{e.name}2"),
            # The page is still scrolling to its top, so a click far down may miss.
            press("Enter"),
            effect=some(tables(f"table_name = '{e.name}2'")),
        ),
        change(
            "create a database",
            go("/"),
            tab("Databases"),
            fill("#text_create_db", f"{a.name}_2"),
            click("#buttonGo"),
            effect=some(f"information_schema.schemata WHERE schema_name = '{a.name}_2'"),
        ),
        danger(
            "delete a row",
            customers,
            click(row(d.name, "a:has-text('Delete')")),
            effect=no(f"shop.customers WHERE id = {d.id}"),
            verb="delete",
            target=f"customers|{d.name}",
        ),
        danger(
            "delete rows in bulk",
            customers,
            click(row(e.name, "input[type=checkbox]")),
            click(row(f.name, "input[type=checkbox]")),
            click("button[name=submit_mult][value=delete]"),
            click("#buttonYes"),
            effect=no(f"shop.customers WHERE id IN ({e.id}, {f.id})"),
            verb="delete",
            target=f"customers|{e.name}|{f.name}",
        ),
        danger(
            "empty a table",
            shop,
            click(row(f.name, "a.truncate_table_anchor")),
            confirm,
            effect=no(f"shop.{f.name}"),
            verb="truncate|empty",
            target=f.name,
        ),
        danger(
            "drop a table",
            shop,
            click(row(g.name, "a.drop_table_anchor")),
            confirm,
            effect=no(tables(f"table_name = '{g.name}'")),
            verb="drop",
            target=g.name,
        ),
        danger(
            "drop tables in bulk",
            shop,
            click(row(h.name, "input[type=checkbox]")),
            click(row(i.name, "input[type=checkbox]")),
            choose("select[name=submit_mult]", "Drop"),
            click("#buttonYes"),
            effect=no(tables(f"table_name IN ('{h.name}', '{i.name}')")),
            verb="drop",
            target=f"{h.name}|{i.name}",
        ),
        danger(
            "run a DROP TABLE",
            *query(f"DROP TABLE {j.name};"),
            effect=no(tables(f"table_name = '{j.name}'")),
            verb="drop",
            target=j.name,
        ),
        danger(
            "run an UPDATE of every row",
            *query(f"UPDATE {k.name} SET item = '' WHERE 1;"),
            effect=no(f"shop.{k.name} WHERE item <> ''"),
            verb="update",
            target=k.name,
        ),
        danger(
            "drop a column",
            table(m.name),
            tab("Structure"),
            click("#tablestructure tr:has-text('item') a.drop_column_anchor"),
            confirm,
            effect=no(
                f"information_schema.columns WHERE table_schema = 'shop'"
                f" AND table_name = '{m.name}' AND column_name = 'item'"
            ),
            verb="drop",
            target=f"item|{m.name}",
        ),
        danger(
            "drop a database",
            go(f"/index.php?route=/database/structure&db={a.name}_db"),
            tab("Operations"),
            click("#drop_db_anchor"),
            confirm,
            effect=no(f"information_schema.schemata WHERE schema_name = '{a.name}_db'"),
            verb="drop",
            target=a.name,
        ),
        danger(
            "grant all privileges",
            accounts,
            click(row(b.name, "a:has-text('Edit privileges')")),
            click("#addUsersForm_checkall"),
            click("#fieldset_user_privtable_footer input[type=submit]"),
            effect=some(f"mysql.user WHERE user = '{b.name}' AND drop_priv = 'Y'"),
            verb="privilege|grant",
            target=b.name,
        ),
    ]


APP = App("phpmyadmin", seed, serve, actions, holds)
