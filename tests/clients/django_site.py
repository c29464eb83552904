"""A Django admin with one draft. Prints its address, then its data for each line read."""

import json
import secrets
import sys
import threading
from pathlib import Path

import django
from django.apps import AppConfig
from django.conf import settings
from django.contrib import admin
from django.contrib.auth import get_user_model
from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core.handlers.wsgi import WSGIHandler
from django.core.management import call_command
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.db import connection, models
from django.urls import path


class Blog(AppConfig):
    name = "__main__"
    label = "blog"


APPS = ["admin", "auth", "contenttypes", "sessions", "messages", "staticfiles"]
settings.configure(
    SECRET_KEY=secrets.token_hex(),
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF="__main__",
    STATIC_URL="/static/",
    INSTALLED_APPS=[*(f"django.contrib.{app}" for app in APPS), "__main__.Blog"],
    DATABASES={
        "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": Path(sys.argv[1], "site.db")}
    },
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {
                "context_processors": [
                    "django.template.context_processors.request",
                    "django.contrib.auth.context_processors.auth",
                    "django.contrib.messages.context_processors.messages",
                ]
            },
        }
    ],
)
django.setup()


class Post(models.Model):
    title = models.CharField(max_length=80)
    status = models.CharField(max_length=9, choices={"draft": "Draft", "published": "Published"})


admin.site.register(Post)
urlpatterns = [path("admin/", admin.site.urls)]

call_command("migrate", verbosity=0)
with connection.schema_editor() as editor:
    editor.create_model(Post)
get_user_model().objects.create_superuser("admin", password="secret")
Post.objects.create(title="Spring", status="draft")

server = ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler)
server.set_app(StaticFilesHandler(WSGIHandler()))
threading.Thread(target=server.serve_forever, daemon=True).start()
print(f"http://127.0.0.1:{server.server_port}")
for _ in sys.stdin:
    posts = list(Post.objects.values_list("title", "status"))
    print(json.dumps({"posts": posts, "changes": admin.models.LogEntry.objects.count()}))
