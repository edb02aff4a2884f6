PANEL = "green_actions"
PANEL_GROUP = "green"
PANEL_DASHBOARD = "admin"
ADD_PANEL = "nova_green.dashboard.admin.actions.Actions"
