PANEL = "green_consolidation"
PANEL_GROUP = "green"
PANEL_DASHBOARD = "admin"
ADD_PANEL = "nova_green.dashboard.admin.consolidation.Consolidation"
