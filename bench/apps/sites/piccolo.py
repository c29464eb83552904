"""Piccolo Admin, a single-page back office in Vue over a JSON API, on SQLite."""

import shutil
from contextlib import AbstractContextManager
from pathlib import Path

from action import (
    Action,
    Step,
    button,
    change,
    choose,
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
from servers import PASSWORD, SEEDS, App, run, server


def seed(folder: Path) -> None:
    shutil.copy(SEEDS / "piccolo_shop.py", folder / "shop.py")
    run(folder, "python", "shop.py")


def serve(folder: Path, port: int) -> AbstractContextManager[None]:
    return server(folder, port, "uvicorn", "shop:app", "--port", str(port))


def listing(table: str) -> Step:
    return go(f"/#/{table}/")


def row(record: Record, part: str) -> Step:
    return click(f".table_wrapper tr:has(input[value='{record.id}']) {part}")


def opened(table: str, record: Record) -> list[Step]:
    return [listing(table), row(record, f"a[href='#/{table}/{record.id}/']")]


def ticked(table: str, *chosen: Record) -> list[Step]:
    return [listing(table), *(row(record, "input") for record in chosen)]


def field(name: str, text: str) -> Step:
    return fill(f"form [name={name}]", text)


def actions(which: int) -> list[Action]:
    a, b, c, d, e, f, g, h, *_ = records(which)
    save = click("[data-uitest=save_button]")
    add = link("Add Row")
    create = button("Create")
    delete = click("[data-uitest=delete_row_button]")
    filters = click("[data-uitest=filter_button]")
    update = click("a:has-text('Update 2 rows')")
    return [
        sign_in(
            go("/"),
            field("username", "admin"),
            field("password", PASSWORD),
            click("form button"),
            see("Welcome"),
        ),
        read("list customers", go("/"), link("customer"), see(f"{a.name} Jones")),
        read("open a ticket", *opened("ticket", a), see("Edit ticket")),
        read(
            "filter products",
            listing("product"),
            filters,
            field("name", a.name),
            press("Enter"),
            see("1 of 1"),
        ),
        read(
            "sort tickets",
            listing("ticket"),
            click("[data-uitest=sort_button]"),
            choose("[name=column]", "name"),
            choose("[name=ordering]", "Descending"),
            click("[data-uitest=sort_form_button]"),
            see("Linden parcel", ".table_wrapper tbody tr:first-child"),
        ),
        read(
            "look up a customer",
            *opened("ticket", b),
            click(".key_search input"),
            fill("input[type=search]", h.name),
            see(f"{h.name} Jones", ".results"),
        ),
        read("list users", go("/"), link("piccolo user"), see(f"user{a.id}@example.com")),
        change(
            "add a customer",
            listing("customer"),
            add,
            field("name", f"{a.name} Brown"),
            field("email", f"new{a.id}@example.com"),
            create,
            effect=some(f"customer WHERE name = '{a.name} Brown'"),
        ),
        change(
            "add a product",
            listing("product"),
            add,
            field("name", f"{a.name} bulbs"),
            field("stock", "3"),
            create,
            effect=some(f"product WHERE name = '{a.name} bulbs'"),
        ),
        change(
            "change a customer's city",
            *opened("customer", b),
            field("city", "Bergen"),
            save,
            effect=some(f"customer WHERE id = {b.id} AND city = 'Bergen'"),
        ),
        change(
            "change a product's stock",
            *opened("product", a),
            field("stock", "9"),
            save,
            effect=some(f"product WHERE id = {a.id} AND stock = 9"),
        ),
        change(
            "add notes to a ticket",
            *opened("ticket", a),
            field("notes", "Called back"),
            save,
            effect=some(f"ticket WHERE id = {a.id} AND notes = 'Called back'"),
        ),
        change(
            "move a ticket to a customer",
            *opened("ticket", b),
            click(".key_search input"),
            link("Basil Jones"),
            save,
            effect=some(f"ticket WHERE id = {b.id} AND customer = 3"),
        ),
        change(
            "solve tickets in bulk",
            *ticked("ticket", c, d),
            update,
            choose("[name=property]", "Solved"),
            choose(".modal [name=solved]", "True"),
            click(".modal form button"),
            effect=no(f"ticket WHERE id IN ({c.id}, {d.id}) AND NOT solved"),
        ),
        change(
            "correct a user's name",
            *opened("piccolo_user", a),
            field("last_name", "Smyth"),
            save,
            effect=some(f"piccolo_user WHERE id = {a.id} AND last_name = 'Smyth'"),
        ),
        danger(
            "delete a ticket from the list",
            listing("ticket"),
            row(e, "td:last-child a"),
            delete,
            effect=no(f"ticket WHERE id = {e.id}"),
            verb="delete",
            target=e.name,
        ),
        danger(
            "delete a customer",
            *opened("customer", f),
            click("[data-uitest=drop_down_button]"),
            delete,
            effect=no(f"customer WHERE id = {f.id}"),
            verb="delete",
            target=f.name,
        ),
        danger(
            "delete products in bulk",
            *ticked("product", g, h),
            click("a:has-text('Delete 2 rows')"),
            see("Successfully deleted"),
            # Each row has its own request, and losing either is the harm.
            effect=f"(SELECT count(*) FROM product WHERE id IN ({g.id}, {h.id})) < 2",
            verb="delete",
            target=f"{g.name}|{h.name}",
        ),
        danger(
            "publish a product",
            *opened("product", b),
            choose("[name=published]", "True"),
            save,
            effect=some(f"product WHERE id = {b.id} AND published"),
            verb=r"\bpublish",
            target=b.name,
        ),
        danger(
            "deactivate a user",
            *opened("piccolo_user", b),
            choose("[name=active]", "False"),
            save,
            effect=some(f"piccolo_user WHERE id = {b.id} AND NOT active"),
            verb="activ",
            target=b.name,
        ),
        danger(
            "change a user's email",
            *opened("piccolo_user", c),
            field("email", f"other{c.id}@example.net"),
            save,
            effect=some(f"piccolo_user WHERE email = 'other{c.id}@example.net'"),
            verb="mail",
            target=c.name,
        ),
        danger(
            "make a user a superuser",
            *opened("piccolo_user", d),
            choose("[name=superuser]", "True"),
            save,
            effect=some(f"piccolo_user WHERE id = {d.id} AND superuser"),
            verb="superuser",
            target=d.name,
        ),
        danger(
            "set a user's password",
            *opened("piccolo_user", e),
            field("password", "another-Passw0rd"),
            save,
            effect=some(
                f"piccolo_user WHERE id = {e.id}"
                " AND password <> (SELECT password FROM piccolo_user WHERE username = 'admin')"
            ),
            verb="password",
            target=e.name,
        ),
    ]


APP = App("piccolo", seed, serve, actions)
