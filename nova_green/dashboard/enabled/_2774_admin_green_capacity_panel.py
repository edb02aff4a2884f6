PANEL = "green_capacity"
PANEL_GROUP = "green"
PANEL_DASHBOARD = "admin"
ADD_PANEL = "nova_green.dashboard.admin.capacity.Capacity"
