apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: remit
  namespace: remit-system
spec:
  groups:
    - name: remit-agent
      rules:
        - alert: RemitNoAgentReady
          expr: (sum(remit_agent_ready) or vector(0)) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No agent is ready, so the writes that rules match are refused.
        - alert: RemitPolicyStale
          expr: remit_agent_bundle_age_seconds > 900
          labels: {severity: warning}
          annotations:
            summary: The agent enforces a bundle that it has not confirmed for 15 minutes.
        - alert: RemitInventoryLagging
          expr: remit_agent_inventory_lag_seconds > 120
          labels: {severity: warning}
          annotations:
            summary: For two minutes the agent has judged writes without seeing changes to the objects that its rules read.
        - alert: RemitAgentProblem
          expr: remit_agent_problem == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "The agent's {{ $labels.component }} is failing. Its log has the cause."
        - alert: RemitGlassBroken
          expr: remit_agent_break_glass == 1
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: The webhook is switched off, and nothing is enforced.
        - alert: RemitReviewsFail
          expr: rate(remit_agent_decisions_total{decision="error"}[5m]) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The agent cannot decide some writes.
        - alert: RemitReportsDropped
          expr: increase(remit_agent_events_dropped_total[1h]) > 0
          labels: {severity: warning}
          annotations:
            summary: Some denials never reached the server.
    - name: remit-server
      rules:
        - alert: RemitBuildFailing
          expr: remit_build_failing == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The newest policy does not build. The last good release is still served.
        - alert: RemitDatabaseDown
          expr: remit_database_up == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: The server cannot reach its database, and serves only the releases that it holds.
        - alert: RemitDiskFilling
          expr: remit_data_free_bytes / remit_data_size_bytes < 0.1
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Less than a tenth of the server's data volume is free.
        - alert: RemitDatabaseWritesFail
          expr: increase(remit_database_write_failures_total[5m]) > 0
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: The database keeps failing writes, so releases and denials are not recorded. Its disk may be full. The log has the cause.
        - alert: RemitPolicyFetchHung
          expr: max_over_time(remit_policy_fetch_seconds[5m]) > 120
          labels: {severity: warning}
          annotations:
            summary: A fetch of the policy repository has run for over two minutes. New commits are not being released.
        - alert: RemitIntakeStalled
          expr: remit_intake_lag_seconds > 300
          labels: {severity: critical}
          annotations:
            summary: An agent's report has waited for five minutes, so new denials are not being recorded in time.
        - alert: RemitSearchStalled
          expr: max_over_time(remit_search_lag_seconds[10m]) > 300
          labels: {severity: warning}
          annotations:
            summary: The search for a denial's cause is five minutes overdue, so its team has not been told. A GitOps repository's remote may be hanging.
        - alert: RemitDeliveriesFailing
          expr: remit_delivery_failing_seconds > 900
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: A message, comment or status has not been delivered for 15 minutes. The log has its address and the error.
        - alert: RemitDeadLetters
          expr: remit_dead_letters > 0
          labels: {severity: warning}
          annotations:
            summary: "The server has set aside a dead letter of the kind {{ $labels.kind }}. Run remit dead-letters list."
        - alert: RemitSignInFileInvalid
          expr: remit_sign_in_file_invalid == 1
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: The sign-in file has a fault. Rows that were removed still admit their tokens, and the server would not start again. The log has the fault.
        - alert: RemitSignInIssuerFailing
          expr: remit_sign_in_failing_issuers > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: An issuer's keys cannot be fetched. Its tokens stop working after 24 hours, or when the server restarts. The log names it.
        - alert: RemitGateNotSweeping
          expr: time() - remit_gate_swept_timestamp_seconds > 1800
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: The gate has not finished a sweep for half an hour, so statuses may be out of date.
        - alert: RemitTagHeld
          expr: remit_gate_tag_held == 1
          labels: {severity: critical}
          annotations:
            summary: A change landed without authority, and nothing is deployed until it is undone or accepted.
        - alert: RemitGateOverridden
          expr: increase(remit_gate_corrections_total[1h]) > 0
          labels: {severity: warning}
          annotations:
            summary: Somebody else set the gate's status or tag. It was put right.
        - alert: RemitGateUnprotected
          expr: remit_gate_doctor_checks{state="missing"} > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: A gated repository lacks some protection. Run remit doctor.
