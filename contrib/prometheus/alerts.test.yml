# Run with: promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a restart is no outage
    interval: 1m
    input_series:
      - series: 'up{job="ibsweep", instance="a"}'
        values: 1 0 0 1 0x10
    alert_rule_test:
      - {eval_time: 2m, alertname: IbsweepDown, exp_alerts: []}
      - eval_time: 10m
        alertname: IbsweepDown
        exp_alerts:
          - exp_labels: {job: ibsweep, instance: a, severity: warning}
            exp_annotations:
              summary: ibsweep on a does not answer, so its subnet is not watched.

  - name: the local port goes and comes back
    interval: 1m
    input_series:
      - series: 'ibsweep_up{job="ibsweep", instance="a"}'
        values: 1 0x9 1x5
    alert_rule_test:
      - {eval_time: 3m, alertname: IbsweepCannotScan, exp_alerts: []}
      - eval_time: 8m
        alertname: IbsweepCannotScan
        exp_alerts:
          - exp_labels: {job: ibsweep, instance: a, severity: critical}
            exp_annotations:
              summary: ibsweep on a cannot reach its subnet. /healthz says why.
      - {eval_time: 12m, alertname: IbsweepCannotScan, exp_alerts: []}

  - name: a scan that hangs is stale, and one that fails is not
    interval: 1m
    input_series:
      - series: 'ibsweep_scan_age_seconds{job="ibsweep", instance="a"}'
        values: 0+60x20
      - series: 'ibsweep_scan_interval_seconds{job="ibsweep", instance="a"}'
        values: 30x20
      - series: 'ibsweep_up{job="ibsweep", instance="a"}'
        values: 1x10 0x9
    alert_rule_test:
      - {eval_time: 6m, alertname: IbsweepStale, exp_alerts: []}
      - eval_time: 7m
        alertname: IbsweepStale
        exp_alerts:
          - exp_labels: {job: ibsweep, instance: a, severity: warning}
            exp_annotations:
              summary: ibsweep on a has stopped finishing scans.
      - {eval_time: 15m, alertname: IbsweepStale, exp_alerts: []}

  - name: only lasting problems count
    interval: 1m
    input_series:
      - series: 'ibsweep_scan_problems{job="ibsweep", instance="a"}'
        values: 0 4 0 2x15
    alert_rule_test:
      - {eval_time: 11m, alertname: IbsweepIncomplete, exp_alerts: []}
      - eval_time: 14m
        alertname: IbsweepIncomplete
        exp_alerts:
          - exp_labels: {job: ibsweep, instance: a, severity: warning}
            exp_annotations:
              summary: ibsweep on a cannot discover or read 2 nodes or ports.

  - name: a handover between managers is no outage
    interval: 1m
    input_series:
      - series: 'ibsweep_subnet_manager_up{job="ibsweep", instance="a"}'
        values: 1 0 1 0x10
    alert_rule_test:
      - {eval_time: 6m, alertname: InfinibandNoSubnetManager, exp_alerts: []}
      - eval_time: 9m
        alertname: InfinibandNoSubnetManager
        exp_alerts:
          - exp_labels: {job: ibsweep, instance: a, severity: critical}
            exp_annotations:
              summary: The subnet of a has no subnet manager that answers.

  - name: an incident is one alert until it ends, and old totals are none
    interval: 1m
    input_series:
      - series: 'ibsweep_incident{job="ibsweep", instance="a", severity="critical", kind="link-errors", title="link-errors on leaf1 port 3", lifetime="true"}'
        values: 1 stale
      - series: 'ibsweep_incident{job="ibsweep", instance="a", severity="critical", kind="switch-gone", title="switch leaf2 is gone", hosts="n[1-8]", action="Check its power.", lifetime="false"}'
        values: _x4 54x10 stale
    alert_rule_test:
      - {eval_time: 0m, alertname: InfinibandIncident, exp_alerts: []}
      - eval_time: 10m
        alertname: InfinibandIncident
        exp_alerts:
          - exp_labels: {job: ibsweep, instance: a, severity: critical, kind: switch-gone, title: switch leaf2 is gone, hosts: "n[1-8]", action: Check its power., lifetime: "false"}
            exp_annotations:
              summary: switch leaf2 is gone.
              description: "Hosts: n[1-8]. Check its power."
      - {eval_time: 16m, alertname: InfinibandIncident, exp_alerts: []}

  - name: old link-downs, a reboot or two, and a known problem are not flapping
    interval: 1m
    input_series:
      - series: 'ibsweep_port_link_downed_total{job="ibsweep", instance="a", node="leaf1", port="4"}'
        values: 0+1x90
      - series: 'ibsweep_port_accounted{job="ibsweep", instance="a", node="leaf1", port="4", by="ignore"}'
        values: 1x90
      - series: 'ibsweep_port_link_downed_total{job="ibsweep", instance="a", node="leaf1", port="3", peer="n7", peer_port="1", peer_guid="0x7"}'
        values: 90x60 91x5 92x5 93x5 94x5
    alert_rule_test:
      - {eval_time: 75m, alertname: InfinibandLinkFlapping, exp_alerts: []}
      - eval_time: 82m
        alertname: InfinibandLinkFlapping
        exp_alerts:
          - exp_labels: {job: ibsweep, instance: a, node: leaf1, port: "3", peer: n7, peer_port: "1", peer_guid: "0x7", severity: warning}
            exp_annotations:
              summary: leaf1 port 3 went down 4 times or more in an hour.

  - name: link-downs count from zero when the lean set had no series for them
    interval: 1m
    input_series:
      - series: 'ibsweep_port_transmit_bytes_total{job="ibsweep", instance="a", node="leaf1", port="3"}'
        values: 0+1x90
      - series: 'ibsweep_port_link_downed_total{job="ibsweep", instance="a", node="leaf1", port="3"}'
        values: _x70 2x5 4x10
    alert_rule_test:
      - {eval_time: 73m, alertname: InfinibandLinkFlapping, exp_alerts: []}
      - eval_time: 80m
        alertname: InfinibandLinkFlapping
        exp_alerts:
          - exp_labels: {job: ibsweep, instance: a, node: leaf1, port: "3", severity: warning}
            exp_annotations:
              summary: leaf1 port 3 went down 4 times or more in an hour.

  - name: only error counters matter when they are stuck
    interval: 1m
    input_series:
      - series: 'ibsweep_port_saturated{job="ibsweep", instance="a", node="leaf1", port="3", peer="n7", peer_port="1", peer_guid="0x7", counter="SymbolErrorCounter"}'
        values: 1x70
      - series: 'ibsweep_port_saturated{job="ibsweep", instance="a", node="leaf1", port="3", peer="n7", peer_port="1", peer_guid="0x7", counter="PortXmitWait"}'
        values: 1x70
      - series: 'ibsweep_port_saturated{job="ibsweep", instance="a", node="leaf1", port="3", peer="n7", peer_port="1", peer_guid="0x7", counter="PortRcvData"}'
        values: 1x70
    alert_rule_test:
      - {eval_time: 30m, alertname: InfinibandCounterSaturated, exp_alerts: []}
      - eval_time: 65m
        alertname: InfinibandCounterSaturated
        exp_alerts:
          - exp_labels: {job: ibsweep, instance: a, node: leaf1, port: "3", peer: n7, peer_port: "1", peer_guid: "0x7", counter: SymbolErrorCounter, severity: info}
            exp_annotations:
              summary: SymbolErrorCounter on leaf1 port 3 is stuck at its maximum and hides new errors.
