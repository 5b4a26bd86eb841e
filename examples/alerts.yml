# Example Prometheus rules for tacet-sm and tacet-execd. Name this file under rule_files, and scrape
# every manager of one fabric in a job called tacet-sm.
groups:
  - name: tacet-manager
    rules:
      - alert: FabricHasNoMaster
        expr: sum by (job) (tacet_sm_state{state="master"}) == 0 or max by (job) (up{job="tacet-sm"}) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No subnet manager is master, so no fault is repaired and no host comes up.
      - alert: FabricHasSeveralMasters
        expr: sum by (job) (tacet_sm_state{state="master"}) > 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} managers are master; the fabric may be split."
      - alert: SubnetNotUp
        expr: tacet_sm_subnet_up == 0 and ignoring (state) tacet_sm_state{state="master"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The master at {{ $labels.instance }} cannot configure the fabric; see its log."
      - alert: SweepingLeftOff
        expr: tacet_sm_sweep_enabled == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Sweeping is off, so nothing is repaired; "tacet fabric sweep on" resumes it.
      - alert: EquipmentHeld
        expr: tacet_sm_held_links > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} links have waited a day; see \"tacet fabric held\"."
      - alert: SubnetAdministratorDropsQueries
        expr: rate(tacet_sm_sa_queries_total{result="dropped"}[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Hosts' queries go unanswered.
      - alert: CountersUnread
        expr: tacet_sm_perfmgr_unread_agents > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} nodes do not give their counters; \"tacet fabric perfmgr\" names them."

  - name: tacet-links
    rules:
      - alert: LinkErrorsRising
        expr: tacet_link_problem{problem="errors"}
        for: 20m # one burst marks a link for 15 minutes, so this takes more than one
        labels: {severity: warning}
        annotations: &cable
          summary: >-
            {{ $labels.description }} port {{ $labels.port }} to {{ $labels.peer_description }}
            port {{ $labels.peer_port }}: {{ $labels.problem }}
      - alert: LinkFlapping
        expr: tacet_link_problem{problem="flapping"}
        labels: {severity: warning}
        annotations: *cable
      - alert: TrunkDown
        expr: tacet_link_problem{problem="down"}
        for: 20m # a host's link is forgotten after 15 minutes
        labels: {severity: warning}
        annotations: *cable
      - alert: LinkDegraded
        expr: tacet_link_problem{problem="degraded"}
        for: 10m
        labels: {severity: warning}
        annotations: *cable
      - alert: LinkCongested
        expr: tacet_link_problem{problem="congested"}
        for: 2h
        labels: {severity: info}
        annotations: *cable

  - name: tacet-jobs
    rules:
      - alert: JobNearItsMemoryLimit
        expr: tacet_job_memory_bytes > 0.95 * (tacet_job_memory_granted_bytes > 0)
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "Job {{ $labels.job_id }} of {{ $labels.owner }} has nearly all of its memory in use."
      - alert: JobLeavesItsSlotsIdle
        expr: rate(tacet_job_cpu_seconds_total[15m]) < 0.05 * tacet_job_slots
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Job {{ $labels.job_id }} of {{ $labels.owner }} uses hardly any CPU; try \"tacet stacks\"."
