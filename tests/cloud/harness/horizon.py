"""Real Horizon with our panels, as one more service of the test cloud."""

from importlib import resources

from tests.cloud.harness.processes import LOOPBACK
from tests.cloud.harness.site import BIN, listening

NAME = "horizon"
# As if the operator had copied our files there, but without writing to the installed Horizon.
ENABLE_PANELS = """
from openstack_dashboard.local import enabled as _enabled
_enabled.__path__.append({folder!r})
"""
# Static files are served from where they are installed and compressed on first use, so nothing is built.
APPLICATION = """
from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core.wsgi import get_wsgi_application

application = StaticFilesHandler(get_wsgi_application())
"""


def start_horizon(cloud):
    """Returns its address. The first page that it serves takes some seconds longer than the others."""
    site = cloud.site
    port, folder = site.port(), site.state / NAME
    local_memory = {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}
    settings = {
        "ALLOWED_HOSTS": [LOOPBACK, "localhost"],
        "AVAILABLE_THEMES": [("default", "Default", "themes/default")],
        "CACHES": {"default": local_memory | {"OPTIONS": {"MAX_ENTRIES": 10_000}}},
        "COMPRESS_MTIME_DELAY": 86_400,
        "LOGGING": {
            "version": 1,
            "disable_existing_loggers": False,
            "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s %(message)s"}},
            "handlers": {"log": {"class": "logging.StreamHandler", "formatter": "plain"}},
            "root": {"handlers": ["log"], "level": "WARNING"},
        },
        "OPENSTACK_KEYSTONE_URL": cloud.openstack.auth_url,
        "SECRET_KEY": site.password * 4,
        # Browsers do not keep cookies apart by port, and several clouds may run at once.
        "SESSION_COOKIE_NAME": f"sessionid-{port}",
        "SESSION_TIMEOUT": 86_400,
        "STATIC_ROOT": str(folder / "static"),
    }
    lines = [f"{key} = {value!r}" for key, value in settings.items()]
    lines.append(ENABLE_PANELS.format(folder=str(resources.files("nova_green") / "dashboard/enabled")))
    site.write(f"{NAME}/local/__init__.py", "")
    site.write(f"{NAME}/local/local_settings.py", "\n".join(lines))
    site.write(f"{NAME}/horizon_wsgi.py", APPLICATION)
    site.service(
        NAME,
        BIN / "gunicorn",
        "--no-control-socket",
        f"--bind={LOOPBACK}:{port}",
        f"--pythonpath={folder}",
        "--keep-alive=0",
        "--preload",
        "--threads=8",
        "--timeout=0",
        "horizon_wsgi:application",
        ready=lambda: listening(port),
        env={"DJANGO_SETTINGS_MODULE": "openstack_dashboard.settings"},
    ).start()
    return f"http://{LOOPBACK}:{port}"
