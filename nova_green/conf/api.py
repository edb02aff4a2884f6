"""[green_api]."""

from oslo_config import cfg

GROUP = cfg.OptGroup(
    "green_api",
    help="nova-green-api, which also reads [green_database], [keystone_authtoken] and [oslo_policy].",
)

OPTS = [
    cfg.HostAddressOpt("bind_host", default="127.0.0.1", help="The address to listen on."),
    cfg.PortOpt("bind_port", default=8797, min=1, help="The port to listen on."),
    cfg.StrOpt("tls_cert_file", help="A PEM certificate chain. With it the API speaks HTTPS only."),
    cfg.StrOpt("tls_key_file", help="Its private key, unless the same file holds it."),
]
