# Prometheus alert rules. They expect the scrape job to be called kubefront.
groups:
  - name: kubefront
    rules:
      - alert: KubefrontDown
        expr: up{job="kubefront"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"

      - alert: KubefrontClusterDown
        expr: kubefront_router_cluster_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The instance of {{ $labels.cluster }} on {{ $labels.instance }} does not answer"

      - alert: KubefrontRouterProblem
        expr: kubefront_router_problems > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The router on {{ $labels.instance }} cannot use a file or an address; see its log"

      # An upgrade starts one process, so it takes three within a short time.
      - alert: KubefrontRestarting
        expr: changes(kubefront_start_time_seconds[15m]) >= 3
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting; read `journalctl -u kubefront` there"

      - alert: KubefrontPeerMissing
        expr: kubefront_peers_missing > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach another instance; `kubefront status` says which"

      - alert: KubefrontPeersDiffer
        expr: kubefront_peers_differing > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} and another instance differ; `kubefront status` says how"

      - alert: KubefrontNotReady
        expr: kubefront_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot serve clients; `kubefront status` says why"

      - alert: KubefrontFailingOpen
        expr: kubefront_failing_open == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No apiserver passes the check of {{ $labels.instance }}; look at etcd first"

      - alert: KubefrontBackendNotReady
        expr: >-
          kubefront_backend_state{state="ready"} == 0
          unless ignoring (state) kubefront_backend_draining == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Apiserver {{ $labels.backend }} is not ready, and nobody drained it"

      - alert: KubefrontBackendFlapping
        expr: increase(kubefront_backend_outages_total[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "Apiserver {{ $labels.backend }} keeps failing and coming back"

      - alert: KubefrontOneBackendLeft
        expr: >-
          sum without (backend) (kubefront_backend_usable) == 1
          and count without (backend) (kubefront_backend_usable) > 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has only one apiserver left"

      - alert: KubefrontBackendCertificateExpiring
        expr: kubefront_backend_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of apiserver {{ $labels.backend }} has under 30 days left"

      - alert: KubefrontBackendPartlyBroken
        expr: kubefront_backend_refused_kinds > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Apiserver {{ $labels.backend }} fails what the others serve; `kubefront status` says what"

      - alert: KubefrontBackendLeftDrained
        expr: kubefront_backend_draining == 1
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "Apiserver {{ $labels.backend }} has been drained for hours"

      - alert: KubefrontServerErrors
        expr: >-
          sum without (backend, verb, code) (rate(kubefront_requests_total{code=~"5.."}[5m]))
          / sum without (backend, verb, code) (rate(kubefront_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests end in a server error"

      - alert: KubefrontTooManyRequests
        expr: >-
          sum without (backend, verb, code) (rate(kubefront_requests_total{code="429"}[5m]))
          / sum without (backend, verb, code) (rate(kubefront_requests_total[5m])) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests get a 429; `kubefront top --sort errors` shows whose"

      - alert: KubefrontNodesBlocked
        expr: rate(kubefront_node_requests_blocked_total[2m]) > rate(kubefront_node_requests_passed_total[2m])
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} blocks most requests of the nodes; see `kubefront rules`"

      # The other limits are left out: single clients, such as port scanners, often exceed them.
      - alert: KubefrontAtLimit
        expr: >-
          rate(kubefront_refusals_total{limit=~"connections.*|handshakes|descriptors|buffered_bytes"}[5m])
          > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps turning clients away at its limit on {{ $labels.limit }}"

      - alert: KubefrontListStorm
        expr: rate(kubefront_refusals_total{limit="list_queue"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing large lists; `kubefront top --sort bytes` shows whose"

      - alert: KubefrontRenewalOverdue
        expr: kubefront_renewal_overdue == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not been able to renew its certificates; `kubefront status` says why"

      # That is 30 days before the end, or later for a certificate that lasts under 120 days.
      - alert: KubefrontCertificateExpiring
        expr: kubefront_certificate_near_end == 1
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.certificate }} certificate has under 30 days left"

      - alert: KubefrontCertificateAboutToExpire
        expr: >-
          kubefront_certificate_expiry_timestamp_seconds - time() < 7 * 86400
          and kubefront_certificate_near_end == 1
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.certificate }} certificate has under 7 days left; renew it now"

      # These two replace KubeClientCertificateExpiration, which sees no client behind kubefront.
      # They fire for a single request. 24 hours and 7 days are bounds of buckets.
      - alert: KubefrontClientCertificateExpiring
        expr: increase(kubefront_client_certificate_expiration_seconds_bucket{le=~"604800(.0)?"}[10m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A client of {{ $labels.instance }} has a certificate with under 7 days left; run `kubefront certs clients`"

      - alert: KubefrontClientCertificateAboutToExpire
        expr: increase(kubefront_client_certificate_expiration_seconds_bucket{le=~"86400(.0)?"}[10m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A client of {{ $labels.instance }} has a certificate with under 24 hours left; run `kubefront certs clients`"

      # Any stranger can cause unknown_authority, so it must go on for longer.
      - alert: KubefrontClientCertificateRejected
        expr: increase(kubefront_client_certificates_rejected_total{reason!="unknown_authority"}[10m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} rejects a certificate of the cluster's CA as {{ $labels.reason }}; run `kubefront certs clients`"

      - alert: KubefrontClientCertificateOfUnknownAuthority
        expr: increase(kubefront_client_certificates_rejected_total{reason="unknown_authority"}[5m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps rejecting certificates that no trusted CA signed; run `kubefront certs clients`"

      # A dropped CA is left out, since kubefront refuses its certificates by itself.
      - alert: KubefrontClientCAsDiffer
        expr: kubefront_client_ca_mismatches{kind!="dropped"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} and the apiservers trust different client CAs; `kubefront status` says which"

      - alert: KubefrontCertificatesRefused
        expr: kubefront_certificates_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its new certificates, and might not survive a restart"

      - alert: KubefrontCannotPublish
        expr: kubefront_pods_publishing_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot list itself for pods; `kubefront status` says why"

      - alert: KubefrontReloadFailed
        expr: kubefront_last_reload_failed == 1 or increase(kubefront_failed_reloads_total[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused new settings, and might not survive a restart"

      - alert: KubefrontUpgradeFailed
        expr: kubefront_last_upgrade_failed == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} still runs its old program, and might not survive a restart"

      - alert: KubefrontStateDirFull
        expr: kubefront_state_dir_full == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no room to save its next rule or drain"

      - alert: KubefrontStateNotSaved
        expr: kubefront_state_unsaved == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot save its rules and drains, so a restart would undo them"

      - alert: KubefrontLosingLogLines
        expr: rate(kubefront_log_lines_lost_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its logs"
