# Every key of version 1, each with a value other than its default where it has a choice.
x-patience: &patience 45s

listen: [":8443", "localhost:7443"]
mode: Terminate
backends:
  - https://192.0.2.11:6443/
  - 192.0.2.12
pki: pki
admin: 9443
metrics: 127.0.0.1:9444
endpoint: api.example.com:6443
workers: 3
balance: request
watch_resume: no
backend_server_name: localhost
resolve_interval: 1m30s
proxy_protocol_from: 127.0.0.7, 198.51.100.0/24
discovery:
  kubeconfig: kubelet.conf
  cache: state/backends.json
health:
  path: /healthz
  interval: 100ms
  timeout: *patience
  rise: 2
  fall: 3
  ping_interval: 500ms
  frozen_after: *patience
  dead_after: 1m
  evacuate_after: 20s
  slow_start: 0
timeouts:
  <<: {connect: *patience, handshake: *patience}
  request_head: 40s
  request_body: 50s
  response: 90s
  client_idle: 1h
  keepalive: 1m
  watch_resume: 15s
  shutdown_delay: 10ms
  shutdown: 20s
  upgrade: 1d
limits:
  header_bytes: 128KiB
  url_bytes: 2kB
  certificate_chain_bytes: 32768
  streams_per_connection: 250
  connections: 20000
  connections_per_address: 10000
  handshakes: 5000
  resets_per_second: 50
  control_frames_per_second: 500
  continuation_frames: 32
  replay_body_bytes: 2Mi
  replay_total_bytes: 32MB
  retries_per_second: 0
  watch_event_bytes: 4MiB
  watch_moves_per_second: 1000
  buffered_bytes: 1GiB
identity_headers:
  user: X-User
  group: X-Team
  uid: X-Id
  extra_prefix: X-More-
  strip: [X-Auth-User, X-SSO-*]
log:
  level: warn
  format: json
  access: access.log
