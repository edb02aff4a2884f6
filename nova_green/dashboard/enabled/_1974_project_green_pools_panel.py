PANEL = "green_pools"
PANEL_GROUP = "green"
PANEL_DASHBOARD = "project"
ADD_PANEL = "nova_green.dashboard.project.pools.Pools"
