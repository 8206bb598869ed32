# Not a table, but what one is made from: commdiag rank-table generate --config servers.yaml
servers:
  - id: node01
    host_ip: 198.18.0.1
    device_ips: [198.19.100.1, 198.19.101.1]
  - id: node02
    host_ip: 198.18.0.2
    devices:
      - {id: 0, ip: 198.19.100.2}
      - {id: 1, ip: 198.19.101.2}
