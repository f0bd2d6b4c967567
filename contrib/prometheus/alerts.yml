# Alert rules for `ibsweep serve`, scraped as job "ibsweep".
groups:
  - name: ibsweep
    rules:
      - alert: IbsweepDown
        expr: up{job="ibsweep"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "ibsweep on {{ $labels.instance }} does not answer, so its subnet is not watched."

      - alert: IbsweepCannotScan
        expr: ibsweep_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "ibsweep on {{ $labels.instance }} cannot reach its subnet. /healthz says why."

      - alert: IbsweepCannotSave
        expr: ibsweep_save_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "ibsweep on {{ $labels.instance }} cannot save what it sees. /healthz says why."

      - alert: IbsweepStale
        expr: ibsweep_scan_age_seconds > 3 * ibsweep_scan_interval_seconds + 300 and ibsweep_up == 1
        labels: {severity: warning}
        annotations:
          summary: "ibsweep on {{ $labels.instance }} has stopped finishing scans."

      - alert: IbsweepIncomplete
        expr: ibsweep_scan_problems > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "ibsweep on {{ $labels.instance }} cannot discover or read {{ $value }} nodes or ports."

  - name: infiniband
    rules:
      - alert: InfinibandNoSubnetManager
        expr: ibsweep_subnet_manager_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The subnet of {{ $labels.instance }} has no subnet manager that answers."

      # One cause is one alert, however many cables it takes, and it fires for as long as its findings
      # are open. Lifetime totals, which the first round of a new history judges, are no news.
      # The alert takes its severity from the incident.
      - alert: InfinibandIncident
        expr: ibsweep_incident{lifetime="false", kind!="subnet-manager"}
        annotations:
          summary: "{{ $labels.title }}."
          description: "{{ with $labels.hosts }}Hosts: {{ . }}. {{ end }}{{ $labels.action }}"

      # A link that goes down now and then looks like a reboot in any one round. With --metrics lean a counter
      # has no series until it counts, so on a port that was known an hour ago, all of a new one is increase.
      - alert: InfinibandLinkFlapping
        expr: |
          (
            increase(ibsweep_port_link_downed_total[1h]) > 3.5
            or (
              ibsweep_port_link_downed_total > 3.5
              unless on (job, instance, guid, port) ibsweep_port_link_downed_total offset 1h
              and on (job, instance, guid, port) ibsweep_port_transmit_bytes_total offset 1h
            )
          )
          unless on (job, instance, guid, port) ibsweep_port_accounted
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} port {{ $labels.port }} went down 4 times or more in an hour."

      - alert: InfinibandCounterSaturated
        expr: |
          ibsweep_port_saturated{counter!~"PortXmitWait|.*(Data|Pkts)"}
          unless on (job, instance, guid, port) ibsweep_port_accounted
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.counter }} on {{ $labels.node }} port {{ $labels.port }} is stuck at its maximum and hides new errors."
