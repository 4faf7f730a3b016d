# Zürich
listen: 8443
backends:
  - 192.0.2.11
  - 192.0.2.12
pki: pki
health:
  frozen_after: 45s
  dead_after: 1m
