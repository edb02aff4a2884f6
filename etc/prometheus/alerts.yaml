# Alert rules for the metrics of nova-green-controller. docs/admin/runbook.md says what to do about each.
# They expect the scrape job to be named nova-green. All controllers report the same values,
# so the rules use max().
groups:
  - name: nova-green
    rules:
      - alert: NovaGreenControllerDown
        expr: absent(up{job="nova-green"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No nova-green controller answers, so no sleeping host is woken and no job starts.
      - alert: NovaGreenDatabaseDown
        expr: max(nova_green_database_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: nova-green's database does not answer, so no host goes to sleep.
      - alert: NovaGreenNotActing
        expr: time() - max(nova_green_last_cycle_timestamp_seconds{mode="act"}) > 600
        labels: {severity: critical}
        annotations:
          summary: No nova-green controller has finished a cycle for ten minutes, so no sleeping host is woken.
      - alert: NovaGreenHostCannotWake
        expr: max by (host) (nova_green_bmc_unreachable{state=~"asleep|waking"}) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.host }} is off and cannot be woken, because its BMC does not answer."
      - alert: NovaGreenRequestsRefused
        expr: max(nova_green_actions_last_hour{action="request_refused"}) > 0
        labels: {severity: warning}
        annotations:
          summary: A request has failed in the last hour, although a sleeping host could have served it.
      - alert: NovaGreenRequestsHeld
        expr: max(nova_green_requests_held) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Requests have been waiting for hosts to wake for 15 minutes.
      - alert: NovaGreenRedline
        expr: max by (site) (nova_green_site_state{state="redline"}) == 1
        labels: {severity: critical}
        annotations:
          summary: "The inlet air at site {{ $labels.site }} has reached its emergency temperature (redline_c)."
      - alert: NovaGreenSiteNotNormal
        expr: max by (site) (nova_green_site_state{state=~"safe|silent"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Site {{ $labels.site }} uses its safe setting instead of its policy, or has stopped reporting."
      - alert: NovaGreenHostQuarantined
        expr: max(nova_green_hosts{state="quarantined"}) > 0
        labels: {severity: warning}
        annotations:
          summary: A host has failed to wake several times. It does not sleep again until you run `nova-green host clear`.
      - alert: NovaGreenMoveUnresolved
        expr: max(nova_green_moves_open{state=~"failed|overdue"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A live migration has failed or is taking too long, so both of its hosts stay awake.
      - alert: NovaGreenSleepSuspended
        expr: max(nova_green_sleep_suspended) == 1 and max(nova_green_maintenance) == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: No host has been allowed to sleep for an hour.
      - alert: NovaGreenMeterSilent
        expr: min by (host) (nova_green_host_report_age_seconds) > 900 or max by (host) (nova_green_host_meter_faulty) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The sampler of {{ $labels.host }} has stopped reporting, or its power meter is faulty."
      - alert: NovaGreenPolicyMismatch
        expr: count(count by (policy) (nova_green_scheduler_workers)) > 1 or max(nova_green_scheduler_policy_refused) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The schedulers have different placement policies, or one of them has refused its policy file.
      - alert: NovaGreenWeigherOverruled
        expr: max(nova_green_overruled_ratio) > 0.5
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Nova's other weighers overrule most choices of GreenWeigher, so less energy is saved.
      - alert: NovaGreenJobsOverdue
        expr: max(nova_green_jobs_overdue) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: For half an hour, some jobs have been waiting although their deadlines have passed.
