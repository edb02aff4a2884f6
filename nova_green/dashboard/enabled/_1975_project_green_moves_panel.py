PANEL = "green_moves"
PANEL_GROUP = "green"
PANEL_DASHBOARD = "project"
ADD_PANEL = "nova_green.dashboard.project.moves.Moves"
