apiVersion: v1
kind: ConfigMap
metadata:
  name: rings-config-train
data:
  hccl.json: |
    {
      "version": "1.0",
      "status": "completed",
      "server_count": "2",
      "server_list": [
        {
          "server_id": "node01",
          "device": [
            {"device_id": "0", "device_ip": "198.19.100.1", "rank_id": "0"},
            {"device_id": "1", "device_ip": "198.19.101.1", "rank_id": "1"}
          ]
        },
        {
          "server_id": "node02",
          "device": [
            {"device_id": "0", "device_ip": "198.19.100.2", "rank_id": "2"},
            {"device_id": "1", "device_ip": "198.19.101.2", "rank_id": "3"}
          ]
        }
      ]
    }
