# shellcheck shell=bash disable=SC2016,SC2034,SC1091,SC2317
# Runs phases of the plugin as stack.sh would, with everything kept under $ROOT.
# Usage: devstack.sh "stack install" "stack post-config" unstack ...

set -o errexit

TOP_DIR=$ROOT DEST=$ROOT DATA_DIR=$ROOT/data
if [[ -n $DEVSTACK_DIR ]]; then
    source "$DEVSTACK_DIR/functions"
    source "$DEVSTACK_DIR/lib/rpc_backend"
    source "$DEVSTACK_DIR/lib/keystone"
else
    source "${BASH_SOURCE[0]%/*}/devstack_stand_in.sh"
fi

function record { echo "$*" >>"$ROOT/calls"; }

for name in async_wait create_service_user echo_summary get_or_create_endpoint get_or_create_service \
    recreate_database setup_develop systemctl wait_for_service warn; do
    eval "function $name { record $name \"\$@\"; }"
done
function run_process { if is_service_enabled "$1"; then record run_process "$@"; fi; }
function stop_process { if is_service_enabled "$1"; then record stop_process "$@"; fi; }
# The real one uses the system's pip unless PIP_VIRTUAL_ENV is set, even with GLOBAL_VENV.
function pip_uninstall { record pip_uninstall "$1" from "${PIP_VIRTUAL_ENV:-system}"; }
function make_venv {
    printf '#!/bin/sh\necho "$0 $*" >>"$ROOT/calls"\n' | install -D /dev/stdin "$1/bin/pip"
}
function die { echo "$2" >&2; exit 1; }
function database_connection_url { echo "mysql+pymysql://root:secret@127.0.0.1/$1?charset=utf8"; }

# Only file commands are carried out, and only under $ROOT.
function sudo {
    local word
    for word in "$@"; do
        if [[ $word == /* && $word != "$ROOT"/* ]]; then
            die $LINENO "sudo $*: outside $ROOT"
        fi
    done
    case $1 in
        install | ln | rm | rmdir | systemctl | tee) "$@" ;;
        *) die $LINENO "sudo $*: not expected" ;;
    esac
}

DEVSTACK_SERIES=2026.1 PYTHON3_VERSION=3.11 OFFLINE=False
GLOBAL_VENV=True DEVSTACK_VENV=$ROOT VIRTUALENV_CMD=make_venv
TEMPEST_CONFIG=$ROOT/tempest.conf TEMPEST_PLUGINS=0 NOVA_GREEN_COMMAND=$ROOT/nova-green
CELLSV2_SETUP=superconductor NOVA_NUM_CELLS=1 VIRT_DRIVER=libvirt
ENABLED_SERVICES=key,rabbit,n-api,n-cond,n-sch,n-cpu,placement-api
ENABLE_DEBUG_LOG_LEVEL=True LOG_COLOR=False REGION_NAME=RegionOne STACK_USER=$(id -u)
KEYSTONE_SERVICE_URI=http://127.0.0.1/identity MEMCACHE_SERVERS=127.0.0.1:11211
NOVA_BIN_DIR=$ROOT/bin NOVA_CONF=$ROOT/nova.conf NOVA_CPU_CONF=$ROOT/nova-cpu.conf NOVA_FAKE_CONF=$ROOT/nova-fake.conf
NOVA_GREEN_CONF_DIR=$ROOT/etc PLACEMENT_CONF=$ROOT/placement.conf SSL_BUNDLE_FILE=$ROOT/ca.pem
RABBIT_HOST=127.0.0.1 RABBIT_USERID=stack RABBIT_PASSWORD=secret
SERVICE_DOMAIN_NAME=Default SERVICE_PASSWORD='se&cret' SERVICE_PROJECT_NAME=service
SERVICE_HOST=127.0.0.1 SERVICE_LISTEN_ADDRESS=127.0.0.1 SERVICE_TIMEOUT=60
SYSTEMCTL="sudo systemctl" SYSTEMD_DIR=$ROOT/systemd
source "$ROOT/localrc"

DEVSTACK_PLUGINS=nova-green
declare -A GITDIR=([nova-green]=$PLUGIN_DIR)
run_phase source
for phase in "$@"; do
    # shellcheck disable=SC2086 # a mode, and perhaps a phase
    run_phase $phase
    if [[ $phase == "stack test-config" ]] && is_service_enabled tempest; then
        # shellcheck disable=SC2086 # as devstack splits it
        record install_tempest_plugins $TEMPEST_PLUGINS
    fi
done
