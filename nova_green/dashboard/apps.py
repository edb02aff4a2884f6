"""The Django app, which gives Horizon our templates and our style sheet."""

from django.apps import AppConfig


class Dashboard(AppConfig):
    name = "nova_green.dashboard"
    label = "nova_green"  # the default, `dashboard`, could be that of another plugin too
