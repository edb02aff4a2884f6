# shellcheck shell=bash disable=SC1091,SC2086
# The few helpers of devstack that the plugin needs, for tests without a checkout.
# The ini functions expect the `option = value` lines that they write themselves.

declare -A PROJECT_VENV

function iniget_multiline {
    awk -v section="[$2]" -v key="$3" '
        /^\[/ { inside = $0 == section }
        inside && $1 == key { sub(/^[^=]*= */, ""); printf "%s%s", gap, $0; gap = " " }' "$1"
}
function iniget { iniget_multiline "$@"; }

function iniset_multiline {
    local file=$1 section="[$2]" key=$3 lines="" value
    for value in "${@:4}"; do lines+="$key = $value"$'\n'; done
    grep -qsxF "$section" "$file" || echo "$section" >>"$file"
    lines=$(NEW=$lines awk -v section="$section" -v key="$key" '
        /^\[/ { inside = $0 == section; print; if (inside) printf "%s", ENVIRON["NEW"]; next }
        !(inside && $1 == key)' "$file")
    echo "$lines" >"$file"
}
function iniset { iniset_multiline "$1" "$2" "$3" "$4"; }

function is_service_enabled {
    local service
    for service in "$@"; do
        if [[ ,$ENABLED_SERVICES, == *,$service,* ]]; then return 0; fi
    done
    return 1
}
function enable_service {
    local service
    for service in "$@"; do
        if [[ ,$DISABLED_SERVICES, != *,$service,* ]]; then ENABLED_SERVICES+=,$service; fi
    done
}

function run_phase {
    if [[ $1 == source ]]; then
        source "$PLUGIN_DIR/devstack/settings"
    else
        source "$PLUGIN_DIR/devstack/plugin.sh" $1 $2
    fi
}

function trueorfalse {
    case ${!2:-} in
        1 | [yY]es | [tT]rue) echo True ;;
        0 | [nN]o | [fF]alse) echo False ;;
        *) echo "$1" ;;
    esac
}
# Only for "<".
function vercmp { [[ $2 == "<" ]] && ! printf '%s\n' "$3" "$1" | sort --version-sort --check=quiet; }

function define_plugin { :; }
function setup_logging { :; }
function ipv6_unquote { echo "${1//[][]/}"; }
function get_transport_url { echo "rabbit://$RABBIT_USERID:$RABBIT_PASSWORD@$RABBIT_HOST:5672/$1"; }
function iniset_rpc_backend { iniset "$2" "$3" transport_url "$(get_transport_url "$4")"; }
function configure_keystone_authtoken_middleware {
    iniset "$1" keystone_authtoken auth_type password
    iniset "$1" keystone_authtoken username "$2"
}
