# One pod on each of four nodes runs ring-test, and pod 0 prints the report:
#   kubectl create secret generic commdiag --from-literal=token="$(head -c 24 /dev/urandom | base64)"
#   kubectl apply -f job.yaml
#   kubectl logs -f -l job-name=commdiag,batch.kubernetes.io/job-completion-index=0 --tail=-1
# Use your training image with commdiag added, so that the test loads the job's own libraries.
apiVersion: v1
kind: Service
metadata:
  name: commdiag
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: commdiag
---
apiVersion: batch/v1
kind: Job
metadata:
  name: commdiag
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 0 # Kubernetes 1.29 and later. With backoffLimit, a failed pod gets pod 0 deleted.
  template:
    spec:
      subdomain: commdiag
      restartPolicy: Never
      containers:
        - name: commdiag
          image: your-training-image
          command: [commdiag, ring-test]
          env:
            - {name: WORLD_SIZE, value: "4"}
            - {name: MASTER_ADDR, value: commdiag-0.commdiag}
            - {name: MASTER_PORT, value: "29500"}
            - name: COMMDIAG_TOKEN
              valueFrom:
                secretKeyRef: {name: commdiag, key: token}
          resources:
            limits:
              nvidia.com/gpu: 8
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: shm
          emptyDir: {medium: Memory}
