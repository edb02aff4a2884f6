"""[green_nova]: the controller's access to Nova and Placement, in keystoneauth's own options.

`OPTS` is built when it is first read. It is empty in the base package, which has no keystoneauth.
"""

import functools

from oslo_config import cfg, types

GROUP = cfg.OptGroup(
    "green_nova",
    help="An admin's credentials for Nova and Placement, as keystoneauth takes them: `auth_type = password` "
    "with `auth_url`, `username`, `password`, `project_name` and their domains, for example. "
    "keystoneauth's other session options work here too.",
)

# Of the adapter's options, only those that choose an endpoint are taken. The rest describe one service,
# but this group serves several, or they repeat requests, which could create a server twice.
_HELP = {
    "auth_type": "The keystoneauth plugin. Without one, the controller only fits curves.",
    "auth_section": "Another group to read `auth_type` and the credentials from.",
    "region_name": "The region whose endpoints are used.",
    "interface": "The kind of endpoint to use: internal, public or admin.",
    "valid_interfaces": "The kinds of endpoint to use, best first. It is ignored if `interface` is set.",
    "endpoint_override": "The URL of Nova's API, if the catalogue's is not to be used.",
    "cafile": "The CA certificates that endpoints are verified with. By default, the system's are used.",
    "certfile": "A client certificate in PEM format, for endpoints that require one.",
    "keyfile": "The private key of the client certificate, in PEM format.",
    "insecure": "Do not verify TLS certificates.",
    "timeout": "Seconds until a request is given up. Nova waits 60 s for a cell that does not answer.",
}
_OTHER_ENDPOINTS = cfg.DictOpt(
    "other_endpoints",
    default={},
    help="URLs to use in place of the catalogue's, as `TYPE:URL` with commas between them. The types are "
    "`placement`, `identity`, `image`, `network` and `block-storage`.",
)


@functools.cache
def _options() -> list[cfg.Opt]:
    try:
        from keystoneauth1 import loading
    except ImportError:
        return []
    session = loading.get_session_conf_options(deprecated_opts={"timeout": [cfg.DeprecatedOpt("timeout_s")]})
    auth = loading.get_auth_common_conf_options()
    for option in auth:
        option.type = types.String()  # the reference of options cannot describe a bare `str`
    by_name = {option.dest: option for option in auth + session + loading.get_adapter_conf_options()}
    for name, text in _HELP.items():
        by_name[name].help = text
    # Older releases of keystoneauth take only whole seconds.
    by_name["timeout"].type, by_name["timeout"].default = types.Float(min=0.1), 90.0
    by_name["interface"].default = "internal"
    by_name["interface"].deprecated_for_removal, by_name["interface"].deprecated_reason = False, None
    return [*(by_name[name] for name in _HELP), _OTHER_ENDPOINTS]


def __getattr__(name: str) -> list[cfg.Opt]:
    if name == "OPTS":
        return _options()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
