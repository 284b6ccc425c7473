apiVersion: apps/v1
kind: DaemonSet
metadata: {name: {{.Workload}}, namespace: kube-system, labels: {k8s-app: {{.Workload}}}}
spec:
  selector: {matchLabels: {k8s-app: {{.Workload}}}}
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 100%}}
  template:
    metadata: {labels: {k8s-app: {{.Workload}}}}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [linux]}]}]
      containers: [{name: {{.Workload}}, image: "{{.Image}}"}]
