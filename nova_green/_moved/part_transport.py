MEMBERS = {
    "nova_green.controller.cloud.objects:Service": {"taken": "disabled_by_other", "ours": "disabled_by_us"},
}
