# shellcheck shell=bash
# devstack sources this once for each phase.

# shellcheck source=devstack/lib/nova-green
source "$NOVA_GREEN_DIR/devstack/lib/nova-green"

case "$1 ${2:-}" in
    "stack pre-install")
        check_nova_green
        ;;
    "stack install")
        echo_summary "Installing nova-green"
        install_nova_green
        ;;
    "stack post-config")
        echo_summary "Configuring nova-green"
        configure_nova_green
        ;;
    "stack extra")
        echo_summary "Starting nova-green"
        start_nova_green
        ;;
    "stack test-config")
        if is_service_enabled tempest; then
            configure_nova_green_tempest
        fi
        ;;
    "unstack "*)
        stop_nova_green
        ;;
    "clean "*)
        cleanup_nova_green
        ;;
esac
