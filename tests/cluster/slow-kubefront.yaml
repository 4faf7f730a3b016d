# What emulated apiservers need: they stall for seconds, and each check takes their time.
health: {interval: 10s, timeout: 40s, ping_interval: 3s, frozen_after: 30s, dead_after: 60s}
timeouts: {connect: 30s, handshake: 60s}
