OBJECTS = {
    "nova_green.compute.burner:PERIOD_S": "nova_green.compute.cpu_burner:PERIOD_S",
    "nova_green.controller.failed_builds:POOL": "nova_green.controller.cloud.notifications:QUEUE",
    "nova_green.controller.reports:MAX_PENDING_SAMPLES": "nova_green.curves.refit:MAX_PENDING_SAMPLES",
    "nova_green.scheduler.candidates:read_outlook": "nova_green.scheduler.candidates:read_forecast",
}
MEMBERS = {
    "nova_green.compute.sampler:Sampler": {"roster": "list_guests"},
    "nova_green.compute.usage:UsageCounter": {"book": "add"},
    "nova_green.controller.cloud.objects:Service": {"taken": "disabled_by_other", "ours": "disabled_by_us"},
}
