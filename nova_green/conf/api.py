"""[green_api]: the web server of nova-green-api."""

from oslo_config import cfg

GROUP = cfg.OptGroup(
    "green_api",
    help="These options control the web server of nova-green-api, which reads them from "
    "nova-green.conf. The API also needs [green_database] and [keystone_authtoken], and reads "
    "[oslo_policy].",
)

OPTS = [
    cfg.HostAddressOpt("bind_host", default="127.0.0.1", help="The API listens on this address."),
    cfg.PortOpt("bind_port", default=8797, min=1, help="The API listens on this TCP port."),
    cfg.StrOpt(
        "tls_cert_file",
        help="This is the path of the API's certificate chain, in PEM format. If it is set, the API serves "
        "only HTTPS.",
    ),
    cfg.StrOpt(
        "tls_key_file",
        help="This is the path of the certificate's private key. Leave it unset if `tls_cert_file` also "
        "holds the key.",
    ),
]
