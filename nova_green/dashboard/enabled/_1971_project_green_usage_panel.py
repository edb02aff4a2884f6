PANEL = "green_usage"
PANEL_GROUP = "green"
PANEL_DASHBOARD = "project"
ADD_PANEL = "nova_green.dashboard.project.usage.Usage"
