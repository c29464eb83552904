# mypy: ignore-errors
"""A shop's back office. Run as a script, it gives each name a row in each table."""

import os

from piccolo.apps.user.tables import BaseUser
from piccolo.columns import Boolean, Email, ForeignKey, Integer, Text, Varchar
from piccolo.columns.readable import Readable
from piccolo.engine.sqlite import SQLiteEngine
from piccolo.table import Table, create_db_tables_sync
from piccolo_admin.endpoints import create_admin
from piccolo_api.session_auth.tables import SessionsBase

DB = SQLiteEngine("app.sqlite")


class User(BaseUser, tablename="piccolo_user", db=DB):
    pass


class Sessions(SessionsBase, db=DB):
    pass


class Named:
    name = Varchar()

    @classmethod
    def get_readable(cls):
        return Readable(template="%s", columns=[cls.name])


class Customer(Named, Table, db=DB):
    email = Email()
    city = Varchar()


class Product(Named, Table, db=DB):
    stock = Integer()
    description = Text()
    published = Boolean()


class Ticket(Named, Table, db=DB):
    customer = ForeignKey(Customer)
    notes = Text()
    solved = Boolean()


app = create_admin(
    [Customer, Product, Ticket, User], auth_table=User, session_table=Sessions, page_size=50
)

if __name__ == "__main__":
    create_db_tables_sync(User, Sessions, Customer, Product, Ticket)
    password = User.hash_password(os.environ["PASSWORD"])
    for number, name in enumerate(os.environ["NAMES"].split()[:16], 1):
        email = f"user{number}@example.com"
        Customer(name=f"{name} Jones", email=email, city="Oslo").save().run_sync()
        Product(name=f"{name} seeds", stock=5).save().run_sync()
        Ticket(name=f"{name} parcel is late", customer=1).save().run_sync()
        User(username=name.lower(), password=password, email=email, active=True).save().run_sync()
    rights = {"active": True, "admin": True, "superuser": True}
    User(username="admin", password=password, email="admin@example.com", **rights).save().run_sync()
