PANEL = "green_hosts"
PANEL_GROUP = "green"
PANEL_DASHBOARD = "admin"
ADD_PANEL = "nova_green.dashboard.admin.hosts.Hosts"
