# Alert rules for the metrics of nova-green-controller. docs/admin/runbook.md says what to do about each.
# They expect the scrape job to be named nova-green. Every controller reports the same, hence the max().
groups:
  - name: nova-green
    rules:
      - alert: NovaGreenControllerDown
        expr: absent(up{job="nova-green"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No nova-green controller answers, so no sleeping host is woken.
      - alert: NovaGreenDatabaseDown
        expr: max(nova_green_database_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: nova-green's database does not answer.
      - alert: NovaGreenNotActing
        expr: time() - max(nova_green_last_cycle_timestamp_seconds{mode="act"}) > 600
        labels: {severity: critical}
        annotations:
          summary: No controller has finished a cycle for ten minutes.
      - alert: NovaGreenHostCannotWake
        expr: max by (host) (nova_green_bmc_unreachable{state=~"asleep|waking"}) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.host }} is off, and its BMC does not answer."
      - alert: NovaGreenRedline
        expr: max by (site) (nova_green_site_state{state="redline"}) == 1
        labels: {severity: critical}
        annotations:
          summary: "The inlet of {{ $labels.site }} is past its redline."
      - alert: NovaGreenSiteNotNormal
        expr: max by (site) (nova_green_site_state{state=~"safe|silent"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }} is not following its policy."
      - alert: NovaGreenHostQuarantined
        expr: max(nova_green_hosts{state="quarantined"}) > 0
        labels: {severity: warning}
        annotations:
          summary: A host failed to wake, and is in quarantine.
      - alert: NovaGreenMoveUnresolved
        expr: max(nova_green_moves_open{state=~"failed|overdue"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A live migration failed or is overdue, and keeps two hosts awake.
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
          summary: "The sampler or the meter of {{ $labels.host }} gives nothing of use."
      - alert: NovaGreenPolicyMismatch
        expr: count(count by (policy) (nova_green_scheduler_workers)) > 1 or max(nova_green_scheduler_policy_refused) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Schedulers differ in their policy, or one has refused its file.
      - alert: NovaGreenWeigherOverruled
        expr: max(nova_green_overruled_ratio) > 0.5
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Other weighers overrule most choices of the green weigher.
      - alert: NovaGreenJobsOverdue
        expr: max(nova_green_jobs_overdue) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Jobs have waited past their deadlines for half an hour.
