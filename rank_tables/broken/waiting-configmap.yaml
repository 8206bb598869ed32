apiVersion: v1
kind: ConfigMap
metadata:
  name: rings-config-train
data:
  hccl.json: '{"status": "initializing"}'
