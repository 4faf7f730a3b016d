# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: outages alert once they last, and a restart does not
    interval: 1m
    input_series:
      - {series: 'up{job="kubefront", instance="a"}', values: 0x5}
      - {series: 'up{job="kubefront", instance="restarted"}', values: 1 1 1 0 1}
      - {series: 'up{job="other", instance="c"}', values: 0x5}
      - {series: 'kubefront_ready{instance="b"}', values: 0x5}
      - {series: 'kubefront_ready{instance="restarted"}', values: 1 1 1 0 1}
      - {series: 'kubefront_failing_open{instance="d"}', values: 1x5}
      - {series: 'kubefront_failing_open{instance="restarted"}', values: 0x5}
    alert_rule_test:
      - eval_time: 3m
        alertname: KubefrontDown
        exp_alerts:
          - exp_labels: {severity: critical, job: kubefront, instance: a}
            exp_annotations: {summary: a does not answer scrapes}
      - eval_time: 3m
        alertname: KubefrontNotReady
        exp_alerts:
          - exp_labels: {severity: critical, instance: b}
            exp_annotations: {summary: "b cannot serve clients; `kubefront status` says why"}
      - eval_time: 3m
        alertname: KubefrontFailingOpen
        exp_alerts:
          - exp_labels: {severity: critical, instance: d}
            exp_annotations: {summary: No apiserver passes the check of d; look at etcd first}

  - name: the router speaks for its clusters
    interval: 1m
    input_series:
      - {series: 'kubefront_router_cluster_up{instance="a", cluster="prod"}', values: 0x6}
      - {series: 'kubefront_router_cluster_up{instance="a", cluster="dev"}', values: 1x6}
      - {series: 'kubefront_router_problems{instance="a"}', values: 1x6}
    alert_rule_test:
      - eval_time: 3m
        alertname: KubefrontClusterDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, cluster: prod}
            exp_annotations: {summary: The instance of prod on a does not answer}
      - eval_time: 6m
        alertname: KubefrontRouterProblem
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: The router on a cannot use a file or an address; see its log}

  - name: maintenance is quiet until it is forgotten
    interval: 1m
    input_series:
      - {series: 'kubefront_backend_state{backend="crashed", state="ready"}', values: 0x250}
      - {series: 'kubefront_backend_draining{backend="crashed"}', values: 0x250}
      - {series: 'kubefront_backend_state{backend="drained", state="ready"}', values: 0x250}
      - {series: 'kubefront_backend_draining{backend="drained"}', values: 1x250}
    alert_rule_test:
      - {eval_time: 4m, alertname: KubefrontBackendNotReady}
      - eval_time: 6m
        alertname: KubefrontBackendNotReady
        exp_alerts:
          - exp_labels: {severity: warning, backend: crashed, state: ready}
            exp_annotations: {summary: "Apiserver crashed is not ready, and nobody drained it"}
      - {eval_time: 3h, alertname: KubefrontBackendLeftDrained}
      - eval_time: 245m
        alertname: KubefrontBackendLeftDrained
        exp_alerts:
          - exp_labels: {severity: warning, backend: drained}
            exp_annotations: {summary: Apiserver drained has been drained for hours}

  - name: the server's troubles alert, and clients' mistakes do not
    interval: 1m
    input_series:
      - {series: 'kubefront_requests_total{instance="a", backend="x", code="200"}', values: 0+90x20}
      - {series: 'kubefront_requests_total{instance="a", backend="none", code="503"}', values: 0+10x20}
      - {series: 'kubefront_requests_total{instance="b", backend="x", code="404"}', values: 0+99x20}
      - {series: 'kubefront_requests_total{instance="b", backend="x", code="500"}', values: 0+1x20}
      - {series: 'kubefront_refusals_total{instance="a", limit="connections"}', values: 0+5x20}
      - {series: 'kubefront_refusals_total{instance="a", limit="malformed"}', values: 0+5x20}
      - {series: 'kubefront_refusals_total{instance="b", limit="list_queue"}', values: 0+5x20}
      - {series: 'kubefront_log_lines_lost_total{instance="a"}', values: 0+5x20}
      - {series: 'kubefront_log_lines_lost_total{instance="b"}', values: 7x20}
      - {series: 'kubefront_state_unsaved{instance="a"}', values: 1x20}
      - {series: 'kubefront_state_unsaved{instance="b"}', values: 0x20}
      - {series: 'kubefront_backend_refused_kinds{backend="cp1"}', values: 1x20}
      - {series: 'kubefront_backend_refused_kinds{backend="cp2"}', values: 0x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: KubefrontBackendPartlyBroken
        exp_alerts:
          - exp_labels: {severity: warning, backend: cp1}
            exp_annotations: {summary: "Apiserver cp1 fails what the others serve; `kubefront status` says what"}
      - eval_time: 15m
        alertname: KubefrontStateNotSaved
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a cannot save its rules and drains, so a restart would undo them"}
      - eval_time: 15m
        alertname: KubefrontServerErrors
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: 10% of requests end in a server error}
      - eval_time: 15m
        alertname: KubefrontAtLimit
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, limit: connections}
            exp_annotations: {summary: a keeps turning clients away at its limit on connections}
      - eval_time: 15m
        alertname: KubefrontListStorm
        exp_alerts:
          - exp_labels: {severity: warning, instance: b, limit: list_queue}
            exp_annotations: {summary: "b keeps refusing large lists; `kubefront top --sort bytes` shows whose"}
      - eval_time: 15m
        alertname: KubefrontLosingLogLines
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a cannot write its logs}

  - name: certificates with 5, 20 and 300 days left, a fresh one of a day, and one failed reload
    interval: 1m
    input_series:
      - {series: 'kubefront_certificate_expiry_timestamp_seconds{certificate="server"}', values: 432000x5}
      - {series: 'kubefront_certificate_expiry_timestamp_seconds{certificate="client-ca"}', values: 1728000x5}
      - {series: 'kubefront_certificate_expiry_timestamp_seconds{certificate="ca"}', values: 25920000x5}
      - {series: 'kubefront_certificate_expiry_timestamp_seconds{certificate="daily"}', values: 80000x5}
      - {series: 'kubefront_certificate_near_end{certificate="server"}', values: 1x5}
      - {series: 'kubefront_certificate_near_end{certificate="client-ca"}', values: 1x5}
      - {series: 'kubefront_certificate_near_end{certificate="ca"}', values: 0x5}
      - {series: 'kubefront_certificate_near_end{certificate="daily"}', values: 0x5}
      - {series: 'kubefront_renewal_overdue{instance="a"}', values: 1x5}
      - {series: 'kubefront_failed_reloads_total{instance="a"}', values: 0 0 1x60}
    alert_rule_test:
      - eval_time: 1m
        alertname: KubefrontRenewalOverdue
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a has not been able to renew its certificates; `kubefront status` says why"}
      - eval_time: 1m
        alertname: KubefrontCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, certificate: server}
            exp_annotations: {summary: The server certificate has under 30 days left}
          - exp_labels: {severity: warning, certificate: client-ca}
            exp_annotations: {summary: The client-ca certificate has under 30 days left}
      - eval_time: 1m
        alertname: KubefrontCertificateAboutToExpire
        exp_alerts:
          - exp_labels: {severity: critical, certificate: server}
            exp_annotations: {summary: The server certificate has under 7 days left; renew it now}
      - eval_time: 5m
        alertname: KubefrontReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a refused new settings, and might not survive a restart"}
      - {eval_time: 50m, alertname: KubefrontReloadFailed}

  - name: a client with 3 days left, one with 3 hours, an expired one and a passing stranger
    interval: 1m
    input_series:
      - {series: 'kubefront_client_certificate_expiration_seconds_bucket{instance="a", le="86400"}', values: 0x40}
      - {series: 'kubefront_client_certificate_expiration_seconds_bucket{instance="a", le="604800"}', values: 0+6x40}
      - {series: 'kubefront_client_certificate_expiration_seconds_bucket{instance="b", le="86400.0"}', values: 0 1x40}
      - {series: 'kubefront_client_certificates_rejected_total{instance="a", reason="expired"}', values: 0+6x40}
      - {series: 'kubefront_client_certificates_rejected_total{instance="a", reason="unknown_authority"}', values: 0 9x40}
      - {series: 'kubefront_client_certificates_rejected_total{instance="b", reason="unknown_authority"}', values: 0+6x40}
    alert_rule_test:
      - eval_time: 8m
        alertname: KubefrontClientCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, le: "604800"}
            exp_annotations: {summary: "A client of a has a certificate with under 7 days left; run `kubefront certs clients`"}
      - eval_time: 8m
        alertname: KubefrontClientCertificateAboutToExpire
        exp_alerts:
          - exp_labels: {severity: critical, instance: b, le: "86400.0"}
            exp_annotations: {summary: "A client of b has a certificate with under 24 hours left; run `kubefront certs clients`"}
      - eval_time: 8m
        alertname: KubefrontClientCertificateRejected
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, reason: expired}
            exp_annotations: {summary: "a rejects a certificate of the cluster's CA as expired; run `kubefront certs clients`"}
      - eval_time: 35m
        alertname: KubefrontClientCertificateOfUnknownAuthority
        exp_alerts:
          - exp_labels: {severity: warning, instance: b, reason: unknown_authority}
            exp_annotations: {summary: "b keeps rejecting certificates that no trusted CA signed; run `kubefront certs clients`"}

  - name: an instance whose credentials for pods have lapsed
    interval: 1m
    input_series:
      - {series: 'kubefront_pods_publishing_failed{instance="a"}', values: 0 1x10}
    alert_rule_test:
      - eval_time: 7m
        alertname: KubefrontCannotPublish
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a cannot list itself for pods; `kubefront status` says why"}

  - name: certificates that the apiservers would not agree with
    interval: 1m
    input_series:
      - {series: 'kubefront_client_ca_mismatches{instance="a", kind="lacking"}', values: 0 1x10}
      - {series: 'kubefront_client_ca_mismatches{instance="a", kind="dropped"}', values: 0 1x10}
      - {series: 'kubefront_certificates_refused{instance="b"}', values: 0 1x10}
    alert_rule_test:
      - eval_time: 7m
        alertname: KubefrontClientCAsDiffer
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, kind: lacking}
            exp_annotations: {summary: "a and the apiservers trust different client CAs; `kubefront status` says which"}
      - eval_time: 7m
        alertname: KubefrontCertificatesRefused
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: "b cannot use its new certificates, and might not survive a restart"}

  - name: an instance in trouble alerts, and one that was upgraded does not
    interval: 1m
    input_series:
      - {series: 'kubefront_start_time_seconds{instance="a"}', values: 0+60x40}
      - {series: 'kubefront_start_time_seconds{instance="upgraded"}', values: 0x30 1800x9}
      - {series: 'kubefront_peers_missing{instance="a"}', values: 1x40}
      - {series: 'kubefront_peers_missing{instance="upgraded"}', values: 0x38 1 0}
      - {series: 'kubefront_peers_differing{instance="a"}', values: 1x40}
      - {series: 'kubefront_peers_differing{instance="upgraded"}', values: 0x30 1x9}
      - {series: 'kubefront_last_upgrade_failed{instance="a"}', values: 1x40}
      - {series: 'kubefront_last_reload_failed{instance="a"}', values: 1x40}
      - {series: 'kubefront_state_dir_full{instance="a"}', values: 1x40}
    alert_rule_test:
      - eval_time: 39m
        alertname: KubefrontRestarting
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a keeps restarting; read `journalctl -u kubefront` there"}
      - eval_time: 39m
        alertname: KubefrontPeerMissing
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a cannot reach another instance; `kubefront status` says which"}
      - eval_time: 39m
        alertname: KubefrontPeersDiffer
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a and another instance differ; `kubefront status` says how"}
      - eval_time: 39m
        alertname: KubefrontUpgradeFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a still runs its old program, and might not survive a restart"}
      - eval_time: 39m
        alertname: KubefrontReloadFailed
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a refused new settings, and might not survive a restart"}
      - eval_time: 39m
        alertname: KubefrontStateDirFull
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a has no room to save its next rule or drain"}

  - name: apiservers that flap, run out or are the last alert, and a cluster of one does not
    interval: 1m
    input_series:
      - {series: 'kubefront_backend_outages_total{backend="flaps"}', values: 0+1x20}
      - {series: 'kubefront_backend_outages_total{backend="restarted"}', values: 0x10 1x9}
      - {series: 'kubefront_backend_usable{instance="a", backend="1"}', values: 1x20}
      - {series: 'kubefront_backend_usable{instance="a", backend="2"}', values: 0x20}
      - {series: 'kubefront_backend_usable{instance="single", backend="1"}', values: 1x20}
      - {series: 'kubefront_backend_certificate_expiry_timestamp_seconds{backend="old"}', values: 864000x20}
      - {series: 'kubefront_backend_certificate_expiry_timestamp_seconds{backend="new"}', values: 8640000x20}
    alert_rule_test:
      - eval_time: 19m
        alertname: KubefrontBackendFlapping
        exp_alerts:
          - exp_labels: {severity: warning, backend: flaps}
            exp_annotations: {summary: "Apiserver flaps keeps failing and coming back"}
      - eval_time: 19m
        alertname: KubefrontOneBackendLeft
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a has only one apiserver left"}
      - eval_time: 19m
        alertname: KubefrontBackendCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, backend: old}
            exp_annotations: {summary: "The certificate of apiserver old has under 30 days left"}

  - name: constant refusals alert, and one blocked node does not
    interval: 1m
    input_series:
      - {series: 'kubefront_requests_total{instance="a", code="429"}', values: 0+25x25}
      - {series: 'kubefront_requests_total{instance="a", code="200"}', values: 0+75x25}
      - {series: 'kubefront_node_requests_blocked_total{instance="a"}', values: 0+60x25}
      - {series: 'kubefront_node_requests_passed_total{instance="a"}', values: 0x25}
      - {series: 'kubefront_node_requests_blocked_total{instance="one"}', values: 0+60x25}
      - {series: 'kubefront_node_requests_passed_total{instance="one"}', values: 0+600x25}
    alert_rule_test:
      - eval_time: 24m
        alertname: KubefrontTooManyRequests
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "25% of requests get a 429; `kubefront top --sort errors` shows whose"}
      - eval_time: 24m
        alertname: KubefrontNodesBlocked
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a blocks most requests of the nodes; see `kubefront rules`"}
