PANEL = "green_workflows"
PANEL_GROUP = "green"
PANEL_DASHBOARD = "project"
ADD_PANEL = "nova_green.dashboard.project.workflows.Workflows"
