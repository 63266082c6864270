# Example alerts for a gateway's /metrics. Scrape it as the job "fluesense", and list this file in `rule_files`.
groups:
  - name: fluesense
    rules:
      # Sensors that are meant to be in service: not in shadow, and with their unit running.
      - record: sensor:fluesense:in_service
        expr: max without (reason) (fluesense_reason{reason=~"shadow|inhibited"}) == 0

      - alert: FluesenseGatewayDown
        expr: up{job="fluesense"} == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "The gateway {{ $labels.instance }} does not answer" }

      - alert: FluesenseNotReachingPlc
        expr: fluesense_written == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "The PLC is not getting {{ $labels.sensor }}" }

      - alert: FluesenseHourAtRisk
        expr: fluesense_hour_heading > fluesense_limit
        for: 2m
        labels: { severity: critical }
        annotations: { summary: "This hour's mean of {{ $labels.sensor }} is heading over its limit" }

      - alert: FluesenseSensorNotGood
        expr: fluesense_quality < 2 and sensor:fluesense:in_service
        for: 15m  # longer than a warm-up
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.sensor }} has not been good for 15 minutes" }

      - alert: FluesenseSensorDropsOut
        expr: changes(fluesense_quality[1h]) > 6 and sensor:fluesense:in_service
        labels: { severity: warning }
        annotations: { summary: "The quality of {{ $labels.sensor }} keeps changing" }

      - alert: FluesenseInstrumentAtFault
        expr: fluesense_fault{kind!~"held|inhibited|outside_envelope"} == 1
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.tag }} on {{ $labels.device }}: {{ $labels.kind }}" }

      - alert: FluesenseAdviceNotFollowed
        expr: fluesense_in_service == 0 and on (job, instance, sensor) fluesense_quality == 2
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.reagent }} is not dosed as {{ $labels.sensor }} advises, though that is good" }

      - alert: FluesenseLinkDown
        expr: fluesense_link_up == 0
        for: 2m
        labels: { severity: warning }
        annotations: { summary: "The link to {{ $labels.device }} has failed" }

      - alert: FluesenseTagsRefused
        expr: fluesense_tags_refused > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.device }} refuses {{ $value }} of its tags" }

      - alert: FluesenseScansLate
        expr: increase(fluesense_overruns_total[15m]) > 3
        labels: { severity: warning }
        annotations: { summary: "Scans of {{ $labels.sensor }} are late" }

      - alert: FluesenseGatewayFault
        expr: fluesense_problems > 0
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.instance }} has a fault, such as a full disk; see its page" }

      - alert: FluesenseRetrainingDue
        expr: fluesense_reason{reason="retraining_due"} == 1
        for: 6h
        labels: { severity: info }
        annotations: { summary: "The error of {{ $labels.sensor }} has grown; run fluesense retrain" }
