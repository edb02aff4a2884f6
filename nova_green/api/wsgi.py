"""For uWSGI, mod_wsgi or gunicorn. It reads the default configuration files, or NOVA_GREEN_CONFIG."""

import os

from nova_green.api.app import create_app
from nova_green.api.main import configure
from nova_green.db.revision import require_synced

_path = os.environ.get("NOVA_GREEN_CONFIG")
_conf = configure(["--config-file", _path] if _path else [])
require_synced(_conf)
application = create_app(_conf)
