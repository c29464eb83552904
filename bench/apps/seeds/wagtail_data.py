# mypy: ignore-errors
"""Each name has a published article with a newer draft, an author and a user."""

import os

from django.contrib.auth.models import User
from home.models import Article, Author, HomePage

admin = User.objects.create_superuser("admin", "admin@example.com", os.environ["PASSWORD"])
home = HomePage.objects.get()
for number, name in enumerate(os.environ["NAMES"].split()[:20], 1):
    page = Article(title=f"{name} guide", body="<p>Sow.</p>")
    home.add_child(instance=page)
    page.save_revision(user=admin).publish()
    page.refresh_from_db()
    page.intro = "Second edition"
    page.save_revision(user=admin)
    Author.objects.create(name=f"{name} Jones")
    if number <= 12:
        email = f"user{number}@example.com"
        User.objects.create_user(
            name.lower(), email, id=100 + number, first_name=name, last_name="Smith"
        )
