PANEL = "green_jobs"
PANEL_GROUP = "green"
PANEL_DASHBOARD = "project"
ADD_PANEL = "nova_green.dashboard.project.jobs.Jobs"
