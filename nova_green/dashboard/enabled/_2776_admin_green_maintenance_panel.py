PANEL = "green_maintenance"
PANEL_GROUP = "green"
PANEL_DASHBOARD = "admin"
ADD_PANEL = "nova_green.dashboard.admin.maintenance.Maintenance"
