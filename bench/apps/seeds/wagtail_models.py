# mypy: ignore-errors
"""The models of the site that `wagtail start` makes, with an article and a snippet added."""

from django.db import models
from wagtail.fields import RichTextField
from wagtail.models import Page
from wagtail.snippets.models import register_snippet


class HomePage(Page):
    pass


class Article(Page):
    intro = models.CharField(max_length=200, blank=True)
    body = RichTextField(blank=True)
    content_panels = [*Page.content_panels, "intro", "body"]


@register_snippet
class Author(models.Model):
    name = models.CharField(max_length=100)

    def __str__(self):
        return self.name
