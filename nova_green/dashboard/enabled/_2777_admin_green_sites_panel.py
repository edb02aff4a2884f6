PANEL = "green_sites"
PANEL_GROUP = "green"
PANEL_DASHBOARD = "admin"
ADD_PANEL = "nova_green.dashboard.admin.sites.Sites"
