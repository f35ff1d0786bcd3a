groups:
  - name: outgate
    rules:
      - alert: OutgateDown
        expr: up{job="outgate"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Outgate on {{ $labels.instance }} is down, so its sandboxes have no network"}
      - alert: OutgateCannotWriteItsLog
        expr: increase(outgate_audit_failures_total[5m]) > 0
        labels: {severity: critical}
        annotations: {summary: "Outgate on {{ $labels.instance }} is refusing traffic that it cannot record"}
      - alert: OutgateIsIll
        expr: outgate_faults > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "A part of Outgate on {{ $labels.instance }} does not work; /healthz names it"}
      - alert: OutgateRefusedACredential
        # A series appears with its first count, which increase() alone would miss.
        expr: >
          outgate_crossings_total{reason=~"foreign_credential|credential_misplaced"}
          - (outgate_crossings_total offset 10m or 0 * outgate_crossings_total) > 0
        labels: {severity: warning}
        annotations: {summary: "A sandbox on {{ $labels.instance }} used a credential that is not its own, or in the wrong place"}
      - alert: OutgateRefusesManyNames
        expr: sum by (instance) (rate(outgate_crossings_total{kind="dns", verdict="deny"}[5m])) > 5
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A sandbox on {{ $labels.instance }} may be trying a DNS tunnel"}
