"""How long before its deadline a job in a long queue falls due."""

# Run times are not known, and a run of long jobs can fill a site. So once its queue is longer than the site
# is wide, jobs fall due this much sooner. It is above the longest wait under fifo in the benchmarks.
QUEUE_LEAD_S = 2700.0
